//! The LiteRT back end.
//!
//! [`lower`] turns a graph into a [`Program`], the in-memory form of a `.tflite` file, which [`write`]
//! streams out and [`read`] maps back in. [`lift`] makes a graph of it again, so that the one evaluator
//! can run it for calibration and verification.

mod builtin;
mod flexbuffer;
mod legalize;
mod lift;
mod lower;
mod program;
pub mod quantize;
mod read;
mod version;

mod write;

pub use builtin::Builtin;
pub use legalize::Doubles;
pub use lift::{Lifted, initial_variables, lift};
pub use lower::lower;
pub use program::{Operator, Program, Quantization, Signature, Subgraph, TensorInfo};
pub use read::read;
pub use write::write;
