//! Calls, method values and method expressions.

use gust_base::Name;
use gust_ssa::{AllocFlags, Op, Ty, Value};
use gust_symbols::{method, method_value, reflection_need};
use gust_syntax::{Node, NodeId};
use gust_types::{Builtin, Meaning, Member, MemberKind, ObjKind, SelectionKind, Signature, TypeId, TypeList};
use smallvec::SmallVec;

use super::Walker;
use crate::emit::{Callee, Values};
use crate::layout::layout;

/// A call whose operands have been evaluated.
pub(super) struct Call {
    pub callee: Callee,
    pub signature: TypeId,
    pub args: Values,
    /// Pointers that arguments were converted from, which must outlive the call, each with the index of
    /// its argument unless that is one of a variadic list.
    pub kept: SmallVec<[(Value, Option<usize>); 2]>,
}

impl Walker<'_> {
    /// The results of a call of anything but a type.
    pub(super) fn call(&mut self, node: NodeId) -> Values {
        self.code.cost += 1;
        if let Some(builtin) = self.called_builtin(node) {
            return self.builtin(node, builtin).into_iter().collect();
        }
        let call = self.prepare_call(node);
        self.at(node);
        self.make_call(call)
    }

    pub(super) fn called_builtin(&self, node: NodeId) -> Option<Builtin> {
        let Node::Call { fun, .. } = self.file[node] else { return None };
        match self.body.meaning(self.file.unparen(fun)) {
            Meaning::Builtin(builtin) => Some(builtin),
            _ => None,
        }
    }

    pub(super) fn make_call(&mut self, mut call: Call) -> Values {
        // Evaluating a later argument may have moved the stack.
        for &(pointer, index) in &call.kept {
            if let Some(index) = index {
                call.args[index] = self.code.op(Op::PtrToInt, Ty::I64, &[pointer]);
            }
        }
        let results = self.code.invoke(call.callee, call.signature, &call.args);
        for &(pointer, _) in &call.kept {
            self.code.op(Op::KeepAlive, Ty::VOID, &[pointer]);
        }
        if self.frame.is_benchmark {
            results.iter().chain(&call.args).for_each(|&value| self.keep_alive(value));
        }
        results
    }

    pub(super) fn keep_alive(&mut self, value: Value) {
        self.code.op(Op::KeepAlive, Ty::VOID, &[value]);
    }

    /// Evaluates the function and the arguments of a call.
    pub(super) fn prepare_call(&mut self, node: NodeId) -> Call {
        let Node::Call { fun, args, dots } = self.file[node] else { panic!("the node is not a call") };
        let (fun, args) = (self.file.unparen(fun), self.list(args));
        self.hoist(fun);
        let tuple = self.is_tuple(args).then(|| self.several_values(args[0]));
        if tuple.is_none() {
            self.hoist_all(args);
        }
        let mut call = self.callee(fun, args.first().copied());
        let signature = call.signature.signature().expect("a function is called");
        let is_spread = signature.variadic && !dots;
        let (start, first) = (call.args.len(), self.code.next_value());
        for index in 0..tuple.as_ref().map_or(args.len(), |tuple| tuple.len()) {
            let ty = parameter_type(signature, index, is_spread);
            call.args.push(match &tuple {
                Some(tuple) => self.code.assignable(tuple[index], ty),
                None if ty.is_string() && self.only_reads_strings(fun) => self.transient(args[index]),
                None => self.expr_as(args[index], ty),
            });
        }
        let fixed = start + signature.params.len() - usize::from(is_spread);
        if let Callee::Function(function) = call.callee
            && function.keeps_addresses
        {
            self.keep_addresses(&mut call, first, fixed, function.addresses_escape);
        }
        if is_spread {
            self.at(node);
            let rest =
                self.code.variadic(&call.args[fixed..], layout(signature.params.as_slice()[fixed - start]));
            call.args.truncate(fixed);
            call.args.push(rest);
        }
        call
    }

    /// Whether `fun` is `unique.Make`, which copies a string if it keeps it.
    fn only_reads_strings(&self, fun: NodeId) -> bool {
        let Meaning::Instance(instance) = self.body.meaning(fun) else { return false };
        instance.obj.name().as_str() == "Make"
            && instance.obj.package().is_some_and(|pkg| pkg.path().as_str() == "unique")
    }

    /// Notes the arguments that are `uintptr(pointer)`: those that an instruction from `first` on converted.
    fn keep_addresses(&mut self, call: &mut Call, first: Value, fixed: usize, escape: bool) {
        for (index, &arg) in call.args.iter().enumerate() {
            if arg >= first && self.code.func[arg].op == Op::PtrToInt {
                let pointer = self.code.func.arg(arg, 0);
                call.kept.push((pointer, (index < fixed).then_some(index)));
                if escape {
                    self.code.escape(pointer);
                }
            }
        }
    }

    /// A call of `fun` that has no argument yet but its receiver.
    fn callee(&mut self, fun: NodeId, first_argument: Option<NodeId>) -> Call {
        let mut args = Values::new();
        let (callee, signature) = match self.body.meaning(fun) {
            Meaning::Object(obj) if obj.kind() == ObjKind::Func => {
                self.code.cost += 1;
                (Callee::Function(self.code.function(obj, TypeList::EMPTY)), obj.ty())
            }
            Meaning::Instance(instance) => {
                let type_args = instance.type_args.substitute(&self.subst);
                let signature = instance
                    .obj
                    .ty()
                    .substitute(&gust_types::Subst::new(instance.obj.type_params(), type_args));
                (Callee::Function(self.code.function(instance.obj, type_args)), signature)
            }
            _ => match self.selected_method(fun, first_argument) {
                Some((SelectionKind::MethodValue, x, member)) => {
                    let (receiver, _) = self.receiver(fun, x, &member);
                    let (callee, receiver) = self.code.method(receiver, &member);
                    args.push(receiver);
                    (callee, member.ty)
                }
                _ => (Callee::Closure(self.expr(fun)), self.type_of(fun)),
            },
        };
        Call { callee, signature, args, kept: SmallVec::new() }
    }

    /// How a selector uses a method, its operand, and the method in this instance.
    fn selected_method(
        &mut self,
        node: NodeId,
        argument: Option<NodeId>,
    ) -> Option<(SelectionKind, NodeId, Member)> {
        let Node::Selector { x, .. } = self.file[node] else { return None };
        let selection =
            self.body.selection(node).filter(|selection| selection.kind != SelectionKind::Field)?;
        let mut member = selection.member;
        if self.body.type_of(x).has_params() {
            member = self
                .type_of(x)
                .lookup(member.name, member.pkg)
                .expect("a type argument has its constraint's methods");
        }
        if reflection_need(&member, None).is_some() && !self.implements_reflection() {
            let name =
                argument.and_then(|argument| self.body.constant(argument)?.as_bytes()).map(Name::from_bytes);
            reflection_need(&member, name).into_iter().for_each(|need| self.code.need(need));
        }
        Some((selection.kind, x, member))
    }

    /// Whether this is one of the methods that look methods up, whose callers say which are wanted.
    fn implements_reflection(&self) -> bool {
        self.package.path().as_str() == "reflect"
            && matches!(self.body.owner().name().as_str(), "Method" | "MethodByName")
    }

    fn receiver(&mut self, selector: NodeId, x: NodeId, member: &Member) -> (Value, TypeId) {
        let place = self.place(x);
        self.at(selector);
        self.code.receiver(place, self.type_of(x), member)
    }

    /// The value of a selector that is not called.
    pub(super) fn selector(&mut self, node: NodeId) -> Value {
        let Some((kind, x, member)) = self.selected_method(node, None) else { return self.read(node) };
        self.code.cost += 1;
        if kind == SelectionKind::MethodExpr {
            return self.code.closure(method(self.type_of(x), &member), &[], AllocFlags::empty());
        }
        let (receiver, ty) = self.receiver(node, x, &member);
        if let MemberKind::InterfaceMethod { .. } = member.kind {
            let itab = self.code.part(receiver, 0);
            self.code.check_nil(itab);
        }
        self.code.closure(method_value(ty, member.name, member.pkg), &[receiver], AllocFlags::MAY_ESCAPE)
    }
}

fn parameter_type(signature: Signature, index: usize, is_spread: bool) -> TypeId {
    let params = signature.params.as_slice();
    match params.len().checked_sub(1) {
        Some(last) if is_spread && index >= last => {
            params[last].elem().expect("a variadic parameter is a slice")
        }
        _ => params[index],
    }
}
