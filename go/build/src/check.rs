//! Checks the packages that the cache does not vouch for.
//!
//! A package's declarations wait for those of its imports. Its bodies wait for nothing else, so the
//! chain of imports holds up little of the work.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};

use gust_base::Diagnostic;
use gust_load::PackageIndex;
use gust_syntax::{Extent, File};
use gust_types::{PackageSource, PkgId, TrustedFiles};
use rayon::prelude::*;

use crate::compile::guarded;
use crate::linkage::Facts;
use crate::{Build, PackageErrors, Phase};

struct Schedule {
    build: &'static Build,
    importers: Vec<Vec<PackageIndex>>,
    /// For each package, how many imports have declarations that are not yet checked.
    waiting: Vec<AtomicUsize>,
    /// Left empty for a package with an import whose declarations are wrong.
    outcomes: Vec<OnceLock<Result<Facts, Vec<Diagnostic>>>>,
}

impl Build {
    pub(crate) fn check(&'static self) -> Vec<PackageErrors> {
        self.compute_keys();
        let outcomes = self
            .package_indices()
            .map(|index| self.load_pack(index).map_or_else(OnceLock::new, |facts| Ok(facts).into()));
        let mut schedule = Schedule {
            build: self,
            importers: vec![Vec::new(); self.packages.len()],
            waiting: self.packages.iter().map(|package| package.source.imports.len().into()).collect(),
            outcomes: outcomes.collect(),
        };
        for (package, index) in self.packages.iter().zip(0..) {
            for import in &package.source.imports {
                schedule.importers[import.package.index()].push(PackageIndex(index));
            }
        }
        // A package that uses cgo is parsed when its turn comes, by which time its files may be ready.
        let is_unchecked = |&index: &PackageIndex| {
            schedule.outcomes[index.index()].get().is_none() && self[index].source.cgo_files.is_empty()
        };
        self.package_indices().filter(is_unchecked).for_each(|index| _ = self.parse(index));
        let will_link = self
            .package_indices()
            .any(|index| schedule.outcomes[index.index()].get().is_none() && self[index].source.is_main());
        rayon::scope(|scope| {
            // After an edit there is little to check, and that keeps only one thread busy.
            if will_link {
                scope.spawn(|_| self.attach_packs());
            }
            let leaves = (0..self.packages.len())
                .map(PackageIndex::new)
                .filter(|&index| self[index].source.imports.is_empty());
            leaves.for_each(|index| schedule.spawn(scope, index));
        });
        self.settle(schedule.outcomes)
    }

    /// Marks the valid packages. As with `go`, a package with a faulty import reports nothing itself.
    fn settle(&self, outcomes: Vec<OnceLock<Result<Facts, Vec<Diagnostic>>>>) -> Vec<PackageErrors> {
        let mut errors = Vec::new();
        for ((package, outcome), index) in self.packages.iter().zip(outcomes).zip(0..) {
            let has_valid_imports =
                package.source.imports.iter().all(|import| self[import.package].facts.get().is_some());
            match outcome.into_inner().filter(|_| has_valid_imports) {
                Some(Ok(facts)) => _ = package.facts.set(facts),
                Some(Err(diagnostics)) => {
                    errors.push(PackageErrors { package: PackageIndex(index), diagnostics })
                }
                None => {}
            }
        }
        errors
    }

    fn package_source(&self, index: PackageIndex, files: Vec<&'static File>) -> PackageSource {
        let source = self[index].source;
        let foreign = [&source.asm_files, &source.c_files, &source.cgo_files, &source.syso_files];
        PackageSource {
            path: source.link_path,
            files,
            imports: source.imports.iter().map(|import| (import.path, self[import.package].id())).collect(),
            go_minor_version: source.go_minor_version,
            // The standard library has functions whose bodies the runtime supplies by linkname.
            allows_missing_bodies: source.std || foreign.iter().any(|files| !files.is_empty()),
        }
    }

    /// Tells the type checker of a package that is known to be valid.
    fn open(&'static self, index: PackageIndex, facts: &Facts) {
        let ids = LazyLock::new(move || self.go_files(index).expect("the package is valid"));
        let parse = move |file: usize| {
            let parse = || self.parse_file(index, ids[file], Extent::Declarations);
            self.timings.measure(Phase::Parse, parse).expect("the package is valid")
        };
        let (directory, count) = facts.directory.clone();
        let files = TrustedFiles { count, parse: Box::new(parse), directory };
        self.register(
            index,
            PkgId::open(self[index].source.name, self.package_source(index, Vec::new()), files),
        );
    }
}

impl Schedule {
    fn spawn<'s>(&'s self, scope: &rayon::Scope<'s>, index: PackageIndex) {
        scope.spawn(move |scope| {
            let outcome = &self.outcomes[index.index()];
            if let Some(Ok(facts)) = outcome.get() {
                self.build.open(index, facts);
                return self.release_importers(scope, index);
            }
            let describe = || format!("package {}", self.build[index].source.description());
            _ = outcome
                .set(guarded(describe, || self.check(scope, index)).unwrap_or_else(|error| Err(vec![error])));
        });
    }

    fn release_importers<'s>(&'s self, scope: &rayon::Scope<'s>, index: PackageIndex) {
        for &importer in &self.importers[index.index()] {
            if self.waiting[importer.index()].fetch_sub(1, Ordering::AcqRel) == 1 {
                self.spawn(scope, importer);
            }
        }
    }

    fn check<'s>(&'s self, scope: &rayon::Scope<'s>, index: PackageIndex) -> Result<Facts, Vec<Diagnostic>> {
        let build = self.build;
        let trees = build.parse(index).clone()?;
        let diagnostics = build.timings.measure(Phase::Check, || {
            let id = PkgId::create(build.package_source(index, trees));
            build.register(index, id);
            if id.check_declarations() {
                self.release_importers(scope, index);
            }
            id.check_bodies()
        });
        if !diagnostics.is_empty() {
            return Err(diagnostics);
        }
        build.finish_c(index)?;
        build[index].is_dirty.store(true, Ordering::Relaxed);
        Ok(build.gather_facts(index, build.assemble(index)?))
    }
}
