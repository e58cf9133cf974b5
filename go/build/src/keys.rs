//! The hashes that say whether cached work still holds.
//!
//! Keys come from contents, never from times of modification. A package's *interface* key covers all
//! that is outside its function bodies, and its imports' interface keys. Its *bodies* key covers the
//! rest too. What a symbol takes from other packages' bodies is compared by value, elsewhere.

use gust_base::{FileId, HashMap};
use gust_cache::{Key, KeyHasher};
use gust_load::{Graph, PackageIndex};
use gust_syntax::{File, Node};
use rayon::prelude::*;

use crate::{Build, Phase};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PackageKeys {
    pub interface: Key,
    pub bodies: Key,
}

/// How much of a package something depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Interface,
    Bodies,
}

/// That part of a package is as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Premise(u32);

impl Premise {
    pub fn new(package: PackageIndex, level: Level) -> Self {
        Self(package.0 << 1 | level as u32)
    }

    pub fn package(self) -> PackageIndex {
        PackageIndex(self.0 >> 1)
    }
}

pub(crate) fn base_key(graph: &Graph, may_move_stack: bool) -> Key {
    let mut hasher = KeyHasher::new("gust");
    // Without its own executable to go by, a build can trust nothing but itself.
    match std::fs::read("/proc/self/exe") {
        Ok(executable) => hasher.add(Key::of(&executable)),
        Err(_) => hasher.add_debug((std::time::SystemTime::now(), std::process::id())),
    };
    let config = &graph.config;
    hasher.add_debug(config.fuzz);
    hasher.add_debug((config.race, config.trimpath, config.amd64_level, &config.experiments, may_move_stack));
    hasher.add(&graph.toolchain.version).add_debug(std::env::var_os("GUSTDEBUG")).finish()
}

impl Build {
    /// Gives every package its keys. Those that the cache has not seen are parsed on the way.
    pub(crate) fn compute_keys(&self) {
        let hash_all = || self.package_indices().map(|index| self.hash_sources(index)).collect::<Vec<_>>();
        let (base, hashes) = rayon::join(|| *self.base_key, hash_all);
        let own_keys = |(index, (setting, contents)): (PackageIndex, (Key, Key))| {
            let contents = KeyHasher::new("contents").add(base).add(setting).add(contents).finish();
            (
                KeyHasher::new("own")
                    .add(base)
                    .add(setting)
                    .add(self.declarations_key(index, contents))
                    .finish(),
                contents,
            )
        };
        let own: Vec<_> = self.package_indices().zip(hashes).map(own_keys).collect();
        let mut premises = HashMap::default();
        for ((package, (declarations, contents)), index) in self.packages.iter().zip(own).zip(0..) {
            let mut hasher = KeyHasher::new("interface");
            for import in &package.source.imports {
                hasher.add(import.path.as_bytes()).add(self[import.package].keys().interface);
            }
            let interface = hasher.add(declarations).finish();
            let bodies = hasher.add(contents).finish();
            package.keys.get_or_init(|| PackageKeys { interface, bodies });
            premises.insert(interface, Premise::new(PackageIndex(index), Level::Interface));
            premises.insert(bodies, Premise::new(PackageIndex(index), Level::Bodies));
        }
        self.premises.get_or_init(|| premises);
    }

    pub(crate) fn premise_key(&self, premise: Premise) -> Key {
        let keys = self[premise.package()].keys();
        if premise == Premise::new(premise.package(), Level::Bodies) { keys.bodies } else { keys.interface }
    }

    /// The hash of what surrounds the Go files, and that of those files and what they embed.
    fn hash_sources(&self, index: PackageIndex) -> (Key, Key) {
        self.timings.measure(Phase::ReadCache, || {
            let source = self[index].source;
            let mut setting = KeyHasher::new("setting");
            setting.add_debug((
                self[index].tag,
                source.name,
                source.std,
                source.go_minor_version,
                self.flags(index),
            ));
            for files in [&source.asm_files, &source.header_files, &source.c_files, &source.syso_files] {
                self.add_files(&mut setting, index, files);
            }
            setting.add_debug(self.c_job(index).ok().flatten().map(gust_cgo::Job::key));
            let mut contents = KeyHasher::new("files");
            self.add_files(&mut contents, index, &source.go_files);
            self.add_files(&mut contents, index, &source.cgo_files);
            for embed in &source.embeds {
                contents.add_debug((embed.pattern, embed.files.len()));
                embed.files.iter().for_each(|(name, file)| {
                    _ = contents.add(name.as_bytes()).add(Key::of(&file.source().text))
                });
            }
            (setting.finish(), contents.finish())
        })
    }

    fn add_files(&self, hasher: &mut KeyHasher, index: PackageIndex, files: &[FileId]) {
        hasher.add(files.len().to_le_bytes());
        for source in files.iter().map(|file| file.source()) {
            hasher.add(self.recorded_path(index, source.path).as_bytes()).add(Key::of(&source.text));
        }
    }

    /// The hash of a package's Go files without their function bodies.
    fn declarations_key(&self, index: PackageIndex, contents: Key) -> Key {
        // Waiting for cgo here would hold up every package.
        let store = self.options.cache.as_ref().filter(|_| self[index].source.cgo_files.is_empty());
        let Some(store) = store else { return contents };
        if let Some(key) = self.cached(contents).and_then(|bytes| bytes.try_into().ok()) {
            return Key(key);
        }
        let Ok(trees) = self.parse(index) else { return contents };
        self.timings.measure(Phase::WriteCache, || {
            let mut hasher = KeyHasher::new("declarations");
            for tree in trees {
                hasher.add(self.recorded_path(index, tree.id.source().path).as_bytes());
                hasher.add(Key::of(&text_without_bodies(tree)));
                // These directives may stand inside a body.
                tree.linknames
                    .iter()
                    .for_each(|linkname| _ = hasher.add_debug((linkname.local, linkname.remote)));
            }
            store.put(contents, &hasher.finish().0);
            hasher.finish()
        })
    }

    /// An entry of the cache, unless the build is to ignore it.
    pub(crate) fn cached(&self, key: Key) -> Option<Vec<u8>> {
        let store = self.options.cache.as_ref().filter(|_| !self.options.rebuild)?;
        self.timings.measure(Phase::ReadCache, || store.get(key))
    }
}

/// Keeps the bodies that static initialisation can evaluate.
fn text_without_bodies(tree: &File) -> Vec<u8> {
    let text = &tree.id.source().text;
    let (mut kept, mut start) = (Vec::with_capacity(text.len()), 0);
    for decl in &tree.decls {
        if let Node::Func { body: Some(body), .. } = tree[decl.node]
            && let Node::Block { close, .. } = tree[body]
            && !gust_meta::init::may_be_evaluated(tree, decl.node)
        {
            kept.extend_from_slice(&text[start..=tree.offset(body) as usize]);
            start = close as usize;
        }
    }
    kept.extend_from_slice(&text[start..]);
    kept
}
