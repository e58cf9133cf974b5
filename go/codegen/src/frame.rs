//! Lays out the frame.
//!
//! From the top down: slots with pointers, spill slots, slots without pointers, and the area for
//! outgoing arguments. The collector's bitmaps run up to the top, so this keeps them short.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt;

use gust_base::HashMap;
use gust_ssa::{Block, Func, Home, Op, OpFlags, SlotFlags, SlotId};

use crate::slots::SlotUse;
use crate::{Code, refill};

pub(crate) const WORD: u32 = 8;
const LIMIT: u64 = 1 << 30;

/// A function needs a gigabyte or more of stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameTooLarge {
    pub locals: u64,
    pub arguments: u64,
    pub outgoing: u64,
}

impl fmt::Display for FrameTooLarge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [locals, arguments, outgoing] =
            [self.locals, self.arguments, self.outgoing].map(|size| size >> 20);
        write!(formatter, "stack frame too large (>1GB): {locals} MB locals + {arguments} MB args")?;
        if outgoing != 0 {
            write!(formatter, " + {outgoing} MB callee")?;
        }
        Ok(())
    }
}

impl std::error::Error for FrameTooLarge {}

/// The locals and outgoing arguments of a function.
///
/// A place in it is an *offset* as the runtime has them: from the top of the locals if negative,
/// and from the start of the caller's argument area otherwise.
#[derive(Default)]
pub struct Frame {
    /// Without the return address and the saved frame pointer.
    pub size: u32,
    /// The offset and size of each piece that must be zeroed on entry, because the collector may look
    /// at it before the function has written it.
    pub zeroed: Vec<(i32, u32)>,
    slot_offsets: Vec<i32>,
    lowest_spill: i32,
    /// The local slots, in the order in which they are placed.
    order: Vec<SlotId>,
}

impl Frame {
    #[inline]
    pub fn slot_offset(&self, slot: SlotId) -> i32 {
        self.slot_offsets[slot.index()]
    }

    #[inline]
    pub fn spill_offset(&self, spill: u32) -> i32 {
        self.lowest_spill + (spill * WORD) as i32
    }

    pub(crate) fn lay_out(
        &mut self,
        func: &Func,
        uses: &[SlotUse],
        spills: u32,
        code: &Code,
    ) -> Result<(), FrameTooLarge> {
        refill(&mut self.slot_offsets, func.slots.len(), 0);
        self.order.clear();
        let outgoing = code.outgoing_size;
        for (index, slot) in func.slots.iter().enumerate() {
            match slot.home {
                Home::Param(offset) | Home::Result(offset) => self.slot_offsets[index] = offset as i32,
                Home::Local
                    if let Some(parameter) = code
                        .parameters
                        .iter()
                        .find(|parameter| parameter.slot == Some(SlotId::new(index))) =>
                {
                    self.slot_offsets[index] = parameter.offset as i32;
                }
                Home::Local if uses[index].is_used || !slot.flags.is_empty() => {
                    self.order.push(SlotId::new(index))
                }
                Home::Local => {}
            }
        }
        // Small slots go next to the stack pointer or the spill slots, where offsets are short.
        self.order.sort_by_key(|&slot| {
            let ty = func[slot].ty;
            (
                !ty.has_pointers(),
                Reverse(ty.size().next_multiple_of(WORD.into())),
                uses[slot.index()].hull.start,
            )
        });
        let with_pointers = self.order.partition_point(|&slot| func[slot].ty.has_pointers());
        let mut depth = self.place(func, uses, 0..with_pointers, 0) + u64::from(spills * WORD);
        self.lowest_spill = (depth as i32).wrapping_neg();
        depth = self.place(func, uses, with_pointers..self.order.len(), depth);
        let sizes =
            FrameTooLarge { locals: depth, arguments: func.arguments.size.into(), outgoing: outgoing.into() };
        if sizes.locals + sizes.outgoing >= LIMIT || sizes.arguments >= LIMIT {
            return Err(sizes);
        }
        self.size = depth as u32 + outgoing.next_multiple_of(WORD);
        self.find_zeroed(func, uses);
        Ok(())
    }

    /// Places part of `order` below `depth`, and returns the new depth. Slots of one size whose lives
    /// do not overlap share their space.
    fn place(&mut self, func: &Func, uses: &[SlotUse], part: std::ops::Range<usize>, mut depth: u64) -> u64 {
        let mut by_size: HashMap<u64, BinaryHeap<Reverse<(u32, i32)>>> = HashMap::default();
        for &slot in &self.order[part] {
            let size = func[slot].ty.size().next_multiple_of(WORD.into()).max(WORD.into());
            let usage = &uses[slot.index()];
            let mut fresh = || {
                depth = depth.saturating_add(size).min(u64::MAX / 2);
                (depth as i32).wrapping_neg()
            };
            // A debugger shows a variable after its last use too.
            let is_exclusive = usage.is_exposed || !func[slot].flags.is_empty() || !func.variables.is_empty();
            self.slot_offsets[slot.index()] = if is_exclusive {
                fresh()
            } else {
                let taken = by_size.entry(size).or_default();
                let is_over = taken.peek().is_some_and(|&Reverse((end, _))| end < usage.hull.start);
                let reused = is_over.then(|| taken.pop()).flatten();
                let offset = reused.map_or_else(fresh, |Reverse((_, offset))| offset);
                taken.push(Reverse((usage.hull.end, offset)));
                offset
            };
        }
        depth
    }

    fn find_zeroed(&mut self, func: &Func, uses: &[SlotUse]) {
        self.zeroed.clear();
        // The entry block writes the pinned slots, which is soon enough unless something in it can look at them.
        let is_watched = LazyCell::new(|| {
            let entry = &func[Block::ENTRY].insts;
            func[func.terminator(Block::ENTRY)].op != Op::Recoverable
                || entry.iter().any(|&value| func[value].op.is(OpFlags::PANICS))
        });
        for (index, slot) in func.slots.iter().enumerate() {
            let is_early = uses[index].is_live_on_entry
                || slot.flags.contains(SlotFlags::ZEROED)
                || slot.flags.contains(SlotFlags::PINNED) && *is_watched;
            let bytes = if slot.flags.contains(SlotFlags::DEFER_BITS) {
                WORD
            } else {
                slot.ty.pointer_bytes() as u32
            };
            if is_early && bytes != 0 && !matches!(slot.home, Home::Param(_)) {
                self.zeroed.push((self.slot_offsets[index], bytes));
            }
        }
        self.zeroed.sort_unstable();
        self.zeroed.dedup_by(|next, piece| {
            let is_adjacent = piece.0 + piece.1 as i32 == next.0 && next.0 != 0;
            piece.1 += if is_adjacent { next.1 } else { 0 };
            is_adjacent
        });
    }
}
