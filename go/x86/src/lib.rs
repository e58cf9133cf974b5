//! x86-64 instruction encoding.
