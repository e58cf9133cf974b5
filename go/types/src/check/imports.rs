//! The scope of a file.

use std::sync::atomic::{AtomicBool, Ordering};

use gust_base::{HashMap, Name, name};
use gust_syntax::{Import, literal};

use super::Site;
use super::scope::{Binding, is_blank};
use crate::{ObjId, PkgId, is_exported};

/// The names that a file's imports declare.
#[derive(Default)]
pub(crate) struct FileScope {
    /// With the index of the import that declares each.
    names: HashMap<Name, (Binding, usize)>,
    used: Vec<AtomicBool>,
}

impl FileScope {
    #[inline]
    pub(super) fn of(pkg: PkgId, file_index: usize) -> &'static Self {
        let part = pkg.part(file_index);
        // Only a trusted package leaves this until now, and its imports clash with nothing.
        part.imports
            .get_or_init(|| Importer::new(pkg, &HashMap::default()).file_scope(Site::new(pkg, part.file)))
    }

    /// What `name` denotes. A name from a dot import counts as a use of that; a package name does not yet.
    #[inline]
    pub(super) fn lookup(&self, name: Name) -> Option<Binding> {
        let &(binding, _) = self.names.get(&name)?;
        if matches!(binding, Binding::Object(_)) {
            self.mark_used(name);
        }
        Some(binding)
    }

    pub(super) fn mark_used(&self, name: Name) {
        let used = self.names.get(&name).map(|&(_, import)| &self.used[import]);
        // Reading first keeps threads from fighting over the cache line.
        if let Some(used) = used.filter(|used| !used.load(Ordering::Relaxed)) {
            used.store(true, Ordering::Relaxed);
        }
    }
}

/// Makes the scopes of one package's files.
pub(super) struct Importer<'a> {
    packages: HashMap<Name, PkgId>,
    declared: &'a HashMap<Name, ObjId>,
}

impl<'a> Importer<'a> {
    pub fn new(pkg: PkgId, declared: &'a HashMap<Name, ObjId>) -> Self {
        Self { packages: pkg.data().source.imports.iter().copied().collect(), declared }
    }

    pub fn file_scope(&self, site: Site) -> FileScope {
        let mut scope = FileScope::default();
        for (index, import) in site.file.imports.iter().enumerate() {
            let is_unsafe = import.path == name!("unsafe");
            let pkg = if is_unsafe {
                Some(PkgId::unsafe_package())
            } else {
                self.packages.get(&import.path).copied()
            };
            let last_element = || Name::new(import.path.as_str().rsplit('/').next().unwrap_or_default());
            let name = import.name.or(pkg.map(PkgId::name)).unwrap_or_else(last_element);
            scope.used.push((pkg.is_none() || is_blank(name) || name == name!("init")).into());
            if pkg.is_none() && !missing_import(site, import) {
                continue;
            }
            if name == name!("init") {
                error!(
                    site,
                    site.file.pos_at(import.offset),
                    "cannot import package as init - init must be a func"
                );
            } else if name == name!(".") {
                let members = pkg.iter().flat_map(|pkg| &pkg.contents().scope);
                for (&name, &obj) in members.filter(|(name, _)| is_exported(**name)) {
                    self.import_name(site, &mut scope, name, Binding::Object(obj), index);
                }
            } else if !is_blank(name) {
                self.import_name(site, &mut scope, name, Binding::Package(pkg), index);
            }
        }
        scope
    }

    fn import_name(&self, site: Site, scope: &mut FileScope, name: Name, binding: Binding, index: usize) {
        let file = site.file;
        let pos_of = |index: usize| file.pos_at(file.imports[index].offset);
        if let Err(taken) = scope.names.try_insert(name, (binding, index)) {
            let other = pos_of(taken.entry.get().1).position();
            error!(
                site,
                pos_of(index),
                "{name} redeclared in this block\n\t{other}: other declaration of {name}"
            );
        } else if let Some(pos) = self.declared.get(&name).and_then(|obj| obj.pos()) {
            let (how, pkg) = match binding {
                Binding::Object(obj) => ("dot-import", obj.package()),
                Binding::Package(pkg) => ("import", pkg),
                _ => return,
            };
            let (package, path) = (pkg.map_or(name, PkgId::name), file.imports[index].path);
            let other = format!("{}: other declaration of {name}", pos_of(index).position());
            error!(
                site,
                pos, "{name} already declared through {how} of package {package} (\"{path}\")\n\t{other}"
            );
        }
    }
}

/// Reports an import that has no package, and says whether its path is well formed.
fn missing_import(site: Site, import: &Import) -> bool {
    let (pos, path) = (site.file.pos_at(import.path_offset), import.path.as_str());
    let is_illegal =
        |c: char| c.is_control() || c.is_whitespace() || "!\"#$%&'()*,:;<=>?[\\]^{|}`\u{fffd}".contains(c);
    let flaw = match path.chars().find(|&c| is_illegal(c)) {
        Some(c) => Some(format!("invalid character U+{:04X} {}", u32::from(c), literal::quote_rune(c))),
        None => path.is_empty().then(|| "empty string".into()),
    };
    let reason =
        if path.starts_with('/') { "import path cannot be absolute path" } else { "package not found" };
    match &flaw {
        Some(flaw) => error!(site, pos, "invalid import path ({flaw})"),
        None if path.contains("//") => {
            let canonical = path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
            error!(site, pos, "non-canonical import path \"{path}\" (should be \"{canonical}\")");
        }
        None => error!(site, pos, "could not import {path} ({reason})"),
    }
    flaw.is_none()
}

pub(super) fn report_unused(pkg: PkgId) {
    for (file_index, file) in pkg.files().enumerate() {
        let (site, scope) = (Site::new(pkg, file), FileScope::of(pkg, file_index));
        for (index, import) in file.imports.iter().enumerate() {
            if scope.used[index].load(Ordering::Relaxed) {
                continue;
            }
            let (path, pos) = (import.path, file.pos_at(import.offset));
            let imported = pkg.data().source.imports.iter().find(|&&(written, _)| written == path);
            let name = import.name.or(imported.map(|(_, pkg)| pkg.name())).filter(|&name| name != name!("."));
            match name.filter(|name| path.as_str().rsplit('/').next() != Some(name.as_str())) {
                Some(name) => error!(site, pos, "\"{path}\" imported as {name} and not used"),
                None => error!(site, pos, "\"{path}\" imported and not used"),
            }
        }
    }
}
