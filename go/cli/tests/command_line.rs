//! The commands as users type them, on small projects.

use std::path::Path;
use std::process::Command;

/// A directory of files, in which `gust` runs.
struct Project(tempfile::TempDir);

/// What a command printed on both streams, with its times replaced by `T`, and its exit status.
type Outcome = (String, i32);

impl Project {
    /// Writes a module `m` with the files of `archive`, each of which follows a line `-- path --`.
    fn new(archive: &str) -> Self {
        let project = Self(tempfile::Builder::new().prefix("a projéct ").tempdir().unwrap());
        project.write("go.mod", "module m\ngo 1.26\n");
        for file in archive.split("\n-- ").skip(1) {
            let (path, text) = file.split_once(" --\n").unwrap();
            project.write(path, &format!("{text}\n"));
        }
        project
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    fn has(&self, path: &str) -> bool {
        self.0.path().join(path).exists()
    }

    /// Runs a line of shell, in which `gust` is the command under test.
    fn run(&self, line: &str) -> Outcome {
        let gust = Path::new(env!("CARGO_BIN_EXE_gust"));
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec 2>&1; {line}")]).current_dir(self.0.path());
        shell.env("PATH", format!("{}:{}", gust.parent().unwrap().display(), std::env::var("PATH").unwrap()));
        shell.env("GUSTCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        let output = shell
            .env("GOFLAGS", "-buildvcs=false")
            .env("GOPROXY", "off")
            .env("CGO_ENABLED", "0")
            .output()
            .unwrap();
        (without_times(&String::from_utf8_lossy(&output.stdout)), output.status.code().unwrap())
    }

    #[track_caller]
    fn expect(&self, line: &str, output: &str, status: i32) {
        assert_eq!(self.run(line), (output.into(), status), "{line}");
    }

    #[track_caller]
    fn expect_failure(&self, line: &str, part: &str, status: i32) {
        let outcome = self.run(line);
        assert!(outcome.0.contains(part) && outcome.1 == status, "{line}: {outcome:?}");
    }
}

fn without_times(text: &str) -> String {
    let is_time = |word: &str| {
        word.contains('.') && word.strip_suffix('s').is_some_and(|number| number.parse::<f64>().is_ok())
    };
    let separators = ['\t', '\n', '(', ')', ' '];
    let replace = |piece: &str| {
        let word = piece.trim_end_matches(separators);
        if is_time(word) { piece.replacen(word, "T", 1) } else { piece.into() }
    };
    text.split_inclusive(separators).map(replace).collect()
}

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
    project.expect("bash -c 'eval \"$(gust completion bash)\"; COMP_WORDS=(gust test -fail) COMP_CWORD=2; _gust; echo $COMPREPLY'", "-failfast\n", 0);
}

const TESTS: &str = r#"
-- a/a.go --
package a
func Abs(x int) int {
	if x < 0 { return -x }
	return x
}
-- a/a_test.go --
package a
import ("flag"; "os"; "testing")
var word = flag.String("word", "", "")
var Hidden = 7
func TestMain(m *testing.M) { m.Run() }
func TestAbs(t *testing.T) { t.Log(Abs(1), *word, flag.Args(), os.Getenv("SETTING")) }
func Testing(int) {}
func FuzzAbs(f *testing.F) { f.Add(1); f.Fuzz(func(t *testing.T, x int) {}) }
-- a/x_test.go --
package a_test
import ("fmt"; "m/a"; "m/b")
func Example() {
	fmt.Println(b.Twice(a.Hidden))
	fmt.Println("x")
	// Unordered output:
	// x
	// 14
}
func Example_unchecked() { panic(0) }
-- b/b.go --
package b
import "m/a"
func Twice(x int) int { return 2 * a.Abs(x) }
-- broken/x_test.go --
package broken
var x int = ""
-- command/main.go --
package main
func main() {}
-- command/main_test.go --
package main
import "testing"
func TestFails(t *testing.T) { t.Error("no") }
-- missing/x_test.go --
package missing
import _ "m/missing/cycle"
-- missing/cycle/x.go --
package cycle
import _ "m/missing""#;

#[test]
fn tests_are_reported_as_go_reports_them() {
    let project = Project::new(TESTS);
    project.expect(
        "gust test -count=1 ./a ./b ./broken ./command",
        "# m/broken [m/broken.test]\n\
         broken/x_test.go:2:13: cannot use \"\" (untyped string constant) as int value in variable declaration\n\
         ok  \tm/a\tT\n?   \tm/b\t[no test files]\nFAIL\tm/broken [build failed]\n\
         --- FAIL: TestFails (T)\n    main_test.go:3: no\nFAIL\nFAIL\tm/command\tT\nFAIL\n",
        1,
    );
    project.expect(
        "cd a && gust test -run 'Test|Example' -word w -test.v -args -- rest",
        "=== RUN   TestAbs\n    a_test.go:6: 1 w [rest] \n--- PASS: TestAbs (T)\n\
         === RUN   Example\n--- PASS: Example (T)\nPASS\nok  \tm/a\tT\n",
        0,
    );
    project.expect_failure(
        "gust test ./missing",
        "import cycle not allowed in test\nFAIL\tm/missing [setup failed]\nFAIL\n",
        1,
    );
    project.expect("gust test -c ./a && ./a.test -test.list .", "TestAbs\nFuzzAbs\nExample\n", 0);
    project.expect(
        "gust test -json -run TestAbs ./a | grep -o '\"Action\":\"[a-z]*' | cut -c 11- | uniq | xargs",
        "start run output pass output pass\n",
        0,
    );
}

#[test]
fn a_result_is_cached_until_something_that_the_test_read_changes() {
    let project = Project::new(TESTS);
    project.expect(
        "gust test ./a && gust test ./a && SETTING=1 gust test ./a",
        "ok  \tm/a\tT\nok  \tm/a\t(cached)\nok  \tm/a\tT\n",
        0,
    );
}

#[test]
fn the_fuzzer_is_guided_to_an_input_that_chance_would_not_find() {
    let project = Project::new(
        r#"
-- x_test.go --
package m
import "testing"
func FuzzWord(f *testing.F) {
	f.Add([]byte("aaaaa"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if len(b) > 4 && b[0] == 'F' && b[1] == 'U' && b[2] == 'Z' && b[3] == 'Z' && b[4] == '!' { t.Fatal("found") }
	})
}"#,
    );
    project.expect_failure(
        "gust test -fuzz Word -fuzztime 5000000x",
        "Failing input written to testdata/fuzz/FuzzWord/",
        1,
    );
    project.expect_failure("gust test", "x_test.go:6: found", 1);
}

#[test]
fn decisions_are_explained_even_when_the_code_is_cached() {
    let project = Project::new(
        "\n-- m.go --\npackage m\nfunc id(p *int) *int { return p }\nfunc New() *int { x := 1; return id(&x) }",
    );
    let remarks = "# m\n./m.go:3: inlining call to m.id\n./m.go:3: moved to heap: variable of 8 bytes\n";
    project.expect("gust build -gcflags=-m && gust build -gcflags=-m", &remarks.repeat(2), 0);
    project.expect("gust build -gcflags=-S 2>&1 | grep -c -e 'm.id size=' -e '(m.go:2).ret$'", "2\n", 0);
}

#[test]
fn coverage_counts_statements() {
    let project = Project::new(TESTS);
    project.expect(
        "gust test -coverprofile=c.out ./a ./b && cat c.out",
        "ok  \tm/a\tT\tcoverage: 66.7% of statements\n\tm/b\t\tcoverage: 0.0% of statements\n\
         mode: set\nm/a/a.go:2.21,3.11 1 1\nm/a/a.go:3.11,3.24 1 0\nm/a/a.go:4.2,4.10 1 1\nm/b/b.go:3.23,3.46 1 0\n",
        0,
    );
    project.expect(
        "gust test -coverpkg=./a,./b ./a",
        "ok  \tm/a\tT\tcoverage: 75.0% of statements in ./a, ./b\n",
        0,
    );
}

const FOREIGN: &str = r#"
-- main.go --
package main

// #cgo pkg-config: answer
// int from_cxx(void); int from_assembly(void);
import "C"

func main() { println(C.ANSWER, C.from_cxx(), C.from_assembly()) }
-- answer.pc --
Name: answer
Description: A constant
Version: 1
Cflags: -DANSWER=42
-- throw.cc --
extern "C" int from_cxx() { try { throw 7; } catch (int thrown) { return thrown; } }
-- constant.S --
.globl from_assembly
from_assembly: movl $9, %eax; ret
.section .note.GNU-stack,"",@progbits
-- plugin/main.go --
package main

// #cgo CFLAGS: -fplugin=./plugin.so
import "C"

func main() {}
-- broken/main.go --
package main

// int missing(void);
import "C"

func main() { C.missing() }
-- object/main.go --
package main

func triple(n int) int

func main() { println(triple(14)) }
-- object/triple.s --
TEXT ·triple(SB), 4, $0-16
	MOVQ n+0(FP), DI
	CALL c_triple(SB)
	MOVQ AX, ret+8(FP)
	RET
-- triple.txt --
long c_triple(long n) { return 3 * n; }"#;

#[test]
fn foreign_code_is_compiled_and_linked() {
    let project = Project::new(FOREIGN);
    let run = r#"CGO_ENABLED=1 PKG_CONFIG_PATH="$PWD" gust run"#;
    for flags in ["", "-buildmode=pie", "-ldflags=-extldflags=-static"] {
        project.expect(&format!("{run} {flags} . 2>&1 | tail -1"), "42 7 9\n", 0);
    }
    project.expect_failure(
        &format!("{run} ./plugin"),
        "invalid flag in #cgo CFLAGS: -fplugin=./plugin.so",
        1,
    );
    project.expect_failure(&format!("{run} ./broken"), "undefined reference to `missing'", 1);
    project.expect("gcc -O1 -x c -c -o object/triple.syso triple.txt && gust run ./object", "42\n", 0);
}

#[test]
fn the_cryptographic_module_verifies_itself() {
    let project = Project::new(
        "\n-- main.go --\npackage main\nimport (\"crypto/fips140\"; _ \"crypto/sha256\")\n\
         func main() { println(fips140.Enabled()) }",
    );
    for mode in ["exe", "pie"] {
        project.expect(&format!("gust build -buildmode={mode} && GODEBUG=fips140=on ./m"), "true\n", 0);
    }
}

#[test]
fn the_race_detector_reports_a_planted_race() {
    let project = Project::new(
        "\n-- main.go --\npackage main\nvar n int\n\
         func main() { done := make(chan bool); go func() { n++; done <- true }(); n++; <-done }",
    );
    project.expect_failure("CGO_ENABLED=1 gust build -race && ./m", "WARNING: DATA RACE", 66);
}
