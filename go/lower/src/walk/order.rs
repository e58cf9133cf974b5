//! The order of evaluation.
//!
//! The specification orders only calls, receives and logical operators. Programs depend on more, as in
//! `return v, decode(&v)`, so the order here is that of Go's compiler: first those operations are
//! *hoisted*, which evaluates them from left to right and keeps their values in [`Walker::ready`]; then the
//! rest of the statement reads variables and memory. [`Walker::expr`] takes a value that is ready and
//! computes one that is not, so hoisting affects the order and nothing else.

use gust_ssa::Value;
use gust_syntax::{BinaryOp, Node, NodeId, UnaryOp};
use gust_types::{Meaning, TypeId, TypeKind};
use smallvec::SmallVec;

use super::Walker;
use crate::emit::{Typed, Values};

/// The elements of a longer literal are evaluated one by one, so that few values are live at once.
pub(super) const MAX_HOISTED_ELEMENTS: usize = 16;

/// A `Binary`, its operator and its right operand.
type Link = (NodeId, BinaryOp, NodeId);

pub(super) type Operands = SmallVec<[Typed; 4]>;

impl Walker<'_> {
    /// The value of an expression that is no part of a larger one.
    #[inline]
    pub(super) fn evaluate(&mut self, node: NodeId) -> Value {
        self.hoist(node);
        self.expr(node)
    }

    /// Evaluates the calls and the like in an expression.
    pub(super) fn hoist(&mut self, node: NodeId) {
        let syntax = self.file[node];
        if matches!(syntax, Node::Ident(_) | Node::Lit { .. }) || !self.is_computed(node) {
            return;
        }
        match syntax {
            Node::Unary { op: UnaryOp::Recv, .. }
            | Node::Slice { .. }
            | Node::Binary { op: BinaryOp::AndAnd | BinaryOp::OrOr, .. } => self.settle(node),
            Node::Assert { .. } if !self.type_of(node).is_direct_in_interface() => self.settle(node),
            Node::Paren(x) | Node::Selector { x, .. } | Node::Unary { x, .. } | Node::Assert { x, .. } => {
                self.hoist(x)
            }
            Node::KeyValue { key, value } => self.hoist_all(&[key, value]),
            Node::Index { x, indices } => self.hoist_all(&[x, self.list(indices)[0]]),
            Node::Binary { .. } => {
                let (first, rest) = self.chain(node, |op| !matches!(op, BinaryOp::AndAnd | BinaryOp::OrOr));
                self.hoist(first);
                rest.into_iter().rev().for_each(|(_, _, operand)| self.hoist(operand));
            }
            Node::Call { fun, args, .. } if self.body.meaning(fun) == Meaning::Type => {
                self.hoist_all(self.list(args))
            }
            Node::Call { .. } => self.settle(node),
            Node::CompositeLit { elems, .. } => {
                let ty = self.type_of(node);
                let is_map = matches!(ty.pointee().unwrap_or(ty).underlying_kind(), TypeKind::Map { .. });
                if !is_map && self.list(elems).len() <= MAX_HOISTED_ELEMENTS {
                    self.hoist_all(self.list(elems));
                } else if is_map || self.has_effects(node) {
                    self.settle(node);
                }
            }
            _ => {}
        }
    }

    pub(super) fn hoist_all(&mut self, nodes: &[NodeId]) {
        nodes.iter().for_each(|&node| self.hoist(node));
    }

    /// Whether a node is a value that has yet to be computed.
    #[inline]
    pub(super) fn is_computed(&self, node: NodeId) -> bool {
        matches!(self.body.meaning(node), Meaning::Value | Meaning::CommaOk | Meaning::Selection)
            && !self.is_ready(node)
    }

    #[inline]
    pub(super) fn is_ready(&self, node: NodeId) -> bool {
        self.ready[self.region.nodes.slot(node)].is_some()
    }

    /// Computes the value of `node` now, for a later [`Self::expr`].
    pub(super) fn settle(&mut self, node: NodeId) {
        let value = self.expr(node);
        self.ready[self.region.nodes.slot(node)] = Some(value);
    }

    #[inline]
    pub(super) fn take_ready(&mut self, node: NodeId) -> Option<Value> {
        self.ready[self.region.nodes.slot(node)].take()
    }

    /// Whether an expression calls or receives.
    pub(super) fn has_effects(&self, node: NodeId) -> bool {
        let mut found = false;
        self.file.walk(node, |node| {
            match self.file[node] {
                _ if found || self.body.constant(node).is_some() => return false,
                Node::FuncLit { .. } => return false,
                Node::Call { fun, .. } => found = self.body.meaning(fun) != Meaning::Type,
                Node::Unary { op: UnaryOp::Recv, .. } => found = true,
                _ => {}
            }
            true
        });
        found
    }

    /// Splits `a op b op c …`, for operators that `accepts`, into its first operand and each operation
    /// with its right operand, the last first. Such chains are too long for recursion.
    pub(super) fn chain(
        &self,
        mut node: NodeId,
        accepts: impl Fn(BinaryOp) -> bool,
    ) -> (NodeId, SmallVec<[Link; 4]>) {
        let mut rest = SmallVec::new();
        while let Node::Binary { op, x, y } = self.file[node]
            && accepts(op)
            && self.is_computed(node)
        {
            rest.push((node, op, y));
            node = x;
        }
        (node, rest)
    }

    /// Whether `nodes` is one call with several results.
    pub(super) fn is_tuple(&self, nodes: &[NodeId]) -> bool {
        matches!(*nodes, [only] if matches!(self.body.type_of(self.file.unparen(only)).kind(), TypeKind::Tuple(_)))
    }

    /// The values of a list of expressions, or of one call with several results.
    pub(super) fn evaluate_all(&mut self, nodes: &[NodeId]) -> Operands {
        if self.is_tuple(nodes) {
            return self.several_values(nodes[0]);
        }
        self.hoist_all(nodes);
        nodes.iter().map(|&node| self.typed(node)).collect()
    }

    /// As [`Self::evaluate_all`], with each value converted to the type that `target` gives for its index.
    pub(super) fn evaluate_as(&mut self, nodes: &[NodeId], target: impl Fn(usize) -> TypeId) -> Values {
        let count = if self.is_tuple(nodes) { usize::MAX } else { nodes.len() };
        self.evaluate_as_many(nodes, count, target)
    }

    /// As [`Self::evaluate_as`], where one expression has several values unless `count` is that of `nodes`.
    pub(super) fn evaluate_as_many(
        &mut self,
        nodes: &[NodeId],
        count: usize,
        target: impl Fn(usize) -> TypeId,
    ) -> Values {
        if count != nodes.len() {
            let operands = self.several_values(nodes[0]).into_iter().enumerate();
            return operands.map(|(index, operand)| self.code.assignable(operand, target(index))).collect();
        }
        self.hoist_all(nodes);
        nodes.iter().enumerate().map(|(index, &node)| self.expr_as(node, target(index))).collect()
    }
}
