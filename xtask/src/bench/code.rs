//! How fast generated code runs: benchmarks of the standard library, and Go's compiler as a program.

use std::path::Path;
use std::process::Command;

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
    ("internal/strconv", "Atof64Decimal Atof64RandomBits AppendFloat/Exp FormatInt"),
    ("strconv", "Quote UnquoteHard"),
    ("go/parser", "Parse ParseOnly"),
    ("image/png", "DecodeRGB EncodeNRGBA"),
    ("image/jpeg", "DecodeBaseline EncodeYCbCr"),
    ("math/big", "Hilbert Binomial Fibo ScanPi"),
    ("net/http", "ReadRequestChrome ReadCookies HeaderWriteSubset ServerFakeConnWithKeepAlive"),
];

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
            table.row(&format!("{package} {name}"), |contender| {
                benchmark(contender, &sources.join(package), name)
            })?;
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

/// The nanoseconds that one iteration takes.
fn benchmark(contender: &Contender, directory: &Path, name: &str) -> Result<f64> {
    let pattern = format!("-test.bench=^Benchmark{}$", name.replace('/', "$/^"));
    let mut command = Command::new(contender.path("test"));
    command.args(["-test.run=^$", "-test.cpu=1", "-test.benchtime=200ms", &pattern]).current_dir(directory);
    let output = Usage::of(&mut command)?.output;
    let figure = output.split_once(" ns/op").and_then(|(before, _)| before.split_whitespace().next_back());
    Ok(figure.with_context(|| format!("{name} did not run:\n{output}"))?.parse()?)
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
    table.row(&format!("cmd/compile on {COMPILED_PACKAGE}"), |contender| {
        let mut command = Command::new(contender.path("compile"));
        command.args(["-std", "-p", COMPILED_PACKAGE, "-importcfg"]).arg(contender.path("importcfg"));
        command.arg("-o").arg(contender.path("package.a")).args(files.split_whitespace());
        Ok(Usage::of(command.current_dir(sources.join(COMPILED_PACKAGE)))?.cpu * 1e9)
    })
}

struct Table<'a> {
    options: &'a Options,
    contenders: &'a [Contender],
    rows: usize,
    ratios: Vec<f64>,
}

impl Table<'_> {
    /// The contenders take turns, so that a busy spell of the machine slows both.
    fn row(&mut self, name: &str, measure: impl Fn(&Contender) -> Result<f64>) -> Result<()> {
        if self.rows == 0 {
            println!("\n| Gust / Go | Time, ns | Ratio |\n|---|---|---|");
        }
        self.rows += 1;
        let mut best = vec![f64::INFINITY; self.contenders.len()];
        for _ in 0..self.options.runs.max(1) {
            for (contender, best) in self.contenders.iter().zip(&mut best) {
                *best = best.min(measure(contender)?);
            }
        }
        let ratio = best.get(1).map(|go| best[0] / go);
        self.ratios.extend(ratio);
        println!("| {name} | {} | {} |", side_by_side(&best, 1), side_by_side(ratio.as_slice(), 2));
        Ok(())
    }
}
