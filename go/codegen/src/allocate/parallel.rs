//! Orders copies that are meant to happen at once.

use crate::{Move, Place, Reg, RegSet};

/// The spill slots that break a cycle and that free a register, counted down from here until the
/// number of ordinary slots is known.
pub(super) const SCRATCH: u32 = u32::MAX;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Pending {
    to: Place,
    from: Place,
    class: RegSet,
    is_done: bool,
}

/// A register or spill slot.
#[derive(Clone, Copy)]
struct Location {
    /// How many pending copies read it.
    readers: u32,
    /// The pending copy that writes it.
    writer: u32,
}

#[derive(Default)]
pub(super) struct ParallelMove {
    pending: Vec<Pending>,
    locations: Vec<Location>,
    /// The registers that copies read or write.
    involved: RegSet,
    scratch_count: u32,
}

impl ParallelMove {
    /// Adds a copy of a value that registers of `class` can hold. No two may write one place.
    #[inline]
    pub fn add(&mut self, to: Place, from: Place, class: RegSet) {
        for place in [to, from] {
            if let Place::Reg(reg) = place {
                self.involved.insert(reg);
            }
        }
        if to != from {
            self.pending.push(Pending { to, from, class, is_done: false });
        }
    }

    /// How many scratch slots have been used since the last call.
    pub fn take_scratch_count(&mut self) -> u32 {
        std::mem::take(&mut self.scratch_count)
    }

    #[inline]
    fn location(&mut self, place: Place) -> Option<&mut Location> {
        let index = match place {
            Place::Reg(reg) => reg.index(),
            Place::Spill(slot) if slot < SCRATCH - 1 => Reg::LIMIT + slot as usize,
            _ => return None,
        };
        if index >= self.locations.len() {
            self.locations.resize(index + 1, Location { readers: 0, writer: NONE });
        }
        Some(&mut self.locations[index])
    }

    /// Appends the copies to `out`, using as temporaries only registers outside `live`.
    pub fn order(&mut self, live: RegSet, out: &mut Vec<Move>) {
        let busy = live | std::mem::take(&mut self.involved);
        for index in 0..self.pending.len() {
            let Pending { to, from, .. } = self.pending[index];
            if let Some(source) = self.location(from) {
                source.readers += 1;
            }
            self.location(to).expect("copies go to registers and spill slots").writer = index as u32;
        }
        for index in 0..self.pending.len() {
            self.run_chain(index, busy, out);
        }
        // What is left are cycles. Setting one source aside turns a cycle into a chain.
        for index in 0..self.pending.len() {
            let Pending { from, class, is_done: false, .. } = self.pending[index] else { continue };
            let spare = (class - busy).first();
            let aside = spare.map_or_else(|| self.scratch(0), Place::Reg);
            self.copy(aside, from, class, busy, out);
            self.pending[index].from = aside;
            if let Some(location) = self.location(aside) {
                location.readers += 1;
            }
            let source = self.location(from).expect("a cycle is made of locations");
            source.readers -= 1;
            let writer = source.writer as usize;
            self.run_chain(writer, busy | spare.map_or(RegSet::EMPTY, Reg::set), out);
        }
        self.pending.clear();
    }

    /// Makes copy `index` if nothing still reads its target, then the copy into its source, and so on.
    fn run_chain(&mut self, mut index: usize, busy: RegSet, out: &mut Vec<Move>) {
        while let Some(&Pending { to, from, class, is_done: false }) = self.pending.get(index) {
            let Some(target) = self.location(to).filter(|target| target.readers == 0) else { return };
            target.writer = NONE;
            self.pending[index].is_done = true;
            self.copy(to, from, class, busy, out);
            let Some(source) = self.location(from) else { return };
            source.readers -= 1;
            index = source.writer as usize;
        }
    }

    fn copy(&mut self, to: Place, from: Place, class: RegSet, busy: RegSet, out: &mut Vec<Move>) {
        if matches!(to, Place::Reg(_)) || matches!(from, Place::Reg(_)) {
            return out.push(Move { to, from });
        }
        let spare = (class - busy).first();
        let through = Place::Reg(spare.or(class.first()).expect("a class has registers"));
        let saved = spare.is_none().then(|| self.scratch(1));
        out.extend(saved.map(|saved| Move { to: saved, from: through }));
        out.extend([Move { to: through, from }, Move { to, from: through }]);
        out.extend(saved.map(|saved| Move { to: through, from: saved }));
    }

    fn scratch(&mut self, index: u32) -> Place {
        self.scratch_count = self.scratch_count.max(index + 1);
        Place::Spill(SCRATCH - index)
    }
}
