//! The ops of detectors and of spatial transformers.

use super::Table;
use super::Translation::One;
use crate::call::Call;
use anyhow::{Result, bail, ensure};
use gust_ml_graph::compose::{Kernel, channels_last};
use gust_ml_graph::{Binary, Builder, DType, Dim, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
    ("AffineGrid", One(affine_grid)),
    ("GridSample", One(grid_sample)),
    ("NonMaxSuppression", One(non_max_suppression)),
    ("RoiAlign", One(roi_align)),
];

/// Suppresses within each image and class, and lists rows of `[image, class, box]`.
fn non_max_suppression(n: &Call) -> Result<Value> {
    let (b, mut boxes, scores) = (n.b, n.x()?, n.input(1)?);
    if n.flag("center_point_box") {
        let parts = b.split_evenly(boxes, -1, 2)?;
        let half = b.mul(parts[1], 0.5)?;
        boxes = b.concat(&[b.sub(parts[0], half)?, b.add(parts[0], half)?], -1)?;
    }
    let &[images, classes, count] = b.shape(scores) else { bail!("the scores must have three axes") };
    let setting =
        |index, dtype, default| b.reshape(n.optional(index).unwrap_or(b.scalar(dtype, default)), []);
    let limit = b.to_dim(b.clamp(setting(2, DType::I64, 0.0)?, 0.0, f64::from(i32::MAX))?)?.at_most(count);
    let thresholds = [setting(3, DType::F32, 0.0)?, setting(4, DType::F32, f64::NEG_INFINITY)?];
    let of_row = |row| b.gather(boxes, b.div(row, b.dim_scalar(DType::I32, classes)?)?, 0);
    let kept = b.suppress_each(&of_row, b.reshape(scores, [images * classes, count])?, limit, thresholds)?;
    let kept = b.reshape(kept, [images, classes, limit])?;
    let places = b.op(Op::NonZero(Dim::fresh()), &[b.less(-1.0, kept)?])?;
    let indices = b.cast(b.op(Op::GatherNd, &[kept, places])?, DType::I64)?;
    b.concat(&[b.narrow(places, 1, Dim::ZERO, 2.into())?, b.unsqueeze(indices, &[1])?], 1)
}

/// The positions that -1 and 1 stand for on an axis: its outermost pixels, or their outer edges.
fn extremes(n: &Call, size: Dim) -> Result<(f64, Value)> {
    let margin = if n.flag("align_corners") { 0.0 } else { 0.5 };
    Ok((-margin, n.b.add(n.b.dim_scalar(DType::F32, size - 1)?, margin)?))
}

fn affine_grid(n: &Call) -> Result<Value> {
    let (b, shape) = (n.b, n.b.to_dims(n.input(1)?)?);
    let [batch, _, sizes @ ..] = &shape[..] else { bail!("the size must have a batch and channels") };
    let mut columns = vec![b.fill(DType::F32, 1.0, sizes)?];
    for (axis, &size) in sizes.iter().enumerate() {
        let (low, high) = extremes(n, size)?;
        let fractions = b.div(b.sub(b.iota(DType::F32, size)?, low)?, b.max(b.sub(high, low)?, 1.0)?)?;
        columns
            .insert(0, b.broadcast(b.along(b.sub(b.mul(fractions, 2.0)?, 1.0)?, axis, sizes.len())?, sizes)?);
    }
    let points =
        b.reshape(b.stack(&columns, -1)?, [sizes.iter().product(), Dim::Known(columns.len() as i64)])?;
    let moved = b.op(Op::MatMul([false, true]), &[b.cast(points, b.dtype(n.x()?))?, n.x()?])?;
    b.reshape(moved, [&[*batch], sizes, &[Dim::Known(sizes.len() as i64)]].concat())
}

/// Folds positions back into a range, as between two mirrors.
fn reflect(b: &Builder, positions: Value, (low, high): (f64, Value)) -> Result<Value> {
    let span = b.max(b.sub(high, low)?, f64::from(f32::MIN_POSITIVE))?;
    let phase = b.binary(Binary::FloorMod, b.sub(positions, low)?, b.mul(span, 2.0)?)?;
    b.sub(high, b.unary(Unary::Abs, b.sub(phase, span)?)?)
}

fn grid_sample(n: &Call) -> Result<Value> {
    let (b, grid, padding) = (n.b, n.b.cast(n.input(1)?, DType::F32)?, n.text("padding_mode", "zeros"));
    ensure!(b.rank(grid) == b.rank(n.x()?) && b.rank(grid) > 2, "the grid does not fit the input");
    let ranges = b.shape(n.x()?)[2..].iter().map(|&size| extremes(n, size)).collect::<Result<Vec<_>>>()?;
    let columns = b.unstack(grid, -1, ranges.len() as i64)?;
    let position = |(&column, &(low, high)): (&Value, &(f64, Value))| {
        let at = b.add(b.mul(b.mul(b.add(column, 1.0)?, b.sub(high, low)?)?, 0.5)?, low)?;
        if padding == "reflection" { reflect(b, at, (low, high)) } else { Ok(at) }
    };
    let positions = columns.iter().rev().zip(&ranges).map(position).collect::<Result<Vec<_>>>()?;
    b.as_channels_last(n.x()?, |x| {
        let image = b.positions(b.shape(columns[0]), 0)?;
        let pixels = |taps: &[Value]| {
            let inside =
                |(&tap, &range)| if padding == "reflection" { reflect(b, tap, range) } else { Ok(tap) };
            let taps = taps.iter().zip(&ranges).map(inside).collect::<Result<Vec<_>>>()?;
            b.pixels(x, image, &taps, (padding == "zeros").then(|| b.scalar(b.dtype(x), 0.0)))
        };
        let kernel = match n.text("mode", "linear") {
            "linear" | "bilinear" => Kernel::Triangle,
            "cubic" | "bicubic" => Kernel::Cubic(-0.75),
            "nearest" => {
                return pixels(
                    &positions.iter().map(|&at| b.unary(Unary::Round, at)).collect::<Result<Vec<_>>>()?,
                );
            }
            other => bail!("the mode `{other}` is not supported"),
        };
        b.combine(Binary::Add, &b.neighbours(kernel, &positions, &pixels)?)
    })
}

/// The points that `RoiAlign` reads along one axis, as `[regions, bins, points]`.
struct Samples {
    positions: Value,
    /// Whether each counts: it lies near the image, and its region has that many points.
    counts: Value,
    /// The number of points in a bin of each region.
    per_bin: Value,
}

fn samples(n: &Call, [start, end]: [Value; 2], bins: i64, size: Dim) -> Result<Samples> {
    let b = n.b;
    let is_centred = n.text("coordinate_transformation_mode", if n.opset() < 16 { "" } else { "half_pixel" })
        == "half_pixel";
    let scaled = |edge| {
        b.sub(b.mul(b.along(edge, 0, 3)?, n.float("spatial_scale", 1.0))?, if is_centred { 0.5 } else { 0.0 })
    };
    let length = b.sub(scaled(end)?, scaled(start)?)?;
    let bin = b.div(if is_centred { length } else { b.max(length, 1.0)? }, bins as f64)?;
    let per_bin = match n.int("sampling_ratio", 0) {
        ..=0 => b.unary(Unary::Ceil, bin)?,
        ratio => b.scalar(DType::F32, ratio as f64),
    };
    let most = b.to_dim(b.cast(b.max(b.reduce_all(Reduction::Max, per_bin)?, 1.0)?, DType::I32)?)?;
    let (points, divisor) = (b.iota(DType::F32, most)?, b.max(per_bin, 1.0)?);
    let corners = b.add(scaled(start)?, b.mul(b.along(b.iota(DType::F32, bins.into())?, 1, 3)?, bin)?)?;
    let positions = b.add(corners, b.div(b.mul(b.add(points, 0.5)?, bin)?, divisor)?)?;
    let counts =
        b.binary(Binary::And, b.is_within(b.add(positions, 1.0)?, size + 2)?, b.less(points, per_bin)?)?;
    Ok(Samples { positions: b.clamp_position(positions, size)?, counts, per_bin: divisor })
}

fn roi_align(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.b.transpose(n.x()?, channels_last(4))?);
    let edges = b.unstack(b.cast(n.input(1)?, DType::F32)?, 1, 4)?;
    let rows = samples(n, [edges[1], edges[3]], n.int("output_height", 1), b.size(x, 1)?)?;
    let columns = samples(n, [edges[0], edges[2]], n.int("output_width", 1), b.size(x, 2)?)?;
    // Rows and columns cross to `[regions, height, width]`, with the points of each bin side by side.
    let crossed = |down, across| -> Result<[Value; 2]> {
        let merged = |x| b.reshape(x, [b.size(x, 0)?, b.size(x, 1)? * b.size(x, 2)?]);
        Ok([b.unsqueeze(merged(down)?, &[2])?, b.unsqueeze(merged(across)?, &[1])?])
    };
    let image = b.along(b.cast(n.input(2)?, DType::I32)?, 0, 3)?;
    let terms = b.neighbours(Kernel::Triangle, &crossed(rows.positions, columns.positions)?, &|taps| {
        b.pixels(x, image, taps, None)
    })?;
    let is_mean = n.text("mode", "avg") == "avg";
    let counts = b.unsqueeze(b.combine(Binary::And, &crossed(rows.counts, columns.counts)?)?, &[-1])?;
    let values =
        b.select(counts, b.combine(if is_mean { Binary::Add } else { Binary::Max }, &terms)?, 0.0)?;
    let binned = b.reshape(
        values,
        [b.shape(rows.positions), &b.shape(columns.positions)[1..], &[b.size(x, 3)?]].concat(),
    )?;
    let mut pooled =
        b.reduce_keeping(if is_mean { Reduction::Sum } else { Reduction::Max }, binned, &[2, 4], false)?;
    if is_mean {
        pooled = b.div(pooled, b.cast(b.along(b.mul(rows.per_bin, columns.per_bin)?, 0, 4)?, b.dtype(x))?)?;
    }
    b.move_axis(pooled, -1, 1)
}
