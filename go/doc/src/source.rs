//! A file's tree together with its text and comments.

use std::ops::Range;

use gust_base::{Diagnostic, FileId};
use gust_syntax::comments::{CommentGroup, comment_groups};
use gust_syntax::{Extent, File, Node, NodeId, Options};

pub(crate) struct Source {
    pub tree: File,
    pub comments: Vec<CommentGroup>,
    text: &'static str,
}

impl Source {
    pub fn parse(file: FileId) -> Result<Self, Diagnostic> {
        let options = Options { extent: Extent::Declarations, std: true, runtime: true };
        let (tree, errors) = gust_syntax::parse_with_errors(file, &options);
        // Directives mean nothing here, even where they are wrong.
        if let Some(error) = errors
            .into_iter()
            .find(|error| !error.message.contains("go:") && !error.message.contains("directive"))
        {
            return Err(error);
        }
        let text =
            str::from_utf8(&file.source().text).map_err(|error| Diagnostic::general(error.to_string()))?;
        Ok(Self { tree, comments: comment_groups(file, 0..text.len()), text })
    }

    pub fn text(&self, span: Range<usize>) -> &'static str {
        &self.text[span]
    }

    /// The offset just after the first `character` from `offset` on.
    pub fn after(&self, offset: usize, character: char) -> usize {
        self.text[offset..].find(character).map_or(self.text.len(), |at| offset + at + 1)
    }

    pub fn start(&self, node: NodeId) -> usize {
        let start = self.tree.start(node).offset as usize;
        // The position of a function type is that of its parameters.
        let keyword = self.text[..start]
            .trim_end()
            .strip_suffix("func")
            .filter(|_| matches!(self.tree[node], Node::FuncType { .. }));
        keyword.map_or(start, str::len)
    }

    pub fn name(&self, node: NodeId) -> &'static str {
        self.tree.name(node).as_str()
    }

    /// The comments that end on the line before `offset`.
    pub fn doc_before(&self, offset: usize) -> Option<&CommentGroup> {
        let group =
            self.comments[..self.comments.partition_point(|group| group.span().end <= offset)].last()?;
        let gap = self.text(group.span().end..offset);
        (!group.is_trailing && gap.trim_ascii().is_empty() && gap.matches('\n').count() == 1).then_some(group)
    }

    /// The comments that follow `offset` on its line.
    pub fn comment_after(&self, offset: usize) -> Option<&CommentGroup> {
        let group = self.comments.get(self.comments.partition_point(|group| group.span().start < offset))?;
        self.text(offset..group.span().start).trim_matches([' ', '\t', ';']).is_empty().then_some(group)
    }

    /// The comments that lie within `span`.
    pub fn comments_in(&self, span: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let groups = &self.comments[self.comments.partition_point(|group| group.span().start < span.start)..];
        groups.iter().map(CommentGroup::span).take_while(move |group| group.end <= span.end)
    }

    /// The text of `span` without comments. Lines that held only comments become one blank line, or
    /// none before a closing bracket.
    pub fn code(&self, span: Range<usize>) -> String {
        let (mut code, mut at) = (String::new(), span.start);
        for comment in self.comments_in(span.clone()) {
            code += self.text(at..comment.start);
            let rest = self.text(comment.end..span.end);
            let next = rest.trim_start_matches([' ', '\t']);
            let starts_line = code.trim_end_matches([' ', '\t']).ends_with('\n');
            at = comment.end;
            if starts_line && !next.starts_with(['\r', '\n']) {
                at += rest.len() - next.len();
            } else if starts_line && next.trim_start().starts_with(['}', ')']) {
                code.truncate(code.trim_end().len());
            } else {
                code.truncate(code.trim_end_matches([' ', '\t']).len());
            }
        }
        code += self.text(at..span.end);
        while code.contains("\n\n\n") && at != span.start {
            code = code.replace("\n\n\n", "\n\n");
        }
        code
    }
}
