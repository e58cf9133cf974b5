//! Runs commands to completion.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use wait_timeout::ChildExt;

/// What a command did.
pub struct Finished {
    /// Standard output and standard error, interleaved.
    pub output: String,
    /// How it ended, unless it succeeded.
    pub failure: Option<String>,
}

impl Finished {
    /// The output if the command succeeded; otherwise that, and how it ended.
    pub fn into_result(self) -> Result<String, String> {
        match self.failure {
            None => Ok(self.output),
            Some(failure) => Err(format!("{}\n{failure}", self.output)),
        }
    }
}

/// Runs `command`, and kills it if it takes longer than `limit`.
pub fn run(command: &mut Command, limit: Duration) -> Result<Finished> {
    let mut file = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    let failure = match child.wait_timeout(limit)? {
        Some(status) => (!status.success()).then(|| status.to_string()),
        None => {
            child.kill()?;
            child.wait()?;
            Some(format!("timed out after {limit:?}"))
        }
    };
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(Finished { output: String::from_utf8_lossy(&bytes).into(), failure })
}

/// The standard output of a command that must succeed.
pub fn stdout(command: &mut Command) -> Result<String> {
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
