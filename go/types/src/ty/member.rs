//! Finding fields and methods, through embedded fields, and the method sets that follow from that.

use gust_base::{HashSet, Name, name};
use smallvec::SmallVec;

use super::interface::compare_methods;
use super::{Subst, TypeId, TypeKind, TypeList, is_exported};
use crate::{ObjId, PkgId};

/// Indices of fields, each in the struct that the one before is or points to.
pub type FieldPath = SmallVec<[u32; 4]>;

/// A field or method of a type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub name: Name,
    /// The declaring package if the name is not exported, else `None`.
    pub pkg: Option<PkgId>,
    pub kind: MemberKind,
    /// The embedded fields that lead to the member, and then the member itself if it is a field. A
    /// pointer is followed wherever one stands before a step, the operand included.
    pub path: FieldPath,
    /// The field's type, or the method's signature without its receiver.
    pub ty: TypeId,
    /// Whether the operand, or an embedded field on the way, is a pointer.
    pub indirect: bool,
}

/// What a [`Member`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemberKind {
    Field,
    /// A declared method, with the type arguments of its receiver.
    Method {
        obj: ObjId,
        type_args: TypeList,
    },
    /// The method at `index` in the interface that the path leads to. For a type parameter it is that of
    /// the constraint: look the name up again in the type argument.
    InterfaceMethod {
        index: u32,
    },
}

/// Why a name selects nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LookupError {
    Missing,
    Ambiguous,
}

impl Member {
    /// Whether it is a method that can be called on an operand that has no address.
    pub fn is_in_method_set(&self) -> bool {
        match self.kind {
            MemberKind::Field => false,
            MemberKind::Method { obj, .. } => self.indirect || !obj.has_pointer_receiver(),
            MemberKind::InterfaceMethod { .. } => true,
        }
    }
}

/// A type whose members are promoted, and the way to it.
#[derive(Clone)]
struct Embedding {
    ty: TypeId,
    path: FieldPath,
    indirect: bool,
    /// Whether there is another way of the same length.
    repeated: bool,
}

impl Embedding {
    /// The member that the type itself declares.
    #[inline]
    fn own_member(&self, name: Name, pkg: Option<PkgId>) -> Option<Member> {
        let member =
            |kind, ty| Member { name, pkg, kind, path: self.path.clone(), ty, indirect: self.indirect };
        let is_visible = |owner: Option<PkgId>| pkg.is_none() || owner == pkg;
        if let Some((obj, type_args)) = self.ty.named()
            && let Some(method) = obj.method(name).filter(|_| is_visible(obj.package()))
        {
            let mut ty = method.ty();
            if !type_args.is_empty() {
                ty = ty.substitute(&Subst::new(method.type_params(), type_args));
            }
            return Some(member(MemberKind::Method { obj: method, type_args }, ty));
        }
        if let TypeKind::Struct(fields) = self.ty.underlying_kind() {
            let index = fields.iter().position(|field| field.name == name && field.pkg == pkg)?;
            let mut found = member(MemberKind::Field, fields[index].ty);
            found.path.push(index as u32);
            return Some(found);
        }
        let interface = self.ty.type_set()?;
        let index = interface.method_index(name, pkg)?;
        Some(member(MemberKind::InterfaceMethod { index: index as u32 }, interface.methods[index].signature))
    }

    fn embedded(&self) -> impl Iterator<Item = Self> {
        self.ty.fields().iter().enumerate().filter(|(_, field)| field.embedded).map(|(index, field)| {
            let (ty, pointer) = field.ty.strip_pointer();
            let mut path = self.path.clone();
            path.push(index as u32);
            Self { ty, path, indirect: self.indirect || pointer, repeated: self.repeated }
        })
    }
}

/// The embedded types of a type, one depth at a time, each type at its shallowest depth only.
struct Levels {
    current: SmallVec<[Embedding; 4]>,
    /// Left empty at the first depths, where few lookups would gain from it.
    seen: HashSet<TypeId>,
    depth: usize,
}

impl Levels {
    const UNTRACKED_DEPTHS: usize = 2;

    fn new(root: Embedding) -> Self {
        Self { current: smallvec::smallvec![root], seen: HashSet::default(), depth: 0 }
    }

    /// Moves one level down, and says whether there is anything there.
    fn descend(&mut self) -> bool {
        // All instances of a generic type have members of the same names.
        let origin = |ty: TypeId| ty.named().map_or(ty, |(obj, _)| obj.ty());
        self.depth += 1;
        let mut next = SmallVec::<[Embedding; 4]>::new();
        for inner in self.current.iter().flat_map(Embedding::embedded) {
            if self.depth <= Self::UNTRACKED_DEPTHS || self.seen.insert(origin(inner.ty)) {
                next.push(inner);
            } else if let Some(twin) = next.iter_mut().find(|twin| origin(twin.ty) == origin(inner.ty)) {
                twin.repeated = true;
            }
        }
        self.current = next;
        !self.current.is_empty()
    }
}

impl TypeId {
    /// `T` and `true` for an unnamed `*T`; else `self` and `false`.
    #[inline]
    pub fn strip_pointer(self) -> (Self, bool) {
        match *self.kind() {
            TypeKind::Pointer(elem) => (elem, true),
            _ => (self, false),
        }
    }

    /// Finds the field or method that `x.name` denotes in package `from`, for an addressable `x` of this
    /// type. `from` matters only for a name that is not exported.
    pub fn lookup(self, name: Name, from: Option<PkgId>) -> Result<Member, LookupError> {
        let pkg = if is_exported(name) { None } else { from };
        let pointee = self.pointee();
        let ty = pointee.unwrap_or(self);
        if name == name!("_") || pointee.is_some() && (ty.is_param() || ty.is_interface()) {
            return Err(LookupError::Missing);
        }
        let root = Embedding { ty, path: FieldPath::new(), indirect: pointee.is_some(), repeated: false };
        let member = match root.own_member(name, pkg) {
            Some(member) => member,
            None => promoted_member(root, name, pkg)?,
        };
        // A defined pointer type has the fields of what it points to, but no methods.
        if member.kind != MemberKind::Field && pointee.is_some() && self.named().is_some() {
            return Err(LookupError::Missing);
        }
        Ok(member)
    }

    /// The names of all fields and methods, promoted or hidden, with repeats.
    pub(crate) fn member_names(self) -> Vec<(Name, Option<PkgId>, bool)> {
        let ty = self.pointee().unwrap_or(self);
        let mut levels =
            Levels::new(Embedding { ty, path: FieldPath::new(), indirect: false, repeated: false });
        let mut names = Vec::new();
        loop {
            for Embedding { ty, .. } in &levels.current {
                let declared = ty.named().map_or(&[][..], |(obj, _)| obj.methods());
                names.extend(declared.iter().map(|method| (method.name(), method.qualifier(), true)));
                let required = ty.type_set().map_or(&[][..], |interface| &interface.methods);
                names.extend(required.iter().map(|method| (method.name, method.pkg, true)));
                names.extend(ty.fields().iter().map(|field| (field.name, field.pkg, false)));
            }
            if !levels.descend() {
                return names;
            }
        }
    }

    /// The method set, in the order of method tables: exported first, then by name, then by package path.
    pub fn method_set(self) -> &'static [Member] {
        let slot = &self.data().method_set;
        if let Some(methods) = slot.get() {
            return methods;
        }
        let mut names = self.member_names();
        names.retain(|&(_, _, is_method)| is_method);
        names.sort_by(|a, b| compare_methods((a.0, a.1), (b.0, b.1)));
        names.dedup();
        let members = names.into_iter().filter_map(|(name, pkg, _)| self.lookup(name, pkg).ok());
        let methods: Vec<_> = members.filter(Member::is_in_method_set).collect();
        slot.get_or_init(|| methods.leak())
    }

    /// Whether the type has all the methods of `interface`.
    pub fn implements(self, interface: Self) -> bool {
        interface.interface().is_some_and(|interface| {
            interface.methods.iter().all(|method| {
                let found = self.lookup(method.name, method.pkg);
                found.is_ok_and(|found| found.is_in_method_set() && found.ty == method.signature)
            })
        })
    }
}

fn promoted_member(root: Embedding, name: Name, pkg: Option<PkgId>) -> Result<Member, LookupError> {
    let mut levels = Levels::new(root);
    while levels.descend() {
        let mut found = levels.current.iter().filter_map(|at| Some((at.own_member(name, pkg)?, at.repeated)));
        if let Some((member, repeated)) = found.next() {
            return if repeated || found.next().is_some() { Err(LookupError::Ambiguous) } else { Ok(member) };
        }
    }
    Err(LookupError::Missing)
}
