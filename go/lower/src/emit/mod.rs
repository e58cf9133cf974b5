//! Go's operations on values, whatever syntax they came from.

mod arithmetic;
mod call;
mod compare;
mod convert;
mod data;
mod dispatch;
mod frame_buffers;
mod interface;
mod intrinsics;
mod maps;
mod memory;
mod print;
mod slices;
mod strings;

use std::ops::{Deref, DerefMut};

use gust_base::{HashSet, Name};
use gust_object::Need;
use gust_ssa::{Block, Builder, Func, Op, Ty, Value};
use gust_types::TypeId;
use smallvec::SmallVec;

pub(crate) use call::{Callee, Values};
pub(crate) use compare::Tests;
pub(crate) use data::Data;
pub(crate) use frame_buffers::{FrameBuffer, FrameUse};
pub(crate) use interface::Holds;
pub(crate) use maps::key_and_elem;
pub(crate) use memory::{MAX_IMPLICIT_BYTES, Place};
pub(crate) use slices::{Growth, Index, Limits, Sequence};

use crate::routines::Routine;
use crate::{Env, Options};

/// The likelihood of a condition that nothing is known about.
pub(crate) const EVEN: i64 = 0;
pub(crate) const LIKELY: i64 = 1;
pub(crate) const UNLIKELY: i64 = -1;

/// A value and its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Typed {
    pub value: Value,
    pub ty: TypeId,
}

/// A function under construction.
pub(crate) struct Emitter<'a> {
    builder: Builder,
    pub env: &'a dyn Env,
    pub options: Options,
    /// Whether control can reach the place where the next instruction would go.
    pub live: bool,
    /// The depth that blocks get as they are started.
    pub loop_depth: u32,
    /// What the body has cost so far; see [`Func::inline_cost`].
    pub cost: u32,
    pub inlinable: bool,
    /// Instructions that will go before all others.
    prologue: Vec<Value>,
    /// Pointers that have been checked for nil on every path to here; the first `checked_on_entry` of
    /// them in the entry block.
    checked: Vec<Value>,
    checked_on_entry: usize,
    /// Whether a block was started before anything jumped to it.
    may_have_orphans: bool,
}

/// A block at which paths meet, each with `N` values.
pub(crate) struct Join<const N: usize> {
    block: Block,
    incoming: SmallVec<[[Value; N]; 4]>,
}

impl Deref for Emitter<'_> {
    type Target = Builder;

    #[inline]
    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Emitter<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl<'a> Emitter<'a> {
    /// Starts a function without parameters or results, at a line of `file`.
    pub fn new(env: &'a dyn Env, options: Options, name: Name, file: Name, line: u32) -> Self {
        Self {
            builder: Builder::new(Func::new(name, file, line)),
            env,
            options,
            live: true,
            loop_depth: 0,
            cost: 0,
            inlinable: true,
            prologue: Vec::new(),
            checked: Vec::new(),
            checked_on_entry: 0,
            may_have_orphans: false,
        }
    }

    /// The function, once every block has been ended.
    pub fn finish(self) -> Func {
        let mut func = self.builder.func;
        func[Block::ENTRY].insts.splice(0..0, self.prologue);
        func.inline_cost = self.inlinable.then_some(self.cost);
        if func.needs.len() > 1 {
            let mut seen = HashSet::default();
            func.needs.retain(|&need| seen.insert(need));
        }
        if self.may_have_orphans {
            remove_unreachable(&mut func);
        }
        func
    }

    /// Adds a parameter.
    pub fn param(&mut self, ty: Ty) -> Value {
        let index = self.func.params.len() as i64;
        self.func.params.push(ty);
        self.in_prologue(|code| code.op_int(Op::Param, ty, index, &[]))
    }

    /// Runs `emit`, which must not branch, at the start of the function.
    pub fn in_prologue<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let resume = (self.block, self.line);
        (self.builder.block, self.builder.line) = (Block::ENTRY, self.func.start());
        std::mem::swap(&mut self.prologue, &mut self.builder.func[Block::ENTRY].insts);
        let result = emit(self);
        std::mem::swap(&mut self.prologue, &mut self.builder.func[Block::ENTRY].insts);
        (self.builder.block, self.builder.line) = resume;
        result
    }

    pub fn need(&mut self, need: Need) {
        if self.func.needs.last() != Some(&need) {
            self.func.needs.push(need);
        }
    }

    /// An `int` constant.
    #[inline]
    pub fn word(&mut self, value: i64) -> Value {
        self.op_int(Op::Const, Ty::I64, value, &[])
    }

    /// A size as a constant.
    pub fn word_of(&mut self, size: u64) -> Value {
        self.word(size as i64)
    }

    #[inline]
    pub fn zero_of(&mut self, ty: TypeId) -> Value {
        self.zero(crate::layout(ty))
    }

    /// The next instruction to be made. All that exist are less.
    pub fn next_value(&self) -> Value {
        Value::new(self.func.insts.len())
    }

    #[inline]
    pub fn boolean(&mut self, value: bool) -> Value {
        self.op_int(Op::Const, Ty::I8, value.into(), &[])
    }

    /// `left op right` for a constant `right`.
    #[inline]
    pub fn binary_with(&mut self, op: Op, left: Value, right: i64) -> Value {
        let ty = self.ty(left);
        let right = self.int(if matches!(op, Op::Shl | Op::Shr | Op::ShrU) { Ty::I64 } else { ty }, right);
        self.op(op, ty, &[left, right])
    }

    /// Compares `left` with a constant.
    #[inline]
    pub fn compare_with(&mut self, op: Op, left: Value, right: i64) -> Value {
        let ty = self.ty(left);
        let right = self.int(ty, right);
        self.compare(op, left, right)
    }

    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        let ty = self.ty(if_true);
        self.op(Op::Select, ty, &[condition, if_true, if_false])
    }

    /// The first `N` parts of an aggregate.
    #[inline]
    pub fn parts<const N: usize>(&mut self, aggregate: Value) -> [Value; N] {
        std::array::from_fn(|index| self.part(aggregate, index))
    }

    /// Goes on in `block`, to which all forward jumps have been made. Says whether there were any.
    pub fn start(&mut self, block: Block) -> bool {
        let follows = self.func[block].preds[..] == [self.block];
        self.switch_to(block, follows);
        self.live = !self.func[block].preds.is_empty();
        self.live
    }

    /// Goes on in a block that code anywhere may yet jump to.
    pub fn start_label(&mut self, block: Block) {
        self.may_have_orphans |= self.func[block].preds.is_empty();
        self.switch_to(block, false);
        self.live = true;
    }

    fn switch_to(&mut self, block: Block, keeps_checks: bool) {
        if self.block == Block::ENTRY {
            self.checked_on_entry = self.checked.len();
        }
        if !keeps_checks {
            self.checked.truncate(self.checked_on_entry);
        }
        self.builder.block = block;
        self.builder.func[block].loop_depth = self.loop_depth;
    }

    /// Jumps to `target`, if control gets here.
    pub fn jump(&mut self, target: Block) {
        if std::mem::take(&mut self.live) {
            self.builder.jump(target);
        }
    }

    /// Jumps to `block` and goes on there.
    pub fn fall_into(&mut self, block: Block) -> bool {
        self.jump(block);
        self.start(block)
    }

    pub fn branch(&mut self, condition: Value, likelihood: i64, if_true: Block, if_false: Block) {
        self.builder.branch(condition, likelihood, if_true, if_false);
        self.live = false;
    }

    /// Goes to `target` if `condition` holds, and otherwise goes on.
    pub fn jump_if(&mut self, condition: Value, likelihood: i64, target: Block) {
        let next = self.new_block();
        self.branch(condition, likelihood, target, next);
        self.start(next);
    }

    /// Goes on if `condition` holds, and otherwise goes to `target`.
    pub fn jump_unless(&mut self, condition: Value, likelihood: i64, target: Block) {
        let next = self.new_block();
        self.branch(condition, likelihood, next, target);
        self.start(next);
    }

    /// Runs what `emit` emits only if `condition` holds.
    pub fn when(&mut self, condition: Value, likelihood: i64, emit: impl FnOnce(&mut Self)) {
        let done = self.new_block();
        self.jump_unless(condition, likelihood, done);
        emit(self);
        self.fall_into(done);
    }

    /// Calls a routine that does not return.
    pub fn raise(&mut self, routine: Routine, args: &[Value]) {
        self.routine::<0>(routine, args);
        self.unreachable();
    }

    /// Calls a routine that does not return if `condition` holds.
    pub fn raise_if(&mut self, condition: Value, routine: Routine, args: &[Value]) {
        self.when(condition, UNLIKELY, |code| code.raise(routine, args));
    }

    pub fn unreachable(&mut self) {
        self.op(Op::Unreachable, Ty::VOID, &[]);
        self.live = false;
    }

    pub fn ret(&mut self, results: &[Value]) {
        self.op(Op::Return, Ty::VOID, results);
        self.live = false;
    }

    pub fn join<const N: usize>(&mut self) -> Join<N> {
        Join { block: self.new_block(), incoming: SmallVec::new() }
    }

    /// Goes to `join` with `values` if `condition` holds, and otherwise goes on.
    pub fn join_if<const N: usize>(
        &mut self,
        condition: Value,
        likelihood: i64,
        join: &mut Join<N>,
        values: [Value; N],
    ) {
        join.incoming.push(values);
        self.jump_if(condition, likelihood, join.block);
    }

    /// Goes to `join` with `values`.
    pub fn arrive<const N: usize>(&mut self, join: &mut Join<N>, values: [Value; N]) {
        join.incoming.push(values);
        self.jump(join.block);
    }

    /// Goes to `join` with `values`, goes on there, and gives the values of whichever path was taken.
    pub fn merge<const N: usize>(&mut self, mut join: Join<N>, values: [Value; N]) -> [Value; N] {
        self.arrive(&mut join, values);
        self.start(join.block);
        std::array::from_fn(|index| {
            self.phi(&join.incoming.iter().map(|values| values[index]).collect::<SmallVec<[Value; 4]>>())
        })
    }

    fn phi(&mut self, incoming: &[Value]) -> Value {
        if incoming.iter().all(|&value| value == incoming[0]) {
            return incoming[0];
        }
        let ty = self.ty(incoming[0]);
        self.op(Op::Phi, ty, incoming)
    }

    /// A boolean that is `shortcut` on the paths that `emit` sends to the block it is given, and
    /// otherwise the value that `emit` gives, if control gets that far.
    pub fn short_circuit<S: AsMut<Self>>(
        state: &mut S,
        shortcut: bool,
        emit: impl FnOnce(&mut S, Block) -> Option<Value>,
    ) -> Value {
        let done = state.as_mut().new_block();
        let shortcut = state.as_mut().boolean(shortcut);
        let last = emit(state, done);
        let code = state.as_mut();
        let shortcuts = code.func[done].preds.len();
        if let (Some(last), 0) = (last, shortcuts) {
            return last;
        }
        let incoming: SmallVec<[Value; 4]> = std::iter::repeat_n(shortcut, shortcuts).chain(last).collect();
        code.fall_into(done);
        code.phi(&incoming)
    }
}

impl AsMut<Self> for Emitter<'_> {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

fn remove_unreachable(func: &mut Func) {
    let mut reached = vec![false; func.blocks.len()];
    func.reverse_postorder().into_iter().for_each(|block| reached[block.index()] = true);
    for block in func.block_ids().filter(|block| !reached[block.index()]) {
        for succ in std::mem::take(&mut func[block]).succs {
            if reached[succ.index()] {
                func.remove_pred(succ, block);
            }
        }
    }
}
