//! Turns instructions into flows between locations.

use std::cell::OnceCell;

use gust_base::HashSet;
use gust_object::Sym;
use gust_ssa::{AllocFlags, Allocation, ArgEffects, CallFlags, CallInfo, Func, Op, OpFlags, Value};
use smallvec::{SmallVec, smallvec};

use super::graph::{Graph, Location, Source};
use super::summary::{Input, Sink, Summary};

const MAX_DECLARED_SIZE: u64 = 128 << 10;
const MAX_IMPLICIT_SIZE: u64 = 64 << 10;
const MAX_BOXED_SIZE: u64 = 1 << 10;

pub(super) fn build<'a>(func: &Func, summaries: &dyn Fn(Sym) -> Option<&'a Summary>) -> Graph {
    let mut flows = Flows {
        func,
        summaries,
        graph: Graph::new(),
        sources: vec![None; func.insts.len()],
        epochs: vec![0; func.insts.len()],
        epoch: 0,
        loop_depth: 0,
        call_results: SmallVec::new(),
        loop_phis: Vec::new(),
        passed_closures: OnceCell::new(),
    };
    for block in func.reverse_postorder() {
        flows.loop_depth = func[block].loop_depth;
        flows.epoch += 1;
        for &value in &func[block].insts {
            flows.sources[value.index()] = flows.visit(value);
            flows.epochs[value.index()] = flows.epoch;
            flows.epoch += u32::from(func[value].op.is(OpFlags::WRITES));
        }
    }
    for (phi, location) in std::mem::take(&mut flows.loop_phis) {
        func.args(phi).iter().for_each(|&arg| flows.flow(location, arg, 0));
    }
    flows.graph
}

/// The function whose summary matters to this instruction, if any does.
pub(super) fn summarised_callee(func: &Func, value: Value) -> Option<Sym> {
    let (callee, given) = match func[value].op {
        Op::Call if !has_known_effects(func, value) => (func[value].sym, func.args(value)),
        Op::CallClosure if func[func.arg(value, 0)].op == Op::MakeClosure => {
            (func[func.arg(value, 0)].sym, func.args(value))
        }
        Op::MakeClosure => (func[value].sym, func.args(value).get(1..)?),
        _ => return None,
    };
    let may_be_tracked = |&arg: &Value| {
        func[arg].ty.has_pointers() && !matches!(func[arg].op, Op::Const | Op::Addr | Op::Zero)
    };
    given.iter().any(may_be_tracked).then_some(callee)
}

fn has_known_effects(func: &Func, call: Value) -> bool {
    CallInfo::unpack(func[call].int).flags.contains(CallFlags::KNOWN_EFFECTS)
}

struct Flows<'f, 'a> {
    func: &'f Func,
    summaries: &'f dyn Fn(Sym) -> Option<&'a Summary>,
    graph: Graph,
    /// Where each value's pointers come from; `None` if they can only be static or in the heap.
    sources: Vec<Option<Source>>,
    /// Instructions with one epoch are in one block, with no write between them. 0 is "not yet seen".
    epochs: Vec<u32>,
    epoch: u32,
    loop_depth: u32,
    /// The sources of the results of the last call.
    call_results: SmallVec<[Option<Source>; 4]>,
    loop_phis: Vec<(Value, Location)>,
    /// The closures that are used other than by calling them here.
    passed_closures: OnceCell<HashSet<Value>>,
}

impl<'a> Flows<'_, 'a> {
    fn visit(&mut self, value: Value) -> Option<Source> {
        let (func, inst) = (self.func, &self.func[value]);
        let args = func.args(value);
        match inst.op {
            Op::Store | Op::AtomicStore => self.store(args[0], args[1]),
            Op::AtomicSwap | Op::AtomicCas => self.flow(Graph::HEAP, args[args.len() - 1], 0),
            Op::Escape => self.flow(Graph::HEAP, args[0], 0),
            Op::Return => self.return_values(args),
            Op::Call | Op::CallClosure | Op::CallInterface => {
                self.call(value);
                return None;
            }
            _ => {}
        }
        if !inst.ty.has_pointers() {
            return None;
        }
        match inst.op {
            Op::Param => Some(self.input(Input::Param(inst.int as u32))),
            Op::Capture => Some(self.input(Input::Capture(inst.int as u32))),
            Op::ArgAddr => Some(Source { derefs: -1, ..self.input(Input::Param(inst.int as u32)) })
                .filter(|_| (inst.int as usize) < func.params.len()),
            Op::Alloc => Some(self.variable(value)),
            Op::Box => {
                let address = self.allocate(value, func[args[0]].ty.size() > MAX_BOXED_SIZE);
                self.flow(address.location, args[0], 0);
                Some(address)
            }
            Op::MakeClosure => self.closure(value),
            Op::Load | Op::AtomicLoad | Op::AtomicSwap => Some(self.source(args[0])?.dereferenced(1)),
            Op::Result => self.call_results[inst.int as usize],
            Op::Phi if args.iter().any(|arg| self.epochs[arg.index()] == 0) => {
                let location = self.graph.add(None, Some(self.loop_depth.saturating_sub(1)));
                self.loop_phis.push((value, location));
                Some(Source { location, derefs: 0 })
            }
            _ => args.iter().fold(None, |merged, &arg| self.merge(merged, self.source(arg))),
        }
    }

    fn source(&self, value: Value) -> Option<Source> {
        self.sources[value.index()]
    }

    fn flow(&mut self, into: Location, value: Value, derefs: u8) {
        if let Some(source) = self.source(value) {
            self.graph.flow(into, source.dereferenced(derefs));
        }
    }

    fn merge(&mut self, first: Option<Source>, second: Option<Source>) -> Option<Source> {
        let (Some(first), Some(second)) = (first, second) else { return first.or(second) };
        if first == second {
            return Some(first);
        }
        let location = self.graph.add(None, None);
        self.graph.flow(location, first);
        self.graph.flow(location, second);
        Some(Source { location, derefs: 0 })
    }

    fn input(&mut self, input: Input) -> Source {
        Source { location: find_or_add(&mut self.graph, |graph| &mut graph.inputs, input), derefs: 0 }
    }

    fn sink(&mut self, sink: Sink) -> Location {
        find_or_add(&mut self.graph, |graph| &mut graph.sinks, sink)
    }

    fn variable(&mut self, alloc: Value) -> Source {
        let Allocation { ty, flags } = Allocation::unpack(self.func[alloc].int);
        let limit = if flags.contains(AllocFlags::DECLARED) { MAX_DECLARED_SIZE } else { MAX_IMPLICIT_SIZE };
        let can_move = self.func[alloc].sym != Sym::NONE || flags.contains(AllocFlags::OPTIONAL);
        self.allocate(alloc, can_move && ty.size() > limit)
    }

    fn allocate(&mut self, value: Value, is_too_large: bool) -> Source {
        let address = Source { location: self.graph.add(Some(value), Some(self.loop_depth)), derefs: -1 };
        if is_too_large {
            self.graph.flow(Graph::HEAP, address);
        }
        address
    }

    fn return_values(&mut self, results: &[Value]) {
        for (index, &result) in results.iter().enumerate() {
            if self.source(result).is_some() {
                let sink = self.sink(Sink::Result(index as u32));
                self.flow(sink, result, 0);
            }
        }
    }

    fn store(&mut self, address: Value, value: Value) {
        if self.source(value).is_some()
            && !self.comes_from_same_object(value, self.func.address_root(address), 8)
        {
            let target = self.pointee(address);
            self.flow(target, value, 0);
        }
    }

    /// What a store through `address` writes. Only a visible variable is certain; anything else may
    /// be in the heap.
    fn pointee(&mut self, address: Value) -> Location {
        let root = self.func.address_root(address);
        match (self.func[root].op, self.source(root)) {
            (Op::Alloc, Some(source)) => source.location,
            (Op::Capture, _) => self.sink(Sink::Captured(self.func[root].int as u32)),
            _ => Graph::HEAP,
        }
    }

    /// Whether all of `value`'s pointers were read from the object at `root`, as in `p.buf = p.buf[n:]`.
    /// Storing them back tells nothing new, since fields are not told apart.
    fn comes_from_same_object(&self, value: Value, root: Value, fuel: u32) -> bool {
        let func = self.func;
        match func[value].op {
            _ if self.source(value).is_none() => true,
            Op::Load => self.is_same_pointer(func.address_root(func.arg(value, 0)), root, fuel),
            Op::Make | Op::Part | Op::Offset | Op::PtrAdd | Op::Select if fuel > 0 => {
                func.args(value).iter().all(|&arg| self.comes_from_same_object(arg, root, fuel - 1))
            }
            _ => false,
        }
    }

    fn is_same_pointer(&self, first: Value, second: Value, fuel: u32) -> bool {
        let (a, b) = (&self.func[first], &self.func[second]);
        let is_repeatable = match a.op {
            Op::Load => self.epochs[first.index()] == self.epochs[second.index()],
            op => matches!(op, Op::Offset | Op::Part | Op::Capture),
        };
        let mut operands = self.func.args(first).iter().zip(self.func.args(second));
        first == second
            || (fuel > 0
                && is_repeatable
                && (a.op, a.int, a.ty) == (b.op, b.int, b.ty)
                && operands.all(|(&first, &second)| self.is_same_pointer(first, second, fuel - 1)))
    }

    fn summary_for(&self, value: Value) -> Option<&'a Summary> {
        summarised_callee(self.func, value).and_then(self.summaries)
    }

    /// The closure's body acts on its captures whenever it runs, so its leaks apply where it is made.
    fn closure(&mut self, closure: Value) -> Option<Source> {
        let (&record, captures) = self.func.args(closure).split_first()?;
        let summary = self.summary_for(closure);
        let holder = if summary.is_some() { self.pointee(record) } else { Graph::HEAP };
        captures.iter().for_each(|&capture| self.flow(holder, capture, 0));
        for leak in summary.iter().flat_map(|summary| &summary.leaks) {
            let Input::Capture(index) = leak.input else { continue };
            let target = match leak.sink {
                Sink::Captured(variable) => self.pointee(captures[variable as usize]),
                Sink::Result(_) if self.is_only_called(closure) => continue,
                Sink::Heap | Sink::Result(_) => Graph::HEAP,
            };
            self.flow(target, captures[index as usize], leak.derefs);
        }
        self.source(record)
    }

    /// Whether every call of the closure is in sight, so that its results can be followed.
    fn is_only_called(&self, closure: Value) -> bool {
        let func = self.func;
        let passed = |&user: &Value| &func.args(user)[usize::from(func[user].op == Op::CallClosure)..];
        let find = || {
            let operands = func.blocks.iter().flat_map(|block| &block.insts).flat_map(passed).copied();
            operands.filter(|&operand| func[operand].op == Op::MakeClosure).collect()
        };
        !self.passed_closures.get_or_init(find).contains(&closure)
    }

    fn call(&mut self, call: Value) {
        let func = self.func;
        self.call_results = smallvec![None; func[call].ty.fields().len()];
        let args = &func.args(call)[usize::from(func[call].op != Op::Call)..];
        if has_known_effects(func, call) {
            return self.apply_effects(CallInfo::unpack(func[call].int), args);
        }
        let Some(summary) = self.summary_for(call) else {
            return args.iter().for_each(|&arg| self.flow(Graph::HEAP, arg, 0));
        };
        for leak in &summary.leaks {
            let given = match (leak.input, leak.sink) {
                (Input::Param(index), _) => args.get(index as usize),
                (Input::Capture(index), Sink::Result(_)) => {
                    func.args(func.arg(call, 0)).get(1 + index as usize)
                }
                (Input::Capture(_), _) => None,
            };
            let Some(&arg) = given else { continue };
            match leak.sink {
                Sink::Result(result) => self.flow_to_result(result as usize, arg, leak.derefs),
                Sink::Heap | Sink::Captured(_) => self.flow(Graph::HEAP, arg, leak.derefs),
            }
        }
    }

    fn apply_effects(&mut self, info: CallInfo, args: &[Value]) {
        for (index, &arg) in args.iter().enumerate() {
            let effects = info.effects(index);
            let derefs_of = |itself, contents| {
                if effects.contains(itself) { Some(0) } else { effects.contains(contents).then_some(1) }
            };
            if let Some(derefs) = derefs_of(ArgEffects::ESCAPES, ArgEffects::CONTENTS_ESCAPE) {
                self.flow(Graph::HEAP, arg, derefs);
            }
            if let Some(derefs) = derefs_of(ArgEffects::TO_RESULT, ArgEffects::CONTENTS_TO_RESULT) {
                (0..self.call_results.len()).for_each(|result| self.flow_to_result(result, arg, derefs));
            }
        }
    }

    fn flow_to_result(&mut self, result: usize, arg: Value, derefs: u8) {
        let source = self.source(arg).map(|source| source.dereferenced(derefs));
        if let Some(&known) = self.call_results.get(result) {
            self.call_results[result] = self.merge(known, source);
        }
    }
}

fn find_or_add<K: Copy + PartialEq>(
    graph: &mut Graph,
    list: fn(&mut Graph) -> &mut Vec<(K, Location)>,
    key: K,
) -> Location {
    if let Some(&(_, location)) = list(graph).iter().find(|(known, _)| *known == key) {
        return location;
    }
    let location = graph.add(None, None);
    list(graph).push((key, location));
    location
}
