//! The SSA optimizer.

pub mod escape;
pub mod expand;
pub mod inline;
