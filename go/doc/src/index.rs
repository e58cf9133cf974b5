//! A package's declarations, sorted, each with its comment and the type that it is listed under.

use std::ops::Range;

use gust_base::{HashMap, HashSet};
use gust_syntax::comments::element_spans;
use gust_syntax::{Node, NodeId, UnaryOp};

use crate::source::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Const,
    Var,
    Func,
    Method,
    Type,
}

/// One line of a group, or a field.
#[derive(Clone)]
pub(crate) struct Member {
    pub node: NodeId,
    pub span: Range<usize>,
}

/// A function, a type, or a whole group of constants or variables.
#[derive(Clone)]
pub(crate) struct Entry<'a> {
    pub kind: Kind,
    pub source: &'a Source,
    /// The whole declaration, from its keyword.
    pub span: Range<usize>,
    pub members: Vec<Member>,
    pub names: Vec<&'static str>,
    pub doc: String,
    /// The type of a method, of the values, or that the function makes.
    pub owner: Option<&'static str>,
    /// Whether it is a method that the owner gets from an embedded pointer.
    pub is_through_pointer: bool,
}

impl Entry<'_> {
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn node(&self) -> Node {
        self.source.tree[self.members[0].node]
    }

    /// Whether the declaration has parentheses.
    pub fn is_group(&self) -> bool {
        self.members.last().is_some_and(|last| last.span.end != self.span.end)
    }
}

pub(crate) struct Index<'a> {
    pub sources: &'a [Source],
    pub entries: Vec<Entry<'a>>,
}

impl<'a> Index<'a> {
    pub fn new(sources: &'a [Source]) -> Self {
        let mut entries: Vec<_> = sources.iter().flat_map(entries_of).collect();
        let types: HashSet<_> =
            entries.iter().filter(|entry| entry.kind == Kind::Type).map(Entry::name).collect();
        // As in `go doc`, a predeclared type counts among a function's results if the package embeds it
        // or has values of it.
        let embedded = entries.iter().flat_map(embedded_types).map(|(name, _)| name);
        let mentioned: HashSet<_> =
            embedded.chain(entries.iter().filter_map(value_type)).chain(types.iter().copied()).collect();
        for entry in &mut entries {
            entry.owner = owner(entry, &mentioned).filter(|owner| types.contains(owner));
        }
        entries.retain(|entry| entry.kind != Kind::Type || entry.name() != "_");
        // Groups keep their order, and come before single values.
        entries.sort_by_key(|entry| if entry.members.len() > 1 { "" } else { entry.name() });
        drop_namesakes(&mut entries);
        let mut index = Self { sources, entries };
        index.add_promoted_methods();
        index
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.kind == kind)
    }

    pub fn owned_by(&self, owner: Option<&str>, kind: Kind) -> impl Iterator<Item = &Entry<'a>> {
        self.of_kind(kind).filter(move |entry| entry.owner == owner)
    }

    /// The entries of a kind that have no owner, and then those of each type that `includes` accepts.
    pub fn by_owner(&self, kind: Kind, includes: impl Fn(&str) -> bool) -> Vec<&Entry<'a>> {
        let mut entries: Vec<_> =
            self.of_kind(kind).filter(|entry| entry.owner.is_none_or(&includes)).collect();
        entries.sort_by_key(|entry| entry.owner);
        entries
    }

    /// Lists under each struct the methods that it gets from embedded types that are not exported, and
    /// so have no documentation of their own.
    fn add_promoted_methods(&mut self) {
        let embeds: HashMap<_, _> =
            self.of_kind(Kind::Type).map(|entry| (entry.name(), embedded_types(entry))).collect();
        let mut promoted = Vec::new();
        for outer in self.of_kind(Kind::Type).map(Entry::name).filter(|outer| !embeds[outer].is_empty()) {
            let (mut seen, mut taken) = (HashSet::default(), HashSet::default());
            let mut level = vec![(outer, false)];
            while !level.is_empty() {
                let methods: Vec<_> = level
                    .iter()
                    .flat_map(|&(ty, is_pointer)| {
                        self.owned_by(Some(ty), Kind::Method).map(move |method| (method, is_pointer))
                    })
                    .collect();
                for &(method, is_through_pointer) in &methods {
                    let is_unique =
                        methods.iter().filter(|(other, _)| other.name() == method.name()).count() == 1;
                    let is_hidden = method
                        .owner
                        .is_some_and(|owner| owner != outer && !gust_syntax::unicode::is_exported(owner));
                    if taken.insert(method.name()) && is_unique && is_hidden {
                        promoted.push(Entry { owner: Some(outer), is_through_pointer, ..method.clone() });
                    }
                }
                seen.extend(level.iter().map(|&(ty, _)| ty));
                let inside = |&(ty, is_outer_pointer): &(&'static str, bool)| {
                    embeds
                        .get(ty)
                        .into_iter()
                        .flatten()
                        .map(move |&(inner, is_pointer)| (inner, is_pointer || is_outer_pointer))
                };
                level = level.iter().flat_map(inside).filter(|(ty, _)| !seen.contains(ty)).collect();
            }
        }
        self.entries.extend(promoted);
        self.entries.sort_by_key(|entry| if entry.members.len() > 1 { "" } else { entry.name() });
    }
}

/// Of functions that share a name, such as `init`, keeps the first with a comment, or else the last.
fn drop_namesakes(entries: &mut Vec<Entry<'_>>) {
    let identity = |entry: &Entry<'_>| match entry.kind {
        Kind::Func => Some((None, entry.name())),
        Kind::Method => Some((Some(entry.owner), entry.name())),
        _ => None,
    };
    let mut chosen = HashMap::<_, usize>::default();
    for (position, entry) in entries.iter().enumerate() {
        let best = chosen.entry(identity(entry)).or_insert(position);
        if entries[*best].doc.is_empty() {
            *best = position;
        }
    }
    let mut positions = 0..;
    entries.retain(|entry| positions.next() == Some(chosen[&identity(entry)]) || identity(entry).is_none());
}

fn entries_of(source: &Source) -> Vec<Entry<'_>> {
    let tree = &source.tree;
    let mut decls = tree.decls.iter().map(|decl| decl.node).peekable();
    let mut entries = Vec::new();
    for span in element_spans(tree.id, 0).0 {
        let nodes: Vec<_> =
            std::iter::from_fn(|| decls.next_if(|&node| span.contains(&source.start(node)))).collect();
        let Some(&first) = nodes.first() else { continue };
        let kind = match tree[first] {
            Node::Const { .. } => Kind::Const,
            Node::Var { .. } => Kind::Var,
            Node::Func { recv, .. } => recv.map_or(Kind::Func, |_| Kind::Method),
            _ => Kind::Type,
        };
        let is_group = source.code(span.start..source.start(first)).contains('(');
        let spans = if is_group { element_spans(tree.id, source.start(first)).0 } else { Vec::new() };
        let member = |(index, &node)| Member {
            node,
            span: spans.get(index).cloned().unwrap_or(source.start(node)..span.end),
        };
        let members: Vec<_> = nodes.iter().enumerate().map(member).collect();
        for members in members.chunks(if kind == Kind::Type { 1 } else { members.len() }) {
            let own_doc = source.doc_before(members[0].span.start).filter(|_| kind == Kind::Type);
            let doc = own_doc.or(source.doc_before(span.start)).map(|doc| doc.text()).unwrap_or_default();
            let names = members.iter().flat_map(|member| names_of(source, member.node)).collect();
            entries.push(Entry {
                kind,
                source,
                span: span.clone(),
                members: members.into(),
                names,
                doc,
                owner: None,
                is_through_pointer: false,
            });
        }
    }
    entries
}

/// The names that a declaration or field declares.
pub(crate) fn names_of(source: &Source, node: NodeId) -> Vec<&'static str> {
    match source.tree[node] {
        Node::Const { names, .. } | Node::Var { names, .. } | Node::Field { names, .. } => {
            source.tree[names].iter().map(|&name| source.name(name)).collect()
        }
        Node::TypeDecl { name, .. } | Node::Func { name, .. } => vec![source.name(name)],
        _ => Vec::new(),
    }
}

/// The name under any pointers and type arguments.
pub(crate) fn base_name(source: &Source, mut ty: NodeId) -> Option<NodeId> {
    loop {
        ty = match source.tree[ty] {
            Node::Ident(_) => return Some(ty),
            Node::Unary { op: UnaryOp::Deref, x } | Node::Index { x, .. } | Node::Paren(x) => x,
            _ => return None,
        };
    }
}

/// Each with whether it is embedded as a pointer.
fn embedded_types(entry: &Entry<'_>) -> Vec<(&'static str, bool)> {
    let source = entry.source;
    let Node::TypeDecl { ty, .. } = entry.node() else { return Vec::new() };
    let (Node::StructType(fields) | Node::InterfaceType(fields)) = source.tree[ty] else { return Vec::new() };
    let embedded = source.tree.fields(fields).filter(|(name, _)| name.is_none());
    embedded
        .filter_map(|(_, ty)| {
            Some((source.name(base_name(source, ty)?), matches!(source.tree[ty], Node::Unary { .. })))
        })
        .collect()
}

fn owner(entry: &Entry<'_>, types: &HashSet<&'static str>) -> Option<&'static str> {
    let (source, tree) = (entry.source, &entry.source.tree);
    let local = |ty: NodeId| types.get(source.name(base_name(source, ty)?)).copied();
    match entry.node() {
        Node::Func { recv: Some(recv), .. } => match tree[recv] {
            Node::Field { ty, .. } => local(ty),
            _ => None,
        },
        // A function makes a type if that is the package's only one among its results.
        Node::Func { ty, .. } => {
            let Node::FuncType { type_params, results, .. } = tree[ty] else { return None };
            let element = |&field: &NodeId| match tree[field] {
                Node::Field { ty, .. } => match tree[ty] {
                    Node::SliceType(elem) | Node::ArrayType { elem, .. } => local(elem),
                    _ => local(ty),
                },
                _ => None,
            };
            let is_parameter = |name: &str| {
                tree.fields(type_params)
                    .any(|(param, _)| param.is_some_and(|param| source.name(param) == name))
            };
            let mut made = tree[results].iter().filter_map(element).filter(|name| !is_parameter(name));
            made.next().filter(|_| made.next().is_none())
        }
        _ => value_type(entry),
    }
}

/// The type that three quarters of a group's values have, if none has another.
fn value_type(entry: &Entry<'_>) -> Option<&'static str> {
    let source = entry.source;
    let mut typed: Vec<_> = (entry.members.iter())
        .filter_map(|member| match source.tree[member.node] {
            Node::Const { ty, .. } | Node::Var { ty, .. } => Some(source.name(base_name(source, ty?)?)),
            _ => None,
        })
        .collect();
    let is_dominant = typed.len() >= entry.members.len() * 3 / 4;
    typed.dedup();
    typed.pop().filter(|_| is_dominant && typed.is_empty())
}
