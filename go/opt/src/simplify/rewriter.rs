//! The host of the rules: simplifies one instruction at a time and gathers the block's new list.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use gust_object::Sym;
use gust_ssa::{AllocFlags, Allocation, Block, Bounds, Dominators, Func, Line, Op, OpFlags, Ty, Value};
use smallvec::SmallVec;

use super::Stage;
use super::constants::*;
use super::numbering::Numbering;
use crate::alias::is_fresh;

/// The symbol of a function of the runtime.
macro_rules! routine {
    ($name:literal) => {
        Sym::named(gust_base::name!(concat!("runtime.", $name)), gust_object::Abi::Internal)
    };
}

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// Rules may feed each other, but not for ever.
const MAX_RULES_PER_INST: usize = 16;

/// The state that rules work on.
pub struct Rewriter<'a> {
    pub func: &'a mut Func,
    pub tree: &'a Dominators,
    pub block: Block,
    /// The line that new instructions get.
    pub line: Line,
    /// The instructions of `block` so far.
    pub out: Vec<Value>,
    /// Constants and constant addresses, which a low function keeps in its entry block.
    pub constants: Vec<Value>,
    /// The conversions between pointers and integers since the last call in this block.
    pub conversions: SmallVec<[Value; 8]>,
    stage: Stage,
    numbering: Option<Numbering>,
}

impl<'a> Rewriter<'a> {
    pub fn new(func: &'a mut Func, tree: &'a Dominators, stage: Stage) -> Self {
        Self {
            block: Block::ENTRY,
            line: func.start(),
            out: Vec::new(),
            constants: Vec::new(),
            conversions: SmallVec::new(),
            numbering: (stage != Stage::High).then(|| Numbering::with_capacity(func.insts.len() / 2)),
            stage,
            func,
            tree,
        }
    }

    /// Applies rules to `value`, whose arguments are done, and gives the operation that it ends up with.
    #[inline]
    pub fn apply_rules(&mut self, value: Value) -> Op {
        for _ in 0..MAX_RULES_PER_INST {
            if self.op(value).is(OpFlags::COMMUTATIVE) && self.op(self.arg(value, 0)) == Op::Const {
                self.func.args_mut(value).swap(0, 1);
            }
            if apply(self, value).is_none() {
                break;
            }
        }
        self.op(value)
    }

    /// Adds a simplified instruction to the block, unless another one has its value; gives that one.
    #[inline]
    pub fn place(&mut self, value: Value) -> Value {
        let op = self.op(value);
        match op {
            Op::Nop => return value,
            Op::Copy => return self.arg(value, 0),
            _ if !self.is_low() => {}
            Op::Const | Op::Addr | Op::SlotAddr => return self.place_constant(value),
            // Recovery resumes without registers, so what comes before it cannot be shared.
            _ if op.is(OpFlags::PURE) && !self.precedes_recovery() => return self.place_unique(value, 0),
            Op::PtrToInt | Op::IntToPtr if self.conversions.len() < 64 => self.conversions.push(value),
            _ => {}
        }
        self.out.push(value);
        value
    }

    /// Adds an instruction whose value depends only on its operands and on `context`.
    #[inline]
    pub fn place_unique(&mut self, value: Value, context: u32) -> Value {
        let known = self.number(value, self.block, context);
        if known == value {
            self.out.push(value);
        }
        known
    }

    fn place_constant(&mut self, value: Value) -> Value {
        let known = self.number(value, Block::ENTRY, 0);
        if known == value {
            self.func[value].line = self.func.start();
            self.constants.push(value);
        }
        known
    }

    #[inline]
    fn number(&mut self, value: Value, block: Block, context: u32) -> Value {
        let Some(numbering) = &mut self.numbering else { return value };
        let known = numbering.find_or_add(self.func, self.tree, value, block, context);
        if known != value {
            self.func.replace(value, known);
        }
        known
    }

    #[inline]
    fn precedes_recovery(&self) -> bool {
        self.block == Block::ENTRY && crate::flow::can_recover(self.func)
    }

    /// A new integer constant.
    pub fn constant(&mut self, ty: Ty, int: i64) -> Value {
        self.make(Op::Const, ty, int, Sym::NONE, &[])
    }
}

/// The interface that the generated matcher expects.
impl Rewriter<'_> {
    #[inline]
    pub fn op(&self, value: Value) -> Op {
        self.func[value].op
    }

    #[inline]
    fn peek(&self, value: Value) -> Option<Op> {
        Some(self.op(value))
    }

    #[inline]
    pub fn arg(&self, value: Value, index: usize) -> Value {
        self.func.arg(value, index)
    }

    #[inline]
    fn arg_count(&self, value: Value) -> usize {
        self.func.args(value).len()
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Ty {
        self.func[value].ty
    }

    #[inline]
    fn int(&self, value: Value) -> i64 {
        self.func[value].int
    }

    #[inline]
    fn sym(&self, value: Value) -> Sym {
        self.func[value].sym
    }

    #[inline]
    fn fire(&self, _rule: usize) -> bool {
        true
    }

    /// Creates, simplifies and places an instruction.
    pub fn make(&mut self, op: Op, ty: Ty, int: i64, sym: Sym, args: &[Value]) -> Value {
        let value = self.func.create(op, ty, canonical(op, ty, int), sym, args, self.line);
        self.apply_rules(value);
        self.place(value)
    }

    pub fn rewrite(&mut self, value: Value, op: Op, ty: Ty, int: i64, sym: Sym, args: &[Value]) {
        self.func.rewrite(value, op, canonical(op, ty, int), sym, args);
        self.func[value].ty = ty;
    }

    fn replace(&mut self, value: Value, with: Value) {
        self.func.replace(value, with);
    }
}

#[inline]
fn canonical(op: Op, ty: Ty, int: i64) -> i64 {
    if op == Op::Const && ty.is_integer() { ty.wrap(int) } else { int }
}

/// What rules ask about values.
impl Rewriter<'_> {
    #[inline]
    pub fn is_low(&self) -> bool {
        self.stage != Stage::High
    }

    fn is_late(&self) -> bool {
        self.stage == Stage::Late
    }

    fn is_recent(&self, conversion: Value) -> bool {
        self.conversions.contains(&conversion)
    }

    fn swap_successors(&mut self) {
        self.func[self.block].succs.swap(0, 1);
    }

    /// 1 if the comparison holds and 0 if not, in the type of its operands.
    fn count_if(&mut self, comparison: Op, left: Value, right: Value) -> Value {
        let holds = self.make(comparison, Ty::I8, 0, Sym::NONE, &[left, right]);
        let ty = self.ty(left);
        if ty == Ty::I8 { holds } else { self.make(Op::ZeroExtend, ty, 0, Sym::NONE, &[holds]) }
    }

    /// Turns `call` into a test that `size` bytes are equal, by one pair of loads or two that overlap.
    fn compare_memory(&mut self, call: Value, left: Value, right: Value, size: i64) {
        let ty = Ty::int(1 << size.min(8).ilog2());
        let mut chunks = |offset| {
            [left, right].map(|base| {
                let address = self.make(Op::Offset, self.ty(base), offset, Sym::NONE, &[base]);
                self.make(Op::Load, ty, 0, Sym::NONE, &[address])
            })
        };
        let mut operands = chunks(0);
        if size > ty.size() as i64 {
            let pairs = [operands, chunks(size - ty.size() as i64)];
            let differences = pairs.map(|pair| self.make(Op::Xor, ty, 0, Sym::NONE, &pair));
            operands = [self.make(Op::Or, ty, 0, Sym::NONE, &differences), self.constant(ty, 0)];
        }
        self.rewrite(call, Op::Eq, Ty::I8, 0, Sym::NONE, &operands);
    }

    /// Whether `Not` of the value folds into it.
    fn is_invertible(&self, value: Value) -> bool {
        is_comparison(self.op(value)) || matches!(self.op(value), Op::FEq | Op::FNe)
    }

    fn is_boolean(&self, value: Value) -> bool {
        self.is_invertible(value) || matches!(self.op(value), Op::Not | Op::FLess | Op::FLessEq)
    }

    /// The bits that may be set in an integer.
    #[inline]
    fn possible_bits(&self, value: Value) -> u64 {
        self.possible_bits_within(value, 3)
    }

    fn possible_bits_within(&self, value: Value, depth: u32) -> u64 {
        let inst = &self.func[value];
        let all = inst.ty.unsigned(-1);
        let of = |index| self.possible_bits_within(self.arg(value, index), depth - 1);
        let count = || self.func.constant(self.arg(value, 1)).filter(|&count| is_count(inst.ty, count));
        match inst.op {
            Op::Const => inst.ty.unsigned(inst.int),
            _ if depth == 0 => all,
            Op::And => of(0) & of(1),
            Op::Or | Op::Xor => of(0) | of(1),
            Op::ZeroExtend => of(0),
            Op::Truncate => of(0) & all,
            Op::Shl => count().map_or(all, |count| of(0) << count & all),
            Op::ShrU => count().map_or(all, |count| of(0) >> count),
            Op::TrailingZeros | Op::BitLength | Op::PopCount => 127,
            Op::MatchBytes | Op::ByteSigns => 255,
            _ if self.is_boolean(value) => 1,
            _ => all,
        }
    }

    fn is_object(&self, address: Value) -> bool {
        is_object(self.func, address)
    }

    /// An address computed from another is not nil: the first one has been checked, or the arithmetic
    /// is `unsafe`, where Go assumes the same.
    fn needs_no_nil_check(&self, address: Value) -> bool {
        let inst = &self.func[address];
        matches!(inst.op, Op::Offset | Op::PtrAdd | Op::Context | Op::GetG) || self.is_object(address)
    }
}

/// Whether this is an integer comparison.
#[inline]
pub fn is_comparison(op: Op) -> bool {
    matches!(op, Op::Eq | Op::Ne | Op::Less | Op::LessEq | Op::LessU | Op::LessEqU)
}

/// Whether `address` surely points into a variable, and so is not nil.
pub fn is_object(func: &Func, address: Value) -> bool {
    let (base, offset) = func.split_address(address);
    let inst = &func[base];
    offset >= 0
        && match inst.op {
            Op::Addr | Op::SlotAddr | Op::ArgAddr | Op::MakeClosure => true,
            Op::Alloc => !Allocation::unpack(inst.int).flags.contains(AllocFlags::OPTIONAL),
            _ => is_fresh(func, base),
        }
}
