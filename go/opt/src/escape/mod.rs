//! Escape analysis: decides which variables can live in the frame.
//!
//! A function becomes a graph of locations, whose edges say "this holds the value of that, behind so
//! many dereferences" (-1 for its address). Fields and the order of assignments are ignored. A variable
//! escapes if its address can reach the heap, a result, or a variable declared outside its loop.
//!
//! A call is understood through the callee's [`Summary`]. For functions that call each other, start
//! from empty summaries and repeat until none changes: the least solution is the same in any order.
//!
//! The input is high SSA without copies or unreachable blocks, in which nothing has yet looked through
//! a conversion to `uintptr`. The cost is linear in its size, times the number of results.

mod flows;
mod graph;
mod summary;

use gust_object::Sym;
use gust_ssa::{AllocFlags, Allocation, Func, FuncFlags, Op, Value};

pub use summary::Summary;

/// The outcome for one function.
#[derive(Clone, Debug, Default)]
pub struct Escapes {
    pub summary: Summary,
    /// The `Alloc` and `Box` instructions that need the heap, in ascending order.
    heap: Vec<Value>,
}

/// Analyses `func`. `summaries` gives `None` for a function of which nothing is known.
pub fn analyze<'a>(func: &Func, summaries: &dyn Fn(Sym) -> Option<&'a Summary>) -> Escapes {
    let (summary, mut heap) = flows::build(func, summaries).solve();
    heap.sort_unstable();
    heap.dedup();
    Escapes { summary, heap }
}

/// The functions whose summaries [`analyze`] can ask for, with repeats.
pub fn dependencies(func: &Func) -> impl Iterator<Item = Sym> {
    let values = func.blocks.iter().flat_map(|block| &block.insts);
    values.filter_map(|&value| flows::summarised_callee(func, value))
}

impl Escapes {
    /// Whether this `Alloc` or `Box` needs the heap.
    pub fn needs_heap(&self, value: Value) -> bool {
        self.heap.binary_search(&value).is_ok()
    }

    /// The variables and closures of the runtime that would move to the heap, which they may not.
    pub fn forbidden(&self, func: &Func) -> impl Iterator<Item = Value> {
        let permitted = AllocFlags::MAY_ESCAPE | AllocFlags::OPTIONAL;
        let is_forbidden = move |&value: &Value| {
            let allocation = Allocation::unpack(func[value].int);
            func[value].op == Op::Alloc && !allocation.flags.intersects(permitted) && allocation.ty.size() > 0
        };
        self.heap.iter().copied().filter(|_| func.flags.contains(FuncFlags::RUNTIME)).filter(is_forbidden)
    }
}
