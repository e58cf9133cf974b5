//! The surroundings of this process, and the programs that it runs.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use gust_load::Toolchain;

use crate::flags::Flags;
use crate::{Failure, Result};

/// The current directory, spelled as the shell has it, with its symbolic links.
pub fn working_directory() -> Result<PathBuf> {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    let is_here = |path: &PathBuf| {
        path.is_absolute() && identity(path).is_some() && identity(path) == identity(Path::new("."))
    };
    let from_shell = std::env::var_os("PWD").map(PathBuf::from).filter(is_here);
    from_shell
        .map_or_else(std::env::current_dir, Ok)
        .map_err(|error| Failure::io("cannot determine", "current directory".as_ref(), &error))
}

/// A directory for executables that are only run, removed when dropped.
pub fn scratch_directory(toolchain: &Toolchain) -> Result<tempfile::TempDir> {
    let parent = match toolchain.environment.get("GOTMPDIR") {
        "" => std::env::temp_dir(),
        dir => dir.into(),
    };
    let absolute = std::path::absolute(&parent)
        .and_then(|parent| tempfile::Builder::new().prefix("go-build").tempdir_in(parent));
    absolute.map_err(|error| Failure::io("creating work dir in", &parent, &error))
}

/// As [`scratch_directory`], for the command as a whole. `-work` keeps it, and that and `-x` print its name.
pub fn work_directory(toolchain: &Toolchain, flags: &Flags) -> Result<tempfile::TempDir> {
    let mut dir = scratch_directory(toolchain)?;
    dir.disable_cleanup(flags.is_set("work"));
    if flags.is_set("work") || flags.is_set("x") {
        crate::report::to_stderr(&format!("WORK={}\n", dir.path().display()));
    }
    Ok(dir)
}

/// A command's program and arguments, for a person to read.
pub fn spell(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// A command that runs `executable`, through the words of `-exec` if there are any. As under `go`, the
/// program finds the toolchain's own commands first on its path.
pub fn command_for(toolchain: &Toolchain, wrapper: &[String], executable: &Path) -> Command {
    let mut command = Command::new(wrapper.first().map_or(executable, Path::new));
    if let Some((_, arguments)) = wrapper.split_first() {
        command.args(arguments).arg(executable);
    }
    command.env(
        "PATH",
        format!("{}:{}", toolchain.goroot.join("bin").display(), toolchain.environment.get("PATH")),
    );
    command
}

/// Keeps this process alive through the terminal's interrupt and quit signals, which also reach its
/// children, so that it can report how they ended and clean up.
pub fn outlive_interrupts() {
    // A handler, unlike an ignored signal, is not inherited by the programs that we start.
    extern "C" fn note(_: libc::c_int) {
        INTERRUPTED.store(true, std::sync::atomic::Ordering::Relaxed);
    }
    for signal in [libc::SIGINT, libc::SIGQUIT] {
        // SAFETY: the handler only stores to an atomic, which is safe in a signal handler.
        unsafe { libc::signal(signal, note as extern "C" fn(libc::c_int) as libc::sighandler_t) };
    }
}

/// Whether a signal has come since [`outlive_interrupts`].
pub static INTERRUPTED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
