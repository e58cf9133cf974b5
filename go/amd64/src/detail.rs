//! What the emitter needs to know about an instruction, beyond its registers.

use gust_object::Sym;
use gust_ssa::SlotId;

use crate::ops::Op;

/// What an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// A register operand. It follows the other operands, and the index follows it.
    Operand,
    Symbol(Sym),
    Slot(SlotId),
    /// The argument area of a call.
    Outgoing,
    /// The argument area of the caller.
    Incoming,
    /// The running goroutine.
    Goroutine,
}

/// A memory operand, without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    /// The logarithm of the scale, if there is an index.
    pub scale: Option<u8>,
    pub displacement: i32,
}

impl Address {
    pub const PLAIN: Self = Self { base: Base::Operand, scale: None, displacement: 0 };
}

/// An instruction.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    pub op: Op,
    /// In bytes.
    pub width: u8,
    /// It stands in for a nil check, so it must fault before anything else happens.
    pub checks_nil: bool,
    pub address: Address,
    pub sym: Sym,
    pub int: i64,
}

impl Detail {
    #[inline]
    pub fn new(op: Op, width: u8, int: i64) -> Self {
        Self { op, width, checks_nil: false, address: Address::PLAIN, sym: Sym::NONE, int }
    }
}

/// Condition codes, as the hardware numbers them. Flipping the lowest bit negates one.
pub mod cond {
    pub const BELOW: i64 = 2;
    pub const ABOVE_EQUAL: i64 = 3;
    pub const EQUAL: i64 = 4;
    pub const NOT_EQUAL: i64 = 5;
    pub const BELOW_EQUAL: i64 = 6;
    pub const ABOVE: i64 = 7;
    pub const SIGN: i64 = 8;
    pub const PARITY: i64 = 10;
    pub const LESS: i64 = 12;
    pub const GREATER_EQUAL: i64 = 13;
    pub const LESS_EQUAL: i64 = 14;
    pub const GREATER: i64 = 15;
    /// Equal and ordered, which takes two branches.
    pub const FLOAT_EQUAL: i64 = 16;
    pub const FLOAT_NOT_EQUAL: i64 = 17;
}
