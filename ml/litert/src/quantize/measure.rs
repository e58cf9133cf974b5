//! Runs programs on samples: for the ranges that int8 needs, and for the error that each layer adds.

use super::histogram::Histogram;
use super::integer::MAX_RANGE;
use crate::{Builtin, Program, initial_variables, lift};
use anyhow::Result;
use gust_ml_graph::eval::Run;
use gust_ml_graph::{DType, Tensor};
use std::collections::HashMap;

/// The inputs of one call.
pub struct Sample {
    /// The index of the signature.
    pub signature: usize,
    pub inputs: Vec<Tensor>,
}

/// Evaluates a sample, and gives the value of each tensor of its subgraph that an operator or the caller wrote.
pub fn run(program: &Program, sample: &Sample) -> Result<Vec<Option<Tensor>>> {
    let signature = &program.signatures[sample.signature];
    let lifted = lift(program, signature, &sample.inputs.iter().map(Tensor::ty).collect::<Vec<_>>())?;
    let mut run = Run::new(&lifted.function, &sample.inputs, &mut initial_variables(program))?;
    let tensors = &program.subgraphs[signature.subgraph].tensors;
    Ok(lifted
        .values
        .iter()
        .zip(tensors)
        .map(|(value, info)| run.value(value.filter(|_| info.data.is_none())?))
        .collect())
}

/// What calibration saw of one tensor.
#[derive(Clone, Default)]
pub(super) struct Observed {
    pub histogram: Histogram,
    /// The sum of each position of the last axis, over `rows` rows.
    pub sums: Vec<f64>,
    pub rows: usize,
}

/// What calibration saw, by subgraph and tensor.
#[derive(Default)]
pub struct Statistics(pub(super) HashMap<(usize, usize), Observed>);

impl Statistics {
    /// Runs the float program on one more sample.
    pub fn observe(&mut self, program: &Program, sample: &Sample) -> Result<()> {
        let subgraph = program.signatures[sample.signature].subgraph;
        for (index, value) in run(program, sample)?.iter().enumerate() {
            let Some(value) = value.as_ref().filter(|value| value.dtype == DType::F32 && value.count() > 0)
            else {
                continue;
            };
            let (seen, width) =
                (self.0.entry((subgraph, index)).or_default(), value.shape.last().map_or(1, |&size| size));
            seen.sums.resize(width, 0.0);
            seen.histogram.add(&value.f32s());
            for row in value.f32s().chunks(width) {
                seen.sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
                seen.rows += 1;
            }
        }
        Ok(())
    }
}

/// The signal-to-noise ratios around one operator of a quantised program, in decibels.
pub struct Loss {
    pub name: String,
    pub operator: String,
    /// That of its noisiest input.
    pub before: f64,
    pub after: f64,
    pub is_output: bool,
}

/// Compares the tensors that two programs both name, and lists the operators by how much they lose.
pub fn losses(float: &Program, quantized: &Program, sample: &Sample) -> Result<Vec<Loss>> {
    /// What one rounding to 8 bits leaves at best, which exact inputs are counted as.
    const CEILING: f64 = 50.0;
    let [reference, graph] =
        [float, quantized].map(|program| &program.subgraphs[program.signatures[sample.signature].subgraph]);
    let named = reference.tensors.iter().zip(run(float, sample)?).filter(|(info, _)| !info.name.is_empty());
    let expected: HashMap<_, _> = named
        .filter_map(|(info, value)| Some((&info.name, value.filter(|value| value.dtype == DType::F32)?)))
        .collect();
    let values = run(quantized, sample)?;
    let mut ratios = vec![f64::INFINITY; graph.tensors.len()];
    let mut losses = Vec::new();
    for operator in &graph.operators {
        let before = operator.inputs.iter().map(|&tensor| ratios[tensor]).fold(f64::INFINITY, f64::min);
        for &tensor in &operator.outputs {
            let name = &graph.tensors[tensor].name;
            let pair = expected.get(name).zip(values[tensor].as_ref()).filter(|(a, b)| a.shape == b.shape);
            ratios[tensor] = pair.map_or(before, |(a, b)| signal_to_noise(&a.f32s(), &b.f32s()));
            let (after, is_output) = (ratios[tensor], graph.outputs.contains(&tensor));
            // A mean near zero has a poor ratio, and does no harm by it.
            losses.extend(pair.filter(|_| is_output || operator.builtin != Builtin::Mean).map(|_| Loss {
                name: name.clone(),
                operator: operator.kind(),
                before,
                after,
                is_output,
            }));
        }
    }
    let best = losses.iter().map(|loss| loss.after).filter(|ratio| ratio.is_finite()).fold(CEILING, f64::max);
    losses.iter_mut().for_each(|loss| loss.before = loss.before.min(best));
    losses.sort_by(|a, b| (a.after - a.before).total_cmp(&(b.after - b.before)));
    Ok(losses)
}

/// Masked elements are left out, since they would drown the rest.
fn signal_to_noise(expected: &[f32], actual: &[f32]) -> f64 {
    let pairs = || expected.iter().zip(actual).filter(|(expected, _)| expected.abs() < MAX_RANGE);
    let signal: f64 = pairs().map(|(&x, _)| f64::from(x).powi(2)).sum();
    let noise: f64 = pairs().map(|(&a, &b)| f64::from(a - b).powi(2)).sum();
    if noise > 0.0 { 10.0 * (signal / noise).log10() } else { f64::INFINITY }
}
