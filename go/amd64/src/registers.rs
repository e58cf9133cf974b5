//! The registers, numbered as the hardware does, with the vector ones from 16.

use gust_codegen::{Reg, RegSet};

use crate::ops::Op;

pub const RAX: Reg = Reg(0);
pub const RCX: Reg = Reg(1);
pub const RDX: Reg = Reg(2);
pub const RBX: Reg = Reg(3);
pub const RSP: Reg = Reg(4);
pub const RBP: Reg = Reg(5);
pub const RSI: Reg = Reg(6);
pub const RDI: Reg = Reg(7);
pub const R11: Reg = Reg(11);
/// Free on entry and at calls.
pub const R12: Reg = Reg(12);
/// Holds the running goroutine.
pub const G: Reg = Reg(14);
pub const X0: Reg = Reg(16);
pub const X14: Reg = Reg(30);
/// Always zero.
pub const ZERO: Reg = Reg(31);

pub const GENERAL: RegSet = RegSet(0xffff & !(RSP.set().0 | RBP.set().0 | G.set().0));
pub const VECTOR: RegSet = RegSet(0x7fff << 16);

pub const INTEGER_ARGUMENTS: [Reg; 9] = [RAX, RBX, RCX, RDI, RSI, Reg(8), Reg(9), Reg(10), R11];

/// The register of the argument or result with this index among the integer or the float ones.
#[inline]
pub fn argument(is_float: bool, index: usize) -> Reg {
    if is_float { Reg(X0.0 + index as u8) } else { INTEGER_ARGUMENTS[index] }
}

/// The registers that a letter of a signature stands for.
#[inline]
pub fn of_letter(letter: u8) -> RegSet {
    match letter {
        b'r' => GENERAL,
        b'x' => VECTOR,
        b'a' => RAX.set(),
        b'c' => RCX.set(),
        b'd' => RDX.set(),
        b'S' => RSI.set(),
        b'D' => RDI.set(),
        b'q' => GENERAL - RAX.set() - RDX.set(),
        b'w' => GENERAL - R11.set(),
        _ => RegSet::EMPTY,
    }
}

/// The registers that an operation overwrites besides its result. No address of its may use them.
#[inline]
pub fn clobbers(op: Op) -> RegSet {
    match op {
        Op::MULHIGH | Op::MULHIGHU | Op::DIV | Op::REM | Op::DIVU | Op::REMU | Op::DIVwide => {
            RAX.set() | RDX.set()
        }
        Op::FETCHAND | Op::FETCHOR => RAX.set() | RDX.set(),
        Op::CMPXCHG => RAX.set(),
        Op::BARRIER | Op::BARRIERnil => R11.set() | VECTOR,
        Op::CLEARlarge => RDI.set() | RCX.set() | RAX.set(),
        Op::MOVElarge => RDI.set() | RSI.set() | RCX.set() | X14.set(),
        Op::JMPtable => R11.set(),
        _ => RegSet::EMPTY,
    }
}
