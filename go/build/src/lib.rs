//! Schedules a build, from loaded packages to executables.
//!
//! A [`Session`] checks every package of a graph, and then links any number of programs from it. Code
//! and data are made when a program first reaches them, and shared by the programs after it. What the
//! cache holds is used in place of source: a package is parsed only when something in it must be redone.

mod assembly;
mod barriers;
mod check;
mod compile;
mod components;
mod foreign;
mod keys;
mod linkage;
mod package;
mod persist;
mod program;
mod recipe;
mod timings;
mod unit;

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use gust_base::{Diagnostic, HashMap};
use gust_cache::{Key, Store};
use gust_load::{Graph, PackageIndex};
use gust_object::SymTable;

pub use gust_cgo::HostOptions;
pub use timings::{Phase, Span, Timings};

/// How one package is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PackageFlags {
    /// `-N`.
    pub no_optimize: bool,
    /// `-l`.
    pub no_inline: bool,
    /// `-+`: the package is held to the rules of the runtime, and may use its directives.
    pub as_runtime: bool,
    /// `-m`. Only the functions that are compiled, not those from the cache, give [`Session::remarks`].
    pub explains: bool,
    /// `-S`, which gives remarks in the same way.
    pub lists_code: bool,
    /// `-d=checkptr`.
    pub checks_pointers: bool,
    /// Branches are counted, to guide the fuzzer.
    pub counts_edges: bool,
    /// The compiler's `-trimpath`: rules of the form `prefix` or `prefix=>replacement`, with `;` between.
    pub path_rules: &'static str,
    pub assembler: AssemblerFlags,
}

/// How one package's assembly is read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AssemblerFlags {
    /// `-D`.
    pub defines: &'static [String],
    /// `-I`, from the package's folder.
    pub include_dirs: &'static [String],
    /// As [`PackageFlags::path_rules`].
    pub path_rules: &'static str,
}

/// How packages are compiled.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By [`PackageIndex`]; packages past the end get the default.
    pub package_flags: Vec<PackageFlags>,
    pub cache: Option<Store>,
    /// `-a`: nothing is read from the cache.
    pub rebuild: bool,
    /// Every prologue calls the runtime's hook that moves the stack.
    pub may_move_stack: bool,
}

/// How one program is linked.
#[derive(Clone, Debug, Default)]
pub struct LinkOptions {
    /// `-X`: the link name of a string variable, and its value.
    pub strings: Vec<(String, String)>,
    pub omit_symbols: bool,
    pub omit_dwarf: bool,
    pub build_id: Option<String>,
    /// `-B`.
    pub gnu_build_id: Option<Vec<u8>>,
    pub host: HostOptions,
    /// The output is in a private folder that goes away, so the cache keeps a copy of it.
    pub is_temporary: bool,
}

/// Why a package does not compile.
#[derive(Clone, Debug)]
pub struct PackageErrors {
    pub package: PackageIndex,
    pub diagnostics: Vec<Diagnostic>,
}

/// One build. Its state lasts as long as the process.
#[derive(Clone, Copy)]
pub struct Session(&'static Build);

struct Build {
    graph: &'static Graph,
    options: Options,
    packages: Vec<package::Package>,
    /// Each package by the tag that recipes call it.
    tagged: HashMap<u64, PackageIndex>,
    opened: package::Opened,
    runtime: Option<PackageIndex>,
    /// Covers Gust itself, and the options that apply to every package.
    base_key: LazyLock<Key, Box<dyn FnOnce() -> Key + Send>>,
    premises: OnceLock<HashMap<Key, keys::Premise>>,
    units: unit::Units,
    /// For each item, one more than the index of its unit.
    item_units: SymTable,
    c_tools: OnceLock<Result<&'static gust_cgo::Tools, String>>,
    timings: Timings,
    remarks: gust_base::Table<(PackageIndex, Diagnostic)>,
}

impl Session {
    /// Starts a build. Its work runs on the current thread pool, whose threads need large stacks.
    pub fn new(graph: &'static Graph, options: Options) -> Self {
        let packages: Vec<_> = graph.packages.iter().map(package::Package::new).collect();
        let may_move_stack = options.may_move_stack;
        Self(Box::leak(Box::new(Build {
            graph,
            options,
            tagged: packages
                .iter()
                .zip(0..)
                .map(|(package, index)| (package.tag, PackageIndex(index)))
                .collect(),
            packages,
            opened: package::Opened::default(),
            runtime: graph.find("runtime"),
            base_key: LazyLock::new(Box::new(move || keys::base_key(graph, may_move_stack))),
            premises: OnceLock::new(),
            units: unit::Units::default(),
            item_units: SymTable::default(),
            c_tools: OnceLock::new(),
            timings: Timings::default(),
            remarks: gust_base::Table::new(),
        })))
    }

    /// Checks every package whose imports are valid, and gives the errors in dependency order. Call it
    /// once, before anything else.
    pub fn check(self) -> Vec<PackageErrors> {
        self.0.check()
    }

    /// Whether a package and all that it imports are free of errors.
    pub fn is_valid(self, package: PackageIndex) -> bool {
        self.0[package].facts.get().is_some()
    }

    /// Whether a package had to be checked, because the cache did not vouch for it.
    pub fn was_checked(self, package: PackageIndex) -> bool {
        self.0[package].trees.get().is_some()
    }

    /// Covers all that decides the contents of the executable of `main`, which must be valid.
    pub fn program_key(self, main: PackageIndex, options: &LinkOptions) -> Result<Key, Vec<Diagnostic>> {
        self.0.program_key(main, options)
    }

    /// Writes the executable of `main`, which must be valid, unless `output` already is that.
    pub fn link(
        self,
        main: PackageIndex,
        options: &LinkOptions,
        output: &Path,
    ) -> Result<(), Vec<Diagnostic>> {
        self.0.link(main, options, output)
    }

    /// Generates all of a valid package that is not generic, whether or not a program needs it, and gives
    /// the errors that only code generation finds.
    pub fn compile_all(self, package: PackageIndex) -> Vec<Diagnostic> {
        self.0.compile_all(package)
    }

    /// The decisions that [`PackageFlags::explains`] has recorded for a package so far, in order.
    pub fn remarks(self, package: PackageIndex) -> Vec<Diagnostic> {
        let own = self.0.remarks.iter().filter(|(_, (home, _))| *home == package);
        let mut remarks = own.map(|(_, (_, remark))| remark.clone()).collect();
        Diagnostic::sort(&mut remarks);
        remarks
    }

    /// Adds what has been made to the cache.
    pub fn save(self) {
        self.0.save();
    }

    /// Where the time has gone.
    pub fn timings(self) -> &'static Timings {
        &self.0.timings
    }
}

/// Keeps the first of equal values, in order.
fn without_repeats<T: Copy + Eq + std::hash::Hash>(mut values: Vec<T>) -> Vec<T> {
    if values.len() > 1 {
        let mut seen = gust_base::HashSet::with_capacity_and_hasher(values.len(), Default::default());
        values.retain(|&value| seen.insert(value));
    }
    values
}
