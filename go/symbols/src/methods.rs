//! The functions behind the entries of method sets.

use gust_base::{Name, name};
use gust_object::{MethodKey, Need, Sym};
use gust_types::{Member, MemberKind, PkgId, TypeId};

use crate::{Item, MethodName, descriptor, function};

/// The function that takes a `receiver` and then the arguments of its method `member`: the declared one
/// if that takes exactly this type, and otherwise a wrapper.
pub fn method(receiver: TypeId, member: &Member) -> Sym {
    let (base, is_pointer) = receiver.strip_pointer();
    let is_own = member.path.is_empty() && base.named().is_some();
    match member.kind {
        MemberKind::Method { obj, type_args } if is_own && obj.has_pointer_receiver() == is_pointer => {
            function(obj, type_args)
        }
        _ => Item::Wrapper { receiver, method: MethodName { name: member.name, pkg: member.pkg } }.sym(),
    }
}

/// The function that takes the data word of an interface that holds a `ty`, and then the arguments of
/// the method `member` of `ty`.
pub fn interface_method(ty: TypeId, member: &Member) -> Sym {
    method(if ty.is_direct_in_interface() { ty } else { ty.pointer_to() }, member)
}

/// The code of the method value `x.name`, for an `x` of the type that declares the method.
pub fn method_value(receiver: TypeId, name: Name, pkg: Option<PkgId>) -> Sym {
    Item::MethodValue { receiver, method: MethodName { name, pkg } }.sym()
}

/// What a call of an interface's method shares with the methods that it can reach.
#[inline]
pub fn method_key(name: Name, signature: TypeId) -> MethodKey {
    MethodKey { name, signature: descriptor(signature) }
}

/// What `function` gives for the address of `word`, if it is an [`Item::FindItab`] that finds one.
pub fn found_itab(function: Sym, word: Sym) -> Option<Sym> {
    let Item::FindItab { interface, .. } = Item::of(function)? else { return None };
    let (Item::Type(ty) | Item::Itab { ty, .. }) = Item::of(word)? else { return None };
    ty.implements(interface).then(|| crate::itab(ty, interface))
}

/// Entry `index` of the methods of `itab`, if that is an itab whose type has the method.
pub fn itab_method(itab: Sym, index: usize) -> Option<Sym> {
    let Item::Itab { ty, interface } = Item::of(itab)? else { return None };
    let wanted = interface.interface()?.methods.get(index)?;
    let member = ty.lookup(wanted.name, wanted.pkg).ok()?;
    (member.is_in_method_set() && member.ty == wanted.signature).then(|| interface_method(ty, &member))
}

/// What a call of `member` keeps, if it may be reflection's `Method` or `MethodByName`. The test is by
/// signature, so that it sees through any interface. `argument` is the name, if that is constant.
pub fn reflection_need(member: &Member, argument: Option<Name>) -> Option<Need> {
    let param = match member.name {
        name if name == name!("Method") => TypeId::INT,
        name if name == name!("MethodByName") => TypeId::STRING,
        _ => return None,
    };
    let signature = member.ty.signature()?;
    let (result, _) = signature.results.iter().next()?.named()?;
    let is_lookup = signature.params.as_slice() == [param]
        && result.package()?.path() == name!("reflect")
        && matches!(result.name().as_str(), "Method" | "Value");
    is_lookup.then(|| argument.map_or(Need::AllMethods, Need::MethodNamed))
}
