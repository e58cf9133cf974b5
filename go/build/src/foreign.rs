//! Fits packages' C code into a build.

use gust_base::{Diagnostic, FileId, HashMap, Name};
use gust_cgo::{Job, Tools};
use gust_link::{Bridge, HostFile};
use gust_load::PackageIndex;
use gust_object::{Sym, SymKind};

use crate::{Build, LinkOptions};

type Errors = Vec<Diagnostic>;

fn errors(problem: impl Into<String>) -> Errors {
    vec![Diagnostic::general(problem)]
}

impl Build {
    fn c_tools(&self) -> Result<&'static Tools, Errors> {
        let tools = self.c_tools.get_or_init(|| {
            let (graph, options) = (self.graph, &self.options);
            let tools = Tools::new(&graph.toolchain, &graph.config, options.cache.clone(), options.rebuild)?;
            Ok(Box::leak(Box::new(tools)))
        });
        tools.clone().map_err(errors)
    }

    /// The C work of a package that uses cgo, under way.
    pub(crate) fn c_job(&self, index: PackageIndex) -> Result<Option<&'static Job>, Errors> {
        let package = &self[index];
        if package.source.cgo_files.is_empty() {
            return Ok(None);
        }
        let tools = self.c_tools()?;
        let job = *package.c_job.get_or_init(|| Box::leak(Box::new(Job::new(tools, package.source))));
        job.start();
        Ok(Some(job))
    }

    /// The files that the compiler reads, with cgo's in place of those that import `C`.
    pub(crate) fn go_files(&self, index: PackageIndex) -> Result<Vec<FileId>, Errors> {
        let translated = self.c_job(index)?.map(Job::go_files).transpose().map_err(errors)?;
        Ok([&self[index].source.go_files, translated.unwrap_or_default()].concat())
    }

    /// Waits for the C compiler, so that its errors are the package's.
    pub(crate) fn finish_c(&self, index: PackageIndex) -> Result<(), Errors> {
        let warnings = self.c_job(index)?.map(Job::finish).transpose().map_err(errors)?;
        if let Some(warnings) = warnings.filter(|warnings| !warnings.is_empty()) {
            eprint!("# {}\n{warnings}", self[index].source.description());
        }
        Ok(())
    }

    /// The arguments of each of a package's `//go:` directives with this verb.
    pub(crate) fn cgo_directives(&self, index: PackageIndex, verb: &str) -> impl Iterator<Item = &[Name]> {
        let all = self[index].id().files().flat_map(|file| &file.cgo_directives);
        all.filter(move |directive| directive.verb.as_str() == verb).map(|directive| &directive.args[..])
    }

    /// The C half of a program that refers to `externals`, if it has one.
    pub(crate) fn host(
        &self,
        packages: &[PackageIndex],
        externals: &[Sym],
        exports: Vec<(Name, Sym)>,
        options: &LinkOptions,
    ) -> Result<Option<HostFile>, Errors> {
        let jobs = packages.iter().filter_map(|&index| self.c_job(index).transpose());
        let jobs = jobs.collect::<Result<Vec<_>, _>>()?;
        let foreign_name = |sym: &Sym| match sym.kind() {
            SymKind::Named(name, _) if !gust_link::defines(name) => Some(name),
            _ => None,
        };
        let mut imports: Vec<_> = externals.iter().filter_map(foreign_name).collect();
        if jobs.is_empty() && imports.is_empty() {
            return Ok(None);
        }
        imports.sort_unstable_by_key(|name| name.as_bytes());
        let objects: Vec<_> =
            packages.iter().flat_map(|&index| &self[index].source.syso_files).copied().collect();
        let shared = || packages.iter().flat_map(|&index| self[index].facts().shared_imports.iter().copied());
        let libraries = crate::without_repeats(shared().map(|(_, (_, library))| library).collect());
        let shared: HashMap<_, _> = shared().collect();
        // A C name may end in `#` and a version, which the system linker chooses for itself.
        let c_name = |name: Name| {
            shared
                .get(&name)
                .and_then(|(c_name, _)| c_name.as_str().split('#').next())
                .map_or(name, Name::new)
        };
        let imports = imports.into_iter().map(|name| (name, c_name(name))).collect();
        let bridge = Bridge { imports, libraries, exports };
        gust_cgo::link_host(self.c_tools()?, &jobs, &objects, bridge, &options.host).map(Some).map_err(errors)
    }
}
