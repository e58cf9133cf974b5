//! Puts stores of pointers behind write barriers.
//!
//! The barrier shades the old pointer and the new. It is left out for the function's own frame, and
//! where neither can point into the heap: a constant stored over the nil of memory just allocated. Any
//! other pointer stored there needs only its own half of the barrier.

use gust_ssa::{Func, Op, OpFlags, Ty, Value};

use crate::alias::{Object, Place, is_fresh};

/// Turns each `Store` that needs it into a `StoreBarrier`.
pub fn insert_barriers(func: &mut Func) {
    for block in func.block_ids() {
        let mut untouched = Untouched::default();
        for position in 0..func[block].insts.len() {
            let value = func[block].insts[position];
            let op = func[value].op;
            if op == Op::Result && is_fresh(func, value) {
                untouched = Untouched { object: Some(Object::Fresh(value)), words: u64::MAX };
            } else if op.is(OpFlags::WRITES) {
                let place = Place::of(func, value);
                if place.is_some_and(|place| place.object.is_frame()) {
                    continue;
                }
                let was_nil = untouched.write(place);
                if op == Op::Store && needs_barrier(func, func.arg(value, 1), was_nil) {
                    (func[value].op, func[value].int) = (Op::StoreBarrier, was_nil.into());
                    func[value].sym = gust_object::Sym::NONE;
                }
            }
        }
    }
}

fn needs_barrier(func: &Func, stored: Value, was_nil: bool) -> bool {
    let inst = &func[stored];
    inst.ty == Ty::PTR && !(was_nil && (inst.op == Op::Addr || inst.op == Op::Const && inst.int == 0))
}

/// Which of the first 64 words of the latest allocation are still zero.
#[derive(Default)]
struct Untouched {
    object: Option<Object>,
    words: u64,
}

impl Untouched {
    /// Notes a write, and says whether the place was zero before.
    fn write(&mut self, place: Option<Place>) -> bool {
        let is_tracked =
            |place: &Place| Some(place.object) == self.object && place.is_direct() && place.offset >= 0;
        let Some(place) = place.filter(is_tracked) else {
            self.words = 0;
            return false;
        };
        let words_from = |word: i64| u64::MAX.unbounded_shl(word.min(64) as u32);
        let written =
            words_from(place.offset / 8) & !words_from(place.offset.saturating_add(place.size + 7) / 8);
        let was_zero = written != 0 && self.words & written == written;
        self.words &= !written;
        was_zero
    }
}
