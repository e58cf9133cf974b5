//! Types, interned so that two are identical exactly when their ids are equal.
//!
//! Aliases fold to their targets, parameter names are not part of a signature, interfaces are flat and
//! sorted, and an instance is its origin and its arguments. A named type is only a reference to its
//! declaration, so the graph of interned parts has no cycles. Everything derived from a type is
//! computed outside any lock and published once: threads may repeat the work, but never wait for it.

mod basic;
mod display;
mod interface;
mod layout;
mod list;
mod member;
mod memo;
mod subst;

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};

use gust_base::{Interner, Name};
use gust_syntax::ChanDir;

pub use basic::Basic;
pub(crate) use basic::Class;
pub(crate) use display::Spelling;
pub use interface::{Interface, Method, Term};
pub use list::TypeList;
pub use member::{FieldPath, LookupError, Member, MemberKind};
pub(crate) use memo::Memo;
pub use subst::Subst;

use crate::universe::universe;
use crate::{ObjId, PkgId};

gust_base::entity! {
    /// A type. The order of ids depends on scheduling, so it must not reach output.
    pub struct TypeId;
}

/// What a type is made of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Basic(Basic),
    Pointer(TypeId),
    Slice(TypeId),
    Array {
        elem: TypeId,
        len: u64,
    },
    Map {
        key: TypeId,
        elem: TypeId,
    },
    Chan {
        dir: ChanDir,
        elem: TypeId,
    },
    Struct(Box<[Field]>),
    Signature(Signature),
    Interface(Interface),
    /// The results of a call that has none, or more than one.
    Tuple(TypeList),
    /// A defined type. If it is declared inside a generic function, `args` starts with that function's
    /// type arguments ([`ObjId::implicit_type_params`] of them).
    Named {
        obj: ObjId,
        args: TypeList,
    },
    /// A type parameter. Its underlying type is itself.
    Param(ObjId),
}

/// A field of a struct type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: Name,
    /// The declaring package if the name is not exported (`_` is not), else `None`.
    pub pkg: Option<PkgId>,
    pub ty: TypeId,
    pub embedded: bool,
    /// `None` also for an empty tag.
    pub tag: Option<Name>,
}

/// A function type, without receiver or names. The last parameter of a variadic one is a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: TypeList,
    pub results: TypeList,
    pub variadic: bool,
}

/// Marks a cache slot that has not been filled.
const UNKNOWN: u32 = u32::MAX;

struct TypeData {
    kind: TypeKind,
    has_params: bool,
    has_invalid: bool,
    /// A hint that some thread is working out this type's layout.
    laying_out: AtomicBool,
    underlying: AtomicU32,
    pointer: AtomicU32,
    layout: layout::LayoutCache,
    pointer_bytes: AtomicU64,
    field_offsets: OnceLock<&'static [u64]>,
    method_set: OnceLock<&'static [Member]>,
}

const PREDECLARED_COUNT: u32 = Basic::ALL.len() as u32 + 4;

static PREDECLARED: LazyLock<Box<[TypeData]>> = LazyLock::new(|| {
    let named = |obj| TypeKind::Named { obj, args: TypeList::EMPTY };
    let others = [
        TypeKind::Interface(Interface::default()),
        TypeKind::Tuple(TypeList::EMPTY),
        named(universe().error),
        named(universe().comparable),
    ];
    let kinds = Basic::ALL.iter().map(|&basic| TypeKind::Basic(basic)).chain(others);
    kinds.map(|kind| TypeData::new(kind == TypeKind::Basic(Basic::Invalid), false, kind)).collect()
});

static TYPES: Interner<TypeData> = Interner::new();

impl TypeData {
    fn new(has_invalid: bool, has_params: bool, kind: TypeKind) -> Self {
        Self {
            kind,
            has_params,
            has_invalid,
            laying_out: AtomicBool::new(false),
            underlying: AtomicU32::new(UNKNOWN),
            pointer: AtomicU32::new(UNKNOWN),
            layout: layout::LayoutCache::default(),
            pointer_bytes: AtomicU64::new(u64::MAX),
            field_offsets: OnceLock::new(),
            method_set: OnceLock::new(),
        }
    }
}

impl TypeKind {
    /// Calls `visit` with each type that this one is written in terms of.
    pub fn for_each_part(&self, mut visit: impl FnMut(TypeId)) {
        match self {
            Self::Basic(_) | Self::Param(_) => {}
            Self::Pointer(elem) | Self::Slice(elem) | Self::Array { elem, .. } | Self::Chan { elem, .. } => {
                visit(*elem);
            }
            Self::Map { key, elem } => [*key, *elem].into_iter().for_each(visit),
            Self::Struct(fields) => fields.iter().for_each(|field| visit(field.ty)),
            Self::Signature(signature) => {
                signature.params.iter().chain(signature.results.iter()).for_each(visit)
            }
            Self::Interface(interface) => {
                interface.methods.iter().for_each(|method| visit(method.signature));
                interface.terms.iter().flatten().for_each(|term| visit(term.ty));
            }
            Self::Tuple(list) | Self::Named { args: list, .. } => list.iter().for_each(visit),
        }
    }
}

impl TypeId {
    /// `any`, which is `interface{}`.
    pub const ANY: Self = Self(PREDECLARED_COUNT - 4);
    /// The empty tuple: the type of a call without results.
    pub const VOID: Self = Self(PREDECLARED_COUNT - 3);
    /// `error`.
    pub const ERROR: Self = Self(PREDECLARED_COUNT - 2);
    /// `comparable`.
    pub const COMPARABLE: Self = Self(PREDECLARED_COUNT - 1);

    #[inline]
    fn data(self) -> &'static TypeData {
        match self.0.checked_sub(PREDECLARED_COUNT) {
            Some(index) => TYPES.get(index),
            None => &PREDECLARED[self.index()],
        }
    }

    pub(crate) fn intern(kind: TypeKind) -> Self {
        let hash = foldhash::fast::FixedState::default().hash_one(&kind);
        let make = || {
            let (mut has_invalid, mut has_params) = (false, matches!(kind, TypeKind::Param(_)));
            kind.for_each_part(|part| {
                has_invalid |= part.data().has_invalid;
                has_params |= part.data().has_params;
            });
            TypeData::new(has_invalid, has_params, kind.clone())
        };
        Self(PREDECLARED_COUNT + TYPES.intern_hashed(hash, |data| data.kind == kind, make))
    }

    /// What the type is made of.
    #[inline]
    pub fn kind(self) -> &'static TypeKind {
        &self.data().kind
    }

    /// The underlying type.
    #[inline]
    pub fn underlying(self) -> Self {
        if self <= Self::VOID {
            return self;
        }
        let data = self.data();
        let TypeKind::Named { obj, args } = data.kind else { return self };
        match data.underlying.load(Ordering::Acquire) {
            UNKNOWN => self.find_underlying(obj, args),
            known => Self(known),
        }
    }

    #[cold]
    fn find_underlying(self, obj: ObjId, args: TypeList) -> Self {
        let Some(declared) = obj.declared_underlying() else { return Self::INVALID };
        let underlying = declared.substitute(&Subst::new(obj.type_params(), args));
        self.data().underlying.store(underlying.0, Ordering::Release);
        underlying
    }

    /// What the underlying type is made of.
    #[inline]
    pub fn underlying_kind(self) -> &'static TypeKind {
        self.underlying().kind()
    }

    /// Whether a type parameter occurs in the type.
    #[inline]
    pub fn has_params(self) -> bool {
        self >= Self(PREDECLARED_COUNT) && self.data().has_params
    }

    /// Whether an error was reported about the type or a part of it.
    pub(crate) fn has_invalid(self) -> bool {
        self.data().has_invalid || self.underlying().data().has_invalid
    }

    /// `*self`.
    #[inline]
    pub fn pointer_to(self) -> Self {
        let slot = &self.data().pointer;
        if slot.load(Ordering::Acquire) == UNKNOWN {
            slot.store(Self::intern(TypeKind::Pointer(self)).0, Ordering::Release);
        }
        Self(slot.load(Ordering::Acquire))
    }

    /// `[]self`.
    pub fn slice_of(self) -> Self {
        Self::intern(TypeKind::Slice(self))
    }

    /// `[len]self`.
    pub fn array_of(self, len: u64) -> Self {
        Self::intern(TypeKind::Array { elem: self, len })
    }

    /// `map[key]elem`.
    pub fn map(key: Self, elem: Self) -> Self {
        Self::intern(TypeKind::Map { key, elem })
    }

    /// A channel of `elem`.
    pub fn chan(dir: ChanDir, elem: Self) -> Self {
        Self::intern(TypeKind::Chan { dir, elem })
    }

    /// A struct type.
    pub fn structure(fields: &[Field]) -> Self {
        Self::intern(TypeKind::Struct(fields.into()))
    }

    /// A function type.
    pub fn function(params: &[Self], results: &[Self], variadic: bool) -> Self {
        let (params, results) = (TypeList::of(params), TypeList::of(results));
        Self::intern(TypeKind::Signature(Signature { params, results, variadic }))
    }

    /// The type of several values together. The tuple of one type is that type.
    pub fn tuple(elements: &[Self]) -> Self {
        match elements {
            [] => Self::VOID,
            [only] => *only,
            _ => Self::intern(TypeKind::Tuple(TypeList::of(elements))),
        }
    }

    /// The instance of this generic type (or of the origin of this instance) with `args`, which
    /// include the implicit ones.
    pub fn instantiate(self, args: TypeList) -> Self {
        match *self.kind() {
            TypeKind::Named { obj, .. } if !args.is_empty() => Self::intern(TypeKind::Named { obj, args }),
            _ => self,
        }
    }

    /// The declaration and type arguments of a defined type.
    #[inline]
    pub fn named(self) -> Option<(ObjId, TypeList)> {
        match *self.kind() {
            TypeKind::Named { obj, args } => Some((obj, args)),
            _ => None,
        }
    }

    /// The element type of a pointer, slice, array, map or channel type.
    #[inline]
    pub fn elem(self) -> Option<Self> {
        match *self.underlying_kind() {
            TypeKind::Pointer(elem)
            | TypeKind::Slice(elem)
            | TypeKind::Array { elem, .. }
            | TypeKind::Map { elem, .. }
            | TypeKind::Chan { elem, .. } => Some(elem),
            _ => None,
        }
    }

    /// The type pointed to, if the underlying type is a pointer.
    #[inline]
    pub fn pointee(self) -> Option<Self> {
        match *self.underlying_kind() {
            TypeKind::Pointer(elem) => Some(elem),
            _ => None,
        }
    }

    /// The fields of the underlying struct; empty for any other type.
    #[inline]
    pub fn fields(self) -> &'static [Field] {
        match self.underlying_kind() {
            TypeKind::Struct(fields) => fields,
            _ => &[],
        }
    }

    /// The underlying function type.
    #[inline]
    pub fn signature(self) -> Option<Signature> {
        match *self.underlying_kind() {
            TypeKind::Signature(signature) => Some(signature),
            _ => None,
        }
    }

    /// The underlying interface. A type parameter has none.
    #[inline]
    pub fn interface(self) -> Option<&'static Interface> {
        match self.underlying_kind() {
            TypeKind::Interface(interface) => Some(interface),
            _ => None,
        }
    }

    /// Whether the underlying type is an interface.
    #[inline]
    pub fn is_interface(self) -> bool {
        self.interface().is_some()
    }

    /// Whether the underlying type is `interface{}`.
    #[inline]
    pub fn is_empty_interface(self) -> bool {
        self.underlying() == Self::ANY
    }

    /// The declaration of a type parameter.
    pub(crate) fn as_param(self) -> Option<ObjId> {
        if let TypeKind::Param(param) = *self.kind() { Some(param) } else { None }
    }

    /// Whether values can have the type, as far as can be told without resolving a declaration.
    #[inline]
    pub(crate) fn is_known_not_to_be_constraint(self) -> bool {
        match self.kind() {
            TypeKind::Named { .. } => match self.data().underlying.load(Ordering::Acquire) {
                UNKNOWN => false,
                underlying => Self(underlying).is_known_not_to_be_constraint(),
            },
            TypeKind::Interface(interface) => interface.is_method_set(),
            _ => true,
        }
    }

    /// Whether this is a type parameter.
    #[inline]
    pub fn is_param(self) -> bool {
        self.0 >= PREDECLARED_COUNT && matches!(self.kind(), TypeKind::Param(_))
    }
}

/// Whether other packages can refer to `name`.
pub fn is_exported(name: Name) -> bool {
    match name.as_bytes().first() {
        Some(first) if first.is_ascii() => first.is_ascii_uppercase(),
        _ => gust_syntax::unicode::is_exported(name.as_str()),
    }
}
