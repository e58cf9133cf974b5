//! Two cache folders that share entries through a `GOCACHEPROG` program.

use std::fs;

use gust_cache::{Key, Store};

#[test]
fn whole_entries_reach_another_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let shared = scratch.path().join("shared");
    fs::create_dir(&shared).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/helper/main.go");
    let command = ["go", "run", source, shared.to_str().unwrap()].map(String::from);
    let local = |name: &str| Store::open(scratch.path().join(name), 1 << 20);
    let [one, two] = ["one", "two"].map(|name| local(name).with_helper(&command).unwrap());

    let key = |number: u8| Key::of(&[number]);
    std::thread::scope(|scope| {
        let one = &one;
        (0..8).for_each(|number| {
            _ = scope.spawn(move || one.put(key(number), &vec![number; 9000 * usize::from(number)]))
        });
    });
    one.close();
    let entries = fs::read_dir(&shared).unwrap().map(|entry| entry.unwrap().path());
    fs::write(entries.max_by_key(|path| path.metadata().unwrap().len()).unwrap(), [7; 100]).unwrap();

    assert_eq!(two.get(key(0)).unwrap(), b"");
    assert_eq!(two.get(key(3)).unwrap(), [3; 27_000]);
    assert_eq!(two.get(key(7)), None);
    assert_eq!(two.get(key(8)), None);
    two.close();
    assert_eq!(two.get(key(4)), None);
    assert_eq!(local("two").get(key(3)).unwrap(), [3; 27_000]);
}

#[test]
fn a_program_that_does_not_speak_the_protocol_is_an_error() {
    let start = |program: &str| Store::open("unused".into(), 0).with_helper(&[program.into()]).unwrap_err();
    assert!(start("true").contains("did not declare"));
    assert!(start("no such program").contains("cannot start"));
}
