//! Collecting a package's names and methods, from syntax alone.

use gust_base::{Name, name};
use gust_syntax::{File, List, Node, NodeId, UnaryOp};

use super::Site;
use super::imports::Importer;
use super::scope::is_blank;
use crate::note::Note;
use crate::object::{Methods, Object};
use crate::package::Contents;
use crate::{Declaration, ObjId, ObjKind, PkgId, TypeId, TypeKind, TypeList};

struct Collector {
    site: Site,
    contents: Contents,
    methods: Vec<ObjId>,
}

pub(crate) fn collect(pkg: PkgId) -> Contents {
    let Some(first) = pkg.files().next() else { return Contents::default() };
    let mut collector =
        Collector { site: Site::new(pkg, first), contents: Contents::default(), methods: Vec::new() };
    collector.contents.scope.reserve(pkg.files().map(|file| file.decls.len()).sum());
    for part in pkg.parts() {
        collector.site = Site::new(pkg, part.file);
        collector.package_clause();
        collector.contents.file_starts.push(collector.contents.objects.len());
        part.objects.iter().for_each(|&obj| collector.add(obj));
    }
    if !pkg.is_trusted() {
        let importer = Importer::new(pkg, &collector.contents.scope);
        for part in pkg.parts() {
            part.imports.get_or_init(|| importer.file_scope(Site::new(pkg, part.file)));
        }
    }
    collector.attach_methods();
    collector.contents.linknames = super::directive::resolve_linknames(pkg, &collector.contents.scope);
    collector.contents
}

/// Registers what a file declares at the top level, in order.
pub(crate) fn create_objects(pkg: PkgId, file: &'static File, file_index: u32) -> Vec<ObjId> {
    let mut objects = Vec::with_capacity(file.decls.len());
    for (decl, decl_index) in file.decls.iter().zip(0..) {
        let mut create = |kind, name, index| {
            let at = Declaration { file, file_index, decl_index, node: decl.node, name, index };
            *objects.push_mut(Object::new(file.name(name), Some(pkg), kind, Some(at)).register())
        };
        match file[decl.node] {
            Node::Const { names, .. } | Node::Var { names, .. } => {
                let kind =
                    if matches!(file[decl.node], Node::Var { .. }) { ObjKind::Var } else { ObjKind::Const };
                file[names].iter().zip(0..).for_each(|(&name, index)| _ = create(kind, name, index));
            }
            Node::TypeDecl { name, type_params, alias, .. } => {
                let obj = create(if alias { ObjKind::Alias } else { ObjKind::Type }, name, 0);
                set_type_params(obj, type_param_nodes(file, type_params));
                if !alias {
                    obj.data()
                        .ty
                        .get_or_init(|| TypeId::intern(TypeKind::Named { obj, args: TypeList::EMPTY }));
                }
            }
            Node::Func { name, ty, .. } => set_function_type_params(create(ObjKind::Func, name, 0), file, ty),
            _ => {}
        }
    }
    objects
}

fn set_function_type_params(function: ObjId, file: &File, ty: NodeId) {
    if let Some((_, receiver)) = function.declaration().and_then(Receiver::of_method) {
        let names = file[receiver.params].iter().filter(|&&param| file.as_ident(param).is_some());
        set_type_params(function, names.map(|&name| (name, name)));
    } else if let Node::FuncType { type_params, .. } = file[ty] {
        set_type_params(function, type_param_nodes(file, type_params));
    }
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
pub(crate) struct Receiver {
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

    /// The name by which a method's receiver calls its type.
    pub fn written_base(method: ObjId) -> Option<Name> {
        let at = method.declaration()?;
        at.file.as_ident(Self::of_method(at)?.1.base)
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

    fn add(&mut self, obj: ObjId) {
        self.contents.objects.push(obj);
        let at = obj.declaration().expect("a file declares it");
        if Receiver::of_method(at).is_some() {
            self.methods.push(obj);
        } else if obj.kind() == ObjKind::Func && obj.name() == name!("init") {
            self.contents.init_functions.push(obj);
        } else {
            self.declare(obj, at.name);
        }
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
        pairs.sort_by_key(|&(base, _)| base);
        for group in pairs.chunk_by(|a, b| a.0 == b.0) {
            let base = group[0].0;
            let report = |again: ObjId, first: ObjId| {
                if let (Some(pos), Some(first)) = (again.pos(), first.pos()) {
                    let (base, name, first) = (base.name(), again.name(), first.position());
                    error!(self.site, pos, "method {base}.{name} already declared at {first}");
                }
            };
            base.data()
                .methods
                .get_or_init(|| Methods::new(group.iter().map(|pair| pair.1).collect(), report));
        }
    }
}

fn set_type_params(owner: ObjId, params: impl Iterator<Item = (NodeId, NodeId)>) {
    let params = create_type_params(owner, params);
    if !params.is_empty() {
        owner.data().type_params.get_or_init(|| TypeList::of(&params));
    }
}
