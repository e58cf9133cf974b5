//! Arithmetic on constants, for the guards and results of rules.

use gust_object::{Sym, SymKind};
use gust_ssa::{Bounds, Ty};

/// The width of an integer type.
#[inline]
pub fn bits(ty: Ty) -> i64 {
    ty.bits().into()
}

/// The number of the sign bit.
#[inline]
pub fn top_bit(ty: Ty) -> i64 {
    bits(ty) - 1
}

#[inline]
pub fn min_signed(ty: Ty) -> i64 {
    -1 << top_bit(ty)
}

/// The bits of a shift count that matter.
#[inline]
pub fn count_mask(ty: Ty) -> i64 {
    top_bit(ty).max(31)
}

/// Whether a shift by `count` keeps some of the value.
#[inline]
pub fn is_count(ty: Ty, count: i64) -> bool {
    (0..bits(ty)).contains(&count)
}

/// The exponent, if `value` is a power of two when read as unsigned.
#[inline]
pub fn log2(ty: Ty, value: i64) -> Option<i64> {
    ty.unsigned(value).is_power_of_two().then(|| value.trailing_zeros().into())
}

/// Whether an offset from a symbol leaves room for the symbol's address in a relocation.
#[inline]
pub fn is_near(offset: i64) -> bool {
    offset.unsigned_abs() < 1 << 28
}

/// Whether a bounds check of this kind passes for every value up to `greatest`.
pub fn is_within(kind: i64, greatest: u64, limit: i64) -> bool {
    if Bounds::unpack(kind).is_strict() { greatest < limit as u64 } else { greatest <= limit as u64 }
}

/// The integer at `offset` of a string constant.
pub fn constant_bytes(ty: Ty, sym: Sym, offset: i64) -> Option<i64> {
    let SymKind::Bytes(contents) = sym.kind() else { return None };
    let bytes = contents.as_bytes().get(usize::try_from(offset).ok()?..)?.get(..ty.size() as usize)?;
    (ty.is_integer() && ty != Ty::PTR)
        .then(|| bytes.iter().rfold(0, |word, &byte| word << 8 | i64::from(byte)))
}

/// The value of a float constant.
pub fn float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

/// The constant nearest to `value`, unless that is a NaN.
pub fn float_bits(ty: Ty, value: f64) -> Option<i64> {
    let bits = if ty == Ty::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 };
    (!value.is_nan()).then_some(bits)
}

/// The inverse of a power of two that is far from the ends of the type's range.
pub fn exact_inverse(ty: Ty, bits: i64) -> Option<i64> {
    let value = float(ty, bits);
    let is_exact = value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs());
    float_bits(ty, value.recip()).filter(|_| is_exact)
}

/// A fixed-point approximation of `1 / divisor`, from above.
///
/// With `factor * divisor = 2^k + excess`, the product with `x` is too large by `x * excess / 2^k`
/// parts in `divisor`. The quotient is right as long as that stays below one part.
#[derive(Clone, Copy)]
pub struct Reciprocal {
    /// The low 64 bits of the factor.
    pub factor: i64,
    pub shift: i64,
}

impl Reciprocal {
    /// For the upper half of a product with an unsigned dividend of `width` bits, if 64 bits are enough.
    pub fn unsigned(divisor: i64, width: u32) -> Option<Self> {
        let shift = ceil_log2(divisor).checked_sub(1)?;
        Self::if_exact(divisor, width, shift)
    }

    /// The 65-bit factor that always works; the caller halves the sum before shifting.
    pub fn long_unsigned(divisor: i64) -> Self {
        Self::scaled(divisor, 64 + ceil_log2(divisor), ceil_log2(divisor) - 1)
    }

    /// For the upper half of a signed product, if 63 bits are enough.
    pub fn signed(divisor: i64) -> Option<Self> {
        Self::if_exact(divisor, 63, ceil_log2(divisor) - 2)
    }

    /// The 64-bit factor that always works, which a signed product reads as negative.
    pub fn long_signed(divisor: i64) -> Self {
        Self::scaled(divisor, 63 + ceil_log2(divisor), ceil_log2(divisor) - 1)
    }

    /// For a whole 64-bit product with a signed dividend of up to 32 bits.
    pub fn narrow_signed(divisor: i64) -> Self {
        Self::scaled(divisor, 31 + ceil_log2(divisor), 31 + ceil_log2(divisor))
    }

    fn if_exact(divisor: i64, width: u32, shift: u32) -> Option<Self> {
        let excess = divisor as u128 - (1 << (64 + shift)) % divisor as u128;
        (excess << width <= 1 << (64 + shift)).then(|| Self::scaled(divisor, 64 + shift, shift))
    }

    fn scaled(divisor: i64, scale: u32, shift: u32) -> Self {
        Self { factor: ((1u128 << scale) / divisor as u128 + 1) as i64, shift: shift.into() }
    }
}

fn ceil_log2(value: i64) -> u32 {
    64 - (value - 1).leading_zeros()
}
