//! `select` statements.

use gust_abi::limits::WORD;
use gust_object::Sym;
use gust_ssa::{AllocFlags, Line, Ty, Value};
use gust_syntax::{Node, NodeId};
use gust_types::TypeId;

use super::Walker;
use super::switch::Clauses;
use crate::emit::{EVEN, Emitter, Place, Typed};
use crate::layout::layout;
use crate::routines::Routine;

/// A case whose channel has been evaluated.
#[derive(Clone, Copy)]
struct Case {
    clause: usize,
    channel: Value,
    /// The value to send, the place to receive into, or nil.
    buffer: Value,
    is_send: bool,
    /// What a receive assigns to.
    targets: &'static [NodeId],
    elem: TypeId,
    line: Line,
}

impl Walker<'_> {
    pub(super) fn select_statement(&mut self, node: NodeId, clauses: &[NodeId]) {
        if clauses.is_empty() {
            return self.code.raise(Routine::Block, &[]);
        }
        let clauses = self.clauses(node, clauses);
        let communications = clauses
            .all
            .iter()
            .enumerate()
            .filter_map(|(index, clause)| Some((index, *clause.cases.first()?)));
        let cases: Vec<_> =
            communications.map(|(index, statement)| self.select_case(index, statement)).collect();
        let was_sent = match cases[..] {
            [] => {
                self.code.jump(clauses.otherwise());
                None
            }
            [only] if clauses.all.len() == 1 => self.communicate(only, &clauses),
            [only] => self.try_communicate(only, &clauses),
            _ => {
                self.at(node);
                Some(self.choose(&cases, &clauses))
            }
        };
        self.clause_bodies(&clauses, |walker, index| {
            let found = cases.binary_search_by_key(&index, |case| case.clause).ok().map(|at| cases[at]);
            let Some((case, was_sent)) = found.filter(|case| !case.targets.is_empty()).zip(was_sent) else {
                return;
            };
            let value = walker.code.read(Place::Memory(case.buffer), layout(case.elem));
            walker.hoist_all(case.targets);
            walker.assign_all(
                case.targets,
                &[Typed { value, ty: case.elem }, Typed { value: was_sent, ty: TypeId::BOOL }],
            );
        });
    }

    fn select_case(&mut self, clause: usize, statement: NodeId) -> Case {
        let (targets, receive) = match self.file[statement] {
            Node::Assign { lhs, rhs, .. } => (self.list(lhs), self.list(rhs)[0]),
            Node::ExprStmt(receive) => (&[][..], receive),
            _ => {
                let [channel, buffer] = self.send_operands(statement);
                return Case {
                    clause,
                    channel,
                    buffer,
                    is_send: true,
                    targets: &[],
                    elem: TypeId::VOID,
                    line: self.code.line,
                };
            }
        };
        let Node::Unary { x, .. } = self.file[self.file.unparen(receive)] else {
            panic!("the case is not a receive")
        };
        let (channel, elem) =
            (self.evaluate(x), self.type_of(x).elem().expect("a channel has an element type"));
        self.at(statement);
        let buffer =
            if targets.is_empty() { self.code.zero(Ty::PTR) } else { self.code.temporary(layout(elem)) };
        Case { clause, channel, buffer, is_send: false, targets, elem, line: self.code.line }
    }

    /// Waits for `case` and goes to its clause. For a receive, gives whether a value was sent.
    fn communicate(&mut self, case: Case, clauses: &Clauses) -> Option<Value> {
        let args = [case.channel, case.buffer];
        let was_sent = (!case.is_send).then(|| self.code.routine_value(Routine::ReceiveOk, &args));
        if case.is_send {
            self.code.run(Routine::Send, &args);
        }
        self.code.jump(clauses.all[case.clause].block);
        was_sent
    }

    /// Goes to the clause of `case` if it is ready, or else to the default. For a receive, gives whether a
    /// value was sent.
    fn try_communicate(&mut self, case: Case, clauses: &Clauses) -> Option<Value> {
        let (is_ready, was_sent) = if case.is_send {
            (self.code.routine_value(Routine::TrySend, &[case.channel, case.buffer]), None)
        } else {
            let [is_ready, was_sent] = self.code.routine(Routine::TryReceive, &[case.buffer, case.channel]);
            (is_ready, Some(was_sent))
        };
        self.code.branch(is_ready, EVEN, clauses.all[case.clause].block, clauses.otherwise());
        was_sent
    }

    /// Has the runtime choose among `cases`, and goes to the clause. Gives whether a value was sent.
    fn choose(&mut self, cases: &[Case], clauses: &Clauses) -> Value {
        let (sends, receives): (Vec<Case>, Vec<Case>) = cases.iter().partition(|case| case.is_send);
        // Receives fill the table from its end, as Go's compiler has them.
        let ordered: Vec<_> = sends.iter().chain(receives.iter().rev()).collect();
        let (code, count) = (&mut self.code, cases.len() as u64);
        let table = table_of(code, Ty::PTR, 2 * count);
        for (position, word) in ordered.iter().flat_map(|case| [case.channel, case.buffer]).enumerate() {
            code.write_at(table, position as u64 * WORD, word);
        }
        let lines = if code.is_watched() { record_lines(code, &ordered) } else { code.zero(Ty::PTR) };
        let has_default = clauses.all.len() > cases.len();
        let args = [
            table,
            table_of(code, Ty::I16, 2 * count),
            lines,
            code.word(sends.len() as i64),
            code.word(receives.len() as i64),
            code.boolean(!has_default),
        ];
        let [chosen, was_sent] = code.routine(Routine::Select, &args);
        let mut blocks: Vec<_> =
            (0..).zip(ordered.iter().map(|case| clauses.all[case.clause].block)).collect();
        let otherwise = blocks.pop_if(|_| !has_default).map_or(clauses.otherwise(), |(_, last)| last);
        code.dispatch_integers(Typed { value: chosen, ty: TypeId::INT }, blocks, otherwise);
        was_sent
    }
}

/// An array for `selectgo`, which needs it in the frame whatever its size.
fn table_of(code: &mut Emitter, element: Ty, length: u64) -> Value {
    code.alloc(Ty::array(element, length), AllocFlags::empty(), Sym::NONE)
}

/// An array with an address of code at the line of each case, for the race detector's reports.
fn record_lines(code: &mut Emitter, cases: &[&Case]) -> Value {
    let (array, line) = (table_of(code, Ty::I64, cases.len() as u64), code.line);
    for (position, case) in cases.iter().enumerate() {
        code.line = case.line;
        let entry = code.offset(array, position as u64 * WORD);
        code.run(Routine::RaceSelectCase, &[entry]);
    }
    code.line = line;
    array
}
