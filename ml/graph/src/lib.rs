//! The tensor graph, its shapes and its evaluator.
