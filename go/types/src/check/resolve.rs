//! Resolving facts about objects on demand, and reporting the cycles that this runs into.
//!
//! Naming a defined type needs nothing of its declaration, so a legal cycle never comes back to a fact
//! that is under way; one that does is an error. Checks that look inside types wait until nothing is under way.

use std::cell::{Cell, RefCell};
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use gust_base::Name;
use gust_syntax::{Node, NodeId, NodeRange};

use super::{Checker, Site};
use crate::{Declaration, ObjId, ObjKind, TypeId};

/// The longest chain of declarations in which each needs the next. It keeps the stack within 256 MB.
const MAX_CHAIN: usize = 20_000;

/// Something to be known about an object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fact {
    /// Its type, and its value if it is a constant.
    Type,
    /// The underlying type of a defined type, the constraint of a type parameter, or the receiver of a method.
    SecondType,
}

impl Fact {
    fn slot(self, obj: ObjId) -> &'static OnceLock<TypeId> {
        if self == Self::Type { &obj.data().ty } else { &obj.data().second_type }
    }
}

/// The right to resolve facts of trusted packages, which any thread may ask for. One thread has it at a
/// time, as often as it likes. A package that is being checked needs none: nobody else sees it yet.
struct Turn(Option<MutexGuard<'static, ()>>);

impl Turn {
    fn take() -> Self {
        static LOCK: Mutex<()> = Mutex::new(());
        Self((!HAS_TURN.replace(true)).then(|| LOCK.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        HAS_TURN.set(self.0.is_none());
    }
}

#[derive(Default)]
struct Agenda {
    under_way: Vec<(ObjId, Fact)>,
    /// How many calls of [`deferring_checks`] are active.
    depth: usize,
    deferred: Vec<Box<dyn FnOnce()>>,
}

thread_local! {
    static AGENDA: RefCell<Agenda> = RefCell::default();
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_idle() -> bool {
    AGENDA.with_borrow(|agenda| agenda.depth == 0)
}

pub(super) fn defer(check: Box<dyn FnOnce()>) {
    AGENDA.with_borrow_mut(|agenda| agenda.deferred.push(check));
}

/// Works out a fact that is not known yet; `None` if it depends on itself.
#[cold]
pub(crate) fn resolve(obj: ObjId, fact: Fact) -> Option<TypeId> {
    let declaration = *obj.declaration()?;
    let _turn = obj.package()?.is_trusted().then(Turn::take);
    if let Some(&known) = fact.slot(obj).get() {
        return Some(known);
    }
    if obj.data().started[fact as usize].load(Ordering::Relaxed) {
        let cycle = AGENDA.with_borrow(|agenda| {
            let start = agenda.under_way.iter().rposition(|&other| other == (obj, fact))?;
            Some(agenda.under_way[start..].iter().map(|&(obj, _)| obj).collect::<Vec<_>>())
        })?;
        // As in Go's compiler, a signature can mention its own function, as long as only the size matters.
        if obj.kind() == ObjKind::Func && fact == Fact::Type {
            return Some(TypeId::function(&[], &[], false));
        }
        if !report_anonymous_cycle(&cycle) {
            report_cycle(&cycle);
        }
        return None;
    }
    let owner = if obj.kind() == ObjKind::TypeParam { obj.data().owner? } else { obj };
    let at = *owner.declaration()?;
    let nodes = nodes_needed(&at);
    let too_deep = AGENDA.with_borrow(|agenda| agenda.under_way.len() >= MAX_CHAIN);
    Some(establish(obj, fact, || {
        let mut checker = Checker::new(owner, at, nodes);
        if too_deep {
            error!(
                checker,
                declaration.name, "more than {MAX_CHAIN} declarations in a chain depend on each other"
            );
            return TypeId::INVALID;
        }
        checker.postponed_literals = Some(false);
        let ty = checker.fact(obj, &declaration, fact);
        if checker.postponed_literals == Some(true) {
            checker.site.later(move |_| {
                let mut checker = Checker::new(owner, at, nodes);
                checker.fact(obj, &declaration, fact);
                checker.finish_declaration();
            });
        }
        ty
    }))
}

/// The nodes that working out a fact looks at, so that the checker's table is no larger than it must be.
fn nodes_needed(at: &Declaration) -> NodeRange {
    let (file, index) = (at.file, at.index as usize);
    let after = |before: NodeId, last: NodeId| NodeRange {
        start: before.index() as u32 + 1,
        end: last.index() as u32 + 1,
    };
    match file[at.node] {
        Node::Func { ty, .. } => NodeRange { end: ty.index() as u32 + 1, ..at.nodes() },
        Node::Var { names, ty: Some(ty), .. } => after(file[names][file[names].len() - 1], ty),
        Node::Var { names, ty: None, values } | Node::Const { names, ty: None, values, .. }
            if index > 0 && file[names].len() == file[values].len() =>
        {
            after(file[values][index - 1], file[values][index])
        }
        _ => at.nodes(),
    }
}

/// Records what `work` gives as a fact, which counts as under way meanwhile.
pub(super) fn establish(obj: ObjId, fact: Fact, work: impl FnOnce() -> TypeId) -> TypeId {
    obj.data().started[fact as usize].store(true, Ordering::Relaxed);
    deferring_checks(|| {
        AGENDA.with_borrow_mut(|agenda| agenda.under_way.push((obj, fact)));
        let ty = work();
        AGENDA.with_borrow_mut(|agenda| agenda.under_way.pop());
        *fact.slot(obj).get_or_init(|| ty)
    })
}

/// Runs `work`, during which some type is half known, and then the checks that had to wait.
pub(crate) fn deferring_checks<T>(work: impl FnOnce() -> T) -> T {
    AGENDA.with_borrow_mut(|agenda| agenda.depth += 1);
    let result = work();
    // A check may resolve more. Its checks join the queue, so that the stack stays flat.
    let ready = |agenda: &mut Agenda| if agenda.depth == 1 { agenda.deferred.pop() } else { None };
    while let Some(check) = AGENDA.with_borrow_mut(ready) {
        check();
    }
    AGENDA.with_borrow_mut(|agenda| agenda.depth -= 1);
    result
}

/// For each interface literal in the declaration of a type, whether it is the whole type.
fn interface_literals(obj: ObjId) -> impl Iterator<Item = bool> {
    let declarations =
        obj.declaration().into_iter().filter(|at| matches!(at.file[at.node], Node::TypeDecl { .. }));
    declarations.flat_map(|at| {
        let nodes = (at.name.index()..at.node.index()).map(NodeId::new);
        let literals = nodes
            .filter(|&node| matches!(at.file[node], Node::InterfaceType(elements) if !elements.is_empty()));
        literals.map(|node| node.index() + 1 == at.node.index())
    })
}

/// Reports a cycle of types that runs through a nested interface literal, and says whether it is one.
fn report_anonymous_cycle(cycle: &[ObjId]) -> bool {
    let is_anonymous = cycle.iter().all(|obj| obj.kind() == ObjKind::Type)
        && cycle.iter().any(|&obj| interface_literals(obj).any(|is_whole| !is_whole));
    // All such cycles that one declaration leads to are reported together.
    let outermost = AGENDA.with_borrow(|agenda| agenda.under_way.first().map(|&(obj, _)| obj));
    if let Some((pkg, at)) =
        outermost.filter(|_| is_anonymous).and_then(|obj| obj.package().zip(obj.declaration()))
    {
        error!(
            Site::new(pkg, at.file),
            at.name, "invalid recursive type: anonymous interface refers to itself"
        );
    }
    is_anonymous
}

/// Reports that each of `cycle` refers to the next, and the last to the first.
pub(crate) fn report_cycle(cycle: &[ObjId]) {
    let mut cycle = cycle.to_vec();
    cycle.dedup();
    if let [obj] = cycle[..] {
        cycle.extend(intermediary(obj));
    }
    // An alias of an interface literal adds nothing to the cycle of the type that embeds it.
    if cycle.iter().any(|obj| obj.kind() == ObjKind::Type) {
        cycle.retain(|&obj| obj.kind() != ObjKind::Alias || interface_literals(obj).next().is_none());
    }

    // A generic type of another package can be on the cycle, but the cycle is that of the newest package.
    let Some(pkg) = cycle.iter().filter_map(|obj| obj.package()).max() else { return };
    let place = |obj: ObjId| (obj.package() != Some(pkg), !obj.type_params().is_empty(), obj.place());
    let first = (0..cycle.len()).min_by_key(|&index| place(cycle[index])).unwrap_or(0);
    cycle.rotate_left(first);
    let (obj, name) = (cycle[0], cycle[0].name());
    let Some(at) = obj.declaration() else { return };
    let is_value = |obj: &ObjId| matches!(obj.kind(), ObjKind::Const | ObjKind::Var);
    let (heading, joint) = match obj.kind() {
        _ if cycle.iter().all(is_value) => return super::init_order::report_cycle(&cycle),
        ObjKind::Type | ObjKind::Alias | ObjKind::TypeParam => ("invalid recursive type", ""),
        _ => ("invalid cycle in declaration", " of"),
    };
    let message = match cycle.len() {
        1 => format!("{heading}: {name} refers to itself"),
        _ => format!("{heading}{joint} {name}{}", describe_steps(&cycle)),
    };
    // It is an instance that makes a generic type recursive.
    let next = cycle[1 % cycle.len()].name();
    let is_generic = obj.kind() == ObjKind::Type && !obj.own_type_params().is_empty();
    let instance = mentions(obj).find(|&(_, other)| is_generic && other == next);
    Site::new(pkg, at.file).error(instance.map_or(at.name, |(node, _)| node), message);
}

/// The identifiers in the declaration of `obj`, after its name and type parameters.
fn mentions(obj: ObjId) -> impl Iterator<Item = (NodeId, Name)> {
    obj.declaration().into_iter().flat_map(|at| {
        let after = match at.file[at.node] {
            Node::TypeDecl { type_params, .. } => at.file[type_params].last().copied().unwrap_or(at.name),
            _ => at.name,
        };
        (after.index() + 1..at.node.index())
            .map(NodeId::new)
            .filter_map(|node| Some((node, at.file.as_ident(node)?)))
    })
}

/// The declaration by way of which `obj` refers to itself. It is no part of the cycle that was found,
/// because what it says of `obj` was known already.
fn intermediary(obj: ObjId) -> Option<ObjId> {
    let names_it = |other: &ObjId| mentions(*other).any(|(_, name)| name == obj.name());
    let pkg = obj.package().filter(|_| !names_it(&obj))?;
    mentions(obj)
        .filter_map(|(_, name)| pkg.lookup(name))
        .filter(|other| other.kind() != ObjKind::Func)
        .find(names_it)
}

/// One line for each step of a cycle.
pub(super) fn describe_steps(cycle: &[ObjId]) -> String {
    let name = |obj: ObjId| match obj.package().filter(|&pkg| Some(pkg) != cycle[0].package()) {
        Some(pkg) => format!("{}.{}", pkg.name(), obj.name()),
        None => obj.name().to_string(),
    };
    let steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
    steps
        .filter_map(|(obj, next)| {
            Some(format!("\n\t{}: {} refers to {}", obj.pos()?.position(), name(*obj), name(*next)))
        })
        .collect()
}
