//! How long builds take: from an empty cache, after an edit, and with nothing to do.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::contender::{Contender, Usage};
use super::{Options, side_by_side};
use crate::{process, toolchain};

/// The name of a row, the module under `bench/` in which it is built, and the package.
const PROGRAMS: [(&str, &str, &str); 10] = [
    ("cold/hello", "hello", "."),
    ("cold/server", "server", "."),
    ("cold/gofmt", "hello", "cmd/gofmt"),
    ("cold/compile", "hello", "cmd/compile"),
    ("cold/client-go", "client-go", "."),
    ("cold/go", "hello", "cmd/go"),
    ("large/kubectl", "kubernetes", "k8s.io/kubernetes/cmd/kubectl"),
    ("large/kube-scheduler", "kubernetes", "k8s.io/kubernetes/cmd/kube-scheduler"),
    ("large/istioctl", "istio", "istio.io/istio/istioctl/cmd/istioctl"),
    ("large/minio", "minio", "github.com/minio/minio"),
];

/// The name of a row, and a command that writes no executable of its own.
const COMMANDS: [(&str, &str, &[&str]); 2] = [
    ("cold/tests", "test", &["-run=^$", "-vet=off", "net/...", "encoding/..."]),
    ("cold/std", "build", &["std"]),
];

/// A change to a source file, made through an overlay.
struct Edit {
    file: &'static str,
    /// The text that the addition follows.
    anchor: &'static str,
    /// `#` stands for a number that differs each time.
    addition: &'static str,
}

/// The rows whose module has a main package over the same code. `go` refuses to overlay a downloaded one.
const HAS_EDITABLE_MAIN: [&str; 6] =
    ["cold/hello", "cold/server", "cold/client-go", "large/kubectl", "large/istioctl", "large/minio"];

const MAIN_EDIT: Edit =
    Edit { file: "main.go", anchor: "func main() {", addition: "if recover() == # { return }" };

/// Changes to `cmd/go` and its imports, under GOROOT/src.
const EDITS: [(&str, Edit); 3] = [
    (
        "edit/main",
        Edit {
            file: "cmd/go/main.go",
            anchor: "func main() {",
            addition: "if len(os.Args) == 1000+# { return }",
        },
    ),
    (
        "edit/deep",
        Edit {
            file: "strings/strings.go",
            anchor: "func Fields(s string) []string {",
            addition: "if len(s) == 1<<40+# { return nil }",
        },
    ),
    (
        "edit/export",
        Edit {
            file: "strings/strings.go",
            anchor: "const maxInt = int(^uint(0) >> 1)",
            addition: "; func Added#() int { return # }",
        },
    ),
];

pub(super) fn run(options: &Options, contenders: &[Contender]) -> Result<()> {
    let mut table = Table { options, contenders, has_heading: false };
    let mut sizes = Vec::new();
    for (row, name, package) in PROGRAMS.into_iter().filter(|program| options.wants(program.0)) {
        let directory = module(name);
        process::stdout(
            Command::new("go")
                .args(["list", "-deps", package])
                .env("CGO_ENABLED", "0")
                .current_dir(&directory),
        )?;
        table.row(row, |contender, _| {
            contender.reset()?;
            Ok(contender.build(&directory, package, "program", &[]))
        })?;
        let caches = each(contenders, |contender| contender.megabytes("cache"))?;
        let stripped = each(contenders, |contender| {
            Usage::of(&mut contender.build(&directory, package, "stripped", &["-ldflags=-s -w"]))?;
            contender.megabytes("stripped")
        })?;
        sizes.push(format!("| {row} | {} | {} |", side_by_side(&stripped, 2), side_by_side(&caches, 0)));
        if HAS_EDITABLE_MAIN.contains(&row) {
            MAIN_EDIT.measure(&mut table, &format!("{row}, edited"), &directory, &directory, ".")?;
        }
    }
    rebuilds(&mut table)?;
    for (row, verb, args) in COMMANDS {
        table.row(row, |contender, _| {
            contender.reset()?;
            let mut command = contender.command(verb, &module("hello"));
            command.args(args);
            Ok(command)
        })?;
    }
    if !sizes.is_empty() {
        println!(
            "\n| Gust / Go | Executable with `-s -w`, MB | Cache, MB |\n|---|---|---|\n{}",
            sizes.join("\n")
        );
    }
    Ok(())
}

fn rebuilds(table: &mut Table) -> Result<()> {
    let directory = module("hello");
    let build =
        |contender: &Contender, flags: &[&str]| contender.build(&directory, "cmd/go", "program", flags);
    table.row("warm/build", |contender, _| primed(build(contender, &[])))?;
    table.row("warm/run", |contender, _| {
        let mut command = contender.command("run", &directory);
        command.arg(".");
        primed(command)
    })?;
    let sources = toolchain::goroot()?.join("src");
    for (row, edit) in &EDITS {
        edit.measure(table, row, &sources, &directory, "cmd/go")?;
    }
    Ok(())
}

/// Runs `command` once, so that its next run finds everything built.
fn primed(mut command: Command) -> Result<Command> {
    Usage::of(&mut command)?;
    Ok(command)
}

fn module(name: &str) -> PathBuf {
    toolchain::repository().join("bench").join(name)
}

fn each<T>(contenders: &[Contender], measure: impl Fn(&Contender) -> Result<T>) -> Result<Vec<T>> {
    contenders.iter().map(measure).collect()
}

impl Edit {
    /// Times the rebuild of `package` in the module `directory`, after editing the file under `sources`.
    fn measure(
        &self,
        table: &mut Table,
        row: &str,
        sources: &Path,
        directory: &Path,
        package: &str,
    ) -> Result<()> {
        table.row(row, |contender, run| {
            Usage::of(&mut contender.build(directory, package, "program", &[]))?;
            let overlay = format!("-overlay={}", self.write(sources, contender, run)?.display());
            Ok(contender.build(directory, package, "program", &[&overlay]))
        })
    }

    /// Writes the edited file, and returns the overlay that puts it in place. No line moves.
    fn write(&self, sources: &Path, contender: &Contender, number: usize) -> Result<PathBuf> {
        let (original, edited, overlay) =
            (sources.join(self.file), contender.path("edited.go"), contender.path("overlay.json"));
        let text = fs::read_to_string(&original)?;
        ensure!(text.contains(self.anchor), "{} has no {:?}", original.display(), self.anchor);
        let addition = self.addition.replace('#', &number.to_string());
        fs::write(&edited, text.replacen(self.anchor, &format!("{} {addition}", self.anchor), 1))?;
        fs::write(
            &overlay,
            serde_json::json!({ "Replace": { original.display().to_string(): edited } }).to_string(),
        )?;
        Ok(overlay)
    }
}

struct Table<'a> {
    options: &'a Options,
    contenders: &'a [Contender],
    has_heading: bool,
}

impl Table<'_> {
    /// Measures the commands that `prepare` gives for each contender and run, if the row is wanted.
    fn row(&mut self, name: &str, prepare: impl Fn(&Contender, usize) -> Result<Command>) -> Result<()> {
        if !self.options.wants(name) {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_heading, true) {
            println!("| Gust / Go | Wall, s | CPU, s | Peak memory, MB | Speed-up |\n|---|---|---|---|---|");
        }
        let best = each(self.contenders, |contender| {
            let first = Usage::of(&mut prepare(contender, 0)?)?;
            (1..self.options.runs).try_fold(first, |best, run| {
                let usage = Usage::of(&mut prepare(contender, run)?)?;
                Ok(if usage.wall < best.wall { usage } else { best })
            })
        })?;
        let column = |figure: fn(&Usage) -> f64, decimals| {
            side_by_side(&best.iter().map(figure).collect::<Vec<_>>(), decimals)
        };
        let speed_up = best.get(1).map(|go| format!("{:.1}x", go.wall / best[0].wall)).unwrap_or_default();
        let [wall, cpu, memory] =
            [column(|it| it.wall, 3), column(|it| it.cpu, 2), column(|it| it.memory, 0)];
        println!("| {name} | {wall} | {cpu} | {memory} | {speed_up} |");
        Ok(())
    }
}
