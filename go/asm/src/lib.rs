//! The Plan 9 assembler for amd64.
//!
//! A file goes through the lexer, the preprocessor and the parser a statement at a time. Data directives
//! fill blobs as they come; a function's statements are gathered, and then encoded and laid out.

mod code;
mod data;
mod emit;
mod expression;
mod file;
mod function;
mod lexer;
mod parse;
mod preprocess;
mod statement;

use std::path::{Path, PathBuf};

use gust_base::{Diagnostic, Name, Position};
use gust_object::{Blob, Sym};

/// What the assembler needs to know about the package that a file belongs to.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The package's symbol prefix, which a name that starts with `·` takes.
    pub prefix: &'a str,
    /// Where `#include` looks after the file's own folder.
    pub include_dirs: &'a [PathBuf],
    /// Macros that are defined from the start, each as `NAME` or `NAME=value`.
    pub defines: &'a [String],
    /// Whether names may end in `<ABIInternal>` or `<ABI0>`.
    pub allow_abi_selectors: bool,
    pub package: &'a dyn Package,
}

/// The Go side of a package, and its files.
pub trait Package {
    /// The text of `go_asm.h`. It is asked for only by a file that includes it.
    fn header(&self) -> &[u8];

    /// The argument stack maps of the `ABI0` function with this link name, if Go code declares it:
    /// one of the arguments, then one with the results too, in the runtime's encoding.
    fn argument_maps(&self, function: Name) -> Option<Vec<u8>>;

    /// The pointer mask of the variable with this link name, if Go code declares it.
    fn pointer_mask(&self, variable: Name) -> Option<Vec<u8>>;

    /// The contents of a source or header file.
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        std::fs::read(path)
    }

    /// What the runtime's tables call the file at `path`.
    fn recorded_path(&self, path: Name) -> Name {
        path
    }
}

/// Assembles a file into the symbols that it defines, in order of definition.
///
/// Symbols are all [`Sym::named`]: data, and functions without a selector, with the stack ABI. A
/// file-local name is made unique with the package's prefix, the file's name and `<>`.
pub fn assemble(path: &Path, options: &Options) -> Result<Vec<(Sym, Blob)>, Vec<Diagnostic>> {
    file::assemble(path, options)
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Line {
    path: Name,
    number: u32,
}

impl Line {
    fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at_position(Position { path: self.path, line: self.number, column: 0 }, message)
    }
}

/// The result of a step whose caller knows which line it is about.
type Outcome<T> = Result<T, String>;
