//! The nodes of the main graph or of a function, and the order in which to translate them.

use crate::proto;
use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use gust_ml_graph::topological_order;
use prost::Message;
use std::cell::OnceCell;
use std::collections::HashMap;

/// An input of a node: `node`, `node:1`, `node:list:1` in functions, or `^node` for ordering alone.
pub(crate) struct Reference<'a> {
    pub node: &'a str,
    /// The name of the op's output, which only functions give.
    pub list: &'a str,
    pub index: usize,
    pub is_control: bool,
}

impl<'a> Reference<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (node, rest) =
            text.trim_start_matches('^').split_once(':').unwrap_or((text.trim_start_matches('^'), "0"));
        let (list, index) = rest.rsplit_once(':').unwrap_or(("", rest));
        Self { node, list, index: index.parse().unwrap_or(usize::MAX), is_control: text.starts_with('^') }
    }
}

/// Ops that only check or report. They are dropped, and with them whatever only they use.
pub(crate) const DIAGNOSTICS: [&str; 2] = ["Assert", "PrintV2"];

#[derive(PartialEq)]
pub(crate) struct Body {
    pub nodes: Vec<proto::Node>,
    positions: HashMap<String, usize>,
    pub parameters: Vec<String>,
    /// A function's results, then its side effects as control inputs.
    pub results: Vec<String>,
}

impl Body {
    pub fn new(nodes: Vec<proto::Node>) -> Self {
        let positions = nodes.iter().enumerate().map(|(index, node)| (node.name.clone(), index)).collect();
        Self { nodes, positions, parameters: Vec::new(), results: Vec::new() }
    }

    pub fn function(nodes: Vec<proto::Node>, parameters: Vec<String>, results: Vec<String>) -> Self {
        Self { parameters, results, ..Self::new(nodes) }
    }

    pub fn push(&mut self, node: proto::Node) {
        self.positions.insert(node.name.clone(), self.nodes.len());
        self.nodes.push(node);
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    pub fn node(&self, name: &str) -> Option<&proto::Node> {
        self.position(name).map(|index| &self.nodes[index])
    }

    /// The nodes that `wanted` needs, operands first, short of those that are `fed`.
    pub fn schedule(&self, wanted: &[String], fed: &dyn Fn(&str) -> bool) -> Result<Vec<&proto::Node>> {
        let producers = |inputs: &[String]| -> Vec<usize> {
            inputs
                .iter()
                .map(|input| Reference::parse(input).node)
                .filter(|name| !fed(name))
                .filter_map(|name| self.position(name))
                .collect()
        };
        let stops = |node: &proto::Node| DIAGNOSTICS.contains(&&*node.op);
        let dependencies: Vec<_> = self
            .nodes
            .iter()
            .map(|node| if stops(node) { Vec::new() } else { producers(&node.inputs) })
            .collect();
        let order = topological_order(&dependencies, producers(wanted));
        let order = order
            .map_err(|index| anyhow!("the graph has a cycle through node `{}`", self.nodes[index].name))?;
        Ok(order
            .into_iter()
            .map(|index| &self.nodes[index])
            .filter(|node| !DIAGNOSTICS.contains(&&*node.op))
            .collect())
    }
}

/// A graph's functions, each decoded when it is first called.
pub(crate) struct Library(HashMap<String, (Bytes, OnceCell<Body>)>);

impl Library {
    pub fn new(library: Option<proto::Library>) -> Result<Self> {
        let entry = |encoded: Bytes| {
            let head =
                proto::FunctionHead::decode(encoded.clone()).context("a function of the graph is corrupt")?;
            Ok((head.signature.unwrap_or_default().name, (encoded, OnceCell::new())))
        };
        library.unwrap_or_default().functions.into_iter().map(entry).collect::<Result<_>>().map(Self)
    }

    pub fn add(&mut self, name: String, function: Body) {
        self.0.insert(name, (Bytes::new(), function.into()));
    }

    pub fn function(&self, name: &str) -> Result<&Body> {
        let (encoded, decoded) =
            self.0.get(name).with_context(|| format!("the graph has no function `{name}`"))?;
        if let Some(body) = decoded.get() {
            return Ok(body);
        }
        let corrupt = || format!("function `{name}` is corrupt");
        let function = proto::Function::decode(encoded.clone()).with_context(corrupt)?;
        let signature = function.signature.unwrap_or_default();
        let result = |output: &proto::Named| {
            Some(function.results.iter().find(|binding| binding.key == output.name)?.value.clone())
        };
        let effects = function.effects.iter().map(|binding| Some(format!("^{}", binding.value)));
        let results = signature
            .outputs
            .iter()
            .map(result)
            .chain(effects)
            .collect::<Option<_>>()
            .with_context(corrupt)?;
        let parameters = signature.inputs.into_iter().map(|input| input.name).collect();
        Ok(decoded.get_or_init(|| Body::function(function.nodes, parameters, results)))
    }
}
