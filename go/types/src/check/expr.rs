//! Expressions: the dispatch on their form, names, and literals.

use std::fmt::Display;

use gust_base::Name;
use gust_syntax::{LitKind, Node, NodeId};

use super::Checker;
use super::operand::{Mode, Operand};
use super::satisfy::explain_impossible;
use super::scope::{Binding, is_blank};
use crate::note::Note;
use crate::universe::universe;
use crate::{Constant, ObjId, ObjKind, TypeId, TypeKind, TypeList};

/// Longer numeric literals are refused.
const MAX_LITERAL_LENGTH: usize = 10_000;

impl Checker {
    /// Checks and records any expression or type.
    #[inline]
    pub(super) fn operand(&mut self, node: NodeId) -> Option<Operand> {
        let x = self.dispatch(node);
        self.finish(node, x)
    }

    /// Records the outcome for `node`.
    #[inline]
    pub(super) fn finish(&mut self, node: NodeId, x: Option<Operand>) -> Option<Operand> {
        match x {
            Some(x)
                if !x.is_invalid()
                    || x.ty != TypeId::INVALID && matches!(self.file[node], Node::CompositeLit { .. }) =>
            {
                self.record_operand(x);
                Some(x)
            }
            _ => {
                self.check_rest(node);
                None
            }
        }
    }

    #[inline]
    pub(super) fn record_operand(&mut self, x: Operand) {
        let note = match x.mode {
            Mode::Constant(Constant::Int(value)) if Note::SMALL_INTS.contains(&value) => {
                Note::SmallInt(value as i32)
            }
            Mode::Constant(value) => match self.body.note(x.node) {
                Note::Constant(index) => {
                    self.body.constants[index as usize] = value;
                    Note::Constant(index)
                }
                _ => {
                    self.body.constants.push(value);
                    Note::Constant(self.body.constants.len() as u32 - 1)
                }
            },
            Mode::Nil => Note::Nil,
            Mode::Builtin(builtin) => Note::Builtin(builtin),
            Mode::Type | Mode::GenericType(_) => Note::Type,
            _ => return self.entry(x.node).ty = x.ty,
        };
        self.record(x.node, x.ty, note);
    }

    /// After an error in `node`, checks the operands that were not reached, so that their own errors
    /// show and the names in them count as used.
    #[cold]
    pub(super) fn check_rest(&mut self, node: NodeId) {
        self.entry(node).set_note(Note::Failed);
        let file = self.file;
        match file[node] {
            Node::Call { .. }
            | Node::Index { .. }
            | Node::Slice { .. }
            | Node::Assert { .. }
            | Node::TypeGuard { name: None, .. } => {
                file.for_each_child(node, |child| self.check_for_errors(child));
            }
            Node::CompositeLit { elems, .. } => {
                file[elems].iter().for_each(|&elem| self.check_for_errors(elem))
            }
            _ => {}
        }
    }

    /// Checks an expression whose context has an error, unless that has been done.
    pub(super) fn check_for_errors(&mut self, node: NodeId) {
        match self.file[node] {
            _ if self.body.type_of(node) != TypeId::INVALID || self.body.note(node) != Note::Value => {}
            Node::KeyValue { key, value } => {
                // The key may be the name of a field.
                if self.file.as_ident(key).is_none_or(|name| self.lookup(name).is_some()) {
                    self.check_for_errors(key);
                }
                self.check_for_errors(value);
            }
            Node::CompositeLit { ty: None, .. } => self.check_rest(node),
            Node::Ident(name) if is_blank(name) => {}
            _ => _ = self.operand(node),
        }
    }

    /// Checks an expression that must have exactly one value.
    #[inline]
    pub(super) fn value(&mut self, node: NodeId) -> Option<Operand> {
        let x = self.operand(node)?;
        self.as_value(x)
    }

    /// As [`Self::value`], but it may be a generic function whose type arguments the context will infer.
    pub(super) fn single_value(&mut self, node: NodeId) -> Option<Operand> {
        let x = self.operand(node)?;
        self.as_single_value(x)
    }

    #[inline]
    pub(super) fn as_value(&mut self, x: Operand) -> Option<Operand> {
        let x = self.without_type_params(x)?;
        self.as_single_value(x)
    }

    #[inline]
    pub(super) fn as_single_value(&mut self, x: Operand) -> Option<Operand> {
        match x.mode {
            Mode::NoValue => fail!(self, x, "{x} used as value"),
            Mode::Builtin(_) => fail!(self, x, "{x} must be called"),
            Mode::Type => fail!(self, x, "{x} is not an expression"),
            Mode::GenericType(_) => self.without_type_params(x),
            Mode::Value if matches!(x.ty.kind(), TypeKind::Tuple(_)) => {
                fail!(self, x, "multiple-value {x} in single-value context")
            }
            _ => Some(x),
        }
    }

    /// Refuses a generic type or function, unless the type arguments that it has determine the others.
    #[inline]
    pub(super) fn without_type_params(&mut self, x: Operand) -> Option<Operand> {
        match x.mode {
            Mode::GenericType(_) => {
                fail!(self, x, "cannot use generic type {} without instantiation", self.file.text(x.node))
            }
            Mode::GenericFunction(_, TypeList::EMPTY) => {
                fail!(self, x, "cannot use generic function {} without instantiation", self.file.text(x.node))
            }
            Mode::GenericFunction(..) => self.infer_from_target(x, None),
            _ => Some(x),
        }
    }

    fn dispatch(&mut self, node: NodeId) -> Option<Operand> {
        match self.file[node] {
            Node::Ident(name) => self.identifier(node, name),
            Node::Lit { kind, .. } => self.literal(node, kind),
            Node::Selector { x, sel } => self.selector(node, x, sel),
            Node::Call { fun, args, dots } => self.call(node, fun, args, dots),
            Node::Binary { .. } => self.binary_chain(node),
            Node::Unary { op, x } => self.unary(node, op, x),
            Node::Index { x, indices } => self.index(node, x, indices),
            Node::Slice { x, low, high, max, full } => self.slice(node, x, [low, high, max], full),
            Node::CompositeLit { .. } => self.composite_literal(node, None),
            Node::FuncLit { ty, body } => self.function_literal(node, ty, body),
            Node::Assert { x, ty } => self.assertion(node, x, ty),
            Node::Paren(inner) => {
                let x = self.operand(inner)?;
                Some(Operand { node, ..self.without_type_params(x)? })
            }
            Node::TypeGuard { .. } => {
                fail!(self, node, "invalid syntax tree: use of .(type) outside type switch")
            }
            Node::Bad => None,
            Node::ArrayType { .. }
            | Node::SliceType(_)
            | Node::DotsType(_)
            | Node::StructType(_)
            | Node::InterfaceType(_)
            | Node::FuncType { .. }
            | Node::MapType { .. }
            | Node::ChanType { .. } => Some(Operand::new(node, Mode::Type, self.type_expr(node))),
            _ => fail!(self, node, "{} is not an expression", self.file.text(node)),
        }
    }

    #[inline]
    fn identifier(&mut self, node: NodeId, name: Name) -> Option<Operand> {
        match self.lookup(name) {
            Some(Binding::Variable(local)) => {
                self.body.locals[local.index()].used = true;
                Some(self.mention_local(node, local))
            }
            Some(Binding::Object(obj)) => self.object(node, obj),
            Some(Binding::Constant(index)) => self.scopes.constants[index as usize]
                .map(|(ty, value)| Operand::new(node, Mode::Constant(value), ty)),
            Some(Binding::Package(_)) => fail!(self, node, "use of package {name} not in selector"),
            None if is_blank(name) => fail!(self, node, "cannot use _ as value or type"),
            None => fail!(self, node, "undefined: {name}"),
        }
    }

    /// The operand of a name that denotes `obj`.
    pub(super) fn object(&mut self, node: NodeId, obj: ObjId) -> Option<Operand> {
        let (ty, kind) = (obj.ty(), obj.kind());
        let mode = match kind {
            ObjKind::Const if obj == universe().iota => match self.iota {
                Some(iota) => Mode::Constant(Constant::Int(iota.into())),
                None => fail!(self, node, "cannot use iota outside constant declaration"),
            },
            ObjKind::Const => {
                let is_in_constant_literal =
                    !self.frames.is_empty() && self.body.owner.kind() == ObjKind::Const;
                if is_in_constant_literal || obj.data().constant_references.get().is_some() {
                    self.refer_to(node, obj);
                }
                Mode::Constant(*obj.data().value.get()?)
            }
            ObjKind::Var | ObjKind::Func => {
                self.refer_to(node, obj);
                self.entry(node).set_note(Note::Object(obj));
                match kind {
                    ObjKind::Var => Mode::Variable,
                    _ if obj.type_params().is_empty() => Mode::Value,
                    _ => Mode::GenericFunction(obj, TypeList::EMPTY),
                }
            }
            ObjKind::Type | ObjKind::Alias if !obj.own_type_params().is_empty() => Mode::GenericType(obj),
            ObjKind::Type | ObjKind::Alias | ObjKind::TypeParam => {
                if !self.site.allows(18) && (obj == universe().any || obj == universe().comparable) {
                    self.site.require(18, node, format_args!("predeclared {}", obj.name()));
                }
                Mode::Type
            }
            ObjKind::Builtin(builtin) => {
                return Some(Operand::new(node, Mode::Builtin(builtin), TypeId::VOID));
            }
            ObjKind::Nil => Mode::Nil,
        };
        (ty != TypeId::INVALID).then_some(Operand::new(node, mode, ty))
    }

    /// Notes a dependency for the order of initialization.
    pub(super) fn refer_to(&mut self, node: NodeId, obj: ObjId) {
        if obj.package() == Some(self.site.pkg) {
            self.body.references.push((node, obj));
        }
    }

    fn literal(&mut self, node: NodeId, kind: LitKind) -> Option<Operand> {
        let text = self.file.literal_text(node);
        let ty = match kind {
            LitKind::Int => TypeId::UNTYPED_INT,
            LitKind::Float => TypeId::UNTYPED_FLOAT,
            LitKind::Imaginary => TypeId::UNTYPED_COMPLEX,
            LitKind::Rune => TypeId::UNTYPED_RUNE,
            LitKind::String => TypeId::UNTYPED_STRING,
        };
        if !matches!(kind, LitKind::Rune | LitKind::String) {
            if !self.site.allows(13)
                && let Some(feature) = newer_number_syntax(kind, text)
            {
                self.site.require(13, node, feature);
            }
            if text.len() > MAX_LITERAL_LENGTH {
                fail!(self, node, "excessively long constant: {}... ({} chars)", &text[..10], text.len());
            }
        }
        let Some(value) = Constant::from_literal(kind, text) else {
            fail!(self, node, "malformed constant: {text}")
        };
        self.constant_result(Operand::new(node, Mode::Constant(value), ty), "")
    }

    fn assertion(&mut self, node: NodeId, x: NodeId, ty: NodeId) -> Option<Operand> {
        let x = self.value(x)?;
        self.expect_interface(x, &"invalid operation: ", "type assertion")?;
        let target = self.variable_type(ty);
        if let Some(reason) = explain_impossible(x.ty, target) {
            let text = self.file.text(node);
            error!(
                self,
                node, "impossible type assertion: {text}\n\t{target} does not implement {} {reason}", x.ty
            );
        }
        Some(Operand::new(node, Mode::CommaOk, target))
    }

    /// Checks the operand of a type assertion or type switch.
    pub(super) fn expect_interface(&self, x: Operand, prefix: &dyn Display, what: &str) -> Option<()> {
        if x.ty.is_param() {
            fail!(self, x, "{prefix}cannot use {what} on type parameter value {x}");
        }
        if !x.ty.is_interface() {
            fail!(self, x, "{prefix}{x} is not an interface");
        }
        Some(())
    }
}

impl Operand {
    /// Whether an error in its type has been reported. A type is not looked into, as it may be half resolved.
    #[inline]
    fn is_invalid(&self) -> bool {
        match self.mode {
            Mode::Type | Mode::GenericType(_) => self.ty == TypeId::INVALID,
            _ => self.ty.underlying() == TypeId::INVALID,
        }
    }
}

/// What a numeric literal uses of the syntax that came with go1.13.
fn newer_number_syntax(kind: LitKind, text: &str) -> Option<&'static str> {
    match text.as_bytes() {
        _ if text.contains('_') => Some("underscore in numeric literal"),
        [b'0', b'b' | b'B', ..] => Some("binary literal"),
        [b'0', b'o' | b'O', ..] => Some("0o/0O-style octal literal"),
        [b'0', b'x' | b'X', ..] if kind != LitKind::Int => Some("hexadecimal floating-point literal"),
        _ => None,
    }
}
