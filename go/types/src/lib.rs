//! Go types, constants and the type checker.
