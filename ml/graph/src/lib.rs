//! The tensor graph that every part of `gust-ml` shares.
//!
//! Graphs are immutable. A [`Builder`] checks operands, infers shapes and folds constants as nodes are
//! added, and a pass is a [`rebuild`] through a new builder. Sizes are [`Dim`]s, symbolic where they are
//! dynamic, and ops carry them as attributes: a source's shape arithmetic dissolves on import, and only
//! what the output needs is computed again.

mod builder;
pub mod compose;
mod control;
mod dim;
pub mod eval;
mod fold;
mod graph;
mod infer;
mod liveness;
mod op;
mod rebuild;
mod source;
mod tensor;
mod text;
mod types;

pub use builder::Builder;
pub use control::{LoopPart, Rows};
pub use dim::{Atom, Dim, DimFn, Term};
pub use graph::{Function, Loop, Model, Node, Region, Value};
pub use liveness::Liveness;
pub use op::*;
pub use rebuild::rebuild;
pub use source::{ImportOptions, Unsupported, map_file, topological_order};
pub use tensor::Tensor;
pub use types::{DType, MAX_RANK, Type, axis_index, inverse_permutation, permute};
