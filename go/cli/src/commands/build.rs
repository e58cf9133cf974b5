//! `gust build` and `gust install`.

use std::fs::Permissions;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use gust_load::{Graph, Package, PackageIndex};
use gust_syntax::literal::quote;

use super::Invocation;
use crate::driver::{Build, Driver};
use crate::flags::{Flag, option};
use crate::{Failure, Result, process};

pub const FLAGS: &[Flag] =
    &[option("o", "output", "write the executable to this file, or all of them to this directory")];

pub fn build(invocation: &Invocation<'_>) -> Result {
    let (driver, patterns) = invocation.driver()?;
    let graph = driver.load(patterns)?;
    let mains = main_packages(&graph);
    let mut scratch = None;
    let outputs = match (driver.flags.text("o"), &graph.roots[..], &mains[..]) {
        (Some("/dev/null"), ..) => {
            let dir = scratch.insert(process::scratch_directory(&driver.toolchain)?).path();
            mains.iter().map(|&main| (main, dir.join("discarded"))).collect()
        }
        (Some(dir), _, []) if names_directory(dir) => {
            return Err(Failure::new("go: no main packages to build"));
        }
        (Some(dir), ..) if names_directory(dir) => in_directory(&graph, &mains, Path::new(dir)),
        (Some(_), [], _) => return Err(Failure::new("no packages to build")),
        (Some(_), [_], []) if driver.flags.get("buildmode") == Some("exe") => {
            return Err(Failure::new("-buildmode=exe requires exactly one main package"));
        }
        (Some(file), [root], _) => root.package.iter().map(|&package| (package, file.into())).collect(),
        (Some(file), ..) => {
            return Err(Failure::new(format!("go: cannot write multiple packages to non-directory {file}")));
        }
        (None, [_], [_]) => in_directory(&graph, &mains, Path::new("")),
        (None, ..) => Vec::new(),
    };
    compile(&driver, graph, &outputs)
}

/// Whether the value of `-o` means a directory to write into.
pub fn names_directory(output: &str) -> bool {
    output.ends_with('/') || Path::new(output).is_dir()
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

/// Checks everything, and writes those of `outputs` that have no errors.
fn compile(driver: &Driver, mut graph: Graph, outputs: &[(PackageIndex, PathBuf)]) -> Result {
    // Nothing is put there, but scripts read its name.
    if driver.flags.is_set("work") || driver.flags.is_set("x") {
        process::work_directory(&driver.toolchain, &driver.flags)?;
    }
    driver.cover(&mut graph)?;
    let build = driver.check(graph)?;
    let mut outcome = build.report();
    for (package, output) in outputs.iter().filter(|&&(package, _)| build.is_valid(package)) {
        if let Err(failure) = write(&build, *package, output) {
            driver
                .print_errors(build.graph[*package].import_path.as_str(), &format!("{}\n", failure.message));
            outcome = Err(Failure::reported());
        }
    }
    build.finish().and(outcome)
}

fn write(build: &Build<'_>, package: PackageIndex, output: &Path) -> Result {
    let flags = &build.driver.flags;
    check_overwrite(output, flags.text("o").is_some())?;
    match &build.graph[package] {
        main if main.is_main() => build.link(package, &build.link_options(package)?, output),
        _ if flags.is_set("n") => Ok(()),
        library => write_archive(library, output).map_err(|error| Failure::io("write", output, &error)),
    }
}

/// Gust's compiled form of a library is its checked source, so that is what the archive holds.
fn write_archive(package: &Package, output: &Path) -> std::io::Result<()> {
    let dir = output.parent().unwrap_or(output);
    std::fs::create_dir_all(dir)?;
    let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(dir)?;
    let mut archive = ar::Builder::new(file);
    for source in
        package.go_files.iter().chain(&package.cgo_files).chain(&package.asm_files).map(|file| file.source())
    {
        let name = source.path.as_str().rsplit('/').next().unwrap_or_default();
        let mut header = ar::Header::new(name.into(), source.text.len() as u64);
        header.set_mode(0o644);
        archive.append(&header, &*source.text)?;
    }
    archive.into_inner()?.persist(output).map(drop).map_err(Into::into)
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
