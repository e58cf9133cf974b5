//! Documentation lookup.
