//! Quantisation of a lowered program. Inputs and outputs keep their types in every mode.

mod histogram;
mod indices;
mod integer;
mod measure;
mod weights;

pub use integer::to_int8;
pub use measure::{Loss, Sample, Statistics, losses, run};
pub use weights::{to_dynamic, to_float16};
