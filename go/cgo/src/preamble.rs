//! Finds the comment that stands just before `import "C"`.

use std::ops::Range;

/// The text of the comments that document the import at `offset`, without their markers. `source`
/// must be valid Go up to there, so it holds only a package clause, imports and comments.
pub(crate) fn text_before(source: &[u8], offset: usize) -> String {
    // The comments since the last token or blank line, and those before the last `import`.
    let (mut group, mut declaration): (Vec<Range<usize>>, Vec<Range<usize>>) = Default::default();
    let (mut at, mut newlines, mut is_after_token) = (0, 0, false);
    while at < offset {
        let rest = &source[at..];
        let through = |from: usize, end: &[u8]| {
            rest[from..]
                .windows(end.len())
                .position(|window| window == end)
                .map_or(rest.len(), |found| from + found + end.len())
        };
        at += match rest {
            [b'\n', ..] => {
                (newlines, is_after_token) = (newlines + 1, false);
                if newlines > 1 {
                    group.clear();
                }
                1
            }
            [b'/', kind @ (b'/' | b'*'), ..] => {
                let length = if *kind == b'/' { through(2, b"\n") - 1 } else { through(2, b"*/") };
                // A comment on the line of the previous token belongs to that.
                group.extend(
                    (!is_after_token).then_some(at + 2..at + length - if *kind == b'/' { 0 } else { 2 }),
                );
                newlines = 0;
                length
            }
            [byte, ..] if byte.is_ascii_whitespace() => 1,
            _ => {
                let comments = std::mem::take(&mut group);
                is_after_token = true;
                match rest {
                    [quote @ (b'"' | b'`'), ..] => {
                        declaration.clear();
                        through(1, &[*quote])
                    }
                    _ if rest.starts_with(b"import") => {
                        declaration = comments;
                        "import".len()
                    }
                    _ => 1,
                }
            }
        };
    }
    let comments = if group.is_empty() { declaration } else { group };
    comments.into_iter().map(|range| String::from_utf8_lossy(&source[range]) + "\n").collect()
}

#[cfg(test)]
mod tests {
    fn preamble(source: &str) -> String {
        super::text_before(source.as_bytes(), source.find("\"C\"").unwrap())
    }

    #[test]
    fn only_the_comments_that_touch_the_import_count() {
        assert_eq!(preamble("// doc\npackage p // p\n// a\n/* b\n\nc */\nimport \"C\""), " a\n b\n\nc \n");
        assert_eq!(preamble("package p\n// far\n\nimport \"C\""), "");
        assert_eq!(preamble("package p\n// all\nimport (\n\"a//b\"\n// own\n\"C\"\n)"), " own\n");
        assert_eq!(preamble("package p\n// all\nimport (\n\"C\"\n)"), " all\n");
        assert_eq!(preamble("package p\n// other\nimport \"os\"\nimport \"C\""), "");
    }
}
