//! Enforces `//go:nowritebarrier` and `//go:nowritebarrierrec`.
//!
//! Much of the runtime runs where a write barrier would corrupt the heap, and relies on the compiler to
//! leave none there. A barrier that remains is Gust's fault, and this turns it into a build error. As in
//! Go's compiler, the search follows direct calls within one package, and closures that are passed to
//! its `systemstack`.

use std::collections::VecDeque;

use gust_base::{Diagnostic, HashMap, Name, Position};
use gust_object::{BarrierRule, Blob, LinkName, PcTable, RelocKind, Section, Sym, SymKind};
use gust_reach::Reached;

use crate::compile::local_name;

/// An error for each function that has a write barrier where none may be, in the package whose link
/// names start with `prefix`.
pub(crate) fn check(program: &Reached, prefix: &str) -> Vec<Diagnostic> {
    let runtime = Runtime::new(program, prefix);
    let mut functions: Vec<_> = runtime.blobs.values().copied().collect();
    functions.retain(|blob| matches!(rule(blob), BarrierRule::Forbidden | BarrierRule::ForbiddenInCallees));
    functions.sort_by_key(|blob| blob.name.as_bytes());

    // Each function that may have no barrier, and the caller that makes it so.
    let mut callers: HashMap<LinkName, Option<LinkName>> = HashMap::default();
    let (mut pending, own): (VecDeque<_>, VecDeque<_>) =
        functions.into_iter().partition(|blob| rule(blob) == BarrierRule::ForbiddenInCallees);
    callers.extend(pending.iter().map(|blob| (blob.name, None)));
    let mut offenders: Vec<_> = own.into_iter().collect();
    while let Some(function) = pending.pop_front() {
        if first_barrier(function).is_some() {
            offenders.push(function);
            continue;
        }
        for callee in runtime.callees(function).filter(|callee| rule(callee) != BarrierRule::Allowed) {
            if callers.try_insert(callee.name, Some(function.name)).is_ok() {
                pending.push_back(callee);
            }
        }
    }
    let report = |function: &Blob| {
        let chain = std::iter::successors(Some(function.name), |name| *callers.get(name)?);
        let chain: Vec<_> = chain.map(local_name).collect();
        let message = match chain[..] {
            [_] => "write barrier prohibited".into(),
            _ => format!("write barrier prohibited by caller; {}", chain.join("\n\tcalled by ")),
        };
        Some(Diagnostic::at_position(first_barrier(function)?, message))
    };
    offenders.into_iter().filter_map(report).collect()
}

fn first_barrier(function: &Blob) -> Option<Position> {
    let is_barrier = |target: Sym| matches!(target.kind(), SymKind::Named(name, _) if name.as_str().starts_with("runtime.gcWriteBarrier"));
    let call =
        function.relocs.iter().find(|reloc| reloc.kind == RelocKind::Call && is_barrier(reloc.target))?;
    let value_in = |table| PcTable::runs(table).find(|&(_, end)| call.offset < end).map(|(value, _)| value);
    let func = function.func.as_ref()?;
    let path = func.files[value_in(func.pc_file)? as usize];
    Some(Position { path, line: value_in(func.pc_line)? as u32, column: 0 })
}

fn rule(blob: &Blob) -> BarrierRule {
    blob.func.as_ref().map_or(BarrierRule::Inherited, |func| func.barrier_rule)
}

/// The functions and func values of one package.
struct Runtime {
    blobs: HashMap<Sym, &'static Blob>,
    system_stack: Name,
}

impl Runtime {
    fn new(program: &Reached, prefix: &str) -> Self {
        let prefix = format!("{prefix}.");
        let is_wanted = |blob: &Blob| {
            matches!(blob.section, Section::Text | Section::ReadOnly)
                && blob.name.as_bytes().starts_with(prefix.as_bytes())
        };
        let mut blobs: HashMap<_, _> =
            program.blobs.iter().copied().filter(|(_, blob)| is_wanted(blob)).collect();
        for (alias, target) in &program.aliases {
            blobs.extend(blobs.get(target).map(|&blob| (*alias, blob)));
        }
        Self { blobs, system_stack: Name::new(&(prefix + "systemstack")) }
    }

    fn targets(
        &self,
        blob: &'static Blob,
        wanted: impl Fn(RelocKind) -> bool,
    ) -> impl Iterator<Item = &'static Blob> {
        let relocs = blob.relocs.iter().filter(move |reloc| wanted(reloc.kind));
        relocs.filter_map(|reloc| self.blobs.get(&reloc.target).copied())
    }

    fn calls(&self, function: &'static Blob) -> impl Iterator<Item = &'static Blob> {
        self.targets(function, |kind| kind == RelocKind::Call)
    }

    /// The Go functions that `function` runs. If it calls `systemstack`, its closures are taken to run there.
    fn callees(&self, function: &'static Blob) -> impl Iterator<Item = &'static Blob> {
        let switches_stacks = self.calls(function).any(|callee| callee.name == self.system_stack);
        let mentioned = self.targets(function, move |kind| switches_stacks && kind != RelocKind::Call);
        let code = |blob: &'static Blob| {
            if blob.func.is_some() { Some(blob) } else { self.targets(blob, |_| true).next() }
        };
        let is_assembly = |blob: &Blob| {
            blob.func.as_ref().is_none_or(|func| func.flags & gust_abi::module::func_flag::ASSEMBLY != 0)
        };
        self.calls(function).chain(mentioned.filter_map(code)).filter(move |callee| !is_assembly(callee))
    }
}
