//! Where the two toolchains and the project's files are.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process;

/// The `gust` executable at `chosen`, or else a fresh release build.
pub fn gust(chosen: Option<&Path>) -> Result<PathBuf> {
    if let Some(path) = chosen {
        return path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
    }
    let status = Command::new(env!("CARGO")).args(["build", "--release", "--bin", "gust"]).status()?;
    ensure!(status.success(), "cannot build gust");
    Ok(target_directory()?.join("release/gust"))
}

/// The root of the installed Go.
pub fn goroot() -> Result<PathBuf> {
    Ok(process::stdout(Command::new("go").args(["env", "GOROOT"]))?.trim().into())
}

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the repository")
}

/// Cargo's output directory, which holds this executable one level down.
pub fn target_directory() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.ancestors().nth(2).context("xtask is not in a target directory")?.into())
}

/// A cache for the suites, which would crowd out the user's.
pub fn cache() -> Result<PathBuf> {
    Ok(target_directory()?.join("cache"))
}
