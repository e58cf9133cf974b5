//! `gust doc`.

use super::{Invocation, pass_to_go};
use crate::flags::{Flag, switch};
use crate::{Failure, Result};

pub const FLAGS: &[Flag] = &[
    switch("all", "show all of the package's documentation"),
    switch("c", "match the case of lower-case letters too"),
    switch("cmd", "show the symbols of a command"),
    switch("short", "show one line for each symbol"),
    switch("src", "show the whole source of the symbol"),
    switch("u", "show unexported symbols too"),
    switch("http", "serve HTML, by way of go doc"),
];

pub fn doc(invocation: &Invocation<'_>) -> Result {
    let toolchain = crate::toolchain::find()?;
    let mut flags = crate::flags::Flags::default();
    let operands =
        flags.take_all(&[FLAGS], invocation.arguments).map_err(|message| invocation.usage(&message))?;
    if flags.is_set("http") {
        return pass_to_go("doc", invocation.raw_arguments);
    } else if operands.len() > 2 {
        return Err(invocation.usage(""));
    }
    let options = gust_doc::Options {
        all: flags.is_set("all"),
        match_case: flags.is_set("c"),
        commands: flags.is_set("cmd"),
        short: flags.is_set("short"),
        source: flags.is_set("src"),
        unexported: flags.is_set("u"),
    };
    let config = gust_load::Config::new(&toolchain, crate::process::working_directory()?)?;
    let text =
        crate::driver::thread_pool(1)?.install(|| gust_doc::document(&toolchain, &config, operands, options));
    text.map(crate::report::to_stdout).map_err(|message| Failure::new(format!("doc: {message}")))
}
