//! `for` statements with a condition, and the shapes that all loops share.

use gust_base::name;
use gust_ssa::{Block, Op, Ty, Value};
use gust_syntax::{Node, NodeId};
use gust_types::{LocalId, MemberKind};

use super::Walker;
use super::jumps::Target;
use crate::emit::{EVEN, LIKELY, Typed};
use crate::layout::layout;

/// The language version from which each iteration has its own variables.
pub(super) const PER_ITERATION_VERSION: u32 = 22;

impl Walker<'_> {
    /// Emits a loop. `iteration` starts each pass and may leave for the block it is given; it and `advance`
    /// are what comes before and after `continue`. `node` is the statement, if there is one.
    pub(super) fn repeat<T>(
        &mut self,
        node: Option<NodeId>,
        iteration: impl FnOnce(&mut Self, Block) -> T,
        advance: impl FnOnce(&mut Self, T),
    ) {
        let [header, next, after] = [(); 3].map(|()| self.code.new_block());
        self.code.loop_depth += 1;
        self.frame.nesting += 1;
        self.code.fall_into(header);
        self.frame.targets.extend(node.map(|node| Target { node, after, next }));
        let state = iteration(self, after);
        if node.is_some() {
            self.frame.targets.pop();
        }
        if !self.code.func[next].preds.is_empty() {
            self.code.fall_into(next);
        }
        if self.code.live {
            node.into_iter().for_each(|node| self.at(node));
            advance(self, state);
        }
        self.code.jump(header);
        self.frame.nesting -= 1;
        self.code.loop_depth -= 1;
        self.code.start(after);
    }

    /// Emits a loop over the integers from zero up to `limit`.
    pub(super) fn count_up(
        &mut self,
        node: Option<NodeId>,
        limit: Typed,
        iteration: impl FnOnce(&mut Self, Value),
    ) {
        let ty = layout(limit.ty);
        let counter = self.code.temporary(ty);
        self.repeat(
            node,
            |walker, after| {
                let index = walker.code.load(ty, counter);
                let more = walker.code.compare(
                    if limit.ty.is_signed() { Op::Less } else { Op::LessU },
                    index,
                    limit.value,
                );
                walker.code.jump_unless(more, LIKELY, after);
                iteration(walker, index);
                index
            },
            |walker, index| {
                let next = walker.code.binary_with(Op::Add, index, 1);
                walker.code.store(counter, next);
            },
        );
    }

    pub(super) fn for_statement(&mut self, node: NodeId) {
        let Node::For { init, cond, post, body } = self.file[node] else { panic!("the node is not a loop") };
        self.optional_statement(init);
        if !self.code.live {
            return;
        }
        let was_benchmark = self.frame.is_benchmark;
        let is_benchmark = was_benchmark || cond.is_some_and(|cond| self.is_benchmark_loop(cond));
        let test_and_run = |walker: &mut Self, after| {
            if let Some(cond) = cond.filter(|_| walker.code.live) {
                let run = walker.code.new_block();
                walker.at(cond);
                walker.condition(cond, run, after);
                walker.code.start(run);
            }
            walker.frame.is_benchmark = is_benchmark;
            walker.statement(body);
            walker.frame.is_benchmark = was_benchmark;
        };
        let copied = self.per_iteration_variables(init);
        if copied.is_empty() {
            return self.repeat(Some(node), test_and_run, |walker, ()| walker.optional_statement(post));
        }

        // Each iteration copies the variables from temporaries, and then runs `post` on its own copies.
        let mut carry = |local| {
            let value = self.read_variable(local);
            (local, self.code.ty(value), self.code.spill(value))
        };
        let carried: Vec<_> = copied.into_iter().map(&mut carry).collect();
        let has_run = self.code.temporary(Ty::I8);
        self.repeat(
            Some(node),
            |walker, after| {
                for &(local, ty, temporary) in &carried {
                    let value = walker.code.load(ty, temporary);
                    walker.declare(local, Some(value));
                }
                let (is_later, test) = (walker.code.load(Ty::I8, has_run), walker.code.new_block());
                walker.code.jump_unless(is_later, EVEN, test);
                walker.optional_statement(post);
                walker.code.fall_into(test);
                test_and_run(walker, after);
            },
            |walker, ()| {
                for &(local, _, temporary) in &carried {
                    let value = walker.read_variable(local);
                    walker.code.write(temporary, value);
                }
                let yes = walker.code.boolean(true);
                walker.code.store(has_run, yes);
            },
        );
    }

    /// The variables that `init` declares for which it shows that each iteration has its own.
    fn per_iteration_variables(&self, init: Option<NodeId>) -> Vec<LocalId> {
        let Some(Node::Assign { lhs, define: true, .. }) = init.map(|init| self.file[init]) else {
            return Vec::new();
        };
        let shows = |&local: &LocalId| {
            let info = self.body.local(local);
            (info.address_taken || info.captured && self.is_captured_by_reference(local))
                && self.body.go_minor_version() >= PER_ITERATION_VERSION
        };
        self.list(lhs).iter().filter_map(|&name| self.body.local_of(name)).filter(shows).collect()
    }

    /// Whether a condition is `b.Loop()`, for a `*testing.B`.
    fn is_benchmark_loop(&self, cond: NodeId) -> bool {
        let Node::Call { fun, .. } = self.file[cond] else { return false };
        matches!(self.body.selection(fun).map(|selection| selection.member.kind), Some(MemberKind::Method { obj, .. })
            if obj.name() == name!("Loop") && obj.package().is_some_and(|package| package.path() == name!("testing")))
    }
}
