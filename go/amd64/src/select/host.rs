//! What the rules see: the generated matchers, and the methods that they call.

use gust_codegen::Origin;
use gust_object::Sym;
use gust_ssa::{Op as SsaOp, OpFlags, SlotId, Ty, Value};

use super::{Selector, width_of};
use crate::detail::cond::*;
use crate::detail::{Base, Detail};
use crate::emit::routine;
use crate::ops::{NEW_IS_STATIC, OLD_IS_NIL, Op};

/// The numbers of the SSA operations, and after them those of the machine operations.
#[allow(dead_code, non_upper_case_globals)]
mod node {
    include!(concat!(env!("OUT_DIR"), "/nodes.rs"));
}

const LARGEST_UNROLLED_CLEAR: i64 = 192;
const LARGEST_UNROLLED_MOVE: i64 = 128;

include!(concat!(env!("OUT_DIR"), "/instruction.rs"));
include!(concat!(env!("OUT_DIR"), "/condition.rs"));
include!(concat!(env!("OUT_DIR"), "/address.rs"));

/// Whether an instruction can hold `value`.
#[inline]
pub(super) fn is_imm(value: i64) -> bool {
    i32::try_from(value).is_ok()
}

fn single_bit(value: i64) -> Option<i64> {
    (value.count_ones() == 1).then(|| value.trailing_zeros().into())
}

fn sign_bit(ty: Ty) -> i64 {
    1 << (ty.bits() - 1)
}

/// The bits of a shift count that the hardware looks at.
fn count_mask(ty: Ty) -> i64 {
    if ty.size() == 8 { 63 } else { 31 }
}

#[inline]
fn machine_op(node: u16) -> Op {
    Op::ALL[usize::from(node) - SsaOp::ALL.len()]
}

impl Selector<'_> {
    #[inline]
    fn op(&self, value: Value) -> u16 {
        self.func[value].op as u16
    }

    #[inline]
    fn peek(&self, value: Value) -> Option<u16> {
        self.can_fold(value).then(|| self.op(value))
    }

    /// Whether `value` can become part of the root's instruction without being computed twice.
    #[inline]
    pub(super) fn can_fold(&self, value: Value) -> bool {
        let (facts, root) = (&self.out.facts[value.index()], &self.out.facts[self.root.index()]);
        match self.func[value].op {
            SsaOp::Const | SsaOp::Addr => true,
            SsaOp::Load => facts.uses == 1 && facts.effects == root.effects && !self.is_repeated,
            op => facts.uses == 1 && facts.block == root.block && op.is(OpFlags::PURE),
        }
    }

    #[inline]
    fn arg(&self, value: Value, index: usize) -> Value {
        self.func.arg(value, index)
    }

    fn arg_count(&self, value: Value) -> usize {
        self.func.args(value).len()
    }

    #[inline]
    fn ty(&self, value: Value) -> Ty {
        self.func[value].ty
    }

    #[inline]
    fn int(&self, value: Value) -> i64 {
        self.func[value].int
    }

    #[inline]
    fn sym(&self, value: Value) -> Sym {
        self.func[value].sym
    }

    #[inline]
    fn fire(&self, _rule: usize) -> bool {
        true
    }

    fn make(&mut self, node: u16, ty: Ty, int: i64, sym: Sym, args: &[Value]) -> Value {
        self.compute(machine_op(node), ty, int, sym, args)
    }

    /// Appends an instruction whose result is a temporary. A constant is left for the allocator to make.
    pub(super) fn compute(&mut self, op: Op, ty: Ty, int: i64, sym: Sym, args: &[Value]) -> Value {
        let Some(letter) = op.info().result else {
            self.push(op, ty, int, sym, args, None);
            return self.root;
        };
        if matches!(op, Op::MOVconst | Op::MOVSconst) {
            let origin = self.constant_origin(Detail::new(op, width_of(ty), int));
            return self.temporary(letter, origin);
        }
        let result = self.temporary(letter, Origin::Computed);
        self.push(op, ty, int, sym, args, Some(result));
        result
    }

    fn rewrite(&mut self, value: Value, node: u16, ty: Ty, int: i64, sym: Sym, args: &[Value]) {
        self.push(machine_op(node), ty, int, sym, args, self.is_needed(value).then_some(value));
    }

    fn level(&self) -> u8 {
        self.options.level
    }

    fn constant(&self, value: Value) -> Option<i64> {
        self.func.constant(value)
    }

    fn integer(&mut self, value: i64) -> Value {
        self.compute(Op::MOVconst, Ty::I64, value, Sym::NONE, &[])
    }

    /// A value of 8 or 16 bits extended to 32; any other as it is.
    fn widen(&mut self, value: Value, is_signed: bool) -> Value {
        let op = match (self.ty(value).size(), is_signed) {
            (1, true) => Op::MOVSX8,
            (1, false) => Op::MOVZX8,
            (2, true) => Op::MOVSX16,
            (2, false) => Op::MOVZX16,
            _ => return value,
        };
        self.compute(op, Ty::I32, 0, Sym::NONE, &[value])
    }

    /// `count` without the masks and extensions that make no difference to a shift of a `ty`.
    fn shift_count(&self, mut count: Value, ty: Ty) -> Value {
        let keeps_bits = |mask: i64| mask & count_mask(ty) == count_mask(ty);
        loop {
            count = match (self.func[count].op, self.func.args(count)) {
                (SsaOp::ZeroExtend | SsaOp::SignExtend, &[inner]) if self.can_fold(count) => inner,
                (SsaOp::And, &[inner, mask]) if self.constant(mask).is_some_and(keeps_bits) => inner,
                _ => return count,
            };
        }
    }

    fn is_comparison(&self, value: Value) -> bool {
        use SsaOp::*;
        matches!(self.func[value].op, Eq | Ne | Less | LessEq | LessU | LessEqU | FLess | FLessEq)
            && self.can_fold(value)
    }

    fn is_branch(&self) -> bool {
        self.func[self.root].op == SsaOp::If
    }

    fn holds(&mut self, condition: i64) {
        self.condition = condition;
    }

    /// Sets the flags from a boolean that the root uses, and returns the condition for true.
    fn flags_of(&mut self, boolean: Value) -> i64 {
        let (facts, root) = (self.out.facts[boolean.index()], self.out.facts[self.root.index()]);
        let was_repeated = self.is_repeated;
        self.is_repeated |= facts.uses > 1;
        // Comparing again after a call would keep two values alive across it in place of one.
        let is_near = facts.calls == root.calls
            || self.func.args(boolean).iter().any(|&arg| self.constant(arg).is_some());
        let can_repeat = if self.func[boolean].op == SsaOp::Load {
            self.can_fold(boolean)
        } else {
            is_near || facts.block != root.block
        };
        let is_done = can_repeat && condition(self, boolean).is_some();
        self.is_repeated = was_repeated;
        if is_done { self.condition } else { self.test(boolean, NOT_EQUAL) }
    }

    /// Sets the flags for the root, which is a comparison, and returns the condition for true.
    fn compare(&mut self, comparison: Value) -> i64 {
        self.is_repeated = self.out.facts[comparison.index()].uses > 1;
        condition(self, comparison).expect("every comparison has a rule");
        self.is_repeated = false;
        self.condition
    }

    /// Compares `value` with zero, and returns `condition`.
    fn test(&mut self, value: Value, condition: i64) -> i64 {
        self.push(Op::TEST, self.ty(value), 0, Sym::NONE, &[value, value], None);
        condition
    }
}
