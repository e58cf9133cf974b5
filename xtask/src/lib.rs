//! Conformance runs and benchmarks.

mod bench;
mod conformance;
mod dist;
mod ml;
mod process;
mod projects;
mod random;
mod toolchain;

use std::ffi::OsString;

use clap::Parser;

/// The project's chores. Run them as `cargo xtask COMMAND`.
#[derive(Parser)]
enum Task {
    /// Compares Gust with Go on random programs.
    Random(random::Options),
    /// Measures build speed, sizes and the speed of generated code against Go's.
    Bench(bench::Options),
    /// Measures how the cost of a build grows with its input.
    Scale(bench::scale::Options),
    /// Runs Go's own test suites against Gust.
    Conformance(conformance::Options),
    /// Builds, uses and tests Kubernetes, Istio and MinIO.
    Projects(projects::Options),
    /// Judges gust-ml with the LiteRT interpreter, and measures it beside other converters.
    Ml(ml::Options),
    /// Packs a release archive.
    Dist(dist::Options),
}

/// Does the chore that a command line names. The first word is the name of the program.
pub fn run(words: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> anyhow::Result<()> {
    match Task::parse_from(words) {
        Task::Random(options) => random::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Scale(options) => bench::scale::run(&options),
        Task::Conformance(options) => conformance::run(options),
        Task::Projects(options) => projects::run(&options),
        Task::Ml(options) => ml::run(&options),
        Task::Dist(options) => dist::run(&options),
    }
}
