//! Removes writes that are overwritten before anything can see them.
//!
//! Each block is scanned backwards with a short list of the places that are written later. A call
//! empties the list even of private slots, because the collector may read their pointers there. A panic
//! shows memory to callers and to deferred functions, but without the latter it abandons the frame.

use gust_object::Sym;
use gust_ssa::{Block, Func, Home, Op, OpFlags, SlotFlags};
use smallvec::SmallVec;

use crate::alias::{Object, Place};
use crate::flow::can_recover;
use crate::slots::Privacy;

const MAX_PLACES: usize = 8;

/// Turns dead writes into `Nop`s, and shortens a `Clear` whose ends are dead. Says whether it did.
pub fn remove_dead_stores(func: &mut Func, privacy: &Privacy) -> bool {
    let mut scan = Scan { can_recover: can_recover(func), privacy, later: SmallVec::new(), changed: false };
    for block in func.block_ids() {
        if !func[block].insts.is_empty() {
            scan.block(func, block);
        }
    }
    scan.changed
}

struct Scan<'a> {
    privacy: &'a Privacy,
    can_recover: bool,
    later: SmallVec<[Place; MAX_PLACES]>,
    changed: bool,
}

impl Scan<'_> {
    fn block(&mut self, func: &mut Func, block: Block) {
        self.later.clear();
        // Whether nothing reads memory from here to the end of the function.
        let mut is_returning = func[func.terminator(block)].op == Op::Return;
        for position in (0..func[block].insts.len() - 1).rev() {
            let value = func[block].insts[position];
            let op = func[value].op;
            if matches!(op, Op::Store | Op::Clear | Op::Move)
                && let Some(place) = Place::of(func, value)
            {
                if is_returning && is_local(func, &place)
                    || self.later.iter().any(|later| place.position_in(later).is_some())
                {
                    func.delete(value);
                    self.changed = true;
                    continue;
                }
                if op == Op::Clear {
                    self.shorten(func, block, position, place);
                }
                self.add(place);
            }
            match op {
                Op::Load | Op::Move if !self.later.is_empty() || is_returning => {
                    let read = if op == Op::Move {
                        Place::source(func, value)
                    } else {
                        Place::new(func, func.arg(value, 0), func[value].ty.size() as i64)
                    };
                    self.later.retain(|later| !later.may_overlap(&read, self.privacy));
                    is_returning &= !matches!(read.object, Object::Slot(_) | Object::Unknown(_));
                }
                _ if op.is(OpFlags::READS) || op.is(OpFlags::PANICS) && self.can_recover => {
                    self.later.clear();
                    is_returning = false;
                }
                _ if op.is(OpFlags::PANICS) => self.later.retain(|later| later.object.is_frame()),
                _ => {}
            }
        }
    }

    /// Adds a place, joined with those that it touches.
    fn add(&mut self, mut place: Place) {
        self.later.retain(|later| {
            let touches = |distance: &i64| (-later.size..=place.size).contains(distance);
            let Some(distance) = later.distance_from(&place).filter(touches) else { return true };
            let start = distance.min(0);
            (place.offset, place.size) =
                (place.offset.wrapping_add(start), place.size.max(distance + later.size) - start);
            false
        });
        if self.later.len() == MAX_PLACES {
            self.later.remove(0);
        }
        self.later.push(place);
    }

    /// Cuts whole words off both ends of the `Clear` at `position`.
    fn shorten(&mut self, func: &mut Func, block: Block, position: usize, place: Place) {
        let (mut start, mut end) = (0, place.size);
        for later in &self.later {
            match later.distance_from(&place) {
                Some(distance) if (-later.size..=0).contains(&distance) => {
                    start = (distance + later.size) & !7
                }
                Some(distance) if (0..end).contains(&distance) && distance + later.size >= place.size => {
                    end = end.min((distance + 7) & !7);
                }
                _ => {}
            }
        }
        let clear = func[block].insts[position];
        // Inserting costs the rest of the block, which is not worth it in a huge one.
        if start > 0 && start < end && func[block].insts.len() - position < 1024 {
            let address = func.arg(clear, 0);
            let moved =
                func.create(Op::Offset, func[address].ty, start, Sym::NONE, &[address], func[clear].line);
            func[block].insts.insert(position, moved);
            func.args_mut(clear)[0] = moved;
            end -= start;
        }
        func[clear].int = end;
    }
}

fn is_local(func: &Func, place: &Place) -> bool {
    matches!(place.object, Object::Slot(slot) if func[slot].home == Home::Local && !func[slot].flags.contains(SlotFlags::PINNED))
}
