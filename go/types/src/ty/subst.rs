//! Replacing type parameters by type arguments.

use super::{Field, Interface, Method, Signature, Term, TypeId, TypeKind, TypeList};

/// Maps type parameters to types.
#[derive(Clone, Copy, Debug, Default)]
pub struct Subst {
    params: &'static [TypeId],
    args: &'static [TypeId],
}

impl Subst {
    /// The substitution that changes nothing.
    pub const EMPTY: Self = Self { params: &[], args: &[] };

    /// Maps each of `params` (from [`crate::ObjId::type_params`]) to the argument at its position.
    pub fn new(params: TypeList, args: TypeList) -> Self {
        Self { params: params.as_slice(), args: args.as_slice() }
    }

    /// Whether it changes nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.args.is_empty()
    }

    /// The type arguments.
    pub fn args(&self) -> &'static [TypeId] {
        self.args
    }

    fn get(&self, param: TypeId) -> TypeId {
        self.params.iter().zip(self.args).find(|(known, _)| **known == param).map_or(param, |(_, arg)| *arg)
    }
}

impl TypeId {
    /// The type with `subst` applied.
    #[inline]
    pub fn substitute(self, subst: &Subst) -> Self {
        if subst.is_empty() { self } else { self.map_params(&|param| subst.get(param)) }
    }

    /// The type with each type parameter replaced by what `replace` gives for it.
    pub(crate) fn map_params(self, replace: &dyn Fn(Self) -> Self) -> Self {
        if !self.has_params() {
            self
        } else if self.is_param() {
            replace(self)
        } else {
            self.map_parts(&|part| part.map_params(replace))
        }
    }

    /// A type of the same form, with `map` applied to each direct part.
    pub(crate) fn map_parts(self, map: &dyn Fn(Self) -> Self) -> Self {
        let list = |list: TypeList| list.iter().map(map).collect();
        Self::intern(match *self.kind() {
            TypeKind::Basic(_) | TypeKind::Param(_) => return self,
            TypeKind::Named { args: TypeList::EMPTY, .. } | TypeKind::Tuple(TypeList::EMPTY) => return self,
            TypeKind::Pointer(elem) => return map(elem).pointer_to(),
            TypeKind::Slice(elem) => TypeKind::Slice(map(elem)),
            TypeKind::Array { elem, len } => TypeKind::Array { elem: map(elem), len },
            TypeKind::Map { key, elem } => TypeKind::Map { key: map(key), elem: map(elem) },
            TypeKind::Chan { dir, elem } => TypeKind::Chan { dir, elem: map(elem) },
            TypeKind::Struct(ref fields) => {
                TypeKind::Struct(fields.iter().map(|field| Field { ty: map(field.ty), ..*field }).collect())
            }
            TypeKind::Signature(Signature { params, results, variadic }) => {
                TypeKind::Signature(Signature { params: list(params), results: list(results), variadic })
            }
            TypeKind::Interface(ref interface) => {
                let method = |method: &Method| Method { signature: map(method.signature), ..*method };
                let term = |term: &Term| Term { ty: map(term.ty), ..*term };
                return Self::from_interface(Interface {
                    methods: interface.methods.iter().map(method).collect(),
                    terms: interface.terms.as_ref().map(|terms| terms.iter().map(term).collect()),
                    comparable: interface.comparable,
                });
            }
            TypeKind::Tuple(elements) => TypeKind::Tuple(list(elements)),
            TypeKind::Named { obj, args } => TypeKind::Named { obj, args: list(args) },
        })
    }
}

impl TypeList {
    /// The list with `subst` applied to each type.
    pub fn substitute(self, subst: &Subst) -> Self {
        if subst.is_empty() || !self.iter().any(TypeId::has_params) {
            return self;
        }
        self.iter().map(|ty| ty.substitute(subst)).collect()
    }
}
