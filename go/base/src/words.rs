//! Command lines in settings and flags, as the `go` command reads them.

/// Splits at spaces. A word may be wholly in single or double quotes, with no escapes.
pub fn split_words(text: &str) -> Result<Vec<String>, String> {
    let mut words = Vec::new();
    let mut rest = text.trim_ascii_start();
    while let Some(first) = rest.chars().next() {
        let (word, after) = match first {
            '"' | '\'' => {
                rest[1..].split_once(first).ok_or_else(|| format!("unterminated {first} string"))?
            }
            _ => rest.split_once(|c: char| c.is_ascii_whitespace()).unwrap_or((rest, "")),
        };
        words.push(word.to_owned());
        rest = after.trim_ascii_start();
    }
    Ok(words)
}
