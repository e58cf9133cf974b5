//! `gust test`: checks all packages once, then links and runs each test executable.

mod arguments;
mod output;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use gust_base::{FileId, HashSet, Name};
use gust_load::{Graph, Package, PackageIndex, Root};
use gust_test::{Events, Record, Run};

use self::arguments::Arguments;
pub use self::arguments::{FORWARDED_FLAGS, OWN_FLAGS};
use self::output::{InOrder, Sink};
use super::Invocation;
use super::build::{check_overwrite, executable_name};
use crate::coverage::Coverage;
use crate::driver::{Build, Driver};
use crate::flags::{Flags, split_words};
use crate::report::to_stdout;
use crate::{Failure, Result, build_flags, process};

/// The directory, within that of a test, for its coverage counters.
const COUNTERS: &str = "gocoverdir";

pub fn test(invocation: &Invocation<'_>) -> Result {
    let (toolchain, mut flags) = invocation.defaults()?;
    let arguments = Arguments::parse(invocation, &mut flags)?;
    let wrapper =
        split_words(flags.get("exec").unwrap_or_default()).map_err(|error| invocation.usage(&error))?;
    let mut driver = Driver::new(toolchain, flags)?;
    driver.config.tests = true;
    let mut graph = driver.load_leniently(&arguments.patterns)?;
    check_package_count(&graph, &driver.flags, &arguments)?;
    vet(&driver, &arguments)?;
    let coverage = driver.cover(&mut graph)?;
    driver.on_threads(|| add_main_files(&mut graph, coverage.as_ref()));
    let build = driver.check(graph)?;
    let scratch = process::scratch_directory(&driver.toolchain)?;
    let tester = Tester {
        build: &build,
        flags: &driver.flags,
        arguments,
        wrapper,
        coverage,
        scratch: scratch.path(),
        failed: false.into(),
    };
    tester.test_all()?;
    if let Some((coverage, file)) =
        tester.coverage.as_ref().zip(driver.flags.text("coverprofile")).filter(|_| !driver.flags.is_set("c"))
    {
        coverage.write_profile(&Path::new(driver.flags.get("outputdir").unwrap_or_default()).join(file))?;
    }
    build.finish()?;
    if !tester.failed.into_inner() {
        return Ok(());
    }
    let has_summary = !driver.flags.is_set("json") && driver.flags.text("fuzz").is_none();
    if has_summary && !tester.arguments.patterns.is_empty() {
        to_stdout("FAIL\n");
    }
    Err(Failure::reported())
}

fn check_package_count(graph: &Graph, flags: &Flags, arguments: &Arguments) -> Result {
    let for_one = flags.text("fuzz").map(|_| "fuzz").or(arguments.profile);
    let is_one_file = flags.text("o").is_some_and(|output| output != "/dev/null" && !is_directory(output));
    Err(Failure::new(match (graph.roots.len(), for_one) {
        (0, _) => "no packages to test".into(),
        (2.., Some(flag)) => format!("cannot use -{flag} flag with multiple packages"),
        (2.., None) if is_one_file => {
            "with multiple packages, -o must refer to a directory or /dev/null".into()
        }
        _ => return Ok(()),
    }))
}

fn is_directory(output: &str) -> bool {
    output.ends_with('/') || Path::new(output).is_dir()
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

struct Tester<'a> {
    build: &'a Build<'a>,
    flags: &'a Flags,
    arguments: Arguments,
    wrapper: Vec<String>,
    coverage: Option<Coverage>,
    scratch: &'a Path,
    failed: AtomicBool,
}

impl Tester<'_> {
    fn test_all(&self) -> Result {
        let roots = self.report_load_errors();
        let culprits = self.report_compile_errors(&roots);
        self.check_kept_names(&roots)?;
        let is_measuring = self.flags.text("bench").or(self.flags.text("fuzz")).is_some();
        let workers = if is_measuring { 1 } else { build_flags::parallelism(self.flags)?.min(roots.len()) };
        let (next, in_order) = (AtomicUsize::new(0), InOrder::default());
        let work = || {
            let position = next.fetch_add(1, Relaxed);
            let should_stop = process::INTERRUPTED.load(Relaxed)
                || self.flags.is_set("failfast") && self.failed.load(Relaxed);
            let root = roots.get(position).filter(|_| !should_stop || position == 0)?;
            let mut sink = self.sink(root, workers == 1);
            let action = self.test(root, position, &culprits[position], &mut sink);
            self.failed.fetch_or(action == "fail", Relaxed);
            in_order.print(position, sink.finish(action, &culprits[position]));
            Some(())
        };
        std::thread::scope(|scope| {
            (0..workers).for_each(|_| drop(scope.spawn(|| while work().is_some() {})))
        });
        self.failed.fetch_or(process::INTERRUPTED.load(Relaxed), Relaxed);
        Ok(())
    }

    fn sink(&self, root: &Root, is_alone: bool) -> Sink {
        match (self.flags.is_set("json"), is_alone) {
            (true, _) => Sink::Json(Events::new(root.import_path.as_str()).into()),
            (false, true) => Sink::Immediate,
            (false, false) => Sink::Held(Vec::new()),
        }
    }

    /// Returns the roots that did load.
    fn report_load_errors(&self) -> Vec<&Root> {
        let roots = &self.build.graph.roots;
        for root in roots {
            let (path, Err(errors)) = (root.import_path.as_str(), &root.package) else { continue };
            let culprit = format!("{path}{}", if root.tests.is_some() { ".test" } else { "" });
            self.build.driver.print_errors(&culprit, &format!("# {path}\n{}\n", errors.join("\n")));
            let mut sink = self.sink(root, true);
            sink.write(format!("FAIL\t{path} [setup failed]\n"));
            sink.finish("fail", &culprit);
            self.failed.store(true, Relaxed);
        }
        roots.iter().filter(|root| root.package.is_ok()).collect()
    }

    /// Returns, for each root, the name of a package that keeps it from building; it is empty if none does.
    fn report_compile_errors(&self, roots: &[&Root]) -> Vec<String> {
        let graph = self.build.graph;
        let mut printed = HashSet::default();
        let culprit = |root: &&Root| {
            let top = root.tests.as_ref().map(|tests| tests.main).or(root.package.clone().ok())?;
            let program = if self.build.is_valid(top) { Vec::new() } else { graph.program(top) };
            let errors: Vec<_> =
                self.build.errors.iter().filter(|(package, _)| program.contains(package)).collect();
            for (package, report) in errors.iter().filter(|(package, _)| printed.insert(*package)) {
                self.build.driver.print_errors(&graph[*package].description(), report);
            }
            errors.first().map(|(package, _)| graph[*package].description())
        };
        roots.iter().map(culprit).map(Option::unwrap_or_default).collect()
    }

    /// Where to write a package's test executable if it is to outlast this command.
    fn kept_path(&self, package: &Package) -> Option<PathBuf> {
        let name = format!("{}.test", test_name(package));
        let path = match self.flags.text("o") {
            Some("/dev/null") => return None,
            Some(dir) if is_directory(dir) => Path::new(dir).join(name),
            Some(file) => file.into(),
            None => (self.flags.is_set("c") || self.arguments.needs_executable_afterwards())
                .then(|| name.into())?,
        };
        Some(self.build.graph.config.absolute(path))
    }

    fn check_kept_names(&self, roots: &[&Root]) -> Result {
        let mut writers = gust_base::HashMap::default();
        for tests in roots.iter().filter_map(|root| root.tests.as_ref()) {
            let package = &self.build.graph[tests.internal];
            let Some(path) = self.kept_path(package) else { continue };
            check_overwrite(&path, true)?;
            if let Some(other) = writers.insert(path, package.import_path) {
                let (name, path) = (test_name(package), package.import_path);
                return Err(Failure::new(format!(
                    "cannot write test binary {name}.test for multiple packages:\n{other}\n{path}"
                )));
            }
        }
        Ok(())
    }

    /// Tests one package, and returns `pass`, `fail` or `skip`.
    fn test(&self, root: &Root, position: usize, culprit: &str, sink: &mut Sink) -> &'static str {
        let path = root.import_path;
        let outcome = match &root.tests {
            _ if !culprit.is_empty() => Err(Failure::reported()),
            Some(tests) if tests.has_files => {
                self.link_and_run(&self.build.graph[tests.internal], tests.main, position, sink)
            }
            // An empty test gives the profile the package's statements.
            Some(tests)
                if !self.flags.is_set("c")
                    && self.coverage.as_ref().is_some_and(|coverage| coverage.has_statements(path)) =>
            {
                let outcome = self.link_and_run(
                    &self.build.graph[tests.internal],
                    tests.main,
                    position,
                    &mut Sink::Held(Vec::new()),
                );
                sink.write(format!("\t{path}\t\tcoverage: 0.0% of statements\n"));
                outcome
            }
            _ => {
                sink.write(format!("?   \t{path}\t[no test files]\n"));
                return "skip";
            }
        };
        let passed = outcome.unwrap_or_else(|failure| {
            if !failure.message.is_empty() {
                self.build.driver.print_errors(&format!("{path}.test"), &format!("{}\n", failure.message));
            }
            sink.write(format!("FAIL\t{path} [build failed]\n"));
            false
        });
        if passed { "pass" } else { "fail" }
    }

    /// Tells whether the tests passed.
    fn link_and_run(
        &self,
        package: &Package,
        main: PackageIndex,
        position: usize,
        sink: &mut Sink,
    ) -> Result<bool> {
        let work = self.scratch.join(format!("b{:03}", position + 1));
        let kept = self.kept_path(package);
        let mut options = self.build.link_options(main)?;
        options.strings.push(("testing.testBinary".into(), "1".into()));
        options.omit_dwarf |= kept.is_none();
        let executable = kept.unwrap_or_else(|| work.join(format!("{}.test", test_name(package))));
        for dir in [Some(&*work), executable.parent()].into_iter().flatten() {
            std::fs::create_dir_all(dir).map_err(|error| Failure::io("mkdir", dir, &error))?;
        }
        self.build.link(main, &options, &executable)?;
        let passed = self.flags.is_set("c") || self.run(package, &executable, &work, sink)?;
        self.coverage.iter().for_each(|coverage| coverage.collect(position, &work.join(COUNTERS)));
        // Hundreds of executables would otherwise fill the temporary directory.
        drop(std::fs::remove_dir_all(work));
        Ok(passed)
    }

    fn run(&self, package: &Package, executable: &Path, work: &Path, sink: &mut Sink) -> Result<bool> {
        let flags = self.flags;
        let shows_passes = self.arguments.patterns.is_empty()
            || ["v", "json"].iter().any(|name| flags.is_set(name))
            || ["list", "bench", "fuzz"].iter().any(|name| flags.text(name).is_some());
        let record = Record { dir: &package.dir, root: self.input_root(package) };
        let cache = self.build.driver.config.store.as_ref().zip(self.result_key(package, executable));
        let cached = cache.as_ref().and_then(|(store, key)| record.decode(store.get(*key)?));
        let is_cached = cached.is_some();
        let log = work.join("testlog.txt");
        let run = match cached {
            Some(run) => run,
            None => {
                let command = self.command(package, executable, work, cache.is_some().then_some(&log))?;
                let observe = |bytes: &[u8]| sink.write(if shows_passes { bytes } else { &[] });
                process::outlive_interrupts();
                Run::of(command, self.arguments.timeout, observe)
                    .map_err(|error| Failure::io("run", executable, &error))?
            }
        };
        if shows_passes || !run.passed() {
            sink.write(if is_cached || !shows_passes { &run.output[..] } else { &[] });
            sink.write(if run.output.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" });
        }
        let time = if is_cached { "(cached)".into() } else { format!("{:.3}s", run.elapsed.as_secs_f64()) };
        let is_framed = flags.is_set("json") || flags.get("v") == Some("test2json");
        let is_direct =
            self.arguments.patterns.is_empty() || flags.text("bench").or(flags.text("fuzz")).is_some();
        sink.write(run.conclusion(package.import_path.as_str(), &time, is_framed, is_direct));
        if let Some((store, key)) = cache.filter(|_| run.passed() && !is_cached)
            && let Some(bytes) = std::fs::read_to_string(log).ok().and_then(|log| record.encode(&run, &log))
        {
            store.put(key, &bytes);
        }
        Ok(run.passed())
    }

    fn command(
        &self,
        package: &Package,
        executable: &Path,
        work: &Path,
        log: Option<&PathBuf>,
    ) -> Result<std::process::Command> {
        let driver = self.build.driver;
        let mut command = process::command_for(&driver.toolchain, &self.wrapper, executable);
        command.current_dir(&package.dir).env("PWD", &package.dir);
        command.args(log.map(|log| format!("-test.testlogfile={}", log.display()))).arg("-test.paniconexit0");
        if self.flags.text("fuzz").is_some() {
            let corpora = driver.config.store.as_ref().map_or(self.scratch, |store| store.dir()).join("fuzz");
            command
                .arg(format!("-test.fuzzcachedir={}", corpora.join(package.import_path.as_str()).display()));
        }
        if let Some(coverage) = &self.coverage {
            let dir = work.join(COUNTERS);
            command
                .args(coverage.prepare(&dir).map_err(|error| Failure::io("mkdir", &dir, &error))?)
                .env("GOCOVERDIR", dir);
        }
        command.args(&self.arguments.for_executable);
        driver.announce(format_args!("{command:?}"));
        Ok(command)
    }

    /// The directory whose files a cached result depends on.
    fn input_root<'p>(&'p self, package: &'p Package) -> &'p Path {
        package.module.as_ref().map_or(&self.build.graph.toolchain.goroot, |module| &module.dir)
    }

    /// Identifies a run by the executable's bytes, its arguments and its directory.
    fn result_key(&self, package: &Package, executable: &Path) -> Option<gust_cache::Key> {
        let has_root = package.std || package.module.is_some();
        let bytes = (self.arguments.is_cacheable && has_root && !self.flags.is_set("a"))
            .then(|| std::fs::read(executable).ok())??;
        let generation =
            self.build.driver.config.store.as_ref()?.get(result_generation_key()).unwrap_or_default();
        let arguments =
            self.arguments.for_executable.iter().filter(|argument| !argument.starts_with("-test.timeout="));
        Some(
            gust_cache::KeyHasher::new("test result")
                .add(generation)
                .add(bytes)
                .add_debug((&package.dir, arguments.collect::<Vec<_>>()))
                .finish(),
        )
    }
}

/// The entry that is part of every result's key, so that changing it forgets them all.
pub fn result_generation_key() -> gust_cache::Key {
    gust_cache::KeyHasher::new("test result generation").finish()
}

/// The name of a test executable, without `.test`.
fn test_name(package: &Package) -> &'static str {
    if package.import_path.as_str() == "command-line-arguments" {
        package.name.as_str()
    } else {
        executable_name(package)
    }
}
