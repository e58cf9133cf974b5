//! Quantised tensors, as arithmetic. A round trip becomes `FakeQuant`, whose range int8 conversion adopts.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Context, Result};
use gust_ml_graph::{Binary, Builder, DType, Dim, Grid, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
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
    let extreme =
        |reduction| b.reduce_keeping(reduction, x, &(0..b.rank(x) as i64).collect::<Vec<_>>(), false);
    let (low, high) = (b.min(extreme(Reduction::Min)?, 0.0)?, b.max(extreme(Reduction::Max)?, 0.0)?);
    let scale = b.select(b.equal(low, high)?, 1.0, b.div(b.sub(high, low)?, 255.0)?)?;
    let zero = b.unary(Unary::Round, b.div(b.unary(Unary::Neg, low)?, scale)?)?;
    Ok(vec![quantize(b, x, scale, zero, DType::U8)?, scale, b.cast(zero, DType::U8)?])
}

/// Multiplies in `f32`, which is exact on runs of 256 products of 8-bit numbers, and sums the runs in `i32`.
fn integer_matmul(n: &Call) -> Result<Value> {
    const EXACT_RUN: i64 = 256;
    let b = n.b;
    let centred = |index: usize| {
        let x = b.cast(n.input(index)?, DType::F32)?;
        let Some(zero) = n.optional(index + 2) else { return Ok(x) };
        let per_row = index == 0 && b.rank(zero) == 1;
        b.sub(x, b.cast(if per_row { b.unsqueeze(zero, &[1])? } else { zero }, DType::F32)?)
    };
    let (left, right, depth) = (centred(0)?, centred(1)?, b.static_size(n.x()?, -1)?);
    let run = |start: i64| {
        let part = |x, axis| b.narrow(x, axis, start.into(), EXACT_RUN.min(depth - start).into());
        b.cast(b.matmul(part(left, -1)?, part(right, -2)?)?, DType::I32)
    };
    b.combine(Binary::Add, &(0..depth).step_by(EXACT_RUN as usize).map(run).collect::<Result<Vec<_>>>()?)
}
