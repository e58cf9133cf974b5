//! Finds the large values that cannot simply be read from where they came from.

use gust_ssa::{Block, Func, Op, OpFlags, Value};

/// For each value, whether it is a large one that needs a temporary: a load that is used after a
/// write or in another block, or anything that a phi takes. Empty if the function has no large values.
pub(super) fn find(func: &Func, order: &[Block]) -> Vec<bool> {
    if !func.insts.iter().any(|inst| matches!(inst.op, Op::Load | Op::Zero) && inst.ty.is_large()) {
        return Vec::new();
    }
    let mut needs_copy = vec![false; func.insts.len()];
    // Instructions with one epoch are in one block, with no write between them.
    let mut epochs = vec![0u32; func.insts.len()];
    let mut epoch = 0;
    for &block in order {
        epoch += 1;
        for &value in &func[block].insts {
            let op = func[value].op;
            for &arg in func.args(value).iter().filter(|&&arg| func[arg].ty.is_large()) {
                let whole = outermost(func, arg);
                let is_stale = func[whole].op == Op::Load && epochs[whole.index()] != epoch;
                needs_copy[whole.index()] |= is_stale || op == Op::Phi;
            }
            epochs[value.index()] = epoch;
            epoch += u32::from(op.is(OpFlags::WRITES));
        }
    }
    needs_copy
}

fn outermost(func: &Func, mut value: Value) -> Value {
    while func[value].op == Op::Part {
        value = func.arg(value, 0);
    }
    value
}
