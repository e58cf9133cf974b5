//! Rewrites the ops, ranks and element types that LiteRT lacks in terms of those that it has.

use crate::widen::{cast, typed};
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{
    Binary, Builder, DType, Dim, Function, Liveness, Op, Padding, Reduction, Span, Tensor, Unary, Value,
    Window, rebuild,
};

/// Gives an equal function, each op of which the lowering can express.
pub(crate) fn legalize(function: &Function) -> Result<Function> {
    let mut function = function.clone();
    // An expansion may use ops that need expanding in turn.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        function = rebuild(&function, &Liveness::of(&function), &mut |b, value, inputs| {
            let op = &function[value].op;
            let expanded = expand(b, op, inputs)?;
            changed |= expanded.is_some();
            expanded.map_or_else(|| b.op(op.clone(), inputs), Ok)
        })?;
    }
    rebuild(&function, &Liveness::of(&function), &mut |b, value, inputs| match &function[value].op {
        Op::Result(0, ty) if matches!(b[inputs[0]].op, Op::TopK(_)) => {
            cast(b, b.op(Op::Result(0, b[inputs[0]].ty.clone()), inputs)?, ty.dtype)
        }
        // LiteRT also suppresses a box whose overlap equals the threshold, so the threshold moves up a little.
        op @ Op::NonMaxSuppression(_) => {
            let above = b.add(b.mul(inputs[3], 1.0 + 2.0 * f64::from(f32::EPSILON))?, 1e-30)?;
            typed(b, op, &[inputs[0], inputs[1], inputs[2], b.min(above, 1.0)?, inputs[4]])
        }
        op => typed(b, op, inputs),
    })
}

fn expand(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Option<Value>> {
    let Some(&x) = inputs.first() else { return Ok(None) };
    let dtype = b.dtype(x);
    Ok(Some(match (op, inputs) {
        (Op::Unary(Unary::Erf), _) => b.mul(b.sub(1.0, tail(b, x)?)?, b.unary(Unary::Sign, x)?)?,
        (Op::Unary(Unary::Erfc), _) => b.select(b.less(x, 0.0)?, b.sub(2.0, tail(b, x)?)?, tail(b, x)?)?,
        (Op::Unary(Unary::Square), _) if dtype.is_integer() => b.mul(x, x)?,
        (Op::Unary(Unary::Relu), _) if dtype.is_integer() => b.max(x, 0.0)?,
        (Op::Unary(Unary::Relu6), _) if dtype.is_integer() => b.clamp(x, 0.0, 6.0)?,
        (Op::Unary(Unary::Abs), _) if dtype == DType::I64 => b.max(x, b.unary(Unary::Neg, x)?)?,
        (Op::Unary(Unary::Sign), _) if dtype == DType::I64 => b.clamp(x, -1.0, 1.0)?,
        // An activation moves above a reshape, to where it can be fused.
        (Op::Unary(Unary::Relu | Unary::Relu6), _) if matches!(b[x].op, Op::Reshape(_)) => {
            b.reshape(b.op(op.clone(), &b[x].inputs)?, b.shape(x))?
        }
        (&Op::Binary(function), &[x, y]) => return binary(b, function, x, y),
        (Op::NonZero(_), _) if dtype != DType::Bool => b.op(op.clone(), &[b.cast(x, DType::Bool)?])?,
        (Op::FakeQuant(grid), _) if grid.high - grid.low != 255 || grid.low > 0 || grid.high < 0 => {
            let scale = f64::from(grid.scale.get());
            b.mul(
                b.clamp(b.unary(Unary::Round, b.div(x, scale)?)?, grid.low as f64, grid.high as f64)?,
                scale,
            )?
        }
        (&Op::Shuffle { axis, groups }, _) => {
            let shape = b.shape(x);
            let split = [
                shape[..axis].iter().product(),
                groups.into(),
                shape[axis].floor_div(groups),
                shape[axis + 1..].iter().product(),
            ];
            let rank = if axis + 1 == shape.len() { 3 } else { 4 };
            b.reshape(b.transpose(b.reshape(x, &split[..rank])?, &[0, 2, 1, 3][..rank])?, shape)?
        }
        (Op::SpaceToBatch(..) | Op::BatchToSpace(..), _) => b.space_and_batch(op, x)?,
        (Op::Rfft, _) if b.rank(x) < 2 || b.size(x, -2)? != Dim::ONE => {
            b.squeeze(b.op(Op::Rfft, &[b.unsqueeze(x, &[-2])?])?, &[-2])?
        }
        (&Op::MatMul(transposed), &[x, y]) if dtype.is_integer() => {
            let [x, y] = [(x, transposed[0]), (y, transposed[1])]
                .map(|(m, flip)| if flip { b.move_axis(m, -1, -2) } else { Ok(m) });
            b.reduce_keeping(
                Reduction::Sum,
                b.mul(b.unsqueeze(x?, &[-1])?, b.unsqueeze(y?, &[-3])?)?,
                &[-2],
                false,
            )?
        }
        (Op::Conv(_) | Op::ConvTranspose(..) | Op::Pool(..), _) if b.rank(x) == 3 => {
            as_two_dimensional(b, op, inputs)?
        }
        (Op::Conv(window) | Op::ConvTranspose(window, _), &[x, filter, bias]) => {
            return convolution(b, op, window, [x, filter, bias]);
        }
        (Op::Pool(reduction, kernel, window), _) => return pool(b, *reduction, kernel, window, x),
        (Op::LocalResponseNorm { .. }, _) if b.rank(x) != 4 => {
            let rows = b.reshape_inferring(x, &[Dim::ONE, Dim::ONE, Dim::Known(-1), b.size(x, -1)?])?;
            b.reshape(b.op(op.clone(), &[rows])?, b.shape(x))?
        }
        _ => return Ok(None),
    }))
}

/// `erfc(|x|)`, within 1.5e-7: formula 7.1.26 of Abramowitz and Stegun.
fn tail(b: &Builder, x: Value) -> Result<Value> {
    let t = b.div(1.0, b.add(b.mul(b.unary(Unary::Abs, x)?, 0.3275911)?, 1.0)?)?;
    let coefficients = [-1.453152027, 1.421413741, -0.284496736, 0.254829592];
    let series =
        coefficients.into_iter().try_fold(b.mul(t, 1.061405429)?, |sum, next| b.mul(b.add(sum, next)?, t))?;
    b.mul(series, b.unary(Unary::Exp, b.unary(Unary::Neg, b.unary(Unary::Square, x)?)?)?)
}

fn binary(b: &Builder, function: Binary, x: Value, y: Value) -> Result<Option<Value>> {
    let dtype = b.dtype(x);
    let of = |function, x: Value, y: Value| b.binary(function, x, y);
    Ok(Some(match function {
        Binary::BitAnd | Binary::BitXor if dtype.size() == 8 => {
            let [x, y] = [x, y].map(|whole| b.op(Op::Bitcast(DType::I32), &[whole]));
            b.op(Op::Bitcast(dtype), &[of(function, x?, y?)?])?
        }
        Binary::BitAnd if dtype != DType::I32 => {
            b.cast(of(function, b.cast(x, DType::I32)?, b.cast(y, DType::I32)?)?, dtype)?
        }
        Binary::BitAnd => {
            // `x + y - (x ^ y)` is twice `x & y`. On halved operands it cannot overflow, and the low bits multiply.
            let [high_x, high_y] =
                [b.binary(Binary::ShiftRight, x, 1.0)?, b.binary(Binary::ShiftRight, y, 1.0)?];
            let low = b.mul(b.binary(Binary::FloorMod, x, 2.0)?, b.binary(Binary::FloorMod, y, 2.0)?)?;
            b.add(b.sub(b.add(high_x, high_y)?, of(Binary::BitXor, high_x, high_y)?)?, low)?
        }
        Binary::BitOr => of(Binary::BitXor, of(Binary::BitXor, x, y)?, of(Binary::BitAnd, x, y)?)?,
        Binary::ShiftLeft => {
            let bits = dtype.size() * 8;
            let powers = b.constant(Tensor::from_ints(dtype, vec![bits + 1], (0..=bits).map(|bit| 1 << bit)));
            b.mul(x, b.gather(powers, b.clamp(b.cast(y, DType::I32)?, 0.0, bits as f64)?, 0)?)?
        }
        Binary::SquaredDifference if dtype.is_integer() => b.unary(Unary::Square, b.sub(x, y)?)?,
        Binary::PRelu
            if dtype.is_integer()
                || Builder::broadcast_shapes(b.shape(x), b.shape(y))? != b.shape(x)
                || b.rank(x) > 4 && b.splat(y).is_none() =>
        {
            b.select(b.less(x, 0.0)?, b.mul(x, y)?, x)?
        }
        Binary::Atan2 if b.shape(x) != b.shape(y) => {
            let shape = Builder::broadcast_shapes(b.shape(x), b.shape(y))?;
            of(function, b.broadcast(x, shape.clone())?, b.broadcast(y, shape)?)?
        }
        _ => return Ok(None),
    }))
}

/// Gives a one-dimensional window op a height of 1.
fn as_two_dimensional(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Value> {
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

fn all_pads(window: &Window, sizes: &[Dim], kernel: &[i64]) -> Vec<(Dim, Dim)> {
    let spatial = (0..kernel.len()).map(|axis| window.pads(axis, sizes[axis], kernel[axis]));
    [(Dim::ZERO, Dim::ZERO)].into_iter().chain(spatial).chain([(Dim::ZERO, Dim::ZERO)]).collect()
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

fn convolution(
    b: &Builder,
    op: &Op,
    window: &Window,
    [x, filter, bias]: [Value; 3],
) -> Result<Option<Value>> {
    let rank = b.rank(x);
    let kernel = (1..rank as i64 - 1).map(|axis| b.static_size(filter, axis)).collect::<Result<Vec<_>>>()?;
    if let Op::ConvTranspose(_, sizes) = op {
        return transposed_convolution(b, window, sizes, &kernel, [x, filter, bias]);
    }
    ensure!(rank <= 5, "LiteRT has no convolution over {} axes", rank - 2);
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
        None => (b.pad(x, all_pads(window, sizes, &kernel), 0.0)?, unpadded(window)),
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
    if kernel.len() != 2 {
        bail!("transposed convolution over {} axes is not supported", kernel.len());
    }
    if window.dilations != [1, 1] {
        for axis in 1..=2 {
            let mut pads = vec![(Dim::ZERO, Dim::ZERO); 5];
            pads[axis + 1].1 = Dim::Known(window.dilations[axis - 1] - 1);
            let mut shape = b.shape(filter).to_vec();
            shape[axis] = shape[axis] * window.dilations[axis - 1];
            let spread = b.reshape(b.pad(b.unsqueeze(filter, &[axis as i64 + 1])?, pads, 0.0)?, shape)?;
            filter = b.fit(spread, axis as i64, window.extent(axis - 1, kernel[axis - 1]).into())?;
        }
        return b
            .op(
                Op::ConvTranspose(Window { dilations: vec![1, 1], ..window.clone() }, sizes.to_vec()),
                &[x, filter, bias],
            )
            .map(Some);
    }
    let input = &b.shape(x)[1..3];
    let fits = (0..2).all(|axis| window.output(axis, sizes[axis], kernel[axis]) == input[axis]);
    if window.padding == Padding::Same || window.padding.is_valid() && fits {
        return Ok(None);
    }
    if let Some(same) = as_same(window, sizes, kernel).filter(|_| fits) {
        return b.op(Op::ConvTranspose(same, sizes.to_vec()), &[x, filter, bias]).map(Some);
    }
    // Compute everything that the input reaches, and crop.
    let pads = all_pads(window, sizes, kernel);
    let reach: Vec<_> = (0..2).map(|axis| (input[axis] - 1) * window.strides[axis] + kernel[axis]).collect();
    let beyond = (0..2).any(|axis| !(reach[axis] - pads[axis + 1].0 - sizes[axis]).is_non_negative());
    let mut y =
        b.layer(Op::ConvTranspose(unpadded(window), reach.clone()), x, filter, (!beyond).then_some(bias))?;
    let mut spans: Vec<_> = b.shape(y).iter().map(|&size| Span::all(size)).collect();
    let mut extra = vec![(Dim::ZERO, Dim::ZERO); 4];
    for axis in 0..2 {
        spans[axis + 1] = Span::exact(pads[axis + 1].0, sizes[axis]);
        extra[axis + 1].1 = (pads[axis + 1].0 + sizes[axis] - reach[axis]).at_least(0);
    }
    y = b.op(Op::Slice(spans), &[b.pad(y, extra, 0.0)?])?;
    Ok(Some(if beyond { b.add(y, bias)? } else { y }))
}

fn pool(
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
    let pads = all_pads(window, sizes, kernel);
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
        let lowest = dtype.range().map_or(f64::NEG_INFINITY, |range| range.0 as f64);
        return slide(x, if is_rectified { 0.0 } else { lowest }).map(Some);
    }
    let ones = b.fill(dtype, 1.0, [&[Dim::ONE], &sizes[..kernel.len()], &[Dim::ONE]].concat())?;
    b.div(slide(x, 0.0)?, slide(ones, 0.0)?).map(Some)
}
