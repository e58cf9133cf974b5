//! Asks `go` to select and download modules.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use gust_base::HashMap;
use serde::Deserialize;

use super::{ModFile, looks_standard};
use crate::{Config, Error, Module, ModuleMode, Toolchain};

/// Where `go` found each package outside the standard library, or why it did not.
#[derive(Default)]
pub(super) struct Answer {
    pub packages: HashMap<String, Result<(PathBuf, Arc<Module>), String>>,
    /// The packages that the patterns themselves name.
    pub roots: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedPackage {
    import_path: String,
    dir: PathBuf,
    dep_only: bool,
    module: Option<ListedModule>,
    error: Option<ListedError>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedModule {
    path: String,
    version: String,
    dir: PathBuf,
    go_version: Option<String>,
    sum: String,
    replace: Option<Box<ListedModule>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ListedError {
    err: String,
}

impl From<ListedModule> for Module {
    fn from(listed: ListedModule) -> Self {
        let sum = listed.replace.as_ref().map_or(listed.sum, |replacement| replacement.sum.clone());
        let replacement = listed.replace.map(|replacement| (replacement.path, replacement.version));
        Self {
            path: listed.path,
            version: listed.version,
            replacement,
            dir: listed.dir,
            go_version: listed.go_version,
            sum,
        }
    }
}

/// A `go` command that sees the same files and tags as the build. Its progress goes to standard error.
fn go(toolchain: &Toolchain, config: &Config, subcommand: &[&str]) -> Command {
    let mut command = toolchain.go();
    // Flags such as `-toolexec` are not for this command; the ones that matter are passed again.
    let flags =
        toolchain.environment.get("GOFLAGS").split_whitespace().filter(|flag| flag.contains("-modcacherw"));
    command.env("GOFLAGS", flags.chain(["-buildvcs=false"]).collect::<Vec<_>>().join(" "));
    command
        .env("CGO_ENABLED", if config.cgo { "1" } else { "0" })
        .env("PWD", &config.dir)
        .current_dir(&config.dir);
    let tags: Vec<&str> =
        config.tags.iter().map(String::as_str).chain(config.race.then_some("race")).collect();
    command.args(subcommand).arg(format!("-tags={}", tags.join(",")));
    command.args(match config.module_mode {
        ModuleMode::Automatic => None,
        ModuleMode::ReadOnly => Some("-mod=readonly"),
        ModuleMode::Vendor => Some("-mod=vendor"),
        ModuleMode::Update => Some("-mod=mod"),
    });
    for (flag, path) in [("-modfile", &config.modfile), ("-overlay", &config.overlay.file)] {
        command.args(path.iter().flat_map(|path| [flag.as_ref(), path.as_os_str()]));
    }
    command.stdin(Stdio::null()).stderr(Stdio::inherit());
    command
}

/// Runs `go`. If it fails it has said why, so the error has no text.
fn output_of(command: &mut Command) -> Result<Vec<u8>, Error> {
    let output =
        command.output().map_err(|error| Error::io("gust: run", command.get_program().as_ref(), &error))?;
    if output.status.success() { Ok(output.stdout) } else { Err(Error(String::new())) }
}

/// Lists the packages that `patterns` need, in the workspace of `go_work` or in none.
pub(super) fn list(
    toolchain: &Toolchain,
    config: &Config,
    go_work: Option<&Path>,
    patterns: &[String],
) -> Result<Vec<u8>, Error> {
    let mut command =
        go(toolchain, config, &["list", "-e", "-deps", "-json=ImportPath,Dir,DepOnly,Module,Error"]);
    command.env("GOWORK", go_work.unwrap_or(Path::new("off")));
    output_of(command.args(config.tests.then_some("-test")).arg("--").args(patterns))
}

/// Reads the output of [`list`].
pub(super) fn parse(config: &Config, output: &[u8]) -> Result<Answer, Error> {
    let mut answer = Answer::default();
    let mut modules = HashMap::default();
    for listed in serde_json::Deserializer::from_slice(output).into_iter::<ListedPackage>() {
        let listed =
            listed.map_err(|error| Error(format!("gust: reading the output of go list: {error}")))?;
        let (path, variant) = listed.import_path.split_once(' ').unwrap_or((&listed.import_path, ""));
        if !listed.dep_only && variant.is_empty() && !(config.tests && path.ends_with(".test")) {
            answer.roots.push(path.into());
        }
        let found = match (listed.module, listed.error) {
            (Some(module), _) if !listed.dir.as_os_str().is_empty() => Ok((
                listed.dir,
                modules.entry(module.path.clone()).or_insert_with(|| Arc::new(Module::from(module))).clone(),
            )),
            (_, Some(error)) => Err(error.err),
            _ => continue,
        };
        answer.packages.entry(path.into()).or_insert(found);
    }
    Ok(answer)
}

/// For `pkg@version`: makes a scratch module that requires what the package's own module does.
pub(super) fn list_at_version(
    toolchain: &Toolchain,
    config: &Config,
    arguments: &[String],
) -> Result<(Answer, Vec<String>), Error> {
    let version = arguments.iter().find_map(|argument| argument.split_once('@')).unwrap_or_default().1;
    let mut patterns = Vec::new();
    for argument in arguments {
        match argument.split_once('@') {
            Some((path, _)) if crate::patterns::is_directory(path) => {
                let kind = if path.starts_with('/') { "an absolute" } else { "a relative" };
                return Err(Error::go(format!(
                    "{argument}: argument must be a package path, not {kind} path"
                )));
            }
            Some((path, _)) if looks_standard(path) && toolchain.source_root().join(path).is_dir() => {
                return Err(Error::go(format!(
                    "{argument}: argument must not be a package in the standard library"
                )));
            }
            Some((path, given)) if given == version => patterns.push(path.to_owned()),
            _ => {
                return Err(Error::go(format!(
                    "{argument}: all arguments must refer to packages in the same module at the same version (@{version})"
                )));
            }
        }
    }
    let failed = |error| Error::io("gust: create a module in", &std::env::temp_dir(), &error);
    let scratch = tempfile::tempdir().map_err(failed)?;
    let release = toolchain.version.trim_start_matches("go").split([' ', '-']).next().unwrap_or_default();
    std::fs::write(scratch.path().join("go.mod"), format!("module scratch\n\ngo {release}\n"))
        .map_err(failed)?;

    let config = Config {
        dir: scratch.path().into(),
        module_mode: ModuleMode::Automatic,
        modfile: None,
        ..config.clone()
    };
    let mut get = go(toolchain, &config, &["get"]);
    let output =
        get.env("GOWORK", "off").arg("--").args(arguments).stderr(Stdio::piped()).output().map_err(failed)?;
    if !output.status.success() {
        return Err(Error(String::from_utf8_lossy(&output.stderr).trim_end().into()));
    }
    let answer = parse(&config, &list(toolchain, &config, None, &patterns)?)?;
    if let Some(Ok((_, module))) = answer.roots.first().and_then(|root| answer.packages.get(root)) {
        check_self_contained(&arguments[0], module)?;
    }
    Ok((answer, patterns))
}

/// Refuses a module that would be built with other dependencies than its authors build it with.
fn check_self_contained(argument: &str, module: &Module) -> Result<(), Error> {
    let file = ModFile::parse(&std::fs::read_to_string(module.dir.join("go.mod")).unwrap_or_default());
    let verb = match (file.replaces.is_empty(), file.excludes.is_empty()) {
        (true, true) => return Ok(()),
        (false, _) => "replace",
        (true, false) => "exclude",
    };
    Err(Error::go(format!(
        "{argument} (in {}@{}):\n\
         \tThe go.mod file for the module providing named packages contains one or\n\
         \tmore {verb} directives. It must not contain directives that would cause\n\
         \tit to be interpreted differently than if it were the main module.",
        module.path, module.version
    )))
}
