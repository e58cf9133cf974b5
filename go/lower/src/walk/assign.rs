//! Assignments and declarations of variables.

use gust_ssa::Value;
use gust_syntax::{BinaryOp, Node, NodeId, UnaryOp};
use gust_types::{Builtin, LocalId, Meaning, TypeId, TypeKind};
use smallvec::SmallVec;

use super::Walker;
use crate::emit::{MAX_IMPLICIT_BYTES, Place, Typed};
use crate::layout::layout;

impl Walker<'_> {
    /// `targets = sources`, `targets := sources`, or a `var` with values.
    pub(super) fn assignment(&mut self, node: NodeId, targets: &[NodeId], sources: &[NodeId]) {
        self.release_slices(node);
        self.hoist_all(targets);
        if let (&[target], &[source]) = (targets, sources)
            && self.assign_in_place(node, self.file.unparen(target), self.file.unparen(source))
        {
            return;
        }
        let types: SmallVec<[Option<TypeId>; 4]> =
            targets.iter().map(|&target| self.target_type(target)).collect();
        if targets.len() != sources.len() {
            let operands = self.several_values(sources[0]);
            self.at(node);
            return self.assign_all(targets, &operands);
        }
        self.hoist_all(sources);
        if targets.len() > 1 {
            targets.iter().for_each(|&target| self.pin(target));
        }
        let mut values = crate::emit::Values::new();
        for (&source, ty) in sources.iter().zip(types) {
            values.push(match ty {
                Some(ty) => self.expr_as(source, ty),
                None => self.expr(source),
            });
        }
        self.at(node);
        targets.iter().zip(values).for_each(|(&target, value)| self.assign(target, value));
    }

    /// Assigns values that have yet to be converted, to targets whose calls have been hoisted.
    pub(super) fn assign_all(&mut self, targets: &[NodeId], operands: &[Typed]) {
        if targets.len() > 1 {
            targets.iter().for_each(|&target| self.pin(target));
        }
        for (&target, &operand) in targets.iter().zip(operands) {
            if let Some(ty) = self.target_type(target) {
                let value = self.code.assignable(operand, ty);
                self.assign(target, value);
            }
        }
    }

    /// The type of what is assigned to, unless that is `_`.
    pub(super) fn target_type(&self, target: NodeId) -> Option<TypeId> {
        let target = self.file.unparen(target);
        match self.body.meaning(target) {
            Meaning::Blank => None,
            Meaning::Local(local) | Meaning::Declares(local) => Some(self.local_type(local)),
            _ => Some(self.type_of(target)),
        }
    }

    /// Evaluates the pointers, slices, maps and indices in a target, so that an earlier assignment of the
    /// same statement cannot change them. Its checks wait until it is assigned to.
    fn pin(&mut self, target: NodeId) {
        let (whole, index) = match self.file[target] {
            Node::Paren(inner) => return self.pin(inner),
            _ if !self.is_computed(target) => return,
            Node::Selector { .. } if self.pin_embedded_pointer(target) => return,
            Node::Index { x, indices } => (x, Some(self.list(indices)[0])),
            Node::Selector { x, .. } | Node::Unary { op: UnaryOp::Deref, x } => (x, None),
            _ => return,
        };
        if matches!(self.type_of(whole).underlying_kind(), TypeKind::Struct(_) | TypeKind::Array { .. }) {
            self.pin(whole);
        } else {
            self.settle(whole);
        }
        if let Some(index) = index.filter(|&index| self.body.constant(index).is_none() && !self.is_nil(index))
        {
            self.settle(index);
        }
    }

    fn assign(&mut self, target: NodeId, value: Value) {
        let target = self.file.unparen(target);
        if self.frame.is_benchmark {
            self.keep_alive(value);
        }
        match self.body.meaning(target) {
            Meaning::Blank => {}
            Meaning::Declares(local) => {
                self.charge_declaration();
                self.declare(local, Some(value));
            }
            _ => {
                let address = self.target_address(target);
                self.code.write(address, value);
            }
        }
    }

    /// The address to store at. An element of a map is added if need be.
    fn target_address(&mut self, target: NodeId) -> Value {
        let line = self.code.line;
        let address = match self.as_map_element(target) {
            Some((map, key)) => {
                let (map, key) = self.map_operands(map, key, false);
                self.at(target);
                self.code.map_slot(map, key)
            }
            None => self.address_of(target),
        };
        self.code.line = line;
        address
    }

    /// Handles the assignments that do better than computing a value and storing it, and says whether
    /// this is one.
    fn assign_in_place(&mut self, node: NodeId, target: NodeId, source: NodeId) -> bool {
        match (self.body.meaning(target), self.file[source]) {
            (Meaning::Declares(local), _) => return self.declare_in_place(local, source),
            (Meaning::Blank, _) => return false,
            _ if self.code.is_watched() && !self.is_header_data(target) => return false,
            (Meaning::Local(local), _) if !self.is_shared(local) => return false,
            (_, Node::Call { .. }) if self.called_builtin(source) == Some(Builtin::Append) => {
                if !self.is_same(target, self.arguments(source)[0]) {
                    return false;
                }
                let (_, appended) = self.append_operands(source, false);
                let (home, ty) = (self.target_address(target), layout(self.type_of(source)));
                let slice = self.code.read(Place::Memory(home), ty);
                self.append(source, slice, appended, Some(home));
            }
            (_, Node::Slice { x, .. })
                if self.is_same(target, x) && self.as_map_element(target).is_none() =>
            {
                self.reslice_in_place(target, source);
            }
            _ if self.is_header_data(target) => {
                self.hoist(source);
                let pointer = self.pointer_from(source);
                self.at(node);
                self.assign(target, pointer);
            }
            _ => return false,
        }
        true
    }

    fn declare_in_place(&mut self, local: LocalId, source: NodeId) -> bool {
        let ty = self.local_type(local);
        let Some(literal) = self.as_literal_of(source, ty).filter(|_| layout(ty).is_large()) else {
            // Allocating a huge variable first spares keeping its value in the frame meanwhile.
            let is_huge = ty.size() > MAX_IMPLICIT_BYTES;
            if is_huge {
                let (address, value) = (self.allocate(local, false), self.evaluate(source));
                self.code.write(address, value);
            }
            return is_huge;
        };
        self.hoist_elements(literal);
        self.charge_declaration();
        let address = self.allocate(local, false);
        self.fill_literal(address, literal, ty);
        true
    }

    /// `x = x[low:high]`, which stores only the words that change.
    fn reslice_in_place(&mut self, target: NodeId, source: NodeId) {
        self.hoist_children(source);
        let (home, ty) = (self.address_of(target), layout(self.type_of(target)));
        let old = self.code.load(ty, home);
        let words: SmallVec<[Value; 3]> =
            (0..ty.fields().len()).map(|index| self.code.part(old, index)).collect();
        let old = self.code.op(gust_ssa::Op::Make, ty, &words);
        let new = self.slice(source, Place::Value(old));
        for (index, &before) in words.iter().enumerate().rev() {
            let after = self.code.part(new, index);
            if after != before {
                self.code.write_at(home, ty.part(index).offset, after);
            }
        }
    }

    /// `target op= source`, or `target++` or `target--`.
    pub(super) fn update(&mut self, node: NodeId, op: BinaryOp, target: NodeId, source: Option<NodeId>) {
        let ty = self.type_of(target);
        self.hoist(target);
        source.into_iter().for_each(|source| self.hoist(source));
        let right = |walker: &mut Self| match source {
            Some(source) => walker.right_operand(op, source),
            None => Typed { value: walker.code.constant(gust_types::Constant::Int(1), layout(ty)), ty },
        };
        let (address, right) = if self.as_map_element(target).is_some() {
            // A panic must leave the map as it was.
            let right = right(self);
            self.at(node);
            self.code.check_operand(op, right);
            (self.target_address(self.file.unparen(target)), right)
        } else {
            (self.address_of(target), right(self))
        };
        self.at(node);
        let left = Typed { value: self.code.read(Place::Memory(address), layout(ty)), ty };
        let value = self.apply(op, left, right);
        self.code.write(address, value);
        if self.frame.is_benchmark {
            self.keep_alive(value);
        }
    }

    /// A `Var` in a function.
    pub(super) fn variable_declaration(&mut self, node: NodeId) {
        let Node::Var { names, values, .. } = self.file[node] else { return };
        self.at(node);
        if !values.is_empty() {
            return self.assignment(node, self.list(names), self.list(values));
        }
        let body = self.body;
        for local in self.list(names).iter().filter_map(|&name| body.local_of(name)) {
            self.charge_declaration();
            self.declare(local, None);
        }
    }
}
