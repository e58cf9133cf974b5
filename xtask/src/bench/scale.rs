//! Checks that ten times the input costs about ten times as much, and that absurd input gets an answer.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use super::contender::{Contender, Usage};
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

/// The paths and texts of a module's files.
type Files = Vec<(String, String)>;
/// A name, a size, and what makes a program of a size.
type Shape = (&'static str, usize, fn(usize) -> Files);

const GROWING: [Shape; 12] = [
    ("function", 5000, |n| {
        let step = |i| format!("v{i} := f(x)\nif v{i} > {i} {{ x += v{i} }} else {{ p = &x }}\n");
        program("", &format!("x := 1\nvar p *int\n{}println(x, p)", each(n, step)))
    }),
    ("switch", 5000, |n| {
        program("", &format!("switch f(1) {{\n{}}}", each(n, |i| format!("case {}: f({i})\n", i * 7))))
    }),
    ("map", 5000, |n| {
        program(
            &format!("var m = map[string]int{{\n{}}}", each(n, |i| format!("\"k{i}\": f({i}),\n"))),
            "println(len(m))",
        )
    }),
    ("slice", 5000, |n| {
        let elements = each(n, |i| format!("{{f({i}), \"s{i}\"}},\n"));
        program("type T struct{ n int; s string }\nvar kept []*T", &format!("kept = []*T{{\n{elements}}}"))
    }),
    ("variables", 5000, |n| {
        program(&(each(n, |i| format!("var v{} = f(v{i})\n", i + 1)) + "var v0 = 1"), "println(v0)")
    }),
    ("types", 2000, |n| {
        let declare = |i| {
            format!(
                "type T{i} struct{{ a, b string; next *T{} }}\nfunc (T{i}) M() int {{ return {i} }}\n",
                i / 2
            )
        };
        let all = format!("var all = []interface{{ M() int }}{{\n{}}}", each(n, |i| format!("T{i}{{}},\n")));
        program(&(each(n, declare) + &all), "for _, v := range all { println(v.M()) }")
    }),
    ("wide", 300, |n| {
        let mut files = program("", &each(n, |i| format!("p{i}.F()\n")));
        files[0].1 =
            files[0].1.replacen('\n', &format!("\n{}", each(n, |i| format!("import \"scale/p{i}\"\n"))), 1);
        files.extend(
            (0..n).map(|i| (format!("p{i}/p.go"), format!("package p{i}\nfunc F() {{ println({i}) }}\n"))),
        );
        files
    }),
    ("chain", 300, |n| {
        let link = |i| {
            format!("package p\nimport next \"scale/p{}\"\nfunc F() int {{ return next.F() + {i} }}\n", i + 1)
        };
        let main = "package main\nimport p \"scale/p0\"\nfunc main() { println(p.F()) }\n";
        let ends = [
            ("main.go".into(), main.into()),
            (format!("p{n}/p.go"), "package p\nfunc F() int { return 0 }\n".into()),
        ];
        (0..n).map(|i| (format!("p{i}/p.go"), link(i))).chain(ends).collect()
    }),
    ("instances", 1000, |n| {
        let generic = "type L[T any] struct{ items []T }\nfunc (l *L[T]) Add(v T) *L[T] { l.items = append(l.items, v); return l }\n";
        program(
            &format!("{generic}var kept any\n{}", each(n, |i| format!("type T{i} int\n"))),
            &each(n, |i| format!("kept = new(L[T{i}]).Add(1)\n")),
        )
    }),
    ("nested", 50, |n| {
        let level = |i| format!("func g{i}[T any]() {{ kept = B[T]{{}}; g{}[B[T]]() }}\n", i + 1);
        program(
            &format!(
                "type B[T any] struct{{ v *T }}\nvar kept any\n{}func g{n}[T any]() {{}}",
                each(n, level)
            ),
            "g0[int]()",
        )
    }),
    ("concatenation", 10_000, |n| {
        program("var s = \"s\"", &format!("println(s{})", each(n, |i| format!(" +\n\"{i}\" + s"))))
    }),
    ("embed", 20_000_000, |n| {
        let main = "package main\nimport _ \"embed\"\n//go:embed data\nvar data string\nfunc main() { println(len(data)) }\n";
        vec![("main.go".into(), main.into()), ("data".into(), "0123456789".repeat(n / 10))]
    }),
];

const ABSURD: [Shape; 8] = [
    ("deep/parentheses", 100_000, |n| program("", &format!("println({}1{})", "(".repeat(n), ")".repeat(n)))),
    ("deep/blocks", 100_000, |n| program("", &("{".repeat(n) + &"}".repeat(n)))),
    ("deep/type", 100_000, |n| program(&format!("var v any = {}int{{}}", "[]".repeat(n)), "println(v)")),
    ("deep/declarations", 100_000, |n| {
        program(
            &(each(n, |i| format!("type T{i} struct{{ T T{} }}\n", i + 1)) + &format!("type T{n} *int")),
            "println(any(&T0{}))",
        )
    }),
    ("absurd/constant", 64, |n| {
        program(&(each(n, |i| format!("const c{} = c{i} * c{i}\n", i + 1)) + "const c0 = 1e9"), "")
    }),
    ("absurd/string", 64, |n| {
        program(
            &(each(n, |i| format!("const c{} = c{i} + c{i}\n", i + 1)) + "const c0 = \"c\""),
            "println(c64)",
        )
    }),
    ("absurd/array", 1 << 45, |n| program(&format!("var a [{n}]*int"), "println(&a)")),
    ("absurd/generics", 0, |_| program("func g[T any]() { g[[]T]() }", "g[int]()")),
];

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// A command with these declarations, this body of `main`, and a function `f` that is not inlined.
fn program(declarations: &str, body: &str) -> Files {
    let f = "//go:noinline\nfunc f(n int) int { return n }";
    vec![("main.go".into(), format!("package main\n{f}\n{declarations}\nfunc main() {{\n{body}\n}}\n"))]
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
    for (name, size, generate) in GROWING.into_iter().filter(wants) {
        let [small, large] = [build(&gust, generate(size))?, build(&gust, generate(10 * size))?];
        let (time, memory) = (large.cpu / small.cpu, large.memory / small.memory);
        print!("| {name} | {size} | {:.2} | {:.2} | {time:.1}x ", small.cpu, large.cpu);
        println!("| {:.0} | {:.0} | {memory:.1}x |{}", small.memory, large.memory, last_line(&large));
        misses.extend((!large.succeeded || time.max(memory) > MAX_GROWTH).then_some(name));
    }
    println!("\n| Input | Wall, s | Answer |\n|---|---|---|");
    for (name, size, generate) in ABSURD.into_iter().filter(wants) {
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
    limited.args(["--cpu=60", "--data=12000000000"]).arg(command.get_program()).args(command.get_args());
    limited.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    limited
}
