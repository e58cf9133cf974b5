//! Assignments, in statements and wherever else a value meets a type.

use std::fmt::Display;

use gust_syntax::{Node, NodeId};
use smallvec::SmallVec;

use super::Checker;
use super::operand::{Mode, Operand};
use super::scope::{Binding, is_blank};
use crate::constant::Misfit;
use crate::note::Note;
use crate::ty::Class;
use crate::{TypeId, TypeKind, TypeList};

/// Values in a row; `None` for each that has an error.
pub(super) type Operands = SmallVec<[Option<Operand>; 4]>;

/// Where several values are wanted, for the message if there are too few or too many.
#[derive(Clone, Copy)]
pub(super) enum Arity {
    Assignment,
    /// With the statement, and the types of the results.
    Return(NodeId, TypeList),
}

/// What stands on the left of an assignment.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    Blank,
    Typed(TypeId),
    Invalid,
}

/// `count` with a noun in the right number.
fn measure(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The lines that compare the types that there are with those that there should be.
pub(super) fn have_and_want(have: &[Option<Operand>], dots: bool, want: TypeList, variadic: bool) -> String {
    let describe = |ty: TypeId| match ty {
        TypeId::UNTYPED_NIL => "nil".into(),
        TypeId::INVALID => "unknown type".into(),
        _ if ty.is_untyped() && ty.is(Class::NUMERIC) => "number".into(),
        _ => ty.default_type().to_string(),
    };
    let have: Vec<_> = have.iter().map(|x| x.map_or("unknown type".into(), |x| describe(x.ty))).collect();
    let mut want: Vec<_> = want.iter().map(describe).collect();
    if let Some(last) = want.last_mut().filter(|_| variadic) {
        last.replace_range(..2, "...");
    }
    format!("\n\thave ({}{})\n\twant ({})", have.join(", "), if dots { "..." } else { "" }, want.join(", "))
}

impl Checker {
    /// Checks that `x` can be assigned to a variable of type `target`, and gives it a type if it has none.
    #[inline]
    pub(super) fn assign(&mut self, x: Operand, target: TypeId, context: &dyn Display) -> Option<Operand> {
        if x.ty == target && !matches!(x.mode, Mode::GenericFunction(..)) {
            return Some(x);
        }
        self.assign_across_types(x, target, context)
    }

    fn assign_across_types(
        &mut self,
        mut x: Operand,
        target: TypeId,
        context: &dyn Display,
    ) -> Option<Operand> {
        if target == TypeId::INVALID {
            return None;
        }
        if matches!(x.mode, Mode::GenericFunction(..)) {
            x = if target.signature().is_some() {
                self.infer_from_target(x, Some(target))
            } else {
                self.without_type_params(x)
            }?;
        }
        if x.ty.is_untyped() {
            let wanted = if target.is_interface() && !x.is_nil() { x.ty.default_type() } else { target };
            x = self.adapt_in(x, wanted, context)?;
        }
        if !self.is_assignable(x.ty, target) {
            let reason =
                x.ty.explain_unassignable(target).map(|reason| format!(": {reason}")).unwrap_or_default();
            if !x.ty.has_invalid() && !target.has_invalid() {
                error!(self, x, "cannot use {x} as {target} value in {context}{reason}");
            }
            return None;
        }
        Some(x)
    }

    fn is_assignable(&mut self, from: TypeId, to: TypeId) -> bool {
        const MAX_RECHECKED_METHODS: usize = 4;
        if self.implementations.contains(&(from, to)) {
            return true;
        }
        let is_assignable = from.is_assignable_to(to);
        if is_assignable
            && from != to
            && to.interface().is_some_and(|interface| interface.methods.len() > MAX_RECHECKED_METHODS)
        {
            self.implementations.insert((from, to));
        }
        is_assignable
    }

    fn adapt_in(&mut self, x: Operand, target: TypeId, context: &dyn Display) -> Option<Operand> {
        let detail = match self.adapt(x, target) {
            Ok(x) => return Some(x),
            Err(Misfit::Kind) => "",
            Err(Misfit::Truncated) => " (truncated)",
            Err(Misfit::Overflow) => " (overflows)",
        };
        fail!(self, x, "cannot use {x} as {target} value in {context}{detail}")
    }

    /// `x` where nothing asks for a particular type.
    #[inline]
    pub(super) fn with_default_type(&mut self, x: Operand, context: &dyn Display) -> Option<Operand> {
        match x.mode {
            Mode::Nil => fail!(self, x, "use of untyped nil in {context}"),
            Mode::GenericFunction(..) => self.without_type_params(x),
            _ if x.ty.is_untyped() => self.adapt_in(x, x.ty.default_type(), context),
            _ => Some(x),
        }
    }

    /// The type of a variable that starts as `x`; `None` after an error.
    pub(super) fn initialize(
        &mut self,
        declared: Option<TypeId>,
        x: Option<Operand>,
        context: &dyn Display,
    ) -> Option<TypeId> {
        match declared {
            Some(ty) => self.assign(x?, ty, context).map(|_| ty),
            None => self.with_default_type(x?, context).map(|x| x.ty),
        }
    }

    /// The values of a list of expressions, where a lone call may give several.
    pub(super) fn values(&mut self, nodes: &[NodeId]) -> Operands {
        let &[node] = nodes else { return nodes.iter().map(|&node| self.single_value(node)).collect() };
        match self.operand(node) {
            Some(Operand { mode: Mode::Value, ty, .. }) if let TypeKind::Tuple(types) = *ty.kind() => {
                types.iter().map(|ty| (ty != TypeId::INVALID).then_some(Operand::value(node, ty))).collect()
            }
            x => smallvec::smallvec![x.and_then(|x| self.as_single_value(x))],
        }
    }

    /// Exactly `count` values from a list of expressions; all are `None` if it has another number.
    pub(super) fn unpack(&mut self, nodes: &[NodeId], count: usize, arity: Arity) -> Operands {
        let mut values = self.values(nodes);
        if let ([Some(x)], 2, Arity::Assignment) = (&values[..], count, arity)
            && matches!(x.mode, Mode::MapIndex | Mode::CommaOk)
        {
            let node = x.node;
            self.entry(self.file.unparen(node)).set_note(Note::CommaOk);
            self.entry(node).set_note(Note::CommaOk);
            values.push(Some(Operand::value(node, TypeId::UNTYPED_BOOL)));
        }
        if values.len() != count {
            if values.iter().all(Option::is_some) {
                self.report_arity(nodes, &values, count, arity);
            }
            values = smallvec::smallvec![None; count];
        }
        values
    }

    fn report_arity(&self, nodes: &[NodeId], values: &[Option<Operand>], count: usize, arity: Arity) {
        match arity {
            Arity::Return(statement, results) => {
                let at = values.get(count).or(values.last()).and_then(|x| *x).map_or(statement, |x| x.node);
                let problem = if values.len() > count { "too many" } else { "not enough" };
                error!(self, at, "{problem} return values{}", have_and_want(values, false, results, false));
            }
            Arity::Assignment => {
                let Some(&at) = nodes.first() else { return };
                let (variables, values) = (measure(count, "variable"), measure(values.len(), "value"));
                match *nodes {
                    [only] if let Node::Call { fun, .. } = self.file[self.file.unparen(only)] => {
                        error!(
                            self,
                            at,
                            "assignment mismatch: {variables} but {} returns {values}",
                            self.file.text(fun)
                        );
                    }
                    _ => error!(self, at, "assignment mismatch: {variables} but {values}"),
                }
            }
        }
    }

    /// Checks an operand on the left of `=`. A variable that stands there alone does not count as used.
    pub(super) fn destination(&mut self, node: NodeId) -> Destination {
        let inner = self.file.unparen(node);
        let x = match self.file.as_ident(inner) {
            Some(name) if is_blank(name) => return Destination::Blank,
            Some(name) if let Some(Binding::Variable(local)) = self.scopes.lookup(name) => {
                let x = self.mention_local(inner, local);
                self.entry(inner).ty = x.ty;
                self.entry(node).ty = x.ty;
                Some(x)
            }
            _ => self.value(node),
        };
        x.and_then(|x| self.assignable_operand(x)).map_or(Destination::Invalid, Destination::Typed)
    }

    /// The type of `x`, if it can be assigned to.
    pub(super) fn assignable_operand(&mut self, x: Operand) -> Option<TypeId> {
        let text = self.file.text(x.node);
        match self.file[x.node] {
            _ if matches!(x.mode, Mode::Variable | Mode::MapIndex) => Some(x.ty),
            Node::Selector { x: base, .. }
                if let Node::Index { x: map, .. } = self.file[self.file.unparen(base)]
                    && matches!(
                        self.body.type_of(map).core().map(TypeId::kind),
                        Some(TypeKind::Map { .. })
                    ) =>
            {
                fail!(self, x, "cannot assign to struct field {text} in map")
            }
            _ => fail!(self, x, "cannot assign to {text} (neither addressable nor a map index expression)"),
        }
    }

    /// Assigns `x` to the operand `node`.
    pub(super) fn store(
        &mut self,
        node: NodeId,
        destination: Destination,
        x: Option<Operand>,
        context: &dyn Display,
    ) {
        let stored = match destination {
            Destination::Blank => {
                let ty = self
                    .initialize(None, x, &format_args!("{context} to _ identifier"))
                    .unwrap_or(TypeId::INVALID);
                self.record(self.file.unparen(node), ty, Note::Blank);
                return self.record(node, ty, Note::Blank);
            }
            Destination::Typed(ty) => self.initialize(Some(ty), x, context),
            Destination::Invalid => None,
        };
        if let Some(local) = self.root_variable(node) {
            self.mark_reassigned(local);
            self.body.locals[local.index()].used |= stored.is_none() && x.is_none();
        }
    }

    /// `lhs = rhs`.
    pub(super) fn assignment(&mut self, lhs: &[NodeId], rhs: &[NodeId]) {
        let destinations: SmallVec<[_; 4]> = lhs.iter().map(|&node| self.destination(node)).collect();
        let values = self.unpack(rhs, lhs.len(), Arity::Assignment);

        for ((&node, destination), x) in lhs.iter().zip(destinations).zip(values) {
            self.store(node, destination, x, &"assignment");
        }
    }

    /// `lhs := rhs`.
    pub(super) fn short_declaration(&mut self, node: NodeId, lhs: &[NodeId], rhs: &[NodeId]) {
        let values = self.unpack(rhs, lhs.len(), Arity::Assignment);
        let mut needs_new_variable = true;
        for (&ident, x) in lhs.iter().zip(values) {
            let Some(name) = self.file.as_ident(ident) else {
                self.check_for_errors(ident);
                error!(self, ident, "non-name {} on left side of :=", self.file.text(ident));
                needs_new_variable = false;
                continue;
            };
            let declared = self.scopes.lookup_in_block(name).map(|(_, declared)| declared);
            let is_repeated = |declared| {
                declared >= lhs[0]
                    || lhs
                        .iter()
                        .take_while(|&&other| other < ident)
                        .any(|&other| self.file.as_ident(other) == Some(name))
            };
            if declared.is_some_and(is_repeated) {
                error!(self, ident, "{name} repeated on left side of :=");
                needs_new_variable = false;
            } else if declared.is_some() {
                let destination = self.destination(ident);
                self.store(ident, destination, x, &"assignment");
            } else {
                let ty = self.initialize(None, x, &"assignment");
                self.declare_variable(ident, ty, ty.is_none());
                needs_new_variable &= is_blank(name);
            }
        }
        if needs_new_variable {
            error!(self, self.file.pos(node), "no new variables on left side of :=");
        }
    }
}
