//! Index and slice expressions.

use gust_syntax::{List, NodeId};

use super::Checker;
use super::operand::{Mode, Operand};
use crate::ty::Class;
use crate::{Constant, TypeId, TypeKind};

/// What indexing a value of some type gives.
#[derive(Clone, Copy)]
struct Indexing {
    mode: Mode,
    /// For a map.
    key: Option<TypeId>,
    elem: TypeId,
    len: Option<u64>,
}

impl Indexing {
    #[inline]
    fn of(x: Operand, ty: TypeId) -> Option<Self> {
        let list = |mode, elem, len| Some(Self { mode, key: None, elem, len });
        match *ty.underlying_kind() {
            TypeKind::Slice(elem) => list(Mode::Variable, elem, None),
            TypeKind::Array { elem, len } => {
                list(if x.is_variable() { Mode::Variable } else { Mode::Value }, elem, Some(len))
            }
            TypeKind::Pointer(array) if let TypeKind::Array { elem, len } = *array.underlying_kind() => {
                list(Mode::Variable, elem, Some(len))
            }
            TypeKind::Map { key, elem } => {
                Some(Self { mode: Mode::MapIndex, key: Some(key), elem, len: None })
            }
            _ if ty.is_string() => list(Mode::Value, TypeId::BYTE, constant_length(x)),
            _ => None,
        }
    }

    /// What holds for two types of one type parameter.
    fn merge(self, other: Self) -> Option<Self> {
        let mode = if other.mode == Mode::Value { other.mode } else { self.mode };
        let len = self.len.into_iter().chain(other.len).min();
        (self.key == other.key && self.elem == other.elem).then_some(Self { mode, len, ..self })
    }
}

fn constant_length(x: Operand) -> Option<u64> {
    x.constant().and_then(Constant::as_bytes).map(|bytes| bytes.len() as u64)
}

impl Checker {
    /// `base[indices]`, which may be an instantiation.
    pub(super) fn index(&mut self, node: NodeId, base: NodeId, indices: List) -> Option<Operand> {
        let x = self.operand(base)?;
        match x.mode {
            Mode::GenericFunction(obj, given) if given.is_empty() => {
                return self.explicit_instance(node, obj, indices);
            }
            Mode::Builtin(_) => fail!(self, self.file.pos(node), "cannot index {x}"),
            Mode::Type | Mode::GenericType(_) => {
                return Some(Operand::new(node, Mode::Type, self.variable_type(node)));
            }
            _ => {}
        }
        let x = self.as_value(x)?;
        let indexing = if x.ty.is_param() {
            x.ty.terms().iter().map(|term| Indexing::of(x, term.ty)).reduce(|a, b| a?.merge(b?)).flatten()
        } else {
            Indexing::of(x, x.ty)
        };
        let Some(Indexing { mode, key, elem, len }) = indexing else {
            if x.ty.may_lack_members() {
                return None;
            }
            fail!(self, self.file.pos(node), "cannot index {x}")
        };
        self.convert_untyped(x, x.ty.default_type());
        let indices = &self.file[indices];
        if let Some(&extra) = indices.get(1) {
            error!(self, extra, "invalid operation: more than one index");
        }
        match key {
            Some(key) => _ = self.value(indices[0]).and_then(|index| self.assign(index, key, &"map index")),
            None => _ = self.index_value(indices[0], len),
        }
        Some(Operand::new(node, mode, elem))
    }

    /// Checks an index that must be below `limit`, and gives its value if it is constant.
    pub(super) fn index_value(&mut self, node: NodeId, limit: Option<u64>) -> Option<Option<u64>> {
        let x = self.value(node)?;
        let index = self.integer_argument(x, "index", false)?.constant().and_then(Constant::as_u64);
        if let Some((index, limit)) = index.zip(limit).filter(|(index, limit)| index >= limit) {
            fail!(self, x, "invalid argument: index {index} out of bounds [0:{limit}]");
        }
        Some(index)
    }

    /// Checks an operand that may have any integer type, and if constant must fit in an `int`.
    pub(super) fn integer_argument(
        &mut self,
        x: Operand,
        what: &str,
        may_be_negative: bool,
    ) -> Option<Operand> {
        let x = self.convert_untyped(x, TypeId::INT)?;
        match x.constant() {
            _ if !x.ty.all_are(Class::INTEGER) => {
                fail!(self, x, "invalid argument: {what} {x} must be integer")
            }
            Some(value) if !may_be_negative && value.is_negative() => {
                fail!(self, x, "invalid argument: {what} {x} must not be negative")
            }
            Some(value) if value.as_i64().is_none() => {
                fail!(self, x, "invalid argument: {what} {x} overflows int")
            }
            _ => Some(x),
        }
    }

    /// `base[low:high:max]`.
    pub(super) fn slice(
        &mut self,
        node: NodeId,
        base: NodeId,
        bounds: [Option<NodeId>; 3],
        full: bool,
    ) -> Option<Operand> {
        for (which, _) in
            [("middle", bounds[1]), ("final", bounds[2])].iter().filter(|(_, bound)| full && bound.is_none())
        {
            error!(self, self.file.pos(node), "{which} index required in 3-index slice");
        }
        let x = self.value(base)?;
        let core = match x.ty.core() {
            Some(core) => core,
            None if x.ty.common(TypeId::string_as_bytes).is_ok() => TypeId::STRING,
            None if x.ty.terms().is_empty() => {
                fail!(self, x, "cannot slice {x}: no specific type in {}", x.ty)
            }
            None => fail!(self, x, "cannot slice {x}: {}", x.ty.common(TypeId::string_as_bytes).err()?),
        };
        let (ty, len) = match *core.kind() {
            TypeKind::Slice(_) => (x.ty, None),
            TypeKind::Array { .. } if !x.is_variable() => {
                fail!(self, x, "cannot slice unaddressable value {x}")
            }
            TypeKind::Array { elem, len } => {
                self.mark_address_taken(base);
                (elem.slice_of(), Some(len))
            }
            TypeKind::Pointer(array) if let TypeKind::Array { elem, len } = *array.underlying_kind() => {
                (elem.slice_of(), Some(len))
            }
            _ if core.is_string() && full => {
                fail!(self, bounds[2].unwrap_or(node), "invalid operation: 3-index slice of string")
            }
            _ if core.is_string() => (self.convert_untyped(x, x.ty.default_type())?.ty, constant_length(x)),
            _ => fail!(self, x, "cannot slice {x}"),
        };
        let mut highest = Some(0);
        for bound in bounds.into_iter().flatten() {
            match (self.index_value(bound, len.map(|len| len + 1)).flatten(), highest) {
                (Some(index), Some(earlier)) if index < earlier => {
                    error!(self, bound, "invalid slice indices: {index} < {earlier}");
                    highest = None;
                }
                (Some(index), Some(_)) => highest = Some(index),
                _ => {}
            }
        }
        Some(Operand::value(node, ty))
    }
}
