//! `test`.

use crate::project::Project;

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
        "gust clean -fuzzcache && GODEBUG=fuzzseed=1 gust test -fuzz Word -parallel 1 -fuzztime 5000000x",
        "Failing input written to testdata/fuzz/FuzzWord/",
        1,
    );
    project.expect_failure("gust test", "x_test.go:6: found", 1);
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

#[test]
fn a_cached_result_keeps_its_profile() {
    let project = Project::new(TESTS);
    let test = "gust test -coverprofile=c.out -coverpkg=./a,./b ./a && wc -l < c.out";
    project.run(test);
    project.expect(test, "ok  \tm/a\t(cached)\tcoverage: 75.0% of statements in ./a, ./b\n5\n", 0);
}

#[test]
fn an_error_is_shown_once_for_a_package_and_its_test_variant() {
    let project = Project::new(
        "\n-- m.go --\npackage m\nvar X = Y\n-- m_test.go --\npackage m\n-- user/x.go --\npackage user\nimport _ \"m\"",
    );
    project.expect(
        "gust test ./...",
        "# m\n./m.go:2:9: undefined: Y\nFAIL\tm [build failed]\nFAIL\tm/user [build failed]\nFAIL\n",
        1,
    );
}

#[test]
fn arguments_reach_the_executable_in_the_order_that_go_gives_them() {
    let project = Project::new(
        "\n-- m_test.go --\npackage m\nimport (\"fmt\"; \"os\"; \"testing\")\n\
         func TestMain(*testing.M) { fmt.Print(os.Args[1:]) }",
    );
    project.expect(
        "GOFLAGS='-short -count=3' gust test -own 1 -timeout 90s -count=1 -args x",
        "[-test.paniconexit0 -test.short=true -own 1 -test.timeout=1m30s -test.count=1 x]ok  \tm\tT\n",
        0,
    );
}

#[test]
fn events_have_local_times() {
    let project = Project::new("\n-- m.go --\npackage m");
    project.expect_failure("TZ=XYZ-5:30 gust test -json && false", "+05:30\",\"Action\":\"start\"", 1);
}
