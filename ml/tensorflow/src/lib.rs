//! Imports SavedModels and frozen GraphDefs. Calls are inlined, variables that are never assigned become
//! constants, and tensor lists become tensors.

mod body;
mod call;
mod checkpoint;
mod frames;
mod importer;
mod ops;
mod proto;
mod tensor;
mod variables;

use anyhow::{Context, Result, ensure};
use body::{Body, Library, Reference};
use call::Item;
use gust_ml_graph::{Builder, Function, ImportOptions, Model, Unsupported, map_file};
use importer::{Importer, find_unsupported};
use prost::Message;
use std::collections::{HashMap, HashSet};
use std::path::Path;
use variables::Variables;

const DEFAULT_SIGNATURE: &str = "serving_default";

/// The ops that can be imported, sorted.
pub fn supported_ops() -> Vec<&'static str> {
    let mut names: Vec<_> = ops::names().chain(body::DIAGNOSTICS).chain(frames::OPS).collect();
    names.sort_unstable();
    names
}

/// An entry point: the public name of each input and output, with its tensor in the graph.
struct Signature {
    name: String,
    inputs: Vec<(String, proto::TensorInfo)>,
    outputs: Vec<(String, String)>,
}

/// Imports the signatures of a SavedModel folder, `serving_default` first.
pub fn import_saved_model(folder: &Path, options: &ImportOptions) -> Result<Model> {
    let saved = proto::SavedModel::decode(map_file(&folder.join("saved_model.pb"))?)
        .context("saved_model.pb is truncated or corrupt")?;
    let serves = |meta: &proto::MetaGraph| meta.info.as_ref().is_some_and(|info| info.tags == ["serve"]);
    let meta = saved
        .meta_graphs
        .into_iter()
        .min_by_key(|meta| !serves(meta))
        .context("saved_model.pb holds no graph")?;
    let graph = meta.graph.context("saved_model.pb holds no graph")?;
    let mut library = Library::new(graph.library)?;
    let body = frames::structure(Body::new(graph.nodes), &mut library)?;
    let variables = Variables::restored_by(
        &body,
        &meta.saver.unwrap_or_default().restore_op,
        &library,
        folder.join("variables"),
    )?;
    let public = meta.signatures.into_iter().filter(|entry| !entry.name.starts_with("__saved_model_"));
    let mut signatures: Vec<_> = public.map(|entry| saved_signature(entry, &body)).collect();
    signatures.sort_by_key(|signature| (signature.name != DEFAULT_SIGNATURE, signature.name.clone()));
    let names: Vec<_> = signatures.iter().map(|signature| signature.name.clone()).collect();
    for wanted in &options.signatures {
        ensure!(names.contains(wanted), "there is no signature `{wanted}`, only {names:?}");
    }
    signatures
        .retain(|signature| options.signatures.is_empty() || options.signatures.contains(&signature.name));
    ensure!(!signatures.is_empty(), "the model has no signatures; save it with some");
    // Keras exports each endpoint under two names, which can share one subgraph.
    let (mut distinct, mut aliases) = (Vec::<Signature>::new(), Vec::new());
    for signature in signatures {
        let is_same = |other: &Signature| {
            signature
                .computation(&body, &library)
                .is_some_and(|own| other.computation(&body, &library) == Some(own))
        };
        match distinct.iter().position(is_same) {
            Some(index) => aliases.push((signature.name, index)),
            None => distinct.push(signature),
        }
    }
    Ok(Model { aliases, ..import(&body, &library, &variables, &distinct, options)? })
}

/// The file keeps inputs and outputs in maps, so their order is taken from the graph.
fn saved_signature(entry: proto::SignatureEntry, body: &Body) -> Signature {
    let proto::Signature { inputs, outputs } = entry.signature.unwrap_or_default();
    let [inputs, outputs] = [inputs, outputs].map(|entries| {
        let mut named: Vec<_> =
            entries.into_iter().map(|entry| (entry.key, entry.info.unwrap_or_default())).collect();
        named.sort_by_key(|(key, info)| {
            (
                body.position(Reference::parse(&info.name).node),
                Reference::parse(&info.name).index,
                key.clone(),
            )
        });
        named
    });
    Signature {
        name: entry.name,
        inputs,
        outputs: outputs.into_iter().map(|(key, info)| (key, info.name)).collect(),
    }
}

/// Imports a frozen graph as one signature. Its inputs are the placeholders that the outputs need.
pub fn import_graph_def(path: &Path, options: &ImportOptions) -> Result<Model> {
    let graph = proto::Graph::decode(map_file(path)?)
        .context("the file is truncated, corrupt or not a binary GraphDef")?;
    let mut outputs = if options.outputs.is_empty() { unused(&graph.nodes) } else { options.outputs.clone() };
    let mut library = Library::new(graph.library)?;
    let body = frames::structure(Body::new(graph.nodes), &mut library)?;
    // What is unused inside a branch or a loop has gone with it.
    outputs.retain(|name| !options.outputs.is_empty() || body.node(name).is_some());
    if outputs.is_empty() {
        body.schedule(&body.nodes.iter().map(|node| node.name.clone()).collect::<Vec<_>>(), &|_| false)?;
    }
    ensure!(!outputs.is_empty(), "the graph has no outputs");
    let mut placeholders = body.schedule(&outputs, &|_| false)?;
    placeholders.retain(|node| node.op == "Placeholder");
    placeholders.sort_by_key(|node| body.position(&node.name));
    let input = |node: &proto::Node| {
        let dtype = node.attribute("dtype").and_then(|attribute| attribute.dtype).unwrap_or_default();
        (
            node.name.clone(),
            proto::TensorInfo {
                name: node.name.clone(),
                dtype,
                shape: node.attribute("shape").and_then(|attribute| attribute.shape),
            },
        )
    };
    let inputs = placeholders.into_iter().map(input).collect();
    let signature = Signature {
        name: DEFAULT_SIGNATURE.into(),
        inputs,
        outputs: outputs.into_iter().map(|name| (name.clone(), name)).collect(),
    };
    import(&body, &library, &Variables::default(), &[signature], options)
}

/// The nodes that compute something which no other node takes.
fn unused(nodes: &[proto::Node]) -> Vec<String> {
    let used: HashSet<_> =
        nodes.iter().flat_map(|node| &node.inputs).map(|input| Reference::parse(input).node).collect();
    let computes = |op| !matches!(op, "Const" | "NoOp" | "Placeholder" | "Assert" | "Exit");
    nodes
        .iter()
        .filter(|node| !used.contains(&*node.name) && computes(&*node.op))
        .map(|node| node.name.clone())
        .collect()
}

fn import(
    body: &Body,
    library: &Library,
    variables: &Variables,
    signatures: &[Signature],
    options: &ImportOptions,
) -> Result<Model> {
    let mut unsupported = Unsupported::default();
    for signature in signatures.iter().filter(|_| !options.allow_custom_ops) {
        let fed =
            |name: &str| signature.inputs.iter().any(|(_, info)| Reference::parse(&info.name).node == name);
        find_unsupported(body.schedule(&signature.fetches(), &fed)?, library, &mut unsupported)?;
    }
    unsupported.check("If the application supplies them, pass --allow-custom-ops.")?;
    // A read that was folded before its variable was seen assigned is wrong, so such a model takes a second pass.
    loop {
        let assigned = variables.assigned.borrow().len();
        let function = |signature: &Signature| {
            signature
                .import(body, library, variables, options)
                .with_context(|| format!("in signature `{}`", signature.name))
        };
        let functions = signatures.iter().map(function).collect::<Result<_>>()?;
        if variables.assigned.borrow().len() == assigned {
            return Ok(Model { functions, variables: variables.initial_values()?, aliases: Vec::new() });
        }
    }
}

impl Signature {
    /// For a signature that is one call: everything that determines what it computes.
    fn computation<'a>(&'a self, body: &'a Body, library: &'a Library) -> Option<impl PartialEq + 'a> {
        let call = body.node(Reference::parse(&self.outputs.first()?.1).node)?;
        let function = library.function(&call.attribute("f")?.function?.name).ok()?;
        let result = |(key, tensor): &'a (String, String)| {
            Some((key, tensor.strip_prefix(&call.name).filter(|rest| rest.starts_with(':'))?))
        };
        let argument = |name: &'a String| {
            let fed = self.inputs.iter().find(|(_, info)| Reference::parse(&info.name).node == name);
            fed.map(|(key, info)| (key, info.dtype, &info.shape)).ok_or(name)
        };
        let keys: Vec<_> = self.inputs.iter().map(|input| &input.0).collect();
        let arguments: Vec<_> = call.inputs.iter().map(argument).collect();
        Some((keys, arguments, self.outputs.iter().map(result).collect::<Option<Vec<_>>>()?, function))
    }

    fn fetches(&self) -> Vec<String> {
        self.outputs.iter().map(|(_, tensor)| tensor.clone()).collect()
    }

    fn import(
        &self,
        body: &Body,
        library: &Library,
        variables: &Variables,
        options: &ImportOptions,
    ) -> Result<Function> {
        let b = Builder::default();
        let (mut inputs, mut feeds) = (Vec::new(), HashMap::new());
        for (name, info) in &self.inputs {
            let dtype = tensor::dtype(info.dtype).with_context(|| format!("input `{name}`"))?;
            let (param, value) =
                options.input(&b, name, dtype, tensor::declared_shape(info.shape.as_ref()))?;
            feeds.insert(Reference::parse(&info.name).node, vec![Item::Tensor(value)]);
            inputs.push((name.clone(), param));
        }
        let results = Importer { b: &b, graph: body, library, variables, depth: 0.into() }.run(
            body,
            feeds,
            &self.fetches(),
        )?;
        let outputs = self
            .outputs
            .iter()
            .zip(results)
            .map(|((name, _), item)| Ok((name.clone(), item.tensor()?)))
            .collect::<Result<_>>()?;
        Ok(b.finish(&self.name, inputs, outputs))
    }
}
