//! Register allocation, liveness and frames.
