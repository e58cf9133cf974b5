//! Functions that adjust a receiver or a calling convention, and then make one call.

use gust_object::{Abi, Sym};
use gust_ssa::{CallFlags, CallInfo, FuncFlags, Op, Ty, Value};
use gust_symbols::{Item, MethodName, object_link_name, reflection_need};
use gust_types::{Member, MemberKind, ObjId, TypeId, TypeList};

use crate::emit::{Emitter, Place, Values};
use crate::layout::{layout, results_layout};

/// What a wrapper costs the inliner, besides its arguments and its call.
const BASE_COST: u32 = 4;

/// Takes a `receiver`, and calls its method `name` on the part of it that declares that.
pub(super) fn method(code: &mut Emitter, mut receiver: TypeId, name: MethodName) {
    let mut value = code.param(layout(receiver));
    // An interface holds a pointer to a type that is not in the heap indirectly.
    if let (pointer, true) = receiver.strip_pointer()
        && pointer.strip_pointer().1
    {
        (value, receiver) = (code.load(layout(pointer), value), pointer);
    }
    let member = find(receiver, name);
    let mut place = Place::Value(value);
    if member.path.is_empty()
        && matches!(member.kind, MemberKind::Method { obj, .. } if !obj.has_pointer_receiver())
    {
        // A method of `T` is called through a `*T`. The panic for nil names the method.
        code.op_int(Op::CheckNil, Ty::VOID, 1, &[value]);
        (place, receiver) = (Place::Memory(value), receiver.strip_pointer().0);
    }
    let (value, _) = code.receiver(place, receiver, &member);
    forward(code, value, &member);
}

/// Calls the method `name` of the `receiver` that the closure has captured.
pub(super) fn method_value(code: &mut Emitter, receiver: TypeId, name: MethodName) {
    code.set_captures([layout(receiver)].into_iter());
    let value = code.capture(0, layout(receiver));
    forward(code, value, &find(receiver, name));
}

fn find(receiver: TypeId, method: MethodName) -> Member {
    receiver.lookup(method.name, method.pkg).expect("the receiver has the method")
}

fn forward(code: &mut Emitter, receiver: Value, member: &Member) {
    let (callee, first) = code.method(receiver, member);
    let args = declare(code, Some(first), member.ty);
    code.func.needs.extend(reflection_need(member, None));
    code.inlinable = true;
    code.cost += BASE_COST + (member.path.len() + args.len()) as u32;
    let results = code.invoke(callee, member.ty, &args);
    code.ret(&results);
}

/// Takes the arguments of `obj` by `abi`, and passes them on by the other convention.
pub(super) fn convention(code: &mut Emitter, obj: ObjId, abi: Abi) {
    let (other, flags) = match abi {
        Abi::Stack => (Abi::Internal, CallFlags::empty()),
        Abi::Internal => (Abi::Stack, CallFlags::STACK_ABI),
    };
    let callee = match obj.has_body() {
        true => Item::Func { obj, args: TypeList::EMPTY }.sym(),
        false => Sym::named(object_link_name(obj), other),
    };
    let receiver = obj.receiver().map(|ty| code.param(layout(ty)));
    let args = declare(code, receiver, obj.ty());
    code.func.abi = abi;
    code.func.flags |= FuncFlags::NOSPLIT;
    // The unwinder expects no frame between assembly and functions such as `newstack`.
    if abi == Abi::Stack && args.is_empty() && code.func.results.is_empty() {
        code.inst(Op::TailCall, Ty::VOID, 0, callee, &[]);
        return;
    }
    // Go code calls cgo's functions through these, and `#cgo noescape` relies on their bodies being analyzed.
    let is_analyzed = abi == Abi::Internal && obj.has_body();
    let effects =
        if is_analyzed { CallFlags::empty() } else { CallFlags::KNOWN_EFFECTS | CallFlags::ARGS_ESCAPE };
    let info = CallInfo { flags: flags | effects, operand: 0 };
    let call = code.call(callee, info, results_layout(obj.ty()), &args);
    let results = code.results(call);
    code.ret(&results);
}

/// Makes the function a wrapper with the parameters and results of `signature`. Gives the arguments of
/// its call.
fn declare(code: &mut Emitter, receiver: Option<Value>, signature: TypeId) -> Values {
    let signature = signature.signature().expect("the type is that of a function");
    code.func.flags |= FuncFlags::WRAPPER;
    code.func.results = signature.results.iter().map(layout).collect();
    receiver.into_iter().chain(signature.params.iter().map(|ty| code.param(layout(ty)))).collect()
}
