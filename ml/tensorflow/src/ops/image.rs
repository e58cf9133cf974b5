//! Resizing, cropping and warping images, and suppressing boxes.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::compose::{Filter, Kernel};
use gust_ml_graph::{Binary, Builder, DType, Dim, Op, Reduction, Sampling, Unary, Value};

pub(super) const OPS: Table = &[
    ("AdjustContrastv2", One(adjust_contrast)),
    ("CombinedNonMaxSuppression", Many(combined_suppression)),
    ("CropAndResize", One(crop_and_resize)),
    ("ImageProjectiveTransformV3", One(projective_transform)),
    ("NonMaxSuppressionV2", Many(non_max_suppression)),
    ("NonMaxSuppressionV3", Many(non_max_suppression)),
    ("NonMaxSuppressionV4", Many(non_max_suppression)),
    ("NonMaxSuppressionV5", Many(suppression_with_scores)),
    ("ResizeArea", One(resize_area)),
    ("ResizeBicubic", One(resize_bicubic)),
    ("ResizeBilinear", One(|n| resize(n, n.b.cast(n.x()?, DType::F32)?))),
    ("ResizeNearestNeighbor", One(|n| resize(n, n.x()?))),
    ("ScaleAndTranslate", One(scale_and_translate)),
];

fn adjust_contrast(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let mean = b.reduce(Reduction::Mean, x, &[-3, -2])?;
    b.add(b.mul(b.sub(x, mean)?, b.cast(n.input(1)?, b.dtype(x))?)?, mean)
}

/// An input that holds a height and a width.
fn size(n: &Call, index: usize) -> Result<[Dim; 2]> {
    n.dims(index)?.try_into().ok().context("the size must have two elements")
}

fn resize(n: &Call, x: Value) -> Result<Value> {
    let sampling = Sampling {
        linear: n.node.op == "ResizeBilinear",
        align_corners: n.flag("align_corners"),
        half_pixel: n.flag("half_pixel_centers"),
    };
    n.b.op(Op::Resize(sampling, size(n, 1)?), &[x])
}

fn resize_bicubic(n: &Call) -> Result<Value> {
    /// TensorFlow tabulates its weights, for this many positions between two pixels.
    const STEPS: f64 = 1024.0;
    let (b, is_centred) = (n.b, n.flag("half_pixel_centers"));
    let (slope, offset) = if is_centred { (-0.5, 0.5) } else { (-0.75, 0.0) };
    let filter = Filter { kernel: Kernel::Cubic(slope), scale: None, excludes_outside: is_centred };
    (1..).zip(size(n, 1)?).try_fold(b.cast(n.x()?, DType::F32)?, |x, (axis, to)| {
        let inset = Dim::ONE.less_than(to) * i64::from(n.flag("align_corners"));
        let step = b.div(
            b.dim_scalar(DType::F32, b.size(x, axis)? - inset)?,
            b.dim_scalar(DType::F32, to - inset)?,
        )?;
        let exact = b.sub(b.mul(b.add(b.iota(DType::F32, to)?, offset)?, step)?, offset)?;
        b.interpolate(x, axis as usize, b.div(b.unary(Unary::Round, b.mul(exact, STEPS)?)?, STEPS)?, filter)
    })
}

/// Each pixel of the result is the mean of the area that it covers, which is a matrix product on each axis.
fn resize_area(n: &Call) -> Result<Value> {
    ensure!(!n.flag("align_corners"), "`align_corners` is not supported");
    let b = n.b;
    (1..).zip(size(n, 1)?).try_fold(b.cast(n.x()?, DType::F32)?, |x, (axis, to)| {
        let from = b.size(x, axis)?;
        let step = b.div(b.dim_scalar(DType::F32, from)?, b.dim_scalar(DType::F32, to)?)?;
        let (pixels, starts) =
            (b.along(b.iota(DType::F32, from)?, 0, 2)?, b.mul(b.iota(DType::F32, to)?, step)?);
        let overlaps = b.sub(b.min(b.add(pixels, 1.0)?, b.add(starts, step)?)?, b.max(pixels, starts)?)?;
        let weights = b.div(b.max(overlaps, 0.0)?, step)?;
        b.move_axis(b.matmul(b.move_axis(x, axis, -1)?, weights)?, -1, axis)
    })
}

/// Eight numbers for each image say where each pixel of the result is read.
fn projective_transform(n: &Call) -> Result<Value> {
    let (b, x, [height, width]) = (n.b, n.x()?, size(n, 2)?);
    let numbers = b.unstack(b.unsqueeze(n.input(1)?, &[2, 3])?, 1, 8)?;
    let (rows, columns) = (b.along(b.iota(DType::F32, height)?, 0, 2)?, b.iota(DType::F32, width)?);
    let linear = |first: usize| b.add(b.mul(numbers[first], columns)?, b.mul(numbers[first + 1], rows)?);
    let position = |first: usize, axis| {
        let at = b.div(b.add(linear(first)?, numbers[first + 2])?, b.add(linear(6)?, 1.0)?)?;
        filled_position(n, at, b.dim_scalar(DType::F32, b.size(x, axis)?)?)
    };
    let (positions, image) = ([position(3, 1)?, position(0, 2)?], b.positions(&[b.size(x, 0)?; 3], 0)?);
    let pixels = |taps: &[Value]| b.pixels(x, image, taps, Some(b.cast(n.input(3)?, b.dtype(x))?));
    if n.text("interpolation") == "BILINEAR" {
        ensure!(b.dtype(x).is_float(), "interpolating {} is not supported", b.dtype(x));
        return b.combine(Binary::Add, &b.neighbours(Kernel::Triangle, &positions, &pixels)?);
    }
    let nearest =
        |at| b.mul(b.unary(Unary::Sign, at)?, b.unary(Unary::Floor, b.add(b.unary(Unary::Abs, at)?, 0.5)?)?);
    pixels(&[nearest(positions[0])?, nearest(positions[1])?])
}

/// Moves positions that lie outside an axis into it, as the fill mode says.
fn filled_position(n: &Call, at: Value, length: Value) -> Result<Value> {
    let (b, last) = (n.b, n.b.sub(length, 1.0)?);
    let moved = match &*n.text("fill_mode") {
        "CONSTANT" | "" => return Ok(at),
        "NEAREST" => at,
        "REFLECT" => {
            let period = b.mul(length, 2.0)?;
            let phase = b.binary(Binary::FloorMod, at, period)?;
            b.select(b.less(phase, length)?, phase, b.sub(b.sub(period, phase)?, 1.0)?)?
        }
        other => bail!("the fill mode `{other}` is not supported"),
    };
    b.clamp(moved, 0.0, last)
}

fn scale_and_translate(n: &Call) -> Result<Value> {
    let b = n.b;
    let kernel = match &*n.text("kernel_type") {
        "triangle" => Kernel::Triangle,
        "keyscubic" => Kernel::Cubic(-0.5),
        "lanczos1" => Kernel::Lanczos(1),
        "lanczos3" | "" => Kernel::Lanczos(3),
        "lanczos5" => Kernel::Lanczos(5),
        other => bail!("the kernel `{other}` is not supported"),
    };
    let (scales, shifts) = (b.unstack(n.input(2)?, 0, 2)?, b.unstack(n.input(3)?, 0, 2)?);
    (0..).zip(size(n, 1)?).try_fold(b.cast(n.x()?, DType::F32)?, |x, (index, to)| {
        let centres = b.div(b.sub(b.add(b.iota(DType::F32, to)?, 0.5)?, shifts[index])?, scales[index])?;
        let scale = n.flag_or("antialias", true).then_some(scales[index]);
        let resized = b.interpolate(
            x,
            index + 1,
            b.sub(centres, 0.5)?,
            Filter { kernel, scale, excludes_outside: true },
        )?;
        b.select(b.along(b.is_within(centres, b.shape(x)[index + 1] + 1)?, index + 1, 4)?, resized, 0.0)
    })
}

fn crop_and_resize(n: &Call) -> Result<Value> {
    let (b, x, sizes) = (n.b, n.b.cast(n.x()?, DType::F32)?, size(n, 3)?);
    let edges = b.unstack(n.input(1)?, 1, 4)?;
    let (mut positions, mut within) = (Vec::new(), Vec::new());
    for (index, count) in sizes.into_iter().enumerate() {
        let (start, end) = (b.along(edges[index], 0, 3)?, b.along(edges[index + 2], 0, 3)?);
        let size = b.size(x, index as i64 + 1)?;
        let (last, gaps) = (b.dim_scalar(DType::F32, size - 1)?, b.dim_scalar(DType::F32, count - 1)?);
        let step = b.div(b.mul(b.sub(end, start)?, last)?, b.max(gaps, 1.0)?)?;
        let first = b.select(b.equal(gaps, 0.0)?, b.mul(b.add(start, end)?, 0.5)?, start)?;
        positions.push(
            b.add(b.mul(first, last)?, b.mul(b.along(b.iota(DType::F32, count)?, index + 1, 3)?, step)?)?,
        );
        within.push(b.is_within(positions[index], size)?);
    }
    let pixels = |taps: &[Value]| b.pixels(x, b.along(n.input(2)?, 0, 3)?, taps, None);
    let crops = if n.text("method") == "nearest" {
        pixels(
            &positions
                .iter()
                .map(|&at| b.unary(Unary::Floor, b.add(at, 0.5)?))
                .collect::<Result<Vec<_>>>()?,
        )?
    } else {
        b.combine(Binary::Add, &b.neighbours(Kernel::Triangle, &positions, &pixels)?)?
    };
    b.select(
        b.unsqueeze(b.combine(Binary::And, &within)?, &[-1])?,
        crops,
        n.float("extrapolation_value", 0.0),
    )
}

fn kept_boxes(n: &Call) -> Result<Value> {
    let least = n.input(4).unwrap_or(n.b.scalar(DType::F32, f64::NEG_INFINITY));
    n.b.op(Op::NonMaxSuppression(Dim::fresh()), &[n.x()?, n.input(1)?, n.input(2)?, n.input(3)?, least])
}

/// The lists, padded if the node asks for it, followed by their length before that.
fn with_count(n: &Call, lists: &[Value]) -> Result<Vec<Value>> {
    let b = n.b;
    let padded = |&list: &Value| {
        if n.flag("pad_to_max_output_size") { b.fit(list, 0, b.to_dim(n.input(2)?)?) } else { Ok(list) }
    };
    lists.iter().map(padded).chain([b.dim_scalar(DType::I32, b.size(lists[0], 0)?)]).collect()
}

fn non_max_suppression(n: &Call) -> Result<Vec<Value>> {
    with_count(n, &[kept_boxes(n)?])
}

fn suppression_with_scores(n: &Call) -> Result<Vec<Value>> {
    ensure!(
        n.b.splat(n.input(5)?) == Some(0.0),
        "soft suppression is not supported: sigma must be a constant zero"
    );
    let kept = kept_boxes(n)?;
    with_count(n, &[kept, n.b.gather(n.input(1)?, kept, 0)?])
}

/// Takes elements of each row of a batch.
fn pick(b: &Builder, x: Value, indices: Value) -> Result<Value> {
    b.op(Op::Gather { axis: 1, batch: 1 }, &[x, indices])
}

/// Suppresses within each class, and gives each image's best boxes, scores and classes, and their count.
fn combined_suppression(n: &Call) -> Result<Vec<Value>> {
    let b = n.b;
    let (&[images, count, classes], &[_, _, variants, four]) = (b.shape(n.input(1)?), b.shape(n.x()?)) else {
        bail!("the boxes must have four axes, and the scores three");
    };
    let (per_class, rows) = (b.to_dim(n.input(2)?)?, images * classes);
    let (limit, mut total) = (per_class.at_most(count), b.to_dim(n.input(3)?)?);
    if n.flag("pad_per_class") {
        total = total.at_most(per_class * classes);
    }
    let scores = b.reshape(b.transpose(n.input(1)?, [0, 2, 1])?, [rows, count])?;
    // The classes of an image share one set of boxes, or have one each.
    let sets = b.reshape(b.transpose(n.x()?, [0, 2, 1, 3])?, [images * variants, count, four])?;
    let boxes_of =
        |row| b.gather(sets, b.div(row, b.dim_scalar(DType::I32, classes.floor_div(variants))?)?, 0);
    let kept = b.suppress_each(&boxes_of, scores, limit, [n.input(4)?, n.input(5)?])?;
    let candidates = |x| b.reshape(x, [images, classes * limit]);
    let indices = b.max(kept, 0.0)?;
    let kept_scores = b.select(b.less(kept, 0.0)?, f64::NEG_INFINITY, pick(b, scores, indices)?)?;
    let best = b.top_k(candidates(kept_scores)?, total.at_most(classes * limit))?;
    let is_valid = b.less(f64::NEG_INFINITY, best[0])?;
    let class = b.div(best[1], b.dim_scalar(DType::I32, limit)?)?;
    let variant = b.min(class, b.dim_scalar(DType::I32, variants - 1)?)?;
    let place =
        b.add(b.mul(pick(b, candidates(indices)?, best[1])?, b.dim_scalar(DType::I32, variants)?)?, variant)?;
    let mut boxes = pick(b, b.reshape(n.x()?, [images, count * variants, four])?, place)?;
    if n.flag_or("clip_boxes", true) {
        boxes = b.clamp(boxes, 0.0, 1.0)?;
    }
    let padded = |is_valid, x| b.fit(b.select(is_valid, x, 0.0)?, 1, total);
    Ok(vec![
        padded(b.unsqueeze(is_valid, &[-1])?, boxes)?,
        padded(is_valid, best[0])?,
        padded(is_valid, b.cast(class, DType::F32)?)?,
        b.count_true(is_valid)?,
    ])
}
