//! Turns the two branches of `low <= x && x <= high`, or of its negation, into one unsigned comparison.

use gust_object::Sym;
use gust_ssa::{Block, Func, Op, Ty, Value};

use super::{keep_successor, phis};

/// The values of `operand` for which a branch goes one way: all from `bound` up, or all down to it.
struct HalfLine {
    operand: Value,
    is_signed: bool,
    is_lower_bound: bool,
    bound: i128,
}

/// Fuses what it can, and says whether there was any. The result needs a sweep.
pub fn fuse_intervals(func: &mut Func) -> bool {
    func.block_ids().filter(|&second| fuse(func, second).is_some()).count() > 0
}

/// Makes `second` test both bounds, and its predecessor neither.
fn fuse(func: &mut Func, second: Block) -> Option<()> {
    let (&[first], &[test, branch]) = (&func[second].preds[..], &func[second].insts[..]) else { return None };
    let onward = func[first].succs.iter().take(2).position(|&succ| succ == second)?;
    let earlier = half_line(func, first, onward)?;
    let outside = func[first].succs[1 - onward];
    let inward = 1 - func[second].succs.iter().take(2).position(|&succ| succ == outside)?;
    let later = half_line(func, second, inward).filter(|_| func.arg(branch, 0) == test)?;
    let (low, high) = if earlier.is_lower_bound { (&earlier, &later) } else { (&later, &earlier) };
    let is_interval = low.is_lower_bound && !high.is_lower_bound && low.bound <= high.bound;
    if !is_interval || (low.operand, low.is_signed) != (high.operand, high.is_signed) {
        return None;
    }
    let edges = [first, second].map(|pred| func.pred_index(outside, pred));
    if phis(func, outside).iter().any(|&phi| func.arg(phi, edges[0]) != func.arg(phi, edges[1])) {
        return None;
    }
    let (ty, line) = (func[low.operand].ty, func[test].line);
    let mut add = |op, ty: Ty, int: i128, args: &[Value]| {
        func.create(op, ty, ty.wrap(int as i64), Sym::NONE, args, line)
    };
    let [start, width] = [low.bound, high.bound - low.bound].map(|int| add(Op::Const, ty, int, &[]));
    let distance = add(Op::Sub, ty, 0, &[low.operand, start]);
    let is_inside = add(Op::LessEqU, Ty::I8, 0, &[distance, width]);
    // The old test stays, for any other user.
    func[second].insts = vec![test, start, width, distance, is_inside, branch];
    func.args_mut(branch)[0] = is_inside;
    if inward == 1 {
        func[second].succs.swap(0, 1);
        func[branch].int = -func[branch].int;
    }
    keep_successor(func, first, onward);
    Some(())
}

/// When `block` goes to the successor with this index.
fn half_line(func: &Func, block: Block, successor: usize) -> Option<HalfLine> {
    let branch = Some(func.terminator(block)).filter(|&branch| func[branch].op == Op::If)?;
    let test = func.arg(branch, 0);
    let (is_signed, is_strict) = match func[test].op {
        Op::Less => (true, true),
        Op::LessEq => (true, false),
        Op::LessU => (false, true),
        Op::LessEqU => (false, false),
        _ => return None,
    };
    let holds = successor == 0;
    let is_constant_first = func[func.arg(test, 0)].op == Op::Const;
    let operand = func.arg(test, usize::from(is_constant_first));
    let (ty, int) = (func[operand].ty, func.constant(func.arg(test, usize::from(!is_constant_first)))?);
    let constant = if is_signed { i128::from(int) } else { ty.unsigned(int).into() };
    let (is_lower_bound, gap) = (is_constant_first == holds, i128::from(is_strict == holds));
    let bound = if is_lower_bound { constant + gap } else { constant - gap };
    (ty != Ty::PTR).then_some(HalfLine { operand, is_signed, is_lower_bound, bound })
}
