//! Appends instructions to a function.

use gust_object::Sym;

use crate::{AllocFlags, Allocation, Block, CallInfo, Func, Line, Op, Ty, Value};

/// A function under construction, with the block and line that new instructions get.
pub struct Builder {
    pub func: Func,
    pub block: Block,
    pub line: Line,
}

impl Builder {
    /// Starts in the entry block, at the line of `func`.
    pub fn new(func: Func) -> Self {
        Self { block: Block::ENTRY, line: func.start(), func }
    }

    /// Appends any instruction.
    #[inline]
    pub fn inst(&mut self, op: Op, ty: Ty, int: i64, sym: Sym, args: &[Value]) -> Value {
        let value = self.func.create(op, ty, int, sym, args, self.line);
        self.func[self.block].insts.push(value);
        value
    }

    /// Appends an instruction without `int` or `sym`.
    #[inline]
    pub fn op(&mut self, op: Op, ty: Ty, args: &[Value]) -> Value {
        self.inst(op, ty, 0, Sym::NONE, args)
    }

    /// Appends an instruction without `sym`.
    #[inline]
    pub fn op_int(&mut self, op: Op, ty: Ty, int: i64, args: &[Value]) -> Value {
        self.inst(op, ty, int, Sym::NONE, args)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Ty {
        self.func[value].ty
    }

    /// An integer or pointer constant.
    #[inline]
    pub fn int(&mut self, ty: Ty, value: i64) -> Value {
        self.op_int(Op::Const, ty, ty.wrap(value), &[])
    }

    /// A float constant, rounded to `ty`.
    pub fn float(&mut self, ty: Ty, value: f64) -> Value {
        let bits = if ty == Ty::F32 { i64::from((value as f32).to_bits()) } else { value.to_bits() as i64 };
        self.op_int(Op::Const, ty, bits, &[])
    }

    /// The zero value of any layout.
    #[inline]
    pub fn zero(&mut self, ty: Ty) -> Value {
        self.op(if ty.is_aggregate() { Op::Zero } else { Op::Const }, ty, &[])
    }

    /// The address of a symbol.
    #[inline]
    pub fn addr(&mut self, ty: Ty, sym: Sym) -> Value {
        self.inst(Op::Addr, ty, 0, sym, &[])
    }

    /// An operation whose type is that of its first argument.
    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.op(op, self.ty(left), &[left, right])
    }

    #[inline]
    pub fn compare(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.op(op, Ty::I8, &[left, right])
    }

    /// `address` plus a constant.
    #[inline]
    pub fn offset(&mut self, address: Value, offset: u64) -> Value {
        if offset == 0 {
            return address;
        }
        self.op_int(Op::Offset, self.ty(address), offset as i64, &[address])
    }

    #[inline]
    pub fn load(&mut self, ty: Ty, address: Value) -> Value {
        self.op(Op::Load, ty, &[address])
    }

    /// A store that needs no descriptor.
    #[inline]
    pub fn store(&mut self, address: Value, value: Value) {
        self.op(Op::Store, Ty::VOID, &[address, value]);
    }

    /// Part `index` of an aggregate.
    #[inline]
    pub fn part(&mut self, aggregate: Value, index: usize) -> Value {
        if self.func[aggregate].op == Op::Make {
            return self.func.arg(aggregate, index);
        }
        self.op_int(Op::Part, self.ty(aggregate).part(index).ty, index as i64, &[aggregate])
    }

    /// A new variable.
    #[inline]
    pub fn alloc(&mut self, ty: Ty, flags: AllocFlags, descriptor: Sym) -> Value {
        self.inst(Op::Alloc, Ty::PTR, Allocation { ty, flags }.pack(), descriptor, &[])
    }

    /// A high direct call; `results` is the tuple of its results, or `void`.
    #[inline]
    pub fn call(&mut self, callee: Sym, info: CallInfo, results: Ty, args: &[Value]) -> Value {
        self.inst(Op::Call, results, info.pack(), callee, args)
    }

    /// Result `index` of the high call just made.
    #[inline]
    pub fn result(&mut self, call: Value, index: usize) -> Value {
        self.op_int(Op::Result, self.ty(call).part(index).ty, index as i64, &[call])
    }

    /// Adds a block at the current one's loop depth.
    pub fn new_block(&mut self) -> Block {
        self.func.add_block(self.func[self.block].loop_depth)
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, target: Block) {
        self.op(Op::Jump, Ty::VOID, &[]);
        self.func.add_edge(self.block, target);
    }

    /// Ends the block with a two-way branch.
    pub fn branch(&mut self, condition: Value, likelihood: i64, if_true: Block, if_false: Block) {
        if if_true == if_false {
            return self.jump(if_true);
        }
        self.op_int(Op::If, Ty::VOID, likelihood, &[condition]);
        self.func.add_edge(self.block, if_true);
        self.func.add_edge(self.block, if_false);
    }
}
