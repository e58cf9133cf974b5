//! The integer arithmetic that LiteRT has no kernel for, exactly, from the little that it has.

use anyhow::Result;
use gust_ml_graph::DType::{F32, I32, I64, U32, U64};
use gust_ml_graph::{Binary, Builder, DType, Dim, LoopPart, Op, Reduction, Tensor, Unary, Value};

pub(super) fn expand(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Option<Value>> {
    let (x, dtype) = (inputs[0], b.dtype(inputs[0]));
    Ok(Some(match (op, inputs) {
        (Op::Cast(U64), _) if dtype.is_float() => float_to_u64(b, x)?,
        _ if !dtype.is_integer() => return Ok(None),
        (&Op::Cast(to), _) if dtype == U64 && matches!(to, F32 | DType::F16 | DType::BF16) => {
            b.cast(u64_to_f32(b, x)?, to)?
        }
        (Op::Unary(Unary::Square), _) => b.mul(x, x)?,
        (Op::Unary(Unary::Relu), _) => b.max(x, 0.0)?,
        (Op::Unary(Unary::Relu6), _) => b.clamp(x, 0.0, 6.0)?,
        (Op::Unary(Unary::Abs), _) if matches!(dtype, U32 | U64) => x,
        (Op::Unary(Unary::Sign), _) if matches!(dtype, U32 | U64) => b.min(x, 1.0)?,
        (Op::Unary(Unary::Abs), _) if dtype == I64 => b.max(x, b.unary(Unary::Neg, x)?)?,
        (Op::Unary(Unary::Sign), _) if dtype == I64 => b.clamp(x, -1.0, 1.0)?,
        (
            Op::TopK(_)
            | Op::Reduce(Reduction::ArgMax | Reduction::ArgMin, _)
            | Op::Binary(Binary::Less | Binary::LessEqual),
            _,
        ) if dtype == U64 => in_signed_order(b, op, inputs)?,
        (Op::Reduce(Reduction::Max | Reduction::Min, _) | Op::Binary(Binary::Max | Binary::Min), _)
            if dtype == U64 =>
        {
            flip_sign_bit(b, in_signed_order(b, op, inputs)?)?
        }
        (Op::Reduce(position @ (Reduction::ArgMax | Reduction::ArgMin), axes), _)
            if matches!(dtype, U32 | I64) =>
        {
            let reduction = if *position == Reduction::ArgMax { Reduction::Max } else { Reduction::Min };
            let is_extreme = b.equal(x, b.op(Op::Reduce(reduction, axes.clone()), &[x])?)?;
            b.op(Op::Reduce(Reduction::ArgMax, axes.clone()), &[b.cast(is_extreme, I32)?])?
        }
        (&Op::Segments(Reduction::Sum, count), &[_, ids]) if dtype == I64 => segment_sums(b, x, ids, count)?,
        (&Op::Segments(Reduction::Max, count), &[_, ids]) if dtype == I64 => {
            segment_maxima(b, x, ids, count)?
        }
        (&Op::Segments(Reduction::Min, count), &[_, ids]) if dtype == I64 => {
            b.flip_order(segment_maxima(b, b.flip_order(x)?, ids, count)?)?
        }
        (&Op::Binary(function), &[x, y]) => return binary(b, function, x, y),
        (&Op::MatMul(transposed), &[x, y]) => {
            let [x, y] = [(x, transposed[0]), (y, transposed[1])]
                .map(|(m, flip)| if flip { b.move_axis(m, -1, -2) } else { Ok(m) });
            let products = b.mul(b.unsqueeze(x?, &[-1])?, b.unsqueeze(y?, &[-3])?)?;
            b.reduce_keeping(Reduction::Sum, products, &[-2], false)?
        }
        _ => return Ok(None),
    }))
}

fn binary(b: &Builder, function: Binary, x: Value, y: Value) -> Result<Option<Value>> {
    use Binary::*;
    let dtype = b.dtype(x);
    let of = |function, x: Value, y: Value| b.binary(function, x, y);
    let through = |wide| b.cast(of(function, b.cast(x, wide)?, b.cast(y, wide)?)?, dtype);
    Ok(Some(match (function, dtype) {
        (BitAnd | BitXor, I64 | U64) => {
            let [x, y] = [x, y].map(|whole| b.op(Op::Bitcast(I32), &[whole]));
            b.op(Op::Bitcast(dtype), &[of(function, x?, y?)?])?
        }
        (BitAnd, I32) => {
            // `x + y - (x ^ y)` is twice `x & y`. On halved operands it cannot overflow, and the low bits multiply.
            let [high_x, high_y] = [b.binary(ShiftRight, x, 1.0)?, b.binary(ShiftRight, y, 1.0)?];
            let low = b.mul(b.binary(FloorMod, x, 2.0)?, b.binary(FloorMod, y, 2.0)?)?;
            b.add(b.sub(b.add(high_x, high_y)?, of(BitXor, high_x, high_y)?)?, low)?
        }
        (BitAnd, _) => through(I32)?,
        (BitOr, _) => of(BitXor, of(BitXor, x, y)?, of(BitAnd, x, y)?)?,
        (ShiftLeft, _) => b.mul(x, power_of_two(b, dtype, y)?)?,
        (ShiftRight, I64) => {
            let shifted = of(FloorDiv, x, power_of_two(b, I64, b.min(y, 62.0)?)?)?;
            b.select(b.less(62.0, y)?, b.clamp(x, -1.0, 0.0)?, shifted)?
        }
        (ShiftRight, U64) => {
            // The signed reading of a number with its top bit set is too small by 2^64.
            let (signed, count) = (b.cast(x, I64)?, b.cast(b.min(y, 64.0)?, I64)?);
            let missing = b.select(b.less(signed, 0.0)?, power_of_two(b, I64, b.sub(64.0, count)?)?, 0.0)?;
            b.cast(b.add(of(ShiftRight, signed, count)?, missing)?, U64)?
        }
        (SquaredDifference, _) => b.unary(Unary::Square, b.sub(x, y)?)?,
        (Div | FloorDiv, U32) => through(I64)?,
        (Div | FloorDiv, I64) => signed_quotient(b, x, y, function == FloorDiv)?,
        (Div | FloorDiv, U64) => unsigned_quotient(b, x, y)?,
        (FloorMod, U64) => b.sub(x, b.mul(b.div(x, y)?, y)?)?,
        (Pow, _) => power(b, x, y)?,
        _ => return Ok(None),
    }))
}

/// Scatters into one row more, which takes what has a negative id.
fn segment_sums(b: &Builder, x: Value, ids: Value, count: Dim) -> Result<Value> {
    let rows = b.unsqueeze(b.add(b.max(ids, -1.0)?, 1.0)?, &[1])?;
    let sums = b.op(Op::ScatterNd([&[count + 1], &b.shape(x)[1..]].concat()), &[rows, x])?;
    b.narrow(sums, 0, Dim::ONE, count)
}

/// Finds the greatest upper half in each segment, and then the greatest lower half that goes with it.
fn segment_maxima(b: &Builder, x: Value, ids: Value, count: Dim) -> Result<Value> {
    let (halves, least) = (b.unstack(b.op(Op::Bitcast(I32), &[x])?, -1, 2)?, f64::from(i32::MIN));
    let maxima = |values| b.segments(Reduction::Max, values, ids, count);
    // The lower half is unsigned.
    let reordered = |half| b.binary(Binary::BitXor, half, least);
    let upper = maxima(halves[1])?;
    let competes = b.equal(halves[1], b.gather(upper, b.max(ids, 0.0)?, 0)?)?;
    let lower = reordered(maxima(b.select(competes, reordered(halves[0])?, least)?)?)?;
    b.op(Op::Bitcast(I64), &[b.stack(&[lower, upper], -1)?])
}

/// Zero for an exponent that the type has no bit for.
fn power_of_two(b: &Builder, dtype: DType, exponent: Value) -> Result<Value> {
    let bits = dtype.size() * 8;
    let powers = b.constant(Tensor::from_ints(dtype, vec![bits + 1], (0..=bits).map(|bit| 1 << bit)));
    b.gather(powers, b.cast(b.clamp(exponent, 0.0, bits as f64)?, I32)?, 0)
}

/// Exchanges `u64` and `i64` so that the order of the elements stays.
pub(super) fn flip_sign_bit(b: &Builder, x: Value) -> Result<Value> {
    let flipped = b.add(b.cast(x, I64)?, i64::MIN as f64)?;
    b.cast(flipped, if b.dtype(x) == U64 { I64 } else { U64 })
}

fn in_signed_order(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Value> {
    b.op(op.clone(), &inputs.iter().map(|&input| flip_sign_bit(b, input)).collect::<Result<Vec<_>>>()?)
}

/// Takes the remainder off, and divides what is left in `f32`. Each of three rounds gets 22 more bits
/// right, and since the quotient is whole, the last one lands on it.
fn signed_quotient(b: &Builder, x: Value, y: Value, rounds_down: bool) -> Result<Value> {
    /// The greatest `f32` that an `i64` holds.
    const LIMIT: f64 = (i64::MAX - (1 << 39) + 1) as f64;
    let modulus = b.binary(Binary::FloorMod, x, y)?;
    let signs_differ = b.binary(Binary::NotEqual, b.less(x, 0.0)?, b.less(y, 0.0)?)?;
    let is_below =
        b.cast(b.binary(Binary::And, signs_differ, b.binary(Binary::NotEqual, modulus, 0.0)?)?, I64)?;
    let mut rest = b.sub(x, b.sub(modulus, b.mul(is_below, y)?)?)?;
    let mut parts = Vec::new();
    for _ in 0..3 {
        let estimate = b.unary(Unary::Round, b.div(b.cast(rest, F32)?, b.cast(y, F32)?)?)?;
        let part = b.cast(b.clamp(estimate, -LIMIT, LIMIT)?, I64)?;
        rest = b.sub(rest, b.mul(part, y)?)?;
        parts.push(part);
    }
    let truncated = b.combine(Binary::Add, &parts)?;
    if rounds_down { b.sub(truncated, is_below) } else { Ok(truncated) }
}

/// Half the dividend is a signed number, and twice its quotient is at most 1 short.
fn unsigned_quotient(b: &Builder, x: Value, y: Value) -> Result<Value> {
    let (half, divisor) = (b.cast(b.binary(Binary::ShiftRight, x, 1.0)?, I64)?, b.cast(y, I64)?);
    let near = b.cast(b.select(b.less(divisor, 0.0)?, 0.0, b.mul(b.div(half, divisor)?, 2.0)?)?, U64)?;
    b.add(near, b.cast(b.binary(Binary::LessEqual, y, b.sub(x, b.mul(near, y)?)?)?, U64)?)
}

/// Squares and multiplies, until no exponent has bits left. LiteRT's own `POW` does not wrap around.
fn power(b: &Builder, base: Value, exponent: Value) -> Result<Value> {
    let shape = Builder::broadcast_shapes(b.shape(base), b.shape(exponent))?;
    let initial = [b.fill(b.dtype(base), 1.0, shape)?, base, exponent];
    let finals = b.while_loop(&initial, &mut |part, state| {
        let (product, square, bits) = (state[0], state[1], state[2]);
        if part == LoopPart::Condition {
            return Ok(vec![b.reduce_all(Reduction::Any, b.less(0.0, bits)?)?]);
        }
        let rest = b.binary(Binary::ShiftRight, bits, 1.0)?;
        let factor = b.select(b.equal(bits, b.add(rest, rest)?)?, 1.0, square)?;
        Ok(vec![b.reshape(b.mul(product, factor)?, b.shape(product))?, b.mul(square, square)?, rest])
    })?;
    Ok(finals[0])
}

/// A number with its top bit set is halved first. Its lowest bit is kept, so that it rounds the same way.
fn u64_to_f32(b: &Builder, x: Value) -> Result<Value> {
    let (signed, half) = (b.cast(x, I64)?, b.cast(b.binary(Binary::ShiftRight, x, 1.0)?, I64)?);
    let [own, next] = [signed, half].map(|x| b.binary(Binary::FloorMod, x, 2.0));
    let sticky = b.add(half, b.mul(own?, b.sub(1.0, next?)?)?)?;
    b.select(b.less(signed, 0.0)?, b.mul(b.cast(sticky, F32)?, 2.0)?, b.cast(signed, F32)?)
}

fn float_to_u64(b: &Builder, x: Value) -> Result<Value> {
    let x = if b.dtype(x) == DType::F64 { x } else { b.cast(x, F32)? };
    let wrapped = b.select(b.less(x, 2f64.powi(63))?, x, b.sub(x, 2f64.powi(64))?)?;
    b.cast(b.cast(wrapped, I64)?, U64)
}
