//! Go's syntax: a flat tree for each file, and the scanner and parser that build it.

mod file;
pub mod literal;
mod node;
mod print;
mod walk;

pub use file::{CgoDirective, Decl, DebugSetting, EmbedPattern, File, Import, Linkname, NodeRange};
pub use node::{
    BinaryOp, BranchKind, ChanDir, ClauseKind, List, LitKind, Node, NodeId, Pragmas, UnaryOp,
};
pub use print::ExprText;
