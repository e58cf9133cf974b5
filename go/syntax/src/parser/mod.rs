//! A recursive-descent parser. This file holds its entry points, tree building and error recovery.
//!
//! A node is added when its children are complete. The elements of lists under construction wait on
//! one shared stack, so parsing allocates only when the file's arrays grow.

mod decl;
mod expr;
mod params;
mod stmt;
mod types;

use gust_base::{Diagnostic, FileId, HashSet, Pos, name};

use crate::directive::{Interpreter, Subject};
use crate::scanner::{Error, Scanner, Token};
use crate::{BinaryOp, Decl, File, List, Node, NodeId, jumps};

/// How deeply expressions, types and statements may nest. Chains of binary operators and of `else if`
/// do not count.
pub const MAX_NESTING: u32 = 10_000;

/// How much of a file to parse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// The package clause and the imports.
    Imports,
    /// All but the bodies of declared functions; see [`parse_function`].
    Declarations,
    #[default]
    Everything,
}

/// What the parser needs to know besides the text.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub extent: Extent,
    /// The package is in the standard library, which may use more directives.
    pub std: bool,
    /// The package is part of the runtime, which may use all directives.
    pub runtime: bool,
}

/// Parses a file, or returns its syntax errors in source order.
pub fn parse(file: FileId, options: &Options) -> Result<File, Vec<Diagnostic>> {
    let (tree, errors) = parse_with_errors(file, options);
    if errors.is_empty() { Ok(tree) } else { Err(errors) }
}

/// If a file does not start with `package`, where and how the `go` command says so. It reads the start of a
/// file before the compiler does, and has other words.
pub fn missing_package_clause(file: FileId) -> Option<(Pos, String)> {
    let parser = Parser::new(file, 0, Extent::Imports);
    let description = parser.scanner.describe();
    let found = match (parser.token(), description.split_once(' ')) {
        (Token::Package, _) => return None,
        (Token::Name | Token::Literal, Some((_, text))) => text.into(),
        (_, words) => format!("'{}'", words.map_or(&*description, |(_, text)| text)),
    };
    let pos = Pos { file, offset: parser.here() };
    parser.scanner.errors.is_empty().then(|| (pos, format!("expected 'package', found {found}")))
}

/// Parses a file as far as possible. If there are errors, the tree is incomplete and has `Bad` nodes.
pub fn parse_with_errors(file: FileId, options: &Options) -> (File, Vec<Diagnostic>) {
    let mut parser = Parser::new(file, 0, options.extent);
    if options.extent == Extent::Everything {
        // Typical code has a node for each ten bytes.
        let expected = parser.scanner.text.len() / 10;
        parser.file.nodes.reserve(expected);
        parser.file.offsets.reserve(expected);
    }
    parser.source_file();
    let Parser { mut scanner, mut file, subjects, bodies_with_jumps, .. } = parser;
    scanner.check_encoding(0..scanner.start);
    scanner.directives.retain(|comment| comment.start < scanner.start);
    Interpreter { file: &mut file, options, errors: &mut scanner.errors }.run(&scanner.directives, subjects);
    // Their messages give positions, which `//line` directives decide.
    for (offset, message) in bodies_with_jumps.into_iter().flat_map(|body| jumps::check(&file, body)) {
        scanner.error(offset as usize, &message);
    }
    file.nodes.shrink_to_fit();
    file.offsets.shrink_to_fit();
    file.pool.shrink_to_fit();
    let errors = diagnostics(&file, scanner.errors);
    (file, errors)
}

/// Parses a `Func` of a file that was parsed to [`Extent::Declarations`], now with its body.
///
/// The result has the file's package clause and imports, and that one declaration. The nodes of the
/// signature have the same [slots](crate::NodeRange::slot) in both.
pub fn parse_function(file: &File, function: NodeId) -> Result<File, Vec<Diagnostic>> {
    let mut parser = Parser::new(file.id, file.offset(function) as usize, Extent::Everything);
    let node = parser.function_declaration();
    parser.declare(0, node);
    let Parser { scanner, file: mut tree, .. } = parser;
    if !scanner.errors.is_empty() {
        return Err(diagnostics(file, scanner.errors));
    }
    if let (Node::Func { pragmas, .. }, Node::Func { pragmas: known, .. }) =
        (&mut tree.nodes[node.index()], file[function])
    {
        *pragmas = known;
    }
    tree.imports.clone_from(&file.imports);
    Ok(File {
        package: file.package,
        package_offset: file.package_offset,
        go_minor_version: file.go_minor_version,
        ..tree
    })
}

/// Keeps, of each line's errors, the first syntax error and the first of each other message.
fn diagnostics(file: &File, errors: Vec<Error>) -> Vec<Diagnostic> {
    let mut seen = HashSet::default();
    let mut diagnostics: Vec<_> = errors
        .into_iter()
        .map(|error| Diagnostic::at(file.pos_at(error.offset as u32), error.message))
        .collect();
    diagnostics.retain(|error| {
        let kind = if error.message.starts_with("syntax error") { "" } else { &error.message };
        seen.insert((error.position.map(|at| (at.path, at.line)), kind.to_owned()))
    });
    diagnostics.sort_by_key(|error| error.pos.map(|pos| pos.offset));
    diagnostics
}

struct Parser {
    scanner: Scanner,
    file: File,
    extent: Extent,
    /// The elements of the lists under construction.
    stack: Vec<NodeId>,
    subjects: Vec<Subject>,
    nesting: u32,
    in_function: bool,
    /// The innermost function has a label or a jump.
    has_jumps: bool,
    /// The bodies of such functions, if they are well formed.
    bodies_with_jumps: Vec<NodeId>,
    /// In the header of an `if`, `for` or `switch` and outside brackets, `T {` starts the block.
    in_header: bool,
}

impl Parser {
    fn new(file: FileId, offset: usize, extent: Extent) -> Self {
        let mut scanner = Scanner::new(&file.source().text, offset);
        scanner.advance();
        Self {
            scanner,
            file: File::empty(file),
            extent,
            stack: Vec::new(),
            subjects: Vec::new(),
            nesting: 0,
            in_function: false,
            has_jumps: false,
            bodies_with_jumps: Vec::new(),
            in_header: false,
        }
    }

    #[inline]
    fn token(&self) -> Token {
        self.scanner.token
    }

    #[inline]
    fn at(&self, token: Token) -> bool {
        self.scanner.token == token
    }

    #[inline]
    fn at_operator(&self, op: BinaryOp) -> bool {
        self.at(Token::Operator) && self.scanner.op == op
    }

    /// The offset of the current token.
    #[inline]
    fn here(&self) -> u32 {
        self.scanner.start as u32
    }

    /// Moves past the current token, and returns its offset.
    #[inline]
    fn bump(&mut self) -> u32 {
        let offset = self.here();
        self.scanner.advance();
        offset
    }

    #[inline]
    fn eat(&mut self, token: Token) -> bool {
        let found = self.at(token);
        if found {
            self.bump();
        }
        found
    }

    /// Takes `token`, or else reports and drops whatever is there. Returns the offset.
    #[inline]
    fn expect(&mut self, token: Token) -> u32 {
        if !self.at(token) {
            self.expected(&token.describe());
        }
        self.bump()
    }

    /// Takes `=`, or `:=` with a complaint.
    fn eat_assign(&mut self) -> bool {
        if self.at(Token::Define) {
            self.expected("=");
        }
        self.eat(Token::Assign) || self.eat(Token::Define)
    }

    #[inline]
    fn add(&mut self, offset: u32, node: Node) -> NodeId {
        self.file.nodes.push(node);
        self.file.offsets.push(offset);
        NodeId::new(self.file.nodes.len() - 1)
    }

    /// Takes a node that turned out not to belong in the tree out of it.
    fn discard(&mut self, id: NodeId) {
        if id.index() + 1 == self.file.nodes.len() {
            self.file.nodes.pop();
            self.file.offsets.pop();
        } else {
            self.file.nodes[id.index()] = Node::Empty;
        }
    }

    fn strip_parens(&mut self, mut id: NodeId) -> NodeId {
        while let Node::Paren(inner) = self.file[id] {
            self.discard(id);
            id = inner;
        }
        id
    }

    fn bad(&mut self) -> NodeId {
        self.add(self.here(), Node::Bad)
    }

    /// Makes a list of what has been pushed on the stack since it had length `mark`.
    #[inline]
    fn finish_list(&mut self, mark: usize) -> List {
        if mark == self.stack.len() {
            return List::EMPTY;
        }
        let list = List(self.file.pool.len() as u32);
        self.file.pool.push(NodeId::new(self.stack.len() - mark));
        self.file.pool.extend_from_slice(&self.stack[mark..]);
        self.stack.truncate(mark);
        list
    }

    fn list_of(&mut self, elements: &[NodeId]) -> List {
        let mark = self.stack.len();
        self.stack.extend_from_slice(elements);
        self.finish_list(mark)
    }

    /// `first`, and one more element after each comma.
    #[inline]
    fn comma_list(&mut self, first: NodeId, element: impl Fn(&mut Self) -> NodeId) -> List {
        let mark = self.stack.len();
        self.stack.push(first);
        while self.eat(Token::Comma) {
            let next = element(self);
            self.stack.push(next);
        }
        self.finish_list(mark)
    }

    /// Parses elements up to and including `close`, the last with an optional separator, and returns
    /// them and the offset of `close`. `element` may yield nothing.
    #[inline]
    fn delimited(
        &mut self,
        context: &str,
        (separator, close): (Token, Token),
        mut element: impl FnMut(&mut Self) -> Option<NodeId>,
    ) -> (List, u32) {
        let mark = self.stack.len();
        while !self.at(Token::Eof) && !self.at(close) {
            let parsed = element(self);
            self.stack.extend(parsed);
            if !self.eat(separator) && !self.at(close) {
                self.unexpected(&format!(" in {context}; possibly missing {separator} or {close}"));
                self.skip_to(&[Token::RParen, Token::RBracket, Token::RBrace]);
                if !self.at(close) {
                    return (self.finish_list(mark), self.here());
                }
            }
        }
        (self.finish_list(mark), self.expect(close))
    }

    /// Records a top-level declaration whose first node has index `start`.
    fn declare(&mut self, start: usize, node: NodeId) {
        let nodes = crate::NodeRange { start: start as u32, end: self.file.nodes.len() as u32 };
        self.file.decls.push(Decl { node, nodes });
    }

    #[inline]
    fn name(&mut self) -> NodeId {
        if self.at(Token::Name) {
            let name = self.scanner.name;
            let offset = self.bump();
            return self.add(offset, Node::Ident(name));
        }
        self.expected("name");
        let offset = self.bump();
        self.add(offset, Node::Ident(name!("_")))
    }

    /// Goes one level deeper. Past the limit, the rest of the file is dropped, which ends all loops.
    #[inline]
    fn deepen(&mut self) {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            self.give_up(&format!("nested too deeply (the limit is {MAX_NESTING} levels)"));
        }
    }

    #[cold]
    fn give_up(&mut self, message: &str) {
        self.syntax_error(self.here(), message);
        self.scanner.resume_at(self.scanner.text.len());
    }

    #[inline]
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.deepen();
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    #[inline]
    fn with_header<T>(&mut self, in_header: bool, parse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.in_header, in_header);
        let result = parse(self);
        self.in_header = outer;
        result
    }

    /// Parses what is between brackets, where a composite literal is never ambiguous.
    #[inline]
    fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        self.with_header(false, parse)
    }

    #[cold]
    fn error(&mut self, offset: u32, message: &str) {
        self.scanner.error(offset as usize, message);
    }

    #[cold]
    fn syntax_error(&mut self, offset: u32, message: &str) {
        // Reaching the end of the file is usually the consequence of an earlier error.
        if !self.at(Token::Eof) || self.scanner.errors.is_empty() {
            self.error(offset, &format!("syntax error: {message}"));
        }
    }

    /// Complains about the current token; `context` continues the message.
    #[cold]
    fn unexpected(&mut self, context: &str) {
        self.syntax_error(self.here(), &format!("unexpected {}{context}", self.scanner.describe()));
    }

    #[cold]
    fn expected(&mut self, what: &str) {
        self.unexpected(&format!(", expected {what}"));
    }

    /// Drops tokens until one of `stops`, or in a function the start of a statement.
    #[cold]
    fn skip_to(&mut self, stops: &[Token]) {
        while !(self.at(Token::Eof)
            || stops.contains(&self.token())
            || self.in_function && self.token().starts_statement())
        {
            self.bump();
        }
    }

    /// Reports that `what` is missing, skips to one of `stops`, and returns a stand-in.
    #[cold]
    fn missing(&mut self, what: &str, stops: &[Token]) -> NodeId {
        let bad = self.bad();
        self.expected(what);
        self.skip_to(stops);
        bad
    }
}
