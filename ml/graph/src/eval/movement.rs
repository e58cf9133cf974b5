//! Ops that move elements without looking at them.

use super::known;
use super::strided::{Nest, broadcast, strides, transpose, view};
use crate::{DType, Dim, Op, PadMode, Tensor};
use anyhow::{Result, bail, ensure};

pub fn rearrange(op: &Op, inputs: &[Tensor], shape: Vec<usize>) -> Result<Tensor> {
    Ok(match (op, inputs) {
        (Op::Reshape(_), [x]) => x.reshaped(shape),
        (Op::Transpose(order), [x]) => transpose(x, order),
        (Op::Broadcast(_), [x]) => broadcast(x, &shape),
        (Op::Tile(repeats), [x]) => {
            let split = repeats
                .iter()
                .zip(&x.shape)
                .flat_map(|(&times, &size)| [known(times) as usize, size])
                .collect();
            let steps: Vec<_> = strides(&x.shape).into_iter().flat_map(|stride| [0, stride]).collect();
            view(x, split, 0, &steps).reshaped(shape)
        }
        (Op::Slice(spans), [x]) => {
            let strides = strides(&x.shape);
            let first = |axis: usize| known(spans[axis].bounds(Dim::Known(x.shape[axis] as i64)).0) as isize;
            let steps: Vec<_> =
                spans.iter().zip(&strides).map(|(span, stride)| span.step as isize * stride).collect();
            view(x, shape, (0..spans.len()).map(|axis| first(axis) * strides[axis]).sum(), &steps)
        }
        (Op::Concat(axis), _) => concat(inputs, *axis, shape),
        (Op::Pad(mode, pads), [x, fill]) => pad(*mode, pads, x, fill, shape)?,
        (Op::Select, [condition, a, b]) => {
            let (chosen, count) = (broadcast(condition, &shape).bytes(), shape.iter().product());
            let both =
                Tensor::from_vec(a.dtype, Vec::new(), [a, b].map(|x| broadcast(x, &shape).bytes()).concat());
            blocks(
                &both,
                1,
                (0..count).map(|index| if chosen[index] != 0 { index } else { count + index }),
                shape,
            )
        }
        (&Op::Gather { axis, batch }, [x, indices]) => gather(x, &indices.i64s(), axis, batch, shape)?,
        (Op::GatherNd, [x, indices]) => {
            let (block, positions) = locate(&x.shape, indices)?;
            blocks(x, block, positions.into_iter(), shape)
        }
        (Op::ScatterNd(_), [indices, updates]) => scatter(indices, updates, shape)?,
        (Op::UpdateSlice, [x, update, start]) => paste(x, update, &start.i64s()),
        (&Op::Shuffle { axis, groups }, [x]) => {
            let (outer, groups) = (shape[..axis].iter().product(), groups as usize);
            let split = vec![outer, groups, shape[axis] / groups, shape[axis + 1..].iter().product()];
            transpose(&x.reshaped(split), &[0, 2, 1, 3]).reshaped(shape)
        }
        (&Op::DepthToSpace(block), [x]) => {
            let split = [&x.shape[..3], &[block as usize, block as usize, shape[3]]].concat();
            transpose(&x.reshaped(split), &[0, 1, 3, 2, 4, 5]).reshaped(shape)
        }
        (&Op::SpaceToDepth(block), [x]) => {
            let split = vec![shape[0], shape[1], block as usize, shape[2], block as usize, x.shape[3]];
            transpose(&x.reshaped(split), &[0, 1, 3, 2, 4, 5]).reshaped(shape)
        }
        (Op::SpaceToBatch(..) | Op::BatchToSpace(..), [x]) => {
            let b = crate::Builder::default();
            let input = b.op(Op::Param(x.ty()), &[])?;
            let output = b.space_and_batch(op, input)?;
            let function = b.finish("", vec![(String::new(), input)], vec![(String::new(), output)]);
            super::Run::new(&function, inputs, &mut super::Variables::new())?.outputs()?.remove(0)
        }
        _ => bail!("{} cannot be evaluated on its own", op.name()),
    })
}

/// Joins the runs of `block` elements that have the given indices.
fn blocks(x: &Tensor, block: usize, indices: impl Iterator<Item = usize>, shape: Vec<usize>) -> Tensor {
    let (source, width) = (x.bytes(), block * x.dtype.size());
    let mut out = Vec::with_capacity(shape.iter().product::<usize>() * x.dtype.size());
    indices.for_each(|index| out.extend_from_slice(&source[index * width..][..width]));
    Tensor::from_vec(x.dtype, shape, out)
}

fn concat(inputs: &[Tensor], axis: usize, shape: Vec<usize>) -> Tensor {
    let outer: usize = shape[..axis].iter().product();
    let sources: Vec<_> = inputs.iter().map(Tensor::bytes).collect();
    let mut out = Vec::with_capacity(sources.iter().map(|source| source.len()).sum());
    for row in 0..outer {
        for source in &sources {
            let width = source.len() / outer;
            out.extend_from_slice(&source[row * width..][..width]);
        }
    }
    Tensor::from_vec(inputs[0].dtype, shape, out)
}

fn pad(mode: PadMode, pads: &[(Dim, Dim)], x: &Tensor, fill: &Tensor, shape: Vec<usize>) -> Result<Tensor> {
    let before: Vec<_> = pads.iter().map(|pad| known(pad.0)).collect();
    if mode == PadMode::Constant {
        return Ok(paste(&broadcast(fill, &shape), x, &before));
    }
    let edge = i64::from(mode == PadMode::Symmetric);
    (0..shape.len()).try_fold(x.clone(), |x, axis| {
        let last = x.shape[axis] as i64 - 1;
        let mirror = |index: i64| if index < 0 { -index - edge } else { index.min(2 * last + edge - index) };
        let indices: Vec<_> = (0..shape[axis] as i64).map(|index| mirror(index - before[axis])).collect();
        gather(&x, &indices, axis, 0, [&shape[..=axis], &x.shape[axis + 1..]].concat())
    })
}

/// Overwrites part of `x`. A start that would not fit is moved back.
fn paste(x: &Tensor, update: &Tensor, start: &[i64]) -> Tensor {
    let (size, strides) = (x.dtype.size(), strides(&x.shape));
    let first = |axis: usize| {
        start[axis].clamp(0, (x.shape[axis] - update.shape[axis]) as i64) as isize * strides[axis]
    };
    let base: isize = (0..start.len()).map(first).sum();
    let (mut out, source) = (x.bytes().to_vec(), update.bytes());
    let outer = start.len().saturating_sub(1);
    let mut rows = source.chunks((update.shape.last().unwrap_or(&1) * size).max(1));
    Nest::new(&update.shape[..outer], [&strides]).for_each(|[offset]| {
        if let Some(row) = rows.next() {
            out[(base + offset) as usize * size..][..row.len()].copy_from_slice(row);
        }
    });
    Tensor::from_vec(x.dtype, x.shape.clone(), out)
}

fn checked(index: i64, size: usize) -> Result<usize> {
    ensure!(
        (0..size as i64).contains(&index),
        "the index {index} is out of range for an axis of size {size}"
    );
    Ok(index as usize)
}

fn gather(x: &Tensor, indices: &[i64], axis: usize, batch: usize, shape: Vec<usize>) -> Result<Tensor> {
    let size = x.shape[axis];
    let indices = indices.iter().map(|&index| checked(index, size)).collect::<Result<Vec<_>>>()?;
    let [batches, between, block] =
        [0..batch, batch..axis, axis + 1..x.shape.len()].map(|axes| x.shape[axes].iter().product::<usize>());
    let each = indices.len() / batches;
    let positions = (0..batches * between)
        .flat_map(|row| indices[row / between * each..][..each].iter().map(move |i| row * size + i));
    Ok(blocks(x, block, positions, shape))
}

/// The size of the blocks that rows of coordinates select, and the index of each.
fn locate(shape: &[usize], indices: &Tensor) -> Result<(usize, Vec<usize>)> {
    let (&depth, outer) = indices.shape.split_last().expect("indices have rank 1 or more");
    let coordinates = indices.i64s();
    let position = |row: usize| {
        (0..depth).try_fold(0, |at, axis| {
            Ok(at * shape[axis] + checked(coordinates[row * depth + axis], shape[axis])?)
        })
    };
    Ok((shape[depth..].iter().product(), (0..outer.iter().product()).map(position).collect::<Result<_>>()?))
}

fn scatter(indices: &Tensor, updates: &Tensor, shape: Vec<usize>) -> Result<Tensor> {
    fn sum<T: Copy + Default + std::ops::AddAssign>(
        values: Vec<T>,
        targets: impl Iterator<Item = usize>,
        count: usize,
    ) -> Vec<T> {
        let mut out = vec![T::default(); count];
        targets.zip(values).for_each(|(target, value)| out[target] += value);
        out
    }
    let (block, positions) = locate(&shape, indices)?;
    let (targets, count) =
        (positions.iter().flat_map(|at| at * block..(at + 1) * block), shape.iter().product());
    Ok(if updates.dtype.is_float() {
        Tensor::from_floats(updates.dtype, shape, sum(updates.floats(), targets, count).into_iter())
    } else {
        Tensor::from_ints(updates.dtype, shape, sum(updates.ints(), targets, count).into_iter())
    })
}

pub fn non_zero(x: &Tensor) -> Tensor {
    let found: Vec<_> =
        x.floats().iter().enumerate().filter(|(_, value)| **value != 0.0).map(|(at, _)| at).collect();
    let strides = strides(&x.shape);
    let rows = found
        .iter()
        .flat_map(|at| strides.iter().zip(&x.shape).map(move |(&stride, size)| at / stride as usize % size));
    Tensor::from_ints(DType::I64, vec![found.len(), x.shape.len()], rows.map(|coordinate| coordinate as i128))
}
