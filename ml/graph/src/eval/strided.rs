//! Walks arrays by strides, which expresses transposing, slicing and broadcasting alike.

use crate::{Tensor, permute};
use bytemuck::Pod;

/// The row-major strides of a shape, in elements.
pub fn strides(shape: &[usize]) -> Vec<isize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as isize).collect()
}

/// The strides with which `shape` is read when broadcast to `rank` axes.
pub fn broadcast_strides(shape: &[usize], rank: usize) -> Vec<isize> {
    let own = strides(shape).into_iter().zip(shape).map(|(stride, &size)| if size == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - shape.len()).chain(own).collect()
}

/// A loop nest over `N` arrays: each level's length, and its stride in each array.
pub struct Nest<const N: usize>(Vec<(usize, [isize; N])>);

impl<const N: usize> Nest<N> {
    /// Merges the axes that every array walks contiguously.
    pub fn new(shape: &[usize], strides: [&[isize]; N]) -> Self {
        let mut levels: Vec<(usize, [isize; N])> = Vec::new();
        for (axis, &size) in shape.iter().enumerate().filter(|&(_, &size)| size != 1) {
            let steps = strides.map(|strides| strides[axis]);
            match levels.last_mut() {
                Some(outer) if outer.1 == steps.map(|step| step * size as isize) => {
                    *outer = (outer.0 * size, steps)
                }
                _ => levels.push((size, steps)),
            }
        }
        Self(levels)
    }

    /// Removes the innermost level, for the caller to run.
    pub fn pop(&mut self) -> (usize, [isize; N]) {
        self.0.pop().unwrap_or((1, [0; N]))
    }

    /// Calls `visit` with the offsets of each position, in row-major order.
    pub fn for_each(&self, mut visit: impl FnMut([isize; N])) {
        let mut counters = vec![0; self.0.len()];
        let mut offsets = [0; N];
        for _ in 0..self.0.iter().map(|level| level.0).product() {
            visit(offsets);
            for (counter, &(size, steps)) in counters.iter_mut().zip(&self.0).rev() {
                *counter += 1;
                let moves = if *counter == size { 1 - size as isize } else { 1 };
                offsets.iter_mut().zip(steps).for_each(|(offset, step)| *offset += step * moves);
                if *counter < size {
                    break;
                }
                *counter = 0;
            }
        }
    }
}

/// Copies the elements at `start + index · strides`, for each index of `shape`.
pub fn view(x: &Tensor, shape: Vec<usize>, start: isize, strides: &[isize]) -> Tensor {
    fn copy<T: Pod + Send>(x: &Tensor, shape: Vec<usize>, start: isize, strides: &[isize]) -> Tensor {
        // Square tiles keep both sides of a transposition in the cache.
        const TILE: usize = 32;
        let source = x.elements::<T>();
        let mut out = vec![T::zeroed(); shape.iter().product()];
        let mut nest = Nest::new(&shape, [strides]);
        let ((columns, [column_step]), (rows, [row_step])) = (nest.pop(), nest.pop());
        let width = if column_step.abs() > 1 { TILE } else { columns.max(1) };
        let mut planes = out.chunks_mut((rows * columns).max(1));
        nest.for_each(|[base]| {
            let Some(plane) = planes.next() else { return };
            for (top, left) in (0..rows)
                .step_by(TILE)
                .flat_map(|top| (0..columns).step_by(width).map(move |left| (top, left)))
            {
                for row in top..rows.min(top + TILE) {
                    let first = start + base + row as isize * row_step + left as isize * column_step;
                    let line = &mut plane[row * columns..][left..columns.min(left + width)];
                    for (index, slot) in line.iter_mut().enumerate() {
                        *slot = source[(first + index as isize * column_step) as usize];
                    }
                }
            }
        });
        Tensor::from_vec(x.dtype, shape, out)
    }
    // Weights in a mapped file are seldom aligned, and as arrays of bytes they need no aligned copy.
    match x.dtype.size() {
        1 => copy::<u8>(x, shape, start, strides),
        2 => copy::<[u8; 2]>(x, shape, start, strides),
        4 => copy::<[u8; 4]>(x, shape, start, strides),
        8 => copy::<[u8; 8]>(x, shape, start, strides),
        _ => copy::<[u8; 16]>(x, shape, start, strides),
    }
}

pub fn transpose(x: &Tensor, order: &[usize]) -> Tensor {
    view(x, permute(&x.shape, order), 0, &permute(&strides(&x.shape), order))
}

pub fn broadcast(x: &Tensor, shape: &[usize]) -> Tensor {
    if x.shape == shape {
        x.clone()
    } else {
        view(x, shape.to_vec(), 0, &broadcast_strides(&x.shape, shape.len()))
    }
}
