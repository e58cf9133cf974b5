//! What a package offers to references by link name: its assembly, its linknames and its declarations.

use std::borrow::Cow;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, OnceLock, PoisonError};

use gust_abi::packages::symbol_prefix;
use gust_base::{HashMap, Name};
use gust_load::PackageIndex;
use gust_object::{Abi, Blob, Sym};
use gust_symbols::Item;
use gust_types::{ObjId, ObjKind, TypeList};

use crate::Build;

/// A Go declaration, as a link name finds it. Its symbols are units.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Definition {
    /// A function's entry for each convention. Without a body, each is a wrapper of the other's name.
    Function {
        internal: Sym,
        stack: Sym,
        has_body: bool,
    },
    Variable {
        sym: Sym,
        has_contents: bool,
        size: u64,
        is_string: bool,
    },
}

/// What linking needs of a valid package, so that it need not be parsed again.
#[derive(Default)]
pub(crate) struct Facts {
    /// What [`gust_types::PkgId::directory`] gave, and the number of files.
    pub directory: (Cow<'static, [u8]>, usize),
    pub assembly: Vec<(Sym, Blob)>,
    pub linknames: Vec<(Name, Definition)>,
    /// The symbols that C defines.
    pub c_imports: Vec<Name>,
    /// The link name and the C name of each symbol that Go code takes from a shared library, and the library.
    pub shared_imports: Vec<(Name, (Name, Name))>,
    /// The link name and the C name of each function that C can call.
    pub c_exports: Vec<(Name, Name)>,
    /// The answers so far about the link names that start with the package's prefix.
    pub lookups: Mutex<HashMap<Name, Option<Definition>>>,
    /// The init task, if the package has anything to run.
    pub init_task: OnceLock<Option<Sym>>,
    /// The convention of each function that the assembly defines.
    pub assembly_abis: OnceLock<HashMap<Name, Abi>>,
}

impl Facts {
    /// The link names that C defines.
    pub fn foreign_names(&self) -> impl Iterator<Item = Name> {
        self.c_imports.iter().chain(self.shared_imports.iter().map(|(name, _)| name)).copied()
    }
}

impl Build {
    pub(crate) fn gather_facts(&self, index: PackageIndex, assembly: Vec<(Sym, Blob)>) -> Facts {
        let named = self[index].id().linknames().iter();
        let linknames = named.filter_map(|&(obj, name)| Some((name, self.definition(obj)?))).collect();
        let c_imports = self.cgo_directives(index, "cgo_import_static").flatten().copied().collect();
        let ends = |names: &[Name]| Some((*names.first()?, *names.last()?));
        let c_exports = self.cgo_directives(index, "cgo_export_static").filter_map(ends).collect();
        let shared = |names: &[Name]| {
            names.try_into().ok().map(|[own, c_name, library]: [Name; 3]| (own, (c_name, library)))
        };
        let shared_imports = self.cgo_directives(index, "cgo_import_dynamic").filter_map(shared).collect();
        let directory = (self[index].id().directory().into(), self[index].id().files().count());
        Facts { directory, assembly, linknames, c_imports, shared_imports, c_exports, ..Facts::default() }
    }

    /// The declaration whose usual link name is `name`, if it has no linkname.
    pub(crate) fn look_up(&self, index: PackageIndex, name: Name) -> Option<Definition> {
        let lookups = || self[index].facts().lookups.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = lookups().get(&name) {
            return known;
        }
        let obj = self.object_named(index, name).filter(|obj| obj.linkname().is_none());
        let definition = obj.and_then(|obj| self.definition(obj));
        lookups().insert(name, definition);
        self[index].is_dirty.store(true, Ordering::Relaxed);
        definition
    }

    /// The object that `prefix.F`, `prefix.T.M` or `prefix.(*T).M` spells.
    pub(crate) fn object_named(&self, index: PackageIndex, name: Name) -> Option<ObjId> {
        let id = self[index].id();
        let local = name.as_str().strip_prefix(&*symbol_prefix(id.path().as_str()))?.strip_prefix('.')?;
        let Some((receiver, method)) = local.split_once('.') else { return id.lookup(Name::new(local)) };
        let pointee = receiver.strip_prefix("(*").and_then(|rest| rest.strip_suffix(')'));
        let method = id.lookup(Name::new(pointee.unwrap_or(receiver)))?.method(Name::new(method))?;
        (method.has_pointer_receiver() == pointee.is_some()).then_some(method)
    }

    fn definition(&self, obj: ObjId) -> Option<Definition> {
        let unit = |item: Item| self.stable(item.sym());
        let entry = |abi| {
            let is_body = obj.has_body() && gust_symbols::function_abi(obj) == abi;
            unit(if is_body {
                Item::Func { obj, args: TypeList::EMPTY }
            } else {
                Item::AbiWrapper { obj, abi }
            })
        };
        let ty = obj.ty();
        match obj.kind() {
            ObjKind::Func if obj.type_params().is_empty() => Some(Definition::Function {
                internal: entry(Abi::Internal),
                stack: entry(Abi::Stack),
                has_body: obj.has_body(),
            }),
            ObjKind::Var => Some(Definition::Variable {
                sym: unit(Item::Var(obj)),
                has_contents: obj.has_body(),
                size: ty.size(),
                is_string: ty == gust_types::TypeId::STRING,
            }),
            _ => None,
        }
    }

    pub(crate) fn init_task(&self, index: PackageIndex) -> Option<Sym> {
        let package = &self[index];
        *package.facts().init_task.get_or_init(|| {
            package.is_dirty.store(true, Ordering::Relaxed);
            let has_work = gust_meta::init::plan(package.id()).has_work();
            has_work.then(|| self.stable(Item::InitTask(package.id()).sym()))
        })
    }

    /// The convention of the function `name`, if this package's assembly defines it.
    pub(crate) fn assembly_abi(&self, index: PackageIndex, name: Name) -> Option<Abi> {
        let facts = self[index].facts();
        let functions = || {
            facts
                .assembly
                .iter()
                .filter_map(|(_, blob)| Some((blob.name.interned(), blob.func.as_ref()?.abi?)))
        };
        facts.assembly_abis.get_or_init(|| functions().collect()).get(&name).copied()
    }
}
