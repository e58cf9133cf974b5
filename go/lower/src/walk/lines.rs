//! The line numbers of instructions.

use gust_base::{Name, SourceFile, name};
use gust_syntax::{File, NodeId};
use gust_types::PkgId;

use super::Walker;
use crate::Env;

/// The name that tracebacks give a file. A `//line` directive may leave it without one.
pub(super) fn recorded_path(env: &dyn Env, package: PkgId, path: Name) -> Name {
    if path.as_bytes().is_empty() { name!("??") } else { env.recorded_path(package, path) }
}

/// Finds lines quickly, given that each is usually at or just after the one before.
pub(super) struct Lines {
    source: &'static SourceFile,
    starts: &'static [u32],
    has_directives: bool,
    /// The last line found, counted from 1.
    current: usize,
}

impl Lines {
    const NEARBY: usize = 4;

    pub fn of(file: &File) -> Self {
        let source = file.id.source();
        Self {
            source,
            starts: source.line_starts(),
            has_directives: source.has_line_directives(),
            current: 1,
        }
    }

    #[inline]
    fn number(&mut self, offset: u32) -> u32 {
        let rest = &self.starts[self.current - 1..];
        self.current = match rest.iter().take(Self::NEARBY).position(|&start| start > offset) {
            Some(ahead @ 1..) => self.current - 1 + ahead,
            _ => self.starts.partition_point(|&start| start <= offset),
        };
        self.current as u32
    }
}

impl Walker<'_> {
    /// Gives the line of `node` to the instructions that follow.
    #[inline]
    pub(super) fn at(&mut self, node: NodeId) {
        self.at_offset(self.file.offset(node));
    }

    pub(super) fn at_offset(&mut self, offset: u32) {
        if !self.lines.has_directives {
            self.code.line.number = self.lines.number(offset);
            return;
        }
        let position = self.lines.source.position(offset);
        let path = recorded_path(self.code.env, self.package, position.path);
        self.code.line = gust_ssa::Line { site: self.code.func.site(path), number: position.line };
    }
}
