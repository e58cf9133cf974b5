//! The entries of a body's table: a type and a note for each node, in eight bytes.

use gust_syntax::NodeId;

use crate::{Builtin, LocalId, ObjId, TypeId};

const TAG_BITS: u32 = 4;

/// What is known of a node besides its type; [`crate::Meaning`] is the public form. A plain number is
/// an index into one of the body's lists, or that of a field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Note {
    Value,
    /// An error was reported.
    Failed,
    CommaOk,
    Type,
    Nil,
    Blank,
    /// One of [`Note::SMALL_INTS`].
    SmallInt(i32),
    Constant(u32),
    Builtin(Builtin),
    Local(LocalId),
    Declares(LocalId),
    Object(ObjId),
    Instance(u32),
    /// A field that is not promoted.
    Field(u32),
    Selection(u32),
    FieldKey(u32),
    Target(NodeId),
}

impl Note {
    /// The constants that need no place in a list.
    pub const SMALL_INTS: std::ops::Range<i64> = -(1 << 27)..1 << 27;
    /// Every index must be below this, so it is also the most nodes that a file can have.
    pub const MAX_INDEX: usize = 1 << (u32::BITS - TAG_BITS);
    const PLAIN: [Self; 6] = [Self::Value, Self::Failed, Self::CommaOk, Self::Type, Self::Nil, Self::Blank];

    #[inline]
    fn pack(self) -> u32 {
        let (tag, number) = match self {
            Self::Value => (0, 0),
            Self::Failed => (0, 1),
            Self::CommaOk => (0, 2),
            Self::Type => (0, 3),
            Self::Nil => (0, 4),
            Self::Blank => (0, 5),
            Self::SmallInt(value) => (1, value.cast_unsigned()),
            Self::Constant(index) => (2, index),
            Self::Builtin(builtin) => (3, builtin as u32),
            Self::Local(local) => (4, local.0),
            Self::Declares(local) => (5, local.0),
            Self::Object(obj) => (6, obj.0),
            Self::Instance(index) => (7, index),
            Self::Field(index) => (8, index),
            Self::Selection(index) => (9, index),
            Self::FieldKey(index) => (10, index),
            Self::Target(node) => (11, node.index() as u32),
        };
        number << TAG_BITS | tag
    }

    #[inline]
    fn unpack(bits: u32) -> Self {
        let number = bits >> TAG_BITS;
        match bits % (1 << TAG_BITS) {
            0 => Self::PLAIN[number as usize],
            1 => Self::SmallInt(bits.cast_signed() >> TAG_BITS),
            2 => Self::Constant(number),
            3 => Self::Builtin(Builtin::ALL[number as usize]),
            4 => Self::Local(LocalId(number)),
            5 => Self::Declares(LocalId(number)),
            6 => Self::Object(ObjId(number)),
            7 => Self::Instance(number),
            8 => Self::Field(number),
            9 => Self::Selection(number),
            10 => Self::FieldKey(number),
            _ => Self::Target(NodeId::new(number as usize)),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub ty: TypeId,
    note: u32,
}

impl Entry {
    /// The entry of a node that has not been checked.
    pub const BLANK: Self = Self { ty: TypeId::INVALID, note: 0 };

    #[inline]
    pub fn note(self) -> Note {
        Note::unpack(self.note)
    }

    #[inline]
    pub fn set_note(&mut self, note: Note) {
        self.note = note.pack();
        debug_assert_eq!(self.note(), note);
    }
}
