//! `Resize`. The modes that LiteRT has become its op; the others gather and weigh along each axis.

use super::Table;
use super::Translation::One;
use crate::call::Call;
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::compose::{Filter, Kernel};
use gust_ml_graph::{Binary, DType, Dim, Op, Sampling, Tensor, Unary, Value};

pub(super) const OPS: Table = &[("Resize", One(resize)), ("Upsample", One(resize))];

/// The new size of one axis, and the scale that maps coordinates if it is not the ratio of the sizes.
#[derive(Clone, Copy)]
struct Target {
    size: Dim,
    scale: Option<Value>,
}

fn resize(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let targets = targets(n)?;
    let changed: Vec<_> = (0..targets.len())
        .filter(|&axis| targets[axis].size != b.shape(x)[axis] || targets[axis].scale.is_some() || crops(n))
        .collect();
    let is_ratio = targets.iter().all(|target| target.scale.is_none());
    if let Some(sampling) = native_sampling(n, &targets).filter(|_| is_ratio) {
        let apply = |x, height: Dim, width: Dim| b.op(Op::Resize(sampling, [height, width]), &[x]);
        match (&targets[..], &changed[..]) {
            ([_, _, height, width], [2 | 3] | [2, 3]) => {
                return b.as_channels_last(x, |x| apply(x, height.size, width.size));
            }
            ([_, height, width, _], [1] | [1, 2]) => return apply(x, height.size, width.size),
            ([_, _, width], [2]) => {
                return b.as_channels_last(x, |x| {
                    b.squeeze(apply(b.unsqueeze(x, &[1])?, Dim::ONE, width.size)?, &[1])
                });
            }
            _ => {}
        }
    }
    changed.into_iter().try_fold(x, |x, axis| resample(n, x, axis, targets[axis]))
}

fn listed_axes(n: &Call) -> Result<Vec<usize>> {
    let (b, x) = (n.b, n.x()?);
    n.ints("axes")
        .map_or(Ok((0..b.rank(x)).collect()), |axes| axes.iter().map(|&axis| b.axis(x, axis)).collect())
}

fn targets(n: &Call) -> Result<Vec<Target>> {
    let (b, axes) = (n.b, listed_axes(n)?);
    let shape = b.shape(n.x()?);
    let given = |index| n.optional(index).filter(|&value| b[value].ty.elements() != Dim::ZERO);
    let from = gust_ml_graph::permute(shape, &axes);
    let listed = match (given(3), n.attribute("scales")) {
        (Some(sizes), _) => sized(n, &from, &b.to_dims(sizes)?)?,
        (None, scales) => {
            let scales = match scales {
                Some(scales) => {
                    b.constant(Tensor::from_vec(DType::F32, vec![scales.floats.len()], scales.floats.clone()))
                }
                None => {
                    given(if n.opset() < 11 { 1 } else { 2 }).context("it has neither scales nor sizes")?
                }
            };
            let scales = b.unstack(scales, 0, axes.len() as i64)?;
            from.iter()
                .zip(scales)
                .map(|(&from, scale)| scaled(n, from, scale, 0.0))
                .collect::<Result<_>>()?
        }
    };
    let mut targets: Vec<_> = shape.iter().map(|&size| Target { size, scale: None }).collect();
    axes.into_iter().zip(listed).for_each(|(axis, target)| targets[axis] = target);
    Ok(targets)
}

fn sized(n: &Call, from: &[Dim], to: &[Dim]) -> Result<Vec<Target>> {
    let b = n.b;
    ensure!(from.len() == to.len(), "there are {} sizes for {} axes", to.len(), from.len());
    let choice = match n.text("keep_aspect_ratio_policy", "stretch") {
        "not_larger" => Binary::Min,
        "not_smaller" => Binary::Max,
        _ => return Ok(to.iter().map(|&size| Target { size, scale: None }).collect()),
    };
    let ratio = |(&from, &to)| b.div(b.dim_scalar(DType::F32, to)?, b.dim_scalar(DType::F32, from)?);
    let scale = b.combine(choice, &from.iter().zip(to).map(ratio).collect::<Result<Vec<_>>>()?)?;
    from.iter().map(|&from| scaled(n, from, scale, 0.5)).collect()
}

/// An axis times a scale, rounded down after adding `rounding`.
fn scaled(n: &Call, from: Dim, scale: Value, rounding: f64) -> Result<Target> {
    let b = n.b;
    if let Some(whole) = b.splat(scale).filter(|scale| scale.fract() == 0.0 || *scale < 0.0) {
        ensure!(whole > 0.0, "the scale {whole} is not positive");
        return Ok(Target { size: from * whole as i64, scale: None });
    }
    let exact = b.mul(b.dim_scalar(DType::F32, from)?, scale)?;
    let size = b.to_dim(b.cast(b.add(exact, rounding)?, DType::I32)?)?;
    Ok(Target {
        size,
        scale: Some(scale).filter(|_| b.splat(exact).is_none_or(|exact| exact.fract() != 0.0)),
    })
}

fn crops(n: &Call) -> bool {
    coordinate_mode(n) == "tf_crop_and_resize"
}

fn coordinate_mode<'a>(n: &'a Call) -> &'a str {
    n.text("coordinate_transformation_mode", if n.opset() < 11 { "asymmetric" } else { "half_pixel" })
}

fn nearest_mode<'a>(n: &'a Call) -> &'a str {
    n.text("nearest_mode", if n.opset() < 11 { "floor" } else { "round_prefer_floor" })
}

fn native_sampling(n: &Call, targets: &[Target]) -> Option<Sampling> {
    let pairs = || targets.iter().zip(n.b.shape(n.inputs[0].expect("the input was read before")));
    let is_multiple = pairs().all(|(to, &from)| (1..=64).any(|factor| from * factor == to.size));
    let has_unit = pairs().any(|(to, &from)| to.size == Dim::ONE && from != Dim::ONE);
    let linear = n.text("mode", "nearest") == "linear";
    let (align_corners, half_pixel) = match (n.text("mode", "nearest"), coordinate_mode(n), nearest_mode(n)) {
        _ if n.flag("antialias") => return None,
        ("linear", "half_pixel", _) | ("nearest", "half_pixel", "round_prefer_ceil") => (false, true),
        ("linear", "pytorch_half_pixel", _) if !has_unit => (false, true),
        ("linear", "align_corners", _) => (true, false),
        ("linear", "asymmetric", _) | ("nearest", "asymmetric", "floor") => (false, false),
        ("nearest", "half_pixel" | "pytorch_half_pixel", "round_prefer_floor") if is_multiple => {
            (false, false)
        }
        _ => return None,
    };
    Some(Sampling { linear, align_corners, half_pixel })
}

/// Where in the input each output position lies. `from` and `to` are the sizes, as scalars.
fn source_positions(n: &Call, axis: usize, target: Target, [from, to, scale]: [Value; 3]) -> Result<Value> {
    let (b, steps) = (n.b, n.b.iota(DType::F32, target.size)?);
    let centres = b.div(b.add(steps, 0.5)?, scale)?;
    let centred = b.sub(centres, 0.5)?;
    let (last, gaps) = (b.sub(from, 1.0)?, b.max(b.sub(to, 1.0)?, 1.0)?);
    match coordinate_mode(n) {
        "half_pixel" => Ok(centred),
        "pytorch_half_pixel" => b.select(b.equal(to, 1.0)?, 0.0, centred),
        "half_pixel_symmetric" => b.add(centred, b.mul(b.sub(from, b.div(to, scale)?)?, 0.5)?),
        "align_corners" => b.div(b.mul(steps, last)?, gaps),
        "asymmetric" => b.div(steps, scale),
        "tf_half_pixel_for_nn" => Ok(centres),
        "tf_crop_and_resize" => {
            let [start, end] = region(n, axis)?;
            let spread = b.div(b.mul(b.mul(steps, b.sub(end, start)?)?, last)?, gaps)?;
            b.select(
                b.equal(to, 1.0)?,
                b.mul(b.mul(b.add(start, end)?, 0.5)?, last)?,
                b.add(b.mul(start, last)?, spread)?,
            )
        }
        other => bail!("the coordinate mode `{other}` is not supported"),
    }
}

/// The part of an axis that is cropped, as fractions.
fn region(n: &Call, axis: usize) -> Result<[Value; 2]> {
    let (b, axes) = (n.b, listed_axes(n)?);
    let Some(index) = axes.iter().position(|&listed| listed == axis) else {
        return Ok([0.0, 1.0].map(|edge| b.scalar(DType::F32, edge)));
    };
    let edges = b.unstack(b.cast(n.input(1)?, DType::F32)?, 0, 2 * axes.len() as i64)?;
    Ok([edges[index], edges[index + axes.len()]])
}

fn nearest(n: &Call, positions: Value) -> Result<Value> {
    let b = n.b;
    match nearest_mode(n) {
        "floor" => b.unary(Unary::Floor, positions),
        "ceil" => b.unary(Unary::Ceil, positions),
        "round_prefer_ceil" => b.unary(Unary::Floor, b.add(positions, 0.5)?),
        _ => b.unary(Unary::Ceil, b.sub(positions, 0.5)?),
    }
}

fn resample(n: &Call, x: Value, axis: usize, target: Target) -> Result<Value> {
    let (b, size) = (n.b, n.b.shape(x)[axis]);
    let (from, to) = (b.dim_scalar(DType::F32, size)?, b.dim_scalar(DType::F32, target.size)?);
    let scale = target.scale.map_or_else(|| b.div(to, from), Ok)?;
    let positions = source_positions(n, axis, target, [from, to, scale])?;
    let filter = |kernel| Filter {
        kernel,
        scale: n.flag("antialias").then_some(scale),
        excludes_outside: n.flag("exclude_outside"),
    };
    let resized = match n.text("mode", "nearest") {
        "nearest" => b.gather(x, b.clamp_index(nearest(n, positions)?, size)?, axis as i64)?,
        "linear" => b.interpolate(x, axis, positions, filter(Kernel::Triangle))?,
        "cubic" => {
            b.interpolate(x, axis, positions, filter(Kernel::Cubic(n.float("cubic_coeff_a", -0.75))))?
        }
        other => bail!("the mode `{other}` is not supported"),
    };
    if !crops(n) {
        return Ok(resized);
    }
    b.select(
        b.along(b.is_within(positions, size)?, axis, b.rank(x))?,
        resized,
        n.float("extrapolation_value", 0.0),
    )
}
