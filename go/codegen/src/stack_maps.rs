//! Tells the collector which words of the frame and of the arguments hold live pointers.

use std::hash::BuildHasher;

use gust_base::HashMap;
use gust_object::{FuncInfo, StackObject};
use gust_ssa::{Func, Home, SlotFlags, SlotId};

use crate::allocate::Spills;
use crate::frame::WORD;
use crate::slots::SlotLiveness;
use crate::tables::funcdata;
use crate::{Code, Frame, Place, Span};

/// A live piece of the frame: a slot, or those of the 64 words from an offset on whose bits are set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Piece {
    Words(i32, u64),
    Slot(SlotId),
    /// All the pinned slots.
    Pinned,
}

/// The distinct sets of live pointers in a function. The first describes the entry.
#[derive(Default)]
pub struct StackMaps {
    pieces: Vec<Piece>,
    maps: Vec<Span>,
    by_hash: HashMap<u64, u32>,
    pinned: Vec<Piece>,
}

impl StackMaps {
    /// Gives each call its map.
    pub(crate) fn compute(
        &mut self,
        func: &Func,
        code: &mut Code,
        frame: &Frame,
        spills: &Spills,
        slots: &SlotLiveness,
    ) {
        self.pieces.clear();
        self.maps.clear();
        self.by_hash.clear();
        self.pinned.clear();
        for (index, slot) in func.slots.iter().enumerate().filter(|(_, slot)| slot.ty.has_pointers()) {
            let is_pinned = slot.flags.contains(SlotFlags::PINNED);
            if is_pinned {
                self.pinned.push(Piece::Slot(SlotId::new(index)));
            }
            if matches!(slot.home, Home::Param(_)) && (is_pinned || slots.uses[index].is_live_on_entry) {
                self.pieces.push(Piece::Slot(SlotId::new(index)));
            }
        }
        for parameter in code.parameters.iter().filter(|parameter| parameter.is_pointer) {
            self.pieces.push(Piece::Words(parameter.offset as i32, 1));
        }
        self.intern();
        let mut live_slots = slots.live_at_calls.iter().peekable();
        for (call, (&position, pointers)) in slots.calls.iter().zip(&spills.calls).enumerate() {
            self.pieces.extend(spills.pointers[pointers.range()].iter().map(|&(place, bits)| match place {
                Place::Spill(spill) => Piece::Words(frame.spill_offset(spill), bits),
                Place::Argument { offset, .. } => Piece::Words(offset as i32, bits),
                _ => unreachable!("a spilled value is in memory"),
            }));
            while let Some(&(_, slot)) = live_slots.next_if(|live| live.0 as usize == call) {
                self.pieces.push(Piece::Slot(slot));
            }
            code.insts[position as usize].stack_map = self.intern_with_pinned();
        }
    }

    /// The map for a call that panics: only what deferred functions and recovery can see is live.
    pub fn for_panics(&mut self) -> u32 {
        self.intern_with_pinned()
    }

    fn intern_with_pinned(&mut self) -> u32 {
        self.pieces.extend((!self.pinned.is_empty()).then_some(Piece::Pinned));
        self.intern()
    }

    /// The index of the map whose pieces were just appended.
    fn intern(&mut self) -> u32 {
        let start = self.maps.last().map_or(0, |last| last.end as usize);

        let new = self.maps.len() as u32;
        let hash = self.by_hash.hasher().hash_one(&self.pieces[start..]);
        let known = *self.by_hash.entry(hash).or_insert(new);
        if known != new && self.pieces[self.maps[known as usize].range()] == self.pieces[start..] {
            self.pieces.truncate(start);
            return known;
        }
        self.maps.push(Span::new(start, self.pieces.len()));
        new
    }

    /// Writes the bitmaps of the arguments and of the locals.
    pub(crate) fn encode(&self, func: &Func, frame: &Frame, info: &mut FuncInfo) {
        let (mut lowest, mut highest) = (0, 0);
        for &piece in self.pieces.iter().chain(&self.pinned) {
            let (offset, bytes) = match piece {
                Piece::Words(offset, bits) => {
                    let (first, last) = (bits.trailing_zeros(), bits.ilog2());
                    (offset + (first * WORD) as i32, ((last - first + 1) * WORD) as i32)
                }
                Piece::Slot(slot) => (frame.slot_offset(slot), func[slot].ty.pointer_bytes() as i32),
                Piece::Pinned => continue,
            };
            (lowest, highest) = (lowest.min(offset), highest.max(offset + bytes));
        }
        let bitmaps = |count| [highest, lowest].map(|bound| Bitmaps::new(count, bound.unsigned_abs() / WORD));
        let mark_piece = |[arguments, locals]: &mut [Bitmaps; 2], map: usize, piece: Piece| {
            piece.for_each_pointer(func, frame, |offset| match offset {
                0.. => arguments.set(map, offset),
                _ => locals.set(map, offset - lowest),
            });
        };
        let (mut all, mut pinned) = (bitmaps(self.maps.len()), None);
        for (map, pieces) in self.maps.iter().enumerate() {
            for &piece in &self.pieces[pieces.range()] {
                if piece != Piece::Pinned {
                    mark_piece(&mut all, map, piece);
                    continue;
                }
                let pinned = pinned.get_or_insert_with(|| {
                    let mut only = bitmaps(1);
                    self.pinned.iter().for_each(|&slot| mark_piece(&mut only, 0, slot));
                    only
                });
                all.iter_mut().zip(&*pinned).for_each(|(all, pinned)| all.include(map, pinned));
            }
        }
        let [arguments, locals] = all.map(|bitmaps| gust_object::keep(bitmaps.bytes));
        (info.funcdata[funcdata::ARGUMENT_MAPS], info.funcdata[funcdata::LOCAL_MAPS]) = (arguments, locals);
    }
}

impl Piece {
    #[inline]
    fn for_each_pointer(self, func: &Func, frame: &Frame, mut visit: impl FnMut(i32)) {
        match self {
            Self::Words(offset, mut bits) => {
                while bits != 0 {
                    visit(offset + (bits.trailing_zeros() * WORD) as i32);
                    bits &= bits - 1;
                }
            }
            Self::Slot(slot) => {
                let base = frame.slot_offset(slot);
                func[slot].ty.for_each_pointer(0, &mut |offset| visit(base + offset as i32));
            }
            Self::Pinned => unreachable!("the pinned slots are marked one by one"),
        }
    }
}

/// The runtime's `stackmap`: the number of bitmaps, their length in bits, and the bitmaps.
struct Bitmaps {
    bytes: Vec<u8>,
    stride: usize,
}

impl Bitmaps {
    const HEADER: usize = 8;

    fn new(count: usize, bits: u32) -> Self {
        let stride = bits.div_ceil(8) as usize;
        let mut bytes = vec![0; Self::HEADER + count * stride];
        bytes[..4].copy_from_slice(&(count as u32).to_le_bytes());
        bytes[4..Self::HEADER].copy_from_slice(&bits.to_le_bytes());
        Self { bytes, stride }
    }

    #[inline]
    fn set(&mut self, map: usize, offset: i32) {
        let word = offset as usize / WORD as usize;
        self.bytes[Self::HEADER + map * self.stride + word / 8] |= 1 << (word % 8);
    }

    /// Adds to one bitmap the first of `other`.
    fn include(&mut self, map: usize, other: &Self) {
        let own = &mut self.bytes[Self::HEADER + map * self.stride..][..self.stride];
        own.iter_mut().zip(&other.bytes[Self::HEADER..]).for_each(|(byte, added)| *byte |= added);
    }
}

/// The slots that the collector reaches through pointers, in the order of their addresses.
pub(crate) fn stack_objects(func: &Func, frame: &Frame, slots: &SlotLiveness) -> Vec<StackObject> {
    let exposed = func
        .slots
        .iter()
        .enumerate()
        .filter(|(index, slot)| slots.uses[*index].is_exposed && slot.ty.has_pointers());
    let mut objects: Vec<_> = exposed
        .map(|(index, slot)| StackObject {
            offset: frame.slot_offset(SlotId::new(index)),
            size: slot.ty.size() as u32,
            pointer_bytes: slot.ty.pointer_bytes() as u32,
            pointer_mask: slot.ty.pointer_mask(),
        })
        .collect();
    objects.sort_by_key(|object| object.offset);
    objects
}
