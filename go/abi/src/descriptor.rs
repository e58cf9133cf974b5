//! The constants of type descriptors, as `internal/abi` declares them.

/// The runtime's `Kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Invalid,
    Bool,
    Int,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Uintptr,
    Float32,
    Float64,
    Complex64,
    Complex128,
    Array,
    Chan,
    Func,
    Interface,
    Map,
    Pointer,
    Slice,
    String,
    Struct,
    UnsafePointer,
}

bitflags::bitflags! {
    /// The runtime's `TFlag`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct TypeFlags: u8 {
        /// A package path and a method table follow the kind's own fields.
        const UNCOMMON = 1;
        /// The stored string starts with a `*` that is not part of it, so `T` and `*T` share one.
        const EXTRA_STAR = 1 << 1;
        const NAMED = 1 << 2;
        /// Values can be compared and hashed as bytes.
        const REGULAR_MEMORY = 1 << 3;
        /// The runtime builds the pointer mask when it first needs it.
        const MASK_ON_DEMAND = 1 << 4;
        const DIRECT_IN_INTERFACE = 1 << 5;
    }
}

bitflags::bitflags! {
    /// The first byte of an encoded name.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct NameFlags: u8 {
        const EXPORTED = 1;
        const HAS_TAG = 1 << 1;
        const HAS_PACKAGE = 1 << 2;
        const EMBEDDED = 1 << 3;
    }
}

bitflags::bitflags! {
    /// The flags of a map's descriptor.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MapFlags: u32 {
        /// Equal keys can differ, so an assignment overwrites the key too.
        const UPDATES_KEY = 1;
        const HASH_MAY_PANIC = 1 << 1;
        const INDIRECT_KEY = 1 << 2;
        const INDIRECT_ELEM = 1 << 3;
    }
}

/// The bit of a channel's direction that allows receiving.
pub const CHAN_RECEIVE: u64 = 1;
/// The bit of a channel's direction that allows sending.
pub const CHAN_SEND: u64 = 2;
/// Set in the result count of a variadic function type.
pub const VARIADIC: u16 = 1 << 15;

/// The offset of the hash in a descriptor.
pub const TYPE_HASH_OFFSET: u64 = 16;
/// The size of the part of a descriptor that holds the package path and finds the methods.
pub const UNCOMMON_SIZE: usize = 16;
/// The offset of the concrete type's descriptor in an itab.
pub const ITAB_TYPE_OFFSET: u64 = 8;
/// The offset of the concrete type's hash in an itab.
pub const ITAB_HASH_OFFSET: u64 = 16;
/// The offset of the first method in an itab.
pub const ITAB_METHODS_OFFSET: u64 = 24;
