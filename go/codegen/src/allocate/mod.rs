//! Register allocation.
//!
//! One forward walk over the blocks keeps track of what each register holds. A value is loaded when
//! an instruction needs it, and when registers run out, the one whose next use is farthest gives way.
//! So ranges split wherever they must, and a call on a cold path costs nothing on the hot one.
//!
//! A value is *dirty* while its register is its only copy, and evicting it then stores it. Those
//! stores are provisional: if together they would run as often as the definition, one store just
//! after the definition replaces them.
//!
//! Where paths meet, the block starts as its hottest predecessor ends (`merge`), and the other edges
//! get moves (`edges`). A second walk gives spilled values their slots (`spills`).

mod edges;
mod merge;
mod parallel;
mod spills;

use crate::liveness::{CALL, Liveness};
use crate::{Code, Kind, Move, Operand, Place, Reg, RegSet, Span, VReg, refill};
use parallel::ParallelMove;
pub(crate) use spills::Spills;

const DEAD: u32 = Operand::DEAD;

/// What the registers hold at one point.
#[derive(Clone, Copy)]
struct Registers {
    /// Meaningful only for the occupied ones.
    holders: [VReg; Reg::LIMIT],
    occupied: RegSet,
    dirty: RegSet,
}

impl Default for Registers {
    fn default() -> Self {
        Self { holders: [VReg::NONE; Reg::LIMIT], occupied: RegSet::EMPTY, dirty: RegSet::EMPTY }
    }
}

impl Registers {
    #[inline]
    fn find(&self, value: VReg) -> Option<Reg> {
        self.occupied.iter().find(|reg| self.holders[reg.index()] == value)
    }
}

#[derive(Clone, Copy)]
struct ValueState {
    /// A value is in one register at most.
    reg: Option<Reg>,
    /// The register that would save a move.
    hint: Option<Reg>,
    /// A phi that starts its block in its spill slot.
    starts_in_memory: bool,
    /// The number of provisional stores, and the sum of their frequencies.
    stores: u8,
    store_cost: f32,
    /// The phi or tied result that it flows into, whose register it would like.
    partner: VReg,
    /// The position of the next use; valid only while `block` is the current one.
    next_use: u32,
    block: u32,
}

impl ValueState {
    const NEW: Self = Self {
        reg: None,
        hint: None,
        starts_in_memory: false,
        stores: 0,
        store_cost: 0.0,
        partner: VReg::NONE,
        next_use: DEAD,
        block: u32::MAX,
    };
}

/// What comes after an instruction.
#[derive(Clone, Copy)]
struct Outlook {
    /// The registers that the instructions up to the next call insist on.
    wanted: RegSet,
    /// The position of the next call. A value that is not used by then loses nothing by being evicted now.
    horizon: u32,
}

/// The allocator's state, and its buffers between functions.
#[derive(Default)]
pub(crate) struct Allocator {
    liveness: Liveness,
    values: Vec<ValueState>,
    now: Registers,
    block: u32,
    frequency: f32,
    /// The positions of the current merge block's first instruction and first call.
    block_start: u32,
    first_call: u32,
    starts: Vec<Registers>,
    ends: Vec<Registers>,
    /// For each instruction of the current block, last first.
    outlooks: Vec<Outlook>,
    /// The moves so far, with [`Place::Home`] in place of spill slots.
    moves: Vec<Move>,
    /// For each edge, its provisional stores and then its parallel copy, in `moves`.
    transfers: Vec<(Span, Span)>,
    parallel: ParallelMove,
    candidates: Vec<(u32, VReg)>,
    pub spills: Spills,
}

impl Allocator {
    /// Gives every operand a register, and adds the moves that make that true.
    pub fn run(&mut self, code: &mut Code) {
        self.liveness.compute(code);
        refill(&mut self.values, code.values.len(), ValueState::NEW);
        self.now = Registers::default();
        self.starts.clear();
        self.ends.clear();
        self.moves.clear();
        self.find_hints(code);
        for block in 0..code.graph.blocks.len() {
            self.allocate_block(code, block);
        }
        self.connect_edges(code);
        self.assign_spill_slots(code);
        self.order_edge_moves(code);
    }

    /// Backward, so that of several wishes the earliest counts.
    fn find_hints(&mut self, code: &Code) {
        for inst in code.insts.iter().rev() {
            let operands = code.operands(inst);
            for operand in operands {
                if let Some(reg) = operand.allowed.only() {
                    self.values[operand.value.index()].hint = Some(reg);
                }
            }
            match inst.kind {
                Kind::Phi => {
                    for operand in operands {
                        self.values[operand.value.index()].partner = inst.result.value;
                    }
                }
                Kind::Tied => {
                    let state = &mut self.values[operands[0].value.index()];
                    if state.partner == VReg::NONE {
                        state.partner = inst.result.value;
                    }
                }
                _ => {}
            }
        }
    }

    /// The register that `value`, or what it flows into, would like among `free`.
    #[inline]
    fn hint(&self, mut value: VReg, free: RegSet) -> Option<Reg> {
        for _ in 0..4 {
            let state = self.values.get(value.index())?;
            if let Some(reg) = state.hint.filter(|&reg| free.contains(reg)) {
                return Some(reg);
            }
            value = state.partner;
        }
        None
    }

    fn allocate_block(&mut self, code: &mut Code, block: usize) {
        let data = code.graph.blocks[block];
        (self.block, self.frequency) = (block as u32, data.frequency);
        self.find_next_uses(code, block);
        self.start_block(code, block);
        self.starts.push(self.now);
        for position in data.insts.range().skip(data.phi_count as usize) {
            let first_move = self.moves.len();
            match code.insts[position].kind {
                Kind::Call | Kind::Return => self.allocate_call(code, position),
                _ => {
                    self.allocate_inst(code, position, self.outlooks[data.insts.end as usize - 1 - position])
                }
            }
            code.insts[position].moves = Span::new(first_move, self.moves.len());
        }
        self.ends.push(self.now);
    }

    #[inline]
    fn next_use(&self, value: VReg) -> u32 {
        let state = &self.values[value.index()];
        if state.block == self.block { state.next_use } else { DEAD }
    }

    #[inline]
    fn set_next_use(&mut self, value: VReg, position: u32) {
        let state = &mut self.values[value.index()];
        (state.block, state.next_use) = (self.block, position);
    }

    /// Tells each operand of the block where its value is used next.
    fn find_next_uses(&mut self, code: &mut Code, block: usize) {
        let span = code.graph.blocks[block].insts;
        for edge in code.graph.outgoing(block) {
            let arrival = span.end + edge.penalty;
            for index in 0..self.liveness.live_in(edge.to as usize).len() {
                let live = self.liveness.live_in(edge.to as usize)[index];
                self.set_next_use(live.value, self.next_use(live.value).min(arrival + live.distance));
            }
            for phi in code.phis(edge.to as usize) {
                let input = code.phi_input(phi, edge.rank);
                let position = arrival + self.liveness.phi_distance(phi.result.value);
                self.set_next_use(input, self.next_use(input).min(position));
            }
        }
        self.outlooks.clear();
        let mut outlook = Outlook { wanted: RegSet::EMPTY, horizon: span.end + CALL - 1 };
        for position in span.range().rev() {
            let inst = &mut code.insts[position];
            self.outlooks.push(outlook);
            if inst.result.value != VReg::NONE {
                inst.result.next_use = self.next_use(inst.result.value);
            }
            if inst.kind == Kind::Phi {
                continue;
            }
            if inst.kind == Kind::Call {
                outlook = Outlook { wanted: RegSet::EMPTY, horizon: position as u32 };
            }
            outlook.wanted = outlook.wanted | inst.clobbers;
            let operands = &mut code.operands[inst.operands.range()];
            for operand in operands.iter_mut() {
                operand.next_use = self.next_use(operand.value);
            }
            for operand in operands {
                self.set_next_use(operand.value, position as u32);
                if operand.allowed.only().is_some() {
                    outlook.wanted = outlook.wanted | operand.allowed;
                }
            }
        }
    }

    #[inline]
    fn occupy(&mut self, reg: Reg, value: VReg, is_dirty: bool) {
        debug_assert!(!self.now.occupied.contains(reg));
        self.now.holders[reg.index()] = value;
        self.now.occupied.insert(reg);
        if is_dirty {
            self.now.dirty.insert(reg);
        }
        self.values[value.index()].reg = Some(reg);
    }

    #[inline]
    fn release(&mut self, reg: Reg) {
        self.values[self.now.holders[reg.index()].index()].reg = None;
        self.now.occupied.remove(reg);
        self.now.dirty.remove(reg);
    }

    /// Adds a provisional store.
    fn store(&mut self, reg: Reg, value: VReg, frequency: f32) {
        let state = &mut self.values[value.index()];
        state.stores = state.stores.saturating_add(1);
        state.store_cost += frequency;
        self.moves.push(Move { to: Place::Home(value), from: Place::Reg(reg) });
    }

    fn evict(&mut self, reg: Reg) {
        if self.now.dirty.contains(reg) {
            self.store(reg, self.now.holders[reg.index()], self.frequency);
        }
        self.release(reg);
    }

    /// Empties `reg`. Its value goes to a free register outside `avoid` if there is one.
    fn vacate(&mut self, code: &Code, reg: Reg, avoid: RegSet) {
        let value = self.now.holders[reg.index()];
        let info = &code.values[value.index()];
        let free = info.class - self.now.occupied - avoid;
        match self.hint(value, free).or(free.first()) {
            Some(other) if !info.is_constant() => {
                let is_dirty = self.now.dirty.contains(reg);
                self.moves.push(Move { to: Place::Reg(other), from: Place::Reg(reg) });
                self.release(reg);
                self.occupy(other, value, is_dirty);
            }
            _ => self.evict(reg),
        }
    }

    /// The occupied register among `candidates` whose value is least missed after `position`.
    fn victim(&self, code: &Code, candidates: RegSet, position: u32) -> Option<Reg> {
        (candidates & self.now.occupied).iter().max_by_key(|&reg| {
            let value = self.now.holders[reg.index()];
            let distance = u64::from(self.next_use(value) - position);
            match (code.values[value.index()].is_constant(), self.now.dirty.contains(reg)) {
                (true, _) => distance * 8,
                (false, false) => distance * 3,
                (false, true) => distance * 2,
            }
        })
    }

    /// Empties `reg` if that costs nothing that the next call would not. Says whether it is empty.
    #[inline]
    fn try_to_empty(&mut self, reg: Reg, outlook: Outlook) -> bool {
        if self.now.occupied.contains(reg) {
            if self.next_use(self.now.holders[reg.index()]) <= outlook.horizon {
                return false;
            }
            self.evict(reg);
        }
        true
    }

    /// The register among `allowed` that `value` would like, if it can be had.
    #[inline]
    fn take_hint(&mut self, value: VReg, allowed: RegSet, outlook: Outlook) -> Option<Reg> {
        let best = self.hint(value, allowed)?;
        let is_worth_it = outlook.wanted.contains(best) && self.try_to_empty(best, outlook);
        if is_worth_it { Some(best) } else { self.hint(value, allowed - self.now.occupied) }
    }

    /// An empty register among `allowed`, and if possible one that is not about to be wanted.
    #[inline]
    fn take_any(&mut self, code: &Code, allowed: RegSet, wanted: RegSet, position: u32) -> Reg {
        let free = allowed - self.now.occupied;
        (free - wanted).first().or(free.first()).unwrap_or_else(|| {
            let reg = self.victim(code, allowed, position).expect("an instruction's constraints can be met");
            self.evict(reg);
            reg
        })
    }

    fn allocate_inst(&mut self, code: &mut Code, position: usize, outlook: Outlook) {
        let inst = code.insts[position];
        let locked = self.place_operands(code, position, outlook);
        let (mut dying, mut unshared) = (RegSet::EMPTY, RegSet::EMPTY);
        for (index, operand) in code.operands(&inst).iter().enumerate() {
            let state = &mut self.values[operand.value.index()];
            state.next_use = operand.next_use;
            if let Some(reg) = state.reg.filter(|_| operand.next_use == DEAD) {
                self.release(reg);
            }
            if inst.reusable >> index & 1 == 0 {
                unshared.insert(operand.reg);
            } else if !self.now.occupied.contains(operand.reg) {
                dying.insert(operand.reg);
            }
        }
        let fixed = inst.result.allowed.only().map_or(RegSet::EMPTY, Reg::set);
        let overwritten = inst.clobbers | fixed;
        for reg in (overwritten & self.now.occupied).iter() {
            self.vacate(code, reg, locked | overwritten);
        }
        let Operand { value, allowed, next_use, .. } = inst.result;
        if value == VReg::NONE {
            return;
        }
        let allowed = allowed - (unshared - fixed);
        let reusable = dying & allowed;
        self.set_next_use(value, next_use);
        let tied = (inst.kind == Kind::Tied)
            .then(|| code.operands(&inst)[0].reg)
            .filter(|&reg| allowed.contains(reg));
        let reg = match (reusable.first(), tied) {
            (Some(first), _) if inst.kind == Kind::Tied => self.hint(value, reusable).unwrap_or(first),
            (_, Some(reg)) if !outlook.wanted.contains(reg) && self.try_to_empty(reg, outlook) => reg,
            _ => {
                let chosen = self.take_hint(value, allowed, outlook).or((reusable - outlook.wanted).first());
                chosen.unwrap_or_else(|| self.take_any(code, allowed, outlook.wanted, position as u32))
            }
        };
        code.insts[position].result.reg = reg;
        if next_use != DEAD {
            self.occupy(reg, value, true);
            // The other inputs of a phi follow the first one that gets a register.
            let partner = self.values[value.index()].partner;
            if let Some(partner) = self.values.get_mut(partner.index()) {
                partner.hint.get_or_insert(reg);
            }
        }
    }

    /// Brings each operand into a register that the instruction accepts, and returns those registers.
    #[inline]
    fn place_operands(&mut self, code: &mut Code, position: usize, outlook: Outlook) -> RegSet {
        let operands = code.insts[position].operands;
        let (mut locked, mut fixed, mut missing) = (RegSet::EMPTY, RegSet::EMPTY, 0u32);
        for (index, operand) in code.operands[operands.range()].iter_mut().enumerate() {
            match self.values[operand.value.index()].reg {
                Some(reg) if operand.allowed.contains(reg) => {
                    operand.reg = reg;
                    locked.insert(reg);
                }
                _ if operand.allowed.is_empty() => {}
                _ => {
                    missing |= 1 << index;
                    fixed = fixed | operand.allowed.only().map_or(RegSet::EMPTY, Reg::set);
                }
            }
        }
        if missing == 0 {
            return locked;
        }
        // An operand that merely happens to be in a register that another one must have moves away.
        for (index, operand) in code.operands[operands.range()].iter().enumerate() {
            if missing >> index & 1 == 0 && !operand.allowed.is_empty() && fixed.contains(operand.reg) {
                missing |= 1 << index;
            }
        }
        locked = locked | fixed;
        let clobbers = code.insts[position].clobbers;
        for reg in (fixed & self.now.occupied).iter() {
            self.vacate(code, reg, locked | clobbers);
        }
        for index in operands.range().filter(|index| missing >> (index - operands.start as usize) & 1 != 0) {
            let Operand { value, allowed, .. } = code.operands[index];
            let reg = match (self.values[value.index()].reg, allowed.only()) {
                (Some(reg), _) if allowed.contains(reg) => reg,
                (_, only) => {
                    let chosen = only.or_else(|| self.take_hint(value, allowed - locked, outlook));
                    let reg = chosen.unwrap_or_else(|| {
                        self.take_any(code, allowed - locked, outlook.wanted | clobbers, position as u32)
                    });
                    self.bring(value, reg);
                    reg
                }
            };
            code.operands[index].reg = reg;
            locked.insert(reg);
        }
        locked
    }

    /// Puts `value` in the empty `reg`. If it is in a register already, the copy lasts for one instruction.
    fn bring(&mut self, value: VReg, reg: Reg) {
        let from = self.place_of(value);
        self.moves.push(Move { to: Place::Reg(reg), from });
        if from == Place::Home(value) {
            self.occupy(reg, value, false);
        }
    }

    #[inline]
    fn place_of(&self, value: VReg) -> Place {
        self.values[value.index()].reg.map_or(Place::Home(value), Place::Reg)
    }

    fn allocate_call(&mut self, code: &mut Code, position: usize) {
        for operand in &mut code.operands[code.insts[position].operands.range()] {
            operand.reg = operand.allowed.only().expect("each operand of a call has its register");
            self.values[operand.value.index()].next_use = operand.next_use;
            let class = code.values[operand.value.index()].class;
            self.parallel.add(Place::Reg(operand.reg), self.place_of(operand.value), class);
        }
        for reg in self.now.occupied.iter() {
            if self.next_use(self.now.holders[reg.index()]) == DEAD {
                self.release(reg);
            } else {
                self.evict(reg);
            }
        }
        self.parallel.order(RegSet::EMPTY, &mut self.moves);
    }
}
