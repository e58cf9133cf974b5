//! All the data of a Go program: type descriptors, itabs, variables and init tasks.
//!
//! [`blobs`] builds what an [`Item`] names. A blob depends on its item alone, never on the program.

pub mod assembly;
pub mod debug;
mod descriptor;
pub mod embed;
mod image;
pub mod init;
mod interface;
mod record;

use gust_object::{Blob, Section, Sym};
use gust_symbols::Item;

use crate::record::Record;

/// The blob of the data item `sym`, and those of the items that are produced together with it. For a
/// variable that has [`embed::patterns`], use [`embed::blobs`].
///
/// # Panics
///
/// If `sym` is not an item, or is a function.
pub fn blobs(sym: Sym) -> Vec<(Sym, Blob)> {
    let item = Item::of(sym).expect("the symbol is an item");
    let mut record = Record::default();
    let blob = match item {
        Item::Var(obj) => return init::variable_blobs(obj),
        Item::Static { owner, .. } => return blobs(owner),
        Item::InitTask(pkg) => init::task_blob(pkg),
        Item::Type(ty) => descriptor::describe(ty),
        Item::Storage { size, align, mask } => descriptor::describe_storage(sym, size, align, mask),
        Item::QualifiedName { name, pkg } => descriptor::qualified_name(sym, name, pkg),
        Item::Itab { ty, interface } => interface::itab(sym, ty, interface),
        Item::TypeAssert { interface, can_fail } => interface::assertion_cache(sym, interface, can_fail),
        Item::FuncValue(function) => record.address(function).finish(sym, Section::ReadOnly),
        Item::SizedFuncValue { function, size } => {
            record.address(function).word(size).finish(sym, Section::ReadOnly)
        }
        Item::MaskSlot(_) => record.word(0).finish(sym, Section::Data),
        Item::Zeros(size) => Blob { size, ..record.finish(sym, Section::ReadOnly) },
        Item::Constant(data) => {
            let data = data.contents();
            record = Record { bytes: data.bytes.to_vec(), relocs: data.relocs.to_vec() };
            Blob { align: data.align, ..record.finish(sym, Section::ReadOnly) }
        }
        _ => panic!("{item:?} is a function"),
    };
    vec![(sym, blob)]
}
