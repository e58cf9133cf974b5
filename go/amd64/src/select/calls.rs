//! Parameters, calls and returns: the instructions whose registers the calling convention fixes.

use gust_codegen::{Inst, Kind, Operand, Origin, Parameter, Reg, Span};
use gust_ssa::{CallInfo, Home, Op as SsaOp, SlotId, Ty, Value};

use super::{NO_CODE, Selector};
use crate::detail::{Address, Detail};
use crate::ops::Op;
use crate::registers::{self, RDX};

impl Selector<'_> {
    /// Appends the definition of a value that something else has left in `reg`, if it is needed.
    pub(super) fn arrive(&mut self, value: Value, reg: Reg) {
        if self.is_needed(value) {
            let result = Operand::new(self.vreg(value), reg.set());
            self.code
                .insts
                .push(Inst { result, ..Inst::new(Kind::Plain, Span::default(), NO_CODE, self.line) });
        }
    }

    /// Defines the parameters ahead of everything else in the entry block.
    pub(super) fn select_parameters(&mut self, entry: &[Value]) {
        let func = self.func;
        self.line = func.start();
        for &value in entry {
            let inst = &func[value];
            if inst.op == SsaOp::Context && self.is_needed(value) {
                self.out.uses_context = true;
                self.arrive(value, RDX);
            } else if inst.op == SsaOp::Param && self.is_needed(value) {
                let (is_float, index) = (inst.ty.is_float(), inst.int as usize);
                let mut of_class =
                    func.arguments.registers.iter().filter(|param| param.ty.is_float() == is_float);
                let offset = of_class.nth(index).expect("the parameter has a register").spill_offset;
                let (reg, size, vreg) =
                    (registers::argument(is_float, index), inst.ty.size() as u8, self.vreg(value));
                self.code.values[vreg.index()].origin = Origin::Parameter { offset, size };
                self.code.parameters.push(Parameter {
                    value: vreg,
                    reg,
                    offset,
                    size,
                    is_pointer: inst.ty == Ty::PTR,
                    slot: self.slot_of(value, entry),
                });
                self.arrive(value, reg);
            }
        }
    }

    /// The slot of a parameter whose address is taken, if storing the parameter is the first thing done with it.
    fn slot_of(&self, parameter: Value, entry: &[Value]) -> Option<SlotId> {
        let func = self.func;
        if self.out.facts[parameter.index()].uses != 1 || func.slots.is_empty() || !func.variables.is_empty()
        {
            return None;
        }
        let slot_at = |address: Value| {
            let root = &func[func.address_root(address)];
            (root.op == SsaOp::SlotAddr).then_some(SlotId(root.int as u32))
        };
        let position = entry.iter().position(|&value| func.args(value).contains(&parameter))?;
        let (SsaOp::Store, &[address, _]) = (func[entry[position]].op, func.args(entry[position])) else {
            return None;
        };
        let slot = slot_at(address).filter(|&slot| {
            func[slot].ty == func[parameter].ty
                && func[slot].home == Home::Local
                && func[slot].flags.is_empty()
        })?;
        let mut earlier = entry[..position].iter().flat_map(|&value| func.args(value));
        let is_first = earlier.all(|&arg| slot_at(arg) != Some(slot));
        (is_first && self.code.parameters.iter().all(|other| other.slot != Some(slot))).then_some(slot)
    }

    pub(super) fn select_call(&mut self, following: &[Value]) {
        let (func, call) = (self.func, self.root);
        let (inst, start) = (&func[call], self.code.operands.len());
        let (op, target, displacement) = match inst.op {
            SsaOp::CallClosure => (Op::CALLthrough, Some(func.arg(call, 0)), 0),
            SsaOp::CallIndirect => self.indirect_target(func.arg(call, 0)),
            _ => (Op::CALL, None, 0),
        };
        if let Some(target) = target {
            let operand = Operand::new(self.vreg(target), RDX.set());
            self.code.operands.push(operand);
            self.out.calls_indirectly = true;
        }
        self.out.has_calls = true;
        self.code.outgoing_size = self.code.outgoing_size.max(CallInfo::unpack(inst.int).operand);
        let address = Address { displacement, ..Address::PLAIN };
        let detail = Detail { sym: inst.sym, address, ..Detail::new(op, 8, inst.int) };
        self.pass(Kind::Call, detail, start, &func.args(call)[usize::from(target.is_some())..]);
        for result in self.results(following) {
            self.arrive(result, registers::argument(func[result].ty.is_float(), func[result].int as usize));
        }
    }

    /// A method is called straight through its entry in the itab.
    fn indirect_target(&self, code: Value) -> (Op, Option<Value>, i32) {
        if self.func[code].op == SsaOp::Load
            && self.can_fold(code)
            && let (table, offset) = self.func.split_address(self.func.arg(code, 0))
            && let Ok(displacement) = i32::try_from(offset)
        {
            return (Op::CALLthrough, Some(table), displacement);
        }
        (Op::CALLindirect, Some(code), 0)
    }

    pub(super) fn select_return(&mut self) {
        self.pass(
            Kind::Return,
            Detail::new(Op::RET, 8, 0),
            self.code.operands.len(),
            self.func.args(self.root),
        );
    }

    /// Appends an instruction whose operands from `start` on end with `args` in the argument registers.
    fn pass(&mut self, kind: Kind, detail: Detail, start: usize, args: &[Value]) {
        let mut counts = [0; 2];
        for &arg in args {
            let is_float = self.func[arg].ty.is_float();
            let operand = Operand::new(
                self.vreg(arg),
                registers::argument(is_float, counts[usize::from(is_float)]).set(),
            );
            counts[usize::from(is_float)] += 1;
            self.code.operands.push(operand);
        }
        let inst =
            Inst::new(kind, Span::new(start, self.code.operands.len()), self.add_detail(detail), self.line);
        self.code.insts.push(inst);
    }
}

impl<'a> Selector<'a> {
    /// The root's results, which are at the start of the instructions that follow it.
    pub(super) fn results<'b>(&self, following: &'b [Value]) -> impl Iterator<Item = Value> + use<'a, 'b> {
        let func = self.func;
        let is_among = move |value: &Value| {
            matches!(func[*value].op, SsaOp::Result | SsaOp::Nop | SsaOp::Copy | SsaOp::Const)
        };
        following.iter().copied().take_while(is_among).filter(move |&value| func[value].op == SsaOp::Result)
    }
}
