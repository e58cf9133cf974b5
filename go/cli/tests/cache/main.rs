//! The cache never changes an executable: every build is compared with one that has no cache.

#[path = "../common/mod.rs"]
mod common;
mod project;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use project::{KNOBS, Project};

fn entries(cache: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = cache.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

#[test]
fn each_build_in_a_series_of_edits_equals_a_cold_one() {
    let mut project = Project::new();
    let cache = project.path("cache");
    let mut random = fastrand::Rng::with_seed(1);
    let mut knobs = KNOBS.to_vec();
    random.shuffle(&mut knobs);
    // Each edit alone, then several at once, which also undoes some.
    let mut steps: Vec<_> = knobs.iter().map(|&knob| vec![knob]).collect();
    steps.extend((0..8).map(|_| random.choose_multiple(knobs.iter().copied(), 3)));
    project.executable(&cache, "cached");
    for step in steps {
        step.iter().for_each(|knob| project.turn(knob));
        assert!(
            project.executable(&cache, "cached") == project.uncached_executable(),
            "after editing {step:?}"
        );
    }
    let run = std::process::Command::new(project.path("cached")).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
}

#[test]
fn damaged_entries_and_outputs_are_made_again() {
    let project = Project::new();
    let (cache, expected) = (project.path("cache"), project.uncached_executable());
    let mut random = fastrand::Rng::with_seed(2);
    project.executable(&cache, "cached");
    for round in 0..6 {
        let victims = random.choose_multiple(entries(&cache), 12);
        for path in victims.iter().chain([&project.path("cached")]) {
            let mut bytes = fs::read(path).unwrap();
            let place = random.usize(..bytes.len().max(1));
            match random.u8(..3) {
                0 if !bytes.is_empty() => bytes[place] ^= 1 << random.u8(..8),
                1 => bytes.truncate(place),
                _ => {
                    fs::remove_file(path).unwrap();
                    continue;
                }
            }
            fs::write(path, bytes).unwrap();
        }
        assert!(project.executable(&cache, "cached") == expected, "round {round}");
    }
}

#[test]
fn builds_that_overlap_or_are_killed_leave_a_sound_cache() {
    let mut project = Project::new();
    let cache = project.path("cache");
    let mut random = fastrand::Rng::with_seed(3);
    for round in 0..4 {
        project.turn(KNOBS[random.usize(..KNOBS.len())]);
        let expected = project.uncached_executable();
        let start = |output| project.build(&cache, output).spawn().unwrap();
        let (mut victim, others) =
            (start("killed"), ["first", "second"].map(|output| (output, start(output))));
        std::thread::sleep(Duration::from_millis(random.u64(..600 >> round)));
        victim.kill().unwrap();
        victim.wait().unwrap();
        for (output, mut build) in others {
            assert!(build.wait().unwrap().success());
            assert!(fs::read(project.path(output)).unwrap() == expected, "round {round}");
        }
        assert!(project.executable(&cache, "killed") == expected, "round {round}");
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let project = Project::new();
    // Not even the superuser can make a folder inside a file.
    let cache = project.path("src/go.mod/cache");
    assert!(project.executable(&cache, "cached") == project.uncached_executable());
}

#[test]
fn the_number_of_threads_does_not_change_the_executable() {
    let project = Project::new();
    let expected = project.uncached_executable();
    for threads in ["1", "7"] {
        assert!(project.build(Path::new("off"), threads).args(["-p", threads]).status().unwrap().success());
        assert!(fs::read(project.path(threads)).unwrap() == expected, "with {threads} threads");
    }
}

#[test]
fn edits_show_in_files_that_had_settled() {
    let mut project = Project::new();
    let cache = project.path("cache");
    // The loader relies on the stamps of files only when they are some seconds old.
    let settle = || std::thread::sleep(Duration::from_millis(3200));
    settle();
    project.executable(&cache, "cached");
    assert!(project.executable(&cache, "again") == project.uncached_executable());
    // These keep each file's size and time of modification.
    ["plain body", "header", "assembly"].into_iter().for_each(|knob| project.turn(knob));
    settle();
    assert!(project.executable(&cache, "cached") == project.uncached_executable());
}

#[test]
fn writes_that_fail_midway_give_an_error_and_leave_a_sound_cache() {
    let project = Project::new();
    let cache = project.path("cache");
    // A limit on the size of files fills the disk for one process alone.
    let launcher = ["sh", "-c", "trap '' XFSZ; ulimit -f 64; exec \"$@\"", "sh"];
    let outcome = project.launched_build(&launcher, &cache, "cached").output().unwrap();
    let message = String::from_utf8_lossy(&outcome.stderr);
    assert!(outcome.status.code() == Some(1) && message.contains("File too large"), "{message}");
    assert!(!project.path("cached").exists() && !entries(&cache).is_empty());
    assert!(project.executable(&cache, "cached") == project.uncached_executable());
}

#[test]
fn packages_that_were_only_checked_compile_later_to_the_same_code() {
    let project = Project::new();
    let cache = project.path("cache");
    let mut check = common::command("gust");
    check.args(["build", "m/mid", "runtime"]).current_dir(project.path("src")).env("GUSTCACHE", &cache);
    assert!(check.status().unwrap().success());
    assert!(project.executable(&cache, "cached") == project.uncached_executable());
}
