//! Sizes at which the runtime or Go's compiler changes its ways.

/// The size of a pointer.
pub const WORD: u64 = 8;
/// The number of key and element pairs in a map's group.
pub const MAP_GROUP_SLOTS: u64 = 8;
/// A larger key or element is stored in a map by pointer.
pub const MAP_MAX_INLINE_BYTES: u64 = 128;
/// The size of `runtime.zeroVal`.
pub const ZERO_VALUE_BYTES: u64 = 1024;
/// A descriptor holds the pointer mask of at most this many bytes of a value.
pub const MAX_MASKED_BYTES: u64 = 16_384 * WORD;
/// No type may be this large.
pub const MAX_TYPE_BYTES: u64 = 1 << 50;
/// No variable outside the heap may be larger.
pub const MAX_SYMBOL_BYTES: u64 = 2_000_000_000;
/// The most that a function may cost and still be inlined.
pub const INLINE_BUDGET: u32 = 80;
