//! Tests of what is not plain Go: C, the race detector's runtime, and other people's assembly and linknames.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::Context;
use super::ledger::{Ledger, Verdict};
use crate::{process, toolchain};

const LIMIT: Duration = Duration::from_secs(1800);

const CGO_PACKAGES: [&str; 5] = [
    "cmd/cgo/internal/test",
    "cmd/cgo/internal/testtls",
    "cmd/cgo/internal/testnocgo",
    "os/user",
    "runtime/cgo",
];

/// What `bench/libraries` requires. `jsoniter` is there for `reflect2`, which has no tests of its own.
const LIBRARIES: [&str; 10] = [
    "github.com/cespare/xxhash/v2/...",
    "github.com/goccy/go-json/...",
    "github.com/json-iterator/go/...",
    "github.com/klauspost/compress/...",
    "github.com/klauspost/reedsolomon",
    "github.com/mattn/go-sqlite3",
    "github.com/minio/highwayhash",
    "golang.org/x/crypto/...",
    "golang.org/x/sys/...",
    "google.golang.org/protobuf/...",
];

/// Patterns for the libraries' tests that fail under `go` too.
const SKIPPED: [&str; 4] = [
    // `go-sqlite3` creates a database in its own folder, which the module cache protects.
    "^(TestOpenWithVFS|TestOpenNoCreate)$",
    // `jsoniter` compares itself with `encoding/json`, which has changed since.
    "^Test_string_encode_with_std_without_html_escape$",
    "^Test_symmetric$/stringKeyType",
    r"^Test_marshal$/^\[(53|57)\]",
];

fn test_command(context: &Context, dir: &Path) -> Command {
    let mut command = context.gust("test");
    command
        .args(["-count=1", "-vet=off"])
        .current_dir(dir)
        .env("CGO_ENABLED", "1")
        .envs(context.test_variables());
    command
}

/// Records whether each package's short tests pass.
fn test_packages(context: &Context, ledger: &Ledger, dir: &Path, packages: Vec<&str>) -> Result<()> {
    let packages = ledger.select(&context.options, packages, |package| package);
    if packages.is_empty() {
        return Ok(());
    }
    let flags = ["-short", "-skip", &SKIPPED.join("|")];
    let output = process::run(test_command(context, dir).args(flags).args(&packages), LIMIT)?.output;
    let passed: Vec<_> =
        output.lines().filter_map(|line| line.strip_prefix("ok ")?.split_whitespace().next()).collect();
    let verdict = |package| if passed.contains(&package) { Ok(()) } else { Err(output.clone()) };
    packages.into_iter().try_for_each(|package| ledger.record(package, verdict(package)))
}

pub(super) fn cgo(context: &Context, ledger: &Ledger) -> Result<()> {
    test_packages(context, ledger, &context.goroot.join("src"), CGO_PACKAGES.into())
}

pub(super) fn libraries(context: &Context, ledger: &Ledger) -> Result<()> {
    let dir = toolchain::repository().join("bench/libraries");
    let template = "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}";
    let listing =
        process::stdout(Command::new("go").args(["list", "-f", template]).args(LIBRARIES).current_dir(&dir))?;
    test_packages(context, ledger, &dir, listing.lines().collect())
}

/// The tests of `runtime/race` say by their names whether the detector must report something.
pub(super) fn race(context: &Context, ledger: &Ledger) -> Result<()> {
    let dir = context.goroot.join("src/runtime/race/testdata");
    let mut files = Vec::new();
    for entry in dir.read_dir()? {
        files.extend(Some(entry?.file_name()).filter(|name| name.to_string_lossy().ends_with("_test.go")));
    }
    files.sort();
    let mut command = test_command(context, &dir);
    // With one thread, the races happen in the same way every time.
    command
        .args(["-race", "-v", "-cpu=1"])
        .args(files)
        .env("GORACE", "suppress_equal_stacks=0 suppress_equal_addresses=0");
    let output = process::run(&mut command, LIMIT)?.output;
    let tests: Vec<_> =
        output.split("=== RUN   Test").skip(1).filter_map(|part| part.split_once('\n')).collect();
    anyhow::ensure!(!tests.is_empty(), "no test of the race detector ran:\n{output}");
    let tests = ledger.select(&context.options, tests, |(name, _)| name);
    let mut ran = tests.into_iter().filter(|(_, log)| !log.contains("--- SKIP"));
    ran.try_for_each(|(name, log)| ledger.record(name, race_verdict(name, log)))
}

fn race_verdict(name: &str, log: &str) -> Verdict {
    match (name.starts_with("No"), log.contains("DATA RACE")) {
        (false, false) => Err(format!("no race was reported\n{log}")),
        (true, true) => Err(log.to_owned()),
        _ => Ok(()),
    }
}
