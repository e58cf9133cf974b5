//! Slices, pads and matrix products of more axes than LiteRT's kernels take.

use anyhow::Result;
use gust_ml_graph::{Builder, Dim, Op, Span, Value};

const MAX_RANK: usize = 5;

pub(super) fn expand(b: &Builder, op: &Op, inputs: &[Value]) -> Result<Option<Value>> {
    if inputs.iter().all(|&input| b.rank(input) <= MAX_RANK) {
        return Ok(None);
    }
    let none = (Dim::ZERO, Dim::ZERO);
    Ok(Some(match op {
        Op::Slice(spans) => axis_by_axis(b, inputs, &|axis, [outer, _, inner]| {
            Op::Slice(vec![Span::all(outer), spans[axis], Span::all(inner)])
        })?,
        Op::Pad(mode, pads) => {
            axis_by_axis(b, inputs, &|axis, _| Op::Pad(*mode, vec![none, pads[axis], none]))?
        }
        Op::MatMul(_) => {
            let split = |x: Value| b.shape(x).split_at(b.rank(x) - 2);
            let batch = Builder::broadcast_shapes(split(inputs[0]).0, split(inputs[1]).0)?;
            let merged = |x: Value| {
                let whole = b.broadcast(x, [&batch, split(x).1].concat())?;
                b.reshape(whole, [&[batch.iter().product()], split(x).1].concat())
            };
            let product = b.op(op.clone(), &[merged(inputs[0])?, merged(inputs[1])?])?;
            b.reshape(product, [&batch, split(product).1].concat())?
        }
        _ => return Ok(None),
    }))
}

/// Applies an op to each axis in turn, with the axes before it merged, and those after it.
fn axis_by_axis(b: &Builder, inputs: &[Value], op: &dyn Fn(usize, [Dim; 3]) -> Op) -> Result<Value> {
    (0..b.rank(inputs[0])).try_fold(inputs[0], |x, axis| {
        let mut shape = b.shape(x).to_vec();
        let merged = [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
        let result = b.op(op(axis, merged), &[&[b.reshape(x, merged)?], &inputs[1..]].concat())?;
        shape[axis] = b.shape(result)[1];
        b.reshape(result, shape)
    })
}
