//! The predeclared identifiers, and package `unsafe`.

use std::sync::LazyLock;

use gust_base::{HashMap, Name};

use crate::object::Object;
use crate::{Basic, Constant, Interface, Method, ObjId, ObjKind, PkgId, TypeId};

macro_rules! builtins {
    ($($variant:ident $name:literal,)*) => {
        /// A predeclared function, or one of package `unsafe`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Builtin {
            $($variant,)*
        }

        impl Builtin {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name, without `unsafe.`.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

builtins! {
    Append "append", Cap "cap", Clear "clear", Close "close", Complex "complex", Copy "copy", Delete "delete",
    Imag "imag", Len "len", Make "make", Max "max", Min "min", New "new", Panic "panic", Print "print",
    Println "println", Real "real", Recover "recover",
    Add "Add", Alignof "Alignof", Offsetof "Offsetof", Sizeof "Sizeof", Slice "Slice", SliceData "SliceData",
    String "String", StringData "StringData",
}

impl Builtin {
    /// Whether it belongs to package `unsafe`.
    pub fn is_unsafe(self) -> bool {
        self >= Self::Add
    }
}

pub(crate) struct Universe {
    pub scope: HashMap<Name, ObjId>,
    pub error: ObjId,
    pub comparable: ObjId,
    pub any: ObjId,
    pub iota: ObjId,
}

fn predeclare(name: &str, pkg: Option<PkgId>, kind: ObjKind, ty: TypeId) -> (Name, ObjId) {
    let name = Name::new(name);
    (name, Object::resolved(name, pkg, kind, ty).register())
}

/// It is built from constant ids alone, because the table of types is built from it.
pub(crate) fn universe() -> &'static Universe {
    static UNIVERSE: LazyLock<Universe> = LazyLock::new(|| {
        let mut scope = HashMap::default();
        let mut declare = |name, kind, ty| {
            let (name, obj) = predeclare(name, None, kind, ty);
            scope.insert(name, obj);
            obj
        };
        for &basic in &Basic::ALL[TypeId::BOOL.index()..=TypeId::STRING.index()] {
            declare(basic.name(), ObjKind::Type, TypeId(basic as u32));
        }
        for &builtin in Builtin::ALL.iter().filter(|builtin| !builtin.is_unsafe()) {
            declare(builtin.name(), ObjKind::Builtin(builtin), TypeId::INVALID);
        }
        for (name, value) in [("false", false), ("true", true)] {
            declare(name, ObjKind::Const, TypeId::UNTYPED_BOOL).set_value(Constant::Bool(value));
        }
        declare("byte", ObjKind::Alias, TypeId::BYTE);
        declare("rune", ObjKind::Alias, TypeId::RUNE);
        declare("nil", ObjKind::Nil, TypeId::UNTYPED_NIL);
        Universe {
            error: declare("error", ObjKind::Type, TypeId::ERROR),
            comparable: declare("comparable", ObjKind::Type, TypeId::COMPARABLE),
            any: declare("any", ObjKind::Alias, TypeId::ANY),
            iota: declare("iota", ObjKind::Const, TypeId::UNTYPED_INT),
            scope,
        }
    });
    &UNIVERSE
}

/// The underlying type of `error` or `comparable`.
pub(crate) fn predeclared_underlying(obj: ObjId) -> TypeId {
    if obj == universe().comparable {
        return TypeId::from_interface(Interface { comparable: true, ..Interface::default() });
    }
    let signature = TypeId::function(&[], &[TypeId::STRING], false);
    TypeId::interface_of(&[Method { name: Name::new("Error"), pkg: None, signature }])
}

/// The scope of package `unsafe`, which is `pkg`.
pub(crate) fn unsafe_scope(pkg: PkgId) -> HashMap<Name, ObjId> {
    let builtins = Builtin::ALL.iter().filter(|builtin| builtin.is_unsafe());
    builtins
        .map(|&builtin| predeclare(builtin.name(), Some(pkg), ObjKind::Builtin(builtin), TypeId::INVALID))
        .chain([predeclare("Pointer", Some(pkg), ObjKind::Type, TypeId::UNSAFE_POINTER)])
        .collect()
}
