//! Which values are live into each block, and how far away their next use is.
//!
//! The sets are lists, so the cost follows the number of values that really are live rather than
//! blocks times values. Blocks are visited backward, and again only when a successor's list changed.
//! Constants are in no list: they are recomputed in each block that uses them.

use crate::{Code, Kind, Span, VReg, refill};

/// What the distance to a use grows by along a branch that is seldom taken.
pub(crate) const UNLIKELY: u32 = 1 << 10;
/// The same, on leaving a loop.
pub(crate) const LOOP_EXIT: u32 = 1 << 14;
/// The same, across a call. A value this far from its use gains nothing from being in a register.
pub(crate) const CALL: u32 = 1 << 22;
const FARTHEST: u32 = 1 << 30;

/// Distances are estimates, so after this many rounds only new members cause another.
const ROUNDS_FOR_DISTANCES: u32 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Live {
    pub value: VReg,
    pub distance: u32,
}

#[derive(Clone, Copy, Default)]
struct BlockSets {
    /// The values that the block uses and does not define, in `lists`.
    exposed: Span,
    live_in: Span,
    /// The distance from the block's start to its end.
    length: u32,
    /// The sum of the distances in `live_in`, to notice when one shrinks.
    total: u64,
    is_stale: bool,
}

#[derive(Clone, Copy)]
struct ValueMarks {
    block: u32,
    /// Where the value was last put in `lists`.
    entry: u32,
}

#[derive(Default)]
pub(crate) struct Liveness {
    lists: Vec<Live>,
    blocks: Vec<BlockSets>,
    values: Vec<ValueMarks>,
}

impl Liveness {
    pub fn compute(&mut self, code: &Code) {
        self.lists.clear();
        self.blocks.clear();
        refill(&mut self.values, code.values.len(), ValueMarks { block: u32::MAX, entry: u32::MAX });
        for block in 0..code.graph.blocks.len() {
            self.scan(code, block);
        }
        for round in 0.. {
            let mut again = false;
            for block in (1..self.blocks.len()).rev() {
                if std::mem::take(&mut self.blocks[block].is_stale) && self.update(code, block, round) {
                    for edge in code.graph.incoming(block) {
                        self.blocks[edge.from as usize].is_stale = true;
                        again |= edge.from as usize >= block;
                    }
                }
            }
            if !again {
                break;
            }
        }
    }

    /// The values live at the start of `block`, without its phis.
    #[inline]
    pub fn live_in(&self, block: usize) -> &[Live] {
        &self.lists[self.blocks[block].live_in.range()]
    }

    /// The block that defines `value`.
    #[inline]
    pub fn defining_block(&self, value: VReg) -> usize {
        self.values[value.index()].block as usize
    }

    fn scan(&mut self, code: &Code, block: usize) {
        let start = self.lists.len();
        let mut distance = 0;
        for inst in &code.insts[code.graph.blocks[block].insts.range()] {
            if inst.kind != Kind::Phi {
                for operand in code.operands(inst) {
                    self.add_use(code, block, start, operand.value, distance);
                }
            }
            if inst.result.value != VReg::NONE {
                self.values[inst.result.value.index()].block = block as u32;
            }
            distance = FARTHEST.min(distance + if inst.kind == Kind::Call { CALL } else { 1 });
        }
        for edge in code.graph.outgoing(block) {
            for phi in code.phis(edge.to as usize) {
                self.add_use(code, block, start, code.phi_input(phi, edge.rank), distance + edge.penalty);
            }
        }
        let exposed = Span::new(start, self.lists.len());
        self.blocks.push(BlockSets { exposed, length: distance, is_stale: true, ..BlockSets::default() });
    }

    #[inline]
    fn add_use(&mut self, code: &Code, block: usize, start: usize, value: VReg, distance: u32) {
        if self.values[value.index()].block != block as u32 && !code.values[value.index()].is_constant() {
            self.add(start, value, distance);
        }
    }

    /// Adds `value` to the list that runs from `start` to the end, or lowers its distance there.
    #[inline]
    fn add(&mut self, start: usize, value: VReg, distance: u32) {
        let entry = &mut self.values[value.index()].entry;
        match self.lists.get_mut(*entry as usize) {
            Some(live) if *entry as usize >= start && live.value == value => {
                live.distance = live.distance.min(distance);
            }
            _ => {
                *entry = self.lists.len() as u32;
                self.lists.push(Live { value, distance });
            }
        }
    }

    /// Recomputes a block's list, and says whether its predecessors must follow.
    fn update(&mut self, code: &Code, block: usize, round: u32) -> bool {
        let old = self.blocks[block];
        let start = self.lists.len();
        for index in old.exposed.range() {
            let live = self.lists[index];
            self.values[live.value.index()].entry = self.lists.len() as u32;
            self.lists.push(live);
        }
        for edge in code.graph.outgoing(block) {
            for index in self.blocks[edge.to as usize].live_in.range() {
                let Live { value, distance } = self.lists[index];
                if self.values[value.index()].block != block as u32 {
                    self.add(start, value, FARTHEST.min(old.length + edge.penalty + distance));
                }
            }
        }
        let total = self.lists[start..].iter().map(|live| u64::from(live.distance)).sum();
        self.blocks[block].total = total;
        if self.lists.len() - start == old.live_in.len() {
            self.lists.copy_within(start.., old.live_in.start as usize);
            self.lists.truncate(start);
            return total != old.total && round < ROUNDS_FOR_DISTANCES;
        }
        self.blocks[block].live_in = Span::new(start, self.lists.len());
        true
    }
}
