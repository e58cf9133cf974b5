//! Prints compile errors: in Go's plain form, and on a terminal with the source line under each.

use std::io::{IsTerminal, Write};
use std::path::Path;

use gust_base::{Diagnostic, Pos, Position};
use gust_load::{Package, short_path};

/// Go's compiler stops after this many errors in a package.
const MAX_ERRORS: usize = 10;

/// Lines longer than this are generated, and would only bury the message.
const MAX_SHOWN_LINE: usize = 300;

/// Writes in one piece. If nobody is reading, there is nobody to tell either.
pub fn to_stderr(text: &str) {
    drop(std::io::stderr().lock().write_all(text.as_bytes()));
}

/// As [`to_stderr`].
pub fn to_stdout(text: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout().lock();
    drop(stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()));
}

/// Whether standard error is read by a person.
pub fn is_interactive() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// How to show the errors of one package.
pub struct Style<'a> {
    /// The directory from which paths are shortened.
    pub dir: &'a Path,
    pub shows_all: bool,
    pub shows_source: bool,
}

impl Style<'_> {
    pub fn render(&self, package: &Package, diagnostics: &[Diagnostic]) -> String {
        let mut text = format!("# {}\n", package.description());
        let is_cut = !self.shows_all && diagnostics.len() >= MAX_ERRORS;
        let shown = if is_cut { &diagnostics[..MAX_ERRORS] } else { diagnostics };
        let (long, short) =
            (format!("{}/", package.dir.display()), format!("{}/", short_path(&package.dir, self.dir)));
        for diagnostic in shown {
            let message = shorten_paths(&diagnostic.message, &long, &short);
            text += &format!("{}{message}\n", self.place(diagnostic.position));
            text.extend(diagnostic.pos.filter(|_| self.shows_source).and_then(excerpt));
        }
        if is_cut {
            text += &format!("{}too many errors\n", self.place(shown[MAX_ERRORS - 1].position));
        }
        text
    }

    fn place(&self, position: Option<Position>) -> String {
        let Some(position) = position else { return String::new() };
        let path = match position.path.as_str().rsplit_once('/') {
            Some((dir, file)) if dir.starts_with('/') => {
                format!("{}/{file}", short_path(dir.as_ref(), self.dir))
            }
            _ => position.path.to_string(),
        };
        format!("{}: ", Position { path: gust_base::Name::new(&path), ..position })
    }
}

/// Puts `short` in place of `long` where that starts a word.
fn shorten_paths(message: &str, long: &str, short: &str) -> String {
    let replace = |text: String, space| text.replace(&format!("{space}{long}"), &format!("{space}{short}"));
    [' ', '\t', '\n'].into_iter().fold(format!(" {message}"), replace).split_off(1)
}

/// The line of `pos`, and a caret under it. Tabs are kept in both, so that they line up at any width.
fn excerpt(pos: Pos) -> Option<String> {
    let source = pos.file.source();
    let at = source.physical_position(pos.offset);
    let rest = &source.text[source.line_starts()[at.line as usize - 1] as usize..];
    let line = rest.split(|&byte| byte == b'\n').next().filter(|line| line.len() <= MAX_SHOWN_LINE)?;
    let printable =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\t', " ");
    let indent = printable(&line[..line.len().min(at.column as usize - 1)]).replace(|c| c != '\t', " ");
    let caret = if std::env::var_os("NO_COLOR").is_some() { "^" } else { "\x1b[1;31m^\x1b[0m" };
    Some(format!("{:>6} | {}\n       | {indent}{caret}\n", at.line, printable(line).trim_end()))
}
