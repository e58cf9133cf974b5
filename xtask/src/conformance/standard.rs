//! `gust test -short std`, counted by top-level test.
//!
//! A test is named `PACKAGE:TEST`. A package that fails outside any test counts as one failure under its
//! own name. When a test takes its process down, the package runs again for the tests that are left.

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;

use super::Context;
use super::ledger::Ledger;
use crate::process;

/// One `gust test` takes this many packages, and so compiles what they share once.
const BATCH_SIZE: usize = 16;
const BATCH_LIMIT: Duration = Duration::from_secs(3600);
/// A package is given up after this many crashes.
const MAX_RERUNS: usize = 10;

/// A line of the output of `-json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: Option<String>,
    test: Option<String>,
    output: Option<String>,
}

/// What is known of a test, or of a package outside its tests.
#[derive(Default)]
struct Progress {
    /// `pass`, `fail` or `skip`, once it has ended.
    end: Option<String>,
    output: String,
}

/// The tests of a package by name, with the package itself under the empty name.
type Tests = BTreeMap<String, Progress>;

pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    let template = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}";
    let listing =
        process::stdout(Command::new("go").env("CGO_ENABLED", "0").args(["list", "-f", template, "std"]))?;
    let options = super::Options { failed: false, ..context.options.clone() };
    let mut packages = ledger.select(&options, listing.lines().collect(), |package| package);
    if context.options.failed {
        let failures = ledger.earlier_failures()?;
        packages.retain(|package| failures.iter().any(|name| name.split(':').next() == Some(package)));
    }
    // `-skip` applies to every package of a command, so one with exclusions has a command of its own.
    let (plain, special): (Vec<_>, Vec<_>) =
        packages.into_iter().partition(|name| excluded_tests(ledger, name).is_empty());
    for batch in plain.chunks(BATCH_SIZE).chain(special.chunks(1)) {
        let skipped = excluded_tests(ledger, batch[0]);
        let mut results = test(context, batch, &skipped)?;
        for &package in batch {
            let tests = results.remove(package).unwrap_or_default();
            settle(context, ledger, package, tests, skipped.clone())?;
        }
    }
    Ok(())
}

fn excluded_tests(ledger: &Ledger, package: &str) -> Vec<String> {
    ledger
        .exclusions()
        .filter_map(|name| Some(name.strip_prefix(package)?.strip_prefix(':')?.to_owned()))
        .collect()
}

/// Records the results of one package, and runs it again while a crash leaves tests undone.
fn settle(
    context: &Context,
    ledger: &Ledger,
    package: &str,
    mut tests: Tests,
    mut done: Vec<String>,
) -> Result<()> {
    for rerun in 0.. {
        let whole = tests.remove("").unwrap_or_default();
        let has_crashed = !whole.output.lines().any(|line| line == "PASS" || line == "FAIL");
        let is_blamed =
            |test: &Progress| test.end.as_deref() == Some("fail") || test.end.is_none() && !is_paused(test);
        let has_culprit = tests.values().any(is_blamed);
        for (name, test) in tests.into_iter().filter(|(_, test)| test.end.is_some() || !is_paused(test)) {
            match test.end.as_deref() {
                Some("skip") => {}
                Some("pass") => ledger.record(&format!("{package}:{name}"), Ok(()))?,
                _ => ledger.record(&format!("{package}:{name}"), Err(test.output))?,
            }
            done.push(name);
        }
        if has_culprit && has_crashed && rerun < MAX_RERUNS {
            tests = test(context, &[package], &done)?.remove(package).unwrap_or_default();
        } else if whole.end.as_deref() == Some("pass") || has_culprit && !has_crashed {
            return ledger.forget(package);
        } else {
            return ledger.record(package, Err(whole.output));
        }
    }
    Ok(())
}

/// Whether a parallel test was still waiting for its turn.
fn is_paused(test: &Progress) -> bool {
    test.output.lines().last().is_some_and(|line| line.starts_with("=== PAUSE"))
}

fn test(context: &Context, packages: &[&str], skipped: &[String]) -> Result<BTreeMap<String, Tests>> {
    let mut command = context.gust("test");
    command.args(["-short", "-json", "-count=1", "-vet=off", "-timeout=5m"]).envs(context.test_variables());
    if !skipped.is_empty() {
        command.arg(format!("-skip=^({})$", skipped.join("|")));
    }
    let finished = process::run(command.args(packages).current_dir(context.goroot.join("src")), BATCH_LIMIT)?;
    let mut results: BTreeMap<String, Tests> = BTreeMap::new();
    let mut build_output = String::new();
    for line in finished.output.lines() {
        match serde_json::from_str(line) {
            Ok(Event { action, package: Some(package), test, output }) => {
                let name = test.unwrap_or_default();
                let top = name.split('/').next().unwrap_or_default();
                let progress = results.entry(package).or_default().entry(top.into()).or_default();
                progress.output.extend(output);
                if top == name && matches!(action.as_str(), "pass" | "fail" | "skip") {
                    progress.end = Some(action);
                }
            }
            Ok(event) => build_output.extend(event.output),
            Err(_) => build_output.extend([line, "\n"]),
        }
    }
    for &package in packages {
        let whole = results.entry(package.into()).or_default().entry(String::new()).or_default();
        whole.output.insert_str(0, &build_output);
    }
    Ok(results)
}
