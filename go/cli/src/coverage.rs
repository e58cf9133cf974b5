//! `-cover`: which packages to instrument, and the files that tests exchange about them.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use gust_base::{HashSet, Name};
use gust_cache::{Key, KeyHasher};
use gust_load::{Graph, Matcher, Package};
use gust_test::COVER_MODES;
use rayon::prelude::*;

use crate::flags::Flags;
use crate::{Failure, Result};

/// The mode of coverage, if any flag asks for it.
pub fn mode(flags: &Flags) -> Result<Option<&'static str>> {
    if !flags.is_set("cover")
        && ["covermode", "coverpkg", "coverprofile"].iter().all(|name| flags.text(name).is_none())
    {
        return Ok(None);
    }
    let name = flags.text("covermode").unwrap_or(if flags.is_set("race") { "atomic" } else { "set" });
    match COVER_MODES.into_iter().find(|&mode| mode == name) {
        None => Err(Failure::usage(format!(
            "invalid value {name:?} for flag -covermode: valid modes are \"set\", \"count\", or \"atomic\""
        ))),
        Some(mode) if flags.is_set("race") && mode != "atomic" => {
            Err(Failure::new(format!("-covermode must be \"atomic\", not \"{mode}\", when -race is enabled")))
        }
        mode => Ok(mode),
    }
}

/// The instrumented packages of a command.
pub struct Coverage {
    mode: &'static str,
    /// The patterns of `-coverpkg`.
    patterns: Vec<String>,
    /// The import path of each package that has statements, and the file that describes them.
    descriptions: Vec<(Name, PathBuf)>,
    key: Key,
    /// The lines of the profiles so far, by the position of their test.
    profiles: Mutex<Vec<(usize, String)>>,
    _work: tempfile::TempDir,
}

impl Coverage {
    /// Instruments the packages that the flags select, if they ask for coverage.
    pub fn apply(flags: &Flags, graph: &mut Graph) -> Result<Option<Self>> {
        let Some(mode) = mode(flags)? else { return Ok(None) };
        let patterns: Vec<String> =
            flags.text("coverpkg").iter().flat_map(|list| list.split(',')).map(Into::into).collect();
        let work = crate::process::scratch_directory(&graph.toolchain)?;
        let selected = select(graph, &patterns);
        let rewrite = |&index: &usize| {
            let (package, dir) = (&graph.packages[index], work.path().join(index.to_string()));
            std::fs::create_dir(&dir).map_err(|error| Failure::io("mkdir", &dir, &error))?;
            gust_test::instrument(graph, package, mode, &dir)
                .map_err(|error| Failure::new(format!("# {}\n{error}", package.import_path)))
        };
        let rewritten: Vec<_> = selected.par_iter().map(rewrite).collect();
        let mut descriptions = Vec::new();
        for (index, instrumented) in selected.into_iter().zip(rewritten) {
            let instrumented = instrumented?;
            instrumented.apply(graph, index);
            descriptions
                .extend(instrumented.description.map(|file| (graph.packages[index].import_path, file)));
        }
        descriptions.sort_by_key(|(path, _)| path.as_bytes());
        descriptions.dedup_by_key(|(path, _)| *path);
        let mut hasher = KeyHasher::new("coverage");
        for (_, file) in descriptions.iter().filter(|_| !patterns.is_empty()) {
            hasher.add(std::fs::read(file).map_err(|error| Failure::io("read", file, &error))?);
        }
        Ok(Some(Self {
            mode,
            patterns,
            descriptions,
            key: hasher.finish(),
            profiles: Mutex::default(),
            _work: work,
        }))
    }

    pub fn has_statements(&self, package: Name) -> bool {
        self.descriptions.iter().any(|&(path, _)| path == package)
    }

    /// What the test of `package` reports on. Without test files, it is only the package itself.
    pub fn report_of(&self, package: Name, has_tests: bool) -> gust_test::Coverage<'static> {
        if self.patterns.is_empty() || !has_tests {
            return gust_test::Coverage { mode: self.mode, scope: String::new(), packages: vec![package] };
        }
        let packages = self.descriptions.iter().map(|&(path, _)| path).collect();
        gust_test::Coverage { mode: self.mode, scope: format!(" in {}", self.patterns.join(", ")), packages }
    }

    /// Makes the directory for a test's counters, and returns the arguments that tell the test of it.
    pub fn prepare(&self, dir: &Path) -> std::io::Result<[String; 2]> {
        std::fs::create_dir(dir)?;
        // Packages that the test does not link still count towards its total.
        if !self.patterns.is_empty() {
            let (paths, files): (Vec<_>, Vec<_>) =
                self.descriptions.iter().map(|(path, file)| (path.as_str(), file)).unzip();
            let index = serde_json::json!({ "ImportPaths": paths, "MetaFileFragments": files });
            std::fs::write(dir.join("metafiles.txt"), index.to_string())?;
        }
        Ok([
            format!("-test.gocoverdir={}", dir.display()),
            format!("-test.coverprofile={}", dir.join("profile").display()),
        ])
    }

    /// Covers what a test reports on besides the packages that it links.
    pub fn key(&self) -> Key {
        self.key
    }

    /// The lines of the profile that a test has left in `dir`, if it got that far.
    pub fn read_profile(dir: &Path) -> String {
        let text = std::fs::read_to_string(dir.join("profile")).unwrap_or_default();
        text.split_once('\n').unwrap_or_default().1.into()
    }

    /// Takes the lines of the profile of the test at `position`.
    pub fn add_profile(&self, position: usize, lines: String) {
        self.profiles.lock().unwrap_or_else(PoisonError::into_inner).push((position, lines));
    }

    /// Writes the profiles of all tests as one.
    pub fn write_profile(&self, path: &Path) -> Result {
        let mut profiles = self.profiles.lock().unwrap_or_else(PoisonError::into_inner);
        profiles.sort();
        let lines: String = profiles.iter().map(|(_, lines)| lines.as_str()).collect();
        std::fs::write(path, format!("mode: {}\n{lines}", self.mode))
            .map_err(|error| Failure::io("write", path, &error))
    }
}

/// The indices of the packages to instrument. The runtime's own cannot be, since they do the registering.
fn select(graph: &Graph, patterns: &[String]) -> Vec<usize> {
    let matchers: Vec<_> = patterns.iter().map(|pattern| Matcher::new(pattern, &graph.config)).collect();
    let named: HashSet<_> = graph.roots.iter().map(|root| root.import_path).collect();
    let runtime: HashSet<_> = graph
        .implicit
        .iter()
        .flat_map(|&index| graph.program(index))
        .map(|index| graph[index].import_path)
        .collect();
    for (pattern, _) in patterns
        .iter()
        .zip(&matchers)
        .filter(|(_, matcher)| !graph.packages.iter().any(|package| matcher.matches(package)))
    {
        let verb = if graph.config.tests { "tested" } else { "built" };
        crate::report::to_stderr(&format!(
            "warning: no packages being {verb} depend on matches for pattern {pattern}\n"
        ));
    }
    let is_selected = |package: &Package| {
        let in_main_module = package.module.as_ref().is_some_and(|module| module.version.is_empty());
        let by_default = named.contains(&package.import_path) || in_main_module && !graph.config.tests;
        // A program needs its main package instrumented, since that is what writes the counters out.
        let is_program = package.is_main() && !graph.config.tests;
        let has_library_files = package
            .go_files
            .iter()
            .chain(&package.cgo_files)
            .any(|file| !file.source().path.as_str().ends_with("_test.go"));
        let is_wanted = if matchers.is_empty() {
            by_default
        } else {
            is_program || matchers.iter().any(|matcher| matcher.matches(package))
        };
        is_wanted && has_library_files && !runtime.contains(&package.import_path)
    };
    (0..graph.packages.len()).filter(|&index| is_selected(&graph.packages[index])).collect()
}
