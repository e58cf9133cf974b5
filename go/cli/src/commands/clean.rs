//! `gust clean`. The cache flags act on Gust's cache; the rest is left to `go clean`.

use gust_cache::Store;

use super::{Invocation, pass_to_go};
use crate::flags::{Flag, Flags, switch};
use crate::{Failure, Result};

pub const FLAGS: &[Flag] = &[
    switch("cache", "empty Gust's cache"),
    switch("testcache", "forget the results of tests"),
    switch("fuzzcache", "remove the inputs that fuzzing has collected"),
];

pub fn clean(invocation: &Invocation<'_>) -> Result {
    let mut flags = Flags::default();
    let mut for_go = invocation.arguments.to_vec();
    for_go.retain(|argument| flags.take(&[FLAGS], &mut std::slice::from_ref(argument)).is_err());
    if let Some((flag, _)) = flags.iter().next()
        && for_go.iter().any(|argument| !argument.starts_with('-'))
    {
        return Err(Failure::new(format!("go: clean -{flag} cannot be used with package arguments")));
    }
    let is_dry_run = for_go.iter().any(|argument| argument.trim_start_matches('-') == "n");
    if let Some(store) = Store::open_default().map_err(Failure::new)?.filter(|_| !is_dry_run) {
        clean_store(&store, &flags).map_err(|error| Failure::io("clean", store.dir(), &error))?;
    }
    // Alone, `-n` and `-x` would make `go` clean the current package.
    let has_more = for_go.iter().any(|argument| !matches!(argument.trim_start_matches('-'), "n" | "x"));
    if has_more || flags.iter().next().is_none() {
        return pass_to_go("clean", &for_go.into_iter().map(Into::into).collect::<Vec<_>>());
    }
    Ok(())
}

fn clean_store(store: &Store, flags: &Flags) -> std::io::Result<()> {
    if flags.is_set("testcache") {
        super::test::forget_results(store);
    }
    let corpora = store.dir().join("fuzz");
    if flags.is_set("fuzzcache") && corpora.exists() {
        std::fs::remove_dir_all(corpora)?;
    }
    if flags.is_set("cache") { store.clean() } else { Ok(()) }
}
