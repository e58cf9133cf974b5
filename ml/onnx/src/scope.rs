//! Walks graphs and function bodies, and resolves names through the enclosing ones.

use crate::call::Call;
use crate::sequence::{Sequences, only_tensors};
use crate::tensor::Weights;
use crate::{ops, proto};
use anyhow::{Context, Result, anyhow, ensure};
use gust_ml_graph::{Builder, CustomAttribute, Op, Type, Unsupported, Value, topological_order};
use std::collections::HashMap;

/// How deeply functions and subgraphs may nest.
const MAX_DEPTH: usize = 64;

pub(crate) fn is_standard(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// What stays the same throughout one import.
pub(crate) struct Importer<'a> {
    pub b: &'a Builder,
    pub model: &'a proto::Model,
    pub opset: i64,
    pub weights: Weights<'a>,
    pub sequences: Sequences,
}

impl Importer<'_> {
    fn function(&self, node: &proto::Node) -> Option<&proto::Function> {
        self.model
            .functions
            .iter()
            .find(|function| function.name == node.op && function.domain == node.domain)
    }

    pub fn find_unsupported(&self, nodes: &[proto::Node], unsupported: &mut Unsupported) {
        for node in nodes {
            if self.function(node).is_none() && !(is_standard(&node.domain) && ops::find(&node.op).is_some())
            {
                unsupported.note(format!("{}.{}", node.domain, node.op).trim_start_matches('.'), label(node));
            }
            subgraphs(node).for_each(|graph| self.find_unsupported(&graph.nodes, unsupported));
        }
    }
}

fn label(node: &proto::Node) -> &str {
    node.outputs.first().filter(|_| node.name.is_empty()).unwrap_or(&node.name)
}

fn subgraphs(node: &proto::Node) -> impl Iterator<Item = &proto::Graph> {
    node.attributes.iter().filter_map(|attribute| attribute.graph.as_ref())
}

/// The names that a node reads, those inside its subgraphs included.
fn reads(node: &proto::Node) -> Vec<&String> {
    let inner = |graph| -> Vec<_> {
        let proto::Graph { nodes, inputs, outputs, .. }: &proto::Graph = graph;
        let local: std::collections::HashSet<_> = nodes
            .iter()
            .flat_map(|node| &node.outputs)
            .chain(inputs.iter().map(|input| &input.name))
            .collect();
        nodes
            .iter()
            .flat_map(reads)
            .chain(outputs.iter().map(|output| &output.name))
            .filter(|name| !local.contains(name))
            .collect()
    };
    node.inputs.iter().chain(subgraphs(node).flat_map(inner)).collect()
}

/// The names of one graph or function body.
pub(crate) struct Scope<'a> {
    pub importer: &'a Importer<'a>,
    parent: Option<&'a Scope<'a>>,
    values: HashMap<&'a str, Value>,
    /// The attributes that the enclosing function was called with.
    pub arguments: Vec<proto::Attribute>,
    /// The declared types, which only custom ops need.
    declarations: Vec<&'a proto::ValueInfo>,
    /// The optional inputs that the enclosing function's caller left out.
    absent: Vec<&'a str>,
    depth: usize,
}

impl<'a> Scope<'a> {
    pub fn new(importer: &'a Importer<'a>) -> Self {
        Self {
            importer,
            parent: None,
            values: HashMap::new(),
            arguments: Vec::new(),
            declarations: Vec::new(),
            absent: Vec::new(),
            depth: 0,
        }
    }

    pub fn define(&mut self, name: &'a str, value: Value) {
        self.importer.b.name(value, name);
        self.values.insert(name, value);
    }

    fn lookup(&self, name: &str) -> Result<Value> {
        let mut scopes = std::iter::successors(Some(self), |scope| scope.parent);
        scopes
            .find_map(|scope| scope.values.get(name).copied())
            .with_context(|| format!("nothing defines `{name}`"))
    }

    /// Translates a subgraph that sees this scope.
    pub fn subgraph(&self, graph: &proto::Graph, inputs: &[Value]) -> Result<Vec<Value>> {
        ensure!(
            graph.inputs.len() == inputs.len(),
            "its subgraph takes {} inputs, not {}",
            graph.inputs.len(),
            inputs.len()
        );
        let mut inner = Scope {
            parent: Some(self),
            arguments: self.arguments.clone(),
            depth: self.depth + 1,
            ..Scope::new(self.importer)
        };
        graph.inputs.iter().zip(inputs).for_each(|(input, &value)| inner.define(&input.name, value));
        inner.graph(graph)
    }

    pub fn graph(&mut self, graph: &'a proto::Graph) -> Result<Vec<Value>> {
        for tensor in &graph.initializers {
            self.define(&tensor.name, self.importer.b.constant(self.importer.weights.tensor(tensor)?));
        }
        self.declarations = graph.value_infos.iter().chain(&graph.outputs).collect();
        self.nodes(&graph.nodes)?;
        graph.outputs.iter().map(|output| self.lookup(&output.name)).collect()
    }

    fn nodes(&mut self, nodes: &'a [proto::Node]) -> Result<()> {
        ensure!(self.depth < MAX_DEPTH, "functions and subgraphs nest more than {MAX_DEPTH} deep");
        let outputs = nodes
            .iter()
            .enumerate()
            .flat_map(|(index, node)| node.outputs.iter().map(move |name| (name, index)));
        let producers: HashMap<_, _> = outputs.filter(|(name, _)| !name.is_empty()).collect();
        let dependencies: Vec<_> = nodes
            .iter()
            .map(|node| reads(node).iter().filter_map(|name| producers.get(name).copied()).collect())
            .collect();
        let order = topological_order(&dependencies, 0..nodes.len())
            .map_err(|index| anyhow!("the graph has a cycle through node `{}`", label(&nodes[index])))?;
        for node in order.into_iter().map(|index| &nodes[index]) {
            let results =
                self.node(node).with_context(|| format!("at node `{}` ({})", label(node), node.op))?;
            node.outputs
                .iter()
                .zip(results)
                .filter(|(name, _)| !name.is_empty())
                .for_each(|(name, value)| self.define(name, value));
        }
        Ok(())
    }

    fn node(&self, node: &proto::Node) -> Result<Vec<Value>> {
        let input = |name: &String| match self.lookup(name) {
            Err(_) if name.is_empty() || self.absent.contains(&&**name) => Ok(None),
            found => found.map(Some),
        };
        let call = Call {
            b: self.importer.b,
            scope: self,
            node,
            inputs: node.inputs.iter().map(input).collect::<Result<_>>()?,
        };
        let results =
            match (self.importer.function(node), ops::find(&node.op).filter(|_| is_standard(&node.domain))) {
                (Some(function), _) => self.inline(function, &call)?,
                (None, Some(translate)) => translate.run(&call)?,
                (None, None) => self.custom(&call)?,
            };
        let missing = node.outputs.iter().skip(results.len()).find(|name| !name.is_empty());
        missing.map_or(Ok(results), |name| Err(anyhow!("its optional output `{name}` is not supported")))
    }

    fn inline(&self, function: &proto::Function, call: &Call) -> Result<Vec<Value>> {
        let given = call.node.attributes.iter().filter_map(|own| {
            Some(proto::Attribute { name: own.name.clone(), ..call.attribute(&own.name)?.clone() })
        });
        let arguments = given.chain(function.defaults.iter().cloned()).collect();
        let mut inner = Scope { arguments, depth: self.depth + 1, ..Scope::new(self.importer) };
        for (index, name) in function.inputs.iter().enumerate() {
            match call.optional(index) {
                Some(value) => inner.define(name, value),
                None => inner.absent.push(name),
            }
        }
        inner.nodes(&function.nodes)?;
        function.outputs.iter().map(|name| inner.lookup(name)).collect()
    }

    fn custom(&self, call: &Call) -> Result<Vec<Value>> {
        only_tensors(call.b, &call.all())?;
        let declared = |name: &String| {
            let missing = || {
                format!("a custom op needs the type and rank of `{name}` declared in the graph's value_info")
            };
            let (dtype, shape) = crate::declared_type(
                self.declarations.iter().find(|info| info.name == *name).with_context(missing)?,
                &mut HashMap::new(),
            )?;
            Ok(Type::new(dtype, shape.with_context(missing)?))
        };
        let types = call.node.outputs.iter().map(declared).collect::<Result<Vec<_>>>()?;
        let convert = |attribute: &proto::Attribute| {
            let value = match attribute.kind {
                1 => CustomAttribute::Float(attribute.float.into()),
                2 => CustomAttribute::Int(attribute.int),
                3 => CustomAttribute::Text(String::from_utf8_lossy(&attribute.text).into_owned()),
                6 => CustomAttribute::Floats(attribute.floats.iter().map(|&x| x.into()).collect()),
                7 => CustomAttribute::Ints(attribute.ints.clone()),
                _ => {
                    return Err(anyhow!(
                        "its attribute `{}` is not a number, a string or a list of numbers",
                        attribute.name
                    ));
                }
            };
            Ok((attribute.name.clone(), value))
        };
        let attributes = call.node.attributes.iter().map(convert).collect::<Result<_>>()?;
        call.b.results(
            call.b.op(Op::Custom(call.node.op.as_str().into(), attributes, types.clone()), &call.all())?,
            types,
        )
    }
}
