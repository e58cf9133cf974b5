//! Finds each variable's value, by following the model's restore function from checkpoint keys to handles.

use crate::body::{Body, Library, Reference};
use crate::checkpoint::Checkpoint;
use crate::proto;
use anyhow::{Context, Result};
use bytes::Bytes;
use gust_ml_graph::Tensor;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// The variables of a model, by the name of the node that declares each.
#[derive(Default)]
pub(crate) struct Variables {
    folder: Option<PathBuf>,
    keys: HashMap<String, Bytes>,
    checkpoint: RefCell<Option<Checkpoint>>,
    values: RefCell<HashMap<String, Tensor>>,
    /// Those that some signature assigns. The others are constants.
    pub assigned: RefCell<BTreeSet<Arc<str>>>,
    /// The keys and values of the lookup tables that have been filled.
    pub tables: RefCell<HashMap<Arc<str>, [Tensor; 2]>>,
}

impl Variables {
    pub fn restored_by(graph: &Body, restore_op: &str, library: &Library, folder: PathBuf) -> Result<Self> {
        let mut keys: HashMap<_, _> =
            assignments(graph).map(|(variable, key)| (variable.to_owned(), key)).collect();
        let call = graph.node(Reference::parse(restore_op).node);
        if let Some((call, function)) = call.and_then(|call| Some((call, call.attribute("f")?.function?))) {
            let function = library.function(&function.name)?;
            for (parameter, key) in assignments(function) {
                let argument = function
                    .parameters
                    .iter()
                    .position(|name| name == parameter)
                    .and_then(|index| call.inputs.get(index));
                keys.extend(argument.map(|argument| (Reference::parse(argument).node.to_owned(), key)));
            }
        }
        Ok(Self { folder: Some(folder), keys, ..Self::default() })
    }

    pub fn value(&self, name: &str) -> Result<Tensor> {
        if let Some(value) = self.values.borrow().get(name) {
            return Ok(value.clone());
        }
        let folder = self
            .folder
            .as_ref()
            .with_context(|| format!("variable `{name}` has no value: the graph is not frozen"))?;
        let key = self
            .keys
            .get(name)
            .with_context(|| format!("variable `{name}` is not restored from the checkpoint"))?;
        let mut opened = self.checkpoint.borrow_mut();
        let checkpoint = match &mut *opened {
            Some(checkpoint) => checkpoint,
            closed => closed.insert(Checkpoint::open(folder)?),
        };
        let value = checkpoint.tensor(key).with_context(|| format!("reading variable `{name}`"))?;
        self.values.borrow_mut().insert(name.to_owned(), value.clone());
        Ok(value)
    }

    pub fn initial_values(&self) -> Result<BTreeMap<Arc<str>, Tensor>> {
        self.assigned.borrow().iter().map(|name| Ok((name.clone(), self.value(name)?))).collect()
    }
}

/// Each variable that is assigned a result of `RestoreV2`, with that result's key.
fn assignments(body: &Body) -> impl Iterator<Item = (&str, Bytes)> {
    let mut key_lists: HashMap<&str, Option<Vec<Bytes>>> = HashMap::new();
    body.nodes.iter().filter(|node| matches!(&*node.op, "AssignVariableOp" | "Assign")).filter_map(
        move |node| {
            let (restore, index) =
                source(body, node.inputs.get(1)?).filter(|(source, _)| source.op == "RestoreV2")?;
            let keys = key_lists.entry(&restore.name).or_insert_with(|| {
                Some(source(body, restore.inputs.get(1)?)?.0.attribute("value")?.tensor?.strings)
            });
            Some((Reference::parse(&node.inputs[0]).node, keys.as_ref()?.get(index)?.clone()))
        },
    )
}

/// The node and the result that an input names, looking through identities.
fn source<'a>(body: &'a Body, input: &'a str) -> Option<(&'a proto::Node, usize)> {
    let resolve =
        |input: &'a str| Some(Reference::parse(input)).and_then(|at| Some((body.node(at.node)?, at.index)));
    let chain = std::iter::successors(resolve(input), |(node, _)| resolve(node.inputs.first()?));
    chain.take(body.nodes.len()).find(|(node, _)| node.op != "Identity")
}
