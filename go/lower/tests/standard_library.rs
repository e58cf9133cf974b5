//! Lowers every function of some standard packages, with all that those mention, and verifies the SSA.

use std::panic::{AssertUnwindSafe, catch_unwind};

use gust_base::{HashMap, HashSet, Name};
use gust_load::{Config, Graph, PackageIndex, Toolchain};
use gust_lower::{Env, Options, lower};
use gust_object::{Abi, Sym};
use gust_ssa::{Level, verify};
use gust_symbols::{Item, link_name};
use gust_types::{ObjId, ObjKind, PackageSource, PkgId, TypeList};

/// Between them and their imports, these use nearly all of the language.
const PATTERNS: &str = "fmt iter context";

struct Library {
    graph: Graph,
    checked: HashMap<PackageIndex, PkgId>,
    options: Options,
}

impl Env for Library {
    fn package(&self, path: &str) -> PkgId {
        self.checked[&self.graph.find(path).unwrap()]
    }

    fn assembly_abi(&self, _: ObjId) -> Option<Abi> {
        None
    }

    fn options(&self, package: PkgId) -> Options {
        Options { is_runtime: gust_abi::packages::is_runtime(package.path().as_str()), ..self.options }
    }

    fn processor_level(&self) -> u8 {
        1
    }

    fn recorded_path(&self, _: PkgId, path: Name) -> Name {
        path
    }
}

impl Library {
    fn load(options: Options) -> Self {
        let toolchain = Toolchain::find().unwrap();
        let config = Config { cgo: false, ..Config::new(&toolchain, toolchain.source_root()).unwrap() };
        let patterns: Vec<_> = PATTERNS.split(' ').map(String::from).collect();
        let graph = gust_load::load(&toolchain, &config, &patterns).unwrap();
        let mut library = Self { graph, checked: HashMap::default(), options };
        (0..library.graph.packages.len()).for_each(|index| _ = library.check(PackageIndex::new(index)));
        library
    }

    fn check(&mut self, index: PackageIndex) -> PkgId {
        if self.graph[index].import_path.as_str() == "unsafe" {
            return PkgId::unsafe_package();
        }
        if let Some(&id) = self.checked.get(&index) {
            return id;
        }
        let imports: Vec<_> =
            self.graph[index].imports.iter().map(|import| (import.path, import.package)).collect();
        let imports = imports.into_iter().map(|(path, import)| (path, self.check(import))).collect();
        let package = &self.graph[index];
        let syntax = gust_syntax::Options { std: true, runtime: true, ..Default::default() };
        let parse = |&file| &*Box::leak(Box::new(gust_syntax::parse(file, &syntax).unwrap()));
        let id = PkgId::create(PackageSource {
            path: package.import_path,
            files: package.go_files.iter().map(parse).collect(),
            imports,
            go_minor_version: package.go_minor_version,
            allows_missing_bodies: true,
        });
        id.check_declarations();
        assert_eq!(id.check_bodies(), []);
        self.checked.insert(index, id);
        id
    }

    fn roots(&self) -> Vec<Sym> {
        let is_root =
            |obj: &&ObjId| obj.kind() == ObjKind::Func && obj.has_body() && obj.type_params().is_empty();
        let objects = self.checked.values().flat_map(|package| package.objects()).filter(is_root);
        let functions = objects.map(|&obj| Item::Func { obj, args: TypeList::EMPTY });
        let parts = |&pkg| {
            (0..gust_meta::init::plan(pkg).parts.len() as u32).map(move |part| Item::Init { pkg, part })
        };
        functions.chain(self.checked.values().flat_map(parts)).map(Item::sym).collect()
    }
}

/// The number of functions, and what is wrong with them.
fn lower_all(options: Options) -> (usize, Vec<String>) {
    let library = Library::load(options);
    let mut pending = library.roots();
    let (mut seen, mut faults): (HashSet<Sym>, _) = (pending.iter().copied().collect(), Vec::new());
    while let Some(root) = pending.pop() {
        let Ok(funcs) = catch_unwind(AssertUnwindSafe(|| lower(root, &library).unwrap())) else {
            faults.push(format!("{}: lowering panicked", link_name(root)));
            continue;
        };
        for (_, func) in funcs {
            faults.extend(verify(&func, Level::High).err().map(|fault| format!("{}: {fault}", func.name)));
            let is_root =
                |&sym: &Sym| Item::of(sym).is_some_and(|item| item.is_code() && item.owner().is_none());
            pending.extend(
                func.insts.iter().map(|inst| inst.sym).filter(|sym| is_root(sym) && seen.insert(*sym)),
            );
        }
    }
    (seen.len(), faults)
}

#[test]
fn every_function_verifies() {
    let debugging = Options {
        no_optimize: true,
        no_inlining: true,
        race: true,
        checks_pointers: true,
        ..Options::default()
    };
    for options in [Options::default(), debugging] {
        let thread = std::thread::Builder::new().stack_size(256 << 20).spawn(move || lower_all(options));
        let (count, faults) = thread.unwrap().join().unwrap();
        assert!(faults.is_empty(), "{} faults:\n{}", faults.len(), faults.join("\n"));
        assert!(count > 5000, "only {count} functions");
    }
}
