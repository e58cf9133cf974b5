//! Replaces a branch around a little arithmetic by computing both sides and selecting.
//!
//! A selection cannot be mispredicted, but neither can the processor run ahead of it. So the branch
//! stays if it is known to be lopsided, or if a load waits for the result.

use gust_object::Sym;
use gust_ssa::{Block, Func, Op, Value};

use super::phis;

const MAX_PHIS: usize = 2;
const MAX_INSTS_PER_ARM: usize = 2;

/// Converts the small diamonds and triangles of a function, and says whether there were any.
pub fn make_selects(func: &mut Func) -> bool {
    let mut feeds_load = Vec::new();
    let mut changed = false;
    for join in func.block_ids() {
        let Some(head) = head_of(func, join) else { continue };
        if feeds_load.is_empty() {
            feeds_load = load_inputs(func);
        }
        if !phis(func, join).iter().any(|phi| feeds_load[phi.index()]) {
            convert(func, head, join);
            changed = true;
        }
    }
    changed
}

/// The block whose branch leads to `join` both ways, if it is worth replacing.
fn head_of(func: &Func, join: Block) -> Option<Block> {
    let [left, right] = func[join].preds[..] else { return None };
    let phis = phis(func, join);
    if !(1..=MAX_PHIS).contains(&phis.len()) || phis.iter().any(|&phi| !func[phi].ty.is_integer()) {
        return None;
    }
    let origin = |pred: Block| match (&func[pred].preds[..], func[pred].insts.split_last()) {
        (&[head], Some((&last, body))) if func[last].op == Op::Jump => {
            let mut work =
                body.iter().filter(|&&value| !matches!(func[value].op, Op::Nop | Op::Copy | Op::Const));
            let is_small = work.by_ref().take(MAX_INSTS_PER_ARM).all(|&value| is_cheap(func, value));
            (is_small && work.next().is_none()).then_some(head)
        }
        _ => (func[pred].succs.len() == 2).then_some(pred),
    };
    let head = origin(left).filter(|&head| origin(right) == Some(head) && head != join)?;
    let branch = &func[func.terminator(head)];
    (branch.op == Op::If && branch.int == 0).then_some(head)
}

/// No pointer is among these: outside its guard it might point past its object.
fn is_cheap(func: &Func, value: Value) -> bool {
    use Op::*;
    let op = func[value].op;
    let is_arithmetic = matches!(op, Add | Sub | Neg | And | Or | Xor | Complement | Not | Shl | Shr | ShrU);
    is_arithmetic || matches!(op, SignExtend | ZeroExtend | Truncate) || crate::simplify::is_comparison(op)
}

/// Marks the values from which the address of a load is computed.
fn load_inputs(func: &Func) -> Vec<bool> {
    let loads =
        func.blocks.iter().flat_map(|block| &block.insts).filter(|&&value| func[value].op == Op::Load);
    let mut pending: Vec<_> = loads.map(|&load| func.arg(load, 0)).collect();
    let mut is_input = vec![false; func.insts.len()];
    while let Some(value) = pending.pop() {
        let is_new = !std::mem::replace(&mut is_input[value.index()], true);
        let passes_on =
            matches!(func[value].op, Op::Offset | Op::PtrAdd | Op::Phi | Op::Mul) || is_cheap(func, value);
        if is_new && passes_on {
            pending.extend(func.args(value));
        }
    }
    is_input
}

fn convert(func: &mut Func, head: Block, join: Block) {
    let branch = func.terminator(head);
    let condition = func.arg(branch, 0);
    let arms = std::mem::take(&mut func[head].succs);
    let if_true = func.pred_index(join, if arms[0] == join { head } else { arms[0] });
    func[head].insts.pop();
    for &arm in arms.iter().filter(|&&arm| arm != join) {
        let insts = std::mem::take(&mut func[arm]).insts;
        func[head].insts.extend(&insts[..insts.len() - 1]);
    }
    let count = phis(func, join).len();
    let selects: Vec<_> = func[join].insts.drain(..count).collect();
    for &phi in &selects {
        let args = [condition, func.arg(phi, if_true), func.arg(phi, 1 - if_true)];
        func.rewrite(phi, Op::Select, 0, Sym::NONE, &args);
        func[phi].line = func[branch].line;
    }
    func.rewrite(branch, Op::Jump, 0, Sym::NONE, &[]);
    func[head].insts.extend(selects.into_iter().chain([branch]));
    func[join].preds.clear();
    func.add_edge(head, join);
}
