//! What names declare: package-level entities, methods, type parameters and local types.
//!
//! Local variables are not objects; see [`crate::Local`]. An object's facts are worked out when first
//! asked for, and then never change.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use gust_base::{Name, Pos, Table};
use gust_syntax::{File, Node, NodeId, NodeRange, Pragmas};

use crate::check::{self, Fact, Receiver};
use crate::{Body, Builtin, Constant, PkgId, Signature, TypeId, TypeList, is_exported, universe};

static OBJECTS: Table<Object> = Table::new();

gust_base::entity! {
    /// A declared entity. The order of ids depends on scheduling, so it must not reach output.
    pub struct ObjId;
}

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjKind {
    Const,
    Var,
    /// A function or a method.
    Func,
    /// A defined type.
    Type,
    Alias,
    TypeParam,
    Builtin(Builtin),
    Nil,
}

/// Where an object is declared.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub file: &'static File,
    /// The position of the file in [`PkgId::files`].
    pub file_index: u32,
    /// The position in `file.decls` of the top-level declaration that is or contains this one.
    pub decl_index: u32,
    /// The `Const`, `Var`, `TypeDecl` or `Func`; for a type parameter, its constraint.
    pub node: NodeId,
    /// The `Ident` that is declared.
    pub name: NodeId,
    /// The position of that name among those of a `Const` or `Var`, or among the type parameters.
    pub index: u32,
}

impl Declaration {
    /// The same top-level declaration, in a tree that has its body.
    pub(crate) fn with_body(self) -> Self {
        let Some(tree) = parse_skipped_body(self.file, self.node) else { return self };
        let (node, file) = (tree.decls[0].node, &*Box::leak(Box::new(tree)));
        let name = NodeId::new(file.decls[0].nodes.start as usize + self.nodes().slot(self.name));
        Self { file, decl_index: 0, node, name, ..self }
    }

    /// The nodes of the top-level declaration.
    pub fn nodes(&self) -> NodeRange {
        self.file.decls[self.decl_index as usize].nodes
    }
}

/// If `node` is a function whose body the parser passed over, a tree of all of that function alone.
pub(crate) fn parse_skipped_body(file: &File, node: NodeId) -> Option<File> {
    let is_skipped = matches!(file[node], Node::Func { body: Some(body), .. } if matches!(file[body], Node::SkippedBody { .. }));
    is_skipped
        .then(|| gust_syntax::parse_function(file, node).expect("only a valid package has skipped bodies"))
}

/// The methods that are declared on a type.
pub(crate) struct Methods {
    pub in_order: Box<[ObjId]>,
    /// Sorted by the index of the name.
    pub by_name: Box<[(Name, ObjId)]>,
}

impl Methods {
    /// A method whose name an earlier one has goes to `on_repeat`, with that one.
    pub fn new(in_order: Box<[ObjId]>, on_repeat: impl Fn(ObjId, ObjId)) -> Box<Self> {
        let mut by_name: Vec<_> = in_order.iter().map(|&method| (method.name(), method)).collect();
        by_name.sort_by_key(|(name, _)| name.index());
        by_name.dedup_by(|again, first| (again.0 == first.0).then(|| on_repeat(again.1, first.1)).is_some());
        Box::new(Self { in_order, by_name: by_name.into() })
    }
}

pub(crate) struct Object {
    pub name: Name,
    pub pkg: Option<PkgId>,
    pub kind: ObjKind,
    pub declaration: Option<Declaration>,
    /// For a type parameter, what it belongs to; for a local type, the enclosing top-level declaration.
    pub owner: Option<ObjId>,
    pub type_params: OnceLock<TypeList>,
    pub ty: OnceLock<TypeId>,
    /// The underlying type of a defined type, the constraint of a type parameter or the receiver of a method.
    pub second_type: OnceLock<TypeId>,
    /// Set once a thread has begun to resolve `ty` and `second_type`, in that order.
    pub started: [AtomicBool; 2],
    pub value: OnceLock<Constant>,
    pub methods: OnceLock<Box<Methods>>,
    /// For a method, the type that declares it, and whether the receiver is a pointer.
    pub base: OnceLock<(ObjId, bool)>,
    /// The `U` of `type T U`, if that is a defined type.
    pub defined_from: OnceLock<TypeId>,
    /// The variables and functions that a constant mentions, as in `len(array)`.
    pub constant_references: OnceLock<Box<[ObjId]>>,
    pub body: OnceLock<&'static Body>,
}

impl Object {
    pub(crate) fn new(
        name: Name,
        pkg: Option<PkgId>,
        kind: ObjKind,
        declaration: Option<Declaration>,
    ) -> Self {
        Self {
            name,
            pkg,
            kind,
            declaration,
            owner: None,
            type_params: OnceLock::new(),
            ty: OnceLock::new(),
            second_type: OnceLock::new(),
            started: Default::default(),
            value: OnceLock::new(),
            methods: OnceLock::new(),
            base: OnceLock::new(),
            defined_from: OnceLock::new(),
            constant_references: OnceLock::new(),
            body: OnceLock::new(),
        }
    }

    pub(crate) fn resolved(name: Name, pkg: Option<PkgId>, kind: ObjKind, ty: TypeId) -> Self {
        Self { ty: ty.into(), ..Self::new(name, pkg, kind, None) }
    }

    pub(crate) fn register(self) -> ObjId {
        ObjId::new(OBJECTS.push(self))
    }
}

impl ObjId {
    #[inline]
    pub(crate) fn data(self) -> &'static Object {
        &OBJECTS[self.index()]
    }

    /// The declared name.
    #[inline]
    pub fn name(self) -> Name {
        self.data().name
    }

    /// The declaring package; `None` for what is predeclared.
    #[inline]
    pub fn package(self) -> Option<PkgId> {
        self.data().pkg
    }

    /// The declaring package if the name is not exported, as fields and methods have it.
    pub fn qualifier(self) -> Option<PkgId> {
        self.package().filter(|_| !is_exported(self.name()))
    }

    /// What the object is.
    #[inline]
    pub fn kind(self) -> ObjKind {
        self.data().kind
    }

    /// Where it is declared; `None` for what is predeclared or in package `unsafe`. Function bodies may
    /// be missing from this tree: [`Body::file`] has them.
    #[inline]
    pub fn declaration(self) -> Option<&'static Declaration> {
        self.data().declaration.as_ref()
    }

    /// The position of the declared name.
    pub fn pos(self) -> Option<Pos> {
        self.declaration().map(|at| at.file.pos(at.name))
    }

    /// The file index and offset of the declared name, which order a package's objects.
    pub(crate) fn place(self) -> Option<(u32, u32)> {
        self.declaration().map(|at| (at.file_index, at.file.offset(at.name)))
    }

    /// The type of a value, or the type that a type name denotes. For a method it is the signature
    /// without the receiver. That of a generic function is in terms of its [`Self::type_params`].
    #[inline]
    pub fn ty(self) -> TypeId {
        self.data().ty.get().copied().or_else(|| check::resolve(self, Fact::Type)).unwrap_or(TypeId::INVALID)
    }

    /// The signature of a function or method.
    pub fn signature(self) -> Option<Signature> {
        self.ty().signature()
    }

    /// The value of a constant.
    pub fn value(self) -> Option<Constant> {
        self.ty();
        self.data().value.get().copied()
    }

    pub(crate) fn set_value(self, value: Constant) {
        self.data().value.get_or_init(|| value);
    }

    /// The type parameters of a function or type, or those that a method's receiver declares. Those of a
    /// local type start with the enclosing function's.
    #[inline]
    pub fn type_params(self) -> TypeList {
        self.data().type_params.get().copied().unwrap_or_default()
    }

    /// How many of a local type's [`Self::type_params`] belong to the enclosing function.
    pub fn implicit_type_params(self) -> usize {
        self.enclosing().map_or(0, |function| function.type_params().len())
    }

    /// The type parameters that the declaration itself lists.
    pub(crate) fn own_type_params(self) -> &'static [TypeId] {
        &self.type_params().as_slice()[self.implicit_type_params()..]
    }

    /// For a type declared inside a function, the top-level function or variable that contains it.
    pub fn enclosing(self) -> Option<Self> {
        self.data().owner.filter(|_| self.kind() != ObjKind::TypeParam)
    }

    /// For a type declared inside a function, the `N` in Go's `name·N`: its place, from 1, among all
    /// such types of the package.
    pub fn local_number(self) -> Option<u32> {
        self.enclosing()?;
        let place = self.place()?;
        Some(self.package()?.local_types().partition_point(|&other| other <= place) as u32)
    }

    fn second_type(self) -> Option<TypeId> {
        self.data().second_type.get().copied().or_else(|| check::resolve(self, Fact::SecondType))
    }

    /// The underlying type of a defined type, in terms of its parameters; `None` if that depends on itself.
    pub(crate) fn declared_underlying(self) -> Option<TypeId> {
        if self.package().is_none() {
            Some(universe::predeclared_underlying(self))
        } else {
            self.second_type()
        }
    }

    /// The constraint of a type parameter.
    pub fn constraint(self) -> TypeId {
        self.second_type().unwrap_or(TypeId::INVALID)
    }

    /// Whether this is a method.
    pub fn is_method(self) -> bool {
        self.declaration().is_some_and(|at| matches!(at.file[at.node], Node::Func { recv: Some(_), .. }))
    }

    /// The receiver type of a method, `T` or `*T`, in terms of the method's [`Self::type_params`].
    pub fn receiver(self) -> Option<TypeId> {
        if self.is_method() { self.second_type() } else { None }
    }

    #[inline]
    fn base(self) -> Option<(Self, bool)> {
        self.data().base.get().copied().or_else(|| {
            let (package, at) = (self.package()?.piecemeal()?, self.declaration()?);
            let (_, receiver) = Receiver::of_method(at)?;
            let base = package.lookup(at.file.as_ident(receiver.base)?)?;
            Some(*self.data().base.get_or_init(|| (base, receiver.pointer)))
        })
    }

    #[inline]
    fn declared_methods(self) -> Option<&'static Methods> {
        let slot = &self.data().methods;
        let gather = || {
            let package = self.package()?.piecemeal().filter(|_| self.data().owner.is_none())?;
            Some(slot.get_or_init(|| Methods::new(package.methods(self.name()).collect(), |_, _| {})))
        };
        slot.get().or_else(|| (self.kind() == ObjKind::Type).then(gather)?).map(Box::as_ref)
    }

    /// The defined type that a method belongs to.
    pub fn receiver_base(self) -> Option<Self> {
        self.base().map(|(base, _)| base)
    }

    /// Whether this is a method with a pointer receiver.
    #[inline]
    pub fn has_pointer_receiver(self) -> bool {
        self.base().is_some_and(|(_, pointer)| pointer)
    }

    /// The methods declared on a defined type, in source order, without blank ones.
    pub fn methods(self) -> &'static [Self] {
        self.declared_methods().map_or(&[], |methods| &methods.in_order)
    }

    /// The method called `name` that is declared on a defined type.
    #[inline]
    pub fn method(self, name: Name) -> Option<Self> {
        let methods = &self.declared_methods()?.by_name;
        methods.binary_search_by_key(&name.index(), |(name, _)| name.index()).ok().map(|at| methods[at].1)
    }

    /// The `//go:` directives of a function.
    pub fn pragmas(self) -> Pragmas {
        match self.declaration().map(|at| at.file[at.node]) {
            Some(Node::Func { pragmas, .. }) => pragmas,
            _ => Pragmas::empty(),
        }
    }

    /// The symbol name that a `//go:linkname` gives a function or variable. The form with one argument
    /// gives its usual name.
    pub fn linkname(self) -> Option<Name> {
        let pkg = self.package()?;
        if let Some(package) = pkg.piecemeal() {
            return package.linkname(self);
        }
        let linknames = pkg.linknames();
        linknames.binary_search_by_key(&self.place(), |(obj, _)| obj.place()).ok().map(|at| linknames[at].1)
    }

    /// Whether a function has a body, or a variable an initializer.
    pub fn has_body(self) -> bool {
        self.declaration().is_some_and(|at| match at.file[at.node] {
            Node::Func { body, .. } => body.is_some(),
            Node::Var { values, .. } => !values.is_empty(),
            _ => false,
        })
    }

    /// The checked body of a function, or declaration of a variable with an initializer. The variables
    /// of one `Var` node share it.
    #[inline]
    pub fn body(self) -> Option<&'static Body> {
        self.data().body.get().copied().or_else(|| self.has_body().then(|| check::body(self)))
    }
}
