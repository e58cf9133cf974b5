//! Packages: their files, imports and scope.

use std::borrow::Cow;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use gust_base::{Diagnostic, HashMap, Name, Table, name};
use gust_syntax::{Decl, File, Node, NodeId};

use crate::directory::Directory;
use crate::object::parse_skipped_body;
use crate::part::{Part, Piecemeal};
use crate::{Body, ObjId, check, universe};

static PACKAGES: Table<Package> = Table::new();

gust_base::entity! {
    /// One variant of a package. The order of ids depends on scheduling, so it must not reach output.
    pub struct PkgId;
}

/// The files of a package that is trusted to be valid.
pub struct TrustedFiles {
    pub count: usize,
    /// Gives the file with this index. It may skip function bodies, and must not wait for other threads.
    pub parse: Box<dyn Fn(usize) -> &'static File + Send + Sync>,
    /// What [`PkgId::directory`] gave when the package was checked.
    pub directory: Cow<'static, [u8]>,
}

/// What a package is made from.
pub struct PackageSource {
    /// The path that its symbols bear: `main` for a command.
    pub path: Name,
    /// The files in the order in which Go's compiler gets them, free of syntax errors.
    pub files: Vec<&'static File>,
    /// The package that each path, as the files write it, stands for. `unsafe` need not be listed.
    pub imports: Vec<(Name, PkgId)>,
    /// The `N` of the module's language version `go1.N`.
    pub go_minor_version: u32,
    /// Whether functions may lack bodies, as they may if there are assembly or C files.
    pub allows_missing_bodies: bool,
}

/// An assignment that initializes package-level variables.
#[derive(Clone, Debug)]
pub struct Initializer {
    /// More than one only if `value` has several results. Blank variables are objects too.
    pub vars: Vec<ObjId>,
    /// The expression, in [`Self::body`].
    pub value: NodeId,
}

impl Initializer {
    /// The checked declaration that holds the expression.
    pub fn body(&self) -> &'static Body {
        self.vars[0].body().expect("an initialized variable has a body")
    }
}

/// What a package declares. It is collected without resolving anything.
#[derive(Default)]
pub(crate) struct Contents {
    pub scope: HashMap<Name, ObjId>,
    pub objects: Vec<ObjId>,
    pub init_functions: Vec<ObjId>,
    /// The position in `objects` of the first of each file.
    pub file_starts: Vec<usize>,
    /// Sorted by [`ObjId::place`].
    pub linknames: Vec<(ObjId, Name)>,
}

/// What is noted while bodies are checked, to be looked at when all are.
#[derive(Default)]
pub(crate) struct Findings {
    /// Errors that count only if there are no others.
    pub late: Vec<Diagnostic>,
    pub flows: Vec<check::Flow>,
}

pub(crate) struct Package {
    /// Without its files, if the package is trusted.
    pub source: PackageSource,
    trusted: Option<TrustedFiles>,
    /// One for each file.
    parts: Box<[OnceLock<Part>]>,
    name: Name,
    imports: Vec<PkgId>,
    pub contents: OnceLock<Contents>,
    pub diagnostics: Mutex<Vec<Diagnostic>>,
    findings: Mutex<Findings>,
    init_order: OnceLock<Vec<Initializer>>,
    local_types: OnceLock<Vec<(u32, u32)>>,
}

/// The offsets of the names of the defined types inside a declaration.
fn local_type_offsets(file: &File, decl: &Decl) -> Vec<u32> {
    if let Node::Func { body: Some(body), .. } = file[decl.node]
        && let Node::SkippedBody { close } = file[body]
    {
        let text = &file.id.source().text[file.offset(body) as usize..close as usize];
        let tree = memchr::memmem::find(text, b"type").and_then(|_| parse_skipped_body(file, decl.node));
        return tree.map(|tree| local_type_offsets(&tree, &tree.decls[0])).unwrap_or_default();
    }
    let offset = |id| match file[id] {
        Node::TypeDecl { name, alias: false, .. } if id != decl.node => Some(file.offset(name)),
        _ => None,
    };
    decl.nodes.ids().filter_map(offset).collect()
}

impl PkgId {
    /// The newest language version, `go1.26`.
    pub const GO_MINOR_VERSION: u32 = 26;

    /// Registers a package and collects its declarations. Its imports must have been registered, but
    /// need not have been checked.
    pub fn create(source: PackageSource) -> Self {
        let name = source.files.first().map_or(source.path, |file| file.package);
        let pkg = Self::register(name, source, None);
        pkg.contents();
        pkg
    }

    /// Registers a package that is trusted to be valid, and so is never checked as a whole. Each of `files`,
    /// which stand in for those of `source`, is parsed when a query first needs it. Declarations and bodies are
    /// then resolved one by one, as any thread asks.
    pub fn open(name: Name, source: PackageSource, files: TrustedFiles) -> Self {
        Self::register(name, source, Some(files))
    }

    pub(crate) fn is_trusted(self) -> bool {
        self.data().trusted.is_some()
    }

    #[inline]
    pub(crate) fn piecemeal(self) -> Option<Piecemeal> {
        Some(Piecemeal { pkg: self, directory: Directory::open(&self.data().trusted.as_ref()?.directory)? })
    }

    fn register(name: Name, source: PackageSource, trusted: Option<TrustedFiles>) -> Self {
        let count = trusted.as_ref().map_or(source.files.len(), |files| files.count);
        let mut imports: Vec<_> = source.imports.iter().map(|&(_, pkg)| pkg).collect();
        imports.sort_by_key(|pkg| pkg.path().as_bytes());
        imports.dedup();
        Self::new(PACKAGES.push(Package {
            source,
            trusted,
            parts: (0..count).map(|_| OnceLock::new()).collect(),
            name,
            imports,
            contents: OnceLock::new(),
            diagnostics: Mutex::default(),
            findings: Mutex::default(),
            init_order: OnceLock::new(),
            local_types: OnceLock::new(),
        }))
    }

    /// Package `unsafe`. It has no files and needs no checking.
    pub fn unsafe_package() -> Self {
        static UNSAFE: LazyLock<PkgId> = LazyLock::new(|| {
            let source = PackageSource {
                path: name!("unsafe"),
                files: Vec::new(),
                imports: Vec::new(),
                go_minor_version: PkgId::GO_MINOR_VERSION,
                allows_missing_bodies: true,
            };
            let pkg = PkgId::register(source.path, source, None);
            pkg.data()
                .contents
                .get_or_init(|| Contents { scope: universe::unsafe_scope(pkg), ..Contents::default() });
            pkg
        });
        *UNSAFE
    }

    /// Resolves every package-level declaration, and says whether no error has been found so far. Call
    /// it once, after that of each import has returned. [`Self::check_bodies`] gives the errors.
    pub fn check_declarations(self) -> bool {
        check::declarations(self);
        self.diagnostics().is_empty()
    }

    /// Checks the function bodies and initializers, in parallel, and then what needs all of them. It
    /// does not need the bodies of other packages. Returns all of the package's errors, sorted.
    pub fn check_bodies(self) -> Vec<Diagnostic> {
        check::bodies(self);
        let mut diagnostics = self.diagnostics().clone();
        Diagnostic::sort(&mut diagnostics);
        // Go's compiler says each thing once for a line.
        let line = |error: &Diagnostic| error.position.map(|at| (at.path, at.line));
        diagnostics.dedup_by(|a, b| line(a) == line(b) && a.message == b.message);
        diagnostics
    }

    pub(crate) fn diagnostics(self) -> std::sync::MutexGuard<'static, Vec<Diagnostic>> {
        self.data().diagnostics.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn findings(self) -> std::sync::MutexGuard<'static, Findings> {
        self.data().findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    pub(crate) fn data(self) -> &'static Package {
        &PACKAGES[self.index()]
    }

    #[inline]
    pub(crate) fn contents(self) -> &'static Contents {
        self.data().contents.get_or_init(|| check::collect(self))
    }

    /// The path that its symbols bear.
    #[inline]
    pub fn path(self) -> Name {
        self.data().source.path
    }

    /// The name in its package clauses.
    pub fn name(self) -> Name {
        self.data().name
    }

    pub(crate) fn part(self, index: usize) -> &'static Part {
        let Package { source, trusted, parts, .. } = self.data();
        parts[index].get_or_init(|| {
            let file = trusted.as_ref().map_or_else(|| source.files[index], |files| (files.parse)(index));
            Part::new(file, check::create_objects(self, file, index as u32))
        })
    }

    pub(crate) fn parts(self) -> impl Iterator<Item = &'static Part> {
        (0..self.data().parts.len()).map(move |index| self.part(index))
    }

    /// The syntax trees.
    pub fn files(self) -> impl Iterator<Item = &'static File> {
        self.parts().map(|part| part.file)
    }

    /// The packages that it imports, sorted by path.
    pub fn imports(self) -> &'static [Self] {
        &self.data().imports
    }

    /// The package-level constant, variable, type or function called `name`.
    #[inline]
    pub fn lookup(self, name: Name) -> Option<ObjId> {
        match self.piecemeal() {
            Some(package) => package.lookup(name),
            None => self.contents().scope.get(&name).copied(),
        }
    }

    /// All top-level objects in source order, with methods, `init` functions and blank ones.
    pub fn objects(self) -> &'static [ObjId] {
        &self.contents().objects
    }

    /// Where `obj` is in [`Self::objects`], if it is there.
    #[inline]
    pub fn position(self, obj: ObjId) -> Option<usize> {
        let file = obj.declaration().filter(|_| obj.package() == Some(self))?.file_index as usize;
        Some(self.contents().file_starts[file] + self.part(file).objects.binary_search(&obj).ok()?)
    }

    /// The `init` functions, in the order in which they run.
    pub fn init_functions(self) -> &'static [ObjId] {
        &self.contents().init_functions
    }

    /// The initializers of package-level variables, in the order in which they run.
    pub fn init_order(self) -> &'static [Initializer] {
        let slot = &self.data().init_order;
        if slot.get().is_none() {
            let order = check::init_order(self);
            slot.get_or_init(|| order);
        }
        slot.get().map_or(&[], Vec::as_slice)
    }

    /// Each object that a `//go:linkname` names, in source order, with its [`ObjId::linkname`].
    pub fn linknames(self) -> &'static [(ObjId, Name)] {
        &self.contents().linknames
    }

    /// The `N` of the language version `go1.N` of one of its files.
    pub fn go_minor_version(self, file: &File) -> u32 {
        // Build constraints chose versions before they could change the language.
        file.go_minor_version.map_or(self.data().source.go_minor_version, |version| version.max(21))
    }

    /// The type inside a function whose [`ObjId::local_number`] is `number`.
    pub fn local_type(self, number: u32) -> Option<ObjId> {
        let place = *self.local_types().get(number.checked_sub(1)? as usize)?;
        let after = self.objects().partition_point(|obj| obj.place() < Some(place));
        let body = self.objects()[after.checked_sub(1)?].body()?;
        body.local_types.iter().copied().find(|obj| obj.place() == Some(place))
    }

    /// The file index and offset of each defined type inside a function, in order.
    pub(crate) fn local_types(self) -> &'static [(u32, u32)] {
        self.data().local_types.get_or_init(|| {
            let mut places = Vec::new();
            for (index, file) in self.files().enumerate() {
                for decl in &file.decls {
                    places.extend(
                        local_type_offsets(file, decl).into_iter().map(|offset| (index as u32, offset)),
                    );
                }
            }
            places.sort_unstable();
            places
        })
    }

    /// Whether this package is or depends on another package with the name of `other`.
    pub(crate) fn sees_namesake_of(self, other: Self) -> bool {
        let (mut pending, mut seen) = (vec![self], gust_base::HashSet::default());
        while let Some(pkg) = pending.pop() {
            let is_internal = pkg.path().as_str().split('/').any(|part| part == "internal")
                && !self.imports().contains(&pkg);
            if pkg.path() != other.path() && pkg.name() == other.name() && !is_internal {
                return true;
            }
            pending.extend(pkg.imports().iter().filter(|&&import| seen.insert(import)));
        }
        false
    }
}
