//! Link names, spelled as Go's compiler spells them wherever a program can see them.
//!
//! The linker orders symbols by name, so no two items of a program share one. Where several must show
//! the same name, a NUL and a number follow it: the executable's tables end a name at the NUL.

use std::borrow::Cow;

use gust_base::{Name, name};
use gust_object::{Sym, SymKind};
use gust_types::{ObjId, PkgId, TypeId, TypeList};

use crate::spelling::{descriptor_name, push_type_args};
use crate::{Item, MethodName, link_string};

/// What the link names of `pkg` start with.
pub fn package_prefix(pkg: PkgId) -> Cow<'static, str> {
    gust_abi::packages::symbol_prefix(pkg.path().as_str())
}

/// The link name of a package-level variable, or of a function or method that is not generic.
pub fn object_link_name(obj: ObjId) -> Name {
    obj.linkname().unwrap_or_else(|| declared_name(obj, TypeList::EMPTY))
}

/// The link name of `sym`. That of a closure is only a stand-in: lowering gives it the one that users see.
pub fn link_name(sym: Sym) -> Name {
    match sym.kind() {
        SymKind::Named(name, _) => name,
        SymKind::Bytes(contents) => join(&[b"go:bytes.", contents.as_bytes()]),
        SymKind::Item(_) => item_name(Item::of(sym).expect("the symbol is an item")),
    }
}

fn item_name(item: Item) -> Name {
    let after = |sym, suffix: &str| join(&[link_name(sym).as_bytes(), suffix.as_bytes()]);
    let in_package = |pkg, name: &str| join(&[package_prefix(pkg).as_bytes(), b".", name.as_bytes()]);
    let of_type = |prefix: &str, ty| join(&[prefix.as_bytes(), link_string(ty)]);
    match item {
        Item::Func { obj, args: TypeList::EMPTY } | Item::Var(obj) | Item::AbiWrapper { obj, .. } => {
            object_link_name(obj)
        }
        Item::Func { obj, args } => declared_name(obj, args),
        Item::Closure { root, index } => after(root, &format!("·closure{index}")),
        Item::InitLiteral { pkg, number } => in_package(pkg, &format!("init.func{number}")),
        Item::Init { pkg, part: 0 } => in_package(pkg, "init"),
        Item::Init { pkg, part } => in_package(pkg, &format!("init\0{part}")),
        Item::Wrapper { receiver, method } => method_name(receiver, method, ""),
        Item::MethodValue { receiver, method } => method_name(receiver, method, "-fm"),
        Item::Equal(ty) => of_type("type:.eq.", ty),
        Item::Hash(ty) => of_type("type:.hash.", ty),
        Item::FindItab { interface, from_empty, can_fail } => {
            let (from, outcome) = (if from_empty { "E" } else { "I" }, if can_fail { "2" } else { "" });
            of_type(&format!("type:.assert{from}{outcome}."), interface)
        }
        Item::Static { owner, index } => after(owner, &format!("..stmp_{index}")),
        Item::InitTask(pkg) => in_package(pkg, ".inittask"),
        // A function can be reached both as an item and by its link name.
        Item::FuncValue(function) => {
            after(function, if Item::of(function).is_some() { "·f" } else { "·linked·f" })
        }
        Item::SizedFuncValue { function, size } => after(function, &format!("·f{size}")),
        Item::Type(ty) => descriptor_name(ty),
        Item::Storage { size, align, mask } => {
            Name::new(&format!("type:.storage.{size}.{align}.{}", mask.as_bytes().escape_ascii()))
        }
        Item::Itab { ty, interface } => join(&[b"go:itab.", link_string(ty), b",", link_string(interface)]),
        Item::QualifiedName { name, pkg } => Name::new(&format!("type:.name.{}.{name}", package_prefix(pkg))),
        Item::MaskSlot(ty) => of_type("type:.gcmask.", ty),
        Item::TypeAssert { interface, can_fail } => {
            of_type(if can_fail { "go:typeAssertOk." } else { "go:typeAssert." }, interface)
        }
        Item::Constant(data) => data.link_name(),
        Item::DebugType(ty) => of_type("go:info.", ty),
        Item::DebugVariable(obj) => join(&[b"go:info.var.", declared_name(obj, TypeList::EMPTY).as_bytes()]),
        Item::Zeros(size) => Name::new(&format!("go:zeros.{size}")),
    }
}

fn join(parts: &[&[u8]]) -> Name {
    Name::from_bytes(&parts.concat())
}

fn declared_name(obj: ObjId, args: TypeList) -> Name {
    if let Some(base) = obj.receiver_base() {
        let base = base.ty().instantiate(args);
        let receiver = if obj.has_pointer_receiver() { base.pointer_to() } else { base };
        return method_name(receiver, MethodName { name: obj.name(), pkg: None }, "");
    }
    let pkg = obj.package().expect("a predeclared object has no symbol");
    let mut text = [package_prefix(pkg).as_bytes(), b".", obj.name().as_bytes()].concat();
    if obj.name() == name!("init") {
        let number = pkg.init_functions().partition_point(|&other| pkg.position(other) < pkg.position(obj));
        text.extend(format!(".{number}").bytes());
    }
    push_type_args(&mut text, args, 0);
    Name::from_bytes(&text)
}

/// `p.T.M` or `p.(*T).M`. An unexported method from another package than its receiver is qualified too.
fn method_name(receiver: TypeId, method: MethodName, suffix: &str) -> Name {
    let (base, is_pointer) = receiver.strip_pointer();
    let home = base.named().map(|(obj, _)| obj.package());
    let (qualifier, base) = match home {
        Some(Some(pkg)) => link_string(base).split_at(package_prefix(pkg).len() + 1),
        Some(None) => (&b"go:builtin."[..], link_string(base)),
        None => (&b"go:"[..], link_string(base)),
    };
    let (open, close): (&[u8], &[u8]) = if is_pointer { (b"(*", b").") } else { (b"", b".") };
    let foreign = method.pkg.filter(|&pkg| home != Some(Some(pkg)));
    let foreign = foreign.map(|pkg| format!("{}.", package_prefix(pkg))).unwrap_or_default();
    join(&[qualifier, open, base, close, foreign.as_bytes(), method.name.as_bytes(), suffix.as_bytes()])
}
