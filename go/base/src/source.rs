//! Source files and positions in them.

use std::fmt;
use std::ops::Deref;
use std::sync::{LazyLock, OnceLock};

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

/// The hash of a file's text.
pub type Digest = [u8; blake3::OUT_LEN];

type ReadBytes = Box<dyn FnOnce() -> Box<[u8]> + Send>;

/// The bytes of a file, which may be read only when they are first looked at.
pub struct Text {
    bytes: LazyLock<Box<[u8]>, ReadBytes>,
    digest: OnceLock<Digest>,
}

impl Text {
    /// The BLAKE3 hash of the bytes.
    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| blake3::hash(self).into())
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

/// A file, kept for the life of the process.
pub struct SourceFile {
    pub path: Name,
    pub text: Text,
    line_starts: OnceLock<Box<[u32]>>,
    directives: OnceLock<Box<[LineDirective]>>,
}

impl FileId {
    /// Registers a file. `text` must be shorter than 4 GiB.
    pub fn add(path: Name, text: Vec<u8>) -> Self {
        Self::register(path, OnceLock::new(), || text)
    }

    /// Registers a file of which only the digest is known. `read` must give the text that has it.
    pub fn add_unread(path: Name, digest: Digest, read: impl FnOnce() -> Vec<u8> + Send + 'static) -> Self {
        Self::register(path, digest.into(), read)
    }

    fn register(
        path: Name,
        digest: OnceLock<Digest>,
        read: impl FnOnce() -> Vec<u8> + Send + 'static,
    ) -> Self {
        Self::new(FILES.push(SourceFile {
            path,
            text: Text { bytes: LazyLock::new(Box::new(|| read().into())), digest },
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
