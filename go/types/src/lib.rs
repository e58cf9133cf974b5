//! Go's types, constants and declarations, and the checker that derives them from syntax trees.
//!
//! Declarations are resolved on demand and bodies are checked separately, so a package that is known to
//! be valid can be opened without checking it. Every id is `Copy`, and every query can be made from any
//! thread once [`PkgId::check_declarations`] has returned. The checker does no I/O.

mod body;
mod check;
mod constant;
mod directory;
mod note;
mod object;
mod package;
mod part;
mod ty;
mod universe;

pub use body::{Body, Function, Instance, Local, LocalId, Meaning, Selection, SelectionKind};
pub use constant::{Constant, Real};
pub use gust_syntax::ChanDir;
pub use object::{Declaration, ObjId, ObjKind};
pub use package::{Initializer, PackageSource, PkgId, TrustedFiles};
pub use ty::{
    Basic, Field, FieldPath, Interface, LookupError, Member, MemberKind, Method, Signature, Subst, Term,
    TypeId, TypeKind, TypeList, is_exported,
};
pub use universe::Builtin;
