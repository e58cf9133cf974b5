//! Labels, `break`, `continue` and `goto`.

use gust_base::HashMap;
use gust_ssa::{Block, Ty, Value};
use gust_syntax::{BranchKind, Node, NodeId, NodeRange};
use gust_types::{Body, Meaning};

use super::Walker;
use super::range_func::LoopBody;
use super::variables::Capture;

/// The state of one function of the output.
#[derive(Default)]
pub(super) struct Frame {
    /// How many functions are around it.
    pub depth: u32,
    pub captures: Vec<Capture>,
    /// In a `go` or `defer` wrapper, the values of the function around it that it captures.
    pub carried: Vec<(Value, Ty)>,
    /// The enclosing statements that can be broken out of, innermost last.
    pub targets: Vec<Target>,
    pub labels: HashMap<NodeId, Block>,
    /// How many statements surround the current one. What is at 1 always runs, unless something returns.
    pub nesting: u32,
    /// Set if this is the body of a loop that ranges over a function.
    pub loop_body: Option<LoopBody>,
    /// Whether this is inside `for b.Loop()`, where nothing that is computed may be optimized away.
    pub is_benchmark: bool,
    /// Whether the results have no variables, because nothing can refer to them.
    pub has_blank_results: bool,
}

/// A loop, switch or select.
#[derive(Clone, Copy)]
pub(super) struct Target {
    pub node: NodeId,
    pub after: Block,
    /// Where `continue` or `fallthrough` goes.
    pub next: Block,
}

/// A way of leaving a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Break(NodeId),
    Continue(NodeId),
    Goto(NodeId),
    /// The results have been assigned.
    Return,
}

/// The labels that a declaration's `goto` statements name, each with whether one jumps back to it.
pub(super) struct Gotos {
    labels: HashMap<NodeId, bool>,
    /// Whether the declaration has a `defer` statement, which the same scan finds.
    pub saw_defer: bool,
}

impl Gotos {
    pub fn of(body: &Body, nodes: NodeRange) -> Self {
        let (file, mut gotos) = (body.file(), Self { labels: HashMap::default(), saw_defer: false });
        for node in nodes.ids() {
            match file[node] {
                Node::Defer(_) => gotos.saw_defer = true,
                Node::Branch { kind: BranchKind::Goto, .. } => {
                    let label = target_of(body, node);
                    *gotos.labels.entry(label).or_default() |= file.offset(label) < file.offset(node);
                }
                _ => {}
            }
        }
        gotos
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    pub fn starts_loop(&self, label: NodeId) -> bool {
        self.labels.get(&label) == Some(&true)
    }
}

fn target_of(body: &Body, branch: NodeId) -> NodeId {
    let Meaning::Target(target) = body.meaning(branch) else { panic!("the jump has no target") };
    target
}

impl Walker<'_> {
    fn label_block(&mut self, label: NodeId) -> Block {
        *self.frame.labels.entry(label).or_insert_with(|| self.code.new_block())
    }

    pub(super) fn label(&mut self, node: NodeId) {
        let Some(&starts_loop) = self.gotos.labels.get(&node) else { return };
        let block = self.label_block(node);
        self.code.jump(block);
        if starts_loop {
            self.code.loop_depth += 1;
            self.code.start_label(block);
        } else {
            self.code.start(block);
        }
    }

    pub(super) fn branch_statement(&mut self, node: NodeId, kind: BranchKind) {
        let exit = match kind {
            BranchKind::Break => Exit::Break,
            BranchKind::Continue => Exit::Continue,
            BranchKind::Goto => Exit::Goto,
            BranchKind::Fallthrough => {
                return self.code.jump(self.frame.targets.last().expect("`fallthrough` is in a switch").next);
            }
        };
        self.jump_out(exit(target_of(self.body, node)));
    }

    /// Jumps, or returns. From the body of a loop over a function, that may take several steps.
    pub(super) fn jump_out(&mut self, exit: Exit) {
        let find = |node| self.frame.targets.iter().rfind(|target| target.node == node);
        let loop_body = self.frame.loop_body.as_ref();
        let block = match exit {
            Exit::Break(node) => find(node).map(|target| target.after),
            Exit::Continue(node) => find(node).map(|target| target.next),
            Exit::Goto(label) if loop_body.is_none_or(|body| body.contains(self.file.offset(label))) => {
                Some(self.label_block(label))
            }
            Exit::Return if loop_body.is_none() => return self.leave(),
            _ => None,
        };
        match block {
            Some(block) => self.code.jump(block),
            None => self.leave_loop_body(exit),
        }
    }

    /// Runs `lower` inside a statement that `break` can leave.
    pub(super) fn within(&mut self, target: Target, lower: impl FnOnce(&mut Self)) {
        self.frame.targets.push(target);
        lower(self);
        self.frame.targets.pop();
    }
}
