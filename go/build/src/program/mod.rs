//! Links one program.

mod names;
mod reuse;
mod strings;

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use gust_base::{Diagnostic, HashMap};
use gust_link::HostFile;
use gust_load::PackageIndex;
use gust_object::{Blob, Sym, SymKind};
use gust_reach::{Supplier, Supply};
use rayon::prelude::*;

use crate::{Build, LinkOptions, Phase, barriers};
use names::Names;

struct Program {
    build: &'static Build,
    names: Names,
    /// The variables that the link gives a value.
    strings: HashMap<Sym, &'static Blob>,
    has_dwarf: bool,
    errors: Mutex<Vec<Diagnostic>>,
}

impl Supplier for Program {
    fn resolve(&self, sym: Sym) -> Sym {
        self.names.resolve(sym)
    }

    fn wants_debug(&self) -> bool {
        self.has_dwarf
    }

    fn blob(&self, sym: Sym) -> Supply {
        if let Some(blob) = self.strings.get(&sym).or_else(|| self.names.assembly.get(&sym)) {
            return Supply::Blob(blob);
        }
        match (self.build.unit(sym), sym.kind()) {
            (Some(unit), _) => self.build.supply(sym, unit, &self.errors),
            (None, SymKind::Named(name, _)) if self.names.is_external(name) => Supply::External,
            (None, _) => Supply::Undefined,
        }
    }
}

impl Build {
    fn link_afresh(
        &'static self,
        main: PackageIndex,
        options: &LinkOptions,
        output: &Path,
    ) -> Result<(), Vec<Diagnostic>> {
        self.attach_packs();
        let packages = self.graph.program(main);
        let names = Names::new(self, &packages)?;
        let strings = self.string_blobs(&names, self.linked_strings(main, options)?)?;
        packages
            .par_iter()
            .with_max_len(1)
            .for_each(|&index| _ = self.timings.measure(Phase::Data, || self.init_task(index)));
        let mut link_options = gust_link::Options {
            runtime_init_tasks: self.init_tasks(&self.with_imports(names.package("runtime"))),
            init_tasks: self.init_tasks(&packages),
            go_version: self.graph.runtime_version(),
            module_info: self.module_info(main)?.into(),
            build_id: options.build_id.clone(),
            gnu_build_id: options.gnu_build_id.clone(),
            omit_symbols: options.omit_symbols,
            omit_dwarf: options.omit_dwarf,
            race: self.graph.config.race,
            fuzz_counters: packages.iter().any(|&index| self.flags(index).counts_edges),
            position_independent: options.host.position_independent,
            unoptimized: self.flags(main).no_optimize && self.flags(main).no_inline,
            host: None,
        };
        let exports = names.c_exports(&packages);
        let mut roots = link_options.roots();
        roots.extend(exports.iter().map(|&(_, sym)| sym));
        let program = Program {
            build: self,
            names,
            strings,
            has_dwarf: link_options.has_dwarf(),
            errors: Mutex::default(),
        };
        let reached = self.timings.measure(Phase::Reach, || gust_reach::reach(&program, &roots));
        let mut errors = program.errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        Diagnostic::sort(&mut errors);
        errors.extend(reached.undefined_errors(|sym| gust_symbols::link_name(sym).to_string()));
        errors.extend(barriers::check(&reached, "runtime"));
        if !errors.is_empty() {
            return Err(errors);
        }
        link_options.host = self.host(&packages, &reached.externals, exports, options)?;
        link_options.position_independent &=
            link_options.host.as_ref().is_none_or(HostFile::can_be_relocated);
        self.timings.measure(Phase::Link, || gust_link::link(&reached, &link_options, output))
    }

    /// A package and all that it imports, in dependency order.
    fn with_imports(&self, root: Option<PackageIndex>) -> Vec<PackageIndex> {
        let mut found = std::collections::BTreeSet::new();
        let mut pending = Vec::from_iter(root);
        while let Some(index) = pending.pop() {
            if found.insert(index) {
                pending.extend(self[index].source.imports.iter().map(|import| import.package));
            }
        }
        found.into_iter().collect()
    }

    /// The tasks of `packages`, which are sorted and include their imports, in the order in which they run.
    fn init_tasks(&self, packages: &[PackageIndex]) -> Vec<Sym> {
        let sources = || packages.iter().map(|&index| self[index].source);
        let position = |import: &gust_load::Import| packages.binary_search(&import.package).ok();
        let imports: Vec<Vec<_>> =
            sources().map(|source| source.imports.iter().filter_map(position).collect()).collect();
        let tasks: Vec<_> = packages.iter().map(|&index| self.init_task(index)).collect();
        let has_work: Vec<_> = tasks.iter().map(Option::is_some).collect();
        let paths: Vec<_> = sources().map(|source| source.link_path.as_str()).collect();
        gust_meta::init::order(&imports, &has_work, &paths)
            .into_iter()
            .filter_map(|index| tasks[index])
            .collect()
    }
}
