//! Building, taking apart, loading and storing aggregates.

use gust_base::name;
use gust_object::Sym;
use gust_ssa::{CallFlags, Home, Op, Shape, Slot, SlotFlags, SlotId, Ty, Value};

use super::{Expander, Repr, Scalars};

/// Up to this size a `Move` tolerates overlap.
const SMALL_COPY: u64 = 64;
/// Up to this size a copy word by word beats a call with the bulk barrier.
const MAX_WORDWISE_COPY: u64 = 96;

impl Expander<'_> {
    /// Records that `value` consists of `scalars`.
    pub(super) fn define(&mut self, value: Value, scalars: &[Value]) {
        let ty = self.out.ty(value);
        if !ty.is_aggregate() {
            self.out.func.replace(value, scalars[0]);
        } else if ty.is_large() {
            let address = self.temporary(ty);
            self.store_scalars(address, ty, scalars);
            self.reprs[value.index()] = Repr::Memory(address);
        } else {
            self.reprs[value.index()] = Repr::Scalars(self.scalars.len() as u32);
            self.scalars.extend_from_slice(scalars);
        }
    }

    /// Records that `value` is what `address` holds now, and will hold for as long as it is used.
    pub(super) fn define_at(&mut self, value: Value, address: Value) {
        let ty = self.out.ty(value);
        if ty.is_large() {
            self.reprs[value.index()] = Repr::Memory(address);
        } else {
            let mut scalars = Scalars::new();
            self.load_scalars(address, ty, &mut scalars);
            self.define(value, &scalars);
        }
    }

    /// As [`Self::define_at`], for memory that may change.
    pub(super) fn define_from(&mut self, value: Value, mut address: Value) {
        let ty = self.out.ty(value);
        if ty.is_large() {
            let source = std::mem::replace(&mut address, self.temporary(ty));
            self.move_bytes(address, source, ty);
        }
        self.define_at(value, address);
    }

    /// Appends the scalars of a value that holds no array of several elements.
    pub(super) fn push_scalars(&mut self, value: Value, scalars: &mut Scalars) {
        let ty = self.out.ty(value);
        match self.reprs[value.index()] {
            Repr::Itself | Repr::Variable(_) => scalars.push(self.scalar(value)),
            Repr::Scalars(start) => {
                scalars.extend_from_slice(&self.scalars[start as usize..][..ty.scalar_count() as usize]);
            }
            Repr::Memory(address) => self.load_scalars(address, ty, scalars),
            Repr::Zero => self.push_zeros(ty, scalars),
        }
    }

    pub(super) fn scalars_of(&mut self, value: Value) -> Scalars {
        let mut scalars = Scalars::new();
        self.push_scalars(value, &mut scalars);
        scalars
    }

    fn push_zeros(&mut self, ty: Ty, scalars: &mut Scalars) {
        ty.for_each_scalar(0, &mut |field| scalars.push(self.out.zero(field.ty)));
    }

    fn load_scalars(&mut self, address: Value, ty: Ty, scalars: &mut Scalars) {
        ty.for_each_scalar(0, &mut |field| {
            let address = self.out.offset(address, field.offset);
            scalars.push(self.out.load(field.ty, address));
        });
    }

    fn store_scalars(&mut self, address: Value, ty: Ty, scalars: &[Value]) {
        let mut placed = smallvec::SmallVec::<[(u64, Value); 8]>::new();
        ty.for_each_scalar(0, &mut |field| placed.push((field.offset, scalars[placed.len()])));
        // Pointers go last and together, so that they can share one test of the write barrier.
        for pointers in [false, true] {
            for &(offset, scalar) in &placed {
                if (self.out.ty(scalar) == Ty::PTR) == pointers {
                    let address = self.out.offset(address, offset);
                    self.out.store(address, scalar);
                }
            }
        }
    }

    pub(super) fn slot_address(&mut self, slot: SlotId) -> Value {
        self.out.op_int(Op::SlotAddr, Ty::PTR, slot.0.into(), &[])
    }

    /// Starts a slot's lifetime, and gives its address.
    pub(super) fn define_slot(&mut self, slot: SlotId) -> Value {
        self.out.op_int(Op::SlotDef, Ty::VOID, slot.0.into(), &[]);
        self.slot_address(slot)
    }

    /// The address of new memory in the frame, which the caller fills at once.
    pub(super) fn temporary(&mut self, ty: Ty) -> Value {
        let slot = self.out.func.add_slot(Slot { ty, home: Home::Local, flags: SlotFlags::empty() });
        self.temporaries.insert(slot);
        self.define_slot(slot)
    }

    pub(super) fn clear_bytes(&mut self, address: Value, ty: Ty) {
        if ty.size() > 0 {
            self.out.op_int(Op::Clear, Ty::VOID, ty.size() as i64, &[address]);
        }
    }

    fn move_bytes(&mut self, destination: Value, source: Value, ty: Ty) {
        if ty.size() > 0 {
            self.out.op_int(Op::Move, Ty::VOID, ty.size() as i64, &[destination, source]);
        }
    }

    fn needs_copy(&self, value: Value) -> bool {
        self.needs_copy.get(value.index()) == Some(&true)
    }

    pub(super) fn zero(&mut self, value: Value) {
        let ty = self.out.ty(value);
        if self.needs_copy(value) {
            let address = self.temporary(ty);
            self.clear_bytes(address, ty);
            self.reprs[value.index()] = Repr::Memory(address);
        } else if ty.is_large() {
            self.reprs[value.index()] = Repr::Zero;
        } else {
            let mut zeros = Scalars::new();
            self.push_zeros(ty, &mut zeros);
            self.define(value, &zeros);
        }
    }

    pub(super) fn make(&mut self, value: Value) {
        let ty = self.out.ty(value);
        let parts = Scalars::from_slice(self.out.func.args(value));
        if ty.is_large() {
            let address = self.temporary(ty);
            self.store_parts(address, ty, 0, &parts);
            self.reprs[value.index()] = Repr::Memory(address);
        } else {
            let mut scalars = Scalars::new();
            parts.iter().for_each(|&part| self.push_scalars(part, &mut scalars));
            self.define(value, &scalars);
        }
    }

    /// Stores `parts` in the aggregate at `address`, starting with its part `first`.
    pub(super) fn store_parts(&mut self, address: Value, ty: Ty, first: usize, parts: &[Value]) {
        for (index, &part) in parts.iter().enumerate() {
            let place = self.out.offset(address, ty.part(first + index).offset);
            self.store(place, part, Sym::NONE);
        }
    }

    pub(super) fn part(&mut self, value: Value) {
        let (whole, index) = (self.out.func.arg(value, 0), self.out.func[value].int as usize);
        let (whole_ty, ty) = (self.out.ty(whole), self.out.ty(value));
        match self.reprs[whole.index()] {
            Repr::Scalars(start) => {
                let before = whole_ty.fields().iter().take(index).map(|field| field.ty.scalar_count());
                let start = start + before.sum::<u32>();
                if ty.is_aggregate() {
                    self.reprs[value.index()] = Repr::Scalars(start);
                } else {
                    self.out.func.replace(value, self.scalars[start as usize]);
                }
            }
            Repr::Memory(address) => {
                let address = self.out.offset(address, whole_ty.part(index).offset);
                self.define_at(value, address);
            }
            Repr::Zero => self.zero(value),
            other => unreachable!("an aggregate is {other:?}"),
        }
    }

    pub(super) fn load(&mut self, value: Value, address: Value) {
        if self.needs_copy(value) { self.define_from(value, address) } else { self.define_at(value, address) }
    }

    /// Stores any high value. `descriptor` is that of its type, or none.
    pub(super) fn store(&mut self, address: Value, value: Value, descriptor: Sym) {
        let ty = self.out.ty(value);
        let source = match self.reprs[value.index()] {
            Repr::Memory(source) => Some(source),
            Repr::Zero => None,
            _ => {
                let scalars = self.scalars_of(value);
                return self.store_scalars(address, ty, &scalars);
            }
        };
        let root = self.out.func.address_root(address);
        let needs_barrier =
            ty.has_pointers() && !matches!(self.out.func[root].op, Op::SlotAddr | Op::OutgoingAddr);
        match source {
            _ if needs_barrier => self.store_with_barrier(address, source, ty, descriptor),
            None => self.clear_bytes(address, ty),
            Some(source) if self.may_overlap(address, source, ty) => {
                let size = self.out.int(Ty::I64, ty.size() as i64);
                self.call_runtime(name!("runtime.memmove"), CallFlags::empty(), &[address, source, size]);
            }
            Some(source) => self.move_bytes(address, source, ty),
        }
    }

    /// Arrays can overlap in part, through pointers converted from slices.
    fn may_overlap(&self, destination: Value, source: Value, ty: Ty) -> bool {
        let func = &self.out.func;
        let (first, second) = (func.address_root(destination), func.address_root(source));
        let is_known = |root: Value| matches!(func[root].op, Op::SlotAddr | Op::Addr);
        // A call would disturb the outgoing arguments, and nothing can point at them or at results.
        let is_private = func[first].op == Op::OutgoingAddr
            || (func[first].op == Op::SlotAddr && func[SlotId(func[first].int as u32)].home != Home::Local);
        // Nothing can be stored into a temporary while it is in use.
        let is_from_temporary =
            func[second].op == Op::SlotAddr && self.temporaries.contains(&SlotId(func[second].int as u32));
        matches!(ty.shape(), Shape::Array(..))
            && !is_from_temporary
            && ty.size() > SMALL_COPY
            && !is_private
            && !(is_known(first) && is_known(second))
    }

    fn store_with_barrier(&mut self, address: Value, source: Option<Value>, ty: Ty, descriptor: Sym) {
        if descriptor != Sym::NONE && ty.size() > MAX_WORDWISE_COPY {
            let descriptor = self.out.addr(Ty::PTR, descriptor);
            match source {
                Some(source) => self.call_runtime(
                    name!("runtime.typedmemmove"),
                    CallFlags::empty(),
                    &[descriptor, address, source],
                ),
                None => self.call_runtime(
                    name!("runtime.typedmemclr"),
                    CallFlags::empty(),
                    &[descriptor, address],
                ),
            };
            return;
        }
        let mut pointers = Vec::new();
        ty.for_each_pointer(0, &mut |offset| pointers.push(offset));
        let word = |index: u64| if pointers.binary_search(&(index * 8)).is_ok() { Ty::PTR } else { Ty::I64 };
        let words = Ty::tuple(&(0..ty.size() / 8).map(word).collect::<Vec<_>>());
        let mut scalars = Scalars::new();
        match source {
            Some(source) => self.load_scalars(source, words, &mut scalars),
            None => self.push_zeros(words, &mut scalars),
        }
        self.store_scalars(address, words, &scalars);
    }

    pub(super) fn keep_alive(&mut self, value: Value) {
        let kept = match self.reprs[value.index()] {
            Repr::Memory(address) => Scalars::from_slice(&[address]),
            Repr::Zero => return,
            _ => self.scalars_of(value),
        };
        for scalar in kept {
            self.out.op(Op::KeepAlive, Ty::VOID, &[scalar]);
        }
    }
}
