//! Arithmetic, and the functions that LiteRT has no op for.

use crate::{Binary, Builder, DType, Op, Reduction, Tensor, Unary, Value};
use anyhow::{Result, bail, ensure};

/// A value, or a number that takes the element type of the operand beside it.
#[derive(Clone, Copy)]
pub enum Operand {
    Value(Value),
    Number(f64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

/// An elementwise function that is expanded into other ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atanh,
    BitNot,
    Cosh,
    Expm1,
    IsFinite,
    IsInf,
    IsNan,
    Log1p,
    Reciprocal,
    Sinh,
    Softplus,
    Softsign,
    Tan,
}

/// A function of each element, as the importers' tables name it.
#[derive(Clone, Copy)]
pub enum Elementwise {
    Unary(Unary),
    Formula(Formula),
    Binary(Binary),
    /// With its two operands exchanged.
    Swapped(Binary),
    /// Over one operand or more, from left to right.
    Variadic(Binary),
}

macro_rules! binary_methods {
    ($($method:ident => $function:ident,)*) => {$(
        #[doc = concat!("Adds [`Binary::", stringify!($function), "`].")]
        pub fn $method(&self, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
            self.binary(Binary::$function, a, b)
        }
    )*};
}

impl Builder {
    binary_methods! { add => Add, sub => Sub, mul => Mul, div => Div, max => Max, min => Min, less => Less, equal => Equal, }

    /// A scalar constant.
    pub fn scalar(&self, dtype: DType, number: f64) -> Value {
        self.constant(Tensor::scalar(dtype, number))
    }

    fn pair(&self, a: Operand, b: Operand) -> [Value; 2] {
        let dtype = match (a, b) {
            (Operand::Value(value), _) | (_, Operand::Value(value)) => self.dtype(value),
            _ => DType::F32,
        };
        [a, b].map(|operand| match operand {
            Operand::Value(value) => value,
            Operand::Number(number) => self.scalar(dtype, number),
        })
    }

    /// Adds an elementwise op of one operand.
    pub fn unary(&self, function: Unary, x: Value) -> Result<Value> {
        if self.dtype(x).is_complex() && !matches!(function, Unary::Real | Unary::Imag) {
            return self.complex_unary(function, x);
        }
        self.op(Op::Unary(function), &[x])
    }

    /// Adds an elementwise op of two operands.
    pub fn binary(&self, function: Binary, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let operands = self.pair(a.into(), b.into());
        if self.dtype(operands[0]).is_complex() {
            return self.complex_binary(function, operands);
        }
        self.op(Op::Binary(function), &operands)
    }

    /// `a` where the condition holds, and `b` elsewhere.
    pub fn select(&self, condition: Value, a: impl Into<Operand>, b: impl Into<Operand>) -> Result<Value> {
        let [a, b] = self.pair(a.into(), b.into());
        self.op(Op::Select, &[condition, a, b])
    }

    /// Converts the elements.
    pub fn cast(&self, x: Value, dtype: DType) -> Result<Value> {
        self.op(Op::Cast(dtype), &[x])
    }

    /// Limits the elements to a range.
    pub fn clamp(&self, x: Value, low: impl Into<Operand>, high: impl Into<Operand>) -> Result<Value> {
        self.min(self.max(x, low)?, high)
    }

    /// Applies a function, if it is given the right number of operands.
    pub fn elementwise(&self, function: Elementwise, operands: &[Value]) -> Result<Value> {
        match (function, operands) {
            (Elementwise::Unary(function), &[x]) => self.unary(function, x),
            (Elementwise::Formula(formula), &[x]) => self.formula(formula, x),
            (Elementwise::Binary(function), &[a, b]) | (Elementwise::Swapped(function), &[b, a]) => {
                self.binary(function, a, b)
            }
            (Elementwise::Variadic(function), _) => self.combine(function, operands),
            _ => bail!("it cannot take {} inputs", operands.len()),
        }
    }

    /// Combines any number of operands from left to right.
    pub fn combine(&self, function: Binary, operands: &[Value]) -> Result<Value> {
        ensure!(!operands.is_empty(), "there are no operands");
        operands[1..].iter().try_fold(operands[0], |total, &next| self.binary(function, total, next))
    }

    /// The remainder that has the sign of `a`.
    pub fn truncated_mod(&self, a: Value, b: Value) -> Result<Value> {
        if self.dtype(a).is_integer() {
            return self.sub(a, self.mul(self.div(a, b)?, b)?);
        }
        let magnitude =
            self.binary(Binary::FloorMod, self.unary(Unary::Abs, a)?, self.unary(Unary::Abs, b)?)?;
        self.mul(magnitude, self.unary(Unary::Sign, a)?)
    }

    /// `gamma * x` above zero, and `gamma * alpha * (exp(x) - 1)` below.
    pub fn scaled_elu(&self, x: Value, alpha: f64, gamma: f64) -> Result<Value> {
        let elu = self.unary(Unary::Elu, x)?;
        self.mul(if alpha == 1.0 { elu } else { self.binary(Binary::PRelu, elu, alpha)? }, gamma)
    }

    /// Expands a function.
    pub fn formula(&self, formula: Formula, x: Value) -> Result<Value> {
        let of = |function, x| self.unary(function, x);
        let cosine = || of(Unary::Sqrt, self.mul(self.sub(1.0, x)?, self.add(x, 1.0)?)?);
        let signed = |magnitude| self.mul(magnitude, of(Unary::Sign, x)?);
        // PyTorch widens to `f64` before these tests, which does not change them.
        if matches!(formula, Formula::IsFinite | Formula::IsInf | Formula::IsNan)
            && self[x].op == Op::Cast(DType::F64)
            && self.dtype(self[x].inputs[0]).is_float()
        {
            return self.formula(formula, self[x].inputs[0]);
        }
        match formula {
            Formula::Acos => self.binary(Binary::Atan2, cosine()?, x),
            Formula::Asin => self.binary(Binary::Atan2, x, cosine()?),
            Formula::Atan => self.binary(Binary::Atan2, x, 1.0),
            Formula::Acosh => {
                of(Unary::Log, self.add(x, of(Unary::Sqrt, self.sub(of(Unary::Square, x)?, 1.0)?)?)?)
            }
            Formula::Asinh => {
                let square = of(Unary::Square, x)?;
                let excess = self.div(square, self.add(of(Unary::Sqrt, self.add(square, 1.0)?)?, 1.0)?)?;
                signed(self.formula(Formula::Log1p, self.add(of(Unary::Abs, x)?, excess)?)?)
            }
            Formula::Atanh => {
                self.mul(self.formula(Formula::Log1p, self.div(self.mul(x, 2.0)?, self.sub(1.0, x)?)?)?, 0.5)
            }
            Formula::BitNot => {
                let ones = Tensor::from_ints(self.dtype(x), Vec::new(), [-1].into_iter());
                self.binary(Binary::BitXor, x, self.constant(ones))
            }
            Formula::Cosh => {
                self.mul(self.add(of(Unary::Exp, x)?, of(Unary::Exp, of(Unary::Neg, x)?)?)?, 0.5)
            }
            Formula::Sinh => self.mul(of(Unary::Tanh, x)?, self.formula(Formula::Cosh, x)?),
            // Unlike `exp(x) - 1`, this keeps its precision near zero.
            Formula::Expm1 => {
                self.mul(of(Unary::Tanh, self.mul(x, 0.5)?)?, self.add(of(Unary::Exp, x)?, 1.0)?)
            }
            Formula::Log1p => {
                let series =
                    self.mul(x, self.add(self.mul(x, self.sub(self.mul(x, 1.0 / 3.0)?, 0.5)?)?, 1.0)?)?;
                self.select(self.less(of(Unary::Abs, x)?, 0.01)?, series, of(Unary::Log, self.add(x, 1.0)?)?)
            }
            Formula::IsFinite => self.less(of(Unary::Abs, x)?, f64::INFINITY),
            Formula::IsInf => self.equal(of(Unary::Abs, x)?, f64::INFINITY),
            Formula::IsNan => self.binary(Binary::NotEqual, x, x),
            Formula::Reciprocal => self.div(1.0, x),
            Formula::Softplus => {
                // `-log(sigmoid(|x|))` is `log(1 + exp(-|x|))`, which cannot overflow.
                self.sub(of(Unary::Relu, x)?, of(Unary::Log, of(Unary::Sigmoid, of(Unary::Abs, x)?)?)?)
            }
            Formula::Softsign => self.div(x, self.add(of(Unary::Abs, x)?, 1.0)?),
            Formula::Tan => self.div(of(Unary::Sin, x)?, of(Unary::Cos, x)?),
        }
    }

    /// Resolves axes that may count from the end, and sorts them.
    pub fn axes(&self, x: Value, axes: &[i64]) -> Result<Vec<usize>> {
        let mut axes = axes.iter().map(|&axis| self.axis(x, axis)).collect::<Result<Vec<_>>>()?;
        axes.sort_unstable();
        axes.dedup();
        Ok(axes)
    }

    /// Reduces every axis, to a scalar.
    pub fn reduce_all(&self, reduction: Reduction, x: Value) -> Result<Value> {
        self.reduce_keeping(reduction, x, &(0..self.rank(x) as i64).collect::<Vec<_>>(), false)
    }

    /// Reduces axes to size 1.
    pub fn reduce(&self, reduction: Reduction, x: Value, axes: &[i64]) -> Result<Value> {
        self.op(Op::Reduce(reduction, self.axes(x, axes)?), &[x])
    }

    /// Reduces axes, and removes them unless `keep` is set.
    pub fn reduce_keeping(&self, reduction: Reduction, x: Value, axes: &[i64], keep: bool) -> Result<Value> {
        let reduced = self.reduce(reduction, x, axes)?;
        if keep { Ok(reduced) } else { self.squeeze(reduced, axes) }
    }
}
