//! Go modules, packages and file selection.
