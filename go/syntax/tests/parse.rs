//! Trees, positions and errors, and Go's own files of syntax errors.

use std::path::PathBuf;

use gust_base::{FileId, Name};
use gust_syntax::{Extent, File, MAX_NESTING, Node, Options, parse, parse_function, parse_with_errors};

fn file_of(text: impl Into<Vec<u8>>) -> FileId {
    FileId::add(Name::new("x.go"), text.into())
}

fn tree(text: &str) -> File {
    parse(file_of(text), &Options::default()).unwrap()
}

fn errors(text: impl Into<Vec<u8>>) -> Vec<String> {
    parse_with_errors(file_of(text), &Options::default()).1.iter().map(ToString::to_string).collect()
}

fn goroot() -> PathBuf {
    let output =
        std::process::Command::new("go").args(["env", "GOROOT"]).output().expect("go is on the path");
    String::from_utf8(output.stdout).unwrap().trim().into()
}

#[test]
fn brackets_after_a_type_name_are_told_apart() {
    for (text, is_generic) in [
        ("[P *C]E", false),
        ("[P *C,]E", true),
        ("[P *[]C]E", true),
        ("[P *C | ~D]E", true),
        ("[P]E", false),
        ("[P []C]E", true),
    ] {
        let file = tree(&format!("package p; type T{text}"));
        let Node::TypeDecl { type_params, .. } = file[file.decls[0].node] else { panic!("{text}") };
        assert_eq!(!type_params.is_empty(), is_generic, "{text}");
    }
}

#[test]
fn a_repeated_constant_owns_its_nodes() {
    let file = tree("package p; const (a T = f(1 << iota, x); b)");
    let second = file.decls[1];
    let Node::Const { values, iota: 1, inherited: true, .. } = file[second.node] else { panic!() };
    assert_eq!(file.list_text(values, ", ").to_string(), "f(1 << iota, x)");
    file.walk(second.node, |id| {
        assert!(second.nodes.contains(id));
        true
    });
}

#[test]
fn a_skipped_body_parses_later_to_the_same_nodes() {
    let id = file_of(
        "package p\n//go:noinline\nfunc f(a, b int) { _ = \"}\" + `}`; _ = '}' /* } */ // }\n}\nvar x int\n",
    );
    let outline = parse(id, &Options { extent: Extent::Declarations, ..Options::default() }).unwrap();
    let (late, whole) =
        (parse_function(&outline, outline.decls[0].node).unwrap(), parse(id, &Options::default()).unwrap());
    assert_eq!(outline.decls.len(), 2);
    assert!(
        whole.decls[0].nodes.ids().all(|id| late[id] == whole[id] && late.offset(id) == whole.offset(id))
    );
}

#[test]
fn a_jump_over_a_declaration_is_a_syntax_error() {
    let errors = errors("package p; func f() { goto l; x := 1; _ = x; l: }");
    assert!(errors.len() == 1 && errors[0].contains("goto l jumps over declaration of x"), "{errors:?}");
}

#[test]
fn files_as_editors_save_them() {
    assert_eq!(
        errors("\u{feff}//go:build go1.21\r\n\r\npackage p\r\n//go:noinline\r\nfunc f() {} // é\r\n"),
        [""; 0]
    );
    assert_eq!(
        errors(b"package p\n// \xff\nvar s = \"\0\"\n\xef\xbb\xbf"),
        [
            "x.go:2:4: invalid UTF-8 encoding",
            "x.go:3:10: invalid NUL character",
            "x.go:4:1: invalid BOM in the middle of the file"
        ]
    );
    assert_eq!(
        errors("package p\n//line y.go:7\nvar x = 08 /*line :9:5*/+)"),
        [
            "y.go:7: invalid digit '8' in octal literal",
            "y.go:9:6: syntax error: unexpected ), expected expression"
        ]
    );
}

#[test]
fn chains_have_no_limit_and_nesting_has_one() {
    let test = || {
        tree(&format!(
            "package p; var x = a{}; func f() {{ if a {{}}{} }}",
            "+a".repeat(100_000),
            " else if a {}".repeat(100_000)
        ));
        for (start, opening) in [
            ("var x = ", "("),
            ("var x = ", "!"),
            ("var x = a", ".b"),
            ("type T ", "[]"),
            ("func f() ", "{"),
            ("var x = T", "{"),
        ] {
            let found = errors(format!("package p; {start}{}", opening.repeat(10 * MAX_NESTING as usize)));
            assert!(
                matches!(&found[..], [only] if only.contains("nested too deeply")),
                "{opening}: {found:?}"
            );
        }
    };
    std::thread::Builder::new().stack_size(256 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn every_truncation_and_deletion_of_a_real_file_ends_without_a_panic() {
    let text = std::fs::read(goroot().join("src/cmd/compile/internal/syntax/testdata/tparams.go")).unwrap();
    let statements = std::fs::read(goroot().join("src/internal/singleflight/singleflight.go")).unwrap();
    let mut rejected = 0;
    for text in [text, statements] {
        for cut in 0..text.len() {
            rejected += usize::from(!errors(&text[..cut]).is_empty());
            errors([&text[..cut], &text[cut + 1..]].concat());
        }
    }
    assert!(rejected > 1000);
}

#[test]
fn errors_are_on_the_lines_that_gos_tests_mark() {
    let mut wrong = Vec::new();
    for entry in goroot().join("test/syntax").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let marked: Vec<_> = (1..)
            .zip(text.lines())
            .filter(|(_, line)| line.contains("// ERROR"))
            .map(|(number, _)| number)
            .collect();
        let mut found: Vec<_> = parse_with_errors(file_of(text), &Options::default())
            .1
            .iter()
            .map(|error| error.position.unwrap().line)
            .collect();
        found.dedup();
        // Some of the files have only type errors.
        if !found.is_empty() && found != marked {
            wrong.push((path, found, marked));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}
