//! The in-memory form of a `.tflite` file.

use crate::Builtin;
use crate::builtin::Width;
use gust_ml_graph::{DType, Tensor};

/// A LiteRT model.
#[derive(Clone, Default)]
pub struct Program {
    pub subgraphs: Vec<Subgraph>,
    pub signatures: Vec<Signature>,
}

/// An entry point: names for the inputs and outputs of a subgraph, with their tensors.
#[derive(Clone)]
pub struct Signature {
    pub name: String,
    pub subgraph: usize,
    pub inputs: Vec<(String, usize)>,
    pub outputs: Vec<(String, usize)>,
}

/// Operators in the order in which they run, over tensors that they name by index.
#[derive(Clone, Default)]
pub struct Subgraph {
    pub name: String,
    pub tensors: Vec<TensorInfo>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator>,
}

/// A tensor of a subgraph.
#[derive(Clone)]
pub struct TensorInfo {
    pub name: String,
    pub dtype: DType,
    /// -1 marks a dynamic axis.
    pub shape: Vec<i32>,
    /// The contents of a constant.
    pub data: Option<Tensor>,
    pub quantization: Option<Quantization>,
}

/// `real = scale * (stored - zero_point)`, for the whole tensor or for each position of an axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Quantization {
    pub scales: Vec<f32>,
    pub zero_points: Vec<i64>,
    pub axis: usize,
}

/// One step of a subgraph.
#[derive(Clone)]
pub struct Operator {
    pub builtin: Builtin,
    /// Optional inputs that are absent are left out.
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// Options by field name; those of floating-point fields are bits.
    pub options: Vec<(&'static str, i64)>,
    /// The name of a custom operator or of a variable.
    pub name: String,
    /// The attributes of a custom operator, as a FlexBuffer.
    pub custom_options: Vec<u8>,
}

impl Operator {
    /// An operator without options.
    pub fn new(builtin: Builtin, inputs: &[usize], outputs: &[usize]) -> Self {
        let (inputs, outputs) = (inputs.to_vec(), outputs.to_vec());
        Self {
            builtin,
            inputs,
            outputs,
            options: Vec::new(),
            name: String::new(),
            custom_options: Vec::new(),
        }
    }

    /// The value of an option, or its default.
    pub fn option(&self, name: &str) -> i64 {
        let default = || self.builtin.options().1.contains(&(name, Width::Factor)).into();
        self.options.iter().rfind(|option| option.0 == name).map_or_else(default, |option| option.1)
    }

    /// The value of a floating-point option.
    pub fn float_option(&self, name: &str) -> f32 {
        f32::from_bits(self.option(name) as u32)
    }

    /// The name under which it is listed.
    pub fn kind(&self) -> String {
        if self.builtin == Builtin::Custom {
            format!("CUSTOM {}", self.name)
        } else {
            self.builtin.to_string()
        }
    }
}

impl TensorInfo {
    /// A constant.
    pub fn constant(name: &str, data: Tensor) -> Self {
        let shape = data.shape.iter().map(|&size| size as i32).collect();
        Self { name: name.to_owned(), dtype: data.dtype, shape, data: Some(data), quantization: None }
    }
}

impl Subgraph {
    pub(crate) fn add_tensor(&mut self, tensor: TensorInfo) -> usize {
        self.tensors.push(tensor);
        self.tensors.len() - 1
    }

    /// Removes the operators and tensors that nothing needs. Returns each old tensor's new index.
    pub(crate) fn prune(&mut self) -> Vec<usize> {
        let mut needed = vec![false; self.tensors.len()];
        self.inputs.iter().chain(&self.outputs).for_each(|&tensor| needed[tensor] = true);
        self.operators.reverse();
        self.operators.retain(|operator| {
            use Builtin::{AssignVariable, CallOnce, Custom, If, Where, While};
            // A `WHERE` whose result is unused is there to defer the checks of the operators after it.
            let has_effects =
                matches!(operator.builtin, AssignVariable | CallOnce | Custom | If | Where | While);
            let keep = has_effects || operator.outputs.iter().any(|&tensor| needed[tensor]);
            operator.inputs.iter().chain(&operator.outputs).for_each(|&tensor| needed[tensor] |= keep);
            keep
        });
        self.operators.reverse();
        let numbers: Vec<_> = needed
            .iter()
            .scan(0, |next, &kept| Some(std::mem::replace(next, *next + usize::from(kept))))
            .collect();
        let mut kept = needed.iter();
        self.tensors.retain(|_| kept.next() == Some(&true));
        let operands = self
            .operators
            .iter_mut()
            .flat_map(|operator| operator.inputs.iter_mut().chain(&mut operator.outputs));
        operands
            .chain(&mut self.inputs)
            .chain(&mut self.outputs)
            .for_each(|tensor| *tensor = numbers[*tensor]);
        numbers
    }
}

impl Program {
    /// Prunes every subgraph.
    pub(crate) fn prune(&mut self) {
        let numbers: Vec<_> = self.subgraphs.iter_mut().map(Subgraph::prune).collect();
        for signature in &mut self.signatures {
            for (_, tensor) in signature.inputs.iter_mut().chain(&mut signature.outputs) {
                *tensor = numbers[signature.subgraph][*tensor];
            }
        }
    }
}
