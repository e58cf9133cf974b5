//! Whether a type implements an interface or satisfies a constraint, and why not.

use gust_base::Name;

use super::{Site, current_spelling};
use crate::{Interface, LookupError, Member, MemberKind, Method, Term, TypeId};

/// The first method of `interface` that `ty` lacks, where `matches` compares signatures.
pub(super) fn missing_method(
    ty: TypeId,
    interface: &Interface,
    mut matches: impl FnMut(TypeId, TypeId) -> bool,
) -> Option<&Method> {
    interface.methods.iter().find(|method| match ty.lookup(method.name, method.pkg) {
        Ok(found) => {
            !found.is_in_method_set() || !matches(found.ty, method.signature) && !found.ty.has_invalid()
        }
        Err(_) => !ty.may_lack_members(),
    })
}

impl TypeId {
    /// Whether an error has hidden some of the type's fields or methods.
    pub(super) fn may_lack_members(self) -> bool {
        let base = self.pointee().unwrap_or(self);
        let is_invalid = |ty: Self| ty.strip_pointer().0.underlying() == Self::INVALID;
        is_invalid(base)
            || base.as_param().is_some_and(|param| is_invalid(param.constraint()))
            || base.fields().iter().any(|field| field.embedded && is_invalid(field.ty))
    }

    /// A field or method whose name differs from `name` only in case or in its package.
    pub(super) fn similar_member(self, name: Name) -> Option<Member> {
        let wanted = name.as_str().to_lowercase();
        let mut similar =
            self.member_names().into_iter().filter(|(name, ..)| name.as_str().to_lowercase() == wanted);
        similar.find_map(|(name, pkg, _)| self.lookup(name, pkg).ok())
    }

    /// If it points to an interface or type parameter, a reminder that it is not one itself.
    pub(super) fn pointer_confusion(self) -> Option<String> {
        let base = self.pointee()?;
        let what = if base.is_param() { "type parameter" } else { "interface" };
        (base.is_param() || base.is_interface())
            .then(|| format!("type {self} is pointer to {what}, not {what}"))
    }
}

/// The reason, in parentheses, why `ty` does not have `method`.
pub(super) fn explain_missing(ty: TypeId, method: &Method) -> String {
    let name = method.name;
    let have_and_want = |found: &Member| {
        let spelling = current_spelling();
        let text = |name, ty: TypeId| {
            format!("{name}{}", ty.signature().map(|ty| spelling.signature(ty)).unwrap_or_default())
        };
        format!("\n\t\thave {}\n\t\twant {}", text(found.name, found.ty), text(name, method.signature))
    };
    match ty.lookup(name, method.pkg) {
        Err(LookupError::Ambiguous) => format!("(ambiguous selector {ty}.{name})"),
        Ok(found) if found.kind == MemberKind::Field => format!("({ty}.{name} is a field, not a method)"),
        Ok(found) if !found.is_in_method_set() => format!("(method {name} has pointer receiver)"),
        Ok(found) => format!("(wrong type for method {name}){}", have_and_want(&found)),
        Err(LookupError::Missing) => match (ty.pointer_confusion(), ty.similar_member(name)) {
            (Some(confusion), _) => format!("({confusion})"),
            (_, Some(found)) if found.kind == MemberKind::Field => format!("(missing method {name})"),
            (_, Some(found)) if found.name == name => format!("(unexported method {name})"),
            (_, Some(found)) => format!("(missing method {name}){}", have_and_want(&found)),
            (None, None) => format!("(missing method {name})"),
        },
    }
}

/// Why `ty` lacks the methods of `target`, if it does.
pub(super) fn explain_unimplemented(ty: TypeId, target: TypeId, verb: &str) -> Option<String> {
    let reason = match target.interface() {
        Some(interface) => explain_missing(ty, missing_method(ty, interface, |a, b| a == b)?),
        None => format!("({})", target.pointer_confusion()?),
    };
    Some(format!("{ty} does not {verb} {} {reason}", current_spelling().constraint(target)))
}

/// Why the type argument `ty` does not satisfy `constraint`, if it does not.
pub(super) fn explain_unsatisfied(site: Site, ty: TypeId, constraint: TypeId) -> Option<String> {
    if constraint == TypeId::ANY || ty.may_lack_members() {
        return None;
    }
    let (interface, name) = (constraint.interface()?, || current_spelling().constraint(constraint));
    let own_terms = ty.type_set().and_then(Interface::effective_terms);
    if own_terms.as_ref().is_some_and(|terms| terms.is_empty()) {
        return None;
    }
    let terms = interface.effective_terms();
    if terms.as_ref().is_some_and(|terms| terms.is_empty()) {
        return Some(format!("cannot satisfy {} (empty type set)", name()));
    }
    if let Some(reason) = explain_unimplemented(ty, constraint, "satisfy") {
        return Some(reason);
    }
    let Some(terms) = terms else {
        return match ty {
            _ if !interface.comparable || ty.is_strictly_comparable() => None,
            _ if !ty.supports_equality() => Some(format!("{ty} does not satisfy comparable")),
            _ => (!site.allows(20)).then(|| format!("{ty} to satisfy comparable {}", site.needs_version(20))),
        };
    };
    let is_covered = |term: Term| terms.iter().any(|allowed| allowed.covers(term));
    let detail = if ty.type_set().is_some() {
        if own_terms.is_some_and(|own| own.into_iter().all(is_covered)) {
            return None;
        }
        String::new()
    } else if is_covered(Term { tilde: false, ty }) {
        return None;
    } else if let Some(near) = terms.iter().find(|term| term.ty == ty.underlying()) {
        format!(" (possibly missing ~ for {near} in {})", name())
    } else if interface.terms.iter().flatten().any(|term| term.ty == ty) {
        format!(" ({} mentions {ty}, but {ty} is not in the type set of {0})", name())
    } else {
        format!(" ({ty} missing in {})", current_spelling().terms(&terms))
    };
    Some(format!("{ty} does not satisfy {}{detail}", name()))
}

/// Why a value of the interface type `interface` can never have the dynamic type `ty`, if it cannot.
pub(super) fn explain_impossible(interface: TypeId, ty: TypeId) -> Option<String> {
    if ty.is_interface() || ty.is_param() {
        return None;
    }
    Some(explain_missing(ty, missing_method(ty, interface.interface()?, |a, b| a == b)?))
}
