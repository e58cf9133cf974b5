//! Removes loads and stores whose outcome is known from earlier ones.
//!
//! The writes that the sweep has passed form a tree of states, each pointing at the one before it. To
//! find what a place holds, walk back from the current state, over writes to other places, to the last
//! state that may have changed it. If that is a store to the very place, it gives the value. Otherwise
//! the state serves as the load's context in value numbering. A join is passed over if no path from
//! the block's dominator touches the place. Walks have a fixed budget, which keeps the sweep linear.

use gust_object::Sym;
use gust_ssa::{Block, Dominators, Func, Loops, Op, OpFlags, Ty, Value};
use smallvec::SmallVec;

use super::rewriter::Rewriter;
use crate::alias::{Object, Place};
use crate::flow;
use crate::slots::Privacy;

const STEPS_PER_WALK: u32 = 24;
/// A loop with more writes than this, or a join of more edges, is taken to change everything.
const MAX_SUMMARY: usize = 8;
/// A `Move` up to this size may have overlapping operands.
const OVERLAP_SAFE_SIZE: i64 = 64;

type State = u32;

enum Change {
    /// Nothing is known about what came before.
    Anything,
    Write(Value, Place),
    /// A call or an atomic operation.
    Foreign(Value),
    Join(Block),
}

struct Node {
    change: Change,
    previous: State,
}

/// What is known about memory at the instruction that the sweep has reached.
pub struct Memory<'a> {
    tree: &'a Dominators,
    privacy: &'a Privacy,
    nodes: Vec<Node>,
    current: State,
    block: Block,
    exits: Vec<State>,
    /// The state at each load that the function had when the sweep began.
    load_states: Vec<State>,
    loops: Loops,
    /// The writes in each loop; one more than `MAX_SUMMARY` stands for any number.
    loop_writes: Vec<SmallVec<[Value; MAX_SUMMARY + 2]>>,
}

impl<'a> Memory<'a> {
    pub fn new(func: &Func, tree: &'a Dominators, privacy: &'a Privacy) -> Self {
        let loops = Loops::new(func, tree);
        let mut nodes = Vec::with_capacity(func.insts.len() / 4);
        nodes.push(Node { change: Change::Anything, previous: 0 });
        let (exits, loop_writes) = (vec![0; func.blocks.len()], summarize_loops(func, &loops));
        let load_states = vec![0; func.insts.len()];
        Self { tree, privacy, nodes, current: 0, block: Block::ENTRY, exits, load_states, loops, loop_writes }
    }

    /// Leaves the block before, and starts on `block`.
    pub fn enter(&mut self, func: &Func, block: Block) {
        self.exits[self.block.index()] = self.current;
        self.block = block;
        let preds = &func[block].preds;
        let Some(first) = preds.first() else { return };
        let has_back_edge = preds.iter().any(|&pred| self.tree.rank(pred) >= self.tree.rank(block));
        let parent = self.tree.parent(block);
        self.current = self.exits[first.index()];
        if has_back_edge && !self.tree.is_reducible() || parent == Block::ENTRY && flow::can_recover(func) {
            self.push(Change::Anything);
        } else if has_back_edge || preds.iter().any(|pred| self.exits[pred.index()] != self.current) {
            self.current = self.exits[parent.index()];
            self.push(if preds.len() > MAX_SUMMARY { Change::Anything } else { Change::Join(block) });
        }
    }

    fn push(&mut self, change: Change) {
        self.nodes.push(Node { change, previous: self.current });
        self.current = self.nodes.len() as State - 1;
    }

    /// Simplifies and places an instruction that reads or writes.
    pub fn access(&mut self, cx: &mut Rewriter, value: Value) {
        let op = cx.op(value);
        let Some(place) = Place::of(cx.func, value) else {
            if op.is(OpFlags::WRITES) {
                self.push(Change::Foreign(value));
                cx.conversions.clear();
            }
            return cx.out.push(value);
        };
        if op == Op::Load {
            return self.load(cx, value, place);
        }
        if op == Op::Move {
            self.shorten_move(cx, value, &place);
        }
        if !self.changes_nothing(cx, value, &place) {
            self.push(Change::Write(value, place));
            cx.out.push(value);
        }
    }

    fn load(&mut self, cx: &mut Rewriter, load: Value, mut place: Place) {
        let ty = cx.ty(load);
        let mut state = self.last_change(cx.func, &place);
        if let Some(source) = self.original(cx, state, &place) {
            cx.func.args_mut(load)[0] = source;
            place = Place::new(cx.func, source, place.size);
            state = self.last_change(cx.func, &place);
        }
        if self.is_zero(cx.func, state, &place) {
            cx.rewrite(load, Op::Const, ty, 0, Sym::NONE, &[]);
            cx.place(load);
        } else if let Change::Write(store, stored) = &self.nodes[state as usize].change
            && cx.op(*store) == Op::Store
            && let Some(position) = place.position_in(stored)
            && let Some(known) = extract(cx, cx.arg(*store, 1), position, ty)
        {
            cx.func.replace(load, known);
        } else if cx.place_unique(load, state) == load {
            self.load_states[load.index()] = self.current;
        }
    }

    /// Makes a `Move` of a copy read the original, and one of zeros a `Clear`.
    fn shorten_move(&self, cx: &mut Rewriter, copy: Value, target: &Place) {
        let source = Place::source(cx.func, copy);
        let state = self.last_change(cx.func, &source);
        if self.is_zero(cx.func, state, &source) {
            cx.func.rewrite(copy, Op::Clear, source.size, Sym::NONE, &[cx.arg(copy, 0)]);
        } else if let Some(original) = self.original(cx, state, &source) {
            let place = Place::new(cx.func, original, source.size);
            if source.size <= OVERLAP_SAFE_SIZE || !place.may_overlap(target, self.privacy) {
                cx.func.args_mut(copy)[1] = original;
            }
        }
    }

    /// If `state` copied `place` into the frame from memory that has not changed since: that address.
    fn original(&self, cx: &mut Rewriter, state: State, place: &Place) -> Option<Value> {
        let Node { change: Change::Write(copy, target), previous } = &self.nodes[state as usize] else {
            return None;
        };
        let position =
            place.position_in(target).filter(|_| cx.op(*copy) == Op::Move && place.object.is_frame())?;
        let mut source = Place::source(cx.func, *copy);
        (source.offset, source.size) = (source.offset.wrapping_add(position), place.size);
        let is_unchanged =
            self.walk(cx.func, &source, self.current, *previous, &mut { STEPS_PER_WALK }) <= *previous;
        let address = cx.arg(*copy, 1);
        is_unchanged.then(|| cx.make(Op::Offset, cx.ty(address), position, Sym::NONE, &[address]))
    }

    /// Whether a write stores what is there already. The runtime relies on this for `x = x[:n]`.
    fn changes_nothing(&self, cx: &Rewriter, write: Value, place: &Place) -> bool {
        let func = &*cx.func;
        let stored = match func[write].op {
            Op::Store if place.object != Object::Outgoing => func.arg(write, 1),
            Op::Clear => return self.is_zero(func, self.last_change(func, place), place),
            _ => return false,
        };
        match func[stored].op {
            Op::Const => func[stored].int == 0 && self.is_zero(func, self.last_change(func, place), place),
            Op::Load if Place::new(func, func.arg(stored, 0), place.size).distance_from(place) == Some(0) => {
                let Some(&loaded_at) = self.load_states.get(stored.index()) else { return false };
                self.walk(func, place, self.current, loaded_at, &mut { 4 * STEPS_PER_WALK }) <= loaded_at
            }
            _ => false,
        }
    }

    fn is_zero(&self, func: &Func, state: State, place: &Place) -> bool {
        match (&self.nodes[state as usize].change, place.object) {
            (Change::Write(write, cleared), _) => {
                func[*write].op == Op::Clear && place.position_in(cleared).is_some()
            }
            (Change::Foreign(call), Object::Fresh(address)) => func.arg(address, 0) == *call,
            _ => false,
        }
    }

    fn last_change(&self, func: &Func, place: &Place) -> State {
        self.walk(func, place, self.current, 0, &mut { STEPS_PER_WALK })
    }

    /// Walks back from `state` until it reaches `goal` or a state that may have changed `place`.
    fn walk(&self, func: &Func, place: &Place, mut state: State, goal: State, steps: &mut u32) -> State {
        while state > goal && *steps > 0 {
            *steps -= 1;
            let node = &self.nodes[state as usize];
            let is_untouched = match &node.change {
                Change::Anything => false,
                Change::Write(_, written) => !written.may_overlap(place, self.privacy),
                Change::Foreign(_) => place.is_private(self.privacy),
                Change::Join(block) => self.join_spares(func, place, *block, node.previous, steps),
            };
            if !is_untouched {
                break;
            }
            state = node.previous;
        }
        state
    }

    fn join_spares(&self, func: &Func, place: &Place, block: Block, fork: State, steps: &mut u32) -> bool {
        func[block].preds.iter().all(|&pred| {
            if self.tree.rank(pred) < self.tree.rank(block) {
                return self.walk(func, place, self.exits[pred.index()], fork, steps) == fork;
            }
            let Some(id) = self.loops.innermost(block) else { return false };
            let writes = &self.loop_writes[id.index()];
            let spares = |&write: &Value| match Place::of(func, write) {
                Some(written) => !written.may_overlap(place, self.privacy),
                None => place.is_private(self.privacy),
            };
            writes.len() <= MAX_SUMMARY && writes.iter().all(spares)
        })
    }
}

fn summarize_loops(func: &Func, loops: &Loops) -> Vec<SmallVec<[Value; MAX_SUMMARY + 2]>> {
    let mut summaries = vec![SmallVec::new(); loops.loops.len()];
    let is_write = |&&value: &&Value| func[value].op.is(OpFlags::WRITES) || func[value].op == Op::SlotDef;
    for (block, id) in func.block_ids().filter_map(|block| Some((block, loops.innermost(block)?))) {
        let summary = &mut summaries[id.index()];
        summary
            .extend(func[block].insts.iter().filter(is_write).copied().take(MAX_SUMMARY + 1 - summary.len()));
    }
    for (index, inner) in loops.loops.iter().enumerate() {
        if let Some(parent) = inner.parent {
            let writes = summaries[index].clone();
            let summary = &mut summaries[parent.index()];
            summary.extend(writes.into_iter().take(MAX_SUMMARY + 1 - summary.len()));
        }
    }
    summaries
}

/// The `ty` at byte `position` of `whole`. Pointers and integers stay apart, since a call may lie between.
fn extract(cx: &mut Rewriter, whole: Value, position: i64, ty: Ty) -> Option<Value> {
    let inst = cx.func[whole];
    let is_number = |ty: Ty| ty.is_integer() && ty != Ty::PTR;
    if inst.ty == ty {
        Some(whole)
    } else if matches!(inst.op, Op::Const | Op::Addr) && ty.is_integer() && ty.size() == 8 {
        Some(cx.make(inst.op, ty, inst.int, inst.sym, &[]))
    } else if inst.ty == Ty::PTR || ty == Ty::PTR {
        None
    } else if inst.ty.size() == ty.size() {
        Some(cx.make(Op::Bitcast, ty, 0, Sym::NONE, &[whole]))
    } else if is_number(inst.ty) && is_number(ty) {
        let count = cx.constant(Ty::I64, position * 8);
        let shifted = cx.make(Op::ShrU, inst.ty, 0, Sym::NONE, &[whole, count]);
        Some(cx.make(Op::Truncate, ty, 0, Sym::NONE, &[shifted]))
    } else {
        None
    }
}
