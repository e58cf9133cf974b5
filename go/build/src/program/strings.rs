//! String variables that get their value when the program is linked.

use gust_base::{Diagnostic, HashMap, Name};
use gust_load::PackageIndex;
use gust_object::{Blob, Reloc, RelocKind, Section, Sym};

use super::names::Names;
use crate::linkage::Definition;
use crate::{Build, LinkOptions};

impl Build {
    /// The link name and the value of each; of two with one name, the later counts.
    pub(super) fn linked_strings(
        &self,
        main: PackageIndex,
        options: &LinkOptions,
    ) -> Result<Vec<(Name, Name)>, Vec<Diagnostic>> {
        let (graph, toolchain) = (self.graph, &self.graph.toolchain);
        let goroot =
            if graph.config.trimpath { &[] } else { toolchain.goroot.as_os_str().as_encoded_bytes() };
        let own = [
            ("runtime.buildVersion", Name::new(&graph.runtime_version())),
            ("runtime.defaultGOROOT", Name::from_bytes(goroot)),
            ("runtime.modinfo", Name::from_bytes(self.module_info(main)?)),
            ("runtime.godebugDefault", Name::new(&graph.default_godebug(main))),
        ];
        let given = options.strings.iter().map(|(name, value)| {
            let (path, variable) = name.rsplit_once('.').unwrap_or_default();
            (Name::new(&format!("{}.{variable}", gust_abi::packages::symbol_prefix(path))), Name::new(value))
        });
        Ok(own.into_iter().map(|(name, value)| (Name::new(name), value)).chain(given).collect())
    }

    /// Asking can run the version control system, so the answer is kept.
    pub(super) fn module_info(&self, main: PackageIndex) -> Result<&[u8], Vec<Diagnostic>> {
        let info = self[main]
            .module_info
            .get_or_init(|| self.graph.modinfo(main).map_err(|error| error.to_string()));
        info.as_deref().map_err(|message| vec![Diagnostic::general(message)])
    }

    /// The blobs that replace those of the variables. As with `go`, a name that nothing has is ignored.
    pub(super) fn string_blobs(
        &self,
        names: &Names,
        strings: Vec<(Name, Name)>,
    ) -> Result<HashMap<Sym, &'static Blob>, Vec<Diagnostic>> {
        let (mut blobs, mut errors) = (HashMap::default(), Vec::new());
        for (name, value) in strings {
            match names.definitions(name).first() {
                Some(Definition::Variable { is_string: true, .. }) => {
                    blobs.insert(
                        names.resolve(Sym::data(name)),
                        &*Box::leak(Box::new(string_variable(name, value))),
                    );
                }
                Some(_) => {
                    errors.push(Diagnostic::general(format!(
                        "{name}: cannot set with -X: not a var of type string"
                    )));
                }
                None => {}
            }
        }
        if errors.is_empty() { Ok(blobs) } else { Err(errors) }
    }
}

fn string_variable(name: Name, value: Name) -> Blob {
    let length = value.as_bytes().len() as u64;
    let mut blob = Blob::new(name, Section::Data, 8, [0, length].map(u64::to_le_bytes).concat());
    blob.pointer_mask = vec![1];
    blob.relocs.extend((length > 0).then(|| Reloc::new(0, RelocKind::Address, Sym::bytes(value), 0)));
    blob
}
