//! Declarations shortened to one line.

use gust_syntax::{List, Node, NodeId, UnaryOp};

use crate::Options;
use crate::index::{Entry, Kind, base_name};
use crate::source::Source;

/// A list is cut off where it would pass this many bytes.
const LIST_WIDTH: usize = 80;

/// What is nested deeper than this is left out.
const MAX_DEPTH: u32 = 9;

#[derive(Clone, Copy)]
pub(crate) struct Summarizer<'a> {
    source: &'a Source,
    depth: u32,
}

/// The line for an entry, unless it is hidden.
pub(crate) fn summary(entry: &Entry<'_>, options: Options) -> Option<String> {
    let (source, writer) = (entry.source, Summarizer::new(entry.source));
    match entry.node() {
        Node::Func { ty, .. } if options.shows(entry.name()) => {
            Some(format!("func {}{}{}", receiver(entry), entry.name(), writer.signature(ty)))
        }
        Node::TypeDecl { type_params, ty, alias, .. } if options.shows(entry.name()) => {
            let (params, equals) = (writer.type_parameters(type_params), if alias { " =" } else { "" });
            Some(format!("type {}{params}{equals} {}", entry.name(), writer.node(ty)))
        }
        _ => entry.members.iter().enumerate().find_map(|(position, member)| {
            let (Node::Const { names, ty, values, .. } | Node::Var { names, ty, values }) =
                source.tree[member.node]
            else {
                return None;
            };
            let name = Some(source.name(source.tree[names][0])).filter(|name| options.shows(name))?;
            let value = source.tree[values].first().filter(|_| position == 0);
            let ty = ty.map(|ty| format!(" {}", writer.node(ty))).unwrap_or_default();
            let value = value.map(|&value| format!(" = {}", writer.node(value))).unwrap_or_default();
            let (keyword, more) =
                (if entry.kind == Kind::Const { "const" } else { "var" }, entry.members.len() > 1);
            Some(format!("{keyword} {name}{ty}{value}{}", if more { " ..." } else { "" }))
        }),
    }
}

/// `(r *T) ` for a method, naming the type that it is listed under.
pub(crate) fn receiver(entry: &Entry<'_>) -> String {
    let source = entry.source;
    let Node::Func { recv: Some(recv), .. } = entry.node() else { return String::new() };
    let Node::Field { names, ty, .. } = source.tree[recv] else { return String::new() };
    let declared = base_name(source, ty).map(|name| source.name(name));
    let Some(owner) = entry.owner.filter(|_| entry.owner != declared) else {
        return format!("({}) ", source.tree.text(recv));
    };
    let star =
        if matches!(source.tree[ty], Node::Unary { .. }) && !entry.is_through_pointer { "*" } else { "" };
    format!("({}{}{star}{owner}) ", source.tree.list_text(names, ""), if names.is_empty() { "" } else { " " })
}

impl<'a> Summarizer<'a> {
    pub fn new(source: &'a Source) -> Self {
        Self { source, depth: MAX_DEPTH }
    }

    pub fn node(self, id: NodeId) -> String {
        let Some(depth) = self.depth.checked_sub(1) else { return "...".into() };
        let (tree, inner) = (&self.source.tree, Self { depth, ..self });
        let optional = |id: Option<NodeId>| id.map(|id| inner.node(id));
        let braces = |list: List| if list.is_empty() { "{}" } else { "{ ... }" };
        match tree[id] {
            Node::FuncType { .. } => format!("func{}", inner.signature(id)),
            Node::FuncLit { ty, .. } => format!("{} {{ ... }}", inner.node(ty)),
            Node::StructType(fields) => format!("struct{}", braces(fields)),
            Node::InterfaceType(elements) => format!("interface{}", braces(elements)),
            Node::CompositeLit { ty, elems, .. } => {
                format!("{}{}", optional(ty).unwrap_or_default(), braces(elems))
            }
            Node::ArrayType { len, elem } => {
                format!("[{}]{}", optional(len).unwrap_or("...".into()), inner.node(elem))
            }
            Node::SliceType(elem) => format!("[]{}", inner.node(elem)),
            Node::MapType { key, value } => format!("map[{}]{}", inner.node(key), inner.node(value)),
            Node::Call { fun, args, .. } => format!("{}({})", inner.node(fun), inner.list(args)),
            Node::Unary { op, x } if op != UnaryOp::Deref => format!("{op}{}", inner.node(x)),
            Node::Field { names, ty, .. } if names.is_empty() => self.node(ty),
            Node::Field { names, ty, .. } => format!("{} {}", self.list(names), self.node(ty)),
            _ => self.verbatim(id),
        }
    }

    /// The expression as it is spaced in the source, if it is on one line.
    fn verbatim(self, id: NodeId) -> String {
        let (source, canonical) = (self.source, self.source.tree.text(id).to_string());
        let start = source.start(id);
        let line = source.text(start..source.after(start, '\n'));
        let mut marks = line.char_indices().filter(|(_, character)| !character.is_whitespace());
        match marks.nth(canonical.chars().filter(|character| !character.is_whitespace()).count() - 1) {
            Some((at, last)) if canonical.ends_with(last) && !canonical.contains('\n') => {
                line[..at + last.len_utf8()].into()
            }
            _ => "...".into(),
        }
    }

    fn list(self, list: List) -> String {
        let (mut items, mut width) = (Vec::new(), 0);
        for item in self.source.tree[list].iter().map(|&id| self.node(id)) {
            width += item.len() + ", ".len();
            items.push(if width > LIST_WIDTH { "...".into() } else { item });
            if width > LIST_WIDTH {
                break;
            }
        }
        items.join(", ")
    }

    fn type_parameters(self, list: List) -> String {
        if list.is_empty() { String::new() } else { format!("[{}]", self.list(list)) }
    }

    fn signature(self, ty: NodeId) -> String {
        let tree = &self.source.tree;
        let Node::FuncType { type_params, params, results } = tree[ty] else { return String::new() };
        let head = format!("{}({})", self.type_parameters(type_params), self.list(params));
        match tree.fields(results).collect::<Vec<_>>()[..] {
            [] => head,
            [(None, _)] => format!("{head} {}", self.list(results)),
            _ => format!("{head} ({})", self.list(results)),
        }
    }
}
