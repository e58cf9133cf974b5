//! Assignability and convertibility between types.

use gust_syntax::ChanDir;

use super::satisfy::missing_method;
use crate::ty::{Class, Memo};
use crate::{Field, Term, TypeId, TypeKind};

impl TypeId {
    /// Whether it is predeclared, defined, or a type parameter.
    pub(super) fn has_name(self) -> bool {
        matches!(self.kind(), TypeKind::Basic(_) | TypeKind::Named { .. } | TypeKind::Param(_))
    }

    /// Whether a typed value of this type can be assigned to a variable of type `to`.
    pub(super) fn is_assignable_to(self, to: Self) -> bool {
        if self == to {
            return true;
        }
        let (from_underlying, to_underlying) = (self.underlying(), to.underlying());
        if from_underlying == Self::INVALID || to_underlying == Self::INVALID {
            return true;
        }
        let one_is_literal = !self.has_name() || !to.has_name();
        match (from_underlying.kind(), to_underlying.kind()) {
            _ if from_underlying == to_underlying && one_is_literal => true,
            // It lacks type arguments, which has been reported.
            _ if to.named().is_some_and(|(obj, args)| args.len() < obj.type_params().len()) => false,
            (_, TypeKind::Interface(interface)) => missing_method(self, interface, |a, b| a == b).is_none(),
            (TypeKind::Chan { dir: ChanDir::Both, elem: a }, TypeKind::Chan { elem: b, .. }) => {
                a == b && one_is_literal
            }
            (_, TypeKind::Param(_)) => !self.has_name() && to.all(|to| self.is_assignable_to(to)),
            (TypeKind::Param(_), _) => !to.has_name() && self.all(|from| from.is_assignable_to(to)),
            _ => false,
        }
    }

    /// Why a value of this type cannot be assigned to `to`, if there is more to say than that.
    pub(super) fn explain_unassignable(self, to: Self) -> Option<String> {
        let is_interface_pointer = |ty: Self| ty.pointee().is_some_and(Self::is_interface);
        if to.is_interface() || is_interface_pointer(to) {
            return super::satisfy::explain_unimplemented(self, to, "implement");
        }
        if self.is_interface() && to.is_assignable_to(self) {
            return Some("need type assertion".into());
        }
        if to.is_param() && !self.has_name() {
            let term = to.terms().into_iter().find(|term| !self.is_assignable_to(term.ty))?;
            return Some(format!("cannot assign {self} to {} (in {to})", term.ty));
        }
        let term = self.terms().into_iter().find(|term| !term.ty.is_assignable_to(to))?;
        (self.is_param() && !to.has_name()).then(|| format!("cannot assign {} (in {self}) to {to}", term.ty))
    }

    /// Whether a value of this type that is not constant can be converted to `to`, in language `go1.version`.
    pub(super) fn is_convertible_to(self, to: Self, allows: &dyn Fn(u32) -> bool) -> bool {
        if self.is_assignable_to(to) {
            return true;
        }
        if self.is_param() || to.is_param() {
            return self.all(|from| to.all(|to| from.is_convertible_to(to, allows)));
        }
        let (source, target) = (self.underlying(), to.underlying());
        let both = |class| source.is(class) && target.is(class);
        let is_text = |ty: Self| matches!(*ty.kind(), TypeKind::Slice(elem) if matches!(elem.underlying(), Self::BYTE | Self::RUNE));
        let is_address = |ty: Self| ty == Self::UINTPTR || ty.pointee().is_some();
        let is_array_of = |ty: Self, wanted| matches!(*ty.underlying_kind(), TypeKind::Array { elem, .. } if elem == wanted);
        both(Class::INTEGER | Class::FLOAT)
            || both(Class::COMPLEX)
            || target == Self::STRING && (source.is_integer() || is_text(source))
            || source.is_string() && is_text(target)
            || source == Self::UNSAFE_POINTER && is_address(target)
            || target == Self::UNSAFE_POINTER && is_address(source)
            || source.differs_only_in_tags(target)
            || match (self.kind(), to.kind(), source.kind()) {
                (TypeKind::Pointer(a), TypeKind::Pointer(b), _) => {
                    a.underlying().differs_only_in_tags(b.underlying())
                }
                (_, _, &TypeKind::Slice(elem)) => match target.pointee() {
                    Some(array) => is_array_of(array, elem) && allows(17),
                    None => is_array_of(target, elem) && allows(20),
                },
                _ => false,
            }
    }

    /// Why a value of this type cannot be converted to `to`, if there is more to say than that.
    pub(super) fn explain_inconvertible(self, to: Self, allows: &dyn Fn(u32) -> bool) -> Option<String> {
        if self.is_param() || to.is_param() {
            let describe = |term: Term, whole: Self| {
                if whole.is_param() { format!("{} (in {whole})", term.ty) } else { whole.to_string() }
            };
            let mut pairs =
                self.terms().into_iter().flat_map(|from| to.terms().into_iter().map(move |to| (from, to)));
            let (source, target) = pairs.find(|(from, to)| !from.ty.is_convertible_to(to.ty, allows))?;
            return Some(format!(
                "cannot convert {} to type {}",
                describe(source, self),
                describe(target, to)
            ));
        }
        match to.pointee() {
            _ if !self.is_convertible_to(to, &|_| true) => self.explain_unassignable(to),
            Some(_) => Some("conversion of slice to array pointer requires go1.17 or later".into()),
            None => Some("conversion of slice to array requires go1.20 or later".into()),
        }
    }

    fn differs_only_in_tags(self, other: Self) -> bool {
        let memo = &mut Memo::default();
        self == other
            || std::mem::discriminant(self.kind()) == std::mem::discriminant(other.kind())
                && self.without_tags(memo) == other.without_tags(memo)
    }

    fn without_tags(self, memo: &mut Memo<Self, Self>) -> Self {
        if let Some(known) = memo.get(&self) {
            return known;
        }
        let stripped = match self.kind() {
            TypeKind::Named { .. } => self,
            TypeKind::Struct(fields) => {
                let strip = |field: &Field| Field { ty: field.ty.without_tags(memo), tag: None, ..*field };
                Self::intern(TypeKind::Struct(fields.iter().map(strip).collect()))
            }
            _ => self.map_parts(&mut |part| part.without_tags(memo)),
        };
        memo.record(self, stripped)
    }
}
