//! Pooling, and the ops that undo windows.

use super::Table;
use super::Translation::{Many, One};
use super::network::{axes_from, spatial, window};
use crate::call::Call;
use anyhow::{Result, ensure};
use gust_ml_graph::compose::{channels_first, channels_last};
use gust_ml_graph::{Binary, DType, Dim, Op, Padding, Reduction, Unary, Value, Window};

pub(super) const OPS: Table = &[
    ("AveragePool", One(|n| pool(n, n.x()?, n.flag("count_include_pad"), &reducing(n, Reduction::Mean)))),
    ("Col2Im", One(columns_to_image)),
    ("GlobalAveragePool", One(|n| n.b.reduce(Reduction::Mean, n.x()?, &axes_from(n, 2)?))),
    ("GlobalLpPool", One(|n| norm(n, |powers| n.b.reduce(Reduction::Sum, powers, &axes_from(n, 2)?)))),
    ("GlobalMaxPool", One(|n| n.b.reduce(Reduction::Max, n.x()?, &axes_from(n, 2)?))),
    ("LpPool", One(lp_pool)),
    ("MaxPool", Many(max_pool)),
    ("MaxUnpool", One(max_unpool)),
];

/// Reduces each window of a channels-last tensor, given the kernel.
type Slide<'a> = dyn Fn(Value, &[i64], &Window) -> Result<Value> + 'a;

fn reducing<'a>(n: &'a Call, reduction: Reduction) -> Box<Slide<'a>> {
    Box::new(move |x, kernel, window| n.b.op(Op::Pool(reduction, kernel.to_vec(), window.clone()), &[x]))
}

fn max_pool(n: &Call) -> Result<Vec<Value>> {
    let (b, x) = (n.b, n.x()?);
    let maxima = pool(n, x, false, &reducing(n, Reduction::Max))?;
    if n.node.outputs.len() < 2 {
        return Ok(vec![maxima]);
    }
    // Column-major order reverses the spatial axes alone.
    let mut order: Vec<_> = (0..b.rank(x)).collect();
    if n.flag("storage_order") {
        order[2..].reverse();
    }
    let labels = b.transpose(b.serial_numbers(&gust_ml_graph::permute(b.shape(x), &order))?, order)?;
    let labels = b.transpose(labels, channels_last(b.rank(x)))?;
    let indices = pool(n, x, false, &|x, kernel, window| b.label_maxima(x, labels, kernel, window))?;
    Ok(vec![maxima, b.cast(indices, DType::I64)?])
}

/// The `p`-th root of what `sum` makes of the `p`-th powers.
fn norm(n: &Call, sum: impl FnOnce(Value) -> Result<Value>) -> Result<Value> {
    let (b, p) = (n.b, n.int("p", 2) as f64);
    b.binary(Binary::Pow, sum(b.binary(Binary::Pow, b.unary(Unary::Abs, n.x()?)?, p)?)?, 1.0 / p)
}

fn lp_pool(n: &Call) -> Result<Value> {
    let sum = |x, kernel: &[i64], window: &Window| {
        n.b.reduce_keeping(Reduction::Sum, n.b.patches(x, kernel, window, 0.0)?, &[-2], false)
    };
    norm(n, |powers| pool(n, powers, false, &sum))
}

/// `counts_padding` makes the padding part of the input, as zeros.
fn pool(n: &Call, x: Value, counts_padding: bool, slide: &Slide) -> Result<Value> {
    let (b, kernel) = (n.b, n.required("kernel_shape")?.ints.clone());
    let mut sizes = spatial(n, x).to_vec();
    let mut window = window(n, &sizes, &kernel)?;
    b.as_channels_last(x, |mut x| {
        let counts: Vec<_> =
            (0..kernel.len()).map(|axis| output_size(n, &window, axis, sizes[axis], kernel[axis])).collect();
        if counts_padding {
            x = b.pad(x, window.all_pads(&sizes, &kernel), 0.0)?;
            (sizes, window.padding) = (b.shape(x)[1..=kernel.len()].to_vec(), Padding::valid(kernel.len()));
        }
        if !n.flag("ceil_mode") || window.padding == Padding::Same {
            return slide(x, &kernel, &window);
        }
        ensure!(
            !counts_padding || window.dilations.iter().all(|&dilation| dilation == 1),
            "with dilations, `ceil_mode` and `count_include_pad`, ONNX's tests and ONNX Runtime divide by different counts"
        );
        // Rounding up is padding by almost a stride, less the windows that would start in the padding.
        let pad = |axis: usize| {
            let (before, after) = window.pads(axis, sizes[axis], kernel[axis]);
            let needed = (counts[axis] - 1) * window.strides[axis] + window.extent(axis, kernel[axis])
                - sizes[axis]
                - before;
            Some((
                before.known()?,
                needed.at_least(0).known().or((after + window.strides[axis] - 1).known())?,
            ))
        };
        window.padding = Padding::Explicit(
            (0..kernel.len()).map(pad).collect::<Option<_>>().expect("explicit padding is constant"),
        );
        (1..)
            .zip(counts)
            .try_fold(slide(x, &kernel, &window)?, |y, (axis, count)| b.narrow(y, axis, Dim::ZERO, count))
    })
}

fn output_size(n: &Call, window: &Window, axis: usize, size: Dim, kernel: i64) -> Dim {
    let stride = window.strides[axis];
    if !n.flag("ceil_mode") {
        return window.output(axis, size, kernel);
    }
    window
        .output(axis, size + stride - 1, kernel)
        .at_most((size + window.pads(axis, size, kernel).0).ceil_div(stride))
}

fn max_unpool(n: &Call) -> Result<Value> {
    let (b, x, kernel) = (n.b, n.x()?, &n.required("kernel_shape")?.ints);
    let window = window(n, spatial(n, x), kernel)?;
    let mut shape = b.shape(x).to_vec();
    for (axis, size) in shape[2..].iter_mut().enumerate() {
        let (before, after) = window.pads(axis, *size, kernel[axis]);
        *size = (*size - 1) * window.strides[axis] + kernel[axis] - before - after;
    }
    let shape = n.optional(2).map_or(Ok(shape), |given| b.to_dims(given))?;
    // Overlapping windows may name one element twice, with the same value.
    let (count, indices) = (shape.iter().product(), b.flatten(n.input(1)?)?);
    let sum = |values| b.segments(Reduction::Sum, values, indices, count);
    let copies = b.max(sum(b.fill(b.dtype(x), 1.0, b.shape(indices))?)?, 1.0)?;
    b.reshape(b.div(sum(b.flatten(x)?)?, copies)?, shape)
}

/// Sums each element of `[batch, channels * taps, windows]` into the pixel that it came from.
fn columns_to_image(n: &Call) -> Result<Value> {
    let (b, x, sizes) = (n.b, n.x()?, n.b.to_dims(n.input(1)?)?);
    let kernel = b.ints(n.input(2)?, "block shape")?;
    ensure!(b.rank(x) == 3, "the input must have three axes");
    let pixels = b.serial_numbers(&[&[Dim::ONE], &sizes[..], &[Dim::ONE]].concat())?;
    let sources = b.patches(pixels, &kernel, &window(n, &sizes, &kernel)?, -1.0)?;
    let (batch, taps, windows) = (b.size(x, 0)?, b.size(sources, -2)?, b.size(x, 2)?);
    let channels = b.size(x, 1)?.floor_div(taps);
    let columns = b.transpose(b.reshape(x, [batch, channels, taps, windows])?, [3, 2, 0, 1])?;
    let sums =
        b.segments(Reduction::Sum, columns, b.reshape(sources, [windows, taps])?, sizes.iter().product())?;
    let image = b.reshape(b.move_axis(sums, 1, 0)?, [&[batch], &sizes[..], &[channels]].concat())?;
    b.transpose(image, channels_first(b.rank(image)))
}
