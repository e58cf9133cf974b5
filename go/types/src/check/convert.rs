//! Explicit conversions.

use gust_syntax::NodeId;

use super::Checker;
use super::operand::{Mode, Operand};
use crate::ty::Class;
use crate::{Constant, TypeId};

/// The result of converting a constant of type `from` to the constant type `to`.
fn convert_constant(value: Constant, from: TypeId, to: TypeId) -> Option<Constant> {
    if from.is_integer() && to.is_string() {
        let rune = value.as_u64().and_then(|code| char::from_u32(code.try_into().ok()?));
        return Some(Constant::String(
            rune.unwrap_or(char::REPLACEMENT_CHARACTER).to_string().leak().as_bytes(),
        ));
    }
    value.convert(to)
}

impl Checker {
    /// `target(args)`.
    pub(super) fn conversion(
        &mut self,
        node: NodeId,
        target: TypeId,
        args: &[NodeId],
        dots: bool,
    ) -> Option<Operand> {
        let x = match *args {
            [] => fail!(self, node, "missing argument in conversion to {target}"),
            [arg] => self.value(arg)?,
            [.., last] => fail!(self, last, "too many arguments in conversion to {target}"),
        };
        if target.interface().is_some_and(|interface| !interface.is_method_set()) {
            fail!(
                self,
                node,
                "cannot use interface {target} in conversion (contains specific type constraints or is comparable)"
            );
        }
        if dots {
            fail!(self, x, "invalid use of ... in conversion to {target}");
        }
        match x.constant() {
            Some(value) if target.is(Class::CONSTANT) || target.underlying() == TypeId::INVALID => {
                match convert_constant(value, x.ty, target) {
                    Some(value) => Some(Operand::new(node, Mode::Constant(value), target)),
                    None if x.ty.is_integer() && target.is_integer() => {
                        fail!(self, x, "constant {value} overflows {target}")
                    }
                    None if x.ty.is(Class::NUMERIC)
                        && target.is_integer()
                        && value.to_integer().is_none() =>
                    {
                        fail!(self, x, "cannot convert {x} to type {target} (truncated)")
                    }
                    None => fail!(self, x, "cannot convert {x} to type {target}"),
                }
            }
            Some(value) if target.is_param() => {
                self.convert_constant_to_param(x, value, target).map(|()| Operand::value(node, target))
            }
            _ => self.convert_value(x, target).map(|()| Operand::value(node, target)),
        }
    }

    fn convert_constant_to_param(&mut self, x: Operand, value: Constant, target: TypeId) -> Option<()> {
        let terms = target.terms();
        let converts = |ty: TypeId| {
            convert_constant(value, x.ty, ty).is_some()
                || x.ty.is_string() && TypeId::STRING.is_convertible_to(ty, &|_| true)
        };
        let reason = match terms.iter().map(|term| term.ty).find(|&ty| !converts(ty)) {
            _ if terms.is_empty() => format!("{target} does not contain specific types"),
            Some(ty) if x.ty.is_integer() && ty.is_integer() => {
                format!("constant {value} overflows {ty} (in {target})")
            }
            Some(ty) => format!("cannot convert {x} to type {ty} (in {target})"),
            None => {
                // A number must go straight to the type argument: its default type might not hold it.
                if target.all_are(Class::NUMERIC) {
                    self.settle(Operand { ty: target, ..x });
                    return Some(());
                }
                return self.convert_untyped(x, x.ty.default_type()).map(|_| ());
            }
        };
        fail!(self, x, "cannot convert {x} to type {target}: {reason}")
    }

    fn convert_value(&mut self, x: Operand, target: TypeId) -> Option<()> {
        let site = self.site;
        let allows = move |minor| site.allows(minor);
        let from = x.ty.default_type();
        let is_convertible =
            if x.is_nil() { target.has_nil() } else { from.is_convertible_to(target, &allows) };
        if !is_convertible {
            let reason = from.explain_inconvertible(target, &allows).filter(|_| !x.is_nil());
            let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            fail!(self, x, "cannot convert {x} to type {target}{reason}");
        }
        if x.ty.is_untyped() {
            let takes_target = x.is_nil() || x.constant().is_none() && !target.is_interface();
            if takes_target {
                self.settle(Operand { ty: target, ..x });
            } else {
                self.convert_untyped(x, from)?;
            }
        }
        Some(())
    }
}
