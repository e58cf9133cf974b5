//! Finds required modules in the module cache, where `go.mod` alone settles their versions.
//!
//! Since Go 1.17 a tidy `go.mod` lists the selected version of every module that provides a package.
//! As `go` does, this checks for each module that is used that it demands no later version of any
//! listed one, and that what was downloaded has the hash in `go.sum`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gust_base::{HashMap, HashSet};

use super::MainModule;
use super::modfile::ModFile;
use crate::Module;
use crate::files::{Files, clean};
use crate::version::compare_semver;

pub(super) struct Requirements {
    cache: PathBuf,
    sums: HashSet<String>,
    listed: HashMap<String, Requirement>,
}

struct Requirement {
    /// Without the fields that need the module's own files.
    outline: Module,
    checked: OnceLock<Option<Arc<Module>>>,
}

impl Requirements {
    /// `None` if the versions have to be selected by `go`.
    pub fn new(main: &MainModule, cache: PathBuf, go_sum: &str) -> Option<Self> {
        let file = &main.file;
        let is_complete =
            file.go.as_deref().and_then(crate::version::go_minor).is_some_and(|minor| minor >= 17);
        let replacements: HashMap<_, _> =
            file.replaces.iter().map(|(from, to)| ((&*from.0, &*from.1), to)).collect();
        let mut listed = HashMap::default();
        for required @ (path, version) in &file.requires {
            let replacement =
                [&**version, ""].iter().find_map(|&version| replacements.get(&(&**path, version)));
            let dir = match replacement.copied().unwrap_or(required) {
                (dir, version) if version.is_empty() => clean(&main.module.dir.join(dir)),
                (path, version) => cache.join(format!("{}@{}", escape(path), escape(version))),
            };
            let replacement = replacement.map(|&replacement| replacement.clone());
            let outline = Module {
                path: path.clone(),
                version: version.clone(),
                replacement,
                dir,
                ..Module::default()
            };
            let is_new =
                listed.insert(path.clone(), Requirement { outline, checked: OnceLock::new() }).is_none();
            if !is_complete || !is_new || file.excludes.contains(required) {
                return None;
            }
        }
        Some(Self { cache, listed, sums: go_sum.lines().map(|line| line.trim().to_owned()).collect() })
    }

    pub fn outlines(&self) -> impl Iterator<Item = &Module> {
        self.listed.values().map(|requirement| &requirement.outline)
    }

    /// The required module with this path, if there is one: `Some(None)` if it is not ready for use.
    pub fn module(&self, files: &Files<'_>, path: &str) -> Option<Option<&Arc<Module>>> {
        let requirement = self.listed.get(path)?;
        Some(
            requirement
                .checked
                .get_or_init(|| self.check(files, &requirement.outline).map(Arc::new))
                .as_ref(),
        )
    }

    fn check(&self, files: &Files<'_>, outline: &Module) -> Option<Module> {
        let (path, version) = outline
            .replacement
            .as_ref()
            .map_or((&outline.path, &outline.version), |(path, version)| (path, version));
        let (go_mod, sum) = if version.is_empty() {
            (outline.dir.join("go.mod"), String::new())
        } else {
            let download = |extension: &str| {
                self.download_directory(path).join(format!("{}.{extension}", escape(version)))
            };
            let sum = files.read_text(&download("ziphash")).ok()?.trim().to_owned();
            let is_whole = files.is_dir(&outline.dir) && !files.is_file(&download("partial"));
            (is_whole && self.sums.contains(&format!("{path} {version} {sum}")))
                .then(|| (download("mod"), sum))?
        };
        let file = ModFile::parse(&files.read_text(&go_mod).ok()?);
        let is_satisfied = |(path, version): &(String, String)| {
            self.listed
                .get(path)
                .is_none_or(|listed| compare_semver(&listed.outline.version, version).is_ge())
        };
        let is_supported =
            file.go.as_deref().and_then(crate::version::go_minor) <= Some(crate::GO_MINOR_VERSION);
        (is_supported && file.requires.iter().all(is_satisfied)).then(|| Module {
            go_version: file.go,
            sum,
            ..outline.clone()
        })
    }

    fn download_directory(&self, path: &str) -> PathBuf {
        self.cache.join(Path::new("cache/download")).join(escape(path)).join("@v")
    }
}

/// The cache writes a capital as `!` and the small letter, for file systems that ignore case.
fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| c.is_ascii_uppercase().then_some('!').into_iter().chain([c.to_ascii_lowercase()]))
        .collect()
}
