//! The results of tests that passed, kept so that they need not run again.

use std::path::Path;
use std::time::SystemTime;

use gust_cache::{Key, KeyHasher, Store};
use gust_load::Package;
use gust_test::{Record, Run};

use super::Tester;

/// A run, and the lines of its coverage profile.
pub(super) struct Outcome {
    pub run: Run,
    pub profile: String,
}

/// Where the results of one package are kept.
pub(super) struct Results<'a> {
    store: &'a Store,
    record: Record<'a>,
    /// Covers all but the executable.
    setting: Key,
}

/// The entry that is part of every result's key.
fn generation_key() -> Key {
    KeyHasher::new("test result generation").finish()
}

pub fn forget_results(store: &Store) {
    store.put(generation_key(), format!("{:?}", SystemTime::now()).as_bytes());
}

impl<'a> Results<'a> {
    /// `None` if the flags or the package rule caching out.
    pub fn of(tester: &'a Tester<'a>, package: &'a Package) -> Option<Self> {
        let Tester { build, flags, arguments, coverage, .. } = tester;
        let is_cacheable = arguments.is_cacheable && tester.runs_tests() && !flags.is_set("a");
        let store = build.driver.config.store.as_ref().filter(|_| is_cacheable)?;
        let goroot = package.std.then_some(&build.graph.toolchain.goroot);
        let root = package.module.as_ref().map(|module| &module.dir).or(goroot)?;
        let mut hasher = KeyHasher::new("test setting");
        hasher.add(store.get(generation_key()).unwrap_or_default()).add_debug(&package.dir);
        hasher.add_debug(coverage.as_ref().map(|coverage| coverage.key()));
        for argument in arguments.for_executable.iter().filter(|text| !text.starts_with("-test.timeout=")) {
            hasher.add(argument);
        }
        Some(Self { store, record: Record { dir: &package.dir, root }, setting: hasher.finish() })
    }

    fn key(&self, executable: Key) -> Key {
        KeyHasher::new("test result").add(self.setting).add(executable).finish()
    }

    /// The result of the executable with this key, if it still stands.
    pub fn get(&self, executable: Key) -> Option<Outcome> {
        let bytes = self.store.get(self.key(executable))?;
        let (profile, record) = bytes.split_at(bytes.iter().position(|&byte| byte == 0)?);
        Some(Outcome {
            run: self.record.decode(&record[1..])?,
            profile: String::from_utf8(profile.into()).ok()?,
        })
    }

    /// Makes the result of the executable `known` also that of `other`.
    pub fn copy(&self, known: Key, other: Key) {
        self.store.get(self.key(known)).into_iter().for_each(|bytes| self.store.put(self.key(other), bytes));
    }

    /// Keeps a pass. `log` is the file in which the test has noted what it read.
    pub fn put(&self, executable: Key, outcome: &Outcome, log: &Path) {
        let log = std::fs::read_to_string(log).ok().filter(|_| outcome.run.passed());
        if let Some(record) = log.and_then(|log| self.record.encode(&outcome.run, &log)) {
            self.store.put(self.key(executable), &[outcome.profile.as_bytes(), b"\0", &record].concat());
        }
    }
}
