//! `gust run`.

use gust_build::LinkOptions;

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
    let mut graph = driver.load(patterns)?;
    let packages =
        graph.roots.iter().filter_map(|root| Some((root.package.clone().ok()?, root.from_wildcard)));
    let candidates: Vec<_> =
        packages.filter(|&(package, from_wildcard)| graph[package].is_main() || !from_wildcard).collect();
    let main = match candidates[..] {
        [(only, _)] if graph[only].is_main() => only,
        [(only, _)] => {
            return Err(Failure::new(format!("package {} is not a main package", graph[only].import_path)));
        }
        [] => return Err(Failure::new(format!("go: no packages loaded from {}", patterns[0]))),
        _ => {
            let paths: String = candidates
                .iter()
                .map(|&(package, _)| format!("\n\t{}", graph[package].import_path))
                .collect();
            return Err(Failure::new(format!(
                "go: pattern {} matches multiple packages:{paths}",
                patterns[0]
            )));
        }
    };
    driver.cover(&mut graph)?;
    let build = driver.check(graph)?;
    build.report()?;
    let scratch = process::scratch_directory(&driver.toolchain)?;
    let executable = scratch.path().join(executable_name(&build.graph[main]));
    let options = LinkOptions { omit_dwarf: true, is_temporary: true, ..build.link_options(main)? };
    build.link(main, &options, &executable)?;

    driver.announce(format_args!("{} {}", executable.display(), arguments.join(" ")));
    let mut command = process::command_for(&driver.toolchain, &wrapper, &executable);
    command.args(&invocation.raw_arguments[invocation.arguments.len() - arguments.len()..]);
    process::outlive_interrupts();
    let mut child = gust_test::spawn(&mut command)
        .map_err(|error| Failure::io("run", command.get_program().as_ref(), &error))?;
    let saved = build.finish();
    match child.wait().map_err(|error| Failure::io("wait for", &executable, &error))? {
        status if status.success() => saved,
        status => Err(Failure::new(gust_test::describe_exit(status))),
    }
}
