//! Composite literals.

use std::fmt::Display;

use gust_base::{HashMap, HashSet, Name};
use gust_syntax::{Node, NodeId};

use super::Checker;
use super::operand::Operand;
use super::selector::near_miss;
use crate::note::Note;
use crate::{Field, MemberKind, TypeId, TypeKind};

/// Fields are looked up through a table in struct literals with more elements than this.
const MAX_SCANNED_ELEMENTS: usize = 32;

impl Checker {
    /// A composite literal; `elided` is the type that the enclosing literal has for it.
    pub(super) fn composite_literal(&mut self, node: NodeId, elided: Option<TypeId>) -> Option<Operand> {
        let Node::CompositeLit { ty: written, elems, close } = self.file[node] else { return None };
        let elements = &self.file[elems];
        let (ty, base) = match (written, elided) {
            (Some(written), _) if let Node::ArrayType { len: None, elem } = self.file[written] => {
                let elem = self.variable_type(elem);
                let len = self.list_elements(elements, elem, None);
                let ty = self.sized(written, elem.array_of(len));
                self.record(written, ty, Note::Type);
                return Some(Operand::value(node, ty));
            }
            (Some(written), _) => {
                let ty = self.type_expr(written);
                (ty, ty)
            }
            (None, Some(ty)) => (ty, ty.core().and_then(TypeId::pointee).unwrap_or(ty)),
            (None, None) => fail!(self, node, "missing type in composite literal"),
        };
        match base.core().map(TypeId::kind) {
            _ if self.skimming => {}
            Some(TypeKind::Struct(fields)) => self.struct_elements(base, fields, elements, close),
            Some(&TypeKind::Array { elem, len }) => _ = self.list_elements(elements, elem, Some(len)),
            Some(&TypeKind::Slice(elem)) => _ = self.list_elements(elements, elem, None),
            Some(&TypeKind::Map { key, elem }) => self.map_elements(elements, key, elem),
            _ if base.may_lack_members() => self.check_rest(node),
            core => {
                let role = if written.is_none() { " element" } else { "" };
                let reason = if core.is_none() { " (no common underlying type)" } else { "" };
                fail!(self, node, "invalid composite literal{role} type {ty}{reason}");
            }
        }
        Some(Operand::value(node, ty))
    }

    /// Checks a key or element of an array, slice or map literal.
    fn element(&mut self, node: NodeId, ty: TypeId, context: &dyn Display) -> Option<Operand> {
        let x = if let Node::CompositeLit { ty: None, .. } = self.file[node] {
            let x = self.composite_literal(node, Some(ty));
            self.finish(node, x)
        } else {
            self.value(node)
        };
        self.assign(x?, ty, context)
    }

    /// Checks the elements of an array or slice, and returns the length that they need.
    fn list_elements(&mut self, elements: &[NodeId], elem: TypeId, len: Option<u64>) -> u64 {
        let has_keys = elements.iter().any(|&element| matches!(self.file[element], Node::KeyValue { .. }));
        let mut taken = HashSet::default();
        let (mut next, mut needed) = (0, 0);
        for &element in elements {
            let (index, value) = match self.file[element] {
                Node::KeyValue { key, value } => (self.element_index(key, len), value),
                _ if let Some(len) = len.filter(|&len| next >= len) => {
                    error!(self, element, "index {next} is out of bounds (>= {len})");
                    (None, element)
                }
                _ => (Some(next), element),
            };
            if let Some(index) = index.filter(|&index| has_keys && !taken.insert(index)) {
                error!(self, element, "duplicate index {index} in array or slice literal");
            }
            next = index.unwrap_or(next) + 1;
            needed = needed.max(next);
            if !self.skimming {
                self.element(value, elem, &"array or slice literal");
            }
        }
        needed
    }

    fn element_index(&mut self, key: NodeId, len: Option<u64>) -> Option<u64> {
        self.index_value(key, len)?
            .or_else(|| fail!(self, key, "index {} must be integer constant", self.file.text(key)))
    }

    fn map_elements(&mut self, elements: &[NodeId], key_type: TypeId, elem: TypeId) {
        let mut taken = HashSet::default();
        for &element in elements {
            let Node::KeyValue { key, value } = self.file[element] else {
                error!(self, element, "missing key in map literal");
                self.check_for_errors(element);
                continue;
            };
            if let Some(x) = self.element(key, key_type, &"map literal")
                && let Some(constant) =
                    x.constant().filter(|&constant| !taken.insert((constant.simplest(), x.ty)))
            {
                error!(self, key, "duplicate key {constant} in map literal");
            }
            self.element(value, elem, &"map literal");
        }
    }

    fn struct_elements(&mut self, ty: TypeId, fields: &[Field], elements: &[NodeId], close: u32) {
        const MIXTURE: &str = "mixture of field:value and value elements in struct literal";
        let is_keyed = |element: NodeId| matches!(self.file[element], Node::KeyValue { .. });
        let Some(keyed) = elements.first().map(|&first| is_keyed(first)) else { return };
        let mut positions = HashMap::default();
        if keyed && elements.len() > MAX_SCANNED_ELEMENTS {
            positions.extend(fields.iter().enumerate().map(|(index, field)| (field.name, index)));
        }
        let mut taken: smallvec::SmallVec<[bool; 64]> =
            smallvec::smallvec![false; if keyed { fields.len() } else { 0 }];
        for (position, &element) in elements.iter().enumerate() {
            let target = match (self.file[element], keyed) {
                (Node::KeyValue { key, value }, true) => {
                    self.keyed_field(ty, fields, key, &positions, &mut taken).zip(Some(value))
                }
                (Node::KeyValue { .. }, false) | (_, true) => {
                    error!(self, element, "{MIXTURE}");
                    None
                }
                _ => self.positional_field(ty, fields, position, element).zip(Some(element)),
            };
            match target {
                Some((field, value)) => {
                    _ = self.value(value).and_then(|x| self.assign(x, field, &"struct literal"))
                }
                None => self.check_for_errors(element),
            }
        }
        if !keyed && elements.len() < fields.len() {
            error!(self, self.file.pos_at(close), "too few values in struct literal of type {ty}");
        }
    }

    fn positional_field(&self, ty: TypeId, fields: &[Field], position: usize, at: NodeId) -> Option<TypeId> {
        if position == fields.len() {
            fail!(self, at, "too many values in struct literal of type {ty}");
        }
        let field = fields.get(position)?;
        if field.pkg.is_some_and(|pkg| pkg != self.site.pkg) {
            fail!(
                self,
                at,
                "implicit assignment to unexported field {} in struct literal of type {ty}",
                field.name
            );
        }
        Some(field.ty)
    }

    fn keyed_field(
        &mut self,
        ty: TypeId,
        fields: &[Field],
        key: NodeId,
        positions: &HashMap<Name, usize>,
        taken: &mut [bool],
    ) -> Option<TypeId> {
        let Some(name) = self.file.as_ident(key) else {
            self.entry(key).set_note(Note::Failed);
            fail!(self, key, "invalid field name {} in struct literal", self.file.text(key))
        };
        let index =
            positions.get(&name).copied().or_else(|| fields.iter().position(|field| field.name == name));
        let is_visible = |&index: &usize| {
            fields[index].pkg.is_none_or(|pkg| pkg == self.site.pkg) && !super::scope::is_blank(name)
        };
        let Some(index) = index.filter(is_visible) else {
            self.entry(key).set_note(Note::Failed);
            let similar = ty
                .similar_member(name)
                .filter(|member| member.kind == MemberKind::Field && member.path.len() == 1);
            let hint = match similar.as_ref().map(|similar| (near_miss(name, similar), similar.name)) {
                Some((Some(adjective), other)) => format!(", but does have {adjective}{other}"),
                Some((None, other)) if other == name => {
                    fail!(self, key, "cannot refer to unexported field {name} in struct literal of type {ty}")
                }
                _ => String::new(),
            };
            fail!(self, key, "unknown field {name} in struct literal of type {ty}{hint}");
        };
        self.record(key, fields[index].ty, Note::FieldKey(index as u32));
        if std::mem::replace(&mut taken[index], true) {
            error!(self, key, "duplicate field name {name} in struct literal");
        }
        Some(fields[index].ty)
    }
}
