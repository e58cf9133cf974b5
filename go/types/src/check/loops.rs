//! `for` statements.

use gust_syntax::{ChanDir, Node, NodeId};
use smallvec::{SmallVec, smallvec};

use super::Checker;
use super::assign::Destination;
use super::operand::Operand;
use crate::{Signature, TypeId, TypeKind};

/// The types of the values that each iteration gives.
type IterationTypes = SmallVec<[TypeId; 2]>;

impl Checker {
    /// Whether each iteration has its own copy of the variables that a loop declares.
    fn has_variables_per_iteration(&self) -> bool {
        self.site.allows(22)
    }

    pub(super) fn for_loop(
        &mut self,
        init: Option<NodeId>,
        cond: Option<NodeId>,
        post: Option<NodeId>,
        body: NodeId,
    ) {
        init.into_iter().for_each(|init| _ = self.simple_statement(init));
        self.loop_depth += 1;
        if let Some(Node::Assign { lhs, define: true, .. }) = init.map(|init| self.file[init])
            && self.has_variables_per_iteration()
        {
            for &name in &self.file[lhs] {
                self.body
                    .local_of(name)
                    .into_iter()
                    .for_each(|local| self.body.locals[local.index()].loop_depth = self.loop_depth);
            }
        }
        // This is the order in which they run on one iteration's variables.
        post.into_iter().for_each(|post| _ = self.simple_statement(post));
        cond.into_iter().for_each(|cond| self.condition(cond, "for"));
        self.block(body);
        self.loop_depth -= 1;
    }

    pub(super) fn range_loop(&mut self, node: NodeId) {
        let Node::Range { lhs, define, x, body, .. } = self.file[node] else { return };
        let (lhs, x) = (&self.file[lhs], self.value(x));
        let types = x.and_then(|x| self.iteration_types(x, lhs));
        let is_function = x.and_then(|x| x.ty.core()?.signature()).is_some();
        if let Some(x) = x.filter(|_| {
            lhs.get(1).is_some_and(|&value| !self.file.as_ident(value).is_some_and(super::scope::is_blank))
        }) {
            self.check_copy_fits_on_stack(x.ty);
        }
        self.loop_depth += 1;
        if is_function {
            self.enter_function(node, None);
        }
        for (index, &variable) in lhs.iter().enumerate() {
            // An untyped count takes the type of the variable, so it is assigned itself.
            let source =
                |&ty: &TypeId| x.map(|x| if ty.is_untyped() { x } else { Operand::value(variable, ty) });
            let value = types.as_ref().and_then(|types| types.get(index)).and_then(source);
            if define {
                self.declare_iteration_variable(variable, value);
            } else {
                self.assign_iteration_variable(variable, value);
            }
        }
        if define
            && lhs.iter().all(|&variable| self.file.as_ident(variable).is_some_and(super::scope::is_blank))
        {
            error!(self, self.file.pos(node), "no new variables on left side of :=");
        }
        if let Some(x) = x.filter(|x| {
            types.is_some() && self.body.type_of(x.node).is_untyped() && (lhs.is_empty() || x.ty.is_string())
        }) {
            self.with_default_type(x, &"range clause");
        }
        self.block(body);
        if is_function {
            self.leave_function();
        }
        self.loop_depth -= 1;
    }

    /// A loop over the elements of an array copies it, and Go puts that copy on the stack whatever its size.
    fn check_copy_fits_on_stack(&mut self, ty: TypeId) {
        const MAX_FRAME_SIZE: u64 = 1 << 30;
        if ty.size() >= MAX_FRAME_SIZE {
            let function = self.frame().function.node;
            self.site
                .late_error(function, format!("stack frame too large (>1GB): {} MB locals", ty.size() >> 20));
        }
    }

    fn declare_iteration_variable(&mut self, node: NodeId, value: Option<Operand>) {
        if self.file.as_ident(node).is_none() {
            return error!(self, node, "non-name {} on left side of :=", self.file.text(node));
        }
        let ty = self.initialize(None, value, &"range clause");
        self.declare_variable(node, ty, ty.is_none());
        if let Some(local) = self.body.local_of(node).filter(|_| !self.has_variables_per_iteration()) {
            self.body.locals[local.index()].loop_depth -= 1;
            self.mark_reassigned(local);
        }
    }

    fn assign_iteration_variable(&mut self, node: NodeId, value: Option<Operand>) {
        let destination = self.destination(node);
        if let (Destination::Typed(ty), Some(count)) = (destination, value)
            && count.ty.is_untyped()
            && !ty.is_integer()
            && !ty.is_interface()
            && count.adapted_to(ty).is_ok()
        {
            return error!(self, node, "cannot use iteration variable of type {ty}");
        }
        self.store(node, destination, value, &"range clause");
    }

    fn iteration_types(&self, x: Operand, lhs: &[NodeId]) -> Option<IterationTypes> {
        let types = match self.range_over(x) {
            Ok(types) => types,
            Err(_) if x.ty.may_lack_members() => return None,
            Err(reason) => {
                fail!(self, x, "cannot range over {x}{}{reason}", if reason.is_empty() { "" } else { ": " })
            }
        };
        match (lhs.get(types.len()), types.len()) {
            (None, _) => {}
            (Some(&extra), 0) => error!(self, extra, "range over {x} permits no iteration variables"),
            (Some(&extra), 1) => error!(self, extra, "range over {x} permits only one iteration variable"),
            (Some(&extra), _) => error!(self, extra, "range clause permits at most two iteration variables"),
        }
        Some(types)
    }

    fn range_over(&self, x: Operand) -> Result<IterationTypes, String> {
        let core = x.ty.common(TypeId::underlying)?;
        let since =
            |minor| if self.site.allows(minor) { Ok(()) } else { Err(self.site.needs_version(minor)) };
        match *core.kind() {
            TypeKind::Slice(elem) | TypeKind::Array { elem, .. } => Ok(smallvec![TypeId::INT, elem]),
            TypeKind::Pointer(array) if let TypeKind::Array { elem, .. } = *array.underlying_kind() => {
                Ok(smallvec![TypeId::INT, elem])
            }
            TypeKind::Map { key, elem } => Ok(smallvec![key, elem]),
            TypeKind::Chan { dir: ChanDir::Send, .. } => {
                Err(format!("receive from send-only channel {core}"))
            }
            TypeKind::Chan { elem, .. } => Ok(smallvec![elem]),
            TypeKind::Signature(signature) => {
                since(23)?;
                yielded_types(signature)
                    .map_err(|problem| format!("func must be func(yield func(...) bool): {problem}"))
            }
            _ if core.is_string() => Ok(smallvec![TypeId::INT, TypeId::RUNE]),
            _ if core.is_integer() => since(22).map(|()| smallvec![x.ty]),
            _ => Err(String::new()),
        }
    }
}

fn yielded_types(iterator: Signature) -> Result<IterationTypes, String> {
    let &[callback] = iterator.params.as_slice() else { return Err("wrong argument count".into()) };
    if !iterator.results.is_empty() {
        return Err("unexpected results".into());
    }
    let callback =
        callback.common(TypeId::underlying).map_err(|reason| format!("in yield type, {reason}"))?;
    let callback = callback.signature().ok_or("argument is not func")?;
    match *callback.results.as_slice() {
        _ if callback.params.len() > 2 => Err("yield func has too many parameters".into()),
        [TypeId::BOOL] => Ok(callback.params.as_slice().into()),
        [result] if result.is_boolean() => Err("yield func returns user-defined boolean, not bool".into()),
        _ => Err("yield func does not return bool".into()),
    }
}
