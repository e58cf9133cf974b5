//! Translates the nodes of a body in order, and inlines the functions that they call.

use crate::body::{Body, Library, Reference};
use crate::call::{Call, Item};
use crate::variables::Variables;
use crate::{ops, proto, tensor};
use anyhow::{Context, Result, ensure};
use gust_ml_graph::{Builder, CustomAttribute, Op, Tensor, Type, Unsupported};
use std::cell::Cell;
use std::collections::{HashMap, HashSet};

/// How deeply function calls may nest.
const MAX_DEPTH: usize = 64;

pub(crate) struct Importer<'a> {
    pub b: &'a Builder,
    /// The main graph.
    pub graph: &'a Body,
    pub library: &'a Library,
    pub variables: &'a Variables,
    pub depth: Cell<usize>,
}

/// Notes the unsupported ops among the nodes, and in every function that they can reach.
pub(crate) fn find_unsupported<'a>(
    mut pending: Vec<&'a proto::Node>,
    library: &'a Library,
    unsupported: &mut Unsupported,
) -> Result<()> {
    let mut seen = HashSet::new();
    while let Some(node) = pending.pop() {
        let direct = library.function(&node.op).is_ok().then(|| node.op.clone());
        if ops::find(&node.op).is_none() && direct.is_none() {
            unsupported.note(&node.op, &node.name);
        }
        let attributes = ["f", "cond", "body", "then_branch", "else_branch", "branches"]
            .into_iter()
            .filter_map(|name| node.attribute(name));
        let called = attributes.flat_map(|attribute| {
            attribute.function.into_iter().chain(attribute.list.unwrap_or_default().functions)
        });
        for name in
            called.map(|function| function.name).chain(direct).filter(|name| seen.insert(name.clone()))
        {
            let function = library.function(&name)?;
            pending.extend(function.schedule(&function.results, &|_| false)?);
        }
    }
    Ok(())
}

impl Importer<'_> {
    pub fn call(&self, name: &str, arguments: &[Item]) -> Result<Vec<Item>> {
        let function = self.library.function(name)?;
        ensure!(
            function.parameters.len() == arguments.len(),
            "function `{name}` takes {} arguments",
            function.parameters.len()
        );
        ensure!(
            self.depth.replace(self.depth.get() + 1) < MAX_DEPTH,
            "function calls nest more than {MAX_DEPTH} deep"
        );
        let feeds = function
            .parameters
            .iter()
            .zip(arguments)
            .map(|(name, argument)| (name.as_str(), vec![argument.clone()]));
        let results = self.run(function, feeds.collect(), &function.results)?;
        self.depth.set(self.depth.get() - 1);
        Ok(results)
    }

    /// The keys and values of a lookup table. They come from the node that fills it, directly or in a call.
    pub fn table(&self, name: &str) -> Result<[Tensor; 2]> {
        let filled = || self.variables.tables.borrow().get(name).cloned();
        let fills = |node: &&proto::Node| {
            let function = node
                .attribute("f")
                .and_then(|attribute| self.library.function(&attribute.function?.name).ok());
            let steps = function.map_or(std::slice::from_ref(*node), |function| &function.nodes);
            node.inputs.iter().any(|input| input == name)
                && steps.iter().any(|step| step.op == "LookupTableImportV2")
        };
        if filled().is_none()
            && let Some(node) = self.graph.nodes.iter().find(fills)
        {
            self.run(self.graph, HashMap::new(), &[format!("^{}", node.name)])?;
        }
        filled().with_context(|| format!("the table `{name}` is not filled from constants"))
    }

    /// Translates what `wanted` needs. `items` starts as the results of the nodes that are fed.
    pub fn run<'b>(
        &self,
        body: &'b Body,
        mut items: HashMap<&'b str, Vec<Item>>,
        wanted: &[String],
    ) -> Result<Vec<Item>> {
        for node in body.schedule(wanted, &|name| items.contains_key(name))? {
            let results = self.node(body, node, &items);
            // Calls nest deeply, and only the innermost node is of interest.
            let results = if node.op.ends_with("PartitionedCall") {
                results?
            } else {
                results.with_context(|| format!("at node `{}` ({})", node.name, node.op))?
            };
            for (index, item) in results.iter().enumerate() {
                if let Item::Tensor(value) = item {
                    self.b.name(
                        *value,
                        &if index == 0 { node.name.clone() } else { format!("{}:{index}", node.name) },
                    );
                }
            }
            items.insert(&node.name, results);
        }
        lookup(body, &items, wanted)
    }

    fn node(&self, body: &Body, node: &proto::Node, items: &HashMap<&str, Vec<Item>>) -> Result<Vec<Item>> {
        node.validate().context("an attribute is corrupt")?;
        let call = Call { b: self.b, importer: self, node, inputs: lookup(body, items, &node.inputs)? };
        match ops::find(&node.op) {
            Some(translation) => translation.run(&call),
            None if self.library.function(&node.op).is_ok() => self.call(&node.op, &call.inputs),
            None => custom(&call),
        }
    }
}

fn lookup(body: &Body, items: &HashMap<&str, Vec<Item>>, inputs: &[String]) -> Result<Vec<Item>> {
    let find = |at: &Reference| {
        let first = ops::first_result(body.node(at.node).map_or("", |node| &node.op), at.list)?;
        items.get(at.node)?.get(at.index.checked_add(first)?).cloned()
    };
    let data = inputs.iter().map(|input| (input, Reference::parse(input))).filter(|(_, at)| !at.is_control);
    data.map(|(input, at)| find(&at).with_context(|| format!("nothing computes `{input}`"))).collect()
}

/// The types of a custom op's results, as far as the node records them.
fn custom_types(n: &Call) -> Result<Vec<Type>> {
    let (shapes, listed) = (n.list("_output_shapes").shapes, n.list("_output_types").dtypes);
    ensure!(!shapes.is_empty(), "a custom op needs the shapes of its results recorded in `_output_shapes`");
    let common = ["Tout", "out_type", "output_type", "dtype", "T"]
        .into_iter()
        .find_map(|name| n.node.attribute(name)?.dtype);
    let result = |(index, shape)| {
        let dtype = listed
            .get(index)
            .copied()
            .or(common)
            .map_or_else(|| n.x().map(|x| n.b.dtype(x)), tensor::dtype)?;
        Ok(Type::new(
            dtype,
            tensor::declared_shape(Some(shape)).context("the rank of the custom op's result is unknown")?,
        ))
    };
    shapes.iter().enumerate().map(result).collect()
}

fn custom(n: &Call) -> Result<Vec<Item>> {
    let types = custom_types(n)?;
    let convert = |name: &str| {
        let attribute = n.node.attribute(name).filter(|_| !name.starts_with('_'))?;
        let list = attribute.list.map(|list| match list.floats.is_empty() {
            true => CustomAttribute::Ints(list.ints),
            false => CustomAttribute::Floats(list.floats.into_iter().map(Into::into).collect()),
        });
        let text = attribute.text.map(|_| CustomAttribute::Text(n.text(name)));
        let number = attribute
            .int
            .map(CustomAttribute::Int)
            .or(attribute.float.map(|x| CustomAttribute::Float(x.into())));
        Some((name.to_owned(), list.or(text).or(number).or(attribute.flag.map(CustomAttribute::Bool))?))
    };
    let attributes =
        n.node.attributes.iter().filter_map(|entry| convert(str::from_utf8(&entry.key).ok()?)).collect();
    let op = n.b.op(Op::Custom(n.node.op.as_str().into(), attributes, types.clone()), &n.all()?)?;
    Ok(n.b.results(op, types)?.into_iter().map(Item::Tensor).collect())
}
