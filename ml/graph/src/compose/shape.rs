//! Sizes as values and values as sizes, and the ops that change only shapes.

use crate::{Builder, DType, Dim, MAX_RANK, Op, PadMode, Span, Type, Unary, Value, axis_index};
use anyhow::{Context, Result, ensure};

impl Builder {
    /// A vector of sizes.
    pub fn dim_vector(&self, dtype: DType, dims: &[Dim]) -> Value {
        self.dims(Type::new(dtype, [Dim::Known(dims.len() as i64)]), dims.to_vec())
    }

    /// A size as a scalar of any numeric type.
    pub fn dim_scalar(&self, dtype: DType, dim: Dim) -> Result<Value> {
        self.cast(self.dims(Type::new(DType::I32, []), vec![dim]), dtype)
    }

    /// The elements of a short integer tensor as dims, with new symbols for those computed at run time.
    pub fn to_dims(&self, x: Value) -> Result<Vec<Dim>> {
        ensure!(self.dtype(x).is_integer(), "sizes and indices must be integers, not {}", self.dtype(x));
        let count = self[x].ty.elements().known().filter(|&count| count <= 2 * MAX_RANK as i64);
        let count = count
            .with_context(|| format!("{:?} must be a short list of sizes, of known length", self[x].ty))?;
        if let Some(dims) =
            self.symbolic(x).or_else(|| self.symbolic(self.tensor(x).and(self.cast(x, DType::I64).ok())?))
        {
            return Ok(dims);
        }
        if let (Op::Concat(0), 1) = (&self[x].op, self.rank(x)) {
            return Ok(self[x]
                .inputs
                .iter()
                .map(|&part| self.to_dims(part))
                .collect::<Result<Vec<_>>>()?
                .concat());
        }
        if self[x].op == Op::Select
            && self.rank(x) == 1
            && count > 1
            && self[x].inputs.iter().all(|&input| self[input].ty.static_shape().is_some())
        {
            return (0..count).map(|index| self.to_dim(self.element(x, index, 3)?)).collect();
        }
        let limit = f64::from(i32::MAX / 2);
        let narrow =
            self.cast(if self.dtype(x).size() > 4 { self.clamp(x, -limit, limit)? } else { x }, DType::I32)?;
        let list = self.reshape(narrow, [count.into()])?;
        let bind = |index: i64| {
            let symbol = Dim::fresh_signed();
            self.op(Op::Bind(symbol), &[self.reshape(self.narrow(list, 0, index.into(), Dim::ONE)?, [])?])?;
            Ok(symbol)
        };
        (0..count).map(bind).collect()
    }

    /// One element of a vector or scalar, as a vector. It is computed on its own, through up to `depth`
    /// elementwise ops, so that a size stays known when another in its list comes from data.
    fn element(&self, x: Value, mut index: i64, depth: usize) -> Result<Value> {
        let node = &self[x];
        match node.op {
            _ if node.ty.elements() == Dim::ONE => return self.reshape(x, [Dim::ONE]),
            Op::Select | Op::Binary(_) | Op::Cast(_) if depth > 0 => {
                let operands = node.inputs.iter().map(|&input| self.element(input, index, depth - 1));
                return self.op(node.op.clone(), &operands.collect::<Result<Vec<_>>>()?);
            }
            Op::Concat(_)
                if depth > 0 && node.inputs.iter().all(|&part| self[part].ty.static_shape().is_some()) =>
            {
                for &part in &node.inputs {
                    match self.static_size(part, 0)? {
                        length if index < length => return self.element(part, index, depth - 1),
                        length => index -= length,
                    }
                }
            }
            _ => {}
        }
        self.narrow(x, 0, index.into(), Dim::ONE)
    }

    /// The one element of an integer tensor as a dim.
    pub fn to_dim(&self, x: Value) -> Result<Dim> {
        ensure!(self[x].ty.elements() == Dim::ONE, "expected one integer, but found {:?}", self[x].ty);
        Ok(self.to_dims(x)?[0])
    }

    /// The rows of an `[n, 2]` integer tensor.
    pub fn to_dim_pairs(&self, x: Value) -> Result<Vec<(Dim, Dim)>> {
        ensure!(
            matches!(self.shape(x), [_, Dim::Known(2)]),
            "expected pairs of sizes, but found {:?}",
            self[x].ty
        );
        Ok(self.to_dims(x)?.chunks(2).map(|pair| (pair[0], pair[1])).collect())
    }

    /// Changes the shape.
    pub fn reshape(&self, x: Value, shape: impl Into<Vec<Dim>>) -> Result<Value> {
        self.op(Op::Reshape(shape.into()), &[x])
    }

    /// Changes the shape to one in which -1 stands for whatever is left.
    pub fn reshape_inferring(&self, x: Value, shape: &[Dim]) -> Result<Value> {
        let is_open = |dim: Dim| {
            if dim.known().is_some() || dim.is_data_dependent() { dim.less_than(0) } else { Dim::ZERO }
        };
        ensure!(
            shape.iter().filter(|&&dim| is_open(dim) == Dim::ONE).count() <= 1,
            "the shape {shape:?} has more than one -1"
        );
        let resolve = |axis: usize| {
            if is_open(shape[axis]) == Dim::ZERO {
                return shape[axis];
            }
            let others: Dim = shape[..axis].iter().chain(&shape[axis + 1..]).product();
            let divisor = if others.is_data_dependent() { others.at_least(1) } else { others };
            is_open(shape[axis]).select(self[x].ty.elements().floor_div(divisor), shape[axis])
        };
        self.reshape(x, (0..shape.len()).map(resolve).collect::<Vec<_>>())
    }

    /// Merges all axes into one.
    pub fn flatten(&self, x: Value) -> Result<Value> {
        self.reshape(x, [self[x].ty.elements()])
    }

    /// Numbers the elements of a shape in row-major order, as `i32`.
    pub fn serial_numbers(&self, shape: &[Dim]) -> Result<Value> {
        self.reshape(self.iota(DType::I32, shape.iter().product())?, shape)
    }

    /// Removes axes of size 1.
    pub fn squeeze(&self, x: Value, axes: &[i64]) -> Result<Value> {
        let mut shape = self.shape(x).to_vec();
        for axis in self.axes(x, axes)?.into_iter().rev() {
            ensure!(
                !shape.remove(axis).conflicts(Dim::ONE),
                "axis {axis} of {:?} does not have size 1",
                self[x].ty
            );
        }
        self.reshape(x, shape)
    }

    /// Removes the given axes, or every axis known to have size 1 if none is given.
    pub fn squeeze_or_all(&self, x: Value, axes: &[i64]) -> Result<Value> {
        if axes.is_empty() && self[x].ty.static_shape().is_none() {
            let (name, ty) = (self[x].name.get().map_or("", |name| name), &self[x].ty);
            self.warn(format!(
                "`{name}`, {ty:?}, is squeezed without naming axes; its dynamic axes stay even when their size is 1"
            ));
        }
        let units: Vec<_> =
            (0..).zip(self.shape(x)).filter(|(_, size)| **size == Dim::ONE).map(|(axis, _)| axis).collect();
        self.squeeze(x, if axes.is_empty() { &units } else { axes })
    }

    /// Inserts axes of size 1, at positions in the result.
    pub fn unsqueeze(&self, x: Value, axes: &[i64]) -> Result<Value> {
        let mut shape = self.shape(x).to_vec();
        let mut positions = axes
            .iter()
            .map(|&axis| axis_index(axis, shape.len() + axes.len()))
            .collect::<Result<Vec<_>>>()?;
        positions.sort_unstable();
        ensure!(positions.windows(2).all(|pair| pair[0] != pair[1]), "the axes {axes:?} repeat");
        positions.into_iter().for_each(|axis| shape.insert(axis, Dim::ONE));
        self.reshape(x, shape)
    }

    /// Adds leading axes of size 1, up to a rank.
    pub fn with_rank(&self, x: Value, rank: usize) -> Result<Value> {
        self.reshape(x, [&vec![Dim::ONE; rank.saturating_sub(self.rank(x))][..], self.shape(x)].concat())
    }

    /// Reshapes a vector so that it broadcasts along one axis of a tensor of the given rank.
    pub fn along(&self, vector: Value, axis: usize, rank: usize) -> Result<Value> {
        ensure!(axis < rank, "axis {axis} is out of range for rank {rank}");
        self.reshape(vector, [&[self[vector].ty.elements()], &vec![Dim::ONE; rank - axis - 1][..]].concat())
    }

    /// Permutes the axes.
    pub fn transpose(&self, x: Value, order: impl Into<Vec<usize>>) -> Result<Value> {
        self.op(Op::Transpose(order.into()), &[x])
    }

    /// Permutes the axes by an order from a source, which may count from the end.
    pub fn transpose_by(&self, x: Value, order: &[i64]) -> Result<Value> {
        self.transpose(x, order.iter().map(|&axis| self.axis(x, axis)).collect::<Result<Vec<_>>>()?)
    }

    /// Moves one axis, and keeps the order of the others.
    pub fn move_axis(&self, x: Value, from: i64, to: i64) -> Result<Value> {
        let (from, to) = (self.axis(x, from)?, self.axis(x, to)?);
        let mut order: Vec<_> = (0..self.rank(x)).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(x, order)
    }

    /// Broadcasts to exactly this shape.
    pub fn broadcast(&self, x: Value, shape: impl Into<Vec<Dim>>) -> Result<Value> {
        self.op(Op::Broadcast(shape.into()), &[x])
    }

    /// The shape that two shapes broadcast to.
    pub fn broadcast_shapes(a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
        crate::infer::broadcast(a, b)
    }

    /// A tensor filled with one number.
    pub fn fill(&self, dtype: DType, number: f64, shape: impl Into<Vec<Dim>>) -> Result<Value> {
        self.broadcast(self.scalar(dtype, number), shape)
    }

    /// Joins tensors along an axis.
    pub fn concat(&self, parts: &[Value], axis: i64) -> Result<Value> {
        let first = *parts.first().context("there is nothing to join")?;
        let axis = self.axis(first, axis)?;
        let filled: Vec<_> =
            parts.iter().copied().filter(|&part| self.shape(part).get(axis) != Some(&Dim::ZERO)).collect();
        if filled.is_empty() { Ok(first) } else { self.op(Op::Concat(axis), &filled) }
    }

    /// Joins tensors along a new axis.
    pub fn stack(&self, parts: &[Value], axis: i64) -> Result<Value> {
        self.concat(
            &parts.iter().map(|&part| self.unsqueeze(part, &[axis])).collect::<Result<Vec<_>>>()?,
            axis,
        )
    }

    /// Slices one axis.
    pub fn slice_axis(&self, x: Value, axis: i64, span: Span) -> Result<Value> {
        let mut spans: Vec<_> = self.shape(x).iter().map(|&size| Span::all(size)).collect();
        spans[self.axis(x, axis)?] = span;
        self.op(Op::Slice(spans), &[x])
    }

    /// Takes `size` elements of an axis, from `start`.
    pub fn narrow(&self, x: Value, axis: i64, start: Dim, size: Dim) -> Result<Value> {
        self.slice_axis(x, axis, Span::exact(start, size))
    }

    /// Reverses an axis.
    pub fn reverse(&self, x: Value, axis: i64) -> Result<Value> {
        self.slice_axis(x, axis, Span::new(None, None, -1, self.size(x, axis)?))
    }

    /// Cuts an axis into pieces of the given sizes, of which one may be -1.
    pub fn split(&self, x: Value, axis: i64, sizes: &[Dim]) -> Result<Vec<Value>> {
        let length = self.size(x, axis)?;
        let given =
            sizes.iter().filter(|&&size| size != Dim::Known(-1)).fold(Dim::ZERO, |sum, &size| sum + size);
        let mut start = Dim::ZERO;
        let cut = |&size: &Dim| {
            let size = if size == Dim::Known(-1) { length - given } else { size };
            start = start + size;
            self.narrow(x, axis, start - size, size)
        };
        let pieces = sizes.iter().map(cut).collect::<Result<_>>()?;
        ensure!(!start.conflicts(length), "the sizes {sizes:?} do not add up to {length:?}");
        Ok(pieces)
    }

    /// Cuts an axis into equal pieces.
    pub fn split_evenly(&self, x: Value, axis: i64, count: i64) -> Result<Vec<Value>> {
        ensure!((1..=1 << 16).contains(&count), "cannot split into {count} pieces");
        self.split(x, axis, &vec![self.size(x, axis)?.floor_div(count); count as usize])
    }

    /// Takes each position of an axis, without that axis.
    pub fn unstack(&self, x: Value, axis: i64, count: i64) -> Result<Vec<Value>> {
        ensure!((0..=1 << 16).contains(&count), "cannot unpack {count} tensors");
        self.split(x, axis, &vec![Dim::ONE; count as usize])?
            .into_iter()
            .map(|piece| self.squeeze(piece, &[axis]))
            .collect()
    }

    /// Pads with a number.
    pub fn pad(&self, x: Value, pads: Vec<(Dim, Dim)>, fill: f64) -> Result<Value> {
        self.op(Op::Pad(PadMode::Constant, pads), &[x, self.scalar(self.dtype(x), fill)])
    }

    /// Crops or zero-pads the end of an axis, to a size.
    pub fn fit(&self, x: Value, axis: i64, size: Dim) -> Result<Value> {
        let kept = self.size(x, axis)?.at_most(size);
        let mut pads = vec![(Dim::ZERO, Dim::ZERO); self.rank(x)];
        pads[self.axis(x, axis)?].1 = size - kept;
        self.pad(self.narrow(x, axis, Dim::ZERO, kept)?, pads, 0.0)
    }

    /// `0, 1, …, count - 1`
    pub fn iota(&self, dtype: DType, count: Dim) -> Result<Value> {
        self.cast(self.op(Op::Iota(count), &[])?, dtype)
    }

    /// Whether a value is certainly `0, 1, …, count - 1`.
    pub fn is_iota(&self, x: Value, count: Dim) -> bool {
        self.iota(self.dtype(x), count).is_ok_and(|iota| iota == x)
            || self
                .tensor(x)
                .is_some_and(|x| x.ty().shape == [count] && x.i64s().into_iter().eq(0..x.count() as i64))
    }

    /// `start, start + step, …` up to `limit`, from three scalars.
    pub fn range(&self, start: Value, limit: Value, step: Value) -> Result<Value> {
        ensure!(
            [start, limit, step].iter().all(|&x| self[x].ty.elements() == Dim::ONE),
            "the bounds and step must be scalars"
        );
        ensure!(self.splat(step) != Some(0.0), "the step is zero");
        let count = if self.dtype(start).is_float() {
            let steps = self.unary(Unary::Ceil, self.div(self.sub(limit, start)?, step)?)?;
            self.to_dim(self.cast(steps, DType::I64)?)?
        } else {
            let (distance, step) = (self.to_dim(self.sub(limit, start)?)?, self.to_dim(step)?);
            if step.is_non_negative() { distance.ceil_div(step) } else { -(-distance).floor_div(step) }
        };
        let steps = self.iota(self.dtype(start), count.at_least(0))?;
        if (self.splat(start), self.splat(step)) == (Some(0.0), Some(1.0)) {
            Ok(steps)
        } else {
            self.add(self.mul(steps, step)?, start)
        }
    }

    /// Expands `SpaceToBatch` or `BatchToSpace` into padding, reshapes and a transposition.
    pub fn space_and_batch(&self, op: &Op, x: Value) -> Result<Value> {
        let target = crate::infer::infer(op, &[&self[x].ty])?.shape;
        let (Op::SpaceToBatch(blocks, pads) | Op::BatchToSpace(blocks, pads)) = op else {
            unreachable!("only these two are passed")
        };
        let (count, to_batch) = (blocks.len(), matches!(op, Op::SpaceToBatch(..)));
        let (batch, coarse) =
            if to_batch { (self.shape(x)[0], &target[..]) } else { (target[0], self.shape(x)) };
        // The spatial form is [batch, size, block, size, block, …, rest]; the batched one [blocks…, batch, sizes…, rest].
        let mut spatial = vec![batch];
        spatial.extend((0..count).flat_map(|axis| [coarse[axis + 1], blocks[axis].into()]));
        spatial.push(coarse[count + 1..].iter().product());
        let order: Vec<_> =
            (1..=count).map(|axis| 2 * axis).chain([0]).chain((0..=count).map(|axis| 2 * axis + 1)).collect();
        if to_batch {
            let mut all_pads = vec![(Dim::ZERO, Dim::ZERO); target.len()];
            all_pads[1..=count].copy_from_slice(pads);
            return self.reshape(
                self.transpose(self.reshape(self.pad(x, all_pads, 0.0)?, spatial)?, order)?,
                target,
            );
        }
        let moved = self.transpose(
            self.reshape(x, crate::permute(&spatial, &order))?,
            crate::inverse_permutation(&order),
        )?;
        let mut whole = target.clone();
        let mut spans: Vec<_> = target.iter().map(|&size| Span::all(size)).collect();
        for axis in 1..=count {
            whole[axis] = coarse[axis] * blocks[axis - 1];
            spans[axis] = Span::exact(pads[axis - 1].0, target[axis]);
        }
        self.op(Op::Slice(spans), &[self.reshape(moved, whole)?])
    }
}
