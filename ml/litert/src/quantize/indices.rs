//! Finds the floats that are indices. Resampling computes them so, and on a grid 3 may become 2.99.

use super::weights::channel_axis;
use crate::{Builtin, Operator, Subgraph};
use gust_ml_graph::DType;

/// For each tensor, whether it lies between a whole number and an exact use of one, with no layer in between.
pub(super) fn index_arithmetic(graph: &Subgraph) -> Vec<bool> {
    let is_float = |tensor: &usize| graph.tensors[*tensor].dtype == DType::F32;
    let arithmetic = || graph.operators.iter().filter(|operator| !is_layer(operator));
    let [mut is_from_whole, mut is_needed_exact] = [(); 2].map(|()| vec![false; graph.tensors.len()]);
    for operator in arithmetic() {
        let is_source =
            matches!(operator.builtin, Builtin::Floor | Builtin::Ceil | Builtin::Round | Builtin::Cast);
        let inherits = operator.inputs.iter().any(|&input| is_from_whole[input]);
        operator
            .outputs
            .iter()
            .filter(|output| is_float(output))
            .for_each(|&output| is_from_whole[output] = is_source || inherits);
    }
    for operator in arithmetic().rev() {
        let is_sink = matches!(operator.builtin, Builtin::Equal | Builtin::NotEqual)
            || operator.builtin == Builtin::Cast && !operator.outputs.iter().any(is_float);
        let inherits = operator.outputs.iter().any(|&output| is_needed_exact[output]);
        operator
            .inputs
            .iter()
            .filter(|input| is_float(input))
            .for_each(|&input| is_needed_exact[input] |= is_sink || inherits);
    }
    is_from_whole.into_iter().zip(is_needed_exact).map(|(whole, exact)| whole && exact).collect()
}

fn is_layer(operator: &Operator) -> bool {
    operator.builtin == Builtin::BatchMatmul || channel_axis(operator.builtin).is_some()
}
