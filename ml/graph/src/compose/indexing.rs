//! Gathers, scatters and strided slices.

use crate::{Binary, Builder, DType, Dim, Op, Reduction, Span, Type, Value};
use anyhow::{Context, Result, ensure};

/// The bit masks of a NumPy-style slice, as TensorFlow and LiteRT store them.
#[derive(Clone, Copy, Default)]
pub struct SliceMasks {
    pub begin: i64,
    pub end: i64,
    pub ellipsis: i64,
    pub new_axis: i64,
    pub shrink: i64,
}

impl Builder {
    /// Takes positions of an axis.
    pub fn gather(&self, x: Value, indices: Value, axis: i64) -> Result<Value> {
        self.op(Op::Gather { axis: self.axis(x, axis)?, batch: 0 }, &[x, indices])
    }

    /// Resolves indices that may count from the end of an axis. `size` broadcasts against them.
    pub fn wrap_indices(&self, indices: Value, size: Value) -> Result<Value> {
        if let Some(dims) = self.symbolic(indices)
            && dims.iter().all(|dim| dim.is_non_negative())
        {
            return Ok(indices);
        }
        let size = self.cast(size, self.dtype(indices))?;
        match self.tensor(indices) {
            Some(_) => {
                self.add(indices, self.mul(self.cast(self.less(indices, 0.0)?, self.dtype(indices))?, size)?)
            }
            // An index that is out of range has to stay an error, so this is not a remainder.
            None => self.select(self.less(indices, 0.0)?, self.add(indices, size)?, indices),
        }
    }

    /// The positions along an axis of `shape`, shaped to broadcast against it.
    pub fn positions(&self, shape: &[Dim], axis: usize) -> Result<Value> {
        self.along(self.iota(DType::I32, shape[axis])?, axis, shape.len())
    }

    /// Full coordinates for indices that replace only the position along one axis.
    pub fn coordinates(&self, indices: Value, axis: usize) -> Result<Value> {
        let shape = self.shape(indices);
        let part = |other: usize| {
            if other == axis {
                self.cast(indices, DType::I32)
            } else {
                self.broadcast(self.positions(shape, other)?, shape)
            }
        };
        self.stack(&(0..shape.len()).map(part).collect::<Result<Vec<_>>>()?, -1)
    }

    /// Adds an axis of size `depth`, which holds `on` at each index and `off` elsewhere.
    pub fn one_hot(&self, indices: Value, depth: Dim, axis: i64, on: Value, off: Value) -> Result<Value> {
        let indices = self.unsqueeze(self.cast(indices, DType::I32)?, &[axis])?;
        let classes =
            self.along(self.iota(DType::I32, depth)?, self.axis(indices, axis)?, self.rank(indices))?;
        self.select(self.equal(indices, classes)?, on, off)
    }

    /// Replaces the parts of `x` at rows of distinct coordinates.
    pub fn scatter_replace(&self, x: Value, indices: Value, updates: Value) -> Result<Value> {
        let scatter = |values| self.op(Op::ScatterNd(self.shape(x).to_vec()), &[indices, values]);
        let written = self.less(0.0, scatter(self.fill(DType::I32, 1.0, self.shape(updates))?)?)?;
        self.select(written, scatter(updates)?, x)
    }

    /// Replaces one position of the first axis.
    pub fn set_row(&self, x: Value, index: Value, row: Value) -> Result<Value> {
        let zeros = self.fill(DType::I32, 0.0, [Dim::Known(self.rank(row) as i64)])?;
        let start = self.concat(&[self.reshape(self.cast(index, DType::I32)?, [Dim::ONE])?, zeros], 0)?;
        self.op(Op::UpdateSlice, &[x, self.unsqueeze(row, &[0])?, start])
    }

    /// The `k` greatest elements along the last axis, and their indices.
    pub fn top_k(&self, x: Value, k: Dim) -> Result<Vec<Value>> {
        let op = self.op(Op::TopK(k), &[x])?;
        self.results(op, [self[op].ty.clone(), Type::new(DType::I32, self.shape(op))])
    }

    /// Keeps the elements of each matrix whose column minus row lies within the scalar bounds, and zeroes the rest.
    pub fn band(&self, x: Value, low: Option<Value>, high: Option<Value>) -> Result<Value> {
        let matrix = [self.size(x, -2)?, self.size(x, -1)?];
        let diagonal = self.sub(self.positions(&matrix, 1)?, self.positions(&matrix, 0)?)?;
        let bound = |x| self.cast(x, DType::I32);
        let mut inside = Vec::new();
        inside.extend(low.map(|low| self.binary(Binary::LessEqual, bound(low)?, diagonal)).transpose()?);
        inside.extend(high.map(|high| self.binary(Binary::LessEqual, diagonal, bound(high)?)).transpose()?);
        if inside.is_empty() { Ok(x) } else { self.select(self.combine(Binary::And, &inside)?, x, 0.0) }
    }

    /// Reverses the first `lengths[b]` steps of each sequence `b`.
    pub fn reverse_sequences(
        &self,
        x: Value,
        lengths: Value,
        batch_axis: i64,
        time_axis: i64,
    ) -> Result<Value> {
        let (batch, time) = (self.axis(x, batch_axis)?, self.axis(x, time_axis)?);
        let order: Vec<_> = [batch, time]
            .into_iter()
            .chain((0..self.rank(x)).filter(|&axis| axis != batch && axis != time))
            .collect();
        let steps = self.iota(DType::I32, self.shape(x)[time])?;
        let lengths = self.unsqueeze(self.cast(lengths, DType::I32)?, &[-1])?;
        let indices =
            self.select(self.less(steps, lengths)?, self.sub(self.sub(lengths, 1.0)?, steps)?, steps)?;
        let reversed =
            self.op(Op::Gather { axis: 1, batch: 1 }, &[self.transpose(x, order.clone())?, indices])?;
        self.transpose(reversed, crate::inverse_permutation(&order))
    }

    /// The index of the greatest or least element along an axis, which is removed.
    pub fn arg_extreme(&self, reduction: Reduction, x: Value, axis: i64, dtype: DType) -> Result<Value> {
        self.cast(self.reduce_keeping(reduction, x, &[axis], false)?, dtype)
    }

    /// A NumPy-style slice from vectors of bounds and steps.
    pub fn strided_slice(
        &self,
        x: Value,
        [begin, end, steps]: [Value; 3],
        masks: SliceMasks,
    ) -> Result<Value> {
        let (begin, end, steps) = (self.to_dims(begin)?, self.to_dims(end)?, self.ints(steps, "strides")?);
        ensure!(
            begin.len() == end.len() && end.len() == steps.len(),
            "the bounds and strides differ in length"
        );
        ensure!(!steps.contains(&0), "a stride is zero");
        let has = |mask: i64, entry: usize| mask >> entry & 1 != 0;
        let mut lengths = self.shape(x).iter().copied();
        let (mut spans, mut shape) = (Vec::new(), Vec::new());
        for entry in 0..steps.len() {
            if has(masks.ellipsis, entry) {
                let later = (entry + 1..steps.len()).filter(|&later| !has(masks.new_axis, later)).count();
                let skipped: Vec<_> =
                    lengths.by_ref().take((self.rank(x) - spans.len()).saturating_sub(later)).collect();
                spans.extend(skipped.iter().map(|&length| Span::all(length)));
                shape.extend(skipped);
            } else if has(masks.new_axis, entry) {
                shape.push(Dim::ONE);
            } else {
                let length = lengths
                    .next()
                    .with_context(|| format!("there are too many indices for {:?}", self[x].ty))?;
                let (start, stop) = (begin[entry], end[entry]);
                if has(masks.shrink, entry) {
                    let end = if start.known().is_some() {
                        Some(start + 1).filter(|&end| end != Dim::ZERO)
                    } else {
                        Some(start + 1 + start.less_than(0) * length)
                    };
                    spans.push(Span { start: Some(start), end, step: 1, size: Dim::ONE });
                } else {
                    let span = Span::new(
                        (!has(masks.begin, entry)).then_some(start),
                        (!has(masks.end, entry)).then_some(stop),
                        steps[entry],
                        length,
                    );
                    spans.push(span);
                    shape.push(span.size);
                }
            }
        }
        spans.extend(lengths.clone().map(Span::all));
        shape.extend(lengths);
        self.reshape(self.op(Op::Slice(spans), &[x])?, shape)
    }

    /// A slice from vectors of starts and sizes, where a size of -1 reaches the end.
    pub fn sized_slice(&self, x: Value, begin: Value, sizes: Value) -> Result<Value> {
        let (begin, sizes) = (self.to_dims(begin)?, self.to_dims(sizes)?);
        ensure!(
            begin.len() == self.rank(x) && sizes.len() == self.rank(x),
            "the bounds do not fit {:?}",
            self[x].ty
        );
        let span = |axis: usize| {
            let (start, size) = (begin[axis], sizes[axis]);
            let open = if size.known().is_some() || size.is_data_dependent() {
                size.less_than(0)
            } else {
                Dim::ZERO
            };
            Span::exact(start, open.select(self.shape(x)[axis] - start, size))
        };
        self.op(Op::Slice((0..begin.len()).map(span).collect()), &[x])
    }
}
