//! Runs a generated function one instruction at a time. An address is an index into one array, which
//! holds the heap, the global and the slots.

use gust_ssa::{Block, Bounds, Func, Op, Ty, Value};

use crate::evaluate::{evaluate, value_of};
use crate::{GLOBAL, HEAP_SIZE, Outcome, call_result, initial_heap};

const SLOT_SIZE: usize = 512;

struct Interpreter<'a> {
    func: &'a Func,
    values: Vec<i64>,
    /// The results of the last call or wide operation.
    results: [i64; 3],
    outcome: Outcome,
}

pub fn run(func: &Func, inputs: [i64; 3]) -> Outcome {
    let mut heap = initial_heap();
    heap.extend(GLOBAL);
    heap.resize(HEAP_SIZE + SLOT_SIZE * (func.slots.len() + 1), 0);
    let outcome = Outcome { events: Vec::new(), heap };
    let mut this = Interpreter { func, values: vec![0; func.insts.len()], results: inputs, outcome };
    let mut block = Block::ENTRY;
    while func[block].insts.iter().all(|&value| this.step(value)) {
        let end = func.terminator(block);
        let choice = func.args(end).first().map_or(1, |arg| this.values[arg.index()]) as usize;
        let index = if func[end].op == Op::Switch {
            func.jump_tables[func[end].int as usize][choice] as usize
        } else {
            1 - choice
        };
        let (edge, next) = (func.pred_index(func[block].succs[index], block), func[block].succs[index]);
        let old = this.values.clone();
        for &phi in func[next].insts.iter().take_while(|&&value| func[value].op == Op::Phi) {
            this.values[phi.index()] = old[func.arg(phi, edge).index()];
        }
        block = next;
    }
    this.outcome.heap.truncate(HEAP_SIZE);
    this.outcome
}

impl Interpreter<'_> {
    fn load(&self, ty: Ty, address: i64) -> i64 {
        let mut bytes = [0; 8];
        bytes[..ty.size() as usize]
            .copy_from_slice(&self.outcome.heap[address as usize..][..ty.size() as usize]);
        if ty.is_float() { i64::from_le_bytes(bytes) } else { ty.wrap(i64::from_le_bytes(bytes)) }
    }

    /// Executes one instruction, and says whether the function goes on.
    fn step(&mut self, value: Value) -> bool {
        use Op::*;
        let (func, inst) = (self.func, self.func[value]);
        let args: Vec<_> = func.args(value).iter().map(|arg| self.values[arg.index()]).collect();
        let wide = |index: usize| u128::from(args[index] as u64);
        let halves = |number: u128| [number as i64, (number >> 64) as i64 & 1, 0];
        match inst.op {
            Phi | Jump | If | Switch | SlotDef | CheckNil => {}
            CheckBounds if wide(0) + u128::from(Bounds::unpack(inst.int).is_strict()) <= wide(1) => {}
            Call | Return | CheckBounds => {
                self.results = [0, 1, 2].map(|index| call_result(self.outcome.events.len(), index));
                self.outcome.events.push((inst.line.number, args));
                return inst.op == Call;
            }
            Clear => self.outcome.heap[args[0] as usize..][..inst.int as usize].fill(0),
            Move => self
                .outcome
                .heap
                .copy_within(args[1] as usize..(args[1] + inst.int) as usize, args[0] as usize),
            AddCarry => self.results = halves(wide(0) + wide(1) + wide(2)),
            SubBorrow => self.results = halves(wide(0).wrapping_sub(wide(1) + wide(2))),
            MulWide => self.results = [((wide(0) * wide(1)) >> 64) as i64, (wide(0) * wide(1)) as i64, 0],
            DivWide => {
                self.results = [
                    ((wide(0) << 64 | wide(1)) / wide(2)) as i64,
                    ((wide(0) << 64 | wide(1)) % wide(2)) as i64,
                    0,
                ]
            }
            Store | StoreBarrier | AtomicStore | AtomicSwap | AtomicAdd | AtomicAnd | AtomicOr
            | AtomicCas => {
                self.values[value.index()] = self.update(inst.op, func[func.arg(value, 1)].ty, &args);
            }
            _ => self.values[value.index()] = self.compute(value, &args),
        }
        true
    }

    fn update(&mut self, op: Op, ty: Ty, args: &[i64]) -> i64 {
        let old = self.load(ty, args[0]);
        let new = match op {
            Op::AtomicAdd => old.wrapping_add(args[1]),
            Op::AtomicAnd => old & args[1],
            Op::AtomicOr => old | args[1],
            Op::AtomicCas if old == args[1] => args[2],
            Op::AtomicCas => old,
            _ => args[1],
        };
        let size = ty.size() as usize;
        self.outcome.heap[args[0] as usize..][..size].copy_from_slice(&new.to_le_bytes()[..size]);
        if op == Op::AtomicCas { (old == args[1]).into() } else { old }
    }

    fn compute(&self, value: Value, args: &[i64]) -> i64 {
        let gust_ssa::Inst { op, ty, int, .. } = self.func[value];
        let bits_where = |test: &dyn Fn(i8) -> bool| {
            args[0].to_be_bytes().iter().fold(0, |bits, &byte| bits << 1 | i64::from(test(byte as i8)))
        };
        let single = |index: usize| f32::from_bits(args[index] as u32);
        let double = |index: usize| {
            if ty == Ty::F32 { single(index).into() } else { f64::from_bits(args[index] as u64) }
        };
        match op {
            Op::Param if ty == Ty::PTR => 0,
            Op::Param | Op::Result => self.results[int as usize],
            Op::Addr => HEAP_SIZE as i64 + int,
            Op::SlotAddr => (HEAP_SIZE + SLOT_SIZE * (int as usize + 1)) as i64,
            Op::Load | Op::AtomicLoad => self.load(ty, args[0]),
            Op::MatchBytes => bits_where(&|byte| i64::from(byte) == args[1]),
            Op::ByteSigns => bits_where(&|byte| byte < 0),
            Op::FMulAdd if ty == Ty::F32 => {
                canonical(ty, single(0).mul_add(single(1), single(2)).to_bits().into())
            }
            Op::FMulAdd => canonical(ty, double(0).mul_add(double(1), double(2)).to_bits() as i64),
            Op::FRound => {
                let rounded =
                    [f64::round_ties_even, f64::floor, f64::ceil, f64::trunc][int as usize](double(0));
                canonical(
                    ty,
                    if ty == Ty::F32 { (rounded as f32).to_bits().into() } else { rounded.to_bits() as i64 },
                )
            }
            _ => evaluate(self.func, value, args).expect("the generator avoids what is undefined"),
        }
    }
}

/// The value of type `ty` in the low bits of a register, with one NaN standing for all.
pub fn canonical(ty: Ty, bits: i64) -> i64 {
    value_of(ty, if ty == Ty::F32 { i64::from(bits as u32) } else { bits })
}
