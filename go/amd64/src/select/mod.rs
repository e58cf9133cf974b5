//! Instruction selection.
//!
//! Blocks and their instructions are visited backward, so every use of a value is seen before its
//! definition. A value gets a [`VReg`] when something selected needs it in a register. One that has
//! none by the time it is reached was folded into all its users, and costs nothing.

mod addresses;
mod barriers;
mod calls;
mod flags;
mod host;
mod wide;

use gust_codegen::{Code, Inst, Kind, Operand, Origin, Span, VReg, ValueInfo, refill};
use gust_object::Sym;
use gust_ssa::{Func, Line, Op as SsaOp, OpFlags, SlotId, Ty, Value};

use crate::Options;
use crate::detail::{Address, Base, Detail};
use crate::ops::{self, Form, Op};
use crate::registers::{self, GENERAL, VECTOR};
use addresses::Operands;

/// What selection knows about an SSA value.
#[derive(Clone, Copy)]
struct Facts {
    vreg: VReg,
    uses: u32,
    block: u32,
    /// The number of effects, and of calls, up to it. Each block starts with a step in both.
    effects: u32,
    calls: u32,
}

/// The result of selection beside the [`Code`], and its buffers.
#[derive(Default)]
pub struct Selection {
    /// Indexed by [`Inst::detail`].
    pub details: Vec<Detail>,
    pub uses_context: bool,
    pub calls_indirectly: bool,
    pub has_calls: bool,
    pub has_barriers: bool,
    facts: Vec<Facts>,
    /// The instructions between here and the next effect that would fault on a nil base, with that base.
    probes: Vec<(VReg, u32)>,
    /// For each block of the source, its position among the predecessors of the current one.
    pred_positions: Vec<u32>,
}

pub(crate) struct Selector<'a> {
    func: &'a Func,
    options: &'a Options,
    code: &'a mut Code,
    out: &'a mut Selection,
    /// The instruction being selected, and its line.
    root: Value,
    line: Line,
    /// The address being folded.
    operands: Operands,
    /// The condition that the last condition rule left to test.
    condition: i64,
    /// Whether the condition being matched is computed more than once, so that it must take in no load.
    is_repeated: bool,
    /// A wide addition whose carry the next one takes from the flags.
    carries_in_flags: Option<Value>,
}

/// Fills `code` and `out` for `func`.
pub fn select(func: &Func, options: &Options, code: &mut Code, out: &mut Selection) {
    code.clear();
    code.graph.build(func);
    out.details.clear();
    out.details.push(Detail::new(Op::NONE, 8, 0));
    (out.uses_context, out.calls_indirectly, out.has_calls, out.has_barriers) = (false, false, false, false);
    let mut selector = Selector {
        func,
        options,
        code,
        out,
        root: Value(0),
        line: func.start(),
        operands: Operands::new(Value(0)),
        condition: 0,
        is_repeated: false,
        carries_in_flags: None,
    };
    selector.survey();
    for block in (0..selector.code.graph.blocks.len()).rev() {
        selector.select_block(block);
    }
    code.insts.reverse();
    let count = code.insts.len() as u32;
    for block in &mut code.graph.blocks {
        block.insts = Span { start: count - block.insts.end, end: count - block.insts.start };
    }
    flags::drop_repeated_comparisons(code, &out.details);
}

/// The detail of every instruction that has no code.
const NO_CODE: u32 = 0;

impl Selector<'_> {
    fn survey(&mut self) {
        let func = self.func;
        let unseen = Facts { vreg: VReg::NONE, uses: 0, block: u32::MAX, effects: 0, calls: 0 };
        refill(&mut self.out.facts, func.insts.len(), unseen);
        refill(&mut self.out.pred_positions, func.blocks.len(), 0);
        let (mut effects, mut calls) = (0, 0);
        for (index, block) in self.code.graph.blocks.iter().enumerate() {
            (effects, calls) = (effects + 1, calls + 1);
            for &value in &func[block.source].insts {
                let facts = &mut self.out.facts[value.index()];
                (facts.block, facts.effects, facts.calls) = (index as u32, effects, calls);
                let flags = func[value].op.info().flags;
                effects += u32::from(flags.contains(OpFlags::EFFECT));
                calls += u32::from(flags.contains(OpFlags::CALL));
                func.args(value).iter().for_each(|arg| self.out.facts[arg.index()].uses += 1);
            }
        }
        // What comes around a back edge is reached before the phi that needs it.
        for block in 0..self.code.graph.blocks.len() {
            if self.code.graph.incoming(block).any(|edge| edge.from as usize >= block) {
                for phi in self.phis(block) {
                    func.args(phi).iter().for_each(|&input| _ = self.vreg(input));
                }
            }
        }
    }

    fn select_block(&mut self, block: usize) {
        let start = self.code.insts.len();
        let insts = &self.func[self.code.graph.blocks[block].source].insts;
        self.out.probes.clear();
        for (position, &value) in insts.iter().enumerate().rev() {
            let inst = &self.func[value];
            let has_results =
                matches!(inst.op, SsaOp::AddCarry | SsaOp::SubBorrow | SsaOp::MulWide | SsaOp::DivWide);
            if !self.is_needed(value) && !inst.op.is(OpFlags::EFFECT) && !has_results {
                continue;
            }
            (self.root, self.line) = (value, inst.line);
            let first = self.code.insts.len();
            match inst.op {
                SsaOp::Phi | SsaOp::Param | SsaOp::Context | SsaOp::Result => {}
                SsaOp::Call | SsaOp::CallClosure | SsaOp::CallIndirect => {
                    self.select_call(&insts[position + 1..])
                }
                SsaOp::Return => self.select_return(),
                SsaOp::SlotDef => {
                    let inst = Inst::new(Kind::SlotDef, Span::default(), NO_CODE, self.line);
                    self.code.insts.push(Inst { slot: Some(SlotId(self.func[value].int as u32)), ..inst });
                }
                _ if has_results => self.select_wide(&insts[..position], &insts[position + 1..]),
                _ if self.is_needed(value) && self.is_constant(value) => {}
                op => assert!(
                    host::instruction(self, value).is_some(),
                    "no rule selects {op:?} of {:?}",
                    inst.ty
                ),
            }
            self.code.insts[first..].reverse();
            self.note_probes(first);
        }
        if self.out.has_barriers {
            self.gather_for_barriers(start);
        }
        if block == 0 {
            self.select_parameters(insts);
        }
        self.select_phis(block);
        self.code.graph.blocks[block].insts = Span::new(start, self.code.insts.len());
    }

    fn select_phis(&mut self, block: usize) {
        let mut phis = self.phis(block).peekable();
        if phis.peek().is_none() {
            return;
        }
        for (position, pred) in self.func[self.code.graph.blocks[block].source].preds.iter().enumerate() {
            self.out.pred_positions[pred.index()] = position as u32;
        }
        for phi in phis {
            // An input of another phi of this block may be needed although nothing has asked yet.
            let result = Operand::new(self.vreg(phi), class_of(self.func[phi].ty));
            let start = self.code.operands.len();
            for rank in 0..self.code.graph.incoming_ids(block).len() {
                let graph = &self.code.graph;
                let pred =
                    graph.blocks[graph.edges[graph.incoming_ids(block)[rank] as usize].from as usize].source;
                let input = self.vreg(self.func.arg(phi, self.out.pred_positions[pred.index()] as usize));
                self.code.operands.push(Operand::new(input, result.allowed));
            }
            let operands = Span::new(start, self.code.operands.len());
            self.code
                .insts
                .push(Inst { result, ..Inst::new(Kind::Phi, operands, NO_CODE, self.func[phi].line) });
            self.code.graph.blocks[block].phi_count += 1;
        }
    }

    #[inline]
    fn is_needed(&self, value: Value) -> bool {
        self.out.facts[value.index()].vreg != VReg::NONE
    }

    #[inline]
    fn is_constant(&self, value: Value) -> bool {
        matches!(self.code.values[self.out.facts[value.index()].vreg.index()].origin, Origin::Constant { .. })
    }

    /// The register of a value, which is from now on needed. Values past the function's own are temporaries.
    #[inline]
    fn vreg(&mut self, value: Value) -> VReg {
        match self.out.facts.get(value.index()) {
            None => VReg::new(value.index() - self.out.facts.len()),
            Some(facts) if facts.vreg != VReg::NONE => facts.vreg,
            Some(_) => self.first_need(value),
        }
    }

    fn first_need(&mut self, mut value: Value) -> VReg {
        while self.is_alias(value) {
            value = self.func.arg(value, 0);
        }
        if !self.is_needed(value) {
            let ty = self.func[value].ty;
            let origin = self.recipe(value).map_or(Origin::Computed, |detail| self.constant_origin(detail));
            let info = ValueInfo { class: class_of(ty), is_pointer: ty == Ty::PTR, origin };
            self.out.facts[value.index()].vreg = self.code.add_value(info);
        }
        self.out.facts[value.index()].vreg
    }

    /// Whether a value is its operand's register as it stands.
    #[inline]
    fn is_alias(&self, value: Value) -> bool {
        match self.func[value].op {
            SsaOp::Copy | SsaOp::Truncate => true,
            SsaOp::ZeroExtend => self.has_clear_upper_bits(self.func.arg(value, 0)),
            _ => false,
        }
    }

    /// Whether every rule for `value` leaves zeros above its width.
    fn has_clear_upper_bits(&self, value: Value) -> bool {
        use SsaOp::*;
        let inst = &self.func[value];
        let by_constant = || self.func.constant(self.func.arg(value, 1));
        match inst.op {
            Load | AtomicLoad => true,
            Add | Sub | Mul | And | Or | Xor | Neg | Complement | ByteSwap if inst.ty == Ty::I32 => true,
            Shl | Shr | ShrU | RotateLeft if inst.ty == Ty::I32 => {
                by_constant().is_some_and(|count| count & 31 != 0)
            }
            And => by_constant().is_some_and(|mask| mask >= 0),
            _ => false,
        }
    }

    /// The one instruction that computes `value` from nothing, if there is one.
    fn recipe(&self, value: Value) -> Option<Detail> {
        let (base, offset) = self.func.split_address(value);
        let inst = &self.func[base];
        let (base, offset) = match inst.op {
            SsaOp::Const if base == value => {
                let op = if inst.ty.is_float() { Op::MOVSconst } else { Op::MOVconst };
                return Some(Detail::new(op, inst.ty.size() as u8, inst.int));
            }
            SsaOp::Addr => (Base::Symbol(inst.sym), offset.wrapping_add(inst.int)),
            SsaOp::OutgoingAddr => (Base::Outgoing, offset.wrapping_add(inst.int)),
            SsaOp::SlotAddr => (Base::Slot(SlotId(inst.int as u32)), offset),
            _ => return None,
        };
        let is_near = addresses::is_displacement(offset) || self.func[value].op != SsaOp::Offset;
        let address = Address { base, scale: None, displacement: offset as i32 };
        is_near.then_some(Detail { address, ..Detail::new(Op::LEA, 8, 0) })
    }

    fn constant_origin(&mut self, detail: Detail) -> Origin {
        let slot = if let Base::Slot(slot) = detail.address.base { Some(slot) } else { None };
        Origin::Constant { detail: self.add_detail(detail), slot }
    }

    #[inline]
    fn add_detail(&mut self, detail: Detail) -> u32 {
        self.out.details.push(detail);
        self.out.details.len() as u32 - 1
    }

    /// A value that exists only in the machine code.
    fn temporary(&mut self, letter: u8, origin: Origin) -> Value {
        let class = if letter == b'x' { VECTOR } else { GENERAL };
        let vreg = self.code.add_value(ValueInfo { class, is_pointer: false, origin });
        Value::new(self.out.facts.len() + vreg.index())
    }

    /// Appends an instruction. If it takes an address, that is the last of `args`.
    #[inline]
    fn push(&mut self, op: Op, ty: Ty, int: i64, sym: Sym, args: &[Value], result: Option<Value>) {
        let detail = Detail { sym, ..Detail::new(op, width_of(ty), int) };
        match (op.info().operands.last(), args) {
            (Some(b'm'), [values @ .., pointer]) => {
                let address = self.fold_address(*pointer);
                self.push_at(detail, values, Some(address), result);
            }
            _ => self.push_at(detail, args, None, result),
        }
    }

    /// Appends an instruction whose address, if it has one, is already folded.
    fn push_at(
        &mut self,
        mut detail: Detail,
        args: &[Value],
        address: Option<Operands>,
        result: Option<Value>,
    ) {
        let info = detail.op.info();
        let clobbers = registers::clobbers(detail.op);
        let start = self.code.operands.len();
        for (&arg, &letter) in args.iter().zip(info.operands) {
            let operand = Operand::new(self.vreg(arg), registers::of_letter(letter));
            self.code.operands.push(operand);
        }
        if let Some(operands) = address {
            detail.address = operands.address;
            for value in operands.registers() {
                let operand = Operand::new(self.vreg(value), GENERAL - clobbers);
                self.code.operands.push(operand);
            }
        }
        let is_tied = matches!(info.form, Form::Update | Form::InPlace(_)) || info.is(ops::TIED);
        let (kind, reusable) = match detail.op {
            Op::ADD | Op::ADDconst | Op::MOV => (Kind::Plain, u8::MAX),
            _ if is_tied => (Kind::Tied, if info.is(ops::COMMUTES) { 0b11 } else { 0b01 }),
            _ if info.is(ops::BORROWS) => (Kind::Borrows, 0),
            _ => (Kind::Plain, if info.is(ops::EARLY) { 0 } else { u8::MAX }),
        };
        let mut inst =
            Inst::new(kind, Span::new(start, self.code.operands.len()), self.add_detail(detail), self.line);
        (inst.reusable, inst.clobbers) = (reusable, clobbers);
        if let Base::Slot(slot) = detail.address.base {
            inst.slot = Some(slot);
            inst.exposes_slot = detail.op == Op::LEA;
        }
        if let Some(letter) = info.result {
            let result = result.unwrap_or_else(|| self.temporary(letter, Origin::Computed));
            inst.result = Operand::new(self.vreg(result), registers::of_letter(letter));
        }
        self.out.has_barriers |= matches!(detail.op, Op::BARRIER | Op::BARRIERnil);
        self.code.insts.push(inst);
    }
}

impl<'a> Selector<'a> {
    fn phis(&self, block: usize) -> impl Iterator<Item = Value> + use<'a> {
        let func = self.func;
        // A phi that was simplified in place may still stand among the others.
        let is_early = move |value: &Value| {
            matches!(func[*value].op, SsaOp::Phi | SsaOp::Copy | SsaOp::Nop | SsaOp::Const)
        };
        let early = func[self.code.graph.blocks[block].source].insts.iter().copied().take_while(is_early);
        early.filter(move |&value| func[value].op == SsaOp::Phi)
    }
}

#[inline]
fn class_of(ty: Ty) -> gust_codegen::RegSet {
    if ty.is_float() { VECTOR } else { GENERAL }
}

#[inline]
fn width_of(ty: Ty) -> u8 {
    if ty == Ty::VOID { 8 } else { ty.size() as u8 }
}
