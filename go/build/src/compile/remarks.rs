//! `-gcflags=-m`: what was inlined into a function, and what it allocates on the heap.

use gust_base::Diagnostic;
use gust_opt::escape::Escapes;
use gust_ssa::{AllocFlags, Allocation, Func, FuncFlags, Line, Op, Value};

use super::error_at;

pub(super) fn decisions(func: &Func, escapes: &Escapes) -> Vec<Diagnostic> {
    if func.flags.contains(FuncFlags::WRAPPER) {
        return Vec::new();
    }
    let inlined =
        func.inlined.iter().map(|callee| (callee.call, format!("inlining call to {}", callee.name)));
    let values = func.blocks.iter().flat_map(|block| &block.insts).copied();
    let allocations = values
        .filter(|&value| escapes.needs_heap(value))
        .filter_map(|value| Some((func[value].line, allocation(func, value)?)));
    inlined.chain(allocations).map(|(line, text)| error_at(func, own_line(func, line), text)).collect()
}

fn allocation(func: &Func, value: Value) -> Option<String> {
    if func[value].op == Op::Box {
        return Some("value converted to an interface escapes to heap".into());
    }
    let Allocation { ty, flags } = Allocation::unpack(func[value].int);
    let size = ty.size();
    let text = match flags.contains(AllocFlags::DECLARED) {
        true => format!("moved to heap: variable of {size} bytes"),
        false => format!("object of {size} bytes escapes to heap"),
    };
    (size > 0 && !flags.contains(AllocFlags::OPTIONAL)).then_some(text)
}

/// The line of the function's own source that `line` was inlined at.
fn own_line(func: &Func, mut line: Line) -> Line {
    while let Some(inlined) = func[line.site].inlined {
        line = func.inlined[inlined.index()].call;
    }
    line
}
