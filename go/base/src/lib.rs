//! Names, source positions and diagnostics.
//!
//! The tables here are process-wide and append-only, so an id is a plain `u32` that any thread can
//! read without a lock. Ids depend on scheduling: they must never order output or be written to it.

mod diagnostic;
mod entity;
mod intern;
mod name;
mod source;
mod words;

pub use diagnostic::Diagnostic;
pub use intern::Interner;
pub use name::Name;
pub use source::{Digest, FileId, LineDirective, Pos, Position, SourceFile, Text};
pub use words::split_words;

/// An append-only vector that threads share; a `static` one hands out `&'static` references.
pub type Table<T> = boxcar::Vec<T>;
/// A fast hash map. Its iteration order varies between runs, so it must not reach output.
pub type HashMap<K, V> = hashbrown::HashMap<K, V, foldhash::fast::FixedState>;
/// A fast hash set, with the same caution as [`HashMap`].
pub type HashSet<K> = hashbrown::HashSet<K, foldhash::fast::FixedState>;
