//! Constants as error messages show them: short, and not always exact.

use std::fmt::{self, Display, Formatter};

use gust_syntax::literal::quote;

use super::{Constant, Real};

/// Longer strings are cut off.
const MAX_STRING_CHARS: usize = 72;

impl Display for Constant {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(value) => value.fmt(out),
            Self::Int(value) => value.fmt(out),
            Self::BigInt(value) => value.fmt(out),
            Self::Float(value) => value.fmt(out),
            Self::Complex((real, imaginary)) => write!(out, "({real} + {imaginary}i)"),
            Self::String(bytes) => match quote(&bytes[..bytes.len().min(4 * MAX_STRING_CHARS)]) {
                text if text.chars().count() > MAX_STRING_CHARS => {
                    write!(out, "{text:.*}...", MAX_STRING_CHARS - 3)
                }
                text => out.write_str(&text),
            },
        }
    }
}

/// As `%.6g`, with more digits where that would make a fraction look like an integer.
impl Display for Real {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        // Values outside the range of `f64` are first scaled into it.
        let tens =
            if self.exponent().abs() < 1000 { 0 } else { (self.exponent() as f64 * 2_f64.log10()) as i64 };
        let value = (self / &Self::power(10, tens)).to_f64();
        let rounded: f64 = format!("{value:.5e}").parse().map_err(|_| fmt::Error)?;
        let shown = if tens == 0 && rounded.fract() == 0.0 && value.fract() != 0.0 { value } else { rounded };
        let scientific = format!("{shown:e}");
        let (digits, exponent) = scientific.split_once('e').ok_or(fmt::Error)?;
        match exponent.parse::<i64>().map_err(|_| fmt::Error)? + tens {
            -4..6 => write!(out, "{shown}"),
            exponent => write!(out, "{digits}e{exponent:+03}"),
        }
    }
}
