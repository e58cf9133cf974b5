//! Runs a generated function and records what the outside world could see.

use gust_ssa::{Block, Bounds, Func, Op, Ty, Value};

use super::evaluate::evaluate;

/// Addresses below this are the heap; the function gets two overlapping pointers into it.
const HEAP_END: usize = 256;
const SLOT_SIZE: usize = 128;

/// One thing that is visible from outside: an instruction's line, some values, and the heap.
pub type Event = (u32, Vec<i64>, Vec<u8>);

struct Machine<'a> {
    func: &'a Func,
    values: Vec<i64>,
    memory: Vec<u8>,
    events: Vec<Event>,
}

/// The calls and the final return or panic, or `None` if it takes more than `fuel` steps.
pub fn run(func: &Func, inputs: [i64; 3], mut fuel: usize) -> Option<Vec<Event>> {
    let memory = (0..HEAP_END + SLOT_SIZE * func.slots.len()).map(|index| (index * 37 % 11) as u8).collect();
    let mut machine = Machine { func, values: vec![0; func.insts.len()], memory, events: Vec::new() };
    let params = [inputs[0], inputs[1], inputs[2], 64, 64 + 8 * (inputs[2] & 3)];
    let mut block = Block::ENTRY;
    loop {
        fuel = fuel.checked_sub(func[block].insts.len())?;
        for &value in &func[block].insts {
            if func[value].op == Op::Param {
                machine.values[value.index()] = params[func[value].int as usize];
            } else if !machine.step(value) {
                return Some(machine.events);
            }
        }
        block = machine.leave(block);
    }
}

impl Machine<'_> {
    fn args(&self, value: Value) -> Vec<i64> {
        self.func.args(value).iter().map(|arg| self.values[arg.index()]).collect()
    }

    /// Says whether the function goes on.
    fn step(&mut self, value: Value) -> bool {
        let gust_ssa::Inst { op, ty, int, .. } = self.func[value];
        let args = self.args(value);
        let at = |size: u64| args[0] as usize..args[0] as usize + size as usize;
        let mut passes = true;
        match op {
            Op::Phi | Op::Jump | Op::If | Op::Nop => {}
            Op::SlotAddr => self.values[value.index()] = (HEAP_END + SLOT_SIZE * int as usize) as i64,
            Op::SlotDef => self.memory[HEAP_END + SLOT_SIZE * int as usize..][..SLOT_SIZE].fill(0xdd),
            Op::Load => {
                let bytes = &self.memory[at(ty.size())];
                self.values[value.index()] =
                    ty.wrap(bytes.iter().rfold(0, |word, &byte| word << 8 | i64::from(byte)));
            }
            Op::Store | Op::StoreBarrier => {
                let size = self.func[self.func.arg(value, 1)].ty.size();
                self.memory[at(size)].copy_from_slice(&args[1].to_le_bytes()[..size as usize]);
            }
            Op::Clear => self.memory[at(int as u64)].fill(0),
            Op::Move => self.memory.copy_within(args[1] as usize..(args[1] + int) as usize, args[0] as usize),
            Op::Call => self.call(value, args),
            Op::CheckBounds => {
                passes = u128::from(args[0] as u64) + u128::from(Bounds::unpack(int).is_strict())
                    <= args[1] as u128
            }
            Op::CheckNil | Op::CheckDivide => passes = args[0] != 0,
            Op::CheckShift => passes = args[0] >= 0,
            Op::Return => {
                self.record(value, args);
                return false;
            }
            _ => self.values[value.index()] = evaluate(self.func, value, &args).expect("checks guard it"),
        }
        if !passes {
            self.record(value, Vec::new());
        }
        passes
    }

    /// The callee reads and changes the heap and what its pointer arguments point at.
    fn call(&mut self, call: Value, mut args: Vec<i64>) {
        for (arg, &value) in args.iter_mut().zip(self.func.args(call)) {
            if self.func[value].ty == Ty::PTR {
                let word = &mut self.memory[*arg as usize..][..8];
                *arg = i64::from_le_bytes(word.try_into().unwrap());
                word[0] ^= 5;
            }
        }
        self.record(call, args);
        self.memory[..HEAP_END].iter_mut().step_by(4).for_each(|byte| *byte ^= 1);
    }

    fn record(&mut self, value: Value, values: Vec<i64>) {
        self.events.push((self.func[value].line.number, values, self.memory[..HEAP_END].to_vec()));
    }

    fn leave(&mut self, block: Block) -> Block {
        let func = self.func;
        let next = func[block].succs[usize::from(self.args(func.terminator(block)) == [0])];
        let index = func.pred_index(next, block);
        let phis = func[next].insts.iter().filter(|&&value| func[value].op == Op::Phi);
        let incoming: Vec<_> = phis.map(|&phi| (phi, self.values[func.arg(phi, index).index()])).collect();
        incoming.into_iter().for_each(|(phi, value)| self.values[phi.index()] = value);
        next
    }
}
