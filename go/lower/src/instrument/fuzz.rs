//! The counters that guide `gust test -fuzz`.
//!
//! Each outcome of a branch has a byte in one table, at a place that follows from the function's name.
//! Two may share a byte, which costs the fuzzer a little insight but lets functions compile separately.

use gust_abi::limits::FUZZ_COUNTERS;
use gust_abi::packages::is_runtime;
use gust_base::name;
use gust_object::Sym;
use gust_ssa::{Block, Func, Op, Ty};
use gust_symbols::Item;
use gust_types::ObjId;

/// Whether the package with this path has counters. Those that run the fuzzer itself would only add noise.
pub(crate) fn counts_package(path: &str) -> bool {
    const QUIET: [&str; 10] = [
        "context",
        "internal/fuzz",
        "internal/godebug",
        "internal/sync",
        "reflect",
        "sync",
        "sync/atomic",
        "syscall",
        "testing",
        "time",
    ];
    !is_runtime(path) && !path.starts_with("runtime/") && !QUIET.contains(&path)
}

/// For the two variables by which the fuzzer finds the table, the offsets in it that they stand for.
pub(crate) fn table_bound(variable: ObjId, is_fuzzing: bool) -> Option<u64> {
    let offset = match variable.name() {
        name if name == name!("_counters") => 0,
        name if name == name!("_ecounters") => FUZZ_COUNTERS * u64::from(is_fuzzing),
        _ => return None,
    };
    (variable.package()?.path() == name!("internal/fuzz")).then_some(offset)
}

pub(super) fn count_branches(func: &mut Func) {
    let first =
        func.name.as_bytes().iter().fold(0u64, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    let table = Item::FuzzCounters(FUZZ_COUNTERS).sym();
    for block in func.block_ids() {
        let follows_choice = |&pred: &Block| matches!(func[func.terminator(pred)].op, Op::If | Op::Switch);
        if !func[block].preds.iter().any(follows_choice) {
            continue;
        }
        let position = func[block].insts.iter().take_while(|&&value| func[value].op == Op::Phi).count();
        let line = func[func[block].insts[position]].line;
        let offset = first.wrapping_add(block.index() as u64) % FUZZ_COUNTERS;
        let counter = func.create(Op::Addr, Ty::PTR, offset as i64, table, &[], line);
        let mut make = |op, ty, int, args: &[_]| func.create(op, ty, int, Sym::NONE, args, line);
        // A count stops at its greatest value, since zero would mean that the branch was never taken.
        let (count, most) = (make(Op::Load, Ty::I8, 0, &[counter]), make(Op::Const, Ty::I8, -1, &[]));
        let step = make(Op::Ne, Ty::I8, 0, &[count, most]);
        let next = make(Op::Add, Ty::I8, 0, &[count, step]);
        let store = make(Op::Store, Ty::VOID, 0, &[counter, next]);
        func[block].insts.splice(position..position, [counter, count, most, step, next, store]);
    }
}
