//! Statements. Checking one also says whether it is terminating, in the specification's sense.

use gust_syntax::{BinaryOp, BranchKind, ChanDir, List, Node, NodeId, UnaryOp};

use super::Checker;
use super::assign::{Arity, Destination};
use super::branch::{MISPLACED_FALLTHROUGH, Position};
use super::operand::{Mode, Operand};
use super::scope::{Binding, is_blank};
use crate::note::Note;
use crate::ty::Class;
use crate::{Builtin, TypeList};

impl Checker {
    /// The statements of a block or clause. In a switch, `fallthrough` says whether one may end them.
    pub(super) fn statements(&mut self, list: List, fallthrough: Option<Result<(), &'static str>>) -> bool {
        let file = self.file;
        let last = file[list].iter().rposition(|&node| !matches!(file[node], Node::Empty));
        let mut position = Position { fallthrough: MISPLACED_FALLTHROUGH, label: None };
        let mut terminates = false;
        for (index, &node) in file[list][..last.map_or(0, |last| last + 1)].iter().enumerate() {
            if Some(index) == last {
                position.fallthrough = fallthrough.unwrap_or(MISPLACED_FALLTHROUGH);
            }
            let mut node = node;
            position.label = None;
            while let Node::Labeled { label, stmt } = file[node] {
                self.declare_label(node, file.name(label));
                (node, position.label) = (stmt, Some(file.name(label)).filter(|&name| !is_blank(name)));
            }
            terminates = self.statement(node, position);
        }
        terminates
    }

    pub(super) fn block(&mut self, node: NodeId) -> bool {
        let Node::Block { stmts, .. } = self.file[node] else { return false };
        self.in_block(|checker| checker.statements(stmts, None))
    }

    fn statement(&mut self, node: NodeId, position: Position) -> bool {
        let label = position.label;
        match self.file[node] {
            Node::Block { .. } => self.block(node),
            Node::If { .. } => self.in_block(|checker| checker.if_chain(node)),
            Node::Return(values) => {
                self.return_statement(node, &self.file[values]);
                true
            }
            Node::Branch { kind, label } => {
                self.branch(node, kind, label, position);
                matches!(kind, BranchKind::Goto | BranchKind::Fallthrough)
            }
            Node::For { init, cond, post, body } => {
                let ((), is_left) =
                    self.breakable(node, label, |checker| checker.for_loop(init, cond, post, body));
                cond.is_none() && !is_left
            }
            Node::Range { .. } => {
                self.breakable(node, label, |checker| checker.range_loop(node));
                false
            }
            Node::Switch { .. } | Node::TypeSwitch { .. } | Node::Select { .. } => {
                let (terminates, is_left) = self.breakable(node, label, |checker| checker.choice(node));
                terminates && !is_left
            }
            _ => self.simple_statement(node),
        }
    }

    /// A statement that has no others inside.
    pub(super) fn simple_statement(&mut self, node: NodeId) -> bool {
        let file = self.file;
        match file[node] {
            Node::ExprStmt(x) => return self.expression_statement(x),
            Node::Assign { lhs, rhs, define: true } => self.short_declaration(node, &file[lhs], &file[rhs]),
            Node::Assign { lhs, rhs, define: false } => self.assignment(&file[lhs], &file[rhs]),
            Node::OpAssign { op, lhs, rhs } => _ = self.update(node, op, lhs, rhs),
            Node::DeclStmt(specs) => file[specs].iter().for_each(|&spec| self.local_declaration(spec)),
            Node::Send { chan, value } => _ = self.send(node, chan, value),
            Node::Go(call) => _ = self.suspended_call("go", call),
            Node::Defer(call) => _ = self.suspended_call("defer", call),
            _ => {}
        }
        false
    }

    /// What is called, if `node` is a call, a conversion or a use of a built-in function.
    fn callee_note(&self, node: NodeId) -> Option<Note> {
        let Node::Call { fun, .. } = self.file[self.file.unparen(node)] else { return None };
        Some(self.body.note(fun))
    }

    fn expression_statement(&mut self, node: NodeId) -> bool {
        let x = self.operand(node).and_then(|x| self.without_type_params(x));
        let callee = self.callee_note(node);
        let may_stand_alone = match callee {
            Some(Note::Builtin(builtin)) => builtin.is_statement(),
            Some(note) => note != Note::Type,
            None => matches!(self.file[self.file.unparen(node)], Node::Unary { op: UnaryOp::Recv, .. }),
        };
        if let Some(x) = x.filter(|_| !may_stand_alone) {
            let problem = match x.mode {
                Mode::Builtin(_) => "must be called",
                Mode::Type => "is not an expression",
                _ => "is not used",
            };
            error!(self, x, "{x} {problem}");
        }
        callee == Some(Note::Builtin(Builtin::Panic))
    }

    /// The operand of `go` or `defer`.
    fn suspended_call(&mut self, keyword: &str, node: NodeId) -> Option<()> {
        if let Node::Paren(_) = self.file[node] {
            error!(self, node, "expression in {keyword} must not be parenthesized");
        }
        let x = self.operand(node);
        match self.callee_note(node) {
            None => fail!(self, node, "expression in {keyword} must be function call"),
            Some(Note::Type) => fail!(self, node, "{keyword} requires function call, not conversion {}", x?),
            Some(Note::Builtin(builtin)) if !builtin.is_statement() => {
                fail!(self, node, "{keyword} discards result of {}", x?)
            }
            Some(_) => Some(()),
        }
    }

    /// `lhs op= rhs`, or `lhs++` or `lhs--`.
    fn update(&mut self, node: NodeId, op: BinaryOp, lhs: NodeId, rhs: Option<NodeId>) -> Option<()> {
        let (x, y) = (self.value(lhs), rhs.map(|rhs| self.value(rhs)));
        let x = x?;
        let result = match y {
            Some(y) => Operand { node: lhs, ..self.binary(node, op, x, y?)? },
            None if x.ty.all_are(Class::NUMERIC) => x,
            None => {
                fail!(self, lhs, "invalid operation: {} (non-numeric type {})", self.file.text(node), x.ty)
            }
        };
        let ty = self.assignable_operand(x)?;
        self.store(lhs, Destination::Typed(ty), Some(result), &"assignment operation");
        Some(())
    }

    fn send(&mut self, node: NodeId, chan: NodeId, value: NodeId) -> Option<Operand> {
        let (chan, value) = (self.value(chan), self.value(value));
        let elem = self.channel_element(chan?, node, ChanDir::Send)?;
        self.assign(value?, elem, &"send")
    }

    /// Each `else if` opens a block of its own, and the caller closes them all.
    fn if_chain(&mut self, mut node: NodeId) -> bool {
        let mut terminates = true;
        while let Node::If { init, cond, then, otherwise } = self.file[node] {
            if let Some(init) = init {
                self.scopes.open();
                self.simple_statement(init);
            }
            self.condition(cond, "if");
            terminates &= self.block(then);
            let Some(otherwise) = otherwise else { return false };
            node = otherwise;
        }
        self.block(node) && terminates
    }

    pub(super) fn condition(&mut self, node: NodeId, keyword: &str) {
        match self.value(node) {
            Some(x) if x.ty.all_are(Class::BOOLEAN) => _ = self.with_default_type(x, &"condition"),
            Some(x) => error!(self, x, "non-boolean condition in {keyword} statement"),
            None => {}
        }
    }

    fn return_statement(&mut self, node: NodeId, values: &[NodeId]) {
        let frame = self.frame();
        let (types, is_bare) =
            (frame.results.unwrap_or(TypeList::EMPTY), values.is_empty() && frame.has_named_results);
        if !is_bare {
            let operands = self.unpack(values, types.len(), Arity::Return(node, types));
            for (ty, x) in types.iter().zip(operands) {
                self.initialize(Some(ty), x, &"return statement");
            }
        }
        for index in 0..types.len() {
            let result = self.frame().function.results[index];
            self.capture(result);
            let name = self.body.local(result).name;
            if !is_bare {
                self.mark_reassigned(result);
            } else if !is_blank(name) && self.scopes.lookup(name) != Some(Binding::Variable(result)) {
                error!(self, node, "result parameter {name} not in scope at return");
            }
        }
    }
}
