//! Inferring type arguments: from typed arguments, then from constraints, then from untyped constants.

use gust_base::Pos;
use gust_syntax::NodeId;
use smallvec::SmallVec;

use super::collect::param_type;
use super::operand::{Mode, Operand};
use super::satisfy::{explain_missing, missing_method};
use super::unify::{Match, Unifier};
use super::untyped::wider_untyped;
use super::{Checker, current_spelling};
use crate::object::Object;
use crate::{ObjId, ObjKind, Subst, Term, TypeId, TypeList};

/// One problem of inference, which can involve several generic functions.
struct Inference {
    unifier: Unifier,
    /// Each generic function, with the type parameters that stand for its own.
    functions: SmallVec<[(NodeId, ObjId, TypeList); 2]>,
    /// Where to report that a type parameter stays unknown.
    pos: Pos,
}

/// An error, and where it is.
type Failure = (Pos, String);

impl Checker {
    /// Infers the type arguments of a generic callee and of generic functions among its arguments, which are
    /// assigned to `targets`. Returns the callee, and replaces those arguments.
    pub(super) fn infer_call(
        &mut self,
        node: NodeId,
        callee: Operand,
        targets: &[TypeId],
        args: &mut [Operand],
    ) -> Option<Operand> {
        let mut inference = self.inference(self.file.pos(node));
        let renaming = self.add_function(&mut inference, callee);
        if matches!(callee.mode, Mode::GenericFunction(_, TypeList::EMPTY)) {
            self.site.require(18, inference.pos, "implicit function instantiation");
        }
        let mut pairs = SmallVec::<[_; 6]>::new();
        for (&target, &arg) in targets.iter().zip(&*args) {
            if matches!(arg.mode, Mode::GenericFunction(_, TypeList::EMPTY)) {
                self.site.require(21, arg, "implicitly instantiated function as argument");
            }
            let ty = arg.ty.substitute(&self.add_function(&mut inference, arg));
            pairs.push((target.substitute(&renaming), Operand { ty, ..arg }));
        }
        if let Err((pos, reason)) = self.solve(&mut inference, &pairs) {
            fail!(self, pos, "in call to {}, {reason}", self.file.text(callee.node));
        }
        let mut instances = self.instances(&inference).into_iter();
        let mut instantiate =
            |x: Operand| if matches!(x.mode, Mode::GenericFunction(..)) { instances.next() } else { Some(x) };
        let callee = instantiate(callee);
        args.iter_mut().for_each(|arg| *arg = instantiate(*arg).unwrap_or(*arg));
        callee
    }

    /// Infers the missing type arguments of the generic function `x`, which is assigned to a `target`.
    pub(super) fn infer_from_target(&mut self, x: Operand, target: Option<TypeId>) -> Option<Operand> {
        let mut inference = self.inference(self.file.start(x.node));
        let ty = x.ty.substitute(&self.add_function(&mut inference, x));
        if target.is_some() {
            let how = if matches!(x.mode, Mode::GenericFunction(_, TypeList::EMPTY)) {
                "implicitly"
            } else {
                "partially"
            };
            self.site.require(21, x, format_args!("{how} instantiated function in assignment"));
        }
        let pair = target.map(|target| (ty, Operand::value(x.node, target.underlying())));
        if let Err((pos, reason)) = self.solve(&mut inference, pair.as_slice()) {
            fail!(self, pos, "{reason}");
        }
        self.instances(&inference).pop()
    }

    fn inference(&self, pos: Pos) -> Inference {
        Inference { unifier: Unifier::new(self.site.allows(21)), functions: SmallVec::new(), pos }
    }

    /// Adds the type parameters of `x`, if it is a generic function, and returns how they were renamed.
    fn add_function(&self, inference: &mut Inference, x: Operand) -> Subst {
        let Mode::GenericFunction(obj, given) = x.mode else { return Subst::EMPTY };
        let declared = obj.type_params();
        // Its parameters may already stand for something else: in its own body, or in another argument.
        let is_in_use =
            obj == self.body.owner || inference.functions.iter().any(|&(_, other, _)| other == obj);
        let params = if is_in_use { fresh_copies(declared) } else { declared };
        for (index, param) in params.iter().enumerate() {
            inference.unifier.add(param, given.as_slice().get(index).copied());
        }
        inference.functions.push((x.node, obj, params));
        if is_in_use { Subst::new(declared, params) } else { Subst::EMPTY }
    }

    fn instances(&mut self, inference: &Inference) -> SmallVec<[Operand; 2]> {
        let arguments =
            |params: TypeList| params.iter().filter_map(|param| inference.unifier.get(param)).collect();
        inference
            .functions
            .iter()
            .map(|&(node, obj, params)| self.function_instance(node, obj, arguments(params)))
            .collect()
    }

    /// Finds all type arguments, given parameter types and the operands that are assigned to them.
    fn solve(&self, inference: &mut Inference, pairs: &[(TypeId, Operand)]) -> Result<(), Failure> {
        let Inference { unifier, pos, .. } = inference;
        // Where a type argument is given, the operand need only be assignable to it.
        let with_given = |ty: TypeId| ty.map_params(&|param| unifier.get(param).unwrap_or(param));
        let pairs: SmallVec<[_; 6]> = pairs.iter().map(|&(target, x)| (with_given(target), x)).collect();
        for &(target, x) in pairs.iter().filter(|(_, x)| !x.ty.is_untyped()) {
            if (unifier.mentions_variable(target) || unifier.mentions_variable(x.ty))
                && !unifier.unify(target, x.ty, Match::Assignable)
            {
                return Err((self.file.start(x.node), self.describe_mismatch(unifier, target, x)));
            }
        }
        apply_constraints(unifier).map_err(|reason| (*pos, reason))?;
        self.apply_untyped(unifier, &pairs)?;
        resolve_references(unifier).map_err(|param| {
            let place =
                param.as_param().and_then(ObjId::pos).map(|pos| format!(" (declared at {})", pos.position()));
            (*pos, format!("cannot infer {param}{}", place.unwrap_or_default()))
        })
    }

    fn describe_mismatch(&self, unifier: &Unifier, target: TypeId, x: Operand) -> String {
        let (ty, text, params) = (x.ty, self.file.text(x.node), unifier.params());
        let inferred = target.map_params(&|param| unifier.get(param).unwrap_or(param));
        if params.iter().all(|&param| unifier.get(param).is_none()) {
            let mut names: Vec<_> = params.iter().map(TypeId::to_string).collect();
            let last = names.pop().unwrap_or_default();
            let joint = ["", " and ", ", and "][names.len().min(2)];
            format!(
                "type {ty} of {text} does not match {target} (cannot infer {}{joint}{last})",
                names.join(", ")
            )
        } else if inferred == target {
            format!("type {ty} of {text} does not match {target}")
        } else {
            format!("type {ty} of {text} does not match inferred type {inferred} for {target}")
        }
    }

    /// Gives each parameter that is still unknown the default type of the untyped constants passed for it.
    fn apply_untyped(&self, unifier: &mut Unifier, pairs: &[(TypeId, Operand)]) -> Result<(), Failure> {
        let mut widest = SmallVec::<[(TypeId, TypeId); 4]>::new();
        for &(param, x) in pairs {
            if !x.ty.is_untyped() || x.is_nil() || !unifier.is_variable(param) || unifier.get(param).is_some()
            {
                continue;
            }
            let Some((_, known)) = widest.iter_mut().find(|(other, _)| *other == param) else {
                widest.push((param, x.ty));
                continue;
            };
            let mismatch = || {
                (
                    self.file.start(x.node),
                    format!("mismatched types {known} and {} (cannot infer {param})", x.ty),
                )
            };
            *known = wider_untyped(*known, x.ty).ok_or_else(mismatch)?;
        }
        widest.into_iter().for_each(|(param, ty)| unifier.set(param, ty.default_type()));
        Ok(())
    }
}

/// New type parameters with the names and constraints of `params`.
fn fresh_copies(params: TypeList) -> TypeList {
    let originals = || params.iter().filter_map(TypeId::as_param);
    let copy = |param: ObjId| {
        param_type(Object::new(
            param.name(),
            param.package(),
            ObjKind::TypeParam,
            param.declaration().copied(),
        ))
    };
    let copies: TypeList = originals().map(copy).collect();
    for (original, copy) in originals().zip(copies.iter().filter_map(TypeId::as_param)) {
        let constraint = original.constraint().substitute(&Subst::new(params, copies));
        copy.data().second_type.get_or_init(|| constraint);
    }
    copies
}

/// Learns from the type parameters' constraints until there is nothing more to learn.
fn apply_constraints(unifier: &mut Unifier) -> Result<(), String> {
    let params = unifier.params();
    let count_known =
        |unifier: &Unifier| params.iter().filter(|&&param| unifier.get(param).is_some()).count();
    loop {
        let known_before = count_known(unifier);
        for &param in &params {
            let Some(constraint) = param.as_param().map(ObjId::constraint).filter(|&ty| ty != TypeId::ANY)
            else {
                continue;
            };
            let terms = param.terms();
            let Some(ty) = unifier.get(param) else {
                if let [Term { tilde: false, ty }] = terms[..] {
                    unifier.set(param, ty);
                }
                continue;
            };
            let unsatisfied = || {
                format!("{param} (type {ty}) does not satisfy {}", current_spelling().constraint(constraint))
            };
            let core = if let [only] = terms[..] { Some(only.ty) } else { param.core() };
            if core.is_some_and(|core| !unifier.unify(ty, core, Match::Loose)) {
                return Err(unsatisfied());
            }
            let ty = ty.map_params(&|param| unifier.get(param).unwrap_or(param));
            if unifier.is_variable(ty.strip_pointer().0) {
                continue;
            }
            if let Some(method) = constraint
                .interface()
                .and_then(|set| missing_method(ty, set, |a, b| unifier.unify(a, b, Match::Exact)))
            {
                return Err(format!("{} {}", unsatisfied(), explain_missing(ty, method)));
            }
        }
        if count_known(unifier) == known_before {
            return Ok(());
        }
    }
}

/// Replaces the type parameters inside inferred types by their own. Fails with one that has none.
fn resolve_references(unifier: &mut Unifier) -> Result<(), TypeId> {
    let mut open = unifier.params();
    loop {
        let is_closed = |param: TypeId| unifier.get(param).is_some_and(|ty| !unifier.mentions_variable(ty));
        open.retain(|param| !is_closed(*param));
        let closed = |ty: TypeId| {
            ty.map_params(&|param| unifier.get(param).filter(|_| is_closed(param)).unwrap_or(param))
        };
        let next = open.iter().find_map(|&param| {
            Some((param, closed(unifier.get(param)?))).filter(|&(_, ty)| !unifier.mentions_variable(ty))
        });
        match next {
            Some((param, ty)) => unifier.set(param, ty),
            None => return open.first().map_or(Ok(()), |&param| Err(param)),
        }
    }
}
