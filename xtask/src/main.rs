//! Conformance runs and benchmarks.

mod conformance;

use clap::Parser;

/// The project's chores. Run them as `cargo xtask COMMAND`.
#[derive(Parser)]
enum Task {
    /// Runs Go's own test suites against Gust.
    Conformance(conformance::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Conformance(options) => conformance::run(options),
    }
}
