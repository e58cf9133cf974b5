//! What is printed for a package, a symbol, a method or a field.

use std::path::Path;

use gust_syntax::unicode::is_exported;
use gust_syntax::{Node, NodeId};

use crate::Options;
use crate::declaration::{braced_type, declaration, fields};
use crate::index::{Entry, Index, Kind, names_of};
use crate::prose::Layout;
use crate::summary::{Summarizer, summary};

const INDENT: &str = "    ";

pub(crate) struct Page<'a> {
    index: &'a Index<'a>,
    import_path: &'a str,
    source_root: &'a Path,
    options: Options,
    out: String,
}

impl<'a> Page<'a> {
    pub fn new(index: &'a Index<'a>, import_path: &'a str, source_root: &'a Path, options: Options) -> Self {
        let mut page = Self { index, import_path, source_root, options, out: String::new() };
        if !options.short && !page.is_plain_command() {
            page.out = format!("package {} // import \"{import_path}\"\n\n", page.name());
        }
        page
    }

    /// The text for a query, or `None` if nothing matches it.
    pub fn answer(mut self, symbol: &str, member: &str) -> Result<Option<String>, String> {
        let heading = self.out.len();
        match (symbol, member) {
            ("", _) => self.package(),
            (_, "") => self.symbol(symbol),
            _ => self.member(symbol, member)?,
        }
        Ok((symbol.is_empty() || self.out.len() > heading).then(|| self.out.replace("\r\n", "\n")))
    }

    fn name(&self) -> &'static str {
        self.index.sources[0].tree.package.as_str()
    }

    fn is_plain_command(&self) -> bool {
        self.name() == "main" && !self.options.commands
    }

    fn end_with(&mut self, newlines: &str) {
        while !self.out.ends_with(newlines) {
            self.out.push('\n');
        }
    }

    fn prose(&self, comment: &str, prefix: &str) -> String {
        Layout { prefix, code_prefix: &format!("{prefix}{INDENT}"), is_link: &|target| self.is_link(target) }
            .render(comment)
    }

    /// Whether `target` is `[pkg.]Name[.Method]` or `pkg`, where `pkg` is known or a whole import path.
    fn is_link(&self, target: &str) -> bool {
        let is_name =
            |name: &&str| is_exported(name) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let mut parts: Vec<_> = target.strip_prefix('*').unwrap_or(target).split('.').collect();
        let names =
            parts.split_off(parts.len() - parts.iter().rev().take(2).copied().take_while(is_name).count());
        match (&*parts.join("."), &names[..]) {
            ("", [name]) => self
                .index
                .entries
                .iter()
                .any(|entry| entry.kind != Kind::Method && entry.names.contains(name)),
            ("", [ty, member]) => {
                let has_field = |entry: &Entry<'_>| {
                    type_fields(entry).any(|(_, field)| names_of(entry.source, field).contains(member))
                };
                self.index.owned_by(Some(ty), Kind::Method).any(|method| method.name() == *member)
                    || self.index.of_kind(Kind::Type).any(|entry| entry.name() == *ty && has_field(entry))
            }
            (path, _) if path.contains('/') => {
                let is_element =
                    |element: &str| element.chars().all(|c| c.is_ascii_alphanumeric() || "-._~+".contains(c));
                path.split('/').all(|element| {
                    is_element(element)
                        && !element.is_empty()
                        && !element.starts_with('.')
                        && !element.ends_with('.')
                })
            }
            (name, _) => {
                let imports = self.index.sources.iter().flat_map(|source| &source.tree.imports);
                let local_names = imports
                    .filter_map(|import| import.name.unwrap_or(import.path).as_str().rsplit('/').next());
                let is_standard = || {
                    name.chars().all(|c| c.is_ascii_alphanumeric())
                        && crate::lookup::has_go_files(&self.source_root.join(name))
                };
                !name.is_empty()
                    && (local_names.chain([self.name()]).any(|known| known == name) || is_standard())
            }
        }
    }

    fn summaries(&mut self, entries: impl IntoIterator<Item = &'a Entry<'a>>, prefix: &str) {
        for line in entries.into_iter().filter_map(|entry| summary(entry, self.options)) {
            self.out.extend([prefix, &line, "\n"]);
        }
    }

    fn entry(&mut self, entry: &'a Entry<'a>) {
        let Some(text) = declaration(entry, self.options) else { return };
        self.out.extend([&text, "\n"]);
        if !entry.doc.is_empty() && !self.options.source {
            self.out += &self.prose(&entry.doc, INDENT);
            self.end_with("\n\n");
        }
        if entry.kind == Kind::Type {
            self.end_with("\n\n");
            self.type_members(entry.name());
        }
    }

    fn is_shown(&self, entry: &Entry<'_>) -> bool {
        entry.names.iter().any(|name| self.options.shows(name))
    }

    fn type_members(&mut self, name: &'a str) {
        let index = self.index;
        for member in [Kind::Const, Kind::Var, Kind::Func, Kind::Method]
            .into_iter()
            .flat_map(|kind| index.owned_by(Some(name), kind))
        {
            if !self.options.all {
                self.summaries([member], "");
            } else if self.is_shown(member) {
                self.entry(member);
                self.end_with(if member.doc.is_empty() && matches!(member.kind, Kind::Func | Kind::Method) {
                    "\n\n"
                } else {
                    ""
                });
            }
        }
    }

    /// The entries of a kind that are not listed under a type that is shown.
    fn unowned(&self, kind: Kind) -> Vec<&'a Entry<'a>> {
        let mut entries = self.index.by_owner(kind, |owner| !self.options.shows(owner));
        entries.retain(|entry| self.is_shown(entry));
        entries
    }

    fn package(&mut self) {
        let index = self.index;
        if self.options.all || !self.options.short {
            let clause_start = |source: &crate::source::Source| {
                source.text(0..source.tree.package_offset as usize).rfind("package")
            };
            let docs = index
                .sources
                .iter()
                .filter_map(|source| Some(source.doc_before(clause_start(source)?)?.text()));
            self.out += &self.prose(&docs.collect::<Vec<_>>().join("\n"), "");
            self.end_with("\n");
        }
        if self.options.all {
            for (kind, heading) in [
                (Kind::Const, "CONSTANTS"),
                (Kind::Var, "VARIABLES"),
                (Kind::Func, "FUNCTIONS"),
                (Kind::Type, "TYPES"),
            ] {
                let entries = self.unowned(kind);
                self.out.extend(entries.first().map(|_| format!("\n{heading}\n\n")));
                entries.into_iter().for_each(|entry| self.entry(entry));
            }
        } else if self.is_plain_command() {
            return;
        } else {
            self.end_with(if self.options.short { "" } else { "\n\n" });
            self.summaries([Kind::Const, Kind::Var, Kind::Func].map(|kind| self.unowned(kind)).concat(), "");
            for ty in self.unowned(Kind::Type) {
                self.summaries([ty], "");
                self.summaries(
                    [Kind::Const, Kind::Var, Kind::Func]
                        .into_iter()
                        .flat_map(|kind| index.owned_by(Some(ty.name()), kind)),
                    INDENT,
                );
            }
        }
        let bugs = self.bugs();
        if !bugs.is_empty() && !self.options.short {
            self.out.extend(["\n", &bugs]);
        }
    }

    /// The comments of the form `BUG(who): text`.
    fn bugs(&self) -> String {
        let mut bugs = String::new();
        for text in self
            .index
            .sources
            .iter()
            .flat_map(|source| &source.comments)
            .map(|group| format!("\n{}", group.text()))
        {
            for (_, body) in text.split("\nBUG(").skip(1).filter_map(|note| note.split_once(')')) {
                let lines = body
                    .trim_start_matches(':')
                    .trim()
                    .lines()
                    .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
                bugs += &format!("BUG: {}\n\n", lines.collect::<Vec<_>>().join("\n"));
            }
        }
        bugs
    }

    fn symbol(&mut self, query: &str) {
        let (index, options) = (self.index, self.options);
        let is_match = |entry: &&Entry<'_>| entry.names.iter().any(|name| options.matches(query, name));
        let kinds = [Kind::Func, Kind::Const, Kind::Var, Kind::Type];
        let mut found: Vec<_> =
            kinds.iter().flat_map(|&kind| index.by_owner(kind, |_| true)).filter(is_match).collect();
        if found.is_empty() {
            found.extend(
                index.by_owner(Kind::Method, |owner| options.shows(owner)).into_iter().filter(is_match),
            );
        }
        found.into_iter().for_each(|entry| self.entry(entry));
    }

    fn member(&mut self, type_query: &str, query: &str) -> Result<(), String> {
        let (index, options, heading) = (self.index, self.options, self.out.len());
        let types: Vec<_> =
            index.of_kind(Kind::Type).filter(|entry| options.matches(type_query, entry.name())).collect();
        if types.is_empty() {
            return Err(format!(
                "symbol {type_query} is not a type in package {} installed in \"{}\"",
                self.name(),
                self.import_path
            ));
        }
        for &entry in &types {
            let methods = index.owned_by(Some(entry.name()), Kind::Method);
            methods
                .filter(|method| options.matches(query, method.name()))
                .for_each(|method| self.entry(method));
            let is_match =
                |field: NodeId| names_of(entry.source, field).iter().any(|name| options.matches(query, name));
            let interface = type_fields(entry).find(|&(ty, field)| {
                matches!(entry.source.tree[ty], Node::InterfaceType(_)) && is_match(field)
            });
            self.out.extend(interface.map(|(ty, _)| {
                format!("type {} {}\n", entry.name(), braced_type(entry.source, ty, is_match, false))
            }));
        }
        if self.out.len() == heading {
            types.into_iter().for_each(|entry| self.struct_fields(entry, query));
        }
        Ok(())
    }

    fn struct_fields(&mut self, entry: &Entry<'_>, query: &str) {
        let source = entry.source;
        let Node::TypeDecl { ty, .. } = entry.node() else { return };
        let (mut body, mut has_others) = (String::new(), false);
        for field in fields(source, ty).0 {
            let Node::Field { ty, .. } = source.tree[field.node] else { continue };
            for name in names_of(source, field.node) {
                if !self.options.matches(query, name) {
                    has_others = true;
                    continue;
                }
                let doc = source
                    .doc_before(field.span.start)
                    .map(|doc| self.prose(&doc.text(), ""))
                    .unwrap_or_default();
                body.extend(doc.lines().map(|line| format!("{INDENT}// {line}\n")));
                let comment = source
                    .comment_after(field.span.end)
                    .map(|comment| format!("  {}", source.text(comment.span())));
                body += &format!(
                    "{INDENT}{name} {}{}\n",
                    Summarizer::new(source).node(ty),
                    comment.unwrap_or_default()
                );
            }
        }
        if !body.is_empty() {
            let elided = if has_others { "\n    // ... other fields elided ...\n" } else { "" };
            self.out += &format!("type {} struct {{\n{body}{elided}}}\n", entry.name());
        }
    }
}

/// The struct or interface type that an entry declares, with each of its fields.
fn type_fields<'a>(entry: &Entry<'a>) -> impl Iterator<Item = (NodeId, NodeId)> + use<'a> {
    let tree = &entry.source.tree;
    let ty = if let Node::TypeDecl { ty, .. } = entry.node() { Some(ty) } else { None };
    ty.into_iter().flat_map(move |ty| match tree[ty] {
        Node::StructType(list) | Node::InterfaceType(list) => {
            tree[list].iter().map(|&field| (ty, field)).collect()
        }
        _ => Vec::new(),
    })
}
