//! The table of encodings, by Intel's names.

use crate::Class;

/// Has the `W` bit.
pub(crate) const WIDE: u8 = 1;
/// Has the prefix that selects 16-bit operands.
pub(crate) const NARROW: u8 = 1 << 1;
pub(crate) const TWO_BYTE_OPCODE: u8 = 1 << 2;
pub(crate) const MASK: u8 = 1 << 3;
pub(crate) const NEEDS_MASK: u8 = 1 << 4;
pub(crate) const ZEROING: u8 = 1 << 5;
pub(crate) const ROUNDING: u8 = 1 << 6;
pub(crate) const SAE: u8 = 1 << 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Legacy,
    Vex,
    Evex,
}

/// The part of an instruction that holds a register's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Reg,
    Rm,
    Opcode,
    Vvvv,
    /// The top half of a trailing byte.
    Immediate,
}

/// What a form takes as one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Register(Class, Field),
    /// This register, which the opcode implies.
    Fixed(Class, u8),
    Quad(Class),
    RegisterOrMemory(Class),
    Memory,
    /// An address whose index is a vector register of this class.
    VectorMemory(Class),
    /// An immediate of this many bytes. Of none, it is the constant 1.
    Immediate(u8),
    SignedByte,
}

/// One encoding of an instruction.
#[derive(Debug)]
pub(crate) struct Form {
    /// In Intel's order, destination first.
    pub slots: &'static [Slot],
    pub encoding: Encoding,
    /// The mandatory prefix and the opcode map, numbered as in VEX.
    pub prefix: u8,
    pub map: u8,
    pub opcode: u16,
    /// What stands in the `reg` field if no operand does.
    pub extension: u8,
    /// The vector length, numbered as in EVEX.
    pub length: u8,
    pub traits: u8,
    /// The width in bits of the first and of the second general operand.
    pub width: u8,
    pub source_width: u8,
    /// The size of a scalar in memory.
    pub memory_bytes: u8,
    /// What EVEX multiplies a one-byte displacement by, without and with broadcast. The latter is 0
    /// if the form cannot broadcast.
    pub scale: u8,
    pub broadcast_scale: u8,
}

impl Form {
    pub fn has(&self, traits: u8) -> bool {
        self.traits & traits != 0
    }
}

/// Sorted by name; each instruction's forms are in order of preference.
#[allow(clippy::identity_op, reason = "generated")]
static INSTRUCTIONS: &[(&str, &[Form])] = include!(concat!(env!("OUT_DIR"), "/forms.rs"));

/// The forms of the instruction that Intel calls `name`.
pub(crate) fn forms_of(name: &str) -> Option<&'static [Form]> {
    INSTRUCTIONS.binary_search_by_key(&name, |&(name, _)| name).ok().map(|index| INSTRUCTIONS[index].1)
}
