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
mod shape;
mod signal;
mod vision;

use crate::call::Call;
use anyhow::Result;
use gust_ml_graph::Value;
use gust_ml_graph::compose::Elementwise;

#[derive(Clone, Copy)]
pub(crate) enum Translation {
    Elementwise(Elementwise),
    One(fn(&Call) -> Result<Value>),
    Many(fn(&Call) -> Result<Vec<Value>>),
}

type Table = &'static [(&'static str, Translation)];

const TABLES: &[Table] = &[
    attention::OPS,
    pooling::OPS,
    signal::OPS,
    vision::OPS,
    control::OPS,
    math::OPS,
    network::OPS,
    quantized::OPS,
    recurrent::OPS,
    resize::OPS,
    shape::OPS,
];

impl Translation {
    pub fn run(self, call: &Call) -> Result<Vec<Value>> {
        match self {
            Self::Elementwise(function) => Ok(vec![call.b.elementwise(function, &call.all())?]),
            Self::One(translate) => Ok(vec![translate(call)?]),
            Self::Many(translate) => translate(call),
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
