//! What each link name stands for in one program.

use gust_abi::packages::symbol_prefix;
use gust_base::{Diagnostic, HashMap, HashSet, Name};
use gust_load::PackageIndex;
use gust_object::{Abi, Blob, BlobFlags, Sym, SymKind};
use smallvec::SmallVec;

use crate::Build;
use crate::linkage::Definition;

type Definitions = SmallVec<[Definition; 2]>;

pub(super) struct Names {
    build: &'static Build,
    /// Each package by the prefix of its symbols.
    packages: HashMap<String, PackageIndex>,
    pub assembly: HashMap<Sym, &'static Blob>,
    linknames: HashMap<Name, Definitions>,
    c_imports: HashSet<Name>,
    /// The program has `.syso` files, whose symbols assembly can use without declaring them.
    has_objects: bool,
    /// The variables that another of the same name replaces.
    merged: HashMap<Sym, Sym>,
}

impl Names {
    pub fn new(build: &'static Build, packages: &[PackageIndex]) -> Result<Self, Vec<Diagnostic>> {
        let prefixed =
            |&index: &PackageIndex| (symbol_prefix(build[index].source.link_path.as_str()).into(), index);
        let mut names = Self {
            build,
            packages: packages.iter().map(prefixed).collect(),
            assembly: HashMap::default(),
            linknames: HashMap::default(),
            c_imports: packages.iter().flat_map(|&index| build[index].facts().foreign_names()).collect(),
            has_objects: packages.iter().any(|&index| !build[index].source.syso_files.is_empty()),
            merged: HashMap::default(),
        };
        let mut errors = Vec::new();
        for facts in packages.iter().map(|&index| build[index].facts()) {
            for (sym, blob) in &facts.assembly {
                if names.assembly.try_insert(*sym, blob).is_err()
                    && !blob.flags.contains(BlobFlags::DUPLICATES_OK)
                {
                    errors.push(duplicate(blob.name.interned()));
                }
            }
            for &(name, definition) in &facts.linknames {
                names.linknames.entry(name).or_default().push(definition);
            }
        }
        let is_body =
            |definition: &&Definition| matches!(definition, Definition::Function { has_body: true, .. });
        let redefined =
            names.linknames.iter().filter(|(_, definitions)| definitions.iter().filter(is_body).count() > 1);
        errors.extend(redefined.map(|(&name, _)| duplicate(name)));
        Diagnostic::sort(&mut errors);
        names.merge_variables();
        if errors.is_empty() { Ok(names) } else { Err(errors) }
    }

    pub fn package(&self, prefix: &str) -> Option<PackageIndex> {
        self.packages.get(prefix).copied()
    }

    /// Whether a name that nothing in Go defines is the linker's or C's to define.
    pub fn is_external(&self, name: Name) -> bool {
        gust_link::defines(name)
            || self.c_imports.contains(&name)
            || self.has_objects && !name.as_str().contains('.')
    }

    /// The functions that C can call, by their C names, if the program has the C library.
    pub fn c_exports(&self, packages: &[PackageIndex]) -> Vec<(Name, Sym)> {
        let exports = packages.iter().flat_map(|&index| &self.build[index].facts().c_exports);
        // C calls a function by the convention that it is defined with, and never through a wrapper.
        let entry = |&(name, c_name): &(Name, Name)| {
            let assembled = Some(Sym::named(name, Abi::Stack)).filter(|sym| self.assembly.contains_key(sym));
            (c_name, assembled.unwrap_or(Sym::named(name, Abi::Internal)))
        };
        exports.filter(|_| self.package("runtime/cgo").is_some()).map(entry).collect()
    }

    /// The Go declarations of `name`: that of the package which the name starts with, then the linknames.
    pub fn definitions(&self, name: Name) -> Definitions {
        let text = name.as_str();
        let last_element = text.rfind('/').unwrap_or(0);
        let owner = text[last_element..].find('.').and_then(|dot| self.package(&text[..last_element + dot]));
        let own = owner.and_then(|index| self.build.look_up(index, name));
        own.into_iter().chain(self.linknames.get(&name).into_iter().flatten().copied()).collect()
    }

    /// Code refers to a variable without a linkname directly, although assembly or a linkname
    /// elsewhere may define it too.
    fn merge_variables(&mut self) {
        let is_variable = |definition: &Definition| matches!(definition, Definition::Variable { .. });
        let linknamed = self.linknames.iter().filter(|(_, definitions)| definitions.iter().any(is_variable));
        let assembled =
            self.assembly.values().filter(|blob| blob.func.is_none() && !blob.name.as_str().contains("<>"));
        let mut merged = HashMap::default();
        for name in linknamed.map(|(&name, _)| name).chain(assembled.map(|blob| blob.name.interned())) {
            let winner = self.resolve_name(name, Abi::Stack);
            for definition in self.definitions(name) {
                if let Definition::Variable { sym, .. } = definition {
                    merged.extend((sym != winner).then_some((sym, winner)));
                }
            }
        }
        self.merged = merged;
    }

    pub fn resolve(&self, sym: Sym) -> Sym {
        match sym.kind() {
            SymKind::Named(name, abi) => self.resolve_name(name, abi),
            _ => self.merged.get(&sym).copied().unwrap_or(sym),
        }
    }

    fn resolve_name(&self, name: Name, abi: Abi) -> Sym {
        if self.c_imports.contains(&name) {
            return Sym::data(name);
        }
        let named = Sym::named(name, abi);
        let assembled = self.assembly.get(&named);
        if assembled
            .is_some_and(|blob| blob.func.is_some() || !blob.bytes.is_empty() || !blob.relocs.is_empty())
        {
            return named;
        }
        let other_abi = if abi == Abi::Stack { Abi::Internal } else { Abi::Stack };
        let can_wrap =
            self.assembly.get(&Sym::named(name, other_abi)).is_some_and(|blob| blob.func.is_some());
        // A body beats a wrapper of assembly, which beats a variable. Of variables, the one with
        // contents wins, or else the larger.
        let rank = |&definition: &Definition| match definition {
            Definition::Function { internal, stack, has_body } => {
                let entry = if abi == Abi::Internal { internal } else { stack };
                (has_body || can_wrap).then_some(((2 + u8::from(has_body), 0), entry))
            }
            Definition::Variable { sym, has_contents, size, .. } => {
                Some(((u8::from(has_contents), size), sym))
            }
        };
        let best = self.definitions(name).iter().rev().filter_map(rank).max_by_key(|&(rank, _)| rank);
        match best {
            Some(((0..=1, size), _)) if assembled.is_some_and(|blob| blob.size > size) => named,
            Some(((0..=1, _), _)) if self.assembly.contains_key(&Sym::named(name, other_abi)) => {
                Sym::named(name, other_abi)
            }
            Some((_, sym)) => sym,
            None => named,
        }
    }
}

fn duplicate(name: Name) -> Diagnostic {
    Diagnostic::general(format!("duplicated definition of symbol {name}"))
}
