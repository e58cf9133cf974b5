//! The main modules, and which module provides each package.
//!
//! Only the plain cases are decided here. Whenever something is missing, ambiguous or inconsistent,
//! the workspace notes that `go` is needed; the load then asks it once and starts again. So modules
//! are downloaded by `go`, and mistakes in module files are reported in its words.

mod ask;
mod cache;
mod modfile;
mod vendor;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use self::cache::Requirements;
pub(crate) use self::modfile::ModFile;
use self::vendor::Vendor;
use crate::files::{Files, clean};
use crate::godebug::ModuleDefaults;
use crate::version::{go_minor, go_order};
use crate::{Config, Context, Error, Module, ModuleMode, Toolchain};

pub(crate) const NO_MODULE: &str =
    "go.mod file not found in current directory or any parent directory; see 'go help modules'";

pub(crate) struct MainModule {
    pub module: Arc<Module>,
    pub file: ModFile,
}

/// Where packages outside the main modules come from.
enum Dependencies {
    /// There is no module, or it is part of the standard library.
    None,
    Vendor(Vendor),
    Cache(Requirements),
    Unknown,
    /// What `go` answered to an earlier command, when the module files were the same. The imports may
    /// have changed since.
    Remembered(ask::Answer),
    Answered(ask::Answer),
}

pub(crate) struct Workspace {
    pub mains: Vec<MainModule>,
    go_work: Option<(PathBuf, ModFile)>,
    dependencies: Dependencies,
    needs_go: AtomicBool,
}

/// Where a package is.
#[derive(Clone)]
pub(crate) struct Location {
    pub dir: PathBuf,
    pub module: Option<Arc<Module>>,
    pub std: bool,
}

impl Workspace {
    /// Finds the main modules. Returns the patterns too, without any `@version`.
    pub fn open(
        toolchain: &Toolchain,
        config: &Config,
        files: &Files<'_>,
        patterns: &[String],
    ) -> Result<(Self, Vec<String>), Error> {
        let mut workspace = Self {
            mains: Vec::new(),
            go_work: None,
            dependencies: Dependencies::None,
            needs_go: false.into(),
        };
        let has_version = |pattern: &String| {
            pattern.contains('@') && !crate::patterns::is_directory(pattern) && !pattern.ends_with(".go")
        };
        if patterns.iter().any(has_version) {
            let (answer, patterns) = ask::list_at_version(toolchain, config, patterns)?;
            return Ok((Self { dependencies: Dependencies::Answered(answer), ..workspace }, patterns));
        }
        let or_here = |pattern: &String| if pattern.is_empty() { ".".into() } else { pattern.clone() };
        let patterns =
            if patterns.is_empty() { vec![".".into()] } else { patterns.iter().map(or_here).collect() };
        if let Some(path) = config.modfile.as_ref().filter(|path| path.extension() != Some("mod".as_ref())) {
            let path = crate::short_path(path, &config.dir);
            return Err(Error::go(format!("-modfile={path}: file does not have .mod extension")));
        }
        workspace.read_main_modules(toolchain, config, files)?;
        if workspace.is_unusual(toolchain, config) {
            workspace.ask_go(toolchain, config, files, &patterns)?;
        } else {
            workspace.dependencies = match workspace.plain_dependencies(toolchain, config, files) {
                Dependencies::Unknown => workspace.recall(toolchain, config, files, &patterns),
                known => known,
            };
        }
        Ok((workspace, patterns))
    }

    fn read_main_modules(
        &mut self,
        toolchain: &Toolchain,
        config: &Config,
        files: &Files<'_>,
    ) -> Result<(), Error> {
        let read = |path: &Path| match files.read_text(path) {
            Ok(text) => Ok(ModFile::parse(&text)),
            Err(error) => Err(Error::io("go: open", path, &error)),
        };
        let enclosing =
            |name: &str| config.dir.ancestors().map(|dir| dir.join(name)).find(|path| files.is_file(path));
        let go_work = match toolchain.environment.get("GOWORK") {
            "off" => None,
            "" | "auto" => enclosing("go.work"),
            path if path.starts_with('/') => Some(path.into()),
            _ => return Err(Error::go("invalid GOWORK: not an absolute path")),
        };
        let module_files = match go_work {
            Some(path) => {
                let file = read(&path)?;
                let module_files = file
                    .uses
                    .iter()
                    .map(|dir| clean(&path.with_file_name("").join(dir).join("go.mod")))
                    .collect();
                self.go_work = Some((path, file));
                module_files
            }
            // A stray `go.mod` in the temporary directory would capture everything built there.
            None => Vec::from_iter(
                enclosing("go.mod").filter(|path| path.parent() != Some(&std::env::temp_dir())),
            ),
        };
        for path in module_files {
            let file = read(config.modfile.as_deref().unwrap_or(&path))?;
            let dir = path.parent().unwrap_or(&path).to_owned();
            let module =
                Module { path: file.module.clone(), dir, go_version: file.go.clone(), ..Module::default() };
            self.mains.push(MainModule { module: Arc::new(module), file });
        }
        Ok(())
    }

    fn is_unusual(&self, toolchain: &Toolchain, config: &Config) -> bool {
        let release =
            go_order(toolchain.version.trim_start_matches("go").split([' ', '-']).next().unwrap_or_default());
        let mut all_files =
            self.mains.iter().map(|main| &main.file).chain(self.go_work.as_ref().map(|(_, file)| file));
        all_files.any(|file| file.is_unusual || file.go.as_deref().and_then(go_order) > release)
            || self.mains.iter().any(|main| main.module.path.is_empty())
            || config.modfile.is_some() && (self.go_work.is_some() || self.mains.is_empty())
    }

    fn plain_dependencies(&self, toolchain: &Toolchain, config: &Config, files: &Files<'_>) -> Dependencies {
        let Some(main) = self.mains.first().filter(|main| {
            !main.module.dir.starts_with(toolchain.source_root())
                || !matches!(&*main.module.path, "std" | "cmd")
        }) else {
            return Dependencies::None;
        };
        let vendor_dir = self
            .go_work
            .as_ref()
            .map_or(main.module.dir.join("vendor"), |(path, _)| path.with_file_name("vendor"));
        let allows_vendor =
            self.go_version().and_then(go_minor) >= Some(14) && config.module_mode == ModuleMode::Automatic;
        if config.module_mode == ModuleMode::Vendor || allows_vendor && files.is_dir(&vendor_dir) {
            let text = files.read_text(&vendor_dir.join("modules.txt")).unwrap_or_default();
            if text.starts_with("## workspace") == self.go_work.is_some() {
                let vendor = Vendor::parse(&vendor_dir, &text);
                self.needs_go.store(!self.agrees_with(&vendor), Ordering::Relaxed);
                return Dependencies::Vendor(vendor);
            }
        }
        let go_sum =
            config.modfile.as_ref().map_or(main.module.dir.join("go.sum"), |path| path.with_extension("sum"));
        let cache = toolchain.environment.module_cache().filter(|_| self.go_work.is_none());
        let requirements = cache
            .and_then(|cache| Requirements::new(main, cache, &files.read_text(&go_sum).unwrap_or_default()));
        requirements.map_or(Dependencies::Unknown, Dependencies::Cache)
    }

    /// Whether `vendor` was made from the module files as they are now.
    fn agrees_with(&self, vendor: &Vendor) -> bool {
        let is_main = |path: &str| self.mains.iter().any(|main| main.module.path == path);
        let required: gust_base::HashSet<_> =
            self.mains.iter().flat_map(|main| &main.file.requires).collect();
        let replaces = self.go_work.as_ref().map_or(&self.mains[0].file.replaces, |(_, file)| &file.replaces);
        required.iter().all(|module| vendor.explicit.contains(*module) || is_main(&module.0))
            && vendor.explicit.iter().all(|module| required.contains(module))
            && replaces.iter().all(|(from, to)| vendor.replacements.get(from) == Some(to))
    }

    /// The `go` line of the workspace or the main module.
    fn go_version(&self) -> Option<&str> {
        self.deciding_file()?.go.as_deref()
    }

    fn deciding_file(&self) -> Option<&ModFile> {
        self.go_work.as_ref().map(|(_, file)| file).or(self.mains.first().map(|main| &main.file))
    }

    pub fn defaults(&self) -> ModuleDefaults {
        let file = self.deciding_file();
        ModuleDefaults {
            go_minor_version: file.map(|file| file.go.as_deref().and_then(go_minor).unwrap_or(16)),
            godebugs: file.map(|file| file.godebugs.clone()).unwrap_or_default(),
        }
    }

    pub fn has_go_work(&self) -> bool {
        self.go_work.is_some()
    }

    /// What `go` calls the modules that packages can come from.
    pub fn scope(&self) -> &'static str {
        match self.go_work {
            Some(_) => "modules listed in go.work or their selected dependencies",
            None => "main module or its selected dependencies",
        }
    }

    pub fn needs_go(&self) -> bool {
        self.needs_go.load(Ordering::Relaxed)
    }

    pub fn ask_go(
        &mut self,
        toolchain: &Toolchain,
        config: &Config,
        files: &Files<'_>,
        patterns: &[String],
    ) -> Result<(), Error> {
        let go_work = self.go_work.as_ref().map(|(path, _)| path.as_path());
        let output = ask::list(toolchain, config, go_work, patterns)?;
        files.refresh();
        if let (Some(store), Dependencies::Unknown | Dependencies::Remembered(_)) =
            (&config.store, &self.dependencies)
        {
            store.put(self.question_key(toolchain, config, files, patterns), &output);
        }
        self.dependencies = Dependencies::Answered(ask::parse(config, &output)?);
        self.needs_go = false.into();
        Ok(())
    }

    fn recall(
        &self,
        toolchain: &Toolchain,
        config: &Config,
        files: &Files<'_>,
        patterns: &[String],
    ) -> Dependencies {
        let output = config
            .store
            .as_ref()
            .and_then(|store| store.get(self.question_key(toolchain, config, files, patterns)));
        output
            .and_then(|output| ask::parse(config, output).ok())
            .map_or(Dependencies::Unknown, Dependencies::Remembered)
    }

    /// Covers every file that decides which versions are selected, and the question itself.
    fn question_key(
        &self,
        toolchain: &Toolchain,
        config: &Config,
        files: &Files<'_>,
        patterns: &[String],
    ) -> gust_cache::Key {
        let mut key = gust_cache::KeyHasher::new("selected modules");
        key.add_debug((&toolchain.version, toolchain.environment.module_cache(), &config.dir, patterns));
        key.add_debug((&config.tags, config.tests, config.module_mode));
        let mains = self.mains.iter().map(|main| (main.module.dir.join("go.mod"), &main.file));
        for (path, file) in mains.chain(self.go_work.iter().map(|(path, file)| (path.clone(), file))) {
            let replacements = file.replaces.iter().filter(|(_, to)| to.1.is_empty());
            let replaced = replacements.map(|(_, to)| path.with_file_name("").join(&to.0).join("go.mod"));
            let own = config.modfile.as_ref().unwrap_or(&path);
            for input in [own.clone(), own.with_extension("sum"), own.with_extension("work.sum")]
                .into_iter()
                .chain(replaced)
            {
                key.add_debug(&input).add(files.read(&input).unwrap_or_default());
            }
        }
        key.finish()
    }

    /// The packages that `go` says the patterns name. Until it has been asked, there are none.
    pub fn roots_from_go(&self) -> &[String] {
        match &self.dependencies {
            Dependencies::Answered(answer) => &answer.roots,
            Dependencies::None => &[],
            _ => {
                self.needs_go.store(true, Ordering::Relaxed);
                &[]
            }
        }
    }

    /// The directories of the known modules, main ones first, with their module paths.
    pub fn directories(&self) -> Vec<(String, PathBuf)> {
        let entry = |module: &Module| (module.path.clone(), module.dir.clone());
        let mut others: Vec<_> = match &self.dependencies {
            Dependencies::Vendor(vendor) => vec![(String::new(), vendor.dir.clone())],
            Dependencies::Cache(requirements) => requirements.outlines().map(entry).collect(),
            Dependencies::Answered(answer) | Dependencies::Remembered(answer) => {
                answer.packages.values().flatten().map(|(_, module)| entry(module)).collect()
            }
            Dependencies::None | Dependencies::Unknown => Vec::new(),
        };
        others.sort();
        others.dedup();
        self.mains.iter().map(|main| entry(&main.module)).chain(others).collect()
    }
}

/// `path` without the elements `prefix`, if it starts with them.
pub(crate) fn strip_path_prefix<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(prefix)?;
    if rest.is_empty() || prefix.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// Whether the first element has no dot, as in the standard library.
pub(crate) fn looks_standard(path: &str) -> bool {
    !path.split('/').next().unwrap_or_default().contains('.')
}

impl Context<'_> {
    /// Finds the directory of the package with this import path.
    pub(crate) fn locate(&self, path: &str) -> Result<Location, String> {
        let in_goroot = self.toolchain.source_root().join(path);
        if looks_standard(path) && self.files.has_go_files(&in_goroot) {
            return Ok(Location { dir: in_goroot, module: None, std: true });
        }
        let found = match &self.workspace.dependencies {
            Dependencies::Answered(answer) => answer.packages.get(path).cloned().transpose()?,
            Dependencies::None => None,
            _ => self.only_provider(path).or_else(|| {
                self.workspace.needs_go.store(true, Ordering::Relaxed);
                None
            }),
        };
        match found {
            Some((dir, module)) => Ok(Location { dir, module: Some(module), std: false }),
            None if looks_standard(path) => {
                Err(format!("package {path} is not in std ({})", in_goroot.display()))
            }
            None if self.workspace.mains.is_empty() => {
                Err(format!("no required module provides package {path}: {NO_MODULE}"))
            }
            None => Err(format!("no required module provides package {path}; to add it:\n\tgo get {path}")),
        }
    }

    /// The directory and module of a package, if exactly one module plainly provides it.
    fn only_provider(&self, path: &str) -> Option<(PathBuf, Arc<Module>)> {
        let mains = self.workspace.mains.iter().map(|main| &main.module);
        let mut providers: Vec<_> = mains.filter_map(|module| self.package_in(module, path)).collect();
        match &self.workspace.dependencies {
            Dependencies::Vendor(vendor) => {
                let vendored =
                    vendor.providers.get(path).map(|module| (vendor.dir.join(path), module.clone()));
                providers.extend(vendored.filter(|(dir, _)| self.files.has_go_files(dir)));
            }
            Dependencies::Remembered(answer) => {
                let remembered = answer.packages.get(path).into_iter().flatten();
                providers.extend(
                    remembered
                        .filter(|(dir, module)| !module.version.is_empty() && self.files.has_go_files(dir))
                        .cloned(),
                );
            }
            Dependencies::Cache(requirements) => {
                for prefix in path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]) {
                    if let Some(module) = requirements.module(self.files, prefix) {
                        providers.extend(self.package_in(module?, path));
                    }
                }
            }
            _ => {}
        }
        providers.pop().filter(|_| providers.is_empty())
    }

    fn package_in(&self, module: &Arc<Module>, path: &str) -> Option<(PathBuf, Arc<Module>)> {
        let dir = clean(&module.dir.join(strip_path_prefix(path, &module.path)?));
        let is_downloaded = !module.sum.is_empty();
        (self.files.has_go_files(&dir) && (is_downloaded || !self.is_in_nested_module(&dir, &module.dir)))
            .then(|| (dir, module.clone()))
    }

    pub(crate) fn is_in_nested_module(&self, dir: &Path, root: &Path) -> bool {
        dir.ancestors().take_while(|&dir| dir != root).any(|dir| self.files.has_go_mod(dir))
    }
}
