//! What is known about integers at one point of a function, and what follows from it.
//!
//! Each value has a range and a list of relations to other values. Both are undone on leaving a
//! subtree of the dominator tree. Consequences are not propagated when a fact is added; a query looks
//! for them, to a fixed depth. That suits lengths, which are known not to be negative only from the
//! check that is being proved.

use std::cell::Cell;

use gust_ssa::{Func, Op, Value};

use super::range::Range;
use crate::alias::split_sum;

const RANGE_DEPTH: u32 = 2;
const SEARCH_DEPTH: u32 = 4;
const STEPS_PER_SEARCH: u32 = 24;
/// Only a value's newest relations are looked at.
const MAX_RELATIONS: usize = 6;
const NONE: u32 = u32::MAX;

/// How a value stands to another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// It is at most the other less the gap.
    Below,
    /// It is at least the other plus the gap.
    Above,
    /// The same two, with both read as unsigned.
    BelowUnsigned,
    AboveUnsigned,
    Differs,
}

#[derive(Clone, Copy)]
struct Relation {
    owner: Value,
    kind: Kind,
    other: Value,
    gap: i64,
    next: u32,
}

/// A point to which facts can be undone.
#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

/// The facts that hold at the current instruction.
pub struct Facts<'a> {
    func: &'a Func,
    /// `None` is the whole of the value's type.
    ranges: Vec<Option<Range>>,
    old_ranges: Vec<(Value, Option<Range>)>,
    newest: Vec<u32>,
    relations: Vec<Relation>,
    steps: Cell<u32>,
}

impl<'a> Facts<'a> {
    pub fn new(func: &'a Func) -> Self {
        let (ranges, newest) = (vec![None; func.insts.len()], vec![NONE; func.insts.len()]);
        Self { func, ranges, old_ranges: Vec::new(), newest, relations: Vec::new(), steps: Cell::new(0) }
    }

    pub fn mark(&self) -> Mark {
        Mark(self.old_ranges.len(), self.relations.len())
    }

    pub fn undo(&mut self, mark: Mark) {
        self.old_ranges.drain(mark.0..).rev().for_each(|(value, old)| self.ranges[value.index()] = old);
        self.relations
            .drain(mark.1..)
            .rev()
            .for_each(|relation| self.newest[relation.owner.index()] = relation.next);
    }

    /// Works out the range of an instruction that has just been reached.
    #[inline]
    pub fn define(&mut self, value: Value) {
        self.ranges[value.index()] = Range::of_result(self.func, value, |arg| self.stored(arg));
    }

    /// Adds to the values that a phi can have.
    pub fn widen(&mut self, phi: Value, range: Range) {
        let known = &mut self.ranges[phi.index()];
        *known = Some(known.map_or(range, |known| known.join(range)));
    }

    pub fn narrow(&mut self, value: Value, range: Range) {
        let narrowed = self.stored(value).meet(range);
        if narrowed != self.stored(value) {
            self.old_ranges.push((value, self.ranges[value.index()].replace(narrowed)));
            // Rules merge constants, so later sums are computed from the base rather than from this one.
            let (ty, (base, step)) = (self.func[value].ty, split_sum(self.func, value));
            if step != 0
                && split_sum(self.func, base).1 == 0
                && let Some(bases) = narrowed.sub(Range::between(ty, step, step), ty)
            {
                self.narrow(base, bases);
            }
        }
    }

    /// Adds that the comparison `op` of `left` and `right` has this outcome.
    pub fn assume(&mut self, op: Op, left: Value, right: Value, holds: bool) {
        let (low, high) = if holds { (left, right) } else { (right, left) };
        let gap = i64::from(matches!(op, Op::Less | Op::LessU) == holds);
        match op {
            Op::Eq | Op::Ne if (op == Op::Eq) == holds => {
                self.assume_below(left, right, 0);
                self.assume_below(right, left, 0);
            }
            Op::Eq | Op::Ne => self.assume_differs(left, right),
            Op::Less | Op::LessEq => self.assume_below(low, high, gap),
            _ => self.assume_below_unsigned(low, high, gap),
        }
    }

    /// Adds that `low + gap <= high`, for a gap of 0 or 1.
    pub fn assume_below(&mut self, low: Value, high: Value, gap: i64) {
        let ty = self.func[low].ty;
        let (full, lows, highs) = (Range::full(ty), self.range(low), self.range(high));
        self.narrow(low, Range::between(ty, lows.min, highs.max.saturating_sub(gap).max(full.min)));
        self.narrow(high, Range::between(ty, lows.min.saturating_add(gap).min(full.max), highs.max));
        if self.is_constant(low) || self.is_constant(high) {
            return;
        }
        self.relate(low, Kind::Below, high, gap);
        self.relate(high, Kind::Above, low, gap);
        let (base, step) = split_sum(self.func, low);
        if (1..1 << 32).contains(&step) && self.is_exact(low) {
            self.relate(base, Kind::Below, high, gap + step);
        }
    }

    pub fn assume_below_unsigned(&mut self, low: Value, high: Value, gap: i64) {
        let (ty, highs) = (self.func[low].ty, self.range(high));
        self.narrow(low, Range::up_to(ty, highs.unsigned_max.saturating_sub(gap as u64)));
        if highs.is_natural() {
            self.assume_below(low, high, gap);
        } else {
            self.relate(low, Kind::BelowUnsigned, high, gap);
            // The greater one may yet turn out to be a length.
            self.relate(high, Kind::AboveUnsigned, low, gap);
        }
    }

    fn assume_differs(&mut self, left: Value, right: Value) {
        if self.is_constant(right) {
            self.relate(left, Kind::Differs, right, 0);
        } else if self.search(left, right, 0, 1) {
            self.assume_below(left, right, 1);
        } else if self.search(right, left, 0, 1) {
            self.assume_below(right, left, 1);
        }
    }

    fn relate(&mut self, owner: Value, kind: Kind, other: Value, gap: i64) {
        if !self.is_constant(owner) {
            let next = std::mem::replace(&mut self.newest[owner.index()], self.relations.len() as u32);
            self.relations.push(Relation { owner, kind, other, gap, next });
        }
    }

    #[inline]
    fn relations(&self, value: Value) -> impl Iterator<Item = &Relation> {
        let first = self.relations.get(self.newest[value.index()] as usize);
        std::iter::successors(first, |relation| self.relations.get(relation.next as usize))
            .take(MAX_RELATIONS)
    }

    fn is_constant(&self, value: Value) -> bool {
        self.func[value].op == Op::Const
    }

    #[inline]
    fn stored(&self, value: Value) -> Range {
        self.ranges[value.index()].unwrap_or_else(|| Range::full(self.func[value].ty))
    }

    /// The values that an integer can have here.
    #[inline]
    pub fn range(&self, value: Value) -> Range {
        self.range_within(value, RANGE_DEPTH)
    }

    fn range_within(&self, value: Value, depth: u32) -> Range {
        let mut range = self.stored(value);
        if depth == 0 || range.min == range.max {
            return range;
        }
        if let Some(derived) = Range::of_result(self.func, value, |arg| self.range_within(arg, depth - 1)) {
            range = range.meet(derived);
        }
        let ty = self.func[value].ty;
        let full = Range::full(ty);
        for &Relation { kind, other, gap, .. } in self.relations(value) {
            let other = self.stored(other);
            let at_least = |min: i64| Range::between(ty, min.saturating_add(gap).min(full.max), full.max);
            range = range.meet(match kind {
                Kind::Below => Range::between(ty, full.min, other.max.saturating_sub(gap).max(full.min)),
                Kind::Above => at_least(other.min),
                Kind::BelowUnsigned => Range::up_to(ty, other.unsigned_max.saturating_sub(gap as u64)),
                Kind::AboveUnsigned if range.is_natural() => at_least(other.min.max(0)),
                Kind::Differs if range.min < range.max && other.min == range.min => {
                    Range::between(ty, range.min + 1, range.max)
                }
                Kind::Differs if range.min < range.max && other.min == range.max => {
                    Range::between(ty, range.min, range.max - 1)
                }
                _ => continue,
            });
        }
        range
    }

    /// Whether an `Add` or `Sub` cannot wrap.
    pub fn is_exact(&self, value: Value) -> bool {
        let [left, right] = [0, 1].map(|index| self.range(self.func.arg(value, index)));
        let ty = self.func[value].ty;
        (if self.func[value].op == Op::Add { left.add(right, ty) } else { left.sub(right, ty) }).is_some()
    }

    /// The outcome of a comparison, if the facts decide it.
    pub fn decide(&self, op: Op, left: Value, right: Value) -> Option<bool> {
        let gap = i64::from(matches!(op, Op::Less | Op::LessU));
        let is_below = |low, high, gap| match op {
            Op::Less | Op::LessEq => self.search(low, high, gap, 2),
            _ => self.is_below_unsigned(low, high, gap, 2),
        };
        if matches!(op, Op::Eq | Op::Ne) {
            let differ = self.search(left, right, 1, 1) || self.search(right, left, 1, 1);
            differ.then_some(op == Op::Ne)
        } else if is_below(left, right, gap) {
            Some(true)
        } else {
            is_below(right, left, 1 - gap).then_some(false)
        }
    }

    /// Whether a bounds check passes.
    pub fn is_in_bounds(&self, index: Value, limit: Value, gap: i64) -> bool {
        self.is_below_unsigned(index, limit, gap, SEARCH_DEPTH)
    }

    fn is_below_unsigned(&self, low: Value, high: Value, gap: i64, depth: u32) -> bool {
        let is_known =
            |known: &Relation| known.kind == Kind::BelowUnsigned && known.other == high && known.gap >= gap;
        self.relations(low).any(is_known) || self.is_at_least(low, 0) && self.search(low, high, gap, depth)
    }

    /// Whether `value` is at least `bound`, which is small and not negative.
    pub fn is_at_least(&self, value: Value, bound: i64) -> bool {
        self.range(value).min >= bound
            || self.func[value].op == Op::Sub && {
                let (whole, part) = (self.func.arg(value, 0), self.func.arg(value, 1));
                self.range(part).is_natural() && self.search(part, whole, bound, 2)
            }
    }

    /// Whether `low + gap <= high`, in exact arithmetic.
    fn search(&self, low: Value, high: Value, gap: i64, depth: u32) -> bool {
        self.steps.set(STEPS_PER_SEARCH);
        self.is_below(low, high, gap.into(), depth)
    }

    fn is_below(&self, low: Value, high: Value, gap: i128, depth: u32) -> bool {
        if low == high {
            return gap <= 0;
        }
        let Some(steps) = self.steps.get().checked_sub(1) else { return false };
        self.steps.set(steps);
        if i128::from(self.range(low).max) + gap <= self.range(high).min.into() {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let bounds_low = |known: &&Relation| {
            known.kind == Kind::Below
                || known.kind == Kind::BelowUnsigned && self.stored(known.other).is_natural()
        };
        let uppers = || self.relations(low).filter(bounds_low);
        uppers().any(|known| known.other == high && i128::from(known.gap) >= gap)
            || self.lower_operand_is_below(low, high, gap, depth)
            || self.is_below_operand(low, high, gap, depth)
            || uppers().any(|known| self.is_below(known.other, high, gap - i128::from(known.gap), depth))
    }

    /// Tries the operands that bound `low` from above.
    fn lower_operand_is_below(&self, low: Value, high: Value, gap: i128, depth: u32) -> bool {
        let arg = |index| self.func.arg(low, index);
        let natural_is_below =
            |value, gap| self.range(value).is_natural() && self.is_below(value, high, gap, depth);
        match self.func[low].op {
            // Adding what is not negative can only wrap to something smaller.
            Op::Add => {
                let step = self.range(arg(1));
                step.max < 1 << 32
                    && (step.is_natural() || self.is_exact(low))
                    && self.is_below(arg(0), high, gap + i128::from(step.max), depth)
            }
            Op::Sub => {
                self.is_exact(low)
                    && self.is_below(arg(0), high, gap - i128::from(self.range(arg(1)).min), depth)
            }
            Op::And => natural_is_below(arg(1), gap) || natural_is_below(arg(0), gap),
            Op::Shr | Op::ShrU | Op::DivU | Op::Div => natural_is_below(arg(0), gap),
            Op::Rem | Op::RemU => natural_is_below(arg(1), gap - 1),
            _ => false,
        }
    }

    /// Tries the operands that bound `high` from below.
    fn is_below_operand(&self, low: Value, high: Value, gap: i128, depth: u32) -> bool {
        let arg = |index| self.func.arg(high, index);
        match self.func[high].op {
            Op::Add => {
                let step = self.range(arg(1));
                (step.max <= 0 || self.is_exact(high))
                    && self.is_below(low, arg(0), gap - i128::from(step.min), depth)
            }
            Op::Sub => {
                let needed = gap + i128::from(self.range(low).max);
                needed < 1 << 32
                    && self.range(arg(1)).is_natural()
                    && needed >= 0
                    && self.is_below(arg(1), arg(0), needed, depth)
            }
            _ => false,
        }
    }
}
