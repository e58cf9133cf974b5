//! The state of the Git checkout that holds the main module, and the version that it implies.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::version::{compare_semver, is_canonical_semver};
use crate::{Error, Graph, Module, Package};

pub(crate) struct Status {
    pub settings: Vec<(&'static str, String)>,
    pub version: Option<String>,
}

fn failure(cause: &str) -> Error {
    Error(format!("error obtaining VCS status: {cause}\n\tUse -buildvcs=false to disable VCS stamping."))
}

fn checkout_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").is_dir())
}

/// `None` if there is no one checkout to describe, or stamping is optional and Git is not installed.
pub(crate) fn status(graph: &Graph, main: &Package, module: &Module) -> Result<Option<Status>, Error> {
    let Some(root) = checkout_of(&graph.config.dir) else { return Ok(None) };
    for (what, dir) in [("package", &main.dir), ("module", &module.dir)] {
        match checkout_of(dir) {
            Some(other) if other == root => {}
            Some(other) if graph.config.stamp_vcs.is_some() => {
                return Err(failure(&format!(
                    "main {what} is in repository {other:?} but current directory is in repository {root:?}"
                )));
            }
            _ => return Ok(None),
        }
    }
    if graph.config.stamp_vcs.is_none() && graph.toolchain.environment.programs("git").next().is_none() {
        return Ok(None);
    }
    let changes = git(root, &["status", "--porcelain"]).map_err(|error| failure(&error))?;
    let is_modified = !changes.is_empty();
    // This fails in a repository without commits, which is stamped without a revision.
    let head = git(
        root,
        &[
            "-c",
            "log.showsignature=false",
            "log",
            "-1",
            "--format=%H %cd",
            "--date=format-local:%Y-%m-%dT%H:%M:%SZ",
        ],
    );
    let head = head.unwrap_or_default();
    let mut status = Status { settings: vec![("vcs", "git".into())], version: None };
    if let Some((revision, time)) = head.trim().split_once(' ') {
        status.settings.extend([("vcs.revision", revision.into()), ("vcs.time", time.into())]);
        let version = root.join("go.mod").is_file().then(|| version(root, module, revision, time));
        status.version = version.map(|version| version + if is_modified { "+dirty" } else { "" });
    }
    status.settings.push(("vcs.modified", is_modified.to_string()));
    Ok(Some(status))
}

fn git(root: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    let output = command.args(arguments).current_dir(root).env("TZ", "UTC").stdin(Stdio::null()).output();
    match output.map_err(|error| error.to_string())? {
        output if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        output => Err(output.status.to_string().replace(':', "")),
    }
}

/// The commit's own tag, or else a pseudo-version that sorts just after the latest tag before it.
fn version(root: &Path, module: &Module, revision: &str, time: &str) -> String {
    let last_element = module.path.rsplit(['/', '.']).next().unwrap_or_default();
    let major = last_element
        .strip_prefix('v')
        .and_then(|number| number.parse::<u32>().ok())
        .filter(|&major| major >= 2);
    let subdirectory = module.dir.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy();
    let subdirectory =
        subdirectory.strip_suffix(last_element).filter(|_| major.is_some()).unwrap_or(&subdirectory);
    let latest_tag = |relation: &str| {
        let tags = git(root, &["tag", "--list", relation, revision]).unwrap_or_default();
        let fits = |tag: &&str| match major {
            Some(major) => tag.starts_with(&format!("v{major}.")),
            None => tag.starts_with("v0.") || tag.starts_with("v1."),
        };
        let versions = tags
            .lines()
            .filter_map(|tag| crate::modules::strip_path_prefix(tag, subdirectory.trim_end_matches('/')));
        let versions = versions.filter(|tag| is_canonical_semver(tag) && !tag.contains('+')).filter(fits);
        versions.max_by(|a, b| compare_semver(a, b)).map(str::to_owned)
    };
    latest_tag("--points-at").unwrap_or_else(|| {
        let base = match latest_tag("--merged") {
            None => format!("v{}.0.0-", major.unwrap_or(0)),
            Some(prerelease) if prerelease.contains('-') => format!("{prerelease}.0."),
            Some(release) => {
                let (series, patch) = release.rsplit_once('.').unwrap_or_default();
                format!("{series}.{}-0.", patch.parse::<u128>().unwrap_or(0) + 1)
            }
        };
        format!("{base}{}-{revision:.12}", time.replace(|c: char| !c.is_ascii_digit(), ""))
    })
}
