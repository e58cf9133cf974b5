//! What the race detector is told.
//!
//! Lowering reports each access to memory as it emits it, before anything can be optimized away. Whether
//! those reports stay, and whether the frame is reported, depends on the function that they end up in.

use gust_abi::packages::is_runtime;
use gust_ssa::{Block, Func, FuncFlags, Op, OpFlags, Ty, Value};

use crate::routines::{Routine, remove_calls};

/// Whether the race detector watches the code of the package with this path.
pub(crate) fn watches_package(path: &str) -> bool {
    let reports_by_itself = matches!(path, "sync" | "sync/atomic" | "internal/sync");
    !reports_by_itself
        && !path.starts_with("runtime/race")
        && (!is_runtime(path) || path == "internal/bytealg")
}

/// Completes a function of a program that is built with `-race`, once its calls have been inlined.
pub fn finish_race_instrumentation(func: &mut Func) {
    let has_calls =
        func.blocks.iter().flat_map(|block| &block.insts).any(|&value| func[value].op.is(OpFlags::CALL));
    if !func.flags.contains(FuncFlags::NO_RACE) {
        if has_calls {
            report_frame(func);
        }
        return;
    }
    let reports = [Routine::RaceRead, Routine::RaceWrite, Routine::RaceReadRange, Routine::RaceWriteRange];
    remove_calls(func, reports);
}

/// Keeps the detector's own call stack in step with the function.
fn report_frame(func: &mut Func) {
    let call = |func: &mut Func, routine: Routine, args: &[Value], line| {
        let declaration = routine.declaration();
        func.create(Op::Call, Ty::VOID, declaration.info.pack(), declaration.sym, args, line)
    };
    let caller = func.create(Op::CallerPc, Ty::I64, 0, gust_object::Sym::NONE, &[], func.start());
    let enter = call(func, Routine::RaceEnter, &[caller], func.start());
    let needs_frame = |&value: &Value| {
        let inst = &func[value];
        inst.op.is(OpFlags::CALL | OpFlags::PANICS | OpFlags::TERMINATOR)
    };
    let position = func[Block::ENTRY].insts.iter().position(needs_frame).expect("a block has a terminator");
    func[Block::ENTRY].insts.splice(position..position, [caller, enter]);
    for block in func.block_ids() {
        if let Some(&last) = func[block].insts.last().filter(|&&last| func[last].op == Op::Return) {
            let exit = call(func, Routine::RaceExit, &[], func[last].line);
            let position = func[block].insts.len() - 1;
            func[block].insts.insert(position, exit);
        }
    }
}
