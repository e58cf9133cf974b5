//! The SSA form, its text and its verifier.
