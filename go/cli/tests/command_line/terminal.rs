//! What a person at a shell sees.

use crate::project::Project;

#[test]
fn an_error_on_a_terminal_has_its_line_and_a_caret() {
    let project = Project::new("\n-- main.go --\npackage main\nfunc main() {\n\tprintln(\"é\", absent)\n}");
    project.expect_failure(
        "TERM=xterm NO_COLOR=1 script -qec 'gust build' /dev/null < /dev/null",
        "./main.go:3:16: undefined: absent\r\n     3 | \tprintln(\"é\", absent)\r\n       | \t             ^\r\n",
        1,
    );
}

#[test]
fn bash_completes_flags() {
    let complete = "COMP_WORDS=(gust test -fail) COMP_CWORD=2; _gust; echo $COMPREPLY";
    Project::new("").expect(
        &format!("bash -c 'eval \"$(gust completion bash)\"; {complete}'"),
        "-failfast\n",
        0,
    );
}
