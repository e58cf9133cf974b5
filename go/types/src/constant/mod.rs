//! Exact constant values.
//!
//! A value is `Copy`: the few that do not fit in a word are stored for the life of the process.

mod arithmetic;
mod display;
mod literal;
mod real;
mod text;

use dashu_int::IBig;

pub use real::Real;
pub(crate) use text::concatenate;

use crate::ty::Class;
use crate::{Basic, TypeId};

/// The value of a constant expression. A typed constant has the variant of its type, and is rounded to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Bool(bool),
    String(&'static [u8]),
    Int(i64),
    /// An integer that does not fit in `i64`.
    BigInt(&'static IBig),
    Float(&'static Real),
    Complex(&'static (Real, Real)),
}

/// Why a type has no value for a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misfit {
    /// The two are of different kinds.
    Kind,
    Truncated,
    Overflow,
}

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

impl Constant {
    pub(crate) fn from_big(value: IBig) -> Self {
        i64::try_from(&value).map_or_else(|_| Self::BigInt(leak(value)), Self::Int)
    }

    pub(crate) fn from_real(value: Real) -> Self {
        Self::Float(leak(value))
    }

    pub(crate) fn from_parts(real: Real, imaginary: Real) -> Self {
        Self::Complex(leak((real, imaginary)))
    }

    /// The value of a boolean.
    pub fn as_bool(self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(value) } else { None }
    }

    /// The bytes of a string.
    pub fn as_bytes(self) -> Option<&'static [u8]> {
        if let Self::String(bytes) = self { Some(bytes) } else { None }
    }

    /// The value of a number that is an integer in the range of `i64`.
    pub fn as_i64(self) -> Option<i64> {
        if let Self::Int(value) = self.to_integer()? { Some(value) } else { None }
    }

    /// The value of a number that is an integer in the range of `u64`.
    pub fn as_u64(self) -> Option<u64> {
        match self.to_integer()? {
            Self::Int(value) => value.try_into().ok(),
            other => other.as_big()?.try_into().ok(),
        }
    }

    /// The two's complement bits of a number that is an integer in the range of `i64` or `u64`.
    pub fn as_bits(self) -> Option<u64> {
        self.as_i64().map(i64::cast_unsigned).or_else(|| self.as_u64())
    }

    /// The nearest `f64` to a number's real part.
    pub fn as_f64(self) -> Option<f64> {
        Some(self.parts()?.0.to_f64())
    }

    /// The nearest `f64`s to a number's real and imaginary parts.
    pub fn as_complex(self) -> Option<(f64, f64)> {
        self.parts().map(|(real, imaginary)| (real.to_f64(), imaginary.to_f64()))
    }

    /// Whether it is the zero value of its type.
    pub fn is_zero(self) -> bool {
        match self {
            Self::Bool(value) => !value,
            Self::String(bytes) => bytes.is_empty(),
            Self::Int(value) => value == 0,
            Self::BigInt(_) => false,
            Self::Float(value) => value.is_zero(),
            Self::Complex((real, imaginary)) => real.is_zero() && imaginary.is_zero(),
        }
    }

    /// The constant as a value of the basic type `ty`, rounded if need be; `None` if it has no such value.
    pub fn convert(self, ty: TypeId) -> Option<Self> {
        self.represent(ty.basic()?).ok()
    }

    pub(crate) fn is_numeric(self) -> bool {
        !matches!(self, Self::Bool(_) | Self::String(_))
    }

    pub(crate) fn as_big(self) -> Option<IBig> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::BigInt(value) => Some(value.clone()),
            _ => None,
        }
    }

    /// The real and imaginary parts of a number.
    pub(crate) fn parts(self) -> Option<(Real, Real)> {
        match self {
            Self::Float(value) => Some((value.clone(), Real::ZERO)),
            Self::Complex(parts) => Some(parts.clone()),
            _ => Some((Real::from(self.as_big()?), Real::ZERO)),
        }
    }

    /// The value of a number that has no imaginary part.
    pub(crate) fn to_real(self) -> Option<Real> {
        self.parts().filter(|(_, imaginary)| imaginary.is_zero()).map(|(real, _)| real)
    }

    /// The same number as an integer, if it is one.
    #[inline]
    pub(crate) fn to_integer(self) -> Option<Self> {
        match self {
            Self::Int(_) | Self::BigInt(_) => Some(self),
            _ => self.to_real()?.to_integer().map(Self::from_big),
        }
    }

    /// The same value in the first variant that has it, so that equal numbers are `==`.
    pub(crate) fn simplest(self) -> Self {
        self.to_integer().or_else(|| self.to_real().map(Self::from_real)).unwrap_or(self)
    }

    /// The value of `basic` that stands for this constant.
    #[inline]
    pub(crate) fn represent(self, basic: Basic) -> Result<Self, Misfit> {
        let class = basic.class();
        match self {
            Self::Int(value) if class.intersects(Class::INTEGER) => {
                if fits(value.into(), basic) {
                    Ok(self)
                } else {
                    Err(Misfit::Overflow)
                }
            }
            Self::Bool(_) if class == Class::BOOLEAN => Ok(self),
            Self::String(_) if class == Class::STRING => Ok(self),
            _ if self.is_numeric() && class.intersects(Class::NUMERIC) => self.represent_number(basic),
            _ => Err(Misfit::Kind),
        }
    }

    fn represent_number(self, basic: Basic) -> Result<Self, Misfit> {
        let round = |value: Real| match basic {
            Basic::Float32 | Basic::Complex64 => {
                Real::from_f64(value.to_f32().into()).ok_or(Misfit::Overflow)
            }
            Basic::Float64 | Basic::Complex128 => Real::from_f64(value.to_f64()).ok_or(Misfit::Overflow),
            _ => Ok(value),
        };
        if basic.class() == Class::FLOAT {
            return round(self.to_real().ok_or(Misfit::Overflow)?).map(Self::from_real);
        }
        if basic.class() == Class::COMPLEX {
            let (real, imaginary) = self.parts().ok_or(Misfit::Kind)?;
            return Ok(Self::from_parts(round(real)?, round(imaginary)?));
        }
        let integer = self.to_integer().ok_or(Misfit::Truncated)?;
        let value = integer.as_big().and_then(|value| i128::try_from(value).ok()).unwrap_or(i128::MAX);
        if fits(value, basic) { Ok(integer) } else { Err(Misfit::Overflow) }
    }
}

/// Whether the integer type `basic` has `value`.
#[inline]
fn fits(value: i128, basic: Basic) -> bool {
    let bits = basic.size() * 8;
    match basic {
        Basic::UntypedInt | Basic::UntypedRune => true,
        _ if basic.class() == Class::UNSIGNED => value >> bits == 0,
        _ => matches!(value >> (bits - 1), 0 | -1),
    }
}
