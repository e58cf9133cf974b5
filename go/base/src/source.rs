//! Source files and positions in them.

use std::fmt;
use std::sync::OnceLock;

use crate::{Name, Table};

static FILES: Table<SourceFile> = Table::new();

crate::entity! {
    /// A source file that has been read.
    pub struct FileId;
}

/// A byte offset in a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pos {
    pub file: FileId,
    pub offset: u32,
}

/// A place as users see it, after `//line` directives. Lines and columns count from 1; column 0 is unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub path: Name,
    pub line: u32,
    pub column: u32,
}

/// Says that the byte at `offset` is at `position`, and that what follows counts on from there.
#[derive(Clone, Copy, Debug)]
pub struct LineDirective {
    pub offset: u32,
    pub position: Position,
}

/// The text of a file, kept for the life of the process.
pub struct SourceFile {
    pub path: Name,
    pub text: Box<[u8]>,
    line_starts: OnceLock<Box<[u32]>>,
    directives: OnceLock<Box<[LineDirective]>>,
}

impl FileId {
    /// Registers a file. `text` must be shorter than 4 GiB.
    pub fn add(path: Name, text: Vec<u8>) -> Self {
        let text = text.into();
        Self::new(FILES.push(SourceFile {
            path,
            text,
            line_starts: OnceLock::new(),
            directives: OnceLock::new(),
        }))
    }

    /// The file's path and text.
    #[inline]
    pub fn source(self) -> &'static SourceFile {
        &FILES[self.index()]
    }
}

impl SourceFile {
    /// Records the file's `//line` directives, in order of offset. Only the first call counts, since
    /// parsing a file again finds the same ones.
    pub fn set_line_directives(&self, directives: Vec<LineDirective>) {
        self.directives.get_or_init(|| directives.into());
    }

    /// Whether the file has any `//line` directive.
    pub fn has_line_directives(&self) -> bool {
        self.directives.get().is_some_and(|directives| !directives.is_empty())
    }

    /// The offset at which each line starts.
    pub fn line_starts(&self) -> &[u32] {
        self.line_starts.get_or_init(|| {
            let after_newlines = memchr::memchr_iter(b'\n', &self.text).map(|offset| offset as u32 + 1);
            std::iter::once(0).chain(after_newlines).collect()
        })
    }

    /// Where `offset` is in the file itself, ignoring `//line` directives.
    pub fn physical_position(&self, offset: u32) -> Position {
        let starts = self.line_starts();
        let line = starts.partition_point(|&start| start <= offset);
        Position { path: self.path, line: line as u32, column: offset - starts[line - 1] + 1 }
    }

    /// Where `offset` is, as `//line` directives have it.
    pub fn position(&self, offset: u32) -> Position {
        let physical = self.physical_position(offset);
        let directives = self.directives.get().map_or(&[][..], |directives| directives);
        let before = &directives[..directives.partition_point(|directive| directive.offset <= offset)];
        let Some(directive) = before.last() else { return physical };
        let lines_after = physical.line - self.physical_position(directive.offset).line;
        let column = match (directive.position.column, lines_after) {
            (0, _) => 0,
            (column, 0) => column + (offset - directive.offset),
            _ => physical.column,
        };
        Position { path: directive.position.path, line: directive.position.line + lines_after, column }
    }
}

impl Pos {
    /// The file, line and column that users see.
    pub fn position(self) -> Position {
        self.file.source().position(self.offset)
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.path, self.line)?;
        if self.column != 0 {
            write!(formatter, ":{}", self.column)?;
        }
        Ok(())
    }
}
