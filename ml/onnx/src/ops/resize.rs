//! `Resize`. The modes that LiteRT has become its op; the others gather and weigh along each axis.

use super::Table;
use super::Translation::One;
use crate::call::Call;
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::{Binary, Dim, Op, Sampling, Tensor, Value};

pub(super) const OPS: Table = &[("Resize", One(resize)), ("Upsample", One(resize))];

/// The new size of one axis, and the scale that maps coordinates if it is not the ratio of the sizes.
#[derive(Clone, Copy)]
struct Target {
    size: Dim,
    scale: Option<f64>,
}

fn resize(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let targets = targets(n)?;
    let changed: Vec<_> = (0..targets.len())
        .filter(|&axis| targets[axis].size != b.shape(x)[axis] || targets[axis].scale.is_some())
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

fn targets(n: &Call) -> Result<Vec<Target>> {
    let (b, x) = (n.b, n.x()?);
    let axes = n.ints("axes").unwrap_or((0..b.rank(x) as i64).collect());
    let given = |index| n.optional(index).filter(|&value| b[value].ty.elements() != Dim::ZERO);
    let mut targets: Vec<_> = b.shape(x).iter().map(|&size| Target { size, scale: None }).collect();
    let mut round = 0.0;
    let scales = if let Some(sizes) = given(3) {
        let sizes = b.to_dims(sizes)?;
        ensure!(sizes.len() == axes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
        let policy = n.text("keep_aspect_ratio_policy", "stretch");
        if policy == "stretch" {
            axes.iter()
                .zip(sizes)
                .try_for_each(|(&axis, size)| b.axis(x, axis).map(|axis| targets[axis].size = size))?;
            return Ok(targets);
        }
        let ratio = |(&axis, size): (&i64, &Dim)| {
            Ok(size.known().context("keeping the aspect ratio needs constant sizes")? as f64
                / b.static_size(x, axis)? as f64)
        };
        let ratios = axes.iter().zip(&sizes).map(ratio).collect::<Result<Vec<_>>>()?;
        round = 0.5;
        vec![
            ratios.into_iter().reduce(if policy == "not_larger" { f64::min } else { f64::max }).unwrap_or(1.0);
            axes.len()
        ]
    } else if let Some(scales) = n.attribute("scales") {
        scales.floats.iter().map(|&scale| scale.into()).collect()
    } else {
        b.tensor(given(if n.opset() < 11 { 1 } else { 2 }).context("it has neither scales nor sizes")?)
            .context("the scales must be constant")?
            .floats()
    };
    ensure!(
        scales.len() == axes.len() && scales.iter().all(|&scale| scale > 0.0),
        "the scales {scales:?} do not suit {} axes",
        axes.len()
    );
    for (&axis, scale) in axes.iter().zip(scales) {
        let from = b.size(x, axis)?;
        targets[b.axis(x, axis)?] = match from {
            _ if scale.fract() == 0.0 => Target { size: from * scale as i64, scale: None },
            Dim::Known(from) => {
                let exact = from as f64 * scale;
                Target {
                    size: Dim::Known((exact + round) as i64),
                    scale: Some(scale).filter(|_| exact.fract() != 0.0),
                }
            }
            _ => bail!("a fractional scale needs an input of static size; give one with --shape"),
        };
    }
    Ok(targets)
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

/// Where in the input an output position lies.
fn source_position(n: &Call, position: f64, from: f64, to: f64, scale: f64) -> Result<f64> {
    let centred = (position + 0.5) / scale - 0.5;
    Ok(match coordinate_mode(n) {
        "pytorch_half_pixel" | "align_corners" if to == 1.0 => 0.0,
        "half_pixel" | "pytorch_half_pixel" => centred,
        "half_pixel_symmetric" => centred + from / 2.0 * (1.0 - to / (scale * from)),
        "align_corners" => position * (from - 1.0) / (to - 1.0),
        "asymmetric" => position / scale,
        "tf_half_pixel_for_nn" => centred + 0.5,
        other => bail!("the coordinate mode `{other}` is not supported"),
    })
}

/// The inputs around a position, each with its weight.
fn taps(n: &Call, at: f64, from: f64, scale: f64) -> Result<Vec<(f64, f64)>> {
    let radius = match (n.text("mode", "nearest"), nearest_mode(n)) {
        ("nearest", "floor") => return Ok(vec![(at.floor(), 1.0)]),
        ("nearest", "ceil") => return Ok(vec![(at.ceil(), 1.0)]),
        ("nearest", "round_prefer_ceil") => return Ok(vec![((at + 0.5).floor(), 1.0)]),
        ("nearest", _) => return Ok(vec![((at - 0.5).ceil(), 1.0)]),
        ("linear", _) => 1.0,
        ("cubic", _) => 2.0,
        (other, _) => bail!("the mode `{other}` is not supported"),
    };
    let (a, narrowing) =
        (n.float("cubic_coeff_a", -0.75), if n.flag("antialias") { scale.min(1.0) } else { 1.0 });
    let weight = |index: f64| match (index - at).abs() * narrowing {
        d if d >= radius || n.flag("exclude_outside") && !(0.0..from).contains(&index) => 0.0,
        d if radius == 1.0 => 1.0 - d,
        d if d <= 1.0 => ((a + 2.0) * d - (a + 3.0)) * d * d + 1.0,
        d => a * (((d - 5.0) * d + 8.0) * d - 4.0),
    };
    let reach = (radius / narrowing).ceil() as i64;
    let indices = (1 - reach..=reach).map(|offset| at.floor() + offset as f64);
    let total: f64 = indices.clone().map(weight).sum();
    Ok(indices.map(|index| (index, weight(index) / total)).collect())
}

fn resample(n: &Call, x: Value, axis: usize, target: Target) -> Result<Value> {
    /// Longer axes are refused rather than tabulated.
    const MAX_SIZE: i64 = 1 << 20;
    let b = n.b;
    let to = target
        .size
        .known()
        .filter(|size| (1..=MAX_SIZE).contains(size))
        .context("this mode needs a constant size")?;
    let from = b.static_size(x, axis as i64)? as f64;
    ensure!(from > 0.0, "an empty axis cannot be resized");
    let scale = target.scale.unwrap_or(to as f64 / from);
    let rows = (0..to)
        .map(|position| taps(n, source_position(n, position as f64, from, to as f64, scale)?, from, scale))
        .collect::<Result<Vec<_>>>()?;
    let term = |tap: usize| {
        let indices = Tensor::i32s(rows.iter().map(|row| row[tap].0.clamp(0.0, from - 1.0) as i64));
        let picked = b.gather(x, b.constant(indices), axis as i64)?;
        if rows[0].len() == 1 {
            return Ok(picked);
        }
        ensure!(b.dtype(x).is_float(), "interpolating {} in this mode is not supported", b.dtype(x));
        let weights = Tensor::from_floats(b.dtype(x), vec![rows.len()], rows.iter().map(|row| row[tap].1));
        b.mul(picked, b.along(b.constant(weights), axis, b.rank(x))?)
    };
    b.combine(Binary::Add, &(0..rows[0].len()).map(term).collect::<Result<Vec<_>>>()?)
}
