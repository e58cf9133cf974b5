//! Lowered bodies, and what the inliner knows of them.

use std::sync::{Mutex, PoisonError};

use gust_base::{Diagnostic, Name};
use gust_cache::pack::{Reader, Writer};
use gust_cache::wire;
use gust_cache::wire::{Input, Output};
use gust_object::Sym;
use gust_opt::inline::{Candidate, Outline};
use gust_ssa::{Func, Level};

use crate::unit::Unit;
use crate::{Build, Phase};

/// A function and its closures, sorted by the index of their items' symbols.
pub(super) type Family = Box<[(Sym, Lowered)]>;

pub(super) struct Lowered {
    /// Until inlining takes it over.
    func: Mutex<Option<Box<Func>>>,
    name: Name,
    pub candidate: Option<Box<(Outline, Candidate)>>,
}

/// A function that is small enough to inline. Its callees are units.
pub(crate) struct Inlinable {
    outline: Outline,
    /// The hash of the lowered body.
    fingerprint: u64,
}

wire!(@both Writer, Reader, Inlinable, |value, out| {
    let Inlinable { outline, fingerprint } = value;
    out.put(&outline.fixed_cost).put(&outline.limit).put(&outline.direct_callees).put(&fingerprint.to_le_bytes())
}, |input| {
    let outline = Outline::new(input.get()?, input.get()?, input.get()?);
    Some(Inlinable { outline, fingerprint: u64::from_le_bytes(input.get()?) })
});

impl Lowered {
    fn new(func: Func) -> Self {
        gust_opt::trace(&func, "lower", Level::High);
        let (name, candidate) = (func.name, Candidate::new(&func).map(Box::new));
        Self { name, candidate, func: Mutex::new(Some(Box::new(func))) }
    }

    pub fn take(&self) -> Func {
        *self.func.lock().unwrap_or_else(PoisonError::into_inner).take().expect("a function is prepared once")
    }
}

impl Build {
    pub(super) fn lowered(&'static self, unit: &Unit) -> Result<&'static Lowered, Diagnostic> {
        let (sym, item) = self.live_item(unit)?;
        let root = item.owner().unwrap_or(sym);
        let root_unit = self.unit(self.stable(root)).expect("a root is an item");
        let lower = || {
            let funcs = gust_lower::lower(root, self)?;
            let mut family: Family = funcs.into_iter().map(|(sym, func)| (sym, Lowered::new(func))).collect();
            family.sort_unstable_by_key(|(sym, _)| sym.index());
            Ok(family)
        };
        let family = root_unit
            .function()
            .family
            .get_or_init(|| self.timings.measure(Phase::Lower, || self.guarded(root_unit, lower)));
        let family = family.as_ref().map_err(Clone::clone)?;
        let position = family.binary_search_by_key(&sym.index(), |(sym, _)| sym.index());
        Ok(&family[position
            .map_err(|_| Diagnostic::general("internal compiler error: a closure is not in its function"))?]
        .1)
    }

    /// What tracebacks call the function with this item's symbol.
    pub(super) fn function_name(&'static self, sym: Sym) -> Name {
        let lowered = self.unit(self.stable(sym)).and_then(|unit| self.lowered(unit).ok());
        lowered.map_or_else(|| gust_symbols::link_name(sym), |lowered| lowered.name)
    }

    fn inlinable(&'static self, sym: Sym) -> Option<&'static Inlinable> {
        let unit = self.unit(sym)?;
        let from_source = || {
            let (outline, candidate) = &**self.lowered(unit).ok()?.candidate.as_ref()?;
            let callees = outline.direct_callees.iter().map(|&callee| self.stable(callee)).collect();
            let fingerprint =
                if self.options.cache.is_some() { self.fingerprint(&candidate.body) } else { 0 };
            Some(Inlinable { outline: Outline::new(outline.fixed_cost, outline.limit, callees), fingerprint })
        };
        let known = unit.function().inlinable.get_or_init(|| {
            unit.stored.get().and_then(|stored| stored.inlinable()).unwrap_or_else(|| {
                self.touch(unit);
                from_source()
            })
        });
        known.as_ref()
    }

    /// The cost of inlining a unit at `depth`, and a hash that changes with that cost and with the body.
    pub(super) fn inline_terms(&'static self, sym: Sym, depth: usize) -> Option<(u32, u64)> {
        let inlinable = self.inlinable(sym)?;
        let cost = inlinable.outline.cost(depth, &|callee| Some(&self.inlinable(callee)?.outline))?;
        Some((cost, inlinable.fingerprint.wrapping_add(cost.into())))
    }
}
