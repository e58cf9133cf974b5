//! The `errorcheck` tests of GOROOT/test: errors on the marked lines and no others, matching their patterns.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use regex_lite::{Captures, Regex};

use super::Context;
use super::checker::{Checker, Settings};
use super::ledger::{Ledger, Verdict};
use super::recipe::{self, Recipe, Source};
use super::workspace::Workspace;
use crate::process;

const BUILD_LIMIT: Duration = Duration::from_secs(120);

/// An error that a test asks for.
struct Expectation {
    /// `file:line`.
    place: String,
    pattern: String,
}

pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    let mut tests = recipe::all(&context.goroot)?;
    tests.retain(|recipe| recipe.action.starts_with("errorcheck"));
    let mut checker = Checker::new(&["std"])?;
    for recipe in ledger.select(&context.options, tests, |recipe| &recipe.name) {
        ledger.record(&recipe.name, unless_it_panics(|| run_test(context, &mut checker, &recipe))?)?;
    }
    Ok(())
}

/// The verdict of `test`; a panic fails it.
pub(super) fn unless_it_panics(test: impl FnOnce() -> Result<Verdict>) -> Result<Verdict> {
    catch_unwind(AssertUnwindSafe(test)).unwrap_or_else(|_| Ok(Err("the checker panicked".into())))
}

/// The `N` of a flag `-lang=go1.N`.
pub(super) fn language_version<'a>(mut flags: impl Iterator<Item = &'a str>) -> Option<u32> {
    flags.find_map(|flag| flag.strip_prefix("-lang=go1.")?.parse().ok())
}

fn run_test(context: &Context, checker: &mut Checker, recipe: &Recipe) -> Result<Verdict> {
    let as_bytes = |files: Vec<Source>| {
        files.into_iter().map(|(name, text)| (name, text.replace("\"./", "\"test/").into_bytes())).collect()
    };
    let packages: Vec<Vec<(String, Vec<u8>)>> = match recipe.action.as_str() {
        "errorcheckdir" | "errorcheckandrundir" => recipe.packages()?.into_iter().map(as_bytes).collect(),
        "errorcheckoutput" => {
            let mut generator = Command::new("go");
            generator
                .arg("run")
                .arg(Path::new(".").join(&recipe.name))
                .args(&recipe.args)
                .current_dir(context.goroot.join("test"));
            vec![vec![("generated.go".into(), generator.output()?.stdout)]]
        }
        _ => vec![vec![(recipe.path.to_string_lossy().into(), std::fs::read(&recipe.path)?)]],
    };
    let has_flag = |flag: &str| recipe.flags.iter().any(|given| given == flag);
    let settings = Settings {
        syntax: gust_syntax::Options {
            std: has_flag("-std") || has_flag("-+"),
            runtime: has_flag("-+"),
            ..Default::default()
        },
        go_minor_version: language_version(recipe.flags.iter().map(String::as_str)),
        is_complete: has_flag("-complete"),
        ..Settings::default()
    };
    let expected: Vec<_> = packages.iter().flatten().flat_map(expectations).collect();
    checker.known.retain(|path, _| !path.starts_with("test/"));
    // Only the executable runs cgo, and limits the number of errors.
    let uses_cgo =
        packages.iter().flatten().any(|(_, text)| String::from_utf8_lossy(text).contains("\"runtime/cgo\""));
    if uses_cgo || has_flag("-e=0") {
        return Ok(compare(&expected, errors_of_executable(context, recipe, uses_cgo)?));
    }
    let mut errors = Vec::new();
    for files in packages {
        let stem = files[0].0.trim_end_matches(".go").to_owned();
        let path = format!("test/{stem}");
        errors.extend(checker.check(&path, files, &settings)?.iter().map(ToString::to_string));
    }
    if errors.is_empty() && !expected.is_empty() && recipe.action == "errorcheck" && !has_flag("-0") {
        errors = errors_of_executable(context, recipe, false)?;
    }
    Ok(compare(&expected, errors))
}

/// The errors of a build that generates code for every function.
fn errors_of_executable(context: &Context, recipe: &Recipe, uses_cgo: bool) -> Result<Vec<String>> {
    let workspace = Workspace::new()?;
    let directories = workspace.add(recipe, Some("case"), false)?;
    let mut build = context.gust("build");
    let mut flags = vec!["-e"];
    flags.extend(recipe.flags.iter().map(String::as_str).filter(|flag| matches!(*flag, "-l" | "-N" | "-+")));
    if recipe.flags.iter().any(|flag| flag == "-e=0") {
        flags.remove(0);
    }
    build.env("CGO_ENABLED", if uses_cgo { "1" } else { "0" });
    build
        .args(["-compile-all", &format!("-gcflags={}", flags.join(" "))])
        .args(directories)
        .current_dir(workspace.root());
    let output = process::run(&mut build, BUILD_LIMIT)?.output.replace("\n\t", "\r\t");
    Ok(output
        .split('\n')
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.replace('\r', "\n"))
        .collect())
}

fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The patterns of a file's `// ERROR` comments, in which `LINE+n` stands for a place in the file.
fn expectations((path, bytes): &(String, Vec<u8>)) -> Vec<Expectation> {
    let text = String::from_utf8_lossy(bytes);
    let regex = |pattern| Regex::new(pattern).expect("the pattern is valid");
    let (comment, quoted, relative) =
        (regex("// (?:GC_)?ERROR (.*)"), regex(r#""([^"]*)""#), regex(r"LINE([+-]\d+)?"));
    let mut expected = Vec::new();
    for (line, text) in
        (1_i64..).zip(text.lines()).filter(|(_, text)| text.contains("ERROR") && !text.contains("////"))
    {
        let place = |offset: i64| format!("{}:{}", base_name(path), line + offset);
        let locate = |found: &Captures| {
            place(found.get(1).and_then(|offset| offset.as_str().parse().ok()).unwrap_or(0))
        };
        let Some(comment) = comment.captures(text) else { continue };
        for pattern in quoted.captures_iter(&comment[1]) {
            expected.push(Expectation {
                place: place(0),
                pattern: relative.replace_all(&pattern[1], locate).into(),
            });
        }
    }
    expected
}

fn compare(expected: &[Expectation], errors: Vec<String>) -> Verdict {
    // Go's harness has its compiler leave out directories and columns.
    let position = Regex::new(r"[^\s(]*?([^\s/(]+\.go:\d+)(:\d+)?").expect("the pattern is valid");
    let shorten = |error: &String| {
        (position.replace_all(error, "$1").into_owned(), position.replace_all(error, "$1$2").into_owned())
    };
    let mut errors: Vec<_> = errors.iter().map(shorten).collect();
    let mut problems = String::new();
    for Expectation { place, pattern } in expected {
        // Go takes a brace that starts no repetition literally.
        let regex =
            Regex::new(pattern).or_else(|_| Regex::new(&pattern.replace("\\{", "{").replace('{', "\\{")));
        let regex = regex.map_err(|error| format!("{place}: {error}"))?;
        let count = errors.len();
        errors.retain(|(error, with_columns)| {
            !error
                .strip_prefix(&format!("{place}: "))
                .is_some_and(|text| regex.is_match(text) || regex.is_match(with_columns))
        });
        if errors.len() == count {
            problems += &format!("{place}: missing /{pattern}/\n");
        }
    }
    problems.extend(errors.iter().map(|(error, _)| format!("{error}\n")));
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}
