//! `gust build` and `gust install`.

use std::io::Read;
use std::path::{Path, PathBuf};

use gust_load::{Graph, Package, PackageIndex};
use gust_syntax::literal::quote;

use super::Invocation;
use crate::driver::{Build, Driver};
use crate::flags::{Flag, option};
use crate::{Failure, Result};

pub const FLAGS: &[Flag] =
    &[option("o", "output", "write the executable to this file, or all of them to this directory")];

pub fn build(invocation: &Invocation<'_>) -> Result {
    let (driver, patterns) = invocation.driver()?;
    let graph = driver.load(patterns)?;
    let mains = main_packages(&graph);
    let default_output = match mains[..] {
        [main] if graph.roots.len() == 1 => Some(executable_name(&graph[main])),
        _ => None,
    };
    let outputs = match (driver.flags.text("o"), default_output) {
        (Some("/dev/null"), _) => {
            let scratch = crate::process::scratch_directory(&driver.toolchain)?;
            let outputs: Vec<_> =
                mains.iter().map(|&main| (main, scratch.path().join("discarded"))).collect();
            return compile(&driver, graph, &outputs);
        }
        (Some(dir), _) if dir.ends_with('/') || Path::new(dir).is_dir() => match mains[..] {
            [] => return Err(Failure::new("go: no main packages to build")),
            _ => in_directory(&graph, &mains, Path::new(dir)),
        },
        (Some(file), Some(_)) => vec![(mains[0], file.into())],
        (Some(file), None) => {
            return Err(Failure::new(match graph.roots.len() {
                0 => "no packages to build".into(),
                1 => format!(
                    "gust: -o {file}: Gust writes no archives, and {} is not a main package",
                    graph.roots[0].import_path
                ),
                _ => format!("go: cannot write multiple packages to non-directory {file}"),
            }));
        }
        (None, name) => Vec::from_iter(name.map(|name| (mains[0], name.into()))),
    };
    compile(&driver, graph, &outputs)
}

pub fn install(invocation: &Invocation<'_>) -> Result {
    let (driver, patterns) = invocation.driver()?;
    let graph = driver.load(patterns)?;
    let mains = main_packages(&graph);
    if let Some(library) = graph
        .roots
        .first()
        .filter(|_| mains.is_empty() && patterns.iter().any(|pattern| pattern.contains('@')))
    {
        return Err(Failure::new(format!("package {} is not a main package", library.import_path)));
    }
    let dir = driver.toolchain.environment.install_directory().filter(|dir| dir.is_absolute());
    let outputs = in_directory(
        &graph,
        &mains,
        &dir.ok_or_else(|| Failure::new("cannot install, GOBIN must be an absolute path"))?,
    );
    compile(&driver, graph, &outputs)
}

fn main_packages(graph: &Graph) -> Vec<PackageIndex> {
    let packages = graph.roots.iter().filter_map(|root| root.package.clone().ok());
    packages.filter(|&package| graph[package].is_main()).collect()
}

fn in_directory(graph: &Graph, mains: &[PackageIndex], dir: &Path) -> Vec<(PackageIndex, PathBuf)> {
    mains.iter().map(|&main| (main, dir.join(executable_name(&graph[main])))).collect()
}

/// The first listed file's stem, or else the last element of the import path that is no major version.
pub fn executable_name(package: &Package) -> &'static str {
    let path = package.import_path.as_str();
    if let Some(file) =
        package.go_files.iter().chain(&package.cgo_files).next().filter(|_| path == "command-line-arguments")
    {
        return file.source().path.as_str().rsplit('/').next().unwrap_or_default().trim_end_matches(".go");
    }
    let is_major_version = |element: &str| {
        element.strip_prefix('v').is_some_and(|digits| {
            digits.starts_with(|c| c != '0' && c != '+')
                && digits.parse::<u32>().is_ok_and(|major| major >= 2)
        })
    };
    let mut elements = path.rsplit('/');
    let last = elements.next().unwrap_or_default();
    elements.next().filter(|_| is_major_version(last)).unwrap_or(last)
}

/// Checks everything, and links those of `outputs` that have no errors.
fn compile(driver: &Driver, mut graph: Graph, outputs: &[(PackageIndex, PathBuf)]) -> Result {
    outputs.iter().try_for_each(|(_, output)| check_overwrite(output, driver.flags.text("o").is_some()))?;
    driver.cover(&mut graph)?;
    let build = driver.check(graph)?;
    let mut outcome = build.report();
    for (main, output) in outputs.iter().filter(|&&(main, _)| build.is_valid(main)) {
        if let Err(failure) = write_executable(&build, *main, output) {
            driver.print_errors(build.graph[*main].import_path.as_str(), &format!("{}\n", failure.message));
            outcome = Err(Failure::reported());
        }
    }
    build.finish().and(outcome)
}

fn write_executable(build: &Build<'_>, main: PackageIndex, output: &Path) -> Result {
    let dir = output.parent().unwrap_or(output);
    std::fs::create_dir_all(dir).map_err(|error| Failure::io("mkdir", dir, &error))?;
    build.link(main, &build.link_options(main)?, output)
}

/// Refuses to replace a directory, or a file that is no build product. With `-o`, only source is kept safe.
pub fn check_overwrite(output: &Path, is_explicit: bool) -> Result {
    let Ok(metadata) = output.metadata() else { return Ok(()) };
    let mut magic = [0; 4];
    let is_elf = || {
        std::fs::File::open(output).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *b"\x7fELF"
    };
    let is_protected =
        metadata.len() > 0 && (!is_explicit || output.extension().is_some_and(|extension| extension == "go"));
    let problem = match () {
        () if metadata.is_dir() => "is a directory",
        () if !metadata.is_file() || is_protected && !{ is_elf }() => "is not an object file",
        () => return Ok(()),
    };
    Err(Failure::new(format!(
        "go: build output {} already exists and {problem}",
        quote(output.as_os_str().as_encoded_bytes())
    )))
}
