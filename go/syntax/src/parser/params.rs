//! Signatures and lists of parameters.
//!
//! In `(a, b, c T)` it shows only at the end that `a` is a name and not a type, so entries are first
//! collected as written and then grouped.

use super::Parser;
use crate::scanner::Token;
use crate::{BinaryOp, List, Node, NodeId};

/// The kind of a list of parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameters {
    Type,
    /// The last may be variadic.
    Ordinary,
    /// Results or a receiver.
    Fixed,
}

/// What stands between two commas.
#[derive(Clone, Copy)]
enum Entry {
    Word(NodeId),
    Type(NodeId),
    Named { name: NodeId, ty: NodeId },
}

type Entries = smallvec::SmallVec<[Entry; 8]>;

impl Parser {
    /// Parses a `FuncType` from its type parameters on. If it may have none, `owner` says what it is.
    pub(super) fn signature(&mut self, owner: Option<&str>) -> NodeId {
        let offset = self.here();
        let mut type_params = List::EMPTY;
        if self.eat(Token::LBracket) {
            if let Some(owner) = owner {
                self.syntax_error(offset, &format!("{owner} must have no type parameters"));
            }
            if self.at(Token::RBracket) {
                self.syntax_error(self.here(), "empty type parameter list");
            }
            type_params = self.parameters(Parameters::Type, None);
        }
        self.expect(Token::LParen);
        let params = self.parameters(Parameters::Ordinary, None);
        let results = if self.eat(Token::LParen) {
            self.parameters(Parameters::Fixed, None)
        } else {
            let result = self.optional_type().map(|ty| self.unnamed_field(ty, None));
            self.list_of(result.as_slice())
        };
        self.add(offset, Node::FuncType { type_params, params, results })
    }

    pub(super) fn unnamed_field(&mut self, ty: NodeId, tag: Option<NodeId>) -> NodeId {
        self.add(self.file.start(ty).offset, Node::Field { names: List::EMPTY, ty, tag })
    }

    /// Parses up to and including the closing bracket. `first` is the name, and perhaps the type, of a
    /// first parameter that has been read already.
    pub(super) fn parameters(&mut self, kind: Parameters, first: Option<(NodeId, Option<NodeId>)>) -> List {
        let close = if kind == Parameters::Type { Token::RBracket } else { Token::RParen };
        let (entries, end) = self.entries(close, first);
        self.check_variadic(kind, &entries);
        if kind != Parameters::Type && !entries.iter().any(|entry| matches!(entry, Entry::Named { .. })) {
            return self.unnamed_fields(&entries);
        }
        self.check_all_named(kind, &entries, end);
        let mark = self.stack.len();
        let mut names_mark = mark;
        for entry in entries {
            let (Entry::Word(name) | Entry::Named { name, .. }) = entry else { continue };
            self.stack.push(name);
            if let Entry::Named { ty, .. } = entry {
                let offset = self.file.offset(self.stack[names_mark]);
                let names = self.finish_list(names_mark);
                let field = self.add(offset, Node::Field { names, ty, tag: None });
                self.stack.push(field);
                names_mark += 1;
            }
        }
        self.stack.truncate(names_mark);
        self.finish_list(mark)
    }

    fn entries(&mut self, close: Token, mut first: Option<(NodeId, Option<NodeId>)>) -> (Entries, u32) {
        let mut entries = Entries::new();
        if let Some((name, Some(ty))) = first.filter(|_| self.at(close)) {
            entries.push(Entry::Named { name, ty });
        }
        let (_, end) = self.delimited("parameter list", (Token::Comma, close), |parser| {
            entries.extend(match first.take() {
                Some((name, Some(ty))) => Some(Entry::Named { name, ty }),
                Some((name, None)) => parser.entry(Some(name), close),
                None => {
                    let name = parser.at(Token::Name).then(|| parser.name());
                    parser.entry(name, close)
                }
            });
            None
        });
        (entries, end)
    }

    /// Parses the rest of an entry, after its first name if it starts with one.
    fn entry(&mut self, mut name: Option<NodeId>, close: Token) -> Option<Entry> {
        let allows_union = close == Token::RBracket;
        let mut ty = match (name, self.token()) {
            (Some(word), Token::LBracket) => {
                let ty = self.instance_or_array(word);
                name = name.filter(|_| !matches!(self.file[ty], Node::Index { .. }));
                Some(ty)
            }
            (Some(_), Token::Dot) => name.take().map(|package| self.type_name(package)),
            (Some(_), _) if allows_union && self.at_operator(BinaryOp::Or) => name.take(),
            (_, Token::Dots) => {
                let offset = self.bump();
                let elem = self.optional_type();
                if elem.is_none() {
                    self.syntax_error(self.here(), "... is missing type");
                }
                Some(self.add(offset, elem.map_or(Node::Bad, Node::DotsType)))
            }
            (_, Token::Tilde) if allows_union => Some(self.union_term()),
            _ => self.optional_type(),
        };
        if allows_union {
            ty = ty.map(|first| self.union(first));
        }
        match (name, ty) {
            (Some(name), Some(ty)) => Some(Entry::Named { name, ty }),
            (Some(word), None) => Some(Entry::Word(word)),
            (None, Some(ty)) => Some(Entry::Type(ty)),
            (None, None) => {
                self.missing(close.as_str(), &[Token::Comma, close]);
                None
            }
        }
    }

    fn unnamed_fields(&mut self, entries: &[Entry]) -> List {
        let mark = self.stack.len();
        for &(Entry::Word(ty) | Entry::Type(ty) | Entry::Named { ty, .. }) in entries {
            let field = self.unnamed_field(ty, None);
            self.stack.push(field);
        }
        self.finish_list(mark)
    }

    fn check_all_named(&mut self, kind: Parameters, entries: &[Entry], end: u32) {
        let unnamed = entries.iter().find_map(|entry| match *entry {
            Entry::Type(ty) => Some(self.file.start(ty).offset),
            _ => None,
        });
        let (offset, message) = match (unnamed, kind, entries) {
            (Some(offset), Parameters::Type, [_]) => {
                (offset, "missing type parameter name or invalid array length")
            }
            (Some(offset), Parameters::Type, _) => (offset, "missing type parameter name"),
            (Some(offset), ..) => (offset, "missing parameter name"),
            (None, Parameters::Type, [.., Entry::Word(_)]) => (end, "missing type constraint"),
            (None, _, [.., Entry::Word(_)]) => (end, "missing parameter type"),
            _ => return,
        };
        self.syntax_error(offset, message);
    }

    fn check_variadic(&mut self, kind: Parameters, entries: &[Entry]) {
        for (index, &entry) in entries.iter().enumerate() {
            let (Entry::Type(ty) | Entry::Named { ty, .. }) = entry else { continue };
            if !matches!(self.file[ty], Node::DotsType(_)) {
                continue;
            }
            let is_shared = matches!(entries[..=index], [.., Entry::Word(_), Entry::Named { .. }]);
            if kind != Parameters::Ordinary {
                return self.error(self.file.offset(ty), "invalid use of ...");
            } else if is_shared || index + 1 < entries.len() {
                return self.error(self.file.offset(ty), "can only use ... with final parameter");
            }
        }
    }

    /// Parses what follows `name` in an interface when that is `[`: an embedded instance, or a method
    /// that wrongly has type parameters.
    pub(super) fn embedded_instance(&mut self, name: NodeId) -> NodeId {
        let open = self.bump();
        let (entries, close) = self.entries(Token::RBracket, None);
        let is_method = self.at(Token::LParen);
        if entries.is_empty() {
            self.error(
                close,
                if is_method { "empty type parameter list" } else { "empty type argument list" },
            );
        } else if entries.iter().any(|entry| matches!(entry, Entry::Named { .. })) {
            self.check_all_named(Parameters::Fixed, &entries, close);
            self.error(open, "interface method must have no type parameters");
        } else {
            let mark = self.stack.len();
            self.stack.extend(
                entries.iter().map(|&(Entry::Word(ty) | Entry::Type(ty) | Entry::Named { ty, .. })| ty),
            );
            let indices = self.finish_list(mark);
            return self.add(open, Node::Index { x: name, indices });
        }
        if is_method { self.signature(None) } else { name }
    }
}
