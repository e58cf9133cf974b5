//! Joins loads and stores of neighbouring bytes into wider ones, as `encoding/binary` needs.
//!
//! Targets are little-endian and allow unaligned access. Pointers are never combined.

use gust_object::Sym;
use gust_ssa::{Block, Func, Op, OpFlags, Ty, Value};
use smallvec::SmallVec;

use crate::alias::Place;

/// A narrow access, and where its bits are in the wide value.
#[derive(Clone, Copy)]
struct Lane {
    access: Value,
    place: Place,
    shift: i64,
}

type Lanes = SmallVec<[Lane; 8]>;

/// Combines accesses, and says whether there were any. The result needs a sweep.
pub fn combine_accesses(func: &mut Func) -> bool {
    let mut combiner = Combiner {
        stretches: vec![0; func.insts.len()],
        stretch: 0,
        added: Vec::new(),
        uses: Vec::new(),
        func,
    };
    let mut changed = false;
    for block in combiner.func.block_ids() {
        combiner.block(block);
        changed |= combiner.insert_added(block);
    }
    changed
}

struct Combiner<'a> {
    func: &'a mut Func,
    /// For each load, the number of the stretch without writes that it is in.
    stretches: Vec<u32>,
    stretch: u32,
    /// New instructions, each with the position before which it goes.
    added: Vec<(usize, Value)>,
    /// How often each value is used; empty until that is first needed.
    uses: Vec<u32>,
}

impl Combiner<'_> {
    fn block(&mut self, block: Block) {
        self.stretch += 1;
        let mut ors: SmallVec<[_; 8]> = SmallVec::new();
        let mut run: SmallVec<[_; 16]> = SmallVec::new();
        for position in 0..self.func[block].insts.len() {
            let value = self.func[block].insts[position];
            let op = self.func[value].op;
            match op {
                Op::Load => self.stretches[value.index()] = self.stretch,
                Op::Or => ors.push((position, value, self.stretch)),
                _ => self.stretch += u32::from(op.is(OpFlags::WRITES) || op == Op::SlotDef),
            }
            if op == Op::Store && is_narrow(self.func[self.func.arg(value, 1)].ty) {
                run.push((position, value));
            } else if !run.is_empty() && op.is(OpFlags::READS | OpFlags::EFFECT) {
                self.stores(&run);
                run.clear();
            }
        }
        // Outermost first; the inner ones are then unused, and combining them too would be wasted.
        let mut absorbed = SmallVec::<[Value; 8]>::new();
        for &(position, or, stretch) in ors.iter().rev() {
            let (mut lanes, mut inner) = (Lanes::new(), SmallVec::new());
            if !absorbed.contains(&or)
                && self.gather(or, stretch, &mut lanes, &mut inner)
                && self.owns_its_loads(or)
                && self.load(position, or, &mut lanes)
            {
                absorbed = inner;
            }
        }
    }

    /// Collects the loads in a tree of `Or`s, and fails if anything else is in it.
    fn gather(&self, value: Value, stretch: u32, lanes: &mut Lanes, ors: &mut SmallVec<[Value; 8]>) -> bool {
        let func = &*self.func;
        if func[value].op == Op::Or {
            ors.push(value);
            return ors.len() < 8
                && func.args(value).iter().all(|&arg| self.gather(arg, stretch, lanes, ors));
        }
        let (extended, shift) = split_shift(func, value, Op::Shl);
        if func[extended].op != Op::ZeroExtend {
            return false;
        }
        let access = func.arg(extended, 0);
        let is_current = func[access].op == Op::Load && self.stretches.get(access.index()) == Some(&stretch);
        lanes.extend(Place::of(func, access).filter(|_| is_current).map(|place| Lane {
            access,
            place,
            shift,
        }));
        is_current
    }

    /// Whether nothing but `value` uses the gathered tree under it. A load that stayed for another user
    /// would be made twice, and a race could then give one variable two values.
    fn owns_its_loads(&mut self, value: Value) -> bool {
        if self.uses.is_empty() {
            self.uses.resize(self.func.insts.len(), 0);
            for &user in self.func.blocks.iter().flat_map(|block| &block.insts) {
                self.func.args(user).iter().for_each(|arg| self.uses[arg.index()] += 1);
            }
        }
        (0..self.func.args(value).len()).all(|index| {
            let operand = self.func.arg(value, index);
            match self.func[operand].op {
                Op::Const => true,
                op => {
                    self.uses.get(operand.index()) == Some(&1)
                        && (op == Op::Load || self.owns_its_loads(operand))
                }
            }
        })
    }

    fn load(&mut self, position: usize, or: Value, lanes: &mut [Lane]) -> bool {
        let whole = self.func[or].ty;
        let Some((ty, shift, is_swapped)) = arrange(lanes).filter(|(ty, ..)| ty.size() <= whole.size())
        else {
            return false;
        };
        let mut value = self.add(position, or, Op::Load, ty, &[self.func.arg(lanes[0].access, 0)]);
        if is_swapped {
            value = self.add(position, or, Op::ByteSwap, ty, &[value]);
        }
        if ty != whole {
            value = self.add(position, or, Op::ZeroExtend, whole, &[value]);
        }
        let count = self.constant(position, or, Ty::I64, shift);
        self.func.rewrite(or, Op::Shl, 0, Sym::NONE, &[value, count]);
        true
    }

    /// Combines groups among stores that have nothing but arithmetic between them.
    fn stores(&mut self, mut run: &[(usize, Value)]) {
        while run.len() > 1 {
            let combined =
                [8, 4, 2].into_iter().find(|&count| run.get(..count).is_some_and(|group| self.store(group)));
            run = &run[combined.unwrap_or(1)..];
        }
    }

    fn store(&mut self, group: &[(usize, Value)]) -> bool {
        let func = &*self.func;
        let source = |store: Value| match func.arg(store, 1) {
            value if func[value].op == Op::Const => (None, 0),
            value => {
                let (whole, shift) = origin_of_bits(func, value);
                (Some(whole), shift)
            }
        };
        let whole = source(group[0].1).0;
        if group.iter().any(|&(_, store)| source(store).0 != whole) {
            return false;
        }
        let lane = |&(_, access): &(usize, Value)| {
            Some(Lane { access, place: Place::of(func, access)?, shift: source(access).1 })
        };
        let mut lanes: Lanes = group.iter().filter_map(lane).collect();
        if whole.is_none() {
            lanes.sort_by_key(|lane| lane.place.offset);
            (0..).zip(&mut lanes).for_each(|(index, lane)| lane.shift = index * lane.place.size * 8);
        }
        let Some((ty, shift, is_swapped)) = arrange(&mut lanes) else { return false };
        let (position, last) = group[group.len() - 1];
        let mut value = match whole {
            Some(whole) if shift + i64::from(ty.bits()) > func[whole].ty.bits().into() => return false,
            Some(whole) => self.field(position, last, whole, shift, ty),
            None => {
                let stored = |lane: &Lane| &func[func.arg(lane.access, 1)];
                let bits = lanes.iter().map(|lane| stored(lane).ty.unsigned(stored(lane).int) << lane.shift);
                self.constant(position, last, ty, bits.sum::<u64>() as i64)
            }
        };
        if is_swapped {
            value = self.add(position, last, Op::ByteSwap, ty, &[value]);
        }
        self.func.set_args(last, &[self.func.arg(lanes[0].access, 0), value]);
        group[..group.len() - 1].iter().for_each(|&(_, store)| self.func.delete(store));
        true
    }

    /// The `ty` that starts at bit `shift` of `whole`.
    fn field(&mut self, position: usize, user: Value, whole: Value, shift: i64, ty: Ty) -> Value {
        let count = self.constant(position, user, Ty::I64, shift);
        let shifted = self.add(position, user, Op::ShrU, self.func[whole].ty, &[whole, count]);
        if self.func[whole].ty == ty {
            shifted
        } else {
            self.add(position, user, Op::Truncate, ty, &[shifted])
        }
    }

    fn constant(&mut self, position: usize, user: Value, ty: Ty, int: i64) -> Value {
        let constant = self.add(position, user, Op::Const, ty, &[]);
        self.func[constant].int = ty.wrap(int);
        constant
    }

    fn add(&mut self, position: usize, user: Value, op: Op, ty: Ty, args: &[Value]) -> Value {
        let value = self.func.create(op, ty, 0, Sym::NONE, args, self.func[user].line);
        self.added.push((position, value));
        value
    }

    fn insert_added(&mut self, block: Block) -> bool {
        if self.added.is_empty() {
            return false;
        }
        self.added.extend(self.func[block].insts.drain(..).enumerate());
        self.added.sort_by_key(|&(position, _)| position);
        self.func[block].insts.extend(self.added.drain(..).map(|(_, value)| value));
        true
    }
}

fn is_narrow(ty: Ty) -> bool {
    ty.is_integer() && ty.size() < 8
}

/// The earliest value that `field` is cut from, and the bit at which it starts there.
fn origin_of_bits(func: &Func, field: Value) -> (Value, i64) {
    let (mut value, mut start) = (field, 0);
    for _ in 0..8 {
        let (inner, shift) = match func[value].op {
            Op::Truncate | Op::ZeroExtend | Op::SignExtend => (func.arg(value, 0), 0),
            op @ (Op::Shr | Op::ShrU) => split_shift(func, value, op),
            _ => break,
        };
        if start + shift + i64::from(func[field].ty.bits()) > func[inner].ty.bits().into() {
            break;
        }
        (value, start) = (inner, start + shift);
    }
    (value, start)
}

fn split_shift(func: &Func, value: Value, op: Op) -> (Value, i64) {
    let is_count = |count: &i64| (0..func[value].ty.bits().into()).contains(count);
    let count = (func[value].op == op).then(|| func.constant(func.arg(value, 1)).filter(is_count)).flatten();
    count.map_or((value, 0), |count| (func.arg(value, 0), count))
}

/// Sorts lanes by address. If they fill an integer: its type, its lowest shift, and whether its bytes
/// are in the big-endian order.
fn arrange(lanes: &mut [Lane]) -> Option<(Ty, i64, bool)> {
    lanes.sort_by_key(|lane| lane.place.offset);
    let (first, last) = (lanes[0], lanes[lanes.len() - 1]);
    let size = first.place.size;
    let is_swapped = size == 1 && last.shift < first.shift;
    let step = if is_swapped { -8 } else { 8 };
    let is_in_line = |(index, lane): (i64, &Lane)| {
        lane.place.size == size
            && lane.place.distance_from(&first.place) == Some(index * size)
            && lane.shift == first.shift + index * size * step
    };
    let total = size as u64 * lanes.len() as u64;
    let fills = matches!(total, 2 | 4 | 8) && (0..).zip(&*lanes).all(is_in_line);
    fills.then(|| (Ty::int(total), first.shift.min(last.shift), is_swapped))
}
