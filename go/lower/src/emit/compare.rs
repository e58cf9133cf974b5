//! Equality and order.

use gust_base::name;
use gust_ssa::{Block, Op, Ty, Value};
use gust_symbols::{Comparison, Item, comparison};
use gust_syntax::BinaryOp;
use gust_types::{TypeId, TypeKind};

use super::call::PURE_CALL;
use super::{EVEN, Emitter, Place};
use crate::layout::{layout, tuple};
use crate::routines::Routine;

/// Memory up to this size is compared without a call.
const MAX_INLINE_BYTES: u64 = 32;
/// An array with more elements is compared by a function of its own.
const MAX_INLINE_ELEMENTS: u64 = 4;

/// A comparison in progress. Each test but the last leaves for `unequal` if it fails; the last one is
/// kept as a value, for the caller to use as it likes.
pub(crate) struct Tests {
    unequal: Block,
    last: Option<Value>,
    /// Two addresses and a size. Comparing them takes a call, so the cheap tests go first.
    postponed: Vec<[Value; 3]>,
}

impl Emitter<'_> {
    /// `left op right` for `<`, `<=`, `>` or `>=`.
    pub fn order(&mut self, op: BinaryOp, ty: TypeId, left: Value, right: Value) -> Value {
        let (mut left, mut right) = (left, right);
        let layout = self.ty(left);
        if layout == Ty::STRING {
            (left, right) = (self.routine_value(Routine::CompareStrings, &[left, right]), self.word(0));
        }
        if let BinaryOp::Gt | BinaryOp::Ge = op {
            (left, right) = (right, left);
        }
        let [strict, loose] = match layout {
            Ty::F32 | Ty::F64 => [Op::FLess, Op::FLessEq],
            _ if ty.is_unsigned() => [Op::LessU, Op::LessEqU],
            _ => [Op::Less, Op::LessEq],
        };
        self.compare(if matches!(op, BinaryOp::Lt | BinaryOp::Gt) { strict } else { loose }, left, right)
    }

    /// Runs the tests that `add` adds. Control may leave for `unequal` if one fails; otherwise the result
    /// says whether all passed.
    pub fn run_tests(&mut self, unequal: Block, add: impl FnOnce(&mut Self, &mut Tests)) -> Value {
        let mut tests = Tests { unequal, last: None, postponed: Vec::new() };
        add(self, &mut tests);
        self.catch_up(&mut tests);
        tests.last.unwrap_or_else(|| self.boolean(true))
    }

    /// As [`Self::run_tests`], for the equality of two values of type `ty`.
    pub fn equal_or_leave(&mut self, ty: TypeId, left: Place, right: Place, unequal: Block) -> Value {
        self.run_tests(unequal, |code, tests| code.test_equal(tests, ty, left, right))
    }

    /// Runs the postponed tests, as must happen before one that may panic.
    fn catch_up(&mut self, tests: &mut Tests) {
        for args in std::mem::take(&mut tests.postponed) {
            self.test(tests, |code| code.routine_value(Routine::EqualMemory, &args));
        }
    }

    /// Adds a test, which runs only if those before it passed.
    fn test(&mut self, tests: &mut Tests, emit: impl FnOnce(&mut Self) -> Value) {
        self.settle(tests);
        tests.last = Some(emit(self));
    }

    fn settle(&mut self, tests: &mut Tests) {
        if let Some(passed) = tests.last.take() {
            self.jump_unless(passed, EVEN, tests.unequal);
        }
    }

    pub fn test_equal(&mut self, tests: &mut Tests, ty: TypeId, left: Place, right: Place) {
        let whole = layout(ty);
        let in_memory = matches!((left, right), (Place::Memory(_), Place::Memory(_)));
        let is_composite = matches!(ty.underlying_kind(), TypeKind::Struct(_) | TypeKind::Array { .. });
        self.settle(tests);
        if !is_composite {
            let (left, right) = (self.read(left, whole), self.read(right, whole));
            return self.test_simple(tests, ty, left, right);
        }
        if self.is_watched() && whole.is_large() {
            // Reading both tells the race detector.
            _ = [left, right].map(|place| self.read(place, whole));
        }
        let kind = comparison(ty);
        if kind == Comparison::Memory && whole.is_large() {
            let (left, right) = (self.address(left), self.address(right));
            return self.test_memory(tests, left, right, whole.size());
        }
        let is_unrolled = match *ty.underlying_kind() {
            TypeKind::Array { elem, len } => {
                len <= 1 || in_memory && len <= MAX_INLINE_ELEMENTS && !layout(elem).is_aggregate()
            }
            _ => !whole.is_large(),
        };
        if whole.size() == 0 {
            return;
        }
        if !is_unrolled && kind == Comparison::Composite {
            self.catch_up(tests);
            self.settle(tests);
            let args = [self.address(left), self.address(right)];
            let call = self.call(Item::Equal(ty).sym(), PURE_CALL, tuple(&[Ty::I8]), &args);
            tests.last = Some(self.result(call, 0));
            return;
        }
        let mut test_part = |index: usize, part: TypeId| {
            let (left, right) = (self.project(left, whole, index), self.project(right, whole, index));
            self.test_equal(tests, part, left, right);
        };
        match *ty.underlying_kind() {
            TypeKind::Array { elem, len } => (0..len as usize).for_each(|index| test_part(index, elem)),
            _ => {
                let compared = ty.fields().iter().enumerate().filter(|(_, field)| field.name != name!("_"));
                compared.for_each(|(index, field)| test_part(index, field.ty));
            }
        }
    }

    fn test_simple(&mut self, tests: &mut Tests, ty: TypeId, left: Value, right: Value) {
        match self.ty(left) {
            Ty::STRING => self.test_strings(tests, left, right),
            Ty::IFACE => {
                let ([kind, data], [other_kind, other_data]) = (self.parts(left), self.parts(right));
                let routine = if ty.is_empty_interface() {
                    Routine::EqualEmptyInterfaces
                } else {
                    Routine::EqualInterfaces
                };
                self.test(tests, |code| code.compare(Op::Eq, kind, other_kind));
                self.catch_up(tests);
                self.test(tests, |code| code.routine_value(routine, &[kind, data, other_data]));
            }
            Ty::COMPLEX64 | Ty::COMPLEX128 => {
                let ([a, b], [c, d]) = (self.parts(left), self.parts(right));
                self.test(tests, |code| code.compare(Op::FEq, a, c));
                self.test(tests, |code| code.compare(Op::FEq, b, d));
            }
            scalar => self.test(tests, |code| {
                code.compare(if scalar.is_float() { Op::FEq } else { Op::Eq }, left, right)
            }),
        }
    }

    fn test_strings(&mut self, tests: &mut Tests, left: Value, right: Value) {
        let (left, right) = if self.string_constant(left).is_some() { (right, left) } else { (left, right) };
        let ([data, length], [other_data, other_length]) = (self.parts(left), self.parts(right));
        self.test(tests, |code| code.compare(Op::Eq, length, other_length));
        match self.string_constant(right) {
            Some(text) => self.test_text(tests, data, text),
            None => tests.postponed.push([data, other_data, length]),
        }
    }

    /// As [`Self::equal_or_leave`], for `text` and as many bytes at `data`.
    pub(super) fn equal_text(&mut self, data: Value, text: &[u8], unequal: Block) -> Value {
        self.run_tests(unequal, |code, tests| code.test_text(tests, data, text))
    }

    fn test_text(&mut self, tests: &mut Tests, data: Value, text: &[u8]) {
        if text.len() as u64 > MAX_INLINE_BYTES {
            return self.test(tests, |code| {
                let constant = code.string(text);
                let [bytes, length] = code.parts(constant);
                code.routine_value(Routine::EqualMemory, &[data, bytes, length])
            });
        }
        for (offset, chunk) in chunks(text.len() as u64) {
            let bytes = &text[offset as usize..][..chunk.size() as usize];
            let expected = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | i64::from(byte));
            self.test(tests, |code| {
                let actual = code.load_at(chunk, data, offset);
                code.compare_with(Op::Eq, actual, expected)
            });
        }
    }

    pub fn test_memory(&mut self, tests: &mut Tests, left: Value, right: Value, size: u64) {
        if size > MAX_INLINE_BYTES {
            return tests.postponed.push([left, right, self.word_of(size)]);
        }
        for (offset, chunk) in chunks(size) {
            self.test(tests, |code| {
                let (left, right) = (code.load_at(chunk, left, offset), code.load_at(chunk, right, offset));
                code.compare(Op::Eq, left, right)
            });
        }
    }
}

/// The fewest loads of one width that cover `size` bytes; the last may overlap the one before.
fn chunks(size: u64) -> impl Iterator<Item = (u64, Ty)> {
    let width = 1 << size.clamp(1, 8).ilog2();
    (0..size.div_ceil(width)).map(move |index| ((index * width).min(size - width), Ty::int(width)))
}
