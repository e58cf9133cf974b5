//! Keeps the cost of a huge function linear.
//!
//! Phis, liveness and stack maps all cost what is live times where it is live. People write functions in
//! which one of those is large; generators write some in which both are. There, what stays live across
//! hundreds of blocks and calls is *parked*: it gets a slot of its own for the whole function, of which no
//! later pass needs to know more. The collector keeps what such a slot last held until the function returns.
//!
//! Each value is followed back from its uses for a bounded distance, so the search is linear too.

use gust_base::HashMap;
use gust_object::Sym;
use gust_ssa::{Block, Func, Home, Line, Op, OpFlags, Slot, SlotFlags, SlotId, Ty, Value};

/// How many edges and calls a value must be live across, to be far.
const FAR: usize = 400;
/// With fewer far values than this, nothing is parked.
const MANY: usize = 200;

const PARKED: SlotFlags = SlotFlags::PINNED.union(SlotFlags::ZEROED);

/// Parks the far slots, so that they are not promoted. Says whether there were many.
pub fn park_slots(func: &mut Func) -> bool {
    let far = far_values(func, |func, value| func[value].op == Op::SlotAddr && is_free_slot(func, value));
    for &address in &far {
        let slot = func[address].int as usize;
        func.slots[slot].flags = PARKED;
    }
    !far.is_empty()
}

/// Parks the far values of a pruned function. Says whether there were many.
pub fn park_values(func: &mut Func) -> bool {
    // The back end computes constants and fixed addresses again wherever it needs them.
    let takes_room = |func: &Func, value| {
        let base = func[func.split_address(value).0].op;
        func[value].ty != Ty::VOID && !matches!(base, Op::Const | Op::Addr | Op::SlotAddr | Op::OutgoingAddr)
    };
    let mut slots = HashMap::default();
    for value in far_values(func, takes_room) {
        slots.insert(value, func.add_slot(Slot { ty: func[value].ty, home: Home::Local, flags: PARKED }));
    }
    if slots.is_empty() {
        return false;
    }
    let parker = Parker { slots };
    func.block_ids().for_each(|block| parker.store_definitions_and_load_uses(func, block));
    func.block_ids().for_each(|block| parker.load_phi_inputs(func, block));
    true
}

fn is_free_slot(func: &Func, address: Value) -> bool {
    let slot = func[SlotId(func[address].int as u32)];
    slot.home == Home::Local && slot.flags.is_empty()
}

/// A place in a function: a block, and how many of its calls come before.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Point {
    block: Block,
    calls: usize,
}

/// The candidates that are far, in order, if they are many.
fn far_values(func: &Func, is_candidate: impl Fn(&Func, Value) -> bool) -> Vec<Value> {
    if func.insts.len() < 2 * (FAR + MANY) {
        return Vec::new();
    }
    let mut search = Search::new(func);
    let mut uses = search.distant_uses(is_candidate);
    uses.sort_unstable_by_key(|&(value, _)| value);
    let by_value = || uses.chunk_by(|a, b| a.0 == b.0);
    if by_value().count() < MANY {
        return Vec::new();
    }
    let far: Vec<_> = by_value().filter(|uses| search.is_far(uses)).map(|uses| uses[0].0).collect();
    if far.len() < MANY { Vec::new() } else { far }
}

struct Search<'a> {
    func: &'a Func,
    /// Where each instruction is.
    points: Vec<Point>,
    /// The number of calls in each block.
    calls: Vec<usize>,
    /// For each block, the last value that was found live into it.
    marks: Vec<Option<Value>>,
    pending: Vec<Block>,
}

impl<'a> Search<'a> {
    fn new(func: &'a Func) -> Self {
        let mut points = vec![Point { block: Block::ENTRY, calls: 0 }; func.insts.len()];
        let count_calls = |block: Block| {
            func[block].insts.iter().fold(0, |calls, value: &Value| {
                points[value.index()] = Point { block, calls };
                calls + usize::from(func[*value].op.is(OpFlags::CALL))
            })
        };
        let calls = func.block_ids().map(count_calls).collect();
        Self { func, points, calls, marks: vec![None; func.blocks.len()], pending: Vec::new() }
    }

    /// The uses of candidates in other blocks than their own, or long after their definitions.
    fn distant_uses(&self, is_candidate: impl Fn(&Func, Value) -> bool) -> Vec<(Value, Point)> {
        let (func, mut uses) = (self.func, Vec::new());
        for data in &func.blocks {
            for &user in &data.insts {
                for (index, &value) in func.args(user).iter().enumerate() {
                    let at = match func[user].op {
                        Op::Phi => self.end_of(data.preds[index]),
                        _ => self.points[user.index()],
                    };
                    let defined = self.points[value.index()];
                    if (at.block != defined.block || at.calls > defined.calls + FAR)
                        && is_candidate(func, value)
                    {
                        uses.push((value, at));
                    }
                }
            }
        }
        uses
    }

    fn end_of(&self, block: Block) -> Point {
        Point { block, calls: self.calls[block.index()] }
    }

    /// Walks back from the uses of one value, until it has seen all of its life or enough.
    fn is_far(&mut self, uses: &[(Value, Point)]) -> bool {
        let value = uses[0].0;
        let defined = self.points[value.index()];
        let mut distance = self.calls[defined.block.index()] - defined.calls;
        distance += uses.iter().map(|(_, at)| at.calls).max().unwrap_or(0);
        self.pending.clear();
        self.pending.extend(uses.iter().map(|(_, at)| at.block));
        while let Some(block) = self.pending.pop().filter(|_| distance <= FAR) {
            if block != defined.block && self.marks[block.index()].replace(value) != Some(value) {
                let preds = &self.func[block].preds;
                let between = preds.iter().take(FAR).filter(|&&pred| pred != defined.block);
                distance += preds.len() + between.map(|pred| self.calls[pred.index()]).sum::<usize>();
                self.pending.extend(preds.iter().take(FAR));
            }
        }
        distance > FAR
    }
}

struct Parker {
    slots: HashMap<Value, SlotId>,
}

impl Parker {
    fn store_definitions_and_load_uses(&self, func: &mut Func, block: Block) {
        let mut unstored = Vec::new();
        for value in std::mem::take(&mut func[block].insts) {
            let (op, line) = (func[value].op, func[value].line);
            // These must stay together, at the start of their block or after their producer.
            if !matches!(op, Op::Phi | Op::Result | Op::Param | Op::Context) {
                for (parked, slot) in unstored.drain(..) {
                    let address = append(func, block, Op::SlotAddr, Ty::PTR, slot, &[], line);
                    append(func, block, Op::Store, Ty::VOID, 0, &[address, parked], line);
                }
                for index in 0..func.args(value).len() {
                    func.args_mut(value)[index] = self.loaded(func, block, func.arg(value, index), line);
                }
            }
            func[block].insts.push(value);
            unstored.extend(self.slots.get(&value).map(|slot| (value, i64::from(slot.0))));
        }
    }

    fn load_phi_inputs(&self, func: &mut Func, block: Block) {
        let phis = func[block].insts.iter().copied().take_while(|&value| func[value].op == Op::Phi);
        for phi in phis.collect::<Vec<_>>() {
            for index in 0..func.args(phi).len() {
                let pred = func[block].preds[index];
                let terminator = func[pred].insts.pop().expect("a block has a terminator");
                func.args_mut(phi)[index] =
                    self.loaded(func, pred, func.arg(phi, index), func[terminator].line);
                func[pred].insts.push(terminator);
            }
        }
    }

    /// `value`, or if that is parked, a load of it at the end of `block`.
    fn loaded(&self, func: &mut Func, block: Block, value: Value, line: Line) -> Value {
        let Some(slot) = self.slots.get(&value) else { return value };
        let address = append(func, block, Op::SlotAddr, Ty::PTR, slot.0.into(), &[], line);
        append(func, block, Op::Load, func[value].ty, 0, &[address], line)
    }
}

fn append(func: &mut Func, block: Block, op: Op, ty: Ty, int: i64, args: &[Value], line: Line) -> Value {
    let value = func.create(op, ty, int, Sym::NONE, args, line);
    func[block].insts.push(value);
    value
}
