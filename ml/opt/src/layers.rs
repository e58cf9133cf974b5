//! The guards and weight computations of the layer rules. They may add nodes, which are dropped if unused.

use crate::host::{Attributes, Rewriter};
use crate::predicates::order;
use gust_ml_graph::{DType, Dim, Op, PadMode, Padding, Sampling, Tensor, Value, Window, inverse_permutation};

/// A convolution that also does the padding of its spatial axes.
pub(crate) fn with_padding(conv: &Attributes, pad: &Attributes) -> Option<Attributes> {
    let (Some(Op::Conv(window)), Some(Op::Pad(PadMode::Constant, pads))) = (conv, pad) else { return None };
    let (Padding::Explicit(own), [(Dim::ZERO, Dim::ZERO), spatial @ .., (Dim::ZERO, Dim::ZERO)]) =
        (&window.padding, &pads[..])
    else {
        return None;
    };
    let sums =
        own.iter().zip(spatial).map(|(own, more)| Some((own.0 + more.0.known()?, own.1 + more.1.known()?)));
    Some(Some(Op::Conv(Window {
        padding: Padding::Explicit(sums.collect::<Option<_>>()?),
        ..window.clone()
    })))
}

/// The dilated convolution that a plain one between `SpaceToBatch` and `BatchToSpace` amounts to.
pub(crate) fn with_dilation(conv: &Attributes, pad: &Attributes, crop: &Attributes) -> Option<Attributes> {
    let (Some(Op::Conv(window)), Some(Op::SpaceToBatch(blocks, pads)), Some(Op::BatchToSpace(same, crops))) =
        (conv, pad, crop)
    else {
        return None;
    };
    let is_plain =
        window.padding.is_valid() && window.strides.iter().chain(&window.dilations).all(|&step| step == 1);
    let net = |pad: Dim, crop: Dim| (pad - crop).known().filter(|&net| net >= 0);
    let pads: Option<_> =
        pads.iter().zip(crops).map(|(pad, crop)| net(pad.0, crop.0).zip(net(pad.1, crop.1))).collect();
    let dilated = Window {
        strides: window.strides.clone(),
        dilations: blocks.clone(),
        padding: Padding::Explicit(pads?),
    };
    (is_plain && blocks == same && blocks.len() == window.strides.len()).then_some(Some(Op::Conv(dilated)))
}

/// Moves the exchange of the last two axes from a transposition into a product, if that leaves no transposition.
pub(crate) fn with_transposed_right(
    product: &Attributes,
    transpose: &Attributes,
) -> Option<(Attributes, Attributes)> {
    let &Some(Op::MatMul([left, right])) = product else { return None };
    let mut order = order(transpose).to_vec();
    let rank = order.len();
    order.swap(rank - 2, rank - 1);
    // Even a transposition that remains is cheaper when it keeps the last axis in place.
    (order[rank - 1] == rank - 1).then(|| (Some(Op::MatMul([left, !right])), Some(Op::Transpose(order))))
}

impl Rewriter<'_> {
    pub fn as_dense(&self, product: &Attributes, x: Value, weights: Value) -> Option<Value> {
        let b = self.b;
        let &Some(Op::MatMul([false, transposed])) = product else { return None };
        if b.rank(weights) != 2 || b.dtype(x) != DType::F32 || b.shape(weights).contains(&Dim::ZERO) {
            return None;
        }
        b.layer(Op::Dense, x, if transposed { weights } else { b.transpose(weights, [1, 0]).ok()? }, None)
            .ok()
    }

    /// A constant that varies only along a layer's channels, as a vector of them.
    pub fn per_channel(&self, c: Value, layer: Value) -> Option<Value> {
        let b = self.b;
        let count = b[c].ty.elements();
        let along_channels =
            b.shape(c).last().is_none_or(|&last| last == count) && b.rank(c) <= b.rank(layer);
        b.broadcast(b.reshape(c, [count]).ok().filter(|_| along_channels)?, [b.size(layer, -1).ok()?]).ok()
    }

    /// Like `per_channel`, for a layer whose channels were reshaped into the last axes of `reshaped`.
    pub fn per_merged_channel(&self, c: Value, reshaped: Value, layer: Value) -> Option<Value> {
        let (b, channels) = (self.b, self.b.size(layer, -1).ok()?);
        let shape = b.shape(reshaped);
        let tail = (0..shape.len())
            .map(|first| &shape[first..])
            .find(|tail| tail.iter().product::<Dim>() == channels)?;
        b.reshape(b.broadcast(c, tail).ok()?, [channels]).ok()
    }

    /// A vector shaped to scale the first axis of the weights.
    pub fn as_rows(&self, vector: Value, weights: Value) -> Option<Value> {
        self.b.along(vector, 0, self.b.rank(weights)).ok()
    }

    /// The shuffle of a filter's rows that shuffles the channels of an ungrouped convolution.
    pub fn shuffle_of_rows(&self, shuffle: &Attributes, x: Value, filter: Value) -> Option<Attributes> {
        let &Some(Op::Shuffle { axis, groups }) = shuffle else { return None };
        let is_ungrouped = self.b.shape(x).last() == self.b.shape(filter).last();
        (is_ungrouped && axis + 1 == self.b.rank(x)).then_some(Some(Op::Shuffle { axis: 0, groups }))
    }

    /// The input and weights of a dense layer that flattens `x` without first transposing it.
    pub fn flatten_in_place(
        &self,
        transpose: &Attributes,
        x: Value,
        flat: Value,
        weights: Value,
    ) -> Option<[Value; 2]> {
        let (b, order) = (self.b, order(transpose));
        let mut shape = gust_ml_graph::permute(b.shape(x), order);
        if order[0] != 0 || b.shape(flat) != [shape[0], shape[1..].iter().product()] {
            return None;
        }
        shape[0] = b.shape(weights)[0];
        let reordered = b.transpose(b.reshape(weights, shape).ok()?, inverse_permutation(order)).ok()?;
        Some([b.reshape(x, b.shape(flat)).ok()?, b.reshape(reordered, b.shape(weights)).ok()?])
    }

    /// Recognises a transposed convolution that enlarges each channel by an even factor with a triangular
    /// kernel. It reads zeros beyond the border where a resize repeats the edge, so a mask fades the edge.
    pub fn as_bilinear_resize(&self, conv: &Attributes, x: Value, filter: Value) -> Option<Value> {
        let b = self.b;
        let Some(Op::ConvTranspose(window, sizes)) = conv else { return None };
        let filter = b.tensor(filter)?;
        let (&[factor, other], &[channels, height, width, depth]) = (&window.strides[..], &filter.shape[..])
        else {
            return None;
        };
        let (taps, half) = (2 * factor as usize, Dim::Known(factor / 2));
        let fits = |axis: usize| {
            sizes[axis] == b.shape(x)[axis + 1] * factor
                && window.pads(axis, sizes[axis], 2 * factor).0 == half
        };
        if factor != other
            || factor % 2 != 0
            || [height, width, depth] != [taps, taps, channels]
            || window.dilations != [1, 1]
            || !(0..2).all(fits)
        {
            return None;
        }
        let triangle = |tap: usize| 1.0 - (tap as f32 + 0.5 - factor as f32).abs() / factor as f32;
        let expected = |at: usize| {
            f32::from(at % depth == at / (taps * taps * depth))
                * triangle(at / depth % taps)
                * triangle(at / depth / taps % taps)
        };
        if !filter.f32s().iter().enumerate().all(|(at, weight)| (weight - expected(at)).abs() < 1e-7) {
            return None;
        }
        let [rows, columns] = [sizes[0].known()? as usize, sizes[1].known()? as usize];
        let fade = |at: usize, size: usize| {
            f64::from(triangle((at.min(size - 1 - at) + taps / 4).min(taps / 2 - 1)))
                .max(f64::from(at.min(size - 1 - at) >= taps / 4))
        };
        let mask = (0..rows * columns).map(|at| fade(at / columns, rows) * fade(at % columns, columns));
        let sampling = Sampling { linear: true, align_corners: false, half_pixel: true };
        let resized = b.op(Op::Resize(sampling, [sizes[0], sizes[1]]), &[x]).ok()?;
        b.mul(resized, b.constant(Tensor::from_floats(filter.dtype, vec![rows, columns, 1], mask))).ok()
    }
}
