//! How the values of a type are compared and hashed.

use gust_base::{Name, name};
use gust_object::Sym;
use gust_types::{Basic, TypeId, TypeKind};

use crate::memo::Memo;
use crate::{Item, func_value, runtime_function};

/// What `==` does on a type. A struct or array that is no more than one part compares as that part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// The type is not comparable.
    None,
    /// Compares all the bytes.
    Memory,
    Float32,
    Float64,
    Complex64,
    Complex128,
    String,
    EmptyInterface,
    Interface,
    /// Goes through the fields or elements.
    Composite,
}

impl Comparison {
    const ALL: [Self; 10] = [
        Self::None,
        Self::Memory,
        Self::Float32,
        Self::Float64,
        Self::Complex64,
        Self::Complex128,
        Self::String,
        Self::EmptyInterface,
        Self::Interface,
        Self::Composite,
    ];
}

/// How values of `ty` are compared.
pub fn comparison(ty: TypeId) -> Comparison {
    static COMPARISONS: Memo = Memo::new();
    Comparison::ALL[COMPARISONS.number(ty, || classify(ty) as u32) as usize]
}

fn classify(ty: TypeId) -> Comparison {
    if !ty.is_comparable() {
        return Comparison::None;
    }
    match *ty.underlying_kind() {
        TypeKind::Basic(Basic::Float32) => Comparison::Float32,
        TypeKind::Basic(Basic::Float64) => Comparison::Float64,
        TypeKind::Basic(Basic::Complex64) => Comparison::Complex64,
        TypeKind::Basic(Basic::Complex128) => Comparison::Complex128,
        TypeKind::Basic(Basic::String) => Comparison::String,
        TypeKind::Interface(_) if ty.is_empty_interface() => Comparison::EmptyInterface,
        TypeKind::Interface(_) => Comparison::Interface,
        TypeKind::Array { elem, len } if len == 1 || len > 1 && comparison(elem) == Comparison::Memory => {
            comparison(elem)
        }
        TypeKind::Array { len: 2.., .. } => Comparison::Composite,
        TypeKind::Struct(ref fields) => match **fields {
            _ if fields.iter().any(|field| field.name == name!("_")) => Comparison::Composite,
            [only] => comparison(only.ty),
            _ => {
                let has_padding = fields.iter().map(|field| field.ty.size()).sum::<u64>() != ty.size();
                let is_memory =
                    !has_padding && fields.iter().all(|field| comparison(field.ty) == Comparison::Memory);
                if is_memory { Comparison::Memory } else { Comparison::Composite }
            }
        },
        _ => Comparison::Memory,
    }
}

/// The closure record of the function that compares two values of `ty`, if it is comparable.
pub fn equal_closure(ty: TypeId) -> Option<Sym> {
    ty.is_comparable().then(|| closure(ty, equal_function(ty), name!("runtime.memequal_varlen")))
}

/// The closure record of the function that hashes a value of the comparable type `ty`.
pub fn hash_closure(ty: TypeId) -> Sym {
    closure(ty, hash_function(ty), name!("runtime.memhash_varlen"))
}

fn closure(ty: TypeId, function: Option<Sym>, for_any_size: Name) -> Sym {
    let sized = || Item::SizedFuncValue { function: runtime_function(for_any_size), size: ty.size() }.sym();
    function.map_or_else(sized, func_value)
}

/// The function that compares two values of `ty`, given their addresses; `None` for plain memory of a
/// size for which the runtime has none.
fn equal_function(ty: TypeId) -> Option<Sym> {
    function(ty, Item::Equal(ty), |[equal, _]| equal)
}

/// The function that hashes a `ty`, given its address and a seed; `None` as for comparing.
pub fn hash_function(ty: TypeId) -> Option<Sym> {
    function(ty, Item::Hash(ty), |[_, hash]| hash)
}

/// `choose` takes one of the runtime's functions for comparing and for hashing.
fn function(ty: TypeId, generated: Item, choose: fn([Name; 2]) -> Name) -> Option<Sym> {
    macro_rules! pair {
        ($equal:literal, $hash:literal) => {
            runtime_function(choose([name!(concat!("runtime.", $equal)), name!(concat!("runtime.", $hash))]))
        };
    }
    Some(match (comparison(ty), ty.size()) {
        (_, 0) => pair!("memequal0", "memhash0"),
        (Comparison::Memory, 1) => pair!("memequal8", "memhash8"),
        (Comparison::Memory, 2) => pair!("memequal16", "memhash16"),
        (Comparison::Memory, 4) => pair!("memequal32", "memhash32"),
        (Comparison::Memory, 8) => pair!("memequal64", "memhash64"),
        (Comparison::Memory, 16) => pair!("memequal128", "memhash128"),
        (Comparison::Memory, _) => return None,
        (Comparison::Float32, _) => pair!("f32equal", "f32hash"),
        (Comparison::Float64, _) => pair!("f64equal", "f64hash"),
        (Comparison::Complex64, _) => pair!("c64equal", "c64hash"),
        (Comparison::Complex128, _) => pair!("c128equal", "c128hash"),
        (Comparison::String, _) => pair!("strequal", "strhash"),
        (Comparison::EmptyInterface, _) => pair!("nilinterequal", "nilinterhash"),
        (Comparison::Interface, _) => pair!("interequal", "interhash"),
        (Comparison::Composite | Comparison::None, _) => generated.sym(),
    })
}
