//! Operations that several importers and passes need, composed from the canonical ops.

mod complex;
mod einsum;
mod indexing;
mod math;
mod network;
mod sampling;
mod sets;
mod shape;

pub use complex::Parts;
pub use indexing::SliceMasks;
pub use math::{Elementwise, Formula, Operand};
pub use network::{channels_first, channels_last};
pub use sampling::{Filter, Kernel};
pub use sets::Distinct;
