//! The tests that Go's two type checkers share: errors on the marked lines and no others.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use regex_lite::Regex;

use super::Context;
use super::checker::{Checker, Settings};
use super::errors::{language_version, unless_it_panics};
use super::ledger::{Ledger, Verdict};
use super::recipe::{Source, files_in, source};

pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    let root = context.goroot.join("src/internal/types/testdata");
    let mut tests: Vec<(String, PathBuf)> = Vec::new();
    for directory in files_in(&root)? {
        for path in files_in(&directory)? {
            tests.push((path.strip_prefix(&root)?.to_string_lossy().into(), path));
        }
    }
    let mut checker = Checker::new(&["std"])?;
    for (name, path) in ledger.select(&context.options, tests, |(name, _)| name) {
        let paths = if path.is_dir() { files_in(&path)? } else { vec![path] };
        let files = paths.iter().map(|path| source(path)).collect::<Result<_>>()?;
        ledger.record(&name, unless_it_panics(|| run_test(&mut checker, files))?)?;
    }
    Ok(())
}

fn run_test(checker: &mut Checker, files: Vec<Source>) -> Result<Verdict> {
    let flags = files[0].1.lines().next().unwrap_or_default().split(' ');
    let settings = Settings {
        go_minor_version: language_version(flags),
        checks_broken_files: true,
        ..Settings::default()
    };
    let expected: BTreeSet<_> = files.iter().flat_map(marked_lines).collect();
    let files = files.into_iter().map(|(name, text)| (name, without_assertions(&text))).collect();
    let (_, errors) = checker.check_apart("p", files, &settings)?;
    let (mut found, mut problems) = (BTreeSet::new(), String::new());
    for (error, position) in errors.iter().filter_map(|error| Some((error, error.position?))) {
        let place = (position.path.to_string(), position.line);
        if !expected.contains(&place) {
            problems += &format!("{error}\n");
        }
        found.insert(place);
    }
    problems
        .extend(expected.difference(&found).map(|(name, line)| format!("{name}:{line}: missing error\n")));
    Ok(if problems.is_empty() { Ok(()) } else { Err(problems) })
}

/// The lines of the tokens that `ERROR` comments follow.
fn marked_lines((name, text): &Source) -> Vec<(String, u32)> {
    let token = Regex::new(r#"//.*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`|\S"#)
        .expect("the pattern is valid");
    let (mut marked, mut last_token) = (Vec::new(), 0);
    for found in token.find_iter(text) {
        match found.as_str().strip_prefix("//").or_else(|| found.as_str().strip_prefix("/*")) {
            Some(comment) if comment.starts_with(" ERROR ") || comment.starts_with(" ERRORx ") => {
                marked.push((name.clone(), text[..last_token].matches('\n').count() as u32 + 1));
            }
            Some(_) => {}
            None => last_token = found.start(),
        }
    }
    marked
}

/// Replaces `assert(x)`, which only these tests have, by a constant that has an error unless `x` is true.
fn without_assertions(mut text: &str) -> String {
    let mut result = String::new();
    while let Some((before, rest)) = text.split_once("assert(") {
        let mut depth = 1;
        let closes = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth == 0
        };
        let Some((condition, after)) = rest.split_once(closes) else { break };
        let is_statement = !before.trim_end().ends_with(['=', '(']);
        let assign = if is_statement { "const _ = " } else { "" };
        result += &format!("{before}{assign}len([1]map[bool]int{{{{false: 0, {condition}: 0}}}})");
        text = after;
    }
    result + text
}
