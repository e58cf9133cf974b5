//! Finds the files that `//go:embed` patterns match.

use std::path::Path;

use gust_base::{Name, Pos};

use crate::Embed;
use crate::files::{Files, Kind};
use crate::glob::Glob;

/// Resolves each distinct pattern. An error comes with the pattern's position.
pub(crate) fn resolve(
    files: &Files<'_>,
    dir: &Path,
    patterns: &[(Name, Pos)],
) -> Result<Vec<Embed>, (Pos, String)> {
    let mut embeds: Vec<Embed> = Vec::new();
    for &(pattern, pos) in patterns {
        if embeds.iter().all(|embed| embed.pattern != pattern) {
            let embed = resolve_one(files, dir, pattern)
                .map_err(|error| (pos, format!("pattern {pattern}: {error}")))?;
            embeds.push(embed);
        }
    }
    Ok(embeds)
}

fn resolve_one(files: &Files<'_>, dir: &Path, pattern: Name) -> Result<Embed, String> {
    let glob = pattern.as_str().strip_prefix("all:");
    let walker = Walker { files, dir, includes_hidden: glob.is_some() };
    let mut paths = Vec::new();
    for (path, kind) in walker.expand(glob.unwrap_or(pattern.as_str())).ok_or("invalid pattern syntax")? {
        walker.check_location(&path, kind)?;
        match kind {
            Kind::File => paths.push(path),
            Kind::Directory => {
                let before = paths.len();
                walker.collect(&path, &mut paths)?;
                if paths.len() == before {
                    return Err(format!("cannot embed directory {path}: contains no embeddable files"));
                }
            }
            Kind::Link | Kind::Other => return Err(format!("cannot embed irregular file {path}")),
        }
    }
    if paths.is_empty() {
        return Err("no matching files found".into());
    }
    paths.sort();
    let read = |path: &String| Ok((Name::new(path), files.source(&dir.join(path)).map_err(|error| error.0)?));
    Ok(Embed { pattern, files: paths.iter().map(read).collect::<Result<_, String>>()? })
}

struct Walker<'a> {
    files: &'a Files<'a>,
    dir: &'a Path,
    includes_hidden: bool,
}

impl Walker<'_> {
    /// The entries of a directory, with paths from the package's directory.
    fn entries(&self, parent: &str) -> Vec<(String, Kind)> {
        let listing = self.files.list(&self.dir.join(parent)).unwrap_or_default();
        let separator = if parent.is_empty() { "" } else { "/" };
        listing.iter().map(|(name, kind)| (format!("{parent}{separator}{name}"), *kind)).collect()
    }

    fn expand(&self, pattern: &str) -> Option<Vec<(String, Kind)>> {
        let mut matches = vec![(String::new(), Kind::Directory)];
        for element in pattern.split('/') {
            let glob = Glob::shell(element).filter(|_| !matches!(element, "" | "." | ".."))?;
            matches = matches.iter().flat_map(|(parent, _)| self.entries(parent)).collect();
            matches.retain(|(path, _)| glob.matches(last_element(path)));
        }
        Some(matches)
    }

    fn is_module(&self, path: &str) -> bool {
        self.files.has_go_mod(&self.dir.join(path))
    }

    /// A match must be in the package's module, by a way that a module's archive can hold.
    fn check_location(&self, path: &str, kind: Kind) -> Result<(), String> {
        let ancestors = path.match_indices('/').map(|(at, _)| &path[..at]);
        for step in std::iter::once(path).chain(ancestors) {
            let name = last_element(step);
            let problem = if (step != path || kind == Kind::Directory) && self.is_module(step) {
                "in different module".into()
            } else if step != path && self.dir.join(step).is_symlink() {
                format!("in non-directory {step}")
            } else if !is_portable_name(name) {
                format!("{} {name}", if step == path { "invalid name" } else { "in invalid directory" })
            } else {
                continue;
            };
            return Err(format!(
                "cannot embed {} {path}: {problem}",
                if kind == Kind::Directory { "directory" } else { "file" }
            ));
        }
        Ok(())
    }

    fn collect(&self, directory: &str, paths: &mut Vec<String>) -> Result<(), String> {
        for (path, kind) in self.entries(directory) {
            let name = last_element(&path);
            let is_hidden = name.starts_with(['.', '_']);
            match kind {
                _ if is_hidden && (!self.includes_hidden || !is_portable_name(name)) => {}
                Kind::Directory if is_portable_name(name) && !self.is_module(&path) => {
                    self.collect(&path, paths)?
                }
                Kind::File if is_portable_name(name) => paths.push(path),
                Kind::File => return Err(format!("cannot embed file {path}: invalid name {name}")),
                _ => {}
            }
        }
        Ok(())
    }
}

fn last_element(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or_default()
}

/// Whether a module's archive may hold a file of this name, on every operating system.
fn is_portable_name(name: &str) -> bool {
    let is_allowed = |c: char| {
        c.is_ascii_digit() || "!#$%&()+,-.=@[]^_{}~ ".contains(c) || gust_syntax::unicode::is_letter(c)
    };
    let stem = name.split('.').next().unwrap_or_default().to_ascii_uppercase();
    let is_device = matches!(stem.as_bytes(), b"CON" | b"PRN" | b"AUX" | b"NUL")
        || matches!(stem.as_bytes(), [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9']);
    name.chars().all(is_allowed)
        && !name.ends_with('.')
        && !is_device
        && !matches!(name, ".bzr" | ".hg" | ".git" | ".svn")
}
