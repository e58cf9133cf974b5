//! Compiles the rule files into a matcher, and into builders of their left sides for the tests.

use gust_rules::{OpDecl, RuleSet, Target, write_output};

macro_rules! kinds {
    (plain { $($plain:ident / $count:literal = $op:path[$function:path],)* } other { $($other:ident / $arity:literal = $pattern:pat,)* }) => {
        fn declarations() -> Vec<OpDecl> {
            let plain = [$(OpDecl::new(stringify!($plain), Some($count)),)*];
            let other = [$(OpDecl { has_sym: true, ..OpDecl::new(stringify!($other), Some($arity)) },)*];
            let refine = |op: OpDecl| OpDecl {
                commutative: ["Add", "Mul", "Max", "Min"].contains(&&*op.name),
                has_int: op.name == "Const",
                has_type: false,
                ..op
            };
            plain.into_iter().chain(other).map(refine).collect()
        }
    };
}

include!("src/kinds.rs");

fn main() {
    let files =
        ["activations", "arithmetic", "layers", "movement"].map(|topic| format!("rules/{topic}.rules"));
    let rules = RuleSet::load(declarations(), &files);
    let target = Target { function: "apply", host: "Rewriter<'_>", value: "Value", op: "Kind" };
    write_output("apply.rs", &rules.matcher(target));
    write_output(
        "left_sides.rs",
        &rules.builders(Target { function: "left_side", host: "Sampler<'_>", ..target }),
    );
}
