//! Describes types and global variables to debuggers.
//!
//! Delve and gdb find their way through a map or a channel by the names of the runtime's fields, with
//! the element types filled in. Those structures follow the entry of the type, in the same blob.

use gust_abi::descriptor::Kind;
use gust_base::{Name, name};
use gust_object::dwarf::Entry;
use gust_object::{Blob, Reloc, RelocKind, Section, Sym, push_varint};
use gust_symbols::{Item, descriptor, link_name, link_string};
use gust_types::{ObjId, PkgId, TypeId, TypeKind};

use crate::descriptor::kind;

/// The blob of an [`Item::DebugType`] or [`Item::DebugVariable`], or `None` for any other item.
pub fn blob(item: Item, runtime: PkgId) -> Option<Blob> {
    let mut writer = Writer { runtime, bytes: Vec::new(), relocs: Vec::new(), own: item.sym() };
    match item {
        Item::DebugType(ty) => writer.describe(ty),
        Item::DebugVariable(var) => writer.variable(var),
        _ => return None,
    }
    Some(Blob { relocs: writer.relocs, ..Blob::new(link_name(writer.own), Section::Debug, 1, writer.bytes) })
}

/// The type of a field or element.
#[derive(Clone, Copy)]
enum Reference {
    Type(TypeId),
    /// The entry that follows the one being written.
    Next,
}

struct Writer {
    runtime: PkgId,
    own: Sym,
    bytes: Vec<u8>,
    relocs: Vec<Reloc>,
}

/// A field of a structure that no Go code declares.
type Member<'a> = (&'a str, u64, Reference);

impl Writer {
    fn variable(&mut self, var: ObjId) {
        self.bytes.push(Entry::Global as u8);
        self.text(gust_symbols::object_link_name(var).as_bytes());
        self.bytes.extend([9, gimli::DW_OP_addr.0]);
        self.weak(RelocKind::Address, gust_symbols::variable(var));
        self.refer(Reference::Type(var.ty()));
    }

    fn describe(&mut self, ty: TypeId) {
        use Reference::Type;
        match *ty.underlying_kind() {
            TypeKind::Basic(_) => self.basic(ty),
            TypeKind::Pointer(elem) => self.begin_type(Entry::PointerType, ty).refer(Type(elem)),
            TypeKind::Array { elem, len } => {
                self.begin_type(Entry::ArrayType, ty).refer(Type(elem));
                self.number(ty.size()).bytes.push(Entry::ArrayLength as u8);
                self.refer(Type(TypeId::UINTPTR));
                self.number(len).bytes.push(Entry::End as u8);
            }
            TypeKind::Slice(elem) => {
                self.begin_type(Entry::SliceType, ty).number(ty.size()).refer(Type(elem));
                let int = Type(TypeId::INT);
                self.members(&[("array", 0, Type(elem.pointer_to())), ("len", 8, int), ("cap", 16, int)]);
            }
            TypeKind::Struct(ref fields) => {
                self.begin_type(Entry::StructType, ty).number(ty.size());
                for (field, &offset) in fields.iter().zip(ty.field_offsets()) {
                    self.member((field.name.as_str(), offset, Type(field.ty)), field.embedded);
                }
                self.bytes.push(Entry::End as u8);
            }
            TypeKind::Signature(signature) => {
                self.begin_type(Entry::FunctionType, ty).number(ty.size());
                for (list, is_result) in [(signature.params, false), (signature.results, true)] {
                    for part in list.iter() {
                        self.bytes.extend([Entry::ParameterType as u8, u8::from(is_result)]);
                        self.refer(Type(part));
                    }
                }
                self.bytes.push(Entry::End as u8);
            }
            TypeKind::Chan { elem, .. } => self.channel(ty, elem),
            TypeKind::Map { key, elem } => self.map(ty, key, elem),
            _ => {
                let is_empty = ty.underlying() == TypeId::ANY;
                let words = self.runtime_type(if is_empty { name!("eface") } else { name!("iface") });
                self.begin_type(Entry::Typedef, ty).refer(Type(words));
            }
        }
    }

    fn basic(&mut self, ty: TypeId) {
        let encoding = match kind(ty) {
            Kind::UnsafePointer => {
                self.begin_type(Entry::UnsafePointerType, ty);
                return;
            }
            Kind::String => {
                self.begin_type(Entry::StructType, ty).number(ty.size());
                let [bytes, int] = [TypeId::BYTE.pointer_to(), TypeId::INT].map(Reference::Type);
                return self.members(&[("str", 0, bytes), ("len", 8, int)]);
            }
            Kind::Bool => gimli::DW_ATE_boolean,
            Kind::Int | Kind::Int8 | Kind::Int16 | Kind::Int32 | Kind::Int64 => gimli::DW_ATE_signed,
            Kind::Float32 | Kind::Float64 => gimli::DW_ATE_float,
            Kind::Complex64 | Kind::Complex128 => gimli::DW_ATE_complex_float,
            _ => gimli::DW_ATE_unsigned,
        };
        self.begin_type(Entry::BasicType, ty).bytes.extend([encoding.0, ty.size() as u8]);
    }

    fn channel(&mut self, ty: TypeId, elem: TypeId) {
        self.begin_type(Entry::ChannelType, ty).refer(Reference::Next);
        self.refer(Reference::Type(elem));
        let name = format!("hchan<{}>", spelling(elem));
        self.pointer_to_next(&name);
        self.copy_of(&name, self.runtime_type(name!("hchan")), &[]);
    }

    /// A map points at a directory of tables, each of which has an array of groups.
    fn map(&mut self, ty: TypeId, key: TypeId, elem: TypeId) {
        self.begin_type(Entry::MapType, ty).refer(Reference::Next);
        self.refer(Reference::Type(elem));
        self.refer(Reference::Type(key));
        let maps = self.runtime.imports().iter().find(|pkg| pkg.path().as_str() == "internal/runtime/maps");
        let declared =
            |name| maps.and_then(|maps| maps.lookup(Name::new(name))).map_or(TypeId::UINTPTR, ObjId::ty);
        let [map, table, groups] = ["Map", "table", "groupsReference"].map(declared);
        let name = |stem| format!("{stem}<{},{}>", spelling(key), spelling(elem));
        self.pointer_to_next(&name("map"));
        self.copy_of(&name("map"), map, &[("dirPtr", Reference::Next)]);
        self.pointer_to_next(&name("*table"));
        self.pointer_to_next(&name("table"));
        self.copy_of(&name("table"), table, &[("groups", Reference::Next)]);
        self.copy_of(
            &name("groupReference"),
            groups,
            &[("data", Reference::Type(gust_symbols::map_group(ty).pointer_to()))],
        );
    }

    fn runtime_type(&self, name: Name) -> TypeId {
        self.runtime.lookup(name).expect("the runtime declares its own structures").ty()
    }

    fn pointer_to_next(&mut self, pointee: &str) {
        self.begin(Entry::PointerType, format!("*{pointee}").as_bytes(), Kind::Pointer, None)
            .refer(Reference::Next);
    }

    /// A structure like `original`, but for the types of some fields.
    fn copy_of(&mut self, name: &str, original: TypeId, changes: &[(&str, Reference)]) {
        self.begin(Entry::StructType, name.as_bytes(), Kind::Struct, None).number(original.size());
        if let TypeKind::Struct(fields) = original.underlying_kind() {
            for (field, &offset) in fields.iter().zip(original.field_offsets()) {
                let change = changes.iter().find(|(name, _)| *name == field.name.as_str());
                self.member(
                    (
                        field.name.as_str(),
                        offset,
                        change.map_or(Reference::Type(field.ty), |change| change.1),
                    ),
                    false,
                );
            }
        }
        self.bytes.push(Entry::End as u8);
    }

    fn begin_type(&mut self, entry: Entry, ty: TypeId) -> &mut Self {
        self.begin(entry, link_string(ty), kind(ty), Some(descriptor(ty)))
    }

    /// Starts a type's entry. The descriptor lets a debugger tell what an interface holds.
    fn begin(&mut self, entry: Entry, name: &[u8], kind: Kind, descriptor: Option<Sym>) -> &mut Self {
        let start = self.bytes.len() as i64;
        let awaits_next = |reloc: &&mut Reloc| reloc.target == Sym::NONE;
        for reloc in self.relocs.iter_mut().filter(awaits_next) {
            (reloc.target, reloc.addend) = (self.own, start);
        }
        self.bytes.push(entry as u8);
        self.text(name);
        self.bytes.push(kind as u8);
        match descriptor {
            Some(descriptor) => self.weak(RelocKind::TypesOffset, descriptor),
            None => self.bytes.extend([0; 8]),
        }
        self
    }

    fn members(&mut self, members: &[Member]) {
        members.iter().for_each(|&member| self.member(member, false));
        self.bytes.push(Entry::End as u8);
    }

    fn member(&mut self, (name, offset, ty): Member, is_embedded: bool) {
        self.bytes.push(Entry::Field as u8);
        self.text(name.as_bytes());
        self.number(offset).refer(ty);
        self.bytes.push(u8::from(is_embedded));
    }

    /// What follows a NUL in a link name is not shown.
    fn text(&mut self, text: &[u8]) {
        self.bytes.extend(text.iter().take_while(|&&byte| byte != 0).chain(&[0]));
    }

    fn number(&mut self, value: u64) -> &mut Self {
        push_varint(&mut self.bytes, value);
        self
    }

    fn refer(&mut self, reference: Reference) {
        let target = if let Reference::Type(ty) = reference { Item::DebugType(ty).sym() } else { Sym::NONE };
        self.relocs.push(Reloc::new(self.bytes.len() as u32, RelocKind::DebugOffset, target, 0));
        self.bytes.extend([0; 4]);
    }

    /// A word that refers to what the program may lack.
    fn weak(&mut self, kind: RelocKind, target: Sym) {
        self.relocs.push(Reloc::weak(self.bytes.len() as u32, kind, target));
        self.bytes.extend([0; 8]);
    }
}

fn spelling(ty: TypeId) -> std::borrow::Cow<'static, str> {
    String::from_utf8_lossy(link_string(ty))
}
