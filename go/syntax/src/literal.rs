//! The values of string and rune literals that the scanner has accepted.

use std::borrow::Cow;

/// The bytes of a string literal, given its text with the quotes.
pub fn string_value(text: &str) -> Cow<'_, [u8]> {
    let mut body = &text[1..text.len() - 1];
    if text.starts_with('`') {
        return if body.contains('\r') { body.replace('\r', "").into_bytes().into() } else { body.as_bytes().into() };
    }
    if !body.contains('\\') {
        return body.as_bytes().into();
    }
    let mut value = Vec::with_capacity(body.len());
    while let Some((plain, escape)) = body.split_once('\\') {
        value.extend_from_slice(plain.as_bytes());
        let (code, len) = escape_value(escape);
        match char::from_u32(code) {
            Some(rune) if escape.starts_with(['u', 'U']) => value.extend(rune.encode_utf8(&mut [0; 4]).bytes()),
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
