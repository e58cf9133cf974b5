//! Real constants: fractions while those are small, and then floating point with a 512-bit mantissa.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Sub};

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

/// A fraction whose numerator or denominator has this many bits is rounded.
const EXACT_BITS: i64 = 4096;
const MANTISSA_BITS: i64 = 512;
/// Larger binary exponents overflow, and smaller ones give zero.
const MAX_EXPONENT: i64 = i32::MAX as i64;

/// `ratio × 2^shift`. `shift` is 0 unless the value is too large or small to be kept as a fraction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Real {
    ratio: RBig,
    shift: i64,
}

fn bits(value: &IBig) -> i64 {
    value.unsigned_abs().bit_len() as i64
}

fn scale(ratio: &RBig, shift: i64) -> RBig {
    let factor = RBig::from(UBig::ONE << shift.unsigned_abs() as usize);
    if shift < 0 { ratio / factor } else { ratio * factor }
}

impl Real {
    pub(crate) const ZERO: Self = Self { ratio: RBig::ZERO, shift: 0 };

    pub(crate) fn new(ratio: RBig, shift: i64) -> Self {
        let (above, below) = (bits(ratio.numerator()), ratio.denominator().bit_len() as i64);
        if ratio.is_zero() || above - below + shift < -MAX_EXPONENT {
            return Self::ZERO;
        }
        if above + shift.max(0) < EXACT_BITS && below - shift.min(0) < EXACT_BITS {
            return Self { ratio: if shift == 0 { ratio } else { scale(&ratio, shift) }, shift: 0 };
        }
        let excess = above - below - MANTISSA_BITS;
        let mantissa = scale(&ratio, -excess).round();
        let zeros = mantissa.trailing_zeros().unwrap_or(0);
        let (ratio, shift) = (RBig::from(mantissa >> zeros), shift + excess + zeros as i64);
        if shift.abs() < EXACT_BITS - 2 * MANTISSA_BITS {
            Self::new(ratio, shift)
        } else {
            Self { ratio, shift }
        }
    }

    /// `None` for an infinity.
    pub(crate) fn from_f64(value: f64) -> Option<Self> {
        RBig::try_from(value).ok().map(|ratio| Self { ratio, shift: 0 })
    }

    /// `base` to the power `exponent`.
    pub(crate) fn power(base: u32, exponent: i64) -> Self {
        let one = || Self::from(IBig::ONE);
        let base = Self::from(IBig::from(base));
        let magnitude = exponent.unsigned_abs();
        let power = (0..u64::BITS - magnitude.leading_zeros()).rev().fold(one(), |power, bit| {
            let square = &power * &power;
            if magnitude >> bit & 1 == 1 { &square * &base } else { square }
        });
        if exponent < 0 { &one() / &power } else { power }
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.ratio.is_zero()
    }

    /// About the binary logarithm of the magnitude.
    pub(crate) fn exponent(&self) -> i64 {
        bits(self.ratio.numerator()) - self.ratio.denominator().bit_len() as i64 + self.shift
    }

    pub(crate) fn overflows(&self) -> bool {
        self.exponent() > MAX_EXPONENT
    }

    /// The same value, or if that is far outside the range of `f64`, another that is as well.
    fn clamped(&self) -> RBig {
        scale(&self.ratio, self.shift.clamp(-2 * EXACT_BITS, 2 * EXACT_BITS))
    }

    pub(crate) fn to_f64(&self) -> f64 {
        self.clamped().to_f64().value() + 0.0
    }

    pub(crate) fn to_f32(&self) -> f32 {
        self.clamped().to_f32().value() + 0.0
    }

    /// The value, if it is an integer that is small enough to be written out.
    pub(crate) fn to_integer(&self) -> Option<IBig> {
        (self.shift == 0 && self.ratio.is_int()).then(|| self.ratio.numerator().clone())
    }

    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        (self - other).ratio.cmp(&RBig::ZERO)
    }
}

impl From<IBig> for Real {
    fn from(value: IBig) -> Self {
        Self::new(value.into(), 0)
    }
}

impl Neg for &Real {
    type Output = Real;

    fn neg(self) -> Real {
        Real { ratio: -&self.ratio, shift: self.shift }
    }
}

impl Add for &Real {
    type Output = Real;

    fn add(self, other: Self) -> Real {
        let gap = self.exponent() - other.exponent();
        if other.is_zero() || !self.is_zero() && gap > 2 * EXACT_BITS {
            self.clone()
        } else if self.is_zero() || gap < -2 * EXACT_BITS {
            other.clone()
        } else {
            Real::new(&self.ratio + scale(&other.ratio, other.shift - self.shift), self.shift)
        }
    }
}

impl Sub for &Real {
    type Output = Real;

    fn sub(self, other: Self) -> Real {
        self + &-other
    }
}

impl Mul for &Real {
    type Output = Real;

    fn mul(self, other: Self) -> Real {
        Real::new(&self.ratio * &other.ratio, self.shift + other.shift)
    }
}

impl Div for &Real {
    type Output = Real;

    fn div(self, other: Self) -> Real {
        Real::new(&self.ratio / &other.ratio, self.shift - other.shift)
    }
}
