//! Convolution, pooling, normalisation and image ops, in either data format.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::{DType, Dim, Op, Padding, Reduction, Sampling, Value, Window};

pub(super) const OPS: Table = &[
    ("AvgPool", One(|n| pool(n, Reduction::Mean))),
    ("AvgPool3D", One(|n| pool(n, Reduction::Mean))),
    ("BiasAdd", One(|n| n.b.add(n.x()?, n.b.along(n.input(1)?, channel_axis(n)?, n.b.rank(n.x()?))?))),
    ("Conv2D", One(|n| conv(n, n.b.move_axis(n.input(1)?, -1, 0)?))),
    ("Conv2DBackpropInput", One(conv_transpose)),
    ("Conv3D", One(|n| conv(n, n.b.move_axis(n.input(1)?, -1, 0)?))),
    ("DepthToSpace", One(|n| in_format(n, n.x()?, Op::DepthToSpace(n.int("block_size", 0))))),
    (
        "DepthwiseConv2dNative",
        One(|n| {
            conv(
                n,
                n.b.depthwise_filter(n.input(1)?, &[n.b.size(n.input(1)?, 0)?, n.b.size(n.input(1)?, 1)?])?,
            )
        }),
    ),
    ("FusedBatchNorm", One(batch_norm)),
    ("FusedBatchNormV2", One(batch_norm)),
    ("FusedBatchNormV3", One(batch_norm)),
    ("LRN", One(local_response_norm)),
    ("LogSoftmax", One(|n| n.b.op(Op::LogSoftmax, &[n.x()?]))),
    ("MaxPool", One(|n| pool(n, Reduction::Max))),
    ("MaxPool3D", One(|n| pool(n, Reduction::Max))),
    ("NonMaxSuppressionV2", Many(non_max_suppression)),
    ("NonMaxSuppressionV3", Many(non_max_suppression)),
    ("NonMaxSuppressionV4", Many(non_max_suppression)),
    ("ResizeBilinear", One(|n| resize(n, n.b.cast(n.x()?, DType::F32)?))),
    ("ResizeNearestNeighbor", One(|n| resize(n, n.x()?))),
    ("Softmax", One(|n| n.b.op(Op::Softmax, &[n.x()?]))),
    ("SpaceToDepth", One(|n| in_format(n, n.x()?, Op::SpaceToDepth(n.int("block_size", 0))))),
];

fn is_channels_first(n: &Call) -> bool {
    n.text("data_format").starts_with("NC")
}

fn channel_axis(n: &Call) -> Result<usize> {
    n.b.axis(n.x()?, if is_channels_first(n) { 1 } else { -1 })
}

fn with_format(n: &Call, x: Value, apply: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    if is_channels_first(n) { n.b.as_channels_last(x, apply) } else { apply(x) }
}

fn in_format(n: &Call, x: Value, op: Op) -> Result<Value> {
    with_format(n, x, |x| n.b.op(op, &[x]))
}

/// The spatial entries of a list that has one for each axis. The others must be `neutral`.
fn spatial<T: Clone + PartialEq>(n: &Call, list: &[T], neutral: Option<T>) -> Result<Vec<T>> {
    let (others, spatial) = match list {
        [batch, channels, spatial @ ..] if is_channels_first(n) => ([batch, channels], spatial),
        [batch, spatial @ .., channels] => ([batch, channels], spatial),
        _ => bail!("a window must describe every axis"),
    };
    ensure!(
        neutral.is_none_or(|neutral| others == [&neutral; 2]),
        "windows over the batch or the channels are not supported"
    );
    Ok(spatial.to_vec())
}

fn window(n: &Call) -> Result<Window> {
    let strides = spatial(n, &n.ints("strides"), Some(1))?;
    let dilations = if n.ints("dilations").is_empty() {
        vec![1; strides.len()]
    } else {
        spatial(n, &n.ints("dilations"), Some(1))?
    };
    let padding = match &*n.text("padding") {
        "SAME" => Padding::Same,
        "VALID" => Padding::valid(strides.len()),
        _ => Padding::Explicit(spatial(
            n,
            &n.ints("explicit_paddings").chunks_exact(2).map(|pad| (pad[0], pad[1])).collect::<Vec<_>>(),
            Some((0, 0)),
        )?),
    };
    Ok(Window { strides, dilations, padding })
}

fn conv(n: &Call, filter: Value) -> Result<Value> {
    with_format(n, n.x()?, |mut x| {
        // The depthwise filter's groups follow from the channels, which the input may leave open.
        if n.node.op == "DepthwiseConv2dNative" && n.b.rank(x) == 4 {
            x = n.b.reshape(x, [&n.b.shape(x)[..3], &[n.b.size(n.input(1)?, 2)?]].concat())?;
        }
        n.b.layer(Op::Conv(window(n)?), x, filter, None)
    })
}

fn conv_transpose(n: &Call) -> Result<Value> {
    let sizes = n.dims(0)?;
    let op = Op::ConvTranspose(window(n)?, if sizes.len() == 2 { sizes } else { spatial(n, &sizes, None)? });
    with_format(n, n.input(2)?, |x| n.b.layer(op, x, n.b.move_axis(n.input(1)?, 2, 0)?, None))
}

fn pool(n: &Call, reduction: Reduction) -> Result<Value> {
    in_format(n, n.x()?, Op::Pool(reduction, spatial(n, &n.ints("ksize"), Some(1))?, window(n)?))
}

fn batch_norm(n: &Call) -> Result<Value> {
    let (b, x, axis, epsilon) = (n.b, n.x()?, channel_axis(n)?, n.float("epsilon", 1e-4));
    if n.node.attribute("is_training").and_then(|attribute| attribute.flag) == Some(false) {
        return b.batch_norm(x, [n.input(1)?, n.input(2)?, n.input(3)?, n.input(4)?], epsilon, axis);
    }
    // Layer normalisation is written as training-mode batch normalisation, which uses the batch's own statistics.
    let others: Vec<_> = (0..b.rank(x) as i64).filter(|&other| other != axis as i64).collect();
    let spread = |index| b.along(b.cast(n.input(index)?, b.dtype(x))?, axis, b.rank(x));
    b.add(b.mul(b.standardize(x, &others, epsilon)?, spread(1)?)?, spread(2)?)
}

fn local_response_norm(n: &Call) -> Result<Value> {
    let [bias, alpha, beta] = [("bias", 1.0), ("alpha", 1.0), ("beta", 0.5)]
        .map(|(name, default)| (n.float(name, default) as f32).into());
    n.b.op(Op::LocalResponseNorm { radius: n.int("depth_radius", 5).max(0), bias, alpha, beta }, &[n.x()?])
}

fn resize(n: &Call, x: Value) -> Result<Value> {
    let sampling = Sampling {
        linear: n.node.op == "ResizeBilinear",
        align_corners: n.flag("align_corners"),
        half_pixel: n.flag("half_pixel_centers"),
    };
    n.b.op(Op::Resize(sampling, n.dims(1)?.try_into().ok().context("the size must have two elements")?), &[x])
}

fn non_max_suppression(n: &Call) -> Result<Vec<Value>> {
    let (b, count) = (n.b, Dim::fresh());
    let least = n.input(4).unwrap_or(b.scalar(DType::F32, f64::NEG_INFINITY));
    let kept = b.op(Op::NonMaxSuppression(count), &[n.x()?, n.input(1)?, n.input(2)?, n.input(3)?, least])?;
    let indices =
        if n.flag("pad_to_max_output_size") { b.fit(kept, 0, b.to_dim(n.input(2)?)?)? } else { kept };
    Ok(vec![indices, b.dim_scalar(DType::I32, count)?])
}
