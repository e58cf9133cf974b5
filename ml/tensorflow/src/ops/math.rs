//! Arithmetic with attributes, reductions and products.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Result, ensure};
use gust_ml_graph::compose::Formula;
use gust_ml_graph::{Binary, DType, Dim, Distribution, Grid, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
    ("LeftShift", One(|n| shift(n, Binary::ShiftLeft))),
    ("RightShift", One(|n| shift(n, Binary::ShiftRight))),
    ("Mod", One(|n| n.b.truncated_mod(n.x()?, n.input(1)?))),
    ("TruncateMod", One(|n| n.b.truncated_mod(n.x()?, n.input(1)?))),
    ("All", One(|n| reduce(n, Reduction::All))),
    ("Any", One(|n| reduce(n, Reduction::Any))),
    ("Max", One(|n| reduce(n, Reduction::Max))),
    ("Mean", One(|n| reduce(n, Reduction::Mean))),
    ("Min", One(|n| reduce(n, Reduction::Min))),
    ("Prod", One(|n| reduce(n, Reduction::Product))),
    ("Sum", One(|n| reduce(n, Reduction::Sum))),
    (
        "ArgMax",
        One(|n| n.b.arg_extreme(Reduction::ArgMax, n.x()?, n.axis(1)?, n.dtype("output_type", DType::I64)?)),
    ),
    (
        "ArgMin",
        One(|n| n.b.arg_extreme(Reduction::ArgMin, n.x()?, n.axis(1)?, n.dtype("output_type", DType::I64)?)),
    ),
    ("BatchMatMul", One(|n| product(n, ["adj_x", "adj_y"]))),
    ("BatchMatMulV2", One(|n| product(n, ["adj_x", "adj_y"]))),
    ("BatchMatMulV3", One(|n| product(n, ["adj_x", "adj_y"]))),
    ("FakeQuantWithMinMaxArgs", One(fake_quant)),
    ("FakeQuantWithMinMaxVars", One(fake_quant)),
    ("FakeQuantWithMinMaxVarsPerChannel", One(fake_quant)),
    ("RandomStandardNormal", One(|n| random(n, Distribution::Normal))),
    ("RandomUniform", One(|n| random(n, Distribution::Uniform))),
    ("Bitcast", One(|n| n.b.op(Op::Bitcast(n.required_dtype("type")?), &[n.x()?]))),
    ("Cast", One(|n| n.b.cast(n.x()?, n.required_dtype("DstT")?))),
    ("ClipByValue", One(|n| n.b.clamp(n.x()?, n.input(1)?, n.input(2)?))),
    ("Cumsum", One(cumulative_sum)),
    ("Cumprod", One(|n| n.b.cumulative_product(n.x()?, n.axis(1)?, n.flag("exclusive"), n.flag("reverse")))),
    ("DivNoNan", One(|n| zero_with(n, 1, n.b.div(n.x()?, n.input(1)?)?))),
    (
        "EuclideanNorm",
        One(|n| n.b.unary(Unary::Sqrt, reduce_of(n, Reduction::Sum, n.b.unary(Unary::Square, n.x()?)?)?)),
    ),
    ("L2Loss", One(|n| n.b.mul(n.b.reduce_all(Reduction::Sum, n.b.unary(Unary::Square, n.x()?)?)?, 0.5))),
    ("SoftmaxCrossEntropyWithLogits", One(|n| cross_entropy(n, n.input(1)?))),
    ("SparseSoftmaxCrossEntropyWithLogits", One(sparse_cross_entropy)),
    ("TruncateDiv", One(truncated_division)),
    ("Xdivy", One(|n| zero_with(n, 0, n.b.div(n.x()?, n.input(1)?)?))),
    ("Xlog1py", One(|n| zero_with(n, 0, n.b.mul(n.x()?, n.b.formula(Formula::Log1p, n.input(1)?)?)?))),
    ("Xlogy", One(|n| zero_with(n, 0, n.b.mul(n.x()?, n.b.unary(Unary::Log, n.input(1)?)?)?))),
    ("Einsum", One(|n| n.b.einsum(&n.text("equation"), &n.all()?))),
    ("LeakyRelu", One(|n| n.b.binary(Binary::PRelu, n.x()?, n.float("alpha", 0.2)))),
    ("MatMul", One(|n| product(n, ["transpose_a", "transpose_b"]))),
    ("MulNoNan", One(|n| zero_with(n, 1, n.b.mul(n.x()?, n.input(1)?)?))),
    ("Select", One(select_rows)),
    ("SelectV2", One(|n| n.b.op(Op::Select, &n.all()?))),
    ("Selu", One(|n| n.b.scaled_elu(n.x()?, 1.673_263_242_354_377, 1.050_700_987_355_480_5))),
    ("TopKV2", Many(top_k)),
];

fn reduce(n: &Call, reduction: Reduction) -> Result<Value> {
    reduce_of(n, reduction, n.x()?)
}

fn reduce_of(n: &Call, reduction: Reduction, x: Value) -> Result<Value> {
    n.b.reduce_keeping(reduction, x, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
}

/// A result, but zero wherever the input at `index` is.
fn zero_with(n: &Call, index: usize, result: Value) -> Result<Value> {
    n.b.select(n.b.equal(n.input(index)?, 0.0)?, 0.0, result)
}

fn truncated_division(n: &Call) -> Result<Value> {
    let (b, quotient) = (n.b, n.b.div(n.x()?, n.input(1)?)?);
    if b.dtype(quotient).is_integer() {
        return Ok(quotient);
    }
    b.select(b.less(quotient, 0.0)?, b.unary(Unary::Ceil, quotient)?, b.unary(Unary::Floor, quotient)?)
}

fn cross_entropy(n: &Call, labels: Value) -> Result<Value> {
    let terms = n.b.mul(labels, n.b.op(Op::LogSoftmax, &[n.x()?])?)?;
    n.b.unary(Unary::Neg, n.b.reduce_keeping(Reduction::Sum, terms, &[-1], false)?)
}

fn sparse_cross_entropy(n: &Call) -> Result<Value> {
    let operands = [n.b.op(Op::LogSoftmax, &[n.x()?])?, n.input(1)?];
    n.b.unary(Unary::Neg, n.b.op(Op::Gather { axis: 1, batch: 1 }, &operands)?)
}

fn product(n: &Call, flags: [&str; 2]) -> Result<Value> {
    let dtype = n.dtype("Tout", n.b.dtype(n.x()?))?;
    n.b.op(
        Op::MatMul(flags.map(|name| n.flag(name))),
        &[n.b.cast(n.x()?, dtype)?, n.b.cast(n.input(1)?, dtype)?],
    )
}

fn shift(n: &Call, function: Binary) -> Result<Value> {
    n.b.binary(function, n.x()?, n.b.clamp(n.input(1)?, 0.0, n.b.dtype(n.x()?).size() as f64 * 8.0 - 1.0)?)
}

fn random(n: &Call, distribution: Distribution) -> Result<Value> {
    n.b.cast(n.b.op(Op::Random(distribution, n.b.to_dims(n.x()?)?), &[])?, n.required_dtype("dtype")?)
}

fn cumulative_sum(n: &Call) -> Result<Value> {
    let axis = n.b.axis(n.x()?, n.axis(1)?)?;
    n.b.op(Op::CumSum { axis, exclusive: n.flag("exclusive"), reverse: n.flag("reverse") }, &[n.x()?])
}

/// The first `Select` takes a vector as a choice of rows.
fn select_rows(n: &Call) -> Result<Value> {
    let condition = if n.b.rank(n.x()?) == 1 { n.b.along(n.x()?, 0, n.b.rank(n.input(1)?))? } else { n.x()? };
    n.b.select(condition, n.input(1)?, n.input(2)?)
}

fn top_k(n: &Call) -> Result<Vec<Value>> {
    ensure!(n.b.rank(n.input(1)?) == 0, "k must be a scalar, but it is {:?}", n.b[n.input(1)?].ty);
    let found = n.b.top_k(n.x()?, n.b.to_dim(n.input(1)?)?)?;
    Ok(vec![found[0], n.b.cast(found[1], n.dtype("index_type", DType::I32)?)?])
}

/// The range is nudged so that zero lies on the grid.
fn fake_quant(n: &Call) -> Result<Value> {
    let (b, x, bits) = (n.b, n.x()?, n.int("num_bits", 8));
    ensure!((2..=16).contains(&bits), "{bits} bits are not between 2 and 16");
    let steps = ((1 << bits) - 1 - i64::from(n.flag("narrow_range"))) as f64;
    let bound = |index, name, default| n.input(index).unwrap_or(b.scalar(DType::F32, n.float(name, default)));
    let (min, max) = (bound(1, "min", -6.0), bound(2, "max", 6.0));
    let scale = b.div(b.sub(max, min)?, steps)?;
    let low =
        b.unary(Unary::Neg, b.clamp(b.unary(Unary::Floor, b.sub(0.5, b.div(min, scale)?)?)?, 0.0, steps)?)?;
    if let (Some(scale), Some(low), Dim::ONE) = (b.splat(scale), b.splat(low), b[scale].ty.elements()) {
        return b.op(
            Op::FakeQuant(Grid { scale: (scale as f32).into(), low: low as i64, high: (low + steps) as i64 }),
            &[x],
        );
    }
    b.mul(b.clamp(b.unary(Unary::Round, b.div(x, scale)?)?, low, b.add(low, steps)?)?, scale)
}
