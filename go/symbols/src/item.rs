//! The things that are compiled on demand.

use gust_base::{Interner, Name};
use gust_object::{Abi, Sym, SymKind};
use gust_types::{ObjId, PkgId, TypeId, TypeList};

use crate::{DataId, object_link_name};

/// A function or piece of data. Types in it have no type parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    /// A declared function or method with a body. A method takes its receiver's type arguments.
    Func {
        obj: ObjId,
        args: TypeList,
    },
    /// A function literal or other closure, which is compiled together with `root`.
    Closure {
        root: Sym,
        index: u32,
    },
    /// An outermost function literal in the initialiser of a package's variable, counted from 1.
    InitLiteral {
        pkg: PkgId,
        number: u32,
    },
    /// A stretch of the code that initialises a package's variables.
    Init {
        pkg: PkgId,
        part: u32,
    },
    /// A method of `receiver` that is not declared on exactly that type: a promoted one, one of the
    /// type pointed to, or that of an interface.
    Wrapper {
        receiver: TypeId,
        method: MethodName,
    },
    /// The code of a method value, whose one capture is the receiver.
    MethodValue {
        receiver: TypeId,
        method: MethodName,
    },
    /// Compares two values, given their addresses.
    Equal(TypeId),
    /// Hashes a value, given its address and a seed.
    Hash(TypeId),
    /// Takes the first word of an interface, which is a descriptor if `from_empty` and otherwise an itab, and
    /// gives the itab of that type in `interface`. Without one, it gives nil if `can_fail`, or else panics.
    FindItab {
        interface: TypeId,
        from_empty: bool,
        can_fail: bool,
    },
    /// Takes arguments by `abi` and passes them to a declared function that has the other convention.
    AbiWrapper {
        obj: ObjId,
        abi: Abi,
    },

    /// A package-level variable.
    Var(ObjId),
    /// Anonymous data that is produced together with the variable `owner`.
    Static {
        owner: Sym,
        index: u32,
    },
    /// The list of the functions that initialise a package.
    InitTask(PkgId),
    /// The closure record of a function that captures nothing.
    FuncValue(Sym),
    /// The closure record of a runtime function that captures a size.
    SizedFuncValue {
        function: Sym,
        size: u64,
    },
    /// A type's descriptor.
    Type(TypeId),
    /// A descriptor that has only what the allocator and the collector read; see [`crate::storage`].
    Storage {
        size: u64,
        align: u8,
        mask: Name,
    },
    Itab {
        ty: TypeId,
        interface: TypeId,
    },
    /// The encoded name of an unexported method, with its package, for a type from another package.
    QualifiedName {
        name: Name,
        pkg: PkgId,
    },
    /// The word in which the runtime keeps the pointer mask that it builds for a large type.
    MaskSlot(TypeId),
    /// What the runtime remembers of assertions to `interface`.
    TypeAssert {
        interface: TypeId,
        can_fail: bool,
    },
    /// Read-only data, identified by its contents.
    Constant(DataId),
    /// This many read-only zero bytes.
    Zeros(u64),
    /// What debuggers are told of a type.
    DebugType(TypeId),
    /// What debuggers are told of a package-level variable.
    DebugVariable(ObjId),
}

/// What identifies a method among those of a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodName {
    pub name: Name,
    /// The declaring package if the name is not exported, else `None`.
    pub pkg: Option<PkgId>,
}

static ITEMS: Interner<Item> = Interner::new();

impl Item {
    /// The item's symbol.
    #[inline]
    pub fn sym(self) -> Sym {
        Sym::item(ITEMS.intern(&self, || self))
    }

    /// The item that `sym` stands for, if it is one.
    #[inline]
    pub fn of(sym: Sym) -> Option<Self> {
        match sym.kind() {
            SymKind::Item(index) if sym != Sym::NONE => Some(*ITEMS.get(index)),
            _ => None,
        }
    }

    /// Whether the item is a function.
    pub fn is_code(self) -> bool {
        matches!(
            self,
            Self::Func { .. }
                | Self::Closure { .. }
                | Self::InitLiteral { .. }
                | Self::Init { .. }
                | Self::Wrapper { .. }
                | Self::MethodValue { .. }
                | Self::Equal(_)
                | Self::Hash(_)
                | Self::FindItab { .. }
                | Self::AbiWrapper { .. }
        )
    }

    /// The symbol that this item is produced together with, if it is not produced by itself.
    pub fn owner(self) -> Option<Sym> {
        match self {
            Self::Closure { root: owner, .. } | Self::Static { owner, .. } => Some(owner),
            _ => None,
        }
    }
}

/// The symbol by which Go code calls a declared function or method, with arguments in registers.
pub fn function(obj: ObjId, args: TypeList) -> Sym {
    if !obj.has_body() {
        Sym::named(object_link_name(obj), Abi::Internal)
    } else if function_abi(obj) == Abi::Stack {
        Item::AbiWrapper { obj, abi: Abi::Internal }.sym()
    } else {
        Item::Func { obj, args }.sym()
    }
}

/// The convention by which the body of a declared function is compiled.
pub fn function_abi(obj: ObjId) -> Abi {
    if obj.pragmas().contains(gust_syntax::Pragmas::CGO_UNSAFE_ARGS) { Abi::Stack } else { Abi::Internal }
}

/// The function with this link name, such as `runtime.memequal`.
#[inline]
pub fn runtime_function(link_name: Name) -> Sym {
    Sym::named(link_name, Abi::Internal)
}

/// The symbol of a package-level variable. One with a linkname may be defined in several places, among
/// which the program chooses.
pub fn variable(obj: ObjId) -> Sym {
    if obj.linkname().is_some() { Sym::data(object_link_name(obj)) } else { Item::Var(obj).sym() }
}

/// What the func value of a function that captures nothing points at.
#[inline]
pub fn func_value(function: Sym) -> Sym {
    Item::FuncValue(function).sym()
}
