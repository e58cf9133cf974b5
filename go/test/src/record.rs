//! What a passing run printed and what it consulted, so that it need not be repeated.
//!
//! With `-test.testlogfile`, the `os` package logs each environment variable and file that the test
//! uses. The run stands as long as all of them are as they were when it ended.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use crate::{Ending, Run};

/// A file modified so recently could have changed while the test read it.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Where a test runs. Files outside `root`, such as temporary ones, do not count.
pub struct Record<'a> {
    pub dir: &'a Path,
    pub root: &'a Path,
}

impl Record<'_> {
    /// The bytes to keep for a run whose log is `log`, unless it depends on something unsettled.
    pub fn encode(&self, run: &Run, log: &str) -> Option<Vec<u8>> {
        let mut entries: Vec<_> = log.strip_prefix("# test log\n")?.lines().collect();
        if !entries.iter().any(|entry| entry.starts_with("chdir ")) {
            entries.sort_unstable();
        }
        entries.dedup();
        let log = entries.join("\n");
        Some([self.digest(&log)?.as_bytes(), log.as_bytes(), b"\0", &run.output].concat())
    }

    /// The run that `bytes` hold, if it still stands.
    pub fn decode(&self, bytes: &[u8]) -> Option<Run> {
        let (digest, rest) = bytes.split_first_chunk::<32>()?;
        let (log, output) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
        let run = || Run {
            output: output[1..].into(),
            ending: Ending::Exited(ExitStatus::default()),
            elapsed: Duration::ZERO,
        };
        (self.digest(str::from_utf8(log).ok()?)? == *digest).then(run)
    }

    fn digest(&self, log: &str) -> Option<blake3::Hash> {
        let mut dir = PathBuf::from(self.dir);
        // The runtime reads `GODEBUG` without logging it.
        let mut state = format!("{:?}", std::env::var_os("GODEBUG"));
        for entry in log.lines() {
            let (operation, name) = entry.split_once(' ')?;
            let path = dir.join(name);
            match operation {
                "getenv" => state += &format!("{:?}", std::env::var_os(name)),
                "chdir" => dir = path,
                "stat" | "open" if !path.starts_with(self.root) => {}
                "stat" => state += &describe(&path)?,
                "open" => {
                    let mut entries: Vec<_> =
                        path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
                    entries.sort();
                    state += &entries
                        .iter()
                        .chain([&path])
                        .map(|path| describe(path))
                        .collect::<Option<String>>()?;
                }
                _ => return None,
            }
        }
        Some(blake3::hash(state.as_bytes()))
    }
}

fn describe(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok();
    let modified =
        metadata.as_ref().filter(|metadata| metadata.is_file()).and_then(|metadata| metadata.modified().ok());
    let stamp = |metadata: &std::fs::Metadata| {
        (metadata.len(), metadata.ino(), metadata.modified().ok(), metadata.ctime(), metadata.ctime_nsec())
    };
    let is_settled = modified.is_none_or(|modified| modified + SETTLING_TIME <= SystemTime::now());
    is_settled.then(|| format!("{path:?}{:?}", metadata.as_ref().map(stamp)))
}
