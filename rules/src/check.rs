//! Checks a rule against the op table and against the rules before it.

use crate::ast::{is_variable, mentions};
use crate::{Attribute, Build, Error, Location, Node, OpDecl, Ops, Pattern, Rule, variants};
use std::collections::HashMap;

type Checked<T = ()> = Result<T, Error>;

fn fail<T>(location: &Location, message: String) -> Checked<T> {
    Err(Error { location: location.clone(), message })
}

/// Checks ops and variables, and spells out each `...` that has a known length.
pub(crate) fn rule(rule: &mut Rule, ops: &Ops) -> Checked {
    let mut rest = Vec::new();
    pattern_ops(&mut rule.pattern, ops, &mut rest)?;
    if let Some(Build::Node(node)) = &mut rule.result {
        result_ops(node, ops, &rest)?;
    }
    variables(rule)
}

fn declaration<'a, T>(node: &Node<T>, ops: &'a Ops) -> Checked<&'a OpDecl> {
    let Some(decl) = ops.get(&node.op) else {
        return fail(&node.location, format!("unknown op `{}`", node.op));
    };
    for (kind, _) in node.written_attributes() {
        if ![decl.has_type, decl.has_int, decl.has_sym][kind as usize] {
            return fail(&node.location, format!("`{}` carries no {}", node.op, kind.description()));
        }
    }
    Ok(decl)
}

fn arity<T>(node: &Node<T>, decl: &OpDecl) -> Checked {
    match (decl.arity, node.operands.len()) {
        (Some(want), got) if want != got => {
            fail(&node.location, format!("`{}` takes {want} operands, not {got}", node.op))
        }
        _ => Ok(()),
    }
}

/// Collects in `rest` the variables that each `...` of a fixed-arity op stands for.
fn pattern_ops(node: &mut Node<Pattern>, ops: &Ops, rest: &mut Vec<Vec<String>>) -> Checked {
    let decl = declaration(node, ops)?;
    if let (true, Some(arity)) = (node.open, decl.arity) {
        let names: Vec<_> =
            (node.operands.len()..arity).map(|i| format!("_rest{}_{i}", rest.len())).collect();
        node.operands.extend(names.iter().map(|name| Pattern::Variable(name.clone(), node.location.clone())));
        node.open = false;
        rest.push(names);
    }
    arity(node, decl)?;
    node.operands.iter_mut().try_for_each(|operand| match operand {
        Pattern::Node(inner) => pattern_ops(inner, ops, rest),
        _ => Ok(()),
    })
}

fn result_ops(node: &mut Node<Build>, ops: &Ops, rest: &[Vec<String>]) -> Checked {
    let decl = declaration(node, ops)?;
    if std::mem::take(&mut node.open) {
        let [names] = rest else {
            return fail(
                &node.location,
                "`...` needs exactly one `...` of a fixed-arity op on the left".into(),
            );
        };
        node.operands.extend(names.iter().map(|name| Build::Variable(name.clone(), node.location.clone())));
    }
    arity(node, decl)?;
    node.operands.iter_mut().try_for_each(|operand| match operand {
        Build::Node(inner) => result_ops(inner, ops, rest),
        _ => Ok(()),
    })
}

fn variables(rule: &Rule) -> Checked {
    let occurrences = rule.pattern.variables();
    let mut scope =
        Scope { bound: HashMap::from([("v", None)]), guard: rule.guard.as_deref(), uses: Vec::new() };
    for &(name, kind, location) in &occurrences {
        if matches!(name, "v" | "cx") || name.starts_with("__") {
            return fail(location, format!("the name `{name}` is reserved"));
        }
        if scope.bound.insert(name, kind).is_some_and(|earlier| earlier != kind) {
            return fail(location, format!("`{name}` stands for two kinds of thing"));
        }
    }
    scope.uses.extend(rule.guard.iter().chain(&rule.action).map(String::as_str));
    let compared = rule.pattern.nodes().into_iter().flat_map(Node::written_attributes);
    scope.uses.extend(compared.map(|(_, text)| text).filter(|text| !is_variable(text)));
    if let Some(result) = &rule.result {
        scope.visit(result)?;
    }
    for &(name, _, location) in &occurrences {
        let repeated = occurrences.iter().filter(|other| other.0 == name).count() > 1;
        if !repeated && !name.starts_with('_') && !scope.uses.iter().any(|text| mentions(text, name)) {
            return fail(location, format!("`{name}` is never used; write `_`"));
        }
    }
    Ok(())
}

struct Scope<'a> {
    bound: HashMap<&'a str, Option<Attribute>>,
    guard: Option<&'a str>,
    /// Every piece of text that can refer to a variable.
    uses: Vec<&'a str>,
}

impl<'a> Scope<'a> {
    fn visit(&mut self, build: &'a Build) -> Checked {
        match build {
            Build::Variable(name, location) => {
                if self.bound.get(name.as_str()).is_some_and(Option::is_some) {
                    return fail(location, format!("`{name}` is an attribute, not a value"));
                }
                self.refer(name, location)?;
            }
            Build::Rust(text) => self.uses.push(text),
            Build::Node(node) => {
                node.written_attributes().try_for_each(|(_, text)| self.refer(text, &node.location))?;
                node.operands.iter().try_for_each(|operand| self.visit(operand))?;
                self.bound.extend(node.name.as_deref().map(|name| (name, None)));
            }
        }
        Ok(())
    }

    fn refer(&mut self, text: &'a str, location: &Location) -> Checked {
        // Which names a guard's `let` binds is for rustc to say.
        let from_guard = self.guard.is_some_and(|guard| mentions(guard, "let") && mentions(guard, text));
        if text == "_" || is_variable(text) && !self.bound.contains_key(text) && !from_guard {
            return fail(location, format!("`{text}` is not bound"));
        }
        self.uses.push(text);
        Ok(())
    }
}

/// Fails when an earlier rule without a guard matches everything that `rule` does.
pub(crate) fn reachable(rule: &Rule, earlier: &[Rule], ops: &Ops) -> Checked {
    let candidates =
        earlier.iter().filter(|other| other.guard.is_none() && other.pattern.op == rule.pattern.op);
    for other in candidates {
        if variants::of(other, ops).iter().any(|general| covers(general, &rule.pattern, &mut HashMap::new()))
        {
            let message = format!("this rule never fires: the rule at {} matches first", other.location);
            return fail(&rule.location, message);
        }
    }
    Ok(())
}

/// For each variable of the general pattern, the text that it met in the specific one.
type Bindings<'a> = HashMap<&'a str, Option<&'a str>>;

/// A repeated variable is only sure to match when it meets the same text each time.
fn bind<'a>(bindings: &mut Bindings<'a>, name: &'a str, met: Option<&'a str>) -> bool {
    bindings.insert(name, met).is_none_or(|before| before.is_some() && before == met)
}

fn covers<'a>(general: &'a Node<Pattern>, specific: &'a Node<Pattern>, bindings: &mut Bindings<'a>) -> bool {
    let (wanted, present) = (general.operands.len(), specific.operands.len());
    general.op == specific.op
        && (if general.open { wanted <= present } else { wanted == present && !specific.open })
        && general.name.as_ref().is_none_or(|name| bind(bindings, name, specific.name.as_deref()))
        && general.written_attributes().all(|(kind, text)| {
            let met = specific.attributes[kind as usize].as_deref();
            if is_variable(text) { bind(bindings, text, met) } else { met == Some(text) }
        })
        && general.operands.iter().zip(&specific.operands).all(|pair| match pair {
            (Pattern::Any, _) => true,
            (Pattern::Variable(name, _), Pattern::Any) => bind(bindings, name, None),
            (Pattern::Variable(name, _), Pattern::Variable(met, _)) => bind(bindings, name, Some(met)),
            (Pattern::Variable(name, _), Pattern::Node(met)) => bind(bindings, name, met.name.as_deref()),
            (Pattern::Node(general), Pattern::Node(specific)) => covers(general, specific, bindings),
            (Pattern::Node(_), _) => false,
        })
}
