//! Whole declarations, without their hidden lines and with the rest aligned again as `gofmt` would.

use std::ops::Range;

use gust_syntax::comments::{CommentGroup, element_spans};
use gust_syntax::{List, Node, NodeId, UnaryOp};

use crate::Options;
use crate::index::{Entry, Kind, Member, names_of};
use crate::source::Source;
use crate::summary::{Summarizer, receiver};

/// The cells of a line. A cell that another follows is padded to the width of its column.
type Row = Vec<String>;

/// The declaration of an entry, or `None` if all of it is hidden.
pub(crate) fn declaration(entry: &Entry<'_>, options: Options) -> Option<String> {
    let source = entry.source;
    match entry.node() {
        Node::TypeDecl { ty, .. } if options.source && entry.is_group() => {
            Some(grouped_type_source(entry, ty))
        }
        _ if options.source => {
            let Range { start, end } = entry.span;
            let start = source.doc_before(start).map_or(start, |doc| doc.span().start);
            Some(
                source
                    .text(start..source.comment_after(end).map_or(end, |comment| comment.span().end))
                    .into(),
            )
        }
        Node::Func { name, body, .. } => {
            let signature =
                source.code(source.start(name)..body.map_or(entry.span.end, |body| source.start(body)));
            Some(format!("func {}{}", receiver(entry), signature.trim_end()))
        }
        Node::TypeDecl { ty, .. } => {
            let text = match source.tree[ty] {
                Node::StructType(_) | Node::InterfaceType(_) => {
                    braced_type(source, ty, |field| is_shown_field(source, ty, field, options), true)
                }
                _ => source.code(source.start(ty)..entry.members[0].span.end),
            };
            let is_indented = entry.is_group() && !text.contains("{\n\t");
            Some(type_declaration(entry, ty, &if is_indented { outdented(&text) } else { text }))
        }
        _ => values(entry, options),
    }
}

fn outdented(text: &str) -> String {
    text.replace("\n\t", "\n")
}

/// The declaration of a type by itself, without the padding that it has in a group.
fn type_declaration(entry: &Entry<'_>, ty: NodeId, definition: &str) -> String {
    let (source, member) = (entry.source, &entry.members[0]);
    let head = source.text(member.span.start..source.start(ty)).trim_end();
    let head = head.strip_suffix('=').map_or(head.into(), |name| format!("{} =", name.trim_end()));
    let comment = trailing_comment(source, member).map(|comment| format!(" {comment}")).unwrap_or_default();
    format!("type {head} {definition}{comment}")
}

/// `go doc -src` takes a type out of its group, along with all comments from the group's own onwards.
fn grouped_type_source(entry: &Entry<'_>, ty: NodeId) -> String {
    let (source, span) = (entry.source, &entry.members[0].span);
    let from = source.doc_before(entry.span.start).map_or(span.start, |doc| doc.span().start);
    let comments: Vec<_> = source.comments_in(from..span.start).map(|comment| source.text(comment)).collect();
    let gap = match source.doc_before(span.start) {
        _ if comments.is_empty() => "",
        Some(_) => "\n",
        None => "\n\n",
    };
    let declaration = type_declaration(entry, ty, source.text(source.start(ty)..span.end));
    outdented(&format!("{}{gap}{declaration}", comments.join("\n\n")))
}

fn trailing_comment(source: &Source, member: &Member) -> Option<String> {
    source.comment_after(member.span.end).map(|comment| source.text(comment.span()).trim_end().into())
}

/// A comment without its directives, as `//` lines with the usual space. An empty last line stays.
fn as_line_comments(comment: &CommentGroup, written: &str) -> String {
    let text = comment.text();
    let ends_in_empty_line = written.lines().last().is_some_and(|line| line.trim() == "//");
    let text = if ends_in_empty_line { &text } else { text.trim_end_matches('\n') };
    text.split('\n')
        .map(|line| format!("//{}{line}\n", if line.starts_with('\t') { "" } else { " " }))
        .collect()
}

fn is_shown_field(source: &Source, ty: NodeId, field: NodeId, options: Options) -> bool {
    let tree = &source.tree;
    let Node::Field { names, ty: mut embedded, .. } = tree[field] else { return false };
    if !names.is_empty() {
        return names_of(source, field).iter().all(|name| options.shows(name));
    }
    let is_interface = matches!(tree[ty], Node::InterfaceType(_));
    if let (Node::Unary { op: UnaryOp::Deref, x }, false) = (tree[embedded], is_interface) {
        embedded = x;
    }
    let name = tree.as_ident(embedded).map(|name| name.as_str());
    name.is_none_or(|name| options.shows(name) || is_interface && matches!(name, "error" | "comparable"))
}

/// The fields of a struct or interface type, and the offset of its closing brace.
pub(crate) fn fields(source: &Source, ty: NodeId) -> (Vec<Member>, usize) {
    let (Node::StructType(list) | Node::InterfaceType(list)) = source.tree[ty] else {
        return (Vec::new(), 0);
    };
    let (spans, close) = element_spans(source.tree.id, source.after(source.start(ty), '{'));
    (source.tree[list].iter().zip(spans).map(|(&node, span)| Member { node, span }).collect(), close)
}

/// A struct or interface type with the fields that `keeps` accepts, and a note if `notes_others`.
pub(crate) fn braced_type(
    source: &Source,
    ty: NodeId,
    keeps: impl Fn(NodeId) -> bool,
    notes_others: bool,
) -> String {
    let (all, close) = fields(source, ty);
    let whole = source.text(source.start(ty)..close + 1);
    let is_struct = matches!(source.tree[ty], Node::StructType(_));
    let kept: Vec<_> = all.iter().filter(|field| keeps(field.node)).collect();
    if kept.len() == all.len() && !whole.contains('\n') {
        return whole.into();
    }
    let mut rows = Rows::new(source, source.start(ty));
    for field in &kept {
        let Node::Field { names, ty, tag } = source.tree[field.node] else { continue };
        let type_start = if is_struct && !names.is_empty() { source.start(ty) } else { field.span.start };
        let cuts =
            [Some(type_start).filter(|&start| start > field.span.start), tag.map(|tag| source.start(tag))];
        let bounds: Vec<_> =
            [Some(field.span.start)].into_iter().chain(cuts).flatten().chain([field.span.end]).collect();
        let cells =
            bounds.windows(2).map(|bounds| source.text(bounds[0]..bounds[1]).trim_end().into()).collect();
        rows.add(field, cells, if is_struct { 2 } else { 1 }, notes_others);
    }
    if kept.len() < all.len() && notes_others {
        rows.note(close - 1, format!("// Has unexported {}.", if is_struct { "fields" } else { "methods" }));
    }
    format!("{} {{\n{}}}", if is_struct { "struct" } else { "interface" }, rows.close(close))
}

fn values(entry: &Entry<'_>, options: Options) -> Option<String> {
    let (source, tree) = (entry.source, &entry.source.tree);
    let mut rows = Rows::new(source, entry.span.start);
    let mut pending_type = None;
    for member in &entry.members {
        let (ty, values) = match tree[member.node] {
            Node::Const { ty, values, inherited: false, .. } | Node::Var { ty, values, .. } => (ty, values),
            _ => (None, List::EMPTY),
        };
        pending_type = ty.or(pending_type);
        let names = names_of(source, member.node);
        if !names.iter().any(|name| options.shows(name)) {
            continue;
        }
        let value_start = tree[values].first().map_or(member.span.end, |&value| source.start(value));
        let written_type = ty.map(|ty| {
            source.text(source.start(ty)..value_start).trim_end().trim_end_matches('=').trim_end().to_owned()
        });
        // The first line shown says what type it has from a hidden line.
        let inherited_type =
            pending_type.take().filter(|_| values.is_empty()).map(|ty| Summarizer::new(source).node(ty));
        let mut cells = vec![names.join(", "), written_type.or(inherited_type).unwrap_or_default()];
        cells
            .extend((!values.is_empty()).then(|| format!("= {}", source.code(value_start..member.span.end))));
        rows.add(member, cells, 3, false);
    }
    let keyword = if entry.kind == Kind::Const { "const" } else { "var" };
    let whole = source.text(entry.span.clone());
    if entry.is_group()
        && whole.lines().count() == rows.rows.len() + 2
        && entry.names.iter().all(|name| options.shows(name))
    {
        return Some(whole.into());
    }
    let mut only_row = rows.rows.last()?.clone();
    only_row.retain(|cell| !cell.is_empty());
    Some(if entry.is_group() {
        format!("{keyword} (\n{})", rows.close(entry.span.end))
    } else {
        format!("{keyword} {}", only_row.join(" "))
    })
}

/// The lines between the brackets of a declaration.
struct Rows<'a> {
    source: &'a Source,
    rows: Vec<Row>,
    /// The end of the last member and its comment, or else the line of the opening bracket.
    end: usize,
    ends_in_comment: bool,
}

impl<'a> Rows<'a> {
    fn new(source: &'a Source, opening: usize) -> Self {
        Self { source, rows: Vec::new(), end: opening, ends_in_comment: false }
    }

    /// Leaves a blank line if the source has any line between the last member and `offset`.
    fn separate(&mut self, offset: usize) {
        if self.source.text(self.end.min(offset)..offset).matches('\n').count() > 1 {
            self.rows.push(Row::new());
        }
    }

    /// Adds a comment that stands at `offset`.
    fn note(&mut self, offset: usize, comment: String) {
        if !self.rows.is_empty() {
            self.separate(offset);
        }
        self.rows.push(vec![comment]);
        self.ends_in_comment = false;
    }

    /// The text of all rows. Only a comment keeps its distance from the bracket at `closing`.
    fn close(mut self, closing: usize) -> String {
        if self.ends_in_comment {
            self.separate(closing);
        }
        self.aligned()
    }

    /// Adds a member with its comments. The one above it is written anew if `cleans_doc`.
    fn add(&mut self, member: &Member, mut cells: Row, comment_column: usize, cleans_doc: bool) {
        let doc = self.source.doc_before(member.span.start);
        // Only a comment keeps its distance from the opening bracket.
        if doc.is_some() || !self.rows.is_empty() {
            self.separate(doc.map_or(member.span.start, |doc| doc.span().start));
        }
        if let Some(doc) = doc {
            let written = self.source.text(doc.span());
            let text = if cleans_doc { as_line_comments(doc, written) } else { written.into() };
            self.rows.extend(text.lines().map(|line| vec![line.trim().into()]));
        }
        if let Some(comment) = trailing_comment(self.source, member) {
            cells.resize(cells.len().max(comment_column), String::new());
            cells.push(comment);
        }
        while cells.last().is_some_and(String::is_empty) {
            cells.pop();
        }
        self.rows.push(cells);
        let comment = self.source.comment_after(member.span.end);
        self.end = comment.map_or(member.span.end, |comment| comment.span().end);
        self.ends_in_comment = comment.is_some();
    }

    /// A column spans consecutive lines that have a further cell. A cell of several lines ends them all.
    fn aligned(mut self) -> String {
        let width_of = |cell: &String| cell.chars().count();
        for column in 0..3 {
            let is_padded =
                |row: &Row| row.len() > column + 1 && !row[..=column].iter().any(|cell| cell.contains('\n'));
            let continues = |above: &Row, below: &Row| {
                is_padded(above) && is_padded(below) && !above.iter().any(|cell| cell.contains('\n'))
            };
            for block in self.rows.chunk_by_mut(continues).filter(|block| block[0].len() > column + 1) {
                let width = block.iter().map(|row| width_of(&row[column])).max().unwrap_or(0);
                for row in block.iter_mut().filter(|_| width > 0) {
                    let padding = width + 1 - width_of(&row[column]);
                    row[column] += &" ".repeat(padding);
                }
            }
        }
        self.rows
            .iter()
            .map(|row| if row.is_empty() { "\n".into() } else { format!("\t{}\n", row.concat()) })
            .collect()
    }
}
