//! Fourier transforms and their windows. A last axis of two elements holds a complex number.

use super::Table;
use super::Translation::One;
use crate::call::Call;
use anyhow::{Result, bail};
use gust_ml_graph::compose::Parts;
use gust_ml_graph::{DType, Dim, Unary, Value};

pub(super) const OPS: Table = &[
    ("BlackmanWindow", One(|n| cosine_window(n, [0.42, 0.5, 0.08]))),
    ("DFT", One(discrete_fourier)),
    ("HammingWindow", One(hamming_window)),
    ("HannWindow", One(|n| cosine_window(n, [0.5, 0.5, 0.0]))),
    ("STFT", One(short_time_fourier)),
];

/// `a - b cos(t) + c cos(2t)` over one period.
fn cosine_window(n: &Call, [mean, first, second]: [f64; 3]) -> Result<Value> {
    let (b, size) = (n.b, n.b.to_dim(n.x()?)?);
    let period = b.dim_scalar(DType::F32, size - i64::from(n.int("periodic", 1) == 0))?;
    let angles = b.div(b.mul(b.iota(DType::F32, size)?, std::f64::consts::TAU)?, period)?;
    let wave = |multiple: f64, gain: f64| b.mul(b.unary(Unary::Cos, b.mul(angles, multiple)?)?, gain);
    let window = b.add(b.sub(mean, wave(1.0, first)?)?, wave(2.0, second)?)?;
    b.cast(window, n.dtype("output_datatype", DType::F32)?)
}

fn hamming_window(n: &Call) -> Result<Value> {
    let (alpha, beta) = if n.opset() < 29 { (25.0 / 46.0, 21.0 / 46.0) } else { (0.54, 0.46) };
    cosine_window(n, [n.float("alpha", alpha), n.float("beta", beta), 0.0])
}

/// The transform along the last axis of a real signal, or of the two parts of a complex one.
fn transform(n: &Call, parts: &[Value], one_sided: bool) -> Result<Parts> {
    match *parts {
        [real] if one_sided => n.b.half_spectrum(real),
        [real] => n.b.spectrum(real),
        [real, imaginary] if !one_sided => n.b.fourier([real, imaginary]),
        _ => bail!("the signal must be real, or complex with a two-sided transform"),
    }
}

fn discrete_fourier(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let default = if n.opset() < 20 { 1 } else { -2 };
    let axis = n
        .optional(2)
        .map_or(Ok(n.int("axis", default)), |axis| b.number(axis, "axis").map(|axis| axis as i64))?;
    let parts = b.unstack(b.move_axis(x, axis, -2)?, -1, b.static_size(x, -1)?)?;
    let length = |default| n.optional(1).map_or(default, |length| Ok(b.number(length, "length")? as i64));
    let results = match (&parts[..], n.flag("inverse"), n.flag("onesided")) {
        (&[real, imaginary], true, true) => {
            vec![
                b.real_signal([real, imaginary], length(b.static_size(x, axis).map(|bins| 2 * (bins - 1)))?)?,
            ]
        }
        (_, inverse, one_sided) => {
            let length = length(b.static_size(x, axis))?;
            let parts =
                parts.iter().map(|&part| b.fit(part, -1, length.into())).collect::<Result<Vec<_>>>()?;
            match parts[..] {
                [real] if inverse => b.inverse_fourier([real, b.fill(b.dtype(real), 0.0, b.shape(real))?])?,
                [real, imaginary] if inverse => b.inverse_fourier([real, imaginary])?,
                _ => transform(n, &parts, one_sided)?,
            }
            .to_vec()
        }
    };
    b.move_axis(b.stack(&results, -1)?, -2, axis)
}

fn short_time_fourier(n: &Call) -> Result<Value> {
    let (b, signal) = (n.b, n.x()?);
    let parts =
        if b.rank(signal) == 3 { b.unstack(signal, 2, b.static_size(signal, 2)?)? } else { vec![signal] };
    let length = match (n.optional(3), n.optional(2)) {
        (Some(length), _) => b.number(length, "frame length")? as i64,
        (None, Some(window)) => b.static_size(window, 0)?,
        (None, None) => bail!("it has neither a window nor a frame length"),
    };
    let step = b.to_dim(n.input(1)?)?;
    let count = (b.size(signal, 1)? - length).floor_div(step) + 1;
    let starts = b.mul(b.iota(DType::I32, count)?, b.dim_scalar(DType::I32, step)?)?;
    let samples = b.add(b.unsqueeze(starts, &[1])?, b.iota(DType::I32, Dim::Known(length))?)?;
    let framed = |&part: &Value| {
        let frames = b.gather(part, samples, 1)?;
        n.optional(2).map_or(Ok(frames), |window| b.mul(frames, window))
    };
    let frames = parts.iter().map(framed).collect::<Result<Vec<_>>>()?;
    b.stack(&transform(n, &frames, n.int("onesided", 1) != 0)?, -1)
}
