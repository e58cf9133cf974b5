//! Calls of functions and methods.

use gust_syntax::{List, Node, NodeId};
use smallvec::SmallVec;

use super::Checker;
use super::assign::have_and_want;
use super::operand::{Mode, Operand};
use crate::note::Note;
use crate::{Declaration, MemberKind, Signature, TypeId};

/// The type that each of `count` arguments is assigned to; `None` if that is not the right number.
pub(super) fn argument_types(
    signature: Signature,
    count: usize,
    dots: bool,
) -> Option<SmallVec<[TypeId; 8]>> {
    let params = signature.params.as_slice();
    match params.split_last() {
        Some((last, fixed)) if signature.variadic && !dots => {
            let extra = std::iter::repeat_n(last.elem()?, count.checked_sub(fixed.len())?);
            Some(fixed.iter().copied().chain(extra).collect())
        }
        _ => (params.len() == count).then(|| params.into()),
    }
}

impl Checker {
    /// A call, a conversion or a use of a built-in function.
    pub(super) fn call(&mut self, node: NodeId, fun: NodeId, args: List, dots: bool) -> Option<Operand> {
        let args = &self.file[args];
        let callee = self.operand(fun)?;
        let callee = match callee.mode {
            Mode::Type => return self.conversion(node, callee.ty, args, dots),
            Mode::Builtin(builtin) => return self.builtin(node, builtin, args, dots),
            _ => self.as_single_value(callee)?,
        };
        self.saw_call = true;
        let Some(signature) = callee.ty.core().and_then(TypeId::signature) else {
            let culprit = callee.ty.terms().into_iter().find(|term| term.ty.signature().is_none());
            let reason = culprit
                .map(|term| format!("{} is not a function", term.ty))
                .or(callee.ty.common(TypeId::underlying).err())?;
            fail!(self, callee, "invalid operation: cannot call {callee}: {reason}");
        };
        let results = match self.arguments(node, callee, signature, args, dots) {
            Some(instantiated) => instantiated.results,
            None if matches!(callee.mode, Mode::GenericFunction(..))
                && signature.results.iter().any(TypeId::has_params) =>
            {
                return None;
            }
            None => signature.results,
        };
        let mode = if results.is_empty() { Mode::NoValue } else { Mode::Value };
        Some(Operand::new(node, mode, TypeId::tuple(results.as_slice())))
    }

    /// Checks the arguments of a call, and returns the signature with any type arguments filled in.
    fn arguments(
        &mut self,
        node: NodeId,
        callee: Operand,
        mut signature: Signature,
        nodes: &[NodeId],
        dots: bool,
    ) -> Option<Signature> {
        let values = self.values(nodes);
        let name = self.file.text(callee.node);
        let mut args = values.iter().copied().collect::<Option<SmallVec<[Operand; 6]>>>()?;
        if dots && !signature.variadic {
            fail!(self, node, "cannot use ... in call to non-variadic {name}");
        }
        if dots && args.len() > nodes.len() {
            fail!(self, node, "cannot use ... with {}-valued {}", args.len(), self.file.text(nodes[0]));
        }
        let Some(mut targets) = argument_types(signature, args.len(), dots) else {
            let summary = have_and_want(&values, dots, signature.params, signature.variadic);
            match args.get(signature.params.len()) {
                Some(&extra) => fail!(self, extra, "too many arguments in call to {name}{summary}"),
                None => {
                    let at = args.last().map_or(node, |last| last.node);
                    fail!(self, at, "not enough arguments in call to {name}{summary}")
                }
            }
        };
        if args.iter().chain([&callee]).any(|x| matches!(x.mode, Mode::GenericFunction(..))) {
            signature = self.infer_call(node, callee, &targets, &mut args)?.ty.core()?.signature()?;
            targets = argument_types(signature, args.len(), dots)?;
        }
        for (&x, target) in args.iter().zip(targets).filter(|(x, target)| x.ty != *target) {
            let mut site = self.site;
            site.vocabulary = self.callee_declaration(callee.node).or(site.vocabulary);
            let _current = site.enter();
            self.assign(x, target, &format_args!("argument to {name}"));
        }
        Some(signature)
    }

    /// The declaration that spells out the parameters of what is called.
    fn callee_declaration(&self, callee: NodeId) -> Option<&'static Declaration> {
        match (self.body.note(callee), self.file[callee]) {
            (Note::Object(obj), _) => obj.declaration(),
            (Note::Selection(index), Node::Selector { x, .. }) => {
                match self.body.selections[index as usize].member.kind {
                    MemberKind::Method { obj, .. } => obj.declaration(),
                    _ => self.body.type_of(x).named()?.0.declaration(),
                }
            }
            _ => None,
        }
    }
}
