//! Rewrites the ops, ranks and element types that LiteRT lacks in terms of those that it has.

mod integers;
mod ranks;
mod widen;
mod windows;

use anyhow::Result;
use gust_ml_graph::{Binary, Builder, DType, Dim, Function, Liveness, Op, Unary, Value, rebuild};
use widen::{cast, typed};
use windows::{as_two_dimensional, convolution, pool};

/// What becomes of arithmetic on `f64`, which LiteRT can store but hardly compute with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubles {
    /// It is an error.
    Refused,
    /// It is done in `f32`.
    Narrowed,
}

/// Gives an equal function, each op of which the lowering can express.
pub(crate) fn legalize(function: &Function, doubles: Doubles) -> Result<Function> {
    let mut function = function.clone();
    // An expansion may use ops that need expanding in turn.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        function = rebuild(&function, &Liveness::of(&function), &mut |b, value, inputs| {
            let op = &function[value].op;
            let expanded = expand(b, op, inputs)?;
            changed |= expanded.is_some();
            expanded.map_or_else(|| b.op(op.clone(), inputs), Ok)
        })?;
    }
    rebuild(&function, &Liveness::of(&function), &mut |b, value, inputs| match &function[value].op {
        Op::Result(0, ty) if matches!(b[inputs[0]].op, Op::TopK(_)) => {
            cast(b, b.op(Op::Result(0, b[inputs[0]].ty.clone()), inputs)?, ty.dtype)
        }
        // LiteRT also suppresses a box whose overlap equals the threshold, so the threshold moves up a little.
        op @ Op::NonMaxSuppression(_) => {
            let above = b.add(b.mul(inputs[3], 1.0 + 2.0 * f64::from(f32::EPSILON))?, 1e-30)?;
            typed(b, op, &[inputs[0], inputs[1], inputs[2], b.min(above, 1.0)?, inputs[4]], doubles)
        }
        op => typed(b, op, inputs, doubles),
    })
}

fn expand(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Option<Value>> {
    let Some(&x) = inputs.first() else { return Ok(None) };
    if let Some(expanded) = integers::expand(b, op, inputs)? {
        return Ok(Some(expanded));
    }
    let dtype = b.dtype(x);
    Ok(Some(match (op, inputs) {
        (Op::Select | Op::Transpose(_) | Op::Pad(..) | Op::Broadcast(_), _)
            if widen::has_strings(b, inputs) =>
        {
            widen::move_strings(b, op, inputs)?
        }
        (Op::Result(0, ty), _) if matches!(b[x].op, Op::TopK(_)) && ty.dtype != dtype => {
            integers::flip_sign_bit(b, b.op(Op::Result(0, b[x].ty.clone()), inputs)?)?
        }
        // The XNNPACK delegate takes an end of zero to mean the whole axis.
        (Op::Slice(spans), _)
            if dtype != DType::String && spans.iter().any(|span| span.size == Dim::ZERO) =>
        {
            b.fill(dtype, 0.0, spans.iter().map(|span| span.size).collect::<Vec<_>>())?
        }
        (Op::Unary(Unary::Erf), _) => b.mul(b.sub(1.0, tail(b, x)?)?, b.unary(Unary::Sign, x)?)?,
        (Op::Unary(Unary::Erfc), _) => b.select(b.less(x, 0.0)?, b.sub(2.0, tail(b, x)?)?, tail(b, x)?)?,

        // An activation moves above a reshape, to where it can be fused.
        (Op::Unary(Unary::Relu | Unary::Relu6), _) if matches!(b[x].op, Op::Reshape(_)) => {
            b.reshape(b.op(op.clone(), &b[x].inputs)?, b.shape(x))?
        }
        (&Op::Binary(function), &[x, y]) => return binary(b, function, x, y),
        (Op::NonZero(_), _) if dtype != DType::Bool => b.op(op.clone(), &[b.cast(x, DType::Bool)?])?,
        (Op::FakeQuant(grid), _) if grid.high - grid.low != 255 || grid.low > 0 || grid.high < 0 => {
            let scale = f64::from(grid.scale.get());
            b.mul(
                b.clamp(b.unary(Unary::Round, b.div(x, scale)?)?, grid.low as f64, grid.high as f64)?,
                scale,
            )?
        }
        (&Op::Shuffle { axis, groups }, _) => {
            let shape = b.shape(x);
            let split = [
                shape[..axis].iter().product(),
                groups.into(),
                shape[axis].floor_div(groups),
                shape[axis + 1..].iter().product(),
            ];
            let rank = if axis + 1 == shape.len() { 3 } else { 4 };
            b.reshape(b.transpose(b.reshape(x, &split[..rank])?, &[0, 2, 1, 3][..rank])?, shape)?
        }
        (Op::SpaceToBatch(..) | Op::BatchToSpace(..), _) => b.space_and_batch(op, x)?,
        (Op::Rfft, _) if b.rank(x) < 2 || b.size(x, -2)? != Dim::ONE => {
            b.squeeze(b.op(Op::Rfft, &[b.unsqueeze(x, &[-2])?])?, &[-2])?
        }

        (Op::Conv(_) | Op::ConvTranspose(..) | Op::Pool(..), _) if b.rank(x) == 3 => {
            as_two_dimensional(b, op, inputs)?
        }
        (Op::Conv(window) | Op::ConvTranspose(window, _), &[x, filter, bias]) => {
            return convolution(b, op, window, [x, filter, bias]);
        }
        (Op::Pool(reduction, kernel, window), _) => return pool(b, *reduction, kernel, window, x),
        (Op::LocalResponseNorm { .. }, _) if b.rank(x) != 4 => {
            let rows = b.reshape_inferring(x, &[Dim::ONE, Dim::ONE, Dim::Known(-1), b.size(x, -1)?])?;
            b.reshape(b.op(op.clone(), &[rows])?, b.shape(x))?
        }
        _ => return ranks::expand(b, op, inputs),
    }))
}

/// `erfc(|x|)`, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
fn tail(b: &Builder, x: Value) -> Result<Value> {
    let t = b.div(1.0, b.add(b.mul(b.unary(Unary::Abs, x)?, 0.3275911)?, 1.0)?)?;
    let coefficients = [-1.453152027, 1.421413741, -0.284496736, 0.254829592];
    let series =
        coefficients.into_iter().try_fold(b.mul(t, 1.061405429)?, |sum, next| b.mul(b.add(sum, next)?, t))?;
    b.mul(series, b.unary(Unary::Exp, b.unary(Unary::Neg, b.unary(Unary::Square, x)?)?)?)
}

fn binary(b: &Builder, function: Binary, x: Value, y: Value) -> Result<Option<Value>> {
    let dtype = b.dtype(x);
    let of = |function, x: Value, y: Value| b.binary(function, x, y);
    Ok(Some(match function {
        Binary::PRelu
            if dtype.is_integer()
                || Builder::broadcast_shapes(b.shape(x), b.shape(y))? != b.shape(x)
                || b.rank(x) > 4 && b.splat(y).is_none() =>
        {
            b.select(b.less(x, 0.0)?, b.mul(x, y)?, x)?
        }
        Binary::Atan2 if b.shape(x) != b.shape(y) => {
            let shape = Builder::broadcast_shapes(b.shape(x), b.shape(y))?;
            of(function, b.broadcast(x, shape.clone())?, b.broadcast(y, shape)?)?
        }
        _ => return Ok(None),
    }))
}
