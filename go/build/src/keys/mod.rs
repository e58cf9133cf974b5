//! The hashes that say whether cached work still holds.
//!
//! Keys come from contents. A package's *interface* key covers all
//! that is outside its function bodies, and the meaning of each imported name that is used there. Its
//! *bodies* key does the same for the rest. What a symbol takes from other packages' bodies is compared
//! by value, elsewhere.

mod declarations;
mod sources;

use gust_base::{HashMap, Name};
use gust_cache::wire::{Input, Output};
use gust_cache::{Key, KeyHasher};
use gust_load::{Graph, PackageIndex};
use rayon::prelude::*;

use crate::{Build, Phase};
use declarations::{Declarations, EVERY_NAME, Mention, Reader, Writer};

#[derive(Clone, Copy, Debug)]
pub(crate) struct PackageKeys {
    /// Covers the declarations of the package and of all that it imports, used or not.
    pub everything: Key,
    pub interface: Key,
    pub bodies: Key,
    /// Covers the bodies of the package and of all that it imports.
    pub all_bodies: u64,
}

/// The hashes of a package by itself.
struct Own {
    setting: Key,
    contents: Key,
    /// `None` if the source cannot be had or parsed yet; any change in it then counts for all its names.
    declarations: Option<Declarations>,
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
    let mut hasher = KeyHasher::new("base");
    hasher.add(gust_cache::own_identity());
    let config = &graph.config;
    hasher.add_debug((config.race, config.trimpath, config.amd64_level, &config.experiments, may_move_stack));
    hasher.add(&graph.toolchain.version).add_debug(std::env::var_os("GUSTDEBUG")).finish()
}

impl Build {
    /// Gives every package its keys. Those that the cache has not seen are parsed on the way.
    pub(crate) fn compute_keys(&self) {
        let hash = |index| {
            self.timings.measure(Phase::ReadCache, || (self.hash_setting(index), self.hash_contents(index)))
        };
        let (base, hashes) =
            rayon::join(|| *self.base_key, || self.package_indices().map(hash).collect::<Vec<_>>());
        let own = |(index, (setting, contents)): (PackageIndex, (Key, Key))| {
            let setting = KeyHasher::new("setting").add(base).add(setting).finish();
            let contents = KeyHasher::new("contents").add(setting).add(contents).finish();
            Own { setting, contents, declarations: self.declarations(index, contents) }
        };
        let own: Vec<_> = self.package_indices().zip(hashes).map(own).collect();
        let (mut premises, mut meanings) = (HashMap::default(), Vec::new());
        for index in (0..own.len()).map(PackageIndex::new) {
            let keys = self.timings.measure(Phase::ReadCache, || self.keys_of(index, &own, &mut meanings));
            premises.insert(keys.interface, Premise::new(index, Level::Interface));
            premises.insert(keys.bodies, Premise::new(index, Level::Bodies));
            self[index].keys.get_or_init(|| keys);
        }
        self.premises.get_or_init(|| premises);
    }

    /// `meanings` has those of each earlier package's declarations, and gains this one's.
    fn keys_of(&self, index: PackageIndex, own: &[Own], meanings: &mut Vec<Vec<u64>>) -> PackageKeys {
        let Own { setting, contents, declarations } = &own[index.index()];
        let imports = &self[index].source.imports;
        let mut hasher = KeyHasher::new("interface");
        hasher.add(setting).add(declarations.as_ref().map_or(*contents, |declarations| declarations.text));
        let mut whole = hasher.clone();
        imports.iter().for_each(|import| _ = whole.add(self[import.package].keys().everything));
        let everything = whole.finish();
        let keys = |interface, bodies: Key| {
            let imported: Vec<_> =
                imports.iter().map(|import| self[import.package].keys().all_bodies).collect();
            PackageKeys {
                everything,
                interface,
                bodies,
                all_bodies: declarations::digest((bodies, imported)),
            }
        };
        let Some(declarations) = declarations else {
            meanings.push(Vec::new());
            return keys(everything, whole.add(contents).finish());
        };
        let meaning = |mention: &Mention| {
            let import = imports[mention.import as usize].package;
            let exporter = own[import.index()].declarations.as_ref().filter(|_| mention.name != EVERY_NAME);
            match exporter.map(|exporter| exporter.group_of(mention.name)) {
                Some(group) => group.map_or(0, |group| meanings[import.index()][group]),
                None => self[import].keys().everything.short(),
            }
        };
        let mentioned: Vec<_> = declarations.mentions.iter().map(meaning).collect();
        meanings.push(declarations.meanings(setting.short(), &mentioned));
        let (outside, inside) = mentioned.split_at(declarations.mentions_outside_bodies);
        let interface = hasher.add(declarations::digest(outside).to_le_bytes()).finish();
        let bodies = hasher.add(declarations::digest(inside).to_le_bytes()).add(contents).finish();
        keys(interface, bodies)
    }

    /// A hash of every body that could be inlined into a function with these premises, or be called by it.
    pub(crate) fn surroundings(&self, premises: &[Premise]) -> u64 {
        let packages = premises.iter().map(|premise| premise.package()).chain(self.runtime);
        // Each term is a hash already, and the order of packages differs from build to build.
        packages.fold(0, |sum, package| sum.wrapping_add(self[package].keys().all_bodies))
    }

    pub(crate) fn premise_key(&self, premise: Premise) -> Key {
        let keys = self[premise.package()].keys();
        if premise == Premise::new(premise.package(), Level::Bodies) { keys.bodies } else { keys.interface }
    }

    fn declarations(&self, index: PackageIndex, contents: Key) -> Option<Declarations> {
        let source = self[index].source;
        // Waiting for cgo here would hold up every package.
        let store = self.options.cache.as_ref().filter(|_| source.cgo_files.is_empty())?;
        if let Some(known) = self.cached(contents).and_then(|bytes| Reader(bytes).get()) {
            return Some(known);
        }
        let trees = self.parse(index).as_ref().ok()?;
        let import = |path: Name| {
            let place = source.imports.iter().position(|import| import.path == path)?;
            Some((place as u32, self[source.imports[place].package].source.name))
        };
        self.timings.measure(Phase::WriteCache, || {
            let declarations = Declarations::new(trees, &import);
            store.put(contents, &Writer(Vec::new()).put(&declarations).0);
            Some(declarations)
        })
    }

    /// An entry of the cache, unless the build is to ignore it.
    pub(crate) fn cached(&self, key: Key) -> Option<&'static [u8]> {
        let store = self.options.cache.as_ref().filter(|_| !self.options.rebuild)?;
        self.timings.measure(Phase::ReadCache, || store.get(key))
    }
}
