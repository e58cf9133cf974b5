//! The SSA optimizer.
//!
//! A function goes through [`inline`], [`simplify_high`], [`escape`], [`expand`] and [`optimize_low`],
//! in that order. `passes.rs` lists the passes of the last one; the rewrite rules are in `rules/`.

mod alias;
mod barriers;
mod combine;
mod dead_stores;
mod debug;
pub mod escape;
pub mod expand;
mod flow;
pub mod inline;
mod park;
mod passes;
mod prove;
mod prune;
mod simplify;
mod slots;
#[cfg(test)]
mod testing;

pub use debug::{is_enabled, name_items_with, trace};
pub use passes::{Options, optimize_low, simplify_high};
