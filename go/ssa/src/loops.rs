//! Natural loops and their nesting.
//!
//! Headers are taken innermost first. Each claims the blocks that reach its back edges, stepping over
//! the loops found so far. A cycle with two entries is not a loop here.

use gust_base::entity;

use crate::{Block, Dominators, Func};

entity! {
    /// An entry of [`Loops::loops`].
    pub struct LoopId;
}

/// A header, and the blocks that it dominates and that lead back to it.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
}

/// The loops of a function.
#[derive(Default)]
pub struct Loops {
    /// Each loop comes before the one around it.
    pub loops: Vec<Loop>,
    innermost: Vec<Option<LoopId>>,
}

impl Loops {
    pub fn new(func: &Func, dominators: &Dominators) -> Self {
        if !dominators.has_cycles() {
            return Self::default();
        }
        let mut nest = Self { loops: Vec::new(), innermost: vec![None; func.blocks.len()] };
        let mut outermost = Vec::new();
        let mut pending = Vec::new();
        for &header in dominators.reverse_postorder().iter().rev() {
            let preds =
                |block: Block| func[block].preds.iter().filter(|&&pred| dominators.is_reachable(pred));
            pending.extend(preds(header).filter(|&&pred| dominators.dominates(header, pred)));
            if pending.is_empty() {
                continue;
            }
            let id = LoopId::new(nest.loops.len());
            nest.loops.push(Loop { header, parent: None, depth: 1 });
            nest.innermost[header.index()] = Some(id);
            outermost.push(id);
            while let Some(block) = pending.pop() {
                match nest.innermost(block).map(|inner| representative(&mut outermost, inner)) {
                    None => {
                        nest.innermost[block.index()] = Some(id);
                        pending.extend(preds(block));
                    }
                    Some(inner) if inner != id => {
                        outermost[inner.index()] = id;
                        nest.loops[inner.index()].parent = Some(id);
                        pending.extend(preds(nest.loops[inner.index()].header));
                    }
                    Some(_) => {}
                }
            }
        }
        for index in (0..nest.loops.len()).rev() {
            if let Some(parent) = nest.loops[index].parent {
                nest.loops[index].depth = nest[parent].depth + 1;
            }
        }
        nest
    }

    /// The smallest loop that holds `block`. A block added since is in none.
    #[inline]
    pub fn innermost(&self, block: Block) -> Option<LoopId> {
        *self.innermost.get(block.index())?
    }

    /// The number of loops around `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self[id].depth)
    }

    /// Whether `block` is the header of a loop.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.innermost(block).is_some_and(|id| self[id].header == block)
    }

    /// Whether `block` is in the loop `id`, or in a loop inside it.
    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        let mut around = std::iter::successors(self.innermost(block), |&inner| self[inner].parent);
        around.find(|&candidate| candidate >= id) == Some(id)
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    #[inline]
    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id.index()]
    }
}

/// The outermost loop found so far around `id`, with path halving.
fn representative(outermost: &mut [LoopId], mut id: LoopId) -> LoopId {
    while outermost[id.index()] != id {
        outermost[id.index()] = outermost[outermost[id.index()].index()];
        id = outermost[id.index()];
    }
    id
}
