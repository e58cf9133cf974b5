//! The layouts of Go's types, remembered by each thread.

use std::cell::RefCell;
use std::thread::LocalKey;

use gust_base::{HashMap, name};
use gust_object::Sym;
use gust_ssa::{Field, Shape, Ty};
use gust_types::{Basic, TypeId, TypeKind};
use smallvec::SmallVec;

type Memo = RefCell<Vec<Option<Ty>>>;

thread_local! {
    static LAYOUTS: Memo = const { RefCell::new(Vec::new()) };
    static RESULTS: Memo = const { RefCell::new(Vec::new()) };
    static STORAGE: RefCell<HashMap<Ty, Sym>> = RefCell::default();
}

#[inline]
fn remember(memo: &'static LocalKey<Memo>, ty: TypeId, compute: fn(TypeId) -> Ty) -> Ty {
    if let Some(known) = memo.with_borrow(|known| known.get(ty.index()).copied().flatten()) {
        return known;
    }
    let answer = compute(ty);
    memo.with_borrow_mut(|known| {
        if known.len() <= ty.index() {
            known.resize(ty.index() + 1, None);
        }
        known[ty.index()] = Some(answer);
    });
    answer
}

/// The layout of a type that has no type parameters.
#[inline]
pub fn layout(ty: TypeId) -> Ty {
    remember(&LAYOUTS, ty, compute_layout)
}

/// The type of a call of a function of type `signature`.
#[inline]
pub(crate) fn results_layout(signature: TypeId) -> Ty {
    remember(&RESULTS, signature, |signature| {
        let results = signature.signature().expect("the type is a function").results;
        tuple(&results.iter().map(layout).collect::<SmallVec<[Ty; 4]>>())
    })
}

/// The type of a call with these results.
pub(crate) fn tuple(results: &[Ty]) -> Ty {
    if results.is_empty() { Ty::VOID } else { Ty::tuple(results) }
}

/// The layout of a pointer to `pointee`.
pub(crate) fn pointer_layout(pointee: TypeId) -> Ty {
    if pointee.not_in_heap() { Ty::I64 } else { Ty::PTR }
}

fn compute_layout(ty: TypeId) -> Ty {
    match *ty.default_type().underlying_kind() {
        TypeKind::Basic(Basic::Float32) => Ty::F32,
        TypeKind::Basic(Basic::Float64) => Ty::F64,
        TypeKind::Basic(Basic::Complex64) => Ty::COMPLEX64,
        TypeKind::Basic(Basic::Complex128) => Ty::COMPLEX128,
        TypeKind::Basic(Basic::String) => Ty::STRING,
        TypeKind::Basic(Basic::UnsafePointer) => Ty::PTR,
        TypeKind::Basic(basic) => {
            assert!(basic.size() != 0, "a value has the type {ty}");
            Ty::int(basic.size())
        }
        TypeKind::Pointer(pointee) => pointer_layout(pointee),
        TypeKind::Map { .. } | TypeKind::Chan { .. } | TypeKind::Signature(_) => Ty::PTR,
        TypeKind::Slice(elem) if elem.not_in_heap() => Ty::RAW_SLICE,
        TypeKind::Slice(_) => Ty::SLICE,
        TypeKind::Interface(_) => Ty::IFACE,
        TypeKind::Array { elem, len } => Ty::array(layout(elem), len),
        TypeKind::Struct(ref fields) => {
            let placed = fields.iter().zip(ty.field_offsets());
            let fields = placed.map(|(field, &offset)| Field { offset, ty: layout(field.ty) }).collect();
            Ty::structure(fields, ty.size(), ty.align() as u32)
        }
        TypeKind::Tuple(_) | TypeKind::Named { .. } | TypeKind::Param(_) => panic!("{ty} has no layout"),
    }
}

/// The descriptor with which the runtime allocates, copies and clears values of a layout.
pub(crate) fn storage(layout: Ty) -> Sym {
    STORAGE.with_borrow_mut(|known| {
        *known.entry(layout).or_insert_with(|| gust_symbols::storage(stand_in(layout)))
    })
}

/// A type with this layout, the same whichever type the layout came from.
fn stand_in(layout: Ty) -> TypeId {
    match *layout.shape() {
        Shape::Scalar(Ty::PTR) => TypeId::UNSAFE_POINTER,
        Shape::Scalar(_) => {
            [TypeId::UINT8, TypeId::UINT16, TypeId::UINT32, TypeId::UINT64][layout.size().ilog2() as usize]
        }
        Shape::Array(element, length) => stand_in(element).array_of(length),
        Shape::Struct(ref fields) => {
            let field = |field: &Field| gust_types::Field {
                name: name!("X"),
                pkg: None,
                ty: stand_in(field.ty),
                embedded: false,
                tag: None,
            };
            TypeId::structure(&fields.iter().map(field).collect::<Vec<_>>())
        }
    }
}
