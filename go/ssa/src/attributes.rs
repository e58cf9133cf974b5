//! What some operations pack into an instruction's `int`.

use crate::Ty;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct AllocFlags: u32 {
        /// A declared variable rather than an implicit object; these may be larger and stay in the frame.
        const DECLARED = 1;
        /// A buffer that is worth having only in the frame: its address is nil if it would escape.
        const OPTIONAL = 1 << 1;
        /// Need not be zeroed in the frame: it has no pointers, or the next store fills all of it.
        const UNINITIALIZED = 1 << 2;
        /// Recovery or the runtime's defer code reads it. It is in the entry block and never escapes.
        const PINNED = 1 << 3;
        /// Pinned: the byte that says which open-coded defers are active.
        const DEFER_BITS = 1 << 4;
        /// Pinned: the array of the open-coded defers' closures.
        const DEFER_SLOTS = 1 << 5;
        /// May be in the heap even in the runtime's packages: `new`, a literal, a `go` wrapper.
        const MAY_ESCAPE = 1 << 6;
    }
}

/// The `int` of [`crate::Op::Alloc`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub ty: Ty,
    pub flags: AllocFlags,
}

impl Allocation {
    #[inline]
    pub fn pack(self) -> i64 {
        i64::from(self.flags.bits()) << 32 | i64::from(self.ty.0)
    }

    #[inline]
    pub fn unpack(int: i64) -> Self {
        Self { ty: Ty(int as u32), flags: AllocFlags::from_bits_retain((int >> 32) as u32) }
    }
}

/// The `int` of [`crate::Op::Box`]: the runtime has shortcuts for real strings and slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoxKind {
    Plain,
    String,
    Slice,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct CallFlags: u8 {
        /// The callee takes its arguments on the stack (`ABI0`).
        const STACK_ABI = 1;
        /// Escape analysis believes [`CallInfo::effects`] and the callee is not inlined: a call that
        /// the compiler added, or one of a function without a body.
        const KNOWN_EFFECTS = 1 << 1;
        const NO_INLINE = 1 << 2;
        /// Returns new zeroed memory.
        const ALLOCATES = 1 << 3;
        /// The call of `deferreturn` at which a recovered panic resumes.
        const RECOVERY = 1 << 4;
        /// Writes no memory that the caller can see, like a hash or a comparison.
        const READ_ONLY = 1 << 5;
        /// With `KNOWN_EFFECTS`: every argument escapes.
        const ARGS_ESCAPE = 1 << 6;
    }
}

bitflags::bitflags! {
    /// What a call with known effects does with one argument.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ArgEffects: u8 {
        const ESCAPES = 1;
        /// The pointers in what it points at escape.
        const CONTENTS_ESCAPE = 1 << 1;
        /// A result may be this pointer.
        const TO_RESULT = 1 << 2;
        /// A result may be a pointer read through this one.
        const CONTENTS_TO_RESULT = 1 << 3;
    }
}

/// The `int` of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallInfo {
    pub flags: CallFlags,
    /// Of a low call: the size of the argument area, spill slots included. Of `CallInterface`: the
    /// method's index. Of a high call with known effects: four bits for each of the first 8 arguments.
    pub operand: u32,
}

impl CallInfo {
    /// A call that does this with its first arguments, and lets none of the others escape.
    pub fn with_effects(effects: &[ArgEffects]) -> Self {
        debug_assert!(effects.len() <= 8);
        let operand = effects.iter().rev().fold(0, |bits, effect| bits << 4 | u32::from(effect.bits()));
        Self { flags: CallFlags::KNOWN_EFFECTS, operand }
    }

    /// What a call with known effects does with argument `index`.
    #[inline]
    pub fn effects(self, index: usize) -> ArgEffects {
        if self.flags.contains(CallFlags::ARGS_ESCAPE) {
            return ArgEffects::ESCAPES;
        }
        ArgEffects::from_bits_truncate(self.operand.unbounded_shr(4 * index as u32) as u8)
    }

    #[inline]
    pub fn pack(self) -> i64 {
        i64::from(self.flags.bits()) << 32 | i64::from(self.operand)
    }

    #[inline]
    pub fn unpack(int: i64) -> Self {
        Self { flags: CallFlags::from_bits_retain((int >> 32) as u8), operand: int as u32 }
    }
}

/// The `int` of [`crate::Op::CheckBounds`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The runtime's `BoundsErrorCode`.
    pub code: u8,
    /// Whether `x` has a signed type, for the message.
    pub signed: bool,
}

impl Bounds {
    /// The code of `s[x]`.
    pub const INDEX: u8 = 0;
    /// The packed form of a check that a slice's length is within its capacity. It cannot fail, and is
    /// there to tell the optimizer so.
    pub const LENGTH_WITHIN_CAPACITY: i64 = 1 << 16 | 2 << 1;

    /// Whether the check is `x < y` rather than `x <= y`. Both are unsigned, and `y` is not negative.
    #[inline]
    pub fn is_strict(self) -> bool {
        self.code == Self::INDEX
    }

    #[inline]
    pub fn pack(self) -> i64 {
        i64::from(self.code) << 1 | i64::from(self.signed)
    }

    #[inline]
    pub fn unpack(int: i64) -> Self {
        Self { code: (int >> 1) as u8, signed: int & 1 != 0 }
    }
}
