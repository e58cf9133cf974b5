//! Inlining, with devirtualisation and the resolution of known closures.
//!
//! One walk in reverse postorder visits each instruction of the function and of every body copied
//! into it. Parts of aggregates are folded on the way, so a call sees the itab or closure that an
//! earlier inlined call produced. Bodies are copied as lowered, and their own calls are decided at the
//! new site. The decisions depend on those bodies alone, never on what has been compiled so far.
//! The cost is linear in the size of the result.

mod candidate;
mod splice;

use gust_base::{HashMap, HashSet};
use gust_object::Sym;
use gust_ssa::{Block, Builder, CallFlags, CallInfo, Func, FuncFlags, Op, Value};
use smallvec::SmallVec;

use candidate::{CLOSURE_BUDGET, MAX_DEPTH, SINGLE_CALL_BUDGET};
pub use candidate::{Candidate, Outline};

/// Past this many instructions, only the smallest callees are worth their compile time.
const BIG_FUNCTION: usize = 12_000;
const BIG_FUNCTION_BUDGET: u32 = 20;
/// Closures that call closures start afresh at depth 0, so their nesting needs a limit of its own.
const MAX_NESTING: usize = 24;

/// What the inliner asks about other functions.
pub trait Callees {
    /// The [`Outline::cost`] of `function` at `depth`, if it has an outline.
    fn cost(&self, function: Sym, depth: usize) -> Option<u32>;
    /// The body of a function that has a cost.
    fn candidate(&self, function: Sym) -> Option<&Candidate>;
    /// The symbol whose address `function` returns, without effects, for that of `argument`, if it is known.
    fn evaluate(&self, function: Sym, argument: Sym) -> Option<Sym>;

    /// Entry `index` of the itab at this symbol, if it is a static itab.
    fn itab_method(&self, itab: Sym, index: u32) -> Option<Sym>;
}

/// Inlines what is worth it into `func`, whose symbol is `sym`. Copies and dead code remain.
pub fn inline(func: Func, sym: Sym, callees: &dyn Callees) -> Func {
    let closure_calls = count_closure_calls(&func);
    let own_needs = func.needs.len();
    let mut inliner =
        Inliner { out: Builder::new(func), callees, active: vec![sym], depth: 0, closure_calls };
    inliner.walk_own_blocks();
    let mut func = inliner.out.func;
    if func.needs.len() > own_needs {
        let mut seen = HashSet::default();
        func.needs.retain(|&need| seen.insert(need));
    }
    func
}

fn count_closure_calls(func: &Func) -> HashMap<Value, u32> {
    let mut counts = HashMap::default();
    for call in (0..func.insts.len()).map(Value::new).filter(|&value| func[value].op == Op::CallClosure) {
        *counts.entry(func.arg(call, 0)).or_default() += 1;
    }
    counts
}

/// Whether `func` is a wrapper whose panic for a nil receiver names it, as a method expression's must.
fn blames_itself(func: &Func) -> bool {
    func.flags.contains(FuncFlags::WRAPPER)
        && func.insts.iter().any(|inst| inst.op == Op::CheckNil && inst.int == 1)
}

struct Inliner<'a> {
    out: Builder,
    callees: &'a dyn Callees,
    /// The function itself, then the bodies being copied.
    active: Vec<Sym>,
    /// How many direct calls have been inlined since the function's own body or a closure's.
    depth: usize,
    /// For each closure, its calls in the function's own body, plus those inlined from elsewhere.
    closure_calls: HashMap<Value, u32>,
}

/// A call whose target is known.
struct KnownCall {
    callee: Sym,
    captures: SmallVec<[Value; 4]>,
    args: SmallVec<[Value; 8]>,
}

impl Inliner<'_> {
    fn walk_own_blocks(&mut self) {
        let mut tails: Vec<Block> = self.out.func.block_ids().collect();
        let mut was_split = false;
        for block in self.out.func.reverse_postorder() {
            let data = &mut self.out.func[block];
            let capacity = data.insts.len();
            let insts = std::mem::replace(&mut data.insts, Vec::with_capacity(capacity));
            let succs = std::mem::take(&mut data.succs);
            self.out.block = block;
            for value in insts {
                self.out.func.forward_args(value);
                self.place(value);
            }
            self.out.func[self.out.block].succs = succs;
            tails[block.index()] = self.out.block;
            was_split |= self.out.block != block;
        }
        if was_split {
            for data in &mut self.out.func.blocks[..tails.len()] {
                data.preds.iter_mut().for_each(|pred| *pred = tails[pred.index()]);
            }
        }
    }

    /// Appends `value` to the current block, or what it turns into.
    fn place(&mut self, value: Value) {
        let func = &mut self.out.func;
        match func[value].op {
            Op::Part | Op::Result if func[func.arg(value, 0)].op == Op::Make => {
                let part = func.arg(func.arg(value, 0), func[value].int as usize);
                func.replace(value, part);
            }
            Op::Call
                if let &[argument] = func.args(value)
                    && func[argument].op == Op::Addr
                    && let Some(result) = self.callees.evaluate(func[value].sym, func[argument].sym) =>
            {
                self.out.line = self.out.func[value].line;
                let address = self.out.addr(self.out.ty(value).part(0).ty, result);
                self.out.func.rewrite(value, Op::Make, 0, Sym::NONE, &[address]);
            }
            Op::Call | Op::CallClosure | Op::CallInterface => self.try_inline(value),
            _ => {}
        }
        self.out.func[self.out.block].insts.push(value);
    }

    fn try_inline(&mut self, call: Value) {
        let written = self.out.func[call].op;
        self.make_direct(call);
        let Some(known) = self.known_call(call) else { return };
        let depth = if written == Op::Call { self.depth } else { 0 };
        if depth < MAX_DEPTH
            && self.callees.cost(known.callee, depth).is_some_and(|cost| cost <= self.budget(call))
            && let Some(candidate) = self.callees.candidate(known.callee)
            && self.fits(call, &known, candidate)
            && !(written == Op::CallClosure && blames_itself(&candidate.body))
        {
            let outer_depth = std::mem::replace(&mut self.depth, depth + 1);
            self.active.push(known.callee);
            self.splice(call, &known, candidate);
            self.active.pop();
            self.depth = outer_depth;
        }
    }

    /// Turns a call through a static itab or func value into a direct one.
    fn make_direct(&mut self, call: Value) {
        let func = &mut self.out.func;
        let mut info = CallInfo::unpack(func[call].int);
        let Some(&target) = func.args(call).first() else { return };
        let callee = match (func[call].op, func[target].op) {
            (Op::CallInterface, Op::Addr) => self.callees.itab_method(func[target].sym, info.operand),
            (Op::CallClosure, Op::MakeClosure) if func.args(target).is_empty() => Some(func[target].sym),
            _ => None,
        };
        if let Some(callee) = callee {
            let args = SmallVec::<[Value; 8]>::from_slice(&func.args(call)[1..]);
            info.operand = 0;
            func.rewrite(call, Op::Call, info.pack(), callee, &args);
        }
    }

    fn known_call(&self, call: Value) -> Option<KnownCall> {
        let func = &self.out.func;
        let barred = CallFlags::KNOWN_EFFECTS | CallFlags::NO_INLINE | CallFlags::STACK_ABI;
        if CallInfo::unpack(func[call].int).flags.intersects(barred)
            || func.flags.contains(FuncFlags::NO_INLINING)
        {
            return None;
        }
        let args = func.args(call);
        match func[call].op {
            Op::Call => {
                Some(KnownCall { callee: func[call].sym, captures: SmallVec::new(), args: args.into() })
            }
            Op::CallClosure if func[args[0]].op == Op::MakeClosure => Some(KnownCall {
                callee: func[args[0]].sym,
                captures: func.args(args[0])[1..].into(),
                args: args[1..].into(),
            }),
            _ => None,
        }
    }

    /// Whether the body can stand in for the call. An interface's data word, or a func value that went
    /// through `unsafe`, can agree with the callee in ABI alone.
    fn fits(&self, call: Value, known: &KnownCall, candidate: &Candidate) -> bool {
        let (func, body) = (&self.out.func, &candidate.body);
        let takes_closure = || known.args.iter().any(|&arg| func[arg].op == Op::MakeClosure);
        // An iterator may be inlined within itself, for nested loops over it.
        let is_recursive =
            self.active.contains(&known.callee) && (self.active[0] == known.callee || !takes_closure());
        !is_recursive
            && self.active.len() < MAX_NESTING
            && known.args.iter().map(|&arg| func[arg].ty).eq(body.params.iter().copied())
            && func[call].ty.fields().iter().map(|field| field.ty).eq(body.results.iter().copied())
    }

    /// A function that is no literal has no cost at all beyond its own, smaller, budget.
    fn budget(&mut self, call: Value) -> u32 {
        let func = &self.out.func;
        if func.insts.len() > BIG_FUNCTION {
            return BIG_FUNCTION_BUDGET;
        }
        if func[call].op != Op::CallClosure {
            return CLOSURE_BUDGET;
        }
        let calls = self.closure_calls.entry(func.arg(call, 0)).or_default();
        *calls += u32::from(self.active.len() > 1);
        if *calls <= 1 { SINGLE_CALL_BUDGET } else { CLOSURE_BUDGET }
    }
}
