//! Runs an op on an element type that LiteRT has a kernel for, without changing its result.
//!
//! Narrow types are computed in a wider one and narrowed again. Ops that do not look at the sign, or
//! at the value at all, can also run on another type of the same size. Anything else is an error.

use super::Doubles;
use crate::Builtin;
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{Binary, Builder, DType, Dim, Op, Reduction, Value};
use std::ops::Range;

/// Adds an op whose only obstacle may be its element types.
pub(crate) fn typed(b: &Builder, op: &Op, inputs: &[Value], doubles: Doubles) -> Result<Value> {
    let Some(builtin) = Builtin::for_op(op) else {
        return b.op(op.clone(), inputs);
    };
    if let Op::Cast(to) = *op {
        return cast(b, inputs[0], to);
    }
    let data = data_operands(op, inputs.len());
    let dtype = b.dtype(inputs[data.start]);
    let with = |convert: &dyn Fn(Value) -> Result<Value>| {
        let operand = |(index, &input): (usize, &Value)| match b.dtype(input) {
            _ if data.contains(&index) => convert(input),
            DType::I64 if matches!(op, Op::Gather { .. } | Op::GatherNd) => Ok(input),
            other if other.is_integer() => cast(b, input, DType::I32),
            _ => Ok(input),
        };
        b.op(op.clone(), &inputs.iter().enumerate().map(operand).collect::<Result<Vec<_>>>()?)
    };
    if builtin.accepts(dtype) {
        return with(&Ok);
    }
    let keeps_type = match op {
        Op::Binary(function) => !function.is_comparison(),
        Op::Reduce(reduction, _) => !matches!(reduction, Reduction::ArgMax | Reduction::ArgMin),
        _ => !matches!(op, Op::TopK(_) | Op::NonMaxSuppression(_) | Op::Rfft),
    };
    if dtype.size() == 8 && ignores_meaning(op, dtype) && builtin.accepts(DType::I64) {
        let result = with(&|input| b.op(Op::Bitcast(DType::I64), &[input]))?;
        return if keeps_type { b.op(Op::Bitcast(dtype), &[result]) } else { Ok(result) };
    }
    let Some(&other) = stand_ins(op, dtype).iter().find(|&&other| builtin.accepts(other)) else {
        bail!("LiteRT has no {builtin} for {dtype}");
    };
    ensure!(
        dtype != DType::F64 || doubles == Doubles::Narrowed,
        "LiteRT has no {builtin} for f64; --f64-as-f32 computes it in f32"
    );
    let result = with(&|input| cast(b, input, other))?;
    if keeps_type { cast(b, result, dtype) } else { Ok(result) }
}

/// The operands whose type selects the kernel; the others are indices and conditions.
fn data_operands(op: &Op, count: usize) -> Range<usize> {
    match op {
        Op::Select | Op::ScatterNd(_) => 1..count,
        Op::Gather { .. } | Op::GatherNd | Op::Segments(..) => 0..1,
        Op::UpdateSlice | Op::NonMaxSuppression(_) => 0..2,
        _ => 0..count,
    }
}

/// The types on which the op gives the same results as on `dtype`, or for `f64` the nearest.
fn stand_ins(op: &Op, dtype: DType) -> &'static [DType] {
    use DType::*;
    match dtype {
        F16 | BF16 | F64 => &[F32],
        Bool => &[I8, I32],
        I4 | U4 | I8 | U8 | I16 | U16 if matches!(op, Op::Pool(Reduction::Max, ..)) => &[F32],
        I4 | U4 | I8 | U8 | I16 | U16 => &[I32],
        I32 | U32 => &[I64],
        _ => &[],
    }
}

fn ignores_meaning(op: &Op, dtype: DType) -> bool {
    let wraps =
        matches!(op, Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Equal | Binary::NotEqual))
            || matches!(op, Op::Reduce(Reduction::Sum | Reduction::Product, _) | Op::CumSum { .. });
    op.only_moves() || wraps && dtype == DType::U64
}

pub(super) fn has_strings(b: &Builder, inputs: &[Value]) -> bool {
    inputs.iter().any(|&input| b.dtype(input) == DType::String)
}

/// Runs an op on the serial numbers of strings, and gathers the strings by the result.
pub(super) fn move_strings(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Value> {
    let (mut operands, mut pool, mut count) = (inputs.to_vec(), Vec::new(), Dim::ZERO);
    for operand in &mut operands[data_operands(op, inputs.len())] {
        pool.push(b.flatten(*operand)?);
        let first = b.dim_scalar(DType::I32, count)?;
        count = count + b[*operand].ty.elements();
        *operand = b.add(b.serial_numbers(b.shape(*operand))?, first)?;
    }
    b.gather(b.concat(&pool, 0)?, b.op(op.clone(), &operands)?, 0)
}

pub(crate) fn cast(b: &Builder, x: Value, to: DType) -> Result<Value> {
    use DType::{C128, F32, I4, I32, I64, U4, U64};
    let from = b.dtype(x);
    if from == to || b.tensor(x).is_some() {
        return b.cast(x, to);
    }
    if from == U64 && to.range().is_some() {
        return cast(b, b.op(Op::Bitcast(I64), &[x])?, to);
    }
    if to == U64 && from.range().is_some() {
        return b.op(Op::Bitcast(U64), &[cast(b, x, I64)?]);
    }
    if matches!(to, I4 | U4) {
        // LiteRT makes 4-bit integers from `f32` alone, and saturates. Integers have to wrap around. Floats
        // that are out of range have no defined result, and become zero as in ONNX's tests.
        let (whole, offset) = (cast(b, x, I32)?, if to == I4 { 8.0 } else { 0.0 });
        let mut wrapped = b.sub(b.binary(Binary::FloorMod, b.add(whole, offset)?, 16.0)?, offset)?;
        if from.is_float() {
            wrapped = b.select(b.equal(wrapped, whole)?, whole, 0.0)?;
        }
        return b.cast(b.cast(wrapped, F32)?, to);
    }
    if matches!(from, I4 | U4) {
        return b.cast(b.cast(x, F32)?, to);
    }
    ensure!(
        ![from, to].iter().any(|dtype| matches!(dtype, U64 | C128)),
        "LiteRT has no CAST from {from} to {to}"
    );
    b.cast(x, to)
}
