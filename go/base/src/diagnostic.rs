//! A mistake in a user's program.

use std::fmt;

use crate::{Pos, Position};

/// An error message and the place that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The place that the message names, if it has one.
    pub position: Option<Position>,
    /// The byte that it is about, if known, for showing the source line.
    pub pos: Option<Pos>,
    /// The text after the position. Further lines start with a tab.
    pub message: String,
}

impl Diagnostic {
    /// An error at a byte of a source file.
    pub fn at(pos: Pos, message: impl Into<String>) -> Self {
        Self { position: Some(pos.position()), pos: Some(pos), message: message.into() }
    }

    /// An error of which only the file and line are known.
    pub fn at_position(position: Position, message: impl Into<String>) -> Self {
        Self { position: Some(position), pos: None, message: message.into() }
    }

    /// An error that belongs to no place in the source.
    pub fn general(message: impl Into<String>) -> Self {
        Self { position: None, pos: None, message: message.into() }
    }

    /// Puts errors in the order in which Go prints them, and drops repeats.
    pub fn sort(diagnostics: &mut Vec<Self>) {
        let place = |error: &Self| error.position.map(|at| (at.path.as_bytes(), at.line, at.column));
        diagnostics.sort_by(|a, b| place(a).cmp(&place(b)).then_with(|| a.message.cmp(&b.message)));
        diagnostics.dedup();
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(position) => write!(formatter, "{position}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

impl std::error::Error for Diagnostic {}
