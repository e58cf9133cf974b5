//! `-gcflags`, `-asmflags`, `-ldflags` and `GOEXPERIMENT`.

use crate::project::Project;

#[test]
fn decisions_are_explained_even_when_the_code_is_cached() {
    let project = Project::new(
        "\n-- m.go --\npackage m\nfunc id(p *int) *int { return p }\nfunc New() *int { x := 1; return id(&x) }",
    );
    let remarks = "# m\n./m.go:2: can inline id\n./m.go:3: can inline New\n\
./m.go:3: inlining call to id\n./m.go:3: moved to heap: x\n";
    project.expect("gust build -gcflags=-m && gust build -gcflags=-m", &remarks.repeat(2), 0);
    project.expect("gust build -gcflags=-S 2>&1 | grep -c -e 'm.id size=' -e '(m.go:2).ret$'", "2\n", 0);
}

const PATHS: &str = r#"
-- cmd/main.go --
package main
import "runtime"
func sum() int
func main() { _, file, _, _ := runtime.Caller(0); println(file, sum()) }
-- cmd/sum.s --
#include "term.h"
TEXT ·sum(SB), 4, $0-8
	MOVQ $(GIVEN+TERM), ret+0(FP)
	RET
-- headers/term.h --
#define TERM 2"#;

#[test]
fn paths_are_rewritten_and_the_assembler_takes_macros_and_directories() {
    let project = Project::new(PATHS);
    let run = |rules: &str, given: u32| {
        format!(
            r#"gust run -gcflags="-l=4 '-trimpath={rules}'" -asmflags='-D GIVEN={given} -I ../headers' ./cmd"#
        )
    };
    project.expect(&run("/absent;$PWD", 40), "cmd/main.go 42\n", 0);
    project.expect(&run("$PWD/cm;$PWD/cmd=>/new", 5), "/new/main.go 7\n", 0);
    project.write("headers/term.h", "#define TERM 3\n");
    project.expect(&run("$PWD/cm;$PWD/cmd=>/new", 5), "/new/main.go 8\n", 0);
}

const VERSION: &str =
    "\n-- main.go --\npackage main\nimport \"runtime\"\nfunc main() { println(runtime.Version()) }";

#[test]
fn the_version_names_the_experiments() {
    Project::new(VERSION).expect("GOEXPERIMENT=arenas gust run . 2>&1 | cut -d - -f 2", "X:arenas\n", 0);
}

#[test]
fn build_ids_are_those_that_were_asked_for() {
    let project = Project::new(VERSION);
    project.expect(
        "gust build -ldflags='-B 0x12ab -buildid=mine' && readelf -n m | grep -o 'Build ID: .*' && readelf -p .note.go.buildid m | grep -c mine",
        "Build ID: 12ab\n1\n",
        0,
    );
    project.expect_failure("gust build -ldflags='-B 12'", "-B needs 0x", 1);
}

#[test]
fn the_rules_of_the_runtime_apply_on_request() {
    let project = Project::new(
        "\n-- m.go --\npackage m\nvar kept *int\n//go:nowritebarrier\nfunc Keep(p *int) {\nkept = p\n}",
    );
    project.expect_failure("gust build -gcflags=-+", "m.go:5: write barrier prohibited", 1);
}

const UNSAFE: &str = r#"
-- main.go --
package main
import ("os"; "reflect"; "unsafe")
var sink any
var words = make([]uint64, 2)
func far(p unsafe.Pointer) unsafe.Pointer { return unsafe.Add(p, 64) }
//go:nocheckptr
func exempt(p unsafe.Pointer) { sink = far(p) != nil }
func main() {
	words = append(words[:0:0], words...)
	p := unsafe.Pointer(&words[0])
	switch os.Args[1] {
	case "misaligned": sink = (**int)(unsafe.Add(p, 1))
	case "long": sink = (*[3]uint64)(p)
	case "sliced": sink = (*[1 << 20]uint64)(p)[:3:3]
	case "added": sink = far(p)
	case "computed": sink = unsafe.Pointer(uintptr(p) + 16 - 0)
	case "hidden": address := uintptr(p); sink = unsafe.Pointer(address)
	case "slice": sink = unsafe.Slice(&words[0], 3)
	case "string": sink = unsafe.String((*byte)(p), 17)
	case "valid":
		exempt(p)
		sink = []any{(*[1 << 20]uint64)(p)[:2:2], (*[1 << 20]byte)(p)[:16], unsafe.Slice(&words[0], 2),
			unsafe.Pointer((uintptr(p) + 15) &^ 7), unsafe.Pointer(reflect.ValueOf(words).Pointer()),
			unsafe.Pointer((*reflect.SliceHeader)(unsafe.Pointer(&words)).Data), unsafe.Pointer(uintptr(p))}
	}
}"#;

#[test]
fn checked_pointers_must_stay_within_their_objects() {
    let project = Project::new(UNSAFE);
    project.expect("gust build -gcflags=-d=checkptr && ./m valid", "", 0);
    for case in ["misaligned", "long", "sliced", "added", "computed", "hidden", "slice", "string"] {
        project.expect_failure(&format!("./m {case}"), "fatal error: checkptr: ", 2);
    }
    project.expect_failure("CGO_ENABLED=1 gust build -race && ./m valid && ./m long", "straddles", 2);
    project.expect("CGO_ENABLED=1 gust run -race -gcflags=-d=checkptr=0 . long", "", 0);
}
