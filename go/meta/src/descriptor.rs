//! Type descriptors.
//!
//! A descriptor is the common header; the kind's own fields; the uncommon part, if the type has a name or
//! methods; the kind's array of parameters, fields or interface methods; and the method table. Names and
//! pointer masks are symbols identified by their bytes, so all descriptors share them at no cost.

use gust_abi::descriptor::{
    CHAN_RECEIVE, CHAN_SEND, Kind, MapFlags, NameFlags, TypeFlags, UNCOMMON_SIZE, VARIADIC,
};
use gust_abi::limits::{MAP_MAX_INLINE_BYTES, MAX_MASKED_BYTES, WORD};
use gust_base::{Name, name};
use gust_object::{Blob, BlobFlags, Method, Need, RelocKind, Section, Sym, push_varint};
use gust_symbols::{self as symbols, Comparison, Item, descriptor, type_string};
use gust_types::{Basic, ChanDir, Member, PkgId, TypeId, TypeKind, is_exported};

use crate::record::Record;

/// The descriptor of `ty`.
pub(crate) fn describe(ty: TypeId) -> Blob {
    let methods = method_set(ty);
    let is_named = matches!(ty.kind(), TypeKind::Named { .. } | TypeKind::Basic(_));
    let mut writer =
        Writer { ty, is_named, is_uncommon: is_named || !methods.is_empty(), out: Record::default() };
    writer.out.bytes.reserve(128 + 16 * methods.len());
    writer.header();
    let array = writer.own_fields();
    if writer.is_uncommon {
        writer.uncommon(methods, array.bytes.len());
    }
    writer.append(array);
    let methods = methods.iter().map(|member| writer.method(member)).collect();

    let mut blob = writer.out.finish(descriptor(ty), Section::Types);
    blob.flags = BlobFlags::DESCRIPTOR;
    blob.methods = methods;
    blob.typelink = (!is_named && !ty.is_interface()).then(|| type_string(ty).as_bytes());
    // Otherwise `reflect.MapOf` would make the underlying type anew, with another hash function.
    if is_named && kind(ty) == Kind::Map {
        blob.needs.push(Need::Symbol(descriptor(ty.underlying())));
    }
    blob
}

/// The descriptor that stands for all types of one layout.
pub(crate) fn describe_storage(sym: Sym, size: u64, align: u8, mask: Name) -> Blob {
    let mask = mask.as_bytes();
    let words = mask.last().map_or(0, |last| 8 * mask.len() as u64 - u64::from(last.leading_zeros()));
    let mut out = Record::default();
    out.word(size).word(words * WORD).u32(0).raw(&[0, align, align, Kind::Invalid as u8]);
    out.address(None).address(mask_data(mask.to_vec()));
    out.types_offset(plain_name(name!("storage"))).types_offset(None);
    out.finish(sym, Section::Types)
}

/// The name of an unexported method, followed by the path of its package.
pub(crate) fn qualified_name(sym: Sym, name: Name, pkg: PkgId) -> Blob {
    let mut out = Record::default();
    out.raw(&encode_name(NameFlags::HAS_PACKAGE, "", name, None)).types_offset(package_path(Some(pkg)));
    Blob { align: 1, ..out.finish(sym, Section::Types) }
}

struct Writer {
    ty: TypeId,
    is_named: bool,
    is_uncommon: bool,
    out: Record,
}

impl Writer {
    fn header(&mut self) {
        let ty = self.ty;
        let (base, is_pointer) = ty.strip_pointer();
        let is_on_demand = ty.pointer_bytes() > MAX_MASKED_BYTES;
        let mut flags = TypeFlags::empty();
        flags.set(TypeFlags::UNCOMMON, self.is_uncommon);
        flags.set(TypeFlags::EXTRA_STAR, !is_pointer);
        flags.set(TypeFlags::NAMED, self.is_named);
        flags.set(TypeFlags::REGULAR_MEMORY, symbols::comparison(ty) == Comparison::Memory);
        flags.set(TypeFlags::MASK_ON_DEMAND, is_on_demand);
        flags.set(TypeFlags::DIRECT_IN_INTERFACE, ty.is_direct_in_interface());
        let align = ty.align() as u8;
        let mask =
            if is_on_demand { Some(Item::MaskSlot(ty).sym()) } else { mask_data(symbols::pointer_mask(ty)) };
        let exported =
            base.named().map_or(base == TypeId::UNSAFE_POINTER, |(obj, _)| is_exported(obj.name()));

        let out = &mut self.out;
        out.word(ty.size()).word(ty.pointer_bytes()).u32(symbols::type_hash(ty));
        out.raw(&[flags.bits(), align, align, kind(ty) as u8]);
        out.address(symbols::equal_closure(ty)).address(mask);
        out.types_offset(name_data(exported_flag(exported), "*", type_string(base), None));
        // Reflection finds or makes a pointer type that is missing here, but cannot give it methods.
        if may_have_methods(ty) && !method_set(ty.pointer_to()).is_empty() {
            out.types_offset(descriptor(ty.pointer_to()));
        } else if is_pointer {
            out.types_offset(None);
        } else {
            out.weak(RelocKind::TypesOffset, descriptor(ty.pointer_to()));
        }
    }

    /// Writes the kind's own fields, and returns its array.
    fn own_fields(&mut self) -> Record {
        let mut array = Record::default();
        let out = &mut self.out;
        match *self.ty.underlying_kind() {
            TypeKind::Pointer(elem) | TypeKind::Slice(elem) => _ = out.address(descriptor(elem)),
            TypeKind::Array { elem, len } => {
                out.address(descriptor(elem)).address(descriptor(elem.slice_of())).word(len);
            }
            TypeKind::Chan { dir, elem } => {
                out.address(descriptor(elem)).word(match dir {
                    ChanDir::Both => CHAN_RECEIVE | CHAN_SEND,
                    ChanDir::Send => CHAN_SEND,
                    ChanDir::Recv => CHAN_RECEIVE,
                });
            }
            TypeKind::Map { key, elem } => self.map_fields(key, elem),
            TypeKind::Signature(signature) => {
                let variadic = if signature.variadic { VARIADIC } else { 0 };
                out.u16(signature.params.len() as u16).u16(signature.results.len() as u16 | variadic).pad();
                for ty in signature.params.iter().chain(signature.results.iter()) {
                    array.address(descriptor(ty));
                }
            }
            TypeKind::Struct(ref fields) => {
                self.members(fields.iter().find_map(|field| field.pkg), fields.len());
                for (field, &offset) in fields.iter().zip(self.ty.field_offsets()) {
                    let mut flags = exported_flag(field.pkg.is_none());
                    flags.set(NameFlags::EMBEDDED, field.embedded);
                    array.address(name_data(flags, "", field.name, field.tag));
                    array.address(descriptor(field.ty)).word(offset);
                }
            }
            TypeKind::Interface(ref interface) => {
                let home = home_package(self.ty);
                self.members(home, interface.methods.len());
                for method in &interface.methods {
                    array.types_offset(method_name(method.name, method.pkg, home));
                    array.types_offset(descriptor(method.signature));
                }
            }
            _ => {}
        }
        array
    }

    /// Writes a package path, and a slice of the kind's array. They end the kind's own fields.
    fn members(&mut self, pkg: Option<PkgId>, count: usize) {
        self.out.address(package_path(pkg));
        let after_slice = self.out.bytes.len() + 3 * WORD as usize;
        self.out.slice(
            descriptor(self.ty),
            after_slice + usize::from(self.is_uncommon) * UNCOMMON_SIZE,
            count,
        );
    }

    fn map_fields(&mut self, key: TypeId, elem: TypeId) {
        let group = symbols::map_group(self.ty);
        let slot = group.fields()[1].ty.elem().expect("a group holds an array of slots");
        let mut flags = MapFlags::empty();
        flags.set(MapFlags::UPDATES_KEY, equal_values_can_differ(key));
        flags.set(MapFlags::HASH_MAY_PANIC, key.holds_interface());
        flags.set(MapFlags::INDIRECT_KEY, key.size() > MAP_MAX_INLINE_BYTES);
        flags.set(MapFlags::INDIRECT_ELEM, elem.size() > MAP_MAX_INLINE_BYTES);
        let out = &mut self.out;
        out.address(descriptor(key)).address(descriptor(elem));
        out.address(symbols::storage(group)).address(symbols::hash_closure(key));
        out.word(group.size()).word(slot.size()).word(slot.field_offsets()[1]).u32(flags.bits()).pad();
    }

    fn uncommon(&mut self, methods: &[Member], array_size: usize) {
        let exported = methods.partition_point(|member| member.pkg.is_none());
        let out = &mut self.out;
        out.types_offset(package_path(home_package(self.ty)));
        out.u16(methods.len() as u16).u16(exported as u16).u32((UNCOMMON_SIZE + array_size) as u32).u32(0);
    }

    fn append(&mut self, mut array: Record) {
        array.relocs.iter_mut().for_each(|reloc| reloc.offset += self.out.bytes.len() as u32);
        self.out.raw(&array.bytes).relocs.append(&mut array.relocs);
    }

    fn method(&mut self, member: &Member) -> Method {
        let method = Method {
            key: symbols::method_key(member.name, member.ty),
            exported: member.pkg.is_none(),
            through_interface: symbols::interface_method(self.ty, member),
            direct: symbols::method(self.ty, member),
        };
        let out = &mut self.out;
        out.types_offset(method_name(member.name, member.pkg, home_package(self.ty)));
        out.weak(RelocKind::TypesOffset, method.key.signature);
        out.weak(RelocKind::TextOffset, method.through_interface).weak(RelocKind::TextOffset, method.direct);
        method
    }
}

pub(crate) fn kind(ty: TypeId) -> Kind {
    macro_rules! alike {
        ($basic:expr, $($name:ident)*) => {
            match $basic {
                $(Basic::$name => Kind::$name,)*
                _ => Kind::Invalid,
            }
        };
    }
    match ty.underlying_kind() {
        TypeKind::Basic(basic) => alike!(
            basic,
            Bool Int Int8 Int16 Int32 Int64 Uint Uint8 Uint16 Uint32 Uint64 Uintptr
            Float32 Float64 Complex64 Complex128 String UnsafePointer
        ),
        TypeKind::Pointer(_) => Kind::Pointer,
        TypeKind::Slice(_) => Kind::Slice,
        TypeKind::Array { .. } => Kind::Array,
        TypeKind::Map { .. } => Kind::Map,
        TypeKind::Chan { .. } => Kind::Chan,
        TypeKind::Struct(_) => Kind::Struct,
        TypeKind::Signature(_) => Kind::Func,
        TypeKind::Interface(_) => Kind::Interface,
        other => panic!("{other:?} has no descriptor"),
    }
}

/// A quick test that spares most types the search for the methods of themselves and of pointers to them.
fn may_have_methods(ty: TypeId) -> bool {
    ty.named().is_some_and(|(obj, _)| !obj.methods().is_empty())
        || ty.fields().iter().any(|field| field.embedded)
}

/// The entries of the method table, which is empty for an interface.
fn method_set(ty: TypeId) -> &'static [Member] {
    if may_have_methods(ty.strip_pointer().0) { ty.method_set() } else { &[] }
}

/// Whether two keys can be equal without having the same bytes.
fn equal_values_can_differ(key: TypeId) -> bool {
    match *key.underlying_kind() {
        _ if symbols::comparison(key) == Comparison::Memory => false,
        TypeKind::Array { elem, .. } => equal_values_can_differ(elem),
        TypeKind::Struct(ref fields) => fields.iter().any(|field| equal_values_can_differ(field.ty)),
        _ => true,
    }
}

/// The package that declares `T`, for `T` and `*T`.
fn home_package(ty: TypeId) -> Option<PkgId> {
    if ty == TypeId::UNSAFE_POINTER {
        return Some(PkgId::unsafe_package());
    }
    ty.strip_pointer().0.named()?.0.package()
}

/// The runtime reads a mask by whole words.
fn mask_data(mut mask: Vec<u8>) -> Option<Sym> {
    mask.resize(mask.len().next_multiple_of(WORD as usize), 0);
    (!mask.is_empty()).then(|| Sym::bytes(Name::from_bytes(&mask)))
}

fn exported_flag(exported: bool) -> NameFlags {
    if exported { NameFlags::EXPORTED } else { NameFlags::empty() }
}

fn package_path(pkg: Option<PkgId>) -> Option<Sym> {
    pkg.map(|pkg| plain_name(pkg.path()))
}

fn method_name(name: Name, pkg: Option<PkgId>, home: Option<PkgId>) -> Sym {
    match pkg {
        Some(pkg) if Some(pkg) != home => Item::QualifiedName { name, pkg }.sym(),
        _ => name_data(exported_flag(pkg.is_none()), "", name, None),
    }
}

fn plain_name(text: Name) -> Sym {
    name_data(NameFlags::empty(), "", text, None)
}

fn name_data(flags: NameFlags, prefix: &str, text: Name, tag: Option<Name>) -> Sym {
    Sym::bytes(Name::from_bytes(&encode_name(flags, prefix, text, tag)))
}

fn encode_name(mut flags: NameFlags, prefix: &str, text: Name, tag: Option<Name>) -> Vec<u8> {
    flags.set(NameFlags::HAS_TAG, tag.is_some());
    let text = text.as_bytes();
    let mut bytes = Vec::with_capacity(text.len() + 8);
    bytes.push(flags.bits());
    push_varint(&mut bytes, (prefix.len() + text.len()) as u64);
    bytes.extend_from_slice(prefix.as_bytes());
    bytes.extend_from_slice(text);
    if let Some(tag) = tag {
        push_varint(&mut bytes, tag.as_bytes().len() as u64);
        bytes.extend_from_slice(tag.as_bytes());
    }
    bytes
}
