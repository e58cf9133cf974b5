//! Expressions.

use super::Parser;
use crate::scanner::Token;
use crate::{BinaryOp, ChanDir, List, Node, NodeId, UnaryOp};

impl Parser {
    #[inline]
    pub(super) fn expression(&mut self) -> NodeId {
        let first = self.unary();
        self.binary(first, 0)
    }

    /// Parses the rest of an expression whose first operand has been read.
    pub(super) fn expression_from(&mut self, operand: NodeId) -> NodeId {
        let first = self.suffixes(operand);
        self.binary(first, 0)
    }

    pub(super) fn expressions(&mut self) -> List {
        let first = self.expression();
        self.comma_list(first, Self::expression)
    }

    /// Extends `x` by the operators that bind more tightly than `precedence`.
    fn binary(&mut self, mut x: NodeId, precedence: u8) -> NodeId {
        while self.at(Token::Operator) && self.scanner.op.precedence() > precedence {
            let op = self.scanner.op;
            let offset = self.bump();
            let operand = self.unary();
            let y = self.binary(operand, op.precedence());
            x = self.add(offset, Node::Binary { op, x, y });
        }
        x
    }

    fn unary(&mut self) -> NodeId {
        let op = match (self.token(), self.scanner.op) {
            (Token::Not, _) => UnaryOp::Not,
            (Token::Tilde, _) => UnaryOp::Tilde,
            (Token::Arrow, _) => UnaryOp::Recv,
            (Token::Operator, BinaryOp::Add) => UnaryOp::Plus,
            (Token::Operator, BinaryOp::Sub) => UnaryOp::Neg,
            (Token::Operator, BinaryOp::Xor) => UnaryOp::Complement,
            (Token::Operator, BinaryOp::Mul) => UnaryOp::Deref,
            (Token::Operator, BinaryOp::And) => UnaryOp::Addr,
            _ => return self.primary(),
        };
        let offset = self.bump();
        let mut x = self.nested(Self::unary);
        match (op, self.file[x]) {
            (UnaryOp::Recv, Node::ChanType { .. }) => return self.make_receive_only(x),
            (UnaryOp::Addr, _) => x = self.strip_parens(x),
            _ => {}
        }
        self.add(offset, Node::Unary { op, x })
    }

    /// Applies a leading `<-` to a channel type. In `<-chan<- chan T`, each arrow moves to the next `chan`.
    fn make_receive_only(&mut self, ty: NodeId) -> NodeId {
        let mut inner = ty;
        loop {
            let Node::ChanType { dir, elem } = self.file[inner] else {
                self.syntax_error(
                    self.here(),
                    &format!("unexpected {}, expected chan", self.file.text(inner)),
                );
                return ty;
            };
            self.file.nodes[inner.index()] = Node::ChanType { dir: ChanDir::Recv, elem };
            match dir {
                ChanDir::Send => inner = elem,
                ChanDir::Both => return ty,
                ChanDir::Recv => {
                    self.syntax_error(self.here(), "unexpected <-, expected chan");
                    return ty;
                }
            }
        }
    }

    #[inline]
    pub(super) fn primary(&mut self) -> NodeId {
        let operand = match self.token() {
            Token::Name => self.name(),
            Token::Literal => self.literal(),
            _ => self.nested(Self::compound_operand),
        };
        self.suffixes(operand)
    }

    pub(super) fn literal(&mut self) -> NodeId {
        let node =
            Node::Lit { kind: self.scanner.literal, len: (self.scanner.end - self.scanner.start) as u32 };
        let offset = self.bump();
        self.add(offset, node)
    }

    fn compound_operand(&mut self) -> NodeId {
        let offset = self.here();
        match self.token() {
            Token::LParen => {
                self.bump();
                let inner = self.bracketed(Self::expression);
                self.expect(Token::RParen);
                self.add(offset, Node::Paren(inner))
            }
            Token::Func => {
                let ty = self.required_type();
                if !self.at(Token::LBrace) {
                    return ty;
                }
                let body = self.bracketed(Self::function_body);
                self.add(offset, Node::FuncLit { ty, body })
            }
            Token::LBracket | Token::Chan | Token::Map | Token::Struct | Token::Interface => {
                self.required_type()
            }
            _ => self.missing("expression", &[Token::RParen, Token::RBracket, Token::RBrace]),
        }
    }

    /// Parses selectors, indices, calls and composite literals after `x`. Each counts as a level of
    /// nesting, because later stages follow them by recursion.
    fn suffixes(&mut self, mut x: NodeId) -> NodeId {
        let nesting = self.nesting;
        loop {
            let suffix: fn(&mut Self, NodeId) -> Node = match self.token() {
                Token::Dot => Self::selector_or_assertion,
                Token::LParen => Self::call,
                Token::LBracket => Self::index_or_slice,
                Token::LBrace if self.is_literal_type(x) => |parser, ty| parser.composite_literal(Some(ty)),
                _ => break,
            };
            self.deepen();
            let offset = self.bump();
            let node = self.bracketed(|parser| suffix(parser, x));
            x = self.add(offset, node);
        }
        self.nesting = nesting;
        x
    }

    /// Whether the `{` after `x` starts a composite literal of that type.
    fn is_literal_type(&mut self, x: NodeId) -> bool {
        let ty = self.file.unparen(x);
        let is_type = match self.file[ty] {
            Node::Ident(_) | Node::Selector { .. } => !self.in_header,
            Node::Index { .. } => !self.in_header && !self.can_only_be_value(ty),
            Node::ArrayType { .. } | Node::SliceType(_) | Node::StructType(_) | Node::MapType { .. } => true,
            _ => false,
        };
        if is_type && ty != x {
            self.syntax_error(self.here(), "cannot parenthesize type in composite literal");
        }
        is_type
    }

    fn can_only_be_value(&self, id: NodeId) -> bool {
        match self.file[id] {
            Node::Lit { .. } | Node::CompositeLit { .. } | Node::FuncLit { .. } | Node::Slice { .. } => true,
            Node::Assert { .. } | Node::TypeGuard { .. } | Node::Call { .. } | Node::Binary { .. } => true,
            Node::Unary { op, x } => op != UnaryOp::Deref || self.can_only_be_value(x),
            Node::Paren(x) => self.can_only_be_value(x),
            Node::Index { x, indices } => {
                self.can_only_be_value(x)
                    || matches!(self.file[indices], [only] if self.can_only_be_value(only))
            }
            _ => false,
        }
    }

    fn selector_or_assertion(&mut self, x: NodeId) -> Node {
        if self.at(Token::Name) {
            return Node::Selector { x, sel: self.name() };
        }
        if !self.eat(Token::LParen) {
            return Node::Selector { x, sel: self.missing("name or (", &[Token::Semi, Token::RParen]) };
        }
        let node = if self.eat(Token::Type) {
            Node::TypeGuard { name: None, x }
        } else {
            Node::Assert { x, ty: self.required_type() }
        };
        self.expect(Token::RParen);
        node
    }

    fn call(&mut self, fun: NodeId) -> Node {
        let mut dots = false;
        let (args, _) = self.delimited("argument list", (Token::Comma, Token::RParen), |parser| {
            if dots {
                parser.expected(")");
            }
            let argument = parser.expression();
            dots = parser.eat(Token::Dots);
            Some(argument)
        });
        Node::Call { fun, args, dots }
    }

    fn index_or_slice(&mut self, x: NodeId) -> Node {
        let mut low = None;
        if !self.at(Token::Colon) {
            let (indices, has_comma) = if self.at(Token::RBracket) {
                self.index_list(|parser| parser.missing("operand", &[Token::RBracket]))
            } else {
                self.index_list(Self::expression)
            };
            if has_comma || self.at(Token::RBracket) {
                self.expect(Token::RBracket);
                return Node::Index { x, indices };
            }
            low = Some(self.file[indices][0]);
        }
        if !self.eat(Token::Colon) {
            self.missing("comma, : or ]", &[Token::Comma, Token::Colon, Token::RBracket]);
        }
        let high = (!self.at(Token::Colon) && !self.at(Token::RBracket)).then(|| self.expression());
        let full = self.at(Token::Colon);
        let max = (self.eat(Token::Colon) && !self.at(Token::RBracket)).then(|| self.expression());
        self.expect(Token::RBracket);
        Node::Slice { x, low, high, max, full }
    }

    /// Parses what follows the `{`.
    fn composite_literal(&mut self, ty: Option<NodeId>) -> Node {
        let (elems, close) = self.delimited("composite literal", (Token::Comma, Token::RBrace), |parser| {
            let key = parser.element();
            if !parser.at(Token::Colon) {
                return Some(key);
            }
            let (colon, value) = (parser.bump(), parser.element());
            Some(parser.add(colon, Node::KeyValue { key, value }))
        });
        Node::CompositeLit { ty, elems, close }
    }

    fn element(&mut self) -> NodeId {
        if !self.at(Token::LBrace) {
            return self.expression();
        }
        let open = self.bump();
        let node = self.nested(|parser| parser.composite_literal(None));
        self.add(open, node)
    }
}
