//! The order in which package-level variables are initialized, and the cycles that leave none.
//!
//! The next variable is the first in the source whose dependencies are all initialized. Functions only
//! pass dependencies on, so each group of mutually recursive ones is one node that is done as soon as it can be.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use gust_syntax::Node;

use super::Site;
use super::graph::Graph;
use super::resolve::describe_steps;
use crate::{Initializer, ObjId, ObjKind, PkgId, TypeId};

pub(crate) fn init_order(pkg: PkgId) -> Vec<Initializer> {
    let objects = pkg.objects();
    let graph = dependencies(pkg);
    let components = graph.components();
    let component = |node: u32| components[node as usize];
    let is_value = |node: u32| matches!(objects[node as usize].kind(), ObjKind::Var | ObjKind::Const);

    let mut has_cycle = vec![false; objects.len()];
    for &(from, to) in graph.edges() {
        if is_value(from)
            && component(from) == component(to)
            && !std::mem::replace(&mut has_cycle[component(from) as usize], true)
        {
            let cycle =
                graph.cycle_through(from, |node| component(node) == component(from)).unwrap_or_default();
            let cycle: Vec<_> = cycle.into_iter().map(|node| objects[node as usize]).collect();
            // A cycle that left a type unknown was reported when that was looked for.
            if cycle.iter().all(|obj| obj.ty() != TypeId::INVALID) {
                report_cycle(&cycle);
            }
        }
    }

    let reversed = graph.edges().iter().map(|&(from, to)| (component(to), component(from)));
    let dependents = Graph::new(objects.len(), reversed.filter(|(a, b)| a != b).collect());
    let mut waiting = vec![0_u32; objects.len()];
    dependents.edges().iter().for_each(|&(_, dependent)| waiting[dependent as usize] += 1);
    let priority = |node: u32| Reverse((objects[node as usize].kind() == ObjKind::Var, node));
    let takes_part = |node: u32| is_value(node) || dependents.successors(node).next().is_some();
    let mut ready: BinaryHeap<_> = (0..objects.len() as u32)
        .filter(|&node| waiting[node as usize] == 0 && takes_part(node))
        .map(priority)
        .collect();
    let mut order = Vec::new();
    while let Some(Reverse((_, node))) = ready.pop() {
        order.extend(initializer(objects, node as usize));
        for dependent in dependents.successors(node) {
            waiting[dependent as usize] -= 1;
            ready.extend((waiting[dependent as usize] == 0).then(|| priority(dependent)));
        }
    }
    order
}

/// The initializer of `objects[position]`, if it is a variable that comes first on the left of one.
fn initializer(objects: &[ObjId], position: usize) -> Option<Initializer> {
    let at = objects[position].declaration()?;
    let Node::Var { names, values, .. } = at.file[at.node] else { return None };
    let (count, values) = (at.file[names].len(), &at.file[values]);
    let vars = &objects[position..][..if values.len() == 1 && at.index == 0 { count } else { 1 }];
    Some(Initializer { vars: vars.to_vec(), value: *values.get(at.index as usize)? })
}

/// The references among the objects that variables and constants lead to. Nodes are their positions.
fn dependencies(pkg: PkgId) -> Graph {
    let objects = pkg.objects();
    let mut reached: Vec<_> =
        objects.iter().map(|obj| matches!(obj.kind(), ObjKind::Var | ObjKind::Const)).collect();
    let mut pending: Vec<_> = (0..objects.len()).filter(|&position| reached[position]).collect();
    let mut edges = Vec::new();
    while let Some(from) = pending.pop() {
        for_each_reference(objects[from], |target| {
            let Some(to) = pkg.position(target) else { return };
            edges.push((from as u32, to as u32));
            pending.extend((!std::mem::replace(&mut reached[to], true)).then_some(to));
        });
    }
    Graph::new(objects.len(), edges)
}

fn for_each_reference(obj: ObjId, mut visit: impl FnMut(ObjId)) {
    if obj.kind() == ObjKind::Const {
        obj.ty();
    }
    obj.data()
        .constant_references
        .get()
        .into_iter()
        .flat_map(|targets| targets.iter())
        .for_each(|&target| visit(target));
    let (Some(body), Some(at)) = (obj.body(), obj.declaration()) else { return };
    let mut references = &body.references[..];
    if let Node::Var { values, .. } = body.file[body.node]
        && let values @ [_, _, ..] = &body.file[values]
    {
        // Values are checked in order, and each is the last of its nodes.
        let end_of = |index: usize| {
            values.get(index).map_or(0, |&value| references.partition_point(|&(node, _)| node <= value))
        };
        let index = at.index as usize;
        references = references.get(end_of(index.wrapping_sub(1))..end_of(index)).unwrap_or_default();
    }
    references.iter().for_each(|&(_, target)| visit(target));
}

/// Reports that each of `cycle`, which starts with a variable or constant, refers to the next.
pub(super) fn report_cycle(cycle: &[ObjId]) {
    let Some((obj, pkg, at)) = cycle.first().and_then(|&obj| Some((obj, obj.package()?, obj.declaration()?)))
    else {
        return;
    };
    let site = Site::new(pkg, at.file);
    match cycle.len() {
        1 => error!(site, at.name, "initialization cycle: {} refers to itself", obj.name()),
        _ => error!(site, at.name, "initialization cycle for {}{}", obj.name(), describe_steps(cycle)),
    }
}
