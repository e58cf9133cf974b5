//! The translation of each op, by topic.

mod control;
mod elementwise;
mod image;
mod lists;
mod math;
mod network;
mod sets;
mod shape;
mod signal;

use crate::call::{Call, Item};
use anyhow::Result;
use gust_ml_graph::Value;
use gust_ml_graph::compose::Elementwise;

#[derive(Clone, Copy)]
pub(crate) enum Translation {
    Elementwise(Elementwise),
    One(fn(&Call) -> Result<Value>),
    Many(fn(&Call) -> Result<Vec<Value>>),
    /// For results that need not be tensors.
    Items(fn(&Call) -> Result<Vec<Item>>),
}

type Table = &'static [(&'static str, Translation)];

const TABLES: &[Table] =
    &[image::OPS, sets::OPS, signal::OPS, control::OPS, lists::OPS, math::OPS, network::OPS, shape::OPS];

impl Translation {
    pub fn run(self, call: &Call) -> Result<Vec<Item>> {
        match self {
            Self::Elementwise(function) => {
                Ok(vec![Item::Tensor(call.b.elementwise(function, &call.all()?)?)])
            }
            Self::One(translate) => Ok(vec![Item::Tensor(translate(call)?)]),
            Self::Many(translate) => Ok(translate(call)?.into_iter().map(Item::Tensor).collect()),
            Self::Items(translate) => translate(call),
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

/// Functions refer to results by name. These are the names of the ops that have several, in order.
const RESULTS: &[(&str, &[&str])] = &[
    ("CombinedNonMaxSuppression", &["nmsed_boxes", "nmsed_scores", "nmsed_classes", "valid_detections"]),
    ("FusedBatchNorm", &["y"]),
    ("FusedBatchNormV2", &["y"]),
    ("FusedBatchNormV3", &["y"]),
    ("MaxPoolWithArgmax", &["output", "argmax"]),
    ("NonMaxSuppressionV4", &["selected_indices", "valid_outputs"]),
    ("NonMaxSuppressionV5", &["selected_indices", "selected_scores", "valid_outputs"]),
    ("SoftmaxCrossEntropyWithLogits", &["loss"]),
    ("SparseSoftmaxCrossEntropyWithLogits", &["loss"]),
    ("TensorArrayConcatV3", &["value"]),
    ("TensorArrayV3", &["handle", "flow"]),
    ("TensorListConcatV2", &["tensor"]),
    ("TensorListPopBack", &["output_handle", "tensor"]),
    ("TopKV2", &["values", "indices"]),
    ("Unique", &["y", "idx"]),
    ("UniqueWithCounts", &["y", "idx", "count"]),
];

/// Where the results of that name start among an op's; `None` if they are not translated.
pub(crate) fn first_result(op: &str, name: &str) -> Option<usize> {
    let listed = RESULTS.iter().find(|entry| entry.0 == op && !name.is_empty());
    listed.map_or(Some(0), |entry| entry.1.iter().position(|&own| own == name))
}
