//! Links and runs the test executable of one package.

use std::path::{Path, PathBuf};
use std::process::Command;

use gust_base::HashMap;
use gust_build::LinkOptions;
use gust_cache::Key;
use gust_load::{Package, PackageIndex, Root, Tests};
use gust_test::Run;

use super::Tester;
use super::output::Sink;
use super::results::{Outcome, Results};
use crate::commands::build::{check_overwrite, executable_name, names_directory};
use crate::coverage::Coverage;
use crate::{Failure, Result, process};

/// One package's executable, which may not have been linked yet.
struct Executable<'a> {
    tester: &'a Tester<'a>,
    package: &'a Package,
    main: PackageIndex,
    options: LinkOptions,
    path: PathBuf,
    /// Whether it outlasts this command.
    is_kept: bool,
    /// A directory for the files of the run.
    work: PathBuf,
}

impl Tester<'_> {
    /// Where to write a package's test executable if it is to outlast this command.
    fn kept_path(&self, package: &Package) -> Option<PathBuf> {
        let path = match self.flags.text("o") {
            Some("/dev/null") => return None,
            Some(dir) if names_directory(dir) => Path::new(dir).join(file_name(package)),
            Some(file) => file.into(),
            None if self.flags.is_set("c") || self.arguments.needs_executable_afterwards() => {
                file_name(package).into()
            }
            None => return None,
        };
        Some(self.build.graph.config.absolute(path))
    }

    /// Refuses to write an executable over another, or over what is none.
    pub(super) fn check_kept_paths(&self, roots: &[&Root]) -> Result {
        let mut writers = HashMap::default();
        for tests in roots.iter().filter_map(|root| root.tests.as_ref()) {
            let package = &self.build.graph[tests.internal];
            let Some(path) = self.kept_path(package) else { continue };
            check_overwrite(&path, true)?;
            if let Some(other) = writers.insert(path, package.import_path) {
                let (name, path) = (file_name(package), package.import_path);
                return Err(Failure::new(format!(
                    "cannot write test binary {name} for multiple packages:\n{other}\n{path}"
                )));
            }
        }
        Ok(())
    }

    /// Tells whether the tests passed.
    pub(super) fn link_and_run(&self, tests: &Tests, position: usize, sink: &mut Sink) -> Result<bool> {
        let executable = Executable::new(self, tests, position)?;
        let outcome = match Results::of(self, executable.package) {
            _ if !self.runs_tests() => executable.link().map(|()| None),
            Some(results) => executable.recall_or_run(&results, sink).map(Some),
            None => executable.link().and_then(|()| executable.run(None, sink)).map(Some),
        };
        // Hundreds of executables would otherwise fill the temporary directory.
        if !self.flags.is_set("work") {
            drop(std::fs::remove_dir_all(&executable.work));
        }
        let Some(Outcome { run, profile }) = outcome? else { return Ok(true) };
        self.coverage.iter().for_each(|coverage| coverage.add_profile(position, profile.clone()));
        Ok(run.passed())
    }
}

impl<'a> Executable<'a> {
    fn new(tester: &'a Tester<'a>, tests: &Tests, position: usize) -> Result<Self> {
        let package = &tester.build.graph[tests.internal];
        let (kept, work) = (tester.kept_path(package), tester.scratch.join(format!("b{:03}", position + 1)));
        let is_kept = kept.is_some();
        let mut options = tester.build.link_options(tests.main)?;
        options.strings.push(("testing.testBinary".into(), "1".into()));
        options.omit_dwarf |= !is_kept;
        std::fs::create_dir(&work).map_err(|error| Failure::io("mkdir", &work, &error))?;
        let path = kept.unwrap_or_else(|| work.join(file_name(package)));
        Ok(Self { tester, package, main: tests.main, options, path, is_kept, work })
    }

    fn link(&self) -> Result {
        self.tester.build.link(self.main, &self.options, &self.path)
    }

    /// A result is found by the sources, which spares the link, or else by the bytes that they lead to.
    fn recall_or_run(&self, results: &Results<'_>, sink: &mut Sink) -> Result<Outcome> {
        let sources = self.tester.build.program_key(self.main, &self.options)?;
        if let Some(outcome) = results.get(sources).filter(|_| !self.is_kept) {
            return Ok(self.replay(outcome, sink));
        }
        self.link()?;
        let bytes =
            Key::of(&std::fs::read(&self.path).map_err(|error| Failure::io("read", &self.path, &error))?);
        let outcome = match results.get(bytes) {
            Some(outcome) => self.replay(outcome, sink),
            None => {
                let log = self.work.join("testlog.txt");
                self.run(Some(&log), sink).inspect(|outcome| results.put(bytes, outcome, &log))?
            }
        };
        results.copy(bytes, sources);
        Ok(outcome)
    }

    fn replay(&self, outcome: Outcome, sink: &mut Sink) -> Outcome {
        let reporting = self.tester.arguments.reporting;
        if reporting.shows_passes {
            sink.write(&outcome.run.output);
        }
        sink.write(outcome.run.conclusion(self.package.import_path.as_str(), "(cached)", reporting));
        outcome
    }

    /// Runs the tests, which note in `log` what they read.
    fn run(&self, log: Option<&Path>, sink: &mut Sink) -> Result<Outcome> {
        let (arguments, counters) = (&self.tester.arguments, self.work.join("gocoverdir"));
        let reporting = arguments.reporting;
        let command = self.command(log, &counters)?;
        let observe = |bytes: &[u8]| sink.write(if reporting.shows_passes { bytes } else { &[] });
        process::outlive_interrupts();
        let run = Run::of(command, arguments.timeout, observe)
            .map_err(|error| Failure::io("run", &self.path, &error))?;
        if !reporting.shows_passes && !run.passed() {
            sink.write(&run.output);
        }
        let time = format!("{:.3}s", run.elapsed.as_secs_f64());
        sink.write(run.conclusion(self.package.import_path.as_str(), &time, reporting));
        Ok(Outcome { run, profile: Coverage::read_profile(&counters) })
    }

    fn command(&self, log: Option<&Path>, counters: &Path) -> Result<Command> {
        let Tester { build, flags, arguments, coverage, scratch } = self.tester;
        let (driver, package) = (build.driver, self.package);
        let mut command = process::command_for(&driver.toolchain, &arguments.wrapper, &self.path);
        command.current_dir(&package.dir).env("PWD", &package.dir);
        command.args(log.map(|log| format!("-test.testlogfile={}", log.display()))).arg("-test.paniconexit0");
        if flags.text("fuzz").is_some() {
            let corpora = driver.config.store.as_ref().map_or(*scratch, |store| store.dir()).join("fuzz");
            command
                .arg(format!("-test.fuzzcachedir={}", corpora.join(package.import_path.as_str()).display()));
        }
        if let Some(coverage) = coverage {
            command.args(coverage.prepare(counters).map_err(|error| Failure::io("mkdir", counters, &error))?);
            command.env("GOCOVERDIR", counters);
        }
        command.args(&arguments.for_executable);
        driver.announce(format_args!("{}", process::spell(&command)));
        Ok(command)
    }
}

fn file_name(package: &Package) -> String {
    let is_listed = package.import_path.as_str() == "command-line-arguments";
    format!("{}.test", if is_listed { package.name.as_str() } else { executable_name(package) })
}
