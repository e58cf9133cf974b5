//! A package's C work, which runs in the background and is cached.

use std::sync::{Once, OnceLock};

use gust_base::{FileId, Name};
use gust_cache::{Key, KeyHasher};
use gust_load::Package;

use crate::package::{self, PackageBuild};
use crate::{Outcome, Tools};

const LINKER_FLAGS: &str = "linker flags";

/// What a package gives the system linker.
pub(crate) struct Compiled {
    pub objects: Vec<Vec<u8>>,
    pub linker_flags: Vec<String>,
    /// What the compiler printed, if it ran.
    pub warnings: String,
}

/// The C work of a package that uses cgo. It starts when a result is first asked for.
pub struct Job {
    tools: &'static Tools,
    pub(crate) package: &'static Package,
    key: Key,
    started: Once,
    go_files: OnceLock<Outcome<Vec<FileId>>>,
    compiled: OnceLock<Outcome<Compiled>>,
}

impl Job {
    pub fn new(tools: &'static Tools, package: &'static Package) -> Self {
        let mut hasher = KeyHasher::new("cgo package");
        hasher.add(tools.key).add_debug((package.import_path, package.std, &package.dir));
        for files in [&package.cgo_files, &package.c_files, &package.header_files, &package.asm_files] {
            files
                .iter()
                .map(|file| file.source())
                .for_each(|file| _ = hasher.add(file.path.as_bytes()).add(Key::of(&file.text)));
        }
        let (go_files, compiled) = Default::default();
        Self { tools, package, key: hasher.finish(), started: Once::new(), go_files, compiled }
    }

    /// Covers everything that the results depend on.
    pub fn key(&self) -> Key {
        self.key
    }

    /// Starts the work, so that it is done sooner.
    pub fn start(&'static self) {
        self.started.call_once(|| {
            self.tools.pool.spawn(|| {
                let outcome = self.load().map_or_else(|| self.build(), Ok);
                if let Err(problem) = &outcome {
                    _ = self.go_files.set(Err(problem.clone()));
                }
                _ = self.compiled.set(outcome);
            });
        });
    }

    /// Waits for the Go files that stand in for those which import `C`.
    pub fn go_files(&'static self) -> Outcome<&'static [FileId]> {
        self.start();
        self.go_files.wait().as_deref().map_err(String::clone)
    }

    /// Waits for the C compiler, and returns its warnings.
    pub fn finish(&'static self) -> Outcome<&'static str> {
        Ok(&self.compiled()?.warnings)
    }

    pub(crate) fn compiled(&'static self) -> Outcome<&'static Compiled> {
        self.start();
        self.compiled.wait().as_ref().map_err(String::clone)
    }

    fn publish(&self, texts: Vec<Vec<u8>>) {
        let files = package::go_names(self.package).into_iter().zip(texts);
        _ = self.go_files.set(Ok(files.map(|(name, text)| FileId::add(Name::new(&name), text)).collect()));
    }

    fn load(&self) -> Option<Compiled> {
        let all = |names: Vec<String>| {
            names.iter().map(|name| self.tools.cached(self.key, name)).collect::<Option<Vec<_>>>()
        };
        let flags = String::from_utf8(self.tools.cached(self.key, LINKER_FLAGS)?).ok()?;
        let (texts, objects) =
            all(package::go_names(self.package)).zip(all(package::object_names(self.package)))?;
        self.publish(texts);
        let linker_flags = flags.split_terminator('\0').map(String::from).collect();
        Some(Compiled { objects, linker_flags, warnings: String::new() })
    }

    fn build(&self) -> Outcome<Compiled> {
        let remember = |names: Vec<String>, files: &[Vec<u8>]| {
            names
                .iter()
                .zip(files)
                .for_each(|(name, contents)| self.tools.remember(self.key, name, contents));
        };
        let build = PackageBuild::new(self.tools, self.package)?;
        let (texts, translation_warnings) = build.translate()?;
        remember(package::go_names(self.package), &texts);
        self.publish(texts);
        let mut compiled = build.compile()?;
        compiled.warnings.insert_str(0, &translation_warnings);
        remember(package::object_names(self.package), &compiled.objects);
        let flags: String = compiled.linker_flags.iter().flat_map(|flag| [flag, "\0"]).collect();
        self.tools.remember(self.key, LINKER_FLAGS, flags.as_bytes());
        Ok(compiled)
    }
}
