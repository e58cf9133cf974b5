//! The rules for labels, `goto`, `break` and `continue`. Go reports these with the syntax errors.

use gust_base::{HashMap, Name, name};

use crate::{BranchKind, File, List, Node, NodeId};

/// The errors in the body of one function, apart from the function literals in it, each with its offset.
pub(crate) fn check(file: &File, body: NodeId) -> Vec<(u32, String)> {
    let mut checker = Checker {
        file,
        labels: HashMap::default(),
        enclosing: Vec::new(),
        loops: 0,
        switches: 0,
        gotos: Vec::new(),
        errors: Vec::new(),
    };
    checker.statement(body);
    for (jump, ident) in std::mem::take(&mut checker.gotos) {
        checker.goto(jump, ident);
    }
    let unused = checker.labels.iter().filter(|(_, label)| !label.is_used);
    let unused = unused.map(|(name, label)| (label.ident, format!("label {name} defined and not used")));
    unused.chain(checker.errors).map(|(node, message)| (file.offset(node), message)).collect()
}

struct Label {
    ident: NodeId,
    /// The `Block` or `Clause` that it is in.
    block: NodeId,
    /// The last variable that is declared in that block before it.
    last_variable: Option<NodeId>,
    is_used: bool,
}

struct Checker<'a> {
    file: &'a File,
    labels: HashMap<Name, Label>,
    /// The labelled statements around the current one.
    enclosing: Vec<(Name, NodeId)>,
    /// How many loops are around it, and how many `switch` and `select` statements.
    loops: u32,
    switches: u32,
    /// Each `goto` and its label, which may come later.
    gotos: Vec<(NodeId, NodeId)>,
    errors: Vec<(NodeId, String)>,
}

impl Checker<'_> {
    fn statements(&mut self, block: NodeId, list: List) {
        let (file, mut last_variable) = (self.file, None);
        for mut node in file[list].iter().copied() {
            let depth = self.enclosing.len();
            while let Node::Labeled { label: ident, stmt } = file[node] {
                self.declare(Label { ident, block, last_variable, is_used: false });
                self.enclosing.push((file.name(ident), stmt));
                node = stmt;
            }
            self.statement(node);
            self.enclosing.truncate(depth);
            last_variable = self.declared_variable(node).or(last_variable);
        }
    }

    fn statement(&mut self, mut node: NodeId) {
        while let Node::If { then, otherwise, .. } = self.file[node] {
            self.statement(then);
            let Some(next) = otherwise else { return };
            node = next;
        }
        match self.file[node] {
            Node::Block { stmts: list, .. } | Node::Clause { body: list, .. } => self.statements(node, list),
            Node::For { body, .. } | Node::Range { body, .. } => {
                self.loops += 1;
                self.statement(body);
                self.loops -= 1;
            }
            Node::Switch { clauses, .. }
            | Node::TypeSwitch { clauses, .. }
            | Node::Select { clauses, .. } => {
                self.switches += 1;
                self.file[clauses].iter().for_each(|&clause| self.statement(clause));
                self.switches -= 1;
            }
            Node::Branch { kind: BranchKind::Goto, label: Some(ident) } => self.gotos.push((node, ident)),
            Node::Branch { kind, label: Some(ident) } => self.leave(kind, ident),
            Node::Branch { kind: BranchKind::Break, .. } if self.loops + self.switches == 0 => {
                self.errors.push((node, "break is not in a loop, switch, or select".into()));
            }
            Node::Branch { kind: BranchKind::Continue, .. } if self.loops == 0 => {
                self.errors.push((node, "continue is not in a loop".into()));
            }
            _ => {}
        }
    }

    /// The first operand that a statement declares as a variable.
    fn declared_variable(&self, node: NodeId) -> Option<NodeId> {
        match self.file[node] {
            Node::Assign { lhs: names, define: true, .. } | Node::Var { names, .. } => {
                self.file[names].first().copied()
            }
            Node::DeclStmt(specs) => self.file[specs].iter().find_map(|&spec| self.declared_variable(spec)),
            _ => None,
        }
    }

    fn declare(&mut self, label: Label) {
        let (ident, name) = (label.ident, self.file.name(label.ident));
        if name != name!("_")
            && let Err(taken) = self.labels.try_insert(name, label)
        {
            let other = self.file.pos(taken.entry.get().ident).position();
            self.errors.push((ident, format!("label {name} already defined at {other}")));
        }
    }

    /// A `break` or `continue` with a label.
    fn leave(&mut self, kind: BranchKind, ident: NodeId) {
        let name = self.file.name(ident);
        let Some(label) = self.labels.get_mut(&name) else {
            return self.errors.push((ident, format!("{kind} label not defined: {name}")));
        };
        label.is_used = true;
        let target = self.enclosing.iter().rfind(|(enclosing, _)| *enclosing == name);
        let can_leave = target.is_some_and(|&(_, statement)| match self.file[statement] {
            Node::For { .. } | Node::Range { .. } => true,
            Node::Switch { .. } | Node::TypeSwitch { .. } | Node::Select { .. } => kind == BranchKind::Break,
            _ => false,
        });
        if !can_leave {
            self.errors.push((ident, format!("invalid {kind} label {name}")));
        }
    }

    fn goto(&mut self, jump: NodeId, ident: NodeId) {
        let (file, name) = (self.file, self.file.name(ident));
        let Some(label) = self.labels.get_mut(&name) else {
            return self.errors.push((ident, format!("label {name} not defined")));
        };
        label.is_used = true;
        let (offset, place) = (file.offset(jump), |node| file.pos(node).position());
        if offset < file.offset(label.block) || jump > label.block {
            self.errors
                .push((ident, format!("goto {name} jumps into block starting at {}", place(label.block))));
        } else if let Some(variable) = label.last_variable.filter(|&variable| offset < file.offset(variable))
        {
            let (text, at) = (file.text(variable), place(variable));
            self.errors.push((ident, format!("goto {name} jumps over declaration of {text} at {at}")));
        }
    }
}
