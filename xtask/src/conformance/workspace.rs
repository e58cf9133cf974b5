//! A scratch module that holds tests of GOROOT/test as packages, so that `gust build` can take them.
//!
//! Go's harness calls its compiler directly, with relative imports and without `-complete`. Here the
//! imports are rewritten, and an empty assembly file allows functions without bodies.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::recipe::{Recipe, Source, files_in, package_name, source};

/// The module path, which is also the prefix that Go's harness gives to packages.
const MODULE: &str = "test";

/// A module that is removed when dropped.
pub struct Workspace(TempDir);

impl Workspace {
    /// An empty module.
    pub fn new() -> Result<Self> {
        let workspace = Self(tempfile::Builder::new().prefix("gust-conformance").tempdir()?);
        fs::create_dir(workspace.root())?;
        workspace.declare(MODULE, "1.26")?;
        Ok(workspace)
    }

    /// The module's directory.
    pub fn root(&self) -> PathBuf {
        self.0.path().join(MODULE)
    }

    /// Where executables go.
    pub fn outputs(&self) -> PathBuf {
        self.0.path().join("bin/")
    }

    fn declare(&self, module: &str, go_version: &str) -> Result<()> {
        Ok(fs::write(self.root().join("go.mod"), format!("module {module}\n\ngo {go_version}\n"))?)
    }

    /// Adds a test, and returns the directories to build. With a `slot`, the test goes in that directory,
    /// which also names its executable; without one it has the module to itself, and Go's paths.
    pub fn add(&self, recipe: &Recipe, slot: Option<&str>, is_linked: bool) -> Result<Vec<String>> {
        let home =
            slot.unwrap_or_else(|| recipe.name.rsplit_once('/').map_or("", |(directory, _)| directory));
        let write = |directory: &str, files| self.write_package(directory, files, slot, is_linked);
        match recipe.action.as_str() {
            "runindir" => {
                let module =
                    recipe.directory().file_name().unwrap_or_default().to_string_lossy().into_owned();
                self.declare(&module, recipe.go_version.as_deref().unwrap_or("1.14"))?;
                copy_tree(&recipe.directory(), &self.root())?;
                Ok(vec![".".into()])
            }
            "builddir" | "buildrundir" => {
                let files =
                    files_in(&recipe.directory())?.iter().map(|path| source(path)).collect::<Result<_>>()?;
                Ok(vec![write(home, files)?])
            }
            "compiledir" | "rundir" => {
                let mut packages = recipe.packages()?;
                let main = if is_linked { packages.pop() } else { None };
                let mut directories = Vec::new();
                for files in packages {
                    let name = files[0].0.trim_end_matches(".go");
                    let directory = slot.map_or_else(|| name.to_owned(), |slot| format!("{slot}/{name}"));
                    directories.push(write(&directory, files)?);
                }
                main.map_or(Ok(directories), |files| Ok(vec![write(slot.unwrap_or(""), files)?]))
            }
            _ => {
                let others = recipe.args.iter().filter(|arg| arg.ends_with(".go"));
                let paths = others.map(|name| recipe.path.with_file_name(name)).chain([recipe.path.clone()]);
                Ok(vec![write(home, paths.map(|path| source(&path)).collect::<Result<_>>()?)?])
            }
        }
    }

    fn write_package(
        &self,
        directory: &str,
        files: Vec<Source>,
        slot: Option<&str>,
        is_linked: bool,
    ) -> Result<String> {
        let path = self.root().join(directory);
        fs::create_dir_all(&path)?;
        fs::write(path.join("empty.s"), "")?;
        let prefix = slot.map_or_else(|| format!("\"{MODULE}/"), |slot| format!("\"{MODULE}/{slot}/"));
        for (name, text) in files {
            let mut text = with_imports_from(&text, &prefix);
            // What is only compiled need not have a function `main`.
            if !is_linked && package_name(&text) == "main" {
                text = text.replacen("\npackage main", "\npackage unlinked", 1);
            }
            // Naming a file to the `go` command overrides these, but finding it in a directory does not.
            let text = text.replacen("//go:build ignore", "//", 1);
            fs::write(path.join(name.replace("_test.go", "_t.go")), text)?;
        }
        Ok(format!("./{directory}"))
    }
}

/// Replaces the start of each import of another of the test's packages.
fn with_imports_from(text: &str, prefix: &str) -> String {
    let mut in_group = false;
    let rewrite = |line: &str| {
        let is_import = in_group || line.starts_with("import");
        in_group = line.starts_with("import (") && !line.contains(')') || in_group && !line.starts_with(')');
        if is_import { line.replace("\"test/", prefix).replace("\"./", prefix) } else { line.into() }
    };
    text.split_inclusive('\n').map(rewrite).collect()
}

fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for path in files_in(from)? {
        let target = to.join(path.strip_prefix(from)?);
        if path.is_dir() { copy_tree(&path, &target)? } else { fs::write(target, fs::read(path)?)? }
    }
    Ok(())
}
