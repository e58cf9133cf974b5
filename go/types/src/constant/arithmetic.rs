//! Operators on constants. The checker has made sure that each is defined on its operands.

use std::cmp::Ordering;

use dashu_int::IBig;
use dashu_int::ops::{BitTest, UnsignedAbs};
use gust_syntax::BinaryOp;

use super::{Constant, Real};

impl Constant {
    /// `self op other` for an arithmetic or logical operator. Two integers divide without remainder.
    /// `None` if the operator is not defined on them, or on division by zero.
    pub(crate) fn apply(self, op: BinaryOp, other: Self) -> Option<Self> {
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) && other.is_zero() {
            return None;
        }
        match (self, other) {
            (Self::Int(x), Self::Int(y)) if let Some(result) = on_words(op, x, y) => Some(Self::Int(result)),
            (Self::Bool(x), Self::Bool(y)) => {
                Some(Self::Bool(if op == BinaryOp::OrOr { x || y } else { x && y }))
            }

            (Self::String(x), Self::String(y)) => Some(Self::String(super::concatenate(x, y))),
            (Self::Complex(_), _) | (_, Self::Complex(_)) => on_complex(op, self.parts()?, other.parts()?),
            (Self::Float(_), _) | (_, Self::Float(_)) => {
                on_reals(op, &self.to_real()?, &other.to_real()?).map(Self::from_real)
            }
            _ => on_integers(op, self.as_big()?, other.as_big()?).map(Self::from_big),
        }
    }

    /// `self << count` or `self >> count`, for an integer.
    pub(crate) fn shift(self, op: BinaryOp, count: usize) -> Option<Self> {
        let value = self.as_big()?;
        Some(Self::from_big(if op == BinaryOp::Shl { value << count } else { value >> count }))
    }

    /// `-self`.
    pub(crate) fn negate(self) -> Option<Self> {
        Self::Int(0).apply(BinaryOp::Sub, self)
    }

    /// `^self`, for an unsigned type of `bits` bits or else a signed one.
    pub(crate) fn complement(self, bits: Option<u64>) -> Option<Self> {
        let all = bits.map_or(Self::Int(-1), |bits| Self::from_big((IBig::ONE << bits as usize) - 1));
        self.to_integer()?.apply(BinaryOp::Xor, all)
    }

    /// How two constants of one kind compare; `None` if they are unequal and unordered.
    pub(crate) fn order(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(x), Self::Int(y)) => Some(x.cmp(&y)),
            (Self::String(x), Self::String(y)) => Some(x.cmp(y)),
            (Self::Bool(x), Self::Bool(y)) => (x == y).then_some(Ordering::Equal),
            _ => {
                let (x, y) = (self.parts()?, other.parts()?);
                x.1.compare(&y.1).is_eq().then(|| x.0.compare(&y.0))
            }
        }
    }

    /// `self op other` for a comparison.
    pub(crate) fn compare(self, op: BinaryOp, other: Self) -> bool {
        self.order(other).map_or(op == BinaryOp::Ne, |order| match op {
            BinaryOp::Eq => order.is_eq(),
            BinaryOp::Lt => order.is_lt(),
            BinaryOp::Le => order.is_le(),
            BinaryOp::Gt => order.is_gt(),
            BinaryOp::Ge => order.is_ge(),
            _ => order.is_ne(),
        })
    }

    pub(crate) fn is_negative(self) -> bool {
        self.order(Self::Int(0)) == Some(Ordering::Less)
    }

    /// Whether it is beyond what an untyped constant may be: 512 bits, or a 32-bit binary exponent.
    pub(crate) fn overflows(self) -> bool {
        match self {
            Self::BigInt(value) => value.unsigned_abs().bit_len() > 512,
            Self::Float(value) => value.overflows(),
            Self::Complex((real, imaginary)) => real.overflows() || imaginary.overflows(),
            _ => false,
        }
    }
}

/// `None` also where the result needs more than a word.
fn on_words(op: BinaryOp, x: i64, y: i64) -> Option<i64> {
    match op {
        BinaryOp::Add => x.checked_add(y),
        BinaryOp::Sub => x.checked_sub(y),
        BinaryOp::Mul => x.checked_mul(y),
        BinaryOp::Div => x.checked_div(y),
        BinaryOp::And => Some(x & y),
        BinaryOp::Or => Some(x | y),
        _ => None,
    }
}

fn on_integers(op: BinaryOp, x: IBig, y: IBig) -> Option<IBig> {
    Some(match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::Div => x / y,
        BinaryOp::Rem => x % y,
        BinaryOp::And => x & y,
        BinaryOp::AndNot => x & !y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        _ => return None,
    })
}

fn on_reals(op: BinaryOp, x: &Real, y: &Real) -> Option<Real> {
    match op {
        BinaryOp::Add => Some(x + y),
        BinaryOp::Sub => Some(x - y),
        BinaryOp::Mul => Some(x * y),
        BinaryOp::Div if !y.is_zero() => Some(x / y),
        _ => None,
    }
}

fn on_complex(op: BinaryOp, (a, b): (Real, Real), (c, d): (Real, Real)) -> Option<Constant> {
    let (real, imaginary) = match op {
        BinaryOp::Mul => (&(&a * &c) - &(&b * &d), &(&b * &c) + &(&a * &d)),
        BinaryOp::Div => {
            let norm = &(&c * &c) + &(&d * &d);
            let (real, imaginary) = (&(&a * &c) + &(&b * &d), &(&b * &c) - &(&a * &d));
            (on_reals(op, &real, &norm)?, on_reals(op, &imaginary, &norm)?)
        }
        _ => (on_reals(op, &a, &c)?, on_reals(op, &b, &d)?),
    };
    Some(Constant::from_parts(real, imaginary))
}
