//! Turns bytes into tokens, one at a time.
//!
//! The hot paths assume valid text. Bytes that may not occur anywhere in a file (bad UTF-8, NUL, a
//! late byte order mark) are passed over here, and reported by one separate sweep.

mod literals;
mod token;

use gust_base::{Name, name};

pub(crate) use self::literals::string_literal_len;
pub(crate) use self::token::Token;
use crate::unicode::{is_digit, is_letter, is_print};
use crate::{BinaryOp, LitKind};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// An error whose position cannot be worked out until all `//line` directives are known.
pub(crate) struct Error {
    pub offset: usize,
    pub message: String,
}

/// A comment that starts with `//go:`, `//line ` or `/*line `, including its delimiters.
#[derive(Clone, Copy)]
pub(crate) struct DirectiveComment {
    pub start: usize,
    pub end: usize,
}

pub(crate) struct Scanner {
    pub text: &'static [u8],
    pub token: Token,
    /// The offset of the token.
    pub start: usize,
    /// The offset after the token.
    pub end: usize,
    /// The offset after the token before this one.
    pub previous_end: usize,
    /// Set for a `Name`.
    pub name: Name,
    /// Set for an `Operator`, `AssignOp` or `IncOp`.
    pub op: BinaryOp,
    /// Set for a `Literal`.
    pub literal: LitKind,
    pub errors: Vec<Error>,
    pub directives: Vec<DirectiveComment>,
    /// If present, it receives the extent of every comment.
    pub comments: Option<Vec<std::ops::Range<usize>>>,
}

static IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

impl Scanner {
    /// A scanner whose next token is the first from `offset` on.
    pub fn new(text: &'static [u8], offset: usize) -> Self {
        Self {
            text,
            token: Token::Semi,
            start: offset,
            end: offset,
            previous_end: offset,
            name: name!("_"),
            op: BinaryOp::Add,
            literal: LitKind::Int,
            errors: Vec::new(),
            directives: Vec::new(),
            comments: None,
        }
    }

    /// The byte at `offset`, or 0 past the end.
    #[inline]
    fn byte(&self, offset: usize) -> u8 {
        self.text.get(offset).copied().unwrap_or(0)
    }

    #[cold]
    pub fn error(&mut self, offset: usize, message: impl Into<String>) {
        self.errors.push(Error { offset, message: message.into() });
    }

    /// Moves to the next token.
    pub fn advance(&mut self) {
        self.previous_end = self.end;
        let newline_is_semi = self.token.can_end_line();
        let mut at = self.end;
        let (token, end) = loop {
            let Some(&byte) = self.text.get(at) else {
                break (if newline_is_semi { Token::Semi } else { Token::Eof }, at);
            };
            match byte {
                b' ' | b'\t' | b'\r' | 0 => at += 1,
                b'\n' if newline_is_semi => break (Token::Semi, at + 1),
                b'\n' => at += 1,
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => break self.word(at),
                b'/' if matches!(self.byte(at + 1), b'/' | b'*') => {
                    let end = self.comment(at);
                    if newline_is_semi && self.text[at + 1] == b'*' && self.text[at..end].contains(&b'\n') {
                        break (Token::Semi, end);
                    }
                    at = end;
                }
                _ => match self.symbol_or_literal(at, byte) {
                    Some(token) => break token,
                    None => at += self.character(at).map_or(1, char::len_utf8),
                },
            }
        };
        (self.token, self.start, self.end) = (token, at, end);
    }

    /// The token that starts with `byte`, and its end, or `None` if the character starts none.
    #[inline]
    fn symbol_or_literal(&mut self, at: usize, byte: u8) -> Option<(Token, usize)> {
        let (token, len) = match (byte, self.byte(at + 1)) {
            (b'(', _) => (Token::LParen, 1),
            (b')', _) => (Token::RParen, 1),
            (b'[', _) => (Token::LBracket, 1),
            (b']', _) => (Token::RBracket, 1),
            (b'{', _) => (Token::LBrace, 1),
            (b'}', _) => (Token::RBrace, 1),
            (b',', _) => (Token::Comma, 1),
            (b';', _) => (Token::Semi, 1),
            (b'~', _) => (Token::Tilde, 1),
            (b'0'..=b'9', _) | (b'.', b'0'..=b'9') => return Some((Token::Literal, self.number(at))),
            (b'"' | b'`', _) => return Some((Token::Literal, self.string(at))),
            (b'\'', _) => return Some((Token::Literal, self.rune(at))),
            (b'.', b'.') if self.byte(at + 2) == b'.' => (Token::Dots, 3),
            (b'.', _) => (Token::Dot, 1),
            (b':', b'=') => (Token::Define, 2),
            (b':', _) => (Token::Colon, 1),
            (b'=', b'=') => self.with_op(Token::Operator, BinaryOp::Eq, 2),
            (b'=', _) => (Token::Assign, 1),
            (b'!', b'=') => self.with_op(Token::Operator, BinaryOp::Ne, 2),
            (b'!', _) => (Token::Not, 1),
            (b'<', b'-') => (Token::Arrow, 2),
            (b'<', b'<') => self.arithmetic(BinaryOp::Shl, at, 2),
            (b'<', b'=') => self.with_op(Token::Operator, BinaryOp::Le, 2),
            (b'<', _) => self.with_op(Token::Operator, BinaryOp::Lt, 1),
            (b'>', b'>') => self.arithmetic(BinaryOp::Shr, at, 2),
            (b'>', b'=') => self.with_op(Token::Operator, BinaryOp::Ge, 2),
            (b'>', _) => self.with_op(Token::Operator, BinaryOp::Gt, 1),
            (b'&', b'&') => self.with_op(Token::Operator, BinaryOp::AndAnd, 2),
            (b'&', b'^') => self.arithmetic(BinaryOp::AndNot, at, 2),
            (b'&', _) => self.arithmetic(BinaryOp::And, at, 1),
            (b'|', b'|') => self.with_op(Token::Operator, BinaryOp::OrOr, 2),
            (b'|', _) => self.arithmetic(BinaryOp::Or, at, 1),
            (b'+', b'+') => self.with_op(Token::IncOp, BinaryOp::Add, 2),
            (b'+', _) => self.arithmetic(BinaryOp::Add, at, 1),
            (b'-', b'-') => self.with_op(Token::IncOp, BinaryOp::Sub, 2),
            (b'-', _) => self.arithmetic(BinaryOp::Sub, at, 1),
            (b'*', _) => self.arithmetic(BinaryOp::Mul, at, 1),
            (b'/', _) => self.arithmetic(BinaryOp::Div, at, 1),
            (b'%', _) => self.arithmetic(BinaryOp::Rem, at, 1),
            (b'^', _) => self.arithmetic(BinaryOp::Xor, at, 1),
            _ => return self.unusual_character(at),
        };
        Some((token, at + len))
    }

    #[inline]
    fn with_op(&mut self, token: Token, op: BinaryOp, len: usize) -> (Token, usize) {
        self.op = op;
        (token, len)
    }

    /// An operator that has an assigning form.
    #[inline]
    fn arithmetic(&mut self, op: BinaryOp, at: usize, len: usize) -> (Token, usize) {
        self.op = op;
        if self.byte(at + len) == b'=' { (Token::AssignOp, len + 1) } else { (Token::Operator, len) }
    }

    #[cold]
    fn unusual_character(&mut self, at: usize) -> Option<(Token, usize)> {
        let character = self.character(at).filter(|&character| character != '\u{feff}')?;
        if character.is_ascii() {
            self.error(at, format!("invalid character {}", code_point(character.into())));
            return None;
        }
        Some(self.word(at))
    }

    /// The character at `offset`, if one starts there.
    fn character(&self, offset: usize) -> Option<char> {
        let window = self.text.get(offset..self.text.len().min(offset + 4))?;
        window.utf8_chunks().next()?.valid().chars().next()
    }

    #[inline]
    fn word(&mut self, start: usize) -> (Token, usize) {
        let rest = &self.text[start..];
        let mut len = rest.iter().position(|&byte| !IS_WORD_BYTE[usize::from(byte)]).unwrap_or(rest.len());
        if !self.byte(start + len).is_ascii() {
            len = self.unicode_word_end(start) - start;
        }
        let token = Token::of_word(&rest[..len]);
        if token == Token::Name {
            self.name = Name::from_bytes(&rest[..len]);
        }
        (token, start + len)
    }

    /// Any character beyond ASCII is taken into the word, to avoid follow-up errors.
    #[cold]
    fn unicode_word_end(&mut self, start: usize) -> usize {
        let mut at = start;
        while IS_WORD_BYTE[usize::from(self.byte(at))] || !self.byte(at).is_ascii() {
            let character = self.character(at);
            match character.filter(|&c| !c.is_ascii() && c != '\u{feff}' && !is_letter(c)) {
                Some(digit) if is_digit(digit) && at == start => {
                    self.error(
                        at,
                        format!("identifier cannot begin with digit {}", code_point(digit.into())),
                    );
                }
                Some(other) if !is_digit(other) => {
                    self.error(at, format!("invalid character {} in identifier", code_point(other.into())));
                }
                _ => {}
            }
            at += character.map_or(1, char::len_utf8);
        }
        at
    }

    /// Returns the end of the comment at `start`. That of a line comment is before its newline.
    fn comment(&mut self, start: usize) -> usize {
        let body = &self.text[start + 2..];
        let is_line_comment = self.text[start + 1] == b'/';
        let len = if is_line_comment {
            memchr::memchr(b'\n', body).unwrap_or(body.len())
        } else if let Some(len) = memchr::memmem::find(body, b"*/") {
            len + 2
        } else {
            self.error(start, "comment not terminated");
            return self.text.len();
        };
        let end = start + 2 + len;
        if let Some(comments) = &mut self.comments {
            comments.push(start..end);
        }
        if body.starts_with(b"line ") || is_line_comment && body.starts_with(b"go:") {
            self.directives.push(DirectiveComment { start, end });
        }
        end
    }

    /// From a `{`, moves to the `}` that matches it, looking only at braces, quotes and comments.
    pub fn skip_to_closing_brace(&mut self) {
        let mut depth = 1usize;
        let mut at = self.end;
        let is_notable = |byte: &u8| matches!(byte, b'{' | b'}' | b'"' | b'`' | b'\'' | b'/');
        while let Some(skipped) = self.text[at..].iter().position(is_notable) {
            at += skipped;
            at = match self.text[at] {
                b'}' if depth == 1 => return self.resume_at(at),
                brace @ (b'{' | b'}') => {
                    depth = if brace == b'{' { depth + 1 } else { depth - 1 };
                    at + 1
                }
                b'\'' => self.rune(at),
                b'/' if matches!(self.byte(at + 1), b'/' | b'*') => self.comment(at),
                b'/' => at + 1,
                _ => self.string(at),
            };
        }
        self.resume_at(self.text.len());
    }

    /// Moves to the first token from `offset` on.
    pub fn resume_at(&mut self, offset: usize) {
        (self.token, self.end) = (Token::Semi, offset);
        self.advance();
    }

    /// Reports the bytes in `range` that no Go file may hold.
    pub fn check_encoding(&mut self, range: std::ops::Range<usize>) {
        let text = &self.text[range.clone()];
        for at in memchr::memchr_iter(0, text) {
            self.error(range.start + at, "invalid NUL character");
        }
        if text.is_ascii() {
            return;
        }
        for at in memchr::memmem::find_iter(text, BYTE_ORDER_MARK).filter(|at| range.start + at > 0) {
            self.error(range.start + at, "invalid BOM in the middle of the file");
        }
        if str::from_utf8(text).is_err() {
            let mut at = range.start;
            for chunk in text.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()) {
                self.error(at + chunk.valid().len(), "invalid UTF-8 encoding");
                at += chunk.valid().len() + chunk.invalid().len();
            }
        }
    }

    /// The current token, as an error message names it.
    pub fn describe(&self) -> String {
        let text = String::from_utf8_lossy(&self.text[self.start..self.end]);
        match self.token {
            Token::Name | Token::Literal => format!("{} {text}", self.token),
            Token::Operator | Token::AssignOp | Token::IncOp => text.into(),
            Token::Semi if text == ";" => "semicolon".into(),
            Token::Semi if text.is_empty() => "EOF".into(),
            Token::Semi => "newline".into(),
            token => token.describe(),
        }
    }
}

/// A code point as Go's `%#U` writes it.
fn code_point(code: u32) -> String {
    match char::from_u32(code).filter(|&character| is_print(character)) {
        Some(character) => format!("U+{code:04X} '{character}'"),
        None => format!("U+{code:04X}"),
    }
}
