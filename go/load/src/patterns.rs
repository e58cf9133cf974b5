//! Turns command-line patterns into import paths.

use std::path::{Path, PathBuf};

use gust_base::HashSet;
use gust_syntax::literal::quote;

use crate::files::Kind;
use crate::glob::Glob;
use crate::modules::{NO_MODULE, looks_standard, strip_path_prefix};
use crate::{Config, Context, Error, Package};

/// The import path of a package made of listed files.
pub(crate) const LISTED_FILES: &str = "command-line-arguments";

const EMPTY_WORKSPACE: &str = "no modules were found in the current workspace; see 'go help work'";

/// What the patterns name.
#[derive(Default)]
pub(crate) struct Selection {
    pub targets: Vec<Target>,
    /// The directory and names of listed files.
    pub listed_files: Option<(PathBuf, Vec<String>)>,
    /// The patterns with wildcards, each with its candidates.
    pub wildcards: Vec<(String, Vec<String>)>,
}

pub(crate) struct Target {
    pub import_path: String,
    /// A candidate of a wildcard is dropped if none of its files apply.
    pub from_wildcard: bool,
    /// Why the pattern names no package; `import_path` is then the pattern.
    pub error: Option<String>,
}

/// Whether a pattern is a path in the file system rather than an import path.
pub(crate) fn is_directory(pattern: &str) -> bool {
    matches!(pattern.split('/').next(), Some("" | "." | "..")) && !pattern.is_empty()
}

/// A pattern with `...`, which never stands for a `vendor` directory on the way to a package.
#[derive(Clone, Debug)]
struct Wildcard {
    /// The text before the first `...`.
    prefix: String,
    /// `a/...` also matches `a`.
    alternatives: Vec<Glob>,
    vendor_count: usize,
}

impl Wildcard {
    fn new(pattern: &str) -> Self {
        Self {
            prefix: pattern.split("...").next().unwrap_or_default().into(),
            alternatives: pattern
                .strip_suffix("/...")
                .into_iter()
                .chain([pattern])
                .map(Glob::with_dots)
                .collect(),
            vendor_count: vendor_count(pattern),
        }
    }

    fn matches(&self, path: &str) -> bool {
        vendor_count(path) <= self.vendor_count && self.alternatives.iter().any(|glob| glob.matches(path))
    }

    /// Whether `path`, or something under it, could match.
    fn could_match_under(&self, path: &str) -> bool {
        vendor_count(path) <= self.vendor_count
            && (path.starts_with(&self.prefix) || strip_path_prefix(&self.prefix, path).is_some())
    }
}

fn vendor_count(path: &str) -> usize {
    path.rsplit('/').skip(1).filter(|&element| element == "vendor").count()
}

/// Tells which loaded packages a pattern means, for flags such as `-gcflags` and `-coverpkg`.
#[derive(Clone, Debug)]
pub struct Matcher {
    pattern: String,
    wildcard: Wildcard,
}

impl Matcher {
    /// A relative pattern starts from the directory of `config`.
    pub fn new(pattern: &str, config: &Config) -> Self {
        let pattern = if is_directory(pattern) {
            config.absolute(pattern).to_string_lossy().into()
        } else {
            pattern.to_owned()
        };
        Self { wildcard: Wildcard::new(&pattern), pattern }
    }

    /// Whether the pattern means `package`.
    pub fn matches(&self, package: &Package) -> bool {
        let path = package.import_path.as_str();
        match &*self.pattern {
            "all" => true,
            "std" => package.std && !path.starts_with("cmd/"),
            "cmd" => package.std && path.starts_with("cmd/"),
            "work" => package.module.as_ref().is_some_and(|module| module.version.is_empty()),
            pattern if is_directory(pattern) => self.wildcard.matches(&package.dir.to_string_lossy()),
            _ => self.wildcard.matches(path),
        }
    }
}

pub(crate) fn expand(context: &Context<'_>, patterns: &[String]) -> Result<Selection, Error> {
    let is_go_file = |pattern: &String| {
        pattern.ends_with(".go") && !context.files.is_dir(&context.config.absolute(pattern))
    };
    let names_file =
        |pattern: &String| is_directory(pattern) || context.files.is_file(&context.config.absolute(pattern));
    if patterns.iter().any(|pattern| is_go_file(pattern) && names_file(pattern)) {
        return listed_files(context, patterns);
    }
    let mut selection = Selection::default();
    let mut seen = HashSet::default();
    for pattern in patterns {
        let from_wildcard = pattern.contains("...") || matches!(&**pattern, "std" | "cmd" | "all" | "work");
        match context.import_paths(pattern)? {
            Ok(paths) => {
                selection.wildcards.extend(from_wildcard.then(|| (pattern.clone(), paths.clone())));
                let new = paths.into_iter().filter(|path| seen.insert(path.clone()));
                selection.targets.extend(new.map(|import_path| Target {
                    import_path,
                    from_wildcard,
                    error: None,
                }));
            }
            Err(error) => selection.targets.push(Target {
                import_path: pattern.clone(),
                from_wildcard,
                error: Some(error),
            }),
        }
    }
    Ok(selection)
}

fn listed_files(context: &Context<'_>, paths: &[String]) -> Result<Selection, Error> {
    let directory_of = |path: &str| context.config.absolute(Path::new(path).with_file_name(""));
    let shown = |path: &str| path.rsplit_once('/').map_or(".", |(dir, _)| dir).to_owned();
    let mut names = Vec::new();
    for path in paths {
        if !path.ends_with(".go") {
            return Err(Error(format!("named files must be .go files: {path}")));
        }
        context
            .files
            .metadata(&context.config.absolute(path))
            .map_err(|error| Error::io("stat", path.as_ref(), &error))?;
        if directory_of(path) != directory_of(&paths[0]) {
            return Err(Error(format!(
                "named files must all be in one directory; have {} and {}",
                shown(&paths[0]),
                shown(path)
            )));
        }
        names.push(path.rsplit('/').next().unwrap_or_default().to_owned());
    }
    Ok(Selection {
        targets: vec![Target { import_path: LISTED_FILES.into(), from_wildcard: false, error: None }],
        listed_files: Some((directory_of(&paths[0]), names)),
        wildcards: Vec::new(),
    })
}

fn join(parent: &str, child: &str) -> String {
    if parent.is_empty() || child.is_empty() {
        format!("{parent}{child}")
    } else {
        format!("{parent}/{child}")
    }
}

impl Context<'_> {
    /// The packages that one pattern names. The inner error concerns that pattern alone.
    fn import_paths(&self, pattern: &str) -> Result<Result<Vec<String>, String>, Error> {
        let source_root = self.toolchain.source_root();
        let mains = &self.workspace.mains;
        let mut paths = Vec::new();
        match pattern {
            "std" => self.walk(&source_root, "", &|_| true, &mut paths),
            "cmd" => self.walk(&source_root.join("cmd"), "cmd", &|_| true, &mut paths),
            "tool" => paths.extend(mains.iter().flat_map(|main| main.file.tools.clone())),
            "work" => paths = self.in_main_modules(&Wildcard::new("...")),
            "all" => paths = self.workspace.roots_from_go().to_vec(),
            _ if is_directory(pattern) => return self.directory_pattern(pattern),
            _ if pattern.contains("...") => paths = self.import_path_wildcard(&Wildcard::new(pattern)),
            _ => paths.push(pattern.trim_end_matches('/').into()),
        }
        paths.retain(|path| {
            path != "builtin" && (path != "runtime/cgo" || self.config.cgo || pattern == path)
        });
        paths.sort();
        paths.dedup();
        Ok(Ok(paths))
    }

    fn in_main_modules(&self, wildcard: &Wildcard) -> Vec<String> {
        let mut paths = Vec::new();
        for main in &self.workspace.mains {
            let prefix = if main.module.path == "std" { "" } else { &main.module.path };
            self.walk(&main.module.dir, prefix, &|path| wildcard.could_match_under(path), &mut paths);
        }
        paths.retain(|path| wildcard.matches(path));
        paths
    }

    fn import_path_wildcard(&self, wildcard: &Wildcard) -> Vec<String> {
        let mut paths = self.in_main_modules(wildcard);
        for prefix in ["", "cmd"].into_iter().filter(|_| looks_standard(&wildcard.prefix)) {
            self.walk(
                &self.toolchain.source_root().join(prefix),
                prefix,
                &|path| wildcard.could_match_under(path),
                &mut paths,
            );
        }
        let required = self.workspace.mains.iter().flat_map(|main| &main.file.requires);
        if self.workspace.mains.is_empty()
            || required.into_iter().any(|(path, _)| wildcard.could_match_under(path))
        {
            paths.extend_from_slice(self.workspace.roots_from_go());
        }
        paths.retain(|path| wildcard.matches(path));
        paths
    }

    fn directory_pattern(&self, pattern: &str) -> Result<Result<Vec<String>, String>, Error> {
        let absolute = self.config.absolute(pattern).to_string_lossy().into_owned();
        let is_wildcard = pattern.contains("...");
        let fixed = pattern
            .split_once("...")
            .map_or(pattern, |(before, _)| &before[..before.rfind('/').map_or(0, |at| at + 1)]);
        let dir = self.config.absolute(fixed);
        if !is_wildcard && self.workspace.mains.is_empty() && !dir.starts_with(self.toolchain.source_root()) {
            return Err(Error::go(if self.workspace.has_go_work() { EMPTY_WORKSPACE } else { NO_MODULE }));
        }
        if !self.files.is_dir(&dir) {
            return Ok(Err(match is_wildcard {
                true => format!("pattern {pattern}: lstat {fixed}: no such file or directory"),
                false => format!("stat {}: directory not found", dir.display()),
            }));
        }
        if !is_wildcard {
            return Ok(match self.import_path_of(&dir) {
                _ if !self.files.has_go_files(&dir) => Err(format!("no Go files in {}", dir.display())),
                Some(path) => Ok(vec![path]),
                None => Err(self.describe_outsider(&dir)),
            });
        }
        let Some(root_path) = self.import_path_of(&dir) else {
            return Ok(Err(format!(
                "pattern {pattern}: directory prefix {} does not contain {}",
                crate::short_path(&dir, &self.config.dir),
                self.workspace.scope()
            )));
        };
        let (wildcard, root, mut dirs) = (Wildcard::new(&absolute), dir.to_string_lossy(), Vec::new());
        self.walk(&dir, &root, &|dir| wildcard.could_match_under(dir), &mut dirs);
        let matching =
            dirs.iter().filter(|dir| wildcard.matches(dir)).filter_map(|dir| strip_path_prefix(dir, &root));
        let mut paths: Vec<_> =
            matching.map(|relative| join(&root_path, relative)).filter(|path| path != "builtin").collect();
        paths.sort();
        Ok(Ok(paths))
    }

    /// Why a directory that has no import path cannot be built.
    fn describe_outsider(&self, dir: &Path) -> String {
        let short = |dir: &Path| crate::short_path(dir, &self.config.dir);
        let subject = match dir == self.config.dir {
            true => "current directory".into(),
            false => format!("directory {}", short(dir)),
        };
        match dir.ancestors().find(|dir| self.files.has_go_mod(dir)) {
            Some(module) if self.workspace.has_go_work() => format!(
                "{subject} is contained in a module that is not one of the workspace modules listed in \
                 go.work. You can add the module to the workspace using:\n\tgo work use {}",
                short(module)
            ),
            _ => format!("{subject} outside {}", self.workspace.scope()),
        }
    }

    /// The import path of a directory in the standard library or a known module.
    pub(crate) fn import_path_of(&self, dir: &Path) -> Option<String> {
        let source_root = self.toolchain.source_root();
        let mut modules = self.workspace.directories();
        modules.extend([(String::new(), source_root)]);
        let (path, root) = modules
            .iter()
            .filter(|(_, root)| dir.starts_with(root))
            .max_by_key(|(_, root)| root.as_os_str().len())?;
        let relative = dir
            .strip_prefix(root)
            .ok()
            .filter(|_| path.is_empty() || !self.is_in_nested_module(dir, root))?;
        Some(join(path, &relative.to_string_lossy()))
    }

    /// Collects `label`, and the labels of the directories under `dir` in the same module, that hold Go files.
    fn walk(&self, dir: &Path, label: &str, is_promising: &dyn Fn(&str) -> bool, found: &mut Vec<String>) {
        if !label.is_empty() && self.files.has_go_files(dir) {
            found.push(label.into());
        }
        for (name, kind) in self.files.list(dir).unwrap_or_default().iter() {
            if *kind == Kind::Directory && !name.starts_with(['.', '_']) && name != "testdata" {
                let (dir, label) = (dir.join(name), join(label, name));
                if is_promising(&label) && !self.files.has_go_mod(&dir) && !self.is_ignored(&dir) {
                    self.walk(&dir, &label, is_promising, found);
                }
            }
        }
    }

    /// Whether an `ignore` line of a main module hides the directory from wildcards.
    fn is_ignored(&self, dir: &Path) -> bool {
        self.workspace.mains.iter().any(|main| {
            let Ok(relative) = dir.strip_prefix(&main.module.dir) else { return false };
            main.file.ignores.iter().any(|ignored| match ignored.strip_prefix("./") {
                Some(from_root) => relative == Path::new(from_root),
                None => relative.ends_with(ignored),
            })
        })
    }
}

impl Selection {
    /// A warning for each wildcard none of whose candidates `is_kept`.
    pub fn warnings(&self, is_kept: impl Fn(&str) -> bool) -> Vec<String> {
        let empty = self.wildcards.iter().filter(|(_, paths)| !paths.iter().any(|path| is_kept(path)));
        empty.map(|(pattern, _)| format!("go: warning: {} matched no packages", quote(pattern))).collect()
    }
}
