//! Constants, and the ops that move, select or scatter elements.

use super::Table;
use super::Translation::{Many, One};
use crate::call::Call;
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::{Binary, Builder, DType, Dim, Op, PadMode, Reduction, Span, Tensor, Value};

pub(super) const OPS: Table = &[
    ("Compress", One(|n| n.b.compress(along_axis(n)?, n.input(1)?, n.int("axis", 0)))),
    ("Concat", One(|n| n.b.concat(&n.all(), n.required("axis")?.int))),
    ("Constant", One(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("DepthToSpace", One(depth_to_space)),
    ("Dropout", Many(dropout)),
    (
        "Expand",
        One(|n| {
            n.b.broadcast(n.x()?, Builder::broadcast_shapes(n.b.shape(n.x()?), &n.b.to_dims(n.input(1)?)?)?)
        }),
    ),
    ("EyeLike", One(eye_like)),
    ("Flatten", One(|n| flatten(n.b, n.x()?, n.int("axis", 1)))),
    ("Gather", One(gather)),
    ("GatherElements", One(|n| n.b.op(Op::GatherNd, &[n.x()?, element_coordinates(n)?]))),
    ("GatherND", One(|n| n.b.op(Op::GatherNd, &[n.x()?, row_coordinates(n)?]))),
    ("Identity", One(|n| n.x())),
    ("NonZero", One(|n| n.b.transpose(n.b.op(Op::NonZero(Dim::fresh()), &[n.x()?])?, [1, 0]))),
    ("OneHot", One(one_hot)),
    ("Pad", One(pad)),
    ("Range", One(|n| n.b.range(n.x()?, n.input(1)?, n.input(2)?))),
    ("Reshape", One(reshape)),
    (
        "ReverseSequence",
        One(|n| n.b.reverse_sequences(n.x()?, n.input(1)?, n.int("batch_axis", 1), n.int("time_axis", 0))),
    ),
    ("Scatter", One(|n| scatter(n, element_coordinates(n)?))),
    ("ScatterElements", One(|n| scatter(n, element_coordinates(n)?))),
    ("ScatterND", One(|n| scatter(n, row_coordinates(n)?))),
    ("Shape", One(shape)),
    ("Size", One(|n| n.b.dim_scalar(DType::I64, n.b[n.x()?].ty.elements()))),
    ("Slice", One(slice)),
    ("SpaceToDepth", One(space_to_depth)),
    ("Split", Many(split)),
    ("Squeeze", One(|n| n.b.squeeze_or_all(n.x()?, &n.list("axes", 1)?.unwrap_or_default()))),
    ("Tile", One(|n| n.b.op(Op::Tile(n.b.to_dims(n.input(1)?)?), &[n.x()?]))),
    (
        "Transpose",
        One(|n| {
            n.b.transpose_by(n.x()?, &n.ints("perm").unwrap_or((0..n.b.rank(n.x()?) as i64).rev().collect()))
        }),
    ),
    ("Trilu", One(triangle)),
    ("Unique", Many(unique)),
    ("Unsqueeze", One(|n| n.b.unsqueeze(n.x()?, &n.list("axes", 1)?.context("the axes are missing")?))),
];

fn constant(n: &Call) -> Result<Value> {
    let name = &n.node.attributes.first().context("it has no value")?.name;
    let value = n.required(name)?;
    Ok(n.b.constant(match (name.as_str(), &value.tensor) {
        ("value", Some(tensor)) => n.scope.importer.weights.tensor(tensor)?,
        ("value_float", _) => Tensor::scalar(DType::F32, value.float.into()),
        ("value_floats", _) => Tensor::from_vec(DType::F32, vec![value.floats.len()], value.floats.clone()),
        ("value_int", _) => Tensor::from_vec(DType::I64, Vec::new(), vec![value.int]),
        ("value_ints", _) => Tensor::from_vec(DType::I64, vec![value.ints.len()], value.ints.clone()),
        ("value_string", _) => Tensor::from_strings(Vec::new(), std::slice::from_ref(&value.text))?,
        ("value_strings", _) => Tensor::from_strings(vec![value.texts.len()], &value.texts)?,
        _ => bail!("a constant given as `{name}` is not supported"),
    }))
}

fn constant_of_shape(n: &Call) -> Result<Value> {
    let given = n.attribute("value").and_then(|value| value.tensor.as_ref());
    let value = given
        .map_or(Ok(Tensor::scalar(DType::F32, 0.0)), |tensor| n.scope.importer.weights.tensor(tensor))?;
    n.b.broadcast(n.b.reshape(n.b.constant(value), [])?, n.b.to_dims(n.x()?)?)
}

/// The input, flattened unless the node names an axis.
fn along_axis(n: &Call) -> Result<Value> {
    if n.attribute("axis").is_some() { n.x() } else { n.b.flatten(n.x()?) }
}

fn unique(n: &Call) -> Result<Vec<Value>> {
    let (b, x, axis) = (n.b, along_axis(n)?, n.int("axis", 0));
    let found = b.distinct_rows(flatten(b, b.move_axis(x, axis, 0)?, 1)?, n.int("sorted", 1) != 0)?;
    let wide = [found.firsts, found.groups, found.counts].map(|indices| b.cast(indices, DType::I64));
    [b.gather(x, found.firsts, axis)].into_iter().chain(wide).collect()
}

fn depth_to_space(n: &Call) -> Result<Value> {
    let (b, block) = (n.b, n.required("blocksize")?.int);
    b.as_channels_last(n.x()?, |mut x| {
        if n.text("mode", "DCR") == "CRD" {
            x = b.op(
                Op::Shuffle { axis: 3, groups: b.static_size(x, 3)? / block.saturating_mul(block).max(1) },
                &[x],
            )?;
        }
        b.op(Op::DepthToSpace(block), &[x])
    })
}

fn space_to_depth(n: &Call) -> Result<Value> {
    let (b, block) = (n.b, n.required("blocksize")?.int);
    b.as_channels_last(n.x()?, |x| {
        let y = b.op(Op::SpaceToDepth(block), &[x])?;
        if n.text("mode", "DCR") == "CRD" {
            b.op(Op::Shuffle { axis: 3, groups: block * block }, &[y])
        } else {
            Ok(y)
        }
    })
}

fn dropout(n: &Call) -> Result<Vec<Value>> {
    let is_zero = |index| n.optional(index).map(|value| n.b.splat(value) == Some(0.0));
    ensure!(
        is_zero(2).unwrap_or(true) || is_zero(1) == Some(true),
        "its training mode or its ratio must be a constant zero"
    );
    Ok(vec![n.x()?, n.b.fill(DType::Bool, 1.0, n.b.shape(n.x()?))?])
}

fn eye_like(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let diagonal = Some(b.scalar(DType::I32, n.int("k", 0) as f64));
    b.band(b.fill(n.dtype("dtype", b.dtype(x))?, 1.0, b.shape(x))?, diagonal, diagonal)
}

fn triangle(n: &Call) -> Result<Value> {
    let diagonal = n.optional(1).or(Some(n.b.scalar(DType::I32, 0.0)));
    if n.int("upper", 1) != 0 { n.b.band(n.x()?, diagonal, None) } else { n.b.band(n.x()?, None, diagonal) }
}

pub(super) fn flatten(b: &Builder, x: Value, axis: i64) -> Result<Value> {
    let (outer, inner) =
        b.shape(x).split_at(if axis == b.rank(x) as i64 { b.rank(x) } else { b.axis(x, axis)? });
    b.reshape(x, [outer.iter().product(), inner.iter().product()])
}

fn wrapped_indices(n: &Call) -> Result<Value> {
    n.b.wrap_indices(n.input(1)?, n.b.dim_scalar(DType::I32, n.b.size(n.x()?, n.int("axis", 0))?)?)
}

fn gather(n: &Call) -> Result<Value> {
    let (b, axis, indices) = (n.b, n.int("axis", 0), wrapped_indices(n)?);
    // As a slice, one position can merge with its neighbours into a split.
    match b.symbolic(indices).filter(|_| b.rank(indices) == 0) {
        Some(index) => b.squeeze(b.narrow(n.x()?, axis, index[0], Dim::ONE)?, &[axis]),
        None => b.gather(n.x()?, indices, axis),
    }
}

fn element_coordinates(n: &Call) -> Result<Value> {
    ensure!(n.b.rank(n.input(1)?) == n.b.rank(n.x()?), "the data and the indices differ in rank");
    n.b.coordinates(wrapped_indices(n)?, n.b.axis(n.x()?, n.int("axis", 0))?)
}

fn row_coordinates(n: &Call) -> Result<Value> {
    let (b, indices, batch) = (n.b, n.input(1)?, n.int("batch_dims", 0) as usize);
    let depth = b.static_size(indices, -1)? as usize;
    let sizes = b
        .shape(n.x()?)
        .get(batch..batch.saturating_add(depth))
        .filter(|_| batch < b.rank(indices))
        .context("the indices do not fit the data")?;
    let own = b.cast(b.wrap_indices(indices, b.dim_vector(DType::I32, sizes))?, DType::I32)?;
    let column = [&b.shape(indices)[..b.rank(indices) - 1], &[Dim::ONE]].concat();
    let batches = (0..batch).map(|axis| b.broadcast(b.positions(&column, axis)?, column.clone()));
    b.concat(&batches.chain([Ok(own)]).collect::<Result<Vec<_>>>()?, -1)
}

fn scatter(n: &Call, coordinates: Value) -> Result<Value> {
    let reduction = match n.text("reduction", "none") {
        "none" => return n.b.scatter_replace(n.x()?, coordinates, n.input(2)?),
        "add" => Reduction::Sum,
        "mean" => Reduction::Mean,
        "mul" => Reduction::Product,
        "max" => Reduction::Max,
        "min" => Reduction::Min,
        other => bail!("the reduction `{other}` is not supported"),
    };
    n.b.scatter_reduce(reduction, n.x()?, coordinates, n.input(2)?)
}

fn one_hot(n: &Call) -> Result<Value> {
    let b = n.b;
    let (depth, values) = (b.cast(n.input(1)?, DType::I32)?, b.unstack(n.input(2)?, 0, 2)?);
    let indices = b.wrap_indices(b.cast(n.x()?, DType::I32)?, b.reshape(depth, [])?)?;
    b.one_hot(indices, b.to_dim(depth)?, n.int("axis", -1), values[1], values[0])
}

/// A list of sizes, from an input or from the attribute that older opsets use.
fn dims(n: &Call, name: &str, index: usize) -> Result<Option<Vec<Dim>>> {
    match n.optional(index) {
        Some(value) => n.b.to_dims(value).map(Some),
        None => Ok(n.ints(name).map(|sizes| sizes.into_iter().map(Dim::Known).collect())),
    }
}

fn pad(n: &Call) -> Result<Value> {
    let (b, mut x) = (n.b, n.x()?);
    let axes = n.list("axes", 3)?.unwrap_or((0..b.rank(x) as i64).collect());
    let amounts = dims(n, "pads", 1)?
        .filter(|pads| pads.len() == 2 * axes.len())
        .context("there must be two pads for each axis")?;
    let mut pads = vec![(Dim::ZERO, Dim::ZERO); b.rank(x)];
    for (index, &axis) in axes.iter().enumerate() {
        let (before, after) = (amounts[index], amounts[axes.len() + index]);
        // A negative amount crops, and what it lacks in elements it takes from the opposite padding.
        let length = b.size(x, axis)?;
        let (skipped, cut) = ((-before).at_least(0).at_most(length), (-after).at_least(0).at_most(length));
        x = b.narrow(x, axis, skipped, length - skipped - cut)?;
        let (before, after) = (before + skipped, after + cut);
        pads[b.axis(x, axis)?] =
            ((before + after.at_most(0)).at_least(0), (after + before.at_most(0)).at_least(0));
    }
    let fill =
        n.optional(2).map_or(Ok(b.scalar(b.dtype(x), n.float("value", 0.0))), |fill| b.reshape(fill, []))?;
    match n.text("mode", "constant") {
        "constant" => b.op(Op::Pad(PadMode::Constant, pads), &[x, fill]),
        "reflect" => b.op(Op::Pad(PadMode::Reflect, pads), &[x, fill]),
        mode @ ("edge" | "wrap") => (0..)
            .zip(pads)
            .filter(|(_, pad)| *pad != (Dim::ZERO, Dim::ZERO))
            .try_fold(x, |x, (axis, (before, after))| {
                let size = b.size(x, axis)?;
                let at =
                    b.sub(b.iota(DType::I32, before + size + after)?, b.dim_scalar(DType::I32, before)?)?;
                let inside = match mode {
                    "edge" => b.clamp(at, 0.0, b.dim_scalar(DType::I32, size - 1)?)?,
                    _ => b.binary(Binary::FloorMod, at, b.dim_scalar(DType::I32, size)?)?,
                };
                b.gather(x, inside, axis)
            }),
        other => bail!("the mode `{other}` is not supported"),
    }
}

fn reshape(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let mut shape = b.to_dims(n.input(1)?)?;
    if !n.flag("allowzero") {
        for (size, &own) in shape
            .iter_mut()
            .zip(b.shape(x))
            .filter(|(size, _)| size.known().is_some() || size.is_data_dependent())
        {
            *size = size.equals(0).select(own, *size);
        }
    }
    b.reshape_inferring(x, &shape)
}

fn shape(n: &Call) -> Result<Value> {
    let shape = n.b.shape(n.x()?);
    let rank = shape.len() as i64;
    let [start, end] = [n.int("start", 0), n.int("end", rank)]
        .map(|axis| (if axis < 0 { axis + rank } else { axis }).clamp(0, rank) as usize);
    Ok(n.b.dim_vector(DType::I64, &shape[start..end.max(start)]))
}

fn slice(n: &Call) -> Result<Value> {
    let (b, x) = (n.b, n.x()?);
    let bounds = |name, index| match n.optional(index) {
        // A bound that is cut out of a list of offsets has a dynamic length. LiteRT checks that it is 1.
        Some(list) if matches!(b[list].op, Op::Slice(_)) && b[list].ty.static_shape().is_none() => {
            b.to_dims(b.reshape(list, [Dim::ONE])?).map(Some)
        }
        _ => dims(n, name, index),
    };
    let (starts, ends) = bounds("starts", 1)?.zip(bounds("ends", 2)?).context("the bounds are missing")?;
    let axes = n.list("axes", 3)?.unwrap_or((0..starts.len() as i64).collect());
    let steps = n.list("steps", 4)?.unwrap_or(vec![1; starts.len()]);
    ensure!(
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
        "the bounds, axes and steps differ in length"
    );
    ensure!(!steps.contains(&0), "a step is zero");
    let mut spans: Vec<_> = b.shape(x).iter().map(|&size| Span::all(size)).collect();
    for (index, &axis) in axes.iter().enumerate() {
        let (start, length) = (starts[index], b.size(x, axis)?);
        // Going backward from before the beginning, ONNX still takes the first element, unlike Python.
        let start = if steps[index] < 0 && start != Dim::Known(-1) { start.at_least(-length) } else { start };
        spans[b.axis(x, axis)?] = Span::new(Some(start), Some(ends[index]), steps[index], length);
    }
    b.op(Op::Slice(spans), &[x])
}

fn split(n: &Call) -> Result<Vec<Value>> {
    let (b, x, axis) = (n.b, n.x()?, n.int("axis", 0));
    let sizes = match n.optional(1).and_then(|sizes| b.tensor(sizes)) {
        Some(sizes) => Some(sizes.i64s().into_iter().map(Dim::Known).collect()),
        None => dims(n, "split", 1)?,
    };
    let count = n.node.outputs.len().max(1);
    let even = [vec![b.size(x, axis)?.ceil_div(count as i64); count - 1], vec![Dim::Known(-1)]].concat();
    b.split(x, axis, &sizes.unwrap_or(even))
}
