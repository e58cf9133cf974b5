//! Small arrays in the frame, in which slices start to grow.

use gust_ssa::{AllocFlags, Op, Ty, Value};

use super::{EVEN, Emitter};
use crate::layout::storage;
use crate::routines::Routine;

/// A slice of unknown length gets this much of the frame.
const SMALL_SLICE_BYTES: u64 = 32;

/// Room for some elements, once in each call of a function.
#[derive(Clone, Copy)]
pub(crate) struct FrameBuffer {
    address: Value,
    element: Ty,
    /// A byte in the frame that says whether a slice has been given the buffer.
    is_taken: Value,
}

/// Where an `append` looks for room before it turns to the heap.
#[derive(Clone, Copy)]
pub(crate) enum FrameUse {
    Never,
    /// An empty slice gets all of a buffer, unless it escapes.
    Local,
    /// An empty slice gets all of this buffer, and is moved before it escapes.
    Private(FrameBuffer),
    /// The slice gets as much of this buffer as the heap would give, and is moved before it escapes.
    Stepwise(FrameBuffer),
}

impl FrameBuffer {
    /// How many elements fit.
    pub fn room(element: Ty) -> u64 {
        SMALL_SLICE_BYTES.checked_div(element.size()).unwrap_or(0)
    }
}

impl Emitter<'_> {
    /// A buffer that stays in the frame, because its users hide its address from escape analysis.
    pub fn hidden_buffer(&mut self, element: Ty) -> FrameBuffer {
        self.frame_buffer(element, Self::temporary)
    }

    fn frame_buffer(&mut self, element: Ty, allocate: impl FnOnce(&mut Self, Ty) -> Value) -> FrameBuffer {
        let array = Ty::array(element, FrameBuffer::room(element));
        let (address, is_taken) = self.in_prologue(|code| (allocate(code, array), code.temporary(Ty::I8)));
        FrameBuffer { address, element, is_taken }
    }

    fn hidden_address(&mut self, buffer: FrameBuffer) -> Value {
        let number = self.retype_address(buffer.address, Ty::I64);
        self.retype_address(number, Ty::PTR)
    }

    /// If a full slice that is to get `length` elements, `count` of them new, can have a whole buffer, runs
    /// `take` with its address and capacity. That must leave the block.
    pub(super) fn try_whole_buffer(
        &mut self,
        frame: FrameUse,
        element: Ty,
        [length, count]: [Value; 2],
        take: impl FnOnce(&mut Self, Value, Value),
    ) {
        let buffer = match frame {
            FrameUse::Local if FrameBuffer::room(element) > 0 => {
                self.frame_buffer(element, |code, array| code.optional_buffer(array, AllocFlags::empty()))
            }
            FrameUse::Private(buffer) => buffer,
            _ => return,
        };
        let (in_heap, room) = (self.new_block(), self.word_of(FrameBuffer::room(element)));
        let taken = self.load(Ty::I8, buffer.is_taken);
        let conditions = [
            self.compare_with(Op::Ne, buffer.address, 0),
            self.op(Op::Not, Ty::I8, &[taken]),
            self.compare(Op::Eq, length, count),
            self.compare(Op::LessEqU, length, room),
        ];
        let usable = conditions[1..].iter().fold(conditions[0], |all, &next| self.binary(Op::And, all, next));
        self.jump_unless(usable, EVEN, in_heap);
        self.store(buffer.is_taken, usable);
        let address =
            if let FrameUse::Private(_) = frame { self.hidden_address(buffer) } else { buffer.address };
        take(self, address, room);
        self.start(in_heap);
    }

    /// Calls the runtime to enlarge a slice. `operands` are its data, its new length, its capacity, and the
    /// number of new elements.
    pub(super) fn grow(&mut self, frame: FrameUse, element: Ty, operands: [Value; 4]) -> [Value; 3] {
        let mut args = super::Values::from_slice(&operands);
        args.push(self.addr(Ty::I64, storage(element)));
        let routines = match frame {
            FrameUse::Stepwise(buffer) => {
                args.extend([self.hidden_address(buffer), self.word_of(FrameBuffer::room(element))]);
                [Routine::GrowInBuffer, Routine::GrowPointersInBuffer]
            }
            _ => [Routine::Grow, Routine::GrowPointers],
        };
        self.routine(routines[usize::from(element.has_pointers())], &args)
    }

    /// `slice`, or a copy in the heap if it is in `buffer`.
    pub fn move_to_heap(&mut self, slice: Value, buffer: FrameBuffer, keeps_capacity: bool) -> Value {
        let words @ [data, length, capacity] = self.parts(slice);
        let [place, start] = [data, buffer.address].map(|pointer| self.retype_address(pointer, Ty::I64));
        let offset = self.binary(Op::Sub, place, start);
        let (size, mut done) = (self.word_of(self.buffer_size(buffer)), self.join());
        let is_elsewhere = self.compare(Op::LessEqU, size, offset);
        self.join_if(is_elsewhere, EVEN, &mut done, words);
        let (routines, kind) = match buffer.element.has_pointers() {
            true => (
                [Routine::MovePointersOut, Routine::MoveAllPointersOut],
                self.addr(Ty::I64, storage(buffer.element)),
            ),
            false => ([Routine::MoveOut, Routine::MoveAllOut], self.word_of(buffer.element.size())),
        };
        let args = [kind, data, length, capacity];
        let moved =
            self.routine(routines[usize::from(keeps_capacity)], &args[..3 + usize::from(keeps_capacity)]);
        let [data, length, capacity] = self.merge(done, moved);
        self.make_header(data, length, capacity)
    }

    fn buffer_size(&self, buffer: FrameBuffer) -> u64 {
        FrameBuffer::room(buffer.element) * buffer.element.size()
    }
}
