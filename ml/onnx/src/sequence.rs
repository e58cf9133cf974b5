//! Sequences of tensors. LiteRT has none, so they exist only during import, in terms of tensors.
//!
//! A sequence flows through the graph as a handle, a value that no op of the output ever uses.

use anyhow::{Result, bail, ensure};
use gust_ml_graph::{Builder, DType, Dim, Op, Type, Value};
use std::cell::RefCell;
use std::collections::HashMap;

#[derive(Clone)]
pub(crate) enum Sequence {
    /// Tensors that are known one by one.
    Listed(Vec<Value>),
    /// The positions along the first axis of a tensor.
    Stacked(Value),
    /// The pieces of one axis of a tensor, all but the last of the same size.
    Cut { whole: Value, axis: i64, size: Dim },
    /// Tensors that differ in the size of one axis, and can only be had joined along it.
    Joined { whole: Value, axis: usize },
    /// Inside a loop: what this iteration appends to a sequence from outside.
    Appended(Vec<Value>),
}

const UNREADABLE: &str = "a sequence that a loop builds can only be appended to in it, and joined after it";

impl Sequence {
    pub fn length(&self, b: &Builder) -> Result<Dim> {
        match *self {
            Self::Listed(ref items) => Ok(Dim::Known(items.len() as i64)),
            Self::Stacked(stack) => b.size(stack, 0),
            Self::Cut { whole, axis, size } => Ok(b.size(whole, axis)?.ceil_div(size)),
            Self::Joined { .. } | Self::Appended(_) => bail!(UNREADABLE),
        }
    }

    /// The tensor at an index, which may count from the end.
    pub fn at(&self, b: &Builder, index: Value) -> Result<Value> {
        let index = b.wrap_indices(b.reshape(index, [])?, b.dim_scalar(DType::I32, self.length(b)?)?)?;
        match *self {
            Self::Listed(ref items)
                if let Some(&item) = b.splat(index).and_then(|at| items.get(at as usize)) =>
            {
                Ok(item)
            }
            Self::Cut { whole, axis, size } => {
                let start = b.to_dim(index)? * size;
                b.narrow(whole, axis, start, size.at_most(b.size(whole, axis)? - start))
            }
            _ => b.gather(self.stack(b)?, index, 0),
        }
    }

    /// All the tensors, along a new first axis.
    pub fn stack(&self, b: &Builder) -> Result<Value> {
        match *self {
            Self::Listed(ref items) => b.stack(items, 0),
            Self::Stacked(stack) => Ok(stack),
            Self::Cut { whole, axis, size } => {
                let (axis, shape) = (b.axis(whole, axis)?, b.shape(whole));
                let split =
                    [&shape[..axis], &[self.length(b)?, size.at_most(shape[axis])], &shape[axis + 1..]]
                        .concat();
                b.move_axis(b.reshape(whole, split)?, axis as i64, 0)
            }
            Self::Joined { .. } | Self::Appended(_) => bail!(UNREADABLE),
        }
    }

    /// All the tensors, joined along one of their axes.
    pub fn concat(&self, b: &Builder, along: i64) -> Result<Value> {
        match *self {
            Self::Listed(ref items) => b.concat(items, along),
            Self::Cut { whole, axis, .. } if b.axis(whole, axis)? == b.axis(whole, along)? => Ok(whole),
            Self::Joined { whole, axis } if axis == b.axis(whole, along)? => Ok(whole),
            _ => {
                let stack = self.stack(b)?;
                let mut shape = b.shape(stack)[1..].to_vec();
                let axis = gust_ml_graph::axis_index(along, shape.len())?;
                shape[axis] = shape[axis] * b.size(stack, 0)?;
                b.reshape(b.move_axis(stack, 0, axis as i64)?, shape)
            }
        }
    }
}

pub(crate) fn is_handle(b: &Builder, value: Value) -> bool {
    b.dtype(value) == DType::Resource
}

/// Refuses sequences among values that the output would have to hold.
pub(crate) fn only_tensors(b: &Builder, values: &[Value]) -> Result<()> {
    ensure!(!values.iter().any(|&value| is_handle(b, value)), "a sequence is not supported here");
    Ok(())
}

/// What each handle stands for.
#[derive(Default)]
pub(crate) struct Sequences(RefCell<HashMap<Value, Sequence>>);

impl Sequences {
    pub fn add(&self, b: &Builder, sequence: Sequence) -> Result<Value> {
        let handle = b.op(Op::Param(Type::new(DType::Resource, [])), &[])?;
        self.0.borrow_mut().insert(handle, sequence);
        Ok(handle)
    }

    pub fn get(&self, handle: Value) -> Result<Sequence> {
        let Some(sequence) = self.0.borrow().get(&handle).cloned() else {
            bail!("expected a sequence, but found a tensor")
        };
        Ok(sequence)
    }
}
