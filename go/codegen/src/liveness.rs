//! Which values are live into each block, and how far away their next use is.
//!
//! The sets are lists, so the cost follows the number of values that really are live rather than
//! blocks times values. Blocks are visited backward, and again only when a successor's list changed.
//! A constant is recomputed in each block that uses it, so it is in no list, except within a tight
//! loop, through which it may stay in a register.

use crate::{Code, Kind, Span, VReg, refill};

/// What the distance to a use grows by along a branch that is seldom taken.
pub(crate) const UNLIKELY: u32 = 1 << 10;
/// The same, on leaving a loop.
pub(crate) const LOOP_EXIT: u32 = 1 << 14;
/// The same, across a call. A value this far from its use gains nothing from being in a register.
pub(crate) const CALL: u32 = 1 << 22;
const FARTHEST: u32 = 1 << 30;

/// Distances are estimates, so after this many rounds only new members cause another.
const ROUNDS_FOR_DISTANCES: u32 = 3;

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
    /// The sum of the distances in `live_in` and of the phis, to notice when one shrinks.
    total: u64,
    is_stale: bool,
}

#[derive(Clone, Copy)]
struct ValueMarks {
    block: u32,
    /// Where the value was last put in `lists`.
    entry: u32,
    /// The distance from the start of its block to its first use.
    first_use: u32,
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
        refill(
            &mut self.values,
            code.values.len(),
            ValueMarks { block: u32::MAX, entry: u32::MAX, first_use: FARTHEST },
        );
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

    /// The distance from a phi to its first use. Being the input of another phi is not one.
    #[inline]
    pub fn phi_distance(&self, phi: VReg) -> u32 {
        self.values[phi.index()].first_use
    }

    /// The block that defines `value`.
    #[inline]
    pub fn defining_block(&self, value: VReg) -> usize {
        self.values[value.index()].block as usize
    }

    fn scan(&mut self, code: &Code, block: usize) {
        let start = self.lists.len();
        let mut distance = 0;
        let keeps_constants = code.graph.blocks[block].in_tight_loop && !code.graph.blocks[block].is_cold;
        for inst in &code.insts[code.graph.blocks[block].insts.range()] {
            if inst.kind != Kind::Phi {
                for operand in code.operands(inst) {
                    self.add_use(code, block, start, operand.value, distance);
                    if keeps_constants
                        && code.values[operand.value.index()].is_constant()
                        && operand.allowed.len() > 1
                    {
                        self.add(start, operand.value, distance);
                    }
                }
            }
            if inst.result.value != VReg::NONE {
                self.values[inst.result.value.index()].block = block as u32;
            }
            distance = FARTHEST.min(distance + if inst.kind == Kind::Call { CALL } else { 1 });
        }
        let exposed = Span::new(start, self.lists.len());
        self.blocks.push(BlockSets { exposed, length: distance, is_stale: true, ..BlockSets::default() });
    }

    #[inline]
    fn add_use(&mut self, code: &Code, block: usize, start: usize, value: VReg, distance: u32) {
        let marks = &mut self.values[value.index()];
        if marks.block == block as u32 {
            marks.first_use = marks.first_use.min(distance);
        } else if !code.values[value.index()].is_constant() {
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
            let through = |distance: u32| FARTHEST.min(old.length + edge.penalty + distance);
            let enters_loop =
                edge.to as usize > block && code.graph.blocks[edge.to as usize].is_loop_header();
            for index in self.blocks[edge.to as usize].live_in.range() {
                let Live { value, distance } = self.lists[index];
                let marks = &mut self.values[value.index()];
                if marks.block == block as u32 {
                    marks.first_use = marks.first_use.min(through(distance));
                } else if !(enters_loop && code.values[value.index()].is_constant()) {
                    self.add(start, value, through(distance));
                }
            }
            for phi in code.phis(edge.to as usize) {
                let distance = through(self.phi_distance(phi.result.value));
                self.add_use(code, block, start, code.phi_input(phi, edge.rank), distance);
            }
        }
        let phis = code.phis(block).iter().map(|phi| self.phi_distance(phi.result.value));
        let total = self.lists[start..].iter().map(|live| live.distance).chain(phis).map(u64::from).sum();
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
