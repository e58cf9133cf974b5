//! A parsed file: its nodes, its declarations and its directives.

use std::ops::Index;

use gust_base::{FileId, Name, Pos};

use crate::{List, Node, NodeId};

/// The syntax tree of a source file. `file[id]` is a [`Node`] and `file[list]` a slice of ids.
#[derive(Debug)]
pub struct File {
    pub id: FileId,
    /// The name in the package clause.
    pub package: Name,
    /// The offset of that name.
    pub package_offset: u32,
    /// The `N` of the least `go1.N` that the `//go:build` line implies.
    pub go_minor_version: Option<u32>,
    pub imports: Vec<Import>,
    /// The top-level declarations other than imports, in source order.
    pub decls: Vec<Decl>,
    pub linknames: Vec<Linkname>,
    pub cgo_directives: Vec<CgoDirective>,
    pub debug_settings: Vec<DebugSetting>,
    /// In order of their `Var` nodes.
    pub embeds: Vec<EmbedPattern>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) offsets: Vec<u32>,
    /// The elements of all lists. The slot at a handle holds the length, as an id's index.
    pub(crate) pool: Vec<NodeId>,
}

/// One imported package.
#[derive(Clone, Copy, Debug)]
pub struct Import {
    /// The name before the path, which may be `_` or `.`.
    pub name: Option<Name>,
    /// The decoded path. The parser does not check that it is well formed.
    pub path: Name,
    /// The offset of the name if there is one, and otherwise of the path.
    pub offset: u32,
    pub path_offset: u32,
}

/// A top-level `Const`, `Var`, `TypeDecl` or `Func`.
#[derive(Clone, Copy, Debug)]
pub struct Decl {
    pub node: NodeId,
    /// Covers `node`, which is the last, and everything under it. A function's body comes after its
    /// receiver, name and signature. A few `Empty` nodes in the range may belong to no parent.
    pub nodes: NodeRange,
}

/// Consecutive nodes, as indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeRange {
    pub start: u32,
    pub end: u32,
}

impl NodeRange {
    /// The number of nodes.
    #[inline]
    pub const fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    /// Whether there are no nodes.
    pub const fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether `id` is one of the nodes.
    #[inline]
    pub const fn contains(self, id: NodeId) -> bool {
        self.start as usize <= id.index() && id.index() < self.end as usize
    }

    /// The place of `id` in a side table of [`Self::len`] entries.
    #[inline]
    pub const fn slot(self, id: NodeId) -> usize {
        id.index() - self.start as usize
    }

    /// The nodes, children before parents.
    pub fn ids(self) -> impl DoubleEndedIterator<Item = NodeId> {
        (self.start as usize..self.end as usize).map(NodeId::new)
    }
}

/// `//go:linkname local [remote]`. The parser has checked that the file imports `unsafe`.
#[derive(Clone, Copy, Debug)]
pub struct Linkname {
    pub offset: u32,
    pub local: Name,
    pub remote: Option<Name>,
}

/// A `//go:cgo_*` directive.
#[derive(Clone, Debug)]
pub struct CgoDirective {
    pub offset: u32,
    /// The verb without `go:`, such as `cgo_import_dynamic`.
    pub verb: Name,
    /// The arguments, without their quotes.
    pub args: Vec<Name>,
}

/// `//go:debug text`, before the package clause.
#[derive(Clone, Copy, Debug)]
pub struct DebugSetting {
    pub offset: u32,
    pub text: Name,
}

/// One pattern of a `//go:embed` directive.
#[derive(Clone, Copy, Debug)]
pub struct EmbedPattern {
    /// The `Var` that it applies to: top-level, with one name, a type and no value.
    pub var: NodeId,
    /// The offset of the directive.
    pub offset: u32,
    pub pattern: Name,
}

impl Index<NodeId> for File {
    type Output = Node;

    #[inline]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Index<List> for File {
    type Output = [NodeId];

    #[inline]
    fn index(&self, list: List) -> &[NodeId] {
        let at = list.0 as usize;
        &self.pool[at + 1..][..self.pool[at].index()]
    }
}

impl File {
    pub(crate) fn empty(id: FileId) -> Self {
        Self {
            id,
            package: gust_base::name!("_"),
            package_offset: 0,
            go_minor_version: None,
            imports: Vec::new(),
            decls: Vec::new(),
            linknames: Vec::new(),
            cgo_directives: Vec::new(),
            debug_settings: Vec::new(),
            embeds: Vec::new(),
            nodes: Vec::new(),
            offsets: Vec::new(),
            pool: vec![NodeId::new(0)],
        }
    }

    /// Whether the file imports `path`.
    pub fn has_import(&self, path: &str) -> bool {
        self.imports.iter().any(|import| import.path.as_str() == path)
    }

    /// The node `id`.
    #[inline]
    pub fn node(&self, id: NodeId) -> Node {
        self[id]
    }

    /// The elements of `list`.
    #[inline]
    pub fn list(&self, list: List) -> &[NodeId] {
        &self[list]
    }

    /// The number of nodes.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The offset that stands for the node; see [`Node`].
    #[inline]
    pub fn offset(&self, id: NodeId) -> u32 {
        self.offsets[id.index()]
    }

    /// The position that stands for the node.
    #[inline]
    pub fn pos(&self, id: NodeId) -> Pos {
        self.pos_at(self.offset(id))
    }

    /// The position of a byte of this file.
    #[inline]
    pub fn pos_at(&self, offset: u32) -> Pos {
        Pos { file: self.id, offset }
    }

    /// The position of the node's leftmost operand, or its own if it has none.
    pub fn start(&self, mut id: NodeId) -> Pos {
        loop {
            id = match self[id] {
                Node::CompositeLit { ty: Some(x), .. }
                | Node::KeyValue { key: x, .. }
                | Node::TypeGuard { name: Some(x), .. }
                | Node::TypeGuard { x, .. }
                | Node::Selector { x, .. }
                | Node::Index { x, .. }
                | Node::Slice { x, .. }
                | Node::Assert { x, .. }
                | Node::Binary { x, .. }
                | Node::Call { fun: x, .. }
                | Node::Labeled { label: x, .. }
                | Node::ExprStmt(x)
                | Node::Send { chan: x, .. }
                | Node::OpAssign { lhs: x, .. } => x,
                Node::Assign { lhs, .. } => self[lhs][0],
                _ => return self.pos(id),
            };
        }
    }

    /// The name of an `Ident`, or `None` for any other node.
    #[inline]
    pub fn as_ident(&self, id: NodeId) -> Option<Name> {
        match self[id] {
            Node::Ident(name) => Some(name),
            _ => None,
        }
    }

    /// The name of a node that the grammar guarantees to be an `Ident`.
    #[inline]
    pub fn name(&self, id: NodeId) -> Name {
        self.as_ident(id).expect("the node is an identifier")
    }

    /// The source text of a `Lit`, with its quotes.
    pub fn literal_text(&self, id: NodeId) -> &'static str {
        let Node::Lit { len, .. } = self[id] else { panic!("the node is not a literal") };
        let bytes = &self.id.source().text[self.offset(id) as usize..][..len as usize];
        // Only a file with syntax errors holds anything but UTF-8.
        str::from_utf8(bytes).unwrap_or("\"\u{fffd}\"")
    }

    /// The expression inside any parentheses.
    #[inline]
    pub fn unparen(&self, mut id: NodeId) -> NodeId {
        while let Node::Paren(inner) = self[id] {
            id = inner;
        }
        id
    }

    /// Each field or parameter of a list of `Field`s: its `Ident` if it has one, and its type.
    pub fn fields(&self, fields: List) -> impl Iterator<Item = (Option<NodeId>, NodeId)> {
        self[fields].iter().flat_map(|&field| {
            let Node::Field { names, ty, .. } = self[field] else { panic!("the node is not a field") };
            let unnamed = names.is_empty().then_some(None);
            self[names].iter().copied().map(Some).chain(unnamed).map(move |name| (name, ty))
        })
    }

    /// The `//go:embed` patterns of a `Var`.
    pub fn embed_patterns(&self, var: NodeId) -> &[EmbedPattern] {
        let rest = &self.embeds[self.embeds.partition_point(|embed| embed.var < var)..];
        &rest[..rest.partition_point(|embed| embed.var == var)]
    }
}
