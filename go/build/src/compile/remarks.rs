//! Messages about what was inlined into a function, and what it allocates on the heap.

use gust_base::{Diagnostic, Name};
use gust_object::{LinkName, Sym};
use gust_opt::escape::Escapes;
use gust_ssa::{AllocFlags, Allocation, Func, FuncFlags, Line, Op, Value};

use super::error_at;

/// An error for each variable or closure that would move to the heap in the runtime.
pub(super) fn forbidden_allocations(
    func: &Func,
    escapes: &Escapes,
    name_of: &dyn Fn(Sym) -> Name,
) -> Vec<Diagnostic> {
    let closure = |alloc| {
        let values = func.blocks.iter().flat_map(|block| &block.insts).copied();
        let mut closures = values.filter(|&value| func[value].op == Op::MakeClosure);
        let closure = closures.find(|&closure| func.args(closure).first() == Some(&alloc))?;
        Some(format!("heap-allocated closure {}", local_name(name_of(func[closure].sym).into())))
    };
    let report = |alloc: Value| {
        let what = closure(alloc)
            .unwrap_or_else(|| format!("{} escapes to heap", variable(func, alloc).unwrap_or("a temporary")));
        error_at(func, func[alloc].line, format!("{what}, not allowed in runtime"))
    };
    escapes.forbidden(func).map(report).collect()
}

/// A function's link name without its package.
pub(crate) fn local_name(name: LinkName) -> &'static str {
    let text = name.as_str();
    let last_element = text[..text.find(['[', '(']).unwrap_or(text.len())].rfind('/').unwrap_or(0);
    text[last_element..].split_once('.').map_or(text, |(_, local)| local)
}

/// What Go's compiler calls `callee` when it speaks of `caller`.
fn name_within(caller: Name, callee: Name) -> &'static str {
    let package = |name: Name| &name.as_str()[..name.as_str().len() - local_name(name.into()).len()];
    let is_own = package(caller) == package(callee);
    let start =
        if is_own { package(callee).len() } else { package(callee).rfind('/').map_or(0, |slash| slash + 1) };
    &callee.as_str()[start..]
}

fn variable(func: &Func, alloc: Value) -> Option<&'static str> {
    func.named.iter().find(|named| named.alloc == alloc).map(|named| named.name.as_str())
}

/// What `-gcflags=-m` prints.
pub(super) fn decisions(func: &Func, escapes: &Escapes, is_inlinable: bool) -> Vec<Diagnostic> {
    if func.flags.contains(FuncFlags::WRAPPER) {
        return Vec::new();
    }
    let own = is_inlinable.then(|| (func.start(), format!("can inline {}", local_name(func.name.into()))));
    let inlined = (func.inlined.iter())
        .map(|callee| (callee.call, format!("inlining call to {}", name_within(func.name, callee.name))));
    let values = func.blocks.iter().flat_map(|block| &block.insts).copied();
    let allocations = values
        .filter(|&value| escapes.needs_heap(value))
        .filter_map(|value| Some((func[value].line, allocation(func, value)?)));
    own.into_iter()
        .chain(inlined)
        .chain(allocations)
        .map(|(line, text)| error_at(func, own_line(func, line), text))
        .collect()
}

fn allocation(func: &Func, value: Value) -> Option<String> {
    if func[value].op == Op::Box {
        return Some("value converted to an interface escapes to heap".into());
    }
    let Allocation { ty, flags } = Allocation::unpack(func[value].int);
    let size = ty.size();
    let text = match variable(func, value) {
        Some(name) => format!("moved to heap: {name}"),
        None => format!("object of {size} bytes escapes to heap"),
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
