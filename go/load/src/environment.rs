//! Go's settings: the process environment, over the file of `go env -w`, over `GOROOT/go.env`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The values of Go's environment variables.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    values: BTreeMap<String, String>,
}

impl Environment {
    /// The settings of this process and its user.
    pub fn of_process() -> Self {
        let is_text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let mut environment = Self::from_pairs(std::env::vars_os().filter_map(is_text));
        let file = match environment.get("GOENV") {
            "off" => None,
            "" => environment.base_directory("XDG_CONFIG_HOME", ".config").map(|dir| dir.join("go/env")),
            path => Some(path.into()),
        };
        file.iter().for_each(|file| environment.add_defaults(file));
        environment
    }

    /// Exactly these settings.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { values: pairs.into_iter().filter(|(_, value)| !value.is_empty()).collect() }
    }

    /// Adds the `NAME=value` lines of a file, if it exists, for the names that have no value yet.
    pub(crate) fn add_defaults(&mut self, file: &Path) {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let settings = text.lines().filter_map(|line| line.split_once('='));
        for (name, value) in
            settings.rev().filter(|(name, _)| name.starts_with(|c: char| c.is_ascii_uppercase()))
        {
            self.values.entry(name.into()).or_insert_with(|| value.into());
        }
    }

    /// The value of a variable, which is empty if it is not set.
    pub fn get(&self, name: &str) -> &str {
        self.get_or(name, "")
    }

    /// The value of a variable, or `default` if it is not set.
    pub fn get_or<'a>(&'a self, name: &str, default: &'a str) -> &'a str {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty()).unwrap_or(default)
    }

    /// The directory that an XDG `variable` names, or else `in_home` under the home directory.
    pub fn base_directory(&self, variable: &str, in_home: &str) -> Option<PathBuf> {
        self.path(variable).or_else(|| Some(self.path("HOME")?.join(in_home)))
    }

    fn path(&self, variable: &str) -> Option<PathBuf> {
        self.values.get(variable).map(PathBuf::from)
    }

    /// The first entry of `GOPATH`.
    pub fn gopath(&self) -> Option<PathBuf> {
        let first = self.get("GOPATH").split(':').find(|entry| !entry.is_empty());
        first.map(PathBuf::from).or_else(|| Some(self.path("HOME")?.join("go")))
    }

    /// Where downloaded modules are.
    pub fn module_cache(&self) -> Option<PathBuf> {
        self.path("GOMODCACHE").or_else(|| Some(self.gopath()?.join("pkg/mod")))
    }

    /// Where `install` puts executables.
    pub fn install_directory(&self) -> Option<PathBuf> {
        self.path("GOBIN").or_else(|| Some(self.gopath()?.join("bin")))
    }

    /// The executables called `name` on the `PATH`, in order.
    pub fn programs(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        use std::os::unix::fs::PermissionsExt;
        let is_executable = |path: &PathBuf| {
            path.metadata().is_ok_and(|meta| meta.is_file() && meta.permissions().mode() & 0o111 != 0)
        };
        self.get("PATH").split(':').map(move |dir| Path::new(dir).join(name)).filter(is_executable)
    }
}
