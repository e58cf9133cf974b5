//! Parses the text of one rule. Embedded Rust is kept as text: only its brackets are read.

use crate::ast::{is_variable, is_word_char};
use crate::source::Text;
use crate::{Attribute, Build, Error, Node, Pattern, Rule};

type Parsed<T> = Result<T, Error>;

pub(crate) fn rule(text: &Text) -> Parsed<Rule> {
    let mut parser = Parser { text, at: 0 };
    let Pattern::Node(pattern) = parser.pattern()? else {
        return Err(text.error(0, "a rule starts with `(Op …)`"));
    };
    let guard = if parser.eat("&&") { Some(parser.rust_until("=>")?) } else { None };
    if guard.is_none() {
        parser.expect("=>")?;
    }
    let mut action = parser.action()?;
    let mut result = None;
    if action.is_none() {
        result = Some(parser.build()?);
        action = parser.action()?;
    }
    parser.skip_space();
    if parser.at < text.chars.len() {
        return Err(parser.error("expected the end of the rule"));
    }
    let line = text.chars.iter().collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(Rule { location: text.location(0), text: line, pattern, guard, result, action })
}

struct Parser<'a> {
    text: &'a Text,
    at: usize,
}

/// What an operand starts with.
enum Start {
    Variable(String),
    Node(Option<String>),
}

impl Parser<'_> {
    fn pattern(&mut self) -> Parsed<Pattern> {
        self.skip_space();
        let location = self.text.location(self.at);
        Ok(match self.start()? {
            Start::Variable(name) if name == "_" => Pattern::Any,
            Start::Variable(name) => Pattern::Variable(name, location),
            Start::Node(name) => Pattern::Node(self.node(name, Self::pattern)?),
        })
    }

    fn build(&mut self) -> Parsed<Build> {
        if self.eat("$(") {
            return Ok(Build::Rust(self.rust_until(")")?));
        }
        let location = self.text.location(self.at);
        Ok(match self.start()? {
            Start::Variable(name) => Build::Variable(name, location),
            Start::Node(name) => Build::Node(self.node(name, Self::build)?),
        })
    }

    fn action(&mut self) -> Parsed<Option<String>> {
        if self.eat("do {") { self.rust_until("}").map(Some) } else { Ok(None) }
    }

    fn start(&mut self) -> Parsed<Start> {
        if self.eat("(") {
            return Ok(Start::Node(None));
        }
        let at = self.at;
        let name = self.word();
        if name != "_" && !is_variable(&name) {
            return Err(self.text.error(at, "expected a lower-case variable, `(Op …)` or `)`"));
        }
        if !self.eat(":") {
            return Ok(Start::Variable(name));
        }
        self.expect("(")?;
        Ok(Start::Node(Some(name)))
    }

    /// The rest of a node, after its opening parenthesis.
    fn node<T>(&mut self, name: Option<String>, operand: fn(&mut Self) -> Parsed<T>) -> Parsed<Node<T>> {
        let location = self.text.location(self.at);
        let op = self.word();
        if op.is_empty() {
            return Err(self.error("expected the name of an op"));
        }
        let attributes = Default::default();
        let mut node = Node { location, name, op, attributes, operands: Vec::new(), open: false };
        while !self.eat(")") {
            if let Some((kind, close)) = self.open_attribute() {
                if node.attributes[kind as usize].is_some() {
                    return Err(self.error(format!("a second {}", kind.description())));
                }
                node.attributes[kind as usize] = Some(self.rust_until(close)?).filter(|text| text != "_");
            } else if self.eat("...") {
                node.open = true;
                self.expect(")")?;
                break;
            } else {
                node.operands.push(operand(self)?);
            }
        }
        Ok(node)
    }

    fn open_attribute(&mut self) -> Option<(Attribute, &'static str)> {
        let brackets = [("<", ">"), ("[", "]"), ("{", "}")];
        let mut kinds = Attribute::ALL.into_iter().zip(brackets);
        kinds.find(|(_, (open, _))| self.eat(open)).map(|(kind, (_, close))| (kind, close))
    }

    /// Rust text up to the first `end` outside brackets and strings, which is consumed too.
    fn rust_until(&mut self, end: &str) -> Parsed<String> {
        let start = self.at;
        let (mut depth, mut quoted) = (0, false);
        while let Some(&c) = self.text.chars.get(self.at) {
            if depth == 0 && !quoted && self.looking_at(end) {
                let rust: String = self.text.chars[start..self.at].iter().collect();
                if rust.trim().is_empty() {
                    return Err(self.error("expected a Rust expression"));
                }
                self.at += end.len();
                return Ok(rust.trim().to_owned());
            }
            match c {
                '"' => quoted = !quoted,
                '\\' if quoted => self.at += 1,
                '(' | '[' | '{' if !quoted => depth += 1,
                ')' | ']' | '}' if !quoted => depth -= 1,
                _ => {}
            }
            self.at += 1;
        }
        Err(self.text.error(start, format!("no `{end}` ends this Rust text")))
    }

    fn word(&mut self) -> String {
        let word: String = self.text.chars[self.at..].iter().take_while(|&&c| is_word_char(c)).collect();
        self.at += word.len();
        word
    }

    fn skip_space(&mut self) {
        self.at += self.text.chars[self.at..].iter().take_while(|c| c.is_whitespace()).count();
    }

    fn looking_at(&self, token: &str) -> bool {
        self.text.chars[self.at..].iter().copied().take(token.len()).eq(token.chars())
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        let found = self.looking_at(token);
        if found {
            self.at += token.len();
        }
        found
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.error(format!("expected `{token}`"))) }
    }

    fn error(&self, message: impl Into<String>) -> Error {
        self.text.error(self.at, message)
    }
}
