//! Generates a whole package, as Go's compiler does, to test Gust on code that no program reaches.

use std::sync::{Mutex, PoisonError};

use gust_abi::packages::symbol_prefix;
use gust_base::Diagnostic;
use gust_load::PackageIndex;
use gust_object::Sym;
use gust_reach::{Supplier, Supply};
use gust_symbols::Item;
use gust_types::{ObjId, ObjKind, TypeList};

use crate::{Build, barriers};

/// Supplies what mentions one package, and treats the rest as defined elsewhere.
struct OnePackage {
    build: &'static Build,
    package: PackageIndex,
    errors: Mutex<Vec<Diagnostic>>,
}

impl Supplier for OnePackage {
    fn resolve(&self, sym: Sym) -> Sym {
        sym
    }

    fn blob(&self, sym: Sym) -> Supply {
        match self.build.unit(sym) {
            Some(unit) if unit.home.get() == Some(&self.package) => {
                self.build.supply(sym, unit, &self.errors)
            }
            _ => Supply::External,
        }
    }
}

impl Build {
    pub(crate) fn compile_all(&'static self, package: PackageIndex) -> Vec<Diagnostic> {
        self.attach_packs();
        let item = |&obj: &ObjId| match obj.kind() {
            _ if obj.name().as_bytes() == b"_" || !obj.type_params().is_empty() => None,
            ObjKind::Func if obj.has_body() => Some(Item::Func { obj, args: TypeList::EMPTY }),
            ObjKind::Var => Some(Item::Var(obj)),
            _ => None,
        };
        let declared =
            self[package].id().objects().iter().filter_map(item).map(|item| self.stable(item.sym()));
        let roots: Vec<_> = declared.chain(self.init_task(package)).collect();
        let supplier = OnePackage { build: self, package, errors: Mutex::default() };
        let reached = gust_reach::reach(&supplier, &roots);
        let mut errors = supplier.errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        if self.flags(package).as_runtime {
            errors.extend(barriers::check(&reached, &symbol_prefix(self[package].source.link_path.as_str())));
        }
        Diagnostic::sort(&mut errors);
        errors
    }
}
