//! Generates code that builds each rule's left side, so that tests can try every rule mechanically.

use crate::matcher::ALLOW;
use crate::{Node, Pattern, Rule, Target};
use std::collections::HashSet;

pub(crate) fn generate(rules: &[Rule], target: Target) -> String {
    let Target { function, host, value, op } = target;
    let mut code = format!("/// Builds the left side of a rule.\n{ALLOW}\n");
    code +=
        &format!("pub(crate) fn {function}(cx: &mut {host}, rule: usize) -> {value} {{\n  match rule {{\n");
    for (index, rule) in rules.iter().enumerate() {
        let mut builder =
            Builder { root: &rule.pattern, op_type: op, lines: Vec::new(), bound: HashSet::new() };
        for (name, attribute, _) in rule.pattern.variables() {
            if let Some(kind) = attribute
                && builder.bound.insert(name)
            {
                builder.lines.push(format!("let {name} = cx.any_{}({name:?});", kind.accessor()));
            }
        }
        let root = builder.node(&rule.pattern);
        code += &format!("    {index} => {{ {} {root} }}\n", builder.lines.join(" "));
    }
    code + "    _ => panic!(\"there is no rule {rule}\"),\n  }\n}\n"
}

struct Builder<'a> {
    root: &'a Node<Pattern>,
    op_type: &'a str,
    lines: Vec<String>,
    bound: HashSet<&'a str>,
}

impl<'a> Builder<'a> {
    fn node(&mut self, node: &'a Node<Pattern>) -> String {
        if let Some(name) = &node.name
            && !self.bound.insert(name)
        {
            return name.clone();
        }
        let operands: Vec<_> = node.operands.iter().map(|operand| self.operand(operand)).collect();
        let attributes = node.attributes.each_ref().map(|text| match text {
            Some(text) => format!("Some({})", self.declare(None, text)),
            None => "None".into(),
        });
        let (attributes, operands) = (attributes.join(", "), operands.join(", "));
        let call = format!("cx.node({}::{}, {attributes}, &[{operands}])", self.op_type, node.op);
        self.declare(node.name.as_deref(), &call)
    }

    fn operand(&mut self, pattern: &'a Pattern) -> String {
        match pattern {
            Pattern::Any => self.declare(None, "cx.any_value(\"_\")"),
            Pattern::Node(node) => self.node(node),
            Pattern::Variable(name, _) => {
                match self.root.nodes().into_iter().find(|node| node.name.as_ref() == Some(name)) {
                    Some(named) => self.node(named),
                    None if self.bound.insert(name) => {
                        self.declare(Some(name), &format!("cx.any_value({name:?})"))
                    }
                    None => name.clone(),
                }
            }
        }
    }

    fn declare(&mut self, name: Option<&str>, expression: &str) -> String {
        let name = name.map_or_else(|| format!("__t{}", self.lines.len()), str::to_owned);
        self.lines.push(format!("let {name} = {expression};"));
        name
    }
}
