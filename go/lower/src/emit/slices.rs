//! Indexing, slicing, and the built-in functions on slices.

use gust_ssa::{AllocFlags, Bounds, Op, Ty, Value};
use gust_types::{TypeId, TypeKind};

use super::memory::Access;
use super::{EVEN, Emitter, FrameBuffer, FrameUse, LIKELY, MAX_IMPLICIT_BYTES, UNLIKELY};
use crate::layout::{layout, storage};
use crate::routines::Routine;

/// The runtime's codes for what a failed check was checking.
#[derive(Clone, Copy)]
enum Check {
    Index,
    HighWithinLength,
    HighWithinCapacity,
    LowWithinHigh,
    MaxWithinLength,
    MaxWithinCapacity,
    HighWithinMax,
    LowWithinHighOfThree,
    Conversion,
}

/// An index of any integer type, widened.
#[derive(Clone, Copy)]
pub(crate) struct Index {
    pub value: Value,
    pub signed: bool,
}

/// The operands of a slice expression.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub low: Option<Index>,
    pub high: Option<Index>,
    pub max: Option<Index>,
}

/// What an `append` does besides giving its result.
#[derive(Clone, Copy)]
pub(crate) struct Growth {
    /// It updates the slice at this address, and its pointer only if that changes.
    pub home: Option<Value>,
    pub frame: FrameUse,
}

/// The elements of a string, slice or array.
#[derive(Clone, Copy)]
pub(crate) struct Sequence {
    pub data: Value,
    pub length: Value,
    /// Only a slice has one.
    pub capacity: Option<Value>,
    pub element_size: u64,
}

impl Emitter<'_> {
    fn check_bounds(&mut self, check: Check, index: Index, limit: Value) {
        let bounds = Bounds { code: check as u8, signed: index.signed };
        let least_limit = self.func.constant(limit).unwrap_or(0) as u64;
        let greatest = self.upper_bound(index.value);
        let passes = greatest < least_limit
            || !bounds.is_strict() && (greatest == least_limit || index.value == limit);
        if !passes {
            self.op_int(Op::CheckBounds, Ty::VOID, bounds.pack(), &[index.value, limit]);
        }
    }

    pub fn check_index(&mut self, index: Index, length: Value) {
        self.check_bounds(Check::Index, index, length);
    }

    /// A slice from its three words.
    pub fn make_header(&mut self, data: Value, length: Value, capacity: Value) -> Value {
        let ty = if self.ty(data) == Ty::PTR { Ty::SLICE } else { Ty::RAW_SLICE };
        self.op(Op::Make, ty, &[data, length, capacity])
    }

    /// Stores `elements` at `array`, and gives a slice of them.
    pub fn fill_slice(&mut self, array: Value, elements: &[Value]) -> Value {
        self.write_elements(array, elements);
        let length = self.word(elements.len() as i64);
        self.make_header(array, length, length)
    }

    /// The slice of layout `ty` that passes `elements` to a variadic parameter.
    pub fn variadic(&mut self, elements: &[Value], ty: Ty) -> Value {
        let Some(&first) = elements.first() else { return self.zero(ty) };
        let array = self.array_object(self.ty(first), elements.len() as u64);
        self.fill_slice(array, elements)
    }

    fn write_elements(&mut self, first: Value, elements: &[Value]) {
        for (index, &element) in elements.iter().enumerate() {
            self.write_at(first, index as u64 * self.ty(element).size(), element);
        }
    }

    /// The data pointer, length and capacity of a slice of `whole`.
    pub fn reslice(&mut self, whole: Sequence, limits: Limits) -> [Value; 3] {
        let capacity = whole.capacity.unwrap_or(whole.length);
        let high = limits.high.map_or(whole.length, |high| high.value);
        let max = limits.max.map_or(capacity, |max| max.value);
        let by_kind = |length, capacity| if whole.capacity.is_some() { capacity } else { length };
        if capacity != whole.length && !self.options.no_optimize {
            self.op_int(Op::CheckBounds, Ty::VOID, Bounds::LENGTH_WITHIN_CAPACITY, &[whole.length, capacity]);
        }
        if let Some(max) = limits.max {
            self.check_bounds(by_kind(Check::MaxWithinLength, Check::MaxWithinCapacity), max, capacity);
        }
        let [high_check, low_check] = match limits.max {
            Some(_) => [Check::HighWithinMax, Check::LowWithinHighOfThree],
            None => [by_kind(Check::HighWithinLength, Check::HighWithinCapacity), Check::LowWithinHigh],
        };
        if let Some(high) = limits.high {
            self.check_bounds(high_check, high, max);
        }
        let Some(low) = limits.low.filter(|low| self.func.constant(low.value) != Some(0)) else {
            return [whole.data, high, max];
        };
        self.check_bounds(low_check, low, high);
        let length = self.difference(high, low.value);
        let capacity = if max == high { length } else { self.difference(max, low.value) };
        if self.func.constant(capacity).is_some_and(|capacity| capacity > 0) {
            return [self.element_address(whole.data, low.value, whole.element_size), length, capacity];
        }
        // A pointer just past the end would keep the next object alive, so an empty result stays put.
        let negated = self.op(Op::Neg, Ty::I64, &[capacity]);
        let mask = self.binary_with(Op::Shr, negated, 63);
        let offset = self.scale(low.value, whole.element_size);
        let offset = self.binary(Op::And, offset, mask);
        [self.binary(Op::PtrAdd, whole.data, offset), length, capacity]
    }

    fn difference(&mut self, left: Value, right: Value) -> Value {
        match (self.func.constant(left), self.func.constant(right)) {
            (Some(left), Some(right)) => self.word(left.wrapping_sub(right)),
            _ => self.binary(Op::Sub, left, right),
        }
    }

    /// The address of a slice's elements, which must be enough for `array`.
    pub(super) fn slice_as_array(&mut self, slice: Value, array: TypeId) -> Value {
        let TypeKind::Array { len, .. } = *array.underlying_kind() else { panic!("{array} is not an array") };
        let ([data, length], value) = (self.parts(slice), self.word(len as i64));
        self.check_bounds(Check::Conversion, Index { value, signed: true }, length);
        data
    }

    /// `make([]elem, length, capacity)`.
    pub fn make_slice(&mut self, elem: TypeId, length: Value, capacity: Value) -> Value {
        let element = layout(elem);
        let known = self.func.constant(capacity).map(|capacity| capacity as u64);
        let room = match known {
            Some(capacity) => {
                Some(capacity).filter(|&count| count <= MAX_IMPLICIT_BYTES / element.size().max(1))
            }
            None => Some(FrameBuffer::room(element)).filter(|&count| count > 0),
        };
        let mut done = None;
        if let Some(room) = room.filter(|_| !self.options.no_optimize || known.is_some()) {
            let buffer = self.optional_buffer(Ty::array(element, room), AllocFlags::empty());
            let mut usable = self.compare_with(Op::Ne, buffer, 0);
            if known.is_none() {
                let fits = self.compare_with(Op::LessEqU, capacity, room as i64);
                usable = self.binary(Op::And, usable, fits);
            }
            if length != capacity && known.is_none_or(|capacity| self.upper_bound(length) > capacity) {
                let is_valid = self.compare(Op::LessEqU, length, capacity);
                usable = self.binary(Op::And, usable, is_valid);
            }
            let join = done.insert(self.join());
            self.join_if(usable, EVEN, join, [buffer]);
        }
        let descriptor = self.addr(Ty::I64, storage(element));
        let allocated = self.routine(Routine::MakeSlice, &[descriptor, length, capacity]);
        let [data] = done.map_or(allocated, |done| self.merge(done, allocated));
        self.make_header(data, length, capacity)
    }

    /// Makes room for `count` more elements, and gives the new data pointer, length and capacity.
    fn extend(&mut self, element: Ty, slice: Value, count: Value, growth: Growth) -> [Value; 3] {
        let [data, length, capacity] = self.parts(slice);
        let length = self.binary(Op::Add, length, count);
        let (fits, mut done) = (self.compare(Op::LessEqU, length, capacity), self.join());
        self.join_if(fits, LIKELY, &mut done, [data, length, capacity]);
        let rehouse = |code: &mut Self, data, capacity| {
            if let Some(home) = growth.home {
                code.write_at(home, Ty::SLICE.part(2).offset, capacity);
                code.write(home, data);
            }
        };
        let frame = if self.ty(data) == Ty::PTR { growth.frame } else { FrameUse::Never };
        self.try_whole_buffer(frame, element, [length, count], |code, buffer, room| {
            rehouse(code, buffer, room);
            code.arrive(&mut done, [buffer, length, room]);
        });
        let mut grown = self.grow(frame, element, [data, length, capacity, count]);
        grown[0] = self.retype_address(grown[0], self.ty(data));
        rehouse(self, grown[0], grown[2]);
        let words = self.merge(done, grown);
        if let Some(home) = growth.home {
            self.write_at(home, Ty::SLICE.part(1).offset, words[1]);
        }
        words
    }

    /// `append(slice, elements…)`.
    pub fn append(&mut self, slice: Value, elements: &[Value], growth: Growth) -> Value {
        let Some(&first) = elements.first() else { return slice };
        let (element, count) = (self.ty(first), self.word(elements.len() as i64));
        let [data, length, capacity] = self.extend(element, slice, count, growth);
        // Counting back from the new length spares saving the old one around the call.
        let start = self.binary(Op::Sub, length, count);
        let first = self.element_address(data, start, element.size());
        if element.has_pointers() {
            // Whatever holds the old elements, the new ones may end up in the heap.
            elements.iter().for_each(|&element| self.escape(element));
        }
        self.write_elements(first, elements);
        self.make_header(data, length, capacity)
    }

    /// Makes what `value` points at escape.
    pub fn escape(&mut self, value: Value) {
        if self.ty(value).has_pointers() && !matches!(self.func[value].op, Op::Const | Op::Addr | Op::Zero) {
            self.op(Op::Escape, Ty::VOID, &[value]);
        }
    }

    /// Lengthens `slice` by `count`, and gives the result and the address of the new elements.
    fn lengthen(&mut self, element: Ty, slice: Value, count: Value, growth: Growth) -> (Value, Value) {
        let [data, length, capacity] = self.extend(element, slice, count, growth);
        let start = self.binary(Op::Sub, length, count);
        // With nothing to add, the end of a full slice is outside its array.
        let (adds_any, zero) = (self.compare_with(Op::Ne, count, 0), self.word(0));
        let start = self.select(adds_any, start, zero);
        (self.make_header(data, length, capacity), self.element_address(data, start, element.size()))
    }

    /// `append(slice, other...)`, where `other` is a slice or a string.
    pub fn append_all(&mut self, elem: TypeId, slice: Value, other: Value, growth: Growth) -> Value {
        let [source, count] = self.parts(other);
        let (result, tail) = self.lengthen(layout(elem), slice, count, growth);
        self.move_elements(layout(elem), tail, source, count);
        result
    }

    /// `append(slice, make([]elem, count)...)`.
    pub fn append_zeros(&mut self, elem: TypeId, slice: Value, count: Value, growth: Growth) -> Value {
        let is_negative = self.compare_with(Op::Less, count, 0);
        self.raise_if(is_negative, Routine::PanicMakeSliceLength, &[]);
        let (result, tail) = self.lengthen(layout(elem), slice, count, growth);
        self.clear_elements(layout(elem), tail, count);
        result
    }

    /// `copy(destination, source)`, where `source` is a slice or a string.
    pub fn copy(&mut self, elem: TypeId, destination: Value, source: Value) -> Value {
        let ([to, room], [from, length]) = (self.parts(destination), self.parts(source));
        let count = self.extreme(false, TypeId::INT, room, length);
        self.move_elements(layout(elem), to, from, count);
        count
    }

    fn move_elements(&mut self, element: Ty, to: Value, from: Value, count: Value) {
        if element.has_pointers() {
            let descriptor = self.addr(Ty::I64, storage(element));
            self.run(Routine::MovePointers, &[descriptor, to, count, from, count]);
        } else {
            let size = self.scale(count, element.size());
            self.report_range(Access::Read, from, size);
            self.report_range(Access::Write, to, size);
            self.run(Routine::Move, &[to, from, size]);
        }
    }

    /// Zeroes `count` elements at `data`.
    pub fn clear_elements(&mut self, element: Ty, data: Value, count: Value) {
        let any = self.compare_with(Op::Ne, count, 0);
        self.when(any, EVEN, |code| {
            let size = code.scale(count, element.size());
            code.report_range(Access::Write, data, size);
            code.run(
                if element.has_pointers() { Routine::ClearPointers } else { Routine::Clear },
                &[data, size],
            );
        });
    }

    /// Panics unless there can be `length` elements of `size` bytes at `data`. `panics` are the routines
    /// for a bad length and for a nil pointer.
    pub fn check_unsafe_length(&mut self, data: Value, length: Value, size: u64, panics: [Routine; 2]) {
        if self.func.constant(length) == Some(0) {
            return;
        }
        let too_long = self.new_block();
        let is_possible =
            self.compare_with(Op::LessEqU, length, (u64::MAX / size.max(1)).min(i64::MAX as u64) as i64);
        self.jump_unless(is_possible, LIKELY, too_long);
        let (address, done) = (self.retype_address(data, Ty::I64), self.new_block());
        let room = self.op(Op::Neg, Ty::I64, &[address]);
        let bytes = self.scale(length, size.max(1));
        let fits = self.compare(Op::LessEqU, bytes, room);
        self.jump_if(fits, LIKELY, done);
        let is_nil = self.compare_with(Op::Eq, address, 0);
        self.jump_unless(is_nil, UNLIKELY, too_long);
        self.raise(panics[1], &[]);
        self.start(too_long);
        self.raise(panics[0], &[]);
        self.start(done);
    }
}
