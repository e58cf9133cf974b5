//! Compares Gust with Go, and with itself unoptimized, on seeded random programs.
//!
//! A program prints a running checksum of what it computes. Each is a package, and one executable holds
//! a batch of them.

mod expressions;
mod generator;
mod statements;
mod types;

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use crate::{process, toolchain};

const BATCH_SIZE: usize = 50;
const LIMIT: Duration = Duration::from_secs(600);

/// Which programs to try.
#[derive(clap::Args)]
pub struct Options {
    /// The seed of the first program.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs.
    #[arg(long, default_value_t = 5000)]
    count: u64,
    /// The executable to test, in place of a fresh release build.
    #[arg(long)]
    gust: Option<PathBuf>,
}

/// Runs the programs. The module of a batch in which any differs is kept under `target/random`.
pub fn run(options: &Options) -> Result<()> {
    let gust = toolchain::gust(options.gust.as_deref())?;
    let end = options.seed + options.count;
    let mut differences = 0;
    for first in (options.seed..end).step_by(BATCH_SIZE) {
        let seeds = first..end.min(first + BATCH_SIZE as u64);
        let module = toolchain::target_directory()?.join(format!("random/{first}"));
        write_module(&module, seeds.clone())?;
        // Without its optimizer Go is quicker, and the better witness of what a program means.
        let expected =
            outputs(Path::new("go"), "-N -l", &module, seeds.clone())?.map_err(|errors| anyhow!(errors))?;
        let before = differences;
        for flags in ["", "-N -l"] {
            let problems = match outputs(&gust, flags, &module, seeds.clone())? {
                Ok(actual) => {
                    seeds.clone().zip(expected.iter().zip(&actual)).filter_map(difference).collect()
                }
                Err(errors) => vec![errors],
            };
            differences += problems.len();
            problems
                .iter()
                .for_each(|problem| println!("{} with flags {flags:?}: {problem}", module.display()));
        }
        if differences == before {
            fs::remove_dir_all(module)?;
        }
    }
    ensure!(differences == 0, "{differences} differences");
    println!("{} programs agree", options.count);
    Ok(())
}

fn difference((seed, (expected, actual)): (u64, (&String, &String))) -> Option<String> {
    let (expected, actual) =
        expected.lines().zip(actual.lines().chain([""])).find(|(one, other)| one != other)?;
    Some(format!("seed {seed} prints {actual:?} in place of {expected:?}"))
}

fn write_module(module: &Path, seeds: Range<u64>) -> Result<()> {
    let mut main = String::from("package main\n\nimport \"syscall\"\n");
    for seed in seeds.clone() {
        let package = module.join(format!("p{seed}"));
        fs::create_dir_all(&package)?;
        fs::write(package.join("program.go"), generator::program(seed))?;
        fs::write(package.join("support.go"), include_str!("support.go"))?;
        main += &format!("import p{seed} \"random/p{seed}\"\n");
    }
    main += "\nfunc main() {\nswitch seed, _ := syscall.Getenv(\"SEED\"); seed {\n";
    main.extend(seeds.map(|seed| format!("case \"{seed}\": p{seed}.Run()\n")));
    fs::write(module.join("main.go"), main + "}\n}\n")?;
    Ok(fs::write(module.join("go.mod"), "module random\n\ngo 1.26\n")?)
}

/// What each program prints, or why they cannot be built.
fn outputs(
    compiler: &Path,
    flags: &str,
    module: &Path,
    seeds: Range<u64>,
) -> Result<Result<Vec<String>, String>> {
    let mut build = Command::new(compiler);
    build.args([
        "build",
        "-ldflags=-w",
        "-o",
        "program",
        &format!("-gcflags=random/...=-dwarf=false {flags}"),
    ]);
    if let Err(errors) =
        process::run(build.current_dir(module).env("GUSTCACHE", toolchain::cache()?), LIMIT)?.into_result()
    {
        return Ok(Err(errors));
    }
    let output = |seed: u64| {
        let mut command = Command::new(module.join("program"));
        command.env("SEED", seed.to_string()).env("GODEBUG", "clobberfree=1");
        Ok(process::run(&mut command, LIMIT / 30)?.into_result().unwrap_or_else(|failure| failure))
    };
    seeds.map(output).collect::<Result<_>>().map(Ok)
}
