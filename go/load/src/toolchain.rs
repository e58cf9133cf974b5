//! Finds the Go installation whose library sources are compiled.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Environment, Error};

/// The `N` of the one release line `go1.N` that Gust supports.
pub const GO_MINOR_VERSION: u32 = 26;

/// Set while another `go` is asked for its root, so that a wrapper around Gust cannot cause a loop.
const PROBING: &str = "GUST_FINDING_GOROOT";

/// An installation of Go, and the settings that apply with it.
#[derive(Clone, Debug)]
pub struct Toolchain {
    pub goroot: PathBuf,
    /// The first line of its `VERSION` file, such as `go1.26.3`.
    pub version: String,
    pub environment: Environment,
}

impl Toolchain {
    /// The installation that `GOROOT` names, or else that of a `go` on the path.
    pub fn find() -> Result<Self, Error> {
        Self::installed(&Environment::of_process())?.ok_or_else(|| {
            Error(format!(
                "gust: cannot find Go 1.{GO_MINOR_VERSION}: put its go command on PATH, or set GOROOT"
            ))
        })
    }

    /// As [`Self::find`], with `None` if there is no installation of the supported release.
    pub fn installed(environment: &Environment) -> Result<Option<Self>, Error> {
        let named = Path::new(environment.get("GOROOT"));
        if !named.as_os_str().is_empty() {
            if !named.is_dir() {
                return Err(Error::go(format!("cannot find GOROOT directory: {}", named.display())));
            }
            return Ok(Self::at(named, environment));
        }
        let ourselves = std::env::current_exe().ok();
        let commands = environment.programs("go").filter_map(|path| path.canonicalize().ok());
        let mut roots = commands
            .filter(|path| Some(path) != ourselves.as_ref())
            .filter_map(|go| root_of(&go, environment));
        Ok(roots.find_map(|root| Self::at(&root, environment)))
    }

    /// The installation in `goroot`, if there is one of the supported release.
    pub fn at(goroot: &Path, environment: &Environment) -> Option<Self> {
        let text = std::fs::read_to_string(goroot.join("VERSION")).ok()?;
        let version = text.lines().next()?.trim().to_owned();
        crate::version::go_minor(version.strip_prefix("go")?).filter(|&minor| minor == GO_MINOR_VERSION)?;
        let mut environment = environment.clone();
        environment.add_defaults(&goroot.join("go.env"));
        Some(Self { goroot: crate::files::clean(&std::path::absolute(goroot).ok()?), version, environment })
    }

    /// The installation's own `go` command, kept from switching to another release.
    pub fn go(&self) -> Command {
        let mut command = Command::new(self.goroot.join("bin/go"));
        command.env("GOROOT", &self.goroot).env("GOTOOLCHAIN", "local");
        command
    }

    /// One of the installation's tools. `go` builds those that it does not ship.
    pub fn tool(&self, name: &str) -> Command {
        let shipped = self.goroot.join("pkg/tool/linux_amd64").join(name);
        if shipped.is_file() {
            return Command::new(shipped);
        }
        let mut go = self.go();
        go.args(["tool", name]);
        go
    }

    /// The directory of the standard library's sources.
    pub fn source_root(&self) -> PathBuf {
        self.goroot.join("src")
    }
}

/// The command is usually `bin/go` in its root. A version manager's stand-in has to be asked.
fn root_of(go: &Path, environment: &Environment) -> Option<PathBuf> {
    let root = go.parent()?.parent()?;
    if root.join("VERSION").is_file() {
        return Some(root.into());
    }
    if !environment.get(PROBING).is_empty() {
        return None;
    }
    let output = Command::new(go).args(["env", "GOROOT"]).env(PROBING, "1").output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
