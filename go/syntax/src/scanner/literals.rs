//! Finds the extent of number, string and rune literals, and the first mistake in each.

use super::{Error, Scanner, code_point};
use crate::LitKind;
use crate::literal::quote_rune;

/// A literal being scanned.
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
    error: Option<Error>,
}

impl Scanner {
    #[inline]
    fn scan_literal(&mut self, start: usize, scan: impl FnOnce(&mut Cursor<'_>) -> LitKind) -> usize {
        let mut cursor = Cursor { text: self.text, at: start, error: None };
        self.literal = scan(&mut cursor);
        if let Some(error) = cursor.error {
            self.errors.push(error);
        }
        cursor.at
    }

    pub(super) fn number(&mut self, start: usize) -> usize {
        self.scan_literal(start, |cursor| cursor.number())
    }

    pub(super) fn string(&mut self, start: usize) -> usize {
        self.scan_literal(start, |cursor| cursor.string())
    }

    pub(super) fn rune(&mut self, start: usize) -> usize {
        self.scan_literal(start, |cursor| cursor.rune())
    }
}

/// The length of the valid string literal that `text` starts with, if it does.
pub(crate) fn string_literal_len(text: &[u8]) -> Option<usize> {
    text.first().filter(|first| matches!(first, b'"' | b'`'))?;
    let mut cursor = Cursor { text, at: 0, error: None };
    cursor.string();
    cursor.error.is_none().then_some(cursor.at)
}

fn radix_name(radix: u32) -> &'static str {
    match radix {
        2 => "binary",
        8 => "octal",
        10 => "decimal",
        _ => "hexadecimal",
    }
}

impl Cursor<'_> {
    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, accept: impl Fn(u8) -> bool) -> bool {
        let found = self.peek().is_some_and(accept);
        self.at += usize::from(found);
        found
    }

    #[cold]
    fn fail(&mut self, offset: usize, message: impl Into<String>) {
        self.error.get_or_insert_with(|| Error { offset, message: message.into() });
    }

    /// Takes digits and separators, and tells whether there was a digit. Decimal digits beyond the
    /// radix are taken too, so that they can be reported.
    fn digits(&mut self, radix: u32) -> bool {
        let start = self.at;
        while self.eat(|byte| byte == b'_' || char::from(byte).is_digit(radix.max(10))) {}
        self.text[start..self.at].iter().any(|&byte| byte != b'_')
    }

    fn number(&mut self) -> LitKind {
        let start = self.at;
        let radix = match self.text[start..] {
            [b'0', b'x' | b'X', ..] => 16,
            [b'0', b'o' | b'O', ..] => 8,
            [b'0', b'b' | b'B', ..] => 2,
            _ => 10,
        };
        self.at += if radix == 10 { 0 } else { 2 };
        let mut kind = LitKind::Int;
        let mut has_digits = self.digits(radix);
        if self.peek() == Some(b'.') {
            if radix < 10 {
                self.fail(self.at, format!("invalid radix point in {} literal", radix_name(radix)));
            }
            self.at += 1;
            kind = LitKind::Float;
            has_digits |= self.digits(radix);
        }
        if !has_digits {
            self.fail(self.at, format!("{} literal has no digits", radix_name(radix)));
        }
        if self.exponent(radix) {
            kind = LitKind::Float;
        } else if radix == 16 && kind == LitKind::Float {
            self.fail(self.at, "hexadecimal mantissa requires a 'p' exponent");
        }
        if self.eat(|byte| byte == b'i') {
            kind = LitKind::Imaginary;
        }
        if kind == LitKind::Int && self.text[start] == b'0' && radix != 16 {
            self.check_digit_range(start, radix.min(8));
        }
        self.check_separators(start, radix);
        kind
    }

    fn exponent(&mut self, radix: u32) -> bool {
        let Some(marker @ (b'e' | b'E' | b'p' | b'P')) = self.peek() else { return false };
        let required = if marker.eq_ignore_ascii_case(&b'e') { 10 } else { 16 };
        if radix != required {
            self.fail(
                self.at,
                format!("'{}' exponent requires {} mantissa", char::from(marker), radix_name(required)),
            );
        }
        self.at += 1;
        self.eat(|byte| matches!(byte, b'+' | b'-'));
        if !self.digits(10) {
            self.fail(self.at, "exponent has no digits");
        }
        true
    }

    fn check_digit_range(&mut self, start: usize, radix: u32) {
        let is_too_big = |&at: &usize| (b'0' + radix as u8..=b'9').contains(&self.text[at]);
        if let Some(at) = (start..self.at).find(is_too_big) {
            self.fail(
                at,
                format!("invalid digit '{}' in {} literal", char::from(self.text[at]), radix_name(radix)),
            );
        }
    }

    fn check_separators(&mut self, start: usize, radix: u32) {
        let end = self.at;
        let is_digit = |at: usize| at < end && char::from(self.text[at]).is_digit(radix.max(10));
        let follows_digit = |at: usize| is_digit(at - 1) || radix != 10 && at == start + 2;
        // Of two separators in a row, the second is the misplaced one.
        let precedes_digit = |at: usize| is_digit(at + 1) || at + 1 < end && self.text[at + 1] == b'_';
        if let Some(at) =
            (start..end).find(|&at| self.text[at] == b'_' && !(follows_digit(at) && precedes_digit(at)))
        {
            self.fail(at, "'_' must separate successive digits");
        }
    }

    /// Moves to the next byte that `find` finds, or to the end of the text.
    #[inline]
    fn seek(&mut self, find: impl Fn(&[u8]) -> Option<usize>) -> Option<u8> {
        self.at = find(&self.text[self.at..]).map_or(self.text.len(), |skipped| self.at + skipped);
        self.peek()
    }

    fn string(&mut self) -> LitKind {
        let start = self.at;
        self.at += 1;
        loop {
            let stop = if self.text[start] == b'`' {
                self.seek(|rest| memchr::memchr(b'`', rest))
            } else {
                self.seek(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest))
            };
            match stop {
                Some(b'\\') => {
                    self.escape(b'"');
                    continue;
                }
                Some(b'\n') => self.fail(self.at, "newline in string"),
                Some(_) => self.at += 1,
                None => self.fail(start, "string not terminated"),
            }
            return LitKind::String;
        }
    }

    fn rune(&mut self) -> LitKind {
        let start = self.at;
        self.at += 1;
        let mut count = 0;
        while !matches!(self.peek(), None | Some(b'\'' | b'\n')) {
            if self.peek() == Some(b'\\') {
                self.escape(b'\'');
            } else {
                self.at += 1;
                while self.eat(|byte| byte & 0xc0 == 0x80) {}
            }
            count += 1;
        }
        match (self.peek(), count) {
            (None, _) => self.fail(start, "rune literal not terminated"),
            (Some(b'\n'), _) => self.fail(self.at, "newline in rune literal"),
            (_, 0) => self.fail(self.at, "empty rune literal or unescaped '"),
            (_, 1) => {}
            _ => self.fail(start, "more than one character in rune literal"),
        }
        self.eat(|byte| byte == b'\'');
        LitKind::Rune
    }

    fn escape(&mut self, quote: u8) {
        self.at += 1;
        if self.eat(|byte| byte == quote || b"abfnrtv\\".contains(&byte)) {
            return;
        }
        let (radix, len) = match self.peek() {
            Some(b'0'..=b'7') => (8, 3),
            Some(b'x') => (16, 2),
            Some(b'u') => (16, 4),
            Some(b'U') => (16, 8),
            Some(_) => return self.fail(self.at, "unknown escape"),
            None => return,
        };
        self.at += usize::from(radix == 16);
        let mut value = 0;
        for _ in 0..len {
            let Some(byte) = self.peek() else { return };
            let Some(digit) = char::from(byte).to_digit(radix) else {
                let window = String::from_utf8_lossy(&self.text[self.at..self.text.len().min(self.at + 4)]);
                let found: String = window.chars().take(1).map(quote_rune).collect();
                return self
                    .fail(self.at, format!("invalid character {found} in {} escape", radix_name(radix)));
            };
            value = value * radix + digit;
            self.at += 1;
        }
        if radix == 8 && value > 255 {
            self.fail(self.at, format!("octal escape value {value} > 255"));
        } else if char::from_u32(value).is_none() {
            self.fail(self.at, format!("escape is invalid Unicode code point {}", code_point(value)));
        }
    }
}
