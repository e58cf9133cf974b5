use gust_base::{HashMap, Name};
use gust_object::{Blob, BlobFlags, Method, MethodKey, Need, Reloc, RelocKind, Section, Sym, SymKind};

use crate::{Reached, Supplier, Supply, reach};

#[derive(Default)]
struct Program {
    blobs: HashMap<Sym, Blob>,
    aliases: HashMap<Sym, Sym>,
}

fn sym(name: &str) -> Sym {
    Sym::data(Name::new(name))
}

fn key(name: &str) -> MethodKey {
    MethodKey { name: Name::new(name), signature: sym("func()") }
}

impl Program {
    fn define(&mut self, name: &str, targets: &[&str]) -> &mut Blob {
        let mut blob = Blob::new(Name::new(name), Section::ReadOnly, 1, Vec::new());
        blob.relocs = targets.iter().map(|to| Reloc::new(0, RelocKind::Address, sym(to), 0)).collect();
        self.blobs.entry(sym(name)).or_insert(blob)
    }

    fn define_type(&mut self, name: &str, parts: &[&str], methods: &[&str]) {
        self.define(name, parts).flags = BlobFlags::DESCRIPTOR;
        for method in methods {
            let [through_interface, direct] = ["ifn", "tfn"].map(|entry| format!("{name}.{method}.{entry}"));
            self.define(&through_interface, &[]);
            self.define(&direct, &[]);
            self.define(name, &[]).methods.push(Method {
                key: key(method),
                exported: method.starts_with(char::is_uppercase),
                through_interface: sym(&through_interface),
                direct: sym(&direct),
            });
        }
    }

    fn reach(self) -> Reached {
        reach(&&*Box::leak(Box::new(self)), &[sym("main")])
    }
}

impl Supplier for &'static Program {
    fn resolve(&self, sym: Sym) -> Sym {
        self.aliases.get(&sym).copied().unwrap_or(sym)
    }

    fn blob(&self, sym: Sym) -> Supply {
        self.blobs.get(&sym).map_or(Supply::Undefined, Supply::Blob)
    }
}

fn methods_kept(need: Need) -> Vec<&'static str> {
    let mut program = Program::default();
    program.define("main", &["Plain"]).needs = vec![need, Need::InInterface(sym("Outer"))];
    program.define_type("func()", &[], &[]);
    program.define_type("Plain", &[], &["A"]);
    program.define_type("Outer", &["Field"], &["A", "b"]);
    program.define_type("Field", &[], &["A", "C"]);
    let names = program.reach().blobs.into_iter().map(|(_, blob)| blob.name.as_str());
    let mut names: Vec<_> = names.filter(|name| name.ends_with("fn")).collect();
    names.sort_unstable();
    names
}

#[test]
fn a_method_needs_its_type_in_an_interface_and_a_use() {
    assert_eq!(methods_kept(Need::InterfaceCall(key("A"))), ["Field.A.ifn", "Outer.A.ifn"]);
    assert_eq!(methods_kept(Need::InterfaceCall(key("b"))), ["Outer.b.ifn"]);
    assert_eq!(methods_kept(Need::MethodNamed(Name::new("C"))), ["Field.C.ifn", "Field.C.tfn"]);
    let exported = ["Field.A.ifn", "Field.A.tfn", "Field.C.ifn", "Field.C.tfn", "Outer.A.ifn", "Outer.A.tfn"];
    assert_eq!(methods_kept(Need::AllMethods), exported);
}

#[test]
fn aliases_are_followed_and_undefined_symbols_name_their_referrer() {
    let mut program = Program::default();
    program.define("main", &["pulled", "absent"]).relocs.push(Reloc::weak(
        0,
        RelocKind::Address,
        sym("weak"),
    ));
    program.define("body", &[]);
    program
        .aliases
        .extend([("pulled", "pushed"), ("pushed", "body"), ("weak", "body")].map(|(a, b)| (sym(a), sym(b))));
    let reached = program.reach();
    assert_eq!(reached.aliases.len(), 3);
    assert!(reached.aliases.iter().all(|&(_, target)| target == sym("body")));
    let errors = reached.undefined_errors(|sym| match sym.kind() {
        SymKind::Named(name, _) => name.to_string(),
        other => format!("{other:?}"),
    });
    assert_eq!(errors.len(), 1);
    assert_eq!(errors[0].message, "main: relocation target absent not defined");
}

#[test]
fn a_wide_and_deep_graph_is_visited_once() {
    const SIZE: usize = 20_000;
    let name = |index: usize| if index == 0 { "main".to_owned() } else { format!("node{index}") };
    let mut program = Program::default();
    for index in 0..SIZE {
        program.define(&name(index), &[&name((index + 1) % SIZE), &name(index * 7 % SIZE)]);
    }
    assert_eq!(program.reach().blobs.len(), SIZE);
}
