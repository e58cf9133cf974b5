//! Enforces `//go:nowritebarrier` and `//go:nowritebarrierrec`.
//!
//! Much of the runtime runs where a write barrier would corrupt the heap, and relies on the compiler to
//! leave none there. A barrier that remains is Gust's fault, and this turns it into a build error. As in
//! Go's compiler, the search follows direct calls within package `runtime`, and closures that are passed
//! to `systemstack`.

use std::collections::VecDeque;

use gust_base::{Diagnostic, HashMap, Name, name};
use gust_object::{BarrierRule, Blob, RelocKind, Section, Sym};
use gust_reach::Reached;

/// An error for each function that has a write barrier where none may be.
pub(super) fn check(program: &Reached) -> Vec<Diagnostic> {
    let runtime = Runtime::new(program);
    let mut functions: Vec<_> = runtime.blobs.values().copied().collect();
    functions.retain(|blob| matches!(rule(blob), BarrierRule::Forbidden | BarrierRule::ForbiddenInCallees));
    functions.sort_by_key(|blob| blob.name.as_bytes());

    // Each function that may have no barrier, and the caller that makes it so.
    let mut callers: HashMap<Name, Option<Name>> = HashMap::default();
    let (mut pending, own): (VecDeque<_>, VecDeque<_>) =
        functions.into_iter().partition(|blob| rule(blob) == BarrierRule::ForbiddenInCallees);
    callers.extend(pending.iter().map(|blob| (blob.name, None)));
    let mut offenders: Vec<_> = own.into_iter().filter(|blob| runtime.has_barrier(blob)).collect();
    while let Some(function) = pending.pop_front() {
        if runtime.has_barrier(function) {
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
        let chain: Vec<_> = chain.map(Name::as_str).collect();
        Diagnostic::general(format!("write barrier prohibited in {}", chain.join("\n\tcalled by ")))
    };
    offenders.into_iter().map(report).collect()
}

fn rule(blob: &Blob) -> BarrierRule {
    blob.func.as_ref().map_or(BarrierRule::Inherited, |func| func.barrier_rule)
}

/// The functions and func values of package `runtime`.
struct Runtime {
    blobs: HashMap<Sym, &'static Blob>,
}

impl Runtime {
    fn new(program: &Reached) -> Self {
        let is_wanted = |blob: &Blob| {
            matches!(blob.section, Section::Text | Section::ReadOnly)
                && blob.name.as_bytes().starts_with(b"runtime.")
        };
        let mut blobs: HashMap<_, _> =
            program.blobs.iter().copied().filter(|(_, blob)| is_wanted(blob)).collect();
        for (alias, target) in &program.aliases {
            blobs.extend(blobs.get(target).map(|&blob| (*alias, blob)));
        }
        Self { blobs }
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

    fn has_barrier(&self, function: &'static Blob) -> bool {
        self.calls(function).any(|callee| {
            let name = &callee.name.as_str()["runtime.".len()..];
            name.starts_with("gcWriteBarrier") || matches!(name, "wbZero" | "wbMove")
        })
    }

    /// The Go functions that `function` runs. If it calls `systemstack`, its closures are taken to run there.
    fn callees(&self, function: &'static Blob) -> impl Iterator<Item = &'static Blob> {
        let switches_stacks = self.calls(function).any(|callee| callee.name == name!("runtime.systemstack"));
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
