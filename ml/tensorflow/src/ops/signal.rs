//! Complex numbers and Fourier transforms.

use super::Table;
use super::Translation::One;
use crate::call::Call;
use anyhow::{Result, bail};
use gust_ml_graph::compose::Parts;
use gust_ml_graph::{Binary, Op, Value};

pub(super) const OPS: Table = &[
    ("Angle", One(|n| parts(n).and_then(|[real, imaginary]| n.b.binary(Binary::Atan2, imaginary, real)))),
    ("Complex", One(|n| n.b.complex([n.x()?, n.input(1)?]))),
    ("Conj", One(|n| n.b.complex(n.b.conjugate(parts(n)?)?))),
    ("FFT", One(|n| n.b.complex(n.b.fourier(parts(n)?)?))),
    ("FFT2D", One(|n| n.b.complex(over_two_axes(n, parts(n)?, |z| n.b.fourier(z))?))),
    ("IFFT", One(|n| n.b.complex(n.b.inverse_fourier(parts(n)?)?))),
    ("IFFT2D", One(|n| n.b.complex(over_two_axes(n, parts(n)?, |z| n.b.inverse_fourier(z))?))),
    ("IRFFT", One(|n| n.b.real_signal(parts(n)?, n.b.number(n.input(1)?, "length")? as i64))),
    ("RFFT", One(|n| real_fourier(n, n.x()?, n.b.number(n.input(1)?, "length")? as i64))),
    ("RFFT2D", One(real_fourier_2d)),
];

fn parts(n: &Call) -> Result<Parts> {
    n.b.parts(n.x()?)
}

/// Applies a transform of the last axis to the one before it.
fn over_rows(n: &Call, z: Parts, transform: impl Fn(Parts) -> Result<Parts>) -> Result<Parts> {
    let exchanged =
        |z: Parts| -> Result<Parts> { Ok([n.b.move_axis(z[0], -1, -2)?, n.b.move_axis(z[1], -1, -2)?]) };
    exchanged(transform(exchanged(z)?)?)
}

fn over_two_axes(n: &Call, z: Parts, transform: impl Fn(Parts) -> Result<Parts>) -> Result<Parts> {
    over_rows(n, transform(z)?, transform)
}

fn real_fourier(n: &Call, x: Value, length: i64) -> Result<Value> {
    let x = n.b.fit(x, -1, length.into())?;
    // The op gives complex numbers already, where it takes the length.
    n.b.op(Op::Rfft, &[x]).or_else(|_| n.b.complex(n.b.half_spectrum(x)?))
}

fn real_fourier_2d(n: &Call) -> Result<Value> {
    let b = n.b;
    let [rows, columns] = b.ints(n.input(1)?, "lengths")?[..] else { bail!("there must be two lengths") };
    let halves = b.parts(real_fourier(n, b.fit(n.x()?, -2, rows.into())?, columns)?)?;
    b.complex(over_rows(n, halves, |z| b.fourier(z))?)
}
