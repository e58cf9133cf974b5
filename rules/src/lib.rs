//! The rewrite-rule language and its matcher generator, for use from a build script.
//!
//! A [`RuleSet`] reads `.rules` files, checks them against a table of [`OpDecl`]s and writes Rust:
//! a matcher over the caller's graph type, and builders of each left side for tests. The crate
//! knows neither Go nor tensors. `docs/rules.md` describes the language and the host interface.

mod ast;
mod builders;
mod check;
mod matcher;
mod parse;
mod source;
mod variants;

pub use ast::{Attribute, Build, Location, Node, Pattern, Rule};

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

/// What rules may say about one op.
#[derive(Clone, Debug)]
pub struct OpDecl {
    /// The op's name in rules, and its variant of the host's op enum.
    pub name: String,
    /// The number of operands; `None` for a variadic op.
    pub arity: Option<usize>,
    /// Whether the first two operands can be exchanged.
    pub commutative: bool,
    /// Whether it carries a `<type>`.
    pub has_type: bool,
    /// Whether it carries an `[integer]`.
    pub has_int: bool,
    /// Whether it carries a `{symbol}`.
    pub has_sym: bool,
}

impl OpDecl {
    /// An op with a type and no other attribute.
    pub fn new(name: &str, arity: Option<usize>) -> Self {
        let name = name.to_owned();
        Self { name, arity, commutative: false, has_type: true, has_int: false, has_sym: false }
    }
}

/// The Rust names that generated code uses. Each type must be in scope where the code is included.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The name of the function to generate.
    pub function: &'a str,
    /// The host's type, such as `Rewriter<'_>`.
    pub host: &'a str,
    /// The type of a node handle, which is `Copy + PartialEq`.
    pub value: &'a str,
    /// The op enum.
    pub op: &'a str,
}

/// A mistake in a rule file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where it is.
    pub location: Location,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.location, self.location.column, self.message)
    }
}

impl std::error::Error for Error {}

type Ops = HashMap<String, OpDecl>;

/// Checked rules, in order of priority.
pub struct RuleSet {
    ops: Ops,
    rules: Vec<Rule>,
}

impl RuleSet {
    /// An empty set over the given ops.
    pub fn new(ops: impl IntoIterator<Item = OpDecl>) -> Self {
        Self { ops: ops.into_iter().map(|op| (op.name.clone(), op)).collect(), rules: Vec::new() }
    }

    /// For build scripts: reads the files in order and has Cargo watch them.
    /// On a mistake, prints every error and ends the process.
    pub fn load(ops: impl IntoIterator<Item = OpDecl>, files: &[impl AsRef<Path>]) -> Self {
        let mut set = Self::new(ops);
        let mut problems = Vec::new();
        for file in files {
            let name = file.as_ref().display().to_string();
            println!("cargo::rerun-if-changed={name}");
            match std::fs::read_to_string(file).map(|text| set.add(&name, &text)) {
                Ok(Ok(())) => {}
                Ok(Err(errors)) => problems.extend(errors.iter().map(Error::to_string)),
                Err(error) => problems.push(format!("{name}: {error}")),
            }
        }
        if !problems.is_empty() {
            eprintln!("{}", problems.join("\n"));
            std::process::exit(1);
        }
        set
    }

    /// Parses and checks one file. Its sound rules are added even when others have mistakes.
    pub fn add(&mut self, file: &str, text: &str) -> Result<(), Vec<Error>> {
        let mut errors = Vec::new();
        for written in source::split(file, text) {
            // The members of a family tend to share a mistake, so the first one speaks for all.
            let added = written.expand().and_then(|members| {
                members.iter().try_for_each(|member| {
                    let mut rule = parse::rule(member)?;
                    check::rule(&mut rule, &self.ops)?;
                    check::reachable(&rule, &self.rules, &self.ops)?;
                    self.rules.push(rule);
                    Ok(())
                })
            });
            errors.extend(added.err());
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    /// The rules, with families expanded. Generated code refers to a rule by its index here.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// Rust source of `fn FUNCTION(cx: &mut HOST, v: VALUE) -> Option<usize>`, which applies the first
    /// rule that matches at `v`, and of `FUNCTION_RULES`, which describes each rule.
    pub fn matcher(&self, target: Target) -> String {
        matcher::generate(&self.rules, &self.ops, target)
    }

    /// Rust source of `fn FUNCTION(cx: &mut HOST, rule: usize) -> VALUE`, which builds a rule's left side.
    pub fn builders(&self, target: Target) -> String {
        builders::generate(&self.rules, target)
    }
}

/// For build scripts: writes generated code to `$OUT_DIR/name`.
///
/// # Panics
/// Outside a build script, or when the file cannot be written.
pub fn write_output(name: &str, code: &str) {
    let directory = PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR for build scripts"));
    std::fs::write(directory.join(name), code).expect("OUT_DIR is writable");
}
