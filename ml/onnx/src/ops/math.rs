//! Arithmetic with attributes, reductions and products.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Result, ensure};
use gust_ml_graph::compose::Formula;
use gust_ml_graph::{Binary, DType, Distribution, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
    ("ReduceMax", One(|n| reduce(n, Reduction::Max, n.x()?))),
    ("ReduceMean", One(|n| reduce(n, Reduction::Mean, n.x()?))),
    ("ReduceMin", One(|n| reduce(n, Reduction::Min, n.x()?))),
    ("ReduceProd", One(|n| reduce(n, Reduction::Product, n.x()?))),
    ("ReduceSum", One(|n| reduce(n, Reduction::Sum, n.x()?))),
    ("ArgMax", One(|n| arg_extreme(n, Reduction::ArgMax))),
    ("ArgMin", One(|n| arg_extreme(n, Reduction::ArgMin))),
    ("BitCast", One(|n| n.b.op(Op::Bitcast(n.dtype("to", n.b.dtype(n.x()?))?), &[n.x()?]))),
    ("BitShift", One(bit_shift)),
    ("Cast", One(|n| n.b.cast(n.x()?, crate::tensor::dtype(n.required("to")?.int)?))),
    ("CastLike", One(|n| n.b.cast(n.x()?, n.b.dtype(n.input(1)?)))),
    ("Celu", One(|n| n.b.scaled_elu(n.b.div(n.x()?, n.float("alpha", 1.0))?, 1.0, n.float("alpha", 1.0)))),
    ("Clip", One(clip)),
    (
        "CumProd",
        One(|n| {
            n.b.cumulative_product(
                n.x()?,
                n.b.number(n.input(1)?, "axis")? as i64,
                n.flag("exclusive"),
                n.flag("reverse"),
            )
        }),
    ),
    ("CumSum", One(cumulative_sum)),
    ("Einsum", One(|n| n.b.einsum(n.text("equation", ""), &n.all()))),
    ("Elu", One(|n| n.b.scaled_elu(n.x()?, n.float("alpha", 1.0), 1.0))),
    ("GeGLU", One(|n| n.b.mul(gelu(n)?, n.input(1)?))),
    ("Gelu", One(gelu)),
    ("Gemm", One(gemm)),
    ("HardSigmoid", One(|n| hard_sigmoid(n, n.x()?, n.float("alpha", 0.2), n.float("beta", 0.5)))),
    ("IsInf", One(is_infinite)),
    ("LeakyRelu", One(|n| n.b.binary(Binary::PRelu, n.x()?, n.float("alpha", 0.01)))),
    ("MatMul", One(|n| n.b.matmul(n.x()?, n.input(1)?))),
    ("Mean", One(|n| n.b.div(n.b.combine(Binary::Add, &n.all())?, n.all().len() as f64))),
    ("Mish", One(|n| n.b.mul(n.x()?, n.b.unary(Unary::Tanh, n.b.formula(Formula::Softplus, n.x()?)?)?))),
    ("Mod", One(modulo)),
    ("Pow", One(power)),
    ("RandomNormal", One(|n| random(n, Distribution::Normal))),
    ("RandomNormalLike", One(|n| random(n, Distribution::Normal))),
    ("RandomUniform", One(|n| random(n, Distribution::Uniform))),
    ("RandomUniformLike", One(|n| random(n, Distribution::Uniform))),
    ("ReduceL1", One(|n| sum_of(n, Unary::Abs))),
    ("ReduceL2", One(|n| n.b.unary(Unary::Sqrt, sum_of(n, Unary::Square)?))),
    ("ReduceLogSum", One(|n| n.b.unary(Unary::Log, reduce(n, Reduction::Sum, n.x()?)?))),
    ("ReduceLogSumExp", One(log_sum_exp)),
    ("ReduceSumSquare", One(|n| sum_of(n, Unary::Square))),
    ("Selu", One(|n| n.b.scaled_elu(n.x()?, n.float("alpha", 1.67326319), n.float("gamma", 1.05070102)))),
    ("Shrink", One(shrink)),
    ("SwiGLU", One(|n| n.b.mul(swish(n)?, n.input(1)?))),
    ("Swish", One(swish)),
    ("ThresholdedRelu", One(|n| n.b.select(n.b.less(n.float("alpha", 1.0), n.x()?)?, n.x()?, 0.0))),
    ("TopK", Many(top_k)),
    ("Where", One(|n| n.b.select(n.x()?, n.input(1)?, n.input(2)?))),
];

fn bit_shift(n: &Call) -> Result<Value> {
    let (b, x, count) = (n.b, n.x()?, n.input(1)?);
    let (bits, signed) =
        (b.dtype(x).size() as f64 * 8.0, b.dtype(x).range().is_some_and(|range| range.0 < 0));
    // A negative count shifts everything out, as one that is too large does.
    let count = if signed { b.select(b.less(count, 0.0)?, bits, count)? } else { count };
    if n.text("direction", "") == "LEFT" {
        return b.binary(Binary::ShiftLeft, x, count);
    }
    let shifted = b.binary(Binary::ShiftRight, x, b.min(count, bits - 1.0)?)?;
    if signed { Ok(shifted) } else { b.select(b.less(count, bits)?, shifted, 0.0) }
}

fn clip(n: &Call) -> Result<Value> {
    let x = n.x()?;
    let bound = |name, index| {
        n.optional(index).or(n.attribute(name).map(|bound| n.b.scalar(n.b.dtype(x), bound.float.into())))
    };
    let floored = bound("min", 1).map_or(Ok(x), |low| n.b.max(x, low))?;
    bound("max", 2).map_or(Ok(floored), |high| n.b.min(floored, high))
}

fn cumulative_sum(n: &Call) -> Result<Value> {
    let axis = n.b.axis(n.x()?, n.b.number(n.input(1)?, "axis")? as i64)?;
    n.b.op(Op::CumSum { axis, exclusive: n.flag("exclusive"), reverse: n.flag("reverse") }, &[n.x()?])
}

fn gelu(n: &Call) -> Result<Value> {
    n.b.unary(if n.text("approximate", "none") == "tanh" { Unary::GeluTanh } else { Unary::Gelu }, n.x()?)
}

fn swish(n: &Call) -> Result<Value> {
    n.b.mul(n.x()?, n.b.unary(Unary::Sigmoid, n.b.mul(n.x()?, n.float("alpha", 1.0))?)?)
}

/// In terms of `relu6`, which layers absorb and the hard-swish rule expects.
pub(super) fn hard_sigmoid(n: &Call, x: Value, alpha: f64, beta: f64) -> Result<Value> {
    n.b.div(n.b.unary(Unary::Relu6, n.b.add(n.b.mul(x, 6.0 * alpha)?, 6.0 * beta)?)?, 6.0)
}

fn gemm(n: &Call) -> Result<Value> {
    let b = n.b;
    let operand =
        |index, flag| if n.flag(flag) { b.move_axis(n.input(index)?, -1, -2) } else { n.input(index) };
    let product = b.mul(b.matmul(operand(0, "transA")?, operand(1, "transB")?)?, n.float("alpha", 1.0))?;
    n.optional(2)
        .filter(|_| n.float("beta", 1.0) != 0.0)
        .map_or(Ok(product), |bias| b.add(product, b.mul(bias, n.float("beta", 1.0))?))
}

fn is_infinite(n: &Call) -> Result<Value> {
    match (n.int("detect_negative", 1) != 0, n.int("detect_positive", 1) != 0) {
        (true, true) => n.b.formula(Formula::IsInf, n.x()?),
        (true, false) => n.b.equal(n.x()?, f64::NEG_INFINITY),
        (false, true) => n.b.equal(n.x()?, f64::INFINITY),
        (false, false) => n.b.fill(DType::Bool, 0.0, n.b.shape(n.x()?)),
    }
}

fn modulo(n: &Call) -> Result<Value> {
    if n.flag("fmod") {
        n.b.truncated_mod(n.x()?, n.input(1)?)
    } else {
        n.b.binary(Binary::FloorMod, n.x()?, n.input(1)?)
    }
}

fn power(n: &Call) -> Result<Value> {
    let (b, base, exponent) = (n.b, n.x()?, n.input(1)?);
    let dtype =
        b.dtype(if b.dtype(base).is_integer() && b.dtype(exponent).is_float() { exponent } else { base });
    b.cast(b.binary(Binary::Pow, b.cast(base, dtype)?, b.cast(exponent, dtype)?)?, b.dtype(base))
}

fn random(n: &Call, distribution: Distribution) -> Result<Value> {
    let b = n.b;
    let (shape, dtype) = match n.optional(0) {
        Some(like) => (b.shape(like).to_vec(), b.dtype(like)),
        None => (n.required("shape")?.ints.iter().map(|&size| size.into()).collect(), DType::F32),
    };
    let (scale, offset) = match distribution {
        Distribution::Normal => (n.float("scale", 1.0), n.float("mean", 0.0)),
        Distribution::Uniform => (n.float("high", 1.0) - n.float("low", 0.0), n.float("low", 0.0)),
    };
    b.cast(
        b.add(b.mul(b.op(Op::Random(distribution, shape), &[])?, scale)?, offset)?,
        n.dtype("dtype", dtype)?,
    )
}

fn shrink(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let shrunk = b.sub(x, b.mul(b.unary(Unary::Sign, x)?, n.float("bias", 0.0))?)?;
    b.select(b.less(n.float("lambd", 0.5), b.unary(Unary::Abs, x)?)?, shrunk, 0.0)
}

fn reduced_axes(n: &Call) -> Result<Vec<i64>> {
    let given = n.list("axes", 1)?.unwrap_or_default();
    Ok(if given.is_empty() && !n.flag("noop_with_empty_axes") {
        (0..n.b.rank(n.x()?) as i64).collect()
    } else {
        given
    })
}

fn reduce(n: &Call, reduction: Reduction, x: Value) -> Result<Value> {
    let reduction = match (reduction, n.b.dtype(x)) {
        (Reduction::Max, DType::Bool) => Reduction::Any,
        (Reduction::Min, DType::Bool) => Reduction::All,
        _ => reduction,
    };
    n.b.reduce_keeping(reduction, x, &reduced_axes(n)?, n.int("keepdims", 1) != 0)
}

fn sum_of(n: &Call, function: Unary) -> Result<Value> {
    reduce(n, Reduction::Sum, n.b.unary(function, n.x()?)?)
}

fn log_sum_exp(n: &Call) -> Result<Value> {
    let b = n.b;
    let x = if b.dtype(n.x()?) == DType::F16 { b.cast(n.x()?, DType::F32)? } else { n.x()? };
    let peak = b.reduce(Reduction::Max, x, &reduced_axes(n)?)?;
    let peak = b.select(b.formula(Formula::IsFinite, peak)?, peak, 0.0)?;
    let total = reduce(n, Reduction::Sum, b.unary(Unary::Exp, b.sub(x, peak)?)?)?;
    b.cast(b.add(b.unary(Unary::Log, total)?, b.reshape(peak, b.shape(total))?)?, b.dtype(n.x()?))
}

fn arg_extreme(n: &Call, reduction: Reduction) -> Result<Value> {
    let (b, x, axis) = (n.b, n.x()?, n.int("axis", 0));
    let index = match n.flag("select_last_index") {
        true => b.sub(
            b.dim_scalar(DType::I64, b.size(x, axis)? - 1)?,
            b.arg_extreme(reduction, b.reverse(x, axis)?, axis, DType::I64)?,
        )?,
        false => b.arg_extreme(reduction, x, axis, DType::I64)?,
    };
    if n.int("keepdims", 1) != 0 { b.unsqueeze(index, &[axis]) } else { Ok(index) }
}

fn top_k(n: &Call) -> Result<Vec<Value>> {
    let (b, axis) = (n.b, n.int("axis", -1));
    let k = n.optional(1).map_or_else(|| Ok(n.required("k")?.int.into()), |k| b.to_dim(k))?;
    ensure!(b.rank(n.x()?) > 0, "the input must have rank 1 or more");
    let order = |x| if n.int("largest", 1) == 0 { b.flip_order(x) } else { Ok(x) };
    let found = b.top_k(order(b.move_axis(n.x()?, axis, -1)?)?, k)?;
    [order(found[0])?, b.cast(found[1], DType::I64)?]
        .into_iter()
        .map(|result| b.move_axis(result, -1, axis))
        .collect()
}
