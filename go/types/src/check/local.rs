//! Functions and their variables: declaring them, and finding out how each is used and captured.

use gust_base::{Name, name};
use gust_syntax::{List, Node, NodeId};

use super::Checker;
use super::branch::Jumps;
use super::operand::{Mode, Operand};
use super::scope::{Binding, is_blank};
use crate::note::Note;
use crate::{Function, Local, LocalId, ObjId, Signature, TypeId, TypeKind, TypeList};

/// A function whose body is being checked.
pub(super) struct Frame {
    pub function: Function,
    /// `None` for the body of a loop over a function, which returns and jumps as part of the enclosing one.
    pub results: Option<TypeList>,
    pub has_named_results: bool,
    pub jumps: Jumps,
    /// The depth of loops at which the function is created.
    loop_depth: u32,
}

impl Checker {
    pub(super) fn function_declaration(&mut self, obj: ObjId) {
        if let Node::Func { recv, ty, body: Some(body), .. } = self.file[self.declaration.node]
            && let Some(signature) = obj.signature()
        {
            let receiver = recv.map(|field| (field, obj.receiver().unwrap_or(TypeId::INVALID)));
            self.record(ty, obj.ty(), Note::Type);
            self.function_body(self.declaration.node, receiver, ty, signature, body);
        }
    }

    pub(super) fn function_literal(
        &mut self,
        node: NodeId,
        ty_node: NodeId,
        body: NodeId,
    ) -> Option<Operand> {
        let ty = self.type_expr(ty_node);
        if self.skimming {
            // The initializer is checked again in full.
        } else if let Some(postponed) = &mut self.postponed_literals {
            *postponed = true;
        } else {
            let (signature, outer) = (ty.signature()?, (self.saw_call, self.site.blame.take()));
            self.in_block(|checker| checker.function_body(node, None, ty_node, signature, body));
            (self.saw_call, self.site.blame) = outer;
        }
        Some(Operand::value(node, ty))
    }

    /// Checks a body in the current block, which holds the function's type parameters if it has any.
    fn function_body(
        &mut self,
        node: NodeId,
        receiver: Option<(NodeId, TypeId)>,
        ty: NodeId,
        signature: Signature,
        body: NodeId,
    ) {
        let (Node::FuncType { params, results, .. }, Node::Block { stmts, close }) =
            (self.file[ty], self.file[body])
        else {
            return;
        };
        let first_local = self.body.locals.len();
        self.enter_function(node, Some(signature.results));
        let receiver = receiver.and_then(|(field, ty)| {
            let Node::Field { names, .. } = self.file[field] else { return None };
            Some(self.parameter(self.file[names].first().copied(), field, ty))
        });
        let (params, result_locals) =
            (self.parameters(params, signature.params), self.parameters(results, signature.results));
        let has_named_results = self.file.fields(results).any(|(name, _)| name.is_some());
        let frame = self.frame();
        (frame.function.receiver, frame.function.params, frame.function.results) =
            (receiver, params, result_locals);
        frame.has_named_results = has_named_results;

        if !self.statements(stmts, None) && !signature.results.is_empty() {
            error!(self, self.file.pos_at(close), "missing return");
        }
        if self.resolve_gotos() {
            // A jump backwards is a loop whose extent is not known.
            for local in &mut self.body.locals[first_local..] {
                local.reassigned_after_capture |= local.reassigned && local.captured;
            }
        }
        self.leave_function();
    }

    pub(super) fn enter_function(&mut self, node: NodeId, results: Option<TypeList>) {
        let function =
            Function { node, receiver: None, params: Vec::new(), results: Vec::new(), captures: Vec::new() };
        self.frames.push(Frame {
            function,
            results,
            has_named_results: false,
            jumps: Jumps::default(),
            loop_depth: self.loop_depth,
        });
    }

    pub(super) fn leave_function(&mut self) {
        self.body.functions.extend(self.frames.pop().map(|frame| frame.function));
    }

    /// The function that a `return` here would leave.
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames
            .iter_mut()
            .rfind(|frame| frame.results.is_some())
            .expect("a statement is inside a function")
    }

    fn parameters(&mut self, fields: List, types: TypeList) -> Vec<LocalId> {
        let mut locals = Vec::with_capacity(types.len());
        locals.extend(
            self.file
                .fields(fields)
                .zip(types.iter())
                .map(|((name, node), ty)| self.parameter(name, node, ty)),
        );
        locals
    }

    /// Repeated names were reported with the signature.
    fn parameter(&mut self, ident: Option<NodeId>, place: NodeId, ty: TypeId) -> LocalId {
        let name = ident.map_or(name!("_"), |ident| self.file.name(ident));
        let local = self.add_local(name, ident.unwrap_or(place), ty, true);
        if let Some(ident) = ident {
            self.record(ident, ty, Note::Declares(local));
            if !is_blank(name) && self.scopes.lookup_in_block(name).is_none() {
                self.scopes.bind(name, ident, Binding::Variable(local));
            }
        }
        local
    }

    pub(super) fn add_local(&mut self, name: Name, place: NodeId, ty: TypeId, used: bool) -> LocalId {
        self.body.locals.push(Local {
            name,
            pos: self.file.pos(place),
            ty,
            owner: self.frames.last().expect("a local is inside a function").function.node,
            address_taken: false,
            reassigned: false,
            captured: false,
            reassigned_after_capture: false,
            used,
            loop_depth: self.loop_depth,
        });
        LocalId::new(self.body.locals.len() - 1)
    }

    /// Declares the `Ident` `node` as a variable. After an error it need not be used.
    pub(super) fn declare_variable(&mut self, node: NodeId, ty: Option<TypeId>, had_error: bool) {
        let (name, ty) = (self.file.name(node), ty.unwrap_or(TypeId::INVALID));
        if is_blank(name) {
            return self.record(node, ty, Note::Blank);
        }
        self.site.refuse_if_not_in_heap(
            node,
            ty,
            "is incomplete (or unallocatable); stack allocation disallowed",
        );
        let local = self.add_local(name, node, ty, had_error || ty == TypeId::INVALID);
        self.record(node, ty, Note::Declares(local));
        self.body.locals[local.index()].used |= !self.declare(node, Binding::Variable(local));
    }

    #[inline]
    pub(super) fn mention_local(&mut self, node: NodeId, local: LocalId) -> Operand {
        self.capture(local);
        self.entry(node).set_note(Note::Local(local));
        Operand::new(node, Mode::Variable, self.body.local(local).ty)
    }

    /// Makes each function between here and the declaration of a variable capture it.
    #[inline]
    pub(super) fn capture(&mut self, id: LocalId) {
        let local = &mut self.body.locals[id.index()];
        for frame in self.frames.iter_mut().rev().take_while(|frame| frame.function.node != local.owner) {
            if !self.captures.insert((frame.function.node, id)) {
                break;
            }
            frame.function.captures.push(id);
            // In a loop, an assignment that comes earlier in the source also comes later in time.
            local.reassigned_after_capture |= local.reassigned && frame.loop_depth > local.loop_depth;
            local.captured = true;
        }
    }

    /// Runs `check` on code that may be evaluated before what precedes it in the source, as cases are.
    pub(super) fn out_of_order(&mut self, check: impl FnOnce(&mut Self)) {
        let first = self.body.locals.len();
        self.loop_depth += 1;
        check(self);
        self.loop_depth -= 1;
        self.body.locals[first..].iter_mut().for_each(|local| local.loop_depth = self.loop_depth);
    }

    /// The local variable that `node` is, or is a part of.
    pub(super) fn root_variable(&self, mut node: NodeId) -> Option<LocalId> {
        loop {
            node = match (self.file[node], self.body.note(node)) {
                (Node::Paren(x), _) => x,
                (Node::Selector { x, .. }, Note::Field(_)) if self.body.type_of(x).pointee().is_none() => x,
                (Node::Selector { x, .. }, Note::Selection(index))
                    if !self.body.selections[index as usize].member.indirect =>
                {
                    x
                }
                (Node::Index { x, .. }, _)
                    if !self
                        .body
                        .type_of(x)
                        .all(|ty| !matches!(ty.underlying_kind(), TypeKind::Array { .. })) =>
                {
                    x
                }
                _ => return self.body.local_of(node),
            };
        }
    }

    pub(super) fn mark_address_taken(&mut self, node: NodeId) {
        if let Some(local) = self.root_variable(node) {
            self.body.locals[local.index()].address_taken = true;
        }
    }

    pub(super) fn mark_reassigned(&mut self, local: LocalId) {
        let local = &mut self.body.locals[local.index()];
        local.reassigned = true;
        local.reassigned_after_capture |= local.captured;
    }

    /// What sort of variable it is, for messages.
    pub(super) fn describe_local(&self, local: LocalId) -> &'static str {
        let is = |test: &dyn Fn(&Function) -> bool| self.frames.iter().any(|frame| test(&frame.function));
        match () {
            () if is(&|function| function.receiver == Some(local)) => "receiver",
            () if is(&|function| function.params.contains(&local)) => "parameter",
            () if is(&|function| function.results.contains(&local)) => "result variable",
            () => "local variable",
        }
    }

    /// Reports unused variables, and puts the tables in their final order.
    pub(super) fn finish_declaration(&mut self) {
        for local in self.body.locals.iter().filter(|local| !local.used) {
            error!(self, local.pos, "declared and not used: {}", local.name);
        }
        self.body.functions.sort_unstable_by_key(|function| function.node);
    }
}
