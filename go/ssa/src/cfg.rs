//! Reading and editing the control-flow graph.

use crate::{Block, BlockData, Func, Op, Value};

impl Func {
    /// Adds an empty block.
    pub fn add_block(&mut self, loop_depth: u32) -> Block {
        self.blocks.push(BlockData { loop_depth, ..BlockData::default() });
        Block::new(self.blocks.len() - 1)
    }

    /// All blocks, removed ones included.
    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = Block> + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    /// The last instruction of a finished block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        let insts = &self[block].insts;
        insts[insts.len() - 1]
    }

    /// Adds an edge. The caller gives `to`'s phis their new argument.
    #[inline]
    pub fn add_edge(&mut self, from: Block, to: Block) {
        self[from].succs.push(to);
        self[to].preds.push(from);
    }

    /// Removes `from` from the predecessors of `to`, with its phi arguments. The caller mends `from`.
    pub fn remove_pred(&mut self, to: Block, from: Block) {
        let index = self.pred_index(to, from);
        self[to].preds.swap_remove(index);
        for position in 0..self[to].insts.len() {
            let value = self[to].insts[position];
            match self[value].op {
                Op::Phi => self.swap_remove_arg(value, index),
                // A phi that was simplified in place may still stand among the others.
                Op::Copy | Op::Nop | Op::Const => {}
                _ => break,
            }
        }
    }

    /// The position of `pred` among the predecessors of `block`.
    #[inline]
    pub fn pred_index(&self, block: Block, pred: Block) -> usize {
        self[block].preds.iter().position(|&known| known == pred).expect("the edge exists")
    }

    /// Gives the successors of `from` to `to`, which has none.
    pub fn move_succs(&mut self, from: Block, to: Block) {
        let succs = std::mem::take(&mut self[from].succs);
        for &succ in &succs {
            let index = self.pred_index(succ, from);
            self[succ].preds[index] = to;
        }
        self[to].succs = succs;
    }

    /// The reachable blocks, each after all its predecessors except along back edges, and a first
    /// successor before a second one.
    pub fn reverse_postorder(&self) -> Vec<Block> {
        let mut order = Vec::with_capacity(self.blocks.len());
        let mut seen = vec![false; self.blocks.len()];
        let mut stack = vec![(Block::ENTRY, self[Block::ENTRY].succs.len())];
        while let Some((block, remaining)) = stack.last_mut() {
            let Some(next) = remaining.checked_sub(1) else {
                order.push(*block);
                stack.pop();
                continue;
            };
            *remaining = next;
            let succ = self[*block].succs[next];
            if !std::mem::replace(&mut seen[succ.index()], true) {
                stack.push((succ, self[succ].succs.len()));
            }
        }
        order.reverse();
        order
    }
}
