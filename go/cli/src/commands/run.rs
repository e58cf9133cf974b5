//! `gust run`.

use gust_build::LinkOptions;
use gust_load::{Graph, PackageIndex, describe_io_error};
use gust_syntax::literal::quote;

use super::Invocation;
use super::build::executable_name;
use crate::flags::{Flag, option, split_words};
use crate::{Failure, Result, process};

pub const FLAGS: &[Flag] = &[option("exec", "xprog", "run the executable through xprog")];

pub fn run(invocation: &Invocation<'_>) -> Result {
    let (mut driver, operands) = invocation.driver()?;
    driver.config.stamp_vcs.get_or_insert(false);
    let wrapper = split_words(driver.flags.get("exec").unwrap_or_default())
        .map_err(|error| invocation.usage(&error))?;
    let file_count = operands.iter().take_while(|operand| operand.ends_with(".go")).count();
    let (patterns, arguments) =
        operands.split_at_checked(file_count.max(1)).ok_or_else(|| Failure::new("go: no go files listed"))?;
    if let Some(test) = patterns.iter().find(|file| file.ends_with("_test.go")) {
        return Err(Failure::new(format!("go: cannot run *_test.go files ({test})")));
    }
    for file in patterns[..file_count].iter().filter(|_| driver.flags.text("overlay").is_none()) {
        std::fs::metadata(file)
            .map_err(|error| Failure::new(format!("stat {file}: {}", describe_io_error(&error))))?;
    }
    let mut graph = driver.load(patterns)?;
    let main = only_program(&graph, &patterns[0])?;
    driver.cover(&mut graph)?;
    let build = driver.check(graph)?;
    build.report()?;
    let scratch = process::work_directory(&driver.toolchain, &driver.flags)?;
    let executable = scratch.path().join(executable_name(&build.graph[main]));
    let options = LinkOptions { omit_dwarf: true, is_temporary: true, ..build.link_options(main)? };
    build.link(main, &options, &executable)?;

    let mut command = process::command_for(&driver.toolchain, &wrapper, &executable);
    command.args(&invocation.raw_arguments[invocation.arguments.len() - arguments.len()..]);
    driver.announce(format_args!("{}", process::spell(&command)));
    if driver.flags.is_set("n") {
        return build.finish();
    }
    process::outlive_interrupts();
    let mut child = gust_test::spawn(&mut command)
        .map_err(|error| Failure::io("run", command.get_program().as_ref(), &error))?;
    let saved = build.finish();
    match child.wait().map_err(|error| Failure::io("wait for", &executable, &error))? {
        status if status.success() => saved,
        status => Err(Failure::new(gust_test::describe_exit(status))),
    }
}

/// The one main package that `pattern` names.
fn only_program(graph: &Graph, pattern: &str) -> Result<PackageIndex> {
    let packages =
        graph.roots.iter().filter_map(|root| Some((root.package.clone().ok()?, root.from_wildcard)));
    let candidates = packages.filter(|&(package, from_wildcard)| graph[package].is_main() || !from_wildcard);
    let candidates: Vec<_> = candidates.map(|(package, _)| package).collect();
    Err(Failure::new(match candidates[..] {
        [only] if graph[only].is_main() => return Ok(only),
        [only] => format!("package {} is not a main package", graph[only].import_path),
        [] if graph.roots.is_empty() => format!("go: no packages loaded from {pattern}"),
        [] => format!(
            "go: warning: {} matched only non-main packages\ngo: no packages loaded from {pattern}",
            quote(pattern)
        ),
        _ => {
            let paths: String =
                candidates.iter().map(|&package| format!("\n\t{}", graph[package].import_path)).collect();
            format!("go: pattern {pattern} matches multiple packages:{paths}")
        }
    }))
}
