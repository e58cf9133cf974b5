//! What the checker learns about one function or variable declaration, in tables by node.
//!
//! In generic code, types are in terms of the declaration's type parameters.

use gust_base::{Name, Pos};
use gust_syntax::{File, NodeId, NodeRange};

use crate::note::{Entry, Note};
use crate::{Builtin, Constant, Member, MemberKind, ObjId, TypeId, TypeList, is_exported};

gust_base::entity! {
    /// A variable of one [`Body`]: a parameter, result or local of the function or of a literal in it.
    pub struct LocalId;
}

/// A local variable.
#[derive(Clone, Debug)]
pub struct Local {
    /// `_` also for a parameter or result without a name.
    pub name: Name,
    pub pos: Pos,
    pub ty: TypeId,
    /// The [`Function::node`] of the function that declares it.
    pub owner: NodeId,
    /// Whether the address of it or of a part of it is taken: by `&`, by slicing an array, or for a
    /// method with a pointer receiver.
    pub address_taken: bool,
    /// Whether it or a part of it is assigned to after its declaration.
    pub reassigned: bool,
    /// Whether an inner function uses it.
    pub captured: bool,
    /// Whether such an assignment can happen after an inner function has captured it. If not, and its
    /// address is not taken, closures can hold a copy. A loop variable counts per iteration from go1.22.
    pub reassigned_after_capture: bool,
    pub(crate) used: bool,
    pub(crate) loop_depth: u32,
}

/// A declared function, a function literal, or the body of a loop that ranges over a function.
#[derive(Clone, Debug)]
pub struct Function {
    /// The `Func`, `FuncLit` or `Range`.
    pub node: NodeId,
    pub receiver: Option<LocalId>,
    /// One for each parameter, named or not. A loop body has none: the variables that the loop declares
    /// are its locals.
    pub params: Vec<LocalId>,
    /// One for each result, named or not. A loop body has none, and captures those of the enclosing
    /// function if it has a `return`.
    pub results: Vec<LocalId>,
    /// The variables of enclosing functions that it or a function inside it uses, in order of first use.
    pub captures: Vec<LocalId>,
}

/// A generic function with all its type arguments, written or inferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instance {
    pub obj: ObjId,
    pub type_args: TypeList,
}

/// What a selector `x.f` does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SelectionKind {
    Field,
    /// A method bound to the value `x`, whether or not it is called at once.
    MethodValue,
    /// A method of the type `x`, as a function that takes the receiver first.
    MethodExpr,
}

/// A resolved selector. If the type of `x` has type parameters and the member is a method, look its name
/// up again in the substituted type, with [`TypeId::lookup`].
#[derive(Clone, Debug)]
pub struct Selection {
    pub kind: SelectionKind,
    pub member: Member,
}

/// What an expression denotes. Look through parentheses first: only constants and types show through them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// A value that its node computes, or a node that is no expression.
    Value,
    /// A map index, assertion or receive whose two-valued form is used. Its type is that of the first value.
    CommaOk,
    /// A constant that fits its type; what is below the node need not have types. Where that type is a
    /// type parameter, the constant has yet to be [converted](Constant::convert) to the type argument.
    Constant(Constant),
    /// A type. A call of one is a conversion.
    Type,
    /// The zero value of the node's type. Assigned to an interface, it has that interface's type.
    Nil,
    /// `_` where it is assigned to or declared. It has the type of the value that it discards.
    Blank,
    /// A built-in function, plain or `unsafe.F`. Its arguments have the types that it needs.
    Builtin(Builtin),
    /// A local variable that is used, or assigned to by `=` or `:=`.
    Local(LocalId),
    /// The `Ident` that declares a local variable; or a `Clause` of a type switch that declares its own.
    Declares(LocalId),
    /// A package-level variable or plain function, as an `Ident` or as the `Selector` `pkg.Name`.
    Object(ObjId),
    /// A generic function, as an `Ident` or `Selector`, and also the `Index` around it if there is one.
    Instance(Instance),
    /// A `Selector` of a field or method; see [`Body::selection`].
    Selection,
    /// A key in a struct literal: the index of the field.
    FieldKey(u32),
    /// A `Branch`: the `Labeled` of a `goto`; the loop, switch or select of a `break` or `continue`.
    Target(NodeId),
}

/// A checked function or variable declaration.
pub struct Body {
    pub(crate) file: &'static File,
    pub(crate) node: NodeId,
    pub(crate) nodes: NodeRange,
    pub(crate) owner: ObjId,
    pub(crate) entries: Vec<Entry>,
    pub(crate) constants: Vec<Constant>,
    pub(crate) instances: Vec<Instance>,
    pub(crate) selections: Vec<Selection>,
    pub(crate) locals: Vec<Local>,
    /// In order of their nodes.
    pub(crate) functions: Vec<Function>,
    pub(crate) local_types: Vec<ObjId>,
    /// Each mention of a variable, function or method of the same package.
    pub(crate) references: Vec<(NodeId, ObjId)>,
}

impl Body {
    pub(crate) fn new(owner: ObjId, file: &'static File, node: NodeId, nodes: NodeRange) -> Self {
        Self {
            file,
            node,
            nodes,
            owner,
            entries: vec![Entry::BLANK; nodes.len()],
            constants: Vec::new(),
            instances: Vec::new(),
            selections: Vec::new(),
            locals: Vec::new(),
            functions: Vec::new(),
            local_types: Vec::new(),
            references: Vec::new(),
        }
    }

    /// Gives back spare room, since bodies are many and are kept.
    pub(crate) fn compact(&mut self) {
        fn exact<T>(list: &mut Vec<T>) {
            // The allocator would shrink a small block in place, and keep all of it.
            if list.len() < list.capacity() {
                let mut copy = Vec::with_capacity(list.len());
                copy.append(list);
                *list = copy;
            }
        }
        exact(&mut self.constants);
        exact(&mut self.instances);
        exact(&mut self.selections);
        exact(&mut self.locals);
        exact(&mut self.functions);
        exact(&mut self.references);
    }

    /// The tree that the nodes belong to.
    #[inline]
    pub fn file(&self) -> &'static File {
        self.file
    }

    /// The `Func` or `Var`.
    pub fn node(&self) -> NodeId {
        self.node
    }

    /// The nodes that the tables cover.
    pub fn nodes(&self) -> NodeRange {
        self.nodes
    }

    /// The function, or the first variable, that is declared.
    pub fn owner(&self) -> ObjId {
        self.owner
    }

    /// The `N` of the file's language version `go1.N`.
    pub fn go_minor_version(&self) -> u32 {
        self.owner.package().map_or(0, |pkg| pkg.go_minor_version(self.file))
    }

    /// The type of an expression, or the type that it denotes. It is never untyped for a value that is
    /// computed, and a tuple for a call with no result or several. An element of a composite literal
    /// that stands for `&T{…}` has the type `*T`.
    #[inline]
    pub fn type_of(&self, node: NodeId) -> TypeId {
        self.entries[self.nodes.slot(node)].ty
    }

    #[inline]
    pub(crate) fn note(&self, node: NodeId) -> Note {
        self.entries[self.nodes.slot(node)].note()
    }

    /// What an expression denotes.
    #[inline]
    pub fn meaning(&self, node: NodeId) -> Meaning {
        match self.note(node) {
            Note::Value | Note::Failed => Meaning::Value,
            Note::CommaOk => Meaning::CommaOk,
            Note::SmallInt(value) => Meaning::Constant(Constant::Int(value.into())),
            Note::Constant(index) => Meaning::Constant(self.constants[index as usize]),
            Note::Type => Meaning::Type,
            Note::Nil => Meaning::Nil,
            Note::Blank => Meaning::Blank,
            Note::Builtin(builtin) => Meaning::Builtin(builtin),
            Note::Local(local) => Meaning::Local(local),
            Note::Declares(local) => Meaning::Declares(local),
            Note::Object(obj) => Meaning::Object(obj),
            Note::Instance(index) => Meaning::Instance(self.instances[index as usize]),
            Note::Field(_) | Note::Selection(_) => Meaning::Selection,
            Note::FieldKey(index) => Meaning::FieldKey(index),
            Note::Target(target) => Meaning::Target(target),
        }
    }

    /// The value of a constant expression.
    #[inline]
    pub fn constant(&self, node: NodeId) -> Option<Constant> {
        match self.meaning(node) {
            Meaning::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// The local variable that an `Ident` uses or declares, or that a type switch's `Clause` declares.
    #[inline]
    pub fn local_of(&self, node: NodeId) -> Option<LocalId> {
        match self.note(node) {
            Note::Local(local) | Note::Declares(local) => Some(local),
            _ => None,
        }
    }

    /// The field or method that a `Selector` denotes.
    #[inline]
    pub fn selection(&self, node: NodeId) -> Option<Selection> {
        match (self.note(node), self.file[node]) {
            (Note::Selection(index), _) => Some(self.selections[index as usize].clone()),
            (Note::Field(index), gust_syntax::Node::Selector { x, sel }) => {
                let name = self.file.name(sel);
                let member = Member {
                    name,
                    pkg: self.owner.package().filter(|_| !is_exported(name)),
                    kind: MemberKind::Field,
                    path: smallvec::smallvec![index],
                    ty: self.type_of(node),
                    indirect: self.type_of(x).pointee().is_some(),
                };
                Some(Selection { kind: SelectionKind::Field, member })
            }
            _ => None,
        }
    }

    /// All local variables, indexed by [`LocalId`].
    pub fn locals(&self) -> &[Local] {
        &self.locals
    }

    /// One local variable.
    #[inline]
    pub fn local(&self, local: LocalId) -> &Local {
        &self.locals[local.index()]
    }

    /// The function of the `Func`, of a `FuncLit`, or of a `Range` over a function.
    pub fn function(&self, node: NodeId) -> Option<&Function> {
        self.functions
            .binary_search_by_key(&node, |function| function.node)
            .ok()
            .map(|at| &self.functions[at])
    }

    /// All functions, each after those inside it.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }
}
