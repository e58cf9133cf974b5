//! Comments and the extents of declarations, for tools that show source. The tree keeps neither, so
//! they are found by scanning again.

use std::ops::Range;

use gust_base::FileId;

use crate::scanner::{Scanner, Token};

/// Comments with no token and no blank line between them.
#[derive(Clone, Debug)]
pub struct CommentGroup {
    file: FileId,
    /// The extent of each comment, with its delimiters.
    pub comments: Vec<Range<usize>>,
    /// Whether it starts after a token on the same line. It then ends with that line.
    pub is_trailing: bool,
}

/// The comment groups in part of a file. `span` must start at a token or between two.
pub fn comment_groups(file: FileId, span: Range<usize>) -> Vec<CommentGroup> {
    let text = &file.source().text[..span.end];
    let mut scanner = Scanner::new(text, span.start);
    scanner.comments = Some(Vec::new());
    while scanner.token != Token::Eof {
        scanner.advance();
    }
    let mut groups: Vec<CommentGroup> = Vec::new();
    for comment in scanner.comments.unwrap_or_default() {
        let before = text[..comment.start].trim_ascii_end();
        let newlines = memchr::memchr_iter(b'\n', &text[before.len()..comment.start]).count();
        let follows =
            |group: &&mut CommentGroup| text[..group.span().end].trim_ascii_end().len() == before.len();
        match groups.last_mut().filter(follows).filter(|group| newlines <= usize::from(!group.is_trailing)) {
            Some(group) => group.comments.push(comment),
            None => groups.push(CommentGroup {
                file,
                comments: vec![comment],
                is_trailing: newlines == 0 && !before.is_empty(),
            }),
        }
    }
    groups
}

impl CommentGroup {
    /// From the start of the first comment to the end of the last.
    pub fn span(&self) -> Range<usize> {
        self.comments[0].start..self.comments[self.comments.len() - 1].end
    }

    /// The text without comment markers, directives, trailing space and surplus blank lines. Each line
    /// ends in a newline.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for comment in &self.comments {
            let comment =
                String::from_utf8_lossy(&self.file.source().text[comment.clone()]).replace('\r', "");
            let body = match comment.strip_prefix("//") {
                Some(body) if is_directive(body) => continue,
                Some(body) => body.strip_prefix(' ').unwrap_or(body),
                None => comment[2..].strip_suffix("*/").unwrap_or_default(),
            };
            for line in body.split('\n').map(str::trim_ascii_end) {
                if !line.is_empty() || !(text.is_empty() || text.ends_with("\n\n")) {
                    text.extend([line, "\n"]);
                }
            }
        }
        text.truncate(text.len() - usize::from(text.ends_with("\n\n")));
        text
    }
}

/// Whether the text after `//` is meant for a tool, as `go:generate` is.
fn is_directive(body: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    ["line ", "extern ", "export "].iter().any(|word| body.starts_with(word))
        || body.split_once(':').is_some_and(|(tool, verb)| {
            !tool.is_empty() && tool.chars().all(is_plain) && verb.starts_with(is_plain)
        })
}

/// The extents of the declarations, fields or statements from `offset` to the bracket that closes their
/// list, or to the end of the file; and the offset at which the list ends.
pub fn element_spans(file: FileId, offset: usize) -> (Vec<Range<usize>>, usize) {
    let mut scanner = Scanner::new(&file.source().text, offset);
    let (mut spans, mut start, mut depth) = (Vec::new(), None, 0usize);
    loop {
        scanner.advance();
        let closes = matches!(scanner.token, Token::RParen | Token::RBracket | Token::RBrace);
        if scanner.token == Token::Eof || depth == 0 && (closes || scanner.token == Token::Semi) {
            spans.extend(start.take().map(|start| start..scanner.previous_end));
            if scanner.token != Token::Semi {
                return (spans, scanner.start);
            }
        } else {
            start.get_or_insert(scanner.start);
            depth += usize::from(matches!(scanner.token, Token::LParen | Token::LBracket | Token::LBrace));
            depth -= usize::from(closes);
        }
    }
}
