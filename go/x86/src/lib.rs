//! Encodes any amd64 instruction from its Plan 9 name and operands.
//!
//! The forms of each instruction come from `iced-x86` at build time. This crate knows how Plan 9
//! spells them, picks the form that Go's assembler would, and writes the bytes. Jumps to labels are
//! the caller's, since their size depends on the layout.

mod encode;
mod form;
mod operand;
mod select;
mod spelling;

pub use encode::push_padding;
pub use operand::{Base, Class, Memory, Modifiers, Operand, Register};
pub use spelling::{Mnemonic, condition_code};

/// Where an instruction's parts lie in the buffer that it was appended to.
#[derive(Clone, Copy, Debug)]
pub struct Encoded {
    /// The offset of its 32-bit displacement, if it has one.
    pub displacement: Option<usize>,
}

/// Appends an instruction whose operands are in Plan 9 order, or says why there is no such instruction.
pub fn encode(
    mnemonic: &Mnemonic,
    modifiers: Modifiers,
    operands: &[Operand],
    code: &mut Vec<u8>,
) -> Result<Encoded, &'static str> {
    encode::write(&select::choose(mnemonic, modifiers, operands)?, modifiers, code)
}
