//! Seeded mutations of valid programs: Gust never panics, and agrees with Go on which ones compile.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use regex_lite::Regex;

use super::Context;
use super::checker::{Checker, Settings, describe};
use super::errors::unless_it_panics;
use super::ledger::{Ledger, Verdict};
use super::recipe::{self, Recipe};
use crate::process;

/// Go's compiler takes far longer than the checker, so it is asked about only the first few.
const COMPARED_MUTANTS: u64 = 4;
const MUTANTS: u64 = 24;
const MAX_SOURCE_BYTES: usize = 8000;
const COMPILE_LIMIT: Duration = Duration::from_secs(30);

const OPERATORS: &str = "+ - * / % & | ^ << >> &^ && || == != < <= = := += <- ! ~ ... . , ;";
const WORDS: &str = "_ nil iota true any int uint8 float64 string error comparable len cap new make append min copy \
                     0 1 -1 1.5 2i 'a' \"s\" 1<<70 []int *int [2]int struct{} func() chan map[int]int interface{} \
                     range break continue goto return go defer var const type";

pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    // Go's compiler needs nothing else for a program that imports at most `unsafe`.
    let is_suitable = |recipe: &Recipe| {
        let stands_alone = |text: &str| !text.replace("import \"unsafe\"", "").contains("import");
        matches!(recipe.action.as_str(), "run" | "compile" | "build")
            && recipe.args.is_empty()
            && recipe.flags.is_empty()
            && recipe::source(&recipe.path)
                .is_ok_and(|(_, text)| text.len() <= MAX_SOURCE_BYTES && stands_alone(&text))
    };
    let tests = recipe::all(&context.goroot)?.into_iter().filter(is_suitable).collect();
    let mut checker = Checker::new(&["unsafe"])?;
    let token = Regex::new(r#"//.*|"(?:[^"\\\n]|\\.)*"|\w+|[-+*/%&|^<>=!:.]+|\S"#)?;
    for recipe in ledger.select(&context.options, tests, |recipe| &recipe.name) {
        let (_, text) = recipe::source(&recipe.path)?;
        let tokens: Vec<_> = token
            .find_iter(&text)
            .filter(|found| !found.as_str().starts_with("//"))
            .map(|found| found.range())
            .collect();
        let mut verdict = Ok(());
        for index in 0..MUTANTS {
            let seed = (text.len() as u64 * MUTANTS + index) ^ context.options.seed << 32;
            let mutant = mutate(&text, &tokens, &mut Rng::with_seed(seed));
            let outcome =
                unless_it_panics(|| try_mutant(context, &mut checker, &mutant, index < COMPARED_MUTANTS))?;
            verdict = verdict.and(outcome.map_err(|problem| format!("{problem}\n{mutant}")));
        }
        ledger.record(&recipe.name, verdict)?;
    }
    Ok(())
}

/// `text` with one token or line replaced, dropped or repeated, or cut short.
fn mutate(text: &str, tokens: &[std::ops::Range<usize>], random: &mut Rng) -> String {
    let pick = |random: &mut Rng, is_wanted: fn(&str) -> bool| {
        let candidates: Vec<_> =
            tokens.iter().skip(2).filter(|range| is_wanted(&text[(*range).clone()])).collect();
        random.choice(candidates).cloned().unwrap_or(0..0)
    };
    let one_of = |random: &mut Rng, list: &'static str| {
        random.choice(list.split_whitespace().collect::<Vec<_>>()).unwrap_or_default()
    };
    let is_word: fn(&str) -> bool = |token| {
        token.starts_with(char::is_alphanumeric)
            && !matches!(token, "func" | "type" | "var" | "if" | "for" | "struct" | "return")
    };
    let (word, any) = (pick(random, is_word), pick(random, |_| true));
    let line = text[..any.start].rfind('\n').unwrap_or(0)
        ..text[any.start..].find('\n').map_or(text.len(), |end| any.start + end);
    let (range, replacement) = match random.u32(..20) {
        0..8 => (word, text[pick(random, is_word)].to_owned()),
        8..12 => (word, one_of(random, WORDS).to_owned()),
        12 => (word.clone(), format!("{}({})", one_of(random, "* & - ^ ! <- len int"), &text[word])),
        13 | 14 => (
            pick(random, |token| OPERATORS.split(' ').any(|op| op == token)),
            one_of(random, OPERATORS).to_owned(),
        ),
        15 => (any, String::new()),
        16 | 17 => (line, String::new()),
        18 => (line.clone(), text[line].repeat(2)),
        _ => (any.start..text.len(), String::new()),
    };
    format!("{}{replacement}{}", &text[..range.start], &text[range.end..])
}

fn try_mutant(context: &Context, checker: &mut Checker, text: &str, asks_go: bool) -> Result<Verdict> {
    let (_, errors) = checker.check_apart("p", vec![("mutant.go".into(), text)], &Settings::default())?;
    if !asks_go {
        return Ok(Ok(()));
    }
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("mutant.go"), text)?;
    let mut compile = Command::new(context.goroot.join("pkg/tool/linux_amd64/compile"));
    compile.args(["-p=p", "-N", "-l", "-dwarf=false", "mutant.go"]).current_dir(directory.path());
    Ok(match process::run(&mut compile, COMPILE_LIMIT)?.into_result() {
        Ok(_) if !errors.is_empty() => Err(format!("only Gust refuses it: {}", describe(&errors))),
        Err(output) if errors.is_empty() && !output.contains("internal compiler error") => {
            Err(format!("only Go refuses it: {output}"))
        }
        _ => Ok(()),
    })
}
