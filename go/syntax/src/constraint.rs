//! The expressions of `//go:build` lines.

use crate::unicode::{is_digit, is_letter};

/// Go refuses expressions with more operands, which also bounds the recursion here.
const MAX_OPERANDS: usize = 1000;

/// A condition on build tags.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint<'a> {
    Tag(&'a str),
    Not(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl<'a> Constraint<'a> {
    /// Parses the text after `//go:build`.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut reader = Reader { rest: text, operands: 0 };
        let constraint = reader.any()?;
        match reader.token()? {
            "" => Ok(constraint),
            token => Err(format!("unexpected token {token}")),
        }
    }

    /// Parses the text after `// +build`, where a space means "or" and a comma "and".
    pub fn parse_legacy(text: &'a str) -> Self {
        let tag = |tag: &'a str| {
            Self::Tag(if !tag.is_empty() && tag.chars().all(is_tag_char) { tag } else { "ignore" })
        };
        let term = |term: &'a str| match term.strip_prefix('!') {
            Some(negated) if !negated.is_empty() && !negated.starts_with('!') => {
                Self::Not(Box::new(tag(negated)))
            }
            _ => tag(term),
        };
        Self::Any(
            text.split_whitespace().map(|clause| Self::All(clause.split(',').map(term).collect())).collect(),
        )
    }

    /// Whether the condition holds when exactly the tags that `is_set` accepts are set.
    pub fn holds(&self, is_set: &impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Tag(tag) => is_set(tag),
            Self::Not(operand) => !operand.holds(is_set),
            Self::All(operands) => operands.iter().all(|operand| operand.holds(is_set)),
            Self::Any(operands) => operands.iter().any(|operand| operand.holds(is_set)),
        }
    }

    /// The `N` of the least `go1.N` under which the condition can hold, if it demands one.
    pub fn go_minor_version(&self) -> Option<u32> {
        self.least_version(true)
    }

    fn least_version(&self, positive: bool) -> Option<u32> {
        match self {
            Self::Tag("go1") if positive => Some(0),
            Self::Tag(tag) => tag.strip_prefix("go1.").filter(|_| positive)?.parse().ok(),
            Self::Not(operand) => operand.least_version(!positive),
            Self::All(operands) | Self::Any(operands) => {
                let versions = operands.iter().map(|operand| operand.least_version(positive));
                if matches!(self, Self::All(_)) == positive { versions.max()? } else { versions.min()? }
            }
        }
    }
}

fn is_tag_char(character: char) -> bool {
    is_letter(character) || is_digit(character) || matches!(character, '_' | '.')
}

struct Reader<'a> {
    rest: &'a str,
    operands: usize,
}

impl<'a> Reader<'a> {
    /// Takes the next token, which is empty at the end.
    fn token(&mut self) -> Result<&'a str, String> {
        let text = self.rest.trim_start();
        let len = match text.as_bytes() {
            [] => 0,
            [b'(' | b')' | b'!', ..] => 1,
            [b'&', b'&', ..] | [b'|', b'|', ..] => 2,
            _ => match text.find(|character| !is_tag_char(character)) {
                Some(0) => {
                    return Err(format!("invalid syntax at {}", text.chars().take(1).collect::<String>()));
                }
                end => end.unwrap_or(text.len()),
            },
        };
        self.rest = &text[len..];
        Ok(&text[..len])
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.trim_start().strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn series(
        &mut self,
        operator: &str,
        operand: fn(&mut Self) -> Result<Constraint<'a>, String>,
    ) -> Result<Vec<Constraint<'a>>, String> {
        let mut operands = vec![operand(self)?];
        while self.eat(operator) {
            operands.push(operand(self)?);
        }
        Ok(operands)
    }

    fn any(&mut self) -> Result<Constraint<'a>, String> {
        self.series("||", |reader| reader.series("&&", Self::operand).map(Constraint::All))
            .map(Constraint::Any)
    }

    fn operand(&mut self) -> Result<Constraint<'a>, String> {
        self.operands += 1;
        if self.operands > MAX_OPERANDS {
            return Err("build expression too large".into());
        }
        match self.token()? {
            "!" if self.eat("!") => Err("double negation not allowed".into()),
            "!" => Ok(Constraint::Not(Box::new(self.operand()?))),
            "(" => self
                .any()
                .and_then(|inner| if self.eat(")") { Ok(inner) } else { Err("missing close paren".into()) }),
            "" => Err("unexpected end of expression".into()),
            token @ (")" | "&&" | "||") => Err(format!("unexpected token {token}")),
            tag => Ok(Constraint::Tag(tag)),
        }
    }
}
