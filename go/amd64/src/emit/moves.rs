//! The allocator's moves, and the constants that it recomputes.

use gust_base::Name;
use gust_codegen::{Move, Place, Reg, Span};
use gust_object::Sym;

use super::Emitter;
use crate::assembler::{Encoding, Rm};
use crate::ops::{self, Op};
use crate::registers::{RSP, X0};

/// How many instructions are searched for one that reads the flags before it is assumed that one does.
const FLAG_HORIZON: usize = 32;

impl Emitter<'_> {
    /// Writes the moves before the instruction at `position`, or those of an edge.
    #[inline]
    pub(super) fn moves(&mut self, moves: Span, position: Option<usize>) {
        for &Move { to, from } in &self.code.moves[moves.range()] {
            match (to, from) {
                (Place::Reg(to), Place::Reg(from)) => self.copy(to, from),
                (Place::Reg(to), Place::Constant(detail)) => self.recompute(to, detail, position),
                (Place::Reg(to), _) => {
                    let (source, size) = self.home(from);
                    self.load(size, to, source);
                }
                (_, Place::Reg(from)) => {
                    let (target, size) = self.home(to);
                    self.store(size, from, target);
                }
                _ => unreachable!("one end of a move is a register"),
            }
        }
    }

    #[inline]
    fn home(&self, place: Place) -> (Rm, u8) {
        let (offset, size) = match place {
            Place::Spill(spill) => (self.planner.frame.spill_offset(spill), 8),
            Place::Argument { offset, size } => (offset as i32, size),
            _ => unreachable!("{place:?} is not in memory"),
        };
        (Rm::at(RSP, self.stack_offset(offset)), size)
    }

    #[inline]
    pub(super) fn copy(&mut self, to: Reg, from: Reg) {
        if to != from {
            let encoding = if is_vector(to) { Encoding::fixed(0x0f28) } else { Encoding::wide(0x8b) };
            self.asm.inst(encoding, to, Rm::Reg(from));
        }
    }

    pub(super) fn load(&mut self, size: u8, to: Reg, source: Rm) {
        if is_vector(to) {
            self.asm.encode(Op::LOADS, size, to, source, 0)
        } else {
            self.load_integer(size, to, source)
        }
    }

    pub(super) fn load_integer(&mut self, size: u8, to: Reg, source: Rm) {
        let op = match size {
            1 => Op::MOVZX8load,
            2 => Op::MOVZX16load,
            _ => Op::LOAD,
        };
        self.asm.encode(op, size, to, source, 0);
    }

    pub(super) fn store(&mut self, size: u8, from: Reg, target: Rm) {
        self.asm.encode(if is_vector(from) { Op::STORES } else { Op::STORE }, size, from, target, 0);
    }

    /// Clears a register. For a general one, that changes the flags.
    pub(super) fn zero(&mut self, reg: Reg) {
        self.asm.inst(Encoding::fixed(if is_vector(reg) { 0x0f57 } else { 0x33 }), reg, Rm::Reg(reg));
    }

    /// Loads an integer, in the shortest form that keeps the flags.
    pub(super) fn set_integer(&mut self, reg: Reg, value: i64) {
        if let Ok(value) = u32::try_from(value) {
            self.asm.short(false, [0xb8], reg);
            self.asm.bytes(value.to_le_bytes());
        } else if i32::try_from(value).is_ok() {
            self.asm.encode_on(Op::STOREconst, 8, Rm::Reg(reg), value);
        } else {
            self.asm.short(true, [0xb8], reg);
            self.asm.bytes(value.to_le_bytes());
        }
    }

    fn recompute(&mut self, to: Reg, detail: u32, position: Option<usize>) {
        let detail = &self.selection.details[detail as usize];
        let bits = if detail.width == 8 { detail.int } else { i64::from(detail.int as u32) };
        match detail.op {
            Op::LEA => self.asm.encode(Op::LEA, 8, to, self.address(detail.address, None, None), 0),
            Op::MOVSconst if bits == 0 => self.zero(to),
            Op::MOVSconst => {
                let constant = Sym::bytes(Name::from_bytes(&bits.to_le_bytes()[..detail.width.into()]));
                self.load(detail.width, to, Rm::Symbol(constant, 0));
            }
            _ if bits == 0 && position.is_none_or(|position| self.are_flags_dead(position)) => self.zero(to),
            _ => self.set_integer(to, bits),
        }
    }

    fn are_flags_dead(&self, position: usize) -> bool {
        let mut coming =
            self.code.insts[position..].iter().take(FLAG_HORIZON).map(|inst| self.detail(inst).op.info());
        let decisive = coming.find(|info| info.is(ops::READS_FLAGS) || !info.is(ops::KEEPS_FLAGS));
        decisive.is_some_and(|info| !info.is(ops::READS_FLAGS))
    }
}

#[inline]
fn is_vector(reg: Reg) -> bool {
    reg.0 >= X0.0
}
