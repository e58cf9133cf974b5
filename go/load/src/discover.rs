//! Reads the packages that the targets need, in parallel, following imports as they are found.

use std::sync::Mutex;

use gust_base::{HashMap, Name, Pos};
use gust_syntax::literal::quote;

use crate::files::lock;
use crate::modules::{Location, looks_standard};
use crate::patterns::{LISTED_FILES, Selection, is_directory};
use crate::select::{GoFiles, Scope, Sources, select};
use crate::{Context, Embed, embed};

/// What a test's main package imports besides the packages under test.
pub(crate) const TEST_MAIN_IMPORTS: [&str; 4] = ["os", "reflect", "testing", "testing/internal/testdeps"];

/// Why a package cannot be used.
#[derive(Clone)]
pub(crate) enum Problem {
    /// No directory has this import path; reported at the import.
    NotFound(String),
    /// Reported after the chain of imports that leads to the package.
    Unusable(String),
    At(Pos, String),
}

impl From<String> for Problem {
    fn from(message: String) -> Self {
        Self::Unusable(message)
    }
}

impl From<Problem> for crate::Error {
    fn from(problem: Problem) -> Self {
        Self(match problem {
            Problem::At(pos, message) => format!("{}: {message}", pos.position()),
            Problem::NotFound(message) | Problem::Unusable(message) => message,
        })
    }
}

/// An import, as written and as resolved.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub written: Name,
    pub target: Name,
    /// Absent for an import that only generated code has.
    pub pos: Option<Pos>,
}

/// The library, test or external test files of a package, with what they refer to.
#[derive(Clone, Default)]
pub(crate) struct Part {
    pub files: GoFiles,
    /// In order of text.
    pub edges: Vec<Edge>,
    pub embeds: Vec<Embed>,
}

/// A directory that has been read.
pub(crate) struct Found {
    pub location: Location,
    /// Without its Go files, which are in the parts.
    pub sources: Sources,
    pub library: Part,
    pub tests: Part,
    pub external_tests: Part,
}

pub(crate) type Discovered = HashMap<Name, Result<Found, Problem>>;

struct Discovery<'a> {
    context: &'a Context<'a>,
    selection: &'a Selection,
    targets: gust_base::HashSet<Name>,
    results: Mutex<HashMap<Name, Option<Result<Found, Problem>>>>,
}

impl Context<'_> {
    /// The packages that are linked into every executable.
    pub(crate) fn implicit_packages(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once("runtime").chain(self.config.race.then_some("runtime/race"))
    }
}

pub(crate) fn discover(context: &Context<'_>, selection: &Selection) -> Discovered {
    let valid = selection.targets.iter().filter(|target| target.error.is_none());
    let targets = valid.map(|target| Name::new(&target.import_path)).collect();
    let discovery = Discovery { context, selection, targets, results: Mutex::default() };
    let for_tests = TEST_MAIN_IMPORTS.into_iter().filter(|_| context.config.tests);
    let extra = context.implicit_packages().chain(for_tests).map(Name::new);
    let extra = extra.chain(context.config.extra_packages.iter().map(|path| Name::new(path)));
    let start: Vec<_> = extra.chain(discovery.targets.iter().copied()).collect();
    rayon::scope(|scope| start.into_iter().for_each(|path| discovery.request(scope, path)));
    let results = std::mem::take(&mut *lock(&discovery.results));
    results.into_iter().filter_map(|(path, result)| Some((path, result?))).collect()
}

impl Discovery<'_> {
    fn request<'s>(&'s self, scope: &rayon::Scope<'s>, path: Name) {
        if lock(&self.results).try_insert(path, None).is_err() {
            return;
        }
        scope.spawn(move |scope| {
            let result = self.read(path);
            for part in result.iter().flat_map(|found| [&found.library, &found.tests, &found.external_tests])
            {
                part.edges.iter().for_each(|edge| self.request(scope, edge.target));
            }
            lock(&self.results).insert(path, Some(result));
        });
    }

    fn read(&self, name: Name) -> Result<Found, Problem> {
        let (context, path) = (self.context, name.as_str());
        let wants_tests = context.config.tests && self.targets.contains(&name);
        let (location, scope) = match &self.selection.listed_files {
            Some((dir, names)) if path == LISTED_FILES => {
                (Location { dir: dir.clone(), module: None, std: false }, Scope::Listed(names))
            }
            _ => {
                check_import_path(path).map_err(Problem::NotFound)?;
                (
                    context.locate(path).map_err(Problem::NotFound)?,
                    if wants_tests { Scope::WithTests } else { Scope::Library },
                )
            }
        };
        let mut sources = select(context, &location.dir, scope)?;
        if !wants_tests {
            (sources.tests, sources.external_tests) = Default::default();
        }
        let part = |files: &mut GoFiles| self.part(path, &location, std::mem::take(files));
        let (library, tests) = (part(&mut sources.library)?, part(&mut sources.tests)?);
        Ok(Found { external_tests: part(&mut sources.external_tests)?, library, tests, sources, location })
    }

    fn part(&self, importer: &str, location: &Location, files: GoFiles) -> Result<Part, Problem> {
        let generated: &[&str] = match importer {
            _ if files.cgo.is_empty() => &[],
            "runtime/cgo" if location.std => &[],
            "runtime/race" | "runtime/msan" | "runtime/asan" if location.std => &["runtime/cgo"],
            _ if location.std && importer.starts_with("runtime/race/") => &["runtime/cgo"],
            _ => &["runtime/cgo", "syscall"],
        };
        let written = files.imports.iter().map(|&(path, pos)| (path, Some(pos)));
        let mut edges: Vec<_> = (written.chain(generated.iter().map(|path| (Name::new(path), None))))
            .filter(|(path, _)| {
                !matches!(path.as_str(), "C" | "unsafe") && !is_left_to_compiler(path.as_str())
            })
            .map(|(written, pos)| Edge { written, target: self.target(importer, location, written), pos })
            .collect();
        edges.sort_by_key(|edge| edge.written.as_bytes());
        edges.dedup_by_key(|edge| edge.written);
        let embeds = embed::resolve(self.context.files, &location.dir, &files.embed_patterns);
        Ok(Part { edges, embeds: embeds.map_err(|(pos, message)| Problem::At(pos, message))?, files })
    }

    /// The standard library and `cmd` each have their own copies of the modules that they use.
    fn target(&self, importer: &str, location: &Location, written: Name) -> Name {
        if looks_standard(written.as_str()) {
            return written;
        }
        let source_root = self.context.toolchain.source_root();
        let vendor = if location.dir.starts_with(source_root.join("cmd")) { "cmd/vendor" } else { "vendor" };
        let vendored = format!("{vendor}/{written}");
        let is_std = location.std || importer == LISTED_FILES && location.dir.starts_with(&source_root);
        if is_std && self.context.files.is_dir(&source_root.join(&vendored)) {
            Name::new(&vendored)
        } else {
            written
        }
    }
}

/// Whether the path breaks the language's own rules, so that the type checker reports it.
fn is_left_to_compiler(path: &str) -> bool {
    let is_illegal = |c: char| {
        c.is_whitespace()
            || !gust_syntax::unicode::is_print(c)
            || "!\"#$%&'()*,:;<=>?[\\]^`{|}\u{fffd}".contains(c)
    };
    path.is_empty() || path.contains(is_illegal)
}

fn check_import_path(path: &str) -> Result<(), String> {
    let quoted = || quote(path);
    if path.starts_with('/') {
        return Err(format!("{} is not a package path; see 'go help packages'", quoted()));
    } else if is_directory(path) {
        return Err(format!(
            "{} is relative, but relative import paths are not supported in module mode",
            quoted()
        ));
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~+/".contains(c);
    let problem = match path.chars().find(|&c| !is_allowed(c)) {
        Some(character) => format!("invalid char {}", gust_syntax::literal::quote_rune(character)),
        None if path.is_empty() => "empty string".into(),
        None if path.starts_with('-') => "leading dash".into(),
        None if path.ends_with('/') => "trailing slash".into(),
        None if path.contains("//") => "double slash".into(),
        None if path.split('/').any(|element| element.ends_with('.')) => {
            "trailing dot in path element".into()
        }
        None => return Ok(()),
    };
    Err(format!("malformed import path {}: {problem}", quoted()))
}
