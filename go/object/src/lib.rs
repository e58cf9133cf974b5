//! Compiled symbols: bytes, relocations and runtime tables.
//!
//! A [`Blob`] is self-contained. It says nothing about the program that asked for it, so it can be
//! shared between executables and cached.

mod blob;
pub mod dwarf;
mod function;
mod link_name;
mod sym;
mod table;

pub use blob::{Blob, BlobFlags, Method, MethodKey, Need, Reloc, RelocKind, Section};
pub use function::{BarrierRule, FuncInfo, InlinedCall, PcTable, Role, StackObject, Variable, keep};
pub use link_name::LinkName;
pub use sym::{Abi, Sym, SymKind};
pub use table::SymTable;

/// Appends `value` in the base-128 form that the runtime's tables use.
#[inline]
pub fn push_varint(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}
