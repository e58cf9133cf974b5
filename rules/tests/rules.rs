//! Compiles and runs a generated matcher, and checks what mistakes in rules are reported as.

use gust_rules::{OpDecl, RuleSet, Target};
use std::path::Path;
use std::process::Command;

fn calculator() -> RuleSet {
    let commutative = |name| OpDecl { commutative: true, ..OpDecl::new(name, Some(2)) };
    let with_int = |name, arity| OpDecl { has_int: true, ..OpDecl::new(name, Some(arity)) };
    let plain = [("Sub", Some(2)), ("Times", Some(2)), ("Neg", Some(1)), ("Sum", None)];
    let special = [commutative("Add"), commutative("Mul"), with_int("Const", 0), with_int("Shl", 1)];
    RuleSet::new(plain.map(|(name, arity)| OpDecl::new(name, arity)).into_iter().chain(special))
}

#[test]
fn generated_code_applies_every_rule() {
    let mut set = calculator();
    set.add("calculator.rules", include_str!("calculator/calculator.rules")).unwrap();
    let target = Target { function: "simplify", host: "Graph", value: "usize", op: "Op" };
    let code = set.matcher(target) + &set.builders(Target { function: "left_side", ..target });
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("calculator");
    std::fs::create_dir_all(&directory).unwrap();
    std::fs::write(directory.join("generated.rs"), code).unwrap();
    std::fs::write(directory.join("host.rs"), include_str!("calculator/host.rs")).unwrap();
    let mut rustc = Command::new("rustc");
    assert!(rustc.args(["--edition=2024", "host.rs"]).current_dir(&directory).status().unwrap().success());
    assert!(Command::new(directory.join("host")).status().unwrap().success());
}

#[test]
fn mistakes_are_reported_with_their_place() {
    let cases = [
        ("(Neg (Not x)) => x", "1:7: unknown op `Not`"),
        ("(Neg x) => (Add x)", "1:13: `Add` takes 2 operands, not 1"),
        ("(Neg [c] x) => x", "1:2: `Neg` carries no [integer]"),
        ("(Neg _)\r\n  => y", "2:6: `y` is not bound"),
        ("(Add x y) => x", "1:8: `y` is never used; write `_`"),
        ("(Shl [x] x) => x", "1:10: `x` stands for two kinds of thing"),
        ("(Neg v) => v", "1:6: the name `v` is reserved"),
        (
            "((Add|Sub) x y) => ((Add|Sub|Mul) x y)",
            "1:21: 3 alternatives here, but 2 in the rule's first family",
        ),
        ("(Neg x) && f(x => x", "1:11: no `=>` ends this Rust text"),
        ("(Neg x", "1:7: expected a lower-case variable, `(Op …)` or `)`"),
        (
            "(Add x (Const)) => x\n(Add (Const [1]) (Neg y)) => y",
            "2:1: this rule never fires: the rule at t.rules:1 matches first",
        ),
    ];
    for (text, expected) in cases {
        let errors = calculator().add("t.rules", text).unwrap_err();
        assert_eq!(errors[0].to_string(), format!("t.rules:{expected}"));
    }
}

#[test]
fn narrower_rules_do_not_shadow_wider_ones() {
    let text = "(Sub x x) => x\n(Sub x (Const [0])) => x\n(Sub x _) && odd(x) => x\n(Sub x _) => x";
    assert_eq!(calculator().add("t.rules", text), Ok(()));
}
