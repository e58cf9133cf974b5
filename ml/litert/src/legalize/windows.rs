//! Convolutions and pools whose padding, dilation or rank LiteRT lacks.

use anyhow::{Result, ensure};
use gust_ml_graph::{Binary, Builder, Dim, Op, Padding, Reduction, Span, Unary, Value, Window};

/// Gives a one-dimensional window op a height of 1.
pub(super) fn as_two_dimensional(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Value> {
    let mut op = op.clone();
    let (Op::Conv(window) | Op::ConvTranspose(window, _) | Op::Pool(_, _, window)) = &mut op else {
        unreachable!("only window ops are passed")
    };
    window.strides.insert(0, 1);
    window.dilations.insert(0, 1);
    if let Padding::Explicit(pads) = &mut window.padding {
        pads.insert(0, (0, 0));
    }
    match &mut op {
        Op::ConvTranspose(_, sizes) => sizes.insert(0, Dim::ONE),
        Op::Pool(_, kernel, _) => kernel.insert(0, 1),
        _ => {}
    }
    let inputs =
        inputs.iter().map(|&input| if b.rank(input) == 3 { b.unsqueeze(input, &[1]) } else { Ok(input) });
    b.squeeze(b.op(op, &inputs.collect::<Result<Vec<_>>>()?)?, &[1])
}

/// The window with `Same` padding, if that is what its explicit padding amounts to.
fn as_same(window: &Window, sizes: &[Dim], kernel: &[i64]) -> Option<Window> {
    let same = Window { padding: Padding::Same, ..window.clone() };
    let agrees = |axis: usize| {
        let (size, kernel) = (sizes[axis], kernel[axis]);
        same.pads(axis, size, kernel).0 == window.pads(axis, size, kernel).0
            && same.output(axis, size, kernel) == window.output(axis, size, kernel)
    };
    (0..kernel.len()).all(agrees).then_some(same)
}

fn unpadded(window: &Window) -> Window {
    Window { padding: Padding::valid(window.strides.len()), ..window.clone() }
}

pub(super) fn convolution(
    b: &Builder,
    op: &Op,
    window: &Window,
    [x, filter, bias]: [Value; 3],
) -> Result<Option<Value>> {
    let rank = b.rank(x);
    let kernel = (1..rank as i64 - 1).map(|axis| b.static_size(filter, axis)).collect::<Result<Vec<_>>>()?;
    ensure!(rank <= 5, "LiteRT has no convolution over {} axes", rank - 2);
    if let Op::ConvTranspose(_, sizes) = op {
        return transposed_convolution(b, window, sizes, &kernel, [x, filter, bias]);
    }
    let groups = b.size(x, -1)?.floor_div(b.size(filter, -1)?).known().unwrap_or(1);
    if rank == 5 && groups > 1 {
        let [x, filter, bias] = [
            b.split_evenly(x, -1, groups)?,
            b.split_evenly(filter, 0, groups)?,
            b.split_evenly(bias, 0, groups)?,
        ];
        let parts = (0..x.len()).map(|group| b.op(op.clone(), &[x[group], filter[group], bias[group]]));
        return b.concat(&parts.collect::<Result<Vec<_>>>()?, -1).map(Some);
    }
    if window.padding == Padding::Same || window.padding.is_valid() {
        return Ok(None);
    }
    let sizes = &b.shape(x)[1..];
    let (x, window) = match as_same(window, sizes, &kernel) {
        Some(same) => (x, same),
        None => (b.pad(x, window.all_pads(sizes, &kernel), 0.0)?, unpadded(window)),
    };
    b.op(Op::Conv(window), &[x, filter, bias]).map(Some)
}

fn transposed_convolution(
    b: &Builder,
    window: &Window,
    sizes: &[Dim],
    kernel: &[i64],
    [x, mut filter, bias]: [Value; 3],
) -> Result<Option<Value>> {
    let rank = kernel.len();
    if window.dilations.iter().any(|&dilation| dilation > 1) {
        for axis in 1..=rank {
            let mut pads = vec![(Dim::ZERO, Dim::ZERO); rank + 3];
            pads[axis + 1].1 = Dim::Known(window.dilations[axis - 1] - 1);
            let mut shape = b.shape(filter).to_vec();
            shape[axis] = shape[axis] * window.dilations[axis - 1];
            let spread = b.reshape(b.pad(b.unsqueeze(filter, &[axis as i64 + 1])?, pads, 0.0)?, shape)?;
            filter = b.fit(spread, axis as i64, window.extent(axis - 1, kernel[axis - 1]).into())?;
        }
        let plain = Window { dilations: vec![1; rank], ..window.clone() };
        return b.op(Op::ConvTranspose(plain, sizes.to_vec()), &[x, filter, bias]).map(Some);
    }
    let input = &b.shape(x)[1..=rank];
    let fits = (0..rank).all(|axis| window.output(axis, sizes[axis], kernel[axis]) == input[axis]);
    if window.padding == Padding::Same || window.padding.is_valid() && fits {
        return Ok(None);
    }
    if let Some(same) = as_same(window, sizes, kernel).filter(|_| fits) {
        return b.op(Op::ConvTranspose(same, sizes.to_vec()), &[x, filter, bias]).map(Some);
    }
    // Compute everything that the input reaches, and crop.
    let pads = window.all_pads(sizes, kernel);
    let reach: Vec<_> =
        (0..rank).map(|axis| (input[axis] - 1) * window.strides[axis] + kernel[axis]).collect();
    let beyond = (0..rank).any(|axis| !(reach[axis] - pads[axis + 1].0 - sizes[axis]).is_non_negative());
    let mut y =
        b.layer(Op::ConvTranspose(unpadded(window), reach.clone()), x, filter, (!beyond).then_some(bias))?;
    let mut spans: Vec<_> = b.shape(y).iter().map(|&size| Span::all(size)).collect();
    let mut extra = vec![(Dim::ZERO, Dim::ZERO); rank + 2];
    for axis in 0..rank {
        spans[axis + 1] = Span::exact(pads[axis + 1].0, sizes[axis]);
        extra[axis + 1].1 = (pads[axis + 1].0 + sizes[axis] - reach[axis]).at_least(0);
    }
    y = b.op(Op::Slice(spans), &[b.pad(y, extra, 0.0)?])?;
    Ok(Some(if beyond { b.add(y, bias)? } else { y }))
}

pub(super) fn pool(
    b: &Builder,
    reduction: Reduction,
    kernel: &[i64],
    window: &Window,
    x: Value,
) -> Result<Option<Value>> {
    let native = kernel.len() == 2 && window.dilations == [1, 1];
    let sizes = &b.shape(x)[1..];
    if native && (window.padding == Padding::Same || window.padding.is_valid()) {
        return Ok(None);
    }
    if let Some(same) = as_same(window, sizes, kernel).filter(|_| native) {
        return b.op(Op::Pool(reduction, kernel.to_vec(), same), &[x]).map(Some);
    }
    let pads = window.all_pads(sizes, kernel);
    let slide = |x: Value, fill: f64| {
        let padded = b.pad(x, pads.clone(), fill)?;
        if native {
            return b.op(Op::Pool(reduction, kernel.to_vec(), unpadded(window)), &[padded]);
        }
        // Maxima and sums are separable, so each axis combines one strided slice for each tap.
        (0..kernel.len()).try_fold(padded, |x, axis| {
            let (size, step) = (window.output(axis, sizes[axis], kernel[axis]), window.strides[axis]);
            let tap = |tap: i64| {
                let start = Dim::Known(tap * window.dilations[axis]);
                b.slice_axis(
                    x,
                    axis as i64 + 1,
                    Span { start: Some(start), end: Some(start + (size - 1) * step + 1), step, size },
                )
            };
            let taps = (0..kernel[axis]).map(tap).collect::<Result<Vec<_>>>()?;
            b.combine(if reduction == Reduction::Max { Binary::Max } else { Binary::Add }, &taps)
        })
    };
    let dtype = b.dtype(x);
    if reduction == Reduction::Max {
        // After a rectifier zero pads as well as anything, and that kind of padding is faster.
        let is_rectified = matches!(b[x].op, Op::Unary(Unary::Relu | Unary::Relu6));

        return slide(x, if is_rectified { 0.0 } else { dtype.lowest() }).map(Some);
    }
    let ones = b.fill(dtype, 1.0, [&[Dim::ONE], &sizes[..kernel.len()], &[Dim::ONE]].concat())?;
    b.div(slide(x, 0.0)?, slide(ones, 0.0)?).map(Some)
}
