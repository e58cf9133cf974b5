//! Statements.

use super::Parser;
use crate::scanner::Token;
use crate::{BranchKind, ClauseKind, List, Node, NodeId};

/// What stands between `if`, `for` or `switch` and the block.
#[derive(Default)]
struct Header {
    init: Option<NodeId>,
    cond: Option<NodeId>,
    post: Option<NodeId>,
}

impl Parser {
    pub(super) fn function_body(&mut self) -> NodeId {
        let outer = (std::mem::replace(&mut self.in_function, true), std::mem::take(&mut self.has_jumps));
        let earlier_errors = self.scanner.errors.len();
        let body = self.block("");
        if self.has_jumps && self.scanner.errors.len() == earlier_errors {
            self.bodies_with_jumps.push(body);
        }
        (self.in_function, self.has_jumps) = outer;
        body
    }

    fn block(&mut self, after: &str) -> NodeId {
        let offset = self.here();
        if !self.eat(Token::LBrace) {
            let bad = self.missing(&format!("{{ after {after}"), &[Token::Name, Token::RBrace]);
            if self.eat(Token::RBrace) {
                return bad;
            }
        }
        let stmts = self.statements();
        let close = self.expect(Token::RBrace);
        self.add(offset, Node::Block { stmts, close })
    }

    fn statements(&mut self) -> List {
        let mark = self.stack.len();
        while let Some(statement) = self.nested(Self::statement) {
            self.stack.push(statement);
            if !self.eat(Token::Semi) && !self.at(Token::RBrace) {
                self.unexpected(" at end of statement");
                self.skip_to(&[Token::Semi, Token::RBrace, Token::Case, Token::Default]);
                self.eat(Token::Semi);
            }
        }
        self.finish_list(mark)
    }

    /// Parses a statement if one starts here.
    fn statement(&mut self) -> Option<NodeId> {
        let offset = self.here();
        let node = match self.token() {
            Token::Name => return self.labeled_or_simple(),
            Token::LBrace => return Some(self.block("")),
            Token::If => return Some(self.if_chain()),
            Token::For => self.for_loop(),
            Token::Switch => self.switch(),
            Token::Select => {
                self.bump();
                let (clauses, close) = self.clauses(ClauseKind::Select);
                Node::Select { clauses, close }
            }
            Token::Return => {
                self.bump();
                Node::Return(if self.at(Token::Semi) || self.at(Token::RBrace) {
                    List::EMPTY
                } else {
                    self.expressions()
                })
            }
            Token::Var | Token::Const | Token::Type => Node::DeclStmt(self.declaration_group()),
            Token::Break => self.branch(BranchKind::Break),
            Token::Continue => self.branch(BranchKind::Continue),
            Token::Goto => self.branch(BranchKind::Goto),
            Token::Fallthrough => self.branch(BranchKind::Fallthrough),
            Token::Go => Node::Go(self.postponed_call()),
            Token::Defer => Node::Defer(self.postponed_call()),
            Token::Semi => Node::Empty,
            _ if self.at_expression() => return Some(self.simple_statement(None)),
            _ => return None,
        };
        Some(self.add(offset, node))
    }

    fn at_expression(&self) -> bool {
        use crate::BinaryOp::{Add, And, Mul, Sub, Xor};
        match self.token() {
            Token::Operator => matches!(self.scanner.op, Add | Sub | Mul | And | Xor),
            Token::Literal | Token::Not | Token::Arrow | Token::LParen | Token::LBracket => true,
            Token::Func | Token::Struct | Token::Map | Token::Chan | Token::Interface => true,
            _ => false,
        }
    }

    fn branch(&mut self, kind: BranchKind) -> Node {
        self.bump();
        let has_label = kind == BranchKind::Goto || kind != BranchKind::Fallthrough && self.at(Token::Name);
        self.has_jumps = true;
        Node::Branch { kind, label: has_label.then(|| self.name()) }
    }

    fn postponed_call(&mut self) -> NodeId {
        self.bump();
        self.primary()
    }

    fn labeled_or_simple(&mut self) -> Option<NodeId> {
        let label = self.name();
        if !self.at(Token::Colon) {
            let first = self.expression_from(label);
            return Some(self.simple_statement_from(first, None));
        }
        let colon = self.bump();
        let stmt = if self.at(Token::RBrace) {
            self.add(self.here(), Node::Empty)
        } else {
            self.nested(Self::statement).or_else(|| {
                self.syntax_error(colon, "missing statement after label");
                None
            })?
        };
        self.has_jumps = true;
        Some(self.add(colon, Node::Labeled { label, stmt }))
    }

    /// `owner` is the keyword whose header this starts: `for` allows a range clause, which is returned as
    /// a `Range` without its body, and `switch` allows a type guard.
    fn simple_statement(&mut self, owner: Option<Token>) -> NodeId {
        if owner == Some(Token::For) && self.at(Token::Range) {
            return self.range_clause(List::EMPTY, false);
        }
        let first = self.expression();
        self.simple_statement_from(first, owner)
    }

    fn simple_statement_from(&mut self, first: NodeId, owner: Option<Token>) -> NodeId {
        let (offset, op) = (self.here(), self.scanner.op);
        let node = match self.token() {
            Token::Comma | Token::Assign | Token::Define => return self.assignment(first, owner),
            token @ (Token::AssignOp | Token::IncOp) => {
                self.bump();
                Node::OpAssign { op, lhs: first, rhs: (token == Token::AssignOp).then(|| self.expression()) }
            }
            Token::Arrow => {
                self.bump();
                Node::Send { chan: first, value: self.expression() }
            }
            _ => return self.add(self.file.offset(first), Node::ExprStmt(first)),
        };
        self.add(offset, node)
    }

    fn assignment(&mut self, first: NodeId, owner: Option<Token>) -> NodeId {
        let lhs = self.comma_list(first, Self::expression);
        let (offset, define) = (self.here(), self.at(Token::Define));
        if !self.eat(Token::Define) && !self.eat(Token::Assign) {
            self.missing(":= or = or comma", &[Token::Semi, Token::RBrace]);
            return self.add(offset, Node::ExprStmt(first));
        }
        if owner == Some(Token::For) && self.at(Token::Range) {
            return self.range_clause(lhs, define);
        }
        let rhs = self.expressions();
        if let (Some(Token::Switch), true, &[name], &[guard]) =
            (owner, define, &self.file[lhs], &self.file[rhs])
            && let (Node::Ident(_), Node::TypeGuard { x, .. }) = (self.file[name], self.file[guard])
        {
            self.file.nodes[guard.index()] = Node::TypeGuard { name: Some(name), x };
            return self.add(self.file.offset(guard), Node::ExprStmt(guard));
        }
        self.add(offset, Node::Assign { lhs, rhs, define })
    }

    fn range_clause(&mut self, lhs: List, define: bool) -> NodeId {
        let (range, x) = (self.bump(), self.expression());
        self.add(range, Node::Range { lhs, define, x, body: x, range })
    }

    /// Parses from the keyword to the `{`. A range clause is returned as `init`.
    fn header(&mut self) -> Header {
        let keyword = self.token();
        self.bump();
        if self.at(Token::LBrace) {
            if keyword == Token::If {
                self.syntax_error(self.here(), "missing condition in if statement");
            }
            return Header::default();
        }
        let mut header = self.with_header(true, |parser| parser.header_statements(keyword));
        header.cond = header.cond.map(|statement| self.condition(statement));
        header
    }

    fn header_statements(&mut self, keyword: Token) -> Header {
        if self.eat(Token::Var) {
            self.syntax_error(self.here(), &format!("var declaration not allowed in {keyword} initializer"));
        }
        let init = (!self.at(Token::Semi)).then(|| self.simple_statement(Some(keyword)));
        if init.is_some_and(|init| matches!(self.file[init], Node::Range { .. })) {
            return Header { init, ..Header::default() };
        }
        if self.at(Token::LBrace) {
            return Header { cond: init, ..Header::default() };
        }
        let semicolon = self.at(Token::Semi).then(|| self.here());
        if !self.eat(Token::Semi) {
            self.expect(Token::LBrace);
            self.skip_to(&[Token::LBrace, Token::RBrace]);
        }
        if keyword == Token::For {
            return self.loop_header(init);
        }
        let cond = (!self.at(Token::LBrace)).then(|| self.simple_statement(Some(keyword)));
        if let (Token::If, None, Some(offset)) = (keyword, cond, semicolon) {
            let written = self.scanner.text.get(offset as usize) == Some(&b';');
            let message = if written {
                "missing condition in if statement"
            } else {
                "unexpected newline, expected { after if clause"
            };
            self.syntax_error(offset, message);
        }
        Header { init, cond, post: None }
    }

    /// Parses what follows the first semicolon of a `for`.
    fn loop_header(&mut self, init: Option<NodeId>) -> Header {
        if self.at(Token::LBrace) {
            self.expected("for loop condition");
            return Header::default();
        }
        let cond = (!self.at(Token::Semi)).then(|| self.simple_statement(None));
        self.expect(Token::Semi);
        let post = (!self.at(Token::LBrace)).then(|| self.simple_statement(None));
        if let Some(post) = post.filter(|&post| matches!(self.file[post], Node::Assign { define: true, .. }))
        {
            self.syntax_error(self.file.offset(post), "cannot declare in post statement of for loop");
        }
        Header { init, cond, post }
    }

    /// The expression that `statement` must be.
    fn condition(&mut self, statement: NodeId) -> NodeId {
        let text = match self.file[statement] {
            Node::ExprStmt(x) => {
                self.discard(statement);
                return x;
            }
            // Probably `=` for `==`; the parentheses show how it was understood.
            Node::Assign { lhs, rhs, define: false } => {
                let side = |list: List| match self.file[list] {
                    [only] if matches!(self.file[only], Node::Binary { .. }) => {
                        format!("({})", self.file.text(only))
                    }
                    _ => self.file.list_text(list, ", ").to_string(),
                };
                format!("assignment {} = {}", side(lhs), side(rhs))
            }
            _ => self.file.text(statement).to_string(),
        };
        self.syntax_error(self.file.offset(statement), &format!("cannot use {text} as value"));
        statement
    }

    /// Parses an `if` and every `else if` after it, in a loop, and then links them from the last.
    fn if_chain(&mut self) -> NodeId {
        let mut arms = smallvec::SmallVec::<[_; 4]>::new();
        let mut otherwise = loop {
            let offset = self.here();
            let Header { init, cond, .. } = self.header();
            let cond = cond.unwrap_or_else(|| self.bad());
            arms.push((offset, init, cond, self.block("if clause")));
            if !self.eat(Token::Else) {
                break None;
            } else if self.at(Token::LBrace) {
                break Some(self.block(""));
            } else if !self.at(Token::If) {
                self.syntax_error(self.here(), "else must be followed by if or statement block");
                self.skip_to(&[Token::Name, Token::RBrace]);
                break None;
            }
        };
        for (offset, init, cond, then) in arms.into_iter().rev() {
            otherwise = Some(self.add(offset, Node::If { init, cond, then, otherwise }));
        }
        otherwise.expect("a chain has at least one arm")
    }

    fn for_loop(&mut self) -> Node {
        let Header { init, cond, post } = self.header();
        if let Some((clause, Node::Range { lhs, define, x, range, .. })) =
            init.map(|init| (init, self.file[init]))
        {
            self.discard(clause);
            return Node::Range { lhs, define, x, range, body: self.block("for clause") };
        }
        Node::For { init, cond, post, body: self.block("for clause") }
    }

    fn switch(&mut self) -> Node {
        let Header { init, cond: tag, .. } = self.header();
        let (clauses, close) = self.clauses(ClauseKind::Switch);
        match tag {
            Some(guard) if matches!(self.file[guard], Node::TypeGuard { .. }) => {
                Node::TypeSwitch { init, guard, clauses, close }
            }
            _ => Node::Switch { init, tag, clauses, close },
        }
    }

    fn clauses(&mut self, kind: ClauseKind) -> (List, u32) {
        if !self.eat(Token::LBrace) {
            let keyword = if kind == ClauseKind::Switch { Token::Switch } else { Token::Select };
            self.syntax_error(self.here(), &format!("missing {{ after {keyword} clause"));
            self.skip_to(&[Token::Case, Token::Default, Token::RBrace]);
        }
        let mark = self.stack.len();
        while !self.at(Token::Eof) && !self.at(Token::RBrace) {
            let clause = self.clause(kind);
            self.stack.push(clause);
        }
        (self.finish_list(mark), self.expect(Token::RBrace))
    }

    fn clause(&mut self, kind: ClauseKind) -> NodeId {
        let offset = self.here();
        let mut cases = List::EMPTY;
        if self.eat(Token::Case) {
            cases = match kind {
                ClauseKind::Switch => self.expressions(),
                ClauseKind::Select => {
                    let communication = self.simple_statement(None);
                    self.list_of(&[communication])
                }
            };
        } else if !self.eat(Token::Default) {
            self.missing("case or default or }", &[Token::Colon, Token::Case, Token::Default, Token::RBrace]);
        }
        let colon = self.expect(Token::Colon);
        let body = self.statements();
        self.add(offset, Node::Clause { kind, cases, body, colon })
    }
}
