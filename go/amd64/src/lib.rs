//! The amd64 target.
