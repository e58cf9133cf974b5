//! Ops that combine or order the elements along axes.

use super::strided::transpose;
use crate::{DType, Op, Reduction, Tensor, inverse_permutation};
use anyhow::{Context, Result, ensure};

/// Moves `axes` to the end, and returns the order used.
fn to_rows(x: &Tensor, axes: &[usize]) -> (Tensor, Vec<usize>) {
    let order: Vec<_> =
        (0..x.shape.len()).filter(|axis| !axes.contains(axis)).chain(axes.iter().copied()).collect();
    (transpose(x, &order), order)
}

pub fn reduce(reduction: Reduction, axes: &[usize], x: &Tensor, dtype: DType, shape: Vec<usize>) -> Tensor {
    let (rows, length) = (to_rows(x, axes).0, axes.iter().map(|&axis| x.shape[axis]).product::<usize>());
    let starts = (0..shape.iter().product()).map(|row: usize| row * length);
    if let Some((least, greatest)) = x.dtype.range() {
        let values = rows.ints();
        let combine = |row: &[i128]| match reduction {
            Reduction::Sum => row.iter().sum(),
            Reduction::Mean => row.iter().sum::<i128>() / length.max(1) as i128,
            Reduction::Product => row.iter().fold(1i128, |product, &x| product.wrapping_mul(x)),
            Reduction::Max | Reduction::Any => row.iter().copied().fold(least, i128::max),
            Reduction::Min | Reduction::All => row.iter().copied().fold(greatest, i128::min),
            Reduction::ArgMax | Reduction::ArgMin => first_extreme(reduction, row) as i128,
        };
        return Tensor::from_ints(dtype, shape, starts.map(|start| combine(&values[start..][..length])));
    }
    let values = rows.floats();
    let combine = |row: &[f64]| match reduction {
        Reduction::Sum => row.iter().sum(),
        Reduction::Mean => row.iter().sum::<f64>() / length as f64,
        Reduction::Product => row.iter().product(),
        Reduction::Max | Reduction::Any => greatest(row),
        Reduction::Min | Reduction::All => row.iter().copied().fold(f64::INFINITY, f64::min),
        Reduction::ArgMax | Reduction::ArgMin => first_extreme(reduction, row) as f64,
    };
    Tensor::from_floats(dtype, shape, starts.map(|start| combine(&values[start..][..length])))
}

pub fn segments(reduction: Reduction, x: &Tensor, ids: &[i64], shape: Vec<usize>) -> Result<Tensor> {
    let mut members = vec![Vec::new(); shape[0]];
    for (row, &id) in (0..).zip(ids).filter(|(_, id)| **id >= 0) {
        members.get_mut(id as usize).with_context(|| format!("the id {id} is out of range"))?.push(row);
    }
    let mut bytes = Vec::new();
    for rows in members {
        let is_blank =
            rows.is_empty() && x.dtype.is_float() && matches!(reduction, Reduction::Max | Reduction::Min);
        let picked = super::compute(&Op::Gather { axis: 0, batch: 0 }, &[x.clone(), Tensor::i32s(rows)])?;
        let mut reduced = super::compute(&Op::Reduce(reduction, vec![0]), &[picked])?;
        if is_blank {
            let finite = reduced.floats().into_iter().map(|x| x.clamp(f32::MIN.into(), f32::MAX.into()));
            reduced = Tensor::from_floats(x.dtype, reduced.shape, finite);
        }
        bytes.extend_from_slice(&reduced.bytes());
    }
    Ok(Tensor::from_vec(x.dtype, shape, bytes))
}

fn greatest(row: &[f64]) -> f64 {
    row.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

fn first_extreme<T: PartialOrd>(reduction: Reduction, row: &[T]) -> usize {
    let beats =
        |a: usize, b: usize| if reduction == Reduction::ArgMax { row[a] > row[b] } else { row[a] < row[b] };
    (0..row.len()).fold(0, |best, index| if beats(index, best) { index } else { best })
}

pub fn cumulative_sum(x: &Tensor, axis: usize, exclusive: bool, reverse: bool) -> Tensor {
    fn scan<T: Copy + Default + std::ops::AddAssign>(
        mut values: Vec<T>,
        length: usize,
        exclusive: bool,
        reverse: bool,
    ) -> Vec<T> {
        for row in values.chunks_mut(length) {
            let mut total = T::default();
            for index in (0..length).map(|step| if reverse { length - 1 - step } else { step }) {
                let before = total;
                total += row[index];
                row[index] = if exclusive { before } else { total };
            }
        }
        values
    }
    let ((rows, order), length) = (to_rows(x, &[axis]), x.shape[axis]);
    let sums = if x.dtype.is_float() {
        Tensor::from_floats(
            x.dtype,
            rows.shape.clone(),
            scan(rows.floats(), length, exclusive, reverse).into_iter(),
        )
    } else {
        Tensor::from_ints(
            x.dtype,
            rows.shape.clone(),
            scan(rows.ints(), length, exclusive, reverse).into_iter(),
        )
    };
    transpose(&sums, &inverse_permutation(&order))
}

/// Softmax, its logarithm, and local response normalisation.
pub fn normalize(op: &Op, x: &Tensor) -> Tensor {
    let mut values = x.floats();
    for row in values.chunks_mut(x.shape[x.shape.len() - 1]) {
        if let &Op::LocalResponseNorm { radius, bias, alpha, beta } = op {
            let (squares, radius): (Vec<_>, _) = (row.iter().map(|x| x * x).collect(), radius as usize);
            for (index, x) in row.iter_mut().enumerate() {
                let sum: f64 =
                    squares[index.saturating_sub(radius)..squares.len().min(index + radius + 1)].iter().sum();
                *x /= (f64::from(bias.get()) + f64::from(alpha.get()) * sum).powf(beta.get().into());
            }
        } else {
            let peak = greatest(row);
            let log_total = row.iter().map(|x| (x - peak).exp()).sum::<f64>().ln();
            row.iter_mut().for_each(|x| {
                *x = if *op == Op::Softmax { (*x - peak - log_total).exp() } else { *x - peak - log_total }
            });
        }
    }
    Tensor::from_floats(x.dtype, x.shape.clone(), values.into_iter())
}

/// The indices of a row from its greatest element down, equal ones in their own order.
fn descending<T: Ord>(row: &[T]) -> Vec<usize> {
    let mut order: Vec<_> = (0..row.len()).collect();
    order.sort_by(|&a, &b| row[b].cmp(&row[a]));
    order
}

/// Integers that are ordered as the elements are.
fn sort_keys(x: &Tensor) -> Vec<i128> {
    let key = |x: f64| i128::from(x.abs().to_bits()) * if x < 0.0 { -1 } else { 1 };
    if x.dtype.is_float() { x.floats().into_iter().map(key).collect() } else { x.ints() }
}

pub fn top_k(x: &Tensor, k: i64) -> Result<Vec<Tensor>> {
    let axis = x.shape.len() - 1;
    ensure!((0..=x.shape[axis] as i64).contains(&k), "k is {k}, but the axis has {} elements", x.shape[axis]);
    let values = sort_keys(x);
    let best =
        values.chunks(x.shape[axis].max(1)).flat_map(|row| descending(row).into_iter().take(k as usize));
    let indices =
        Tensor::i32s(best.map(|index| index as i64)).reshaped([&x.shape[..axis], &[k as usize]].concat());
    Ok(vec![super::compute(&Op::Gather { axis, batch: axis }, &[x.clone(), indices.clone()])?, indices])
}

pub fn non_max_suppression(inputs: &[Tensor]) -> Tensor {
    let (boxes, scores) = (inputs[0].floats(), inputs[1].floats());
    let [limit, most_overlap, least_score] = [2, 3, 4].map(|index| inputs[index].floats()[0]);
    let side = |index: usize, axis: usize| {
        let (a, b) = (boxes[index * 4 + axis], boxes[index * 4 + axis + 2]);
        (a.min(b), a.max(b))
    };
    let shared = |a: usize, b: usize| -> f64 {
        (0..2)
            .map(|axis| {
                (side(a, axis).1.min(side(b, axis).1) - side(a, axis).0.max(side(b, axis).0)).max(0.0)
            })
            .product()
    };
    let mut kept: Vec<usize> = Vec::new();
    for candidate in
        descending(&sort_keys(&inputs[1])).into_iter().filter(|&index| scores[index] > least_score)
    {
        let overlaps = |&other: &usize| {
            shared(candidate, other)
                > most_overlap
                    * (shared(candidate, candidate) + shared(other, other) - shared(candidate, other))
        };
        if (kept.len() as f64) < limit && !kept.iter().any(overlaps) {
            kept.push(candidate);
        }
    }
    Tensor::i32s(kept.into_iter().map(|index| index as i64))
}
