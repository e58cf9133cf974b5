//! Comparisons and logical operators, as branches and as values.

use gust_ssa::{Block, Op, Ty, Value};
use gust_syntax::{BinaryOp, Node, NodeId, UnaryOp};
use gust_types::Constant;

use super::Walker;
use crate::emit::{EVEN, Emitter, Place, Typed};
use crate::layout::layout;

impl Walker<'_> {
    /// Evaluates a condition and goes to one of two blocks. A block that cannot be chosen gets no edge.
    pub(super) fn condition(&mut self, node: NodeId, if_true: Block, if_false: Block) {
        if let Some(truth) = self.body.constant(node).and_then(Constant::as_bool) {
            return self.code.jump(if truth { if_true } else { if_false });
        }
        match self.file[node] {
            Node::Paren(inner) => self.condition(inner, if_true, if_false),
            Node::Unary { op: UnaryOp::Not, x } => {
                self.code.cost += 1;
                self.condition(x, if_false, if_true);
            }
            Node::Binary { op: op @ (BinaryOp::AndAnd | BinaryOp::OrOr), .. } => {
                let shortcut = if op == BinaryOp::AndAnd { if_false } else { if_true };
                if let Some(last) = self.all_but_last(node, op, shortcut) {
                    self.condition(last, if_true, if_false);
                }
            }
            Node::Binary { op: op @ (BinaryOp::Eq | BinaryOp::Ne), x, y } => {
                let (equal, unequal) =
                    if op == BinaryOp::Eq { (if_true, if_false) } else { (if_false, if_true) };
                self.hoist_all(&[x, y]);
                let is_equal = self.equality(node, x, y, unequal);
                if op == BinaryOp::Ne && self.invert(is_equal) {
                    return self.code.branch(is_equal, EVEN, if_true, if_false);
                }
                self.code.branch(is_equal, EVEN, equal, unequal);
            }
            _ => {
                let truth = self.evaluate(node);
                self.code.branch(truth, EVEN, if_true, if_false);
            }
        }
    }

    /// Turns a test for equality that was just made, and that nothing uses yet, into its opposite.
    fn invert(&mut self, test: Value) -> bool {
        let is_last = test.index() + 1 == self.code.next_value().index();
        let inst = &mut self.code.func[test];
        inst.op = match inst.op {
            Op::Eq if is_last => Op::Ne,
            Op::FEq if is_last => Op::FNe,
            _ => return false,
        };
        true
    }

    /// Evaluates all operands of a chain of `op` but the last, which it gives if control gets that far.
    fn all_but_last(&mut self, node: NodeId, op: BinaryOp, shortcut: Block) -> Option<NodeId> {
        let (mut operand, rest) = self.chain(node, |other| other == op);
        for (_, _, following) in rest.into_iter().rev() {
            let next = self.code.new_block();
            if op == BinaryOp::AndAnd {
                self.condition(operand, next, shortcut);
            } else {
                self.condition(operand, shortcut, next);
            }
            if !self.code.start(next) {
                return None;
            }
            self.code.cost += 1;
            operand = following;
        }
        Some(operand)
    }

    /// The value of `&&` or `||`.
    pub(super) fn logical_value(&mut self, node: NodeId) -> Value {
        let Node::Binary { op, .. } = self.file[node] else { panic!("the node is not an operation") };
        Emitter::short_circuit(self, op == BinaryOp::OrOr, |walker, shortcut| {
            walker.all_but_last(node, op, shortcut).map(|last| walker.evaluate(last))
        })
    }

    pub(super) fn comparison_value(&mut self, node: NodeId) -> Value {
        let Node::Binary { op, x, y } = self.file[node] else { panic!("the node is not an operation") };
        if !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
            let (left, right) = (self.transient(x), self.transient(y));
            self.at(node);
            self.code.cost += 1;
            return self.code.order(op, self.type_of(x), left, right);
        }
        let is_equal =
            Emitter::short_circuit(self, false, |walker, unequal| Some(walker.equality(node, x, y, unequal)));
        if op == BinaryOp::Eq || self.invert(is_equal) {
            is_equal
        } else {
            self.code.op(Op::Not, Ty::I8, &[is_equal])
        }
    }

    /// Compares `x` with `y`; see [`Emitter::equal_or_leave`].
    fn equality(&mut self, node: NodeId, x: NodeId, y: NodeId, unequal: Block) -> Value {
        let (x, y) = if self.is_nil(x) { (y, x) } else { (x, y) };
        let left = self.comparand(x);
        self.code.cost += 1;
        self.equals(node, left, self.type_of(x), y, unequal)
    }

    fn comparand(&mut self, node: NodeId) -> Place {
        if layout(self.type_of(node)).is_large() {
            self.place(node)
        } else {
            Place::Value(self.transient(node))
        }
    }

    /// Compares the `ty` at `left` with the expression `right`, at the line of `node`.
    pub(super) fn equals(
        &mut self,
        node: NodeId,
        left: Place,
        ty: gust_types::TypeId,
        right: NodeId,
        unequal: Block,
    ) -> Value {
        if self.is_nil(right) {
            self.code.cost += 1;
            let value = self.code.read(left, layout(ty));
            let word = if layout(ty).is_aggregate() { self.code.part(value, 0) } else { value };
            return self.code.compare_with(Op::Eq, word, 0);
        }
        let (mut left, mut right) = ((left, ty), (self.comparand(right), self.type_of(right)));
        self.at(node);
        if !left.1.is_interface() && !right.1.is_interface() || left.1 == right.1 {
            return self.code.equal_or_leave(ty, left.0, right.0, unequal);
        }
        // The left one is to be the interface that the other converts to.
        if !left.1.is_interface() || right.1.is_interface() && !right.1.implements(left.1) {
            std::mem::swap(&mut left, &mut right);
        }
        let interface = Typed { value: self.code.read(left.0, Ty::IFACE), ty: left.1 };
        if !right.1.is_interface() {
            return self.code.equal_to_concrete(interface, right.1, right.0, unequal);
        }
        let other = Typed { value: self.code.read(right.0, Ty::IFACE), ty: right.1 };
        let other = self.code.make_interface(other, interface.ty);
        self.code.equal_or_leave(interface.ty, Place::Value(interface.value), Place::Value(other), unequal)
    }

    /// Whether a condition is always true or always false, whatever its operands do.
    pub(super) fn static_truth(&self, node: NodeId) -> Option<bool> {
        match self.file[node] {
            _ if self.body.constant(node).is_some() => self.body.constant(node)?.as_bool(),
            Node::Paren(inner) => self.static_truth(inner),
            Node::Unary { op: UnaryOp::Not, x } => self.static_truth(x).map(|truth| !truth),
            Node::Binary { op: op @ (BinaryOp::AndAnd | BinaryOp::OrOr), .. } => {
                let (first, rest) = self.chain(node, |other| other == op);
                let decisive = Some(op == BinaryOp::OrOr);
                let mut operands = rest.iter().map(|&(_, _, operand)| operand).chain([first]);
                decisive.filter(|_| operands.any(|operand| self.static_truth(operand) == decisive))
            }
            _ => None,
        }
    }
}
