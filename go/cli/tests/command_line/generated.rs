//! Functions larger than people write, which the compiler treats differently.

use crate::project::Project;

fn each(count: usize, text: impl Fn(usize) -> String) -> String {
    (0..count).map(text).collect()
}

fn program(text: &str) -> Project {
    Project::new(&format!("\n-- main.go --\npackage main\n{text}"))
}

const COLLECTING: &str = r#"
import "runtime"
//go:noinline
func boxed(n int) *int { if n%100 == 0 { runtime.GC(); grow(n) }; return &n }
//go:noinline
func grow(n int) int { if n == 0 { return 0 }; return grow(n-1) + 1 }
//go:noinline
func fill(p **int, n int) bool { *p = boxed(n); return n%2 == 0 }
"#;

#[test]
fn the_collector_sees_a_thousand_variables_that_live_across_a_thousand_branches() {
    let steps = each(1000, |i| {
        format!(
            "value{i} := boxed({i})\nvar slot{i}, either{i} *int\n\
             if fill(&slot{i}, {i}) {{ either{i} = boxed({i}) }} else {{ local := {i}; either{i} = &local }}\n"
        )
    });
    let sums = each(1000, |i| format!("sum += *value{i} + *slot{i} + *either{i}\n"));
    let project = program(&format!(
        "{COLLECTING}func main() {{ sum := 0; for range 2 {{\n{steps}{sums}}}; println(sum) }}"
    ));
    project.expect("GODEBUG=clobberfree=1 gust run .", &format!("{}\n", 6 * (0..1000).sum::<u32>()), 0);
}

#[test]
fn a_select_can_have_more_cases_than_fit_in_a_frame() {
    let cases = each(5000, |i| format!("case v := <-c[{i}]: println({i}, v)\n"));
    let send = r#"c[4321] = make(chan string, 1); c[4321] <- "sent""#;
    let project =
        program(&format!("var c [5000]chan string\nfunc main() {{ {send}; select {{\n{cases}}} }}"));
    project.expect("gust run .", "4321 sent\n", 0);
}
