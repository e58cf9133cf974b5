//! Expressions that denote a place: variables, fields, elements and what pointers point at.

use gust_base::name;
use gust_ssa::{Ty, Value};
use gust_symbols::variable;
use gust_syntax::{Node, NodeId, UnaryOp};
use gust_types::{Meaning, ObjKind, SelectionKind, TypeId, TypeKind};

use super::Walker;
use super::expr::is_map;
use crate::emit::{Place, Typed, key_and_elem};
use crate::layout::layout;

impl Walker<'_> {
    /// Where the value of an expression is, after any checks. It must be read before the next call or store.
    pub(super) fn place(&mut self, node: NodeId) -> Place {
        let has_place = match (self.body.meaning(node), self.file[node]) {
            _ if self.is_ready(node) => false,
            (Meaning::Local(local), _) => {
                self.code.cost += 1;
                return self.variable(local);
            }
            (Meaning::Object(obj), _) => obj.kind() == ObjKind::Var,
            (Meaning::Selection, _) => self.is_field(node),
            (Meaning::Value, Node::Paren(inner)) => return self.place(inner),
            (Meaning::Value, Node::CompositeLit { .. }) if layout(self.type_of(node)).is_large() => {
                return Place::Memory(self.temporary_literal(node));
            }
            (
                Meaning::Value,
                Node::Unary { op: UnaryOp::Deref, .. } | Node::Index { .. } | Node::Assert { .. },
            ) => true,
            _ => false,
        };
        if has_place { self.locate(node) } else { Place::Value(self.expr(node)) }
    }

    /// The address of an addressable expression.
    pub(super) fn address_of(&mut self, node: NodeId) -> Value {
        let place = self.place(node);
        self.code.address(place)
    }

    fn is_field(&self, node: NodeId) -> bool {
        self.body.selection(node).is_some_and(|selection| selection.kind == SelectionKind::Field)
    }

    /// As [`Self::place`], for a package's variable, a field, an element, an indirection or an assertion.
    pub(super) fn locate(&mut self, node: NodeId) -> Place {
        self.code.cost += 1;
        if let Meaning::Object(obj) = self.body.meaning(node) {
            return Place::Memory(self.code.addr(Ty::PTR, variable(obj)));
        }
        match self.file[node] {
            Node::Selector { x, sel } => {
                let selection = self.body.selection(node).expect("the selector was checked");
                if let Some(pointer) = self.take_ready(sel) {
                    let (steps, ty) = last_embedded_pointer(self.type_of(x), &selection.member.path)
                        .expect("it was pinned");
                    return self.code.follow(Place::Value(pointer), ty, &selection.member.path[steps..]).0;
                }
                let place = self.place(x);
                self.at(node);
                self.code.follow(place, self.type_of(x), &selection.member.path).0
            }
            Node::Index { x, indices } => self.element(node, x, self.list(indices)[0]),
            Node::Assert { x, .. } => {
                self.hoist(x);
                let operand = self.typed(x);
                self.at(node);
                self.code.assert(operand, self.type_of(node))
            }
            Node::Unary { x, .. } => {
                let pointer = self.expr(x);
                self.at(node);
                self.code.dereference(pointer)
            }
            other => panic!("{other:?} has no place"),
        }
    }

    /// If a field is promoted through an embedded pointer, reads that pointer now and says so. It is kept
    /// as the value of the field's name.
    pub(super) fn pin_embedded_pointer(&mut self, node: NodeId) -> bool {
        let (Node::Selector { x, sel }, Some(selection)) = (self.file[node], self.body.selection(node))
        else {
            return false;
        };
        let (ty, path) = (self.type_of(x), &selection.member.path);
        let Some((steps, pointer)) = last_embedded_pointer(ty, path) else { return false };
        let place = self.place(x);
        let (place, _) = self.code.follow(place, ty, &path[..steps]);
        self.ready[self.region.nodes.slot(sel)] = Some(self.code.read(place, layout(pointer)));
        true
    }

    fn element(&mut self, node: NodeId, x: NodeId, index: NodeId) -> Place {
        let ty = self.type_of(x);
        if is_map(ty) {
            let (map, key) = self.map_operands(x, index, true);
            self.at(node);
            return Place::Memory(self.code.map_lookup::<1>(map, key)[0]);
        }
        let (place, index) = (self.place(x), self.index(index));
        self.at(node);
        if let (Place::Value(_), TypeKind::Array { len: 1, .. }) = (place, ty.underlying_kind()) {
            let length = self.code.word(1);
            self.code.check_index(index, length);
            return self.code.project(place, layout(ty), 0);
        }
        let whole = self.sequence(place, ty);
        self.code.check_index(index, whole.length);
        Place::Memory(self.code.element_address(whole.data, index.value, whole.element_size))
    }

    /// A map and a key for it. One that `is_transient` is only looked up.
    pub(super) fn map_operands(&mut self, map: NodeId, key: NodeId, is_transient: bool) -> (Typed, Place) {
        let map = self.typed(map);
        let key_type = key_and_elem(map.ty).0;
        let key = if key_type.is_string() && is_transient {
            Place::Value(self.transient(key))
        } else if layout(key_type).is_large() {
            self.place(key)
        } else {
            Place::Value(self.expr_as(key, key_type))
        };
        (map, key)
    }

    /// The map and the key of an element of a map.
    pub(super) fn as_map_element(&self, node: NodeId) -> Option<(NodeId, NodeId)> {
        let Node::Index { x, indices } = self.file[self.file.unparen(node)] else { return None };
        is_map(self.type_of(x)).then(|| (x, self.list(indices)[0]))
    }

    /// Whether `node` is `p.Data` for a pointer to one of `reflect`'s headers, which holds a pointer.
    pub(super) fn is_header_data(&self, node: NodeId) -> bool {
        let Node::Selector { x, sel } = self.file[node] else { return false };
        self.file.name(sel) == name!("Data")
            && self.body.meaning(node) == Meaning::Selection
            && self.type_of(x).pointee().and_then(|header| header.named()).is_some_and(|(obj, _)| {
                matches!(obj.name().as_str(), "SliceHeader" | "StringHeader")
                    && obj.package().is_some_and(|package| package.path() == name!("reflect"))
            })
    }

    /// Whether two expressions are sure to denote the same thing, and have no effects.
    pub(super) fn is_same(&self, a: NodeId, b: NodeId) -> bool {
        let (a, b) = (self.file.unparen(a), self.file.unparen(b));
        let meaning = self.body.meaning(a);
        meaning == self.body.meaning(b)
            && match (self.file[a], self.file[b]) {
                _ if matches!(meaning, Meaning::Local(_) | Meaning::Object(_)) => true,
                _ if matches!(meaning, Meaning::Constant(_)) => self.body.type_of(a) == self.body.type_of(b),
                (Node::Selector { x, sel }, Node::Selector { x: other, sel: other_sel }) => {
                    self.file[sel] == self.file[other_sel] && self.is_same(x, other)
                }
                (Node::Unary { op: UnaryOp::Deref, x }, Node::Unary { op: UnaryOp::Deref, x: other }) => {
                    self.is_same(x, other)
                }
                (Node::Index { x, indices }, Node::Index { x: other, indices: others }) => {
                    self.is_same(x, other) && self.is_same(self.list(indices)[0], self.list(others)[0])
                }
                _ => false,
            }
    }
}

/// How many steps of a path of fields from `ty` lead to the last embedded pointer on it, and its type.
fn last_embedded_pointer(mut ty: TypeId, path: &[u32]) -> Option<(usize, TypeId)> {
    let mut found = None;
    for (step, &index) in path[..path.len() - 1].iter().enumerate() {
        ty = ty.pointee().unwrap_or(ty).fields()[index as usize].ty;
        found = ty.pointee().map(|_| (step + 1, ty)).or(found);
    }
    found
}
