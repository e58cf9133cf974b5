//! Removes the checks, branches and selections whose outcome follows from what dominates them.
//!
//! One walk down the dominator tree gathers [`facts`] from definitions, branches and the checks that
//! have passed. At a loop's header it assumes that a counter never passes its first value, and at each
//! step of that counter it verifies that the step cannot wrap, which by induction makes the assumption
//! true. If a verification fails, the walk's conclusions are dropped and it starts again without that
//! assumption.

mod facts;
mod induction;
mod range;

use gust_object::Sym;
use gust_ssa::{Block, Bounds, Dominators, Func, Op, Ty, Value};

use self::facts::Facts;
use self::induction::{Induction, inductions};
use self::range::Range;
use crate::alias::split_sum;
use crate::flow;
use crate::simplify::is_comparison;

/// After this many walks, the last one assumes nothing.
const MAX_ATTEMPTS: usize = 3;

enum Conclusion {
    /// The instruction is this operation with this `int`, on the same arguments.
    Becomes(Op, i64),
    Equals(Value),
    Constant(i64),
    Passes,
    Branches(Block, bool),
}

/// What [`prove`] changed.
#[derive(Default)]
pub struct Proved {
    pub checks: bool,
    /// Anything but checks.
    pub values: bool,
    pub edges: bool,
}

/// Simplifies a pruned function.
pub fn prove(func: &mut Func, tree: &Dominators) -> Proved {
    let mut assumed = counters(func, tree);
    let mut attempts = 0;
    let conclusions = loop {
        let mut walk = Walk::new(func, tree, &assumed);
        walk.run();
        let Walk { conclusions, may_wrap, .. } = walk;
        if may_wrap.is_empty() || conclusions.is_empty() {
            break conclusions;
        }
        attempts += 1;
        let may_wrap: gust_base::HashSet<_> = may_wrap.into_iter().collect();
        assumed.retain(|counter| {
            attempts < MAX_ATTEMPTS && !counter.steps.iter().any(|step| may_wrap.contains(step))
        });
    };
    apply(func, conclusions)
}

/// The inductions that are compared or checked, in the order of their headers. Nothing bounds the others.
fn counters(func: &Func, tree: &Dominators) -> Vec<Induction> {
    if !tree.has_cycles() {
        return Vec::new();
    }
    let mut is_bounded = vec![false; func.insts.len()];
    for &value in func.blocks.iter().flat_map(|block| &block.insts) {
        if is_comparison(func[value].op) || func[value].op == Op::CheckBounds {
            func.args(value).iter().for_each(|&arg| is_bounded[split_sum(func, arg).0.index()] = true);
        }
    }
    let headers = tree.preorder().iter().filter(|&&block| has_back_edge(func, tree, block));
    let all = headers.flat_map(|&header| inductions(func, tree, header));
    all.filter(|counter| is_bounded[counter.phi.index()]).collect()
}

fn has_back_edge(func: &Func, tree: &Dominators, block: Block) -> bool {
    func[block].preds.iter().any(|&pred| tree.rank(pred) >= tree.rank(block))
}

fn apply(func: &mut Func, conclusions: Vec<(Value, Conclusion)>) -> Proved {
    let mut proved = Proved::default();
    for (value, conclusion) in conclusions {
        let is_check = matches!(conclusion, Conclusion::Passes);
        proved.checks |= is_check;
        proved.values |= !is_check;
        match conclusion {
            Conclusion::Becomes(op, int) => (func[value].op, func[value].int) = (op, int),
            Conclusion::Equals(other) => func.replace(value, other),
            Conclusion::Constant(int) => func.rewrite(value, Op::Const, int, Sym::NONE, &[]),
            Conclusion::Passes => func.delete(value),
            Conclusion::Branches(block, holds) => {
                flow::keep_successor(func, block, usize::from(!holds));
                proved.edges = true;
            }
        }
    }
    if proved.edges {
        flow::remove_unreachable(func);
    }
    proved
}

struct Walk<'a> {
    func: &'a Func,
    tree: &'a Dominators,
    facts: Facts<'a>,
    /// The assumptions about the headers that are still to come.
    assumed: &'a [Induction],
    is_step: Vec<bool>,
    may_wrap: Vec<Value>,
    conclusions: Vec<(Value, Conclusion)>,
}

impl<'a> Walk<'a> {
    fn new(func: &'a Func, tree: &'a Dominators, assumed: &'a [Induction]) -> Self {
        let mut is_step = vec![false; func.insts.len()];
        assumed.iter().flat_map(|counter| &counter.steps).for_each(|step| is_step[step.index()] = true);
        Self {
            func,
            tree,
            facts: Facts::new(func),
            assumed,
            is_step,
            may_wrap: Vec::new(),
            conclusions: Vec::new(),
        }
    }

    fn run(&mut self) {
        let mut scopes = Vec::new();
        for &block in self.tree.preorder() {
            while let Some((_, mark)) = scopes.pop_if(|(outer, _)| *outer != self.tree.parent(block)) {
                self.facts.undo(mark);
            }
            scopes.push((block, self.facts.mark()));
            if let [pred] = self.func[block].preds[..] {
                self.assume_edge(pred, block);
            }
            self.func[block].insts.iter().for_each(|&value| self.inst(block, value));
            self.func[block].succs.iter().for_each(|&succ| self.feed_phis(block, succ));
        }
    }

    fn assume_edge(&mut self, from: Block, to: Block) {
        let branch = self.func.terminator(from);
        if self.func[branch].op == Op::If
            && let Some((op, left, right)) = self.comparison(self.func.arg(branch, 0))
        {
            self.facts.assume(op, left, right, self.func[from].succs[0] == to);
        }
    }

    /// Adds what comes along an edge to the ranges of the phis of a small join outside any cycle's entry.
    fn feed_phis(&mut self, from: Block, join: Block) {
        let func = self.func;
        if func[join].preds.len() > 4
            || flow::phis(func, join).is_empty()
            || has_back_edge(func, self.tree, join)
        {
            return;
        }
        let (index, mark) = (func.pred_index(join, from), self.facts.mark());
        self.assume_edge(from, join);
        for &phi in flow::phis(func, join).iter().filter(|&&phi| is_number(func[phi].ty)) {
            self.facts.widen(phi, self.facts.range(func.arg(phi, index)));
        }
        self.facts.undo(mark);
    }

    fn comparison(&self, condition: Value) -> Option<(Op, Value, Value)> {
        let op = self.func[condition].op;
        let &[left, right] = self.func.args(condition) else { return None };
        let is_numeric = is_comparison(op) && is_number(self.func[left].ty) && is_number(self.func[right].ty);
        is_numeric.then_some((op, left, right))
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        let (op, left, right) = self.comparison(condition)?;
        self.facts.decide(op, left, right)
    }

    #[inline]
    fn inst(&mut self, block: Block, value: Value) {
        let (func, inst) = (self.func, &self.func[value]);
        if is_number(inst.ty) && inst.op != Op::Phi {
            self.facts.define(value);
        }
        let arg = |index| func.arg(value, index);
        let conclusion = match inst.op {
            Op::Phi => return self.assume_induction(value),
            Op::Add if self.is_step[value.index()] && !self.facts.is_exact(value) => {
                return self.may_wrap.push(value);
            }
            Op::CheckBounds => self.check_bounds(value),
            Op::CheckDivide => self.facts.range(arg(0)).excludes(0).then_some(Conclusion::Passes),
            Op::CheckShift => {
                let passes = self.facts.is_at_least(arg(0), 0);
                self.assume_natural(arg(0));
                passes.then_some(Conclusion::Passes)
            }
            Op::If => self.truth(arg(0)).map(|holds| Conclusion::Branches(block, holds)),
            Op::Select => self.truth(arg(0)).map(|holds| Conclusion::Equals(arg(if holds { 1 } else { 2 }))),
            Op::Div | Op::Rem => self.division(value),
            Op::SignExtend => {
                self.facts.range(arg(0)).is_natural().then_some(Conclusion::Becomes(Op::ZeroExtend, 0))
            }
            // The mask that keeps the pointer of an empty slice inside its array.
            Op::Shr
                if func[arg(0)].op == Op::Neg
                    && func.constant(arg(1)) == Some(i64::from(inst.ty.bits()) - 1) =>
            {
                self.facts.is_at_least(func.arg(arg(0), 0), 1).then_some(Conclusion::Constant(-1))
            }
            _ => return,
        };
        self.conclusions.extend(conclusion.map(|conclusion| (value, conclusion)));
    }

    fn assume_induction(&mut self, phi: Value) {
        if let Some((counter, rest)) = self.assumed.split_first().filter(|(counter, _)| counter.phi == phi) {
            let (low, high) = if counter.is_rising { (counter.start, phi) } else { (phi, counter.start) };
            self.facts.assume_below(low, high, 0);
            self.assumed = rest;
        }
    }

    fn assume_natural(&mut self, value: Value) {
        let ty = self.func[value].ty;
        self.facts.narrow(value, Range::between(ty, 0, Range::full(ty).max));
    }

    fn check_bounds(&mut self, check: Value) -> Option<Conclusion> {
        let (index, limit) = (self.func.arg(check, 0), self.func.arg(check, 1));
        let gap = Bounds::unpack(self.func[check].int).is_strict().into();
        self.assume_natural(limit);
        let is_given = self.func[check].int == Bounds::LENGTH_WITHIN_CAPACITY;
        let passes = is_given || self.facts.is_in_bounds(index, limit, gap);
        self.facts.assume_below_unsigned(index, limit, gap);
        passes.then_some(Conclusion::Passes)
    }

    fn division(&self, value: Value) -> Option<Conclusion> {
        let inst = &self.func[value];
        let (dividend, divisor) = (self.func.arg(value, 0), self.func.arg(value, 1));
        let divisors = self.facts.range(divisor);
        if divisors.is_natural() && self.facts.is_at_least(dividend, 0) {
            return Some(Conclusion::Becomes(if inst.op == Op::Div { Op::DivU } else { Op::RemU }, 0));
        }
        let cannot_wrap =
            divisors.excludes(-1) || self.facts.range(dividend).excludes(Range::full(inst.ty).min);
        (cannot_wrap && inst.int == 0).then_some(Conclusion::Becomes(inst.op, 1))
    }
}

#[inline]
fn is_number(ty: Ty) -> bool {
    ty.is_integer() && ty != Ty::PTR
}
