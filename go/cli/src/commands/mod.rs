//! The commands, and the choice among them.

mod build;
mod clean;
mod completion;
mod doc;
mod help;
mod run;
mod test;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use gust_load::Toolchain;

use crate::build_flags::BUILD_FLAGS;
use crate::driver::Driver;
use crate::flags::{Flag, Flags};
use crate::report::to_stdout;
use crate::{Failure, Result};

/// A command that Gust carries out itself.
pub struct Command {
    pub name: &'static str,
    /// What follows the name in the usage line.
    pub arguments: &'static str,
    pub summary: &'static str,
    pub flags: &'static [&'static [Flag]],
    pub run: fn(&Invocation<'_>) -> Result,
}

/// A command and what follows its name.
pub struct Invocation<'a> {
    pub command: &'static Command,
    /// The arguments as text.
    pub arguments: &'a [String],
    /// The same, exactly, to pass on to other programs.
    pub raw_arguments: &'a [OsString],
}

pub const COMMANDS: &[Command] = &[
    Command {
        name: "build",
        arguments: "[-o output] [build flags] [packages]",
        summary: "compile packages, and link the executables among them",
        flags: &[build::FLAGS, BUILD_FLAGS],
        run: build::build,
    },
    Command {
        name: "run",
        arguments: "[build flags] [-exec xprog] package [arguments...]",
        summary: "compile and run a program",
        flags: &[run::FLAGS, BUILD_FLAGS],
        run: run::run,
    },
    Command {
        name: "test",
        arguments: "[build and test flags] [packages] [flags for the test executable]",
        summary: "compile and run the tests of packages",
        flags: &[test::OWN_FLAGS, test::FORWARDED_FLAGS, run::FLAGS, BUILD_FLAGS],
        run: test::test,
    },
    Command {
        name: "install",
        arguments: "[build flags] [packages]",
        summary: "compile programs into GOBIN",
        flags: &[BUILD_FLAGS],
        run: build::install,
    },
    Command {
        name: "doc",
        arguments: "[flags] [package][.symbol[.methodOrField]]",
        summary: "show documentation",
        flags: &[doc::FLAGS],
        run: doc::doc,
    },
    Command {
        name: "clean",
        arguments: "[-cache] [-testcache] [-fuzzcache] [-modcache] [go clean's flags] [packages]",
        summary: "remove cached and built files",
        flags: &[clean::FLAGS],
        run: clean::clean,
    },
    Command {
        name: "completion",
        arguments: "bash|zsh|fish",
        summary: "print a script that completes commands and flags in a shell",
        flags: &[],
        run: completion::completion,
    },
    Command {
        name: "version",
        arguments: "[-m] [-v] [file...]",
        summary: "print the Go version",
        flags: &[],
        run: version,
    },
    Command {
        name: "help",
        arguments: "[command]",
        summary: "describe a command",
        flags: &[],
        run: help::help,
    },
];

/// The commands that compile nothing, which `go` carries out.
pub const PASSED_TO_GO: [&str; 12] =
    ["bug", "env", "fix", "fmt", "generate", "get", "list", "mod", "telemetry", "tool", "vet", "work"];

pub fn dispatch(arguments: &[OsString]) -> Result {
    let arguments = change_directory(arguments)?;
    let text: Vec<String> = arguments.iter().map(|argument| argument.to_string_lossy().into()).collect();
    let Some(name) = text.first() else { return Err(Failure::usage(help::overview().trim_end())) };
    match (&**name, COMMANDS.iter().find(|command| command.name == name)) {
        (_, Some(command)) => {
            (command.run)(&Invocation { command, arguments: &text[1..], raw_arguments: &arguments[1..] })
        }
        ("-h" | "-help" | "--help", _) => Err(Failure::usage(help::overview().trim_end())),
        ("-version" | "--version", _) => {
            to_stdout(concat!("gust ", env!("CARGO_PKG_VERSION"), "\n"));
            Ok(())
        }
        _ if PASSED_TO_GO.contains(&&**name) => pass_to_go(name, &arguments[1..]),
        _ => Err(Failure::usage(format!("gust {name}: unknown command\nRun 'gust help' for usage."))),
    }
}

/// Obeys a `-C dir` before or just after the command's name, and returns the other arguments.
fn change_directory(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let mut arguments = arguments.to_vec();
    let at = usize::from(arguments.first().is_some_and(|first| !first.as_encoded_bytes().starts_with(b"-")));
    let flag = arguments.get(at).and_then(|flag| flag.to_str()).unwrap_or_default();
    let (dir, len) = match (flag.strip_prefix("-C").or(flag.strip_prefix("--C")), arguments.get(at + 1)) {
        (Some(""), Some(dir)) => (std::path::PathBuf::from(dir), 2),
        (Some(attached), _) if attached.starts_with('=') => (attached[1..].into(), 1),
        _ => return Ok(arguments),
    };
    std::env::set_current_dir(&dir).map_err(|error| {
        Failure::new(format!("go: chdir {}: {}", dir.display(), gust_load::describe_io_error(&error)))
    })?;
    arguments.drain(at..at + len);
    Ok(arguments)
}

/// Becomes the toolchain's own `go`, which is found by its place in `GOROOT` and so is never Gust.
fn pass_to_go(name: &str, arguments: &[OsString]) -> Result {
    let mut go = crate::toolchain::find()?.go();
    let error = go.arg(name).args(arguments).exec();
    Err(Failure::io("run", go.get_program().as_ref(), &error))
}

fn version(invocation: &Invocation<'_>) -> Result {
    if !invocation.arguments.is_empty() {
        return pass_to_go("version", invocation.raw_arguments);
    }
    let is_called_go =
        std::env::args_os().next().is_some_and(|path| std::path::Path::new(&path).ends_with("go"));
    to_stdout(format!(
        "{} version {} linux/amd64\n",
        if is_called_go { "go" } else { "gust" },
        crate::toolchain::find()?.version
    ));
    Ok(())
}

impl<'a> Invocation<'a> {
    /// The error for a mistake in the arguments.
    pub fn usage(&self, message: &str) -> Failure {
        let Command { name, arguments, .. } = self.command;
        let asks_for_help = message.is_empty() || message.ends_with(": -h") || message.ends_with(": -help");
        let message = if asks_for_help { String::new() } else { format!("{message}\n") };
        Failure::usage(format!(
            "{message}usage: gust {name} {arguments}\nRun 'gust help {name}' for details."
        ))
    }

    /// The toolchain, and the flags in its `GOFLAGS`.
    pub fn defaults(&self) -> Result<(Toolchain, Flags)> {
        let toolchain = crate::toolchain::find()?;
        let flags = Flags::from_goflags(self.command.flags, toolchain.environment.get("GOFLAGS"))
            .map_err(Failure::new)?;
        Ok((toolchain, flags))
    }

    /// Reads the flags, and returns the arguments after them.
    pub fn driver(&self) -> Result<(Driver, &'a [String])> {
        let (toolchain, mut flags) = self.defaults()?;
        let operands =
            flags.take_all(self.command.flags, self.arguments).map_err(|message| self.usage(&message))?;
        Ok((Driver::new(toolchain, flags)?, operands))
    }
}
