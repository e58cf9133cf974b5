//! The tests of GOROOT/test. The first comment of each says what to do with it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

/// The directories whose Go files are tests.
const DIRECTORIES: &str = ". ken chan interface internal/runtime/sys syntax dwarf fixedbugs codegen abi \
                           typeparam typeparam/mdempsky arenas simd";

/// One test.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// The path from GOROOT/test.
    pub name: String,
    pub path: PathBuf,
    /// Such as `run` or `errorcheckdir`.
    pub action: String,
    /// Those for the compiler or, where the action uses the `go` command, for that.
    pub flags: Vec<String>,
    /// Further source files, and then the program's arguments.
    pub args: Vec<String>,
    /// The variables to build and run with.
    pub variables: Vec<(&'static str, String)>,
    /// Whether each file of the test's directory is a package of its own.
    pub is_file_per_package: bool,
    /// The language version of the test's module.
    pub go_version: Option<String>,
}

/// A source file's name and text.
pub type Source = (String, String);

/// Every test, in order of name.
pub fn all(goroot: &Path) -> Result<Vec<Recipe>> {
    let mut recipes = Vec::new();
    for directory in DIRECTORIES.split_whitespace() {
        for path in files_in(&goroot.join("test").join(directory))? {
            let name = format!("{directory}/{}", file_name(&path));
            if let Some(name) = Some(name.trim_start_matches("./")).filter(|name| name.ends_with(".go")) {
                let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
                recipes.push(Recipe { name: name.into(), path, ..Recipe::parse(&text) });
            }
        }
    }
    Ok(recipes)
}

/// The entries of a directory, sorted.
pub fn files_in(directory: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).with_context(|| format!("cannot read {}", directory.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// Reads a source file.
pub fn source(path: &Path) -> Result<Source> {
    Ok((
        file_name(path),
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?,
    ))
}

/// The name in a file's package clause.
pub fn package_name(text: &str) -> &str {
    let clause = text.lines().find_map(|line| line.trim_start().strip_prefix("package "));
    clause
        .and_then(|rest| rest.split([' ', '\t', ';', '/']).find(|word| !word.is_empty()))
        .unwrap_or_default()
}

impl Recipe {
    fn parse(text: &str) -> Self {
        let is_constraint = |line: &&str| line.starts_with("//go:build") || line.starts_with("// +build");
        let mut comments =
            text.lines().filter(|line| !is_constraint(line)).map(|line| line.trim_start_matches('/').trim());
        let line = comments.find(|line| !line.is_empty()).unwrap_or_default();
        let mut words = shlex::split(line).unwrap_or_default().into_iter();
        let mut recipe = Self { action: words.next().unwrap_or_default(), ..Self::default() };
        while let Some(word) = words.next() {
            match word.as_str() {
                _ if !recipe.args.is_empty() || !word.starts_with('-') => recipe.args.push(word),
                "-s" => recipe.is_file_per_package = true,
                "-t" => _ = words.next(),
                "-goexperiment" => recipe.variables.extend(words.next().map(|value| ("GOEXPERIMENT", value))),
                "-godebug" => recipe.variables.extend(words.next().map(|value| ("GODEBUG", value))),
                "-gomodversion" => recipe.go_version = words.next(),
                "-gcflags" | "-ldflags" => {
                    recipe.flags.extend(words.next().map(|value| format!("{word}={value}")))
                }
                _ => recipe.flags.push(word),
            }
        }
        let asks_for_cgo =
            |line: &str| line.starts_with("//go:build") && line.contains("cgo") && !line.contains("!cgo");
        if text.lines().any(asks_for_cgo) || recipe.flags.iter().any(|flag| flag == "-race") {
            recipe.variables.push(("CGO_ENABLED", "1".into()));
        }
        recipe
    }

    /// The directory that holds the files of a test of several.
    pub fn directory(&self) -> PathBuf {
        self.path.with_extension("dir")
    }

    /// The packages of [`Self::directory`], each after its imports. A package is imported by the name of
    /// its first file.
    pub fn packages(&self) -> Result<Vec<Vec<Source>>> {
        let mut packages: Vec<Vec<Source>> = Vec::new();
        for path in files_in(&self.directory())?.iter().filter(|path| path.extension() == Some("go".as_ref()))
        {
            let file = source(path)?;
            let known = packages.iter_mut().find(|files| package_name(&files[0].1) == package_name(&file.1));
            match known.filter(|_| !self.is_file_per_package) {
                Some(files) => files.push(file),
                None => packages.push(vec![file]),
            }
        }
        Ok(packages)
    }

    /// What the program must print.
    pub fn expected_output(&self) -> Result<String> {
        let path = self.path.with_extension("out");
        Ok(if path.exists() { String::from_utf8_lossy(&fs::read(path)?).into() } else { String::new() })
    }
}

#[cfg(test)]
mod tests {
    use super::Recipe;

    #[test]
    fn flags_are_told_from_arguments() {
        let recipe = Recipe::parse("//go:build linux\n\n// run -t 5 -gcflags '-N -l' -godebug a=1 x.go -v\n");
        assert_eq!(recipe.action, "run");
        assert_eq!(recipe.flags, ["-gcflags=-N -l"]);
        assert_eq!(recipe.args, ["x.go", "-v"]);
        assert_eq!(recipe.variables, [("GODEBUG", "a=1".to_owned())]);
    }
}
