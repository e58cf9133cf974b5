//! Loops that range over a function.
//!
//! The body becomes a closure. It shares two variables with the function around it: the loop's state, by
//! which both notice an iterator that misbehaves, and the number of the jump out of the loop that the
//! body wants, which that function makes once the iterator has returned.

use gust_ssa::{AllocFlags, Op, Ty, Value};
use gust_syntax::Node;
use gust_types::{LocalId, TypeId};

use super::Walker;
use super::function::ClosureKind;
use super::jumps::{Exit, Target};
use super::order::Operands;
use super::range::Range;
use crate::emit::{Callee, EVEN, Place, Typed};
use crate::layout::{layout, storage};
use crate::routines::Routine;

/// The states of a loop, numbered as the runtime's messages expect.
#[derive(Clone, Copy)]
enum State {
    Done,
    Ready,
    Running,
    Exhausted,
    PanicSwallowed,
}

/// The closure under construction is a loop's body.
pub(super) struct LoopBody {
    offsets: std::ops::Range<u32>,
    state: LocalId,
    /// Holds one more than an index into `exits`, or zero.
    chosen_exit: LocalId,
    exits: Vec<Exit>,
}

impl LoopBody {
    /// Whether the source at `offset` is in the body.
    pub fn contains(&self, offset: u32) -> bool {
        self.offsets.contains(&offset)
    }
}

impl Walker<'_> {
    pub(super) fn range_over_function(&mut self, range: Range) {
        let iterator = self.typed(range.operand);
        let Node::Block { close, .. } = self.file[range.body] else { panic!("a loop's body is a block") };
        self.at(range.node);
        let has_token = self.start_shared_defers(range.body);
        let [state, chosen_exit] = [(); 2].map(|()| {
            let address = self.code.alloc(Ty::I64, AllocFlags::DECLARED, storage(Ty::I64));
            self.hidden_variable(Place::Memory(address), Ty::I64)
        });
        self.set_state(state, State::Ready);

        let offsets = self.file.offset(range.body)..close;
        let yield_type = iterator.ty.signature().expect("the operand is a function").params.as_slice()[0];
        let (sym, captures, exits) = self.nested(ClosureKind::LoopBody, range.node, |walker| {
            walker.frame.loop_body = Some(LoopBody { offsets, state, chosen_exit, exits: Vec::new() });
            walker.loop_body(range, yield_type, state, close);
            walker.frame.loop_body.take().expect("it was just set").exits
        });
        if has_token {
            self.end_shared_defers();
        }
        let body = self.code.closure(sym, &captures, AllocFlags::empty());
        self.code.invoke(Callee::Closure(iterator.value), iterator.ty, &[body]);

        self.at_offset(close);
        let last = self.read_variable(state);
        let swallowed = self.code.compare_with(Op::Eq, last, State::Running as i64);
        self.code.when(swallowed, crate::emit::UNLIKELY, |code| {
            let reason = code.word(State::PanicSwallowed as i64);
            code.raise(Routine::PanicRangeState, &[reason]);
        });
        self.set_state(state, State::Exhausted);
        self.take_exit(chosen_exit, &exits);
    }

    fn set_state(&mut self, variable: LocalId, state: State) {
        let state = self.code.word(state as i64);
        self.write_variable(variable, state);
    }

    fn take_exit(&mut self, chosen_exit: LocalId, exits: &[Exit]) {
        for (index, &exit) in exits.iter().enumerate() {
            let (chosen, other) = (self.read_variable(chosen_exit), self.code.new_block());
            let is_chosen = self.code.compare_with(Op::Eq, chosen, index as i64 + 1);
            self.code.jump_unless(is_chosen, EVEN, other);
            self.jump_out(exit);
            self.code.start(other);
        }
    }

    fn loop_body(&mut self, range: Range, yield_type: TypeId, state: LocalId, close: u32) {
        let params = yield_type.signature().expect("an iterator takes a function").params;
        let values: Operands =
            params.iter().map(|ty| Typed { value: self.code.param(layout(ty)), ty }).collect();
        self.code.func.results.push(Ty::I8);
        let before: Value = self.read_variable(state);
        self.set_state(state, State::Running);
        let is_misused = self.code.compare_with(Op::Ne, before, State::Ready as i64);
        self.code.raise_if(is_misused, Routine::PanicRangeState, &[before]);

        let (after, next) = (self.code.new_block(), self.code.new_block());
        self.within(Target { node: range.node, after, next }, |walker| walker.iteration(range, &values));
        self.at_offset(close);
        if self.code.fall_into(next) {
            self.end_iteration(state, true);
        }
        if self.code.start(after) {
            self.end_iteration(state, false);
        }
    }

    fn end_iteration(&mut self, state: LocalId, goes_on: bool) {
        self.set_state(state, if goes_on { State::Ready } else { State::Done });
        let result = self.code.boolean(goes_on);
        self.code.ret(&[result]);
    }

    /// Stops the loop whose body this is, and has the function around it take `exit`.
    pub(super) fn leave_loop_body(&mut self, exit: Exit) {
        let body = self.frame.loop_body.as_mut().expect("a jump stays in its function");
        let index = body.exits.iter().position(|&known| known == exit).unwrap_or_else(|| {
            body.exits.push(exit);
            body.exits.len() - 1
        });
        let (state, chosen_exit) = (body.state, body.chosen_exit);
        let number = self.code.word(index as i64 + 1);
        self.write_variable(chosen_exit, number);
        self.end_iteration(state, false);
    }
}
