//! Changes to the control-flow graph.

mod intervals;
mod select;
mod thread;
mod tidy;

use gust_object::Sym;
use gust_ssa::{Block, Func, Op, Value};

pub use self::intervals::fuse_intervals;
pub use self::select::make_selects;
pub use self::thread::thread_jumps;
pub use self::tidy::{bypass_empty_blocks, merge_blocks};

/// Whether a recovered panic can resume in the function.
#[inline]
pub fn can_recover(func: &Func) -> bool {
    func[func.terminator(Block::ENTRY)].op == Op::Recoverable
}

/// The phis of a block that holds no copies.
pub fn phis(func: &Func, block: Block) -> &[Value] {
    let insts = &func[block].insts;
    &insts[..insts.iter().take_while(|&&value| func[value].op == Op::Phi).count()]
}

/// The one value that a phi merges, apart from itself.
#[inline]
pub fn only_argument(func: &Func, phi: Value) -> Option<Value> {
    let mut others = func.args(phi).iter().copied().filter(|&arg| arg != phi);
    others.next().filter(|&first| others.all(|other| other == first))
}

/// Turns the branch that ends `block` into a jump to the successor with this index.
pub fn keep_successor(func: &mut Func, block: Block, index: usize) {
    let mut others = std::mem::take(&mut func[block].succs);
    func[block].succs.push(others.swap_remove(index));
    others.iter().for_each(|&other| func.remove_pred(other, block));
    func.rewrite(func.terminator(block), Op::Jump, 0, Sym::NONE, &[]);
}

/// Empties a block that cannot be reached, and cuts the edges that leave it.
pub fn remove_block(func: &mut Func, block: Block) {
    func[block].insts = Vec::new();
    for succ in std::mem::take(&mut func[block].succs) {
        func.remove_pred(succ, block);
    }
}

/// Removes the blocks that cannot be reached.
pub fn remove_unreachable(func: &mut Func) {
    let mut is_reachable = vec![false; func.blocks.len()];
    func.reverse_postorder().iter().for_each(|block| is_reachable[block.index()] = true);
    func.block_ids().filter(|block| !is_reachable[block.index()]).for_each(|block| remove_block(func, block));
}

/// Puts instructions without arguments at the start of the function, after its parameters.
pub fn insert_constants(func: &mut Func, constants: &[Value]) {
    let is_incoming = |&&value: &&Value| matches!(func[value].op, Op::Param | Op::Context);
    let position = func[Block::ENTRY].insts.iter().take_while(is_incoming).count();
    func[Block::ENTRY].insts.splice(position..position, constants.iter().copied());
}
