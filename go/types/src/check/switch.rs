//! `switch` and `select` statements.

use gust_base::HashMap;
use gust_syntax::{BinaryOp, List, Node, NodeId, UnaryOp};

use super::Checker;
use super::operand::{Mode, Operand};
use super::satisfy::explain_impossible;
use super::scope::{Binding, is_blank};
use crate::note::Note;
use crate::{Constant, TypeId};

impl Checker {
    /// Checks a switch or select, and says whether it terminates if no `break` leaves it.
    pub(super) fn choice(&mut self, node: NodeId) -> bool {
        match self.file[node] {
            Node::Switch { init, tag, clauses, .. } => {
                init.into_iter().for_each(|init| _ = self.simple_statement(init));
                self.expression_switch(tag, clauses) & self.has_default(clauses)
            }
            Node::TypeSwitch { init, guard, clauses, .. } => {
                init.into_iter().for_each(|init| _ = self.simple_statement(init));
                self.type_switch(guard, clauses) & self.has_default(clauses)
            }
            Node::Select { clauses, .. } => {
                self.has_default(clauses);
                self.clauses(clauses, None, |checker, _, cases| {
                    cases.iter().for_each(|&case| checker.communication(case))
                })
            }
            _ => false,
        }
    }

    fn has_default(&self, clauses: List) -> bool {
        let mut defaults = self.file[clauses]
            .iter()
            .filter(|&&clause| matches!(self.file[clause], Node::Clause { cases: List::EMPTY, .. }));
        let Some(&first) = defaults.next() else { return false };
        for &again in defaults {
            error!(self, again, "multiple defaults (first at {})", self.file.pos(first).position());
        }
        true
    }

    /// Checks each clause in a block of its own, its cases by `head`. Says whether all terminate.
    fn clauses(
        &mut self,
        clauses: List,
        fallthrough: Option<Result<(), &'static str>>,
        mut head: impl FnMut(&mut Self, NodeId, &[NodeId]),
    ) -> bool {
        let (file, mut all_terminate) = (self.file, true);
        for (index, &clause) in file[clauses].iter().enumerate() {
            let Node::Clause { cases, body, .. } = file[clause] else { continue };
            let is_last = index + 1 == file[clauses].len();
            let in_last = Err("cannot fallthrough final case in switch");
            let fallthrough = fallthrough.map(|allowed| if is_last { allowed.and(in_last) } else { allowed });
            all_terminate &= self.in_block(|checker| {
                checker.out_of_order(|checker| head(checker, clause, &file[cases]));
                checker.statements(body, fallthrough)
            });
        }
        all_terminate
    }

    fn expression_switch(&mut self, tag: Option<NodeId>, clauses: List) -> bool {
        let tag = tag.map(|tag| self.switch_tag(tag));
        let mut seen = HashMap::default();
        self.clauses(clauses, Some(Ok(())), |checker, _, cases| {
            for &case in cases {
                if let Some(x) = checker.case_value(case, tag)
                    && let Some(value) = x
                        .constant()
                        .filter(|value| !matches!(value, Constant::Bool(_) | Constant::Complex(_)))
                    && let Err(taken) = seen.try_insert((value, x.ty), case)
                {
                    let previous = checker.file.start(*taken.entry.get()).position();
                    error!(
                        checker,
                        case, "duplicate case {x} in expression switch\n\t{previous}: previous case"
                    );
                }
            }
        })
    }

    fn switch_tag(&mut self, node: NodeId) -> Option<Operand> {
        let x = self.value(node)?;
        let x = self.with_default_type(x, &"switch expression")?;
        if !x.ty.supports_equality() && !x.ty.has_nil() {
            fail!(self, x, "cannot switch on {x} ({} is not comparable)", x.ty);
        }
        Some(x)
    }

    /// Checks a case against the switch's tag, which may be absent or have an error.
    fn case_value(&mut self, node: NodeId, tag: Option<Option<Operand>>) -> Option<Operand> {
        let x = self.value(node)?;
        let Some(tag) = tag else {
            return match self.adapt(x, TypeId::BOOL) {
                Ok(x) if x.ty == TypeId::BOOL || TypeId::BOOL.is_assignable_to(x.ty) => None,
                _ => fail!(
                    self,
                    x,
                    "invalid case {} in switch (mismatched types {} and bool)",
                    self.file.text(node),
                    x.ty
                ),
            };
        };
        let (x, tag) = self.match_types(x, tag?)?;
        self.comparison(node, BinaryOp::Eq, x, tag, true).map(|_| x)
    }

    fn type_switch(&mut self, guard: NodeId, clauses: List) -> bool {
        let Node::TypeGuard { mut name, x } = self.file[guard] else { return false };
        if let Some(blank) = name.take_if(|name| is_blank(self.file.name(*name))) {
            error!(self, blank, "no new variable on left side of :=");
        }
        let x = self.value(x).filter(|&x| self.expect_interface(x, &"", "type switch").is_some());
        let (mut seen, mut symbols) = (HashMap::default(), Vec::new());
        let terminates = self.clauses(
            clauses,
            Some(Err("cannot fallthrough in type switch")),
            |checker, clause, cases| {
                let mut ty = x.map_or(TypeId::INVALID, |x| x.ty);
                for &case in cases {
                    let case_type = checker.case_type(case, x, &mut seen);
                    if cases.len() == 1 && case_type != TypeId::UNTYPED_NIL {
                        ty = case_type;
                    }
                }
                if let Some(ident) = name {
                    let symbol = checker.add_local(checker.file.name(ident), ident, ty, x.is_none());
                    checker.record(clause, ty, Note::Declares(symbol));
                    checker.declare(ident, Binding::Variable(symbol));
                    symbols.push(symbol);
                }
            },
        );
        let used = symbols
            .iter()
            .filter(|symbol| std::mem::replace(&mut self.body.locals[symbol.index()].used, true))
            .count();
        if let Some(ident) = name.filter(|_| used == 0) {
            error!(self, ident, "{} declared and not used", self.file.name(ident));
        }
        terminates
    }

    /// The type that a case of a type switch on `x` names; `UNTYPED_NIL` for `nil`.
    fn case_type(&mut self, node: NodeId, x: Option<Operand>, seen: &mut HashMap<TypeId, NodeId>) -> TypeId {
        let binding = self.file.as_ident(self.file.unparen(node)).and_then(|name| self.lookup(name));
        let ty = if matches!(binding, Some(Binding::Object(obj)) if obj.kind() == crate::ObjKind::Nil) {
            for node in [node, self.file.unparen(node)] {
                self.record_operand(Operand::new(node, Mode::Nil, x.map_or(TypeId::INVALID, |x| x.ty)));
            }
            TypeId::UNTYPED_NIL
        } else {
            self.variable_type(node)
        };
        if ty == TypeId::INVALID {
            return ty;
        }
        if let Err(taken) = seen.try_insert(ty, node) {
            let (text, previous) = (self.file.text(node), self.file.start(*taken.entry.get()).position());
            error!(self, node, "duplicate case {text} in type switch\n\t{previous}: previous case");
        } else if let Some(x) = x.filter(|_| ty != TypeId::UNTYPED_NIL)
            && let Some(reason) = explain_impossible(x.ty, ty)
        {
            error!(
                self,
                node,
                "impossible type switch case: {}\n\t{x} cannot have dynamic type {ty} {reason}",
                self.file.text(node)
            );
        }
        ty
    }

    /// The statement of a `select` case.
    fn communication(&mut self, node: NodeId) {
        let is_receive =
            |x: NodeId| matches!(self.file[self.file.unparen(x)], Node::Unary { op: UnaryOp::Recv, .. });
        let is_valid = match self.file[node] {
            Node::Send { .. } => true,
            Node::ExprStmt(x) => is_receive(x),
            Node::Assign { rhs, .. } => matches!(self.file[rhs], [x] if is_receive(x)),
            _ => false,
        };
        if is_valid {
            self.simple_statement(node);
        } else {
            error!(self, node, "select case must be send or receive (possibly with assignment)");
        }
    }
}
