//! `If`, `Loop` and `Scan`.

use super::Table;
use super::Translation::Many;
use crate::call::Call;
use anyhow::{Result, ensure};
use gust_ml_graph::{Binary, DType, Value};

pub(super) const OPS: Table =
    &[("If", Many(conditional)), ("Loop", Many(general_loop)), ("Scan", Many(scan))];

fn conditional(n: &Call) -> Result<Vec<Value>> {
    n.b.conditional(n.x()?, &mut |taken| {
        n.scope.subgraph(n.graph(if taken { "then_branch" } else { "else_branch" })?, &[])
    })
}

fn general_loop(n: &Call) -> Result<Vec<Value>> {
    let (b, body) = (n.b, n.graph("body")?);
    let truth = n.optional(1).unwrap_or(b.scalar(DType::Bool, 1.0));
    let state: Vec<_> = [truth].into_iter().chain(n.inputs.iter().skip(2).flatten().copied()).collect();
    let step = |index, state: &[Value]| {
        let mut next = n.scope.subgraph(body, &[&[b.cast(index, DType::I64)?], state].concat())?;
        ensure!(!next.is_empty(), "the body has no outputs");
        next[0] = if n.optional(1).is_some() { b.reshape(next[0], b.shape(truth))? } else { truth };
        Ok(next)
    };
    let goes_on = |index, state: &[Value]| match n.optional(0) {
        Some(limit) => b.binary(Binary::And, b.less(b.cast(index, DType::I64)?, limit)?, state[0]),
        None => Ok(state[0]),
    };
    Ok(b.collect(None, &state, &step, &goes_on)?.split_off(1))
}

fn scan(n: &Call) -> Result<Vec<Value>> {
    let (b, body, inputs, scanned) =
        (n.b, n.graph("body")?, n.all(), n.required("num_scan_inputs")?.int as usize);
    ensure!(
        n.opset() >= 9 && (1..=inputs.len()).contains(&scanned),
        "it needs opset 9 or later, and something to scan"
    );
    let (state, sequences) = inputs.split_at(inputs.len() - scanned);
    let setting = |name, index: usize| n.ints(name).and_then(|list| list.get(index).copied()).unwrap_or(0);
    let directed = |name, index, x| if setting(name, index) != 0 { b.reverse(x, 0) } else { Ok(x) };
    let prepare = |(index, &x): (usize, &Value)| {
        directed("scan_input_directions", index, b.move_axis(x, setting("scan_input_axes", index), 0)?)
    };
    let sequences = sequences.iter().enumerate().map(prepare).collect::<Result<Vec<_>>>()?;
    let mut results = b.repeat(b.size(sequences[0], 0)?, state, &|index, state| {
        let rows =
            sequences.iter().map(|&sequence| b.gather(sequence, index, 0)).collect::<Result<Vec<_>>>()?;
        n.scope.subgraph(body, &[state, &rows].concat())
    })?;
    for (index, stack) in results.iter_mut().skip(state.len()).enumerate() {
        *stack = b.move_axis(
            directed("scan_output_directions", index, *stack)?,
            0,
            setting("scan_output_axes", index),
        )?;
    }
    Ok(results)
}
