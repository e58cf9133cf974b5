//! The modes that shrink only weights, and the per-channel rounding that int8 shares with them.

use crate::{Builtin, Operator, Program, Quantization, Subgraph, TensorInfo};
use gust_ml_graph::{DType, Tensor};
use std::collections::HashMap;

/// Smaller weights save too little to be worth their error.
const MIN_DYNAMIC_ELEMENTS: usize = 1024;
const MIN_FLOAT16_ELEMENTS: usize = 16;
const MAX_FLOAT16: f32 = 65504.0;

pub(super) fn float_data(tensor: &TensorInfo) -> Option<&Tensor> {
    tensor.data.as_ref().filter(|data| data.dtype == DType::F32)
}

/// Stores constants as `f16`, except those that would overflow.
pub fn to_float16(program: &mut Program) {
    for graph in &mut program.subgraphs {
        let mut widenings = Vec::new();
        for index in 0..graph.tensors.len() {
            let fits = |data: &&Tensor| {
                data.count() >= MIN_FLOAT16_ELEMENTS && data.f32s().iter().all(|x| x.abs() <= MAX_FLOAT16)
            };
            let Some(data) = float_data(&graph.tensors[index]).filter(fits).cloned() else { continue };
            let narrow = Tensor::deferred(DType::F16, data.shape.clone(), vec![data], |data| {
                Tensor::from_floats(DType::F16, Vec::new(), data[0].f32s().iter().map(|&x| x.into()))
            });
            graph.tensors[index].data = None;
            let stored = graph.add_tensor(TensorInfo::constant("", narrow));
            widenings.push(Operator::new(Builtin::Dequantize, &[stored], &[index]));
        }
        graph.operators.splice(0..0, widenings);
    }
}

/// Stores the weights of layers and embedding tables as `i8`. LiteRT quantises their inputs as it runs.
pub fn to_dynamic(program: &mut Program) {
    program.subgraphs.iter_mut().for_each(shrink_weights);
    program.prune();
}

pub(super) fn shrink_weights(graph: &mut Subgraph) {
    let mut rounded: HashMap<(usize, usize), usize> = HashMap::new();
    for mut operator in std::mem::take(&mut graph.operators) {
        let Some((operand, axis, data)) = shrinkable(graph, &operator) else {
            graph.operators.push(operator);
            continue;
        };
        operator.inputs[operand] = *rounded
            .entry((operator.inputs[operand], axis))
            .or_insert_with(|| graph.add_tensor(symmetric(&data, axis, &[])));
        if operator.builtin == Builtin::Gather {
            look_up_rows(graph, operator);
        } else {
            operator.options.push(("asymmetric_inputs", 1));
            graph.operators.push(operator);
        }
    }
}

/// The operand that holds an operator's weights, the axis that gets scales, and the weights.
fn shrinkable(graph: &Subgraph, operator: &Operator) -> Option<(usize, usize, Tensor)> {
    let shape = |index: usize| &graph.tensors[operator.inputs[index]].shape;
    let (operand, axis) = match operator.builtin {
        Builtin::Conv2d if shape(0).last() == shape(1).last() => (1, 0),
        Builtin::FullyConnected | Builtin::DepthwiseConv2d => (1, channel_axis(operator.builtin)?),
        Builtin::Gather if shape(0).len() > 1 && operator.option("axis") == 0 => (0, 0),
        _ => return None,
    };
    let data = float_data(&graph.tensors[operator.inputs[operand]])?;
    (data.count() >= MIN_DYNAMIC_ELEMENTS && is_finite(data)).then(|| (operand, axis, data.clone()))
}

/// Adds a gather from a rounded table. LiteRT's own takes no scale for each row, so those are gathered too.
fn look_up_rows(graph: &mut Subgraph, gather: Operator) {
    let (table, indices, output) =
        (graph.tensors[gather.inputs[0]].clone(), gather.inputs[1], gather.outputs[0]);
    let scales = table.quantization.clone().expect("the table was rounded").scales;
    let mut column = vec![1; table.shape.len()];
    column[0] = scales.len();
    let result = TensorInfo { name: String::new(), ..graph.tensors[output].clone() };
    let mut row_scales = result.clone();
    row_scales.shape[graph.tensors[indices].shape.len()..].fill(1);
    let [whole, scales, narrow, wide, row_scales] = [
        TensorInfo { quantization: None, ..table },
        TensorInfo::constant("", Tensor::from_vec(DType::F32, column, scales)),
        TensorInfo { dtype: DType::I8, ..result.clone() },
        result,
        row_scales,
    ]
    .map(|tensor| graph.add_tensor(tensor));
    graph.operators.extend([
        Operator::new(Builtin::Gather, &[whole, indices], &[narrow]),
        Operator::new(Builtin::Cast, &[narrow], &[wide]),
        Operator::new(Builtin::Gather, &[scales, indices], &[row_scales]),
        Operator::new(Builtin::Mul, &[wide, row_scales], &[output]),
    ]);
}

pub(super) fn is_finite(data: &Tensor) -> bool {
    data.f32s().iter().all(|x| x.is_finite())
}

/// The axis of a layer's weights that runs over its outputs.
pub(super) fn channel_axis(builtin: Builtin) -> Option<usize> {
    match builtin {
        Builtin::Conv2d | Builtin::FullyConnected | Builtin::TransposeConv => Some(0),
        Builtin::DepthwiseConv2d => Some(3),
        _ => None,
    }
}

/// Rounds to -127..=127, with a scale for each position of `axis` that is at least the given floor.
pub(super) fn symmetric(data: &Tensor, axis: usize, floors: &[f32]) -> TensorInfo {
    let (channels, block) = (data.shape[axis], data.shape[axis + 1..].iter().product::<usize>());
    let values = data.f32s();
    let runs = || values.chunks(block.max(1)).zip((0..channels).cycle());
    let mut scales: Vec<f32> =
        (0..channels).map(|channel| floors.get(channel).map_or(0.0, |&floor| floor).max(1e-12)).collect();
    for (run, channel) in runs() {
        scales[channel] = scales[channel].max(run.iter().fold(0.0, |peak, x| x.abs().max(peak)) / 127.0);
    }
    let mut stored = Vec::with_capacity(values.len());
    runs().for_each(|(run, channel)| stored.extend(run.iter().map(|x| (x / scales[channel]).round() as i8)));
    let quantization = Some(Quantization { scales, zero_points: vec![0; channels], axis });
    TensorInfo {
        quantization,
        ..TensorInfo::constant("", Tensor::from_vec(DType::I8, data.shape.clone(), stored))
    }
}
