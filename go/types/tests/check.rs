//! What the checker finds out about small packages, and what it refuses.

use gust_base::{FileId, Name};
use gust_syntax::{Extent, File, Node, Options};
use gust_types::{Body, Constant, Local, Meaning, ObjId, PackageSource, PkgId, TrustedFiles, TypeId};

fn parse(text: &str, extent: Extent) -> &'static File {
    let id = FileId::add(Name::new("p.go"), format!("package p; {text}").into());
    Box::leak(Box::new(gust_syntax::parse(id, &Options { extent, ..Options::default() }).unwrap()))
}

fn source(files: Vec<&'static File>) -> PackageSource {
    PackageSource {
        path: Name::new("p"),
        files,
        imports: Vec::new(),
        go_minor_version: 26,
        allows_missing_bodies: false,
    }
}

fn check(text: &str) -> (PkgId, Vec<String>) {
    let pkg = PkgId::create(source(vec![parse(text, Extent::Everything)]));
    pkg.check_declarations();
    (pkg, pkg.check_bodies().into_iter().map(|error| error.message).collect())
}

fn valid(text: &str) -> PkgId {
    let (pkg, errors) = check(text);
    assert_eq!(errors, [""; 0]);
    pkg
}

fn object(pkg: PkgId, name: &str) -> ObjId {
    pkg.lookup(Name::new(name)).unwrap()
}

fn local<'a>(body: &'a Body, name: &str) -> &'a Local {
    body.locals().iter().find(|local| local.name.as_str() == name).unwrap()
}

#[test]
fn identical_types_have_one_id() {
    let pkg = valid(
        "type A = []byte; type I interface{ b(); A() }; type G[T any] struct{ x T }
         var a A; var b []uint8; var c interface{ I }; var d interface{ A(); b() }
         var e G[any]; var f G[interface{}]; var g func(x int); var h func(y int)",
    );
    for [x, y] in [["a", "b"], ["c", "d"], ["e", "f"], ["g", "h"]] {
        assert_eq!(object(pkg, x).ty(), object(pkg, y).ty());
    }
}

#[test]
fn layout_follows_gos_compiler() {
    let pkg =
        valid("type T struct{ a byte; i any; n [3]int16; z struct{} }; type U struct{ n int32; z [0]int }");
    let (t, u) = (object(pkg, "T").ty(), object(pkg, "U").ty());
    assert_eq!((t.field_offsets(), t.size(), t.pointer_bytes()), (&[0, 8, 24, 30][..], 32, 24));
    assert_eq!((u.size(), u.align(), u.has_pointers()), (16, 8, false));
}

#[test]
fn method_sets_are_promoted_and_sorted() {
    let pkg = valid(
        "type A struct{}; func (A) z() {}; func (*A) P() {}; func (A) Both() {}
         type B struct{}; func (*B) Q() {}; func (B) Both() {}
         type T struct{ A; *B }",
    );
    let names = |ty: TypeId| ty.method_set().iter().map(|method| method.name.as_str()).collect::<Vec<_>>();
    assert_eq!(names(object(pkg, "T").ty()), ["Q", "z"]);
    assert_eq!(names(object(pkg, "T").ty().pointer_to()), ["P", "Q", "z"]);
}

#[test]
fn constants_are_exact() {
    let pkg = valid(
        r#"const ( a = 1 << 200 >> 198; b = 1.0 / 3 * 3; c = 1e1000 / 1e998; d = ^uint64(0); e = float32(0.1)
           f = "a" + "\x00" + string('é'); g = real((1 + 2i) * (3 - 1i)); h = -7 / 2; i = 0x1p-1074 / 2 * 2 )"#,
    );
    let value = |name| object(pkg, name).value().unwrap();
    assert_eq!(["a", "b", "g", "h"].map(|name| value(name).as_i64()), [4, 1, 5, -3].map(Some));
    assert_eq!(["c", "e", "i"].map(|name| value(name).as_f64()), [100.0, 0.1_f32.into(), 5e-324].map(Some));
    assert_eq!(value("d").as_u64(), Some(u64::MAX));
    assert_eq!(value("f"), Constant::String("a\0é".as_bytes()));
}

#[test]
fn untyped_operands_take_the_type_of_their_context() {
    let body = object(valid("func f(s uint) int8 { return 1<<s + 2.0 }"), "f").body().unwrap();
    let literals = body.nodes().ids().filter(|&node| matches!(body.file()[node], Node::Lit { .. }));
    let found: Vec<_> = literals.map(|node| (body.type_of(node), body.meaning(node))).collect();
    assert_eq!(found, [1, 2].map(|value| (TypeId::INT8, Meaning::Constant(Constant::Int(value)))));
}

#[test]
fn type_arguments_are_inferred() {
    let pkg = valid(
        "func Map[S ~[]E, E, R any](S, func(E) R) []R { return nil }
         func id[T any](x T) T { return x }; func two[T any](a, b T) T { return a }
         type L []string; var a = Map(L{}, id); var b = two(1, 2.5)",
    );
    assert_eq!(object(pkg, "a").ty(), TypeId::STRING.slice_of());
    assert_eq!(object(pkg, "b").ty(), TypeId::FLOAT64);
}

#[test]
fn captured_variables_are_told_from_copied_ones() {
    let pkg = valid(
        "func f(use func(func())) {
            before := 0; before++; after := 0; var array [2]int; _ = array[:]
            use(func() { use(func() { _, _ = after, before }) }); after++
            outside := 0; cased := 0
            switch { default: cased++; case func() bool { return cased > 0 }(): }
            for each := 0; each < 3; each++ { outside++; use(func() { _, _ = each, outside }) }
         }",
    );
    let body = object(pkg, "f").body().unwrap();
    let shared = ["before", "after", "each", "outside", "cased"]
        .map(|name| local(body, name).reassigned_after_capture);
    assert_eq!(shared, [false, true, false, true, true]);
    assert!(local(body, "array").address_taken && !local(body, "array").captured);
    let captures = body.functions()[1].captures.iter().map(|&id| body.local(id).name.as_str());
    assert_eq!(captures.collect::<Vec<_>>(), ["use", "after", "before"]);
}

#[test]
fn variables_are_initialized_after_what_they_need() {
    let pkg = valid(
        "var a, b = c, 1; var c = G[int]{}.m(); var d, e = two()
         type G[T any] struct{}; func (G[T]) m() int { return e }; func two() (int, int) { return b, b }",
    );
    let order = pkg.init_order().iter().map(|step| step.vars[0].name().as_str());
    assert_eq!(order.collect::<Vec<_>>(), ["b", "d", "c", "a"]);
}

/// Checks a package, and opens it again. `on_parse` learns the index of each file that is parsed.
fn reopened(texts: &'static [&str], on_parse: impl Fn(usize) + Send + Sync + 'static) -> PkgId {
    let checked = PkgId::create(source(texts.iter().map(|text| parse(text, Extent::Everything)).collect()));
    assert!(checked.check_declarations());
    let parse = Box::new(move |index| {
        on_parse(index);
        parse(texts[index], Extent::Declarations)
    });
    let files = TrustedFiles { count: texts.len(), parse, directory: checked.directory().into() };
    PkgId::open(Name::new("p"), source(Vec::new()), files)
}

#[test]
fn a_trusted_package_parses_only_the_files_that_bear_on_a_question() {
    let (sender, parsed) = std::sync::mpsc::channel();
    let texts = &[
        "func (T) A() {}; func init() {}",
        "import _ \"unsafe\"\n//go:linkname f other.g\nvar unrelated int",
        "func (*T) f() {}; func init() {}",
        "type T int; func f() {}",
    ];
    let pkg = reopened(texts, move |index| sender.send(index).unwrap());
    let ty = object(pkg, "T");
    assert_eq!(parsed.try_iter().collect::<Vec<_>>(), [3]);
    let describe = |method: &ObjId| (method.name().as_str(), method.has_pointer_receiver());
    assert_eq!(ty.methods().iter().map(describe).collect::<Vec<_>>(), [("A", false), ("f", true)]);
    assert_eq!(parsed.try_iter().collect::<Vec<_>>(), [0, 2]);
    assert_eq!((object(pkg, "f").linkname(), ty.methods()[1].linkname()), (Some(Name::new("other.g")), None));
    assert_eq!(pkg.position(ty), Some(5));
}

#[test]
fn a_trusted_type_has_the_methods_of_its_aliases() {
    let pkg = reopened(&["type T int", "type A = *T", "func (A) M() {}"], |_| {});
    let method = object(pkg, "T").method(Name::new("M")).unwrap();
    assert!(method.has_pointer_receiver() && method.receiver_base() == Some(object(pkg, "T")));
}

#[test]
fn a_trusted_package_is_resolved_by_whoever_asks() {
    const TEXT: &str =
        "func f[T any]() { type L struct{ t T }; _ = L{} }; const n = len(v) * 2; var v = [...]int{4: 1}
                        func g() any { type L [n]byte; return L{} }";
    let pkg = reopened(&[TEXT], |_| {});
    let ask = move || pkg.local_type(2).unwrap();
    let threads = [(); 4].map(|()| std::thread::spawn(ask));
    let ty = ask();
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [ty; 4]);
    assert_eq!((ty.ty().size(), ty.local_number(), ty.enclosing()), (10, Some(2), Some(object(pkg, "g"))));
    assert_eq!(pkg.local_type(1).unwrap().implicit_type_params(), 1);
}

#[test]
fn long_chains_need_no_deep_stack() {
    let pkg = valid(&format!(
        "const s = \"\"{}; func f(x int) int {{ if x == 0 {{}} {}; return x{} }}",
        " + \"ab\"".repeat(50_000),
        "else if x == 1 {} ".repeat(50_000),
        " + 1".repeat(50_000)
    ));
    assert_eq!(object(pkg, "s").value().unwrap().as_bytes().unwrap().len(), 100_000);
}

#[test]
fn each_mistake_gives_one_error() {
    let cases = [
        (
            "var x int = \"a\"",
            "cannot use \"a\" (untyped string constant) as int value in variable declaration",
        ),
        ("var x []byte = 1.5 > 2", "cannot use 1.5 > 2 (untyped bool constant false) as []byte value"),
        ("const c int8 = 128", "as int8 value in constant declaration (overflows)"),
        ("const c = 1 << 600", "constant shift overflow"),
        ("func f() { x := 1 }", "declared and not used: x"),
        ("import \"unsafe\"", "\"unsafe\" imported and not used"),
        ("func f(x int) { y := x; g(y) }", "undefined: g"),
        ("func f() int { for { break } }", "missing return"),
        ("type T struct{ a [1]T }", "invalid recursive type: T refers to itself"),
        ("type T[P any] struct{ t T[[]P] }", "invalid recursive type: T refers to itself"),
        ("func f[T any]() { f[*T]() }", "instantiation cycle"),
        ("var a = f(); func f() int { return a }", "initialization cycle for a"),
        ("func f[T ~int](T) {}; func g() { f(\"\") }", "string does not satisfy ~int"),
        ("type T int; func (*T) Error() string; var _ error = T(0)", "(method Error has pointer receiver)"),
        ("var m = map[any]int{1: 1, 1.0: 2, 1: 3}", "duplicate key 1 in map literal"),
        ("var x *[1 << 50]int", "too large"),
        ("func f()", "missing function body"),
    ];
    for (text, expected) in cases {
        let (_, errors) = check(text);
        assert!(errors.len() == 1 && errors[0].contains(expected), "{text}: {errors:?}");
    }
}
