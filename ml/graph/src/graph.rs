//! Models, functions and regions.

use crate::{Op, Tensor, Type};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

/// A node of one function, and the tensor that it computes. Operands precede their users.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub(crate) u32);

impl Value {
    /// The node's position in its function, for side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl std::fmt::Debug for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "%{}", self.0)
    }
}

/// An op applied to operands.
#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<Value>,
    /// Meaningless for an op whose results are taken with [`Op::Result`].
    pub ty: Type,
    /// The name of the source's tensor that has the same value.
    pub name: OnceLock<Arc<str>>,
}

/// Nodes that run in order. They may use the values of enclosing regions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    pub nodes: Vec<Value>,
    pub results: Vec<Value>,
}

/// The parts of a `While`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// The variables, which both regions see.
    pub params: Vec<Value>,
    /// Gives one boolean.
    pub condition: Region,
    /// Gives the variables' next values.
    pub body: Region,
}

/// One signature of a model.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub nodes: Vec<Node>,
    pub inputs: Vec<(String, Value)>,
    /// The names of the body's results.
    pub output_names: Vec<String>,
    pub body: Region,
    /// What had to be assumed in building it.
    pub warnings: BTreeSet<String>,
}

impl Function {
    /// Every value, dead ones included, operands first.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value)
    }

    /// For messages: the node's name, or else that of the next named node, which it was made for.
    pub fn origin(&self, value: Value) -> &str {
        self.nodes[value.index()..].iter().find_map(|node| node.name.get()).map_or(&self.name, |name| name)
    }
}

impl std::ops::Index<Value> for Function {
    type Output = Node;
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

/// Signatures, and the state that they share.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub functions: Vec<Function>,
    /// Further names for functions, each with the function's index.
    pub aliases: Vec<(String, usize)>,
    /// The initial value of each variable that some signature assigns.
    pub variables: BTreeMap<Arc<str>, Tensor>,
}
