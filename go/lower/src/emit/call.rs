//! Calls and func values.

use std::cell::RefCell;

use gust_base::{HashMap, name};
use gust_object::{Abi, Need, Sym};
use gust_ssa::{AllocFlags, Allocation, CallFlags, CallInfo, Op, Ty, Value};
use gust_symbols::{method_key, object_link_name};
use gust_syntax::Pragmas;
use gust_types::{Member, MemberKind, ObjId, TypeId, TypeList};
use smallvec::SmallVec;

use super::intrinsics::Intrinsic;
use super::{Emitter, Place};
use crate::layout::{layout, results_layout, storage};
use crate::routines::Routine;

/// What a call that will not be inlined adds to the cost of its caller.
const CALL_COST: u32 = 57;

/// A call that is not inlined, lets nothing escape and writes nothing.
pub(super) const PURE_CALL: CallInfo =
    CallInfo { flags: CallFlags::KNOWN_EFFECTS.union(CallFlags::READ_ONLY), operand: 0 };

/// The arguments or results of a call.
pub(crate) type Values = SmallVec<[Value; 8]>;

/// A declared function or method, as a call sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Function {
    pub sym: Sym,
    pub info: CallInfo,
    pub type_args: TypeList,
    pub(super) intrinsic: Option<Intrinsic>,
    /// A pointer that an argument converts to `uintptr` must stay alive during the call.
    pub keeps_addresses: bool,
    /// What such a pointer points at must be in the heap too.
    pub addresses_escape: bool,
    pub never_returns: bool,
}

impl Function {
    /// Whether calling the func value of `sym` is the same as a call.
    pub fn has_func_value(&self) -> bool {
        self.intrinsic.is_none() && !self.info.flags.contains(CallFlags::STACK_ABI)
    }
}

/// What a call calls.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Function(Function),
    Closure(Value),
    /// The method at `index` of an itab. The first argument is the interface's data word.
    Interface {
        itab: Value,
        index: u32,
    },
}

thread_local! {
    static FUNCTIONS: RefCell<HashMap<(ObjId, TypeList), Function>> = RefCell::default();
}

impl Emitter<'_> {
    /// How to call a declared function or method.
    pub fn function(&self, obj: ObjId, type_args: TypeList) -> Function {
        FUNCTIONS.with_borrow_mut(|known| {
            *known.entry((obj, type_args)).or_insert_with(|| self.describe_function(obj, type_args))
        })
    }

    fn describe_function(&self, obj: ObjId, type_args: TypeList) -> Function {
        let pragmas = obj.pragmas();
        let path = obj.package().map_or("", |package| package.path().as_str());
        let mut function = Function {
            sym: gust_symbols::function(obj, type_args),
            info: CallInfo::default(),
            type_args,
            intrinsic: if obj.is_method() { None } else { Intrinsic::named(path, obj.name().as_str()) },
            keeps_addresses: pragmas.contains(Pragmas::UINTPTR_KEEP_ALIVE) || !obj.has_body(),
            addresses_escape: pragmas.contains(Pragmas::UINTPTR_ESCAPES),
            never_returns: path == "runtime" && obj.name() == name!("throw") && !obj.is_method(),
        };
        if !obj.has_body() {
            function.info.flags = CallFlags::KNOWN_EFFECTS;
            function.info.flags.set(CallFlags::ARGS_ESCAPE, !pragmas.contains(Pragmas::NO_ESCAPE));
            if self.env.assembly_abi(obj) == Some(Abi::Stack) {
                function.sym = Sym::named(object_link_name(obj), Abi::Stack);
                function.info.flags |= CallFlags::STACK_ABI;
            }
        }
        function
    }

    /// Calls a function whose type, without any receiver, is `signature`. The receiver leads `args`.
    pub fn invoke(&mut self, callee: Callee, signature: TypeId, args: &[Value]) -> Values {
        let results = results_layout(signature);
        let (op, info, first) = match callee {
            Callee::Function(function) => {
                return match function.intrinsic {
                    Some(intrinsic) if intrinsic.applies(self.options) => {
                        self.intrinsic(intrinsic, function, results, args)
                    }
                    _ => self.call_function(function, results, args),
                };
            }
            Callee::Closure(closure) => (Op::CallClosure, CallInfo::default(), closure),
            Callee::Interface { itab, index } => {
                self.check_nil(itab);
                (Op::CallInterface, CallInfo { operand: index, ..CallInfo::default() }, itab)
            }
        };
        let mut operands = Values::from_slice(&[first]);
        operands.extend_from_slice(args);
        let call = self.op_int(op, results, info.pack(), &operands);
        self.results(call)
    }

    pub(super) fn call_function(&mut self, function: Function, results: Ty, args: &[Value]) -> Values {
        if function.info.flags.contains(CallFlags::KNOWN_EFFECTS) {
            self.cost += CALL_COST;
        }
        let call = self.call(function.sym, function.info, results, args);
        self.results(call)
    }

    /// All the results of the call just made.
    pub fn results(&mut self, call: Value) -> Values {
        (0..self.ty(call).fields().len()).map(|index| self.result(call, index)).collect()
    }

    /// Calls a routine, and gives its first `N` results.
    #[inline]
    pub fn routine<const N: usize>(&mut self, routine: Routine, args: &[Value]) -> [Value; N] {
        let declaration = routine.declaration();
        let call = self.call(declaration.sym, declaration.info, declaration.results, args);
        std::array::from_fn(|index| self.result(call, index))
    }

    /// Calls a routine for its first result.
    pub fn routine_value(&mut self, routine: Routine, args: &[Value]) -> Value {
        self.routine::<1>(routine, args)[0]
    }

    /// Calls a routine for its effect.
    pub fn run(&mut self, routine: Routine, args: &[Value]) {
        self.routine::<0>(routine, args);
    }

    /// The receiver that method `member` of the `ty` at `place` takes, and its type: an embedded field
    /// if the method is promoted, with its address taken or its pointer followed as the method wants.
    pub fn receiver(&mut self, place: Place, ty: TypeId, member: &Member) -> (Value, TypeId) {
        let (place, ty) = self.follow(place, ty, &member.path);
        let wants_pointer =
            matches!(member.kind, MemberKind::Method { obj, .. } if obj.has_pointer_receiver());
        match (ty.strip_pointer(), wants_pointer) {
            ((_, false), true) => {
                let (address, pointer) = (self.address(place), ty.pointer_to());
                (self.retype_address(address, layout(pointer)), pointer)
            }
            ((base, true), false) => {
                let pointer = self.read(place, layout(ty));
                let place = self.dereference(pointer);
                (self.read(place, layout(base)), base)
            }
            _ => (self.read(place, layout(ty)), ty),
        }
    }

    /// What to call for method `member` of what [`Self::receiver`] gave, and the first argument.
    pub fn method(&mut self, receiver: Value, member: &Member) -> (Callee, Value) {
        match member.kind {
            MemberKind::Method { obj, type_args } => {
                (Callee::Function(self.function(obj, type_args)), receiver)
            }
            MemberKind::InterfaceMethod { index } => {
                self.need(Need::InterfaceCall(method_key(member.name, member.ty)));
                let [itab, data] = self.parts(receiver);
                (Callee::Interface { itab, index }, data)
            }
            MemberKind::Field => panic!("{} is not a method", member.name),
        }
    }

    /// The func value of `code` with these captures. `flags` are those of its record.
    pub fn closure(&mut self, code: Sym, captures: &[Value], flags: AllocFlags) -> Value {
        let mut operands = Values::new();
        if !captures.is_empty() {
            let record = record_layout(captures.iter().map(|&capture| self.ty(capture)));
            operands.push(self.alloc(record, flags, storage(record)));
            operands.extend_from_slice(captures);
        }
        self.inst(Op::MakeClosure, Ty::PTR, 0, code, &operands)
    }

    /// Lets the record of `closure`, if it is made in this function, be in the heap even in the runtime.
    pub fn permit_escape(&mut self, closure: Value) {
        if let (Op::MakeClosure, Some(&record)) = (self.func[closure].op, self.func.args(closure).first()) {
            let allocation = Allocation::unpack(self.func[record].int);
            self.func[record].int =
                Allocation { flags: allocation.flags | AllocFlags::MAY_ESCAPE, ..allocation }.pack();
        }
    }

    /// Declares the captures of the function under construction.
    pub fn set_captures(&mut self, captures: impl ExactSizeIterator<Item = Ty>) {
        if captures.len() != 0 {
            self.func.context = record_layout(captures);
        }
    }

    /// Capture `index` of the function under construction.
    pub fn capture(&mut self, index: usize, ty: Ty) -> Value {
        self.in_prologue(|code| code.op_int(Op::Capture, ty, index as i64, &[]))
    }
}

fn record_layout(captures: impl Iterator<Item = Ty>) -> Ty {
    Ty::tuple(&std::iter::once(Ty::I64).chain(captures).collect::<SmallVec<[Ty; 8]>>())
}
