//! Constants, and the ops that move, select or scatter elements.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Context, Result, ensure};
use gust_ml_graph::compose::SliceMasks;
use gust_ml_graph::{Binary, Builder, DType, Dim, Op, PadMode, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
    (
        "BatchToSpaceND",
        One(|n| n.b.op(Op::BatchToSpace(blocks(n)?, n.b.to_dim_pairs(n.input(2)?)?), &[n.x()?])),
    ),
    (
        "BroadcastArgs",
        One(|n| Ok(n.b.dim_vector(n.b.dtype(n.x()?), &Builder::broadcast_shapes(&n.dims(0)?, &n.dims(1)?)?))),
    ),
    ("BroadcastTo", One(|n| n.b.broadcast(n.x()?, n.dims(1)?))),
    ("ConcatV2", One(concat)),
    (
        "Const",
        One(|n| {
            crate::tensor::constant(
                n.b,
                &n.node.attribute("value").and_then(|value| value.tensor).context("it has no value")?,
            )
        }),
    ),
    ("ExpandDims", One(|n| n.b.unsqueeze(n.x()?, &[n.axis(1)?]))),
    ("Fill", One(|n| n.b.broadcast(n.input(1)?, n.dims(0)?))),
    ("Gather", One(|n| gather(n, n.x()?, 0))),
    ("GatherNd", One(|n| n.b.op(Op::GatherNd, &n.all()?))),
    ("GatherV2", One(|n| gather(n, n.x()?, n.axis(2)?))),
    ("MatrixBandPart", One(band_part)),
    (
        "MirrorPad",
        One(|n| pad(n, if n.text("mode") == "REFLECT" { PadMode::Reflect } else { PadMode::Symmetric })),
    ),
    (
        "OneHot",
        One(|n| n.b.one_hot(n.x()?, n.b.to_dim(n.input(1)?)?, n.int("axis", -1), n.input(2)?, n.input(3)?)),
    ),
    ("OnesLike", One(|n| n.b.fill(n.b.dtype(n.x()?), 1.0, n.b.shape(n.x()?)))),
    ("Pack", One(|n| n.b.stack(&n.all()?, n.int("axis", 0)))),
    ("Pad", One(|n| pad(n, PadMode::Constant))),
    ("PadV2", One(|n| pad(n, PadMode::Constant))),
    ("Range", One(|n| n.b.range(n.x()?, n.input(1)?, n.input(2)?))),
    ("Rank", One(|n| Ok(n.b.scalar(DType::I32, n.b.rank(n.x()?) as f64)))),
    ("Reshape", One(|n| n.b.reshape_inferring(n.x()?, &n.dims(1)?))),
    (
        "ReverseSequence",
        One(|n| n.b.reverse_sequences(n.x()?, n.input(1)?, n.int("batch_dim", 0), n.int("seq_dim", 0))),
    ),
    (
        "ReverseV2",
        One(|n| n.b.ints(n.input(1)?, "axes")?.into_iter().try_fold(n.x()?, |x, axis| n.b.reverse(x, axis))),
    ),
    ("ScatterNd", One(|n| n.b.op(Op::ScatterNd(n.dims(2)?), &[n.x()?, n.input(1)?]))),
    ("Shape", One(|n| shape(n, n.x()?))),
    ("ShapeN", Many(|n| n.all()?.into_iter().map(|x| shape(n, x)).collect())),
    ("Size", One(|n| n.b.dim_scalar(n.dtype("out_type", DType::I32)?, n.b[n.x()?].ty.elements()))),
    ("Slice", One(|n| n.b.sized_slice(n.x()?, n.input(1)?, n.input(2)?))),
    (
        "SpaceToBatchND",
        One(|n| n.b.op(Op::SpaceToBatch(blocks(n)?, n.b.to_dim_pairs(n.input(2)?)?), &[n.x()?])),
    ),
    ("Split", Many(|n| n.b.split_evenly(n.input(1)?, n.axis(0)?, n.int("num_split", 1)))),
    ("SplitV", Many(|n| n.b.split(n.x()?, n.axis(2)?, &n.dims(1)?))),
    ("Squeeze", One(|n| n.b.squeeze_or_all(n.x()?, &n.ints("squeeze_dims")))),
    ("StridedSlice", One(|n| strided_slice(n, n.x()?))),
    ("TensorStridedSliceUpdate", One(update_slice)),
    ("TensorScatterAdd", One(|n| scatter(n, Reduction::Sum, n.input(2)?))),
    ("TensorScatterMax", One(|n| scatter(n, Reduction::Max, n.input(2)?))),
    ("TensorScatterMin", One(|n| scatter(n, Reduction::Min, n.input(2)?))),
    ("TensorScatterSub", One(|n| scatter(n, Reduction::Sum, n.b.unary(Unary::Neg, n.input(2)?)?))),
    ("Roll", One(roll)),
    ("MatrixDiag", One(from_diagonal)),
    ("MatrixDiagV3", One(from_diagonal)),
    ("MatrixDiagPart", One(diagonal)),
    ("MatrixDiagPartV3", One(diagonal)),
    ("MatrixSetDiag", One(set_diagonal)),
    ("MatrixSetDiagV3", One(set_diagonal)),
    ("TensorScatterUpdate", One(|n| n.b.scatter_replace(n.x()?, n.input(1)?, n.input(2)?))),
    ("Tile", One(|n| n.b.op(Op::Tile(n.dims(1)?), &[n.x()?]))),
    ("Transpose", One(|n| n.b.transpose_by(n.x()?, &n.b.ints(n.input(1)?, "permutation")?))),
    ("Unpack", Many(|n| n.b.unstack(n.x()?, n.int("axis", 0), n.int("num", 0)))),
    ("Where", One(|n| n.b.op(Op::NonZero(Dim::fresh()), &[n.x()?]))),
    ("ZerosLike", One(|n| n.b.fill(n.b.dtype(n.x()?), 0.0, n.b.shape(n.x()?)))),
];

fn blocks(n: &Call) -> Result<Vec<i64>> {
    n.b.ints(n.input(1)?, "block shape")
}

fn concat(n: &Call) -> Result<Value> {
    let count = n.inputs.len().saturating_sub(1);
    n.b.concat(&n.all()?[..count], n.axis(count)?)
}

pub(super) fn shape(n: &Call, x: Value) -> Result<Value> {
    n.b.cast(n.b.dim_vector(DType::I32, n.b.shape(x)), n.dtype("out_type", DType::I32)?)
}

pub(super) fn gather(n: &Call, x: Value, axis: i64) -> Result<Value> {
    let (indices, batch) = (n.input(1)?, n.int("batch_dims", 0));
    let batch = if batch < 0 { n.b.axis(indices, batch)? } else { batch as usize };
    n.b.op(Op::Gather { axis: n.b.axis(x, axis)?, batch }, &[x, indices])
}

fn pad(n: &Call, mode: PadMode) -> Result<Value> {
    let fill = n.input(2).unwrap_or(n.b.scalar(n.b.dtype(n.x()?), 0.0));
    n.b.op(Op::Pad(mode, n.b.to_dim_pairs(n.input(1)?)?), &[n.x()?, fill])
}

/// A negative number of diagonals keeps that whole side.
fn band_part(n: &Call) -> Result<Value> {
    let side = |index| {
        ensure!(n.b.rank(n.input(index)?) == 0, "the numbers of diagonals must be scalars");
        Ok((n.b.number(n.input(index)?, "number of diagonals")? >= 0.0).then_some(n.input(index)?))
    };
    n.b.band(n.x()?, side(1)?.map(|below| n.b.unary(Unary::Neg, below)).transpose()?, side(2)?)
}

fn strided_slice(n: &Call, x: Value) -> Result<Value> {
    let [begin, end, ellipsis, new_axis, shrink] =
        ["begin", "end", "ellipsis", "new_axis", "shrink_axis"].map(|mask| n.int(&format!("{mask}_mask"), 0));
    n.b.strided_slice(
        x,
        [n.input(1)?, n.input(2)?, n.input(3)?],
        SliceMasks { begin, end, ellipsis, new_axis, shrink },
    )
}

/// Slices the elements' serial numbers, and scatters the new values to those.
fn update_slice(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let places = strided_slice(n, b.serial_numbers(b.shape(x))?)?;
    let values = b.flatten(b.broadcast(n.input(4)?, b.shape(places))?)?;
    b.reshape(b.scatter_replace(b.flatten(x)?, b.unsqueeze(b.flatten(places)?, &[1])?, values)?, b.shape(x))
}

fn scatter(n: &Call, reduction: Reduction, updates: Value) -> Result<Value> {
    n.b.scatter_reduce(reduction, n.x()?, n.input(1)?, updates)
}

fn roll(n: &Call) -> Result<Value> {
    let (b, shifts, axes) = (n.b, n.dims(1)?, n.b.ints(n.input(2)?, "axes")?);
    ensure!(shifts.len() == axes.len(), "there are {} shifts for {} axes", shifts.len(), axes.len());
    axes.into_iter().zip(shifts).try_fold(n.x()?, |x, (axis, shift)| {
        let size = b.size(x, axis)?;
        let sources = b.sub(b.iota(DType::I32, size)?, b.dim_scalar(DType::I32, shift)?)?;
        b.gather(x, b.binary(Binary::FloorMod, sources, b.dim_scalar(DType::I32, size)?)?, axis)
    })
}

/// Checks that the input at `index`, which the later versions of the diagonal ops have, is zero.
fn main_diagonal_only(n: &Call, index: usize) -> Result<()> {
    ensure!(
        n.input(index).ok().is_none_or(|k| n.b.splat(k) == Some(0.0)),
        "only the main diagonal is supported"
    );
    Ok(())
}

/// Matrices of the given size, with the elements of `diagonal` on their diagonals and `rest` elsewhere.
fn with_diagonal(n: &Call, [rows, columns]: [Dim; 2], diagonal: Value, rest: Value) -> Result<Value> {
    let b = n.b;
    let is_on = b.equal(b.positions(&[rows, columns], 0)?, b.positions(&[rows, columns], 1)?)?;
    b.select(is_on, b.unsqueeze(b.fit(diagonal, -1, columns)?, &[-2])?, rest)
}

fn from_diagonal(n: &Call) -> Result<Value> {
    main_diagonal_only(n, 1)?;
    let (b, length) = (n.b, n.b.size(n.x()?, -1)?);
    let size = |index| {
        n.input(index).map_or(Ok(length), |size| Ok::<_, anyhow::Error>(b.to_dim(size)?.at_least(length)))
    };
    with_diagonal(n, [size(2)?, size(3)?], n.x()?, n.input(4).unwrap_or(b.scalar(b.dtype(n.x()?), 0.0)))
}

fn set_diagonal(n: &Call) -> Result<Value> {
    main_diagonal_only(n, 2)?;
    with_diagonal(n, [n.b.size(n.x()?, -2)?, n.b.size(n.x()?, -1)?], n.input(1)?, n.x()?)
}

fn diagonal(n: &Call) -> Result<Value> {
    main_diagonal_only(n, 1)?;
    let (b, x) = (n.b, n.x()?);
    let (rows, columns) = (b.size(x, -2)?, b.size(x, -1)?);
    let flat = b.reshape(x, [&b.shape(x)[..b.rank(x) - 2], &[rows * columns]].concat())?;
    b.gather(
        flat,
        b.mul(b.iota(DType::I32, rows.at_most(columns))?, b.dim_scalar(DType::I32, columns + 1)?)?,
        -1,
    )
}
