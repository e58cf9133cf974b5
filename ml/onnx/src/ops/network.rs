//! Convolution and normalisation.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Context, Result, ensure};
use gust_ml_graph::compose::channels_last;
use gust_ml_graph::{DType, Dim, Op, Padding, Reduction, Unary, Value, Window};

pub(super) const OPS: Table = &[
    ("BatchNormalization", Many(batch_norm)),
    ("Conv", One(|n| conv(n, n.x()?, n.input(1)?, n.optional(2)))),
    ("ConvTranspose", One(conv_transpose)),
    ("GroupNormalization", One(group_norm)),
    ("Hardmax", One(hardmax)),
    ("InstanceNormalization", One(|n| affine(n, n.b.standardize(n.x()?, &axes_from(n, 2)?, epsilon(n))?))),
    ("LRN", One(local_response_norm)),
    ("LayerNormalization", Many(layer_norm)),
    ("LogSoftmax", One(|n| on_axis(n, &|x| n.b.op(Op::LogSoftmax, &[x])))),
    ("LpNormalization", One(lp_norm)),
    ("MeanVarianceNormalization", One(mean_variance_norm)),
    (
        "RMSNormalization",
        One(|n| n.b.mul(n.b.root_mean_square_norm(n.x()?, &normalized_axes(n)?, epsilon(n))?, n.input(1)?)),
    ),
    ("Softmax", One(|n| on_axis(n, &|x| n.b.op(Op::Softmax, &[x])))),
];

fn epsilon(n: &Call) -> f64 {
    n.float("epsilon", 1e-5)
}

pub(super) fn axes_from(n: &Call, first: usize) -> Result<Vec<i64>> {
    Ok((first as i64..n.b.rank(n.x()?) as i64).collect())
}

fn normalized_axes(n: &Call) -> Result<Vec<i64>> {
    axes_from(n, n.b.axis(n.x()?, n.int("axis", -1))?)
}

fn kernel_of(n: &Call, filter: Value) -> Result<Vec<i64>> {
    (2..n.b.rank(filter) as i64).map(|axis| n.b.static_size(filter, axis)).collect()
}

/// The window over spatial axes of the given sizes.
pub(super) fn window(n: &Call, sizes: &[Dim], kernel: &[i64]) -> Result<Window> {
    let rank = sizes.len();
    let pads = n.ints("pads").unwrap_or(vec![0; 2 * rank]);
    let padding = Padding::Explicit(pads.iter().copied().zip(pads.iter().copied().skip(rank)).collect());
    let [strides, dilations] = ["strides", "dilations"].map(|name| n.ints(name).unwrap_or(vec![1; rank]));
    let mut window = Window { strides, dilations, padding };
    window.check(rank, kernel)?;
    let lower = |axis: usize| {
        let (after, before) = window.same_pads(axis, sizes[axis], kernel[axis]);
        before.known().zip(after.known()).context("SAME_LOWER padding with a stride needs static sizes")
    };
    window.padding = match n.text("auto_pad", "NOTSET") {
        "SAME_UPPER" => Padding::Same,
        "SAME_LOWER" => Padding::Explicit((0..rank).map(lower).collect::<Result<_>>()?),
        _ => window.padding.clone(),
    };
    Ok(window)
}

pub(super) fn spatial<'a>(n: &'a Call, x: Value) -> &'a [Dim] {
    n.b.shape(x).get(2..).unwrap_or_default()
}

pub(super) fn conv(n: &Call, x: Value, filter: Value, bias: Option<Value>) -> Result<Value> {
    let b = n.b;
    let window = window(n, spatial(n, x), &kernel_of(n, filter)?)?;
    let channels = b.size(filter, 1)? * n.int("group", 1);
    ensure!(
        !b.size(x, 1)?.conflicts(channels),
        "the input has {:?} channels, but the filter takes {channels:?}",
        b.size(x, 1)?
    );
    let x = b.reshape(x, [&[b.size(x, 0)?, channels], spatial(n, x)].concat())?;
    b.as_channels_last(x, |x| {
        b.layer(Op::Conv(window), x, b.transpose(filter, channels_last(b.rank(filter)))?, bias)
    })
}

fn conv_transpose(n: &Call) -> Result<Value> {
    let (b, x, filter) = (n.b, n.x()?, n.input(1)?);
    let (kernel, input) = (kernel_of(n, filter)?, spatial(n, x));
    let mut window = window(n, &vec![Dim::ONE; input.len()], &kernel)?;
    let extra = n.ints("output_padding").unwrap_or(vec![0; input.len()]);
    let (requested, auto_pad) = (n.ints("output_shape"), n.text("auto_pad", "NOTSET"));
    ensure!(
        extra.len() == input.len() && requested.iter().all(|shape| shape.len() == input.len()),
        "the output's axes do not match the input's"
    );
    let (mut pads, mut sizes) = (Vec::new(), Vec::new());
    for axis in 0..input.len() {
        let reach =
            (input[axis] - 1) * window.strides[axis] + window.extent(axis, kernel[axis]) + extra[axis];
        let same = auto_pad.starts_with("SAME").then(|| input[axis] * window.strides[axis]);
        let wanted = requested.as_ref().map(|shape| Dim::Known(shape[axis])).or(same);
        let (before, after) = match wanted.map(|size| (reach - size).at_least(0)) {
            Some(total) if auto_pad == "SAME_UPPER" => (total.floor_div(2), total.ceil_div(2)),
            Some(total) => (total.ceil_div(2), total.floor_div(2)),
            None => window.pads(axis, Dim::ONE, kernel[axis]),
        };
        pads.push(before.known().zip(after.known()).context("`output_shape` needs an input of static size")?);
        sizes.push(wanted.unwrap_or(reach - before - after));
    }
    window.padding = Padding::Explicit(pads);
    // LiteRT has no groups here, so the filter `[in, out / groups, …]` is spread into a block-diagonal one.
    let (groups, channels, shape) = (n.int("group", 1), b.size(filter, 0)?, b.shape(filter));
    let blocks = b.split_evenly(filter, 0, groups)?.into_iter().zip(0..).map(|(block, group)| {
        let mut pads = vec![(Dim::ZERO, Dim::ZERO); shape.len()];
        pads[0] = (channels.floor_div(groups) * group, channels.floor_div(groups) * (groups - 1 - group));
        b.pad(block, pads, 0.0)
    });
    let dense = b.move_axis(b.concat(&blocks.collect::<Result<Vec<_>>>()?, 1)?, 0, -1)?;
    b.as_channels_last(x, |x| b.layer(Op::ConvTranspose(window, sizes), x, dense, n.optional(2)))
}

/// In training mode it uses the batch's own statistics, and also gives the running ones.
fn batch_norm(n: &Call) -> Result<Vec<Value>> {
    let (b, x, running) = (n.b, n.x()?, [n.input(3)?, n.input(4)?]);
    let normalize = |[mean, variance]: [Value; 2]| {
        b.batch_norm(x, [n.input(1)?, n.input(2)?, mean, variance], epsilon(n), 1)
    };
    if !n.flag("training_mode") {
        return Ok(vec![normalize(running)?]);
    }
    let axes = [vec![0], axes_from(n, 2)?].concat();
    let mean = |x| b.reduce_keeping(Reduction::Mean, x, &axes, false);
    let own = [mean(x)?, mean(b.unary(Unary::Square, b.centre(x, &axes)?)?)?];
    let updated = |index: usize| {
        b.add(own[index], b.mul(b.sub(running[index], own[index])?, n.float("momentum", 0.9))?)
    };
    Ok(vec![normalize(own)?, updated(0)?, updated(1)?])
}

/// Scales and shifts each channel by inputs 1 and 2.
fn affine(n: &Call, x: Value) -> Result<Value> {
    let spread = |index| n.b.along(n.input(index)?, 1, n.b.rank(x));
    n.b.add(n.b.mul(x, spread(1)?)?, spread(2)?)
}

fn group_norm(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let grouped =
        b.reshape_inferring(x, &[b.size(x, 0)?, n.required("num_groups")?.int.into(), Dim::Known(-1)])?;
    let normalized = b.standardize(grouped, &[2], epsilon(n))?;
    if n.opset() < 21 {
        b.reshape(affine(n, normalized)?, b.shape(x))
    } else {
        affine(n, b.reshape(normalized, b.shape(x))?)
    }
}

fn layer_norm(n: &Call) -> Result<Vec<Value>> {
    let (b, axes) = (n.b, normalized_axes(n)?);
    let mean = b.reduce(Reduction::Mean, n.x()?, &axes)?;
    let centred = b.sub(n.x()?, mean)?;
    let factor = b.unary(
        Unary::Rsqrt,
        b.add(b.reduce(Reduction::Mean, b.unary(Unary::Square, centred)?, &axes)?, epsilon(n))?,
    )?;
    let scaled = b.mul(b.mul(centred, factor)?, n.input(1)?)?;
    Ok(vec![n.optional(2).map_or(Ok(scaled), |bias| b.add(scaled, bias))?, mean, factor])
}

fn lp_norm(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let total = |function| b.reduce(Reduction::Sum, b.unary(function, x)?, &[n.int("axis", -1)]);
    let norm =
        if n.int("p", 2) == 1 { total(Unary::Abs)? } else { b.unary(Unary::Sqrt, total(Unary::Square)?)? };
    b.select(b.equal(norm, 0.0)?, 0.0, b.div(x, norm)?)
}

fn mean_variance_norm(n: &Call) -> Result<Value> {
    let (b, axes) = (n.b, n.ints("axes").unwrap_or(vec![0, 2, 3]));
    let centred = b.centre(n.x()?, &axes)?;
    let deviation =
        b.unary(Unary::Sqrt, b.reduce(Reduction::Mean, b.unary(Unary::Square, centred)?, &axes)?)?;
    b.div(centred, b.add(deviation, n.float("epsilon", 1e-9))?)
}

fn local_response_norm(n: &Call) -> Result<Value> {
    let size = n.required("size")?.int;
    ensure!(size > 0 && size % 2 == 1, "only an odd size is supported");
    let [bias, alpha, beta] =
        [n.float("bias", 1.0), n.float("alpha", 1e-4) / size as f64, n.float("beta", 0.75)]
            .map(|x| (x as f32).into());
    n.b.on_axis(Op::LocalResponseNorm { radius: size / 2, bias, alpha, beta }, n.x()?, 1)
}

/// Applies a function of the last axis. Before opset 13, all the axes from `axis` on count as one.
fn on_axis(n: &Call, apply: &dyn Fn(Value) -> Result<Value>) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let axis = n.int("axis", if n.opset() < 13 { 1 } else { -1 });
    if n.opset() < 13 && b.axis(x, axis)? + 1 < b.rank(x) {
        return b.reshape(apply(super::shape::flatten(b, x, axis)?)?, b.shape(x));
    }
    b.move_axis(apply(b.move_axis(x, axis, -1)?)?, -1, axis)
}

fn hardmax(n: &Call) -> Result<Value> {
    let b = n.b;
    on_axis(n, &|x| {
        let [off, on] = [0.0, 1.0].map(|number| b.scalar(b.dtype(x), number));
        b.one_hot(b.arg_extreme(Reduction::ArgMax, x, -1, DType::I32)?, b.size(x, -1)?, -1, on, off)
    })
}
