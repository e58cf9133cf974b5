//! What the tests of the command share.

use std::path::Path;
use std::process::Command;

/// A command for which `gust` is the one under test, with a cache of its own and none of the user's flags.
pub fn command(program: &str) -> Command {
    let dir = Path::new(env!("CARGO_BIN_EXE_gust")).parent().unwrap();
    let mut command = Command::new(program);
    command.env("PATH", format!("{}:{}", dir.display(), std::env::var("PATH").unwrap()));
    command.env("GUSTCACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("GOFLAGS", "-buildvcs=false").env_remove("GOWORK");
    command
}
