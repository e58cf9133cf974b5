//! Operations that several importers and passes need, composed from the canonical ops.

mod einsum;
mod indexing;
mod math;
mod network;
mod shape;

pub use indexing::SliceMasks;
pub use math::{Formula, Operand};
pub use network::{channels_first, channels_last};
