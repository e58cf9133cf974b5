//! Checks that ten times the input costs about ten times as much, and that absurd input gets an answer.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::contender::{Contender, Usage};
use super::shapes::{ABSURD, Files, GROWING, Shape, program};
use crate::toolchain;

/// The most that ten times the input may cost.
const MAX_GROWTH: f64 = 12.0;
/// The longest that absurd input may take, in seconds.
const MAX_ANSWER_TIME: f64 = 10.0;

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// The rows whose names start with one of these; by default, all.
    rows: Vec<String>,
    /// The executable to measure, in place of a fresh release build.
    #[arg(long)]
    gust: Option<PathBuf>,
}

/// Prints the tables, and fails if a row is past its limit.
pub fn run(options: &Options) -> Result<()> {
    let gust = Contender::new(toolchain::gust(options.gust.as_deref())?, true)?;
    let wants = |shape: &Shape| {
        options.rows.is_empty() || options.rows.iter().any(|start| shape.0.starts_with(start))
    };
    // The runtime is compiled first, so that its cost does not hide the growth.
    build(&gust, program("", ""))?;
    let mut misses = Vec::new();
    println!(
        "| Input | Size | CPU, s | At ten times | Growth | Memory, MB | At ten times | Growth |\n{}|",
        "|---".repeat(8)
    );
    for (name, size, generate) in GROWING.iter().copied().filter(wants) {
        let [small, large] = [build(&gust, generate(size))?, build(&gust, generate(10 * size))?];
        let (time, memory) = (large.cpu / small.cpu, large.memory / small.memory);
        print!("| {name} | {size} | {:.2} | {:.2} | {time:.1}x ", small.cpu, large.cpu);
        println!("| {:.0} | {:.0} | {memory:.1}x |{}", small.memory, large.memory, last_line(&large));
        misses.extend((!large.succeeded || time.max(memory) > MAX_GROWTH).then_some(name));
    }
    println!("\n| Input | Wall, s | Answer |\n|---|---|---|");
    for (name, size, generate) in ABSURD.iter().copied().filter(wants) {
        let usage = build(&gust, generate(size))?;
        println!(
            "| {name} | {:.2} | {} |",
            usage.wall,
            if usage.succeeded { "builds" } else { last_line(&usage) }
        );
        let is_answered =
            usage.succeeded || usage.output.contains("main.go:") && !usage.output.contains("internal");
        misses.extend((!is_answered || usage.wall > MAX_ANSWER_TIME).then_some(name));
    }
    ensure!(misses.is_empty(), "past the limits: {}", misses.join(", "));
    Ok(())
}

fn last_line(usage: &Usage) -> &str {
    let line = usage.output.lines().rfind(|line| !line.starts_with('\t')).unwrap_or_default();
    &line[..line.floor_char_boundary(120)]
}

fn build(gust: &Contender, files: Files) -> Result<Usage> {
    let module = tempfile::tempdir()?;
    fs::write(module.path().join("go.mod"), "module scale\n\ngo 1.26\n")?;
    for (name, text) in files {
        let path = module.path().join(name);
        fs::create_dir_all(path.with_file_name(""))?;
        fs::write(path, text)?;
    }
    Usage::observe(&mut limited(&gust.build(module.path(), ".", "program", &[])))
}

/// The same command, stopped if it runs away with time or memory.
fn limited(command: &Command) -> Command {
    let mut limited = Command::new("prlimit");
    limited.args(["--cpu=60", "--data=4000000000"]).arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    limited
}
