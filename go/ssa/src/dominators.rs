//! The dominator tree.
//!
//! Blocks are visited in reverse postorder, and each gets the common ancestor of its predecessors.
//! One visit is enough unless a loop has two entries; then the visits repeat until nothing changes.

use crate::{Block, Func};

const UNREACHABLE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Node {
    /// The block's place in reverse postorder.
    rank: u32,
    parent: Block,
    /// The block's place in the tree's preorder, and the size of its subtree.
    first: u32,
    size: u32,
    /// The last search for a common ancestor that came by.
    search: u32,
}

/// The dominators of a function's reachable blocks. Any change of an edge makes it stale.
pub struct Dominators {
    nodes: Vec<Node>,
    reverse_postorder: Vec<Block>,
    preorder: Vec<Block>,
    has_cycles: bool,
    is_reducible: bool,
}

impl Dominators {
    pub fn new(func: &Func) -> Self {
        let order = func.reverse_postorder();
        let unseen = Node { rank: UNREACHABLE, parent: Block::ENTRY, first: UNREACHABLE, size: 0, search: 0 };
        let mut nodes = vec![unseen; func.blocks.len()];
        for (rank, block) in order.iter().enumerate() {
            nodes[block.index()].rank = rank as u32;
        }
        let preorder = order.clone();
        let mut tree =
            Self { nodes, reverse_postorder: order, preorder, has_cycles: false, is_reducible: true };
        let mut searches = 0;
        tree.find_parents(func, &mut searches, false);
        tree.number();
        if tree.has_cycles && !tree.back_edges_lead_to_dominators(func) {
            tree.is_reducible = false;
            while tree.find_parents(func, &mut searches, true) {}
            tree.number();
        }
        tree
    }

    /// The reachable blocks, as [`Func::reverse_postorder`] gives them.
    #[inline]
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// The reachable blocks, each followed by those that it dominates. A block still comes after all
    /// its predecessors, except along back edges.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// The place of a reachable block in reverse postorder.
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.nodes[block.index()].rank
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank(block) != UNREACHABLE
    }

    /// The immediate dominator. That of the entry block is itself.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.nodes[block.index()].parent
    }

    /// Whether every path to the reachable block `other` goes through `block`, which may be `other`.
    #[inline]
    pub fn dominates(&self, block: Block, other: Block) -> bool {
        let node = &self.nodes[block.index()];
        self.nodes[other.index()].first.wrapping_sub(node.first) < node.size
    }

    /// Whether the function has a loop of any kind.
    #[inline]
    pub fn has_cycles(&self) -> bool {
        self.has_cycles
    }

    /// Whether every loop has just one entry.
    #[inline]
    pub fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    /// Says whether any parent changed.
    fn find_parents(&mut self, func: &Func, searches: &mut u32, follow_back_edges: bool) -> bool {
        let mut changed = false;
        for rank in 1..self.reverse_postorder.len() as u32 {
            let block = self.reverse_postorder[rank as usize];
            *searches += 1;
            let mut parent = None;
            for &pred in &func[block].preds {
                if !self.is_reachable(pred) {
                    continue;
                }
                let is_back_edge = self.rank(pred) >= rank;
                self.has_cycles |= is_back_edge;
                if follow_back_edges || !is_back_edge {
                    parent = Some(parent.map_or(pred, |known| self.common_ancestor(known, pred, *searches)));
                }
            }
            let parent = parent.expect("a reachable block has an earlier predecessor");
            changed |= std::mem::replace(&mut self.nodes[block.index()].parent, parent) != parent;
        }
        changed
    }

    /// Blocks that this search has passed are below `known`, so that many predecessors along one
    /// chain cost the length of the chain only once.
    fn common_ancestor(&mut self, mut known: Block, mut other: Block, search: u32) -> Block {
        while known != other {
            let climber = if self.rank(known) > self.rank(other) { &mut known } else { &mut other };
            let node = &mut self.nodes[climber.index()];
            if std::mem::replace(&mut node.search, search) == search {
                break;
            }
            *climber = node.parent;
        }
        known
    }

    fn number(&mut self) {
        for block in &self.reverse_postorder {
            self.nodes[block.index()].size = 1;
        }
        // Children are placed from the end of their parent's range, so `first` starts as a distance.
        for block in self.reverse_postorder[1..].iter().rev() {
            let Node { parent, size, .. } = self.nodes[block.index()];
            self.nodes[parent.index()].size += size;
            self.nodes[block.index()].first = self.nodes[parent.index()].size - 1;
        }
        self.nodes[0].first = 0;
        for &block in &self.reverse_postorder[1..] {
            let parent = self.nodes[self.parent(block).index()];
            let node = &mut self.nodes[block.index()];
            node.first = parent.first + parent.size - node.first;
            self.preorder[node.first as usize] = block;
        }
    }

    fn back_edges_lead_to_dominators(&self, func: &Func) -> bool {
        self.reverse_postorder.iter().all(|&block| {
            let is_proper = |&succ: &Block| self.rank(succ) > self.rank(block) || self.dominates(succ, block);
            func[block].succs.iter().all(is_proper)
        })
    }
}
