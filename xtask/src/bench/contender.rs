//! One of the two toolchains, with a cache of its own.

use std::fs;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::TempDir;
use wait4::Wait4;

const MEGABYTE: f64 = 1e6;

/// What a command used.
pub struct Usage {
    /// In seconds.
    pub wall: f64,
    /// In seconds, of the command and all that it started.
    pub cpu: f64,
    /// In megabytes, of the largest single process.
    pub memory: f64,
    pub succeeded: bool,
    pub output: String,
}

impl Usage {
    /// Runs `command` to its end, whether or not it succeeds.
    pub fn observe(command: &mut Command) -> Result<Self> {
        let mut file = tempfile::tempfile()?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);
        let start = Instant::now();
        let ended = command.spawn().with_context(|| format!("cannot start {command:?}"))?.wait4()?;
        let wall = start.elapsed().as_secs_f64();
        let mut output = String::new();
        file.rewind()?;
        file.read_to_string(&mut output)?;
        let cpu = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
        Ok(Self {
            wall,
            cpu,
            memory: ended.rusage.maxrss as f64 / MEGABYTE,
            succeeded: ended.status.success(),
            output,
        })
    }

    /// Runs a command that must succeed.
    pub fn of(command: &mut Command) -> Result<Self> {
        let usage = Self::observe(command)?;
        anyhow::ensure!(usage.succeeded, "{command:?} failed:\n{}", usage.output);
        Ok(usage)
    }
}

/// `gust` or `go`.
pub struct Contender {
    program: PathBuf,
    writes_dwarf: bool,
    scratch: TempDir,
}

impl Contender {
    pub fn new(program: PathBuf, writes_dwarf: bool) -> Result<Self> {
        Ok(Self { program, writes_dwarf, scratch: tempfile::Builder::new().prefix("gust-bench").tempdir()? })
    }

    /// A path in its own scratch directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Forgets all that it has built.
    pub fn reset(&self) -> Result<()> {
        fs::remove_dir_all(self.scratch.path())?;
        Ok(fs::create_dir(self.scratch.path())?)
    }

    /// A command such as `build`, to be run in `directory`.
    pub fn command(&self, verb: &str, directory: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args([verb, "-pgo=off", "-buildvcs=false"]).current_dir(directory);
        if !self.writes_dwarf {
            command.args(["-gcflags=all=-dwarf=false", "-ldflags=-w"]);
        }
        command.env("GOCACHE", self.path("cache/go")).env("GUSTCACHE", self.path("cache/gust"));
        command.envs([("CGO_ENABLED", "0"), ("GOFLAGS", ""), ("GOWORK", "off"), ("GOCACHEPROG", "")]);
        command
    }

    /// A command that builds `package` into the scratch file `name`.
    pub fn build(&self, directory: &Path, package: &str, name: &str, flags: &[&str]) -> Command {
        let mut command = self.command("build", directory);
        command.args(flags).arg("-o").arg(self.path(name)).arg(package);
        command
    }

    /// The size of a scratch file or directory, in megabytes.
    pub fn megabytes(&self, name: &str) -> Result<f64> {
        Ok(size_of_tree(&self.path(name))? as f64 / MEGABYTE)
    }
}

fn size_of_tree(path: &Path) -> Result<u64> {
    if path.is_dir() {
        fs::read_dir(path)?.map(|entry| size_of_tree(&entry?.path())).sum()
    } else {
        Ok(path.metadata()?.len())
    }
}
