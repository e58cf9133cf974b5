//! Builds and runs each program in `tests/programs`, and compares its output with `expected.txt`.
//!
//! `GUST_PROGRAM=name` runs one of them.

mod common;

use std::path::Path;

/// What the program printed on standard output and standard error together.
fn output_of(dir: &Path) -> String {
    let mut log = tempfile::tempfile().unwrap();
    let mut gust = common::command("gust");
    gust.args(["run", "-exec", "timeout 60"]).current_dir(dir).env("GOWORK", "off");
    gust.arg(if dir.join("go.mod").exists() { "." } else { "main.go" });
    gust.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap()).status().unwrap();
    std::io::Seek::rewind(&mut log).unwrap();
    std::io::read_to_string(log).unwrap()
}

#[test]
fn programs_print_what_they_print_under_go() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/programs");
    let mut dirs: Vec<_> = root.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    dirs.retain(|dir| {
        dir.is_dir() && std::env::var("GUST_PROGRAM").ok().is_none_or(|name| dir.ends_with(name))
    });
    dirs.sort();
    assert!(!dirs.is_empty(), "no programs in {}", root.display());
    let mut failures = Vec::new();
    for dir in &dirs {
        let (expected, actual) = (std::fs::read_to_string(dir.join("expected.txt")).unwrap(), output_of(dir));
        if actual != expected {
            let same = expected.lines().zip(actual.lines()).take_while(|(left, right)| left == right).count();
            let from_there = |text: &str| text.lines().skip(same).take(8).collect::<Vec<_>>().join("\n");
            let name = dir.file_name().unwrap().display();
            failures.push(format!(
                "{name}, from line {}:\n--- expected\n{}\n--- actual\n{}",
                same + 1,
                from_there(&expected),
                from_there(&actual)
            ));
        }
    }
    assert!(
        failures.is_empty(),
        "{} of {} programs differ:\n\n{}",
        failures.len(),
        dirs.len(),
        failures.join("\n\n")
    );
}
