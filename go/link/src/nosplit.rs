//! Checks that no chain of functions without stack checks can run off the end of the stack.

use std::fmt::Write;

use gust_abi::module::NOSPLIT_LIMIT;
use gust_base::{Diagnostic, HashMap};
use gust_object::{Blob, PcTable, RelocKind};

use crate::Options;
use crate::image::{Image, Part};
use crate::pclntab::shown_name;

/// What a call pushes. It is also all that a function with a stack check uses before it has checked.
const RETURN_ADDRESS: u32 = 8;
/// The depth of a chain that leads back into itself.
const UNBOUNDED: u32 = u32::MAX / 2;

/// The deepest that a function can take the stack.
#[derive(Clone, Copy)]
struct Depth {
    total: u32,
    /// The function's own share of that.
    own: u32,
    callee: Option<usize>,
}

struct Checker<'a> {
    image: &'a Image<'a>,
    limit: u32,
    /// By the index of each function without a stack check.
    depths: HashMap<usize, Depth>,
}

pub(crate) fn check(image: &Image, options: &Options) -> Result<(), Vec<Diagnostic>> {
    let limit = NOSPLIT_LIMIT * if options.race { 2 } else { 1 } - RETURN_ADDRESS;
    let mut checker = Checker { image, limit, depths: HashMap::default() };
    let functions = 0..image.section(Part::Text).pieces.len();
    let mut too_deep: Vec<_> = functions.filter(|&index| checker.depth(index, 0) > limit).collect();
    // A chain is reported once, from its start, unless it has none.
    let callees: Vec<_> = too_deep.iter().filter_map(|index| checker.depths[index].callee).collect();
    let first = too_deep.first().copied();
    too_deep.retain(|index| !callees.contains(index));
    too_deep.extend(first.filter(|_| too_deep.is_empty()));
    if too_deep.is_empty() { Ok(()) } else { Err(too_deep.iter().map(|&at| checker.report(at)).collect()) }
}

impl<'a> Checker<'a> {
    fn blob(&self, index: usize) -> &'a Blob {
        self.image.section(Part::Text).pieces[index].blob
    }

    /// `calls` is the length of the chain that led here.
    fn depth(&mut self, index: usize, calls: u32) -> u32 {
        let blob = self.blob(index);
        let Some(func) = blob.func.as_deref().filter(|func| func.nosplit) else { return RETURN_ADDRESS };
        // It moves to the system stack before it uses any.
        if blob.name == gust_base::name!("runtime.morestack") {
            return 0;
        }
        if let Some(known) = self.depths.get(&index) {
            return known.total;
        }
        if calls > self.limit / RETURN_ADDRESS {
            return UNBOUNDED;
        }
        self.depths.insert(index, Depth { total: UNBOUNDED, own: 0, callee: None });
        let frame = PcTable::runs(func.pc_sp).map(|(size, _)| size.max(0) as u32).max().unwrap_or(0);
        let total = if func.calls_indirectly { frame + 2 * RETURN_ADDRESS } else { frame };
        let mut deepest = Depth { total, own: total, callee: None };
        for call in blob.relocs.iter().filter(|reloc| reloc.kind == RelocKind::Call) {
            let here = PcTable::runs(func.pc_sp).find(|&(_, end)| call.offset < end);
            let own = here.map_or(0, |(size, _)| size.max(0) as u32) + RETURN_ADDRESS;
            let callee = self.image.function(call.target);
            let total = (own + callee.map_or(0, |callee| self.depth(callee, calls + 1))).min(UNBOUNDED);
            if total > deepest.total {
                deepest = Depth { total, own, callee };
            }
        }
        self.depths.insert(index, deepest);
        deepest.total
    }

    fn report(&self, start: usize) -> Diagnostic {
        let name = |index| shown_name(self.blob(index));
        let mut message = format!("{}: nosplit stack overflow", name(start));
        let mut chain = Vec::new();
        let mut next = Some(start);
        while let Some(index) = next.filter(|index| !chain.contains(index)) {
            chain.push(index);
            let depth = self.depths.get(&index);
            let own = depth.map_or(RETURN_ADDRESS, |depth| depth.own);
            let _ = write!(message, "\n\t{} grows {own} bytes", name(index));
            next = depth.and_then(|depth| depth.callee);
        }
        let _ = match self.depths[&start].total {
            UNBOUNDED => write!(message, "\n\tinfinite cycle"),
            total => write!(message, "\n\t{} bytes over limit", total - self.limit),
        };
        Diagnostic::general(message)
    }
}
