//! Elementwise ops, reductions and products.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Result, ensure};
use gust_ml_graph::compose::Formula;
use gust_ml_graph::{Binary, DType, Dim, Distribution, Grid, Op, Reduction, Unary, Value};

pub(super) const OPS: Table = &[
    ("Abs", One(|n| n.b.unary(Unary::Abs, n.x()?))),
    ("Ceil", One(|n| n.b.unary(Unary::Ceil, n.x()?))),
    ("ComplexAbs", One(|n| n.b.unary(Unary::ComplexAbs, n.x()?))),
    ("Cos", One(|n| n.b.unary(Unary::Cos, n.x()?))),
    ("Elu", One(|n| n.b.unary(Unary::Elu, n.x()?))),
    ("Erf", One(|n| n.b.unary(Unary::Erf, n.x()?))),
    ("Erfc", One(|n| n.b.unary(Unary::Erfc, n.x()?))),
    ("Exp", One(|n| n.b.unary(Unary::Exp, n.x()?))),
    ("Floor", One(|n| n.b.unary(Unary::Floor, n.x()?))),
    ("Imag", One(|n| n.b.unary(Unary::Imag, n.x()?))),
    ("Log", One(|n| n.b.unary(Unary::Log, n.x()?))),
    ("LogicalNot", One(|n| n.b.unary(Unary::Not, n.x()?))),
    ("Neg", One(|n| n.b.unary(Unary::Neg, n.x()?))),
    ("Real", One(|n| n.b.unary(Unary::Real, n.x()?))),
    ("Relu", One(|n| n.b.unary(Unary::Relu, n.x()?))),
    ("Relu6", One(|n| n.b.unary(Unary::Relu6, n.x()?))),
    ("Rint", One(|n| n.b.unary(Unary::Round, n.x()?))),
    ("Round", One(|n| n.b.unary(Unary::Round, n.x()?))),
    ("Rsqrt", One(|n| n.b.unary(Unary::Rsqrt, n.x()?))),
    ("Sigmoid", One(|n| n.b.unary(Unary::Sigmoid, n.x()?))),
    ("Sign", One(|n| n.b.unary(Unary::Sign, n.x()?))),
    ("Sin", One(|n| n.b.unary(Unary::Sin, n.x()?))),
    ("Sqrt", One(|n| n.b.unary(Unary::Sqrt, n.x()?))),
    ("Square", One(|n| n.b.unary(Unary::Square, n.x()?))),
    ("Tanh", One(|n| n.b.unary(Unary::Tanh, n.x()?))),
    ("Acos", One(|n| n.b.formula(Formula::Acos, n.x()?))),
    ("Acosh", One(|n| n.b.formula(Formula::Acosh, n.x()?))),
    ("Asin", One(|n| n.b.formula(Formula::Asin, n.x()?))),
    ("Asinh", One(|n| n.b.formula(Formula::Asinh, n.x()?))),
    ("Atan", One(|n| n.b.formula(Formula::Atan, n.x()?))),
    ("Atanh", One(|n| n.b.formula(Formula::Atanh, n.x()?))),
    ("Cosh", One(|n| n.b.formula(Formula::Cosh, n.x()?))),
    ("Expm1", One(|n| n.b.formula(Formula::Expm1, n.x()?))),
    ("Inv", One(|n| n.b.formula(Formula::Reciprocal, n.x()?))),
    ("Invert", One(|n| n.b.formula(Formula::BitNot, n.x()?))),
    ("IsFinite", One(|n| n.b.formula(Formula::IsFinite, n.x()?))),
    ("IsInf", One(|n| n.b.formula(Formula::IsInf, n.x()?))),
    ("IsNan", One(|n| n.b.formula(Formula::IsNan, n.x()?))),
    ("Log1p", One(|n| n.b.formula(Formula::Log1p, n.x()?))),
    ("Reciprocal", One(|n| n.b.formula(Formula::Reciprocal, n.x()?))),
    ("Sinh", One(|n| n.b.formula(Formula::Sinh, n.x()?))),
    ("Softplus", One(|n| n.b.formula(Formula::Softplus, n.x()?))),
    ("Softsign", One(|n| n.b.formula(Formula::Softsign, n.x()?))),
    ("Tan", One(|n| n.b.formula(Formula::Tan, n.x()?))),
    ("Add", One(|n| n.b.binary(Binary::Add, n.x()?, n.input(1)?))),
    ("AddV2", One(|n| n.b.binary(Binary::Add, n.x()?, n.input(1)?))),
    ("Atan2", One(|n| n.b.binary(Binary::Atan2, n.x()?, n.input(1)?))),
    ("BitwiseAnd", One(|n| n.b.binary(Binary::BitAnd, n.x()?, n.input(1)?))),
    ("BitwiseOr", One(|n| n.b.binary(Binary::BitOr, n.x()?, n.input(1)?))),
    ("BitwiseXor", One(|n| n.b.binary(Binary::BitXor, n.x()?, n.input(1)?))),
    ("Div", One(|n| n.b.binary(Binary::Div, n.x()?, n.input(1)?))),
    ("Equal", One(|n| n.b.binary(Binary::Equal, n.x()?, n.input(1)?))),
    ("FloorDiv", One(|n| n.b.binary(Binary::FloorDiv, n.x()?, n.input(1)?))),
    ("FloorMod", One(|n| n.b.binary(Binary::FloorMod, n.x()?, n.input(1)?))),
    ("Less", One(|n| n.b.binary(Binary::Less, n.x()?, n.input(1)?))),
    ("LessEqual", One(|n| n.b.binary(Binary::LessEqual, n.x()?, n.input(1)?))),
    ("LogicalAnd", One(|n| n.b.binary(Binary::And, n.x()?, n.input(1)?))),
    ("LogicalOr", One(|n| n.b.binary(Binary::Or, n.x()?, n.input(1)?))),
    ("Maximum", One(|n| n.b.binary(Binary::Max, n.x()?, n.input(1)?))),
    ("Minimum", One(|n| n.b.binary(Binary::Min, n.x()?, n.input(1)?))),
    ("Mul", One(|n| n.b.binary(Binary::Mul, n.x()?, n.input(1)?))),
    ("NotEqual", One(|n| n.b.binary(Binary::NotEqual, n.x()?, n.input(1)?))),
    ("Pow", One(|n| n.b.binary(Binary::Pow, n.x()?, n.input(1)?))),
    ("RealDiv", One(|n| n.b.binary(Binary::Div, n.x()?, n.input(1)?))),
    ("SquaredDifference", One(|n| n.b.binary(Binary::SquaredDifference, n.x()?, n.input(1)?))),
    ("Sub", One(|n| n.b.binary(Binary::Sub, n.x()?, n.input(1)?))),
    ("Greater", One(|n| n.b.binary(Binary::Less, n.input(1)?, n.x()?))),
    ("GreaterEqual", One(|n| n.b.binary(Binary::LessEqual, n.input(1)?, n.x()?))),
    ("LeftShift", One(|n| shift(n, Binary::ShiftLeft))),
    ("RightShift", One(|n| shift(n, Binary::ShiftRight))),
    ("Mod", One(|n| n.b.truncated_mod(n.x()?, n.input(1)?))),
    ("TruncateMod", One(|n| n.b.truncated_mod(n.x()?, n.input(1)?))),
    (
        "All",
        One(|n| {
            n.b.reduce_keeping(Reduction::All, n.x()?, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
        }),
    ),
    (
        "Any",
        One(|n| {
            n.b.reduce_keeping(Reduction::Any, n.x()?, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
        }),
    ),
    (
        "Max",
        One(|n| {
            n.b.reduce_keeping(Reduction::Max, n.x()?, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
        }),
    ),
    (
        "Mean",
        One(|n| {
            n.b.reduce_keeping(Reduction::Mean, n.x()?, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
        }),
    ),
    (
        "Min",
        One(|n| {
            n.b.reduce_keeping(Reduction::Min, n.x()?, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
        }),
    ),
    (
        "Prod",
        One(|n| {
            n.b.reduce_keeping(
                Reduction::Product,
                n.x()?,
                &n.b.ints(n.input(1)?, "axes")?,
                n.flag("keep_dims"),
            )
        }),
    ),
    (
        "Sum",
        One(|n| {
            n.b.reduce_keeping(Reduction::Sum, n.x()?, &n.b.ints(n.input(1)?, "axes")?, n.flag("keep_dims"))
        }),
    ),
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
    ("AddN", One(|n| n.b.combine(Binary::Add, &n.all()?))),
    ("Bitcast", One(|n| n.b.op(Op::Bitcast(n.required_dtype("type")?), &[n.x()?]))),
    ("Cast", One(|n| n.b.cast(n.x()?, n.required_dtype("DstT")?))),
    ("ClipByValue", One(|n| n.b.clamp(n.x()?, n.input(1)?, n.input(2)?))),
    ("Cumsum", One(cumulative_sum)),
    ("DivNoNan", One(|n| n.b.select(n.b.equal(n.input(1)?, 0.0)?, 0.0, n.b.div(n.x()?, n.input(1)?)?))),
    ("Einsum", One(|n| n.b.einsum(&n.text("equation"), &n.all()?))),
    ("LeakyRelu", One(|n| n.b.binary(Binary::PRelu, n.x()?, n.float("alpha", 0.2)))),
    ("MatMul", One(|n| product(n, ["transpose_a", "transpose_b"]))),
    ("MulNoNan", One(|n| n.b.select(n.b.equal(n.input(1)?, 0.0)?, 0.0, n.b.mul(n.x()?, n.input(1)?)?))),
    ("RFFT", One(|n| n.b.op(Op::Rfft, &[n.b.fit(n.x()?, -1, n.b.to_dim(n.input(1)?)?)?]))),
    ("Select", One(select_rows)),
    ("SelectV2", One(|n| n.b.op(Op::Select, &n.all()?))),
    ("Selu", One(|n| n.b.scaled_elu(n.x()?, 1.673_263_242_354_377, 1.050_700_987_355_480_5))),
    ("TopKV2", Many(top_k)),
];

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
