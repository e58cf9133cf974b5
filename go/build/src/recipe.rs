//! Spells an item so that another process can recognise it, and make it.
//!
//! A recipe is the item's structure, down to packages and the names of declarations. Comparing recipes
//! needs no source. Following one opens the packages that it mentions.

use gust_base::Name;
use gust_cache::wire;
use gust_cache::wire::{Input, Output};
use gust_load::PackageIndex;
use gust_object::{Abi, Reloc, RelocKind, Sym, SymKind};
use gust_symbols::{DataId, Item, MethodName};
use gust_types::{ChanDir, Field, Method, ObjId, ObjKind, PkgId, Signature, TypeId, TypeKind, TypeList};
use smallvec::SmallVec;

use crate::Build;
use crate::keys::{Level, Premise};

/// The tags of the items that are functions come first.
pub(crate) const LAST_CODE_TAG: u8 = 9;

pub(crate) type Premises = SmallVec<[Premise; 4]>;

/// The recipe of `item`, and what its contents depend on, sorted.
pub(crate) fn write(build: &Build, item: Item) -> (Vec<u8>, Premises) {
    let mut writer = Writer { build, bytes: Vec::with_capacity(64), premises: Premises::new() };
    writer.put(&item);
    let root = item.owner().and_then(Item::of).unwrap_or(item);
    if let Item::Init { pkg, .. } | Item::InitLiteral { pkg, .. } | Item::InitTask(pkg) = root {
        writer.depend(pkg, Level::Bodies);
    }
    writer.premises.sort_unstable();
    writer.premises.dedup();
    (writer.bytes, writer.premises)
}

/// The item of a recipe, unless the sources no longer have it.
pub(crate) fn read(build: &'static Build, bytes: &'static [u8]) -> Option<Item> {
    Reader { build, bytes }.get()
}

struct Writer<'a> {
    build: &'a Build,
    bytes: Vec<u8>,
    premises: Premises,
}

struct Reader {
    build: &'static Build,
    bytes: &'static [u8],
}

impl Output for Writer<'_> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}

impl Input for Reader {
    fn remaining(&mut self) -> &mut &'static [u8] {
        &mut self.bytes
    }
}

/// How an object is found in its package.
enum Path {
    Named(Name),
    Method(ObjId, Name),
    LocalType(u32),
    /// `init` functions and blank variables have only their place among the declarations.
    Position(usize),
}

/// A type, as a level of structure.
enum Shape {
    Predeclared(u32),
    Pointer(TypeId),
    Slice(TypeId),
    Array(TypeId, u64),
    Map(TypeId, TypeId),
    Chan(ChanDir, TypeId),
    Struct(Vec<Field>),
    Function(Signature),
    Interface(Vec<Method>),
    Tuple(TypeList),
    Named(ObjId, TypeList),
}

/// A symbol within a recipe.
enum Target {
    Named(Name, Abi),
    Bytes(Name),
    Item(Item),
}

impl Writer<'_> {
    fn depend(&mut self, pkg: PkgId, level: Level) -> Option<PackageIndex> {
        let index = self.build.index_of(pkg)?;
        self.premises.push(Premise::new(index, level));
        Some(index)
    }

    fn package(&mut self, pkg: PkgId) {
        let tag = self.depend(pkg, Level::Interface).map_or(0, |index| self.build[index].tag);
        self.put(&tag.to_le_bytes());
    }

    fn object(&mut self, obj: ObjId) {
        let pkg = obj.package().expect("predeclared types are spelled by number");
        let path = if let Some(number) = obj.local_number() {
            Path::LocalType(number)
        } else if matches!(obj.name().as_bytes(), b"_")
            || (obj.name().as_bytes() == b"init" && !obj.is_method())
        {
            Path::Position(pkg.position(obj).expect("the object is at the top level"))
        } else if let Some(base) = obj.receiver_base() {
            Path::Method(base, obj.name())
        } else {
            Path::Named(obj.name())
        };
        if obj.kind() != ObjKind::Type || matches!(path, Path::LocalType(_)) {
            self.depend(pkg, Level::Bodies);
        }
        self.put(&pkg).put(&path);
    }
}

impl Reader {
    fn package(&mut self) -> Option<PkgId> {
        match u64::from_le_bytes(self.get()?) {
            0 => Some(PkgId::unsafe_package()),
            tag => self.build[*self.build.tagged.get(&tag)?].id.get().copied(),
        }
    }

    fn object(&mut self) -> Option<ObjId> {
        let pkg: PkgId = self.get()?;
        match self.get()? {
            Path::Named(name) => pkg.lookup(name),
            Path::Method(base, name) => base.method(name),
            Path::LocalType(number) => pkg.local_type(number),
            Path::Position(position) => pkg.objects().get(position).copied(),
        }
    }
}

impl Shape {
    fn of(ty: TypeId) -> Self {
        match *ty.kind() {
            _ if ty <= TypeId::COMPARABLE => Self::Predeclared(ty.0),
            TypeKind::Pointer(elem) => Self::Pointer(elem),
            TypeKind::Slice(elem) => Self::Slice(elem),
            TypeKind::Array { elem, len } => Self::Array(elem, len),
            TypeKind::Map { key, elem } => Self::Map(key, elem),
            TypeKind::Chan { dir, elem } => Self::Chan(dir, elem),
            TypeKind::Struct(ref fields) => Self::Struct(fields.to_vec()),
            TypeKind::Signature(signature) => Self::Function(signature),
            TypeKind::Interface(ref interface) => Self::Interface(interface.methods.to_vec()),
            TypeKind::Tuple(list) => Self::Tuple(list),
            TypeKind::Named { obj, args } => Self::Named(obj, args),
            TypeKind::Basic(_) | TypeKind::Param(_) => panic!("{ty} reached code generation"),
        }
    }

    fn ty(self) -> TypeId {
        match self {
            Self::Predeclared(number) => TypeId(number),
            Self::Pointer(elem) => elem.pointer_to(),
            Self::Slice(elem) => elem.slice_of(),
            Self::Array(elem, len) => elem.array_of(len),
            Self::Map(key, elem) => TypeId::map(key, elem),
            Self::Chan(dir, elem) => TypeId::chan(dir, elem),
            Self::Struct(fields) => TypeId::structure(&fields),
            Self::Function(Signature { params, results, variadic }) => {
                TypeId::function(params.as_slice(), results.as_slice(), variadic)
            }
            Self::Interface(methods) => TypeId::interface_of(&methods),
            Self::Tuple(list) => TypeId::tuple(list.as_slice()),
            Self::Named(obj, args) => obj.ty().instantiate(args),
        }
    }
}

impl Target {
    fn of(sym: Sym) -> Self {
        match sym.kind() {
            SymKind::Named(name, abi) => Self::Named(name, abi),
            SymKind::Bytes(contents) => Self::Bytes(contents),
            SymKind::Item(_) => Self::Item(Item::of(sym).expect("a recipe names no absent symbol")),
        }
    }

    fn sym(self) -> Sym {
        match self {
            Self::Named(name, abi) => Sym::named(name, abi),
            Self::Bytes(contents) => Sym::bytes(contents),
            Self::Item(item) => item.sym(),
        }
    }
}

macro_rules! by_hand {
    ($($ty:ty: |$value:ident, $out:ident| $write:expr, |$input:ident| $read:expr;)*) => {
        $(wire!(@both Writer<'_>, Reader, $ty, |$value, $out| $write, |$input| $read);)*
    };
}

by_hand! {
    Name: |name, out| out.put_bytes(name.as_bytes()), |input| input.get_bytes().map(Name::from_bytes);
    PkgId: |pkg, out| out.package(*pkg), |input| input.package();
    ObjId: |obj, out| out.object(*obj), |input| input.object();
    TypeId: |ty, out| out.put(&Shape::of(*ty)), |input| input.get().map(Shape::ty);
    TypeList: |list, out| out.put(list.as_slice()), |input| Some(TypeList::of(&input.get::<Vec<_>>()?));
    Sym: |sym, out| out.put(&Target::of(*sym)), |input| input.get().map(Target::sym);
    DataId: |data, out| out.put(&data.contents().bytes).put(&data.contents().relocs).put(&data.contents().align),
        |input| match Item::of(gust_symbols::constant_data(input.get()?, input.get()?, input.get()?))? {
            Item::Constant(data) => Some(data),
            _ => None,
        };
}

gust_cache::wire_relocations!(Writer<'_>, Reader);
wire! { Writer<'_>, Reader;
    enum ChanDir { 0 => Both, 1 => Send, 2 => Recv }
    struct Field { name, pkg, ty, embedded, tag }
    struct Method { name, pkg, signature }
    struct Signature { params, results, variadic }
    struct MethodName { name, pkg }
    enum Path { 0 => Named(name), 1 => Method(base, name), 2 => LocalType(number), 3 => Position(position) }
    enum Target { 0 => Named(name, abi), 1 => Bytes(contents), 2 => Item(item) }
    enum Shape {
        0 => Predeclared(number), 1 => Pointer(elem), 2 => Slice(elem), 3 => Array(elem, len), 4 => Map(key, elem),
        5 => Chan(dir, elem), 6 => Struct(fields), 7 => Function(signature), 8 => Interface(methods),
        9 => Tuple(list), 10 => Named(obj, args),
    }
    enum Item {
        0 => Func { obj, args },
        1 => Closure { root, index },
        2 => InitLiteral { pkg, number },
        3 => Init { pkg, part },
        4 => Wrapper { receiver, method },
        5 => MethodValue { receiver, method },
        6 => Equal(ty),
        7 => Hash(ty),
        8 => AbiWrapper { obj, abi },
        9 => FindItab { interface, from_empty, can_fail },
        10 => Var(obj),
        11 => Static { owner, index },
        12 => InitTask(pkg),
        13 => FuncValue(function),
        14 => SizedFuncValue { function, size },
        15 => Type(ty),
        16 => Storage { size, align, mask },
        17 => Itab { ty, interface },
        18 => QualifiedName { name, pkg },
        19 => MaskSlot(ty),
        20 => TypeAssert { interface, can_fail },
        21 => Constant(data),
        22 => Zeros(size),
        23 => DebugType(ty),
        24 => DebugVariable(obj),
    }
}
