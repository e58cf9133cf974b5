//! Conformance runs and benchmarks.

fn main() {}
