//! Composite literals.
//!
//! A small one is a value. Any other is built in zeroed memory: its constants are copied from read-only
//! data if there are many, and the other elements are stored one by one.

use gust_base::name;
use gust_ssa::{Op, Ty, Value};
use gust_syntax::{Node, NodeId};
use gust_types::{Constant, Meaning, TypeId, TypeKind};
use smallvec::SmallVec;

use super::Walker;
use super::order::MAX_HOISTED_ELEMENTS;
use crate::emit::{Data, Place, Typed, Values, key_and_elem};
use crate::layout::layout;

/// Fewer constants are stored one by one.
const MIN_COPIED_CONSTANTS: usize = 8;
/// So are those that lie further apart than this on average.
const MAX_CONSTANT_SPACING: u64 = 128;
/// Fewer constant entries are put in a map one by one, rather than by a loop over tables.
const MIN_TABULATED_ENTRIES: usize = 8;

/// An element that is not itself a literal built in place.
#[derive(Clone, Copy)]
struct Leaf {
    node: NodeId,
    ty: TypeId,
    /// `None` for a blank field, which stays zero.
    offset: Option<u64>,
}

type Leaves = SmallVec<[Leaf; 8]>;

impl Walker<'_> {
    fn elements(&self, literal: NodeId) -> &'static [NodeId] {
        let Node::CompositeLit { elems, .. } = self.file[literal] else {
            panic!("the node is not a literal")
        };
        self.list(elems)
    }

    /// Hoists what is in a literal, unless it is so long that its elements are hoisted one by one.
    pub(super) fn hoist_elements(&mut self, literal: NodeId) {
        if self.elements(literal).len() <= MAX_HOISTED_ELEMENTS {
            self.hoist_all(self.elements(literal));
        }
    }

    /// The elements of a struct, array or slice literal, each with its index.
    fn indexed(&self, literal: NodeId) -> impl Iterator<Item = (u64, NodeId)> + use<> {
        let (file, body, mut next) = (self.file, self.body, 0);
        self.elements(literal).iter().map(move |&element| {
            let (index, value) = match file[element] {
                Node::KeyValue { key, value } => match body.meaning(key) {
                    Meaning::FieldKey(index) => (index.into(), value),
                    _ => (
                        body.constant(key).and_then(Constant::as_u64).expect("an index is a constant"),
                        value,
                    ),
                },
                _ => (next, element),
            };
            next = index + 1;
            (index, value)
        })
    }

    pub(super) fn composite_literal(&mut self, node: NodeId) -> Value {
        let ty = self.type_of(node);
        match ty.pointee() {
            Some(pointee) => self.new_literal(node, pointee),
            None => self.literal_value(node, ty),
        }
    }

    fn literal_value(&mut self, node: NodeId, ty: TypeId) -> Value {
        self.code.cost += 1;
        let whole = layout(ty);
        match *ty.underlying_kind() {
            TypeKind::Map { .. } => self.map_literal(node, ty),
            TypeKind::Slice(elem) => {
                let length = self.indexed(node).map(|(index, _)| index + 1).max().unwrap_or(0);
                self.at(node);
                let array = self.code.array_object(layout(elem), length);
                self.fill(array, node, elem, Ty::array(layout(elem), length));
                let length = self.code.word(length as i64);
                self.code.make_header(array, length, length)
            }
            _ if self.elements(node).is_empty() => self.code.zero(whole),
            TypeKind::Struct(_) if !whole.is_large() => self.small_struct(node, ty),
            _ => {
                let address = self.code.temporary(whole);
                self.fill_literal(address, node, ty);
                self.code.read(Place::Memory(address), whole)
            }
        }
    }

    fn small_struct(&mut self, node: NodeId, ty: TypeId) -> Value {
        let fields = ty.fields();
        let mut given: SmallVec<[Option<Value>; 8]> = smallvec::smallvec![None; fields.len()];
        for (index, element) in self.indexed(node) {
            let field = &fields[index as usize];
            self.code.cost += 1;
            given[index as usize] =
                Some(self.expr_as(element, field.ty)).filter(|_| field.name != name!("_"));
        }
        let part = |(value, field): (Option<Value>, &gust_types::Field)| {
            value.unwrap_or_else(|| self.code.zero_of(field.ty))
        };
        let parts: Values = given.into_iter().zip(fields).map(part).collect();
        self.code.op(Op::Make, layout(ty), &parts)
    }

    /// `&ty{…}`.
    pub(super) fn new_literal(&mut self, node: NodeId, ty: TypeId) -> Value {
        self.code.cost += 1;
        let value = (!is_built_in_place(ty)).then(|| self.literal_value(node, ty));
        self.at(node);
        let address = self.code.object(layout(ty));
        match value {
            Some(value) => self.code.write(address, value),
            None => self.fill_literal(address, node, ty),
        }
        address
    }

    /// The address of a temporary that holds a struct or array literal.
    pub(super) fn temporary_literal(&mut self, node: NodeId) -> Value {
        let ty = self.type_of(node);
        let address = self.code.temporary(layout(ty));
        self.fill_literal(address, node, ty);
        address
    }

    /// The struct or array literal that `node` is, if it is one of type `ty`.
    pub(super) fn as_literal_of(&self, node: NodeId, ty: TypeId) -> Option<NodeId> {
        let node = self.file.unparen(node);
        (matches!(self.file[node], Node::CompositeLit { .. })
            && is_built_in_place(ty)
            && !self.is_ready(node))
        .then_some(node)
    }

    /// Builds a struct or array literal in zeroed memory that nothing else can see yet.
    pub(super) fn fill_literal(&mut self, address: Value, node: NodeId, ty: TypeId) {
        let mut leaves = Leaves::new();
        self.flatten(node, ty, Some(0), &mut leaves);
        self.store_leaves(address, layout(ty), &leaves);
    }

    fn fill(&mut self, array: Value, node: NodeId, elem: TypeId, whole: Ty) {
        let mut leaves = Leaves::new();
        self.flatten_elements(node, elem, Some(0), &mut leaves);
        self.store_leaves(array, whole, &leaves);
    }

    fn flatten(&self, node: NodeId, ty: TypeId, offset: Option<u64>, leaves: &mut Leaves) {
        let Some(literal) = self.as_literal_of(node, ty) else {
            return leaves.push(Leaf { node, ty, offset });
        };
        if let Some(elem) = ty.elem() {
            return self.flatten_elements(literal, elem, offset, leaves);
        }
        for (index, element) in self.indexed(literal) {
            let field = &ty.fields()[index as usize];
            let offset = offset
                .filter(|_| field.name != name!("_"))
                .map(|base| base + ty.field_offsets()[index as usize]);
            self.flatten(element, field.ty, offset, leaves);
        }
    }

    fn flatten_elements(&self, literal: NodeId, elem: TypeId, offset: Option<u64>, leaves: &mut Leaves) {
        let size = elem.size();
        for (index, element) in self.indexed(literal) {
            self.flatten(element, elem, offset.map(|base| base + index * size), leaves);
        }
    }

    fn leaf_constant(&self, leaf: &Leaf) -> Option<Constant> {
        self.constant_of(leaf.node).filter(|_| !leaf.ty.is_interface())
    }

    /// Read-only data of layout `whole` with the constants among `leaves`.
    fn template(&mut self, whole: Ty, leaves: &[Leaf]) -> Value {
        let mut data = Data::new(whole);
        for leaf in leaves {
            if let (Some(constant), Some(offset)) = (self.leaf_constant(leaf), leaf.offset) {
                data.put(offset, constant, layout(leaf.ty));
            }
        }
        self.code.addr(Ty::PTR, data.finish())
    }

    fn store_leaves(&mut self, address: Value, whole: Ty, leaves: &[Leaf]) {
        let constants = leaves.iter().filter(|leaf| self.leaf_constant(leaf).is_some()).count();
        let is_copied =
            constants >= MIN_COPIED_CONSTANTS && whole.size() <= MAX_CONSTANT_SPACING * constants as u64;
        if is_copied {
            let template = self.template(whole, leaves);
            let contents = self.code.load(whole, template);
            self.code.write(address, contents);
        }
        for leaf in leaves {
            if self.leaf_constant(leaf).is_some_and(|constant| is_copied || constant.is_zero())
                || self.is_nil(leaf.node)
            {
                self.code.cost += 1;
                continue;
            }
            self.hoist(leaf.node);
            let value = self.expr_as(leaf.node, leaf.ty);
            if let Some(offset) = leaf.offset {
                self.code.write_at(address, offset, value);
            }
        }
    }

    fn map_literal(&mut self, node: NodeId, ty: TypeId) -> Value {
        let (key_type, elem) = key_and_elem(ty);
        let entry = Ty::tuple(&[layout(key_type), layout(elem)]);
        let (mut table, mut rows, mut others) = (Leaves::new(), 0, Vec::new());
        let elements = self.elements(node);
        for &element in elements {
            let Node::KeyValue { key, value } = self.file[element] else {
                panic!("an entry of a map has a key")
            };
            let (start, row) = (table.len(), rows * entry.size());
            self.flatten(key, key_type, Some(row), &mut table);
            self.flatten(value, elem, Some(row + entry.part(1).offset), &mut table);
            if elements.len() >= MIN_TABULATED_ENTRIES
                && table[start..].iter().all(|leaf| self.leaf_constant(leaf).is_some())
            {
                rows += 1;
            } else {
                table.truncate(start);
                others.push((element, key, value));
            }
        }
        self.at(node);
        let hint = self.code.word(elements.len() as i64);
        let map = Typed { value: self.code.make_map(ty, hint), ty };
        if rows > 0 {
            self.code.cost += 3 * rows as u32;
            let table = self.template(Ty::array(entry, rows), &table);
            self.insert_rows(map, table, entry, rows);
        }
        for (element, key, value) in others {
            let operands = self.evaluate_as_many(&[key, value], 2, |index| [key_type, elem][index]);
            self.at(element);
            self.code.cost += 1;
            let slot = self.code.map_slot(map, Place::Value(operands[0]));
            self.code.write(slot, operands[1]);
        }
        map.value
    }

    fn insert_rows(&mut self, map: Typed, table: Value, entry: Ty, rows: u64) {
        let count = Typed { value: self.code.word(rows as i64), ty: TypeId::INT };
        self.count_up(None, count, |walker, index| {
            let code = &mut walker.code;
            let row = Place::Memory(code.element_address(table, index, entry.size()));
            let slot = code.map_slot(map, row);
            let value = code.project(row, entry, 1);
            let value = code.read(value, entry.part(1).ty);
            code.write(slot, value);
        });
    }
}

fn is_built_in_place(ty: TypeId) -> bool {
    matches!(ty.underlying_kind(), TypeKind::Struct(_) | TypeKind::Array { .. })
}
