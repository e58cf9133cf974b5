//! Instantiating generic types and functions, and refusing programs that would need instances without end.
//!
//! Each instantiation makes the type parameters in an argument flow into the parameter that takes it. A
//! cycle of flows in which one wraps its source in a larger type would grow for ever.

use gust_base::{HashMap, Pos};
use gust_syntax::{List, Node, NodeId};
use smallvec::SmallVec;

use super::graph::Graph;
use super::operand::{Mode, Operand};
use super::satisfy::explain_unsatisfied;
use super::{Checker, Site};
use crate::note::Note;
use crate::{Instance, ObjId, ObjKind, PkgId, Subst, TypeId, TypeList};

/// The type parameter `to` is given the argument `argument`, which mentions the type parameter `from`.
#[derive(Clone, Copy)]
pub(crate) struct Flow {
    from: ObjId,
    to: ObjId,
    argument: TypeId,
    pos: Pos,
}

/// A method's type parameters stand for those of its receiver's type.
fn representative(param: ObjId) -> ObjId {
    let of_base = || {
        let base = param.data().owner?.receiver_base()?;
        base.type_params().as_slice().get(param.declaration()?.index as usize)?.as_param()
    };
    of_base().unwrap_or(param)
}

impl Checker {
    fn type_arguments(&mut self, list: List) -> Option<SmallVec<[TypeId; 4]>> {
        let types: SmallVec<[_; 4]> = self.file[list].iter().map(|&arg| self.variable_type(arg)).collect();
        (!types.contains(&TypeId::INVALID)).then_some(types)
    }

    /// The instance `node` of the generic type or alias `obj`.
    pub(super) fn instantiate_type(&mut self, obj: ObjId, node: NodeId, list: List) -> Option<TypeId> {
        let given = self.type_arguments(list)?;
        let (have, want) = (given.len(), obj.own_type_params().len());
        if have != want {
            let problem = if have < want { "not enough" } else { "too many" };
            error!(self, node, "{problem} type arguments for type {}: have {have}, want {want}", obj.name());
            // The partial instance is a type of its own, so that its uses are still checked.
            let is_usable = have < want && obj.kind() == ObjKind::Type && obj.implicit_type_params() == 0;
            return is_usable.then(|| obj.ty().instantiate(TypeList::of(&given)));
        }
        let params = obj.type_params();
        let args = params.iter().take(obj.implicit_type_params()).chain(given).collect();
        self.verify_instance(obj, args, node);
        Some(match obj.kind() {
            ObjKind::Alias => obj.ty().substitute(&Subst::new(params, args)),
            _ => self.sized(node, obj.ty().instantiate(args)),
        })
    }

    /// `f[list]` for the generic function `obj`, which may leave some type arguments to be inferred.
    pub(super) fn explicit_instance(&mut self, node: NodeId, obj: ObjId, list: List) -> Option<Operand> {
        self.site.require(18, self.file.pos(node), "function instantiation");
        let args = TypeList::of(&self.type_arguments(list)?);
        let (have, want) = (args.len(), obj.type_params().len());
        if have > want {
            fail!(
                self,
                self.file[list][want],
                "got {have} type arguments but {} has {want} type parameters",
                obj.name()
            );
        }
        Some(if have < want {
            Operand::new(node, Mode::GenericFunction(obj, args), obj.ty())
        } else {
            self.function_instance(node, obj, args)
        })
    }

    /// Records that `node` denotes the generic function `obj` with all its type arguments.
    pub(super) fn function_instance(&mut self, node: NodeId, obj: ObjId, type_args: TypeList) -> Operand {
        self.verify_instance(obj, type_args, node);
        let ty = obj.ty().substitute(&Subst::new(obj.type_params(), type_args));
        let note = Note::Instance(self.body.instances.len() as u32);
        self.body.instances.push(Instance { obj, type_args });
        self.record(node, ty, note);
        if let Node::Index { x, .. } = self.file[node] {
            self.record(x, ty, note);
        }
        Operand::value(node, ty)
    }

    /// Sees to it that `args` are checked against the constraints of `obj`.
    fn verify_instance(&self, obj: ObjId, args: TypeList, node: NodeId) {
        self.site.later(move |site| {
            let subst = Subst::new(obj.type_params(), args);
            let written =
                if let Node::Index { indices, .. } = site.file[node] { &site.file[indices] } else { &[] };
            let params = obj.own_type_params().iter().filter_map(|ty| ty.as_param());
            for (index, (param, &arg)) in
                params.zip(&args.as_slice()[obj.implicit_type_params()..]).enumerate()
            {
                let at = written.get(index).copied().unwrap_or(node);
                if let Some(reason) = explain_unsatisfied(site, arg, param.constraint().substitute(&subst)) {
                    return site.error(at, reason);
                }
                if arg.not_in_heap() {
                    let arg = arg
                        .named()
                        .and_then(|(obj, _)| Some(format!("{}.{}", obj.package()?.path(), obj.name())))
                        .unwrap_or_else(|| arg.to_string());
                    site.late_error(
                        at,
                        format!("cannot use incomplete (or unallocatable) type as a type argument: {arg}"),
                    );
                }
                record_flows(site, param, arg, at);
            }
        });
    }
}

fn record_flows(site: Site, to: ObjId, argument: TypeId, at: NodeId) {
    if to.package() == Some(site.pkg) {
        argument.for_each_param(|from| {
            let flow = from.as_param().map(|from| Flow {
                from: representative(from),
                to,
                argument,
                pos: site.file.start(at),
            });
            site.pkg.findings().flows.extend(flow);
        });
    }
}

pub(super) fn report_endless_instantiation(pkg: PkgId) {
    let mut flows = std::mem::take(&mut pkg.findings().flows);
    if flows.iter().all(|flow| flow.argument.is_param()) {
        return;
    }
    flows.sort_by_key(|flow| (flow.pos.file.source().path.as_bytes(), flow.pos.offset));
    let mut numbers = HashMap::default();
    let mut number = |param| {
        let next = numbers.len() as u32;
        *numbers.entry(param).or_insert(next)
    };
    let edges: Vec<_> = flows.iter().map(|flow| (number(flow.from), number(flow.to))).collect();
    let components = Graph::new(numbers.len(), edges.clone()).components();
    let mut on_cycles = flows
        .iter()
        .zip(edges)
        .filter(|(_, (from, to))| components[*from as usize] == components[*to as usize]);
    if let Some((flow, _)) = on_cycles.find(|(flow, _)| !flow.argument.is_param())
        && let Some(at) = flow.to.declaration()
    {
        let site = Site::new(pkg, at.file);
        let _current = site.enter();
        error!(
            site,
            at.name,
            "instantiation cycle:\n\t{}: {} instantiated as {}",
            flow.pos.position(),
            flow.to.name(),
            flow.argument
        );
    }
}
