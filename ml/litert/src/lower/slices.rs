//! Slices and joins, with the patterns that LiteRT has one operator for: `SPLIT`, `UNPACK` and `PACK`.

use super::Emitter;
use crate::Builtin;
use anyhow::Result;
use gust_ml_graph::{Dim, Op, Span, Value};

impl Emitter<'_> {
    pub(super) fn slice(&mut self, value: Value, spans: &[Span]) -> Result<()> {
        let source = self.function[value].inputs[0];
        let (x, shape) = (self.tensor(source)?, &self.function[source].ty.shape);
        let cut: Vec<_> = (0..spans.len()).filter(|&axis| !spans[axis].is_all(shape[axis])).collect();
        if let [axis] = cut[..] {
            if spans[axis].step == -1
                && spans[axis].size == shape[axis]
                && Builtin::ReverseV2.accepts(self.function[source].ty.dtype)
            {
                let axes = self.ints([axis as i64]);
                return self.emit(value, Builtin::ReverseV2, &[x, axes], Vec::new());
            }
            if let Some(pieces) =
                self.partition(source, axis).filter(|pieces| pieces.iter().any(|piece| piece.2 == value))
            {
                self.split(x, axis, &pieces);
                return Ok(());
            }
        }
        let bounds = |bound: fn(&Span) -> Option<Dim>| {
            let given: Vec<_> =
                (0..spans.len()).map(|axis| bound(&spans[axis]).filter(|_| cut.contains(&axis))).collect();
            let mask =
                given.iter().enumerate().map(|(axis, bound)| i64::from(bound.is_none()) << axis).sum::<i64>();
            (given.into_iter().map(|bound| bound.unwrap_or(Dim::ZERO)).collect::<Vec<_>>(), mask)
        };
        let ((begin, begin_mask), (end, end_mask)) = (bounds(|span| span.start), bounds(|span| span.end));
        let inputs =
            [x, self.vector(&begin)?, self.vector(&end)?, self.ints(spans.iter().map(|span| span.step))];
        let units: Vec<_> =
            cut.into_iter().filter(|&axis| spans[axis].size == Dim::ONE && spans[axis].step == 1).collect();
        let squeezer = self.squeezer(value, &units);
        let shrink_mask = squeezer.map_or(0, |_| units.iter().map(|axis| 1 << axis).sum());
        let options = vec![("begin_mask", begin_mask), ("end_mask", end_mask), ("shrink_mask", shrink_mask)];
        self.emit(squeezer.unwrap_or(value), Builtin::StridedSlice, &inputs, options)
    }

    /// The slices of `source` that cover one axis exactly, each with its start and size.
    fn partition(&self, source: Value, axis: usize) -> Option<Vec<(i64, i64, Value)>> {
        let ty = &self.function[source].ty;
        let length = ty.shape[axis].known().filter(|_| Builtin::Split.accepts(ty.dtype))?;
        let piece = |&user: &Value| {
            let Op::Slice(spans) = &self.function[user].op else { return None };
            let others_whole =
                (0..spans.len()).all(|other| other == axis || spans[other].is_all(ty.shape[other]));
            let (start, size) = (spans[axis].bounds(length.into()).0.known()?, spans[axis].size.known()?);
            (others_whole && spans[axis].step == 1 && size > 0 && !self.tensors.contains_key(&user))
                .then_some((start, size, user))
        };
        let mut pieces: Vec<_> = self.users[&source].iter().filter_map(piece).collect();
        pieces.sort();
        let end = pieces.iter().try_fold(0, |end, &(start, size, _)| (start == end).then_some(end + size))?;
        (end == length).then_some(pieces)
    }

    fn split(&mut self, x: usize, axis: usize, pieces: &[(i64, i64, Value)]) {
        let mut options = vec![("count", pieces.len() as i64)];
        let squeezers: Option<Vec<_>> = pieces.iter().map(|piece| self.squeezer(piece.2, &[axis])).collect();
        let (builtin, inputs) = if squeezers.is_some() {
            options.push(("axis", axis as i64));
            (Builtin::Unpack, vec![x])
        } else if pieces.iter().all(|piece| piece.1 == pieces[0].1) {
            (Builtin::Split, vec![self.int(axis as i64), x])
        } else {
            (Builtin::SplitV, vec![x, self.ints(pieces.iter().map(|piece| piece.1)), self.int(axis as i64)])
        };
        let values = squeezers.unwrap_or_else(|| pieces.iter().map(|piece| piece.2).collect());
        let outputs: Vec<_> = values.into_iter().map(|value| self.define(value)).collect();
        for (piece, &output) in pieces.iter().zip(&outputs) {
            self.tensors.insert(piece.2, output);
        }
        self.push(builtin, &inputs, &outputs, options);
    }

    pub(super) fn concat(&mut self, value: Value, axis: usize) -> Result<()> {
        let node = &self.function[value];
        let mut part_shape = node.ty.shape.clone();
        part_shape.remove(axis);
        let unstacked = |&input: &Value| match (&self.function[input].op, &self.function[input].inputs[..]) {
            (Op::Reshape(shape), &[part])
                if shape[axis] == Dim::ONE && self.function[part].ty.shape == part_shape =>
            {
                // A part that was absorbed into its producer has no tensor of that shape.
                self.tensors
                    .get(&part)
                    .copied()
                    .filter(|&tensor| self.graph.tensors[tensor].shape.len() == part_shape.len())
            }
            _ => None,
        };
        let parts: Option<Vec<_>> = node.inputs.iter().map(unstacked).collect();
        if let Some(parts) = parts.filter(|_| Builtin::Pack.accepts(node.ty.dtype)) {
            return self.emit(
                value,
                Builtin::Pack,
                &parts,
                vec![("count", parts.len() as i64), ("axis", axis as i64)],
            );
        }
        let inputs = self.operands(&node.inputs)?;
        self.emit(value, Builtin::Concatenation, &inputs, vec![("axis", axis as i64)])
    }
}
