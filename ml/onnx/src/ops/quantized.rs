//! Quantised tensors, as arithmetic. A round trip becomes `FakeQuant`, whose range int8 conversion adopts.

use super::Table;
use super::Translation::{Many, One};
use super::network::conv;
use crate::call::Call;
use anyhow::{Context, Result, ensure};
use gust_ml_graph::{Binary, Builder, DType, Dim, Grid, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
    ("ConvInteger", One(integer_conv)),
    ("QLinearConv", One(linear_conv)),
    ("QLinearMatMul", One(linear_matmul)),
    ("DequantizeLinear", One(dequantize_linear)),
    ("DynamicQuantizeLinear", Many(dynamic_quantize)),
    ("MatMulInteger", One(integer_matmul)),
    ("QuantizeLinear", One(quantize_linear)),
];

/// A scale or zero point, shaped to broadcast against the first input.
fn spread(n: &Call, parameter: Value) -> Result<Value> {
    let (b, x, axis) = (n.b, n.x()?, n.int("axis", 1));
    let parameter = b.cast(parameter, DType::F32)?;
    match n.int("block_size", 0) {
        0 if b[parameter].ty.elements() == Dim::ONE => b.reshape(parameter, []),
        0 => b.along(parameter, b.axis(x, axis)?, b.rank(x)),
        block => b.gather(parameter, b.div(b.iota(DType::I32, b.size(x, axis)?)?, block as f64)?, axis),
    }
}

fn zero_point(n: &Call) -> Result<Value> {
    n.optional(2).map_or(Ok(n.b.scalar(DType::F32, 0.0)), |zero| spread(n, zero))
}

fn quantize(b: &Builder, x: Value, scale: Value, zero: Value, dtype: DType) -> Result<Value> {
    let (low, high) = dtype.range().with_context(|| format!("quantising to {dtype} is not supported"))?;
    b.cast(b.clamp(b.add(b.unary(Unary::Round, b.div(x, scale)?)?, zero)?, low as f64, high as f64)?, dtype)
}

fn quantize_linear(n: &Call) -> Result<Value> {
    let dtype = n.dtype("output_dtype", n.optional(2).map_or(DType::U8, |zero| n.b.dtype(zero)))?;
    quantize(n.b, n.b.cast(n.x()?, DType::F32)?, spread(n, n.input(1)?)?, zero_point(n)?, dtype)
}

/// The tensor that `quantize` made `stored` from, if it used this scale and zero point.
fn original(b: &Builder, stored: Value, scale: Value, zero: Value) -> Option<Value> {
    let steps = [
        Op::Cast(b.dtype(stored)),
        Op::Binary(Binary::Min),
        Op::Binary(Binary::Max),
        Op::Binary(Binary::Add),
        Op::Unary(Unary::Round),
        Op::Binary(Binary::Div),
    ];
    let x = steps.iter().try_fold(stored, |value, op| (b[value].op == *op).then(|| b[value].inputs[0]))?;
    (quantize(b, x, scale, zero, b.dtype(stored)).ok()? == stored).then_some(x)
}

fn dequantize_linear(n: &Call) -> Result<Value> {
    let (b, stored) = (n.b, n.x()?);
    let (scale, zero) = (spread(n, n.input(1)?)?, zero_point(n)?);
    let real = match (
        original(b, stored, scale, zero),
        b.splat(scale).zip(b.splat(zero)),
        b.dtype(stored).range(),
    ) {
        (Some(x), Some((scale, zero)), Some((low, high))) => b.op(
            Op::FakeQuant(Grid {
                scale: (scale as f32).into(),
                low: low as i64 - zero as i64,
                high: high as i64 - zero as i64,
            }),
            &[x],
        )?,
        _ => b.mul(b.sub(b.cast(stored, DType::F32)?, zero)?, scale)?,
    };
    b.cast(real, n.dtype("output_dtype", b.dtype(n.input(1)?))?)
}

fn dynamic_quantize(n: &Call) -> Result<Vec<Value>> {
    let (b, x) = (n.b, n.x()?);
    let extreme = |reduction| b.reduce_all(reduction, x);
    let (low, high) = (b.min(extreme(Reduction::Min)?, 0.0)?, b.max(extreme(Reduction::Max)?, 0.0)?);
    let scale = b.select(b.equal(low, high)?, 1.0, b.div(b.sub(high, low)?, 255.0)?)?;
    let zero = b.unary(Unary::Round, b.div(b.unary(Unary::Neg, low)?, scale)?)?;
    Ok(vec![quantize(b, x, scale, zero, DType::U8)?, scale, b.cast(zero, DType::U8)?])
}

/// Whole numbers up to this are exact in `f32`.
const EXACT: f64 = (1 << 24) as f64;

/// An input as `f32`. If it has several elements, they run along the axis that is `from_end` before the last.
fn parameter(n: &Call, index: usize, from_end: usize) -> Result<Value> {
    let x = n.b.cast(n.optional(index).unwrap_or(n.b.scalar(DType::F32, 0.0)), DType::F32)?;
    match n.b.shape(x) {
        [Dim::ONE] => n.b.reshape(x, []),
        [_] => n.b.along(x, 0, from_end + 1),
        _ => Ok(x),
    }
}

/// A stored input less its zero point.
fn centred(n: &Call, stored: usize, zero: usize, from_end: usize) -> Result<Value> {
    n.b.sub(n.b.cast(n.input(stored)?, DType::F32)?, parameter(n, zero, from_end)?)
}

/// Multiplies in `f32`, which is exact on runs of 256 products of 8-bit numbers, and sums the runs in `i32`.
fn integer_matmul(n: &Call) -> Result<Value> {
    const RUN: i64 = 256;
    let (b, depth) = (n.b, n.b.static_size(n.x()?, -1)?);
    let (left, right) = (centred(n, 0, 2, 1)?, centred(n, 1, 3, 0)?);
    let run = |start: i64| {
        let part = |x, axis| b.narrow(x, axis, start.into(), RUN.min(depth - start).into());
        b.cast(b.matmul(part(left, -1)?, part(right, -2)?)?, DType::I32)
    };
    b.combine(Binary::Add, &(0..depth).step_by(RUN as usize).map(run).collect::<Result<Vec<_>>>()?)
}

/// Convolves in `f32`, with one digit of the weights at a time, in a base that keeps every sum exact.
fn integer_conv(n: &Call) -> Result<Value> {
    let (b, spatial) = (n.b, n.b.rank(n.x()?).saturating_sub(2));
    let (x, mut rest) = (centred(n, 0, 2, 0)?, centred(n, 1, 3, spatial + 1)?);
    let taps = b[rest]
        .ty
        .elements()
        .floor_div(b.size(rest, 0)?)
        .known()
        .context("the filter's sizes must be static")?;
    let base = (EXACT / 255.0 / taps as f64).log2().floor().exp2();
    ensure!(base >= 2.0, "a filter of {taps} weights for each output is too large to sum exactly");
    let (mut terms, mut place) = (Vec::new(), 1.0);
    while place < 256.0 {
        let is_last = place * base >= 256.0;
        let digit = if is_last { rest } else { b.binary(Binary::FloorMod, rest, base)? };
        terms.push(b.mul(b.cast(conv(n, x, digit, None)?, DType::I32)?, place)?);
        (rest, place) = (b.binary(Binary::FloorDiv, rest, base)?, place * base);
    }
    b.combine(Binary::Add, &terms)
}

/// Rescales the sums of a `QLinear` op, whose operands have the product of their scales as `scale`.
fn requantize(n: &Call, sums: Value, scale: Value) -> Result<Value> {
    let (b, one) = (n.b, n.b.scalar(DType::F32, 1.0));
    let steps = b.mul(sums, b.div(scale, parameter(n, 6, 0)?)?)?;
    quantize(b, steps, one, parameter(n, 7, 0)?, b.dtype(n.input(7)?))
}

fn linear_conv(n: &Call) -> Result<Value> {
    let (b, spatial) = (n.b, n.b.rank(n.x()?).saturating_sub(2));
    let bias = n.optional(8).map(|bias| b.cast(bias, DType::F32)).transpose()?;
    let sums = conv(n, centred(n, 0, 2, 0)?, centred(n, 3, 5, spatial + 1)?, bias)?;
    requantize(n, sums, b.mul(parameter(n, 1, 0)?, parameter(n, 4, spatial)?)?)
}

fn linear_matmul(n: &Call) -> Result<Value> {
    let sums = n.b.matmul(centred(n, 0, 2, 1)?, centred(n, 3, 5, 0)?)?;
    requantize(n, sums, n.b.mul(parameter(n, 1, 1)?, parameter(n, 4, 0)?)?)
}
