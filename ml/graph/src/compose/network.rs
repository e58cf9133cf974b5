//! Layers of neural networks.

use crate::{Builder, DType, Dim, Op, Reduction, Unary, Value};
use anyhow::Result;

/// The order of axes that turns `[batch, channels, spatial…]` into `[batch, spatial…, channels]`.
pub fn channels_last(rank: usize) -> Vec<usize> {
    if rank < 3 { (0..rank).collect() } else { [0].into_iter().chain(2..rank).chain([1]).collect() }
}

/// The order of axes that undoes [`channels_last`].
pub fn channels_first(rank: usize) -> Vec<usize> {
    crate::inverse_permutation(&channels_last(rank))
}

impl Builder {
    /// Applies a channels-last operation to a channels-first tensor. The layout pass removes the transpositions.
    pub fn as_channels_last(&self, x: Value, apply: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
        let result = apply(self.transpose(x, channels_last(self.rank(x)))?)?;
        self.transpose(result, channels_first(self.rank(result)))
    }

    /// Applies an op that works on the last axis to any axis.
    pub fn on_axis(&self, op: Op, x: Value, axis: i64) -> Result<Value> {
        self.move_axis(self.op(op, &[self.move_axis(x, axis, -1)?])?, -1, axis)
    }

    /// Adds a convolution or dense layer, with a zero bias if it has none.
    pub fn layer(&self, op: Op, x: Value, weights: Value, bias: Option<Value>) -> Result<Value> {
        let bias = bias.map_or_else(|| self.fill(self.dtype(x), 0.0, [self.size(weights, 0)?]), Ok)?;
        self.op(op, &[x, weights, bias])
    }

    /// A matrix product with NumPy's treatment of vectors.
    pub fn matmul(&self, a: Value, b: Value) -> Result<Value> {
        match (self.rank(a), self.rank(b)) {
            (1.., 1) => self.squeeze(self.matmul(a, self.unsqueeze(b, &[1])?)?, &[-1]),
            (1, 2..) => self.squeeze(self.matmul(self.unsqueeze(a, &[0])?, b)?, &[-2]),
            _ => self.op(Op::MatMul([false; 2]), &[a, b]),
        }
    }

    /// `(x - mean) / sqrt(variance + epsilon) * scale + offset`, with vectors that run along one axis.
    pub fn batch_norm(
        &self,
        x: Value,
        [scale, offset, mean, variance]: [Value; 4],
        epsilon: f64,
        axis: usize,
    ) -> Result<Value> {
        let factor = self.mul(self.unary(Unary::Rsqrt, self.add(variance, epsilon)?)?, scale)?;
        let shift = self.sub(offset, self.mul(mean, factor)?)?;
        let spread = |vector| self.along(self.cast(vector, self.dtype(x))?, axis, self.rank(x));
        self.add(self.mul(x, spread(factor)?)?, spread(shift)?)
    }

    /// Subtracts the mean over some axes.
    pub fn centre(&self, x: Value, axes: &[i64]) -> Result<Value> {
        self.sub(x, self.reduce(Reduction::Mean, x, axes)?)
    }

    /// Gives `x` zero mean and unit variance over some axes.
    pub fn standardize(&self, x: Value, axes: &[i64], epsilon: f64) -> Result<Value> {
        self.root_mean_square_norm(self.centre(x, axes)?, axes, epsilon)
    }

    /// Divides `x` by its root mean square over some axes.
    pub fn root_mean_square_norm(&self, x: Value, axes: &[i64], epsilon: f64) -> Result<Value> {
        let power = self.reduce(Reduction::Mean, self.unary(Unary::Square, x)?, axes)?;
        self.mul(x, self.unary(Unary::Rsqrt, self.add(power, epsilon)?)?)
    }

    /// A filter `[1, spatial…, out]` or `[spatial…, in, multiplier]` as a grouped one, `[out, spatial…, 1]`.
    pub fn depthwise_filter(&self, filter: Value, spatial: &[Dim]) -> Result<Value> {
        let outputs = self[filter].ty.elements().floor_div(spatial.iter().product::<Dim>());
        self.unsqueeze(self.move_axis(self.reshape(filter, [spatial, &[outputs]].concat())?, -1, 0)?, &[-1])
    }

    /// Suppresses overlapping boxes within each row of `scores[rows, boxes]`. `boxes` gives the boxes of a row.
    /// The result has a row of `limit` indices for each, padded with -1.
    pub fn suppress_each(
        &self,
        boxes: &dyn Fn(Value) -> Result<Value>,
        scores: Value,
        limit: Dim,
        [overlap, least]: [Value; 2],
    ) -> Result<Value> {
        let results = self.repeat(self.size(scores, 0)?, &[], &|row, _| {
            let operands = [
                boxes(row)?,
                self.gather(scores, row, 0)?,
                self.dim_scalar(DType::I32, limit)?,
                overlap,
                least,
            ];
            let kept = self.op(Op::NonMaxSuppression(Dim::fresh()), &operands)?;
            Ok(vec![self.pad(kept, vec![(Dim::ZERO, limit - self.size(kept, 0)?)], -1.0)?])
        })?;
        Ok(results[0])
    }
}
