//! References to symbols.

use std::fmt;

use gust_base::Name;

/// A calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Abi {
    /// Arguments in registers: Go's `ABIInternal`.
    Internal,
    /// Arguments on the stack, as assembly has them: Go's `ABI0`.
    Stack,
}

/// The identity of a symbol. It has no `Ord`, because its number depends on scheduling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sym(u32);

/// What a [`Sym`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymKind {
    /// Whatever has this link name in the program being linked. Data is named with [`Abi::Stack`],
    /// since assembly spells a reference to data and to an `ABI0` function alike.
    Named(Name, Abi),
    /// Read-only bytes without alignment, identified by their contents. They need no blob.
    Bytes(Name),
    /// An entity of the Go program, by its index in the table that `gust-symbols` keeps.
    Item(u32),
}

impl Sym {
    /// Stands in where an instruction or relocation has no symbol.
    pub const NONE: Self = Self(u32::MAX);

    /// The function with this link name and convention.
    #[inline]
    pub fn named(name: Name, abi: Abi) -> Self {
        Self(name.index() << 2 | abi as u32)
    }

    /// The variable with this link name.
    #[inline]
    pub fn data(name: Name) -> Self {
        Self::named(name, Abi::Stack)
    }

    /// Read-only data with these contents.
    #[inline]
    pub fn bytes(contents: Name) -> Self {
        Self(contents.index() << 2 | 2)
    }

    /// The symbol of an interned item.
    #[inline]
    pub fn item(index: u32) -> Self {
        Self(index << 2 | 3)
    }

    /// What this symbol stands for.
    #[inline]
    pub fn kind(self) -> SymKind {
        let index = self.0 >> 2;
        match self.0 & 3 {
            0 => SymKind::Named(Name::from_index(index), Abi::Internal),
            1 => SymKind::Named(Name::from_index(index), Abi::Stack),
            2 => SymKind::Bytes(Name::from_index(index)),
            _ => SymKind::Item(index),
        }
    }

    /// A fairly dense index, for side tables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Default for Sym {
    fn default() -> Self {
        Self::NONE
    }
}

impl fmt::Debug for Sym {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::NONE { formatter.write_str("None") } else { self.kind().fmt(formatter) }
    }
}
