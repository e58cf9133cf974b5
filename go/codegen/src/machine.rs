//! Machine code before registers are assigned, as far as it is the same for every target.

use std::ops::{BitAnd, BitOr, Range, Sub};

use gust_base::entity;
use gust_ssa::{Line, SlotId};

use crate::Graph;

entity! {
    /// A value that needs a register: defined once, by an instruction or a phi.
    pub struct VReg;
}

impl VReg {
    /// Stands in where there is no value.
    pub const NONE: Self = Self(u32::MAX);
}

/// A register, numbered by the target from 0 to 31.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u8);

impl Reg {
    /// How many registers a target can have.
    pub const LIMIT: usize = 32;

    #[inline]
    pub(crate) fn index(self) -> usize {
        usize::from(self.0) % Self::LIMIT
    }

    /// The set of this register alone.
    #[inline]
    pub const fn set(self) -> RegSet {
        RegSet(1 << self.0)
    }
}

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegSet(pub u32);

impl RegSet {
    pub const EMPTY: Self = Self(0);

    #[inline]
    pub fn contains(self, reg: Reg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    #[inline]
    pub fn insert(&mut self, reg: Reg) {
        self.0 |= 1 << reg.0;
    }

    #[inline]
    pub fn remove(&mut self, reg: Reg) {
        self.0 &= !(1 << reg.0);
    }

    /// The member with the lowest number.
    #[inline]
    pub fn first(self) -> Option<Reg> {
        (self.0 != 0).then(|| Reg(self.0.trailing_zeros() as u8))
    }

    /// The member, if there is exactly one.
    #[inline]
    pub fn only(self) -> Option<Reg> {
        self.first().filter(|_| self.0 & (self.0 - 1) == 0)
    }

    /// The members, in order.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = Reg> {
        std::iter::from_fn(move || self.first().inspect(|_| self.0 &= self.0 - 1))
    }
}

impl BitAnd for RegSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for RegSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for RegSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// A stretch of one of the flat arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// Where a value can be had from when it is in no register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From a spill slot, once it has been stored there.
    Computed,
    /// A parameter is spilled to its own place in the caller's argument area.
    Parameter { offset: u32, size: u8 },
    /// No instruction defines it: the target recomputes it, from `detail`, wherever it is needed.
    /// If it is an address in a slot, each use is a use of that slot.
    Constant { detail: u32, slot: Option<SlotId> },
}

/// What the allocator knows about a [`VReg`].
#[derive(Clone, Copy, Debug)]
pub struct ValueInfo {
    /// The registers that can hold it.
    pub class: RegSet,
    pub is_pointer: bool,
    pub origin: Origin,
}

impl ValueInfo {
    #[inline]
    pub(crate) fn is_constant(&self) -> bool {
        matches!(self.origin, Origin::Constant { .. })
    }
}

/// A value that an instruction reads or defines.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: VReg,
    /// The registers that the instruction accepts. If none, the value need only be alive.
    pub allowed: RegSet,
    /// The register that the allocator chose.
    pub reg: Reg,
    /// The position of the value's next use after this instruction, or [`Operand::DEAD`].
    pub(crate) next_use: u32,
}

impl Operand {
    pub(crate) const DEAD: u32 = u32::MAX;

    /// The result of an instruction that has none.
    pub const NONE: Self = Self::new(VReg::NONE, RegSet::EMPTY);

    #[inline]
    pub const fn new(value: VReg, allowed: RegSet) -> Self {
        Self { value, allowed, reg: Reg(0), next_use: Self::DEAD }
    }
}

/// How the allocator and the frame treat an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Plain,
    /// Overwrites a reusable operand if it can, and must copy one first if it cannot.
    Tied,
    /// Works on the memory that its operands point at, and keeps no address.
    Borrows,
    /// One operand per incoming edge, in their order.
    Phi,
    /// Each operand has its one register. No register survives, and the stack may be scanned or moved.
    Call,
    /// Each operand has its one register. Reads the result slots.
    Return,
    /// The old contents of the instruction's slot are dead.
    SlotDef,
}

/// A machine instruction.
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    /// A bit for each operand whose register the result may take.
    pub reusable: u8,
    pub result: Operand,
    pub operands: Span,
    /// The registers that it overwrites, besides the result's.
    pub clobbers: RegSet,
    /// The slot that it addresses directly.
    pub slot: Option<SlotId>,
    /// Whether it computes that slot's address, rather than loading or storing there.
    pub exposes_slot: bool,
    /// The target's own description of it.
    pub detail: u32,
    pub line: Line,
    /// The allocator's moves that come just before it.
    pub moves: Span,
    /// For a call, the index of its stack maps.
    pub stack_map: u32,
}

impl Inst {
    /// An instruction without result or constraints.
    #[inline]
    pub fn new(kind: Kind, operands: Span, detail: u32, line: Line) -> Self {
        Self {
            kind,
            reusable: u8::MAX,
            result: Operand::NONE,
            operands,
            clobbers: RegSet::EMPTY,
            slot: None,
            exposes_slot: false,
            detail,
            line,
            moves: Span::default(),
            stack_map: 0,
        }
    }
}

/// One end of a [`Move`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// A spill slot of one word.
    Spill(u32),
    /// In the caller's argument area.
    Argument {
        offset: u32,
        size: u8,
    },
    /// The `detail` of an [`Origin::Constant`].
    Constant(u32),
    /// The value's home, until spill slots have been assigned. The target never sees this.
    Home(VReg),
}

/// A copy that the allocator added. One end at least is a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Move {
    pub to: Place,
    pub from: Place,
}

/// A parameter in a register, and its place in the caller's argument area.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    pub value: VReg,
    pub reg: Reg,
    pub offset: u32,
    pub size: u8,
    pub is_pointer: bool,
    /// The slot that it is only stored into. That place serves as the slot.
    pub slot: Option<SlotId>,
}

/// A function's machine code. The instructions of [`Graph::blocks`] follow one another in that order.
#[derive(Default)]
pub struct Code {
    pub graph: Graph,
    pub insts: Vec<Inst>,
    pub operands: Vec<Operand>,
    pub values: Vec<ValueInfo>,
    pub moves: Vec<Move>,
    /// The register parameters that the function uses.
    pub parameters: Vec<Parameter>,
    /// The size of the largest argument area of a call.
    pub outgoing_size: u32,
}

impl Code {
    /// Forgets the last function's instructions, and keeps the memory.
    pub fn clear(&mut self) {
        self.insts.clear();
        self.operands.clear();
        self.values.clear();
        self.moves.clear();
        self.parameters.clear();
        self.outgoing_size = 0;
    }

    #[inline]
    pub fn add_value(&mut self, info: ValueInfo) -> VReg {
        self.values.push(info);
        VReg::new(self.values.len() - 1)
    }

    #[inline]
    pub fn operands(&self, inst: &Inst) -> &[Operand] {
        &self.operands[inst.operands.range()]
    }

    /// The phis that start a block.
    #[inline]
    pub(crate) fn phis(&self, block: usize) -> &[Inst] {
        let block = &self.graph.blocks[block];
        &self.insts[block.insts.start as usize..][..block.phi_count as usize]
    }

    /// The value that `phi` takes along the incoming edge with this rank.
    #[inline]
    pub(crate) fn phi_input(&self, phi: &Inst, rank: u32) -> VReg {
        self.operands[(phi.operands.start + rank) as usize].value
    }
}

/// Empties `vector` and fills it with `length` copies of `value`, keeping its memory.
#[inline]
pub fn refill<T: Clone>(vector: &mut Vec<T>, length: usize, value: T) {
    vector.clear();
    vector.resize(length, value);
}
