//! The control-flow graph, in the order in which registers are allocated.
//!
//! A block comes after all its predecessors except along back edges, the blocks of a loop are
//! adjacent, and a likely successor follows its branch where it can.

use gust_ssa::{Block, Dominators, Func, LoopId, Loops, Op, OpFlags};

use crate::liveness::{LOOP_EXIT, UNLIKELY};
use crate::{Span, refill};

const NONE: u32 = u32::MAX;
/// How many times a loop is taken to turn.
const TURNS: f32 = 8.0;
/// The weight of an unlikely branch against that of an ordinary one.
const SELDOM: f32 = 0.03;
/// The same for a branch that leads straight to a call.
const TO_CALL: f32 = 0.5;
/// How many of a loop's exits are searched for the one that should follow it.
const MOST_EXITS: usize = 32;

/// A reachable block.
#[derive(Clone, Copy, Debug)]
pub struct MachineBlock {
    pub source: Block,
    /// Set by the target. Phis come first; the last instruction is the terminator.
    pub insts: Span,
    pub phi_count: u32,
    /// Its part of [`Graph::edges`], in the order of the source's successors.
    pub outgoing: Span,
    incoming: Span,
    /// An estimate of how often it runs per call of the function.
    pub frequency: f32,
    /// It is only reached by unlikely branches, or only leads to a panic.
    pub is_cold: bool,
    /// A recovered panic resumes here, with nothing in the registers.
    pub resumes: bool,
    pub in_loop: bool,
    /// It is in an innermost loop that makes calls on cold paths at most.
    pub(crate) in_tight_loop: bool,
    /// For a loop's header, the index after that of the loop's last block; otherwise 0.
    pub loop_end: u32,
    pub(crate) calls: u32,
    /// The number of calls in earlier blocks.
    pub(crate) calls_before: u32,
}

impl MachineBlock {
    /// Whether the edges into it can have moves.
    #[inline]
    pub(crate) fn is_merge(&self) -> bool {
        self.incoming.len() > 1 || self.phi_count > 0
    }

    #[inline]
    pub fn is_loop_header(&self) -> bool {
        self.loop_end != 0
    }
}

/// An edge between two of [`Graph::blocks`].
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    /// Its position among the edges into `to`.
    pub rank: u32,
    pub frequency: f32,
    /// What it adds to the distance to a value's next use.
    pub(crate) penalty: u32,
    /// The moves that happen along it.
    pub moves: Span,
}

#[derive(Clone, Copy)]
struct SourceBlock {
    index: u32,
    /// The number of predecessors that must come first and have not yet.
    waiting: u32,
    calls: u32,
    /// Every path from it ends in a panic.
    is_doomed: bool,
}

/// The blocks and edges of a function.
#[derive(Default)]
pub struct Graph {
    pub blocks: Vec<MachineBlock>,
    pub edges: Vec<Edge>,
    incoming: Vec<u32>,
    sources: Vec<SourceBlock>,
    /// The blocks that can come next: first outside all loops, then in each loop.
    ready: Vec<Vec<Block>>,
}

impl Graph {
    pub fn build(&mut self, func: &Func) {
        self.blocks.clear();
        self.edges.clear();
        refill(
            &mut self.sources,
            func.blocks.len(),
            SourceBlock { index: NONE, waiting: 0, calls: 0, is_doomed: false },
        );
        if func[Block::ENTRY].succs.is_empty() {
            self.sources[0].calls = count_calls(func, Block::ENTRY);
            self.push(Block::ENTRY, false);
            return;
        }
        let dominators = Dominators::new(func);
        let loops = Loops::new(func, &dominators);
        self.survey(func, &dominators);
        self.order(func, &dominators, &loops);
        self.connect(func, &loops);
        self.find_tight_loops(&loops);
    }

    #[inline]
    pub fn outgoing(&self, block: usize) -> &[Edge] {
        &self.edges[self.blocks[block].outgoing.range()]
    }

    /// The indices in [`Self::edges`] of the edges into `block`.
    #[inline]
    pub fn incoming_ids(&self, block: usize) -> &[u32] {
        &self.incoming[self.blocks[block].incoming.range()]
    }

    #[inline]
    pub fn incoming(&self, block: usize) -> impl Iterator<Item = &Edge> {
        self.incoming_ids(block).iter().map(|&edge| &self.edges[edge as usize])
    }

    /// The last block of the loop that starts at `header`.
    pub(crate) fn last_of_loop(&self, header: usize) -> &MachineBlock {
        &self.blocks[self.blocks[header].loop_end as usize - 1]
    }

    fn survey(&mut self, func: &Func, dominators: &Dominators) {
        for &block in dominators.reverse_postorder().iter().rev() {
            let succs = &func[block].succs;
            let is_doomed = match func[func.terminator(block)].op {
                Op::Return | Op::TailCall => false,
                _ => succs.iter().all(|succ| self.sources[succ.index()].is_doomed),
            };
            self.sources[block.index()].is_doomed = is_doomed;
            self.sources[block.index()].calls = count_calls(func, block);
            for &succ in succs.iter().filter(|&&succ| dominators.rank(succ) > dominators.rank(block)) {
                self.sources[succ.index()].waiting += 1;
            }
        }
    }

    /// Whether successor `index` of `block` is seldom taken.
    fn is_unlikely(&self, func: &Func, block: Block, index: usize) -> bool {
        let is_doomed = |block: Block| self.sources[block.index()].is_doomed;
        if is_doomed(func[block].succs[index]) && !is_doomed(block) {
            return true;
        }
        let terminator = &func[func.terminator(block)];
        match terminator.op {
            Op::If if is_doomed(func[block].succs[1 - index]) => false,
            Op::If => terminator.int.signum() == [-1, 1][index],
            Op::Recoverable => index == 1,
            _ => false,
        }
    }

    fn push(&mut self, source: Block, in_loop: bool) {
        self.sources[source.index()].index = self.blocks.len() as u32;
        self.blocks.push(MachineBlock {
            source,
            insts: Span::default(),
            phi_count: 0,
            outgoing: Span::default(),
            incoming: Span::default(),
            frequency: f32::from(source == Block::ENTRY),
            is_cold: source != Block::ENTRY,
            resumes: false,
            in_loop,
            in_tight_loop: false,
            loop_end: 0,
            calls: self.sources[source.index()].calls,
            calls_before: self.blocks.last().map_or(0, |last| last.calls_before + last.calls),
        });
    }

    /// A topological sort that finishes each loop before it goes on.
    fn order(&mut self, func: &Func, dominators: &Dominators, loops: &Loops) {
        let list = |id: Option<LoopId>| id.map_or(0, |id| id.index() + 1);
        if self.ready.len() <= loops.loops.len() {
            self.ready.resize(loops.loops.len() + 1, Vec::new());
        }
        self.ready[0].push(Block::ENTRY);
        let mut current = None;
        loop {
            let Some(block) = self.ready[list(current)].pop() else {
                let Some(finished) = current else { break };
                let header = self.sources[loops[finished].header.index()].index;
                self.blocks[header as usize].loop_end = self.blocks.len() as u32;
                current = loops[finished].parent;
                Self::prefer_exit(func, loops, finished, &mut self.ready[list(current)]);
                continue;
            };
            current = loops.innermost(block);
            self.push(block, current.is_some());
            let succs = &func[block].succs;
            let is_swapped = succs.len() == 2 && self.is_unlikely(func, block, 0);
            for index in (0..succs.len()).rev() {
                let succ = succs[index ^ usize::from(is_swapped)];
                if dominators.rank(succ) <= dominators.rank(block) {
                    continue;
                }
                self.sources[succ.index()].waiting -= 1;
                if self.sources[succ.index()].waiting == 0 {
                    let inner = loops.innermost(succ);
                    let around =
                        inner.and_then(|id| if loops[id].header == succ { loops[id].parent } else { inner });
                    self.ready[list(around)].push(succ);
                }
            }
        }
        assert!(self.blocks.len() == dominators.reverse_postorder().len(), "every block is placed");
    }

    fn find_tight_loops(&mut self, loops: &Loops) {
        for data in &loops.loops {
            let header = self.sources[data.header.index()].index as usize;
            let end = self.blocks[header].loop_end as usize;
            let body = &mut self.blocks[header..end];
            if !body[1..].iter().any(MachineBlock::is_loop_header)
                && body.iter().all(|block| block.calls == 0 || block.is_cold)
                && !body[0].is_cold
            {
                body.iter_mut().for_each(|block| block.in_tight_loop = true);
            }
        }
    }

    /// Brings forward the block that the test at the bottom of a finished loop can fall into.
    fn prefer_exit(func: &Func, loops: &Loops, id: LoopId, ready: &mut [Block]) {
        let header = loops[id].header;
        let exit_of = |block: Block| match func[block].succs[..] {
            [a, b] => [a, b].into_iter().find(|&succ| !loops.contains(id, succ)),
            _ => None,
        };
        let mut latches = func[header].preds.iter().filter(|&&pred| loops.contains(id, pred));
        let exit = latches.find_map(|&latch| exit_of(latch)).or_else(|| exit_of(header));
        if let Some(back) = ready.iter().rev().take(MOST_EXITS).position(|&block| Some(block) == exit) {
            let index = ready.len() - 1 - back;
            ready[index..].rotate_left(1);
        }
    }

    /// Creates the edges, and spreads frequencies along them.
    fn connect(&mut self, func: &Func, loops: &Loops) {
        for from in 0..self.blocks.len() {
            let block = &mut self.blocks[from];
            let turns = if block.is_loop_header() { TURNS } else { 1.0 };
            block.frequency = (block.frequency * turns).clamp(1e-20, 1e20);
            let MachineBlock { source, frequency, is_cold, .. } = *block;
            let around = loops.innermost(source).map(|id| self.sources[loops[id].header.index()].index);
            let inside = around.map_or(0..NONE, |header| header..self.blocks[header as usize].loop_end);
            let (start, mut total) = (self.edges.len(), 0.0);
            for (index, succ) in func[source].succs.iter().enumerate() {
                let to = self.sources[succ.index()].index;
                let (is_unlikely, is_exit) = (self.is_unlikely(func, source, index), !inside.contains(&to));
                let (weight, penalty) = match (is_unlikely, is_exit) {
                    (true, _) => (SELDOM, if is_exit { LOOP_EXIT } else { UNLIKELY }),
                    (false, true) => (1.0 / (TURNS - 1.0), LOOP_EXIT),
                    (false, false) if self.blocks[to as usize].calls > 0 && func[*succ].preds.len() == 1 => {
                        (TO_CALL, 0)
                    }
                    (false, false) => (1.0, 0),
                };
                let target = &mut self.blocks[to as usize];
                target.is_cold &= is_cold || is_unlikely || to as usize <= from;
                target.resumes |= index == 1 && func[func.terminator(source)].op == Op::Recoverable;
                let rank = target.incoming.end;
                target.incoming.end += 1;
                total += weight;
                self.edges.push(Edge {
                    from: from as u32,
                    to,
                    rank,
                    frequency: weight,
                    penalty,
                    moves: Span::default(),
                });
            }
            self.blocks[from].outgoing = Span::new(start, self.edges.len());
            for edge in &mut self.edges[start..] {
                edge.frequency *= frequency / total;
                if edge.to as usize > from {
                    self.blocks[edge.to as usize].frequency += edge.frequency;
                }
            }
        }
        let mut end = 0;
        for block in &mut self.blocks {
            block.incoming = Span { start: end, end: end + block.incoming.end };
            end = block.incoming.end;
        }
        refill(&mut self.incoming, self.edges.len(), 0);
        for (id, edge) in self.edges.iter().enumerate() {
            self.incoming[(self.blocks[edge.to as usize].incoming.start + edge.rank) as usize] = id as u32;
        }
    }
}

fn count_calls(func: &Func, block: Block) -> u32 {
    func[block].insts.iter().filter(|&&value| func[value].op.is(OpFlags::CALL)).count() as u32
}
