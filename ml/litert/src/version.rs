//! The lowest version of an operator that can express it, so that older runtimes load what they can run.

use crate::{Builtin, Operator, Subgraph};
use gust_ml_graph::DType;

pub(crate) fn version(operator: &Operator, subgraph: &Subgraph) -> i32 {
    use Builtin::*;
    use DType::{Bool, F16, F32, I8, I16, I32, I64, String, U16, U32};
    let input = |index: usize| operator.inputs.get(index).map(|&tensor| &subgraph.tensors[tensor]);
    let data = match operator.builtin {
        Split | Fill | SelectV2 => 1,
        TransposeConv => 2,
        _ => 0,
    };
    let Some(x) = input(data) else { return 1 };
    let output = operator.outputs.first().map_or(x, |&tensor| &subgraph.tensors[tensor]);
    let (dtype, rank) = (x.dtype, x.shape.len().max(output.shape.len()));
    let weights = input(1).and_then(|weights| weights.quantization.as_ref());
    let (hybrid, per_channel) =
        (dtype == F32 && weights.is_some(), weights.is_some_and(|q| q.scales.len() > 1));
    let set = |name: &str| operator.option(name) != 0;
    match (operator.builtin, dtype) {
        (Conv2d, _) if input(1).is_some_and(|filter| filter.shape.last() != x.shape.last()) => 6,
        (Conv2d, _) if hybrid => 5,
        (DepthwiseConv2d, _) if hybrid => 6,
        (Conv2d | DepthwiseConv2d, I8) => 3,
        (DepthwiseConv2d, _) if operator.option("dilation_w") * operator.option("dilation_h") > 1 => 2,
        (FullyConnected, _) if hybrid && per_channel => 12,
        (FullyConnected, _) if hybrid => 9,
        (FullyConnected, _) if set("keep_dims") => 5,
        (FullyConnected, I8) => 4,
        (TransposeConv, _) if set("activation") => 4,
        (TransposeConv, _) => 3,
        (Dequantize, I8) if x.quantization.as_ref().is_some_and(|q| q.scales.len() > 1) => 5,
        (Dequantize, F16) => 3,
        (BroadcastTo, I8 | I16) => 3,
        (BroadcastTo, _) => 2,
        (Gather, _) if set("batch") => 5,
        (Gather, I16) => 4,
        (Gather, Bool) => 3,
        (GatherNd, Bool) => 5,
        (GatherNd, I16) => 3,
        (GatherNd | Tile | Fill, String) | (Fill, Bool) => 2,
        (Equal | NotEqual, String) => 3,
        (ResizeBilinear | ResizeNearestNeighbor, _) if set("half_pixel") => 3,
        (ResizeNearestNeighbor, _) if set("align_corners") => 3,
        (StridedSlice, U32) => 7,
        (StridedSlice, String) => 5,
        (StridedSlice | Transpose | Pad | Padv2 | Maximum | Minimum, _) if rank > 4 => 4,
        (StridedSlice | Transpose, Bool) | (Tile | ReverseV2, I8) | (TopkV2, I16) => 3,
        (Transpose | Abs, I16 | I32) if dtype == I16 || operator.builtin == Abs => 5,
        (Add | Sub, I64) | (Concatenation, U32) => 4,
        (Mul, I64) => 5,
        (Mul, DType::C64) => 6,
        (Sub, _) if rank > 4 => 3,
        (Div, _) if rank > 4 => 2,
        (Split, I32) => 3,
        (Cast, _) => [dtype, output.dtype]
            .map(|dtype| match dtype {
                DType::U4 => 8,
                DType::BF16 => 7,
                DType::I4 => 6,
                F16 | DType::F64 => 5,
                U16 => 4,
                I8 => 3,
                U32 => 2,
                _ => 1,
            })
            .into_iter()
            .fold(1, i32::max),
        (FloorDiv, I8 | I16) => 3,
        (FloorDiv, F32) | (FloorMod, I8 | I16) | (Sign, I32) | (ReverseV2, Bool) => 2,
        (
            Reshape | ExpandDims | Shape | Quantize | HardSwish | LeakyRelu | Prelu | Bitcast | BitwiseXor
            | RightShift,
            _,
        ) => 1,
        (GatherNd | ScatterNd | SelectV2 | DynamicUpdateSlice | If | While | Custom | AssignVariable, _) => 1,
        (Elu, _) => 1,
        (_, I8) => 2,
        _ => 1,
    }
}
