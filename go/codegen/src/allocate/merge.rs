//! Decides what the registers hold at the start of a block.

use super::{Allocator, DEAD, Registers};
use crate::liveness::{CALL, LOOP_EXIT, UNLIKELY};
use crate::{Code, Edge, Inst, Kind, Reg, VReg};

impl Allocator {
    pub(super) fn start_block(&mut self, code: &mut Code, block: usize) {
        let graph = &code.graph;
        let data = graph.blocks[block];
        let earlier = graph.incoming(block).filter(|edge| (edge.from as usize) < block);
        // A path that has just made a call has little to say about where values should be.
        let weight = |edge: &Edge| edge.frequency * (2 + self.ends[edge.from as usize].occupied.len()) as f32;
        let hottest = earlier.max_by(|a, b| weight(a).total_cmp(&weight(b)));
        let Some(&primary) = hottest else { return };
        if data.resumes {
            self.switch_to(Registers::default());
        } else if primary.from as usize + 1 != block {
            self.switch_to(self.ends[primary.from as usize]);
        }
        for reg in self.now.occupied.iter() {
            let value = self.now.holders[reg.index()];
            let is_live = || self.liveness.live_in(block).iter().any(|live| live.value == value);
            if self.next_use(value) == DEAD
                || data.is_merge() && code.values[value.index()].is_constant() && !is_live()
            {
                self.release(reg);
            }
        }
        if !data.is_merge() {
            return;
        }
        self.block_start = data.insts.start;
        let starts_with_call = code.insts[data.insts.start as usize].kind == Kind::Call;
        self.first_call =
            if starts_with_call { data.insts.start } else { self.outlooks[self.outlooks.len() - 1].horizon };
        self.agree_with_other_paths(code, block, &primary);
        let demand = data.is_loop_header().then(|| self.demand(code, block));
        if let Some(demand) = demand {
            self.make_room_for_loop(code, demand);
        }
        self.place_phis(code, block, &primary, demand);
        if data.is_loop_header() {
            self.preload(code, block);
            for reg in self.now.occupied.iter() {
                self.values[self.now.holders[reg.index()].index()].hint = Some(reg);
            }
        }
    }

    fn switch_to(&mut self, registers: Registers) {
        for reg in self.now.occupied.iter() {
            self.values[self.now.holders[reg.index()].index()].reg = None;
        }
        self.now = registers;
        for reg in registers.occupied.iter() {
            self.values[registers.holders[reg.index()].index()].reg = Some(reg);
        }
    }

    /// The distance from the start of the block to the next use of a live value.
    #[inline]
    fn distance(&self, value: VReg) -> u32 {
        let next_use = self.next_use(value);
        (next_use - self.block_start).saturating_add(if next_use > self.first_call { CALL } else { 0 })
    }

    /// Gives up the registers that other predecessors would have to fill for little gain.
    fn agree_with_other_paths(&mut self, code: &Code, block: usize, primary: &Edge) {
        for edge in code.graph.incoming(block) {
            if edge.from as usize >= block || edge.from == primary.from {
                continue;
            }
            let is_hot = edge.frequency * 3.0 >= primary.frequency;
            for reg in self.now.occupied.iter() {
                let value = self.now.holders[reg.index()];
                let other = &self.ends[edge.from as usize];
                let found = other.find(value);
                let is_dirty = self.now.dirty.contains(reg);
                let patience = if is_hot && (found.is_none() || !is_dirty) { UNLIKELY } else { CALL };
                if found != Some(reg)
                    && (self.distance(value) >= patience
                        || is_hot && code.values[value.index()].is_constant())
                {
                    self.release(reg);
                } else if is_hot && found.is_some_and(|found| other.dirty.contains(found)) {
                    self.now.dirty.insert(reg);
                }
            }
        }
    }

    /// How many registers the loop at `header` would like; all, if it makes a call.
    fn demand(&self, code: &Code, header: usize) -> u32 {
        let (first, last) = (&code.graph.blocks[header], code.graph.last_of_loop(header));
        if last.calls_before + last.calls > first.calls_before {
            return u32::MAX;
        }
        let variables = self
            .liveness
            .live_in(header)
            .iter()
            .filter(|live| !code.values[live.value.index()].is_constant());
        variables.count() as u32 + first.phi_count + temporaries(code, header)
    }

    /// A value that the loop does not use must not be evicted inside it, to be reloaded on each turn.
    fn make_room_for_loop(&mut self, code: &Code, demand: u32) {
        for reg in self.now.occupied.iter() {
            let value = self.now.holders[reg.index()];
            if demand > code.values[value.index()].class.len() && self.distance(value) >= LOOP_EXIT {
                self.release(reg);
            }
        }
    }

    /// Whether a phi should start in its spill slot. `demand` is that of the loop that the block starts.
    fn belongs_in_memory(&self, code: &Code, block: usize, phi: &Inst, demand: Option<u32>) -> bool {
        let distance = self.distance(phi.result.value);
        if distance < LOOP_EXIT {
            return false;
        }
        if let Some(demand) = demand {
            return distance >= CALL || demand > phi.result.allowed.len();
        }
        // One store after the merge is less code than one on each edge, unless some edges need none.
        let (mut in_memory, mut total) = (0.0, 0.0);
        for edge in code.graph.incoming(block).filter(|edge| (edge.from as usize) < block) {
            let (input, end) = (code.phi_input(phi, edge.rank), &self.ends[edge.from as usize]);
            let is_stored = match end.find(input) {
                Some(reg) => distance >= CALL && !end.dirty.contains(reg),
                None => true,
            };
            total += edge.frequency;
            if is_stored && !code.values[input.index()].is_constant() {
                in_memory += edge.frequency;
            }
        }
        in_memory * 4.0 > total
    }

    fn place_phis(&mut self, code: &mut Code, block: usize, primary: &Edge, demand: Option<u32>) {
        let data = code.graph.blocks[block];
        let (before, outlook) = (self.ends[primary.from as usize], self.outlooks[self.outlooks.len() - 1]);
        self.candidates.clear();
        for phi in code.phis(block).iter().filter(|phi| phi.result.next_use != DEAD) {
            let (value, input) = (phi.result.value, code.phi_input(phi, primary.rank));
            let distance = self.distance(value);
            let input_reg = before.find(input);
            if data.resumes || self.belongs_in_memory(code, block, phi, demand) {
                continue;
            }
            // If the block is about to need it in a certain register, every edge may as well put it there.
            let is_needed_here =
                phi.result.next_use < data.insts.end && distance < CALL && !data.is_loop_header();
            let wanted =
                self.values[value.index()].hint.filter(|&reg| is_needed_here && outlook.wanted.contains(reg));
            match wanted.into_iter().chain(input_reg).find(|&reg| !self.now.occupied.contains(reg)) {
                Some(reg) => self.occupy(reg, value, true),
                None => self.candidates.push((distance, value)),
            }
        }
        self.candidates.sort_unstable();
        for index in 0..self.candidates.len() {
            let (distance, value) = self.candidates[index];
            if let Some(reg) = self.room_for(code, value, distance) {
                self.occupy(reg, value, true);
            }
        }
        for phi in &mut code.insts[data.insts.start as usize..][..data.phi_count as usize] {
            let state = &mut self.values[phi.result.value.index()];
            state.starts_in_memory = state.reg.is_none() && phi.result.next_use != DEAD;
            phi.result.reg = state.reg.unwrap_or(Reg(0));
        }
    }

    /// A free register for `value`, or that of a value whose use is farther than `distance`.
    fn room_for(&mut self, code: &Code, value: VReg, distance: u32) -> Option<Reg> {
        let class = code.values[value.index()].class;
        let free = class - self.now.occupied;
        let wanted = self.outlooks[self.outlooks.len() - 1].wanted;
        self.hint(value, free).or((free - wanted).first()).or(free.first()).or_else(|| {
            let reg = self.victim(code, class, self.block_start)?;
            (self.distance(self.now.holders[reg.index()]) > distance).then(|| {
                self.release(reg);
                reg
            })
        })
    }

    /// Loads what the loop uses before it starts, leaving some registers for temporaries. Constants
    /// come last, and only if there is room to spare.
    fn preload(&mut self, code: &Code, header: usize) {
        const RESERVE: u32 = 2;
        self.candidates.clear();
        let is_constant = |value: VReg| code.values[value.index()].is_constant();
        let is_missing = |value: VReg| self.values[value.index()].reg.is_none();
        let soon = self
            .liveness
            .live_in(header)
            .iter()
            .filter(|live| live.distance < UNLIKELY && is_missing(live.value));
        self.candidates.extend(
            soon.map(|live| (live.distance + u32::from(is_constant(live.value)) * UNLIKELY, live.value)),
        );
        self.candidates.sort_unstable();
        for index in 0..self.candidates.len() {
            let (distance, value) = self.candidates[index];
            let reserve = if is_constant(value) { temporaries(code, header) + 1 } else { RESERVE };
            if (code.values[value.index()].class - self.now.occupied).len() > reserve
                && let Some(reg) = self.room_for(code, value, distance)
            {
                self.occupy(reg, value, false);
            }
        }
    }
}

/// A guess at how many registers the loop needs for values that do not last a whole turn.
fn temporaries(code: &Code, header: usize) -> u32 {
    let (first, last) = (&code.graph.blocks[header], code.graph.last_of_loop(header));
    (2 + (last.insts.end - first.insts.start) / 8).min(8)
}
