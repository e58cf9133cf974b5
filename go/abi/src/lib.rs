//! Layouts and conventions that the Go runtime expects.
