//! The checker's entry points. It is not written yet: each reports that.
#![allow(dead_code)]

use crate::package::Contents;
use crate::{Body, Initializer, ObjId, PkgId, TypeId};

pub(crate) enum Fact {
    Type,
    SecondType,
}

pub(crate) struct FileScope;

pub(crate) fn collect(_: PkgId) -> Contents {
    Contents::default()
}

pub(crate) fn resolve(_: ObjId, _: Fact) -> Option<TypeId> {
    None
}

pub(crate) fn report_cycle(_: &[ObjId]) {}

pub(crate) fn declarations(pkg: PkgId) {
    pkg.diagnostics().push(gust_base::Diagnostic::general("type checking is not supported yet"));
}

pub(crate) fn bodies(_: PkgId) {}

pub(crate) fn body(_: ObjId) -> &'static Body {
    unreachable!("no object has a declaration yet")
}

pub(crate) fn init_order(_: PkgId) -> Vec<Initializer> {
    Vec::new()
}
