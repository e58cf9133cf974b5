//! Looks up documentation, with the arguments and the output of `go doc`.
//!
//! Declarations are shown as they stand in the source, less what is hidden. For code that `gofmt` has
//! formatted, that is what `go doc` prints.

mod declaration;
mod index;
mod lookup;
mod page;
mod prose;
mod source;
mod summary;

pub use lookup::document;

/// What to show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// `-all`: all of the package's documentation.
    pub all: bool,
    /// `-c`: lower-case letters in the query match only themselves.
    pub match_case: bool,
    /// `-cmd`: the symbols of a command too.
    pub commands: bool,
    /// `-short`: one line for each symbol.
    pub short: bool,
    /// `-src`: whole declarations, with their comments.
    pub source: bool,
    /// `-u`: unexported symbols too.
    pub unexported: bool,
}

impl Options {
    fn shows(self, name: &str) -> bool {
        self.unexported || gust_syntax::unicode::is_exported(name)
    }

    /// Whether `name` is shown and is what `query` asks for.
    fn matches(self, query: &str, name: &str) -> bool {
        let is_same = |(asked, found): (char, char)| {
            asked == found || !self.match_case && found.to_lowercase().eq([asked])
        };
        self.shows(name)
            && query.chars().count() == name.chars().count()
            && query.chars().zip(name.chars()).all(is_same)
    }
}
