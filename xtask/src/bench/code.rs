//! How fast generated code runs: benchmarks of the standard library, and Go's compiler as a program.

use std::path::Path;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result};

use super::contender::{Contender, Usage};
use super::{Options, side_by_side};
use crate::{process, toolchain};

/// Each package, and its benchmarks as `-bench` takes them.
const BENCHMARKS: [(&str, &str); 12] = [
    ("encoding/json", "CodeEncoder CodeMarshal CodeDecoder CodeUnmarshal UnmarshalMap NumberIsValid"),
    (
        "compress/flate",
        "Decode/Digits/Default/1e5 Decode/Newton/Speed/1e5 Encode/Digits/Speed/1e5 Encode/Newton/Default/1e5",
    ),
    ("regexp", "FindSubmatch MatchClass ReplaceAll OnePassShortA Compile/Medium Match/Hard/32K"),
    ("sort", "SortInt1K SortString1K StableInt1K SlicesSortInts SortFuncStructs"),
    (
        "runtime",
        "HashStringSpeed SmallStrMap MapPopulate/1000 ComplexAlgMap MapIter/Key=int64/Elem=int64/len=64",
    ),
    ("internal/strconv", "Atof64Decimal Atof64FloatExp AppendFloat/Exp FormatInt"),
    ("strconv", "Quote UnquoteHard"),
    ("go/parser", "Parse ParseOnly"),
    ("image/png", "DecodeRGB EncodeNRGBA"),
    ("image/jpeg", "DecodeBaseline EncodeYCbCr"),
    ("math/big", "Hilbert Binomial Fibo ScanPi"),
    ("net/http", "ReadRequestChrome ReadCookies HeaderWriteSubset ServerFakeConnWithKeepAlive"),
];

const NANOSECONDS_PER_RUN: f64 = 2e8;
const COMPILER_ROW: &str = "code/cmd/compile";
/// What Go's compiler is timed on.
const COMPILED_PACKAGE: &str = "go/types";

pub(super) fn run(options: &Options, contenders: &[Contender]) -> Result<()> {
    let sources = toolchain::goroot()?.join("src");
    let mut table = Table { options, contenders, rows: 0, ratios: Vec::new() };
    for (package, names) in
        BENCHMARKS.into_iter().filter(|(package, _)| options.wants(&format!("code/{package}")))
    {
        for contender in contenders {
            Usage::of(
                contender
                    .command("test", &sources)
                    .args(["-c", "-vet=off", "-o"])
                    .arg(contender.path("test"))
                    .arg(package),
            )?;
        }
        for name in names.split(' ') {
            benchmark(&mut table, &sources.join(package), name, &format!("{package} {name}"))?;
        }
    }
    if options.wants(COMPILER_ROW) {
        compiler(&mut table, &sources)?;
    }
    if let Some(worst) = table.ratios.iter().copied().reduce(f64::max) {
        let mean =
            (table.ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / table.ratios.len() as f64).exp();
        println!("\nGeometric mean of {}: {mean:.3}. Worst: {worst:.2}.", table.ratios.len());
    }
    Ok(())
}

/// Times a fixed number of iterations, less a run of just one, which has only the set-up.
fn benchmark(table: &mut Table, directory: &Path, name: &str, title: &str) -> Result<()> {
    let command = |contender: &Contender, duration: &str| {
        let mut command = pinned(&contender.path("test"));
        command.args(["-test.run=^$", "-test.cpu=1", "-test.benchtime", duration]).current_dir(directory);
        command.arg(format!("-test.bench=^Benchmark{}$", name.replace('/', "$/^")));
        command
    };
    let output = Usage::of(&mut command(&table.contenders[0], "20ms"))?.output;
    let figure = output.split_once(" ns/op").and_then(|(before, _)| before.split_whitespace().next_back());
    let estimate: f64 = figure.with_context(|| format!("{name} did not run:\n{output}"))?.parse()?;
    let iterations = (NANOSECONDS_PER_RUN / estimate).max(5.0).round();
    let contenders = table.contenders;
    table.row(title, || {
        let set_up = together(contenders, |contender| command(contender, "1x"))?;
        let whole = together(contenders, |contender| command(contender, &format!("{iterations}x")))?;
        Ok(whole.iter().zip(set_up).map(|(whole, set_up)| (whole - set_up) / iterations).collect())
    })
}

fn pinned(program: &Path) -> Command {
    let mut command = Command::new("taskset");
    command.args(["--cpu-list", "0"]).arg(program);
    command
}

/// The nanoseconds of CPU time that each contender takes. They run at once on one processor, so that
/// whatever else slows the machine slows both alike.
fn together(contenders: &[Contender], command: impl Fn(&Contender) -> Command) -> Result<Vec<f64>> {
    let runs: Vec<_> = contenders
        .iter()
        .map(command)
        .map(|mut command| thread::spawn(move || Usage::of(&mut command)))
        .collect();
    runs.into_iter().map(|run| Ok(run.join().expect("measuring does not panic")?.cpu * 1e9)).collect()
}

fn compiler(table: &mut Table, sources: &Path) -> Result<()> {
    let list =
        |args: &[&str]| process::stdout(Command::new("go").arg("list").args(args).arg(COMPILED_PACKAGE));
    let imports =
        list(&["-export", "-deps", "-f", "{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}"])?;
    let files = list(&["-f", r#"{{join .GoFiles " "}}"#])?;
    for contender in table.contenders {
        Usage::of(&mut contender.build(sources, "cmd/compile", "compile", &[]))?;
        std::fs::write(contender.path("importcfg"), &imports)?;
    }
    let command = |contender: &Contender| {
        let mut command = pinned(&contender.path("compile"));
        command.args(["-std", "-p", COMPILED_PACKAGE, "-importcfg"]).arg(contender.path("importcfg"));
        command.arg("-o").arg(contender.path("package.a")).args(files.split_whitespace());
        command.current_dir(sources.join(COMPILED_PACKAGE));
        command
    };
    let contenders = table.contenders;
    table.row(&format!("cmd/compile on {COMPILED_PACKAGE}"), || together(contenders, command))
}

struct Table<'a> {
    options: &'a Options,
    contenders: &'a [Contender],
    rows: usize,
    ratios: Vec<f64>,
}

impl Table<'_> {
    /// Prints the run whose ratio is the median.
    fn row(&mut self, name: &str, measure: impl Fn() -> Result<Vec<f64>>) -> Result<()> {
        if self.rows == 0 {
            println!("\n| Gust / Go | Time, ns | Ratio |\n|---|---|---|");
        }
        self.rows += 1;
        let mut runs = (0..self.options.runs.max(1)).map(|_| measure()).collect::<Result<Vec<_>>>()?;
        let ratio_of = |times: &[f64]| times.get(1).map(|go| times[0] / go);
        let key = |times: &[f64]| ratio_of(times).unwrap_or(times[0]);
        runs.sort_by(|a, b| key(a).total_cmp(&key(b)));
        let times = &runs[runs.len() / 2];
        let ratio = ratio_of(times);
        self.ratios.extend(ratio);
        println!("| {name} | {} | {} |", side_by_side(times, 1), side_by_side(ratio.as_slice(), 2));
        Ok(())
    }
}
