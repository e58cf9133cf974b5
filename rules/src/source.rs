//! Splits a file into rules and expands families, keeping the position of every character.

use crate::ast::is_word_char;
use crate::{Error, Location};
use std::ops::Range;
use std::sync::Arc;

/// The text of one rule, without comments or line breaks.
pub(crate) struct Text {
    file: Arc<str>,
    pub chars: Vec<char>,
    /// The line and column of each character.
    places: Vec<(usize, usize)>,
}

/// A rule starts in the first column; a line that is indented or starts with `&&`, `=>` or `}` continues it.
pub(crate) fn split(file: &str, text: &str) -> Vec<Text> {
    let file: Arc<str> = file.into();
    let mut rules: Vec<Text> = Vec::new();
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let code = line.split("//").next().unwrap_or(line).trim_end();
        if code.is_empty() {
            continue;
        }
        if rules.is_empty() || !code.starts_with([' ', '\t', '&', '=', '}']) {
            rules.push(Text { file: file.clone(), chars: Vec::new(), places: Vec::new() });
        }
        let rule = rules.last_mut().expect("one was just pushed");
        for (column, c) in code.chars().chain([' ']).enumerate() {
            rule.chars.push(c);
            rule.places.push((index + 1, column + 1));
        }
    }
    rules
}

impl Text {
    pub fn location(&self, offset: usize) -> Location {
        let (line, column) = self.places[offset.min(self.places.len() - 1)];
        Location { file: self.file.clone(), line, column }
    }

    pub fn error(&self, offset: usize, message: impl Into<String>) -> Error {
        Error { location: self.location(offset), message: message.into() }
    }

    /// One text for each member of the family, or a copy when the rule has no alternatives.
    pub fn expand(&self) -> Result<Vec<Text>, Error> {
        let groups: Vec<_> = (0..self.chars.len()).filter_map(|at| self.alternatives(at)).collect();
        let count = groups.first().map_or(1, Vec::len);
        if let Some(odd) = groups.iter().find(|group| group.len() != count) {
            let message = format!("{} alternatives here, but {count} in the rule's first family", odd.len());
            return Err(self.error(odd[0].start - 1, message));
        }
        Ok((0..count).map(|member| self.member(&groups, member)).collect())
    }

    fn member(&self, groups: &[Vec<Range<usize>>], member: usize) -> Text {
        let mut kept = Vec::new();
        let mut next = 0;
        for group in groups {
            kept.extend((next..group[0].start - 1).chain(group[member].clone()));
            next = group[group.len() - 1].end + 1;
        }
        kept.extend(next..self.chars.len());
        let (chars, places) = kept.into_iter().map(|at| (self.chars[at], self.places[at])).unzip();
        Text { file: self.file.clone(), chars, places }
    }

    /// The alternatives of the `(a|b|c)` that opens at `open`, if one does.
    fn alternatives(&self, open: usize) -> Option<Vec<Range<usize>>> {
        if self.chars[open] != '(' {
            return None;
        }
        let mut ranges = Vec::new();
        let mut start = open + 1;
        for (at, &c) in self.chars.iter().enumerate().skip(open + 1) {
            if matches!(c, '|' | ')') {
                ranges.push(start..at);
                start = at + 1;
            } else if !is_word_char(c) && !matches!(c, ':' | '-') {
                return None;
            }
            if c == ')' {
                return (ranges.len() > 1).then_some(ranges);
            }
        }
        None
    }
}
