//! Encodes instructions: most from the table of operations, the rest as short sequences.

use gust_codegen::{Fact, Inst, Reg};
use gust_object::RelocKind;
use gust_ssa::{CallFlags, CallInfo};

use super::{Emitter, INT3};
use crate::assembler::{Encoding, Memory, Rm};
use crate::detail::{Address, Base, Detail, cond};
use crate::ops::{self, Form, Op, Size};
use crate::registers::{G, RAX, RCX, RDI, RDX, RSI, RSP, X14, ZERO};

/// From this size on, the string instructions beat a loop.
const SMALLEST_REPEATED: i64 = 2048;
/// The bytes that one turn of a loop clears or copies.
const TURN: i64 = 64;

impl Emitter<'_> {
    /// The memory operand `address`, whose registers are the last operands of `inst`.
    #[inline]
    pub(super) fn memory(&self, inst: &Inst, address: Address) -> Rm {
        let mut last = inst.operands.len();
        let mut previous = || {
            last -= 1;
            self.reg(inst, last)
        };
        let index = address.scale.map(|scale| (previous(), scale));
        let base = (address.base == Base::Operand).then(previous);
        self.address(address, base, index)
    }

    #[inline]
    pub(super) fn address(&self, address: Address, base: Option<Reg>, index: Option<(Reg, u8)>) -> Rm {
        let (base, offset) = match address.base {
            Base::Operand => (base, 0),
            Base::Symbol(sym) => return Rm::Symbol(sym, address.displacement),
            Base::Slot(slot) => (Some(RSP), self.stack_offset(self.planner.frame.slot_offset(slot))),
            Base::Outgoing => (Some(RSP), 0),
            Base::Incoming => (Some(RSP), self.stack_offset(0)),
            Base::Goroutine => (Some(G), 0),
        };
        Rm::Memory(Memory { base, index, displacement: address.displacement.wrapping_add(offset) })
    }

    pub(super) fn instruction(&mut self, inst: &Inst, detail: &Detail) {
        let info = detail.op.info();
        if info.form == Form::Special {
            return self.special(inst, detail);
        }
        let result = inst.result.reg;
        let last = match info.operands.last() {
            Some(b'm') => self.memory(inst, detail.address),
            _ => Rm::Reg(self.reg(inst, info.operands.len() - 1)),
        };
        let (reg, rm) = match info.form {
            Form::From | Form::Special => (result, last),
            Form::Update if info.is(ops::COMMUTES) && self.reg(inst, 1) == result => {
                (result, Rm::Reg(self.reg(inst, 0)))
            }
            Form::Update => {
                self.copy(result, self.reg(inst, 0));
                (result, last)
            }
            Form::Pair => (self.reg(inst, 0), last),
            Form::Into => (self.reg(inst, 0), Rm::Reg(result)),
            Form::On(digit) => (Reg(digit), last),
            Form::InPlace(digit) => {
                self.copy(result, self.reg(inst, 0));
                (Reg(digit), Rm::Reg(result))
            }
        };
        if info.is(ops::MERGES) && self.reg(inst, 0) != result {
            self.asm.inst(Encoding::fixed(0x0f57), result, Rm::Reg(result));
        }
        self.asm.encode(detail.op, detail.width, reg, rm, detail.int);
    }

    /// Adds a constant to a register.
    pub(super) fn add(&mut self, width: u8, reg: Reg, amount: i64) {
        match amount {
            1 | -1 => {
                self.asm.inst(Encoding::new(0xff, Size::Wide, width), Reg(u8::from(amount < 0)), Rm::Reg(reg))
            }
            _ => self.asm.encode_on(Op::ADDconstto, width.max(4), Rm::Reg(reg), amount),
        }
    }

    fn special(&mut self, inst: &Inst, detail: &Detail) {
        let Detail { op, width, int, .. } = *detail;
        let (result, encoding) = (inst.result.reg, Encoding::new(op.info().opcode, op.info().size, width));
        match op {
            Op::MOV => self.copy(result, self.reg(inst, 0)),
            Op::ADD => match (self.reg(inst, 0), self.reg(inst, 1)) {
                (first, other) | (other, first) if first == result => {
                    self.asm.encode(Op::ADDflags, width, result, Rm::Reg(other), 0)
                }
                (base, index) => {
                    let sum = Memory { base: Some(base), index: Some((index, 0)), displacement: 0 };
                    self.asm.encode(Op::LEA, width, result, Rm::Memory(sum), 0);
                }
            },
            Op::ADDconst if self.reg(inst, 0) == result => self.add(width, result, int),
            Op::ADDconst => self.asm.encode(Op::LEA, width, result, Rm::at(self.reg(inst, 0), int as i32), 0),
            Op::SHLX | Op::SHRX | Op::SARX => {
                self.asm.vex(encoding, result, self.reg(inst, 1), self.reg(inst, 0))
            }
            Op::FMA => {
                self.copy(result, self.reg(inst, 0));
                self.asm.vex(encoding, result, self.reg(inst, 1), self.reg(inst, 2));
            }
            Op::BSWAP => {
                self.copy(result, self.reg(inst, 0));
                self.asm.short(width == 8, [0x0f, 0xc8], result);
            }
            Op::SET => {
                let encoding = Encoding { is_byte: [false, true], ..Encoding::fixed(0x0f90 | int as u32) };
                self.asm.inst(encoding, Reg(0), Rm::Reg(result));
            }
            Op::CMOV => {
                let (otherwise, chosen) = (self.reg(inst, 0), self.reg(inst, 1));
                let (first, second, condition) =
                    if chosen == result { (chosen, otherwise, int ^ 1) } else { (otherwise, chosen, int) };
                self.copy(result, first);
                // Always wide, so that an operand's upper bits stay as they are.
                self.asm.inst(Encoding::wide(0x0f40 | condition as u32), result, Rm::Reg(second));
            }
            Op::DIVU | Op::REMU => {
                self.zero(RDX);
                self.asm.encode_on(Op::DIVwide, width, Rm::Reg(self.reg(inst, 1)), 0);
            }
            Op::DIV | Op::REM => self.divide(width, self.reg(inst, 1), int != 0),
            Op::FETCHAND | Op::FETCHOR => self.fetch_and_update(inst, detail),
            Op::CLEARlarge => self.clear_large(int),
            Op::MOVElarge => self.move_large(int),
            Op::BOUNDS | Op::BOUNDSload | Op::BOUNDSupto | Op::BOUNDSat => self.check_bounds(inst, detail),
            Op::TRAP => self.trap(inst, detail),
            Op::CALL | Op::CALLthrough | Op::CALLindirect => self.call(inst, detail),
            Op::RET => self.leave(|asm| asm.bytes([0xc3])),
            Op::TAILCALL => self.leave(|asm| {
                asm.bytes([0xe9]);
                asm.reloc(RelocKind::Call, detail.sym, 0);
            }),
            Op::INT3 => self.asm.bytes([INT3]),
            _ => unreachable!("{op:?} is written with its block"),
        }
    }

    fn divide(&mut self, width: u8, divisor: Reg, cannot_overflow: bool) {
        let done = self.asm.label();
        if !cannot_overflow {
            let ordinary = self.asm.label();
            self.asm.encode_on(Op::CMPconst, width, Rm::Reg(divisor), -1);
            self.asm.jump(Some(cond::NOT_EQUAL), ordinary);
            self.asm.encode_on(Op::NEG, width, Rm::Reg(RAX), 0);
            self.zero(RDX);
            self.asm.jump(None, done);
            self.asm.bind(ordinary);
        }
        // Extends the sign into RDX.
        self.asm.short(width == 8, [0x99], RAX);
        self.asm.inst(Encoding::new(0xf7, Size::Wide, width), Reg(7), Rm::Reg(divisor));
        self.asm.bind(done);
    }

    fn fetch_and_update(&mut self, inst: &Inst, detail: &Detail) {
        let target = self.memory(inst, detail.address);
        self.load_integer(detail.width, RAX, target);
        let retry = self.asm.here();
        self.copy(RDX, RAX);
        self.asm.inst(Encoding::wide(detail.op.info().opcode), RDX, Rm::Reg(self.reg(inst, 0)));
        self.asm.encode(Op::CMPXCHG, detail.width, RDX, target, 0);
        self.asm.jump(Some(cond::NOT_EQUAL), retry);
    }

    /// Clears `size` bytes at RDI, using RCX and RAX.
    pub(super) fn clear_large(&mut self, size: i64) {
        if size >= SMALLEST_REPEATED {
            self.zero(RAX);
            self.set_integer(RCX, size / 8);
            self.asm.bytes([0xf3, 0x48, 0xab]);
        }
        self.in_blocks(size, &[RDI], |this, offset| {
            this.asm.encode(Op::STORE128, 16, ZERO, Rm::at(RDI, offset), 0)
        });
    }

    /// Copies `size` bytes from RSI to RDI, using RCX and X14.
    fn move_large(&mut self, size: i64) {
        if size >= SMALLEST_REPEATED {
            self.set_integer(RCX, size / 8);
            self.asm.bytes([0xf3, 0x48, 0xa5]);
        }
        self.in_blocks(size, &[RDI, RSI], |this, offset| {
            this.asm.encode(Op::LOAD128, 16, X14, Rm::at(RSI, offset), 0);
            this.asm.encode(Op::STORE128, 16, X14, Rm::at(RDI, offset), 0);
        });
    }

    /// Handles, 16 bytes at a time, what a string instruction has not. The last block may overlap.
    fn in_blocks(&mut self, size: i64, pointers: &[Reg], block: impl Fn(&mut Self, i32)) {
        let rest = size % if size >= SMALLEST_REPEATED { 8 } else { TURN };
        if size < SMALLEST_REPEATED {
            self.set_integer(RCX, size / TURN);
            let again = self.asm.here();
            (0..TURN as i32).step_by(16).for_each(|offset| block(self, offset));
            pointers.iter().for_each(|&pointer| self.add(8, pointer, TURN));
            self.add(4, RCX, -1);
            self.asm.jump(Some(cond::NOT_EQUAL), again);
        }
        (0..rest as i32).step_by(16).for_each(|offset| block(self, offset.min(rest as i32 - 16)));
    }

    fn call(&mut self, inst: &Inst, detail: &Detail) {
        let flags = CallInfo::unpack(detail.int).flags;
        self.set_stack_map(inst.stack_map as i32);
        if flags.contains(CallFlags::RECOVERY) {
            self.mark(Fact::Recovery);
        }
        match detail.op {
            Op::CALLthrough => {
                self.asm.inst(Encoding::fixed(0xff), Reg(2), Rm::at(RDX, detail.address.displacement))
            }
            Op::CALLindirect => self.asm.inst(Encoding::fixed(0xff), Reg(2), Rm::Reg(RDX)),
            _ => self.asm.call(detail.sym),
        }
        if flags.contains(CallFlags::STACK_ABI) {
            self.restore_fixed_registers();
        }
    }
}
