//! Complex numbers and Fourier transforms, on pairs of real and imaginary parts.

use crate::{Binary, Builder, DType, Dim, Op, Tensor, Unary, Value};
use anyhow::{Result, ensure};

/// The real and the imaginary part of a tensor.
pub type Parts = [Value; 2];

/// A transform whose length is no power of two is a product with a dense matrix, of at most this size.
const MAX_DENSE: i64 = 4096;

impl Builder {
    /// Joins two parts, which broadcast against each other.
    pub fn complex(&self, parts: Parts) -> Result<Value> {
        let dtype = self.dtype(parts[0]);
        ensure!(matches!(dtype, DType::F32 | DType::F64), "there are no complex numbers of {dtype}");
        let shape = Self::broadcast_shapes(self.shape(parts[0]), self.shape(parts[1]))?;
        let [real, imaginary] = parts.map(|part| self.broadcast(part, shape.clone()));
        let joined = if dtype == DType::F32 { DType::C64 } else { DType::C128 };
        self.op(Op::Bitcast(joined), &[self.stack(&[real?, imaginary?], -1)?])
    }

    /// Takes a complex tensor apart.
    pub fn parts(&self, z: Value) -> Result<Parts> {
        Ok([self.unary(Unary::Real, z)?, self.unary(Unary::Imag, z)?])
    }

    /// Negates the imaginary part.
    pub fn conjugate(&self, [real, imaginary]: Parts) -> Result<Parts> {
        Ok([real, self.unary(Unary::Neg, imaginary)?])
    }

    /// The functions of a complex operand that LiteRT has no kernel for.
    pub(super) fn complex_unary(&self, function: Unary, z: Value) -> Result<Value> {
        let [x, y] = self.parts(z)?;
        match function {
            Unary::Neg => self.complex([self.unary(function, x)?, self.unary(function, y)?]),
            Unary::Square => self.mul(z, z),
            Unary::Exp => {
                let scaled = |wave| self.mul(self.unary(Unary::Exp, x)?, self.unary(wave, y)?);
                self.complex([scaled(Unary::Cos)?, scaled(Unary::Sin)?])
            }
            _ => self.op(Op::Unary(function), &[z]),
        }
    }

    /// The same for two operands.
    pub(super) fn complex_binary(&self, function: Binary, [a, b]: [Value; 2]) -> Result<Value> {
        let ([a_real, a_imaginary], [b_real, b_imaginary]) = (self.parts(a)?, self.parts(b)?);
        match function {
            Binary::Add | Binary::Sub => self.complex([
                self.binary(function, a_real, b_real)?,
                self.binary(function, a_imaginary, b_imaginary)?,
            ]),
            Binary::Div => {
                let norm = self.add(self.mul(b_real, b_real)?, self.mul(b_imaginary, b_imaginary)?)?;
                let inverse = self.conjugate([self.div(b_real, norm)?, self.div(b_imaginary, norm)?])?;
                self.mul(a, self.complex(inverse)?)
            }
            _ => self.op(Op::Binary(function), &[a, b]),
        }
    }

    /// The non-negative frequencies of a real last axis, of any static length.
    pub fn half_spectrum(&self, x: Value) -> Result<Parts> {
        let length = self.static_size(x, -1)?;
        if length > 1 && length.count_ones() == 1 {
            return self.parts(self.op(Op::Rfft, &[x])?);
        }
        ensure!(
            (1..=MAX_DENSE).contains(&length),
            "a Fourier transform's length must be a power of two, or from 1 to {MAX_DENSE}"
        );
        let bins = length / 2 + 1;
        let angles = (0..length * bins)
            .map(|at| -std::f64::consts::TAU * (at / bins * (at % bins) % length) as f64 / length as f64);
        let part = |wave: fn(f64) -> f64| {
            let shape = vec![length as usize, bins as usize];
            self.matmul(x, self.constant(Tensor::from_floats(self.dtype(x), shape, angles.clone().map(wave))))
        };
        Ok([part(f64::cos)?, part(f64::sin)?])
    }

    /// Completes half a spectrum with the negative frequencies, which mirror the positive ones.
    fn mirrored(&self, half: Parts, length: i64) -> Result<Parts> {
        let image = self.conjugate(half)?;
        let part = |index: usize| {
            let mirrored = self.narrow(image[index], -1, Dim::ONE, Dim::Known((length - 1) / 2))?;
            self.concat(&[half[index], self.reverse(mirrored, -1)?], -1)
        };
        Ok([part(0)?, part(1)?])
    }

    /// All the frequencies of a real last axis.
    pub fn spectrum(&self, x: Value) -> Result<Parts> {
        self.mirrored(self.half_spectrum(x)?, self.static_size(x, -1)?)
    }

    /// The Fourier transform of a complex last axis.
    pub fn fourier(&self, [real, imaginary]: Parts) -> Result<Parts> {
        let (a, b) = (self.spectrum(real)?, self.spectrum(imaginary)?);
        Ok([self.sub(a[0], b[1])?, self.add(a[1], b[0])?])
    }

    /// Undoes [`Builder::fourier`].
    pub fn inverse_fourier(&self, z: Parts) -> Result<Parts> {
        let length = self.static_size(z[0], -1)? as f64;
        let [real, imaginary] = self.fourier(self.conjugate(z)?)?;
        Ok([self.div(real, length)?, self.div(imaginary, -length)?])
    }

    /// Undoes [`Builder::half_spectrum`]. Frequencies are dropped or added to suit the length.
    pub fn real_signal(&self, half: Parts, length: i64) -> Result<Value> {
        ensure!(length > 0, "the length must be positive");
        let [real, imaginary] = half.map(|part| self.fit(part, -1, Dim::Known(length / 2 + 1)));
        Ok(self.inverse_fourier(self.mirrored([real?, imaginary?], length)?)?[0])
    }
}
