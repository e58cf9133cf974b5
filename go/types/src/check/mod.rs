//! The type checker.
//!
//! A package's names are collected first, without looking into any declaration. Each fact about an
//! object is then resolved when something asks for it (`resolve`), and each body is checked by itself, in
//! one walk that fills the tables of a [`Body`]. An expression that has an error yields `None`; the error
//! has then been reported, and what depends on the expression stays silent.

#[macro_use]
mod site;

mod assign;
mod branch;
mod builtin;
mod call;
mod collect;
mod composite;
mod convert;
mod decl;
mod directive;
mod expr;
mod graph;
mod imports;
mod index;
mod infer;
mod init_order;
mod instantiate;
mod interface;
mod local;
mod loops;
mod operand;
mod operator;
mod relation;
mod resolve;
mod satisfy;
mod scope;
mod selector;
mod stmt;
mod switch;
mod type_expr;
mod type_set;
mod unify;
mod untyped;

use gust_base::HashSet;
use gust_syntax::{File, Node, NodeId, NodeRange};
use rayon::prelude::*;

pub(crate) use collect::{Receiver, collect, create_objects};
pub(crate) use directive::linkname_target;
pub(crate) use imports::FileScope;
pub(crate) use init_order::init_order;
pub(crate) use instantiate::Flow;
pub(crate) use resolve::{Fact, deferring_checks, report_cycle, resolve};
pub(crate) use scope::is_blank;
pub(crate) use site::current_spelling;

use crate::note::{Entry, Note};
use crate::{Body, Declaration, LocalId, ObjId, ObjKind, PkgId, TypeId};
use site::{Place, Site, SiteGuard};

/// The state of checking one declaration, or one fact about it.
struct Checker {
    site: Site,
    file: &'static File,
    declaration: Declaration,
    imports: &'static FileScope,
    body: Body,
    scopes: scope::Scopes,
    /// The functions that enclose the current node, outermost first.
    frames: Vec<local::Frame>,
    captures: HashSet<(NodeId, LocalId)>,
    /// Pairs of a type and a large interface that it is known to implement.
    implementations: HashSet<(TypeId, TypeId)>,
    loop_depth: u32,
    iota: Option<u32>,
    /// Whether a call or receive was seen, which keeps `len` of an array from being constant.
    saw_call: bool,
    /// Set when only the type of an initializer is wanted: the insides of literals are then passed over.
    skimming: bool,
    /// Set inside a declaration that may be half resolved, which a function body must not see. It tells
    /// whether a function literal has been passed over for that reason.
    postponed_literals: Option<bool>,
    _current_site: SiteGuard,
}

impl Checker {
    /// A checker for `nodes`, which lie in the top-level declaration of `owner`.
    fn new(owner: ObjId, declaration: Declaration, nodes: NodeRange) -> Self {
        let pkg = owner.package().expect("a declared object has a package");
        let mut site = Site::new(pkg, declaration.file);
        site.vocabulary = owner.declaration();
        let mut checker = Self {
            site,
            file: declaration.file,
            declaration,
            imports: FileScope::of(pkg, declaration.file_index as usize),
            body: Body::new(owner, declaration.file, declaration.node, nodes),
            scopes: scope::Scopes::default(),
            frames: Vec::new(),
            captures: HashSet::default(),
            implementations: HashSet::default(),
            loop_depth: 0,
            iota: None,
            saw_call: false,
            skimming: false,
            postponed_literals: None,
            _current_site: site.enter(),
        };
        checker.bind_type_params(owner.type_params().as_slice());
        checker
    }

    #[cold]
    fn error(&self, at: impl Place, message: String) {
        self.site.error(at, message);
    }

    #[inline]
    fn entry(&mut self, node: NodeId) -> &mut Entry {
        let slot = self.body.nodes.slot(node);
        &mut self.body.entries[slot]
    }

    #[inline]
    fn record(&mut self, node: NodeId, ty: TypeId, note: Note) {
        let entry = self.entry(node);
        entry.ty = ty;
        entry.set_note(note);
    }
}

/// Resolves every fact about the package's objects.
pub(crate) fn declarations(pkg: PkgId) {
    let resolve_all = |obj: ObjId| {
        for param in obj.type_params().iter().filter_map(TypeId::as_param) {
            param.constraint();
        }
        obj.receiver();
        let ty = obj.ty();
        if matches!(obj.kind(), ObjKind::Type | ObjKind::Alias) {
            // Laying it out finds a type that contains itself.
            ty.size();
        }
    };
    let is_type = |obj: &ObjId| obj.kind() == ObjKind::Type;
    pkg.objects().iter().copied().filter(is_type).for_each(resolve_all);
    pkg.objects().iter().copied().filter(|obj| !is_type(obj)).for_each(resolve_all);
}

/// Checks all bodies, and then the rules that span them.
pub(crate) fn bodies(pkg: PkgId) {
    const OBJECTS_PER_TASK: usize = 64;
    pkg.objects().par_iter().with_min_len(OBJECTS_PER_TASK).for_each(|&obj| {
        if obj.declaration().is_some_and(|at| at.index == 0) {
            obj.body();
        }
        decl::check_members(obj);
    });
    pkg.init_order();
    imports::report_unused(pkg);
    if pkg.diagnostics().is_empty() {
        instantiate::report_endless_instantiation(pkg);
    }
    if pkg.diagnostics().is_empty() {
        directive::check(pkg);
    }
}

/// Checks the body of a function or the initializers of a variable, and publishes the result.
pub(crate) fn body(obj: ObjId) -> &'static Body {
    let declaration = *obj.declaration().expect("an object with a body is declared");
    // The variables of one declaration were registered in a row, but other threads register too.
    let objects = obj.package().map_or(&[][..], |pkg| &pkg.part(declaration.file_index as usize).objects);
    let first = objects.partition_point(|&other| other < obj) - declaration.index as usize;
    let owner = objects[first];
    let body = owner.data().body.get().copied().unwrap_or_else(|| {
        let declaration = declaration.with_body();
        let mut checker = Checker::new(owner, declaration, declaration.nodes());
        match declaration.file[declaration.node] {
            Node::Var { names, values, .. } => {
                checker.global_initializers(&objects[first..][..declaration.file[names].len()], values);
            }
            _ => checker.function_declaration(owner),
        }
        checker.finish_declaration();
        let mut body = checker.body;
        body.compact();
        owner.data().body.get_or_init(|| Box::leak(Box::new(body)))
    });
    obj.data().body.get_or_init(|| body)
}
