//! The parsed form of a rule.

use std::fmt;
use std::sync::Arc;

/// A place in a rule file. It displays as `file:line`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's name, as it was given.
    pub file: Arc<str>,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One rule, or one member of a family.
#[derive(Clone, Debug)]
pub struct Rule {
    /// Where it starts.
    pub location: Location,
    /// Its text on one line, with families expanded.
    pub text: String,
    /// The left side.
    pub pattern: Node<Pattern>,
    /// The Rust condition after `&&`.
    pub guard: Option<String>,
    /// The right side; absent when `action` does all the work.
    pub result: Option<Build>,
    /// The Rust statements after `do`.
    pub action: Option<String>,
}

/// `name:(Op <type> [int] {sym} operands…)`, on either side.
#[derive(Clone, Debug)]
pub struct Node<Operand> {
    /// Where the op's name is.
    pub location: Location,
    /// The variable that stands for the whole node.
    pub name: Option<String>,
    /// The op's name.
    pub op: String,
    /// The type, the integer and the symbol, indexed by [`Attribute`].
    pub attributes: [Option<String>; 3],
    /// The operands that are written out.
    pub operands: Vec<Operand>,
    /// Whether `...` follows them. After checking, only variadic patterns have it.
    pub open: bool,
}

impl<Operand> Node<Operand> {
    /// The attributes that are written, each with its Rust text.
    pub fn written_attributes(&self) -> impl Iterator<Item = (Attribute, &str)> {
        Attribute::ALL
            .into_iter()
            .zip(&self.attributes)
            .filter_map(|(kind, text)| Some((kind, text.as_deref()?)))
    }
}

/// The three things besides operands that a node can carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attribute {
    /// `<type>`
    Type,
    /// `[integer]`
    Int,
    /// `{symbol}`
    Sym,
}

impl Attribute {
    pub(crate) const ALL: [Self; 3] = [Self::Type, Self::Int, Self::Sym];

    /// The host method that reads it.
    pub(crate) fn accessor(self) -> &'static str {
        ["ty", "int", "sym"][self as usize]
    }

    pub(crate) fn description(self) -> &'static str {
        ["<type>", "[integer]", "{symbol}"][self as usize]
    }
}

/// An operand on the left.
#[derive(Clone, Debug)]
pub enum Pattern {
    /// `_`
    Any,
    /// A variable: any value, but the same one each time.
    Variable(String, Location),
    /// A value with a given op.
    Node(Node<Pattern>),
}

/// A value on the right.
#[derive(Clone, Debug)]
pub enum Build {
    /// A variable bound by the pattern, the guard or an earlier `name:(…)`.
    Variable(String, Location),
    /// `$(expression)`
    Rust(String),
    /// A new node.
    Node(Node<Build>),
}

impl Node<Pattern> {
    /// This node and all the nodes below it, parents first.
    pub fn nodes(&self) -> Vec<&Self> {
        let below = self.operands.iter().flat_map(|operand| match operand {
            Pattern::Node(node) => node.nodes(),
            _ => Vec::new(),
        });
        std::iter::once(self).chain(below).collect()
    }

    /// Every occurrence of a variable. The attribute is `None` for one that stands for a value.
    pub(crate) fn variables(&self) -> Vec<(&str, Option<Attribute>, &Location)> {
        let mut found = Vec::new();
        for node in self.nodes() {
            found.extend(node.name.as_deref().map(|name| (name, None, &node.location)));
            let attributes = node.written_attributes().filter(|(_, text)| is_variable(text));
            found.extend(attributes.map(|(kind, name)| (name, Some(kind), &node.location)));
            for operand in &node.operands {
                if let Pattern::Variable(name, location) = operand {
                    found.push((name, None, location));
                }
            }
        }
        found
    }
}

pub(crate) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether an attribute's text is a variable, as opposed to an expression or a constant.
pub(crate) fn is_variable(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && text.chars().all(is_word_char)
        && !matches!(text, "true" | "false" | "_")
}

/// Whether Rust text has `name` as a word of its own, other than as a field or method.
pub(crate) fn mentions(rust: &str, name: &str) -> bool {
    rust.match_indices(name).any(|(at, _)| {
        let before = &rust[..at];
        let is_member = before.ends_with('.') && !before.ends_with("..");
        !is_member && !before.ends_with(is_word_char) && !rust[at + name.len()..].starts_with(is_word_char)
    })
}
