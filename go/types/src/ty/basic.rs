//! The predeclared types that have no parts, and the types of untyped constants.

use bitflags::bitflags;

use super::TypeId;

bitflags! {
    /// The families of basic types that operators are defined on.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Class: u8 {
        const BOOLEAN = 1;
        const SIGNED = 2;
        const UNSIGNED = 4;
        const FLOAT = 8;
        const COMPLEX = 16;
        const STRING = 32;
        const INTEGER = Self::SIGNED.bits() | Self::UNSIGNED.bits();
        const NUMERIC = Self::INTEGER.bits() | Self::FLOAT.bits() | Self::COMPLEX.bits();
        const ORDERED = Self::INTEGER.bits() | Self::FLOAT.bits() | Self::STRING.bits();
        const CONSTANT = Self::NUMERIC.bits() | Self::BOOLEAN.bits() | Self::STRING.bits();
    }
}

macro_rules! basic_types {
    ($($variant:ident $constant:ident $name:literal $size:literal [$($class:ident)?],)*) => {
        /// A type without parts. `Invalid` and the untyped ones never reach code generation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Basic {
            $($variant,)*
        }

        impl Basic {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The type's name in messages and descriptors.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The size in bytes.
            pub const fn size(self) -> u64 {
                match self {
                    $(Self::$variant => $size,)*
                }
            }

            #[inline]
            pub(crate) const fn class(self) -> Class {
                match self {
                    $(Self::$variant => Class::empty()$(.union(Class::$class))?,)*
                }
            }
        }

        impl TypeId {
            $(
                #[doc = concat!("The type `", $name, "`.")]
                pub const $constant: Self = Self(Basic::$variant as u32);
            )*
        }
    };
}

basic_types! {
    Invalid INVALID "invalid type" 0 [],
    Bool BOOL "bool" 1 [BOOLEAN],
    Int INT "int" 8 [SIGNED],
    Int8 INT8 "int8" 1 [SIGNED],
    Int16 INT16 "int16" 2 [SIGNED],
    Int32 INT32 "int32" 4 [SIGNED],
    Int64 INT64 "int64" 8 [SIGNED],
    Uint UINT "uint" 8 [UNSIGNED],
    Uint8 UINT8 "uint8" 1 [UNSIGNED],
    Uint16 UINT16 "uint16" 2 [UNSIGNED],
    Uint32 UINT32 "uint32" 4 [UNSIGNED],
    Uint64 UINT64 "uint64" 8 [UNSIGNED],
    Uintptr UINTPTR "uintptr" 8 [UNSIGNED],
    Float32 FLOAT32 "float32" 4 [FLOAT],
    Float64 FLOAT64 "float64" 8 [FLOAT],
    Complex64 COMPLEX64 "complex64" 8 [COMPLEX],
    Complex128 COMPLEX128 "complex128" 16 [COMPLEX],
    String STRING "string" 16 [STRING],
    UnsafePointer UNSAFE_POINTER "unsafe.Pointer" 8 [],
    UntypedBool UNTYPED_BOOL "untyped bool" 1 [BOOLEAN],
    UntypedInt UNTYPED_INT "untyped int" 8 [SIGNED],
    UntypedRune UNTYPED_RUNE "untyped rune" 4 [SIGNED],
    UntypedFloat UNTYPED_FLOAT "untyped float" 8 [FLOAT],
    UntypedComplex UNTYPED_COMPLEX "untyped complex" 16 [COMPLEX],
    UntypedString UNTYPED_STRING "untyped string" 16 [STRING],
    UntypedNil UNTYPED_NIL "untyped nil" 8 [],
}

impl TypeId {
    /// `byte`, which is `uint8`.
    pub const BYTE: Self = Self::UINT8;
    /// `rune`, which is `int32`.
    pub const RUNE: Self = Self::INT32;

    /// The underlying type, if it is basic.
    #[inline]
    pub fn basic(self) -> Option<Basic> {
        Basic::ALL.get(self.underlying().index()).copied()
    }

    #[inline]
    pub(crate) fn is(self, class: Class) -> bool {
        self.basic().is_some_and(|basic| basic.class().intersects(class))
    }

    /// Whether the underlying type is `bool`.
    pub fn is_boolean(self) -> bool {
        self.is(Class::BOOLEAN)
    }

    /// Whether the underlying type is an integer type, `uintptr` included.
    pub fn is_integer(self) -> bool {
        self.is(Class::INTEGER)
    }

    /// Whether the underlying type is a signed integer type.
    pub fn is_signed(self) -> bool {
        self.is(Class::SIGNED)
    }

    /// Whether the underlying type is an unsigned integer type, `uintptr` included.
    pub fn is_unsigned(self) -> bool {
        self.is(Class::UNSIGNED)
    }

    /// Whether the underlying type is `float32` or `float64`.
    pub fn is_float(self) -> bool {
        self.is(Class::FLOAT)
    }

    /// Whether the underlying type is `complex64` or `complex128`.
    pub fn is_complex(self) -> bool {
        self.is(Class::COMPLEX)
    }

    /// Whether the underlying type is `string`.
    pub fn is_string(self) -> bool {
        self.is(Class::STRING)
    }

    /// Whether this is the type of an untyped constant, comparison or `nil`.
    #[inline]
    pub fn is_untyped(self) -> bool {
        (Self::UNTYPED_BOOL..=Self::UNTYPED_NIL).contains(&self)
    }

    /// The type that an untyped value takes where nothing asks for another; otherwise `self`.
    #[inline]
    pub fn default_type(self) -> Self {
        match self {
            Self::UNTYPED_BOOL => Self::BOOL,
            Self::UNTYPED_INT => Self::INT,
            Self::UNTYPED_RUNE => Self::RUNE,
            Self::UNTYPED_FLOAT => Self::FLOAT64,
            Self::UNTYPED_COMPLEX => Self::COMPLEX128,
            Self::UNTYPED_STRING => Self::STRING,
            _ => self,
        }
    }
}
