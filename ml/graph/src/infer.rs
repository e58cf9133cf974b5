//! Each op's operand checks and result type.

use crate::{Binary, DType, Dim, Op, PadMode, Padding, Reduction, Span, Type, Unary, Window, permute};
use anyhow::{Context, Result, bail, ensure};

/// The largest stride, dilation, kernel, block or explicit padding.
const MAX_WINDOW: i64 = 1 << 20;

/// Checks the operands, and gives the type of the result.
pub(crate) fn infer(op: &Op, inputs: &[&Type]) -> Result<Type> {
    let ty = result_type(op, inputs)?;
    ty.check()?;
    Ok(ty)
}

fn result_type(op: &Op, inputs: &[&Type]) -> Result<Type> {
    Ok(match (op, inputs) {
        (Op::Param(ty) | Op::Dims(ty, _) | Op::ReadVariable(_, ty), []) | (Op::Result(_, ty), [_]) => {
            ty.clone()
        }
        (Op::Const(tensor), []) => tensor.ty(),
        (Op::Bind(_), [x]) => (*x).clone(),
        (Op::Iota(size), []) => Type::new(DType::I32, [*size]),
        (Op::Random(_, shape), []) => Type::new(DType::F32, shape.clone()),
        (Op::If(_) | Op::While(_) | Op::AssignVariable(_) | Op::Custom(..), _) => Type::new(DType::Bool, []),
        (Op::Unary(function), [x]) => Type::new(unary(*function, x.dtype)?, x.shape.clone()),
        (Op::Binary(function), [a, b]) => {
            Type::new(binary(*function, same_dtype(inputs)?)?, broadcast(&a.shape, &b.shape)?)
        }
        (Op::Select, [condition, a, b]) => {
            ensure!(condition.dtype == DType::Bool, "the condition is {}, not bool", condition.dtype);
            Type::new(
                same_dtype(&inputs[1..])?,
                broadcast(&condition.shape, &broadcast(&a.shape, &b.shape)?)?,
            )
        }
        (Op::Cast(dtype), [x]) => {
            ensure!(
                x.dtype == *dtype || x.dtype.size() * dtype.size() > 0,
                "cannot cast {} to {dtype}",
                x.dtype
            );
            Type::new(*dtype, x.shape.clone())
        }
        (Op::Bitcast(dtype), [x]) => bitcast(x, *dtype)?,
        (Op::FakeQuant(grid), [x]) => {
            ensure!(grid.scale.get() > 0.0 && grid.low <= grid.high, "the quantisation range is empty");
            float(x, 0)?
        }
        (Op::Softmax | Op::LogSoftmax | Op::LocalResponseNorm { .. }, [x]) => float(x, 1)?,
        (Op::CumSum { axis, .. }, [x]) => ranked(x, axis + 1)?,
        (Op::NonZero(count), [x]) => Type::new(DType::I64, [*count, Dim::Known(x.shape.len() as i64)]),
        (Op::Reduce(reduction, axes), [x]) => reduce(*reduction, axes, x)?,
        (Op::TopK(k), [x]) => {
            let size = *x.shape.last().context("the input must have rank 1 or more")?;
            ensure!(size.less_than(*k) != Dim::ONE, "k is {k:?}, but the axis has {size:?} elements");
            with_last(x, *k)
        }
        (Op::Rfft, [x]) => {
            let size = float(x, 1)?.shape[x.shape.len() - 1];
            ensure!(
                size.known().is_some_and(|n| n > 1 && n.count_ones() == 1),
                "the length must be a power of two"
            );
            Type { dtype: DType::C64, ..with_last(x, size.floor_div(2) + 1) }
        }
        (Op::NonMaxSuppression(count), [boxes, scores, limit, overlap, least]) => {
            ensure!(
                matches!(boxes.shape[..], [_, four] if !four.conflicts(4.into())),
                "boxes must be [n, 4], not {boxes:?}"
            );
            ensure!(
                matches!(scores.shape[..], [n] if !n.conflicts(boxes.shape[0])),
                "scores must be [n], not {scores:?}"
            );
            ensure!([limit, overlap, least].iter().all(|x| x.shape.is_empty()), "the limits must be scalars");
            Type::new(DType::I32, [*count])
        }
        (Op::MatMul(transposed), [a, b]) => Type::new(same_dtype(inputs)?, matmul(a, b, *transposed)?),
        (Op::Dense, [x, weights, bias]) => {
            same_dtype(inputs)?;
            let fits = matches!((&x.shape[..], &weights.shape[..]), (&[.., a], &[n, b]) if !a.conflicts(b) && bias.shape == [n]);
            ensure!(fits, "{x:?} does not fit the weights {weights:?} and the bias {bias:?}");
            with_last(&float(x, 1)?, weights.shape[0])
        }
        (Op::Conv(_) | Op::ConvTranspose(..), [x, filter, bias]) => {
            Type::new(same_dtype(inputs)?, convolution(op, &float(x, 3)?, filter, bias)?)
        }
        (Op::ScatterNd(_), [indices, updates]) => {
            Type::new(updates.dtype, movement(op, indices, &[updates])?)
        }
        (_, [x, rest @ ..]) => Type::new(x.dtype, movement(op, x, rest)?),
        _ => bail!("{} has no operands", op.name()),
    })
}

/// The result shape of an op that rearranges elements.
fn movement(op: &Op, x: &Type, rest: &[&Type]) -> Result<Vec<Dim>> {
    let (shape, rank) = (&x.shape, x.shape.len());
    let per_axis = |count: usize| {
        ensure!(count == rank, "{count} axes are described, but the input is {x:?}");
        Ok(shape.iter().copied())
    };
    Ok(match (op, rest) {
        (Op::Reshape(target), []) => {
            ensure!(!x.elements().conflicts(target.iter().product()), "cannot reshape {x:?} to {target:?}");
            target.clone()
        }
        (Op::Transpose(order), []) => {
            ensure!(
                order.len() == rank && (0..rank).all(|axis| order.contains(&axis)),
                "{order:?} does not permute {x:?}"
            );
            permute(shape, order)
        }
        (Op::Broadcast(target), []) => {
            let result = broadcast(shape, target)?;
            let fits =
                result.len() == target.len() && result.iter().zip(target).all(|(a, b)| !a.conflicts(*b));
            ensure!(fits, "cannot broadcast {x:?} to {target:?}");
            target.clone()
        }
        (Op::Tile(repeats), []) => {
            per_axis(repeats.len())?.zip(repeats).map(|(size, &times)| size * times).collect()
        }
        (Op::Concat(axis), _) => concat(x, rest, *axis)?,
        (Op::Slice(spans), []) => {
            for (size, span) in per_axis(spans.len())?.zip(spans) {
                let selected = Span::new(span.start, span.end, span.step, size).size.known();
                ensure!(
                    selected.zip(span.size.known()).is_none_or(|(a, b)| a == b),
                    "{spans:?} is outside {x:?}"
                );
            }
            spans.iter().map(|span| span.size).collect()
        }
        (Op::Pad(mode, pads), [fill]) => {
            ensure!(
                fill.dtype == x.dtype && fill.shape.is_empty(),
                "the padding value must be a {} scalar",
                x.dtype
            );
            for (size, pad) in
                per_axis(pads.len())?.zip(pads).flat_map(|(size, pad)| [(size, pad.0), (size, pad.1)])
            {
                let room = size - i64::from(*mode == PadMode::Reflect);
                let fits = *mode == PadMode::Constant || pad == Dim::ZERO || room.less_than(pad) != Dim::ONE;
                ensure!(fits && pad.less_than(0) != Dim::ONE, "cannot pad {x:?} by {pads:?}");
            }
            shape.iter().zip(pads).map(|(&size, &(before, after))| size + before + after).collect()
        }
        (&Op::Gather { axis, batch }, [indices]) => {
            ensure!(
                axis < rank && batch <= axis.min(indices.shape.len()),
                "cannot gather on axis {axis} of {x:?}"
            );
            ensure!(
                agree(&shape[..batch], &index_shape(indices)?[..batch]),
                "the batches of {x:?} and {indices:?} differ"
            );
            [&shape[..axis], &indices.shape[batch..], &shape[axis + 1..]].concat()
        }
        (Op::Segments(_, count), [ids]) => {
            ensure!(rank > 0 && agree(&shape[..1], index_shape(ids)?), "the ids {ids:?} do not fit {x:?}");
            [&[*count], &shape[1..]].concat()
        }
        (Op::GatherNd, [indices]) => indexed(shape, indices)?,
        (Op::ScatterNd(target), [updates]) => {
            ensure!(
                agree(&indexed(target, x)?, &updates.shape),
                "the updates {updates:?} do not fit the indices {x:?}"
            );
            target.clone()
        }
        (Op::UpdateSlice, [update, start]) => {
            same_dtype(&[x, update])?;
            let inside =
                per_axis(update.shape.len())?.zip(&update.shape).all(|(a, &b)| a.less_than(b) != Dim::ONE);
            ensure!(
                inside && index_shape(start)? == [Dim::Known(rank as i64)],
                "{update:?} does not fit in {x:?}"
            );
            shape.clone()
        }
        (&Op::Shuffle { axis, groups }, []) => {
            divide(ranked(x, axis + 1)?.shape[axis], groups)?;
            shape.clone()
        }
        _ if rest.is_empty() => spatial(op, x)?,
        _ => bail!("{} cannot take {} operands", op.name(), rest.len() + 1),
    })
}

fn spatial(op: &Op, x: &Type) -> Result<Vec<Dim>> {
    Ok(match (op, &x.shape[..]) {
        (Op::Pool(_, kernel, window), &[batch, ref sizes @ .., channels]) => {
            [&[batch], &slide(window, sizes, kernel)?[..], &[channels]].concat()
        }
        (&Op::Resize(_, [height, width]), &[batch, _, _, channels]) => vec![batch, height, width, channels],
        (&Op::DepthToSpace(block), &[n, h, w, c]) => {
            vec![n, h * block, w * block, divide(divide(c, block)?, block)?]
        }
        (&Op::SpaceToDepth(block), &[n, h, w, c]) => {
            vec![n, divide(h, block)?, divide(w, block)?, c * block * block]
        }
        (Op::SpaceToBatch(blocks, pads) | Op::BatchToSpace(blocks, pads), _) => {
            ensure!(
                blocks.len() == pads.len(),
                "there are {} blocks, but {} paddings",
                blocks.len(),
                pads.len()
            );
            let mut shape = ranked(x, blocks.len() + 1)?.shape;
            for (axis, (&block, &(before, after))) in (1..).zip(blocks.iter().zip(pads)) {
                (shape[0], shape[axis]) = match op {
                    Op::SpaceToBatch(..) => (shape[0] * block, divide(shape[axis] + before + after, block)?),
                    _ => (divide(shape[0], block)?, shape[axis] * block - before - after),
                };
            }
            shape
        }
        _ => bail!("{} cannot take {x:?}", op.name()),
    })
}

fn unary(function: Unary, dtype: DType) -> Result<DType> {
    use Unary::*;
    let allowed = match function {
        Not => dtype == DType::Bool,
        Real | Imag | ComplexAbs => dtype.is_complex(),
        Abs | Neg | Sign | Square | Relu | Relu6 => dtype.is_float() || dtype.is_integer(),
        _ => dtype.is_float(),
    };
    ensure!(allowed, "{function:?} is not defined on {dtype}");
    Ok(match dtype {
        DType::C64 => DType::F32,
        DType::C128 => DType::F64,
        other => other,
    })
}

fn binary(function: Binary, dtype: DType) -> Result<DType> {
    use Binary::*;
    let allowed = match function {
        Equal | NotEqual => true,
        And | Or => dtype == DType::Bool,
        BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight => dtype.is_integer(),
        Atan2 => dtype.is_float(),
        Mul if dtype.is_complex() => true,
        _ => dtype.is_float() || dtype.is_integer(),
    };
    ensure!(allowed, "{function:?} is not defined on {dtype}");
    Ok(if function.is_comparison() { DType::Bool } else { dtype })
}

fn bitcast(x: &Type, dtype: DType) -> Result<Type> {
    let (from, to) = (x.dtype.size() as i64, dtype.size() as i64);
    ensure!(from * to > 0, "cannot reinterpret {} as {dtype}", x.dtype);
    let mut shape = x.shape.clone();
    if from > to {
        shape.push(Dim::Known(from / to));
    } else if from < to {
        ensure!(shape.pop() == Some(Dim::Known(to / from)), "cannot reinterpret {x:?} as {dtype}");
    }
    Ok(Type::new(dtype, shape))
}

fn reduce(reduction: Reduction, axes: &[usize], x: &Type) -> Result<Type> {
    let logical = matches!(reduction, Reduction::Any | Reduction::All);
    let allowed = if logical { x.dtype == DType::Bool } else { x.dtype.is_float() || x.dtype.is_integer() };
    ensure!(allowed, "{reduction:?} is not defined on {}", x.dtype);
    let mut result = ranked(x, axes.iter().max().map_or(0, |axis| axis + 1))?;
    axes.iter().for_each(|&axis| result.shape[axis] = Dim::ONE);
    if matches!(reduction, Reduction::ArgMax | Reduction::ArgMin) {
        ensure!(axes.len() == 1, "{reduction:?} takes one axis");
        result.dtype = DType::I32;
    }
    Ok(result)
}

fn matmul(a: &Type, b: &Type, transposed: [bool; 2]) -> Result<Vec<Dim>> {
    let (&[ref left @ .., a0, a1], &[ref right @ .., b0, b1]) = (&a.shape[..], &b.shape[..]) else {
        bail!("both matrices must have rank 2 or more, but they are {a:?} and {b:?}");
    };
    let (rows, inner) = if transposed[0] { (a1, a0) } else { (a0, a1) };
    let (depth, columns) = if transposed[1] { (b1, b0) } else { (b0, b1) };
    ensure!(
        !inner.conflicts(depth) && (a.dtype.is_float() || a.dtype.is_integer()),
        "cannot multiply {a:?} by {b:?}"
    );
    Ok([broadcast(left, right)?, vec![rows, columns]].concat())
}

fn convolution(op: &Op, x: &Type, filter: &Type, bias: &Type) -> Result<Vec<Dim>> {
    let rank = x.shape.len();
    let sizes = filter.static_shape().filter(|sizes| sizes.len() == rank && !sizes.contains(&0));
    let sizes: Vec<_> = sizes
        .with_context(|| format!("the filter {filter:?} does not fit {x:?}"))?
        .iter()
        .map(|&n| n as i64)
        .collect();
    let (outputs, kernel, depth) = (sizes[0], &sizes[1..rank - 1], sizes[rank - 1]);
    let groups = x.shape[rank - 1]
        .known()
        .map_or(1, |channels| if channels % depth == 0 { channels / depth } else { 0 });
    ensure!(groups > 0 && outputs % groups == 0, "the channels of {x:?} do not fit the filter {filter:?}");
    ensure!(bias.shape == [filter.shape[0]], "the bias {bias:?} does not fit the filter {filter:?}");
    let spatial = match op {
        Op::ConvTranspose(window, output) => {
            window.check(output.len(), kernel)?;
            ensure!(groups == 1, "the channels of {x:?} do not fit the filter {filter:?}");
            output.clone()
        }
        Op::Conv(window) => slide(window, &x.shape[1..rank - 1], kernel)?,
        _ => unreachable!("the caller matched a convolution"),
    };
    Ok([&[x.shape[0]], &spatial[..], &[filter.shape[0]]].concat())
}

impl Window {
    /// Checks that the window and the kernel describe `rank` spatial axes, with sensible numbers.
    pub fn check(&self, rank: usize, kernel: &[i64]) -> Result<()> {
        for (what, numbers) in
            [("strides", &self.strides[..]), ("dilations", &self.dilations), ("kernel sizes", kernel)]
        {
            let sensible = numbers.len() == rank && numbers.iter().all(|n| (1..=MAX_WINDOW).contains(n));
            ensure!(sensible && rank > 0, "the {what} {numbers:?} do not suit {rank} spatial axes");
        }
        if let Padding::Explicit(pads) = &self.padding {
            let sensible =
                pads.iter().all(|&(before, after)| before.min(after) >= 0 && before.max(after) <= MAX_WINDOW);
            ensure!(sensible && pads.len() == rank, "the padding {pads:?} does not suit {rank} spatial axes");
        }
        Ok(())
    }
}

fn slide(window: &Window, sizes: &[Dim], kernel: &[i64]) -> Result<Vec<Dim>> {
    window.check(sizes.len(), kernel)?;
    Ok((0..sizes.len()).map(|axis| window.output(axis, sizes[axis], kernel[axis])).collect())
}

fn concat(first: &Type, rest: &[&Type], axis: usize) -> Result<Vec<Dim>> {
    let mut shape = ranked(first, axis + 1)?.shape;
    for other in rest {
        let mismatch = || format!("cannot join {first:?} and {other:?} on axis {axis}");
        ensure!(other.dtype == first.dtype && other.shape.len() == shape.len(), mismatch());
        for (index, (size, &theirs)) in shape.iter_mut().zip(&other.shape).enumerate() {
            ensure!(index == axis || !size.conflicts(theirs), mismatch());
            if index == axis {
                *size = *size + theirs;
            } else if theirs.known().is_some() {
                *size = theirs;
            }
        }
    }
    Ok(shape)
}

/// The shape that rows of coordinates select from `shape`.
fn indexed(shape: &[Dim], indices: &Type) -> Result<Vec<Dim>> {
    match index_shape(indices)? {
        [outer @ .., Dim::Known(depth)] if *depth as usize <= shape.len() => {
            Ok([outer, &shape[*depth as usize..]].concat())
        }
        _ => bail!("{indices:?} cannot index the shape {shape:?}"),
    }
}

fn index_shape(indices: &Type) -> Result<&[Dim]> {
    ensure!(indices.dtype.is_integer(), "indices must be integers, not {}", indices.dtype);
    Ok(&indices.shape)
}

/// The shape that two shapes broadcast to.
pub(crate) fn broadcast(a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
    let rank = a.len().max(b.len());
    let at = |shape: &[Dim], axis: usize| {
        (axis + shape.len()).checked_sub(rank).map_or(Dim::ONE, |index| shape[index])
    };
    let sizes: Option<_> = (0..rank).map(|axis| at(a, axis).broadcast(at(b, axis))).collect();
    sizes.with_context(|| format!("the shapes {a:?} and {b:?} do not broadcast"))
}

fn agree(a: &[Dim], b: &[Dim]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| !a.conflicts(*b))
}

fn divide(size: Dim, by: i64) -> Result<Dim> {
    ensure!(
        (1..=MAX_WINDOW).contains(&by) && size.known().is_none_or(|n| n % by == 0),
        "{by} does not divide {size:?}"
    );
    Ok(size.floor_div(by))
}

fn same_dtype(inputs: &[&Type]) -> Result<DType> {
    ensure!(
        inputs.iter().all(|ty| ty.dtype == inputs[0].dtype),
        "the operands {inputs:?} differ in element type"
    );
    Ok(inputs[0].dtype)
}

fn ranked(x: &Type, least: usize) -> Result<Type> {
    ensure!(x.shape.len() >= least, "the input must have rank {least} or more, but it is {x:?}");
    Ok(x.clone())
}

fn float(x: &Type, least_rank: usize) -> Result<Type> {
    ensure!(x.dtype.is_float(), "the input must be floating-point, but it is {x:?}");
    ranked(x, least_rank)
}

fn with_last(x: &Type, size: Dim) -> Type {
    Type::new(x.dtype, [&x.shape[..x.shape.len() - 1], &[size]].concat())
}
