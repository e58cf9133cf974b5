//! Programs of real size, and the runtime's own checks of stack maps and barriers. Go is the oracle.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn gust() -> Command {
    let mut gust = common::command("gust");
    gust.env("GOWORK", "off").env("CGO_ENABLED", "0");
    gust
}

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn goroot() -> PathBuf {
    stdout(gust().args(["env", "GOROOT"])).trim_end().into()
}

/// Builds the package that ends `args`, in a folder of the repository.
fn build(mut toolchain: Command, dir: &str, args: &[&str]) -> tempfile::TempPath {
    let output = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    stdout(
        toolchain
            .current_dir(repository(dir))
            .args(["build", "-buildvcs=false", "-o"])
            .arg(&output)
            .args(args),
    );
    output
}

#[test]
fn a_program_survives_the_runtimes_checks() {
    let dir = "tests/programs/runtime-stress";
    let expected = std::fs::read_to_string(repository(dir).join("expected.txt")).unwrap();
    for flags in ["-gcflags=", "-gcflags=all=-d=maymorestack=runtime.mayMoreStackMove", "-gcflags=all=-N -l"]
    {
        let program = build(gust(), dir, &[flags, "."]);
        for debug in ["gccheckmark=1", "clobberfree=1"] {
            assert_eq!(
                stdout(Command::new(&program).env("GOGC", "1").env("GODEBUG", debug)),
                expected,
                "{flags} {debug}"
            );
        }
    }
}

#[test]
fn a_traceback_names_the_functions_and_lines_that_gos_does() {
    let traceback = |toolchain| {
        let output = Command::new(build(toolchain, "tests/traceback", &["."]).as_os_str()).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        // Arguments and code offsets belong to the compiler, and goroutine numbers to chance.
        let place = |line: &str| {
            line.rsplit_once(if line.starts_with('\t') { " +" } else { "(" })
                .unwrap_or((line, ""))
                .0
                .to_owned()
        };
        let text = String::from_utf8(output.stderr).unwrap();
        text.lines().filter(|line| !line.starts_with("goroutine ")).map(place).collect::<Vec<_>>()
    };
    let mut go = Command::new(goroot().join("bin/go"));
    go.env("GOWORK", "off");
    let expected = traceback(go);
    assert!(expected.len() >= 20, "{expected:?}");
    assert_eq!(traceback(gust()), expected);
}

#[test]
fn a_server_answers_with_json_over_tls() {
    let server = build(gust(), "bench/server", &["."]);
    assert_eq!(
        stdout(&mut Command::new(&server)),
        "HTTP/2.0 200 OK {Item:tea Prices:[1.5 2.25] Total:3.75}\n"
    );
}

#[test]
fn gos_own_commands_behave_as_the_installed_ones() {
    let root = goroot();
    let net = root.join("src/net");
    let runs: [(&str, &[&[&str]]); 2] = [
        ("gofmt", &[&["-s", net.to_str().unwrap()]]),
        ("go", &[&["version"], &["env", "GOOS", "GOMODCACHE", "GOTOOLDIR"], &["list", "std"]]),
    ];
    for (name, commands) in runs {
        let ours = build(gust(), "bench/hello", &[&format!("cmd/{name}")]);
        for args in commands {
            let run = |program: &Path| stdout(Command::new(program).args(*args).env("GOROOT", &root));
            assert!(run(&ours) == run(&root.join("bin").join(name)), "{name} {args:?}");
        }
    }
}
