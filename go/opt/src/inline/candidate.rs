//! Bodies that may be inlined, and their cost.
//!
//! The numbers are those of Go's inliner, because programs, and tests that count allocations, are
//! written against what it inlines.

use std::sync::atomic::{AtomicU32, Ordering};

use gust_object::{Abi, Sym};
use gust_ssa::{Block, CallFlags, CallInfo, Func, FuncFlags, Op, Ty, Value};

/// Go's 80 and a margin: our count can be a little higher, and hot functions are written to just fit.
const BUDGET: u32 = 83;
pub(super) const CLOSURE_BUDGET: u32 = 160;
/// For a closure that is called in one place, where inlining moves the code instead of copying it.
pub(super) const SINGLE_CALL_BUDGET: u32 = 800;
const CALL_COST: u32 = 57;
/// Calling a parameter is cheap, since inlining may reveal the callee.
const PARAM_CALL_COST: u32 = 17;
/// The longest chain of inlined direct calls. Bounding it makes cost a function of the body and the
/// depth, which needs no knowledge of cycles in the call graph.
pub(super) const MAX_DEPTH: usize = 8;

/// All that the cost of a small function depends on, so that deciding needs no body.
#[derive(Debug, Default)]
pub struct Outline {
    /// The body and its indirect calls.
    pub fixed_cost: u32,
    /// The most that it may cost anywhere.
    pub limit: u32,
    pub direct_callees: Vec<Sym>,
    /// One more than the cost at each depth, once that is known.
    costs: [AtomicU32; MAX_DEPTH],
}

/// The body of a function that has an [`Outline`].
pub struct Candidate {
    pub body: Func,
    pub(super) order: Vec<Block>,
    /// A result that holds pointers is returned from inside a loop.
    pub(super) returns_from_loop: bool,
}

impl Candidate {
    /// Keeps a copy of `func` if it could be inlined.
    pub fn new(func: &Func) -> Option<(Outline, Self)> {
        let limit = if func.flags.contains(FuncFlags::LITERAL) { SINGLE_CALL_BUDGET } else { BUDGET };
        let fixed_cost = func.inline_cost.filter(|&cost| cost <= limit && func.abi == Abi::Internal)?;
        let mut outline = Outline::new(fixed_cost, limit, Vec::new());
        let order = func.reverse_postorder();
        for &value in order.iter().flat_map(|&block| &func[block].insts) {
            match func[value].op {
                Op::Recoverable | Op::CallerPc | Op::CallerSp | Op::Context | Op::ArgAddr | Op::TailCall => {
                    return None;
                }
                Op::Call if !CallInfo::unpack(func[value].int).flags.contains(CallFlags::KNOWN_EFFECTS) => {
                    outline.direct_callees.push(func[value].sym);
                }
                Op::CallClosure | Op::CallInterface => outline.fixed_cost += indirect_call_cost(func, value),
                _ => {}
            }
        }
        let is_return_in_loop =
            |&block: &Block| func[block].loop_depth > 0 && func[func.terminator(block)].op == Op::Return;
        let returns_from_loop =
            func.results.iter().copied().any(Ty::has_pointers) && order.iter().any(is_return_in_loop);
        (outline.fixed_cost <= limit)
            .then(|| (outline, Self { body: func.clone(), order, returns_from_loop }))
    }
}

impl Outline {
    pub fn new(fixed_cost: u32, limit: u32, direct_callees: Vec<Sym>) -> Self {
        Self { fixed_cost, limit, direct_callees, ..Self::default() }
    }

    /// The cost of the body with what will be inlined into it, when it is itself `depth` calls deep;
    /// `None` if that is too much. Threads may compute it twice, and get the same.
    pub fn cost<'a>(&self, depth: usize, outlines: &dyn Fn(Sym) -> Option<&'a Self>) -> Option<u32> {
        let memo = self.costs.get(depth)?;
        let cost = memo.load(Ordering::Relaxed).checked_sub(1).unwrap_or_else(|| {
            let mut cost = self.fixed_cost;
            for &callee in &self.direct_callees {
                if cost > self.limit {
                    break;
                }
                let inlined = outlines(callee).and_then(|callee| callee.cost(depth + 1, outlines));
                cost += inlined.filter(|&cost| cost <= BUDGET).unwrap_or(CALL_COST);
            }
            memo.store(cost + 1, Ordering::Relaxed);
            cost
        });
        (cost <= self.limit).then_some(cost)
    }
}

fn indirect_call_cost(func: &Func, call: Value) -> u32 {
    let mut target = func.arg(call, 0);
    if func[call].op == Op::CallClosure && func[target].op == Op::Load {
        // A variable captured by reference.
        target = Some(func.arg(target, 0)).filter(|&cell| func[cell].op == Op::Capture).unwrap_or(target);
    }
    let may_become_known = matches!(func[target].op, Op::Param | Op::Capture | Op::MakeClosure);
    if may_become_known { PARAM_CALL_COST } else { CALL_COST }
}
