//! One node, as its translation sees it.

use crate::proto;
use crate::scope::Scope;
use crate::sequence::Sequence;
use anyhow::{Context, Result};
use gust_ml_graph::{Builder, DType, Value};

pub(crate) struct Call<'a> {
    pub b: &'a Builder,
    pub scope: &'a Scope<'a>,
    pub node: &'a proto::Node,
    pub inputs: Vec<Option<Value>>,
}

impl Call<'_> {
    pub fn opset(&self) -> i64 {
        self.scope.importer.opset
    }

    pub fn optional(&self, index: usize) -> Option<Value> {
        self.inputs.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Result<Value> {
        self.optional(index).with_context(|| format!("input {index} is missing"))
    }

    /// The first input.
    pub fn x(&self) -> Result<Value> {
        self.input(0)
    }

    /// The first input, which is a sequence.
    pub fn sequence(&self) -> Result<Sequence> {
        self.scope.importer.sequences.get(self.x()?)
    }

    pub fn all(&self) -> Vec<Value> {
        self.inputs.iter().flatten().copied().collect()
    }

    pub fn attribute(&self, name: &str) -> Option<&proto::Attribute> {
        let own = self.node.attributes.iter().find(|attribute| attribute.name == name)?;
        if own.reference.is_empty() {
            Some(own)
        } else {
            self.scope.arguments.iter().find(|argument| argument.name == own.reference)
        }
    }

    pub fn required(&self, name: &str) -> Result<&proto::Attribute> {
        self.attribute(name).with_context(|| format!("the attribute `{name}` is missing"))
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.attribute(name).map_or(default, |attribute| attribute.int)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub fn float(&self, name: &str, default: f64) -> f64 {
        self.attribute(name).map_or(default, |attribute| attribute.float.into())
    }

    pub fn ints(&self, name: &str) -> Option<Vec<i64>> {
        self.attribute(name).map(|attribute| attribute.ints.clone())
    }

    pub fn text<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.attribute(name)
            .map_or(default, |attribute| str::from_utf8(&attribute.text).unwrap_or("(not text)"))
    }

    pub fn dtype(&self, name: &str, default: DType) -> Result<DType> {
        Some(self.int(name, 0)).filter(|&code| code != 0).map_or(Ok(default), crate::tensor::dtype)
    }

    pub fn graph(&self, name: &str) -> Result<&proto::Graph> {
        self.required(name)?.graph.as_ref().with_context(|| format!("the attribute `{name}` is not a graph"))
    }

    /// A list that older opsets give as an attribute, and newer ones as a constant input.
    pub fn list(&self, name: &str, index: usize) -> Result<Option<Vec<i64>>> {
        self.optional(index).map_or(Ok(self.ints(name)), |value| self.b.ints(value, name).map(Some))
    }
}
