//! The on-disk build cache.
