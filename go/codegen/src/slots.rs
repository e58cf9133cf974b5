//! Where each slot of the frame is live.
//!
//! A slot is live from a definition to its last use. The uses are sorted by slot, and each slot's
//! blocks are found by walking up from them, so the cost follows the size of the live ranges.

use gust_ssa::{Func, Home, SlotFlags, SlotId};

use crate::{Code, Kind, Origin, Span, refill};

/// What the function does with one slot.
#[derive(Clone, Copy, Default)]
pub(crate) struct SlotUse {
    pub is_used: bool,
    /// Its address is computed, so it may be reached by other names and at any time.
    pub is_exposed: bool,
    pub is_live_on_entry: bool,
    /// The positions from the first to the last at which it is live, unless it is exposed.
    pub hull: Span,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    slot: SlotId,
    position: u32,
    is_definition: bool,
    block: u32,
}

/// Each field but the last holds the slot for which it is true.
#[derive(Clone, Copy)]
struct BlockMarks {
    live_in: Option<SlotId>,
    live_out: Option<SlotId>,
    defines: Option<SlotId>,
    last_definition: u32,
}

#[derive(Default)]
pub(crate) struct SlotLiveness {
    pub uses: Vec<SlotUse>,
    /// The position of each call.
    pub calls: Vec<u32>,
    /// Each call, by its index in `calls`, with each unpinned slot with pointers that is live across it. Sorted.
    pub live_at_calls: Vec<(u32, SlotId)>,
    events: Vec<Event>,
    marks: Vec<BlockMarks>,
    stack: Vec<u32>,
}

impl SlotLiveness {
    pub fn compute(&mut self, func: &Func, code: &Code) {
        refill(&mut self.uses, func.slots.len(), SlotUse::default());
        self.calls.clear();
        self.live_at_calls.clear();
        let positions = code.insts.iter().enumerate().filter(|(_, inst)| inst.kind == Kind::Call);
        self.calls.extend(positions.map(|(position, _)| position as u32));
        if func.slots.is_empty() {
            return;
        }
        self.collect_events(func, code);
        let unmarked = BlockMarks { live_in: None, live_out: None, defines: None, last_definition: 0 };
        refill(&mut self.marks, code.graph.blocks.len(), unmarked);
        let mut events = std::mem::take(&mut self.events);
        events.sort_unstable();
        for events in events.chunk_by(|a, b| a.slot == b.slot) {
            let (slot, usage) = (func[events[0].slot], self.uses[events[0].slot.index()]);
            let is_pinned = slot.flags.contains(SlotFlags::PINNED);
            if usage.is_used && !is_pinned && (slot.ty.has_pointers() || !usage.is_exposed) {
                self.trace(code, events, slot.ty.has_pointers());
            }
        }
        self.events = events;
        self.live_at_calls.sort_unstable();
        self.live_at_calls.dedup();
    }

    fn collect_events(&mut self, func: &Func, code: &Code) {
        self.events.clear();
        let is_result = |&slot: &SlotId| matches!(func[slot].home, Home::Result(_));
        let results: Vec<_> = (0..func.slots.len()).map(SlotId::new).filter(is_result).collect();
        for (block, data) in code.graph.blocks.iter().enumerate() {
            for position in data.insts.range() {
                let inst = &code.insts[position];
                let here = |slot, is_definition| Event {
                    slot,
                    position: position as u32,
                    is_definition,
                    block: block as u32,
                };
                if let Some(slot) = inst.slot {
                    self.uses[slot.index()].is_exposed |= inst.exposes_slot;
                    self.add(here(slot, inst.kind == Kind::SlotDef));
                }
                if inst.kind == Kind::Return {
                    results.iter().for_each(|&slot| self.add(here(slot, false)));
                }
                for (index, operand) in code.operands(inst).iter().enumerate() {
                    let Origin::Constant { slot: Some(slot), .. } = code.values[operand.value.index()].origin
                    else {
                        continue;
                    };
                    self.uses[slot.index()].is_exposed |= inst.kind != Kind::Borrows;
                    if inst.kind == Kind::Phi {
                        let block = code.graph.edges[code.graph.incoming_ids(block)[index] as usize].from;
                        let position = code.graph.blocks[block as usize].insts.end - 1;
                        self.add(Event { slot, position, is_definition: false, block });
                    } else {
                        self.add(here(slot, false));
                    }
                }
            }
        }
    }

    #[inline]
    fn add(&mut self, event: Event) {
        self.uses[event.slot.index()].is_used |= !event.is_definition;
        self.events.push(event);
    }

    /// Finds the ranges of one slot from its events, which are in order.
    fn trace(&mut self, code: &Code, events: &[Event], has_pointers: bool) {
        let slot = events[0].slot;
        self.uses[slot.index()].hull = Span { start: events[0].position, end: events[0].position };
        for events in events.chunk_by(|a, b| a.block == b.block) {
            let block = events[0].block as usize;
            let mut since = code.graph.blocks[block].insts.start;
            if !events[0].is_definition {
                self.marks[block].live_in = Some(slot);
                self.stack.push(block as u32);
            }
            for event in events {
                if event.is_definition {
                    (self.marks[block].defines, self.marks[block].last_definition) =
                        (Some(slot), event.position);
                } else {
                    self.add_range(slot, Span { start: since, end: event.position }, has_pointers);
                }
                since = event.position;
            }
        }
        while let Some(block) = self.stack.pop() {
            self.uses[slot.index()].is_live_on_entry |= block == 0;
            for edge in code.graph.incoming(block as usize) {
                let marks = &mut self.marks[edge.from as usize];
                if marks.live_out.replace(slot) == Some(slot) {
                    continue;
                }
                let mut range = code.graph.blocks[edge.from as usize].insts;
                if marks.defines == Some(slot) {
                    range.start = marks.last_definition;
                } else if marks.live_in.replace(slot) != Some(slot) {
                    self.stack.push(edge.from);
                }
                self.add_range(slot, range, has_pointers);
            }
        }
    }

    fn add_range(&mut self, slot: SlotId, range: Span, has_pointers: bool) {
        let hull = &mut self.uses[slot.index()].hull;
        *hull = Span { start: hull.start.min(range.start), end: hull.end.max(range.end) };
        if has_pointers {
            let first = self.calls.partition_point(|&call| call < range.start);
            let count = self.calls[first..].iter().take_while(|&&call| call < range.end).count();
            self.live_at_calls.extend((first..first + count).map(|call| (call as u32, slot)));
        }
    }
}
