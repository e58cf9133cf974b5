//! `If`, `Loop` and `Scan`.

use super::Table;
use super::Translation::Many;
use crate::call::Call;
use crate::sequence::{Sequence, is_handle, only_tensors};
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{Binary, DType, Dim, Rows, Value, permute};

pub(super) const OPS: Table =
    &[("If", Many(conditional)), ("Loop", Many(general_loop)), ("Scan", Many(scan))];

const APPENDS_ONE: &str =
    "a sequence that a loop changes must start empty, and gain one tensor in each iteration";

fn conditional(n: &Call) -> Result<Vec<Value>> {
    n.b.conditional(n.x()?, &mut |taken| {
        let results = n.scope.subgraph(n.graph(if taken { "then_branch" } else { "else_branch" })?, &[])?;
        if n.b.tensor(n.x()?).is_none() {
            only_tensors(n.b, &results)?;
        }
        Ok(results)
    })
}

/// A variable that is a sequence has to start empty and gain one tensor in each iteration. So it is
/// collected like a scan output, and follows those among the results of a step.
fn general_loop(n: &Call) -> Result<Vec<Value>> {
    let (b, sequences) = (n.b, &n.scope.importer.sequences);
    let truth = n.optional(1).unwrap_or(b.scalar(DType::Bool, 1.0));
    let variables: Vec<_> = [truth].into_iter().chain(n.inputs.iter().skip(2).flatten().copied()).collect();
    let (lists, tensors): (Vec<_>, Vec<_>) =
        (0..variables.len()).partition(|&at| is_handle(b, variables[at]));
    for &at in &lists {
        ensure!(sequences.get(variables[at])?.length(b)? == Dim::ZERO, APPENDS_ONE);
    }
    let step = |index, state: &[Value]| {
        let mut arguments = [&[b.cast(index, DType::I64)?], state].concat();
        for &at in &lists {
            arguments.insert(at + 1, sequences.add(b, Sequence::Appended(Vec::new()))?);
        }
        let mut next = n.scope.subgraph(n.graph("body")?, &arguments)?;
        ensure!(next.len() >= variables.len(), "the body has too few outputs");
        next[0] = if n.optional(1).is_some() { b.reshape(next[0], b.shape(truth))? } else { truth };
        let appended = lists.iter().map(|&at| match sequences.get(next[at])? {
            Sequence::Appended(items) if items.len() == 1 => Ok(items[0]),
            _ => bail!(APPENDS_ONE),
        });
        let results =
            [permute(&next, &tensors), next[variables.len()..].to_vec(), appended.collect::<Result<_>>()?]
                .concat();
        only_tensors(b, &results).map(|()| results)
    };
    let goes_on = |index, state: &[Value]| match n.optional(0) {
        Some(limit) => b.binary(Binary::And, b.less(b.cast(index, DType::I64)?, limit)?, state[0]),
        None => Ok(state[0]),
    };
    let (mut results, rows) = b.collect(None, &permute(&variables, &tensors), &step, &goes_on)?;
    let (scanned, listed) = rows.split_at(rows.len() - lists.len());
    for (&at, &rows) in lists.iter().zip(listed) {
        let sequence = match rows {
            Rows::Stacked(stack) => Sequence::Stacked(stack),
            Rows::Joined { whole, axis, .. } => Sequence::Joined { whole, axis },
        };
        results.insert(at, sequences.add(b, sequence)?);
    }
    results.into_iter().skip(1).map(Ok).chain(scanned.iter().map(|rows| rows.stacked(b))).collect()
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
