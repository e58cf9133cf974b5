//! Collecting a package's names, imports and methods, from syntax alone.

use std::sync::atomic::{AtomicBool, Ordering};

use gust_base::{HashMap, Name, name};
use gust_syntax::{File, Import, List, Node, NodeId, UnaryOp, literal};

use super::Site;
use super::scope::{Binding, is_blank};
use crate::note::Note;
use crate::object::{Methods, Object};
use crate::package::Contents;
use crate::{Declaration, ObjId, ObjKind, PkgId, TypeId, TypeKind, TypeList, is_exported};

/// The names that a file's imports declare.
#[derive(Default)]
pub(crate) struct FileScope {
    /// With the index of the import that declares each.
    names: HashMap<Name, (Binding, usize)>,
    used: Vec<AtomicBool>,
}

impl FileScope {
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

struct Collector {
    site: Site,
    contents: Contents,
    methods: Vec<ObjId>,
}

pub(crate) fn collect(pkg: PkgId) -> Contents {
    let Some(first) = pkg.files().first() else { return Contents::default() };
    let mut collector =
        Collector { site: Site::new(pkg, first), contents: Contents::default(), methods: Vec::new() };
    collector.contents.scope.reserve(pkg.files().iter().map(|file| file.decls.len()).sum());
    for (file_index, &file) in pkg.files().iter().enumerate() {
        collector.site = Site::new(pkg, file);
        collector.package_clause();
        for (decl_index, decl) in file.decls.iter().enumerate() {
            let (file_index, decl_index) = (file_index as u32, decl_index as u32);
            collector.declaration(Declaration {
                file,
                file_index,
                decl_index,
                node: decl.node,
                name: decl.node,
                index: 0,
            });
        }
    }
    let imports: HashMap<Name, PkgId> = pkg.data().source.imports.iter().copied().collect();
    for &file in pkg.files() {
        collector.site = Site::new(pkg, file);
        let scope = collector.file_scope(&imports);
        collector.contents.file_scopes.push(scope);
    }
    collector.attach_methods();
    collector.contents.linknames = super::directive::resolve_linknames(pkg, &collector.contents.scope);
    collector.contents
}

/// Creates the type parameters of `owner` from each one's `Ident` and constraint.
pub(super) fn create_type_params(
    owner: ObjId,
    params: impl Iterator<Item = (NodeId, NodeId)>,
) -> Vec<TypeId> {
    let create = |(index, (name, node))| {
        let at = Declaration { node, name, index: index as u32, ..*owner.declaration()? };
        let mut object = Object::new(at.file.name(name), owner.package(), ObjKind::TypeParam, Some(at));
        object.owner = Some(owner);
        Some(param_type(object))
    };
    params.enumerate().filter_map(create).collect()
}

/// Registers a type parameter and returns its type.
pub(super) fn param_type(object: Object) -> TypeId {
    let param = object.register();
    *param.data().ty.get_or_init(|| TypeId::intern(TypeKind::Param(param)))
}

/// The `Ident` and constraint of each type parameter in a list of `Field`s.
pub(super) fn type_param_nodes(file: &File, fields: List) -> impl Iterator<Item = (NodeId, NodeId)> {
    file.fields(fields).filter_map(|(name, constraint)| Some((name?, constraint)))
}

/// The parts of a receiver type `*base[params]`.
pub(super) struct Receiver {
    pub pointer: bool,
    pub base: NodeId,
    pub params: List,
}

impl Receiver {
    pub fn of(file: &File, ty: NodeId) -> Self {
        let (pointer, ty) = match file[file.unparen(ty)] {
            Node::Unary { op: UnaryOp::Deref, x } => (true, file.unparen(x)),
            _ => (false, file.unparen(ty)),
        };
        match file[ty] {
            Node::Index { x, indices } => Self { pointer, base: x, params: indices },
            _ => Self { pointer, base: ty, params: List::EMPTY },
        }
    }

    pub fn of_method(at: &Declaration) -> Option<(NodeId, Self)> {
        let Node::Func { recv: Some(field), .. } = at.file[at.node] else { return None };
        let Node::Field { ty, .. } = at.file[field] else { return None };
        Some((ty, Self::of(at.file, ty)))
    }
}

impl Collector {
    fn package_clause(&self) {
        let Site { file, pkg, .. } = self.site;
        let pos = file.pos_at(file.package_offset);
        if is_blank(file.package) {
            error!(self.site, pos, "invalid package name _");
        } else if file.package != pkg.name() {
            error!(self.site, pos, "package {}; expected package {}", file.package, pkg.name());
        }
        if file.node_count() >= Note::MAX_INDEX {
            error!(self.site, pos, "file too large: more than {} syntax nodes", Note::MAX_INDEX);
        }
        let (version, newest) = (pkg.go_minor_version(file), PkgId::GO_MINOR_VERSION);
        if version > newest {
            error!(
                self.site,
                pos, "file requires newer Go version go1.{version} (application built with go1.{newest})"
            );
        }
    }

    fn declaration(&mut self, at: Declaration) {
        let file = at.file;
        match file[at.node] {
            Node::Const { names, .. } | Node::Var { names, .. } => {
                let kind =
                    if matches!(file[at.node], Node::Var { .. }) { ObjKind::Var } else { ObjKind::Const };
                for (index, &name) in file[names].iter().enumerate() {
                    let obj = self.add(self.object(kind, Declaration { name, index: index as u32, ..at }));
                    self.declare(obj, name);
                }
            }
            Node::TypeDecl { name, type_params, alias, .. } => {
                let kind = if alias { ObjKind::Alias } else { ObjKind::Type };
                let obj = self.add(self.object(kind, Declaration { name, ..at }));
                set_type_params(obj, type_param_nodes(file, type_params));
                if !alias {
                    obj.data()
                        .ty
                        .get_or_init(|| TypeId::intern(TypeKind::Named { obj, args: TypeList::EMPTY }));
                }
                self.declare(obj, name);
            }
            Node::Func { name, ty, .. } => self.function(Declaration { name, ..at }, ty),
            _ => {}
        }
    }

    fn function(&mut self, at: Declaration, ty: NodeId) {
        let object = self.object(ObjKind::Func, at);
        if let Some((_, receiver)) = Receiver::of_method(&at) {
            let method = self.add(object);
            let names = at.file[receiver.params].iter().filter(|&&param| at.file.as_ident(param).is_some());
            set_type_params(method, names.map(|&name| (name, name)));
            return self.methods.push(method);
        }
        let function = self.add(object);
        if let Node::FuncType { type_params, .. } = at.file[ty] {
            set_type_params(function, type_param_nodes(at.file, type_params));
        }
        if function.name() == name!("init") {
            self.contents.init_functions.push(function);
        } else {
            self.declare(function, at.name);
        }
    }

    fn object(&self, kind: ObjKind, at: Declaration) -> Object {
        Object::new(at.file.name(at.name), Some(self.site.pkg), kind, Some(at))
    }

    fn add(&mut self, object: Object) -> ObjId {
        let obj = object.register();
        self.contents.objects.push(obj);
        obj
    }

    fn declare(&mut self, obj: ObjId, node: NodeId) {
        let name = obj.name();
        let is_main = name == name!("main") && self.site.pkg.name() == name;
        if obj.kind() != ObjKind::Func && (is_main || name == name!("init")) {
            error!(self.site, node, "cannot declare {name} - must be func");
        } else if !is_blank(name)
            && let Err(taken) = self.contents.scope.try_insert(name, obj)
            && let Some(other) = taken.entry.get().pos()
        {
            self.site.redeclared(node, " in this block", other);
        }
    }

    fn file_scope(&self, packages: &HashMap<Name, PkgId>) -> FileScope {
        let mut scope = FileScope::default();
        for (index, import) in self.site.file.imports.iter().enumerate() {
            let is_unsafe = import.path == name!("unsafe");
            let pkg =
                if is_unsafe { Some(PkgId::unsafe_package()) } else { packages.get(&import.path).copied() };
            let last_element = || Name::new(import.path.as_str().rsplit('/').next().unwrap_or_default());
            let name = import.name.or(pkg.map(PkgId::name)).unwrap_or_else(last_element);
            scope.used.push((pkg.is_none() || is_blank(name) || name == name!("init")).into());
            if pkg.is_none() && !self.missing_import(import) {
                continue;
            }
            if name == name!("init") {
                error!(
                    self.site,
                    self.site.file.pos_at(import.offset),
                    "cannot import package as init - init must be a func"
                );
            } else if name == name!(".") {
                let members = pkg.iter().flat_map(|pkg| &pkg.contents().scope);
                for (&name, &obj) in members.filter(|(name, _)| is_exported(**name)) {
                    self.import_name(&mut scope, name, Binding::Object(obj), index);
                }
            } else if !is_blank(name) {
                self.import_name(&mut scope, name, Binding::Package(pkg), index);
            }
        }
        scope
    }

    /// Reports an import that has no package, and says whether its path is well formed.
    fn missing_import(&self, import: &Import) -> bool {
        let (pos, path) = (self.site.file.pos_at(import.path_offset), import.path.as_str());
        let is_illegal = |c: char| {
            c.is_control() || c.is_whitespace() || "!\"#$%&'()*,:;<=>?[\\]^{|}`\u{fffd}".contains(c)
        };
        let flaw = match path.chars().find(|&c| is_illegal(c)) {
            Some(c) => Some(format!("invalid character U+{:04X} {}", u32::from(c), literal::quote_rune(c))),
            None => path.is_empty().then(|| "empty string".into()),
        };
        let reason =
            if path.starts_with('/') { "import path cannot be absolute path" } else { "package not found" };
        match &flaw {
            Some(flaw) => error!(self.site, pos, "invalid import path ({flaw})"),
            None if path.contains("//") => {
                let canonical = path.split('/').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
                error!(self.site, pos, "non-canonical import path \"{path}\" (should be \"{canonical}\")");
            }
            None => error!(self.site, pos, "could not import {path} ({reason})"),
        }
        flaw.is_none()
    }

    fn import_name(&self, scope: &mut FileScope, name: Name, binding: Binding, index: usize) {
        let file = self.site.file;
        let pos_of = |index: usize| file.pos_at(file.imports[index].offset);
        if let Err(taken) = scope.names.try_insert(name, (binding, index)) {
            let other = pos_of(taken.entry.get().1).position();
            error!(
                self.site,
                pos_of(index),
                "{name} redeclared in this block\n\t{other}: other declaration of {name}"
            );
        } else if let Some(pos) = self.contents.scope.get(&name).and_then(|obj| obj.pos()) {
            let (how, pkg) = match binding {
                Binding::Object(obj) => ("dot-import", obj.package()),
                Binding::Package(pkg) => ("import", pkg),
                _ => return,
            };
            let (package, path) = (pkg.map_or(name, PkgId::name), file.imports[index].path);
            let other = format!("{}: other declaration of {name}", pos_of(index).position());
            error!(
                self.site,
                pos, "{name} already declared through {how} of package {package} (\"{path}\")\n\t{other}"
            );
        }
    }

    /// The defined type that a method's receiver names, perhaps through aliases, and whether by a pointer.
    fn receiver_base(&self, method: ObjId) -> Option<(ObjId, bool)> {
        let mut at = method.declaration()?;
        let (_, mut receiver) = Receiver::of_method(at)?;
        let mut pointer = receiver.pointer;
        // A longer chain of aliases is a cycle.
        for _ in 0..=self.contents.scope.len() {
            let obj = *self.contents.scope.get(&at.file.as_ident(receiver.base)?)?;
            at = obj.declaration()?;
            let Node::TypeDecl { ty, alias, .. } = at.file[at.node] else { return None };
            if !alias {
                return Some((obj, pointer));
            }
            receiver = Receiver::of(at.file, ty);
            if pointer && receiver.pointer || !receiver.params.is_empty() {
                return None;
            }
            pointer |= receiver.pointer;
        }
        None
    }

    fn attach_methods(&self) {
        let mut pairs = Vec::with_capacity(self.methods.len());
        for &method in &self.methods {
            let Some((base, pointer)) = self.receiver_base(method) else { continue };
            method.data().base.get_or_init(|| (base, pointer));
            pairs.extend((!is_blank(method.name())).then_some((base, method)));
        }
        pairs.sort_unstable();
        for group in pairs.chunk_by(|a, b| a.0 == b.0) {
            let base = group[0].0;
            let mut by_name: Vec<_> = group.iter().map(|&(_, method)| (method.name(), method)).collect();
            by_name.sort_unstable_by_key(|&(name, method)| (name.index(), method));
            by_name.dedup_by(|&mut (name, again), &mut (kept, first)| {
                if let (true, Some(pos), Some(first)) = (name == kept, again.pos(), first.pos()) {
                    error!(
                        self.site,
                        pos,
                        "method {}.{name} already declared at {}",
                        base.name(),
                        first.position()
                    );
                }
                name == kept
            });
            let in_order = group.iter().map(|&(_, method)| method).collect();
            base.data().methods.get_or_init(|| Box::new(Methods { in_order, by_name: by_name.into() }));
        }
    }
}

fn set_type_params(owner: ObjId, params: impl Iterator<Item = (NodeId, NodeId)>) {
    let params = create_type_params(owner, params);
    if !params.is_empty() {
        owner.data().type_params.get_or_init(|| TypeList::of(&params));
    }
}

pub(super) fn report_unused_imports(pkg: PkgId) {
    for (&file, scope) in pkg.files().iter().zip(&pkg.contents().file_scopes) {
        let site = Site::new(pkg, file);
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
