//! Settles where values are stored, gives them spill slots, and notes which hold pointers at calls.
//!
//! In SSA form, a slot that is free where a value is defined is free for all of its life, provided
//! that blocks are visited after their dominators. So one walk uses as few slots as are ever live at
//! once. A phi and its inputs share a slot where they can, which spares the copies between them.

use super::parallel::SCRATCH;
use super::{Allocator, DEAD};
use crate::{Code, Inst, Kind, Move, Origin, Parameter, Place, Span, VReg, refill};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Storing {
    Never,
    AtDefinition,
    /// By the provisional stores, or by the edges into a phi.
    OnTheWay,
}

#[derive(Clone, Copy)]
struct Spill {
    storing: Storing,
    slot: u32,
    /// The block in which the walk last found it live, until it dies there.
    live_in: u32,
}

/// The spill slots of a function.
#[derive(Default)]
pub(crate) struct Spills {
    values: Vec<Spill>,
    block: u32,
    /// A bit for each slot whose value is live at the current point, and for each whose is a live pointer.
    busy: Vec<u64>,
    busy_with_pointers: Vec<u64>,
    pub slot_count: u32,
    /// For each call in order, its part of `pointers`.
    pub calls: Vec<Span>,
    /// The live pointers: a place, and a bit for each of the words from there on that holds one.
    pub pointers: Vec<(Place, u64)>,
}

impl Spills {
    /// Whether `value` is in its home from its definition on.
    pub fn is_stored_at_definition(&self, value: VReg) -> bool {
        self.values[value.index()].storing == Storing::AtDefinition
    }

    #[inline]
    pub(super) fn resolve(&self, code: &Code, place: Place) -> Place {
        let Place::Home(value) = place else { return place };
        match code.values[value.index()].origin {
            Origin::Constant { detail, .. } => Place::Constant(detail),
            Origin::Parameter { offset, size } => Place::Argument { offset, size },
            Origin::Computed => {
                let slot = self.values[value.index()].slot;
                assert!(slot != NONE, "a value is used where its definition does not reach");
                Place::Spill(slot)
            }
        }
    }

    pub(super) fn add_scratch_slots(&mut self, moves: &mut [Move], count: u32) {
        if count == 0 {
            return;
        }
        for place in moves.iter_mut().flat_map(|step| [&mut step.to, &mut step.from]) {
            if let Place::Spill(slot) = place
                && *slot > SCRATCH - count
            {
                *slot = self.slot_count + (SCRATCH - *slot);
            }
        }
        self.slot_count += count;
    }

    #[inline]
    fn is_free(&self, slot: u32) -> bool {
        slot != NONE && self.busy[slot as usize / 64] >> (slot % 64) & 1 == 0
    }

    fn first_free(&mut self) -> u32 {
        let word = self.busy.iter().position(|&word| word != u64::MAX).unwrap_or_else(|| {
            self.busy.push(0);
            self.busy_with_pointers.push(0);
            self.busy.len() - 1
        });
        let slot = word as u32 * 64 + self.busy[word].trailing_ones();
        self.slot_count = self.slot_count.max(slot + 1);
        slot
    }

    #[inline]
    fn enliven(&mut self, code: &Code, value: VReg) {
        let spill = &mut self.values[value.index()];
        spill.live_in = self.block;
        if spill.slot != NONE {
            let (word, bit) = (spill.slot as usize / 64, spill.slot % 64);
            self.busy[word] |= 1 << bit;
            self.busy_with_pointers[word] |= u64::from(code.values[value.index()].is_pointer) << bit;
        }
    }

    #[inline]
    fn kill(&mut self, value: VReg) {
        let spill = &mut self.values[value.index()];
        spill.live_in = NONE;
        if spill.slot != NONE {
            let (word, bit) = (spill.slot as usize / 64, spill.slot % 64);
            self.busy[word] &= !(1 << bit);
            self.busy_with_pointers[word] &= !(1 << bit);
        }
    }

    fn note_pointers(&mut self, code: &Code) {
        let start = self.pointers.len();
        for &Parameter { value, offset, size, is_pointer, .. } in &code.parameters {
            if is_pointer && self.values[value.index()].live_in == self.block {
                self.pointers.push((Place::Argument { offset, size }, 1));
            }
        }
        let words = (0..).step_by(64).zip(&self.busy_with_pointers).filter(|(_, bits)| **bits != 0);
        self.pointers.extend(words.map(|(first, &bits)| (Place::Spill(first), bits)));
        self.calls.push(Span::new(start, self.pointers.len()));
    }
}

impl Allocator {
    pub(super) fn assign_spill_slots(&mut self, code: &mut Code) {
        self.choose_stores(code);
        for block in 0..code.graph.blocks.len() {
            self.spills.block = block as u32;
            self.spills.busy.fill(0);
            self.spills.busy_with_pointers.fill(0);
            for live in self.liveness.live_in(block) {
                self.spills.enliven(code, live.value);
            }
            let data = code.graph.blocks[block];
            let mut first_move = code.moves.len();
            for position in data.insts.range() {
                let inst = code.insts[position];
                if inst.kind != Kind::Phi {
                    self.publish(code, inst.moves);
                    code.insts[position].moves = Span::new(first_move, code.moves.len());
                    first_move = code.moves.len();
                    for operand in code.operands(&inst).iter().filter(|operand| operand.next_use == DEAD) {
                        self.spills.kill(operand.value);
                    }
                }
                if inst.kind == Kind::Call {
                    self.spills.note_pointers(code);
                }
                if inst.result.value != VReg::NONE {
                    self.define(code, &inst);
                }
            }
        }
    }

    fn choose_stores(&mut self, code: &Code) {
        let spills = &mut self.spills;
        spills.slot_count = 0;
        spills.busy_with_pointers.clear();
        spills.busy.clear();
        spills.calls.clear();
        spills.pointers.clear();
        refill(
            &mut spills.values,
            code.values.len(),
            Spill { storing: Storing::Never, slot: NONE, live_in: NONE },
        );
        for (index, (state, spill)) in self.values.iter().zip(&mut spills.values).enumerate() {
            if state.starts_in_memory {
                spill.storing = Storing::OnTheWay;
            } else if state.stores > 0 {
                let block = &code.graph.blocks[self.liveness.defining_block(VReg::new(index))];
                // Several stores are more code than one, so they have to save more time.
                let share = match state.stores {
                    1 => 0.9,
                    2 => 0.5,
                    _ if block.in_loop => 0.4,
                    _ => 0.1,
                };
                let is_early = state.store_cost >= block.frequency * share;
                spill.storing = if is_early { Storing::AtDefinition } else { Storing::OnTheWay };
            }
        }
    }

    /// Copies moves to the function's own list, with real places, less the stores that became needless.
    #[inline]
    pub(super) fn publish(&self, code: &mut Code, moves: Span) {
        for &Move { to, from } in &self.moves[moves.range()] {
            if !matches!(to, Place::Home(value) if self.spills.is_stored_at_definition(value)) {
                let step = Move { to: self.spills.resolve(code, to), from: self.spills.resolve(code, from) };
                code.moves.push(step);
            }
        }
    }

    #[inline]
    fn define(&mut self, code: &mut Code, inst: &Inst) {
        let value = inst.result.value;
        let spills = &mut self.spills;
        let storing = spills.values[value.index()].storing;
        if storing == Storing::Never {
            return;
        }
        if code.values[value.index()].origin == Origin::Computed {
            let inputs = if inst.kind == Kind::Phi { code.operands(inst) } else { &[] };
            let relatives = [self.values[value.index()].partner]
                .into_iter()
                .chain(inputs.iter().map(|input| input.value));
            let mut slots = relatives.filter_map(|relative| Some(spills.values.get(relative.index())?.slot));
            let shared = slots.find(|&slot| spills.is_free(slot));
            spills.values[value.index()].slot = shared.unwrap_or_else(|| spills.first_free());
        }
        spills.enliven(code, value);
        if storing == Storing::AtDefinition {
            let to = spills.resolve(code, Place::Home(value));
            code.moves.push(Move { to, from: Place::Reg(inst.result.reg) });
        }
    }
}
