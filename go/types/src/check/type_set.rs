//! The sets of types that constraints describe, and what all the types of a set have in common.

use std::fmt;

use gust_syntax::ChanDir;
use smallvec::SmallVec;

use crate::ty::Class;
use crate::{Interface, Term, TypeId, TypeKind};

pub(super) type Terms = SmallVec<[Term; 16]>;

impl Term {
    /// Whether each type of `other` is one of this term's. Two terms are nested or else disjoint.
    pub(super) fn covers(self, other: Self) -> bool {
        if self.tilde { other.ty.underlying() == self.ty } else { self == other }
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.covers(other) || other.covers(self)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", if self.tilde { "~" } else { "" }, self.ty)
    }
}

/// Adds a term to a union whose terms are disjoint.
pub(super) fn add_term(terms: &mut Vec<Term>, term: Term) {
    if !terms.iter().any(|known| known.covers(term)) {
        terms.retain(|&known| !term.covers(known));
        terms.push(term);
    }
}

/// The types that are in both unions; `None` stands for all types.
pub(super) fn intersect(a: Option<Box<[Term]>>, b: Option<Box<[Term]>>) -> Option<Box<[Term]>> {
    let (Some(left), Some(right)) = (&a, &b) else { return a.or(b) };
    let common = |x: Term| {
        right.iter().filter(move |y| x.overlaps(**y)).map(move |&y| if x.covers(y) { y } else { x })
    };
    Some(left.iter().copied().flat_map(common).collect())
}

impl Interface {
    /// The terms, less those that `comparable` rules out.
    pub(super) fn effective_terms(&self) -> Option<Terms> {
        let terms = self.terms.as_ref()?.iter().copied();
        Some(terms.filter(|term| !self.comparable || term.ty.is_strictly_comparable()).collect())
    }
}

impl TypeId {
    /// The terms of a type parameter's constraint, if it has any; for another type, that type.
    pub(super) fn terms(self) -> Terms {
        if self.is_param() {
            self.type_set().and_then(Interface::effective_terms).unwrap_or_default()
        } else {
            smallvec::smallvec![Term { tilde: false, ty: self }]
        }
    }

    /// Whether `test` holds for the type, or for each of the types that a type parameter is limited to.
    #[inline]
    pub(super) fn all(self, mut test: impl FnMut(Self) -> bool) -> bool {
        if !self.is_param() {
            return test(self);
        }
        let terms = self.terms();
        !terms.is_empty() && terms.iter().all(|term| test(term.ty))
    }

    #[inline]
    pub(super) fn all_are(self, class: Class) -> bool {
        self.is(class) || self.is_param() && self.all(|ty| ty.is(class))
    }

    /// The underlying type, or the one that all types of a type parameter share.
    #[inline]
    pub(super) fn core(self) -> Option<Self> {
        if self.is_param() { self.common(Self::underlying).ok() } else { Some(self.underlying()) }
    }

    /// The type that `view` gives for all the types of a type parameter; channels may differ in having a
    /// direction. The error says why there is none.
    pub(super) fn common(self, view: impl Fn(Self) -> Self) -> Result<Self, String> {
        let terms = self.terms();
        let (first, rest) = terms.split_first().ok_or("no specific type")?;
        let (mut witness, mut common) = (first.ty, view(first.ty));
        for &Term { ty, .. } in rest {
            match (common.kind(), view(ty).kind()) {
                (a, b) if a == b => {}
                (TypeKind::Chan { elem: a, .. }, TypeKind::Chan { elem: b, .. }) if a != b => {
                    return Err(format!("channels {witness} and {ty} have different element types"));
                }
                (TypeKind::Chan { .. }, TypeKind::Chan { dir: ChanDir::Both, .. }) => {}
                (TypeKind::Chan { dir: ChanDir::Both, .. }, TypeKind::Chan { .. }) => {
                    (witness, common) = (ty, view(ty))
                }
                (TypeKind::Chan { .. }, TypeKind::Chan { .. }) => {
                    return Err(format!("channels {witness} and {ty} have conflicting directions"));
                }
                _ => return Err(format!("{witness} and {ty} have different underlying types")),
            }
        }
        Ok(common)
    }

    /// The underlying type, but `[]byte` for a string.
    pub(super) fn string_as_bytes(self) -> Self {
        if self.is_string() { Self::BYTE.slice_of() } else { self.underlying() }
    }

    /// Whether `==` is defined on the type.
    pub(super) fn supports_equality(self) -> bool {
        self.comparable_in(false, &mut Vec::new())
    }

    /// Whether `==` is defined on the type and cannot panic.
    pub(super) fn is_strictly_comparable(self) -> bool {
        self.comparable_in(true, &mut Vec::new())
    }

    fn comparable_in(self, strictly: bool, assumed: &mut Vec<Self>) -> bool {
        if !self.is_comparable() || strictly && self.holds_interface() || self == Self::UNTYPED_NIL {
            return false;
        }
        if !self.holds_param() || assumed.contains(&self) {
            return true;
        }
        assumed.push(self);
        let holds = match *self.underlying_kind() {
            TypeKind::Array { elem, .. } => elem.comparable_in(strictly, assumed),
            TypeKind::Struct(ref fields) => {
                fields.iter().all(|field| field.ty.comparable_in(strictly, assumed))
            }
            _ => self.type_set().is_none_or(|set| set.is_strictly_comparable(assumed)),
        };
        if !holds {
            assumed.retain(|&ty| ty != self);
        }
        holds
    }

    /// Whether `nil` is one of the type's values.
    pub(super) fn has_nil(self) -> bool {
        self.all(|ty| match ty.underlying_kind() {
            TypeKind::Basic(_) => ty.underlying() == Self::UNSAFE_POINTER,
            kind => !matches!(kind, TypeKind::Array { .. } | TypeKind::Struct(_) | TypeKind::Tuple(_)),
        })
    }
}

impl Interface {
    /// Whether all types of the set are; those in `assumed` are taken to be.
    pub(super) fn is_strictly_comparable(&self, assumed: &mut Vec<TypeId>) -> bool {
        let Some(terms) = &self.terms else { return self.comparable };
        let mut verdicts = terms.iter().map(|term| term.ty.comparable_in(true, assumed));
        // `comparable` takes the other terms out of the set, and an empty set has no operations.
        if self.comparable {
            verdicts.any(|holds| holds)
        } else {
            !terms.is_empty() && verdicts.all(|holds| holds)
        }
    }
}
