//! Finds the symbols that a program needs.
