//! Convolution, pooling and resizing, over any number of spatial axes.

use super::known;
use super::linear::{multiply_add, narrowed};
use crate::{Dim, Reduction, Sampling, Tensor, Window};
use anyhow::{Result, ensure};

fn spatial(shape: &[usize]) -> &[usize] {
    &shape[1..shape.len() - 1]
}

/// For each window and each tap of the kernel in it, the input pixel that it reads; `None` in the padding.
fn taps(window: &Window, input: &[usize], kernel: &[usize], output: &[usize]) -> Vec<Vec<Option<usize>>> {
    let mut windows: Vec<_> = (0..input[0]).map(|image| vec![Some(image)]).collect();
    for (axis, (&size, &count)) in spatial(input).iter().zip(spatial(output)).enumerate() {
        let before = known(window.pads(axis, Dim::Known(size as i64), kernel[axis] as i64).0);
        let extend = |outer: &[Option<usize>], position: usize| -> Vec<_> {
            let first = position as i64 * window.strides[axis] - before;
            let along = (0..kernel[axis] as i64).map(|tap| {
                usize::try_from(first + tap * window.dilations[axis]).ok().filter(|&at| at < size)
            });
            outer.iter().flat_map(|&pixel| along.clone().map(move |at| Some(pixel? * size + at?))).collect()
        };
        windows = windows
            .iter()
            .flat_map(|outer| (0..count).map(move |position| extend(outer, position)))
            .collect();
    }
    windows
}

pub fn conv(window: &Window, x: &Tensor, filter: &Tensor, bias: &Tensor, shape: Vec<usize>) -> Tensor {
    /// Windows are unfolded into a matrix this many at a time.
    const BATCH: usize = 512;
    let last = shape.len() - 1;
    let (channels, depth, outputs) = (x.shape[last], filter.shape[last], filter.shape[0]);
    let (per_group, k) = (outputs / (channels / depth), filter.count() / outputs);
    let windows = taps(window, &x.shape, spatial(&filter.shape), &shape);
    let (source, weights) = (x.f32s(), filter.f32s());
    let mut out = bias.f32s().repeat(windows.len());
    if depth == 1 && per_group == 1 {
        let by_tap: Vec<Vec<f32>> =
            (0..k).map(|tap| weights[tap..].iter().step_by(k).copied().collect()).collect();
        for (pixels, sums) in windows.iter().zip(out.chunks_mut(outputs)) {
            for (pixel, weights) in
                pixels.iter().zip(&by_tap).filter_map(|(pixel, weights)| Some(((*pixel)?, weights)))
            {
                sums.iter_mut()
                    .zip(&source[pixel * channels..])
                    .zip(weights)
                    .for_each(|((sum, x), w)| *sum += x * w);
            }
        }
        return narrowed(x.dtype, shape, out);
    }
    let mut unfolded = Vec::new();
    for (windows, out) in windows.chunks(BATCH).zip(out.chunks_mut(BATCH * outputs)) {
        for group in 0..channels / depth {
            unfolded.clear();
            for pixel in windows.iter().flatten() {
                match pixel {
                    Some(pixel) => {
                        unfolded.extend_from_slice(&source[pixel * channels + group * depth..][..depth])
                    }
                    None => unfolded.resize(unfolded.len() + depth, 0.0),
                }
            }
            let first = group * per_group;
            multiply_add(
                [windows.len(), k, per_group],
                (&unfolded, [k, 1]),
                (&weights[first * k..], [1, k]),
                &mut out[first..],
                outputs,
            );
        }
    }
    narrowed(x.dtype, shape, out)
}

pub fn conv_transpose(
    window: &Window,
    x: &Tensor,
    filter: &Tensor,
    bias: &Tensor,
    shape: Vec<usize>,
) -> Tensor {
    let (outputs, depth) = (filter.shape[0], filter.shape[shape.len() - 1]);
    let windows = taps(window, &shape, spatial(&filter.shape), &x.shape);
    let (source, weights, k) = (x.f32s(), filter.f32s(), filter.count() / outputs);
    let mut out = bias.f32s().repeat(shape.iter().product::<usize>() / outputs);
    for tap in 0..k / depth {
        let mut products = vec![0.0; windows.len() * outputs];
        multiply_add(
            [windows.len(), depth, outputs],
            (&source, [depth, 1]),
            (&weights[tap * depth..], [1, k]),
            &mut products,
            outputs,
        );
        for (pixel, product) in
            windows.iter().zip(products.chunks(outputs)).filter_map(|(pixels, row)| Some((pixels[tap]?, row)))
        {
            out[pixel * outputs..].iter_mut().zip(product).for_each(|(sum, x)| *sum += x);
        }
    }
    narrowed(x.dtype, shape, out)
}

pub fn pool(reduction: Reduction, kernel: &[i64], window: &Window, x: &Tensor, shape: Vec<usize>) -> Tensor {
    let (channels, source) = (shape[shape.len() - 1], x.floats());
    let kernel: Vec<_> = kernel.iter().map(|&size| size as usize).collect();
    let windows = taps(window, &x.shape, &kernel, &shape);
    let combine = |pixels: &[Option<usize>], channel: usize| {
        let values = pixels.iter().flatten().map(|pixel| source[pixel * channels + channel]);
        match reduction {
            Reduction::Max => values.fold(f64::NEG_INFINITY, f64::max),
            _ => values.sum::<f64>() / pixels.iter().flatten().count() as f64,
        }
    };
    Tensor::from_floats(
        x.dtype,
        shape,
        windows.iter().flat_map(|pixels| (0..channels).map(move |channel| combine(pixels, channel))),
    )
}

/// The two inputs that one output position reads, and the weight of the second.
fn sample(sampling: Sampling, position: usize, from: usize, to: usize) -> (usize, usize, f64) {
    let scale = if sampling.align_corners && to > 1 {
        (from - 1) as f32 / (to - 1) as f32
    } else {
        from as f32 / to as f32
    };
    let offset = if sampling.half_pixel { 0.5 } else { 0.0 };
    let centre = (position as f32 + offset) * scale;
    if !sampling.linear {
        let nearest = (if sampling.align_corners { centre.round() } else { centre } as usize).min(from - 1);
        return (nearest, nearest, 0.0);
    }
    let at = (centre - offset).clamp(0.0, (from - 1) as f32);
    (at as usize, at.ceil() as usize, at.fract().into())
}

pub fn resize(sampling: Sampling, x: &Tensor, shape: Vec<usize>) -> Result<Tensor> {
    ensure!(x.count() > 0, "an empty image cannot be resized");
    let mut values = x.floats();
    for (axis, block) in [(1, x.shape[2] * shape[3]), (2, shape[3])] {
        let (from, to) = (x.shape[axis], shape[axis]);
        let mut resized = Vec::with_capacity(values.len() / from * to);
        for (plane, position) in
            values.chunks(from * block).flat_map(|plane| (0..to).map(move |position| (plane, position)))
        {
            let (low, high, weight) = sample(sampling, position, from, to);
            resized.extend(
                (0..block)
                    .map(|at| plane[low * block + at] * (1.0 - weight) + plane[high * block + at] * weight),
            );
        }
        values = resized;
    }
    Ok(Tensor::from_floats(x.dtype, shape, values.into_iter()))
}
