//! Statements in general.

use gust_syntax::{List, Node, NodeId, UnaryOp};

use super::Walker;
use super::function::ClosureKind;
use crate::emit::Callee;
use crate::routines::Routine;

impl Walker<'_> {
    /// Lowers a list of statements, leaving out those that control cannot reach.
    pub(super) fn statements(&mut self, list: List) {
        let loop_depth = self.code.loop_depth;
        self.scoped(|walker| {
            walker.frame.nesting += 1;
            walker.list(list).iter().for_each(|&statement| walker.statement(statement));
            walker.frame.nesting -= 1;
        });
        // A label that is jumped back to starts a loop, which ends with the list.
        if std::mem::replace(&mut self.code.loop_depth, loop_depth) != loop_depth && self.code.live {
            let after = self.code.new_block();
            self.code.fall_into(after);
        }
    }

    pub(super) fn optional_statement(&mut self, node: Option<NodeId>) {
        node.into_iter().for_each(|node| self.statement(node));
    }

    pub(super) fn statement(&mut self, mut node: NodeId) {
        while let Node::Labeled { stmt, .. } = self.file[node] {
            self.label(node);
            node = stmt;
        }
        if !self.code.live {
            return;
        }
        self.at(node);
        let syntax = self.file[node];
        self.code.cost += u32::from(!matches!(
            syntax,
            Node::Empty | Node::Block { .. } | Node::ExprStmt(_) | Node::DeclStmt(_) | Node::If { .. }
        ));
        match syntax {
            Node::Empty => {}
            Node::Block { stmts, .. } => self.statements(stmts),
            Node::ExprStmt(expression) => self.expression_statement(self.file.unparen(expression)),
            Node::Send { .. } => {
                let args = self.send_operands(node);
                self.code.run(Routine::Send, &args);
            }
            Node::DeclStmt(declarations) => {
                self.list(declarations)
                    .iter()
                    .for_each(|&declaration| self.variable_declaration(declaration));
            }
            Node::Assign { lhs, rhs, .. } => self.assignment(node, self.list(lhs), self.list(rhs)),
            Node::OpAssign { op, lhs, rhs } => self.update(node, op, lhs, rhs),
            Node::Branch { kind, .. } => self.branch_statement(node, kind),
            Node::Go(call) => {
                let closure = self.delayed_call(node, call, ClosureKind::Go);
                self.code.run(Routine::Go, &[closure]);
            }
            Node::Defer(call) => self.defer_statement(node, call),
            Node::Return(results) => self.return_statement(node, results),
            Node::If { .. } => self.scoped(|walker| walker.if_statement(node)),
            Node::For { .. } => self.scoped(|walker| walker.for_statement(node)),
            Node::Range { .. } => self.scoped(|walker| walker.range_statement(node)),
            Node::Switch { .. } => self.scoped(|walker| walker.switch_statement(node)),
            Node::TypeSwitch { .. } => self.scoped(|walker| walker.type_switch(node)),
            Node::Select { clauses, .. } => {
                self.scoped(|walker| walker.select_statement(node, walker.list(clauses)))
            }
            other => panic!("{other:?} is not a statement"),
        }
    }

    fn expression_statement(&mut self, node: NodeId) {
        match self.file[node] {
            Node::Unary { op: UnaryOp::Recv, x } => {
                let args = [self.evaluate(x), self.code.zero(gust_ssa::Ty::PTR)];
                self.at(node);
                self.code.run(Routine::Receive, &args);
            }
            _ if self.called_builtin(node).is_some() => drop(self.call(node)),
            _ => {
                let call = self.prepare_call(node);
                let never_returns =
                    matches!(call.callee, Callee::Function(function) if function.never_returns);
                self.at(node);
                self.code.cost += 1;
                self.make_call(call);
                if never_returns {
                    self.code.unreachable();
                }
            }
        }
    }

    /// The channel of a `Send`, and the address of the value.
    pub(super) fn send_operands(&mut self, node: NodeId) -> [gust_ssa::Value; 2] {
        let Node::Send { chan, value } = self.file[node] else { panic!("the node is not a send") };
        let ty = self.type_of(chan);
        let types = [ty, ty.elem().expect("a channel has an element type")];
        let operands = self.evaluate_as_many(&[chan, value], 2, |index| types[index]);
        self.at(node);
        self.code.escape(operands[1]);
        [operands[0], self.code.readable_copy(operands[1])]
    }

    fn if_statement(&mut self, mut node: NodeId) {
        let done = self.code.new_block();
        self.frame.nesting += 1;
        while let Node::If { init, cond, then, otherwise } = self.file[node] {
            self.optional_statement(init);
            if !self.code.live {
                break;
            }
            self.at(cond);
            self.code.cost += u32::from(self.static_truth(cond).is_none());
            let if_true = self.code.new_block();
            let if_false = if otherwise.is_some() { self.code.new_block() } else { done };
            self.condition(cond, if_true, if_false);
            self.code.start(if_true);
            self.statement(then);
            self.code.jump(done);
            let Some(otherwise) = otherwise.filter(|_| self.code.start(if_false)) else { break };
            node = otherwise;
            if !matches!(self.file[node], Node::If { .. }) {
                self.statement(node);
            }
        }
        self.frame.nesting -= 1;
        self.code.fall_into(done);
    }
}
