//! Runs Go's own test suites, read from the installed GOROOT, against a `gust` executable.

mod bootstrap;
mod broken;
mod checker;
mod errors;
mod foreign;
mod ledger;
mod programs;
mod recipe;
mod standard;
mod testdata;
mod workspace;

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::checker::with_large_stacks;
use self::ledger::Ledger;
use crate::toolchain;

/// What to run.
#[derive(Clone, clap::Args)]
pub struct Options {
    /// The suite; all of them if none is named.
    suite: Option<Suite>,
    /// Only the tests, or for `std` the packages, whose names start with one of these.
    filters: Vec<String>,
    /// The executable to test, in place of a fresh release build.
    #[arg(long)]
    gust: Option<PathBuf>,
    /// Only what failed when it last ran.
    #[arg(long)]
    failed: bool,
    /// Only every Nth test.
    #[arg(long, value_name = "N", default_value_t = 1)]
    sample: usize,
    /// Chooses the mutations of `broken`.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Flags for the compiler, such as `all=-d=maymorestack=runtime.mayMoreStackMove`.
    #[arg(long, allow_hyphen_values = true)]
    gcflags: Option<String>,
    /// A variable for the test programs, such as `GOGC=5`.
    #[arg(long, value_name = "NAME=VALUE")]
    env: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// The programs of GOROOT/test that must compile or run.
    Programs,
    /// The type checker on the standard library and Go's commands.
    Accepted,
    /// The programs of GOROOT/test that must be refused.
    Errors,
    /// The tests of Go's own type checkers.
    Types,
    /// Mutations of the programs of GOROOT/test, against Go's compiler.
    Broken,
    /// `gust test -short std`.
    Std,
    /// `cmd/compile`, built by Gust, against the stock one.
    Bootstrap,
    /// Go's tests of cgo.
    Cgo,
    /// Go's tests of the race detector.
    Race,
    /// Libraries that use assembly, linknames or C, from `bench/libraries`.
    Libraries,
}

/// What a suite needs to run its tests.
pub struct Context {
    pub options: Options,
    pub gust: PathBuf,
    pub goroot: PathBuf,
    cache: PathBuf,
}

impl Context {
    /// A command that runs `gust VERB` with the chosen compiler flags.
    pub fn gust(&self, verb: &str) -> Command {
        let mut command = Command::new(&self.gust);
        command.arg(verb).args(self.options.gcflags.iter().map(|flags| format!("-gcflags={flags}")));
        command
            .envs([("GOFLAGS", ""), ("GOWORK", "off"), ("CGO_ENABLED", "0")])
            .env("GUSTCACHE", &self.cache);
        command
    }

    /// The variables that test programs get.
    pub fn test_variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.options.env.iter().filter_map(|setting| setting.split_once('='))
    }
}

/// Runs the suites, and fails if a test does that is not listed as failing.
pub fn run(options: Options) -> Result<()> {
    let suites = options.suite.map_or_else(|| Suite::value_variants().to_vec(), |suite| vec![suite]);
    let (gust, goroot) = (toolchain::gust(options.gust.as_deref())?, toolchain::goroot()?);
    let context = Context { options, gust, goroot, cache: toolchain::cache()? };
    let mut surprises = 0;
    for suite in suites {
        let name = suite.to_possible_value().expect("no suite is hidden");
        let ledger = Ledger::open(name.get_name())?;
        match suite {
            Suite::Programs => programs::run(&context, &ledger)?,
            Suite::Accepted => with_large_stacks(|| checker::run(&context, &ledger))?,
            Suite::Errors => with_large_stacks(|| errors::run(&context, &ledger))?,
            Suite::Broken => with_large_stacks(|| broken::run(&context, &ledger))?,
            Suite::Types => with_large_stacks(|| testdata::run(&context, &ledger))?,
            Suite::Cgo => foreign::cgo(&context, &ledger)?,
            Suite::Race => foreign::race(&context, &ledger)?,
            Suite::Libraries => foreign::libraries(&context, &ledger)?,
            Suite::Std => standard::run(&context, &ledger)?,
            Suite::Bootstrap => bootstrap::run(&context, &ledger)?,
        }
        ensure!(context.options.failed || !ledger.is_empty(), "no test of {} was chosen", name.get_name());
        surprises += ledger.close();
    }
    ensure!(surprises == 0, "{surprises} tests failed that are not listed in xtask/conformance");
    Ok(())
}
