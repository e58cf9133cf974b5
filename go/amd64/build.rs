//! Compiles the selection rules. Their left sides name SSA operations, their right sides machine ones.

#[allow(dead_code)]
#[path = "src/ops.rs"]
mod ops;

use gust_rules::{OpDecl, RuleSet, Target, write_output};
use gust_ssa::OpFlags;

fn declarations() -> impl Iterator<Item = OpDecl> {
    let generic = gust_ssa::Op::ALL.iter().map(|op| OpDecl {
        commutative: op.is(OpFlags::COMMUTATIVE),
        has_int: op.is(OpFlags::INT),
        has_sym: op.is(OpFlags::SYM),
        ..OpDecl::new(op.info().name, op.info().arity.map(usize::from))
    });
    let machine = ops::Op::ALL.iter().map(|op| OpDecl {
        has_int: true,
        has_sym: true,
        ..OpDecl::new(op.info().name, Some(op.info().operands.len()))
    });
    generic.chain(machine)
}

fn main() {
    let number = |(index, op): (usize, OpDecl)| format!("pub const {}: u16 = {index};\n", op.name);
    write_output("nodes.rs", &declarations().enumerate().map(number).collect::<String>());
    let matchers: [(&str, &[&str]); 3] = [
        (
            "instruction",
            &["rules/memory.rules", "rules/integers.rules", "rules/floats.rules", "rules/control.rules"],
        ),
        ("condition", &["rules/conditions.rules"]),
        ("address", &["rules/addresses.rules"]),
    ];
    for (function, files) in matchers {
        let target = Target { function, host: "Selector<'_>", value: "Value", op: "node" };
        write_output(&format!("{function}.rs"), &RuleSet::load(declarations(), files).matcher(target));
    }
}
