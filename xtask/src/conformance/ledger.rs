//! The results of a suite, against the committed list of its exclusions and failures.
//!
//! Each line of `xtask/conformance/SUITE.txt` is `exclude NAME reason` or `fail NAME reason`. What a test
//! printed when it last failed is kept in `target/conformance/SUITE/`, until it passes.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Context as _, Result, bail};

use super::Options;
use crate::toolchain::target_directory;

/// How a test went: `Err` has what went wrong.
pub type Verdict = Result<(), String>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Listed {
    Excluded,
    Failing,
}

/// Counts and records results. Threads share it.
pub struct Ledger {
    suite: String,
    listed: BTreeMap<String, Listed>,
    logs: PathBuf,
    passed: AtomicUsize,
    failed: AtomicUsize,
    surprises: AtomicUsize,
}

impl Ledger {
    /// Reads the suite's list.
    pub fn open(suite: &str) -> Result<Self> {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("conformance/{suite}.txt"));
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let logs = target_directory()?.join("conformance").join(suite);
        fs::create_dir_all(&logs)?;
        let [passed, failed, surprises] = Default::default();
        Ok(Self { suite: suite.into(), listed: parse(&text)?, logs, passed, failed, surprises })
    }

    /// Whether the list leaves the test out.
    pub fn is_excluded(&self, name: &str) -> bool {
        self.listed.get(name) == Some(&Listed::Excluded)
    }

    /// The names that the list leaves out.
    pub fn exclusions(&self) -> impl Iterator<Item = &str> {
        self.listed.keys().map(String::as_str).filter(|name| self.is_excluded(name))
    }

    /// The names of the tests that failed when they last ran.
    pub fn earlier_failures(&self) -> Result<Vec<String>> {
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().replace('+', "/");
        Ok(fs::read_dir(&self.logs)?.map(|entry| entry.map(name)).collect::<Result<_, _>>()?)
    }

    /// Those of `tests` that the options and the list leave to run.
    pub fn select<T>(&self, options: &Options, tests: Vec<T>, name: impl Fn(&T) -> &str) -> Vec<T> {
        let is_wanted = |name: &str| {
            (options.filters.is_empty() || options.filters.iter().any(|filter| name.starts_with(filter)))
                && (!options.failed || self.log(name).exists())
                && !self.is_excluded(name)
        };
        tests.into_iter().filter(|test| is_wanted(name(test))).step_by(options.sample.max(1)).collect()
    }

    fn log(&self, name: &str) -> PathBuf {
        self.logs.join(name.replace('/', "+"))
    }

    /// Counts a result, and reports it if it is not the one that the list expects.
    pub fn record(&self, name: &str, verdict: Verdict) -> Result<()> {
        let (log, is_listed) = (self.log(name), self.listed.contains_key(name));
        let Err(problem) = verdict else {
            self.passed.fetch_add(1, Relaxed);
            if is_listed {
                println!("pass {name}, which is listed as failing");
            }
            return self.forget(name);
        };
        self.failed.fetch_add(1, Relaxed);
        if !is_listed {
            self.surprises.fetch_add(1, Relaxed);
            let gist = problem.lines().filter(|line| !line.is_empty() && !line.starts_with(['#', '=']));
            println!("FAIL {name}: {:.200}", gist.take(2).collect::<Vec<_>>().join(" | "));
        }
        Ok(fs::write(log, problem)?)
    }

    /// Removes the record of an earlier failure.
    pub fn forget(&self, name: &str) -> Result<()> {
        if self.log(name).exists() {
            fs::remove_file(self.log(name))?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.passed.load(Relaxed) + self.failed.load(Relaxed) == 0
    }

    /// Prints the totals, and returns the number of failures that are not listed.
    pub fn close(self) -> usize {
        let (passed, failed) = (self.passed.load(Relaxed), self.failed.load(Relaxed));
        let (total, excluded) = (passed + failed, self.exclusions().count());
        let share = 100.0 * passed as f64 / total.max(1) as f64;
        println!("{}: {passed} of {total} pass ({share:.2}%); {excluded} excluded", self.suite);
        if failed > 0 {
            println!("the output of each failure is in {}", self.logs.display());
        }
        self.surprises.into_inner()
    }
}

fn parse(text: &str) -> Result<BTreeMap<String, Listed>> {
    let entry = |line: &str| match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["exclude", name, _reason] => Ok((name.to_owned(), Listed::Excluded)),
        ["fail", name, _reason] => Ok((name.to_owned(), Listed::Failing)),
        _ => bail!("expected `exclude NAME reason` or `fail NAME reason`, found {line:?}"),
    };
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::{Listed, parse};

    #[test]
    fn every_entry_needs_a_reason() {
        assert!(parse("# heading\nfail a.go too slow\n").unwrap()["a.go"] == Listed::Failing);
        assert!(parse("exclude a.go\n").is_err());
    }
}
