//! Itabs, and the records in which the runtime caches assertions to interfaces.

use gust_base::name;
use gust_object::{Blob, BlobFlags, Need, RelocKind, Section, Sym};
use gust_symbols::{descriptor, itab_method, type_hash};
use gust_types::TypeId;

use crate::record::Record;

/// The itab `sym`. A method is kept only if some call through an interface can reach it.
pub(crate) fn itab(sym: Sym, ty: TypeId, interface: TypeId) -> Blob {
    let mut out = Record::default();
    out.address(descriptor(interface)).address(descriptor(ty)).u32(type_hash(ty)).pad();
    let count = interface.interface().map_or(0, |interface| interface.methods.len());
    // An instance of generic code can assert to a type that lacks the methods. No value has that itab.
    let Some(methods) = (0..count).map(|index| itab_method(sym, index)).collect::<Option<Vec<_>>>() else {
        return out.word(0).finish(sym, Section::Types);
    };
    for method in methods {
        out.weak(RelocKind::Address, method);
    }
    let needs = vec![Need::InInterface(descriptor(ty))];
    Blob { flags: BlobFlags::ITAB, needs, ..out.finish(sym, Section::Types) }
}

/// The runtime's `TypeAssert`.
pub(crate) fn assertion_cache(sym: Sym, interface: TypeId, can_fail: bool) -> Blob {
    let mut out = Record::default();
    out.address(Sym::data(name!("runtime.emptyTypeAssertCache")));
    out.address(descriptor(interface)).word(can_fail.into());
    // The runtime replaces the first word by a table in the heap.
    Blob { pointer_mask: vec![1], ..out.finish(sym, Section::Data) }
}
