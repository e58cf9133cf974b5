//! Makes random low functions: any graph of blocks, over more variables than there are registers.

use fastrand::Rng;
use gust_base::Name;
use gust_object::{Abi, Sym};
use gust_ssa::{Block, Bounds, Builder, Func, Home, Op, RegisterParam, Slot, SlotFlags, Ty, Value};

use crate::POINTER_BYTES;

const INTEGERS: [Ty; 6] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::I64, Ty::I64];
const TYPES: [Ty; 10] =
    [Ty::I64, Ty::PTR, Ty::I8, Ty::I16, Ty::I32, Ty::F32, Ty::F64, Ty::I64, Ty::F64, Ty::PTR];
/// The slots that last throughout: some numbers, and a pointer.
const NUMBERS: i64 = 0;
const POINTER: i64 = 1;

/// A seeded integer, often small or near a power of two.
pub fn integer(random: &mut Rng) -> i64 {
    match random.u8(..8) {
        0 | 1 => random.i64(-1..=3),
        2 => random.choice([5, 9, 31, 63, 0x7f, 0xff, 0xffff, 0xffff_ffff]).unwrap(),
        3 => (1i64 << random.u32(..64)).wrapping_sub(random.i64(0..2)) ^ random.i64(-1..=0),
        4 | 5 => random.i64(..) >> random.u32(..64),
        _ => random.i64(..),
    }
}

struct Generator<'a> {
    b: Builder,
    random: &'a mut Rng,
    level: u8,
    /// The current value of each variable. The first is the fuel that back edges use up.
    variables: Vec<Value>,
    heap: Value,
    /// Out of 16 statements, how many are calls.
    calls: u8,
    /// The last comparison and its block, to be used again.
    comparison: Option<(Block, Value)>,
}

pub fn function(random: &mut Rng, level: u8) -> Func {
    let mut b = Builder::new(Func::new(Name::new("random"), Name::new("random.go"), 1));
    let params = [Ty::I64, Ty::I64, Ty::I64, Ty::PTR].into_iter().zip(0..);
    b.func.arguments.size = 32;
    b.func.arguments.registers =
        params.clone().map(|(ty, index)| RegisterParam { ty, spill_offset: 8 * index }).collect();
    let params: Vec<_> = params.map(|(ty, index)| b.op_int(Op::Param, ty, index.into(), &[])).collect();
    let (fuel, calls) = (b.int(Ty::I64, 12), random.u8(..4));
    let mut this =
        Generator { b, random, level, variables: vec![fuel], heap: params[3], calls, comparison: None };
    this.variables.extend(&params[..3]);
    let numbers = this.slot(Ty::array(Ty::I64, 40));
    this.b.op_int(Op::Clear, Ty::VOID, 320, &[numbers]);
    let (pointer, first) = (this.slot(Ty::PTR), this.b.offset(params[3], 64));
    this.b.store(pointer, first);
    this.variables.push(first);
    for index in 0..this.random.usize(7..48) {
        let value = this.load(TYPES[index % TYPES.len()]);
        this.variables.push(value);
    }
    this.graph();
    remove_trivial_phis(&mut this.b.func);
    this.b.func
}

fn remove_trivial_phis(func: &mut Func) {
    let values: Vec<_> = (0..func.insts.len()).map(Value::new).collect();
    for &phi in values.iter().cycle().take(values.len() * 3) {
        let mut inputs =
            func.args(phi).iter().map(|&input| func.resolve(input)).filter(|&input| input != phi);
        let only = inputs.next().filter(|&first| inputs.all(|input| input == first));
        if let (Op::Phi, Some(only)) = (func[phi].op, only) {
            func.replace(phi, only);
        }
    }
    for &value in &values {
        let args: Vec<_> = func.args(value).iter().map(|&arg| func.resolve(arg)).collect();
        func.set_args(value, &args);
    }
    for block in &mut func.blocks {
        block.insts.retain(|value| func.insts[value.index()].op != Op::Copy);
    }
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// Each block leads to the next, and perhaps to others anywhere.
    fn graph(&mut self) {
        let blocks: Vec<_> =
            [Block::ENTRY].into_iter().chain((0..self.random.u8(..14)).map(|_| self.b.new_block())).collect();
        let types: Vec<_> = self.variables.iter().map(|&value| self.b.ty(value)).collect();
        let mut ends = Vec::new();
        for (index, &block) in blocks.iter().enumerate() {
            self.b.block = block;
            if index > 0 {
                self.variables = types.iter().map(|&ty| self.b.op(Op::Phi, ty, &[])).collect();
            }
            (0..self.random.u8(..7)).for_each(|_| self.statement());
            self.end_block(&blocks, index);
            ends.push(self.variables.clone());
        }
        for &block in &blocks[1..] {
            let phis = self.b.func[block].insts[..types.len()].to_vec();
            for (variable, phi) in phis.into_iter().enumerate() {
                let inputs: Vec<_> =
                    self.b.func[block].preds.iter().map(|pred| ends[pred.index()][variable]).collect();
                self.b.func.set_args(phi, &inputs);
            }
        }
    }

    fn end_block(&mut self, blocks: &[Block], index: usize) {
        let later = &blocks[index + 1..];
        let likelihood = self.pick(&[0, 0, 1, -1]);
        match (later, self.random.u8(..8)) {
            ([], _) => {
                let results: Vec<_> = (0..self.random.usize(3..10)).map(|_| self.number()).collect();
                self.b.line.number += 1;
                self.b.op(Op::Return, Ty::VOID, &results);
            }
            ([next, ..], 0..3) if index > 0 => {
                let [step, zero] = [-1, 0].map(|constant| self.b.int(Ty::I64, constant));
                self.variables[0] = self.b.binary(Op::Add, self.variables[0], step);
                let (goes_on, back) =
                    (self.b.compare(Op::Less, zero, self.variables[0]), self.pick(&blocks[1..=index]));
                self.b.branch(goes_on, likelihood, back, *next);
            }
            ([_, _, _, ..], 3) => {
                let choice = self.masked(3);
                self.b.func.jump_tables.push(vec![1, 0, 2, 1]);
                self.b.op_int(Op::Switch, Ty::VOID, self.b.func.jump_tables.len() as i64 - 1, &[choice]);
                later[..3].iter().for_each(|&target| self.b.func.add_edge(self.b.block, target));
            }
            ([next, ..], _) => {
                let (condition, other) = (self.condition(2), self.pick(later));
                let [yes, no] = self.pick(&[[*next, other], [other, *next]]);
                self.b.branch(condition, likelihood, yes, no);
            }
        }
    }

    fn slot(&mut self, ty: Ty) -> Value {
        let slot = self.b.func.add_slot(Slot { ty, home: Home::Local, flags: SlotFlags::empty() });
        self.b.op_int(Op::SlotDef, Ty::VOID, slot.0.into(), &[]);
        self.b.op_int(Op::SlotAddr, Ty::PTR, slot.0.into(), &[])
    }

    fn variable_index(&mut self, ty: Ty) -> Option<usize> {
        let matching: Vec<_> =
            (1..self.variables.len()).filter(|&index| self.b.ty(self.variables[index]) == ty).collect();
        self.random.choice(matching)
    }

    fn variable(&mut self, ty: Ty) -> Value {
        self.variable_index(ty).map(|index| self.variables[index]).unwrap_or_else(|| self.b.zero(ty))
    }

    fn assign(&mut self, value: Value) {
        if let Some(index) = self.variable_index(self.b.ty(value)) {
            self.variables[index] = value;
        }
    }

    fn number(&mut self) -> Value {
        let ty = self.pick(&TYPES[2..9]);
        self.expression(ty, 0)
    }

    fn masked(&mut self, mask: i64) -> Value {
        let (value, mask) = (self.variable(Ty::I64), self.b.int(Ty::I64, mask));
        self.b.binary(Op::And, value, mask)
    }

    /// Where a value of `ty` can be read and written, with 128 bytes of room for a number.
    fn address(&mut self, ty: Ty) -> Value {
        if ty == Ty::PTR {
            return self.b.offset(self.heap, 8 * self.random.u64(..POINTER_BYTES as u64 / 8));
        }
        let mut address = if self.random.u8(..4) == 0 {
            self.b.op_int(Op::SlotAddr, Ty::PTR, NUMBERS, &[])
        } else {
            self.variable(Ty::PTR)
        };
        if self.random.u8(..3) == 0 {
            let (mut index, [step, shift]) =
                (self.masked(7), [0..3, 0..4].map(|range| self.b.int(Ty::I64, self.random.i64(range))));
            index = if self.random.bool() { self.b.binary(Op::Add, index, step) } else { index };
            index = if self.random.bool() { self.b.binary(Op::Shl, index, shift) } else { index };
            address = self.b.binary(Op::PtrAdd, address, index);
        }
        self.b.offset(address, self.random.u64(..8) * 8)
    }

    fn load(&mut self, ty: Ty) -> Value {
        // Floats come from integers, since which NaN an operation gives is left open.
        if ty.is_float() && self.random.bool() {
            let (address, value) = (self.address(ty), self.variable(ty));
            let value = self.without_nan(value);
            self.b.store(address, value);
            return self.b.load(ty, address);
        }
        let address = if ty.is_integer() && ty != Ty::PTR && self.random.u8(..8) == 0 {
            self.b.inst(Op::Addr, Ty::PTR, self.random.i64(0..56), Sym::data(Name::new("global")), &[])
        } else {
            self.address(if ty.is_float() { Ty::I32 } else { ty })
        };
        let value = self.b.load(if ty.is_float() { Ty::I32 } else { ty }, address);
        if ty.is_float() { self.b.op(Op::IntToFloat, ty, &[value]) } else { value }
    }

    fn without_nan(&mut self, value: Value) -> Value {
        let integer = self.b.op(Op::FloatToInt, self.random.choice([Ty::I32, Ty::I64]).unwrap(), &[value]);
        self.b.op(Op::IntToFloat, self.b.ty(value), &[integer])
    }

    fn condition(&mut self, depth: u32) -> Value {
        use Op::*;
        if let Some((_, last)) =
            self.comparison.filter(|(block, _)| *block == self.b.block && self.random.u8(..3) == 0)
        {
            return last;
        }
        let (ty, float) = (self.pick(&INTEGERS), self.pick(&[Ty::F32, Ty::F64]));
        let (op, [x, y]) = match self.random.u8(..8) {
            0 if depth > 0 => {
                let inner = self.condition(depth - 1);
                return self.b.op(Not, Ty::I8, &[inner]);
            }
            1 => (self.pick(&[FEq, FNe, FLess, FLessEq]), [(); 2].map(|()| self.expression(float, depth))),
            2 | 3 => {
                let [x, y] = [(); 2].map(|()| self.expression(ty, depth.min(1)));
                (self.pick(&[Eq, Ne]), [self.b.binary(And, x, y), self.b.int(ty, 0)])
            }
            _ => (
                self.pick(&[Eq, Ne, Less, LessEq, LessU, LessEqU]),
                [(); 2].map(|()| self.expression(ty, depth.min(1))),
            ),
        };
        let comparison = self.b.compare(op, x, y);
        self.comparison = Some((self.b.block, comparison));
        if self.random.u8(..4) == 0 {
            self.assign(comparison);
        }
        comparison
    }

    fn expression(&mut self, ty: Ty, depth: u32) -> Value {
        match self.random.u8(..if depth == 0 { 6 } else { 16 }) {
            0..3 => self.variable(ty),
            3 => self.load(ty),
            _ if ty == Ty::PTR => {
                let args = [self.condition(0), self.variable(ty), self.b.offset(self.heap, 72)];
                self.b.op(Op::Select, ty, &args)
            }
            4 | 5 if ty.is_float() => self.b.float(ty, self.random.i8(-2..5).into()),
            4 | 5 => self.b.int(ty, integer(self.random)),
            _ if ty.is_float() => self.float_operation(ty, depth - 1),
            _ => self.integer_operation(ty, depth - 1),
        }
    }

    fn float_operation(&mut self, ty: Ty, depth: u32) -> Value {
        use Op::*;
        let op = self.pick(&[FAdd, FAdd, FSub, FMul, FDiv, FNeg, FAbs, FSqrt, FloatConvert, FRound, FMulAdd]);
        let op = if self.level < 3 && matches!(op, FRound | FMulAdd) { FMul } else { op };
        let from = if op != FloatConvert {
            ty
        } else if ty == Ty::F32 {
            Ty::F64
        } else {
            Ty::F32
        };
        let args: Vec<_> = (0..op.info().arity.unwrap()).map(|_| self.expression(from, depth)).collect();
        self.b.op_int(op, ty, if op == FRound { self.random.i64(0..4) } else { 0 }, &args)
    }

    fn integer_operation(&mut self, ty: Ty, depth: u32) -> Value {
        use Op::*;
        let x = self.expression(ty, depth);
        let (op, args) = match self.random.u8(..16) {
            0..6 => (
                self.pick(&[Add, Add, Add, Sub, Mul, And, Or, Xor, MulHigh, MulHighU]),
                vec![x, self.expression(ty, depth)],
            ),
            6 => {
                let (divisor, one) = (self.expression(ty, depth), self.b.int(ty, 1));
                (self.pick(&[Div, DivU, Rem, RemU]), vec![x, self.b.binary(Or, divisor, one)])
            }
            7..10 => {
                let count = if self.random.bool() {
                    self.b.int(Ty::I64, self.random.i64(0..5))
                } else {
                    self.expression(Ty::I64, depth)
                };
                (self.pick(&[Shl, Shl, Shr, ShrU, RotateLeft]), vec![x, count])
            }
            10 => (self.pick(&[Neg, Complement, if ty == Ty::I8 { Neg } else { ByteSwap }]), vec![x]),
            11 => (Select, vec![self.condition(depth), x, self.expression(ty, depth)]),
            12 if ty == Ty::I64 => {
                let from = self.pick(&[Ty::I32, Ty::I64]);
                (self.pick(&[TrailingZeros, BitLength, PopCount]), vec![self.expression(from, depth)])
            }
            13 if ty == Ty::I64 && self.random.bool() => (MatchBytes, vec![x, self.expression(Ty::I8, 0)]),
            13 if ty == Ty::I64 => (ByteSigns, vec![x]),
            12 if ty == Ty::I32 => {
                let float = self.expression(Ty::F32, depth);
                (Bitcast, vec![self.without_nan(float)])
            }
            _ => {
                let from = self.pick(&INTEGERS);
                let op =
                    if from.size() < ty.size() { self.pick(&[SignExtend, ZeroExtend]) } else { Truncate };
                (if from == ty { Neg } else { op }, vec![self.expression(from, depth)])
            }
        };
        self.b.op(op, ty, &args)
    }

    fn statement(&mut self) {
        self.b.line.number += 1;
        let (ty, integer) = (self.pick(&TYPES), self.pick(&INTEGERS));
        match self.random.u8(..16) {
            choice if choice < self.calls => self.call(),
            4 => {
                let (mut value, address) = (self.expression(integer, 1), self.address(integer));
                if self.random.bool() {
                    let (old, op) = (
                        self.b.load(integer, address),
                        self.pick(&[Op::Add, Op::Sub, Op::And, Op::Or, Op::Xor]),
                    );
                    value = self.b.binary(op, old, value);
                }
                self.b.store(address, value);
            }
            5 => self.pointer_stores(),
            6 => self.wide_arithmetic(),
            7 => self.bulk_or_atomic(),
            8 => self.check(),
            9 => {
                let [first, second] = [(); 2].map(|()| self.variable_index(ty).unwrap_or(1));
                self.variables.swap(first, second);
            }
            _ => {
                let value = self.expression(ty, 3);
                self.assign(value);
            }
        }
    }

    /// A call, across which a pointer waits in a slot of its own.
    fn call(&mut self) {
        let (slot, pointer) = (self.slot(Ty::PTR), self.variable(Ty::PTR));
        self.b.store(slot, pointer);
        let args: Vec<_> = (0..self.random.u8(..10)).map(|_| self.number()).collect();
        let call = self.b.inst(
            Op::Call,
            Ty::VOID,
            self.random.i64(0..4) * 8,
            Sym::named(Name::new("observe"), Abi::Internal),
            &args,
        );
        let results = [(Ty::PTR, 0), (Ty::I64, 1), (Ty::I64, 2), (Ty::F64, 0)]
            .map(|(ty, index)| self.b.op_int(Op::Result, ty, index, &[call]));
        let kept = self.b.load(Ty::PTR, slot);
        for value in results.into_iter().chain([kept]) {
            if self.random.bool() {
                self.assign(value);
            }
        }
    }

    fn pointer_stores(&mut self) {
        for _ in 0..self.random.u8(1..6) {
            let (address, pointer) = (self.address(Ty::PTR), self.variable(Ty::PTR));
            self.b.op(Op::StoreBarrier, Ty::VOID, &[address, pointer]);
        }
        let slot = self.b.op_int(Op::SlotAddr, Ty::PTR, POINTER, &[]);
        let (old, new) = (self.b.load(Ty::PTR, slot), self.variable(Ty::PTR));
        self.b.store(slot, new);
        self.assign(old);
    }

    fn wide_arithmetic(&mut self) {
        let mut carry = if self.random.bool() { self.masked(1) } else { self.b.int(Ty::I64, 0) };
        for _ in 0..self.random.u8(1..5) {
            let op = self.pick(&[
                Op::AddCarry,
                Op::AddCarry,
                Op::AddCarry,
                Op::SubBorrow,
                Op::MulWide,
                Op::DivWide,
            ]);
            let [x, y] = [(); 2].map(|()| self.expression(Ty::I64, 0));
            let two = self.b.int(Ty::I64, 2);
            let args = match op {
                Op::MulWide => vec![x, y],
                Op::DivWide => vec![carry, x, self.b.binary(Op::Or, y, two)],
                _ => vec![x, y, carry],
            };
            let wide = self.b.op(op, Ty::VOID, &args);
            let results = [0, 1].map(|index| self.b.op_int(Op::Result, Ty::I64, index, &[wide]));
            carry = if matches!(op, Op::AddCarry | Op::SubBorrow) { results[1] } else { carry };
            self.assign(results[usize::from(self.b.line.number.is_multiple_of(3))]);
        }
        self.assign(carry);
    }

    fn bulk_or_atomic(&mut self) {
        use Op::*;
        let op = self.pick(&[
            Clear,
            Move,
            Move,
            AtomicLoad,
            AtomicStore,
            AtomicSwap,
            AtomicAdd,
            AtomicAnd,
            AtomicOr,
            AtomicCas,
        ]);
        let (ty, limit) = (self.pick(&[Ty::I8, Ty::I32, Ty::I64]), self.pick(&[20, 64, 400, 3000]));
        let size = self.random.i64(0..limit);
        let near = if size <= 128 { self.address(ty) } else { self.variable(Ty::PTR) };
        let (far, value) = (self.b.offset(self.heap, 4096), self.expression(ty, 0));
        let result = match op {
            Clear => self.b.op_int(op, Ty::VOID, size, &[near]),
            Move if size <= 64 => {
                let source = self.address(ty);
                self.b.op_int(op, Ty::VOID, size, &[near, source])
            }
            Move => {
                self.b.op_int(op, Ty::VOID, size, &self.random.choice([[near, far], [far, near]]).unwrap())
            }
            AtomicLoad => self.b.op(op, ty, &[near]),
            AtomicStore => self.b.op(op, Ty::VOID, &[near, value]),
            AtomicCas => {
                let old = if self.random.bool() { self.b.load(ty, near) } else { self.variable(ty) };
                self.b.op(op, Ty::I8, &[near, old, value])
            }
            _ => self.b.op(op, ty, &[near, value]),
        };
        self.assign(result);
    }

    fn check(&mut self) {
        let bounds = Bounds { code: self.random.u8(..2), signed: true };
        let index =
            if self.random.bool() { self.masked(63) } else { self.b.int(Ty::I64, self.random.i64(0..40)) };
        let limit = match self.random.u8(..3) {
            0 => self.b.int(Ty::I64, self.random.i64(25..200)),
            1 => self.masked(0x7fff_ffff),
            _ => {
                let (address, limit) = (self.address(Ty::I64), self.b.int(Ty::I64, 60));
                self.b.store(address, limit);
                self.b.load(Ty::I64, address)
            }
        };
        self.b.op_int(Op::CheckBounds, Ty::VOID, bounds.pack(), &[index, limit]);
        let pointer = self.variable(Ty::PTR);
        self.b.op(Op::CheckNil, Ty::VOID, &[pointer]);
    }
}
