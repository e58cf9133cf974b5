//! Functions, blocks and instructions.

use std::ops::{Index, IndexMut};

use gust_base::{Name, Pos, entity};
use gust_object::{Abi, Need, Sym, Variable};
use smallvec::SmallVec;

use crate::{Op, Ty};

entity! {
    /// An instruction, and the value that it gives.
    pub struct Value;
}
entity! {
    /// A basic block.
    pub struct Block;
}
entity! {
    /// A piece of the frame.
    pub struct SlotId;
}
entity! {
    /// An entry of [`Func::sites`].
    pub struct SiteId;
}
entity! {
    /// An entry of [`Func::inlined`].
    pub struct InlineId;
}

impl Block {
    /// Where the function starts. It has no predecessors.
    pub const ENTRY: Self = Self(0);
}

/// The source line of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    pub site: SiteId,
    pub number: u32,
}

/// A file, as seen from the function itself or from one inlined call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub file: Name,
    pub inlined: Option<InlineId>,
}

/// A call that was inlined. Its caller, if that is inlined too, comes earlier in [`Func::inlined`].
#[derive(Clone, Copy, Debug)]
pub struct Inlined {
    pub name: Name,
    pub flags: FuncFlags,
    pub start_line: u32,
    pub call: Line,
}

/// An instruction. Its arguments are in [`Func::args`].
#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Ty,
    pub int: i64,
    pub sym: Sym,
    pub line: Line,
    args_start: u32,
    args_len: u32,
}

const _: () = assert!(size_of::<Inst>() == 40);

/// A block's instructions and edges. No two edges join the same pair of blocks.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Empty for a block that has been removed; otherwise the last is the terminator.
    pub insts: Vec<Value>,
    pub preds: SmallVec<[Block; 4]>,
    pub succs: SmallVec<[Block; 4]>,
    /// How many loops of the source surround the block. A label that a `goto` jumps back to starts
    /// one. Escape analysis relies on it: a block on a cycle is deeper than the blocks before the cycle.
    pub loop_depth: u32,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct FuncFlags: u32 {
        const NOSPLIT = 1;
        const SYSTEM_STACK = 1 << 1;
        /// Hidden from tracebacks and from `recover`.
        const WRAPPER = 1 << 2;
        /// In one of the runtime's packages: not preemptible, and no variable may move to the heap.
        const RUNTIME = 1 << 3;
        /// `//go:cgo_unsafe_args`: parameters and results stay in the caller's argument area.
        const UNSAFE_ARGS = 1 << 4;
        const NO_WRITE_BARRIER = 1 << 5;
        const NO_WRITE_BARRIER_REC = 1 << 6;
        const YES_WRITE_BARRIER_REC = 1 << 7;
        const NO_RACE = 1 << 8;
        /// `-N`: variables stay in memory.
        const NO_OPTIMIZE = 1 << 9;
        /// A function literal, or the body of a range-over-func loop.
        const LITERAL = 1 << 10;
        /// `-d=checkptr`, unless a directive exempts the function.
        const CHECKS_POINTERS = 1 << 11;
        /// `-l`: nothing is inlined into it.
        const NO_INLINING = 1 << 12;
    }
}

/// Where a slot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Wherever the back end puts it.
    Local,
    /// At this offset of the caller's argument area, and defined on entry.
    Param(u32),
    /// At this offset of the caller's argument area, and read by every `Return`.
    Result(u32),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct SlotFlags: u8 {
        /// Written in the entry block, then live at every call and read by every call and panic.
        const PINNED = 1;
        const DEFER_BITS = 1 << 1;
        const DEFER_SLOTS = 1 << 2;
        /// Pinned, but not written in the entry block: the prologue clears its pointers.
        const ZEROED = 1 << 3;
    }
}

/// Memory in the frame.
///
/// A slot is live from a [`Op::SlotDef`] to the last instruction that has its address, at any constant
/// offset, as an operand. If the address goes anywhere but straight into a load or store, the slot is
/// also a stack object, which the collector reaches through the pointers to it.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub ty: Ty,
    pub home: Home,
    pub flags: SlotFlags,
}

/// A variable of the source that a debugger should find.
#[derive(Clone, Copy, Debug)]
pub struct DescribedVariable {
    /// Its offset is left for the back end.
    pub variable: Variable,
    /// The [`Op::Alloc`] that holds it, in a high function.
    pub alloc: Value,
    /// The slot that holds it, in a low function, if it is used at all.
    pub slot: Option<SlotId>,
}

/// A variable of the source that may move to the heap, for messages about that.
#[derive(Clone, Copy, Debug)]
pub struct NamedVariable {
    pub alloc: Value,
    pub name: Name,
    pub pos: Pos,
}

/// A scalar that arrives in a register.
#[derive(Clone, Copy, Debug)]
pub struct RegisterParam {
    pub ty: Ty,
    /// Its place in the caller's argument area, where it waits while the stack grows.
    pub spill_offset: u32,
}

/// The calling convention of a low function.
#[derive(Clone, Debug, Default)]
pub struct ArgumentArea {
    /// Stack parameters, stack results and spill slots together.
    pub size: u32,
    /// In order of assignment, integers and floats mixed.
    pub registers: Vec<RegisterParam>,
    /// Where each of [`Func::params`] is, or is spilled to.
    pub param_offsets: Vec<u32>,
}

/// A function.
#[derive(Clone, Debug)]
pub struct Func {
    /// The link name.
    pub name: Name,
    pub abi: Abi,
    pub flags: FuncFlags,
    /// The line of `func`. Site 0 is its file.
    pub start_line: u32,
    pub params: Vec<Ty>,
    pub results: Vec<Ty>,
    /// The layout of a closure's record: an `i64` for the code, then the captures. Otherwise `void`.
    pub context: Ty,
    /// The size of the body as Go's inliner counts it, roughly one per syntax node, with nothing
    /// added for calls that lack `KNOWN_EFFECTS`. `None` if it must not be inlined.
    pub inline_cost: Option<u32>,
    /// The function that a `go` or `defer` wrapper calls.
    pub wraps: Option<Sym>,
    /// What the body makes reachable beyond the symbols that it names.
    pub needs: Vec<Need>,
    /// Under [`FuncFlags::NO_OPTIMIZE`], in order of [`DescribedVariable::alloc`].
    pub variables: Vec<DescribedVariable>,
    /// High functions only.
    pub named: Vec<NamedVariable>,
    /// All instructions, including those that are no longer in any block.
    pub insts: Vec<Inst>,
    /// In source order, roughly.
    pub blocks: Vec<BlockData>,
    /// For each [`Op::Switch`], the index among its block's successors of each entry.
    pub jump_tables: Vec<Vec<u32>>,
    pub sites: Vec<Site>,
    pub inlined: Vec<Inlined>,
    /// Low functions only.
    pub slots: Vec<Slot>,
    /// Low functions only.
    pub arguments: ArgumentArea,
    arg_pool: Vec<Value>,
}

impl Func {
    /// A function with an empty entry block.
    pub fn new(name: Name, file: Name, start_line: u32) -> Self {
        Self {
            name,
            abi: Abi::Internal,
            flags: FuncFlags::empty(),
            start_line,
            params: Vec::new(),
            results: Vec::new(),
            context: Ty::VOID,
            inline_cost: None,
            wraps: None,
            needs: Vec::new(),
            variables: Vec::new(),
            named: Vec::new(),
            insts: Vec::new(),
            blocks: vec![BlockData::default()],
            jump_tables: Vec::new(),
            sites: vec![Site { file, inlined: None }],
            inlined: Vec::new(),
            slots: Vec::new(),
            arguments: ArgumentArea::default(),
            arg_pool: Vec::new(),
        }
    }

    /// Makes room for `count` more instructions.
    pub fn reserve(&mut self, count: usize) {
        self.insts.reserve(count);
        self.arg_pool.reserve(count * 3 / 2);
    }

    /// The line of `func`.
    pub fn start(&self) -> Line {
        Line { site: SiteId(0), number: self.start_line }
    }

    /// Creates an instruction that is in no block yet.
    #[inline]
    pub fn create(&mut self, op: Op, ty: Ty, int: i64, sym: Sym, args: &[Value], line: Line) -> Value {
        let (args_start, args_len) = (self.arg_pool.len() as u32, args.len() as u32);
        self.arg_pool.extend(args.iter().copied());
        self.insts.push(Inst { op, ty, int, sym, line, args_start, args_len });
        Value::new(self.insts.len() - 1)
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        &self.arg_pool[inst.args_start as usize..][..inst.args_len as usize]
    }

    #[inline]
    pub fn args_mut(&mut self, value: Value) -> &mut [Value] {
        let inst = &self.insts[value.index()];
        &mut self.arg_pool[inst.args_start as usize..][..inst.args_len as usize]
    }

    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Value {
        debug_assert!(index < self[value].args_len as usize);
        self.arg_pool[self[value].args_start as usize + index]
    }

    /// Replaces an instruction's arguments.
    #[inline]
    pub fn set_args(&mut self, value: Value, args: &[Value]) {
        let inst = &mut self.insts[value.index()];
        let fits = args.len() <= inst.args_len as usize;
        inst.args_len = args.len() as u32;
        if fits {
            self.args_mut(value).copy_from_slice(args);
        } else {
            inst.args_start = self.arg_pool.len() as u32;
            self.arg_pool.extend_from_slice(args);
        }
    }

    /// Removes an argument, putting the last one in its place.
    pub fn swap_remove_arg(&mut self, value: Value, index: usize) {
        let args = self.args_mut(value);
        args[index] = args[args.len() - 1];
        self[value].args_len -= 1;
    }

    /// Turns an instruction into another of the same type and line.
    #[inline]
    pub fn rewrite(&mut self, value: Value, op: Op, int: i64, sym: Sym, args: &[Value]) {
        let inst = &mut self[value];
        (inst.op, inst.int, inst.sym) = (op, int, sym);
        self.set_args(value, args);
    }

    /// Makes `value` stand for `other`.
    #[inline]
    pub fn replace(&mut self, value: Value, other: Value) {
        self.rewrite(value, Op::Copy, 0, Sym::NONE, &[other]);
    }

    /// Turns an unused instruction into [`Op::Nop`].
    #[inline]
    pub fn delete(&mut self, value: Value) {
        self.rewrite(value, Op::Nop, 0, Sym::NONE, &[]);
    }

    /// The value behind any copies.
    #[inline]
    pub fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Copy {
            value = self.arg(value, 0);
        }
        value
    }

    /// Makes the arguments of `value` skip copies.
    #[inline(always)]
    pub fn forward_args(&mut self, value: Value) {
        let inst = &self[value];
        for position in inst.args_start as usize..(inst.args_start + inst.args_len) as usize {
            let arg = self.arg_pool[position];
            if self[arg].op == Op::Copy {
                let original = self.resolve(arg);
                // Shortening the chain keeps long ones from being walked again.
                self.arg_pool[self.insts[arg.index()].args_start as usize] = original;
                self.arg_pool[position] = original;
            }
        }
    }

    /// The `int` of a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<i64> {
        let inst = &self[value];
        (inst.op == Op::Const).then_some(inst.int)
    }

    /// Splits an address into a base and a constant offset from it.
    #[inline]
    pub fn split_address(&self, mut address: Value) -> (Value, i64) {
        let mut offset = 0i64;
        while self[address].op == Op::Offset {
            offset = offset.wrapping_add(self[address].int);
            address = self.arg(address, 0);
        }
        (address, offset)
    }

    /// The pointer that an address was computed from, by any offsets.
    #[inline]
    pub fn address_root(&self, mut address: Value) -> Value {
        while matches!(self[address].op, Op::Offset | Op::PtrAdd | Op::Copy) {
            address = self.arg(address, 0);
        }
        address
    }

    pub fn add_slot(&mut self, slot: Slot) -> SlotId {
        self.slots.push(slot);
        SlotId::new(self.slots.len() - 1)
    }

    /// The site of `file` in the function itself.
    pub fn site(&mut self, file: Name) -> SiteId {
        let site = Site { file, inlined: None };
        SiteId::new(self.sites.iter().position(|&known| known == site).unwrap_or_else(|| {
            self.sites.push(site);
            self.sites.len() - 1
        }))
    }
}

macro_rules! indexed_by {
    ($($id:ty => $field:ident: $element:ty),*) => {$(
        impl Index<$id> for Func {
            type Output = $element;

            #[inline]
            fn index(&self, id: $id) -> &$element {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Func {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $element {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

indexed_by!(Value => insts: Inst, Block => blocks: BlockData, SlotId => slots: Slot, SiteId => sites: Site);
