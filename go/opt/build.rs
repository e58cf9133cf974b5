//! Compiles the rule files into a matcher, and into builders of their left sides for the tests.

use gust_rules::{OpDecl, RuleSet, Target, write_output};
use gust_ssa::{Op, OpFlags};

const FILES: [&str; 9] = [
    "arithmetic",
    "division",
    "bits",
    "comparisons",
    "floats",
    "addresses",
    "control",
    "routines",
    "decompose",
];

fn main() {
    let ops = Op::ALL.iter().map(|op| OpDecl {
        commutative: op.is(OpFlags::COMMUTATIVE),
        has_int: op.is(OpFlags::INT),
        has_sym: op.is(OpFlags::SYM),
        ..OpDecl::new(op.info().name, op.info().arity.map(usize::from))
    });
    let rules = RuleSet::load(ops, &FILES.map(|name| format!("rules/{name}.rules")));
    let target = Target { function: "apply", host: "Rewriter<'_>", value: "Value", op: "Op" };
    write_output("rules.rs", &rules.matcher(target));
    write_output(
        "left_sides.rs",
        &rules.builders(Target { function: "left_side", host: "Sampler", ..target }),
    );
}
