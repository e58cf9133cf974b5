//! Takes a command from its flags, through loading and checking, to linked executables.

use std::path::Path;
use std::time::{Duration, Instant};

use gust_base::Diagnostic;
use gust_build::{LinkOptions, PackageFlags, Phase, Session, Span};
use gust_load::{Config, Graph, PackageIndex, Toolchain};

use crate::coverage::Coverage;
use crate::flags::{Flags, split_words};
use crate::report::{Style, is_interactive, to_stderr, to_stdout};
use crate::tool_flags::ToolFlags;
use crate::{Failure, Result, build_flags, progress, trace};

/// Enough for the compiler's recursion at the parser's limit of nesting. It is only address space.
const STACK_SIZE: usize = 512 << 20;

/// Threads on which source can be parsed and compiled.
pub fn thread_pool(count: usize) -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(count).stack_size(STACK_SIZE);
    builder.build().map_err(|error| Failure::new(format!("gust: cannot start threads: {error}")))
}

/// A command's settings, before anything is loaded.
pub struct Driver {
    pub toolchain: Toolchain,
    pub flags: Flags,
    pub config: Config,
    tools: ToolFlags,
    threads: rayon::ThreadPool,
    start: Instant,
}

/// The packages of a command, checked and ready to link.
pub struct Build<'a> {
    pub driver: &'a Driver,
    pub graph: &'static Graph,
    session: Session,
    load_time: Duration,
    /// The report of each package that has errors, in dependency order.
    pub errors: Vec<(PackageIndex, String)>,
}

impl Driver {
    pub fn new(toolchain: Toolchain, flags: Flags) -> Result<Self> {
        let mut config = build_flags::config(&toolchain, &flags)?;
        let tools = ToolFlags::parse(&flags, &config)?;
        let threads = thread_pool(build_flags::parallelism(&flags)?)?;
        let helper = split_words(toolchain.environment.get("GOCACHEPROG")).map_err(Failure::new)?;
        let store = gust_cache::Store::open_default()
            .and_then(|store| store.map(|store| store.with_helper(&helper)).transpose());
        config.store = store.map_err(Failure::new)?;
        Ok(Self { toolchain, flags, config, tools, threads, start: Instant::now() })
    }

    /// Runs `work` on the compiler's threads.
    pub fn on_threads<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.threads.install(work)
    }

    /// Loads packages, some of which may have failed to load.
    pub fn load_leniently(&self, patterns: &[String]) -> Result<Graph> {
        let graph = self.on_threads(|| gust_load::load(&self.toolchain, &self.config, patterns))?;
        graph.warnings.iter().for_each(|warning| to_stderr(&format!("{warning}\n")));
        Ok(graph)
    }

    pub fn load(&self, patterns: &[String]) -> Result<Graph> {
        let graph = self.load_leniently(patterns)?;
        let Some(failed) = graph.roots.iter().find(|root| root.package.is_err()) else { return Ok(graph) };
        self.print_errors(failed.import_path.as_str(), &(graph.errors().join("\n") + "\n"));
        Err(Failure::reported())
    }

    /// Prints why a package cannot be built, as text or under `-json` as events.
    pub fn print_errors(&self, package: &str, report: &str) {
        if self.flags.is_set("json") {
            to_stdout(gust_test::build_failure_events(package, report))
        } else {
            to_stderr(report)
        }
    }

    /// Instruments packages for coverage, if the flags ask for it.
    pub fn cover(&self, graph: &mut Graph) -> Result<Option<Coverage>> {
        self.on_threads(|| Coverage::apply(&self.flags, graph))
    }

    /// Type-checks every package.
    pub fn check(&self, mut graph: Graph) -> Result<Build<'_>> {
        let load_time = self.start.elapsed();
        let mut options = self.tools.apply(&mut graph, self.flags.text("fuzz").is_some())?;
        let is_whole = |flags: &PackageFlags| flags.explains || flags.lists_code || flags.as_runtime;
        let inspected = options.package_flags.iter().enumerate().filter(|(_, flags)| is_whole(flags));
        let mut whole: Vec<_> = inspected.map(|(index, _)| PackageIndex::new(index)).collect();
        options.rebuild = self.flags.is_set("a") || !whole.is_empty();
        options.cache = self.config.store.clone();
        if self.flags.is_set("compile-all") {
            whole.extend(graph.roots.iter().filter_map(|root| root.package.clone().ok()));
            whole.sort();
            whole.dedup();
        }
        let graph: &'static Graph = Box::leak(graph.into());
        let session = self.on_threads(|| Session::new(graph, options));
        let mut build = Build { driver: self, graph, session, load_time, errors: Vec::new() };
        if self.flags.text("debug-trace").is_some() {
            session.timings().record_spans();
        }
        let checked =
            || (0..graph.packages.len()).filter(|&index| session.is_valid(PackageIndex::new(index))).count();
        let check = || self.on_threads(|| session.check());
        for errors in progress::during(self.start, "checking", Some(graph.packages.len()), checked, check) {
            build.errors.push((errors.package, build.render(errors.package, &errors.diagnostics)));
        }
        whole
            .into_iter()
            .filter(|&package| session.is_valid(package))
            .for_each(|package| build.compile_whole(package));
        Ok(build)
    }

    /// Prints a step, under `-x` or `-n`.
    pub fn announce(&self, step: std::fmt::Arguments<'_>) {
        if self.flags.is_set("x") || self.flags.is_set("n") {
            to_stderr(&format!("{step}\n"));
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.config.store.iter().for_each(gust_cache::Store::close);
    }
}

impl Build<'_> {
    fn render(&self, package: PackageIndex, diagnostics: &[Diagnostic]) -> String {
        let package = &self.graph[package];
        let shows_all = self.driver.tools.reports_all_errors(self.graph, package);
        let shows_source = is_interactive() && !self.driver.flags.is_set("json");
        Style { dir: &self.graph.config.dir, shows_all, shows_source }.render(package, diagnostics)
    }

    /// Generates the code of a package whether or not a program needs it, and prints what `-m` and `-S` ask for.
    fn compile_whole(&mut self, package: PackageIndex) {
        let session = self.session;
        let diagnostics = self.driver.on_threads(|| session.compile_all(package));
        if !diagnostics.is_empty() {
            self.errors.push((package, self.render(package, &diagnostics)));
        }
        let remarks = session.remarks(package);
        if !remarks.is_empty() {
            let style = Style { dir: &self.graph.config.dir, shows_all: true, shows_source: false };
            to_stderr(&style.render(&self.graph[package], &remarks));
        }
    }

    /// Whether the package and all that it imports are free of errors.
    pub fn is_valid(&self, package: PackageIndex) -> bool {
        self.session.is_valid(package)
    }

    /// Prints the errors, and the packages under `-v`. Fails if there are errors.
    pub fn report(&self) -> Result {
        if self.driver.flags.is_set("v") {
            let indices = (0..self.graph.packages.len()).map(PackageIndex::new);
            let checked = indices.filter(|&index| self.session.was_checked(index));
            to_stderr(
                &checked.map(|index| format!("{}\n", self.graph[index].import_path)).collect::<String>(),
            );
        }
        self.errors.iter().for_each(|(package, report)| {
            self.driver.print_errors(&self.graph[*package].description(), report)
        });
        if self.errors.is_empty() { Ok(()) } else { Err(Failure::reported()) }
    }

    /// What the flags say about linking `main`.
    pub fn link_options(&self, main: PackageIndex) -> Result<LinkOptions> {
        self.driver.tools.link_options(self.graph, &self.graph[main])
    }

    /// Covers all that decides the contents of an executable.
    pub fn program_key(&self, main: PackageIndex, options: &LinkOptions) -> Result<gust_cache::Key> {
        self.session.program_key(main, options).map_err(|diagnostics| self.link_failure(main, &diagnostics))
    }

    fn link_failure(&self, main: PackageIndex, diagnostics: &[Diagnostic]) -> Failure {
        Failure::new(self.render(main, diagnostics).trim_end())
    }

    /// Compiles what `main` needs, and writes the executable.
    pub fn link(&self, main: PackageIndex, options: &LinkOptions, output: &Path) -> Result {
        self.driver.announce(format_args!("link -o {} {}", output.display(), self.graph[main].import_path));
        if self.driver.flags.is_set("n") {
            return Ok(());
        }
        let dir = output.parent().unwrap_or(output);
        std::fs::create_dir_all(dir).map_err(|error| Failure::io("mkdir", dir, &error))?;
        let link = || self.driver.on_threads(|| self.session.link(main, options, output));
        let generated = || self.session.timings().count(Phase::Generate);
        // Tests print while others are being compiled.
        let label = format!("compiling {}", self.graph[main].import_path);
        let linked = if self.graph.config.tests && self.graph.roots.len() > 1 {
            link()
        } else {
            progress::during(self.driver.start, &label, None, generated, link)
        };
        linked.map_err(|diagnostics| self.link_failure(main, &diagnostics))
    }

    /// Keeps what was compiled for later commands.
    pub fn finish(&self) -> Result {
        self.driver.on_threads(|| self.session.save());
        if self.driver.flags.is_set("timings") {
            let wall_time =
                |name: &str, time: Duration| format!("{name:<18}{:>9.1} ms\n", time.as_secs_f64() * 1e3);
            let (load, total) = (
                wall_time("load (wall)", self.load_time),
                wall_time("total (wall)", self.driver.start.elapsed()),
            );
            to_stderr(&format!("{load}{}{total}", self.session.timings()));
        }
        let Some(path) = self.driver.flags.text("debug-trace").map(Path::new) else { return Ok(()) };
        let load = Span { name: "load", thread: 0, start: self.driver.start, duration: self.load_time };
        trace::write(path, self.driver.start, self.session.timings().spans().chain([load]))
            .map_err(|error| Failure::io("write", path, &error))
    }
}
