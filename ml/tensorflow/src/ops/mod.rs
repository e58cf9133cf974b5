//! The translation of each op, by topic.

mod control;
mod lists;
mod math;
mod network;
mod shape;

use crate::call::{Call, Item};
use anyhow::Result;
use gust_ml_graph::Value;

#[derive(Clone, Copy)]
pub(crate) enum Translation {
    One(fn(&Call) -> Result<Value>),
    Many(fn(&Call) -> Result<Vec<Value>>),
    /// For results that need not be tensors.
    Items(fn(&Call) -> Result<Vec<Item>>),
}

type Table = &'static [(&'static str, Translation)];

const TABLES: [Table; 5] = [control::OPS, lists::OPS, math::OPS, network::OPS, shape::OPS];

impl Translation {
    pub fn run(self, call: &Call) -> Result<Vec<Item>> {
        match self {
            Self::One(translate) => Ok(vec![Item::Tensor(translate(call)?)]),
            Self::Many(translate) => Ok(translate(call)?.into_iter().map(Item::Tensor).collect()),
            Self::Items(translate) => translate(call),
        }
    }
}

pub(crate) fn find(op: &str) -> Option<Translation> {
    TABLES.into_iter().flatten().find(|entry| entry.0 == op).map(|entry| entry.1)
}

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    TABLES.into_iter().flatten().map(|entry| entry.0)
}
