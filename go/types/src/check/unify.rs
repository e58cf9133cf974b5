//! Unification of types, by the rules in the appendix of the language specification.

use gust_syntax::ChanDir;
use smallvec::SmallVec;

use crate::ty::Memo;
use crate::{Interface, TypeId, TypeKind, TypeList};

/// Constraints that refer to each other can make unification go on for ever; it fails beyond this depth.
const MAX_DEPTH: u32 = 50;

/// How closely two types must agree.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Match {
    Exact,
    /// Loosely at the top, and exactly below.
    Assignable,
    /// A defined type matches its underlying type, and channel directions are ignored, at any depth.
    Loose,
}

struct Variable {
    param: TypeId,
    /// Variables that must be equal have the same class, which is the index of one of them.
    class: usize,
    /// The type found for the class of this number.
    value: Option<TypeId>,
}

/// Type parameters to be solved for, and what is known about them.
#[derive(Default)]
pub(super) struct Unifier {
    variables: SmallVec<[Variable; 4]>,
    /// Whether an interface matches a type that has its methods, as it does from go1.21.
    by_methods: bool,
    depth: u32,
    /// Pairs that have been unified, and so stay that way.
    unified: Memo<(TypeId, TypeId, Match), ()>,
}

impl Unifier {
    pub fn new(by_methods: bool) -> Self {
        Self { by_methods, ..Self::default() }
    }

    pub fn add(&mut self, param: TypeId, value: Option<TypeId>) {
        self.variables.push(Variable { param, class: self.variables.len(), value });
    }

    pub fn params(&self) -> SmallVec<[TypeId; 4]> {
        self.variables.iter().map(|variable| variable.param).collect()
    }

    fn class(&self, ty: TypeId) -> Option<usize> {
        self.variables.iter().find(|variable| variable.param == ty).map(|variable| variable.class)
    }

    pub fn is_variable(&self, ty: TypeId) -> bool {
        self.class(ty).is_some()
    }

    pub fn mentions_variable(&self, ty: TypeId) -> bool {
        let mut found = false;
        ty.for_each_param(|param| found |= self.is_variable(param));
        found
    }

    pub fn get(&self, param: TypeId) -> Option<TypeId> {
        self.variables[self.class(param)?].value
    }

    pub fn set(&mut self, param: TypeId, value: TypeId) {
        if let Some(class) = self.class(param) {
            self.variables[class].value = Some(value);
        }
    }

    pub fn unify(&mut self, x: TypeId, y: TypeId, how: Match) -> bool {
        if x == y || self.unified.get(&(x, y, how)).is_some() {
            return true;
        }
        self.depth += 1;
        let unified = self.depth <= MAX_DEPTH
            && match (self.class(x), self.class(y)) {
                (Some(a), Some(b)) => self.join(a, b, how),
                (Some(class), None) => self.bind(class, y, how),
                (None, Some(class)) => self.bind(class, x, how),
                (None, None) => self.unify_known(x, y, how),
            };
        self.depth -= 1;
        if unified {
            self.unified.record((x, y, how), ());
        }
        unified
    }

    fn join(&mut self, a: usize, b: usize, how: Match) -> bool {
        match (self.variables[a].value, self.variables[b].value) {
            (Some(x), Some(y)) => self.unify(x, y, how),
            (x, y) => {
                self.variables[a].value = x.or(y);
                self.variables
                    .iter_mut()
                    .filter(|variable| variable.class == b)
                    .for_each(|variable| variable.class = a);
                true
            }
        }
    }

    fn bind(&mut self, class: usize, ty: TypeId, how: Match) -> bool {
        let Some(known) = self.variables[class].value else {
            self.variables[class].value = Some(ty);
            return true;
        };
        if !self.unify(known, ty, how) {
            return false;
        }
        // Either type would do for the variable only if neither is more general.
        let agree = match (known.interface(), ty.interface()) {
            (Some(_), Some(_)) if known.named().is_some() && ty.named().is_some() => known == ty,
            (a, b) => a.map(|a| a.methods.len()) == b.map(|b| b.methods.len()),
        };
        let is_directed = matches!(ty.underlying_kind(), TypeKind::Chan { dir, .. } if *dir != ChanDir::Both);
        if agree && how != Match::Exact && known.named().is_none() && (ty.named().is_some() || is_directed) {
            self.variables[class].value = Some(ty);
        }
        agree
    }

    /// Unifies two different types, neither of which is a variable.
    fn unify_known(&mut self, x: TypeId, y: TypeId, how: Match) -> bool {
        if how != Match::Exact {
            let is_literal = |ty: TypeId| {
                ty.named().is_none() && !ty.is_param() && !(self.by_methods && ty.is_interface())
            };
            if let Some((named, literal)) =
                [(x, y), (y, x)].into_iter().find(|&(a, b)| a.named().is_some() && is_literal(b))
            {
                return self.unify(named.underlying(), literal, how);
            }
            match (x.interface(), y.interface()) {
                _ if !self.by_methods => {}
                (Some(a), Some(b)) => {
                    let (fewer, more) = if a.methods.len() <= b.methods.len() { (a, y) } else { (b, x) };
                    return a.comparable == b.comparable
                        && a.terms == b.terms
                        && self.has_methods(more, fewer);
                }
                (Some(interface), None) => return self.has_methods(y, interface),
                (None, Some(interface)) => return self.has_methods(x, interface),
                (None, None) => {}
            }
        }
        let inner = if how == Match::Loose { how } else { Match::Exact };
        match (x.kind(), y.kind()) {
            (TypeKind::Param(_), _) => x.core().is_some_and(|core| self.unify(core, y, Match::Assignable)),
            (_, TypeKind::Param(_)) => y.core().is_some_and(|core| self.unify(x, core, Match::Assignable)),
            (&TypeKind::Pointer(a), &TypeKind::Pointer(b)) | (&TypeKind::Slice(a), &TypeKind::Slice(b)) => {
                self.unify(a, b, inner)
            }
            (&TypeKind::Array { elem: a, len: m }, &TypeKind::Array { elem: b, len: n }) => {
                m == n && self.unify(a, b, inner)
            }
            (&TypeKind::Map { key: j, elem: a }, &TypeKind::Map { key: k, elem: b }) => {
                self.unify(j, k, inner) && self.unify(a, b, inner)
            }
            (&TypeKind::Chan { dir: m, elem: a }, &TypeKind::Chan { dir: n, elem: b }) => {
                (how != Match::Exact || m == n) && self.unify(a, b, inner)
            }
            (TypeKind::Struct(a), TypeKind::Struct(b)) => {
                a.len() == b.len()
                    && a.iter()
                        .zip(b)
                        .all(|(a, b)| crate::Field { ty: b.ty, ..*a } == *b && self.unify(a.ty, b.ty, inner))
            }
            (TypeKind::Signature(a), TypeKind::Signature(b)) => {
                a.variadic == b.variadic
                    && self.unify_lists(a.params, b.params, inner)
                    && self.unify_lists(a.results, b.results, inner)
            }
            (TypeKind::Interface(a), TypeKind::Interface(b)) => {
                a.comparable == b.comparable
                    && a.terms == b.terms
                    && a.methods.len() == b.methods.len()
                    && self.has_methods(x, b)
            }
            (&TypeKind::Named { obj: m, args: a }, &TypeKind::Named { obj: n, args: b }) => {
                self.unify_lists(a, b, how) && m == n
            }
            _ => false,
        }
    }

    fn unify_lists(&mut self, a: TypeList, b: TypeList, how: Match) -> bool {
        a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| self.unify(a, b, how))
    }

    fn has_methods(&mut self, ty: TypeId, interface: &Interface) -> bool {
        super::satisfy::missing_method(ty, interface, |a, b| self.unify(a, b, Match::Exact)).is_none()
    }
}
