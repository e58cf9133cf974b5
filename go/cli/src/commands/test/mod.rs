//! `gust test`: checks all packages once, then links and runs each test executable.

mod arguments;
mod executable;
mod output;
mod results;
mod schedule;

use std::path::Path;

use gust_base::{FileId, Name};
use gust_load::{Graph, Root};

use self::arguments::Arguments;
pub use self::arguments::{FORWARDED_FLAGS, OWN_FLAGS};
pub use self::results::forget_results;
use super::Invocation;
use super::build::names_directory;
use crate::coverage::Coverage;
use crate::driver::{Build, Driver};
use crate::flags::Flags;
use crate::report::to_stdout;
use crate::{Failure, Result, process};

/// What the tests of one command share.
struct Tester<'a> {
    build: &'a Build<'a>,
    flags: &'a Flags,
    arguments: Arguments,
    coverage: Option<Coverage>,
    scratch: &'a Path,
}

pub fn test(invocation: &Invocation<'_>) -> Result {
    let (toolchain, mut flags) = invocation.defaults()?;
    let arguments = Arguments::parse(invocation, &mut flags)?;
    let mut driver = Driver::new(toolchain, flags)?;
    driver.config.tests = true;
    let flags = &driver.flags;
    let scratch = process::work_directory(&driver.toolchain, flags)?;
    let mut graph = driver.load_leniently(&arguments.patterns)?;
    check_packages(&graph, flags, &arguments)?;
    vet(&driver, &arguments)?;
    let coverage = driver.cover(&mut graph)?;
    driver.on_threads(|| add_main_files(&mut graph, coverage.as_ref()));
    let build = driver.check(graph)?;
    let tester = Tester { build: &build, flags, arguments, coverage, scratch: scratch.path() };
    let have_passed = tester.test_all()?;
    if let (Some(coverage), Some(file), true) =
        (&tester.coverage, flags.text("coverprofile"), tester.runs_tests())
    {
        coverage.write_profile(&Path::new(flags.get("outputdir").unwrap_or_default()).join(file))?;
    }
    build.finish()?;
    if have_passed {
        return Ok(());
    }
    if !flags.is_set("json") && flags.text("fuzz").is_none() && !tester.arguments.patterns.is_empty() {
        to_stdout("FAIL\n");
    }
    Err(Failure::reported())
}

impl Tester<'_> {
    fn runs_tests(&self) -> bool {
        !self.flags.is_set("c") && !self.flags.is_set("n")
    }
}

/// Refuses flags that do not suit the packages.
fn check_packages(graph: &Graph, flags: &Flags, arguments: &Arguments) -> Result {
    let for_one = flags.text("fuzz").map(|_| "fuzz").or(arguments.profile);
    let is_one_file = flags.text("o").is_some_and(|output| output != "/dev/null" && !names_directory(output));
    // The fuzzer writes failing inputs beside the source.
    let is_foreign = |root: &Root| {
        root.package.as_ref().is_ok_and(|&package| {
            graph[package].std
                || graph[package].module.as_ref().is_some_and(|module| !module.version.is_empty())
        }) && !graph.config.dir.starts_with(graph.toolchain.source_root())
    };
    Err(Failure::new(match (&graph.roots[..], for_one) {
        ([], _) => "no packages to test".into(),
        ([_, _, ..], Some(flag)) => format!("cannot use -{flag} flag with multiple packages"),
        ([_, _, ..], None) if is_one_file => {
            "with multiple packages, -o must refer to a directory or /dev/null".into()
        }
        ([root], Some("fuzz")) if is_foreign(root) => {
            "cannot use -fuzz flag on package outside the main module".into()
        }
        _ => return Ok(()),
    }))
}

/// Runs the checks that `-vet` lists.
fn vet(driver: &Driver, arguments: &Arguments) -> Result {
    let Some(checks) = driver.flags.text("vet").filter(|&checks| checks != "off") else { return Ok(()) };
    let mut go = driver.toolchain.go();
    go.arg("vet").args(checks.split(',').filter(|&check| check != "all").map(|check| format!("-{check}")));
    go.args(
        ["tags", "mod", "modfile", "overlay"]
            .iter()
            .filter_map(|name| Some(format!("-{name}={}", driver.flags.text(name)?))),
    );
    let status = go
        .args(&arguments.patterns)
        .status()
        .map_err(|error| Failure::io("run", "go vet".as_ref(), &error))?;
    if status.success() { Ok(()) } else { Err(Failure::reported()) }
}

/// Gives each test's main package its source. A test function with a wrong signature fails its root.
fn add_main_files(graph: &mut Graph, coverage: Option<&Coverage>) {
    use rayon::prelude::*;
    let source = |root: &Root| {
        let tests = root.tests.as_ref()?;
        let report = coverage.map(|coverage| coverage.report_of(root.import_path, tests.has_files));
        Some(gust_test::main_source(graph, tests, report.as_ref()))
    };
    let sources: Vec<_> = graph.roots.par_iter().map(source).collect();
    for (root, source) in graph.roots.iter_mut().zip(sources) {
        let (Some(tests), Some(source)) = (&root.tests, source) else { continue };
        let source = source.unwrap_or_else(|error| {
            root.package = Err(vec![error.to_string()]);
            "package main\n\nfunc main() {}\n".into()
        });
        graph.packages[tests.main.index()].go_files =
            vec![FileId::add(Name::new("_testmain.go"), source.into())];
    }
}
