//! Assembles a package's `.s` files.

use std::path::Path;
use std::sync::OnceLock;

use gust_abi::packages::{allows_abi_selectors, symbol_prefix};
use gust_base::{Diagnostic, FileId, Name};
use gust_load::PackageIndex;
use gust_object::{Blob, Sym};
use gust_types::{ObjId, ObjKind};
use rayon::prelude::*;

use crate::{Build, Phase};

/// The Go side of the package being assembled.
struct GoSide<'a> {
    build: &'a Build,
    index: PackageIndex,
    header: OnceLock<String>,
}

impl Build {
    pub(crate) fn assemble(&self, index: PackageIndex) -> Result<Vec<(Sym, Blob)>, Vec<Diagnostic>> {
        let source = self[index].source;
        let path = source.link_path.as_str();
        let allow_abi_selectors = source.std && allows_abi_selectors(path);
        let config = &self.graph.config;
        let mut defines =
            vec!["GOOS_linux".into(), "GOARCH_amd64".into(), format!("GOAMD64_v{}", config.amd64_level)];
        if allow_abi_selectors {
            defines.extend(config.experiments.iter().map(|name| format!("GOEXPERIMENT_{name}")));
        }
        defines.extend_from_slice(self.flags(index).assembler.defines);
        let package = GoSide { build: self, index, header: OnceLock::new() };
        let (prefix, include_dirs) = (&symbol_prefix(path), &self.include_dirs(index));
        let assemble = |file: &FileId| {
            let options = gust_asm::Options {
                prefix,
                include_dirs,
                defines: &defines,
                allow_abi_selectors,
                package: &package,
            };
            self.timings.measure(Phase::Assemble, || {
                gust_asm::assemble(Path::new(file.source().path.as_str()), &options)
            })
        };
        let files: Vec<_> = source
            .asm_files
            .par_iter()
            .filter(|&&file| !gust_cgo::is_c_assembly(source, file))
            .map(assemble)
            .collect();
        Ok(files.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

impl GoSide<'_> {
    fn declaration(&self, link_name: Name, kind: ObjKind) -> Option<ObjId> {
        let id = self.build[self.index].id();
        let renamed = id.linknames().iter().find(|&&(_, name)| name == link_name).map(|&(obj, _)| obj);
        renamed.or_else(|| self.build.object_named(self.index, link_name)).filter(|obj| obj.kind() == kind)
    }
}

impl gust_asm::Package for GoSide<'_> {
    fn header(&self) -> &[u8] {
        self.header.get_or_init(|| gust_meta::assembly::header(self.build[self.index].id())).as_bytes()
    }

    fn argument_maps(&self, function: Name) -> Option<Vec<u8>> {
        self.declaration(function, ObjKind::Func).map(gust_meta::assembly::argument_map)
    }

    fn pointer_mask(&self, variable: Name) -> Option<Vec<u8>> {
        self.declaration(variable, ObjKind::Var).map(|var| gust_symbols::pointer_mask(var.ty()))
    }

    /// The package's own files are those that were loaded and hashed, overlays included.
    fn read(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        let source = self.build[self.index].source;
        let mut loaded = source.asm_files.iter().chain(&source.header_files).map(|file| file.source());
        match loaded.find(|file| Path::new(file.path.as_str()) == path) {
            Some(file) => Ok(file.text.to_vec()),
            None => std::fs::read(path),
        }
    }

    fn recorded_path(&self, path: Name) -> Name {
        self.build.recorded_path(self.index, path)
    }
}
