//! Building strings, and converting them to and from slices.

use gust_ssa::{AllocFlags, Op, Ty, Value};
use gust_types::TypeId;

use super::memory::Access;
use super::{Emitter, LIKELY, MAX_IMPLICIT_BYTES, Typed, Values};
use crate::routines::Routine;

/// The length of the buffers that the runtime's string routines accept.
const BUFFER_LENGTH: u64 = 32;
const MAX_RUNE_BYTES: u64 = 4;

impl Emitter<'_> {
    fn scratch(&mut self, element: Ty, length: u64) -> Value {
        self.optional_buffer(Ty::array(element, length), AllocFlags::UNINITIALIZED)
    }

    /// A buffer for the concatenation of `parts`, unless the result is sure not to fit.
    fn concatenation_buffer(&mut self, parts: &[Value]) -> Value {
        let least: usize = parts.iter().filter_map(|&part| self.string_constant(part)).map(<[u8]>::len).sum();
        if (least as u64) < BUFFER_LENGTH { self.scratch(Ty::I8, BUFFER_LENGTH) } else { self.zero(Ty::PTR) }
    }

    /// The concatenation of two or more strings.
    pub fn concatenate(&mut self, parts: &[Value]) -> Value {
        let mut args = Values::from_slice(&[self.concatenation_buffer(parts)]);
        let fixed = [Routine::Concat2, Routine::Concat3, Routine::Concat4, Routine::Concat5];
        let routine = fixed.get(parts.len() - 2).copied().unwrap_or(Routine::Concat);
        if routine == Routine::Concat {
            args.push(self.string_list(parts));
        } else {
            args.extend_from_slice(parts);
        }
        self.routine_value(routine, &args)
    }

    /// `[]byte(a + b + …)`, without the string in between.
    pub fn concatenate_to_bytes(&mut self, parts: &[Value]) -> Value {
        let args = [self.concatenation_buffer(parts), self.string_list(parts)];
        self.routine_value(Routine::ConcatToBytes, &args)
    }

    fn string_list(&mut self, strings: &[Value]) -> Value {
        let array = self.temporary(Ty::array(Ty::STRING, strings.len() as u64));
        self.fill_slice(array, strings)
    }

    /// A string that shares the bytes of a slice, for as long as nothing changes them.
    pub fn borrow_as_string(&mut self, bytes: Value) -> Value {
        let parts = self.parts::<2>(bytes);
        self.report_range(Access::Read, parts[0], parts[1]);
        self.op(Op::Make, Ty::STRING, &parts)
    }

    pub(super) fn slice_to_string(&mut self, slice: Value, elem: TypeId) -> Value {
        let buffer = self.scratch(Ty::I8, BUFFER_LENGTH);
        if elem.size() != 1 {
            return self.routine_value(Routine::RunesToString, &[buffer, slice]);
        }
        let [data, length] = self.parts(slice);
        self.routine_value(Routine::BytesToString, &[buffer, data, length])
    }

    pub(super) fn rune_to_string(&mut self, rune: Typed) -> Value {
        let args = [self.scratch(Ty::I8, MAX_RUNE_BYTES), self.widen(rune)];
        self.routine_value(Routine::RuneToString, &args)
    }

    pub(super) fn string_to_slice(&mut self, string: Value, elem: TypeId) -> Value {
        if elem.size() != 1 {
            let buffer = self.scratch(Ty::I32, BUFFER_LENGTH);
            return self.routine_value(Routine::StringToRunes, &[buffer, string]);
        }
        if let Some(text) =
            self.string_constant(string).filter(|text| text.len() as u64 <= MAX_IMPLICIT_BYTES)
        {
            let array = Ty::array(Ty::I8, text.len() as u64);
            let ([data, length], copy) = (self.parts(string), self.object(array));
            if !text.is_empty() {
                let bytes = self.load(array, data);
                self.write(copy, bytes);
            }
            return self.make_header(copy, length, length);
        }
        let buffer = self.scratch(Ty::I8, BUFFER_LENGTH);
        self.routine_value(Routine::StringToBytes, &[buffer, string])
    }

    /// The rune that starts at `index`, which is in range, and the index after it.
    pub fn decode_rune(&mut self, string: Value, index: Value) -> [Value; 2] {
        let (data, mut done) = (self.part(string, 0), self.join());
        let address = self.element_address(data, index, 1);
        let byte = self.load(Ty::I8, address);
        let ascii = [self.resize(byte, Ty::I32, false), self.binary_with(Op::Add, index, 1)];
        let is_ascii = self.compare_with(Op::LessU, ascii[0], 0x80);
        self.join_if(is_ascii, LIKELY, &mut done, ascii);
        let decoded = self.routine(Routine::DecodeRune, &[string, index]);
        self.merge(done, decoded)
    }
}
