//! Replacing type parameters by type arguments.

use super::{Field, Memo, Signature, TypeId, TypeKind, TypeList};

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
        self.map_params_with(replace, &mut Memo::default())
    }

    fn map_params_with(self, replace: &dyn Fn(Self) -> Self, memo: &mut Memo<Self, Self>) -> Self {
        if !self.has_params() {
            return self;
        }
        if self.is_param() {
            return replace(self);
        }
        memo.get(&self).unwrap_or_else(|| {
            let mapped = self.map_parts(&mut |part| part.map_params_with(replace, memo));
            memo.record(self, mapped)
        })
    }

    /// Calls `visit` with each type parameter in the type, at least once.
    pub(crate) fn for_each_param(self, mut visit: impl FnMut(Self)) {
        fn walk(ty: TypeId, visit: &mut dyn FnMut(TypeId), memo: &mut Memo<TypeId, ()>) {
            if ty.is_param() {
                visit(ty);
            } else if ty.has_params() && memo.get(&ty).is_none() {
                memo.record(ty, ());
                ty.kind().for_each_part(|part| walk(part, visit, memo));
            }
        }
        walk(self, &mut visit, &mut Memo::default());
    }

    /// A type of the same form, with `map` applied to each direct part.
    pub(crate) fn map_parts(self, map: &mut dyn FnMut(Self) -> Self) -> Self {
        let mut list = |list: TypeList| list.iter().map(&mut *map).collect();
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
                let mut interface = interface.clone();
                interface.methods.iter_mut().for_each(|method| method.signature = map(method.signature));
                interface.terms.iter_mut().flatten().for_each(|term| term.ty = map(term.ty));
                return Self::from_interface(interface);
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
