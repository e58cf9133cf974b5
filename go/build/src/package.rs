//! What the build knows of each package.

use std::ops::Index;
use std::sync::atomic::AtomicBool;
use std::sync::{Once, OnceLock, PoisonError, RwLock};

use gust_base::{Diagnostic, FileId, HashMap, Name};
use gust_cache::KeyHasher;
use gust_cache::pack::Reader;
use gust_load::PackageIndex;
use gust_syntax::{Extent, File};
use gust_types::PkgId;
use rayon::prelude::*;

use crate::keys::PackageKeys;
use crate::linkage::Facts;
use crate::{Build, PackageFlags, Phase};

pub(crate) struct Package {
    pub source: &'static gust_load::Package,
    /// Tells this variant from the others in the graph, and is the same in every build.
    pub tag: u64,
    pub keys: OnceLock<PackageKeys>,
    /// The whole syntax trees, of a package that has to be checked.
    pub trees: OnceLock<Result<Vec<&'static File>, Vec<Diagnostic>>>,
    pub id: OnceLock<PkgId>,
    pub c_job: OnceLock<&'static gust_cgo::Job>,
    /// Present once the package is known to be valid.
    pub facts: OnceLock<Facts>,
    /// For a main package, the value of `runtime.modinfo`.
    pub module_info: OnceLock<Result<Vec<u8>, String>>,
    /// The rest of its pack, after the facts.
    pub records: OnceLock<Reader>,
    /// Whether the units have been given those records.
    pub attached: Once,
    /// Something has been made that its pack lacks.
    pub is_dirty: AtomicBool,
}

/// The packages that the type checker knows.
#[derive(Default)]
pub(crate) struct Opened(RwLock<HashMap<PkgId, PackageIndex>>);

impl Package {
    pub fn new(source: &'static gust_load::Package) -> Self {
        let names = (source.import_path, source.link_path, source.for_test);
        Self {
            source,
            tag: KeyHasher::new("package").add_debug(names).finish().short(),
            keys: OnceLock::new(),
            trees: OnceLock::new(),
            id: OnceLock::new(),
            c_job: OnceLock::new(),
            facts: OnceLock::new(),
            module_info: OnceLock::new(),
            records: OnceLock::new(),
            attached: Once::new(),
            is_dirty: AtomicBool::new(false),
        }
    }

    pub fn id(&self) -> PkgId {
        *self.id.get().expect("a valid package has been opened")
    }

    pub fn facts(&self) -> &Facts {
        self.facts.get().expect("the package is valid")
    }

    pub fn keys(&self) -> &PackageKeys {
        self.keys.get().expect("keys are computed first")
    }
}

impl Index<PackageIndex> for Build {
    type Output = Package;

    fn index(&self, index: PackageIndex) -> &Package {
        &self.packages[index.index()]
    }
}

impl Build {
    pub(crate) fn package_indices(&self) -> impl IndexedParallelIterator<Item = PackageIndex> + use<> {
        (0..self.packages.len()).into_par_iter().with_max_len(1).map(PackageIndex::new)
    }

    /// Whether the package is one of the runtime's, or is to be compiled as one.
    pub(crate) fn is_runtime(&self, index: PackageIndex) -> bool {
        let source = self[index].source;
        self.flags(index).as_runtime
            || source.std && gust_abi::packages::is_runtime(source.link_path.as_str())
    }

    pub(crate) fn parse_file(
        &self,
        index: PackageIndex,
        file: FileId,
        extent: Extent,
    ) -> Result<&'static File, Vec<Diagnostic>> {
        let runtime = self.is_runtime(index);
        let options = gust_syntax::Options { extent, std: runtime || self[index].source.std, runtime };
        Ok(Box::leak(Box::new(gust_syntax::parse(file, &options)?)))
    }

    /// The trees of a package, or its syntax errors. One task at a time asks about a package.
    pub(crate) fn parse(&self, index: PackageIndex) -> &Result<Vec<&'static File>, Vec<Diagnostic>> {
        let package = &self[index];
        if let Some(trees) = package.trees.get() {
            return trees;
        }
        let parse =
            |&file| self.timings.measure(Phase::Parse, || self.parse_file(index, file, Extent::Everything));
        let parsed: Vec<_> = match self.go_files(index) {
            Ok(files) => files.par_iter().map(parse).collect(),
            Err(errors) => vec![Err(errors)],
        };
        let errors: Vec<_> =
            parsed.iter().filter_map(|tree| tree.as_ref().err()).flatten().cloned().collect();
        package.trees.get_or_init(|| {
            if errors.is_empty() { Ok(parsed.into_iter().flatten().collect()) } else { Err(errors) }
        })
    }

    pub(crate) fn register(&self, index: PackageIndex, id: PkgId) {
        self.opened.0.write().unwrap_or_else(PoisonError::into_inner).insert(id, index);
        self[index].id.get_or_init(|| id);
    }

    /// The package that the type checker calls `id`; `None` for `unsafe`.
    pub(crate) fn index_of(&self, id: PkgId) -> Option<PackageIndex> {
        self.opened.0.read().unwrap_or_else(PoisonError::into_inner).get(&id).copied()
    }

    pub(crate) fn flags(&self, index: PackageIndex) -> PackageFlags {
        self.options.package_flags.get(index.index()).copied().unwrap_or_default()
    }

    /// What the executable calls a file of a package.
    pub(crate) fn recorded_path(&self, index: PackageIndex, path: Name) -> Name {
        let source = self[index].source;
        let full = std::path::Path::new(path.as_str());
        if !self.graph.config.trimpath {
            let flags = self.flags(index);
            let is_assembly = matches!(path.as_bytes(), [.., b'.', b's' | b'h']);
            let rules = if is_assembly { flags.assembler.path_rules } else { flags.path_rules };
            return rules.split(';').find_map(|rule| rewritten(full, rule)).unwrap_or(path);
        }
        if let Ok(rest) = full.strip_prefix(&source.dir) {
            return Name::new(&format!("{}/{}", source.trimmed_dir, rest.display()));
        }
        let in_goroot = full.strip_prefix(self.graph.toolchain.goroot.join("src"));
        in_goroot.map_or(path, |rest| Name::new(&rest.to_string_lossy()))
    }
}

/// What a rule of the form `prefix` or `prefix=>replacement` makes of a path that has the prefix.
fn rewritten(path: &std::path::Path, rule: &str) -> Option<Name> {
    let (prefix, replacement) = rule.rsplit_once("=>").unwrap_or((rule, ""));
    let rest = path.strip_prefix(Some(prefix).filter(|prefix| !prefix.is_empty())?).ok()?;
    let whole: std::path::PathBuf = std::path::Path::new(replacement).iter().chain(rest).collect();
    Some(Name::new(&whole.to_string_lossy()))
}
