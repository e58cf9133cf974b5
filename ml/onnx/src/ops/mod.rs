//! The translation of each op, by topic.

mod control;
mod math;
mod network;
mod quantized;
mod recurrent;
mod resize;
mod shape;

use crate::call::Call;
use anyhow::Result;
use gust_ml_graph::Value;

#[derive(Clone, Copy)]
pub(crate) enum Translation {
    One(fn(&Call) -> Result<Value>),
    Many(fn(&Call) -> Result<Vec<Value>>),
}

type Table = &'static [(&'static str, Translation)];

const TABLES: [Table; 7] =
    [control::OPS, math::OPS, network::OPS, quantized::OPS, recurrent::OPS, resize::OPS, shape::OPS];

impl Translation {
    pub fn run(self, call: &Call) -> Result<Vec<Value>> {
        match self {
            Self::One(translate) => Ok(vec![translate(call)?]),
            Self::Many(translate) => translate(call),
        }
    }
}

pub(crate) fn find(op: &str) -> Option<Translation> {
    TABLES.into_iter().flatten().find(|entry| entry.0 == op).map(|entry| entry.1)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().flatten().map(|entry| entry.0)
}
