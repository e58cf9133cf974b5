//! Jump threading.
//!
//! An inlined function that returns a boolean or an error leaves a block that merges constants only to
//! branch on them. Each predecessor whose constant decides that branch goes straight to the outcome.
//!
//! The block's other phis must follow. Each of its two edges gets a new block with its own copies of
//! them, and every use moves to the copy of the edge that dominates it. If some use is dominated by
//! neither edge, the block is left alone.

use gust_object::Sym;
use gust_ssa::{Block, Dominators, Func, Op, Ty, Value};
use smallvec::SmallVec;

use super::tidy::redirect;
use super::{insert_constants, phis, remove_unreachable};
use crate::simplify::{is_comparison, is_object};

const NO_CANDIDATE: u32 = u32::MAX;

struct Use {
    user: Value,
    index: usize,
    side: usize,
}

struct Candidate {
    block: Block,
    uses: Vec<Use>,
    is_possible: bool,
}

/// Threads the jumps of a pruned function, and says whether there were any.
pub fn thread_jumps(func: &mut Func, tree: &Dominators) -> bool {
    let blocks = tree.reverse_postorder().iter().copied().filter(|&block| is_candidate(func, tree, block));
    let mut candidates: Vec<_> =
        blocks.map(|block| Candidate { block, uses: Vec::new(), is_possible: true }).collect();
    if candidates.is_empty() {
        return false;
    }
    find_uses(func, tree, &mut candidates);
    candidates.retain(|candidate| candidate.is_possible);
    if candidates.is_empty() {
        return false;
    }
    let truths = [1, 0].map(|int| func.create(Op::Const, Ty::I8, int, Sym::NONE, &[], func.start()));
    insert_constants(func, &truths);
    // Uses are named by position, so all move before any phi loses arguments.
    let exits: Vec<_> = candidates.iter().map(|candidate| add_exits(func, candidate, truths)).collect();
    candidates.iter().zip(exits).for_each(|(candidate, exits)| move_edges(func, candidate.block, exits));
    remove_unreachable(func);
    true
}

fn is_candidate(func: &Func, tree: &Dominators, block: Block) -> bool {
    let (preds, phis) = (&func[block].preds, phis(func, block));
    let branch = func.terminator(block);
    if phis.is_empty() || func[branch].op != Op::If {
        return false;
    }
    let condition = func.arg(branch, 0);
    let tested = match func[block].insts[phis.len()..] {
        [_] => condition,
        [test, _] if test == condition && is_comparison(func[test].op) => tested_operand(func, test),
        _ => return false,
    };
    phis.contains(&tested)
        && preds.iter().all(|&pred| tree.rank(pred) < tree.rank(block))
        && (0..preds.len()).any(|index| side_taken(func, block, index).is_some())
}

fn tested_operand(func: &Func, test: Value) -> Value {
    func.arg(test, usize::from(func[func.arg(test, 0)].op == Op::Const))
}

/// The successor that a candidate takes when entered from its predecessor `index`.
fn side_taken(func: &Func, block: Block, index: usize) -> Option<usize> {
    if !matches!(func[func.terminator(func[block].preds[index])].op, Op::Jump | Op::If) {
        return None;
    }
    let condition = func.arg(func.terminator(block), 0);
    if func[condition].op == Op::Phi {
        return Some(usize::from(func.constant(func.arg(condition, index))? == 0));
    }
    let tested = tested_operand(func, condition);
    let [left, right] = [0, 1]
        .map(|side| func.arg(condition, side))
        .map(|arg| if arg == tested { func.arg(arg, index) } else { arg });
    let op = func[condition].op;
    let holds = match (func.constant(left), func.constant(right)?) {
        (None, 0) if matches!(op, Op::Eq | Op::Ne) && is_object(func, left) => op == Op::Ne,
        (left, right) => compare(op, left?, right),
    };
    Some(usize::from(!holds))
}

fn compare(op: Op, left: i64, right: i64) -> bool {
    match op {
        Op::Eq => left == right,
        Op::Ne => left != right,
        Op::Less => left < right,
        Op::LessEq => left <= right,
        Op::LessU => (left as u64) < right as u64,
        _ => left as u64 <= right as u64,
    }
}

fn find_uses(func: &Func, tree: &Dominators, candidates: &mut [Candidate]) {
    let mut owners = vec![NO_CANDIDATE; func.insts.len()];
    for (owner, candidate) in (0..).zip(&*candidates) {
        func[candidate.block].insts.iter().for_each(|value| owners[value.index()] = owner);
    }
    for &block in tree.reverse_postorder() {
        for &user in &func[block].insts {
            for (index, arg) in func.args(user).iter().enumerate() {
                let Some(candidate) = candidates.get_mut(owners[arg.index()] as usize) else { continue };
                let is_phi = func[user].op == Op::Phi;
                if block == candidate.block && !is_phi {
                    continue;
                }
                let at = if is_phi { func[block].preds[index] } else { block };
                let leads_here = |&succ: &Block| match at == candidate.block {
                    true => succ == block,
                    false => func[succ].preds.len() == 1 && tree.dominates(succ, at),
                };
                match func[candidate.block].succs.iter().position(leads_here) {
                    Some(side) => candidate.uses.push(Use { user, index, side }),
                    None => candidate.is_possible = false,
                }
            }
        }
    }
}

/// Splits both edges that leave the candidate. Each new phi has the old one as its only argument.
fn add_exits(func: &mut Func, candidate: &Candidate, truths: [Value; 2]) -> [Block; 2] {
    let block = candidate.block;
    let branch = func.terminator(block);
    let (condition, line) = (func.arg(branch, 0), func[branch].line);
    [0, 1].map(|side| {
        let (exit, succ) = (func.add_block(func[block].loop_depth), func[block].succs[side]);
        for used in candidate.uses.iter().filter(|used| used.side == side) {
            let old = func.arg(used.user, used.index);
            let copy = func[exit].insts.iter().copied().find(|&phi| func.arg(phi, 0) == old);
            let new = copy.or((old == condition).then_some(truths[side])).unwrap_or_else(|| {
                let phi = func.create(Op::Phi, func[old].ty, 0, Sym::NONE, &[old], line);
                func[exit].insts.push(phi);
                phi
            });
            func.args_mut(used.user)[used.index] = new;
        }
        let jump = func.create(Op::Jump, Ty::VOID, 0, Sym::NONE, &[], line);
        func[exit].insts.push(jump);
        redirect(func, block, succ, exit);
        func[exit].succs.push(succ);
        let index = func.pred_index(succ, block);
        func[succ].preds[index] = exit;
        exit
    })
}

fn move_edges(func: &mut Func, block: Block, exits: [Block; 2]) {
    let sides: SmallVec<[_; 8]> =
        (0..func[block].preds.len()).map(|index| side_taken(func, block, index)).collect();
    let going =
        |side| sides.iter().enumerate().filter(move |&(_, &taken)| taken == side).map(|(index, _)| index);
    for (side, exit) in exits.into_iter().enumerate() {
        for position in 0..phis(func, exit).len() {
            let phi = func[exit].insts[position];
            let old = func.arg(phi, 0);
            let moved = going(Some(side)).map(|index| func.arg(old, index));
            let args: SmallVec<[_; 8]> = std::iter::once(old).chain(moved).collect();
            func.set_args(phi, &args);
        }
        going(Some(side)).for_each(|index| redirect(func, func[block].preds[index], block, exit));
    }
    for position in 0..phis(func, block).len() {
        let phi = func[block].insts[position];
        let args: SmallVec<[_; 8]> = going(None).map(|index| func.arg(phi, index)).collect();
        func.set_args(phi, &args);
    }
    func[block].preds = going(None).map(|index| func[block].preds[index]).collect();
}
