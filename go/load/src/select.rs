//! Chooses the files of a directory that belong in the build, and reads their headers.

use std::path::Path;

use gust_base::{FileId, Name, Pos};
use gust_syntax::constraint::Constraint;
use gust_syntax::{Extent, Options};
use rayon::prelude::*;

use crate::discover::Problem;
use crate::files::Kind;
use crate::index::Index;
use crate::{Config, Context};

const SYSTEMS: &str = "aix android darwin dragonfly freebsd hurd illumos ios js linux nacl netbsd openbsd plan9 \
                       solaris wasip1 windows zos";
const ARCHITECTURES: &str = "386 amd64 amd64p32 arm armbe arm64 arm64be loong64 mips mipsle mips64 mips64le \
                             mips64p32 mips64p32le ppc ppc64 ppc64le riscv riscv64 s390 s390x sparc sparc64 wasm";

/// Go files that are compiled together, and what their headers say.
#[derive(Clone, Default)]
pub(crate) struct GoFiles {
    pub plain: Vec<FileId>,
    pub cgo: Vec<FileId>,
    /// Each import, in file order.
    pub imports: Vec<(Name, Pos)>,
    pub embed_patterns: Vec<(Name, Pos)>,
    pub debug_settings: Vec<(Name, Pos)>,
}

impl GoFiles {
    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.cgo.is_empty()
    }
}

/// The selected files of a directory.
#[derive(Default)]
pub(crate) struct Sources {
    pub name: Option<Name>,
    pub library: GoFiles,
    pub tests: GoFiles,
    pub external_tests: GoFiles,
    pub asm: Vec<FileId>,
    pub c: Vec<FileId>,
    pub headers: Vec<FileId>,
    pub syso: Vec<FileId>,
    /// Whether some Go file was left out by its name, its constraint, or for using cgo.
    pub has_excluded: bool,
    /// The file that gave the package its name.
    pub named_by: Option<Name>,
}

/// Which files of a directory to consider.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    Library,
    WithTests,
    /// Files named on the command line, to which constraints do not apply.
    Listed(&'a [String]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Go,
    Assembly,
    PreprocessedAssembly,
    C,
    Header,
    Object,
    Swig,
}

fn language_of(name: &str) -> Option<Language> {
    Some(match name.rsplit_once('.')?.1 {
        "go" => Language::Go,
        "s" => Language::Assembly,
        "S" | "sx" => Language::PreprocessedAssembly,
        "c" | "cc" | "cpp" | "cxx" | "m" | "f" | "F" | "for" | "f90" => Language::C,
        "h" | "hh" | "hpp" | "hxx" => Language::Header,
        "syso" => Language::Object,
        "swig" | "swigcxx" => Language::Swig,
        _ => return None,
    })
}

/// Reads the files of `dir` that apply.
pub(crate) fn select(context: &Context<'_>, dir: &Path, scope: Scope<'_>) -> Result<Sources, Problem> {
    let mut has_excluded = false;
    let listing = context.files.list(dir).map_err(|error| crate::Error::io("open", dir, &error).0)?;
    let is_file = |(name, kind): &&(String, Kind)| match kind {
        Kind::Link => !context.files.metadata(&dir.join(name)).is_ok_and(|target| target.is_dir()),
        _ => *kind == Kind::File,
    };
    let (names, is_listed): (Vec<&String>, _) = match scope {
        Scope::Listed(names) => (names.iter().collect(), true),
        _ => (listing.iter().filter(is_file).map(|(name, _)| name).collect(), false),
    };
    let mut candidates = Vec::new();
    for name in names.into_iter().filter(|name| !name.starts_with(['_', '.'])) {
        let Some(language) = language_of(name) else { continue };
        if !is_listed && !suffixes_match(context.config, name) {
            has_excluded |= language == Language::Go;
        } else if !(matches!(scope, Scope::Library) && name.ends_with("_test.go")) {
            candidates.push((name, language));
        }
    }
    let names = candidates.iter().map(|(name, _)| name.as_str());
    let index = Index::of(context, dir, names).filter(|_| !is_listed);
    let mut sources = match index.as_ref().and_then(Index::get) {
        Some(known) => known,
        None => {
            let sources = read(context, dir, candidates, is_listed)?;
            index.inspect(|index| index.put(&sources));
            sources
        }
    };
    sources.has_excluded |= has_excluded;
    Ok(sources)
}

/// Reads the candidates, and keeps those whose constraints hold, or all if they are listed.
fn read(
    context: &Context<'_>,
    dir: &Path,
    candidates: Vec<(&String, Language)>,
    is_listed: bool,
) -> Result<Sources, Problem> {
    let mut sources = Sources::default();
    let read = |&(name, language): &(&String, Language)| {
        let file = context.files.source(&dir.join(name)).map_err(|error| error.0)?;
        let applies = is_listed
            || language == Language::Object
            || constraints_hold(context.config, &file.source().text)
                .map_err(|error| format!("{name}: {error}"))?;
        Ok(applies.then(|| (file, (language == Language::Go).then(|| Header::read(file)))))
    };
    let contents: Vec<Result<_, String>> = candidates.par_iter().with_min_len(16).map(read).collect();
    let mut preprocessed = Vec::new();
    for ((name, language), content) in candidates.into_iter().zip(contents) {
        match (content?, language) {
            (None, _) => sources.has_excluded |= language == Language::Go,
            (Some((file, Some(header))), _) => {
                if !header.is_well_formed
                    && let Some((pos, message)) = gust_syntax::missing_package_clause(file)
                {
                    return Err(Problem::At(pos, message));
                }
                sources.add_go_file(context.config, dir, name, header)?;
            }
            (Some((file, _)), Language::Assembly) => sources.asm.push(file),
            (Some((file, _)), Language::PreprocessedAssembly) => preprocessed.push(file),
            (Some((file, _)), Language::Header) => sources.headers.push(file),
            (Some((file, _)), Language::Object) => sources.syso.push(file),
            (Some((file, _)), Language::C) if context.config.cgo => sources.c.push(file),
            (_, Language::Swig) if context.config.cgo => {
                return Err(format!("{name}: SWIG is not supported").into());
            }
            _ => {}
        }
    }
    if !sources.library.cgo.is_empty() {
        sources.asm.extend(preprocessed);
    } else if !sources.c.is_empty() && !sources.library.plain.is_empty() {
        let names: Vec<_> = sources.c.iter().map(|&file| base_name(file)).collect();
        return Err(
            format!("C source files not allowed when not using cgo or SWIG: {}", names.join(" ")).into()
        );
    }
    Ok(sources)
}

/// The last element of a file's path.
pub(crate) fn base_name(file: FileId) -> &'static str {
    file.source().path.as_str().rsplit('/').next().unwrap_or_default()
}

/// The start of a Go file, or all its declarations if it may embed files.
struct Header {
    tree: gust_syntax::File,
    is_well_formed: bool,
}

impl Header {
    fn read(file: FileId) -> Self {
        let parse =
            |extent| gust_syntax::parse_with_errors(file, &Options { extent, std: true, runtime: true });
        let (tree, errors) = parse(Extent::Imports);
        let is_well_formed = errors.is_empty() || tree.package_offset != 0;
        Self {
            tree: if tree.has_import("embed") { parse(Extent::Declarations).0 } else { tree },
            is_well_formed,
        }
    }
}

impl Sources {
    fn add_go_file(&mut self, config: &Config, dir: &Path, name: &str, header: Header) -> Result<(), String> {
        let tree = header.tree;
        if tree.package.as_str() == "documentation" {
            self.has_excluded = true;
            return Ok(());
        }
        let is_test = name.ends_with("_test.go");
        let tested = tree
            .package
            .as_str()
            .strip_suffix("_test")
            .filter(|_| is_test && self.name != Some(tree.package));
        let package = tested.map_or(tree.package, Name::new);
        match self.name {
            _ if !header.is_well_formed => {}
            None => (self.name, self.named_by) = (Some(package), Some(Name::new(name))),
            Some(known) if known == package => {}
            Some(known) => {
                return Err(format!(
                    "found packages {known} ({}) and {package} ({name}) in {}",
                    self.named_by.map_or("", Name::as_str),
                    dir.display()
                ));
            }
        }
        let group = match (is_test, tested) {
            (false, _) => &mut self.library,
            (true, None) => &mut self.tests,
            (true, Some(_)) => &mut self.external_tests,
        };
        match tree.has_import("C") {
            false => group.plain.push(tree.id),
            true if is_test => {
                return Err(format!("use of cgo in test {} not supported", tree.id.source().path));
            }
            true if config.cgo => group.cgo.push(tree.id),
            true => {
                self.has_excluded = true;
                return Ok(());
            }
        }
        group.imports.extend(tree.imports.iter().map(|import| (import.path, tree.pos_at(import.offset))));
        group
            .embed_patterns
            .extend(tree.embeds.iter().map(|embed| (embed.pattern, pattern_pos(&tree, embed))));
        group
            .debug_settings
            .extend(tree.debug_settings.iter().map(|debug| (debug.text, tree.pos_at(debug.offset - 2))));
        Ok(())
    }
}

fn pattern_pos(tree: &gust_syntax::File, embed: &gust_syntax::EmbedPattern) -> Pos {
    let arguments = embed.offset as usize + "go:embed".len();
    let skipped = memchr::memmem::find(&tree.id.source().text[arguments..], embed.pattern.as_bytes());
    tree.pos_at((arguments + skipped.unwrap_or(0)) as u32)
}

/// Whether the `_GOOS`, `_GOARCH` or `_GOOS_GOARCH` at the end of a file's name, if any, is ours.
fn suffixes_match(config: &Config, name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    let Some((_, suffixes)) = stem.strip_suffix("_test").unwrap_or(stem).split_once('_') else { return true };
    let is_in = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let mut words = suffixes.rsplit('_');
    match (words.next().unwrap_or_default(), words.next()) {
        (arch, Some(os)) if is_in(ARCHITECTURES, arch) && is_in(SYSTEMS, os) => {
            config.has_tag(arch) && config.has_tag(os)
        }
        (last, _) => config.has_tag(last) || !is_in(SYSTEMS, last) && !is_in(ARCHITECTURES, last),
    }
}

/// Evaluates the `//go:build` line among a file's leading comments, or else its `// +build` lines.
fn constraints_hold(config: &Config, text: &[u8]) -> Result<bool, String> {
    let is_set = |tag: &str| config.has_tag(tag);
    let mut verdict = None;
    // `+build` lines count only in the opening run of line comments, and once a blank line follows.
    let (mut legacy_verdict, mut legacy_so_far, mut in_opening) = (true, true, true);
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    while !rest.is_empty() {
        let (line, after) = rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
        match line.trim_ascii() {
            [] if in_opening => legacy_verdict = legacy_so_far,
            [] => {}
            [b'/', b'/', comment @ ..] => {
                if let Some(expression) = after_word(comment, "go:build") {
                    let constraint = Constraint::parse(expression)
                        .map_err(|error| format!("parsing //go:build line: {error}"))?;
                    if verdict.replace(constraint.holds(&is_set)).is_some() {
                        return Err("multiple //go:build comments".into());
                    }
                } else if let Some(expression) = after_word(comment.trim_ascii(), "+build") {
                    legacy_so_far &= Constraint::parse_legacy(expression).holds(&is_set);
                }
            }
            [b'/', b'*', ..] => {
                let body = &rest.trim_ascii_start()[2..];
                rest = memchr::memmem::find(body, b"*/").map_or(&[], |end| &body[end + 2..]);
                in_opening = false;
                continue;
            }
            _ => break,
        }
        rest = after;
    }
    Ok(verdict.unwrap_or(legacy_verdict))
}

fn after_word<'a>(text: &'a [u8], word: &str) -> Option<&'a str> {
    let rest =
        text.strip_prefix(word.as_bytes()).filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace))?;
    str::from_utf8(rest).ok()
}
