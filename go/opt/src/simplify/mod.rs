//! One sweep over a function, in the dominator tree's preorder.
//!
//! Each instruction has its arguments forwarded and the rules applied. In a low function it is then
//! merged with an equal one that dominates it, and loads take their values from earlier stores. The
//! sweep remembers which values a branch or a check has shown to be zero or not, and uses that to drop
//! nil checks and to decide later branches. The edges of a decided branch go at once, so that what only
//! they reached is never visited. Removing edges leaves the tree stale but true.
//!
//! What becomes unused stays in its block for [`crate::prune`].

mod constants;
mod memory;
mod numbering;
mod rewriter;
#[cfg(test)]
mod rule_tests;

use gust_ssa::{Block, Dominators, Func, Op, OpFlags, Value};

use self::memory::Memory;
use self::rewriter::Rewriter;
pub use self::rewriter::{is_comparison, is_object};
use crate::flow;
use crate::slots::Privacy;

/// Which rules apply.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Before escape analysis.
    High,
    Early,
    /// After the range analysis, which the remaining rules would hinder.
    Late,
}

/// Simplifies a high function, and says whether any edge was removed.
pub fn high(func: &mut Func, tree: &Dominators) -> bool {
    Sweep::new(Rewriter::new(func, tree, Stage::High), None).run()
}

/// Simplifies a low function, and says whether any edge was removed.
pub fn low(func: &mut Func, tree: &Dominators, privacy: &Privacy, stage: Stage) -> bool {
    let memory = Memory::new(func, tree, privacy);
    Sweep::new(Rewriter::new(func, tree, stage), Some(memory)).run()
}

/// Whether a value is other than zero, in the blocks that `block` dominates.
#[derive(Clone, Copy)]
struct Fact {
    block: Block,
    is_set: bool,
}

struct Sweep<'a> {
    cx: Rewriter<'a>,
    memory: Option<Memory<'a>>,
    facts: Vec<Option<Fact>>,
    /// Their arguments along back edges are forwarded at the end.
    phis: Vec<Value>,
    removed_edges: bool,
}

impl<'a> Sweep<'a> {
    fn new(cx: Rewriter<'a>, memory: Option<Memory<'a>>) -> Self {
        Self { facts: vec![None; cx.func.insts.len()], cx, memory, phis: Vec::new(), removed_edges: false }
    }

    fn run(mut self) -> bool {
        let tree = self.cx.tree;
        for &block in tree.preorder() {
            let func = &mut *self.cx.func;
            let has_entry = func[block].preds.iter().any(|&pred| !tree.dominates(block, pred));
            if block == Block::ENTRY || has_entry && !func[tree.parent(block)].insts.is_empty() {
                self.block(block);
            } else {
                flow::remove_block(func, block);
            }
        }
        let func = self.cx.func;
        self.phis.iter().for_each(|&phi| func.forward_args(phi));
        flow::insert_constants(func, &self.cx.constants);
        if self.removed_edges && !tree.is_reducible() {
            flow::remove_unreachable(func);
        }
        self.removed_edges
    }

    fn block(&mut self, block: Block) {
        self.cx.block = block;
        self.cx.conversions.clear();
        if let Some(memory) = &mut self.memory {
            memory.enter(self.cx.func, block);
        }
        self.learn_from_edge(block);
        for position in 0..self.cx.func[block].insts.len() {
            self.inst(self.cx.func[block].insts[position]);
        }
        std::mem::swap(&mut self.cx.func[block].insts, &mut self.cx.out);
        self.cx.out.clear();
        self.decide_branch(block);
    }

    #[inline]
    fn inst(&mut self, value: Value) {
        self.cx.func.forward_args(value);
        self.cx.line = self.cx.func[value].line;
        let op = self.cx.apply_rules(value);
        match op {
            Op::Phi => return self.phi(value),
            Op::CheckNil | Op::CheckDivide => {
                let operand = self.cx.arg(value, 0);
                if self.recall(operand) == Some(true) {
                    return;
                }
                self.learn(operand, true);
            }
            _ if op.is(OpFlags::READS | OpFlags::WRITES) || op == Op::SlotDef => {
                if let Some(memory) = &mut self.memory {
                    return memory.access(&mut self.cx, value);
                }
            }
            _ => {}
        }
        self.cx.place(value);
    }

    fn phi(&mut self, phi: Value) {
        let Rewriter { func, tree, block, out, .. } = &mut self.cx;
        // A loop with two entries may have lost the one that came first; its arguments are yet to come.
        let has_earlier_pred = || func[*block].preds.iter().any(|&pred| tree.rank(pred) < tree.rank(*block));
        match flow::only_argument(func, phi).filter(|_| tree.is_reducible() || has_earlier_pred()) {
            Some(only) => func.replace(phi, only),
            None => {
                self.phis.push(phi);
                out.push(phi);
            }
        }
    }

    fn learn_from_edge(&mut self, block: Block) {
        let func = &*self.cx.func;
        let [pred] = func[block].preds[..] else { return };
        let branch = func.terminator(pred);
        if func[branch].op == Op::If && self.cx.tree.rank(pred) < self.cx.tree.rank(block) {
            let (condition, holds) = (func.arg(branch, 0), func[pred].succs[0] == block);
            if let Some((operand, when_set)) = zero_test(func, condition) {
                self.learn(operand, holds == when_set);
            }
            self.learn(condition, holds);
        }
    }

    fn learn(&mut self, value: Value, is_set: bool) {
        if self.recall(value).is_none() {
            self.facts.resize(self.cx.func.insts.len(), None);
            self.facts[value.index()] = Some(Fact { block: self.cx.block, is_set });
        }
    }

    fn recall(&self, value: Value) -> Option<bool> {
        let fact = (*self.facts.get(value.index())?)?;
        self.cx.tree.dominates(fact.block, self.cx.block).then_some(fact.is_set)
    }

    fn truth(&self, condition: Value) -> Option<bool> {
        let func = &*self.cx.func;
        func.constant(condition).map(|int| int != 0).or_else(|| self.recall(condition)).or_else(|| {
            let (operand, when_set) = zero_test(func, condition)?;
            Some(self.recall(operand)? == when_set)
        })
    }

    fn decide_branch(&mut self, block: Block) {
        let func = &*self.cx.func;
        let branch = func.terminator(block);
        let taken = match func[branch].op {
            Op::If => self.truth(func.arg(branch, 0)).map(|holds| usize::from(!holds)),
            Op::Switch => func.constant(func.arg(branch, 0)).and_then(|index| {
                Some(*func.jump_tables[func[branch].int as usize].get(index as usize)? as usize)
            }),
            _ => None,
        };
        if let Some(index) = taken {
            flow::keep_successor(self.cx.func, block, index);
            self.removed_edges = true;
        }
    }
}

/// The value that `condition` compares with zero, and the outcome if it is not zero.
fn zero_test(func: &Func, condition: Value) -> Option<(Value, bool)> {
    let op = func[condition].op;
    let is_test = matches!(op, Op::Eq | Op::Ne) && func.constant(func.arg(condition, 1)) == Some(0);
    is_test.then(|| (func.arg(condition, 0), op == Op::Ne))
}
