//! Builds a function node by node, checking, folding and sharing as it goes.

use crate::infer::infer;
use crate::{DType, Dim, Function, Node, Op, Region, Tensor, Type, Value};
use anyhow::{Context, Result, ensure};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

/// How deeply regions may nest.
const MAX_NESTING: usize = 16;

/// The most nodes that a function may grow to, with its calls inlined.
const MAX_NODES: usize = 2_000_000;

/// A function under construction. Its methods take `&self`, so that calls nest like the formulas they build.
pub struct Builder {
    nodes: boxcar::Vec<Node>,
    /// The open regions, outermost first.
    scopes: RefCell<Vec<Scope>>,
    /// How often each name has been given.
    names: RefCell<HashMap<String, usize>>,
    warnings: RefCell<BTreeSet<String>>,
}

#[derive(Default)]
struct Scope {
    nodes: Vec<Value>,
    shared: HashMap<(Op, Vec<Value>), Value>,
}

impl Default for Builder {
    fn default() -> Self {
        Self {
            nodes: boxcar::Vec::new(),
            scopes: RefCell::new(vec![Scope::default()]),
            names: RefCell::default(),
            warnings: RefCell::default(),
        }
    }
}

impl std::ops::Index<Value> for Builder {
    type Output = Node;
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl Builder {
    /// Adds an op, or finds a constant or an existing node with the same value.
    pub fn op(&self, op: Op, inputs: &[Value]) -> Result<Value> {
        ensure!(self.nodes.count() < MAX_NODES, "the graph has more than {MAX_NODES} nodes");
        let types: Vec<_> = inputs.iter().map(|&input| &self[input].ty).collect();
        let ty = infer(&op, &types)?;
        if let (Op::Reshape(_), &[x]) = (&op, inputs)
            && matches!(self[x].op, Op::Reshape(_))
        {
            return self.op(op, &self[x].inputs);
        }
        Ok(self.fold(&op, inputs, &ty).unwrap_or_else(|| self.insert(op, inputs, ty)))
    }

    fn insert(&self, op: Op, inputs: &[Value], ty: Type) -> Value {
        let mut scopes = self.scopes.borrow_mut();
        let key = (op, inputs.to_vec());
        if let Some(&value) = scopes.iter().find_map(|scope| scope.shared.get(&key)) {
            return value;
        }
        let node = Node { op: key.0.clone(), inputs: key.1.clone(), ty, name: OnceLock::new() };
        let value = Value(self.nodes.push(node) as u32);
        let depth = if key.0.is_leaf() { 0 } else { scopes.len() - 1 };
        if !key.0.is_leaf() && !matches!(key.0, Op::Param(_)) {
            scopes[depth].nodes.push(value);
        }
        if key.0.is_pure() {
            scopes[depth].shared.insert(key, value);
        }
        value
    }

    /// Adds a constant.
    pub fn constant(&self, tensor: Tensor) -> Value {
        let ty = tensor.ty();
        self.insert(Op::Const(tensor), &[], ty)
    }

    /// Adds an integer or boolean tensor of a static type, with symbolic elements.
    pub fn dims(&self, ty: Type, values: Vec<Dim>) -> Value {
        match (
            ty.static_shape(),
            values.iter().map(|dim| dim.known().map(i128::from)).collect::<Option<Vec<_>>>(),
        ) {
            (Some(shape), Some(known)) => {
                self.constant(Tensor::from_ints(ty.dtype, shape, known.into_iter()))
            }
            _ => self.insert(Op::Dims(ty.clone(), values), &[], ty),
        }
    }

    /// Builds a nested region. `build` gives its results.
    pub fn region(&self, build: impl FnOnce() -> Result<Vec<Value>>) -> Result<Region> {
        ensure!(self.scopes.borrow().len() <= MAX_NESTING, "control flow nests more than {MAX_NESTING} deep");
        self.scopes.borrow_mut().push(Scope::default());
        let results = build();
        let scope = self.scopes.borrow_mut().pop().expect("the scope was pushed above");
        Ok(Region { nodes: scope.nodes, results: results? })
    }

    /// Gives a value a name, made unique, unless it has one.
    pub fn name(&self, value: Value, name: &str) {
        self[value].name.get_or_init(|| {
            let mut names = self.names.borrow_mut();
            let count = names.entry(name.to_owned()).or_default();
            *count += 1;
            if *count == 1 { Arc::from(name) } else { format!("{name}#{count}").into() }
        });
    }

    /// Notes an assumption that the user has to know of.
    pub(crate) fn warn(&self, warning: String) {
        self.warnings.borrow_mut().insert(warning);
    }

    /// Ends the function.
    pub fn finish(self, name: &str, inputs: Vec<(String, Value)>, outputs: Vec<(String, Value)>) -> Function {
        let (output_names, results) = outputs.into_iter().unzip();
        let body = Region { nodes: self.scopes.into_inner().swap_remove(0).nodes, results };
        Function {
            name: name.to_owned(),
            nodes: self.nodes.into_iter().collect(),
            inputs,
            output_names,
            body,
            warnings: self.warnings.into_inner(),
        }
    }

    /// The number of nodes so far.
    pub fn node_count(&self) -> usize {
        self.nodes.count()
    }

    /// A value's shape.
    pub fn shape(&self, value: Value) -> &[Dim] {
        &self[value].ty.shape
    }

    /// A value's rank.
    pub fn rank(&self, value: Value) -> usize {
        self.shape(value).len()
    }

    /// A value's element type.
    pub fn dtype(&self, value: Value) -> DType {
        self[value].ty.dtype
    }

    /// The size of an axis, which may count from the end.
    pub fn size(&self, value: Value, axis: i64) -> Result<Dim> {
        Ok(self.shape(value)[self.axis(value, axis)?])
    }

    /// The size of an axis that has to be static.
    pub fn static_size(&self, value: Value, axis: i64) -> Result<i64> {
        let size = self.size(value, axis)?.known();
        size.with_context(|| {
            format!("axis {axis} of {:?} must have a static size; give one with --shape", self[value].ty)
        })
    }

    /// Resolves an axis of a value.
    pub fn axis(&self, value: Value, axis: i64) -> Result<usize> {
        crate::axis_index(axis, self.rank(value))
    }

    /// The tensor, if the value is constant.
    pub fn tensor(&self, value: Value) -> Option<&Tensor> {
        if let Op::Const(tensor) = &self[value].op { Some(tensor) } else { None }
    }

    /// The elements of an operand that has to be constant. `what` names it in the error.
    pub fn ints(&self, value: Value, what: &str) -> Result<Vec<i64>> {
        Ok(self.tensor(value).with_context(|| format!("the {what} must be constant"))?.i64s())
    }

    /// The one element of an operand that has to be constant.
    pub fn number(&self, value: Value, what: &str) -> Result<f64> {
        let single = self.tensor(value).filter(|tensor| tensor.count() == 1);
        single
            .and_then(|tensor| tensor.floats().pop())
            .with_context(|| format!("the {what} must be one constant number"))
    }

    /// The number that fills a constant, or a broadcast of one.
    pub fn splat(&self, value: Value) -> Option<f64> {
        match &self[value].op {
            Op::Broadcast(_) => self.tensor(self[value].inputs[0])?.splat(),
            _ => self.tensor(value)?.splat(),
        }
    }
}
