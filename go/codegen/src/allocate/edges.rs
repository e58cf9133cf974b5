//! The moves on the edges into blocks where paths meet.

use super::Allocator;
use crate::{Code, Move, Place, Span, refill};

impl Allocator {
    /// Finds, for each edge, what differs between the end of its source and the start of its target.
    pub(super) fn connect_edges(&mut self, code: &Code) {
        refill(&mut self.transfers, code.graph.edges.len(), Default::default());
        for block in (0..code.graph.blocks.len()).filter(|&block| code.graph.blocks[block].is_merge()) {
            // A number that no block has, to mark the live values with.
            let mark = (code.graph.blocks.len() + block) as u32;
            for live in self.liveness.live_in(block) {
                self.values[live.value.index()].block = mark;
            }
            for &edge in code.graph.incoming_ids(block) {
                self.transfers[edge as usize] = self.connect(code, edge as usize, mark);
            }
        }
    }

    fn connect(&mut self, code: &Code, edge: usize, live_mark: u32) -> (Span, Span) {
        let edge = &code.graph.edges[edge];
        let (end, start) = (self.ends[edge.from as usize], self.starts[edge.to as usize]);
        let first_store = self.moves.len();
        for reg in end.dirty.iter() {
            let value = end.holders[reg.index()];
            let stays_dirty = || start.find(value).is_some_and(|reg| start.dirty.contains(reg));
            if self.values[value.index()].block == live_mark && !stays_dirty() {
                self.store(reg, value, edge.frequency);
            }
        }
        let first_copy = self.moves.len();
        let source = |value| end.find(value).map_or(Place::Home(value), Place::Reg);
        for reg in start.occupied.iter() {
            let value = start.holders[reg.index()];
            let is_in_place = end.occupied.contains(reg) && end.holders[reg.index()] == value;
            if !is_in_place && self.values[value.index()].block == live_mark {
                self.moves.push(Move { to: Place::Reg(reg), from: source(value) });
            }
        }
        for phi in code.phis(edge.to as usize).iter().filter(|phi| phi.result.next_use != super::DEAD) {
            let value = phi.result.value;
            let in_memory = self.values[value.index()].starts_in_memory;
            let to = if in_memory { Place::Home(value) } else { Place::Reg(phi.result.reg) };
            let from = source(code.phi_input(phi, edge.rank));
            if to != from {
                self.moves.push(Move { to, from });
            }
        }
        (Span::new(first_store, first_copy), Span::new(first_copy, self.moves.len()))
    }

    /// Puts each edge's moves in an order that works. Values may share a spill slot, so this can only
    /// be done once those are known.
    pub(super) fn order_edge_moves(&mut self, code: &mut Code) {
        for edge in 0..code.graph.edges.len() {
            let (stores, copies) = self.transfers[edge];
            if stores.is_empty() && copies.is_empty() {
                continue;
            }
            let first = code.moves.len();
            self.publish(code, stores);
            let start = &self.starts[code.graph.edges[edge].to as usize];
            for &Move { to, from } in &self.moves[copies.range()] {
                let value = match to {
                    Place::Home(value) => value,
                    Place::Reg(reg) => start.holders[reg.index()],
                    _ => unreachable!("an edge fills registers and homes"),
                };
                let class = code.values[value.index()].class;
                self.parallel.add(self.spills.resolve(code, to), self.spills.resolve(code, from), class);
            }
            self.parallel.order(start.occupied, &mut code.moves);
            code.graph.edges[edge].moves = Span::new(first, code.moves.len());
        }
        self.spills.add_scratch_slots(&mut code.moves, self.parallel.take_scratch_count());
    }
}
