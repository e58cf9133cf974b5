//! Bodies that may be inlined, and their cost.
//!
//! The numbers are those of Go's inliner, because programs, and tests that count allocations, are
//! written against what it inlines.

use std::sync::atomic::{AtomicU32, Ordering};

use gust_object::{Abi, Sym};
use gust_ssa::{Block, CallFlags, CallInfo, Func, FuncFlags, Op, Ty, Value};

use super::Callees;

pub(super) const BUDGET: u32 = 80;
pub(super) const CLOSURE_BUDGET: u32 = 160;
/// For a closure that is called in one place, where inlining moves the code instead of copying it.
pub(super) const SINGLE_CALL_BUDGET: u32 = 800;
const CALL_COST: u32 = 57;
/// Calling a parameter is cheap, since inlining may reveal the callee.
const PARAM_CALL_COST: u32 = 17;
/// The longest chain of inlined direct calls. Bounding it makes cost a function of the body and the
/// depth, which needs no knowledge of cycles in the call graph.
pub(super) const MAX_DEPTH: usize = 8;

const UNKNOWN: u32 = u32::MAX;

/// A lowered function that is small enough to inline somewhere.
pub struct Candidate {
    pub(super) body: Func,
    pub(super) order: Vec<Block>,
    /// A result that holds pointers is returned from inside a loop.
    pub(super) returns_from_loop: bool,
    /// The body and its indirect calls.
    fixed_cost: u32,
    direct_callees: Vec<Sym>,
    cost_at_depth: [AtomicU32; MAX_DEPTH],
}

impl Candidate {
    /// Keeps a copy of `func` if it could be inlined.
    pub fn new(func: &Func) -> Option<Self> {
        let limit = if func.flags.contains(FuncFlags::LITERAL) { SINGLE_CALL_BUDGET } else { BUDGET };
        let mut fixed_cost = func.inline_cost.filter(|&cost| cost <= limit && func.abi == Abi::Internal)?;
        let order = func.reverse_postorder();
        let mut direct_callees = Vec::new();
        let mut returns_from_loop = false;
        for &block in &order {
            for &value in &func[block].insts {
                match func[value].op {
                    Op::Recoverable
                    | Op::CallerPc
                    | Op::CallerSp
                    | Op::Context
                    | Op::ArgAddr
                    | Op::TailCall => {
                        return None;
                    }
                    Op::Call => {
                        let flags = CallInfo::unpack(func[value].int).flags;
                        if !flags.contains(CallFlags::KNOWN_EFFECTS) {
                            direct_callees.push(func[value].sym);
                        }
                    }
                    Op::CallClosure | Op::CallInterface => fixed_cost += indirect_call_cost(func, value),
                    Op::Return => returns_from_loop |= func[block].loop_depth > 0,
                    _ => {}
                }
            }
        }
        (fixed_cost <= limit).then(|| Self {
            body: func.clone(),
            order,
            returns_from_loop: returns_from_loop && func.results.iter().copied().any(Ty::has_pointers),
            fixed_cost,
            direct_callees,
            cost_at_depth: [const { AtomicU32::new(UNKNOWN) }; MAX_DEPTH],
        })
    }

    /// The cost of the body with what will be inlined into it, when it is itself `depth` calls deep.
    /// Threads may compute it twice, and get the same.
    pub(super) fn cost(&self, depth: usize, callees: &dyn Callees) -> u32 {
        let known = self.cost_at_depth[depth].load(Ordering::Relaxed);
        if known != UNKNOWN {
            return known;
        }
        let limit = if self.body.flags.contains(FuncFlags::LITERAL) { SINGLE_CALL_BUDGET } else { BUDGET };
        let mut cost = self.fixed_cost;
        for &callee in &self.direct_callees {
            if cost > limit {
                break;
            }
            let candidate = callees.candidate(callee).filter(|_| depth + 1 < MAX_DEPTH);
            let inlined = candidate.map(|candidate| candidate.cost(depth + 1, callees));
            cost += inlined.filter(|&cost| cost <= BUDGET).unwrap_or(CALL_COST);
        }
        self.cost_at_depth[depth].store(cost, Ordering::Relaxed);
        cost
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
