//! Makes random low functions of the shape that expansion gives: every variable is a slot.

use fastrand::Rng;
use gust_base::Name;
use gust_object::{Abi, Sym};
use gust_ssa::{Block, Bounds, Builder, Func, Home, Op, Slot, SlotFlags, SlotId, Ty, Value};

use super::edgy;

const INTEGERS: [Ty; 4] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64];
const COMPARISONS: [Op; 8] =
    [Op::Eq, Op::Ne, Op::Less, Op::Less, Op::Less, Op::LessEq, Op::LessU, Op::LessEqU];
/// The slots: four integers, a pointer, and three records.
const POINTER: i64 = 4;
const RECORDS: std::ops::Range<i64> = 5..8;
const RECORD: [Ty; 6] = [Ty::I64, Ty::I64, Ty::I32, Ty::I16, Ty::I8, Ty::I8];

struct Generator<'a> {
    b: Builder,
    random: &'a mut Rng,
    /// Integers that are in scope, to compare and index with.
    integers: Vec<Value>,
    lengths: Vec<Value>,
    heap: [Value; 2],
    labels: Vec<Block>,
    /// How often slots are exposed, indexed or punned, and how often there is a `goto`.
    wildness: u8,
}

pub fn function(random: &mut Rng) -> Func {
    let mut b = Builder::new(Func::new(Name::new("random"), Name::new("random.go"), 1));
    let integers: Vec<_> = (0..3).map(|index| b.op_int(Op::Param, Ty::I64, index, &[])).collect();
    let heap = [3, 4].map(|index| b.op_int(Op::Param, Ty::PTR, index, &[]));
    let mask = b.int(Ty::I64, i64::MAX);
    let lengths = integers[..2].iter().map(|&param| b.binary(Op::And, param, mask)).collect();
    let wildness = random.u8(..4);
    let mut generator = Generator { b, random, integers, lengths, heap, labels: Vec::new(), wildness };
    for ty in [[Ty::I64; 4].as_slice(), &[Ty::PTR], &[Ty::tuple(&RECORD); 3]].concat() {
        let slot = generator.b.func.add_slot(Slot { ty, home: Home::Local, flags: SlotFlags::empty() });
        generator.define(slot.0.into());
    }
    generator.statements(3);
    let results: Vec<_> = (0..3).map(|_| generator.expression(Ty::I64, 1)).collect();
    generator.b.op(Op::Return, Ty::VOID, &results);
    generator.b.func
}

impl Generator<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn is_wild(&mut self) -> bool {
        self.random.u8(..16) < self.wildness
    }

    fn slot(&mut self, slot: i64) -> Value {
        self.b.op_int(Op::SlotAddr, Ty::PTR, slot, &[])
    }

    fn define(&mut self, slot: i64) {
        self.b.op_int(Op::SlotDef, Ty::VOID, slot, &[]);
        let (address, size) = (self.slot(slot), self.b.func[SlotId(slot as u32)].ty.size());
        self.b.op_int(Op::Clear, Ty::VOID, size as i64, &[address]);
        if slot == POINTER {
            self.b.store(address, self.heap[0]);
        }
    }

    fn record(&mut self) -> Value {
        match self.random.u8(..8) {
            0..3 => self.pick(&self.heap.clone()),
            3 => {
                let variable = self.slot(POINTER);
                let pointer = self.b.load(Ty::PTR, variable);
                self.b.op(Op::CheckNil, Ty::VOID, &[pointer]);
                pointer
            }
            _ => {
                let slot = self.random.i64(RECORDS);
                self.slot(slot)
            }
        }
    }

    fn address(&mut self, ty: Ty) -> Value {
        if ty == Ty::I64 && self.random.bool() {
            let slot = self.random.i64(0..POINTER);
            return self.slot(slot);
        }
        let record = self.record();
        if self.is_wild() {
            let (index, mask) = (self.index(), self.b.int(Ty::I64, 7));
            let index = self.b.binary(Op::And, index, mask);
            let offset = self.nudge(index, 0..8);
            return self.b.binary(Op::PtrAdd, record, offset);
        }
        let fields = Ty::tuple(&RECORD).fields().iter().filter(|field| field.ty == ty);
        let field = self.pick(&fields.map(|field| field.offset).collect::<Vec<_>>());
        let offset = if self.is_wild() { self.random.u64(..16) } else { field };
        self.b.offset(record, offset)
    }

    fn nudge(&mut self, value: Value, by: std::ops::Range<i64>) -> Value {
        let step = self.b.int(self.b.ty(value), self.random.i64(by));
        self.b.binary(Op::Add, value, step)
    }

    fn index(&mut self) -> Value {
        let recent = self.integers[self.integers.len() - 3..].to_vec();
        let value = match self.random.u8(..8) {
            0 => self.b.int(Ty::I64, self.random.i64(-1..8)),
            1 => self.expression(Ty::I64, 1),
            2 => self.pick(&self.lengths.clone()),
            3 => self.pick(&recent),
            _ => recent[2],
        };
        if self.random.u8(..3) == 0 { self.nudge(value, -2..3) } else { value }
    }

    fn expression(&mut self, ty: Ty, depth: u32) -> Value {
        use Op::*;
        match self.random.u8(..if depth == 0 { 4 } else { 12 }) {
            0 => self.b.int(ty, edgy(self.random)),
            1 if ty == Ty::I64 => self.pick(&self.integers.clone()),
            1..4 => {
                let address = self.address(ty);
                self.b.load(ty, address)
            }
            4..8 => {
                let op = self.pick(&[Add, Add, Sub, Sub, Mul, And, Or, Xor, Div, DivU, Rem, RemU]);
                let args = [self.expression(ty, depth - 1), self.expression(ty, depth - 1)];
                if matches!(op, Div | DivU | Rem | RemU) {
                    let one = self.b.int(ty, self.random.i64(0..2));
                    let divisor = self.b.binary(Or, args[1], one);
                    self.check(CheckDivide, 0, &[divisor]);
                    return self.b.binary(op, args[0], divisor);
                }
                self.b.op(op, ty, &args)
            }
            8 => {
                let (op, value, count) =
                    (self.pick(&[Shl, Shr, ShrU, RotateLeft]), self.expression(ty, depth - 1), self.index());
                self.b.binary(op, value, count)
            }
            9 => {
                let args = [self.condition(), self.expression(ty, depth - 1), self.expression(ty, depth - 1)];
                self.b.op(Select, ty, &args)
            }
            10 if ty != Ty::I8 => self.load_bytes(ty),
            _ => {
                let from = self.pick(&INTEGERS);
                let value = self.expression(from, depth - 1);
                let op = if from == ty {
                    Neg
                } else if from.size() > ty.size() {
                    Truncate
                } else {
                    self.pick(&[SignExtend, ZeroExtend])
                };
                self.b.op(op, ty, &[value])
            }
        }
    }

    /// Addresses and shifts for the bytes of an integer, in either order and sometimes not quite.
    fn byte_lanes(&mut self, ty: Ty) -> Vec<(Value, Value)> {
        let (record, is_swapped) = (self.pick(&self.heap.clone()), self.random.bool());
        let lane = |byte| {
            let offset = if is_swapped { ty.size() - 1 - byte } else { byte } + u64::from(self.is_wild());
            (self.b.offset(record, offset), self.b.int(Ty::I64, byte as i64 * 8))
        };
        (0..ty.size()).map(lane).collect()
    }

    fn load_bytes(&mut self, ty: Ty) -> Value {
        let mut whole = self.b.int(ty, 0);
        for (address, count) in self.byte_lanes(ty) {
            let byte = self.b.load(Ty::I8, address);
            let extended = self.b.op(Op::ZeroExtend, ty, &[byte]);
            let shifted = self.b.binary(Op::Shl, extended, count);
            whole = self.b.binary(Op::Or, whole, shifted);
        }
        whole
    }

    fn condition(&mut self) -> Value {
        let (op, ty) = (self.pick(&COMPARISONS), self.pick(&INTEGERS));
        let [left, right] =
            [(); 2].map(|()| if ty == Ty::I8 { self.expression(ty, 0) } else { self.index() });
        self.b.compare(op, left, right)
    }

    fn check(&mut self, op: Op, int: i64, args: &[Value]) {
        self.b.line.number += 1;
        self.b.op_int(op, Ty::VOID, int, args);
    }

    fn statements(&mut self, depth: u32) {
        (0..self.random.u8(1..6)).for_each(|_| self.statement(depth));
    }

    fn statement(&mut self, depth: u32) {
        let ty = self.pick(&[Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::I64, Ty::I64]);
        match self.random.u8(..if depth == 0 { 12 } else { 20 }) {
            0..4 => {
                let (value, address) = (self.expression(ty, 2), self.address(ty));
                self.b.store(address, value);
            }
            4 | 5 => {
                let bounds = Bounds { code: self.random.u8(..2), signed: true };
                let args = [self.index(), self.pick(&self.lengths.clone())];
                self.check(Op::CheckBounds, bounds.pack(), &args);
            }
            6 => {
                let (first, size) = self.pick(&[(0, 24), (0, 24), (0, 8), (8, 16), (16, 8)]);
                let [to, from] = [(); 2].map(|()| self.record()).map(|record| self.b.offset(record, first));
                let args = if self.random.u8(..4) == 0 { vec![to] } else { vec![to, from] };
                self.b.op_int(if args.len() == 1 { Op::Clear } else { Op::Move }, Ty::VOID, size, &args);
            }
            7 => {
                let arg = if self.is_wild() { self.record() } else { self.expression(ty, 1) };
                self.b.line.number += 1;
                self.b.inst(Op::Call, Ty::VOID, 0, Sym::named(Name::new("observe"), Abi::Internal), &[arg]);
            }
            8 if self.is_wild() => {
                let (record, variable) = (self.record(), self.slot(POINTER));
                self.b.store(variable, record);
            }
            8 => {
                let slot = self.random.i64(0..RECORDS.end);
                self.define(slot);
            }
            9 if ty != Ty::I8 => {
                let whole = self.expression(ty, 0);
                for (address, count) in self.byte_lanes(ty) {
                    let shifted = self.b.binary(Op::ShrU, whole, count);
                    let byte = self.b.op(Op::Truncate, Ty::I8, &[shifted]);
                    self.b.store(address, byte);
                }
            }
            9..12 => {
                let slot = self.random.i64(0..POINTER);
                let address = self.slot(slot);
                let old = self.b.load(Ty::I64, address);
                let new = self.nudge(old, -1..3);
                self.b.store(address, new);
            }
            12..15 => {
                let condition = self.condition();
                self.if_else(condition, &mut |this, _| this.statements(depth - 1));
            }
            15 => self.branch_on_merged_constant(depth),
            16 if self.wildness == 3 && self.integers.len() == 3 => self.label_or_goto(),
            17 => self.test_interval(ty, depth),
            _ => self.counted_loop(depth),
        }
    }

    fn if_else(&mut self, condition: Value, arm: &mut dyn FnMut(&mut Self, usize)) {
        let [yes, no, join] = [(); 3].map(|()| self.b.new_block());
        self.b.branch(condition, 0, yes, no);
        for (index, block) in [yes, no].into_iter().enumerate() {
            self.b.block = block;
            arm(self, index);
            self.b.jump(join);
        }
        self.b.block = join;
    }

    /// What an inlined function that returns a status leaves behind.
    fn branch_on_merged_constant(&mut self, depth: u32) {
        let (condition, mut merged) = (self.condition(), Vec::new());
        self.if_else(condition, &mut |this, _| {
            this.statement(depth - 1);
            merged.push(if this.random.bool() {
                this.b.int(Ty::I8, this.random.i64(0..2))
            } else {
                this.condition()
            });
        });
        let mut status = self.b.op(Op::Phi, Ty::I8, &merged);
        if self.random.bool() {
            let (op, constant) = (self.pick(&COMPARISONS), self.b.int(Ty::I8, self.random.i64(0..2)));
            status = self.b.compare(op, status, constant);
        }
        self.if_else(status, &mut |this, _| this.statement(depth - 1));
    }

    /// Two comparisons of one value with constants, joined by `&&` or `||`.
    fn test_interval(&mut self, ty: Ty, depth: u32) {
        let value = self.expression(ty, 0);
        let [second, body, join] = [(); 3].map(|()| self.b.new_block());
        for next in [second, body] {
            let int = if self.is_wild() { edgy(self.random) } else { self.random.i64(-2..12) };
            let (op, mut args, mut succs) =
                (self.pick(&COMPARISONS[4..]), [value, self.b.int(ty, int)], [next, join]);
            self.random.shuffle(&mut args);
            self.random.shuffle(&mut succs);
            let test = self.b.op(op, Ty::I8, &args);
            self.b.branch(test, 0, succs[0], succs[1]);
            self.b.block = next;
        }
        self.statement(depth - 1);
        self.b.jump(join);
        self.b.block = join;
    }

    fn label_or_goto(&mut self) {
        let next = self.b.new_block();
        if self.labels.is_empty() || self.random.bool() {
            self.labels.push(next);
            self.b.jump(next);
        } else {
            let (condition, label) = (self.condition(), self.pick(&self.labels.clone()));
            self.b.branch(condition, 0, label, next);
        }
        self.b.block = next;
    }

    fn counted_loop(&mut self, depth: u32) {
        let slot = self.random.i64(0..POINTER);
        let (counter, is_rising) = (self.slot(slot), self.random.u8(..3) > 0);
        let near = self.b.int(Ty::I64, self.random.i64(0..2));
        let length = self.pick(&self.lengths.clone());
        let far = if self.random.bool() { length } else { self.index() };
        self.b.store(counter, if is_rising { near } else { far });
        let [header, body, exit] = [(); 3].map(|()| self.b.new_block());
        self.b.jump(header);
        self.b.block = header;
        let (value, op) = (self.b.load(Ty::I64, counter), self.pick(&COMPARISONS[1..]));
        let goes_on =
            if is_rising { self.b.compare(op, value, far) } else { self.b.compare(op, near, value) };
        self.b.branch(goes_on, 0, body, exit);
        self.b.block = body;
        self.integers.push(value);
        self.statements(depth - 1);
        self.integers.pop();
        let steps = if self.is_wild() {
            i64::MAX / 2..i64::MAX
        } else if is_rising {
            1..3
        } else {
            -2..0
        };
        let next = self.nudge(value, steps);
        self.b.store(counter, next);
        self.b.jump(header);
        self.b.block = exit;
    }
}
