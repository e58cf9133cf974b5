//! Files and declarations.

use std::ops::Range;

use gust_base::{Name, name};

use super::params::Parameters;
use super::{Extent, Parser};
use crate::directive::Subject;
use crate::literal::string_value;
use crate::scanner::Token;
use crate::walk::Link;
use crate::{BinaryOp, Import, List, LitKind, Node, NodeId, Pragmas, UnaryOp};

const DECLARATION_KEYWORDS: &[Token] = &[Token::Import, Token::Const, Token::Type, Token::Var, Token::Func];

/// Implicit repetition can make a tree quadratic in the size of its text.
const MAX_NODES: usize = 50_000_000;

/// What a line of a `const` group passes on to the next.
#[derive(Default)]
struct ConstGroup {
    iota: u32,
    ty: Option<NodeId>,
    values: List,
    /// The indices of the nodes under `ty` and `values`.
    nodes: Range<usize>,
}

impl Parser {
    pub(super) fn source_file(&mut self) {
        if !self.eat(Token::Package) {
            return self.syntax_error(self.here(), "package statement must be first");
        }
        let package = self.name();
        (self.file.package, self.file.package_offset) = (self.file.name(package), self.file.offset(package));
        self.discard(package);
        self.expect(Token::Semi);
        if !self.scanner.errors.is_empty() {
            return;
        }
        let mut previous = Token::Import;
        while !self.at(Token::Eof) && (self.extent != Extent::Imports || self.at(Token::Import)) {
            if self.at(Token::Import) && previous != Token::Import {
                self.syntax_error(self.here(), "imports must appear before other declarations");
            }
            previous = self.token();
            if !self.top_level_declaration() {
                self.skip_to(DECLARATION_KEYWORDS);
            }
        }
    }

    /// Tells whether the parser is still in step with the declarations.
    fn top_level_declaration(&mut self) -> bool {
        match self.token() {
            Token::Func => {
                let (start, preamble_start) = (self.file.nodes.len(), self.scanner.previous_end);
                self.bump();
                let node = self.with_directives(preamble_start, |parser| Some(parser.function_declaration()));
                node.into_iter().for_each(|node| self.declare(start, node));
            }
            Token::Import | Token::Const | Token::Type | Token::Var => drop(self.declaration_group()),
            token => {
                let last = self.file.decls.last().map(|decl| self.file[decl.node]);
                let message = match (token, last) {
                    (Token::LBrace, Some(Node::Func { body: None, .. })) => {
                        "unexpected semicolon or newline before {"
                    }
                    _ => "non-declaration statement outside function body",
                };
                self.syntax_error(self.here(), message);
                return false;
            }
        }
        let ended = self.at(Token::Eof) || self.eat(Token::Semi);
        if !ended {
            self.unexpected(" after top level declaration");
        }
        ended
    }

    /// Parses a declaration, to which the directives from `preamble_start` up to here apply.
    fn with_directives(
        &mut self,
        preamble_start: usize,
        parse: impl FnOnce(&mut Self) -> Option<NodeId>,
    ) -> Option<NodeId> {
        let preamble = preamble_start..self.scanner.start;
        let has_directives = self.scanner.directives.last().is_some_and(|last| last.start >= preamble_start);
        let node = parse(self)?;
        if has_directives {
            self.subjects.push(Subject { preamble, node, is_local: self.in_function });
        }
        Some(node)
    }

    /// Parses from the keyword on. In a function, it returns the lines; otherwise it declares them.
    pub(super) fn declaration_group(&mut self) -> List {
        let (keyword, preamble_start) = (self.token(), self.scanner.previous_end);
        self.bump();
        let mut constants = ConstGroup::default();
        let mut line = |parser: &mut Self, preamble_start| {
            let start = parser.file.nodes.len();
            let node = parser.with_directives(preamble_start, |parser| match keyword {
                Token::Const => Some(parser.const_line(&mut constants)),
                Token::Type => Some(parser.type_line()),
                Token::Var => Some(parser.var_line()),
                _ => {
                    parser.import_line();
                    None
                }
            })?;
            if !parser.in_function {
                parser.declare(start, node);
            }
            parser.in_function.then_some(node)
        };
        if self.eat(Token::LParen) {
            let delimiters = (Token::Semi, Token::RParen);
            self.delimited("grouped declaration", delimiters, |parser| {
                line(parser, parser.scanner.previous_end)
            })
            .0
        } else {
            let only = line(self, preamble_start);
            self.list_of(only.as_slice())
        }
    }

    fn import_line(&mut self) {
        let offset = self.here();
        let errors_before = self.scanner.errors.len();
        let name = match self.token() {
            Token::Name => Some(self.scanner.name),
            Token::Dot => Some(name!(".")),
            _ => None,
        };
        if name.is_some() {
            self.bump();
        }
        if !self.at(Token::Literal) {
            self.syntax_error(self.here(), "missing import path");
            return self.skip_to(&[Token::Semi, Token::RParen]);
        }
        let text = String::from_utf8_lossy(&self.scanner.text[self.scanner.start..self.scanner.end]);
        // The scanner reports a bad literal as it reaches it, which may be before this line began.
        let is_malformed = self.scanner.errors[errors_before.saturating_sub(1)..]
            .iter()
            .any(|error| error.offset >= self.scanner.start);
        if self.scanner.literal != LitKind::String && !is_malformed {
            self.syntax_error(self.here(), "import path must be a string");
        } else if !is_malformed {
            let path = Name::from_bytes(&string_value(&text));
            self.file.imports.push(Import { name, path, offset, path_offset: self.here() });
        }
        self.bump();
    }

    fn names(&mut self) -> List {
        let first = self.name();
        self.comma_list(first, Self::name)
    }

    fn const_line(&mut self, group: &mut ConstGroup) -> NodeId {
        let offset = self.here();
        let names = self.names();
        let start = self.file.nodes.len();
        let mut ty = self.optional_type();
        let mut values = if self.eat_assign() { self.expressions() } else { List::EMPTY };
        let inherited = ty.is_none() && values.is_empty() && !group.nodes.is_empty();
        if inherited {
            (ty, values) = self.repeat(group);
        } else {
            *group = ConstGroup { iota: group.iota, ty, values, nodes: start..self.file.nodes.len() };
        }
        group.iota += 1;
        self.add(offset, Node::Const { names, ty, values, iota: group.iota - 1, inherited })
    }

    /// Copies the type and values that a `const` line inherits, so that it has its own nodes.
    fn repeat(&mut self, group: &ConstGroup) -> (Option<NodeId>, List) {
        if self.file.nodes.len() + group.nodes.len() > MAX_NODES {
            self.give_up(&format!("constant declarations too large (the limit is {MAX_NODES} syntax nodes)"));
            return (None, List::EMPTY);
        }
        let distance = self.file.nodes.len() - group.nodes.start;
        let moved = |id: NodeId| NodeId::new(id.index() + distance);
        let moved_list = |parser: &mut Self, list: List| {
            let mark = parser.stack.len();
            parser.stack.extend(parser.file[list].iter().copied().map(moved));
            parser.finish_list(mark)
        };
        for index in group.nodes.clone() {
            let mut node = self.file.nodes[index];
            node.for_each_link(|link| match link {
                Link::One(id) => *id = moved(*id),
                Link::Optional(id) => *id = id.map(moved),
                Link::Many(list) => *list = moved_list(self, *list),
            });
            self.add(self.file.offsets[index], node);
        }
        (group.ty.map(moved), moved_list(self, group.values))
    }

    fn var_line(&mut self) -> NodeId {
        let offset = self.here();
        let names = self.names();
        let ty = (!matches!(self.token(), Token::Assign | Token::Define)).then(|| self.required_type());
        let values = if self.eat_assign() { self.expressions() } else { List::EMPTY };
        self.add(offset, Node::Var { names, ty, values })
    }

    fn type_line(&mut self) -> NodeId {
        let offset = self.here();
        let name = self.name();
        let mut type_params = List::EMPTY;
        if self.at(Token::LBracket) {
            match self.type_parameters_or_array() {
                Ok(list) => type_params = list,
                Err(ty) => return self.add(offset, Node::TypeDecl { name, type_params, ty, alias: false }),
            }
        }
        let alias = self.eat_assign();
        let ty = self.optional_type().unwrap_or_else(|| {
            self.unexpected(" in type declaration");
            self.skip_to(&[Token::Semi, Token::RParen]);
            self.bad()
        });
        self.add(offset, Node::TypeDecl { name, type_params, ty, alias })
    }

    /// After a type's name, `[` starts type parameters (`Ok`) or a whole array or slice type (`Err`).
    /// The specification has `[P *C]` and `[P (C)]` be array lengths unless they cannot be expressions.
    fn type_parameters_or_array(&mut self) -> Result<List, NodeId> {
        let open = self.bump();
        if !self.at(Token::Name) {
            return Err(self.array_or_slice_type(open));
        }
        let mut start = self.name();
        if !self.at(Token::LBracket) {
            start = self.bracketed(|parser| parser.expression_from(start));
        }
        let first = match self.file[start] {
            Node::Ident(_) if !self.at(Token::RBracket) => Some((start, None)),
            _ => self.split_parameter(start).map(|(name, constraint)| (name, Some(constraint))),
        };
        match first {
            Some(first) => Ok(self.parameters(Parameters::Type, Some(first))),
            None => Err(self.array_type(open, Some(start))),
        }
    }

    /// Reinterprets `P *C | D` or `P (C) | D`, parsed as an expression, as a name and its constraint.
    fn split_parameter(&mut self, expression: NodeId) -> Option<(NodeId, NodeId)> {
        let mut is_certain = self.at(Token::Comma);
        let mut first_term = expression;
        while let Node::Binary { op: BinaryOp::Or, x, y } = self.file[first_term] {
            is_certain |= self.can_only_be_type(y);
            first_term = x;
        }
        let (name, operand, replacement) = match self.file[first_term] {
            Node::Binary { op: BinaryOp::Mul, x, y } => (x, y, Node::Unary { op: UnaryOp::Deref, x: y }),
            Node::Call { fun, args, dots: false } => match self.file[args] {
                [only] => (fun, only, Node::Paren(only)),
                _ => return None,
            },
            _ => return None,
        };
        self.file.as_ident(name).filter(|_| is_certain || self.can_only_be_type(operand))?;
        self.file.nodes[first_term.index()] = replacement;
        Some((name, expression))
    }

    fn can_only_be_type(&self, expression: NodeId) -> bool {
        let mut found = false;
        self.file.walk(expression, |id| {
            let node = self.file[id];
            found |= matches!(node, Node::ArrayType { .. } | Node::SliceType(_) | Node::MapType { .. })
                || matches!(node, Node::StructType(_) | Node::InterfaceType(_) | Node::FuncType { .. })
                || matches!(node, Node::ChanType { .. } | Node::Unary { op: UnaryOp::Tilde, .. });
            matches!(node, Node::Unary { .. } | Node::Binary { .. } | Node::Paren(_))
        });
        found
    }

    /// Parses what follows `func`.
    pub(super) fn function_declaration(&mut self) -> NodeId {
        let offset = self.here();
        let is_method = self.eat(Token::LParen);
        let recv = if is_method { self.receiver() } else { None };
        let (name, ty) = if self.at(Token::Name) {
            (self.name(), self.signature(is_method.then_some("method")))
        } else {
            let stand_in =
                self.missing(if is_method { "name" } else { "name or (" }, &[Token::LBrace, Token::Semi]);
            (self.add(offset, Node::Ident(name!("_"))), stand_in)
        };
        let body = self.at(Token::LBrace).then(|| {
            if self.extent == Extent::Everything {
                return self.function_body();
            }
            let open = self.here();
            self.scanner.skip_to_closing_brace();
            let close = self.expect(Token::RBrace);
            self.add(open, Node::SkippedBody { close })
        });
        self.add(offset, Node::Func { recv, name, ty, body, pragmas: Pragmas::empty() })
    }

    fn receiver(&mut self) -> Option<NodeId> {
        let fields = self.parameters(Parameters::Fixed, None);
        match self.file.fields(fields).count() {
            0 => self.error(self.here(), "method has no receiver"),
            1 => {}
            _ => self.error(self.here(), "method has multiple receivers"),
        }
        self.file[fields].first().copied()
    }
}
