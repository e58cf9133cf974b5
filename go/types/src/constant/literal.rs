//! The values of literals that the scanner has accepted.

use std::borrow::Cow;

use dashu_int::IBig;
use gust_syntax::{LitKind, literal};

use super::{Constant, Real};

impl Constant {
    /// The value of a literal; `None` if its exponent is out of range.
    pub(crate) fn from_literal(kind: LitKind, text: &'static str) -> Option<Self> {
        match kind {
            LitKind::String => Some(Self::String(match literal::string_value(text) {
                Cow::Borrowed(bytes) => bytes,
                Cow::Owned(bytes) => bytes.leak(),
            })),
            LitKind::Rune => Some(Self::Int(literal::rune_value(text).into())),
            LitKind::Int => {
                let (radix, digits) = match split_radix(text) {
                    (10, digits) if digits.starts_with('0') => (8, digits),
                    split => split,
                };
                let small = i64::from_str_radix(digits, radix).map(Self::Int).ok();
                small.or_else(|| integer(digits, radix).map(Self::from_big))
            }
            LitKind::Float => real(text).map(Self::from_real),
            LitKind::Imaginary => Some(Self::from_parts(Real::ZERO, real(&text[..text.len() - 1])?)),
        }
    }
}

fn split_radix(text: &str) -> (u32, &str) {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'o' | b'O', ..] => (8, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    }
}

fn integer(digits: &str, radix: u32) -> Option<IBig> {
    IBig::from_str_radix(&digits.replace(['_', '.'], ""), radix).ok()
}

fn real(text: &str) -> Option<Real> {
    let (radix, text) = split_radix(text);
    let markers = if radix == 16 { ['p', 'P'] } else { ['e', 'E'] };
    let (digits, exponent) = text.split_once(markers).unwrap_or((text, "0"));
    let mantissa = Real::from(integer(digits, radix)?);
    if mantissa.is_zero() {
        return Some(mantissa);
    }
    let exponent = i64::from(exponent.replace('_', "").parse::<i32>().ok()?);
    let fraction =
        digits.split_once('.').map_or(0, |(_, after)| after.bytes().filter(|&b| b != b'_').count());
    let (base, per_digit) = if radix == 16 { (2, 4) } else { (10, 1) };
    Some(&mantissa * &Real::power(base, exponent - per_digit * fraction as i64))
        .filter(|value| !value.overflows())
}
