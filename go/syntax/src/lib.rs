//! Go's syntax: a flat tree for each file, and the scanner and parser that build it.
//!
//! Error messages, their positions and the recovery after them agree with Go's compiler, because
//! editors and Go's own tests match on them.

pub mod comments;
pub mod constraint;
mod directive;
mod file;
mod jumps;
pub mod literal;
mod node;
mod parser;
mod print;
mod scanner;
pub mod unicode;
mod walk;

pub use file::{CgoDirective, DebugSetting, Decl, EmbedPattern, File, Import, Linkname, NodeRange};
pub use node::{BinaryOp, BranchKind, ChanDir, ClauseKind, List, LitKind, Node, NodeId, Pragmas, UnaryOp};
pub use parser::{
    Extent, MAX_NESTING, Options, missing_package_clause, parse, parse_function, parse_with_errors,
};
pub use print::ExprText;
