//! Decides where the promoted variables need phis: in the iterated dominance frontier of their writes.
//!
//! Two cheap tests stand in for liveness. A variable that every block writes before reading needs
//! none. And if its first write dominates all its other accesses, it is dead outside that block's
//! subtree, which keeps a temporary from getting phis in all the statements around it.

use gust_object::Sym;
use gust_ssa::{Block, Dominators, Func, Op, Value};

use super::usage::Plan;

/// Many short lists in one array.
pub struct Lists<T> {
    heads: Vec<u32>,
    cells: Vec<(T, u32)>,
}

impl<T: Copy> Lists<T> {
    pub fn new(count: usize) -> Self {
        Self { heads: vec![u32::MAX; count], cells: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, list: usize, item: T) {
        let next = std::mem::replace(&mut self.heads[list], self.cells.len() as u32);
        self.cells.push((item, next));
    }

    /// The items of a list, newest first.
    #[inline]
    pub fn items(&self, list: usize) -> impl Iterator<Item = T> {
        let first = self.cells.get(self.heads[list] as usize);
        std::iter::successors(first, |cell| self.cells.get(cell.1 as usize)).map(|cell| cell.0)
    }
}

#[derive(Clone, Copy, Default)]
struct Extent {
    /// The block of the first access, while that is a write that dominates the others.
    home: Option<Block>,
    is_seen: bool,
    crosses_blocks: bool,
}

/// Creates the phis, which are in no block yet, and lists each block's with their variables.
pub fn place(func: &mut Func, tree: &Dominators, plan: &Plan) -> Lists<(usize, Value)> {
    let mut phis = Lists::new(func.blocks.len());
    if tree.preorder().len() == 1 {
        return phis;
    }
    let (extents, writes) = survey(tree, plan);
    let mut crossing = extents.iter().enumerate().filter(|(_, extent)| extent.crosses_blocks).peekable();
    if crossing.peek().is_none() {
        return phis;
    }
    let frontiers = frontiers(func, tree);
    let mut has_phi_for = vec![usize::MAX; func.blocks.len()];
    let (mut pending, mut args) = (Vec::new(), Vec::new());
    for (variable, extent) in crossing {
        pending.extend(writes.items(variable));
        while let Some(block) = pending.pop() {
            for join in frontiers.items(block.index()) {
                let is_live = extent.home.is_none_or(|home| home != join && tree.dominates(home, join));
                if is_live && std::mem::replace(&mut has_phi_for[join.index()], variable) != variable {
                    args.resize(func[join].preds.len(), Value(0));
                    let line = func[func[join].insts[0]].line;
                    let phi = func.create(Op::Phi, plan.pieces[variable].ty, 0, Sym::NONE, &args, line);
                    phis.push(join.index(), (variable, phi));
                    pending.push(join);
                }
            }
        }
    }
    phis
}

fn survey(tree: &Dominators, plan: &Plan) -> (Vec<Extent>, Lists<Block>) {
    let mut extents = vec![Extent::default(); plan.pieces.len()];
    let mut writes = Lists::new(plan.pieces.len());
    for access in &plan.accesses {
        for variable in plan.variables(access) {
            let extent = &mut extents[variable];
            extent.home = match std::mem::replace(&mut extent.is_seen, true) {
                false => access.is_write.then_some(access.block),
                true => extent.home.filter(|&home| tree.dominates(home, access.block)),
            };
            if writes.items(variable).next() != Some(access.block) {
                match access.is_write {
                    true => writes.push(variable, access.block),
                    false => extent.crosses_blocks = true,
                }
            }
        }
    }
    (extents, writes)
}

fn frontiers(func: &Func, tree: &Dominators) -> Lists<Block> {
    let mut frontiers = Lists::new(func.blocks.len());
    for &join in tree.preorder().iter().filter(|&&join| func[join].preds.len() > 1) {
        for mut block in func[join].preds.iter().copied() {
            while block != tree.parent(join) && frontiers.items(block.index()).next() != Some(join) {
                frontiers.push(block.index(), join);
                block = tree.parent(block);
            }
        }
    }
    frontiers
}
