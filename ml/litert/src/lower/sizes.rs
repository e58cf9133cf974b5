//! Computes symbolic sizes at run time: from the shape of a tensor that has them, or else from their formula.

use super::Emitter;
use crate::Builtin;
use crate::builtin::type_code;
use anyhow::{Context, Result};
use gust_ml_graph::{Atom, DType, Dim, DimFn, Tensor, Type};
use std::collections::HashMap;

/// What one subgraph knows of sizes.
#[derive(Default)]
pub(super) struct Sizes {
    /// The first tensor with an axis of each size, and that axis.
    axes: HashMap<Dim, (usize, usize)>,
    /// The first tensor of each shape.
    shapes: HashMap<Vec<Dim>, usize>,
    /// The shape of each tensor in `axes`.
    observed: HashMap<usize, Vec<Dim>>,
    /// The `i32` vectors computed so far.
    vectors: HashMap<Vec<Dim>, usize>,
}

impl Sizes {
    pub fn observe(&mut self, tensor: usize, shape: &[Dim]) {
        for (axis, &dim) in shape.iter().enumerate().filter(|(_, dim)| dim.known().is_none()) {
            self.axes.entry(dim).or_insert((tensor, axis));
            self.shapes.entry(shape.to_vec()).or_insert(tensor);
            self.observed.insert(tensor, shape.to_vec());
        }
    }

    /// Records that a vector of one element holds a symbol.
    pub fn bind(&mut self, symbol: Dim, tensor: usize) {
        self.vectors.insert(vec![symbol], tensor);
    }
}

pub(super) fn vector_type(dtype: DType, length: usize) -> Type {
    Type::new(dtype, [Dim::Known(length as i64)])
}

fn known(dims: &[Dim]) -> Option<Vec<i64>> {
    dims.iter().map(|dim| dim.known()).collect()
}

impl Emitter<'_> {
    /// An `i32` vector of sizes.
    pub(super) fn vector(&mut self, dims: &[Dim]) -> Result<usize> {
        if let Some(values) = known(dims) {
            return Ok(self.ints(values));
        }
        if let Some(&tensor) = self.sizes.vectors.get(dims) {
            return Ok(tensor);
        }
        let ty = vector_type(DType::I32, dims.len());
        let tensor = if let Some(&source) = self.sizes.shapes.get(dims) {
            self.temporary(
                Builtin::Shape,
                &[source],
                &ty,
                vec![("output_type", type_code(DType::I32).into())],
            )
        } else if let Some((shape, axis)) = self.run_of_axes(dims) {
            let inputs = [
                self.vector(&shape)?,
                self.ints([axis as i64]),
                self.ints([(axis + dims.len()) as i64]),
                self.ints([1]),
            ];
            self.temporary(Builtin::StridedSlice, &inputs, &ty, Vec::new())
        } else if let [dim] = dims {
            self.formula(*dim)?
        } else {
            let mut parts = Vec::new();
            for run in dims.chunk_by(|a, b| a.known().is_some() == b.known().is_some()) {
                let whole = run.len() < dims.len();
                for part in run.chunks(if whole { run.len() } else { 1 }) {
                    parts.push(self.vector(part)?);
                }
            }
            self.temporary(Builtin::Concatenation, &parts, &ty, Vec::new())
        };
        self.sizes.vectors.insert(dims.to_vec(), tensor);
        Ok(tensor)
    }

    /// The shape of a tensor that has these sizes side by side, and where they start in it.
    fn run_of_axes(&self, dims: &[Dim]) -> Option<(Vec<Dim>, usize)> {
        let &(tensor, axis) = self.sizes.axes.get(&dims[0])?;
        let shape = &self.sizes.observed[&tensor];
        shape[axis..].starts_with(dims).then(|| (shape.clone(), axis))
    }

    /// The second operand of a `RESHAPE`, which is constant when only one axis is dynamic.
    pub(super) fn reshape_operand(&mut self, shape: &[Dim]) -> Result<usize> {
        if shape.iter().filter(|dim| dim.known().is_none()).count() == 1 && !shape.contains(&Dim::ZERO) {
            return Ok(self.ints(shape.iter().map(|dim| dim.known().unwrap_or(-1))));
        }
        self.vector(shape)
    }

    /// A tensor of any static shape and integer type, with the given elements.
    pub(super) fn symbolic_tensor(&mut self, ty: &Type, dims: &[Dim]) -> Result<usize> {
        let shape = ty.static_shape().expect("symbolic tensors have static shapes");
        if let Some(values) = known(dims) {
            return Ok(self.constant(Tensor::from_ints(ty.dtype, shape, values.into_iter().map(i128::from))));
        }
        let flat = vector_type(ty.dtype, dims.len());
        let mut tensor;
        if dims.iter().any(|dim| dim.known().is_some_and(|n| i32::try_from(n).is_err())) {
            let parts = dims
                .chunks(1)
                .map(|dim| self.symbolic_tensor(&vector_type(ty.dtype, 1), dim))
                .collect::<Result<Vec<_>>>()?;
            tensor = self.temporary(Builtin::Concatenation, &parts, &flat, Vec::new());
        } else {
            tensor = self.vector(dims)?;
            if ty.dtype != DType::I32 {
                tensor = self.temporary(Builtin::Cast, &[tensor], &flat, Vec::new());
            }
        }
        if shape.len() != 1 {
            let shape = self.vector(&ty.shape)?;
            tensor = self.temporary(Builtin::Reshape, &[tensor, shape], ty, Vec::new());
        }
        Ok(tensor)
    }

    pub(super) fn scalar(&mut self, dim: Dim) -> Result<usize> {
        self.symbolic_tensor(&Type::new(DType::I32, []), &[dim])
    }

    fn arithmetic(&mut self, builtin: Builtin, a: Dim, b: Dim, dtype: DType) -> Result<usize> {
        let inputs = [self.vector(&[a])?, self.vector(&[b])?];
        Ok(self.temporary(builtin, &inputs, &vector_type(dtype, 1), Vec::new()))
    }

    /// Splits off one term or factor, so that the parts are looked up, and shared, in their turn.
    fn formula(&mut self, dim: Dim) -> Result<usize> {
        let Dim::Symbolic(terms) = dim else { unreachable!("known sizes are constants") };
        let product = |factors: &[Atom]| factors.iter().fold(Dim::ONE, |product, &factor| product * factor);
        let (first, factors) = (&terms[0], product(&terms[0].factors));
        if terms.len() > 1 {
            let term = factors * first.coefficient;
            self.arithmetic(Builtin::Add, dim - term, term, DType::I32)
        } else if first.coefficient != 1 {
            self.arithmetic(Builtin::Mul, factors, first.coefficient.into(), DType::I32)
        } else if first.factors.len() > 1 {
            self.arithmetic(Builtin::Mul, first.factors[0].into(), product(&first.factors[1..]), DType::I32)
        } else {
            self.application(first.factors[0])
        }
    }

    fn application(&mut self, atom: Atom) -> Result<usize> {
        let (function, a, b) = atom.application().context("a dynamic size is not available here")?;
        let builtin = match function {
            DimFn::FloorDiv => Builtin::FloorDiv,
            DimFn::Min => Builtin::Minimum,
            DimFn::Max => Builtin::Maximum,
            DimFn::Product => Builtin::Mul,
            DimFn::Broadcast => return self.vector(&[a.at_least(b) * a.at_most(b).at_most(1)]),
            DimFn::Equal | DimFn::Less => {
                let comparison = if function == DimFn::Equal { Builtin::Equal } else { Builtin::Less };
                let truth = self.arithmetic(comparison, a, b, DType::Bool)?;
                return Ok(self.temporary(Builtin::Cast, &[truth], &vector_type(DType::I32, 1), Vec::new()));
            }
        };
        self.arithmetic(builtin, a, b, DType::I32)
    }
}
