//! Types.

use gust_base::name;

use super::Parser;
use crate::scanner::Token;
use crate::{BinaryOp, ChanDir, List, LitKind, Node, NodeId, UnaryOp};

impl Parser {
    pub(super) fn required_type(&mut self) -> NodeId {
        use Token::{Colon, Comma, RBrace, RBracket, RParen, Semi};
        self.optional_type()
            .unwrap_or_else(|| self.missing("type", &[Comma, Colon, Semi, RParen, RBracket, RBrace]))
    }

    /// Parses a type if one starts here. Parentheses around a type are not kept.
    pub(super) fn optional_type(&mut self) -> Option<NodeId> {
        self.nested(|parser| {
            let offset = parser.here();
            let node = match parser.token() {
                Token::Name => {
                    let name = parser.name();
                    return Some(parser.type_name(name));
                }
                Token::Operator if parser.at_operator(BinaryOp::Mul) => {
                    parser.bump();
                    Node::Unary { op: UnaryOp::Deref, x: parser.required_type() }
                }
                Token::LBracket => {
                    parser.bump();
                    return Some(parser.array_or_slice_type(offset));
                }
                Token::Func => {
                    parser.bump();
                    return Some(parser.signature(Some("function type")));
                }
                Token::LParen => {
                    parser.bump();
                    let inner = parser.required_type();
                    parser.expect(Token::RParen);
                    return Some(inner);
                }
                Token::Map => parser.map_type(),
                Token::Chan | Token::Arrow => parser.channel_type(),
                Token::Struct => Node::StructType(parser.members("struct type", Self::struct_field)),
                Token::Interface => {
                    Node::InterfaceType(parser.members("interface type", Self::interface_element))
                }
                _ => return None,
            };
            Some(parser.add(offset, node))
        })
    }

    /// Parses the qualifier's selector and the type arguments that may follow `name`.
    pub(super) fn type_name(&mut self, name: NodeId) -> NodeId {
        let mut ty = name;
        if self.at(Token::Dot) {
            let (dot, sel) = (self.bump(), self.name());
            ty = self.add(dot, Node::Selector { x: name, sel });
        }
        if self.at(Token::LBracket) {
            let open = self.bump();
            let indices = if self.at(Token::RBracket) {
                let bad = self.missing("type argument list", &[Token::RBracket]);
                self.list_of(&[bad])
            } else {
                self.bracketed(|parser| parser.index_list(Self::required_type)).0
            };
            self.expect(Token::RBracket);
            ty = self.add(open, Node::Index { x: ty, indices });
        }
        ty
    }

    /// Parses `first, type, ...` with an optional last comma, and tells whether there was any comma.
    pub(super) fn index_list(&mut self, first: fn(&mut Self) -> NodeId) -> (List, bool) {
        let mark = self.stack.len();
        let mut next = Some(first(self));
        let has_comma = self.at(Token::Comma);
        while let Some(element) = next {
            self.stack.push(element);
            next = if self.eat(Token::Comma) { self.optional_type() } else { None };
        }
        (self.finish_list(mark), has_comma)
    }

    /// Parses what follows the `[` at `open`.
    pub(super) fn array_or_slice_type(&mut self, open: u32) -> NodeId {
        if self.eat(Token::RBracket) {
            let elem = self.required_type();
            return self.add(open, Node::SliceType(elem));
        }
        let len = (!self.eat(Token::Dots)).then(|| self.bracketed(Self::expression));
        self.array_type(open, len)
    }

    /// Parses what follows the length.
    pub(super) fn array_type(&mut self, open: u32, len: Option<NodeId>) -> NodeId {
        if self.at(Token::Comma) {
            self.syntax_error(self.here(), "unexpected comma; expected ]");
            self.bump();
        }
        self.expect(Token::RBracket);
        let elem = self.required_type();
        self.add(open, Node::ArrayType { len, elem })
    }

    /// At the `[` after the first word of a field or parameter: either the instance `word[A]`, which is
    /// an `Index`, or the type `[N]E` of something named `word`.
    pub(super) fn instance_or_array(&mut self, word: NodeId) -> NodeId {
        let open = self.bump();
        if self.at(Token::RBracket) || self.at(Token::Dots) {
            return self.array_or_slice_type(open);
        }
        let (indices, has_comma) = self.bracketed(|parser| parser.index_list(Self::expression));
        self.expect(Token::RBracket);
        if let [len] = self.file[indices]
            && let Some(elem) = self.optional_type()
        {
            if has_comma {
                self.syntax_error(open, "unexpected comma; expected ]");
            }
            return self.add(open, Node::ArrayType { len: Some(len), elem });
        }
        self.add(open, Node::Index { x: word, indices })
    }

    fn map_type(&mut self) -> Node {
        self.bump();
        self.expect(Token::LBracket);
        let key = self.required_type();
        self.expect(Token::RBracket);
        Node::MapType { key, value: self.required_type() }
    }

    fn channel_type(&mut self) -> Node {
        let receives = self.eat(Token::Arrow);
        self.expect(Token::Chan);
        let dir = match receives {
            true => ChanDir::Recv,
            false if self.eat(Token::Arrow) => ChanDir::Send,
            false => ChanDir::Both,
        };
        let elem = self.optional_type().unwrap_or_else(|| {
            self.syntax_error(self.here(), "missing channel element type");
            self.bad()
        });
        Node::ChanType { dir, elem }
    }

    fn members(&mut self, context: &str, member: fn(&mut Self) -> NodeId) -> List {
        self.bump();
        self.expect(Token::LBrace);
        self.delimited(context, (Token::Semi, Token::RBrace), |parser| Some(member(parser))).0
    }

    fn struct_field(&mut self) -> NodeId {
        let offset = self.here();
        let (names, ty) = match self.token() {
            Token::Name => self.named_field(),
            _ if self.at(Token::LParen) || self.at_operator(BinaryOp::Mul) => {
                (List::EMPTY, self.embedded_pointer())
            }
            _ => (List::EMPTY, self.missing("field name or embedded type", &[Token::Semi, Token::RBrace])),
        };
        let tag = self.at(Token::Literal).then(|| {
            if self.scanner.literal != LitKind::String {
                self.syntax_error(self.here(), "struct field tag must be a string");
            }
            self.literal()
        });
        self.add(offset, Node::Field { names, ty, tag })
    }

    fn named_field(&mut self) -> (List, NodeId) {
        let word = self.name();
        match self.token() {
            Token::Dot | Token::Literal | Token::Semi | Token::RBrace => (List::EMPTY, self.type_name(word)),
            Token::LBracket => {
                let ty = self.instance_or_array(word);
                (
                    if matches!(self.file[ty], Node::Index { .. }) {
                        List::EMPTY
                    } else {
                        self.list_of(&[word])
                    },
                    ty,
                )
            }
            _ => (self.comma_list(word, Self::name), self.required_type()),
        }
    }

    /// Parses `*T`, and tolerates the parentheses that are illegal in it.
    fn embedded_pointer(&mut self) -> NodeId {
        let mut star = None;
        let mut parenthesized = false;
        loop {
            if self.at_operator(BinaryOp::Mul) && star.is_none() {
                star = Some(self.bump());
            } else if self.at(Token::LParen) && !parenthesized {
                self.syntax_error(self.here(), "cannot parenthesize embedded type");
                parenthesized = self.eat(Token::LParen);
            } else {
                break;
            }
        }
        let name = if self.at(Token::Name) {
            self.name()
        } else {
            self.missing("name", &[Token::Dot, Token::Semi, Token::RBrace]);
            self.add(self.here(), Node::Ident(name!("_")))
        };
        let x = self.type_name(name);
        if parenthesized {
            self.eat(Token::RParen);
        }
        star.map_or(x, |star| self.add(star, Node::Unary { op: UnaryOp::Deref, x }))
    }

    fn interface_element(&mut self) -> NodeId {
        let first = if self.at(Token::Name) {
            let name = self.name();
            let ty = match self.token() {
                Token::LParen => self.signature(None),
                Token::LBracket => self.embedded_instance(name),
                _ => self.type_name(name),
            };
            if matches!(self.file[ty], Node::FuncType { .. }) {
                let names = self.list_of(&[name]);
                return self.add(self.file.offset(name), Node::Field { names, ty, tag: None });
            }
            ty
        } else {
            self.union_term()
        };
        let ty = self.union(first);
        self.unnamed_field(ty, None)
    }

    /// Parses the terms that follow `x`, if any.
    pub(super) fn union(&mut self, mut x: NodeId) -> NodeId {
        while self.at_operator(BinaryOp::Or) {
            let (bar, y) = (self.bump(), self.union_term());
            x = self.add(bar, Node::Binary { op: BinaryOp::Or, x, y });
        }
        x
    }

    pub(super) fn union_term(&mut self) -> NodeId {
        use Token::{Operator, RBrace, RBracket, RParen, Semi, Tilde};
        if self.at(Tilde) {
            let (tilde, x) = (self.bump(), self.required_type());
            return self.add(tilde, Node::Unary { op: UnaryOp::Tilde, x });
        }
        self.optional_type()
            .unwrap_or_else(|| self.missing("~ term or type", &[Operator, Semi, RParen, RBracket, RBrace]))
    }
}
