//! Generates the matcher.
//!
//! Each order of each rule's operands becomes a row: a list of structural tests, parents first.
//! The first row's first test becomes a `match`, which later rows join when they test the same
//! node and can be moved up without overtaking a rule that might match the same value. Rows that
//! fail fall out of the `match` into the code for the rest, so no row is written twice and the
//! output is linear in the rules. An operand and its op are fetched once per scope.

use crate::ast::is_variable;
use crate::{Attribute, Build, Node, Ops, Pattern, Rule, Target, variants};
use std::collections::{BTreeMap, HashSet};

/// Generated code follows the rules' text, not Rust style.
pub(crate) const ALLOW: &str =
    "#[allow(unused, non_snake_case, unreachable_patterns, irrefutable_let_patterns, clippy::all)]";

/// Operand indices from the root.
type Path = Vec<usize>;

#[derive(Clone, PartialEq)]
enum Test {
    Op(Path, String),
    /// A comparison, such as `== 2`, on the operand count of a variadic node.
    Count(Path, String),
}

#[derive(Default)]
struct Row {
    rule: usize,
    /// The tests that enclosing code has not yet made.
    tests: Vec<Test>,
    /// Variables, each with the node and the attribute (if any) that it is read from.
    bindings: Vec<(String, Path, Option<Attribute>)>,
    /// Like `bindings`, but the text is an expression that must be equal.
    comparisons: Vec<(String, Path, Option<Attribute>)>,
}

impl Row {
    fn add_node(&mut self, node: &Node<Pattern>, path: &Path, ops: &Ops) {
        if !path.is_empty() {
            self.tests.push(Test::Op(path.clone(), node.op.clone()));
        }
        if ops[&node.op].arity.is_none() && !(node.open && node.operands.is_empty()) {
            let relation = if node.open { ">=" } else { "==" };
            self.tests.push(Test::Count(path.clone(), format!("{relation} {}", node.operands.len())));
        }
        if let Some(name) = &node.name {
            self.add_text(name, path, None);
        }
        node.written_attributes().for_each(|(kind, text)| self.add_text(text, path, Some(kind)));
        for (index, operand) in node.operands.iter().enumerate() {
            let path = [&path[..], &[index]].concat();
            match operand {
                Pattern::Any => {}
                Pattern::Variable(name, _) => self.add_text(name, &path, None),
                Pattern::Node(inner) => self.add_node(inner, &path, ops),
            }
        }
    }

    fn add_text(&mut self, text: &str, path: &Path, attribute: Option<Attribute>) {
        let binds = is_variable(text) && !self.bindings.iter().any(|binding| binding.0 == text);
        let list = if binds { &mut self.bindings } else { &mut self.comparisons };
        list.push((text.to_owned(), path.clone(), attribute));
    }

    fn op_at(&self, path: &Path) -> Option<&str> {
        self.tests.iter().find_map(|test| match test {
            Test::Op(at, op) if at == path => Some(op.as_str()),
            _ => None,
        })
    }

    /// Whether the node at `path` is sure to exist before any remaining test has been made.
    fn can_reach(&self, path: &Path) -> bool {
        self.tests.iter().all(|(Test::Op(at, _) | Test::Count(at, _))| at == path || !path.starts_with(at))
    }

    /// Whether trying `self` before `other` leaves the choice of rule unchanged.
    fn may_overtake(&self, other: &Row) -> bool {
        let conflicts =
            |test: &Test| matches!(test, Test::Op(at, op) if other.op_at(at).is_some_and(|o| o != op));
        self.rule == other.rule || self.tests.iter().any(conflicts)
    }
}

pub(crate) fn generate(rules: &[Rule], ops: &Ops, target: Target) -> String {
    let mut by_root: BTreeMap<&str, Vec<Row>> = BTreeMap::new();
    for (index, rule) in rules.iter().enumerate() {
        for variant in variants::of(rule, ops) {
            let mut row = Row { rule: index, ..Row::default() };
            row.add_node(&variant, &Path::new(), ops);
            by_root.entry(&rule.pattern.op).or_default().push(row);
        }
    }
    let Target { function, host, value, op: op_type } = target;
    let signature = format!("(cx: &mut {host}, v: {value}) -> Option<usize>");
    let mut out = Writer { rules, op_type, code: String::new(), depth: 0, temporaries: 0 };
    out.line(format!("/// The `file:line` and the text of each rule of [`{function}`].\n{ALLOW}"));
    out.line(format!("pub(crate) static {}_RULES: &[(&str, &str)] = &[", function.to_uppercase()));
    rules
        .iter()
        .for_each(|rule| out.line(format!("    ({:?}, {:?}),", rule.location.to_string(), rule.text)));
    out.line(format!(
        "];\n\n/// Applies the first rule that matches at `v`, and returns its index.\n{ALLOW}"
    ));
    out.open(format!("#[inline]\npub(crate) fn {function}{signature}"));
    out.open("match cx.op(v)");
    by_root.keys().for_each(|op| out.line(format!("{op_type}::{op} => {function}_{op}(cx, v),")));
    out.line("_ => None,");
    out.close();
    out.close();
    for (op, rows) in by_root {
        out.open(format!("\n{ALLOW}\nfn {function}_{op}{signature}"));
        out.rows(rows, Scope::new());
        out.line("None");
        out.close();
    }
    out.code
}

/// The locals that hold operands and their ops at some point of the generated code.
type Scope = HashSet<String>;

struct Writer<'a> {
    rules: &'a [Rule],
    op_type: &'a str,
    code: String,
    depth: usize,
    temporaries: usize,
}

impl Writer<'_> {
    fn rows(&mut self, mut rows: Vec<Row>, mut scope: Scope) {
        while let Some(first) = rows.first() {
            match first.tests.first().cloned() {
                None => self.leaf(&rows.remove(0), scope.clone()),
                Some(Test::Op(path, _)) => rows = self.match_op(&path, rows, &mut scope),
                Some(Test::Count(path, comparison)) => {
                    let node = self.node(&path, &mut scope);
                    self.open(format!("if cx.arg_count({node}) {comparison}"));
                    let test = Test::Count(path, comparison);
                    let sharing = rows.iter().take_while(|row| row.tests.first() == Some(&test)).count();
                    let mut inside: Vec<_> = rows.drain(..sharing).collect();
                    inside.iter_mut().for_each(|row| row.tests.retain(|other| *other != test));
                    self.rows(inside, scope.clone());
                    self.close();
                }
            }
        }
    }

    /// Writes one `match` on the op at `path`, and returns the rows that could not join it.
    fn match_op(&mut self, path: &Path, rows: Vec<Row>, scope: &mut Scope) -> Vec<Row> {
        let mut arms: BTreeMap<String, Vec<Row>> = BTreeMap::new();
        let mut later: Vec<Row> = Vec::new();
        for mut row in rows {
            match row.op_at(path).map(str::to_owned) {
                Some(op) if row.can_reach(path) && later.iter().all(|other| row.may_overtake(other)) => {
                    row.tests.retain(|test| !matches!(test, Test::Op(at, _) if at == path));
                    arms.entry(op).or_default().push(row);
                }
                _ => later.push(row),
            }
        }
        let node = self.node(path, scope);
        if scope.insert(format!("{node}_op")) {
            self.line(format!("let {node}_op = cx.peek({node});"));
        }
        self.open(format!("match {node}_op"));
        for (op, rows) in arms {
            self.open(format!("Some({}::{op}) =>", self.op_type));
            self.rows(rows, scope.clone());
            self.close();
        }
        self.line("_ => {}");
        self.close();
        later
    }

    /// The local that holds the node at `path`, declared here if need be.
    fn node(&mut self, path: &[usize], scope: &mut Scope) -> String {
        let Some((index, parent)) = path.split_last() else { return "v".into() };
        let parent = self.node(parent, scope);
        let name = format!("__{}_{index}", parent.trim_start_matches('_'));
        if scope.insert(name.clone()) {
            self.line(format!("let {name} = cx.arg({parent}, {index});"));
        }
        name
    }

    fn read(&mut self, path: &Path, attribute: Option<Attribute>, scope: &mut Scope) -> String {
        let node = self.node(path, scope);
        attribute.map(|kind| format!("cx.{}({node})", kind.accessor())).unwrap_or(node)
    }

    fn leaf(&mut self, row: &Row, mut scope: Scope) {
        let rule = &self.rules[row.rule];
        let depth = self.depth;
        self.line(format!("// {}: {}", rule.location, rule.text));
        self.open("");
        for (name, path, attribute) in &row.bindings {
            let read = self.read(path, *attribute, &mut scope);
            self.line(format!("let {name} = {read};"));
        }
        for (text, path, attribute) in &row.comparisons {
            let read = self.read(path, *attribute, &mut scope);
            self.open(format!("if {read} == ({text})"));
        }
        if let Some(guard) = &rule.guard {
            self.open(format!("if {guard}"));
        }
        self.open(format!("if cx.fire({})", row.rule));
        self.temporaries = 0;
        match &rule.result {
            Some(Build::Node(node)) => {
                let arguments = self.constructor(node);
                self.line(format!("cx.rewrite(v, {arguments});"));
            }
            Some(other) => {
                let value = self.build(other);
                self.line(format!("cx.replace(v, {value});"));
            }
            None => {}
        }
        if let Some(action) = &rule.action {
            self.line(format!("{{ {action} }};"));
        }
        self.line(format!("return Some({});", row.rule));
        while self.depth > depth {
            self.close();
        }
    }

    fn build(&mut self, build: &Build) -> String {
        match build {
            Build::Variable(name, _) => name.clone(),
            Build::Rust(text) => self.temporary(text),
            Build::Node(node) => {
                let arguments = self.constructor(node);
                let value = self.temporary(&format!("cx.make({arguments})"));
                if let Some(name) = &node.name {
                    self.line(format!("let {name} = {value};"));
                }
                value
            }
        }
    }

    /// Evaluates a node's parts into locals, since each may borrow the host, and lists them as arguments.
    fn constructor(&mut self, node: &Node<Build>) -> String {
        let operands: Vec<_> = node.operands.iter().map(|operand| self.build(operand)).collect();
        let [ty, int, sym] = Attribute::ALL.map(|kind| match (&node.attributes[kind as usize], kind) {
            (Some(text), _) => self.temporary(text),
            (None, Attribute::Type) => self.temporary("cx.ty(v)"),
            (None, _) => "Default::default()".into(),
        });
        format!("{}::{}, {ty}, {int}, {sym}, &[{}]", self.op_type, node.op, operands.join(", "))
    }

    fn temporary(&mut self, expression: &str) -> String {
        self.temporaries += 1;
        let name = format!("__t{}", self.temporaries);
        self.line(format!("let {name} = {expression};"));
        name
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.code.extend(std::iter::repeat_n("  ", self.depth).chain([text.as_ref(), "\n"]));
    }

    fn open(&mut self, header: impl AsRef<str>) {
        self.line(format!("{} {{", header.as_ref()));
        self.depth += 1;
    }

    fn close(&mut self) {
        self.depth -= 1;
        self.line("}");
    }
}
