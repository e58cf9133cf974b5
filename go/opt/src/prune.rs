//! Removes what has no effect and no use, along with copies and the phis that merge just one value.

use gust_ssa::{AllocFlags, Allocation, Func, Op, OpFlags, Value};

use crate::flow::only_argument;

/// Phis can become trivial through others, around nested loops; a few rounds get nearly all.
const PHI_ROUNDS: usize = 4;

/// The operations that a function has, which tell the passes that have nothing to do.
#[derive(Clone, Copy)]
pub struct Contents([bool; Op::ALL.len()]);

impl Contents {
    pub const NONE: Self = Self([false; Op::ALL.len()]);

    /// Whether the function has any of `ops`.
    pub fn has(&self, ops: &[Op]) -> bool {
        ops.iter().any(|&op| self.0[op as usize])
    }
}

/// Prunes a function all of whose blocks are reachable or removed.
pub fn prune(func: &mut Func) -> Contents {
    remove_trivial_phis(func);
    let is_live = mark(func);
    let mut contents = Contents::NONE;
    for block in &mut func.blocks {
        // Whether an instruction is live is hard to predict, so this does not branch on it.
        let mut kept = 0;
        for position in 0..block.insts.len() {
            let value = block.insts[position];
            block.insts[kept] = value;
            kept += usize::from(is_live[value.index()]);
            contents.0[func.insts[value.index()].op as usize] |= is_live[value.index()];
        }
        block.insts.truncate(kept);
    }
    contents
}

fn remove_trivial_phis(func: &mut Func) {
    let leading = |value: &&Value| matches!(func[**value].op, Op::Phi | Op::Copy | Op::Nop | Op::Const);
    let mut phis: Vec<_> =
        func.blocks.iter().flat_map(|block| block.insts.iter().take_while(leading)).copied().collect();
    phis.retain(|&value| func[value].op == Op::Phi);
    for _ in 0..PHI_ROUNDS {
        let count = phis.len();
        phis.retain(|&phi| {
            func.forward_args(phi);
            only_argument(func, phi).map(|only| func.replace(phi, only)).is_none()
        });
        if phis.len() == count {
            break;
        }
    }
}

/// Going backwards, most uses come before their definitions, and need no work list.
fn mark(func: &mut Func) -> Vec<bool> {
    let mut is_live = vec![false; func.insts.len()];
    let mut is_passed = vec![false; func.insts.len()];
    let mut pending = Vec::new();
    for block in func.block_ids().rev() {
        for position in (0..func[block].insts.len()).rev() {
            let mut value = func[block].insts[position];
            is_passed[value.index()] = true;
            if !is_live[value.index()] && !must_stay(func, value) {
                continue;
            }
            is_live[value.index()] = true;
            loop {
                func.forward_args(value);
                for &arg in func.args(value) {
                    if !std::mem::replace(&mut is_live[arg.index()], true) && is_passed[arg.index()] {
                        pending.push(arg);
                    }
                }
                let Some(next) = pending.pop() else { break };
                value = next;
            }
        }
    }
    is_live
}

#[inline]
fn must_stay(func: &Func, value: Value) -> bool {
    let inst = &func[value];
    inst.op.is(OpFlags::EFFECT)
        || inst.op == Op::Alloc && Allocation::unpack(inst.int).flags.contains(AllocFlags::PINNED)
}
