//! Macros, conditionals and included files. They work on tokens, and a macro's body is scanned again
//! after its arguments are put in, so it may hold directives and whole functions.

use std::path::Path;

use gust_base::{HashMap, Name, name};

use crate::lexer::{Lexer, Token};
use crate::{Line, Options, Outcome};

/// How deep macros and included files may nest.
const NESTING_LIMIT: usize = 100;
/// How many tokens the macros of one file may expand to.
const EXPANSION_LIMIT: usize = 1 << 27;

struct Macro {
    parameters: Option<Vec<Name>>,
    body: Vec<Token>,
}

enum Source {
    File(Lexer),
    Expansion(std::vec::IntoIter<Token>),
}

pub(crate) struct Preprocessor<'a> {
    options: &'a Options<'a>,
    folder: &'a Path,
    sources: Vec<Source>,
    /// The line of the last token read from a file, and so of any macro that is being expanded.
    pub line: Line,
    macros: HashMap<Name, Macro>,
    /// For each open conditional, whether its lines count.
    conditions: Vec<bool>,
    at_line_start: bool,
    /// A token that was read ahead.
    pending: Option<Token>,
    expanded: usize,
}

impl<'a> Preprocessor<'a> {
    pub fn new(path: &'a Path, options: &'a Options<'a>) -> Outcome<Self> {
        let mut macros = HashMap::default();
        for definition in options.defines {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            let mut lexer = Lexer::new(name!("<command line>"), value.as_bytes());
            let tokens = std::iter::from_fn(|| lexer.next().transpose());
            let body = tokens.take_while(|token| *token != Ok(Token::Newline)).collect::<Outcome<_>>()?;
            macros.insert(Name::new(name), Macro { parameters: None, body });
        }
        let text = options.package.read(path).map_err(|error| format!("open {}: {error}", path.display()))?;
        let lexer = Lexer::new(path_name(path), &text);
        Ok(Self {
            options,
            folder: path.parent().unwrap_or(path),
            line: lexer.line,
            sources: vec![Source::File(lexer)],
            macros,
            conditions: Vec::new(),
            at_line_start: true,
            pending: None,
            expanded: 0,
        })
    }

    /// The next token, after all expansion.
    pub fn next(&mut self) -> Outcome<Option<Token>> {
        while let Some(token) = self.raw()? {
            if token == Token::Mark(b'#') {
                if !self.at_line_start {
                    return Err("'#' must be first item on line".into());
                }
                self.directive()?;
                continue;
            }
            let is_enabled = self.is_enabled();
            if let (true, Token::Identifier(name)) = (is_enabled, token)
                && self.expand(name)?
            {
                continue;
            }
            self.at_line_start = token == Token::Newline;
            if is_enabled {
                return Ok(Some(token));
            }
        }
        if self.conditions.is_empty() { Ok(None) } else { Err("unclosed #ifdef or #ifndef".into()) }
    }

    fn is_enabled(&self) -> bool {
        self.conditions.last().is_none_or(|&holds| holds)
    }

    fn raw(&mut self) -> Outcome<Option<Token>> {
        if let Some(token) = self.pending.take() {
            return Ok(Some(token));
        }
        while let Some(source) = self.sources.last_mut() {
            let token = match source {
                Source::Expansion(tokens) => tokens.next(),
                Source::File(lexer) => {
                    let token = lexer.next();
                    self.line = lexer.line;
                    token?
                }
            };
            if token.is_some() {
                return Ok(token);
            }
            self.sources.pop();
        }
        Ok(None)
    }

    fn raw_in_line(&mut self) -> Outcome<Token> {
        Ok(self.raw()?.unwrap_or(Token::Newline))
    }

    fn push(&mut self, source: Source, what: impl FnOnce() -> String) -> Outcome<()> {
        if self.sources.len() > NESTING_LIMIT {
            return Err(format!("{} nests more than {NESTING_LIMIT} deep", what()));
        }
        self.sources.push(source);
        Ok(())
    }

    /// Starts to read the body of the macro `name`, if that is what the name invokes.
    fn expand(&mut self, name: Name) -> Outcome<bool> {
        let Some(found) = self.macros.get(&name) else { return Ok(false) };
        let tokens = if found.parameters.is_none() {
            found.body.clone()
        } else {
            let next = self.raw()?;
            if next != Some(Token::Mark(b'(')) {
                self.pending = next;
                return Ok(false);
            }
            let arguments = self.arguments(name)?;
            substitute(&self.macros[&name], &arguments)
                .map_err(|problem| format!("{problem} for macro {name}"))?
        };
        self.expanded += tokens.len() + 1;
        if self.expanded > EXPANSION_LIMIT {
            return Err(format!("macros expand to more than {EXPANSION_LIMIT} tokens"));
        }
        self.push(Source::Expansion(tokens.into_iter()), || format!("recursive macro invocation: {name}"))?;
        Ok(true)
    }

    fn arguments(&mut self, name: Name) -> Outcome<Vec<Vec<Token>>> {
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0u32);
        loop {
            match self.raw_in_line()? {
                Token::Newline => return Err(format!("unterminated arg list invoking macro: {name}")),
                Token::Mark(end @ (b',' | b')')) if depth == 0 => {
                    arguments.push(std::mem::take(&mut current));
                    if end == b')' {
                        return Ok(arguments);
                    }
                }
                token => {
                    depth =
                        depth + u32::from(token == Token::Mark(b'(')) - u32::from(token == Token::Mark(b')'));
                    current.push(token);
                }
            }
        }
    }

    fn directive(&mut self) -> Outcome<()> {
        let word = self.identifier("'#'")?.as_str();
        let is_enabled = self.is_enabled();
        match word {
            "ifdef" | "ifndef" => {
                let name = self.identifier("#ifdef")?;
                self.conditions.push(is_enabled && self.macros.contains_key(&name) == (word == "ifdef"));
            }
            "else" | "endif" => {
                let held = self.conditions.pop().ok_or_else(|| format!("unmatched #{word}"))?;
                if word == "else" {
                    self.conditions.push(self.is_enabled() && !held);
                }
            }
            _ if !is_enabled => {
                self.at_line_start = false;
                return Ok(());
            }
            "define" => return self.define(),
            "include" => return self.include(),
            "line" => return self.set_line(),
            "undef" => {
                let name = self.identifier("#undef")?;
                self.macros.remove(&name).ok_or_else(|| format!("#undef for undefined macro: {name}"))?;
            }
            "pragma" => {
                while self.raw_in_line()? != Token::Newline {}
                return Ok(());
            }
            _ => return Err(format!("unexpected token after '#': {word}")),
        }
        self.end_directive(word)
    }

    fn identifier(&mut self, after: &str) -> Outcome<Name> {
        match self.raw_in_line()? {
            Token::Identifier(name) => Ok(name),
            other => Err(format!("expected identifier after {after}, found {other}")),
        }
    }

    fn end_directive(&mut self, word: &str) -> Outcome<()> {
        match self.raw_in_line()? {
            Token::Newline => Ok(()),
            other => Err(format!("expected newline after #{word}, found {other}")),
        }
    }

    fn define(&mut self) -> Outcome<()> {
        let name = self.identifier("#define")?;
        let has_parameters =
            matches!(self.sources.last(), Some(Source::File(lexer)) if lexer.touches_parenthesis());
        let parameters = if has_parameters { Some(self.parameters(name)?) } else { None };
        let mut body = Vec::new();
        loop {
            match self.raw_in_line()? {
                Token::Newline => break,
                Token::Mark(b'\\') => match self.raw_in_line()? {
                    escaped @ (Token::Newline | Token::Mark(b'\\')) => body.push(escaped),
                    _ => return Err(format!(r"can only escape \ or \n in definition for macro: {name}")),
                },
                token => body.push(token),
            }
        }
        match self.macros.insert(name, Macro { parameters, body }) {
            Some(_) => Err(format!("redefinition of macro: {name}")),
            None => Ok(()),
        }
    }

    fn parameters(&mut self, name: Name) -> Outcome<Vec<Name>> {
        self.raw()?;
        let mut parameters = Vec::new();
        for tokens in self.arguments(name)? {
            match tokens[..] {
                [] => {}
                [Token::Identifier(parameter)] if !parameters.contains(&parameter) => {
                    parameters.push(parameter)
                }
                _ => return Err(format!("bad syntax in definition for macro: {name}")),
            }
        }
        Ok(parameters)
    }

    fn include(&mut self) -> Outcome<()> {
        let Token::String(name) = self.raw_in_line()? else {
            return Err("expected string after #include".into());
        };
        self.end_directive("include")?;
        let folders =
            [self.folder].into_iter().chain(self.options.include_dirs.iter().map(|dir| dir.as_path()));
        let open = |path: &Path| Some(Lexer::new(path_name(path), &self.options.package.read(path).ok()?));
        let generated =
            || (name == name!("go_asm.h")).then(|| Lexer::new(name, self.options.package.header()));
        let lexer =
            folders.map(|folder| folder.join(name.as_str())).find_map(|path| open(&path)).or_else(generated);
        let lexer = lexer.ok_or_else(|| format!("#include: open {name}: no such file or directory"))?;
        self.push(Source::File(lexer), || format!("#include of {name}"))
    }

    fn set_line(&mut self) -> Outcome<()> {
        let (Token::Integer(number @ 1..=0x3fff_ffff), Token::String(path)) =
            (self.raw_in_line()?, self.raw_in_line()?)
        else {
            return Err("expected line number and file name after #line".into());
        };
        self.end_directive("line")?;
        if let Some(Source::File(lexer)) = self.sources.last_mut() {
            lexer.line = Line { path, number: number as u32 - 1 };
        }
        Ok(())
    }
}

fn path_name(path: &Path) -> Name {
    Name::from_bytes(path.as_os_str().as_encoded_bytes())
}

fn substitute(definition: &Macro, arguments: &[Vec<Token>]) -> Result<Vec<Token>, &'static str> {
    let parameters = definition.parameters.as_deref().unwrap_or_default();
    if arguments.len() != parameters.len() && !(parameters.is_empty() && arguments == [[]]) {
        return Err("wrong arg count");
    }
    let mut tokens = Vec::with_capacity(definition.body.len());
    for &token in &definition.body {
        match parameters.iter().position(|&parameter| token == Token::Identifier(parameter)) {
            Some(index) => tokens.extend_from_slice(&arguments[index]),
            None => tokens.push(token),
        }
        if tokens.len() > EXPANSION_LIMIT / 16 {
            return Err("too long an expansion");
        }
    }
    Ok(tokens)
}
