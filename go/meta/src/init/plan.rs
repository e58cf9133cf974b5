//! Splits a package's initialisers into static data and code.

use std::sync::{LazyLock, PoisonError, RwLock};

use gust_base::{FileId, HashMap, name};
use gust_object::Sym;
use gust_syntax::{Node, NodeId};
use gust_types::{Body, Initializer, ObjId, PkgId, TypeId, TypeKind};

use super::effects::{self, Closures};
use super::evaluate::{Evaluated, evaluate};
use crate::image::Image;

/// A part ends after about this many syntax nodes, so that a large package's parts compile in parallel.
const PART_NODES: usize = 4000;
/// A map whose initialiser has fewer nodes is not worth a part of its own.
const OPTIONAL_MAP_NODES: usize = 20;

/// Something that runs when a package is initialised.
#[derive(Clone, Copy)]
pub enum Step {
    /// Evaluates an initialiser and assigns to its variables.
    Assign(&'static Initializer),
    /// Fills a hole in static data: evaluates `value`, converts it to `ty` and stores it there.
    Fill { body: &'static Body, value: NodeId, ty: TypeId, target: Sym, offset: u64 },
}

/// The steps of one function.
#[derive(Default)]
pub struct Part {
    pub steps: Vec<Step>,
    /// Whether it only builds a map, and so runs only in a program that uses the map's variable.
    pub is_optional: bool,
    nodes: usize,
}

/// How a package is initialised.
#[derive(Default)]
pub struct Plan {
    /// The functions that initialise variables, in the order in which they run.
    pub parts: Vec<Part>,
    /// The `init` functions that do anything.
    pub(super) functions: Vec<ObjId>,
    pub(super) images: HashMap<ObjId, StaticVariable>,
    pub(super) optional_parts: HashMap<ObjId, u32>,
    pub(super) literals: Literals,
    /// How many of the initialisers so far can change variables.
    epoch: u32,
}

/// A variable that is initialised statically, at least in part.
pub(super) struct StaticVariable {
    pub image: Image,
    /// The epoch in which the image is all of its value; `None` if it has holes.
    whole_in: Option<u32>,
}

/// The outermost function literals of the initialisers, which are numbered from 1.
#[derive(Default)]
pub(super) struct Literals {
    in_order: Vec<(&'static Body, NodeId)>,
    numbers: HashMap<(FileId, NodeId), u32>,
}

/// The plan of a package that has no errors.
pub fn plan(pkg: PkgId) -> &'static Plan {
    static PLANS: LazyLock<RwLock<HashMap<PkgId, &'static Plan>>> = LazyLock::new(RwLock::default);
    if let Some(plan) = PLANS.read().unwrap_or_else(PoisonError::into_inner).get(&pkg) {
        return plan;
    }
    let plan = Plan::new(pkg);
    PLANS
        .write()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(pkg)
        .or_insert_with(|| Box::leak(Box::new(plan)))
}

impl Step {
    /// The expression that the step evaluates.
    pub fn expression(self) -> (&'static Body, NodeId) {
        match self {
            Self::Assign(initializer) => (initializer.body(), initializer.value),
            Self::Fill { body, value, .. } => (body, value),
        }
    }

    fn may_change_variables(&self) -> bool {
        let (body, value) = self.expression();
        effects::may_change_variables(body, value)
    }

    fn node_count(self) -> usize {
        let (body, value) = self.expression();
        effects::node_count(body, value)
    }
}

impl Plan {
    fn new(pkg: PkgId) -> Self {
        let functions = pkg.init_functions().iter().copied().filter(|&obj| !effects::does_nothing(obj));
        let mut plan = Self { functions: functions.collect(), ..Self::default() };
        for initializer in pkg.init_order() {
            plan.literals.add(initializer);
            let (mut image, mut steps) = plan.split(initializer);
            if steps.iter().any(Step::may_change_variables) {
                plan.epoch += 1;
                if image.is_some() {
                    (image, steps) = plan.split(initializer);
                }
            }
            if let Some(image) = image {
                let whole_in = steps.is_empty().then_some(plan.epoch);
                plan.images.insert(initializer.vars[0], StaticVariable { image, whole_in });
            }
            steps.into_iter().for_each(|step| plan.schedule(step));
        }
        plan
    }

    /// Whether anything runs.
    pub fn has_work(&self) -> bool {
        !self.parts.is_empty() || !self.functions.is_empty()
    }

    /// The declaration and node of the literal with this number.
    pub fn literal(&self, number: u32) -> (&'static Body, NodeId) {
        self.literals.in_order[number as usize - 1]
    }

    /// The value of `var` at this point of initialisation, if no code can have had a part in it.
    pub(super) fn known_value(&self, var: ObjId) -> Option<&Image> {
        self.images.get(&var).filter(|known| known.whole_in == Some(self.epoch)).map(|known| &known.image)
    }

    /// The static part of an initialiser, and the rest.
    fn split(&self, initializer: &'static Initializer) -> (Option<Image>, Vec<Step>) {
        let is_discarded = initializer.vars.iter().all(|var| var.name() == name!("_"));
        if is_discarded && !effects::has_effects(initializer.body(), initializer.value, Closures::Harmless) {
            return (None, Vec::new());
        }
        match evaluate(self, initializer) {
            Some(Evaluated { image, holes }) if !is_discarded => (Some(image), holes),
            Some(Evaluated { holes, .. }) if holes.is_empty() => (None, holes),
            _ => (None, vec![Step::Assign(initializer)]),
        }
    }

    fn schedule(&mut self, step: Step) {
        let nodes = step.node_count();
        let optional = optional_map(step).filter(|_| nodes >= OPTIONAL_MAP_NODES);
        let has_room = |part: &Part| !part.is_optional && part.nodes < PART_NODES;
        if optional.is_some() || !self.parts.last().is_some_and(has_room) {
            self.optional_parts.extend(optional.map(|var| (var, self.parts.len() as u32)));
            self.parts.push(Part { is_optional: optional.is_some(), ..Part::default() });
        }
        let part = self.parts.last_mut().expect("there is a part with room");
        part.steps.push(step);
        part.nodes += nodes;
    }
}

/// The variable of a step that does nothing but give it a map.
fn optional_map(step: Step) -> Option<ObjId> {
    let Step::Assign(initializer @ Initializer { vars, value }) = step else { return None };
    let &[var] = vars.as_slice() else { return None };
    let is_map = matches!(var.ty().underlying_kind(), TypeKind::Map { .. });
    let is_private = var.linkname().is_none() && var.name() != name!("_");
    (is_map && is_private && !effects::has_effects(initializer.body(), *value, Closures::Harmless))
        .then_some(var)
}

impl Literals {
    fn add(&mut self, initializer: &Initializer) {
        let body = initializer.body();
        if body.functions().is_empty() {
            return;
        }
        body.file().walk(initializer.value, |node| {
            let is_literal = matches!(body.file()[node], Node::FuncLit { .. });
            if is_literal {
                self.in_order.push((body, node));
                self.numbers.insert((body.file().id, node), self.in_order.len() as u32);
            }
            !is_literal
        });
    }

    pub(super) fn number(&self, body: &Body, node: NodeId) -> u32 {
        self.numbers[&(body.file().id, node)]
    }
}
