//! Gust's parser and type checker in this process, with the installed Go's packages to import.

use std::collections::HashMap;

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use gust_base::{Diagnostic, FileId, Name};
use gust_syntax::File;
use gust_types::{PackageSource, PkgId};
use serde::Deserialize;

use super::Context;
use super::ledger::Ledger;
use super::recipe::{Source, source};
use crate::process;

/// A package as `go list` describes it.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct Listed {
    pub import_path: String,
    dir: PathBuf,
    go_files: Vec<String>,
    import_map: HashMap<String, String>,
}

impl Listed {
    pub fn sources(&self) -> Result<Vec<Source>> {
        let read = |path: PathBuf| Ok((path.to_string_lossy().into(), source(&path)?.1));
        self.go_files.iter().map(|name| read(self.dir.join(name))).collect()
    }

    pub fn settings(&self) -> Settings {
        let runtime = gust_abi::packages::is_runtime(&self.import_path);
        let syntax = gust_syntax::Options { std: true, runtime, ..Default::default() };
        Settings { syntax, renamed: self.import_map.clone(), ..Settings::default() }
    }
}

/// How to check one package.
#[derive(Clone, Default)]
pub struct Settings {
    pub syntax: gust_syntax::Options,
    pub go_minor_version: Option<u32>,
    /// Whether every function needs a body.
    pub is_complete: bool,
    /// Whether to check files that have syntax errors, as far as they were parsed.
    pub checks_broken_files: bool,
    /// The path of the package that each of some imports stands for.
    pub renamed: HashMap<String, String>,
}

/// Checks packages, and each import when it is first needed.
pub struct Checker {
    pub listed: Vec<Listed>,
    /// The packages without errors, by path.
    pub known: HashMap<String, PkgId>,
}

/// Runs `work` with the stack that the checker's limits are made for.
pub fn with_large_stacks<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    rayon::ThreadPoolBuilder::new().stack_size(256 << 20).build()?.install(work)
}

impl Checker {
    /// A checker that can import what matches `patterns`.
    pub fn new(patterns: &[&str]) -> Result<Self> {
        let mut list = Command::new("go");
        list.args(["list", "-deps", "-pgo=off", "-json=ImportPath,Dir,GoFiles,ImportMap"]).args(patterns);
        let text = process::stdout(list.env("CGO_ENABLED", "0").current_dir(std::env::temp_dir()))?;
        let listed = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?;
        Ok(Self { listed, known: HashMap::new() })
    }

    /// The errors of a package. If it has none, later ones can import it by `path`.
    pub fn check(
        &mut self,
        path: &str,
        sources: Vec<(String, impl Into<Vec<u8>>)>,
        settings: &Settings,
    ) -> Result<Vec<Diagnostic>> {
        let (pkg, errors) = self.check_apart(path, sources, settings)?;
        self.known.extend(pkg.map(|pkg| (path.to_owned(), pkg)));
        Ok(errors)
    }

    /// As [`Self::check`], but no other package gets to see it.
    pub fn check_apart(
        &mut self,
        path: &str,
        sources: Vec<(String, impl Into<Vec<u8>>)>,
        settings: &Settings,
    ) -> Result<(Option<PkgId>, Vec<Diagnostic>)> {
        let (mut files, mut errors) = (Vec::<&'static File>::new(), Vec::new());
        for (name, text) in sources {
            let (file, syntax_errors) =
                gust_syntax::parse_with_errors(FileId::add(Name::new(&name), text.into()), &settings.syntax);
            files.push(Box::leak(Box::new(file)));
            errors.extend(syntax_errors);
        }
        if !errors.is_empty() && !settings.checks_broken_files {
            return Ok((None, errors));
        }
        let mut imports = Vec::new();
        for import in files.iter().flat_map(|file| &file.imports) {
            let path = import.path.as_str();
            imports.extend(
                self.import(settings.renamed.get(path).map_or(path, String::as_str))?
                    .map(|pkg| (import.path, pkg)),
            );
        }
        let pkg = PkgId::create(PackageSource {
            path: Name::new(path),
            files,
            imports,
            go_minor_version: settings.go_minor_version.unwrap_or(PkgId::GO_MINOR_VERSION),
            allows_missing_bodies: !settings.is_complete,
        });
        pkg.check_declarations();
        errors.extend(pkg.check_bodies());
        Ok((errors.is_empty().then_some(pkg), errors))
    }

    fn import(&mut self, path: &str) -> Result<Option<PkgId>> {
        if !self.known.contains_key(path)
            && let Some(listed) =
                self.listed.iter().find(|listed| listed.import_path == path && path != "unsafe").cloned()
        {
            self.check(path, listed.sources()?, &listed.settings())?;
        }
        Ok(self.known.get(path).copied())
    }
}

/// One error to a line.
pub fn describe(errors: &[Diagnostic]) -> String {
    errors.iter().map(|error| format!("{error}\n")).collect()
}

/// Every package of the standard library and of Go's commands must be accepted.
pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    let mut checker = Checker::new(&["std", "cmd"])?;
    let packages = checker.listed.iter().filter(|listed| listed.import_path != "unsafe").cloned().collect();
    for listed in ledger.select(&context.options, packages, |listed| &listed.import_path) {
        let errors = checker.check(&listed.import_path, listed.sources()?, &listed.settings())?;
        ledger
            .record(&listed.import_path, if errors.is_empty() { Ok(()) } else { Err(describe(&errors)) })?;
    }
    Ok(())
}
