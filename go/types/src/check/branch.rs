//! Labels, and the statements that jump.

use gust_base::{HashMap, Name};
use gust_syntax::{BranchKind, Node, NodeId};

use super::Checker;
use super::scope::is_blank;
use crate::note::Note;

/// A position in a list of statements.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The `Block` or `Clause`.
    pub block: NodeId,
    /// The last variable declared in that block so far.
    pub last_variable: Option<NodeId>,
    /// What a `fallthrough` would be here: right, or the error.
    pub fallthrough: Result<(), &'static str>,
    /// The label directly before the statement.
    pub label: Option<Name>,
}

pub(super) const MISPLACED_FALLTHROUGH: Result<(), &str> = Err("fallthrough statement out of place");

struct Label {
    statement: NodeId,
    ident: NodeId,
    position: Position,
    used: bool,
}

/// A statement that `break` can leave.
struct Breakable {
    node: NodeId,
    label: Option<Name>,
    is_left: bool,
}

/// The jumps of one function.
#[derive(Default)]
pub(super) struct Jumps {
    enclosing: Vec<Breakable>,
    labels: HashMap<Name, Label>,
    /// Each `goto`, and each other `Branch` whose label is not on an enclosing statement.
    unresolved: Vec<(NodeId, BranchKind, NodeId)>,
}

impl Checker {
    /// Runs `check` on the inside of a loop, switch or select, and also says whether a `break` leaves that.
    pub(super) fn breakable<T>(
        &mut self,
        node: NodeId,
        label: Option<Name>,
        check: impl FnOnce(&mut Self) -> T,
    ) -> (T, bool) {
        self.frame().jumps.enclosing.push(Breakable { node, label, is_left: false });
        let result = self.in_block(check);
        (result, self.frame().jumps.enclosing.pop().is_some_and(|statement| statement.is_left))
    }

    pub(super) fn declare_label(&mut self, statement: NodeId, ident: NodeId, position: Position) {
        let name = self.file.name(ident);
        if !is_blank(name)
            && let Err(taken) =
                self.frame().jumps.labels.try_insert(name, Label { statement, ident, position, used: false })
        {
            let other = taken.entry.get().ident;
            error!(self, ident, "label {name} already defined at {}", self.file.pos(other).position());
        }
    }

    pub(super) fn branch(
        &mut self,
        node: NodeId,
        kind: BranchKind,
        label: Option<NodeId>,
        position: Position,
    ) {
        if kind == BranchKind::Fallthrough {
            return position.fallthrough.unwrap_or_else(|message| error!(self, node, "{message}"));
        }
        let (file, jumps) = (self.file, &mut self.frame().jumps);
        let name = label.map(|label| file.name(label));
        let is_target = |statement: &&mut Breakable| {
            let is_loop = matches!(file[statement.node], Node::For { .. } | Node::Range { .. });
            (name.is_none() || statement.label == name)
                && (kind == BranchKind::Break || kind == BranchKind::Continue && is_loop)
        };
        match (jumps.enclosing.iter_mut().rfind(is_target), label) {
            (Some(statement), _) => {
                statement.is_left |= kind == BranchKind::Break;
                let target = statement.node;
                name.and_then(|name| jumps.labels.get_mut(&name))
                    .into_iter()
                    .for_each(|label| label.used = true);
                self.entry(node).set_note(Note::Target(target));
            }
            (None, Some(label)) => jumps.unresolved.push((node, kind, label)),
            (None, None) if kind == BranchKind::Break => {
                error!(self, node, "break is not in a loop, switch, or select")
            }
            (None, None) => error!(self, node, "{kind} is not in a loop"),
        }
    }

    /// Ends a function: links each `goto` to its label. Says whether one jumps backwards.
    pub(super) fn resolve_gotos(&mut self) -> bool {
        let Jumps { mut labels, unresolved, .. } = std::mem::take(&mut self.frame().jumps);
        let (file, mut jumps_back) = (self.file, false);
        for (node, kind, ident) in unresolved {
            let (name, offset) = (file.name(ident), file.offset(node));
            let label = labels.get_mut(&name).filter(|label| kind == BranchKind::Goto || label.ident < node);
            let Some(label) = label else {
                match kind {
                    BranchKind::Goto => error!(self, ident, "label {name} not defined"),
                    _ => error!(self, ident, "{kind} label not defined: {name}"),
                }
                continue;
            };
            label.used = true;
            let Position { block, last_variable, .. } = label.position;
            if kind != BranchKind::Goto {
                error!(self, ident, "invalid {kind} label {name}");
            } else if offset < file.offset(block) || node > block {
                error!(
                    self,
                    ident,
                    "goto {name} jumps into block starting at {}",
                    file.pos(block).position()
                );
            } else if let Some(variable) = last_variable.filter(|&variable| offset < file.offset(variable)) {
                let (text, at) = (file.text(variable), file.pos(variable).position());
                error!(self, ident, "goto {name} jumps over declaration of {text} at {at}");
            }
            jumps_back |= label.ident < node;
            self.entry(node).set_note(Note::Target(label.statement));
        }
        for (name, label) in labels.iter().filter(|(_, label)| !label.used) {
            error!(self, label.ident, "label {name} defined and not used");
        }
        jumps_back
    }
}
