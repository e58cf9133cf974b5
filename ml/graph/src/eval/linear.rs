//! Matrix products and the Fourier transform.

use super::elementwise::{cast, from_complexes};
use super::strided::{Nest, broadcast_strides};
use crate::{DType, Tensor};

/// A matrix within a slice: the slice, and the steps between rows and between columns.
pub type Matrix<'a> = (&'a [f32], [usize; 2]);

/// Adds `a[m, k] · b[k, n]` to `out`, whose rows are `out_step` apart.
pub fn multiply_add(
    [m, k, n]: [usize; 3],
    (a, a_steps): Matrix,
    (b, b_steps): Matrix,
    out: &mut [f32],
    out_step: usize,
) {
    if m * k * n == 0 {
        return;
    }
    let last =
        |rows: usize, columns: usize, steps: [usize; 2]| (rows - 1) * steps[0] + (columns - 1) * steps[1];
    assert!(
        last(m, k, a_steps) < a.len()
            && last(k, n, b_steps) < b.len()
            && last(m, n, [out_step, 1]) < out.len()
            && out_step >= n
    );
    let [a_row, a_column, b_row, b_column] =
        [a_steps[0], a_steps[1], b_steps[0], b_steps[1]].map(|step| step as isize);
    // SAFETY: the assertion keeps every element inside its slice, and the rows of `out` apart.
    unsafe {
        matrixmultiply::sgemm(
            m,
            k,
            n,
            1.0,
            a.as_ptr(),
            a_row,
            a_column,
            b.as_ptr(),
            b_row,
            b_column,
            1.0,
            out.as_mut_ptr(),
            out_step as isize,
            1,
        );
    }
}

/// Wraps results computed as `f32` in a tensor of `dtype`.
pub fn narrowed(dtype: DType, shape: Vec<usize>, values: Vec<f32>) -> Tensor {
    let tensor = Tensor::from_vec(DType::F32, shape, values);
    if dtype == DType::F32 { tensor } else { cast(&tensor, dtype) }
}

pub fn matmul(a: &Tensor, b: &Tensor, transposed: [bool; 2], shape: Vec<usize>) -> Tensor {
    let rank = shape.len();
    let (m, n, k) =
        (shape[rank - 2], shape[rank - 1], a.shape[a.shape.len() - 1 - usize::from(transposed[0])]);
    let a_steps = if transposed[0] { [1, m] } else { [k, 1] };
    let b_steps = if transposed[1] { [1, k] } else { [n, 1] };
    let mut batches = Vec::new();
    let nest = Nest::new(
        &shape[..rank - 2],
        [&broadcast_strides(&a.shape, rank), &broadcast_strides(&b.shape, rank)],
    );
    nest.for_each(|offsets| batches.push(offsets.map(|offset| offset as usize)));
    let cells = batches.iter().flat_map(|&[i, j]| {
        (0..m * n).map(move |cell| (i + cell / n * a_steps[0], j + cell % n * b_steps[1]))
    });
    let terms =
        |(i, j): (usize, usize)| (0..k).map(move |step| (i + step * a_steps[1], j + step * b_steps[0]));
    let dtype = a.dtype;
    if dtype == DType::F64 {
        let (a, b) = (a.floats(), b.floats());
        return Tensor::from_floats(
            dtype,
            shape,
            cells.map(|cell| terms(cell).map(|(i, j)| a[i] * b[j]).sum()),
        );
    }
    if dtype.is_integer() {
        let (a, b) = (a.ints(), b.ints());
        let dot = |cell| terms(cell).fold(0i128, |sum, (i, j)| sum.wrapping_add(a[i].wrapping_mul(b[j])));
        return Tensor::from_ints(dtype, shape, cells.map(dot));
    }
    let (a, b) = (a.f32s(), b.f32s());
    let mut out = vec![0.0; batches.len() * m * n];
    for (&[i, j], product) in batches.iter().zip(out.chunks_mut(m * n)) {
        multiply_add([m, k, n], (&a[i..], a_steps), (&b[j..], b_steps), product, n);
    }
    narrowed(dtype, shape, out)
}

pub fn dense(x: &Tensor, weights: &Tensor, bias: &Tensor, shape: Vec<usize>) -> Tensor {
    let (n, k) = (weights.shape[0], weights.shape[1]);
    let m = shape.iter().product::<usize>() / n;
    let mut out = bias.f32s().repeat(m);
    multiply_add([m, k, n], (&x.f32s(), [k, 1]), (&weights.f32s(), [1, k]), &mut out, n);
    narrowed(x.dtype, shape, out)
}

pub fn rfft(x: &Tensor, shape: Vec<usize>) -> Tensor {
    let length = x.shape[x.shape.len() - 1];
    let roots: Vec<_> =
        (0..length).map(|step| (-std::f64::consts::TAU * step as f64 / length as f64).sin_cos()).collect();
    let bin = |row: &[f64], frequency: usize| {
        row.iter().enumerate().fold((0.0, 0.0), |(real, imaginary), (time, sample)| {
            let (sin, cos) = roots[time * frequency % length];
            (real + sample * cos, imaginary + sample * sin)
        })
    };
    from_complexes(
        DType::C64,
        shape,
        x.floats().chunks(length).flat_map(|row| (0..=length / 2).map(move |frequency| bin(row, frequency))),
    )
}
