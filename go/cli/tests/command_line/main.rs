//! The commands as users type them, on small projects.

mod building;
#[path = "../common/mod.rs"]
mod common;
mod foreign;
mod generated;
mod project;
mod terminal;
mod testing;
mod tool_flags;
