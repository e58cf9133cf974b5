//! Builds Go's compiler with Gust, and has it and the stock one compile each package of the standard
//! library. The two objects must be the same, byte for byte.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::Context;
use super::ledger::Ledger;
use crate::process;

const LIMIT: Duration = Duration::from_secs(3600);

/// Run by `go build -toolexec` with a tool and its arguments. For a compilation it runs both compilers,
/// and adds a line with the verdict and the package to a report.
const TOOL_WRAPPER: &str = r#"
tool=$1; shift
[ "${tool##*/}" = compile ] && [ "$1" = -o ] || exec "$tool" "$@"
verdict=differs
"$BOOTSTRAP/compile" "$@" && mv "$2" "$2.gust"
"$tool" "$@" || exit
cmp -s "$2" "$2.gust" && verdict=same
echo "$verdict $TOOLEXEC_IMPORTPATH" >> "$BOOTSTRAP/report"
"#;

pub(super) fn run(context: &Context, ledger: &Ledger) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let directory = scratch.path();
    let mut build = context.gust("build");
    build.arg("-o").arg(directory.join("compile")).arg("cmd/compile").current_dir(directory);
    if let Err(errors) = process::run(&mut build, LIMIT)?.into_result() {
        return ledger.record("cmd/compile", Err(errors));
    }
    ledger.forget("cmd/compile")?;

    fs::write(directory.join("wrapper.sh"), TOOL_WRAPPER)?;
    let mut go = Command::new("go");
    go.args(["build", r#"-toolexec=sh -c '. "$BOOTSTRAP/wrapper.sh"' sh"#]).current_dir(directory);
    go.env("BOOTSTRAP", directory).env("GOCACHE", directory.join("cache")).env("CGO_ENABLED", "0");
    let filters = &context.options.filters;
    if filters.is_empty() {
        go.arg("std")
    } else {
        go.args(filters)
    };
    let output = process::run(go.envs(context.test_variables()), LIMIT)?
        .into_result()
        .map_err(|errors| anyhow!(errors))?;

    for line in fs::read_to_string(directory.join("report"))?.lines() {
        let (verdict, package) = line.split_once(' ').unwrap_or_default();
        ledger.record(
            package,
            if verdict == "same" { Ok(()) } else { Err(format!("the objects differ\n{output}")) },
        )?;
    }
    Ok(())
}
