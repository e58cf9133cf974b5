//! Full int8 quantisation.
//!
//! Each operator that has an int8 kernel, and whose tensors have known ranges, gets int8 twins of them.
//! Conversions are added wherever they might be needed, and pruning removes the rest. Weights have a
//! scale for each channel, and the mean error of their rounding is taken out of the bias.

use super::indices::index_arithmetic;
use super::measure::Statistics;
use super::weights::{channel_axis, float_data, is_finite, shrink_weights, symmetric};
use crate::{Builtin, Operator, Program, Quantization, Subgraph, TensorInfo};
use anyhow::{Result, ensure};
use gust_ml_graph::{DType, Tensor};
use std::collections::HashMap;

/// A wider range holds masks or sentinels, which 8 bits cannot share with data.
pub(super) const MAX_RANGE: f32 = 1e6;

/// A tensor stays in `f32` if its outliers make the steps so wide that half of its elements are within this
/// many of zero. Trained transformers have such tensors, and rounding them leaves only noise.
const MIN_TYPICAL_STEPS: f32 = 2.0;

/// How an operator's output is scaled.
enum Scaling {
    /// By its own range.
    Own,
    /// Like the operand at this index, whose elements it moves.
    Inherited(usize),
    /// By its own range, which all operands must share.
    Shared,
    /// As the kernel demands.
    Fixed(f32, i64),
}

fn scaling(builtin: Builtin) -> Option<Scaling> {
    use Builtin::*;
    Some(match builtin {
        Conv2d | DepthwiseConv2d | FullyConnected | TransposeConv | BatchMatmul => Scaling::Own,
        Add | Sub | Mul | Mean | Sum | Relu | Relu6 | LeakyRelu | Prelu | HardSwish | Gelu | Elu => {
            Scaling::Own
        }
        Reshape | ExpandDims | Transpose | StridedSlice | Gather | Pad | MirrorPad | SplitV | Unpack
        | ReduceMax => Scaling::Inherited(0),
        MaxPool2d | AveragePool2d | ResizeBilinear | ResizeNearestNeighbor | DepthToSpace | SpaceToDepth => {
            Scaling::Inherited(0)
        }
        Split => Scaling::Inherited(1),
        Concatenation | Pack | Maximum | Minimum => Scaling::Shared,
        Logistic | Softmax => Scaling::Fixed(1.0 / 256.0, -128),
        Tanh => Scaling::Fixed(1.0 / 128.0, 0),
        _ => return None,
    })
}

fn per_tensor(scale: f32, zero_point: i64) -> Quantization {
    Quantization { scales: vec![scale], zero_points: vec![zero_point], axis: 0 }
}

fn covering((low, high): (f32, f32)) -> Option<Quantization> {
    let scale = ((high - low) / 255.0).max(1e-9);
    (high - low < MAX_RANGE).then(|| per_tensor(scale, (-128.0 - low / scale).round() as i64))
}

/// Quantises with the ranges in `statistics` and those that the graph already has, which take precedence.
/// Layers without ranges, such as those inside loops, get int8 weights alone.
pub fn to_int8(program: &mut Program, statistics: &Statistics) -> Result<()> {
    let mut quantized = 0;
    for (index, graph) in program.subgraphs.iter_mut().enumerate() {
        let grids = plan(graph, index, statistics);
        let operators = std::mem::take(&mut graph.operators);
        let mut pass = Pass { graph, index, statistics, grids, twins: HashMap::new() };
        for operator in operators {
            match pass.quantize(&operator) {
                Some(()) => quantized += 1,
                None => pass.keep(operator),
            }
        }
        shrink_weights(graph);
    }
    ensure!(
        quantized > 0 || !statistics.0.is_empty(),
        "the graph holds no quantisation ranges; give samples with --calibration"
    );
    program.prune();
    Ok(())
}

/// Chooses the grid of each float tensor that can have one.
fn plan(graph: &Subgraph, index: usize, statistics: &Statistics) -> Vec<Option<Quantization>> {
    let grid = |(tensor, info): (usize, &TensorInfo)| match float_data(info) {
        Some(data) => {
            covering(data.f32s().iter().fold((0.0, 0.0), |(low, high), &x| (x.min(low), x.max(high))))
        }
        None => {
            let seen = &statistics.0.get(&(index, tensor))?.histogram;
            // The extremes of an output are often what is wanted of it.
            let ((low, high), best) = (seen.extremes(), seen.best_range());
            let range =
                if graph.outputs.contains(&tensor) { (low.min(best.0), high.max(best.1)) } else { best };
            let resolves = |grid: &Quantization| {
                seen.typical().is_none_or(|typical| typical >= MIN_TYPICAL_STEPS * grid.scales[0])
            };
            covering(seen.extremes()).and(covering(range)).filter(resolves)
        }
    };
    let mut grids: Vec<_> = graph.tensors.iter().enumerate().map(grid).collect();
    let mut uses = vec![0; grids.len()];
    graph
        .operators
        .iter()
        .flat_map(|operator| &operator.inputs)
        .chain(&graph.outputs)
        .for_each(|&tensor| uses[tensor] += 1);
    // An operand that has no other use is produced on its consumer's grid, which saves converting it.
    for operator in graph.operators.iter().rev() {
        let wanted = match operator.builtin {
            Builtin::Quantize => graph.tensors[operator.outputs[0]].quantization.clone(),
            Builtin::Concatenation | Builtin::Pack => grids[operator.outputs[0]].clone(),
            _ => continue,
        };
        operator
            .inputs
            .iter()
            .filter(|&&tensor| uses[tensor] == 1)
            .for_each(|&tensor| grids[tensor] = wanted.clone().or(grids[tensor].take()));
    }
    grids
        .into_iter()
        .zip(index_arithmetic(graph))
        .map(|(grid, is_index)| grid.filter(|_| !is_index))
        .collect()
}

struct Pass<'a> {
    graph: &'a mut Subgraph,
    index: usize,
    statistics: &'a Statistics,
    grids: Vec<Option<Quantization>>,
    /// The int8 tensor that holds each float tensor's value.
    twins: HashMap<usize, usize>,
}

impl Pass<'_> {
    /// Leaves an operator as it is, except that the graph's own round trips connect to their int8 neighbours.
    fn keep(&mut self, mut operator: Operator) {
        match (operator.builtin, operator.inputs.first().and_then(|input| self.twins.get(input))) {
            (Builtin::Quantize | Builtin::Shape, Some(&twin)) => operator.inputs[0] = twin,
            (Builtin::Dequantize, _) => {
                let producer = self
                    .graph
                    .operators
                    .last()
                    .filter(|last| last.builtin == Builtin::Quantize && last.outputs == operator.inputs);
                let grid = |tensor: usize| &self.graph.tensors[tensor].quantization;
                let same = producer
                    .map(|last| last.inputs[0])
                    .filter(|&source| grid(source) == grid(operator.inputs[0]));
                operator.inputs[0] = same.unwrap_or(operator.inputs[0]);
                self.twins.insert(operator.outputs[0], operator.inputs[0]);
            }
            _ => {}
        }
        self.graph.operators.push(operator);
    }

    fn grid(&self, tensor: usize) -> Option<Quantization> {
        self.twins
            .get(&tensor)
            .map_or(&self.grids[tensor], |&twin| &self.graph.tensors[twin].quantization)
            .clone()
    }

    /// What follows a float op stays in floats until it meets a layer or an int8 tensor, and a product with
    /// it does too. So a normalisation, whose squares 8 bits serve badly, is rounded once and not at each step.
    fn is_worth_rounding(&self, operator: &Operator) -> bool {
        let is_narrow =
            |tensor: &usize| self.twins.contains_key(tensor) || self.graph.inputs.contains(tensor);
        let mut computed =
            operator.inputs.iter().filter(|&&tensor| self.graph.tensors[tensor].data.is_none());
        match operator.builtin {
            Builtin::BatchMatmul => true,
            Builtin::Mul => computed.all(is_narrow),
            _ => computed.any(is_narrow),
        }
    }

    /// Whether the fixed steps of a softmax are too wide for weights that are spread over many keys.
    fn is_coarse(&self, weights: usize, step: f32) -> bool {
        const MIN_STEPS: f32 = 8.0;
        let typical = self.statistics.0.get(&(self.index, weights)).and_then(|seen| seen.histogram.typical());
        !self.graph.outputs.contains(&weights) && typical.is_some_and(|typical| typical < MIN_STEPS * step)
    }

    fn add_twin(&mut self, tensor: usize, grid: &Quantization) -> usize {
        let info = TensorInfo {
            dtype: DType::I8,
            quantization: Some(grid.clone()),
            ..self.graph.tensors[tensor].clone()
        };
        self.graph.add_tensor(info)
    }

    /// A tensor's value as int8 on the given grid.
    fn on_grid(&mut self, tensor: usize, grid: &Quantization) -> usize {
        let existing = self.twins.get(&tensor).copied();
        if let Some(twin) =
            existing.filter(|&twin| self.graph.tensors[twin].quantization.as_ref() == Some(grid))
        {
            return twin;
        }
        let twin = self.add_twin(tensor, grid);
        if let Some(data) = self.graph.tensors[tensor].data.clone() {
            let stored = data
                .f32s()
                .iter()
                .map(|x| ((x / grid.scales[0]).round() + grid.zero_points[0] as f32) as i8)
                .collect();
            self.graph.tensors[twin].data = Some(Tensor::from_vec(DType::I8, data.shape, stored));
        } else {
            self.graph.operators.push(Operator::new(
                Builtin::Quantize,
                &[existing.unwrap_or(tensor)],
                &[twin],
            ));
            self.twins.entry(tensor).or_insert(twin);
        }
        twin
    }

    /// Adds the int8 form of an operator, if it has one.
    fn quantize(&mut self, operator: &Operator) -> Option<()> {
        let info = |tensor: usize| &self.graph.tensors[tensor];
        let output = *operator.outputs.first().filter(|&&tensor| info(tensor).dtype == DType::F32)?;
        let scaling = scaling(operator.builtin)?;
        let grid = match scaling {
            Scaling::Own | Scaling::Shared => self.grid(output)?,
            Scaling::Fixed(scale, _)
                if operator.builtin == Builtin::Softmax && self.is_coarse(output, scale) =>
            {
                return None;
            }
            Scaling::Fixed(scale, zero_point) => per_tensor(scale, zero_point),
            // Moving floats is no reason to round them.
            Scaling::Inherited(index) => Some(operator.inputs[index])
                .filter(|input| self.twins.contains_key(input))
                .and_then(|input| self.grid(input))?,
        };
        let mut twin = operator.clone();
        if let Some(axis) = channel_axis(operator.builtin) {
            self.layer(&mut twin, axis)?;
        } else {
            self.is_worth_rounding(operator).then_some(())?;
            let floats =
                operator.inputs.iter().enumerate().filter(|&(_, &tensor)| info(tensor).dtype == DType::F32);
            let wanted = |tensor| {
                self.grid(tensor)
                    .map(|own| if matches!(scaling, Scaling::Shared) { grid.clone() } else { own })
            };
            for (index, grid) in
                floats.map(|(index, &tensor)| Some((index, wanted(tensor)?))).collect::<Option<Vec<_>>>()?
            {
                twin.inputs[index] = self.on_grid(operator.inputs[index], &grid);
            }
        }
        twin.outputs = operator.outputs.iter().map(|&tensor| self.add_twin(tensor, &grid)).collect();
        let pairs: Vec<_> = operator.outputs.iter().copied().zip(twin.outputs.clone()).collect();
        self.graph.operators.push(twin);
        self.graph.operators.extend(
            pairs.iter().map(|&(wide, narrow)| Operator::new(Builtin::Dequantize, &[narrow], &[wide])),
        );
        self.twins.extend(pairs);
        Some(())
    }

    /// Replaces the input, weights and bias of a convolution or dense layer.
    fn layer(&mut self, operator: &mut Operator, axis: usize) -> Option<()> {
        /// Leaves half of the accumulator's range to the products.
        const MAX_BIAS: f32 = (1 << 30) as f32;
        let (input, bias) = if operator.builtin == Builtin::TransposeConv { (2, 3) } else { (0, 2) };
        let constant = |index: usize| {
            float_data(&self.graph.tensors[operator.inputs[index]]).map(Tensor::computed).filter(is_finite)
        };
        let (weights, offsets, grid) =
            (constant(1)?, constant(bias)?.f32s(), self.grid(operator.inputs[input])?);
        let floors: Vec<_> = offsets.iter().map(|offset| offset.abs() / MAX_BIAS / grid.scales[0]).collect();
        let rounded = symmetric(&weights, axis, &floors);
        let drift = self.drift(operator, &weights, &rounded, axis);
        let scales: Vec<_> =
            rounded.quantization.as_ref()?.scales.iter().map(|scale| scale * grid.scales[0]).collect();
        let stored = (0..scales.len()).map(|channel| {
            ((f64::from(offsets[channel]) - drift[channel]) / f64::from(scales[channel])).round() as i64
        });
        let corrected = TensorInfo::constant("", Tensor::i32s(stored));
        let quantization = Some(Quantization { zero_points: vec![0; scales.len()], scales, axis: 0 });
        operator.inputs[input] = self.on_grid(operator.inputs[input], &grid);
        operator.inputs[1] = self.graph.add_tensor(rounded);
        operator.inputs[bias] = self.graph.add_tensor(TensorInfo { quantization, ..corrected });
        Some(())
    }

    /// How far rounding the weights moves each output channel, for an input at its mean.
    fn drift(&self, operator: &Operator, weights: &Tensor, rounded: &TensorInfo, axis: usize) -> Vec<f64> {
        let (channels, depth) = (weights.shape[axis], weights.shape[weights.shape.len() - 1]);
        let mut drift = vec![0.0; channels];
        let seen = self
            .statistics
            .0
            .get(&(self.index, operator.inputs[0]))
            .filter(|seen| seen.sums.len() == depth && operator.builtin != Builtin::TransposeConv);
        if let (Some(seen), Some(data), Some(grid)) = (seen, &rounded.data, &rounded.quantization) {
            let block: usize = weights.shape[axis + 1..].iter().product();
            for (at, (&weight, &stored)) in
                weights.f32s().iter().zip(data.elements::<i8>().iter()).enumerate()
            {
                let channel = at / block % channels;
                drift[channel] += f64::from(f32::from(stored) * grid.scales[channel] - weight)
                    * seen.sums[at % depth]
                    / seen.rows as f64;
            }
        }
        drift
    }
}
