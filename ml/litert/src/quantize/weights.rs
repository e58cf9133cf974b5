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
    let mut rounded: HashMap<(usize, Option<usize>), usize> = HashMap::new();
    for mut operator in std::mem::take(&mut graph.operators) {
        let channels = |index: usize| graph.tensors[operator.inputs[index]].shape.last();
        let (operand, axis) = match operator.builtin {
            Builtin::Conv2d if channels(0) == channels(1) => (1, Some(0)),
            Builtin::FullyConnected | Builtin::DepthwiseConv2d => (1, channel_axis(operator.builtin)),
            Builtin::Gather => (0, None),
            _ => (usize::MAX, None),
        };
        let weights = operator.inputs.get(operand).and_then(|&tensor| float_data(&graph.tensors[tensor]));
        let Some(data) =
            weights.filter(|data| data.count() >= MIN_DYNAMIC_ELEMENTS && is_finite(data)).cloned()
        else {
            graph.operators.push(operator);
            continue;
        };
        let stored = *rounded
            .entry((operator.inputs[operand], axis))
            .or_insert_with(|| graph.add_tensor(symmetric(&data, axis, &[])));
        operator.inputs[operand] = stored;
        if operator.builtin == Builtin::Gather {
            let (wide, quantization) = (operator.outputs[0], graph.tensors[stored].quantization.clone());
            operator.outputs[0] = graph.add_tensor(TensorInfo {
                dtype: DType::I8,
                quantization,
                ..graph.tensors[wide].clone()
            });
            let widening = Operator::new(Builtin::Dequantize, &operator.outputs, &[wide]);
            graph.operators.extend([operator, widening]);
        } else {
            operator.options.push(("asymmetric_inputs", 1));
            graph.operators.push(operator);
        }
    }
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
pub(super) fn symmetric(data: &Tensor, axis: Option<usize>, floors: &[f32]) -> TensorInfo {
    let (channels, block) =
        axis.map_or((1, data.count()), |axis| (data.shape[axis], data.shape[axis + 1..].iter().product()));
    let values = data.f32s();
    let runs = || values.chunks(block.max(1)).zip((0..channels).cycle());
    let mut scales: Vec<f32> =
        (0..channels).map(|channel| floors.get(channel).map_or(0.0, |&floor| floor).max(1e-12)).collect();
    for (run, channel) in runs() {
        scales[channel] = scales[channel].max(run.iter().fold(0.0, |peak, x| x.abs().max(peak)) / 127.0);
    }
    let mut stored = Vec::with_capacity(values.len());
    runs().for_each(|(run, channel)| stored.extend(run.iter().map(|x| (x / scales[channel]).round() as i8)));
    let quantization = Some(Quantization { scales, zero_points: vec![0; channels], axis: axis.unwrap_or(0) });
    TensorInfo {
        quantization,
        ..TensorInfo::constant("", Tensor::from_vec(DType::I8, data.shape.clone(), stored))
    }
}
