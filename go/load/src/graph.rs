//! The result of loading: packages in dependency order.

use std::ops::Index;
use std::path::PathBuf;
use std::sync::Arc;

use gust_base::{FileId, Name};

use crate::{Config, Toolchain};

gust_base::entity! {
    /// A package's place in [`Graph::packages`].
    pub struct PackageIndex;
}

/// The packages that some patterns name, and all that they need.
#[derive(Debug)]
pub struct Graph {
    /// Each comes after its imports. Packages that failed to load, and their importers, are absent.
    pub packages: Vec<Package>,
    /// The packages that the patterns name, in the order in which `go` lists them.
    pub roots: Vec<Root>,
    /// What every executable contains without importing it: `runtime`, and more under some flags.
    pub implicit: Vec<PackageIndex>,
    /// Notes for standard error, such as that a pattern matched nothing.
    pub warnings: Vec<String>,
    pub toolchain: Toolchain,
    pub config: Config,
    pub(crate) main_module: crate::godebug::ModuleDefaults,
}

/// A package that a pattern names.
#[derive(Clone, Debug)]
pub struct Root {
    pub import_path: Name,
    /// Whether only a pattern with a wildcard named it.
    pub from_wildcard: bool,
    /// The package, or the messages of everything that stops it from loading.
    pub package: Result<PackageIndex, Vec<String>>,
    /// Present if tests were asked for and the package has test files.
    pub tests: Option<Tests>,
}

/// The variants that make up a package's test executable.
#[derive(Clone, Debug)]
pub struct Tests {
    /// False only under [`Config::tests_without_files`].
    pub has_files: bool,
    /// The package with its own test files. It is the plain package if there are none.
    pub internal: PackageIndex,
    /// The `_test` package.
    pub external: Option<PackageIndex>,
    /// The test's `main`. It has its imports, and the caller supplies its one Go file.
    pub main: PackageIndex,
}

/// One variant of a package.
#[derive(Clone, Debug)]
pub struct Package {
    /// As `go list` gives it: `vendor/golang.org/x/net/idna` in the standard library,
    /// `command-line-arguments` for a list of files, `p_test` for an external test, `p.test` for a test's main.
    pub import_path: Name,
    /// The name in the package clauses.
    pub name: Name,
    /// The path that names the package's symbols and types: `main` for the main package of an
    /// executable, and otherwise the import path.
    pub link_path: Name,
    /// The package under test, if this variant exists only in that package's test executable.
    pub for_test: Option<Name>,
    pub dir: PathBuf,
    /// What `-trimpath` writes in place of `dir`.
    pub trimmed_dir: String,
    /// Absent in the standard library and outside modules.
    pub module: Option<Arc<Module>>,
    /// Whether it is in `GOROOT`, which includes `cmd`.
    pub std: bool,
    /// The `N` of the language version `go1.N`, before any file's `//go:build` line.
    pub go_minor_version: u32,
    /// The Go files that do not import `C`, in order of name, with test files last. Their paths are
    /// absolute. Only their package clauses and imports have been parsed, and syntax errors there are
    /// left for the compiler to report.
    pub go_files: Vec<FileId>,
    /// The Go files that import `C`.
    pub cgo_files: Vec<FileId>,
    /// The `.s` files, and in a package that uses cgo also `.S` and `.sx`.
    pub asm_files: Vec<FileId>,
    /// C, C++, Objective-C and Fortran sources. They occur only beside `cgo_files`.
    pub c_files: Vec<FileId>,
    pub header_files: Vec<FileId>,
    pub syso_files: Vec<FileId>,
    /// In order of their text. `unsafe`, `C` and malformed paths are not listed; the packages that
    /// cgo's output imports are.
    pub imports: Vec<Import>,
    /// What each `//go:embed` pattern matches.
    pub embeds: Vec<Embed>,
    /// The `key=value` of each `//go:debug` line.
    pub debug_settings: Vec<Name>,
}

/// What an import path means in one package.
#[derive(Clone, Copy, Debug)]
pub struct Import {
    /// The path as it is written.
    pub path: Name,
    pub package: PackageIndex,
}

/// The files that a `//go:embed` pattern matches.
#[derive(Clone, Debug)]
pub struct Embed {
    /// As it is written, with any `all:`.
    pub pattern: Name,
    /// Each file's path from the package's directory, and its contents, in order of path.
    pub files: Vec<(Name, FileId)>,
}

/// A module that provides packages.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Module {
    pub path: String,
    /// Empty for a main module.
    pub version: String,
    /// The path and version that replace it. A directory has no version.
    pub replacement: Option<(String, String)>,
    pub dir: PathBuf,
    /// The text of its `go` line, if it has one.
    pub go_version: Option<String>,
    /// Its hash in `go.sum`, or that of its replacement.
    pub sum: String,
}

impl Index<PackageIndex> for Graph {
    type Output = Package;

    fn index(&self, index: PackageIndex) -> &Package {
        &self.packages[index.index()]
    }
}

impl Graph {
    /// The plain variant of the package with this import path.
    pub fn find(&self, import_path: &str) -> Option<PackageIndex> {
        let is_match =
            |package: &Package| package.for_test.is_none() && package.import_path.as_str() == import_path;
        self.packages.iter().position(is_match).map(PackageIndex::new)
    }

    /// The packages in the executable whose main package is `main`, in dependency order.
    pub fn program(&self, main: PackageIndex) -> Vec<PackageIndex> {
        let mut is_needed = vec![false; self.packages.len()];
        let mut pending = vec![main];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_needed[index.index()], true) {
                pending.extend(self[index].imports.iter().map(|import| import.package));
                pending.extend(if index == main { self.implicit_for(main) } else { Vec::new() });
            }
        }
        (0..is_needed.len()).filter(|&index| is_needed[index]).map(PackageIndex::new).collect()
    }

    /// [`Self::implicit`], or for a test's main the variants that stand in for them.
    fn implicit_for(&self, main: PackageIndex) -> Vec<PackageIndex> {
        let is_imported = |index: &&PackageIndex| self[main].import(self[**index].import_path).is_some();
        self.implicit.iter().filter(|index| !is_imported(index)).copied().collect()
    }
}

impl Package {
    /// Whether it is the main package of an executable.
    pub fn is_main(&self) -> bool {
        self.link_path.as_str() == "main"
    }

    /// The package that an import of `path` means here.
    pub fn import(&self, path: Name) -> Option<PackageIndex> {
        let found = self.imports.binary_search_by_key(&path.as_bytes(), |import| import.path.as_bytes());
        found.ok().map(|index| self.imports[index].package)
    }

    /// The files that a `//go:embed` pattern of this package matches.
    pub fn embedded(&self, pattern: Name) -> &[(Name, FileId)] {
        self.embeds.iter().find(|embed| embed.pattern == pattern).map_or(&[], |embed| &embed.files)
    }

    /// The name that heads the package's errors: `p`, or `p [q.test]` for a test variant.
    pub fn description(&self) -> String {
        match self.for_test {
            Some(tested) if !self.is_main() => format!("{} [{tested}.test]", self.import_path),
            _ => self.import_path.to_string(),
        }
    }
}
