//! Finds the floating-point arithmetic that has to stay as it is written.
//!
//! The rules change results in the last bit, as when a division becomes a product. That is harmless until
//! the result is rounded: `floor(41 * (1 / 41))` is 0. Sizes and coordinates are computed like that. What
//! comes out of a layer is exempt, since no two runtimes agree on its last bit anyway.

use gust_ml_graph::{Binary, Function, Op, Unary};

/// For each node, whether it is arithmetic that no layer feeds and whose result is rounded to a whole number.
pub(crate) fn rounded_arithmetic(function: &Function) -> Vec<bool> {
    let mut is_approximate = Vec::with_capacity(function.nodes.len());
    for node in &function.nodes {
        let is_layer = matches!(node.op, Op::Conv(_) | Op::ConvTranspose(..) | Op::Dense | Op::MatMul(_));
        let inherits = node.inputs.iter().any(|input| is_approximate[input.index()]);
        is_approximate.push(node.ty.dtype.is_float() && (is_layer || inherits));
    }
    let mut is_rounded = vec![false; function.nodes.len()];
    for (index, node) in function.nodes.iter().enumerate().rev() {
        let rounds = match node.op {
            Op::Unary(Unary::Floor | Unary::Ceil | Unary::Round)
            | Op::Binary(Binary::FloorDiv | Binary::FloorMod) => true,
            Op::Cast(dtype) if dtype.is_integer() => true,
            _ => is_rounded[index],
        };
        for &input in node.inputs.iter().filter(|&&input| function[input].ty.dtype.is_float()) {
            is_rounded[input.index()] |= rounds && !is_approximate[input.index()];
        }
    }
    function
        .nodes
        .iter()
        .zip(is_rounded)
        .map(|(node, is_rounded)| is_rounded && matches!(node.op, Op::Binary(_)))
        .collect()
}
