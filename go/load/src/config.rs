//! The settings that decide which packages and files make up a build.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::files::clean;
use crate::{Error, Experiments, GO_MINOR_VERSION, Toolchain};

/// The value of `-mod`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ModuleMode {
    /// `Vendor` if there is a vendor directory, and otherwise `ReadOnly`.
    #[default]
    Automatic,
    ReadOnly,
    Vendor,
    /// `go` may update `go.mod`.
    Update,
}

/// What to load, besides the patterns.
#[derive(Clone, Debug)]
pub struct Config {
    /// The absolute directory from which patterns and `go.mod` are looked up.
    pub dir: PathBuf,
    /// The tags of `-tags`.
    pub tags: Vec<String>,
    pub cgo: bool,
    pub race: bool,
    pub trimpath: bool,
    /// The `N` of `GOAMD64=vN`.
    pub amd64_level: u32,
    pub experiments: Experiments,
    pub module_mode: ModuleMode,
    pub modfile: Option<PathBuf>,
    pub overlay: Overlay,
    /// Whether to load the tests of the packages that the patterns name.
    pub tests: bool,
    /// With `tests`: whether a package without test files gets an empty test too.
    pub tests_without_files: bool,
    /// More packages to load, ahead of the others. Each test's main package imports them.
    pub extra_packages: Vec<String>,
    /// The cache, if there is one. The loader keeps there which modules `go` has selected.
    pub store: Option<gust_cache::Store>,
    /// `-buildvcs`; `None` is `auto`.
    pub stamp_vcs: Option<bool>,
    /// Flags that an executable records, such as `-ldflags`, each with its value.
    pub recorded_flags: BTreeMap<&'static str, String>,
}

impl Config {
    /// The settings that the environment gives, for a command run in `dir`.
    pub fn new(toolchain: &Toolchain, dir: impl Into<PathBuf>) -> Result<Self, Error> {
        let environment = &toolchain.environment;
        let (os, arch) = (environment.get_or("GOOS", "linux"), environment.get_or("GOARCH", "amd64"));
        if (os, arch) != ("linux", "amd64") {
            return Err(Error(format!(
                "gust: unsupported GOOS/GOARCH pair {os}/{arch}: only linux/amd64 is supported"
            )));
        }
        if environment.get("GO111MODULE") == "off" {
            return Err(Error("gust: GO111MODULE=off is not supported: only modules are".into()));
        }
        if !matches!(environment.get("GOFIPS140"), "" | "off" | "latest") {
            return Err(Error(
                "gust: GOFIPS140 must be off or latest: frozen snapshots are not supported".into(),
            ));
        }
        let level =
            ["v1", "v2", "v3", "v4"].iter().position(|&level| level == environment.get_or("GOAMD64", "v1"));
        let cgo = match environment.get("CGO_ENABLED") {
            "0" => false,
            "1" => true,
            _ => !environment.get("CC").is_empty() || environment.programs("gcc").next().is_some(),
        };
        Ok(Self {
            dir: dir.into(),
            tags: Vec::new(),
            cgo,
            race: false,
            trimpath: false,
            amd64_level: level.ok_or_else(|| Error::go("invalid GOAMD64: must be v1, v2, v3, v4"))? as u32
                + 1,
            experiments: Experiments::parse(environment.get("GOEXPERIMENT"))?,
            module_mode: ModuleMode::Automatic,
            modfile: None,
            overlay: Overlay::default(),
            tests: false,
            tests_without_files: false,
            extra_packages: Vec::new(),
            store: None,
            stamp_vcs: None,
            recorded_flags: BTreeMap::new(),
        })
    }

    /// Whether a build tag is set.
    pub fn has_tag(&self, tag: &str) -> bool {
        let is_up_to = |prefix: &str, limit: u32| {
            let number = tag.strip_prefix(prefix).filter(|digits| !digits.starts_with('0'));
            number.and_then(|digits| digits.parse::<u32>().ok()).is_some_and(|number| number <= limit)
        };
        matches!(tag, "linux" | "unix" | "amd64" | "gc")
            || tag == "cgo" && self.cgo
            || tag == "race" && self.race
            || tag == "boringcrypto" && self.has_tag("goexperiment.boringcrypto")
            || is_up_to("go1.", GO_MINOR_VERSION)
            || is_up_to("amd64.v", self.amd64_level)
            || tag
                .strip_prefix("goexperiment.")
                .is_some_and(|name| self.experiments.iter().any(|on| on == name))
            || self.tags.iter().any(|given| given == tag)
    }

    /// `path` as an absolute path without `.` and `..`.
    pub fn absolute(&self, path: impl AsRef<Path>) -> PathBuf {
        clean(&self.dir.join(path))
    }
}

/// The file substitutions of `-overlay`.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    /// The JSON file that it was read from.
    pub(crate) file: Option<PathBuf>,
    /// The file to read in place of each path, or `None` to hide it.
    pub(crate) replacements: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl Overlay {
    /// Reads the JSON file at `path`. Relative paths start from `dir`.
    pub fn read(path: &Path, dir: &Path) -> Result<Self, Error> {
        #[derive(serde::Deserialize)]
        struct Json {
            #[serde(rename = "Replace", alias = "replace", default)]
            replace: BTreeMap<String, String>,
        }
        let file = dir.join(path);
        let text =
            std::fs::read(&file).map_err(|error| Error::io("go: reading overlay: open", path, &error))?;
        let json: Json = serde_json::from_slice(&text)
            .map_err(|error| Error::go(format!("parsing overlay JSON: {error}")))?;
        let absolute =
            |(from, to): (String, String)| (clean(&dir.join(from)), (!to.is_empty()).then(|| dir.join(to)));
        Ok(Self { file: Some(file), replacements: json.replace.into_iter().map(absolute).collect() })
    }
}
