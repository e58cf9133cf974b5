//! Which memory an instruction touches, and whether two such places can overlap.
//!
//! Types play no part, because the runtime reads memory as whatever suits it.

use gust_object::{Sym, SymKind};
use gust_ssa::{CallFlags, CallInfo, Func, Op, OpFlags, SlotId, Value};

use crate::slots::Privacy;

/// The variable that an address points into, as far as its computation shows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Object {
    Slot(SlotId),
    Outgoing,
    Static(Sym),
    /// Allocated by this function; the value is its address.
    Fresh(Value),
    /// Whatever the caller passed, which is older than the frame and than what is fresh.
    Param(Value),
    Unknown(Value),
}

impl Object {
    /// Whether it is in the function's own frame, where stores need no write barrier.
    #[inline]
    pub fn is_frame(self) -> bool {
        matches!(self, Self::Slot(_) | Self::Outgoing)
    }
}

/// `size` bytes at `offset` from the address of `object`, plus `index` if there is one.
#[derive(Clone, Copy)]
pub struct Place {
    pub object: Object,
    index: Index,
    pub offset: i64,
    pub size: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Index {
    None,
    /// A variable number of bytes.
    One(Value),
    /// Several of them, up to this `PtrAdd`.
    Several(Value),
}

impl Place {
    #[inline]
    pub fn new(func: &Func, address: Value, size: i64) -> Self {
        let (base, offset) = skip_offsets(func, address);
        if func[base].op != Op::PtrAdd {
            return Self::from_root(func, base, Index::None, offset, size);
        }
        let (inner, inner_offset) = skip_offsets(func, func.arg(base, 0));
        if func[inner].op == Op::PtrAdd {
            return Self::from_root(func, func.address_root(inner), Index::Several(base), offset, size);
        }
        let (variable, constant) = split_sum(func, func.arg(base, 1));
        let offset = offset.wrapping_add(inner_offset).wrapping_add(constant);
        Self::from_root(func, inner, Index::One(variable), offset, size)
    }

    #[inline]
    fn from_root(func: &Func, root: Value, index: Index, offset: i64, size: i64) -> Self {
        let inst = &func[root];
        let (object, start) = match inst.op {
            Op::SlotAddr => (Object::Slot(SlotId::new(inst.int as usize)), 0),
            Op::OutgoingAddr => (Object::Outgoing, inst.int),
            Op::Addr => (Object::Static(inst.sym), inst.int),
            Op::Param | Op::Context => (Object::Param(root), 0),
            _ if is_fresh(func, root) => (Object::Fresh(root), 0),
            _ => (Object::Unknown(root), 0),
        };
        Self { object, index, offset: offset.wrapping_add(start), size }
    }

    /// What a load, store, `Clear` or `Move` has as its first argument, or the slot of a `SlotDef`.
    #[inline]
    pub fn of(func: &Func, access: Value) -> Option<Self> {
        let inst = &func[access];
        let size = match inst.op {
            Op::Load => inst.ty.size() as i64,
            Op::Store | Op::StoreBarrier => func[func.arg(access, 1)].ty.size() as i64,
            Op::Clear | Op::Move => inst.int,
            Op::SlotDef => return Some(Self::slot(func, SlotId::new(inst.int as usize))),
            _ => return None,
        };
        Some(Self::new(func, func.arg(access, 0), size))
    }

    /// What a `Move` reads.
    pub fn source(func: &Func, copy: Value) -> Self {
        Self::new(func, func.arg(copy, 1), func[copy].int)
    }

    fn slot(func: &Func, slot: SlotId) -> Self {
        Self { object: Object::Slot(slot), index: Index::None, offset: 0, size: func[slot].ty.size() as i64 }
    }

    /// Whether `offset` counts from the start of `object`.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.index == Index::None
    }

    /// How many bytes after `other` this place starts, if that is a constant.
    #[inline]
    pub fn distance_from(&self, other: &Self) -> Option<i64> {
        (self.object == other.object && self.index == other.index)
            .then(|| self.offset.wrapping_sub(other.offset))
    }

    /// Where this place starts in `other`, if it is all inside.
    #[inline]
    pub fn position_in(&self, other: &Self) -> Option<i64> {
        self.distance_from(other).filter(|&distance| distance >= 0 && distance <= other.size - self.size)
    }

    #[inline]
    pub fn may_overlap(&self, other: &Self, privacy: &Privacy) -> bool {
        use Object::*;
        if self.object == other.object {
            return self
                .distance_from(other)
                .is_none_or(|distance| -self.size < distance && distance < other.size);
        }
        match (self.object, other.object) {
            (Outgoing, _) | (_, Outgoing) => false,
            (Slot(slot), Unknown(_)) | (Unknown(_), Slot(slot)) => !privacy.is_private(slot),
            (Unknown(_), _) | (_, Unknown(_)) => true,
            (Slot(_) | Fresh(_), _) | (_, Slot(_) | Fresh(_)) => false,
            // A link name can be a second name for a variable.
            (Static(a), Static(b)) => [a, b].iter().any(|sym| matches!(sym.kind(), SymKind::Named(..))),
            (Param(_), _) | (_, Param(_)) => true,
        }
    }

    /// Whether it is out of reach of callees and of other goroutines.
    #[inline]
    pub fn is_private(&self, privacy: &Privacy) -> bool {
        matches!(self.object, Object::Slot(slot) if privacy.is_private(slot))
    }
}

/// Whether `address` is what an allocating call returned.
#[inline]
pub fn is_fresh(func: &Func, address: Value) -> bool {
    let inst = &func[address];
    inst.op == Op::Result && inst.int == 0 && inst.ty == gust_ssa::Ty::PTR && {
        let call = &func[func.arg(address, 0)];
        call.op.is(OpFlags::CALL) && CallInfo::unpack(call.int).flags.contains(CallFlags::ALLOCATES)
    }
}

/// Splits an address into a base and a constant offset from it, looking through copies.
#[inline]
pub fn skip_offsets(func: &Func, mut address: Value) -> (Value, i64) {
    let mut offset = 0i64;
    while matches!(func[address].op, Op::Offset | Op::Copy) {
        offset = offset.wrapping_add(func[address].int);
        address = func.arg(address, 0);
    }
    (address, offset)
}

/// Splits off a constant that is added to an integer.
#[inline]
pub fn split_sum(func: &Func, value: Value) -> (Value, i64) {
    let constant = (func[value].op == Op::Add).then(|| func.constant(func.arg(value, 1))).flatten();
    constant.map_or((value, 0), |constant| (func.arg(value, 0), constant))
}
