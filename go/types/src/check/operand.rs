//! The result of checking an expression, and how messages describe it.

use std::fmt;

use gust_base::Pos;
use gust_syntax::{File, Node, NodeId};

use super::site::Place;
use super::{Site, current_spelling};
use crate::{Builtin, Constant, ObjId, ObjKind, TypeId, TypeKind, TypeList};

/// What kind of thing an expression is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Value,
    /// A value that has an address.
    Variable,
    /// A value that can be assigned to, and has a two-valued form.
    MapIndex,
    /// A value that has a two-valued form.
    CommaOk,
    Constant(Constant),
    Nil,
    /// A call without results.
    NoValue,
    Builtin(Builtin),
    Type,
    /// A generic type or alias without type arguments.
    GenericType(ObjId),
    /// A generic function, with fewer type arguments than it needs.
    GenericFunction(ObjId, TypeList),
}

#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub mode: Mode,
    pub ty: TypeId,
    pub node: NodeId,
}

impl Operand {
    #[inline]
    pub fn new(node: NodeId, mode: Mode, ty: TypeId) -> Self {
        Self { mode, ty, node }
    }

    #[inline]
    pub fn value(node: NodeId, ty: TypeId) -> Self {
        Self::new(node, Mode::Value, ty)
    }

    #[inline]
    pub fn constant(&self) -> Option<Constant> {
        if let Mode::Constant(value) = self.mode { Some(value) } else { None }
    }

    #[inline]
    pub fn is_nil(&self) -> bool {
        matches!(self.mode, Mode::Nil)
    }

    #[inline]
    pub fn is_variable(&self) -> bool {
        matches!(self.mode, Mode::Variable)
    }
}

impl Place for Operand {
    fn pos(self, file: &File) -> Pos {
        file.start(self.node)
    }
}

/// What sort of type the underlying type of `ty` is.
pub(super) fn kind_name(ty: TypeId) -> &'static str {
    match ty.underlying_kind() {
        TypeKind::Basic(basic) => basic.name(),
        TypeKind::Pointer(_) => "pointer",
        TypeKind::Slice(_) => "slice",
        TypeKind::Array { .. } => "array",
        TypeKind::Map { .. } => "map",
        TypeKind::Chan { .. } => "chan",
        TypeKind::Struct(_) => "struct",
        TypeKind::Signature(_) => "func",
        TypeKind::Interface(_) => "interface",
        TypeKind::Tuple(_) => "tuple",
        TypeKind::Named { .. } | TypeKind::Param(_) => "type parameter",
    }
}

/// The expression and what it is, as in `x (variable of type int)`.
impl fmt::Display for Operand {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = Site::current().map(|site| site.file.text(self.node).to_string()).unwrap_or_default();
        let ty = self.ty;
        let what = match self.mode {
            Mode::Nil if ty.is_untyped() => return out.write_str("nil"),
            Mode::Nil => return write!(out, "nil (of type {ty})"),
            Mode::NoValue => return write!(out, "{text} (no value)"),
            Mode::Builtin(_) => return write!(out, "{text} (built-in)"),
            Mode::Type | Mode::GenericType(_) => return write!(out, "{text} (type)"),
            Mode::Constant(value) if value.to_string() != text => format!("constant {value}"),
            Mode::Constant(_) => "constant".into(),
            Mode::Value | Mode::GenericFunction(..) => "value".into(),
            Mode::Variable => "variable".into(),
            Mode::MapIndex => "map index expression".into(),
            Mode::CommaOk => "comma, ok expression".into(),
        };
        match *ty.kind() {
            _ if ty.is_untyped() => write!(out, "{text} ({ty} {what})"),
            TypeKind::Named { .. } => {
                // A literal shows whether it is written with an alias.
                let written = Site::current().and_then(|site| match site.file[self.node] {
                    Node::CompositeLit { ty, .. } => site
                        .pkg
                        .lookup(site.file.as_ident(ty?)?)
                        .filter(|obj| obj.kind() == ObjKind::Alias && obj.ty() == self.ty)
                        .map(ObjId::name),
                    _ => None,
                });
                write!(
                    out,
                    "{text} ({what} of {} type {})",
                    kind_name(ty),
                    written.map_or_else(|| ty.to_string(), |name| name.to_string())
                )
            }
            TypeKind::Param(param) => {
                let is_empty =
                    ty.type_set().and_then(|set| set.effective_terms()).is_some_and(|terms| terms.is_empty());
                let constraint = current_spelling().constraint(param.constraint());
                write!(
                    out,
                    "{text} ({what} of type {ty} constrained by {constraint}{})",
                    if is_empty { " with empty type set" } else { "" }
                )
            }
            _ => write!(out, "{text} ({what} of type {ty})"),
        }
    }
}
