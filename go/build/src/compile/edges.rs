//! Counts the branches that a function takes, to guide the fuzzer.
//!
//! Each branch target increments one byte of a table that the linker provides, chosen by a hash of the
//! function's name and the block. Two targets may share a byte, which only blunts the guidance; in
//! return, the code does not depend on what else is in the program.

use gust_base::Name;
use gust_cache::Key;
use gust_link::{FUZZ_COUNTER_COUNT, FUZZ_COUNTERS};
use gust_object::Sym;
use gust_ssa::{Block, Func, Op, Ty};

pub(super) fn count_edges(func: &mut Func) {
    let table = Sym::data(Name::new(FUZZ_COUNTERS));
    let first_counter = Key::of(func.name.as_bytes()).short() % FUZZ_COUNTER_COUNT;
    let branches = |block: &Block| {
        func[*block].insts.last().is_some_and(|&last| matches!(func[last].op, Op::If | Op::Switch))
    };
    let targets: Vec<_> = func.block_ids().filter(|&block| func[block].preds.iter().any(branches)).collect();
    for (block, counter) in targets.into_iter().zip(first_counter..) {
        let Some(position) = func[block].insts.iter().position(|&value| func[value].op != Op::Phi) else {
            continue;
        };
        let line = func[func[block].insts[position]].line;
        let address = func.create(Op::Addr, Ty::PTR, (counter % FUZZ_COUNTER_COUNT) as i64, table, &[], line);
        let count = func.create(Op::Load, Ty::I8, 0, Sym::NONE, &[address], line);
        let one = func.create(Op::Const, Ty::I8, 1, Sym::NONE, &[], line);
        let sum = func.create(Op::Add, Ty::I8, 0, Sym::NONE, &[count, one], line);
        let store = func.create(Op::Store, Ty::VOID, 0, Sym::NONE, &[address, sum], line);
        func[block].insts.splice(position..position, [address, count, one, sum, store]);
    }
}
