//! The values of string and rune literals that the scanner has accepted.

use std::borrow::Cow;

/// The bytes of a string literal, given its text with the quotes.
pub fn string_value(text: &str) -> Cow<'_, [u8]> {
    let mut body = &text[1..text.len() - 1];
    if text.starts_with('`') {
        return if body.contains('\r') {
            body.replace('\r', "").into_bytes().into()
        } else {
            body.as_bytes().into()
        };
    }
    if !body.contains('\\') {
        return body.as_bytes().into();
    }
    let mut value = Vec::with_capacity(body.len());
    while let Some((plain, escape)) = body.split_once('\\') {
        value.extend_from_slice(plain.as_bytes());
        let (code, len) = escape_value(escape);
        match char::from_u32(code) {
            Some(rune) if escape.starts_with(['u', 'U']) => {
                value.extend(rune.encode_utf8(&mut [0; 4]).bytes())
            }
            _ => value.push(code as u8),
        }
        body = &escape[len..];
    }
    value.extend_from_slice(body.as_bytes());
    value.into()
}

/// The code point of a rune literal, given its text with the quotes.
pub fn rune_value(text: &str) -> u32 {
    match text[1..].strip_prefix('\\') {
        Some(escape) => escape_value(escape).0,
        None => text[1..].chars().next().map_or(0, u32::from),
    }
}

/// The value and length of the escape whose backslash comes just before `text`.
fn escape_value(text: &str) -> (u32, usize) {
    let number = |start: usize, end: usize, radix| {
        (u32::from_str_radix(&text[start..end], radix).expect("the scanner checks escapes"), end)
    };
    let byte = match text.as_bytes()[0] {
        b'0'..=b'7' => return number(0, 3, 8),
        b'x' => return number(1, 3, 16),
        b'u' => return number(1, 5, 16),
        b'U' => return number(1, 9, 16),
        b'a' => 0x07,
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        quoted => quoted,
    };
    (byte.into(), 1)
}

/// `text` as a string literal, as Go's `%q` writes it.
pub fn quote(text: impl AsRef<[u8]>) -> String {
    let mut quoted = String::from('"');
    for chunk in text.as_ref().utf8_chunks() {
        chunk.valid().chars().for_each(|character| push_escaped(&mut quoted, character, '"'));
        quoted.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    quoted + "\""
}

/// `character` as a rune literal, as Go's `%q` writes it.
pub fn quote_rune(character: char) -> String {
    let mut quoted = String::from('\'');
    push_escaped(&mut quoted, character, '\'');
    quoted + "'"
}

fn push_escaped(out: &mut String, character: char, delimiter: char) {
    let code = u32::from(character);
    match code {
        _ if character == delimiter || character == '\\' => out.extend(['\\', character]),
        _ if crate::unicode::is_print(character) => out.push(character),
        7..=13 => out.extend(['\\', b"abtnvfr"[code as usize - 7].into()]),
        0..0x80 => out.push_str(&format!("\\x{code:02x}")),
        0x80..0x1_0000 => out.push_str(&format!("\\u{code:04x}")),
        _ => out.push_str(&format!("\\U{code:08x}")),
    }
}

/// Splits off the string literal that `text` starts with, and returns its value and the rest.
/// Unlike [`string_value`], it accepts any text.
pub fn split_quoted(text: &str) -> Option<(Cow<'_, [u8]>, &str)> {
    let (literal, rest) = text.split_at(crate::scanner::string_literal_len(text.as_bytes())?);
    Some((string_value(literal), rest))
}
