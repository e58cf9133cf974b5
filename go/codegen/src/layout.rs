//! The order in which code is written out.
//!
//! It is the graph's order with these changes: cold blocks go last; a loop whose header tests for
//! the exit has that test at the bottom; a block that only jumps is skipped; and the moves on an edge
//! out of a branch get a piece of their own.

use crate::{Code, refill};

/// How many earlier edges into a block are searched for the same moves.
const MOST_COMPARED: usize = 8;

/// A stretch of code that can be jumped to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// A block. If it has one successor, the moves on that edge are part of it.
    Block(u32),
    /// The moves on an edge out of a branch.
    Edge(u32),
}

/// The pieces of a function in order.
#[derive(Default)]
pub struct Layout {
    pub pieces: Vec<Piece>,
    /// For each block, the one that a jump to it should go to.
    forwarded: Vec<u32>,
    /// For each edge, the one whose piece it uses: several may make the same moves into one block.
    shared: Vec<u32>,
    order: Vec<u32>,
    is_placed: Vec<bool>,
}

impl Layout {
    /// Where to jump to enter `block`.
    #[inline]
    pub fn entry(&self, block: u32) -> Piece {
        Piece::Block(self.forwarded[block as usize])
    }

    /// Where a branch goes to follow `edge`.
    #[inline]
    pub fn destination(&self, code: &Code, edge: u32) -> Piece {
        let data = &code.graph.edges[edge as usize];
        if data.moves.is_empty() { self.entry(data.to) } else { Piece::Edge(self.shared[edge as usize]) }
    }

    pub(crate) fn arrange(&mut self, code: &Code) {
        self.forward_jumps(code);
        self.order_blocks(code);
        self.share_edges(code);
        self.add_edges(code);
    }

    fn share_edges(&mut self, code: &Code) {
        let graph = &code.graph;
        self.shared.clear();
        self.shared.extend(0..graph.edges.len() as u32);
        let moves = |edge: u32| &code.moves[graph.edges[edge as usize].moves.range()];
        for block in 0..graph.blocks.len() {
            let incoming = graph.incoming_ids(block);
            for (index, &edge) in incoming.iter().enumerate().filter(|&(_, &edge)| needs_piece(code, edge)) {
                let mut earlier = incoming[..index].iter().rev().take(MOST_COMPARED);
                if let Some(&same) =
                    earlier.find(|&&other| needs_piece(code, other) && moves(other) == moves(edge))
                {
                    self.shared[edge as usize] = self.shared[same as usize];
                }
            }
        }
    }

    fn forward_jumps(&mut self, code: &Code) {
        self.forwarded.clear();
        self.forwarded.extend(0..code.graph.blocks.len() as u32);
        for (index, block) in code.graph.blocks.iter().enumerate().skip(1).rev() {
            let only_jumps = block.insts.len() as u32 == block.phi_count + 1
                && code.insts[block.insts.end as usize - 1].moves.is_empty();
            // A target of a back edge stays, so that chains end and an empty loop keeps its jump.
            if let [edge] = code.graph.outgoing(index)
                && only_jumps
                && edge.moves.is_empty()
                && code.graph.incoming(index).all(|edge| (edge.from as usize) < index)
            {
                self.forwarded[index] = self.forwarded[edge.to as usize];
            }
        }
    }

    fn order_blocks(&mut self, code: &Code) {
        let graph = &code.graph;
        self.order.clear();
        for is_cold in [false, true] {
            // The headers that wait for the end of their loops, innermost last.
            let mut rotated: Vec<u32> = Vec::new();
            for (index, block) in graph.blocks.iter().enumerate() {
                if block.is_cold == is_cold && self.forwarded[index] == index as u32 {
                    let list = if self.should_rotate(code, index) { &mut rotated } else { &mut self.order };
                    list.push(index as u32);
                }
                while let Some(header) =
                    rotated.pop_if(|header| graph.blocks[*header as usize].loop_end as usize == index + 1)
                {
                    self.order.push(header);
                }
            }
        }
    }

    /// Whether `header` tests for its loop's exit, while the end of the loop has no test to close it with.
    fn should_rotate(&self, code: &Code, header: usize) -> bool {
        let graph = &code.graph;
        let end = graph.blocks[header].loop_end;
        let is_inside = |block: u32| (header as u32..end).contains(&block);
        let exits =
            |block: usize| matches!(graph.outgoing(block), [a, b] if is_inside(a.to) != is_inside(b.to));
        let is_written = |&block: &usize| {
            self.forwarded[block] == block as u32
                && graph.blocks[block].is_cold == graph.blocks[header].is_cold
        };
        exits(header) && (header + 1..end as usize).rev().find(is_written).is_some_and(|last| !exits(last))
    }

    /// An edge's piece goes where it saves a jump: after its branch, or before its target.
    fn add_edges(&mut self, code: &Code) {
        let graph = &code.graph;
        let is_piece = |edge: u32| needs_piece(code, edge) && self.shared[edge as usize] == edge;
        refill(&mut self.is_placed, graph.edges.len(), false);
        self.pieces.clear();
        for (position, &block) in self.order.iter().enumerate() {
            self.pieces.push(Piece::Block(block));
            let next = self.order.get(position + 1).copied();
            let outgoing = graph.blocks[block as usize].outgoing;
            let edge_of = |edge: u32| &graph.edges[edge as usize];
            let falling = (outgoing.start..outgoing.end)
                .find(|&edge| Some(self.forwarded[edge_of(edge).to as usize]) == next);
            let is_open = |edge: &u32| is_piece(*edge) && !self.is_placed[*edge as usize];
            let hotter = |a: &u32, b: &u32| edge_of(*a).frequency.total_cmp(&edge_of(*b).frequency);
            let own = (outgoing.start..outgoing.end).filter(is_open).max_by(hotter);
            let chosen = match (falling, own) {
                (Some(falling), _) if is_open(&falling) => Some(falling),
                (Some(falling), Some(own)) if edge_of(own).frequency > edge_of(falling).frequency * 2.0 => {
                    Some(own)
                }
                (Some(_), _) => None,
                (None, Some(own)) => Some(own),
                (None, None) => next.and_then(|next| {
                    graph.incoming_ids(next as usize).iter().copied().filter(is_open).max_by(hotter)
                }),
            };
            if let Some(edge) = chosen {
                self.is_placed[edge as usize] = true;
                self.pieces.push(Piece::Edge(edge));
            }
        }
        let rest =
            (0..graph.edges.len() as u32).filter(|&edge| is_piece(edge) && !self.is_placed[edge as usize]);
        self.pieces.extend(rest.map(Piece::Edge));
    }
}

#[inline]
fn needs_piece(code: &Code, edge: u32) -> bool {
    let edge = &code.graph.edges[edge as usize];
    !edge.moves.is_empty() && code.graph.blocks[edge.from as usize].outgoing.len() > 1
}
