//! Functions that adjust a receiver or a calling convention, and then make one call.

use gust_object::{Abi, Need, Sym};
use gust_ssa::{Builder, CallFlags, CallInfo, FuncFlags, Op, Ty, Value};
use gust_symbols::{self as symbols, Item, MethodName};
use gust_syntax::Pragmas;
use gust_types::{Member, MemberKind, ObjId, Signature, TypeId, TypeList};

use super::param;
use crate::layout::layout;

/// What a wrapper costs the inliner, besides its arguments and its call.
const BASE_COST: u32 = 4;

/// Takes a `receiver`, and calls its method `name` on the part of it that declares that.
pub(super) fn method(builder: &mut Builder, receiver: TypeId, name: MethodName) {
    let value = param(builder, layout(receiver));
    forward(builder, Operand { ty: receiver, value, is_address: false }, name);
}

/// Calls the method `name` of the `receiver` that the closure has captured.
pub(super) fn method_value(builder: &mut Builder, receiver: TypeId, name: MethodName) {
    builder.func.context = Ty::tuple(&[Ty::I64, layout(receiver)]);
    let value = builder.op_int(Op::Capture, layout(receiver), 0, &[]);
    forward(builder, Operand { ty: receiver, value, is_address: false }, name);
}

/// Takes the arguments of `obj` by `abi`, and passes them on by the other convention.
pub(super) fn convention(builder: &mut Builder, obj: ObjId, abi: Abi) {
    builder.func.abi = abi;
    builder.func.flags = FuncFlags::WRAPPER | FuncFlags::NOSPLIT;
    let (other, flags) = match abi {
        Abi::Stack => (Abi::Internal, CallFlags::empty()),
        Abi::Internal => (Abi::Stack, CallFlags::STACK_ABI),
    };
    let callee = match obj.has_body() {
        true => Item::Func { obj, args: TypeList::EMPTY }.sym(),
        false => Sym::named(symbols::object_link_name(obj), other),
    };
    let mut args: Vec<_> = obj.receiver().map(|ty| param(builder, layout(ty))).into_iter().collect();
    let results = declare(builder, obj.signature().expect("the object is a function"), &mut args);
    // The unwinder expects no frame between assembly and functions such as `newstack`.
    if abi == Abi::Stack && args.is_empty() && results == Ty::VOID {
        builder.inst(Op::TailCall, Ty::VOID, 0, callee, &[]);
        return;
    }
    let flags = flags | CallFlags::KNOWN_EFFECTS | CallFlags::ARGS_ESCAPE;
    let call = builder.call(callee, CallInfo { flags, operand: 0 }, results, &args);
    return_results(builder, call);
}

/// A value, or the address of one.
#[derive(Clone, Copy)]
struct Operand {
    ty: TypeId,
    value: Value,
    is_address: bool,
}

impl Operand {
    fn read(self, builder: &mut Builder) -> Value {
        if self.is_address { builder.load(layout(self.ty), self.value) } else { self.value }
    }

    /// What the operand points at if it is a pointer, else the operand. With `blames_wrapper`, nil panics
    /// with a message that names the method.
    fn follow(self, builder: &mut Builder, blames_wrapper: bool) -> Self {
        let Some(ty) = self.ty.pointee() else { return self };
        let value = self.read(builder);
        builder.op_int(Op::CheckNil, Ty::VOID, blames_wrapper.into(), &[value]);
        Self { ty, value, is_address: true }
    }

    fn field(self, builder: &mut Builder, index: usize) -> Self {
        let value = match self.is_address {
            true => builder.offset(self.value, self.ty.field_offsets()[index]),
            false => builder.part(self.value, index),
        };
        Self { ty: self.ty.fields()[index].ty, value, ..self }
    }
}

fn forward(builder: &mut Builder, mut receiver: Operand, name: MethodName) {
    let member = receiver.ty.lookup(name.name, name.pkg).expect("the receiver has the method");
    let mut args = Vec::new();
    let results = declare(builder, member.ty.signature().expect("a method has a function type"), &mut args);
    builder.func.flags = FuncFlags::WRAPPER;
    builder.func.inline_cost = Some(BASE_COST + (member.path.len() + args.len()) as u32);
    builder.func.needs.extend(symbols::reflection_need(&member, None));
    for &index in &member.path {
        receiver = receiver.follow(builder, false).field(builder, index as usize);
    }
    let call = match member.kind {
        MemberKind::Method { obj, type_args } => {
            let first = match obj.has_pointer_receiver() {
                true if receiver.ty.pointee().is_none() => receiver.value,
                true => receiver.read(builder),
                false => receiver
                    .follow(builder, member.path.is_empty() && builder.func.context == Ty::VOID)
                    .read(builder),
            };
            args.insert(0, first);
            builder.call(symbols::function(obj, type_args), call_info(obj), results, &args)
        }
        MemberKind::InterfaceMethod { index } => {
            let interface = receiver.read(builder);
            call_through_interface(builder, interface, &member, index, results, args)
        }
        MemberKind::Field => panic!("{} is a field", name.name),
    };
    return_results(builder, call);
}

fn call_through_interface(
    builder: &mut Builder,
    interface: Value,
    member: &Member,
    index: u32,
    results: Ty,
    mut args: Vec<Value>,
) -> Value {
    let words = [0, 1].map(|word| builder.part(interface, word));
    builder.op(Op::CheckNil, Ty::VOID, &words[..1]);
    args.splice(0..0, words);
    builder.func.needs.push(Need::InterfaceCall(symbols::method_key(member.name, member.ty)));
    builder.op_int(
        Op::CallInterface,
        results,
        CallInfo { flags: CallFlags::empty(), operand: index }.pack(),
        &args,
    )
}

fn call_info(callee: ObjId) -> CallInfo {
    let mut flags = CallFlags::empty();
    if !callee.has_body() {
        flags = CallFlags::KNOWN_EFFECTS;
        flags.set(CallFlags::ARGS_ESCAPE, !callee.pragmas().contains(Pragmas::NO_ESCAPE));
    }
    CallInfo { flags, operand: 0 }
}

/// Gives the function the parameters and results of `signature`. Adds the former to `args`, and returns
/// the type of a call that has the latter.
fn declare(builder: &mut Builder, signature: Signature, args: &mut Vec<Value>) -> Ty {
    args.extend(signature.params.iter().map(|ty| param(builder, layout(ty))));
    builder.func.results = signature.results.iter().map(layout).collect();
    if signature.results.is_empty() { Ty::VOID } else { Ty::tuple(&builder.func.results) }
}

fn return_results(builder: &mut Builder, call: Value) {
    let results: Vec<_> = (0..builder.func.results.len()).map(|index| builder.result(call, index)).collect();
    builder.op(Op::Return, Ty::VOID, &results);
}
