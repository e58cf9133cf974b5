//! Arithmetic on numbers.

use gust_ssa::{Op, Ty, Value};
use gust_syntax::BinaryOp;
use gust_types::TypeId;

use super::{EVEN, Emitter, Typed};
use crate::routines::Routine;

impl Emitter<'_> {
    /// `left op right` on two values of type `ty`, for any operator but a shift, comparison or logical one.
    pub fn arithmetic(&mut self, op: BinaryOp, ty: TypeId, left: Value, right: Value) -> Value {
        let layout = self.ty(left);
        if layout == Ty::STRING {
            return self.concatenate(&[left, right]);
        }
        if layout.is_aggregate() {
            return self.complex_arithmetic(op, left, right);
        }
        let op = match (op, layout.is_float()) {
            (BinaryOp::Add, true) => Op::FAdd,
            (BinaryOp::Sub, true) => Op::FSub,
            (BinaryOp::Mul, true) => Op::FMul,
            (BinaryOp::Div, true) => Op::FDiv,
            (BinaryOp::Add, _) => Op::Add,
            (BinaryOp::Sub, _) => Op::Sub,
            (BinaryOp::Mul, _) => Op::Mul,
            (BinaryOp::And, _) => Op::And,
            (BinaryOp::Or, _) => Op::Or,
            (BinaryOp::Xor, _) => Op::Xor,
            (BinaryOp::AndNot, _) => {
                let mask = self.op(Op::Complement, layout, &[right]);
                return self.binary(Op::And, left, mask);
            }
            (BinaryOp::Div | BinaryOp::Rem, _) => {
                self.check_operand(op, Typed { value: right, ty });
                return self.divide(op, ty.is_signed(), left, right);
            }
            _ => panic!("{op} is not arithmetic"),
        };
        self.op(op, layout, &[left, right])
    }

    /// Panics now if `op` would with this right operand.
    pub fn check_operand(&mut self, op: BinaryOp, right: Typed) {
        if op.is_shift()
            && right.ty.is_signed()
            && self.upper_bound(right.value) >> (self.ty(right.value).bits() - 1) != 0
        {
            self.op(Op::CheckShift, Ty::VOID, &[right.value]);
        }
        let may_be_zero = self.func.constant(right.value).is_none_or(|divisor| divisor == 0);
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) && right.ty.is_integer() && may_be_zero {
            self.op(Op::CheckDivide, Ty::VOID, &[right.value]);
        }
    }

    fn divide(&mut self, op: BinaryOp, signed: bool, left: Value, right: Value) -> Value {
        let divisor = self.func.constant(right);
        let op = match (op, signed) {
            (BinaryOp::Div, true) => Op::Div,
            (BinaryOp::Div, false) => Op::DivU,
            (_, true) => Op::Rem,
            (_, false) => Op::RemU,
        };
        let cannot_overflow = signed && divisor.is_some_and(|divisor| divisor != -1);
        let ty = self.ty(left);
        self.op_int(op, ty, cannot_overflow.into(), &[left, right])
    }

    /// `left << count` or `left >> count`.
    pub fn shift(&mut self, op: BinaryOp, left: Typed, count: Typed) -> Value {
        let ty = self.ty(left.value);
        let width = i64::from(ty.bits());
        self.check_operand(op, count);
        let op = match op {
            BinaryOp::Shl => Op::Shl,
            _ if left.ty.is_signed() => Op::Shr,
            _ => Op::ShrU,
        };
        let bound = self.upper_bound(count.value);
        let count = self.resize(count.value, Ty::I64, false);
        if bound < width as u64 {
            return self.op(op, ty, &[left.value, count]);
        }
        let in_range = self.compare_with(Op::LessU, count, width);
        if op == Op::Shr {
            let most = self.word(width - 1);
            let count = self.select(in_range, count, most);
            return self.op(op, ty, &[left.value, count]);
        }
        let shifted = self.op(op, ty, &[left.value, count]);
        let zero = self.zero(ty);
        self.select(in_range, shifted, zero)
    }

    /// A number that `value`, read as unsigned, plainly does not exceed.
    pub(super) fn upper_bound(&self, value: Value) -> u64 {
        let inst = &self.func[value];
        let bound = match inst.op {
            Op::Const => Some(inst.int),
            Op::And => self.func.args(value).iter().find_map(|&operand| self.func.constant(operand)),
            Op::RemU => self.func.constant(self.func.arg(value, 1)).map(|divisor| divisor.wrapping_sub(1)),
            Op::ZeroExtend => return self.upper_bound(self.func.arg(value, 0)),
            _ => None,
        };
        inst.ty.unsigned(bound.unwrap_or(-1))
    }

    pub fn negate(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.is_aggregate() {
            let parts = self.parts::<2>(value).map(|part| self.negate(part));
            return self.op(Op::Make, ty, &parts);
        }
        self.op(if ty.is_float() { Op::FNeg } else { Op::Neg }, ty, &[value])
    }

    fn complex_arithmetic(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        if let BinaryOp::Add | BinaryOp::Sub = op {
            let op = if op == BinaryOp::Add { Op::FAdd } else { Op::FSub };
            let ([a, b], [c, d]) = (self.parts(left), self.parts(right));
            let parts = [self.binary(op, a, c), self.binary(op, b, d)];
            return self.op(Op::Make, ty, &parts);
        }
        // Products and quotients are computed in double precision, to limit cancellation.
        let [left, right] = [left, right].map(|operand| self.resize_complex(operand, Ty::COMPLEX128));
        let result = if op == BinaryOp::Div {
            self.routine_value(Routine::DivideComplex, &[left, right])
        } else {
            let ([a, b], [c, d]) = (self.parts(left), self.parts(right));
            let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| self.binary(Op::FMul, x, y));
            let parts = [self.binary(Op::FSub, ac, bd), self.binary(Op::FAdd, ad, bc)];
            self.op(Op::Make, Ty::COMPLEX128, &parts)
        };
        self.resize_complex(result, ty)
    }

    /// `max(left, right)` or `min(left, right)`.
    pub fn extreme(&mut self, greatest: bool, ty: TypeId, left: Value, right: Value) -> Value {
        let routines = match self.ty(left) {
            Ty::F32 => [Routine::MinFloat32, Routine::MaxFloat32],
            Ty::F64 => [Routine::MinFloat64, Routine::MaxFloat64],
            Ty::STRING => [Routine::MinString, Routine::MaxString],
            _ => {
                let is_less = self.compare(if ty.is_signed() { Op::Less } else { Op::LessU }, left, right);
                return if greatest {
                    self.select(is_less, right, left)
                } else {
                    self.select(is_less, left, right)
                };
            }
        };
        let routine = routines[usize::from(greatest)];
        if ty.is_string() {
            return self.routine_value(routine, &[left, right]);
        }
        // The runtime has the rules for NaNs and signed zeros, which are neither less nor greater.
        let mut done = self.join();
        for (less, greater) in [(left, right), (right, left)] {
            let is_less = self.compare(Op::FLess, less, greater);
            self.join_if(is_less, EVEN, &mut done, [if greatest { greater } else { less }]);
        }
        let decided = self.routine(routine, &[left, right]);
        self.merge(done, decided)[0]
    }
}
