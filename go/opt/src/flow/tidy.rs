//! Merges straight lines of blocks, and takes edges past empty ones. Neither searches a list of
//! predecessors, which a large `switch` makes long.

use gust_ssa::{Block, Func, Level, Op};

use super::phis;

/// Appends each block that has just one way in to the block that jumps to it. Says whether any was.
pub fn merge_blocks(func: &mut Func, level: Level) -> bool {
    let mut hosts = Vec::new();
    for block in func.block_ids() {
        // Starting only at the head of a line moves each instruction once.
        if matches!(func[block].preds[..], [pred] if follower(func, pred, level).is_some()) {
            continue;
        }
        while let Some(next) = follower(func, block, level) {
            if hosts.is_empty() {
                hosts.extend(func.block_ids());
            }
            hosts[next.index()] = block;
            absorb(func, block, next);
        }
    }
    if hosts.is_empty() {
        return false;
    }
    for pred in func.blocks.iter_mut().flat_map(|block| &mut block.preds) {
        while hosts[pred.index()] != *pred {
            *pred = hosts[pred.index()];
        }
    }
    true
}

/// The block that `block` can absorb.
fn follower(func: &Func, block: Block, level: Level) -> Option<Block> {
    let [next] = func[block].succs[..] else { return None };
    let is_line = next != block && func[next].preds.len() == 1 && func[func.terminator(block)].op == Op::Jump;
    (is_line && (level == Level::Low || func[next].loop_depth == func[block].loop_depth)).then_some(next)
}

fn absorb(func: &mut Func, block: Block, next: Block) {
    let absorbed = std::mem::take(&mut func[next]);
    for &value in &absorbed.insts {
        match func[value].op {
            Op::Phi => func.replace(value, func.arg(value, 0)),
            Op::Copy | Op::Nop | Op::Const => {}
            _ => break,
        }
    }
    let data = &mut func[block];
    data.insts.pop();
    data.insts.extend(absorbed.insts);
    data.succs = absorbed.succs;
}

/// Redirects the edges into blocks that only jump. A block stays where the moves for the next block's
/// phis would need one anyway. The function must be pruned. Says whether a branch went, which
/// leaves its condition unused.
pub fn bypass_empty_blocks(func: &mut Func) -> bool {
    let mut changed = false;
    for target in func.block_ids().rev() {
        if !phis(func, target).is_empty() {
            continue;
        }
        let mut index = 0;
        while let Some(&empty) = func[target].preds.get(index) {
            if can_bypass(func, empty, target) {
                changed |= bypass(func, index, target);
            } else {
                index += 1;
            }
        }
    }
    changed
}

fn can_bypass(func: &Func, empty: Block, target: Block) -> bool {
    let [jump] = func[empty].insts[..] else { return false };
    let can_redirect = |&pred: &Block| matches!(func[func.terminator(pred)].op, Op::Jump | Op::If);
    func[jump].op == Op::Jump
        && empty != target
        && !func[empty].preds.is_empty()
        && func[empty].preds.iter().all(can_redirect)
}

fn bypass(func: &mut Func, index: usize, target: Block) -> bool {
    let mut removed_branch = false;
    let empty = func[target].preds.swap_remove(index);
    let preds = std::mem::take(&mut func[empty]).preds;
    for pred in preds {
        if func[pred].succs.contains(&target) {
            // Both arms of a branch lead to the target.
            func[pred].succs.retain(|&mut succ| succ == target);
            func.rewrite(func.terminator(pred), Op::Jump, 0, gust_object::Sym::NONE, &[]);
            removed_branch = true;
        } else {
            redirect(func, pred, empty, target);
        }
    }
    removed_branch
}

/// Makes the edge from `pred` to `old` lead to `new`. The caller mends `old`, and the phis of `new`.
pub(super) fn redirect(func: &mut Func, pred: Block, old: Block, new: Block) {
    func[pred].succs.iter_mut().filter(|succ| **succ == old).for_each(|succ| *succ = new);
    func[new].preds.push(pred);
}
