//! Loops over numbers, arrays, slices, strings, maps and channels.

use gust_abi::limits::WORD;
use gust_ssa::{Op, Ty};
use gust_symbols::{Comparison, comparison};
use gust_syntax::{Node, NodeId};
use gust_types::{Builtin, Constant, Meaning, TypeId, TypeKind};

use super::Walker;
use super::expr::{array_length, is_bytes};
use super::loops::PER_ITERATION_VERSION;
use crate::emit::{LIKELY, Place, Typed, key_and_elem};
use crate::layout::layout;
use crate::routines::Routine;

/// A `Range` statement.
#[derive(Clone, Copy)]
pub(super) struct Range {
    pub node: NodeId,
    /// What each iteration assigns to, without any trailing `_`.
    pub targets: &'static [NodeId],
    pub operand: NodeId,
    pub body: NodeId,
    /// Whether the loop declares its variables once, for all iterations.
    shares_variables: bool,
}

impl Walker<'_> {
    pub(super) fn range_statement(&mut self, node: NodeId) {
        let Node::Range { lhs, define, x, body, .. } = self.file[node] else {
            panic!("the node is not a loop")
        };
        let mut targets = self.list(lhs);
        while let [rest @ .., last] = targets
            && self.target_type(*last).is_none()
        {
            targets = rest;
        }
        let ty = self.type_of(x);
        let declared = targets.iter().filter_map(|&target| self.body.local_of(target));
        let shares_variables = define
            && ty.signature().is_none()
            && declared.clone().any(|local| self.is_shared(local))
            && self.body.go_minor_version() < PER_ITERATION_VERSION;
        if shares_variables {
            declared.collect::<Vec<_>>().into_iter().for_each(|local| _ = self.allocate_shared(local));
        }
        let range = Range { node, targets, operand: x, body, shares_variables };
        self.hoist(x);
        match *ty.underlying_kind() {
            TypeKind::Signature(_) => self.range_over_function(range),
            TypeKind::Map { .. } => self.range_over_map(range),
            TypeKind::Chan { elem, .. } => self.range_over_channel(range, elem),
            TypeKind::Basic(_) if ty.is_string() => self.range_over_string(range),
            TypeKind::Basic(_) => {
                let limit = self.typed(x);
                self.count_up(Some(node), limit, |walker, value| {
                    walker.iteration(range, &[Typed { value, ty }])
                });
            }
            _ => self.range_over_elements(range, ty),
        }
    }

    /// Assigns the values of one iteration, and runs the body.
    pub(super) fn iteration(&mut self, range: Range, values: &[Typed]) {
        if range.shares_variables {
            for (&target, operand) in range.targets.iter().zip(values) {
                self.body
                    .local_of(target)
                    .into_iter()
                    .for_each(|local| self.write_variable(local, operand.value));
            }
        } else {
            self.hoist_all(range.targets);
            self.assign_all(range.targets, values);
        }
        self.statement(range.body);
    }

    fn range_over_elements(&mut self, range: Range, ty: TypeId) {
        let elem = ty.pointee().unwrap_or(ty).elem().expect("the operand has elements");
        let (reads_elements, clears) = (range.targets.len() == 2, self.clears_elements(range));
        let (data, length) = match array_length(ty) {
            Some(length) => {
                let data = match ty.pointee() {
                    _ if !reads_elements && !clears => {
                        self.evaluate_if_not_constant(range.operand);
                        None
                    }
                    Some(_) => Some(self.expr(range.operand)),
                    None if clears => Some(self.address_of(range.operand)),
                    None => Some(self.snapshot(range.operand)),
                };
                (data, self.code.word_of(length))
            }
            None => {
                let slice = match self.converted(range.operand) {
                    Some((string, from)) if from.is_string() && is_bytes(ty) => self.expr(string),
                    _ => self.expr(range.operand),
                };
                (Some(self.code.part(slice, 0)), self.code.part(slice, 1))
            }
        };
        self.at(range.node);
        let must_check = ty.pointee().is_some() && array_length(ty) != Some(0);
        if let Some(data) = data.filter(|_| must_check) {
            self.code.check_nil(data);
        }
        if let Some(data) = data.filter(|_| clears) {
            return self.code.clear_elements(layout(elem), data, length);
        }
        self.count_up(Some(range.node), Typed { value: length, ty: TypeId::INT }, |walker, index| {
            let index = Typed { value: index, ty: TypeId::INT };
            let Some(data) = data.filter(|_| reads_elements) else {
                return walker.iteration(range, &[index]);
            };
            let address = walker.code.element_address(data, index.value, elem.size());
            let value = walker.code.read(Place::Memory(address), layout(elem));
            walker.iteration(range, &[index, Typed { value, ty: elem }]);
        });
    }

    /// The address of an array's elements as they are now.
    fn snapshot(&mut self, array: NodeId) -> gust_ssa::Value {
        let inner = self.file.unparen(array);
        let never_changes = match self.body.local_of(inner).map(|local| self.body.local(local)) {
            Some(local) => !local.reassigned && !local.address_taken,
            None => matches!(self.file[inner], Node::CompositeLit { .. }),
        };
        let place = if never_changes { self.place(array) } else { Place::Value(self.expr(array)) };
        self.code.address(place)
    }

    /// The only statement of a loop that declares just its key, and whether an expression is that key.
    fn only_statement(&self, range: Range) -> Option<(Node, impl Fn(NodeId) -> bool + use<>)> {
        let (&[key], Node::Block { stmts, .. }) = (range.targets, self.file[range.body]) else { return None };
        let (Meaning::Declares(key), &[statement]) = (self.body.meaning(key), self.list(stmts)) else {
            return None;
        };
        let body = self.body;
        (!self.code.options.no_optimize && !self.code.is_watched())
            .then_some((self.file[statement], move |node| body.meaning(node) == Meaning::Local(key)))
    }

    /// Whether the loop is `for i := range a { a[i] = zero }`.
    fn clears_elements(&self, range: Range) -> bool {
        let Some((Node::Assign { lhs, rhs, .. }, is_key)) = self.only_statement(range) else { return false };
        let (&[target], &[source]) = (self.list(lhs), self.list(rhs)) else { return false };
        let Node::Index { x, indices } = self.file[target] else { return false };
        let is_zero = match self.file[source] {
            Node::CompositeLit { elems, .. } => {
                elems.is_empty() && self.as_literal_of(source, self.type_of(target)).is_some()
            }
            _ => {
                self.body.constant(source).is_some_and(Constant::is_zero)
                    && !self.type_of(target).is_interface()
            }
        };
        (is_zero || self.is_nil(source)) && is_key(self.list(indices)[0]) && self.is_same(x, range.operand)
    }

    /// Whether the loop is `for k := range m { delete(m, k) }`, with keys that all equal themselves.
    fn clears_map(&self, range: Range, key: TypeId) -> bool {
        let Some((Node::ExprStmt(call), is_key)) = self.only_statement(range) else { return false };
        self.called_builtin(call) == Some(Builtin::Delete)
            && matches!(*self.arguments(call), [map, key] if is_key(key) && self.is_same(map, range.operand))
            && matches!(comparison(key), Comparison::Memory | Comparison::String)
    }

    fn range_over_map(&mut self, range: Range) {
        let map = self.typed(range.operand);
        let (key, elem) = key_and_elem(map.ty);
        self.at(range.node);
        if self.clears_map(range, key) {
            return self.code.map_clear(map);
        }
        let iterator = self.code.map_iterator(map);
        let iteration = |walker: &mut Self, after| {
            let code = &mut walker.code;
            let key_address = code.load(Ty::PTR, iterator);
            let more = code.compare_with(Op::Ne, key_address, 0);
            code.jump_unless(more, LIKELY, after);
            let mut values = super::order::Operands::new();
            for (position, ty) in [key, elem].into_iter().enumerate().take(range.targets.len()) {
                let address = if position == 0 { key_address } else { code.load_at(Ty::PTR, iterator, WORD) };
                values.push(Typed { value: code.read(Place::Memory(address), layout(ty)), ty });
            }
            walker.iteration(range, &values);
        };
        self.repeat(Some(range.node), iteration, |walker, ()| walker.code.run(Routine::MapNext, &[iterator]));
    }

    fn range_over_channel(&mut self, range: Range, elem: TypeId) {
        let channel = self.expr(range.operand);
        self.at(range.node);
        let iteration = |walker: &mut Self, after| {
            let buffer = walker.code.temporary(layout(elem));
            let more = walker.code.routine_value(Routine::ReceiveOk, &[channel, buffer]);
            walker.code.jump_unless(more, LIKELY, after);
            let value = walker.code.read(Place::Memory(buffer), layout(elem));
            walker.iteration(range, &[Typed { value, ty: elem }]);
        };
        self.repeat(Some(range.node), iteration, |_, ()| {});
    }

    fn range_over_string(&mut self, range: Range) {
        let string = self.expr(range.operand);
        self.at(range.node);
        let (length, position) = (self.code.part(string, 1), self.code.temporary(Ty::I64));
        let iteration = |walker: &mut Self, after| {
            let index = walker.code.load(Ty::I64, position);
            let more = walker.code.compare(Op::LessU, index, length);
            walker.code.jump_unless(more, LIKELY, after);
            let [rune, next] = walker.code.decode_rune(string, index);
            walker.iteration(
                range,
                &[Typed { value: index, ty: TypeId::INT }, Typed { value: rune, ty: TypeId::RUNE }],
            );
            next
        };
        self.repeat(Some(range.node), iteration, |walker, next| walker.code.store(position, next));
    }
}
