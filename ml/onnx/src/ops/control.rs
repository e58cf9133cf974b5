//! `If`, `Loop` and `Scan`.

use super::Table;
use super::Translation::Many;
use crate::call::Call;
use anyhow::{Result, ensure};
use gust_ml_graph::{Binary, Builder, DType, Dim, LoopPart, Value};

pub(super) const OPS: Table =
    &[("If", Many(conditional)), ("Loop", Many(general_loop)), ("Scan", Many(scan))];

fn conditional(n: &Call) -> Result<Vec<Value>> {
    n.b.conditional(n.x()?, &mut |taken| {
        n.scope.subgraph(n.graph(if taken { "then_branch" } else { "else_branch" })?, &[])
    })
}

/// A step takes its index and the state, and gives the next state followed by the rows to collect.
type Step<'a> = &'a dyn Fn(Value, &[Value]) -> Result<Vec<Value>>;

/// Runs a step a known number of times. Gives the last state, followed by each kind of row stacked.
pub(super) fn repeat(b: &Builder, count: Dim, state: &[Value], step: Step) -> Result<Vec<Value>> {
    let limit = b.dim_scalar(DType::I32, count)?;
    collect(b, Some(count), state, step, &|index, _| b.less(index, limit))
}

/// The loop behind all three. Without a count, the stacks of rows grow as it goes.
fn collect(
    b: &Builder,
    count: Option<Dim>,
    state: &[Value],
    step: Step,
    goes_on: &dyn Fn(Value, &[Value]) -> Result<Value>,
) -> Result<Vec<Value>> {
    let start = b.scalar(DType::I32, 0.0);
    let first = b.region(|| step(start, state))?.results;
    ensure!(first.len() >= state.len(), "the body has too few outputs");
    let mut initial = [&[start], state].concat();
    for &row in &first[state.len()..] {
        initial.push(b.fill(b.dtype(row), 0.0, [&[count.unwrap_or(Dim::ZERO)], b.shape(row)].concat())?);
    }
    let finals = b.while_loop(&initial, &mut |part, variables| {
        let (index, (current, stacks)) = (variables[0], variables[1..].split_at(state.len()));
        if part == LoopPart::Condition {
            return Ok(vec![goes_on(index, current)?]);
        }
        let mut next = step(index, current)?;
        for (row, &stack) in next.iter_mut().skip(state.len()).zip(stacks) {
            *row = if count.is_some() {
                b.set_row(stack, index, *row)?
            } else {
                b.concat(&[stack, b.unsqueeze(*row, &[0])?], 0)?
            };
        }
        Ok([vec![b.add(index, 1.0)?], next].concat())
    })?;
    Ok(finals[1..].to_vec())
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
    Ok(collect(b, None, &state, &step, &goes_on)?.split_off(1))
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
    let mut results = repeat(b, b.size(sequences[0], 0)?, state, &|index, state| {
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
