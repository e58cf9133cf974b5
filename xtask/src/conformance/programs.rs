//! The tests of GOROOT/test that must compile, link or run.
//!
//! Most of the cost of a small program is the runtime's, so one `gust build` takes a whole batch of tests.
//! A test that needs flags, or that fails in its batch, is built by itself, and that result counts.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use super::Context;
use super::ledger::{Ledger, Verdict};
use super::recipe::{self, Recipe};
use super::workspace::Workspace;
use crate::process;

const BATCH_SIZE: usize = 100;
const BUILD_LIMIT: Duration = Duration::from_secs(300);
const RUN_LIMIT: Duration = Duration::from_secs(60);

/// How far a test is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    Compile,
    Link,
    Run,
    /// The program prints another, which must run.
    Generate,
}

impl Goal {
    fn of(recipe: &Recipe) -> Option<Self> {
        let is_command =
            || recipe::source(&recipe.path).is_ok_and(|(_, text)| recipe::package_name(&text) == "main");
        Some(match recipe.action.as_str() {
            "compile" | "compiledir" => Self::Compile,
            "build" if !is_command() => Self::Compile,
            "build" | "builddir" => Self::Link,
            "run" | "rundir" | "runindir" | "buildrun" | "buildrundir" => Self::Run,
            "runoutput" => Self::Generate,
            _ => return None,
        })
    }
}

pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    let tests =
        recipe::all(&context.goroot)?.into_iter().filter_map(|recipe| Some((Goal::of(&recipe)?, recipe)));
    let tests = ledger.select(&context.options, tests.collect(), |(_, recipe)| &recipe.name);
    for goal in [Goal::Run, Goal::Link, Goal::Compile, Goal::Generate] {
        let runner = Runner { context, ledger, goal };
        let recipes = tests.iter().filter(|test| test.0 == goal).map(|test| &test.1);
        let (plain, special): (Vec<_>, Vec<_>) = recipes.partition(|recipe| can_share_a_build(recipe));
        plain.chunks(BATCH_SIZE).try_for_each(|batch| runner.together(batch))?;
        special.into_iter().try_for_each(|recipe| runner.alone(recipe))?;
    }
    Ok(())
}

fn can_share_a_build(recipe: &Recipe) -> bool {
    build_flags(recipe).is_empty() && recipe.variables.is_empty() && recipe.action != "runindir"
}

/// The flags that Gust has a counterpart of: those that turn the inliner or the optimizer off, checks, and tags.
fn build_flags(recipe: &Recipe) -> Vec<String> {
    let translate = |flag: &String| match flag.as_str() {
        "-N" | "-l" => Some(format!("-gcflags={flag}")),
        "-race" | "-gcflags=all=-d=checkptr=0" | "-gcflags=-l" | "-gcflags=all=-N -l" => Some(flag.clone()),
        "-d=checkptr" | "-gcflags=-d=checkptr" | "-gcflags=all=-d=checkptr" => {
            Some("-gcflags=all=-d=checkptr".into())
        }
        _ => flag.starts_with("-tags").then(|| flag.clone()),
    };
    recipe.flags.iter().filter_map(translate).collect()
}

#[derive(Clone, Copy)]
struct Runner<'a> {
    context: &'a Context,
    ledger: &'a Ledger,
    goal: Goal,
}

impl Runner<'_> {
    fn together(self, batch: &[&Recipe]) -> Result<()> {
        if batch.len() <= 1 {
            return batch.iter().try_for_each(|recipe| self.alone(recipe));
        }
        let workspace = Workspace::new()?;
        let slot = |index: usize| format!("case{index:03}");
        let mut directories = Vec::new();
        for (index, recipe) in batch.iter().enumerate() {
            directories.extend(workspace.add(recipe, Some(&slot(index)), self.goal != Goal::Compile)?);
        }
        let built = self.build(&workspace, &Recipe::default(), &workspace.outputs(), &directories)?;
        let mut undecided = Vec::new();
        for (index, &recipe) in batch.iter().enumerate() {
            let executable = workspace.outputs().join(slot(index));
            match &built {
                Err(errors) if errors.contains(&slot(index)) => self.alone(recipe)?,
                Err(_) if !executable.exists() => undecided.push(recipe),
                _ => match self.finish(recipe, &executable)? {
                    Ok(()) => self.ledger.record(&recipe.name, Ok(()))?,
                    Err(_) => self.alone(recipe)?,
                },
            }
        }
        // If the errors blame no test, halving the batch finds the one.
        let size = if undecided.len() == batch.len() { batch.len().div_ceil(2) } else { batch.len() };
        undecided.chunks(size).try_for_each(|part| self.together(part))
    }

    fn alone(self, recipe: &Recipe) -> Result<()> {
        self.ledger.record(&recipe.name, self.verdict(recipe)?)
    }

    fn verdict(self, recipe: &Recipe) -> Result<Verdict> {
        let workspace = Workspace::new()?;
        let directories = workspace.add(recipe, None, self.goal != Goal::Compile)?;
        let executable = workspace.outputs().join("test.exe");
        match self.build(&workspace, recipe, &executable, &directories)? {
            Ok(()) => self.finish(recipe, &executable),
            failure => Ok(failure),
        }
    }

    fn build(
        self,
        workspace: &Workspace,
        recipe: &Recipe,
        output: &Path,
        directories: &[String],
    ) -> Result<Verdict> {
        let mut command = self.context.gust("build");
        command.current_dir(workspace.root()).envs(recipe.variables.clone()).args(build_flags(recipe));
        if self.goal == Goal::Compile {
            command.arg("-compile-all");
        } else {
            fs::create_dir_all(workspace.outputs())?;
            command.arg("-ldflags=-w").arg("-o").arg(output);
        }
        Ok(process::run(command.args(directories), BUILD_LIMIT)?.into_result().map(drop))
    }

    /// Does what is left once a test is built.
    fn finish(self, recipe: &Recipe, executable: &Path) -> Result<Verdict> {
        if matches!(self.goal, Goal::Compile | Goal::Link) {
            return Ok(Ok(()));
        }
        let mut command = Command::new(executable);
        command.args(recipe.args.iter().filter(|arg| !arg.ends_with(".go")));
        command.current_dir(self.context.goroot.join("test"));
        command.envs(recipe.variables.clone()).envs(self.context.test_variables());
        // A test that runs `go run` or `go build` gets Gust.
        let tools = tempfile::tempdir()?;
        std::os::unix::fs::symlink(fs::canonicalize(&self.context.gust)?, tools.path().join("go"))?;
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::iter::once(tools.path().into()).chain(std::env::split_paths(&inherited));
        command.env("PATH", std::env::join_paths(path)?).env("GOROOT", &self.context.goroot);
        let output = match process::run(&mut command, RUN_LIMIT)?.into_result() {
            Ok(output) => output,
            Err(failure) => return Ok(Err(failure)),
        };
        if self.goal == Goal::Generate {
            return self.run_generated(recipe, &output);
        }
        let is_expected = output.replace("\r\n", "\n") == recipe.expected_output()?;
        Ok(if is_expected { Ok(()) } else { Err(format!("wrong output:\n{output}")) })
    }

    fn run_generated(self, generator: &Recipe, text: &str) -> Result<Verdict> {
        let directory = tempfile::tempdir()?;
        let path = directory.path().join("generated.go");
        fs::write(&path, text)?;
        fs::write(path.with_extension("out"), generator.expected_output()?)?;
        Self { goal: Goal::Run, ..self }.verdict(&Recipe { path, action: "run".into(), ..Recipe::default() })
    }
}
