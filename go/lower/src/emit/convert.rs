//! Conversions between types.

use gust_ssa::{Op, Ty, Value};
use gust_types::{Basic, TypeId, TypeKind};
use smallvec::SmallVec;

use super::{Emitter, LIKELY, Place, Typed};
use crate::layout::layout;

const TWO_TO_THE_63: f64 = 9_223_372_036_854_775_808.0;

impl Emitter<'_> {
    /// `operand` as a value of a type that it is assignable to.
    #[inline]
    pub fn assignable(&mut self, operand: Typed, to: TypeId) -> Value {
        if operand.ty != to && to.is_interface() { self.make_interface(operand, to) } else { operand.value }
    }

    /// The conversion `to(operand)`.
    pub fn convert(&mut self, operand: Typed, to: TypeId) -> Value {
        let Typed { value, ty: from } = operand;
        if from.underlying() == to.underlying() && !to.is_interface() {
            return value;
        }
        let (source, target) = (self.ty(value), layout(to));
        match (from.underlying_kind(), to.underlying_kind()) {
            (_, TypeKind::Interface(_)) => self.make_interface(operand, to),
            (TypeKind::Slice(elem), TypeKind::Basic(Basic::String)) => self.slice_to_string(value, *elem),
            (TypeKind::Basic(_), TypeKind::Basic(Basic::String)) => self.rune_to_string(operand),
            (TypeKind::Basic(_), TypeKind::Slice(elem)) => self.string_to_slice(value, *elem),
            (TypeKind::Slice(_), TypeKind::Pointer(array)) => self.slice_as_array(value, *array),
            (TypeKind::Slice(_), TypeKind::Array { .. }) => {
                let address = self.slice_as_array(value, to);
                self.read(Place::Memory(address), target)
            }
            _ if source == target => value,
            _ if source == Ty::PTR => self.op(Op::PtrToInt, target, &[value]),
            _ if target == Ty::PTR => self.op(Op::IntToPtr, target, &[value]),
            _ if source.is_aggregate() => self.resize_complex(value, target),
            _ => match (source.is_float(), target.is_float()) {
                (false, false) => self.resize(value, target, from.is_signed()),
                (false, true) => self.integer_to_float(value, from.is_signed(), target),
                (true, false) => self.float_to_integer(value, to.is_signed(), target),
                (true, true) => self.op(Op::FloatConvert, target, &[value]),
            },
        }
    }

    /// An integer in another width.
    #[inline]
    pub fn resize(&mut self, value: Value, to: Ty, signed: bool) -> Value {
        let from = self.ty(value);
        if from == to {
            return value;
        }
        if let Some(constant) = self.func.constant(value) {
            return self.int(to, if signed { constant } else { from.unsigned(constant) as i64 });
        }
        let widen = if signed { Op::SignExtend } else { Op::ZeroExtend };
        self.op(if to.size() < from.size() { Op::Truncate } else { widen }, to, &[value])
    }

    /// An integer of any type in 64 bits.
    #[inline]
    pub fn widen(&mut self, operand: Typed) -> Value {
        self.resize(operand.value, Ty::I64, operand.ty.is_signed())
    }

    pub(super) fn resize_complex(&mut self, value: Value, to: Ty) -> Value {
        if self.ty(value) == to {
            return value;
        }
        let parts = self.parts::<2>(value).map(|part| self.op(Op::FloatConvert, to.part(0).ty, &[part]));
        self.op(Op::Make, to, &parts)
    }

    fn integer_to_float(&mut self, value: Value, signed: bool, to: Ty) -> Value {
        if signed || self.ty(value) != Ty::I64 {
            let wide = self.resize(value, Ty::I64, signed);
            return self.op(Op::IntToFloat, to, &[wide]);
        }
        let mut done = self.join();
        let direct = self.op(Op::IntToFloat, to, &[value]);
        let zero = self.word(0);
        let fits = self.compare(Op::LessEq, zero, value);
        self.join_if(fits, LIKELY, &mut done, [direct]);
        // Halving keeps the lowest bit, so that the result is rounded once.
        let (half, lowest) = (self.binary_with(Op::ShrU, value, 1), self.binary_with(Op::And, value, 1));
        let half = self.binary(Op::Or, half, lowest);
        let half = self.op(Op::IntToFloat, to, &[half]);
        let doubled = self.binary(Op::FAdd, half, half);
        self.merge(done, [doubled])[0]
    }

    fn float_to_integer(&mut self, value: Value, signed: bool, to: Ty) -> Value {
        if signed || to != Ty::I64 {
            let needs_64_bits = to == Ty::I64 || to == Ty::I32 && !signed;
            let wide = self.op(Op::FloatToInt, if needs_64_bits { Ty::I64 } else { Ty::I32 }, &[value]);
            return self.resize(wide, to, signed);
        }
        let mut done = self.join();
        let from = self.ty(value);
        let limit = self.float(from, TWO_TO_THE_63);
        let direct = self.op(Op::FloatToInt, to, &[value]);
        let fits = self.compare(Op::FLess, value, limit);
        self.join_if(fits, LIKELY, &mut done, [direct]);
        let excess = self.binary(Op::FSub, value, limit);
        let excess = self.op(Op::FloatToInt, to, &[excess]);
        let large = self.binary_with(Op::Or, excess, i64::MIN);
        self.merge(done, [large])[0]
    }

    /// `unsafe.Pointer(address)`. The pointers that instructions from `first` on turned into parts of
    /// `address` are in the same expression, so the result points into what they do.
    pub fn pointer_from_integer(&mut self, address: Value, first: Value) -> Value {
        let mut bases = SmallVec::<[Value; 4]>::new();
        let mut pending = SmallVec::<[Value; 8]>::from_slice(&[address]);
        while let Some(value) = pending.pop() {
            let args = self.func.args(value);
            match self.func[value].op {
                _ if value < first => {}
                Op::PtrToInt => bases.push(args[0]),
                Op::Add | Op::Sub | Op::Mul | Op::DivU | Op::RemU | Op::And | Op::Or | Op::Xor => {
                    pending.extend_from_slice(args);
                }
                Op::Neg | Op::Complement | Op::Shl | Op::ShrU => pending.push(args[0]),
                Op::Select => pending.push(args[1]),
                _ => {}
            }
        }
        if let [base] = bases[..] {
            let is_base = |value: Value| value >= first && self.func[value].op == Op::PtrToInt;
            match (self.func[address].op, self.func.args(address)) {
                (Op::PtrToInt, _) => return base,
                (Op::Add, &[start, offset]) if is_base(start) => {
                    return self.binary(Op::PtrAdd, base, offset);
                }
                _ => {}
            }
        }
        bases.insert(0, address);
        self.op(Op::IntToPtr, Ty::PTR, &bases)
    }
}
