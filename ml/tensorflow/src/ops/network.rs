//! Convolution, pooling and normalisation, in either data format.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{DType, Op, Padding, Reduction, Value, Window};

pub(super) const OPS: Table = &[
    ("AvgPool", One(|n| pool(n, Reduction::Mean))),
    ("AvgPool3D", One(|n| pool(n, Reduction::Mean))),
    ("BiasAdd", One(|n| n.b.add(n.x()?, n.b.along(n.input(1)?, channel_axis(n)?, n.b.rank(n.x()?))?))),
    ("Conv2D", One(|n| conv(n, n.b.move_axis(n.input(1)?, -1, 0)?))),
    ("Conv2DBackpropInput", One(conv_transpose)),
    ("Conv3D", One(|n| conv(n, n.b.move_axis(n.input(1)?, -1, 0)?))),
    ("Conv3DBackpropInputV2", One(conv_transpose)),
    ("Dilation2D", One(dilation)),
    ("ExtractImagePatches", One(extract_patches)),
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
    ("MaxPoolWithArgmax", Many(max_pool_with_indices)),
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
    with_format(n, n.input(2)?, |x| n.b.layer(op, x, n.b.move_axis(n.input(1)?, -2, 0)?, None))
}

fn pool(n: &Call, reduction: Reduction) -> Result<Value> {
    in_format(n, n.x()?, Op::Pool(reduction, spatial(n, &n.ints("ksize"), Some(1))?, window(n)?))
}

fn max_pool_with_indices(n: &Call) -> Result<Vec<Value>> {
    let (b, x) = (n.b, n.x()?);
    let maxima = pool(n, Reduction::Max)?;
    let numbered = &b.shape(x)[usize::from(!n.flag("include_batch_in_index"))..];
    let labels = b.broadcast(b.serial_numbers(numbered)?, b.shape(x))?;
    let indices = b.label_maxima(x, labels, &spatial(n, &n.ints("ksize"), Some(1))?, &window(n)?)?;
    Ok(vec![maxima, b.cast(indices, n.dtype("Targmax", DType::I64)?)?])
}

/// The elements under each window, for the ops that call their dilations `rates`.
fn patches(n: &Call, kernel: &[i64], fill: f64) -> Result<Value> {
    let window = Window { dilations: spatial(n, &n.ints("rates"), Some(1))?, ..window(n)? };
    n.b.patches(n.x()?, kernel, &window, fill)
}

/// The greatest sum of a pixel and its weight, in each window.
fn dilation(n: &Call) -> Result<Value> {
    let (b, filter) = (n.b, n.input(1)?);
    let patches =
        patches(n, &[b.static_size(filter, 0)?, b.static_size(filter, 1)?], b.dtype(filter).lowest())?;
    let sums = b.add(patches, b.reshape(filter, [b.size(patches, -2)?, b.size(patches, -1)?])?)?;
    ensure!(b.dtype(sums).is_float(), "dilating {} is not supported", b.dtype(sums));
    b.reduce_keeping(Reduction::Max, sums, &[-2], false)
}

fn extract_patches(n: &Call) -> Result<Value> {
    let patches = patches(n, &spatial(n, &n.ints("ksizes"), Some(1))?, 0.0)?;
    let (outer, inner) = n.b.shape(patches).split_at(n.b.rank(patches) - 2);
    n.b.reshape(patches, [outer, &[inner[0] * inner[1]]].concat())
}

fn batch_norm(n: &Call) -> Result<Value> {
    let (b, x, axis, epsilon) = (n.b, n.x()?, channel_axis(n)?, n.float("epsilon", 1e-4));
    if !n.flag_or("is_training", true) {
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
