//! C, shared libraries and the other things that are linked besides Go code.

use crate::project::Project;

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

#[test]
fn bytes_that_are_compared_as_a_string_are_watched_but_not_copied() {
    let project = Project::new(
        r#"
-- main.go --
package main
import "testing"
var b, s, same = make([]byte, 99), "", false
func main() {
	println(testing.AllocsPerRun(1, func() { same = string(b) == s }) == 0)
	done := make(chan bool)
	go func() { b[98] = 1; done <- true }()
	same = string(b) == s
	<-done
}"#,
    );
    project.expect(
        "CGO_ENABLED=1 gust run -race . 2>&1 | grep -e true -e WARNING",
        "true\nWARNING: DATA RACE\n",
        0,
    );
}

#[test]
fn a_position_independent_program_links_statically() {
    let project = Project::new(FOREIGN);
    let run = r#"CGO_ENABLED=1 PKG_CONFIG_PATH="$PWD" gust run -buildmode=pie"#;
    for flag in ["-static", "-static-pie"] {
        project.expect(&format!("{run} -ldflags=-extldflags={flag} . 2>&1 | tail -1"), "42 7 9\n", 0);
    }
}

#[test]
fn the_errors_of_c_have_the_paths_that_go_gives_them() {
    let project = Project::new(
        "\n-- a/a.go --\npackage a\nimport \"C\"\nvar _ = C.absent\n\
         -- b/b.go --\npackage b\nimport \"C\"\n-- b/b.c --\n#error no",
    );
    project.expect_failure("CGO_ENABLED=1 gust build ./a", "# m/a\na/a.go:3:9: could not determine", 1);
    project.expect_failure("CGO_ENABLED=1 gust build ./b", "# m/b\nb.c:1:2: error: #error no", 1);
}

#[test]
fn assembly_calls_a_shared_library_without_cgo() {
    let project = Project::new(
        r#"
-- main.go --
package main
//go:cgo_import_dynamic libc_labs labs "libc.so.6"
func magnitude(n int) int
func main() { println(magnitude(-42)) }
-- magnitude.s --
TEXT ·magnitude(SB), 4, $0-16
	MOVQ n+0(FP), DI
	ADJSP $64, SP
	CALL libc_labs(SB)
	ADJSP $-64, SP
	MOVQ AX, ret+8(FP)
	RET
	CALL runtime·morestack_noctxt<>(SB)"#,
    );
    project.expect("gust run . && gust run -buildmode=pie .", "42\n42\n", 0);
}
