//! Parameters, calls and returns.

use gust_abi::descriptor::ITAB_METHODS_OFFSET;
use gust_base::Name;
use gust_object::{Abi, Sym};
use gust_ssa::{CallFlags, CallInfo, FuncFlags, Home, Op, RegisterParam, Slot, SlotFlags, SlotId, Ty, Value};

use super::convention::{Convention, Place, Registers};
use super::{Expander, Scalars};

/// Where a parameter, or a call's result, can be picked up.
#[derive(Clone, Copy, Debug)]
pub(super) enum Arrival {
    /// The scalars that start at this index of [`Expander::scalars`].
    Registers(u32),
    Slot(SlotId),
    Outgoing(u32),
}

impl Expander<'_> {
    /// Starts the entry block with the registers that hold something.
    pub(super) fn receive_arguments(&mut self) {
        let func = &self.out.func;
        let (params, results) = (func.params.iter().copied(), func.results.iter().copied());
        let convention = Convention::new(params, results, func.abi, self.context.registers);
        if func.context != Ty::VOID || func.insts.iter().any(|inst| inst.op == Op::Context) {
            self.closure_record = Some(self.out.op(Op::Context, Ty::PTR, &[]));
        }
        self.out.func.arguments.size = convention.area_size;
        let mut used = Registers::default();
        for &param in &convention.params {
            self.out.func.arguments.param_offsets.push(param.offset);
            let arrival = if param.in_registers {
                param.ty.for_each_scalar(param.offset.into(), &mut |field| {
                    let register = RegisterParam { ty: field.ty, spill_offset: field.offset as u32 };
                    self.out.func.arguments.registers.push(register);
                });
                self.pick_up_registers(Op::Param, &[], param.ty, &mut used)
            } else {
                Arrival::Slot(self.argument_slot(param, Home::Param(param.offset)))
            };
            self.params.push(arrival);
        }
        for &result in &convention.results {
            let slot =
                (!result.in_registers).then(|| self.argument_slot(result, Home::Result(result.offset)));
            self.result_slots.push(slot);
        }
    }

    fn argument_slot(&mut self, place: Place, home: Home) -> SlotId {
        let mut flags = SlotFlags::empty();
        flags.set(SlotFlags::PINNED, self.out.func.flags.contains(FuncFlags::UNSAFE_ARGS));
        self.out.func.add_slot(Slot { ty: place.ty, home, flags })
    }

    fn pick_up_registers(&mut self, op: Op, args: &[Value], ty: Ty, used: &mut Registers) -> Arrival {
        let start = self.scalars.len() as u32;
        ty.for_each_scalar(0, &mut |field| {
            self.scalars.push(self.out.op_int(op, field.ty, used.next(field.ty), args))
        });
        Arrival::Registers(start)
    }

    pub(super) fn arrive(&mut self, value: Value, arrival: Arrival) {
        match arrival {
            Arrival::Registers(start) => {
                let count = self.out.ty(value).scalar_count() as usize;
                self.define(value, &Scalars::from_slice(&self.scalars[start as usize..][..count]));
            }
            Arrival::Slot(slot) => {
                let address = self.slot_address(slot);
                self.define_at(value, address);
            }
            Arrival::Outgoing(offset) => {
                let address = self.outgoing(offset);
                self.define_from(value, address);
            }
        }
    }

    pub(super) fn argument_address(&mut self, value: Value) {
        // The slots of the parameters and results come first, and all of them have one.
        debug_assert!(self.out.func.abi == Abi::Stack);
        let address = self.slot_address(SlotId(self.out.func[value].int as u32));
        self.out.func.replace(value, address);
    }

    fn outgoing(&mut self, offset: u32) -> Value {
        self.out.op_int(Op::OutgoingAddr, Ty::PTR, offset.into(), &[])
    }

    pub(super) fn call(&mut self, call: Value) {
        let inst = self.out.func[call];
        let info = CallInfo::unpack(inst.int);
        let operands = Scalars::from_slice(self.out.func.args(call));
        let (target, args) = operands.split_at(usize::from(inst.op != Op::Call));
        let abi = if info.flags.contains(CallFlags::STACK_ABI) { Abi::Stack } else { Abi::Internal };
        let params = args.iter().map(|&arg| self.out.ty(arg));
        let results = inst.ty.fields().iter().map(|field| field.ty);
        let convention = Convention::new(params, results, abi, self.context.registers);

        let mut registers: Scalars = target.iter().map(|&target| self.scalar(target)).collect();
        let mut op = inst.op;
        if op == Op::CallInterface {
            let entry = self.out.offset(registers[0], ITAB_METHODS_OFFSET + 8 * u64::from(info.operand));
            (op, registers[0]) = (Op::CallIndirect, self.out.load(Ty::I64, entry));
        }
        for (&arg, place) in args.iter().zip(&convention.params) {
            if place.in_registers {
                self.push_scalars(arg, &mut registers);
            } else if place.ty.size() > 0 {
                let address = self.outgoing(place.offset);
                self.store(address, arg, Sym::NONE);
            }
        }
        let info = CallInfo { flags: info.flags, operand: convention.area_size };
        let low = self.out.inst(op, Ty::VOID, info.pack(), inst.sym, &registers);

        self.call_results.clear();
        let mut used = Registers::default();
        for result in &convention.results {
            let arrival = if result.in_registers {
                self.pick_up_registers(Op::Result, &[low], result.ty, &mut used)
            } else {
                Arrival::Outgoing(result.offset)
            };
            self.call_results.push(arrival);
        }
    }

    /// Calls a routine whose arguments are a word each, at most.
    pub(super) fn call_runtime(&mut self, routine: Name, flags: CallFlags, args: &[Value]) -> Value {
        let info = CallInfo { flags: flags | CallFlags::KNOWN_EFFECTS, operand: 8 * args.len() as u32 };
        self.out.inst(Op::Call, Ty::VOID, info.pack(), Sym::named(routine, Abi::Internal), args)
    }

    pub(super) fn return_values(&mut self, terminator: Value) {
        let mut registers = Scalars::new();
        for index in 0..self.result_slots.len() {
            let result = self.out.func.arg(terminator, index);
            let Some(slot) = self.result_slots[index] else {
                self.push_scalars(result, &mut registers);
                continue;
            };
            if self.out.ty(result).size() > 0 {
                let is_pinned = self.out.func[slot].flags.contains(SlotFlags::PINNED);
                let address = if is_pinned { self.slot_address(slot) } else { self.define_slot(slot) };
                self.store(address, result, Sym::NONE);
            }
        }
        self.out.op(Op::Return, Ty::VOID, &registers);
    }
}
