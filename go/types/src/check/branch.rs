//! Finds the targets of jumps. The parser has checked that there are some.

use gust_base::{HashMap, Name};
use gust_syntax::{BranchKind, Node, NodeId};

use super::Checker;
use crate::note::Note;

/// A position in a list of statements.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// What a `fallthrough` would be here: right, or the error.
    pub fallthrough: Result<(), &'static str>,
    /// The label directly before the statement.
    pub label: Option<Name>,
}

pub(super) const MISPLACED_FALLTHROUGH: Result<(), &str> = Err("fallthrough statement out of place");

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
    /// Each `Labeled`.
    labels: HashMap<Name, NodeId>,
    /// Each `goto`, and its label.
    gotos: Vec<(NodeId, Name)>,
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

    pub(super) fn declare_label(&mut self, statement: NodeId, name: Name) {
        self.frame().jumps.labels.insert(name, statement);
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
        match (jumps.enclosing.iter_mut().rfind(is_target), name) {
            (Some(statement), _) => {
                statement.is_left |= kind == BranchKind::Break;
                let target = statement.node;
                self.entry(node).set_note(Note::Target(target));
            }
            (None, Some(name)) => jumps.gotos.push((node, name)),
            (None, None) => {}
        }
    }

    /// Ends a function: links each `goto` to its label. Says whether one jumps backwards.
    pub(super) fn resolve_gotos(&mut self) -> bool {
        let Jumps { labels, gotos, .. } = std::mem::take(&mut self.frame().jumps);
        let mut jumps_back = false;
        for (node, name) in gotos {
            let Some(&target) = labels.get(&name) else { continue };
            jumps_back |= self.file.offset(target) < self.file.offset(node);
            self.entry(node).set_note(Note::Target(target));
        }
        jumps_back
    }
}
