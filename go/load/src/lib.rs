//! Finds the packages of a build: the toolchain, modules, patterns and the files that apply.
//!
//! Each source file is read at most once, and handed on as a `FileId`. The `go` command runs only when
//! `go.mod`, `vendor` and the module cache leave the answer open.

mod assemble;
mod buildinfo;
mod config;
mod discover;
mod embed;
mod environment;
mod experiments;
mod files;
mod glob;
mod godebug;
mod graph;
mod index;
mod modules;
mod patterns;
mod select;
mod toolchain;
mod vcs;
mod version;

use std::fmt;
use std::path::Path;

pub use config::{Config, ModuleMode, Overlay};
pub use environment::Environment;
pub use experiments::Experiments;
pub use files::short_path;
pub use graph::{Embed, Graph, Import, Module, Package, PackageIndex, Root, Tests};
pub use patterns::Matcher;
pub use toolchain::{GO_MINOR_VERSION, Toolchain};

use crate::files::Files;
use crate::modules::Workspace;

/// A problem that stops the whole load. Its text is a complete message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl Error {
    /// An error with the prefix that `go` gives its own.
    fn go(message: impl fmt::Display) -> Self {
        Self(format!("go: {message}"))
    }

    fn io(action: &str, path: &Path, error: &std::io::Error) -> Self {
        Self(format!("{action} {}: {}", path.display(), describe_io_error(error)))
    }
}

/// An operating system's error as Go words it, such as `no such file or directory`.
pub fn describe_io_error(error: &std::io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error").map_or(text.clone(), |(words, _)| words.to_lowercase())
}

/// What every part of one load shares.
struct Context<'a> {
    toolchain: &'a Toolchain,
    config: &'a Config,
    files: &'a Files<'a>,
    workspace: &'a Workspace,
}

/// Loads the packages that `patterns` name, and their dependencies. No pattern means `.`.
///
/// A package that cannot be loaded is no error here; see [`Root::package`] and [`Graph::errors`].
pub fn load(toolchain: &Toolchain, config: &Config, patterns: &[String]) -> Result<Graph, Error> {
    let files = Files::new(&config.overlay);
    let (mut workspace, patterns) = Workspace::open(toolchain, config, &files, patterns)?;
    loop {
        let context = Context { toolchain, config, files: &files, workspace: &workspace };
        let selection = patterns::expand(&context, &patterns)?;
        let found = discover::discover(&context, &selection);
        if !workspace.needs_go() {
            return Ok(assemble::assemble(&context, selection, found));
        }
        workspace.ask_go(toolchain, config, &files, &patterns)?;
    }
}

/// The directories of the main modules and of the modules that they require, with their module paths.
pub fn module_directories(
    toolchain: &Toolchain,
    config: &Config,
) -> Result<Vec<(String, std::path::PathBuf)>, Error> {
    let files = Files::new(&config.overlay);
    Ok(Workspace::open(toolchain, config, &files, &[])?.0.directories())
}

impl Graph {
    /// The distinct messages of the roots that failed to load.
    pub fn errors(&self) -> Vec<&str> {
        let mut seen = gust_base::HashSet::default();
        let messages = self.roots.iter().filter_map(|root| root.package.as_ref().err()).flatten();
        messages.map(String::as_str).filter(|&message| seen.insert(message)).collect()
    }
}

/// The import path and Go files of the one package that `pattern` names, without its dependencies.
pub fn read_package(
    toolchain: &Toolchain,
    config: &Config,
    pattern: &str,
) -> Result<(String, Vec<gust_base::FileId>), Error> {
    let files = Files::new(&config.overlay);
    let (mut workspace, patterns) = Workspace::open(toolchain, config, &files, &[pattern.into()])?;
    loop {
        let context = Context { toolchain, config, files: &files, workspace: &workspace };
        let place = if patterns::is_directory(pattern) {
            let dir = config.absolute(pattern);
            Ok((context.import_path_of(&dir).unwrap_or_else(|| ".".into()), dir))
        } else {
            context.locate(&patterns[0]).map(|location| (patterns[0].clone(), location.dir))
        };
        if workspace.needs_go() && (place.is_ok() || !modules::looks_standard(pattern)) {
            workspace.ask_go(toolchain, config, &files, &patterns)?;
            continue;
        }
        let (import_path, dir) = place.map_err(Error)?;
        let mut library = select::select(&context, &dir, select::Scope::Library)?.library;
        if library.is_empty() {
            return Err(Error(format!("no buildable Go source files in {}", dir.display())));
        }
        library.plain.append(&mut library.cgo);
        library.plain.sort_by_key(|file| file.source().path.as_bytes());
        return Ok((import_path, library.plain));
    }
}
