//! Turns legalised functions into LiteRT subgraphs.

mod control;
mod operators;
mod sizes;
mod slices;

use crate::legalize::{Doubles, legalize};
use crate::{Builtin, Operator, Program, Signature, Subgraph, TensorInfo};
use anyhow::{Context, Result};
use gust_ml_graph::{DType, Dim, Function, Liveness, Model, Op, Region, Tensor, Type, Value};
use std::collections::HashMap;

type Options = Vec<(&'static str, i64)>;

/// Compiles a model to LiteRT operators. Each signature's subgraph has the signature's own index.
pub fn lower(model: &Model, doubles: Doubles) -> Result<Program> {
    let mut program =
        Program { subgraphs: vec![Subgraph::default(); model.functions.len()], signatures: Vec::new() };
    let initializer = (!model.variables.is_empty()).then(|| {
        program.subgraphs.push(initializer(model));
        program.subgraphs.len() - 1
    });
    for (index, function) in model.functions.iter().enumerate() {
        let function = legalize(function, doubles)?;
        let liveness = Liveness::of(&function);
        let mut emitter = Emitter::new(&function, &liveness, &mut program.subgraphs);
        if let Some(subgraph) = initializer {
            emitter.push(Builtin::CallOnce, &[], &[], vec![("subgraph", subgraph as i64)]);
        }
        function.inputs.iter().for_each(|&(_, value)| emitter.input(value));
        emitter.region(&function.body)?;
        function.body.results.iter().try_for_each(|&result| emitter.output(result))?;
        let mut graph = Subgraph { name: function.name.clone(), ..emitter.graph };
        let inputs: Vec<_> =
            function.inputs.iter().map(|input| input.0.clone()).zip(graph.inputs.clone()).collect();
        let outputs: Vec<_> = function.output_names.iter().cloned().zip(graph.outputs.clone()).collect();
        inputs.iter().chain(&outputs).for_each(|(name, tensor)| graph.tensors[*tensor].name.clone_from(name));
        program.subgraphs[index] = graph;
        program.signatures.push(Signature { name: function.name.clone(), subgraph: index, inputs, outputs });
    }
    for (name, index) in &model.aliases {
        program.signatures.push(Signature { name: name.clone(), ..program.signatures[*index].clone() });
    }
    program.prune();
    Ok(program)
}

/// The subgraph that gives the variables their first values.
fn initializer(model: &Model) -> Subgraph {
    let mut graph = Subgraph { name: "initialize".into(), ..Subgraph::default() };
    for (name, value) in &model.variables {
        let inputs =
            [variable_handle(&mut graph, name), graph.add_tensor(TensorInfo::constant(name, value.clone()))];
        graph.operators.push(Operator::new(Builtin::AssignVariable, &inputs, &[]));
    }
    graph
}

fn variable_handle(graph: &mut Subgraph, name: &str) -> usize {
    let handle = graph.add_tensor(declare("", &Type::new(DType::Resource, [])));
    graph
        .operators
        .push(Operator { name: name.to_owned(), ..Operator::new(Builtin::VarHandle, &[], &[handle]) });
    handle
}

fn declare(name: &str, ty: &Type) -> TensorInfo {
    let shape = ty.shape.iter().map(|dim| dim.known().map_or(-1, |size| size as i32)).collect();
    TensorInfo { name: name.to_owned(), dtype: ty.dtype, shape, data: None, quantization: None }
}

/// Builds the subgraph of one region.
struct Emitter<'a> {
    function: &'a Function,
    liveness: &'a Liveness,
    subgraphs: &'a mut Vec<Subgraph>,
    graph: Subgraph,
    tensors: HashMap<Value, usize>,
    constants: HashMap<Tensor, usize>,
    /// The region's nodes that use each value.
    users: HashMap<Value, Vec<Value>>,
    sizes: sizes::Sizes,
}

impl<'a> Emitter<'a> {
    fn new(function: &'a Function, liveness: &'a Liveness, subgraphs: &'a mut Vec<Subgraph>) -> Self {
        let (graph, tensors, constants, users, sizes) = Default::default();
        Self { function, liveness, subgraphs, graph, tensors, constants, users, sizes }
    }

    fn region(&mut self, region: &Region) -> Result<()> {
        let live: Vec<_> =
            region.nodes.iter().copied().filter(|&value| self.liveness.is_live(value)).collect();
        for &value in &live {
            self.function[value]
                .inputs
                .iter()
                .for_each(|&input| self.users.entry(input).or_default().push(value));
        }
        for value in live {
            // A node that an earlier operator absorbed has its tensor already.
            if !self.tensors.contains_key(&value) {
                self.node(value).with_context(|| format!("at node `{}`", self.function.origin(value)))?;
            }
        }
        Ok(())
    }

    fn input(&mut self, value: Value) {
        let tensor = self.define(value);
        self.graph.inputs.push(tensor);
    }

    /// Adds an output, copied unless it is a tensor of its own that some operator writes.
    fn output(&mut self, value: Value) -> Result<()> {
        let mut tensor = self.tensor(value)?;
        if self.function[value].op.is_leaf()
            || self.graph.inputs.contains(&tensor)
            || self.graph.outputs.contains(&tensor)
        {
            let ty = &self.function[value].ty;
            let shape = self.reshape_operand(&ty.shape)?;
            tensor = self.temporary(Builtin::Reshape, &[tensor, shape], ty, Vec::new());
        }
        self.graph.outputs.push(tensor);
        Ok(())
    }

    /// Declares the tensor of a value. Its operator's operands must exist already.
    fn define(&mut self, value: Value) -> usize {
        let node = &self.function[value];
        let tensor = self.graph.add_tensor(declare(node.name.get().map_or("", |name| name), &node.ty));
        self.tensors.insert(value, tensor);
        self.sizes.observe(tensor, &node.ty.shape);
        tensor
    }

    fn tensor(&mut self, value: Value) -> Result<usize> {
        let node = &self.function[value];
        match &node.op {
            Op::Const(data) => {
                let tensor = self.constant(data.clone());
                self.graph.tensors[tensor].name = node.name.get().map_or("", |name| name).to_owned();
                Ok(tensor)
            }
            Op::Dims(ty, dims) if !self.tensors.contains_key(&value) => {
                let tensor = self.symbolic_tensor(ty, dims)?;
                self.tensors.insert(value, tensor);
                Ok(tensor)
            }
            _ => Ok(self.tensors[&value]),
        }
    }

    fn operands(&mut self, values: &[Value]) -> Result<Vec<usize>> {
        values.iter().map(|&value| self.tensor(value)).collect()
    }

    fn constant(&mut self, data: Tensor) -> usize {
        *self
            .constants
            .entry(data)
            .or_insert_with_key(|data| self.graph.add_tensor(TensorInfo::constant("", data.clone())))
    }

    fn ints(&mut self, values: impl IntoIterator<Item = i64>) -> usize {
        self.constant(Tensor::i32s(values))
    }

    fn int(&mut self, value: i64) -> usize {
        self.constant(Tensor::i32s([value]).reshaped(Vec::new()))
    }

    fn push(&mut self, builtin: Builtin, inputs: &[usize], outputs: &[usize], options: Options) {
        self.graph.operators.push(Operator { options, ..Operator::new(builtin, inputs, outputs) });
    }

    /// Adds an operator whose result is no value of the function.
    fn temporary(&mut self, builtin: Builtin, inputs: &[usize], ty: &Type, options: Options) -> usize {
        let output = self.graph.add_tensor(declare("", ty));
        self.push(builtin, inputs, &[output], options);
        output
    }

    /// The node that is the only use of a value, if it is in this region.
    fn sole_user(&self, value: Value) -> Option<Value> {
        self.users.get(&value).filter(|_| self.liveness.uses(value) == 1).map(|users| users[0])
    }

    /// The sole user of a value, if it only removes the given axes.
    fn squeezer(&self, value: Value, axes: &[usize]) -> Option<Value> {
        let shape = &self.function[value].ty.shape;
        let rest: Vec<Dim> =
            (0..shape.len()).filter(|axis| !axes.contains(axis)).map(|axis| shape[axis]).collect();
        self.sole_user(value).filter(|&user| self.function[user].op == Op::Reshape(rest))
    }
}
