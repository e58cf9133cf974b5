//! One node, as its translation sees it.

use crate::importer::Importer;
use crate::{proto, tensor};
use anyhow::{Context, Result, bail};
use gust_ml_graph::{Builder, DType, Dim, Value};
use std::sync::Arc;

/// What flows along an edge of a TensorFlow graph.
#[derive(Clone, PartialEq)]
pub(crate) enum Item {
    Tensor(Value),
    /// A tensor list, as its elements stacked.
    List(Value),
    /// A list of this length that holds nothing yet, so that the shape of its elements is still open.
    BlankList(DType, Dim),
    /// The handle of a variable or of a table.
    Variable(Arc<str>),
}

impl Item {
    pub fn tensor(&self) -> Result<Value> {
        if let Item::Tensor(value) = self {
            Ok(*value)
        } else {
            bail!("expected a tensor, but found a list or a variable's handle")
        }
    }
}

pub(crate) struct Call<'a> {
    pub b: &'a Builder,
    pub importer: &'a Importer<'a>,
    pub node: &'a proto::Node,
    pub inputs: Vec<Item>,
}

impl Call<'_> {
    pub fn item(&self, index: usize) -> Result<&Item> {
        self.inputs.get(index).with_context(|| format!("input {index} is missing"))
    }

    pub fn input(&self, index: usize) -> Result<Value> {
        self.item(index)?.tensor()
    }

    /// The first input.
    pub fn x(&self) -> Result<Value> {
        self.input(0)
    }

    pub fn all(&self) -> Result<Vec<Value>> {
        self.inputs.iter().map(Item::tensor).collect()
    }

    /// The name of the variable or table that the first input is the handle of.
    pub fn variable(&self) -> Result<&Arc<str>> {
        if let Item::Variable(name) = self.item(0)? {
            Ok(name)
        } else {
            bail!("its first input is not a handle")
        }
    }

    /// An input that names an axis.
    pub fn axis(&self, index: usize) -> Result<i64> {
        Ok(self.b.number(self.input(index)?, "axis")? as i64)
    }

    /// An input that lists sizes.
    pub fn dims(&self, index: usize) -> Result<Vec<Dim>> {
        self.b.to_dims(self.input(index)?)
    }

    pub fn int(&self, name: &str, default: i64) -> i64 {
        self.node.attribute(name).and_then(|attribute| attribute.int).unwrap_or(default)
    }

    pub fn float(&self, name: &str, default: f64) -> f64 {
        self.node.attribute(name).and_then(|attribute| attribute.float).map_or(default, f64::from)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.flag_or(name, false)
    }

    pub fn flag_or(&self, name: &str, default: bool) -> bool {
        self.node.attribute(name).and_then(|attribute| attribute.flag).unwrap_or(default)
    }

    pub fn list(&self, name: &str) -> proto::List {
        self.node.attribute(name).and_then(|attribute| attribute.list).unwrap_or_default()
    }

    pub fn ints(&self, name: &str) -> Vec<i64> {
        self.list(name).ints
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8_lossy(
            &self.node.attribute(name).and_then(|attribute| attribute.text).unwrap_or_default(),
        )
        .into_owned()
    }

    pub fn dtype(&self, name: &str, default: DType) -> Result<DType> {
        self.node.attribute(name).and_then(|attribute| attribute.dtype).map_or(Ok(default), tensor::dtype)
    }

    pub fn required_dtype(&self, name: &str) -> Result<DType> {
        tensor::dtype(
            self.node
                .attribute(name)
                .and_then(|attribute| attribute.dtype)
                .with_context(|| format!("the attribute `{name}` is missing"))?,
        )
    }

    /// Calls the function that an attribute names.
    pub fn invoke(&self, name: &str, arguments: &[Item]) -> Result<Vec<Item>> {
        let function = self.node.attribute(name).and_then(|attribute| attribute.function);
        self.importer
            .call(&function.with_context(|| format!("the attribute `{name}` is missing"))?.name, arguments)
    }
}
