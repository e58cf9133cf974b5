//! Interfaces, and the type sets of constraints.

use std::cmp::Ordering;

use gust_base::Name;

use super::{TypeId, TypeKind};
use crate::PkgId;

/// An interface with all that it embeds folded in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interface {
    /// In the order of itabs: exported first, then by name, then by package path.
    pub methods: Box<[Method]>,
    /// The types that a constraint is limited to; `None` if it is not limited.
    pub terms: Option<Box<[Term]>>,
    /// Whether a constraint embeds `comparable`.
    pub comparable: bool,
}

/// A method of an interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Method {
    pub name: Name,
    /// The declaring package if the name is not exported, else `None`.
    pub pkg: Option<PkgId>,
    pub signature: TypeId,
}

/// `T` or `~T` in a constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub tilde: bool,
    pub ty: TypeId,
}

/// The order of method tables.
pub(crate) fn compare_methods(a: (Name, Option<PkgId>), b: (Name, Option<PkgId>)) -> Ordering {
    let key = |(name, pkg): (Name, Option<PkgId>)| (pkg.is_some(), name.as_bytes());
    let path = |pkg: Option<PkgId>| pkg.map(|pkg| pkg.path().as_bytes());
    key(a).cmp(&key(b)).then_with(|| path(a.1).cmp(&path(b.1)))
}

impl Interface {
    /// Whether it can be the type of a value, and not only a constraint.
    pub(crate) fn is_method_set(&self) -> bool {
        self.terms.is_none() && !self.comparable
    }

    /// The position in [`Self::methods`] of a method; `pkg` is `None` for an exported name.
    pub fn method_index(&self, name: Name, pkg: Option<PkgId>) -> Option<usize> {
        self.methods.iter().position(|method| method.name == name && method.pkg == pkg)
    }
}

impl TypeId {
    /// The interface of `methods`, in any order.
    pub fn interface_of(methods: &[Method]) -> Self {
        Self::from_interface(Interface { methods: methods.into(), ..Interface::default() })
    }

    pub(crate) fn from_interface(mut interface: Interface) -> Self {
        if interface.methods.is_empty() && interface.is_method_set() {
            return Self::ANY;
        }
        interface.methods.sort_by(|a, b| compare_methods((a.name, a.pkg), (b.name, b.pkg)));
        Self::intern(TypeKind::Interface(interface))
    }

    /// The constraint of a type parameter, or else the underlying interface.
    pub(crate) fn type_set(self) -> Option<&'static Interface> {
        match *self.kind() {
            TypeKind::Param(param) => param.constraint().interface().or_else(|| Self::ANY.interface()),
            _ => self.interface(),
        }
    }
}
