//! Giving untyped expressions the types that their contexts ask for.
//!
//! An untyped expression is recorded as such when it is checked. When its context is known, the type is
//! pushed down to those operands that take theirs from it: the operands of arithmetic, and what is shifted.

use gust_syntax::{Node, NodeId};

use super::Checker;
use super::operand::{Mode, Operand};
use crate::constant::Misfit;
use crate::ty::Class;
use crate::{Basic, Constant, TypeId};

/// The untyped type that has the values of both, if there is one.
pub(super) fn wider_untyped(a: TypeId, b: TypeId) -> Option<TypeId> {
    (a == b || a.is(Class::NUMERIC) && b.is(Class::NUMERIC)).then_some(a.max(b))
}

impl Operand {
    /// This untyped operand as it would be where a `target` is wanted.
    pub(super) fn adapted_to(self, target: TypeId) -> Result<Self, Misfit> {
        let typed = |ty| Ok(Self { ty, ..self });
        match (target.basic(), self.mode) {
            (Some(Basic::Invalid), _) => typed(target),
            _ if target.is_untyped() => {
                let wider = wider_untyped(self.ty, target).ok_or(Misfit::Kind)?;
                if wider == self.ty || self.constant().is_none() {
                    typed(wider)
                } else {
                    self.represented_as(wider)
                }
            }
            (_, Mode::Nil) if target.has_nil() => typed(target),
            (Some(_), Mode::Constant(_)) => self.represented_as(target),
            (Some(basic), Mode::Value | Mode::CommaOk) => {
                let class = if self.ty.is(Class::NUMERIC) { Class::NUMERIC } else { Class::BOOLEAN };
                if basic.class().intersects(class) { typed(target) } else { Err(Misfit::Kind) }
            }
            _ if target.is_param() && target.all(|ty| self.adapted_to(ty).is_ok()) => typed(target),
            _ if target.is_empty_interface() => self.adapted_to(self.ty.default_type()),
            _ => Err(Misfit::Kind),
        }
    }

    #[inline]
    fn represented_as(self, ty: TypeId) -> Result<Self, Misfit> {
        let (value, basic) = self.constant().zip(ty.basic()).ok_or(Misfit::Kind)?;
        let is_cut = basic.class().intersects(Class::INTEGER) && self.ty.is(Class::FLOAT | Class::COMPLEX);
        let value =
            value.represent(basic).map_err(|misfit| if is_cut { Misfit::Truncated } else { misfit })?;
        Ok(Self { mode: Mode::Constant(value), ty, ..self })
    }
}

impl Checker {
    /// Converts `x` to `target` if it is untyped, and records that. Nothing is reported about `x` itself.
    #[inline]
    pub(super) fn adapt(&mut self, x: Operand, target: TypeId) -> Result<Operand, Misfit> {
        if !x.ty.is_untyped() || x.ty == target {
            return Ok(x);
        }
        let adapted = x.adapted_to(target)?;
        self.settle(adapted);
        Ok(adapted)
    }

    /// As [`Self::adapt`], and reports a failure.
    pub(super) fn convert_untyped(&mut self, x: Operand, target: TypeId) -> Option<Operand> {
        self.adapt(x, target).map_err(|misfit| self.report_misfit(x, target, misfit)).ok()
    }

    pub(super) fn report_misfit(&self, x: Operand, target: TypeId, misfit: Misfit) {
        let target = target.underlying();
        match misfit {
            Misfit::Kind => error!(self, x, "cannot convert {x} to type {target}"),
            Misfit::Truncated => error!(self, x, "{x} truncated to {target}"),
            Misfit::Overflow => error!(self, x, "{x} overflows {target}"),
        }
    }

    /// Records that an expression that was untyped has become `x`.
    pub(super) fn settle(&mut self, x: Operand) {
        if x.constant().is_none() {
            return self.push_down(x.node, x.ty);
        }
        let mut node = x.node;
        loop {
            self.record_operand(Operand { node, ..x });
            let Node::Paren(inner) = self.file[node] else { break };
            node = inner;
        }
    }

    fn push_down(&mut self, mut node: NodeId, ty: TypeId) {
        let mut is_shifted = false;
        // The second value of a two-valued form has no node, so it stops here too.
        while self.body.type_of(node).is_untyped() && self.body.type_of(node) != ty {
            if let Some(value) = self.body.constant(node) {
                return self.settle_constant(node, value, ty, is_shifted);
            }
            self.entry(node).ty = ty;
            (node, is_shifted) = match self.file[node] {
                Node::Paren(x) => (x, is_shifted),
                Node::Unary { x, .. } => (x, false),
                Node::Binary { op, x, .. } if op.is_shift() => (x, true),
                Node::Binary { op, x, y } if !op.is_comparison() => {
                    self.push_down(y, ty);
                    (x, false)
                }
                _ => return,
            };
        }
    }

    fn settle_constant(&mut self, node: NodeId, value: Constant, ty: TypeId, is_shifted: bool) {
        let x = Operand::new(node, Mode::Constant(value), self.body.type_of(node));
        if ty.is_untyped() {
            return;
        }
        if is_shifted && !ty.all_are(Class::INTEGER) {
            return error!(
                self,
                x,
                "invalid operation: shifted operand {} (type {ty}) must be integer",
                self.file.text(node)
            );
        }
        self.convert_untyped(x, ty);
    }
}
