//! The guards and attribute computations of the arithmetic and movement rules.

use crate::host::{Attributes, Rewriter};
use gust_ml_graph::{Builder, DType, Dim, Op, Value, permute};

pub(crate) fn order(transpose: &Attributes) -> &[usize] {
    let Some(Op::Transpose(order)) = transpose else { unreachable!("the pattern matched a transposition") };
    order
}

pub(crate) fn composed(outer: &Attributes, inner: &Attributes) -> Attributes {
    Some(Op::Transpose(permute(order(inner), order(outer))))
}

pub(crate) fn as_broadcast(reshape: Attributes) -> Attributes {
    Some(Op::Broadcast(reshape?.dims()))
}

/// Whether a transposition leaves the elements in their order.
pub(crate) fn moves_only_units(shape: &[Dim], order: &[usize]) -> bool {
    order.iter().filter(|&&axis| shape[axis] != Dim::ONE).is_sorted()
}

impl Rewriter<'_> {
    pub fn is_float(&self, x: Value) -> bool {
        self.b.dtype(x).is_float()
    }

    pub fn is_const(&self, x: Value) -> bool {
        self.b.tensor(x).is_some()
    }

    pub fn is_scalar(&self, x: Value) -> bool {
        self.b.rank(x) == 0
    }

    pub fn same_shape(&self, a: Value, b: Value) -> bool {
        self.b.shape(a) == self.b.shape(b)
    }

    /// Whether a constant is `f32`, with magnitudes that no merging of two can push out of range.
    fn is_moderate(&self, c: Value, least: f32) -> bool {
        self.b.tensor(c).is_some_and(|c| {
            c.dtype == DType::F32 && c.f32s().iter().all(|x| (least..1e15).contains(&x.abs()))
        })
    }

    pub fn is_finite(&self, c: Value) -> bool {
        self.is_moderate(c, 0.0)
    }

    pub fn is_invertible(&self, c: Value) -> bool {
        self.is_moderate(c, 1e-15)
    }

    /// Whether two constants combine into one that is no larger than either.
    pub fn can_merge(&self, c: Value, d: Value) -> bool {
        let count = |shape: &[Dim]| shape.iter().product::<Dim>();
        let merged = Builder::broadcast_shapes(self.b.shape(c), self.b.shape(d));
        let is_small =
            merged.is_ok_and(|shape| [c, d].iter().any(|&x| count(self.b.shape(x)) == count(&shape)));
        is_small && (!self.is_float(c) || self.is_finite(c) && self.is_finite(d))
    }

    /// Whether `cast` holds every value of `x` exactly.
    pub fn is_lossless(&self, x: Value, cast: Value) -> bool {
        let (from, to) = (self.b.dtype(x), self.b.dtype(cast));
        match (from.range(), to.range()) {
            (Some(from), Some(to)) => to.0 <= from.0 && from.1 <= to.1,
            _ => from.is_float() && to.is_float() && from.size() < to.size(),
        }
    }

    /// The number that fills a constant, as a scalar.
    pub fn first_element(&self, c: Value) -> Value {
        self.b.scalar(self.b.dtype(c), self.b.splat(c).expect("the guard found the constant uniform"))
    }

    pub fn as_reshape(&self, transpose: &Attributes, x: Value) -> Option<Attributes> {
        let shape = self.b.shape(x);
        moves_only_units(shape, order(transpose)).then(|| Some(Op::Reshape(permute(shape, order(transpose)))))
    }

    /// Recognises an axis of `x` that is split in two, exchanged and merged again.
    pub fn as_shuffle(
        &self,
        transpose: &Attributes,
        x: Value,
        split: Value,
        merged: Value,
    ) -> Option<Attributes> {
        let (order, whole, parts) = (order(transpose), self.b.shape(x), self.b.shape(split));
        let axis = (0..order.len()).find(|&axis| order[axis] != axis)?;
        let swaps = order[axis] == axis + 1 && (axis + 2..order.len()).all(|later| order[later] == later);
        let splits = parts.len() == whole.len() + 1
            && parts[..axis] == whole[..axis]
            && parts[axis + 2..] == whole[axis + 1..];
        let groups = parts[axis].known().filter(|_| swaps && splits && self.same_shape(x, merged))?;
        Some(Some(Op::Shuffle { axis, groups }))
    }
}
