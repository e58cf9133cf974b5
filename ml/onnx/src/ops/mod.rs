//! The translation of each op, by topic.

mod attention;
mod control;
mod elementwise;
mod math;
mod network;
mod pooling;
mod quantized;
mod recurrent;
mod resize;
mod sequences;
mod shape;
mod signal;
mod vision;

use crate::call::Call;
use crate::sequence::{Sequence, only_tensors};
use anyhow::Result;
use gust_ml_graph::Value;
use gust_ml_graph::compose::Elementwise;

#[derive(Clone, Copy)]
pub(crate) enum Translation {
    Elementwise(Elementwise),
    One(fn(&Call) -> Result<Value>),
    Many(fn(&Call) -> Result<Vec<Value>>),
    ToSequence(fn(&Call) -> Result<Sequence>),
}

type Table = &'static [(&'static str, Translation)];

const TABLES: &[Table] = &[
    attention::OPS,
    control::OPS,
    math::OPS,
    network::OPS,
    pooling::OPS,
    quantized::OPS,
    recurrent::OPS,
    resize::OPS,
    sequences::OPS,
    shape::OPS,
    signal::OPS,
    vision::OPS,
];

impl Translation {
    pub fn run(self, call: &Call) -> Result<Vec<Value>> {
        if call.node.op != "Loop" {
            let inputs = call.all();
            only_tensors(
                call.b,
                &inputs[inputs.len().min(sequences::takes_sequence(&call.node.op).into())..],
            )?;
        }
        match self {
            Self::Elementwise(function) => Ok(vec![call.b.elementwise(function, &call.all())?]),
            Self::One(translate) => Ok(vec![translate(call)?]),
            Self::Many(translate) => translate(call),
            Self::ToSequence(translate) => {
                Ok(vec![call.scope.importer.sequences.add(call.b, translate(call)?)?])
            }
        }
    }
}

fn translations() -> impl Iterator<Item = (&'static str, Translation)> {
    let elementwise = elementwise::OPS.iter().map(|&(op, function)| (op, Translation::Elementwise(function)));
    elementwise.chain(TABLES.iter().copied().flatten().copied())
}

pub(crate) fn find(op: &str) -> Option<Translation> {
    translations().find(|entry| entry.0 == op).map(|entry| entry.1)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    translations().map(|entry| entry.0)
}
