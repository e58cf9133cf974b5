//! Elementwise ops. Floats are computed as `f64` and integers as `i128`, then narrowed; the arithmetic
//! that weights go through has a direct `f32` path.

use super::strided::{Nest, broadcast, broadcast_strides};
use crate::{Binary, DType, Grid, Tensor, Unary};
use anyhow::{Context, Result, ensure};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

pub fn unary(function: Unary, x: &Tensor, dtype: DType) -> Tensor {
    let shape = x.shape.clone();
    if x.dtype.is_complex() {
        let part = |(real, imaginary): (f64, f64)| match function {
            Unary::Real => real,
            Unary::Imag => imaginary,
            _ => real.hypot(imaginary),
        };
        Tensor::from_floats(dtype, shape, complexes(x).into_iter().map(part))
    } else if dtype == DType::F32 {
        Tensor::from_floats(dtype, shape, x.f32s().iter().map(|&x| real_unary(function, x.into())))
    } else if dtype.is_float() {
        Tensor::from_floats(dtype, shape, x.floats().into_iter().map(|x| real_unary(function, x)))
    } else {
        let apply = |x: i128| match function {
            Unary::Abs => x.abs(),
            Unary::Neg => -x,
            Unary::Square => x.wrapping_mul(x),
            Unary::Relu => x.max(0),
            _ => real_unary(function, x as f64) as i128,
        };
        Tensor::from_ints(dtype, shape, x.ints().into_iter().map(apply))
    }
}

fn real_unary(function: Unary, x: f64) -> f64 {
    match function {
        Unary::Abs | Unary::ComplexAbs => x.abs(),
        Unary::Neg => -x,
        Unary::Sign if x == 0.0 => 0.0,
        Unary::Sign => x.signum(),
        Unary::Square => x * x,
        Unary::Exp => x.exp(),
        Unary::Log => x.ln(),
        Unary::Sqrt => x.sqrt(),
        Unary::Rsqrt => x.sqrt().recip(),
        Unary::Sin => x.sin(),
        Unary::Cos => x.cos(),
        Unary::Tanh => x.tanh(),
        Unary::Sigmoid => (1.0 + (-x).exp()).recip(),
        Unary::Erf => libm::erf(x),
        Unary::Erfc => libm::erfc(x),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Round => x.round_ties_even(),
        Unary::Not => f64::from(x == 0.0),
        Unary::Relu => x.max(0.0),
        Unary::Relu6 => x.clamp(0.0, 6.0),
        Unary::Elu if x < 0.0 => x.exp_m1(),
        Unary::Elu | Unary::Real => x,
        Unary::Imag => 0.0,
        Unary::HardSwish => x * (x + 3.0).clamp(0.0, 6.0) / 6.0,
        Unary::Gelu => 0.5 * x * libm::erfc(-x * FRAC_1_SQRT_2),
        Unary::GeluTanh => 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).tanh()),
    }
}

pub fn binary(function: Binary, a: &Tensor, b: &Tensor, dtype: DType, shape: Vec<usize>) -> Result<Tensor> {
    match (function, a.dtype) {
        (Binary::Add, DType::F32) => return Ok(zip_f32(a, b, shape, |a, b| a + b)),
        (Binary::Sub, DType::F32) => return Ok(zip_f32(a, b, shape, |a, b| a - b)),
        (Binary::Mul, DType::F32) => return Ok(zip_f32(a, b, shape, |a, b| a * b)),
        (Binary::Div, DType::F32) => return Ok(zip_f32(a, b, shape, |a, b| a / b)),
        _ => {}
    }
    let (a, b) = (broadcast(a, &shape), broadcast(b, &shape));
    if a.dtype.is_complex() {
        ensure!(function == Binary::Mul, "{function:?} cannot be evaluated on complex numbers");
        let products = complexes(&a)
            .into_iter()
            .zip(complexes(&b))
            .map(|(a, b)| (a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0));
        return Ok(from_complexes(dtype, shape, products));
    }
    if a.dtype.is_float() {
        let results = a.floats().into_iter().zip(b.floats()).map(|(a, b)| real_binary(function, a, b));
        return Ok(Tensor::from_floats(dtype, shape, results));
    }
    let results: Option<Vec<_>> =
        a.ints().into_iter().zip(b.ints()).map(|(a, b)| integer_binary(function, a, b)).collect();
    Ok(Tensor::from_ints(
        dtype,
        shape,
        results.context("an integer division by zero, or a negative power")?.into_iter(),
    ))
}

fn zip_f32(a: &Tensor, b: &Tensor, shape: Vec<usize>, combine: impl Fn(f32, f32) -> f32) -> Tensor {
    let mut nest = Nest::new(
        &shape,
        [&broadcast_strides(&a.shape, shape.len()), &broadcast_strides(&b.shape, shape.len())],
    );
    let (length, steps) = nest.pop();
    let (a, b) = (a.f32s(), b.f32s());
    let mut out = Vec::with_capacity(shape.iter().product());
    nest.for_each(|[i, j]| {
        let (a, b) = (&a[i as usize..], &b[j as usize..]);
        match steps {
            [_, 0] => out.extend(a[..length].iter().map(|&a| combine(a, b[0]))),
            [0, _] => out.extend(b[..length].iter().map(|&b| combine(a[0], b))),
            _ => out.extend(a[..length].iter().zip(b).map(|(&a, &b)| combine(a, b))),
        }
    });
    Tensor::from_vec(DType::F32, shape, out)
}

fn real_binary(function: Binary, a: f64, b: f64) -> f64 {
    match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul => a * b,
        Binary::Div => a / b,
        Binary::FloorDiv => (a / b).floor(),
        Binary::FloorMod if a % b != 0.0 && (a < 0.0) != (b < 0.0) => a % b + b,
        Binary::FloorMod => a % b,
        Binary::Pow => a.powf(b),
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::SquaredDifference => (a - b) * (a - b),
        Binary::Atan2 => a.atan2(b),
        Binary::PRelu if a < 0.0 => a * b,
        Binary::PRelu => a,
        Binary::Equal => f64::from(a == b),
        Binary::NotEqual => f64::from(a != b),
        Binary::Less => f64::from(a < b),
        Binary::LessEqual => f64::from(a <= b),
        _ => unreachable!("{function:?} does not accept floats"),
    }
}

fn integer_binary(function: Binary, a: i128, b: i128) -> Option<i128> {
    let floor_mod =
        || a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest });
    Some(match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::PRelu if a >= 0 => a,
        Binary::Mul | Binary::PRelu => a.wrapping_mul(b),
        Binary::Div => a.checked_div(b)?,
        Binary::FloorDiv => (a - floor_mod()?) / b,
        Binary::FloorMod => floor_mod()?,
        Binary::Pow => a.wrapping_pow(b.try_into().ok()?),
        Binary::Max => a.max(b),
        Binary::Min => a.min(b),
        Binary::SquaredDifference => (a - b).wrapping_mul(a - b),
        Binary::Equal => (a == b).into(),
        Binary::NotEqual => (a != b).into(),
        Binary::Less => (a < b).into(),
        Binary::LessEqual => (a <= b).into(),
        Binary::And | Binary::BitAnd => a & b,
        Binary::Or | Binary::BitOr => a | b,
        Binary::BitXor => a ^ b,
        Binary::ShiftLeft => a << b.clamp(0, 64),
        Binary::ShiftRight => a >> b.clamp(0, 64),
        Binary::Atan2 => unreachable!("Atan2 does not accept integers"),
    })
}

pub fn cast(x: &Tensor, dtype: DType) -> Tensor {
    let shape = x.shape.clone();
    match x.dtype {
        DType::C64 | DType::C128 if dtype.is_complex() => {
            from_complexes(dtype, shape, complexes(x).into_iter())
        }
        DType::F32 => Tensor::from_floats(dtype, shape, x.f32s().iter().map(|&x| x.into())),
        source if source.range().is_some() => Tensor::from_ints(dtype, shape, x.ints().into_iter()),
        _ => Tensor::from_floats(dtype, shape, x.floats().into_iter()),
    }
}

pub fn fake_quant(x: &Tensor, grid: Grid) -> Tensor {
    let scale = grid.scale.get();
    let round =
        |&x: &f32| f64::from((x / scale).round_ties_even().clamp(grid.low as f32, grid.high as f32) * scale);
    Tensor::from_floats(x.dtype, x.shape.clone(), x.f32s().iter().map(round))
}

fn part_type(complex: DType) -> DType {
    if complex == DType::C64 { DType::F32 } else { DType::F64 }
}

fn complexes(x: &Tensor) -> Vec<(f64, f64)> {
    let parts = Tensor::from_vec(part_type(x.dtype), Vec::new(), x.bytes().to_vec()).floats();
    parts.chunks(2).map(|pair| (pair[0], pair[1])).collect()
}

pub fn from_complexes(dtype: DType, shape: Vec<usize>, values: impl Iterator<Item = (f64, f64)>) -> Tensor {
    let parts = Tensor::from_floats(part_type(dtype), Vec::new(), values.flat_map(<[f64; 2]>::from));
    Tensor::from_vec(dtype, shape, parts.bytes().to_vec())
}
