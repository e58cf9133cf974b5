//! The ops on sequences of tensors.

use super::Table;
use super::Translation::{One, ToSequence};
use crate::call::Call;
use crate::sequence::Sequence;
use anyhow::{Context, Result, bail};
use gust_ml_graph::{DType, Dim, Value};

pub(super) const OPS: Table = &[
    ("ConcatFromSequence", One(join)),
    ("SequenceAt", One(|n| n.sequence()?.at(n.b, n.input(1)?))),
    ("SequenceConstruct", ToSequence(|n| Ok(Sequence::Listed(n.all())))),
    ("SequenceEmpty", ToSequence(|_| Ok(Sequence::Listed(Vec::new())))),
    ("SequenceInsert", ToSequence(insert)),
    ("SequenceLength", One(|n| n.b.dim_scalar(DType::I64, n.sequence()?.length(n.b)?))),
    ("SplitToSequence", ToSequence(split)),
];

/// Whether the op's first input may be a sequence.
pub(super) fn takes_sequence(op: &str) -> bool {
    matches!(op, "ConcatFromSequence" | "Identity" | "SequenceAt" | "SequenceInsert" | "SequenceLength")
}

fn join(n: &Call) -> Result<Value> {
    let (sequence, axis) = (n.sequence()?, n.required("axis")?.int);
    if n.flag("new_axis") { n.b.move_axis(sequence.stack(n.b)?, 0, axis) } else { sequence.concat(n.b, axis) }
}

fn insert(n: &Call) -> Result<Sequence> {
    let mut sequence = n.sequence()?;
    match (&mut sequence, n.optional(2)) {
        (Sequence::Listed(items) | Sequence::Appended(items), None) => items.push(n.input(1)?),
        (Sequence::Listed(items), Some(position)) => {
            let (position, length) = (n.b.number(position, "position")? as i64, items.len() as i64);
            let index = Some(if position < 0 { position + length } else { position })
                .filter(|index| (0..=length).contains(index));
            items.insert(index.context("the position is outside the sequence")? as usize, n.input(1)?);
        }
        _ => bail!("inserting needs a sequence of static length, or appending in a loop"),
    }
    Ok(sequence)
}

fn split(n: &Call) -> Result<Sequence> {
    let (b, whole, axis) = (n.b, n.x()?, n.int("axis", 0));
    let size = match n.optional(1) {
        None if n.int("keepdims", 1) == 0 => return b.move_axis(whole, axis, 0).map(Sequence::Stacked),
        None => Dim::ONE,
        Some(size) if b.rank(size) == 0 => b.to_dim(size)?,
        Some(sizes) if let Some(size) = b.splat(sizes).filter(|&size| size > 0.0) => Dim::Known(size as i64),
        Some(sizes) => return b.split(whole, axis, &b.to_dims(sizes)?).map(Sequence::Listed),
    };
    if size == Dim::ONE {
        let axis = b.axis(whole, axis)? as i64;
        return b.move_axis(b.unsqueeze(whole, &[axis + 1])?, axis, 0).map(Sequence::Stacked);
    }
    Ok(Sequence::Cut { whole, axis, size })
}
