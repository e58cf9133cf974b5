//! The syntax of `go.mod` and `go.work`.

use gust_syntax::literal::split_quoted;

use crate::version::{go_order, is_canonical_semver};

/// A module path and a version, which is empty where none is given.
pub(crate) type Versioned = (String, String);

/// The directives of a `go.mod` or `go.work` file that bear on a build.
#[derive(Debug, Default)]
pub(crate) struct ModFile {
    pub module: String,
    pub go: Option<String>,
    pub requires: Vec<Versioned>,
    pub replaces: Vec<(Versioned, Versioned)>,
    pub excludes: Vec<Versioned>,
    pub godebugs: Vec<String>,
    pub tools: Vec<String>,
    pub ignores: Vec<String>,
    pub uses: Vec<String>,
    /// Whether something in it is for `go` to judge: it is malformed, or a version is a query.
    pub is_unusual: bool,
}

impl ModFile {
    pub fn parse(text: &str) -> Self {
        let mut file = Self::default();
        let mut block: Option<String> = None;
        for line in text.lines() {
            let words = words(line);
            let words: Option<Vec<&str>> =
                words.as_ref().map(|words| words.iter().map(String::as_str).collect());
            match (words.as_deref(), &block) {
                (None, _) => file.is_unusual = true,
                (Some([] | [_, "(", ")"]), _) => {}
                (Some([verb, "("]), None) => block = Some((*verb).into()),
                (Some([")"]), Some(_)) => block = None,
                (Some(arguments), Some(verb)) => file.add(verb, arguments),
                (Some([verb, arguments @ ..]), None) => file.add(verb, arguments),
            }
        }
        file.is_unusual |= block.is_some();
        file
    }

    fn add(&mut self, verb: &str, arguments: &[&str]) {
        match (verb, arguments) {
            ("module", &[path]) if self.module.is_empty() => self.module = path.into(),
            ("go", &[version]) if self.go.is_none() && go_order(version).is_some() => {
                self.go = Some(version.into())
            }
            ("require", &[path, version]) if is_canonical_semver(version) => {
                self.requires.push((path.into(), version.into()))
            }
            ("exclude", &[path, version]) => self.excludes.push((path.into(), version.into())),
            ("godebug", &[setting]) if setting.contains('=') => self.godebugs.push(setting.into()),
            ("tool", &[path]) => self.tools.push(path.into()),
            ("ignore", &[path]) => self.ignores.push(path.into()),
            ("use", &[path]) => self.uses.push(path.into()),
            ("toolchain", [_]) | ("retract", [_, ..]) => {}
            ("replace", _) => match replacement(arguments) {
                Some(replacement) => self.replaces.push(replacement),
                None => self.is_unusual = true,
            },
            _ => self.is_unusual = true,
        }
    }
}

/// Reads `path [version] => path [version]`.
pub(crate) fn replacement(words: &[&str]) -> Option<(Versioned, Versioned)> {
    let arrow = words.iter().position(|&word| word == "=>")?;
    let (from, to) = (versioned(&words[..arrow])?, versioned(&words[arrow + 1..])?);
    (to.1.is_empty() == crate::patterns::is_directory(&to.0)).then_some((from, to))
}

pub(crate) fn versioned(words: &[&str]) -> Option<Versioned> {
    match *words {
        [path] => Some((path.into(), String::new())),
        [path, version] if is_canonical_semver(version) => Some((path.into(), version.into())),
        _ => None,
    }
}

/// Splits a line into unquoted words and parentheses, without its comment.
fn words(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut rest = line.trim_start_matches([' ', '\t', '\r']);
    while !rest.is_empty() && !rest.starts_with("//") {
        if rest.starts_with(['"', '`']) {
            let (value, after) = split_quoted(rest)?;
            words.push(String::from_utf8(value.into_owned()).ok()?);
            rest = after;
        } else {
            let word_end = rest.find([' ', '\t', '\r', '(', ')']).unwrap_or(rest.len()).max(1);
            let (word, after) = rest.split_at(rest[..word_end].find("//").unwrap_or(word_end));
            words.push(word.into());
            rest = after;
        }
        rest = rest.trim_start_matches([' ', '\t', '\r']);
    }
    Some(words)
}
