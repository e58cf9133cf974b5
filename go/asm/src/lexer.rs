//! Splits assembly source into tokens.

use std::fmt;
use std::rc::Rc;

use gust_base::Name;
use gust_syntax::literal;

use crate::{Line, Outcome};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token {
    Identifier(Name),
    Integer(u64),
    Float(f64),
    String(Name),
    Mark(u8),
    ShiftLeft,
    ShiftRight,
    Newline,
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Identifier(name) => write!(formatter, "{name}"),
            Self::Integer(value) => write!(formatter, "{value}"),
            Self::Float(value) => write!(formatter, "{value:?}"),
            Self::String(text) => write!(formatter, "{text:?}"),
            Self::Mark(mark) => write!(formatter, "'{}'", mark.escape_ascii()),
            Self::ShiftLeft => formatter.write_str("'<<'"),
            Self::ShiftRight => formatter.write_str("'>>'"),
            Self::Newline => formatter.write_str("newline"),
        }
    }
}

pub(crate) struct Lexer {
    text: Rc<str>,
    at: usize,
    /// The line of the last token. A newline is on the line that it ends.
    pub line: Line,
    after_newline: bool,
}

impl Lexer {
    pub fn new(path: Name, text: &[u8]) -> Self {
        let text = String::from_utf8_lossy(text);
        let text = text.strip_prefix('\u{feff}').unwrap_or(&text).into();
        Self { text, at: 0, line: Line { path, number: 1 }, after_newline: false }
    }

    /// Whether `(` follows the last token without a space, as it does a macro that has parameters.
    pub fn touches_parenthesis(&self) -> bool {
        self.text.as_bytes().get(self.at) == Some(&b'(')
    }

    /// The next token. The last line ends in a newline even if the file does not.
    pub fn next(&mut self) -> Outcome<Option<Token>> {
        if self.after_newline {
            self.line.number = self.line.number.saturating_add(1);
        }
        self.skip_space()?;
        let rest = &self.text[self.at..];
        let (token, length) = match *rest.as_bytes() {
            [] if self.after_newline => return Ok(None),
            [] => (Token::Newline, 0),
            [b'\n', ..] => (Token::Newline, 1),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest)?,
            [b'"' | b'`' | b'\'', ..] => quoted(rest)?,
            [b'<', b'<', ..] => (Token::ShiftLeft, 2),
            [b'>', b'>', ..] => (Token::ShiftRight, 2),
            [mark, ..] if mark.is_ascii() && !mark.is_ascii_alphabetic() && mark != b'_' => {
                (Token::Mark(mark), 1)
            }
            _ => identifier(rest)?,
        };
        self.at += length;
        self.after_newline = token == Token::Newline;
        Ok(Some(token))
    }

    fn skip_space(&mut self) -> Outcome<()> {
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            self.at += match rest {
                [b' ' | b'\t' | b'\r', ..] => 1,
                [b'/', b'/', ..] => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
                [b'/', b'*', body @ ..] => {
                    let length = memchr::memmem::find(body, b"*/").ok_or("comment not terminated")?;
                    let lines = memchr::memchr_iter(b'\n', &body[..length]).count();
                    self.line.number = self.line.number.saturating_add(lines as u32);
                    length + 4
                }
                _ => return Ok(()),
            };
        }
    }
}

fn identifier(text: &str) -> Outcome<(Token, usize)> {
    let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '·' | '∕');
    match text.find(|c| !is_part(c)).unwrap_or(text.len()) {
        0 => Err(format!("invalid character {:?}", text.chars().next().unwrap_or_default())),
        length => Ok((Token::Identifier(Name::new(&text[..length])), length)),
    }
}

fn quoted(text: &str) -> Outcome<(Token, usize)> {
    let malformed = || "malformed or unterminated literal".to_owned();
    if let Some(body) = text.strip_prefix('\'') {
        let skipped = if body.starts_with('\\') { 2 } else { 1 };
        let (end, _) =
            body.char_indices().skip(skipped).take(9).find(|&(_, c)| c == '\'').ok_or_else(malformed)?;
        let value = match &body[..end] {
            r"\'" => u32::from('\''),
            inner if skipped == 1 => u32::from(inner.parse::<char>().map_err(|_| malformed())?),
            inner => match &*literal::split_quoted(&format!("\"{inner}\"")).ok_or_else(malformed)?.0 {
                &[byte] => u32::from(byte),
                bytes => u32::from(String::from_utf8_lossy(bytes).parse::<char>().map_err(|_| malformed())?),
            },
        };
        return Ok((Token::Integer(u64::from(value)), end + 2));
    }
    let (value, rest) = literal::split_quoted(text).ok_or_else(malformed)?;
    Ok((Token::String(Name::from_bytes(&value)), text.len() - rest.len()))
}

/// A number as Go writes it.
fn number(text: &str) -> Outcome<(Token, usize)> {
    let bytes = text.as_bytes();
    let radix = match bytes {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let exponent = if radix == 16 { b'p' } else { b'e' };
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => bytes[at - 1].to_ascii_lowercase() == exponent,
        byte => byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_'),
    };
    let length = (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len());
    let spelling = &text[..length];
    let digits = &spelling[if radix == 10 { 0 } else { 2 }..];
    let digits =
        if digits.contains('_') { digits.replace('_', "").into() } else { std::borrow::Cow::from(digits) };
    let token = if digits.bytes().any(|byte| byte == b'.' || byte.to_ascii_lowercase() == exponent) {
        (if radix == 16 { hexadecimal_float(&digits) } else { digits.parse().ok() }).map(Token::Float)
    } else {
        let radix = if radix == 10 && digits.starts_with('0') { 8 } else { radix };
        u64::from_str_radix(&digits, radix).ok().map(Token::Integer)
    };
    Ok((token.ok_or_else(|| format!("invalid number {spelling}"))?, length))
}

fn hexadecimal_float(digits: &str) -> Option<f64> {
    let (mantissa, exponent) = digits.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
    // In two steps, since the power alone may be out of range when the product is not.
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}
