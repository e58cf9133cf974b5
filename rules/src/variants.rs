//! The orders in which a pattern's commutative operands have to be tried.

use crate::ast::{is_variable, mentions};
use crate::{Node, Ops, Pattern, Rule};

/// The rule's pattern as written, then each reordering that can match something more.
pub(crate) fn of(rule: &Rule, ops: &Ops) -> Vec<Node<Pattern>> {
    reorder(&rule.pattern, rule, ops)
}

fn reorder(node: &Node<Pattern>, rule: &Rule, ops: &Ops) -> Vec<Node<Pattern>> {
    let mut variants = vec![node.clone()];
    for (index, operand) in node.operands.iter().enumerate() {
        let Pattern::Node(inner) = operand else { continue };
        let choices = reorder(inner, rule, ops);
        let with = |(variant, choice): (&Node<Pattern>, &Node<Pattern>)| {
            let mut variant = variant.clone();
            variant.operands[index] = Pattern::Node(choice.clone());
            variant
        };
        variants = variants.iter().flat_map(|v| choices.iter().map(move |c| (v, c))).map(with).collect();
    }
    if ops[&node.op].commutative
        && let [first, second, ..] = &node.operands[..]
        && order_matters(first, second, rule)
    {
        let mut swapped = variants.clone();
        swapped.iter_mut().for_each(|variant| variant.operands.swap(0, 1));
        variants.extend(swapped);
    }
    variants
}

fn order_matters(first: &Pattern, second: &Pattern, rule: &Rule) -> bool {
    match (first, second) {
        (Pattern::Variable(a, _), Pattern::Variable(b, _)) if a == b => false,
        (Pattern::Node(a), Pattern::Node(b)) if a.op == b.op && a.operands.len() == b.operands.len() => {
            !(accepts_any_of_its_op(a, rule) && accepts_any_of_its_op(b, rule))
        }
        _ => !(accepts_anything(first, rule) && accepts_anything(second, rule)),
    }
}

fn accepts_anything(pattern: &Pattern, rule: &Rule) -> bool {
    match pattern {
        Pattern::Any => true,
        Pattern::Variable(name, _) => is_unconstrained(name, rule),
        Pattern::Node(_) => false,
    }
}

fn accepts_any_of_its_op(node: &Node<Pattern>, rule: &Rule) -> bool {
    !node.open
        && node.name.as_ref().is_none_or(|name| is_unconstrained(name, rule))
        && node.written_attributes().all(|(_, text)| is_variable(text) && is_unconstrained(text, rule))
        && node.operands.iter().all(|operand| accepts_anything(operand, rule))
}

/// Whether the rule matches no matter what the variable is bound to.
fn is_unconstrained(name: &str, rule: &Rule) -> bool {
    let compared = rule.pattern.nodes().into_iter().flat_map(Node::written_attributes).map(|(_, text)| text);
    let mut conditions = compared.filter(|text| !is_variable(text)).chain(rule.guard.as_deref());
    rule.pattern.variables().iter().filter(|occurrence| occurrence.0 == name).count() == 1
        && !conditions.any(|text| mentions(text, name))
}
