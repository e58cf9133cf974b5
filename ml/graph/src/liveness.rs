//! Finds what the outputs and side effects need. A node is needed as an operand, or for a symbol that
//! it defines; a loop variable that only feeds itself is not.

use crate::{Atom, Dim, Function, Op, Region, Value};
use std::collections::{HashMap, HashSet};

/// Which nodes of a function are needed, and how often.
pub struct Liveness {
    live: Vec<bool>,
    uses: Vec<u32>,
    /// The needed results of each `If`, and the needed variables of each `While`.
    slots: HashSet<(Value, usize)>,
    definitions: HashMap<Atom, Value>,
}

impl Liveness {
    /// Analyses a function.
    pub fn of(function: &Function) -> Self {
        let count = function.nodes.len();
        let mut this = Self {
            live: vec![false; count],
            uses: vec![0; count],
            slots: HashSet::new(),
            definitions: HashMap::new(),
        };
        let mut variables = HashMap::new();
        for value in function.values() {
            let node = &function[value];
            let bound = if let Op::Bind(symbol) = node.op { Some(symbol) } else { None };
            for symbol in node.ty.shape.iter().copied().chain(bound).filter_map(Dim::atom) {
                this.definitions.entry(symbol).or_insert(value);
            }
            if let Op::While(parts) = &node.op {
                variables
                    .extend(parts.params.iter().enumerate().map(|(index, &param)| (param, (value, index))));
            }
        }
        let mut pending = function.body.results.clone();
        effects(function, &function.body, &mut pending);
        while let Some(value) = pending.pop() {
            this.uses[value.index()] += 1;
            if std::mem::replace(&mut this.live[value.index()], true) {
                continue;
            }
            let node = &function[value];
            let symbols =
                node.op.dims().into_iter().chain(node.ty.shape.iter().copied()).flat_map(Dim::symbols);
            pending.extend(
                symbols.map(|symbol| this.definitions[&symbol]).filter(|other| !this.live[other.index()]),
            );
            match &node.op {
                Op::While(parts) => pending.extend(&parts.condition.results),
                _ => pending.extend(&node.inputs),
            }
            let slot = if let Op::Result(index, _) = node.op {
                Some((node.inputs[0], index))
            } else {
                variables.get(&value).copied()
            };
            if let Some((owner, index)) = slot.filter(|&slot| this.slots.insert(slot)) {
                match &function[owner].op {
                    Op::If(branches) => pending.extend(branches.iter().map(|branch| branch.results[index])),
                    Op::While(parts) => pending.extend([
                        function[owner].inputs[index],
                        parts.body.results[index],
                        parts.params[index],
                    ]),
                    _ => {}
                }
            }
        }
        this
    }

    /// Whether the node is needed.
    pub fn is_live(&self, value: Value) -> bool {
        self.live[value.index()]
    }

    /// How many needed nodes and results use the value.
    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value.index()]
    }

    /// The indices, below `count`, of the needed results of an `If` or variables of a `While`.
    pub fn slots(&self, op: Value, count: usize) -> Vec<usize> {
        (0..count).filter(|&index| self.slots.contains(&(op, index))).collect()
    }

    /// The node that defines a symbol.
    pub fn definition(&self, symbol: Atom) -> Value {
        self.definitions[&symbol]
    }
}

/// Collects the nodes with side effects, and the control flow around them.
fn effects(function: &Function, region: &Region, found: &mut Vec<Value>) {
    for &value in &region.nodes {
        let (op, before) = (&function[value].op, found.len());
        op.regions().into_iter().for_each(|inner| effects(function, inner, found));
        if found.len() > before || matches!(op, Op::AssignVariable(_) | Op::Custom(..)) {
            found.push(value);
        }
    }
}
