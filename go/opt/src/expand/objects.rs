//! Variables, boxes and closures, in the frame or in the heap.

use gust_base::name;
use gust_object::Sym;
use gust_ssa::{AllocFlags, Allocation, BoxKind, CallFlags, Home, Op, Slot, SlotFlags, SlotId, Ty, Value};

use super::{Expander, Repr, Scalars};

/// `runtime.staticuint64s` holds each integer below this.
const STATIC_INTEGERS: u64 = 256;

impl Expander<'_> {
    pub(super) fn alloc(&mut self, alloc: Value) {
        let inst = self.out.func[alloc];
        let Allocation { ty, flags } = Allocation::unpack(inst.int);
        let address = if ty.size() == 0 {
            self.zero_base()
        } else if !self.escapes.needs_heap(alloc) {
            self.frame_variable(ty, flags)
        } else if flags.contains(AllocFlags::OPTIONAL) {
            self.out.zero(Ty::PTR)
        } else {
            self.new_object(inst.sym)
        };
        self.locate_for_debugger(alloc, address);
        self.out.func.replace(alloc, address);
        self.reprs[alloc.index()] = Repr::Variable(ty);
    }

    /// If `alloc` is a described variable, records its slot. One outside the frame gets a slot for its address.
    fn locate_for_debugger(&mut self, alloc: Value, address: Value) {
        let Ok(index) = self.out.func.variables.binary_search_by_key(&alloc, |described| described.alloc)
        else {
            return;
        };
        let mut home = address;
        if self.out.func[address].op != Op::SlotAddr {
            home = self.frame_variable(Ty::PTR, AllocFlags::UNINITIALIZED);
            self.out.store(home, address);
            self.out.func.variables[index].variable.is_indirect = true;
        }
        self.out.func.variables[index].slot = Some(SlotId::new(self.out.func[home].int as usize));
    }

    fn zero_base(&mut self) -> Value {
        self.out.addr(Ty::PTR, Sym::data(name!("runtime.zerobase")))
    }

    fn frame_variable(&mut self, ty: Ty, flags: AllocFlags) -> Value {
        let mut slot_flags = SlotFlags::empty();
        slot_flags.set(SlotFlags::DEFER_BITS, flags.contains(AllocFlags::DEFER_BITS));
        slot_flags.set(SlotFlags::DEFER_SLOTS, flags.contains(AllocFlags::DEFER_SLOTS));
        slot_flags.set(SlotFlags::PINNED, flags.contains(AllocFlags::PINNED) || !slot_flags.is_empty());
        let slot = self.out.func.add_slot(Slot { ty, home: Home::Local, flags: slot_flags });
        let address = self.define_slot(slot);
        if !flags.contains(AllocFlags::UNINITIALIZED) {
            self.clear_bytes(address, ty);
        }
        address
    }

    fn new_object(&mut self, descriptor: Sym) -> Value {
        assert!(descriptor != Sym::NONE, "a variable without a descriptor escapes");
        let descriptor = self.out.addr(Ty::PTR, descriptor);
        self.allocate_with(name!("runtime.newobject"), CallFlags::ALLOCATES, &[descriptor])
    }

    fn allocate_with(&mut self, routine: gust_base::Name, flags: CallFlags, args: &[Value]) -> Value {
        let call = self.call_runtime(routine, flags, args);
        self.out.op_int(Op::Result, Ty::PTR, 0, &[call])
    }

    pub(super) fn box_value(&mut self, boxed: Value) {
        let (inst, value) = (self.out.func[boxed], self.out.func.arg(boxed, 0));
        let ty = self.out.ty(value);
        let integer = self.as_integer(value);
        let address = if ty.size() == 0 {
            self.zero_base()
        } else if let Some(address) = integer.and_then(|integer| self.static_integer(integer)) {
            address
        } else if !self.escapes.needs_heap(boxed) {
            let address = self.temporary(ty);
            self.store(address, value, Sym::NONE);
            address
        } else if let Some(integer) = integer {
            let routine = match ty.size() {
                2 => name!("runtime.convT16"),
                4 => name!("runtime.convT32"),
                _ => name!("runtime.convT64"),
            };
            self.allocate_with(routine, CallFlags::empty(), &[integer])
        } else {
            self.box_in_heap(value, inst.int, inst.sym)
        };
        self.out.func.replace(boxed, address);
    }

    /// The bits of a value that is one number.
    fn as_integer(&mut self, value: Value) -> Option<Value> {
        let ty = self.out.ty(value);
        if ty.scalar_count() != 1 || ty.has_pointers() {
            return None;
        }
        let number =
            Some(self.scalars_of(value)[0]).filter(|&number| self.out.ty(number).size() == ty.size())?;
        let is_float = self.out.ty(number).is_float();
        Some(if is_float { self.out.op(Op::Bitcast, Ty::int(ty.size()), &[number]) } else { number })
    }

    fn static_integer(&mut self, integer: Value) -> Option<Value> {
        let ty = self.out.ty(integer);
        let is_small =
            self.out.func.constant(integer).is_some_and(|value| ty.unsigned(value) < STATIC_INTEGERS);
        if ty != Ty::I8 && !is_small {
            return None;
        }
        let table = self.out.addr(Ty::PTR, Sym::data(name!("runtime.staticuint64s")));
        let index = if ty == Ty::I64 { integer } else { self.out.op(Op::ZeroExtend, Ty::I64, &[integer]) };
        let three = self.out.int(Ty::I64, 3);
        let offset = self.out.binary(Op::Shl, index, three);
        Some(self.out.binary(Op::PtrAdd, table, offset))
    }

    fn box_in_heap(&mut self, value: Value, kind: i64, descriptor: Sym) -> Value {
        if kind != BoxKind::Plain as i64 {
            let is_string = kind == BoxKind::String as i64;
            let routine = if is_string { name!("runtime.convTstring") } else { name!("runtime.convTslice") };
            let scalars = self.scalars_of(value);
            return self.allocate_with(routine, CallFlags::empty(), &scalars);
        }
        match self.reprs[value.index()] {
            Repr::Memory(source) => {
                let has_pointers = self.out.ty(value).has_pointers();
                let routine = if has_pointers { name!("runtime.convT") } else { name!("runtime.convTnoptr") };
                let descriptor = self.out.addr(Ty::PTR, descriptor);
                self.allocate_with(routine, CallFlags::empty(), &[descriptor, source])
            }
            Repr::Zero => self.new_object(descriptor),
            _ => {
                let address = self.new_object(descriptor);
                self.store(address, value, descriptor);
                address
            }
        }
    }

    pub(super) fn make_closure(&mut self, closure: Value) {
        let function = self.out.func[closure].sym;
        let args = Scalars::from_slice(self.out.func.args(closure));
        let address = if let Some((&record, captures)) = args.split_first() {
            let Repr::Variable(layout) = self.reprs[record.index()] else {
                unreachable!("a closure's record is a variable")
            };
            let (address, code) = (self.scalar(record), self.out.addr(Ty::I64, function));
            self.out.store(address, code);
            self.store_parts(address, layout, 1, captures);
            address
        } else {
            self.out.addr(Ty::PTR, (self.context.func_value)(function))
        };
        self.out.func.replace(closure, address);
    }

    pub(super) fn capture(&mut self, capture: Value) {
        let field = self.out.func.context.part(1 + self.out.func[capture].int as usize);
        let address = self.out.offset(self.closure_record.expect("made on entry"), field.offset);
        self.define_at(capture, address);
    }
}
