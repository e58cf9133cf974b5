//! The fused ops of transformers, taken apart.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::Result;
use gust_ml_graph::{Binary, DType, Dim, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[("Attention", Many(attention)), ("RotaryEmbedding", One(rotary_embedding))];

/// An input as `[batch, heads, steps, size]`. One of three axes has its heads side by side.
fn by_head(n: &Call, index: usize, heads: &str) -> Result<Value> {
    let (b, x) = (n.b, n.input(index)?);
    let &[batch, steps, _] = b.shape(x) else { return Ok(x) };
    let split = b.reshape_inferring(x, &[batch, steps, n.required(heads)?.int.into(), Dim::Known(-1)])?;
    b.transpose(split, [0, 2, 1, 3])
}

/// Undoes `by_head`, in the manner of the first input.
fn as_given(n: &Call, y: Value) -> Result<Value> {
    let b = n.b;
    let &[batch, steps, _] = b.shape(n.x()?) else { return Ok(y) };
    b.reshape_inferring(b.transpose(y, [0, 2, 1, 3])?, &[batch, steps, Dim::Known(-1)])
}

fn attention(n: &Call) -> Result<Vec<Value>> {
    let (b, queries) = (n.b, by_head(n, 0, "q_num_heads")?);
    let present = |index: usize| {
        let new = by_head(n, index, "kv_num_heads")?;
        n.optional(index + 3).map_or(Ok(new), |past| b.concat(&[past, new], 2))
    };
    let (keys, values, heads) = (present(1)?, present(2)?, b.size(queries, 1)?);
    let shared = |x| {
        let group = b.dim_scalar(DType::I32, heads.floor_div(b.size(x, 1)?))?;
        if b.size(x, 1)? == heads { Ok(x) } else { b.gather(x, b.div(b.iota(DType::I32, heads)?, group)?, 1) }
    };
    let scale = n.float("scale", (b.static_size(queries, -1)? as f64).powf(-0.5));
    // In 16 bits the two operands share the scale, so that neither overflows.
    let of_keys = if b.dtype(queries).size() < 4 { scale.abs().sqrt() } else { 1.0 };
    let scaled = [b.mul(queries, scale / of_keys)?, shared(b.mul(keys, of_keys)?)?];
    let products = b.op(Op::MatMul([false, true]), &scaled)?;
    let capped = match n.float("softcap", 0.0) {
        0.0 => products,
        cap => b.mul(b.unary(Unary::Tanh, b.div(products, cap)?)?, cap)?,
    };
    let bias = bias(n, b.size(queries, 2)?, b.size(keys, 2)?)?;
    let biased = bias.map_or(Ok(capped), |bias| b.add(capped, bias))?;
    let mut weights = softmax(n, biased)?;
    if let Some(bias) = bias {
        let sees_nothing = b.equal(b.reduce(Reduction::Max, bias, &[-1])?, f64::NEG_INFINITY)?;
        weights = b.select(sees_nothing, 0.0, weights)?;
    }
    let stage = [products, capped, biased, weights][n.int("qk_matmul_output_mode", 0).clamp(0, 3) as usize];
    Ok(vec![as_given(n, b.matmul(weights, shared(values)?)?)?, keys, values, stage])
}

/// LiteRT's softmax works in `f32`. Unless the node asks for that, `f16` scores keep their type at each step.
fn softmax(n: &Call, scores: Value) -> Result<Value> {
    let b = n.b;
    if n.dtype("softmax_precision", b.dtype(scores))? != DType::F16 {
        return b.op(Op::Softmax, &[scores]);
    }
    let powers = b.unary(Unary::Exp, b.sub(scores, b.reduce(Reduction::Max, scores, &[-1])?)?)?;
    b.div(powers, b.reduce(Reduction::Sum, powers, &[-1])?)
}

/// What is added to the scores: the mask, and minus infinity wherever a query may not see a key.
fn bias(n: &Call, queries: Dim, keys: Dim) -> Result<Option<Value>> {
    let (b, mut terms) = (n.b, Vec::new());
    let penalty = |allowed| b.select(allowed, b.scalar(b.dtype(n.x()?), 0.0), f64::NEG_INFINITY);
    if let Some(mask) = n.optional(3) {
        let mask = if b.dtype(mask) == DType::Bool { penalty(mask)? } else { b.cast(mask, b.dtype(n.x()?))? };
        let mut pads = vec![(Dim::ZERO, Dim::ZERO); b.rank(mask)];
        pads[b.axis(mask, -1)?].1 = keys - b.size(mask, -1)?;
        terms.push(b.pad(mask, pads, f64::NEG_INFINITY)?);
    }
    let key = b.iota(DType::I32, keys)?;
    let mut offset =
        b.dim_scalar(DType::I32, n.optional(4).map_or(Ok(Dim::ZERO), |past| b.size(past, 2))?)?;
    if let Some(lengths) = n.optional(6) {
        let lengths = b.along(b.cast(lengths, DType::I32)?, 0, 4)?;
        terms.push(penalty(b.less(key, lengths)?)?);
        offset = b.sub(lengths, b.dim_scalar(DType::I32, queries)?)?;
    }
    let ahead = b.sub(key, b.add(b.positions(&[queries, keys], 0)?, offset)?)?;
    let right = if n.flag("is_causal") { 0 } else { n.int("right_window_size", -1) };
    for (distance, most) in [(ahead, right), (b.unary(Unary::Neg, ahead)?, n.int("left_window_size", -1))] {
        if most >= 0 {
            terms.push(penalty(b.binary(Binary::LessEqual, distance, most as f64)?)?);
        }
    }
    (!terms.is_empty()).then(|| b.combine(Binary::Add, &terms)).transpose()
}

fn rotary_embedding(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, by_head(n, 0, "num_heads")?);
    let width = match n.int("rotary_embedding_dim", 0) {
        0 => b.size(x, -1)?,
        width => width.into(),
    };
    let table = |index| {
        let cache = n.input(index)?;
        let rows = n.optional(3).map_or(Ok(cache), |positions| b.gather(cache, positions, 0))?;
        b.unsqueeze(b.narrow(rows, -1, Dim::ZERO, width.floor_div(2))?, &[1])
    };
    let (cos, sin, parts) = (table(1)?, table(2)?, b.split(x, -1, &[width, Dim::Known(-1)])?);
    // A pair is two neighbours, or one element from each half.
    let (outer, half) = (&b.shape(x)[..b.rank(x) - 1], width.floor_div(2));
    let (axis, inner) = if n.flag("interleaved") { (-1, [half, 2.into()]) } else { (-2, [2.into(), half]) };
    let pair = b.unstack(b.reshape(parts[0], [outer, &inner].concat())?, axis, 2)?;
    let first = b.sub(b.mul(pair[0], cos)?, b.mul(pair[1], sin)?)?;
    let second = b.add(b.mul(pair[0], sin)?, b.mul(pair[1], cos)?)?;
    let rotated = b.reshape(b.stack(&[first, second], axis)?, b.shape(parts[0]))?;
    as_given(n, b.concat(&[rotated, parts[1]], -1)?)
}
