//! A package's `#cgo` lines, and the flags that come of them.

use std::path::Path;

use gust_base::FileId;
use gust_load::{Config, Package};
use gust_syntax::Extent;
use gust_syntax::constraint::Constraint;

use crate::allowed::{Allowed, Tool, is_safe_argument};
use crate::{Outcome, Tools, preamble};

/// Whom flags are for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Preprocessor,
    C,
    Cxx,
    Fortran,
    Linker,
}

/// By [`Stage`]: the verb of a `#cgo` line, which after `CGO_` also names a setting.
pub(crate) const VERBS: [&str; 5] = ["CPPFLAGS", "CFLAGS", "CXXFLAGS", "FFLAGS", "LDFLAGS"];

/// The flags of each [`Stage`].
pub(crate) type Flags = [Vec<String>; 5];

#[derive(Default)]
struct Directives {
    flags: Flags,
    pkg_config: Vec<String>,
}

/// The user's flags, then the package's own, then those of `pkg-config`. All but the user's are checked,
/// since building a package must not run code that it chooses.
pub(crate) fn flags(tools: &Tools, package: &Package) -> Outcome<Flags> {
    let mut directives = Directives::default();
    for &file in &package.cgo_files {
        let located = |problem| format!("{}: {problem}", file.source().path);
        preambles(file)
            .lines()
            .try_for_each(|line| directives.read(line, &package.dir, tools.config))
            .map_err(located)?;
    }
    let mut flags = tools.user_flags.clone();
    let allowed = std::cell::LazyCell::new(|| Allowed::read(tools.toolchain));
    let mut add = |stage: usize, source: &str, more: Vec<String>| -> Outcome<()> {
        if !package.std && !more.is_empty() {
            let tool = if stage == Stage::Linker as usize { Tool::Linker } else { Tool::Compiler };
            allowed.as_ref()?.check(tool, VERBS[stage], source, &more)?;
        }
        flags[stage].extend(more);
        Ok(())
    };
    for (stage, own) in directives.flags.into_iter().enumerate() {
        add(stage, &format!("#cgo {}", VERBS[stage]), own)?;
    }
    if !directives.pkg_config.is_empty() {
        let (options, names): (Vec<_>, Vec<_>) = directives
            .pkg_config
            .into_iter()
            .filter(|word| word != "--")
            .partition(|word| word.starts_with("--"));
        if let Some(name) = names.iter().find(|name| !is_safe_argument(name)) {
            return Err(format!("invalid pkg-config package name: {name}"));
        }
        allowed.as_ref()?.check(Tool::PkgConfig, "", "pkg-config", &options)?;
        for (stage, query) in [(Stage::Preprocessor, "--cflags"), (Stage::Linker, "--libs")] {
            let mut command = tools.command("PKG_CONFIG", "pkg-config")?;
            let output = crate::tools::run(
                command.current_dir(&package.dir).arg(query).args(&options).arg("--").args(&names),
            )?;
            let words =
                shlex::split(&output.text).ok_or_else(|| format!("pkg-config {query}: malformed output"))?;
            add(stage as usize, &format!("pkg-config {query}"), words)?;
        }
    }
    Ok(flags)
}

fn preambles(file: FileId) -> String {
    let options = gust_syntax::Options { extent: Extent::Imports, ..Default::default() };
    let (tree, _) = gust_syntax::parse_with_errors(file, &options);
    let imports = tree.imports.iter().filter(|import| import.path.as_str() == "C");
    imports.map(|import| preamble::text_before(&file.source().text, import.offset as usize)).collect()
}

impl Directives {
    /// Reads a line of the form `#cgo [conditions] VERB: arguments`, and passes over any other.
    fn read(&mut self, line: &str, dir: &Path, config: &Config) -> Outcome<()> {
        let Some(rest) = line.trim().strip_prefix("#cgo").filter(|rest| rest.starts_with([' ', '\t'])) else {
            return Ok(());
        };
        if matches!(rest.split_whitespace().collect::<Vec<_>>()[..], ["nocallback" | "noescape", _]) {
            return Ok(());
        }
        let invalid = || format!("invalid #cgo line: {line}");
        let (head, arguments) = rest.split_once(':').ok_or_else(invalid)?;
        let mut conditions: Vec<_> = head.split_whitespace().collect();
        let verb = conditions.pop().ok_or_else(invalid)?;
        if !conditions.is_empty() && !conditions.iter().any(|condition| holds(condition, config)) {
            return Ok(());
        }
        let words = shlex::split(arguments).ok_or_else(invalid)?;
        let words = words.iter().map(|word| expand(word, dir)).collect::<Outcome<Vec<_>>>()?;
        match VERBS.iter().position(|&known| known == verb) {
            Some(stage) => self.flags[stage].extend(with_absolute_paths(words, dir)),
            None if verb == "pkg-config" => self.pkg_config.extend(words),
            None => return Err(format!("invalid #cgo verb: {line}")),
        }
        Ok(())
    }
}

fn holds(condition: &str, config: &Config) -> bool {
    let is_expression = condition.contains(['&', '|', '(', ')']);
    let constraint = if is_expression {
        Constraint::parse(condition).ok()
    } else {
        Some(Constraint::parse_legacy(condition))
    };
    constraint.is_some_and(|constraint| constraint.holds(&|tag| config.has_tag(tag)))
}

/// Puts in `${SRCDIR}`, and refuses characters that some tool might give a meaning.
fn expand(word: &str, dir: &Path) -> Outcome<String> {
    let expanded = word.replace("${SRCDIR}", &dir.to_string_lossy());
    let is_safe = |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "+-.,/=_:$@%! ~^".contains(c);
    if !expanded.is_empty() && expanded.chars().all(is_safe) {
        Ok(expanded)
    } else {
        Err(format!("malformed #cgo argument: {expanded}"))
    }
}

/// The tools run in other folders, so the folders of `-I` and `-L` are made to start from the package's.
fn with_absolute_paths(words: Vec<String>, dir: &Path) -> impl Iterator<Item = String> {
    let mut is_folder = false;
    words.into_iter().map(move |word| {
        if std::mem::replace(&mut is_folder, word == "-I" || word == "-L") {
            return dir.join(word).display().to_string();
        }
        match word.split_at_checked(2) {
            Some((flag @ ("-I" | "-L"), folder)) if !folder.is_empty() => {
                format!("{flag}{}", dir.join(folder).display())
            }
            _ => word,
        }
    })
}
