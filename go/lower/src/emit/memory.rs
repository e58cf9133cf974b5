//! Variables, temporaries and the parts of values.

use gust_base::{Name, name};
use gust_object::Sym;
use gust_ssa::{AllocFlags, FuncFlags, Op, Ty, Value};
use gust_types::TypeId;

use super::Emitter;
use crate::layout::{layout, storage};
use crate::routines::Routine;

/// No implicit object that is larger stays in the frame.
pub(crate) const MAX_IMPLICIT_BYTES: u64 = 64 << 10;

/// How far back to look for an earlier nil check of a pointer. The optimizer finds the others.
const RECENT_CHECKS: usize = 8;

/// Where a value is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Value(Value),
    /// At this address, which is not nil.
    Memory(Value),
}

/// What the race detector is told that code does with memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Emitter<'_> {
    /// Whether accesses to memory are reported to the race detector.
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.options.race && !self.func.flags.contains(FuncFlags::NO_RACE)
    }

    #[inline]
    fn report_access(&mut self, access: Access, address: Value, ty: Ty) {
        if !self.is_watched() {
            return;
        }
        let root = &self.func[self.func.address_root(address)];
        if root.op == Op::Alloc && root.sym == Sym::NONE {
            return;
        }
        if ty.is_aggregate() {
            let size = self.word_of(ty.size());
            self.report_range(access, address, size);
        } else {
            self.run(if access == Access::Read { Routine::RaceRead } else { Routine::RaceWrite }, &[address]);
        }
    }

    /// Tells the race detector, if there is one, of an access to `size` bytes.
    pub(super) fn report_range(&mut self, access: Access, address: Value, size: Value) {
        if self.is_watched() {
            let routine =
                if access == Access::Read { Routine::RaceReadRange } else { Routine::RaceWriteRange };
            self.run(routine, &[address, size]);
        }
    }
    /// Panics if `pointer` is nil.
    pub fn check_nil(&mut self, pointer: Value) {
        let is_known = matches!(self.func[pointer].op, Op::Alloc | Op::Addr | Op::Offset | Op::GetG)
            || self.checked.iter().rev().take(RECENT_CHECKS).any(|&checked| checked == pointer);
        if !is_known {
            self.op(Op::CheckNil, Ty::VOID, &[pointer]);
            self.checked.push(pointer);
        }
    }

    /// What `pointer` points at.
    pub fn dereference(&mut self, pointer: Value) -> Place {
        self.check_nil(pointer);
        Place::Memory(pointer)
    }

    #[inline]
    pub fn read(&mut self, place: Place, ty: Ty) -> Value {
        match place {
            Place::Value(value) => value,
            Place::Memory(_) if ty.is_aggregate() && ty.size() == 0 => self.zero(ty),
            Place::Memory(address) => {
                self.report_access(Access::Read, address, ty);
                self.load(ty, address)
            }
        }
    }

    /// Stores a value of any layout anywhere.
    #[inline]
    pub fn write(&mut self, address: Value, value: Value) {
        let ty = self.ty(value);
        if ty.size() != 0 {
            self.report_access(Access::Write, address, ty);
            let descriptor = if ty.is_large() && ty.has_pointers() { storage(ty) } else { Sym::NONE };
            self.inst(Op::Store, Ty::VOID, 0, descriptor, &[address, value]);
        }
    }

    #[inline]
    pub fn write_at(&mut self, base: Value, offset: u64, value: Value) {
        let address = self.offset(base, offset);
        self.write(address, value);
    }

    #[inline]
    pub fn load_at(&mut self, ty: Ty, base: Value, offset: u64) -> Value {
        let address = self.offset(base, offset);
        self.load(ty, address)
    }

    /// Field or element `index` of the aggregate of layout `whole` at `place`.
    #[inline]
    pub fn project(&mut self, place: Place, whole: Ty, index: usize) -> Place {
        match place {
            Place::Value(value) => Place::Value(self.part(value, index)),
            Place::Memory(address) => Place::Memory(self.offset(address, whole.part(index).offset)),
        }
    }

    /// Follows a path of fields from the `ty` at `place`, and the pointers before each step.
    pub fn follow(&mut self, mut place: Place, mut ty: TypeId, path: &[u32]) -> (Place, TypeId) {
        for &index in path {
            if let Some(pointee) = ty.pointee() {
                let pointer = self.read(place, layout(ty));
                (place, ty) = (self.dereference(pointer), pointee);
            }
            place = self.project(place, layout(ty), index as usize);
            ty = ty.fields()[index as usize].ty;
        }
        (place, ty)
    }

    /// The address of what is at `place`, or of a copy that may only be read.
    pub fn address(&mut self, place: Place) -> Value {
        match place {
            Place::Value(value) => self.spill(value),
            Place::Memory(address) => address,
        }
    }

    /// A zeroed variable whose address does not outlive the statement.
    pub fn temporary(&mut self, ty: Ty) -> Value {
        self.temporary_with(ty, AllocFlags::empty())
    }

    /// The address of a new temporary that holds `value`.
    pub fn spill(&mut self, value: Value) -> Value {
        let address = self.temporary_with(self.ty(value), AllocFlags::UNINITIALIZED);
        self.write(address, value);
        address
    }

    pub(super) fn temporary_with(&mut self, ty: Ty, flags: AllocFlags) -> Value {
        if ty.size() > MAX_IMPLICIT_BYTES { self.object(ty) } else { self.alloc(ty, flags, Sym::NONE) }
    }

    /// A new zeroed object, in the heap if need be.
    pub fn object(&mut self, ty: Ty) -> Value {
        self.alloc(ty, AllocFlags::MAY_ESCAPE, storage(ty))
    }

    /// A new zeroed array for a slice.
    pub fn array_object(&mut self, element: Ty, length: u64) -> Value {
        if element.size() * length == 0 { self.zero_base() } else { self.object(Ty::array(element, length)) }
    }

    /// A buffer in the frame, or nil if a pointer into it would escape.
    pub(super) fn optional_buffer(&mut self, ty: Ty, flags: AllocFlags) -> Value {
        self.alloc(ty, AllocFlags::OPTIONAL | flags, Sym::NONE)
    }

    /// An address for objects of no size.
    pub fn zero_base(&mut self) -> Value {
        self.addr(Ty::PTR, Sym::data(name!("runtime.zerobase")))
    }

    /// An address as a `ptr` or an `i64`, whichever `ty` is.
    #[inline]
    pub fn retype_address(&mut self, address: Value, ty: Ty) -> Value {
        let inst = self.func[address];
        match inst.op {
            _ if inst.ty == ty => address,
            Op::Addr | Op::Const => self.inst(inst.op, ty, inst.int, inst.sym, &[]),
            _ => self.op(if ty == Ty::PTR { Op::IntToPtr } else { Op::PtrToInt }, ty, &[address]),
        }
    }

    /// The address of element `index` of the array at `base`.
    pub fn element_address(&mut self, base: Value, index: Value, size: u64) -> Value {
        if let Some(offset) = self.func.constant(index).and_then(|index| index.checked_mul(size as i64))
            && i32::try_from(offset).is_ok()
        {
            return self.offset(base, offset as u64);
        }
        if size == 0 {
            return base;
        }
        let offset = self.scale(index, size);
        self.binary(Op::PtrAdd, base, offset)
    }

    /// `count * size`.
    pub fn scale(&mut self, count: Value, size: u64) -> Value {
        match self.func.constant(count) {
            Some(count) => self.word(count.wrapping_mul(size as i64)),
            None if size == 1 => count,
            None if size.is_power_of_two() => self.binary_with(Op::Shl, count, size.ilog2().into()),
            None => self.binary_with(Op::Mul, count, size as i64),
        }
    }

    /// A type that the runtime or one of its imports declares.
    pub fn runtime_type(&self, path: &str, name: Name) -> TypeId {
        self.env.package(path).lookup(name).unwrap_or_else(|| panic!("{path} does not declare {name}")).ty()
    }

    /// Stores into a field of a struct that the runtime declares.
    pub fn write_field(&mut self, base: Value, ty: TypeId, field: Name, value: Value) {
        let index = ty.fields().iter().position(|known| known.name == field);
        self.write_at(base, ty.field_offsets()[index.expect("the runtime declares the field")], value);
    }
}
