//! What lowering asks about the build.

use gust_base::Name;
use gust_object::Abi;
use gust_types::{ObjId, PkgId};

use crate::Build;

impl gust_lower::Env for Build {
    fn package(&self, path: &str) -> PkgId {
        let index = if path == "runtime" { self.runtime } else { self.graph.find(path) };
        self[index.expect("the runtime and its imports are loaded")].id()
    }

    fn assembly_abi(&self, function: ObjId) -> Option<Abi> {
        self.assembly_abi(self.index_of(function.package()?)?, gust_symbols::object_link_name(function))
    }

    fn options(&self, package: PkgId) -> gust_lower::Options {
        let index = self.index_of(package);
        let flags = index.map(|index| self.flags(index)).unwrap_or_default();
        gust_lower::Options {
            is_runtime: index.is_some_and(|index| self.is_runtime(index)),
            no_optimize: flags.no_optimize,
            no_inlining: flags.no_inline,
            race: self.graph.config.race,
            checks_pointers: flags.checks_pointers,
        }
    }

    fn processor_level(&self) -> u8 {
        self.graph.config.amd64_level as u8
    }

    fn recorded_path(&self, package: PkgId, path: Name) -> Name {
        self.index_of(package).map_or(path, |index| self.recorded_path(index, path))
    }
}
