//! The SSA optimizer.
