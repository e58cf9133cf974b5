//! Goes through the packages, several at once, and gives each its verdict.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use gust_base::HashSet;
use gust_load::{PackageIndex, Root};

use super::Tester;
use super::output::{InOrder, Sink};
use crate::{Failure, Result, build_flags, process};

impl Tester<'_> {
    /// Tells whether all packages passed.
    pub(super) fn test_all(&self) -> Result<bool> {
        let roots = self.report_load_errors();
        let culprits = self.report_compile_errors(&roots);
        self.check_kept_paths(&roots)?;
        let workers = match self.arguments.is_measuring {
            true => 1,
            false => build_flags::parallelism(self.flags)?.min(roots.len()),
        };
        let (waiting, in_order) = (Mutex::new(roots.iter().enumerate()), InOrder::default());
        let has_failed = AtomicBool::new(roots.len() < self.build.graph.roots.len());
        // Under the lock, so that packages start in order.
        let start = || {
            let mut waiting = waiting.lock().unwrap_or_else(PoisonError::into_inner);
            let should_stop = process::INTERRUPTED.load(Relaxed)
                || self.flags.is_set("failfast") && has_failed.load(Relaxed);
            let (position, root) = waiting.next().filter(|&(position, _)| !should_stop || position == 0)?;
            Some((position, root, self.sink(root, workers == 1)))
        };
        let work = || {
            while let Some((position, root, mut sink)) = start() {
                let action = self.test(root, position, &culprits[position], &mut sink);
                has_failed.fetch_or(action == "fail", Relaxed);
                in_order.print(position, sink.finish(action, &culprits[position]));
            }
        };
        std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
        Ok(!has_failed.into_inner() && !process::INTERRUPTED.load(Relaxed))
    }

    fn sink(&self, root: &Root, is_alone: bool) -> Sink {
        match (self.flags.is_set("json"), is_alone) {
            (true, _) => Sink::json(root.import_path.as_str()),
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
        }
        roots.iter().filter(|root| root.package.is_ok()).collect()
    }

    /// Returns, for each root, the name of a package that keeps it from building; it is empty if none does.
    fn report_compile_errors(&self, roots: &[&Root]) -> Vec<String> {
        let (graph, errors) = (self.build.graph, &self.build.errors);
        let faults: Vec<_> = roots.iter().map(|root| self.faulty_packages(root)).collect();
        let needed: HashSet<_> = faults.iter().flatten().copied().collect();
        // A test variant repeats the errors of its plain package, which are not worth showing twice.
        let original = |&package: &PackageIndex| {
            graph
                .find(graph[package].import_path.as_str())
                .filter(|plain| needed.contains(plain))
                .unwrap_or(package)
        };
        let mut printed = HashSet::default();
        for package in faults.iter().flatten().map(original).filter(|&package| printed.insert(package)) {
            for (_, report) in errors.iter().filter(|(faulty, _)| *faulty == package) {
                self.build.driver.print_errors(&graph[package].description(), report);
            }
        }
        let culprit = |faults: &Vec<_>| faults.first().map(|first| graph[original(first)].description());
        faults.iter().map(culprit).map(Option::unwrap_or_default).collect()
    }

    /// The packages with errors that a root's test needs.
    fn faulty_packages(&self, root: &Root) -> Vec<PackageIndex> {
        let top = root.tests.as_ref().map(|tests| tests.main).or(root.package.clone().ok());
        let program = top.filter(|&top| !self.build.is_valid(top)).map(|top| self.build.graph.program(top));
        let program = program.unwrap_or_default();
        self.build
            .errors
            .iter()
            .map(|&(package, _)| package)
            .filter(|package| program.contains(package))
            .collect()
    }

    /// Tests one package, and returns `pass`, `fail` or `skip`.
    fn test(&self, root: &Root, position: usize, culprit: &str, sink: &mut Sink) -> &'static str {
        let path = root.import_path;
        let has_statements = || self.coverage.as_ref().is_some_and(|coverage| coverage.has_statements(path));
        let outcome = match &root.tests {
            _ if !culprit.is_empty() => Err(Failure::reported()),
            Some(tests) if tests.has_files => self.link_and_run(tests, position, sink),
            // An empty test gives the profile the package's statements.
            Some(tests) if self.runs_tests() && has_statements() => {
                let outcome = self.link_and_run(tests, position, &mut Sink::Held(Vec::new()));
                sink.write(format!("\t{path}\t\tcoverage: 0.0% of statements\n"));
                outcome
            }
            _ => {
                sink.write(format!("?   \t{path}\t[no test files]\n"));
                return "skip";
            }
        };
        let has_passed = outcome.unwrap_or_else(|failure| {
            if !failure.message.is_empty() {
                self.build.driver.print_errors(&format!("{path}.test"), &format!("{}\n", failure.message));
            }
            sink.write(format!("FAIL\t{path} [build failed]\n"));
            false
        });
        if has_passed { "pass" } else { "fail" }
    }
}
