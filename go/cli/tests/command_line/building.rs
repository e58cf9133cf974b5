//! `build`, `install` and `run`.

use crate::project::Project;

const PROGRAMS: &str = r#"
-- cmd/hello/v2/main.go --
package main
import "os"
var greeting = "hello"
func main() {
	println(greeting, len(os.Args), os.Args[len(os.Args)-1] == "-x y")
	if len(os.Args) > 2 { os.Exit(3) }
}
-- cmd/other/main.go --
package main
func main() {}
-- lib/lib.go --
package lib"#;

#[test]
fn executables_go_where_go_puts_them() {
    let project = Project::new(PROGRAMS);
    project.expect("gust build ./... && ls", "cmd\ngo.mod\nlib\n", 0);
    project.expect("gust build ./cmd/hello/v2 && ./hello", "hello 1 false\n", 0);
    project.expect("gust build -C cmd --o=../bin/ ./... && ls bin", "hello\nother\n", 0);
    project.expect("GOBIN=$PWD/installed gust install ./... && ls installed", "hello\nother\n", 0);
    project.expect(
        "gust build -o a/b -ldflags \"-s -X 'main.greeting=a b'\" m/cmd/hello/v2 && a/b",
        "a b 1 false\n",
        0,
    );
    project.expect("gust run ./cmd/hello/v2 1 '-x y'", "hello 3 true\nexit status 3\n", 1);
    project.expect("gust build -debug-trace t.json ./lib", "", 0);
    let trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(project.0.path().join("t.json")).unwrap()).unwrap();
    assert!(trace.as_array().unwrap().iter().any(|event| event["name"] == "load"));
}

#[test]
fn only_build_products_are_replaced() {
    let project = Project::new(PROGRAMS);
    project.write("other", "notes");
    project.expect_failure("gust build ./cmd/other", "already exists and is not an object file", 1);
    project.expect_failure(
        "gust build -o lib/lib.go ./cmd/other",
        "already exists and is not an object file",
        1,
    );
    project.expect_failure("mkfifo pipe && gust build -o pipe ./cmd/other", "already exists", 1);
    project.expect("test -p pipe && cat other lib/lib.go", "notespackage lib\n", 0);
}

#[test]
fn mistakes_get_a_message_a_status_and_no_output_file() {
    let project = Project::new("\n-- main.go --\npackage main\nfunc main() { x := 1 +; }");
    project.expect(
        "gust build -o out",
        "# m\n./main.go:2:23: syntax error: unexpected semicolon, expected expression\n",
        1,
    );
    project.write("main.go", "package main\nfunc main() { f() }\n");
    project.expect("gust run .", "# m\n./main.go:2:15: undefined: f\n", 1);
    project.write("main.go", &format!("package main\nfunc main() {{\n{}}}\n", "f()\n".repeat(30)));
    project.expect("gust build -o out 2>&1 | tail -n 1", "./main.go:12:1: too many errors\n", 0);
    project.expect("gust build -o out -gcflags=-e 2>&1 | wc -l", "31\n", 0);
    project.write("main.go", "package main\n");
    project.expect_failure("gust build -o out", "function main is undeclared in the main package", 1);
    project.write("main.go", "package main\nimport _ \"absent\"\nfunc main() {}\n");
    for (line, part, status) in [
        ("gust build -o out", "main.go:2:8: package absent is not in std", 1),
        ("gust build -o out -bogus", "flag provided but not defined: -bogus", 2),
        ("gust build -o", "flag needs an argument: -o", 2),
        ("gust build -o out -msan", "-msan is not supported", 2),
        ("GOFLAGS=-toolexec=x gust build -o out", "-toolexec is not supported", 2),
        ("gust build -o out -gcflags=all=-spectre=all", "not supported by Gust: -spectre", 2),
        ("gust build -o out -buildmode=plugin", "-buildmode=plugin is not supported", 2),
        ("GOARCH=arm64 gust build -o out", "unsupported GOOS/GOARCH pair linux/arm64", 1),
        ("GOROOT=/absent gust build -o out", "cannot find GOROOT directory", 1),
        ("GOEXPERIMENT=simd gust build -o out", "GOEXPERIMENT=simd is not supported", 1),
        ("gust run absent.go", "stat absent.go: no such file or directory", 1),
        ("gust bulid", "unknown command", 2),
    ] {
        project.expect_failure(line, part, status);
    }
    assert!(!project.has("out"));
}

#[test]
fn it_works_through_a_link_named_go() {
    let project = Project::new(PROGRAMS);
    let linked = "mkdir -p link && ln -sf \"$(command -v gust)\" link/go && PATH=$PWD/link:$PATH";
    project.expect(
        &format!("{linked} && go version | cut -c 1-17 && go list ./lib && go run ./cmd/other"),
        "go version go1.26\nm/lib\n",
        0,
    );
}

#[test]
fn a_dry_run_writes_nothing() {
    let project = Project::new(PROGRAMS);
    project.expect(
        "gust build -n -o bin/ ./cmd/other && ls",
        "link -o bin/other m/cmd/other\ncmd\ngo.mod\nlib\n",
        0,
    );
}

#[test]
fn only_packages_that_changed_are_listed() {
    let project = Project::new(PROGRAMS);
    // The cache has one entry for the copies of a package in all folders, and other tests write to it.
    project.write("go.mod", "module own\ngo 1.26\n");
    let line = "gust build ./... && date '+const Now = %s%N' >> lib/lib.go && gust build -v ./...";
    project.expect(line, "own/lib\n", 0);
}

#[test]
fn an_output_that_is_up_to_date_looks_so_to_make() {
    let project = Project::new(PROGRAMS);
    project.expect(
        "gust build ./cmd/other && touch -r other before && gust build ./cmd/other && find other -newer before",
        "other\n",
        0,
    );
}

#[test]
fn a_library_is_written_as_an_archive_of_its_source() {
    Project::new(PROGRAMS).expect("gust build -o lib.a ./lib && ar p lib.a lib.go", "package lib\n", 0);
}

#[test]
fn a_wildcard_stays_within_one_module_of_a_workspace() {
    let project = Project::new(
        "\n-- go.work --\ngo 1.26\nuse .\nuse ./inner\n-- m.go --\npackage m\n\
         -- inner/go.mod --\nmodule inner\ngo 1.26\n-- inner/x.go --\npackage inner\n\
         -- stray/go.mod --\nmodule stray\n-- stray/x.go --\npackage stray",
    );
    project.expect("gust test ./...", "?   \tm\t[no test files]\n", 0);
    project.expect("gust test work", "?   \tinner\t[no test files]\n?   \tm\t[no test files]\n", 0);
    project.expect_failure("gust build ./stray", "workspace using:\n\tgo work use stray\n", 1);
}

#[test]
fn a_file_without_a_package_clause_gets_gos_message() {
    let project = Project::new(PROGRAMS);
    for (text, place, found) in
        [("", "1:1", "'EOF'"), ("\n  pakage x", "2:3", "pakage"), ("func f()", "1:1", "'func'")]
    {
        project.write("lib/new.go", text);
        project.expect(
            "gust build ./lib",
            &format!("lib/new.go:{place}: expected 'package', found {found}\n"),
            1,
        );
    }
}
