//! `defer` and `go`.
//!
//! A function with few defers, none in a loop, *open-codes* them: each closure goes in a slot of the frame
//! and sets a bit, and each `return` makes the calls itself. The runtime reads the bits and slots only
//! during a panic. Any other function hands its closures to the runtime.

use gust_abi::limits::WORD;
use gust_base::name;
use gust_object::Sym;
use gust_ssa::{AllocFlags, Op, Ty, Value};
use gust_syntax::{Node, NodeId};
use gust_types::{LocalId, TypeId};

use super::Walker;
use super::function::ClosureKind;
use crate::emit::{Callee, EVEN, MAX_IMPLICIT_BYTES, Place, Values};
use crate::layout::layout;
use crate::routines::Routine;

/// There is a bit for each open-coded defer in one byte.
const MAX_OPEN_DEFERS: usize = 8;
/// Open coding repeats each call at each return.
const MAX_OPEN_CALLS: usize = 15;

/// How a function defers.
#[derive(Default)]
pub(super) struct Defers {
    strategy: Strategy,
    /// For each result, a pinned variable, and whether that holds its address rather than itself.
    results: Vec<(Value, bool)>,
    /// What lets the body of a loop over a function defer on this function's behalf.
    token: Option<LocalId>,
}

#[derive(Default)]
enum Strategy {
    #[default]
    None,
    Runtime,
    /// `certain` has an entry for each defer so far: its closure, if every later return comes after it.
    Open {
        bits: Value,
        slots: Value,
        certain: Vec<Option<Value>>,
    },
}

impl Defers {
    pub fn are_present(&self) -> bool {
        !matches!(self.strategy, Strategy::None)
    }
}

/// What the statements of a function, without those of its literals, hold.
#[derive(Default)]
struct Census {
    defers: usize,
    returns: usize,
    may_repeat: bool,
}

impl Walker<'_> {
    fn census(&self, root: NodeId) -> Census {
        let (mut census, mut pending) = (Census::default(), vec![(root, false)]);
        let mut has_goto_loop = false;
        while let Some((node, in_loop)) = pending.pop() {
            match self.file[node] {
                Node::Defer(_) => {
                    census.defers += 1;
                    census.may_repeat |= in_loop;
                }
                Node::Return(_) => census.returns += 1,
                Node::If { cond, then, otherwise, .. } => {
                    let truth = self.static_truth(cond);
                    let branches = [
                        Some(then).filter(|_| truth != Some(false)),
                        otherwise.filter(|_| truth != Some(true)),
                    ];
                    pending.extend(branches.into_iter().flatten().map(|branch| (branch, in_loop)));
                }
                Node::For { body, .. } | Node::Range { body, .. } => pending.push((body, true)),
                Node::Labeled { stmt, .. } => {
                    has_goto_loop |= self.gotos.starts_loop(node);
                    pending.push((stmt, in_loop));
                }
                Node::Block { stmts: list, .. }
                | Node::Clause { body: list, .. }
                | Node::Switch { clauses: list, .. }
                | Node::TypeSwitch { clauses: list, .. }
                | Node::Select { clauses: list, .. } => {
                    pending.extend(self.list(list).iter().map(|&inner| (inner, in_loop)))
                }
                _ => {}
            }
        }
        census.may_repeat |= has_goto_loop;
        census
    }

    fn pinned(&mut self, ty: Ty, flags: AllocFlags) -> Value {
        self.code
            .in_prologue(|code| code.alloc(ty, AllocFlags::PINNED | AllocFlags::DECLARED | flags, Sym::NONE))
    }

    /// Chooses how the function with this body defers.
    pub(super) fn plan_defers(&mut self, block: NodeId) {
        let census = if self.gotos.saw_defer { self.census(block) } else { Census::default() };
        if census.defers == 0 {
            return;
        }
        self.code.inlinable = false;
        let is_open = !census.may_repeat
            && census.defers <= MAX_OPEN_DEFERS
            && census.defers * census.returns <= MAX_OPEN_CALLS
            && !self.code.options.no_optimize
            && !self.code.is_watched();
        self.function.defers.strategy = if is_open {
            let bits = self.pinned(Ty::I8, AllocFlags::DEFER_BITS);
            let slots = self.pinned(Ty::array(Ty::PTR, census.defers as u64), AllocFlags::DEFER_SLOTS);
            Strategy::Open { bits, slots, certain: Vec::new() }
        } else {
            Strategy::Runtime
        };
    }

    /// Declares a result where the code that follows a recovered panic can find it.
    pub(super) fn declare_recoverable_result(&mut self, result: LocalId, ty: Ty) {
        let is_indirect = self.is_shared(result) || ty.size() > MAX_IMPLICIT_BYTES;
        let pinned = self.pinned(if is_indirect { Ty::PTR } else { ty }, AllocFlags::empty());
        if is_indirect {
            let address = self.allocate_shared(result);
            self.code.store(pinned, address);
        } else {
            self.bind(result, Place::Memory(pinned), ty, true);
            self.describe(result, pinned, false);
        }
        self.function.defers.results.push((pinned, is_indirect));
    }

    /// Ends the entry block of a function that defers, whose `}` is at `close`.
    pub(super) fn start_recovery(&mut self, close: u32) {
        if !self.function.defers.are_present() {
            return;
        }
        let (entry, body, recovery) = (self.code.block, self.code.new_block(), self.code.new_block());
        self.code.op(Op::Recoverable, Ty::VOID, &[]);
        [body, recovery].into_iter().for_each(|block| self.code.func.add_edge(entry, block));
        self.code.start(recovery);
        self.at_offset(close);
        let code = &mut self.code;
        code.run(Routine::ResumeAfterRecovery, &[]);
        let read = |(index, &(pinned, is_indirect)): (usize, &(Value, bool))| {
            let address = if is_indirect { code.load(Ty::PTR, pinned) } else { pinned };
            code.read(Place::Memory(address), code.func.results[index])
        };
        let results: Values = self.function.defers.results.iter().enumerate().map(read).collect();
        code.ret(&results);
        code.start(body);
    }

    /// Before a loop over a function whose body defers, gets the token for that, unless an enclosing loop
    /// has. Says whether it did.
    pub(super) fn start_shared_defers(&mut self, body: NodeId) -> bool {
        let defers = &self.function.defers;
        let is_needed = defers.are_present() && defers.token.is_none() && self.census(body).defers > 0;
        if is_needed {
            let token = self.code.routine_value(Routine::DeferToken, &[]);
            self.function.defers.token = Some(self.hidden_variable(Place::Value(token), Ty::IFACE));
        }
        is_needed
    }

    pub(super) fn end_shared_defers(&mut self) {
        self.function.defers.token = None;
    }

    pub(super) fn defer_statement(&mut self, node: NodeId, call: NodeId) {
        let closure = self.delayed_call(node, call, ClosureKind::Defer);
        if let Some(token) = self.function.defers.token {
            let token = self.read_variable(token);
            return self.code.run(Routine::DeferAt, &[closure, token]);
        }
        let code = &mut self.code;
        match &mut self.function.defers.strategy {
            Strategy::Open { bits, slots, certain } => {
                code.write_at(*slots, certain.len() as u64 * WORD, closure);
                let bit = 1 << certain.len();
                let active = if certain.iter().all(Option::is_some) {
                    code.int(Ty::I8, 2 * bit - 1)
                } else {
                    let earlier = code.load(Ty::I8, *bits);
                    code.binary_with(Op::Or, earlier, bit)
                };
                code.store(*bits, active);
                certain.push(Some(closure).filter(|_| self.frame.nesting == 1 && self.gotos.is_empty()));
            }
            _ if code.loop_depth > 0 => code.run(Routine::Defer, &[closure]),
            _ => {
                let ty = code.runtime_type("runtime", name!("_defer"));
                // The runtime fills the record in, and itself follows and adjusts its pointers.
                let words = Ty::array(Ty::I64, layout(ty).size() / WORD);
                let record = self.pinned(words, AllocFlags::UNINITIALIZED);
                self.code.write_field(record, ty, name!("fn"), closure);
                self.code.run(Routine::DeferInFrame, &[record]);
            }
        }
    }

    /// Makes the calls that have been deferred, before a return.
    pub(super) fn run_defers(&mut self) {
        let code = &mut self.code;
        let (bits, slots, certain) = match &self.function.defers.strategy {
            Strategy::None => return,
            Strategy::Runtime => return code.run(Routine::DeferReturn, &[]),
            Strategy::Open { bits, slots, certain } => (*bits, *slots, certain),
        };
        for (index, &closure) in certain.iter().enumerate().rev() {
            let (bit, skip) = (1 << index, code.new_block());
            let remaining = if certain[..=index].iter().all(Option::is_some) {
                code.int(Ty::I8, bit - 1)
            } else {
                let active = code.load(Ty::I8, bits);
                if closure.is_none() {
                    let own = code.binary_with(Op::And, active, bit);
                    let is_active = code.compare_with(Op::Ne, own, 0);
                    code.jump_unless(is_active, EVEN, skip);
                }
                code.binary_with(Op::And, active, !bit)
            };
            code.store(bits, remaining);
            let function = closure.unwrap_or_else(|| code.load_at(Ty::PTR, slots, index as u64 * WORD));
            code.op(Op::CallClosure, Ty::VOID, &[function]);
            if closure.is_none() {
                code.fall_into(skip);
            }
        }
    }

    /// Evaluates the operands of the call in a `go` or `defer` statement, and gives a `func()` that makes it.
    pub(super) fn delayed_call(&mut self, statement: NodeId, node: NodeId, kind: ClosureKind) -> Value {
        let node = self.file.unparen(node);
        self.code.inlinable = false;
        if let Some(builtin) = self.called_builtin(node) {
            let mut operands = self.builtin_operands(node, builtin, false);
            return self.wrapper(statement, kind, |walker| {
                operands.iter_mut().for_each(|operand| operand.value = walker.carry(operand.value));
                walker.apply_builtin(builtin, TypeId::VOID, &operands);
            });
        }
        let mut call = self.prepare_call(node);
        self.at(statement);
        let is_plain = call.args.is_empty()
            && call.signature.signature().is_some_and(|signature| signature.results.is_empty());
        if let (Callee::Closure(closure), ClosureKind::Go) = (call.callee, kind) {
            self.code.permit_escape(closure);
        }
        match call.callee {
            Callee::Closure(closure) if is_plain => return closure,
            Callee::Function(function) if is_plain && function.has_func_value() => {
                return self.code.closure(function.sym, &[], AllocFlags::empty());
            }
            Callee::Interface { itab, .. } => self.code.check_nil(itab),
            _ => {}
        }
        self.wrapper(statement, kind, |walker| {
            match &mut call.callee {
                Callee::Closure(value) | Callee::Interface { itab: value, .. } => {
                    *value = walker.carry(*value)
                }
                Callee::Function(function) => walker.code.func.wraps = Some(function.sym),
            }
            let values = call.args.iter_mut().chain(call.kept.iter_mut().map(|(pointer, _)| pointer));
            values.for_each(|value| *value = walker.carry(*value));
            walker.make_call(call);
        })
    }

    /// The closure of a wrapper whose body `call` emits.
    fn wrapper(&mut self, statement: NodeId, kind: ClosureKind, call: impl FnOnce(&mut Self)) -> Value {
        let (sym, _, captures) = self.nested(kind, statement, |walker| {
            call(walker);
            if walker.code.live {
                walker.code.ret(&[]);
            }
            let carried = std::mem::take(&mut walker.frame.carried);
            walker.code.set_captures(carried.iter().map(|&(_, ty)| ty));
            carried.into_iter().map(|(value, _)| value).collect::<Values>()
        });
        self.at(statement);
        self.code.closure(sym, &captures, AllocFlags::MAY_ESCAPE)
    }

    /// Inside a wrapper, what stands for a value of the function around it.
    fn carry(&mut self, value: Value) -> Value {
        let outer = self.suspended.last().expect("a wrapper is inside a function");
        let (inst, has_operands) = (outer.func[value], !outer.func.args(value).is_empty());
        if matches!(inst.op, Op::Const | Op::Addr | Op::Zero | Op::MakeClosure) && !has_operands {
            return self.code.inst(inst.op, inst.ty, inst.int, inst.sym, &[]);
        }
        self.frame.carried.push((value, inst.ty));
        self.code.capture(self.frame.carried.len() - 1, inst.ty)
    }
}
