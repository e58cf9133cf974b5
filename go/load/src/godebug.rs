//! The default `GODEBUG` of an executable, which keeps the behaviour of the release it was written for.

use std::collections::BTreeMap;

use gust_syntax::literal::quote;

use crate::version::go_minor;
use crate::{GO_MINOR_VERSION, Graph, PackageIndex, Toolchain};

/// What the workspace or main module says.
#[derive(Clone, Debug)]
pub(crate) struct ModuleDefaults {
    /// Absent if there is no main module.
    pub go_minor_version: Option<u32>,
    pub godebugs: Vec<String>,
}

/// A setting that the standard library knows.
struct Setting {
    name: String,
    /// The release in which its default changed, and the value that restores the behaviour before.
    change: Option<(u32, String)>,
}

/// Reads the library's own table, which grows in patch releases. Each entry is on one line.
fn known_settings(toolchain: &Toolchain) -> Vec<Setting> {
    let table = std::fs::read_to_string(toolchain.source_root().join("internal/godebugs/table.go"))
        .unwrap_or_default();
    let setting = |line: &str| {
        let field =
            |key: &str| Some(line.split_once(key)?.1.split([',', '}']).next()?.trim().trim_matches('"'));
        let change =
            field("Changed:").and_then(|minor| Some((minor.parse().ok()?, field("Old:")?.to_owned())));
        Some(Setting { name: field("Name:")?.into(), change })
    };
    table.lines().filter(|line| line.trim_start().starts_with("{Name:")).filter_map(setting).collect()
}

/// Checks the text of a `//go:debug` line.
pub(crate) fn check_setting(toolchain: &Toolchain, text: &str) -> Result<(), String> {
    check_key_and_value(toolchain, text).map_err(|problem| format!("invalid //go:debug: {problem}"))
}

fn check_key_and_value(toolchain: &Toolchain, text: &str) -> Result<(), String> {
    let (key, value) = text.split_once('=').ok_or("missing key=value")?;
    match key {
        _ if key.contains([' ', '\t']) => Err("key contains space".into()),
        _ if value.contains([' ', '\t']) => Err("value contains space".into()),
        _ if key.contains(',') => Err("key contains comma".into()),
        _ if value.contains(',') => Err("value contains comma".into()),
        "default"
            if value.strip_prefix("go").and_then(go_minor).is_some_and(|minor| minor <= GO_MINOR_VERSION) =>
        {
            Ok(())
        }
        "default" => Err("value for default= must be goVERSION".into()),
        _ if known_settings(toolchain).iter().any(|setting| setting.name == key) => Ok(()),
        _ => Err(format!("unknown //go:debug setting {}", quote(key))),
    }
}

impl Graph {
    /// The value of `runtime.godebugDefault` in the executable whose main package is `main`.
    pub fn default_godebug(&self, main: PackageIndex) -> String {
        let package = &self[main];
        let fips = (self.toolchain.environment.get("GOFIPS140") == "latest").then_some("fips140=on");
        let from_module = self.main_module.godebugs.iter().map(String::as_str);
        let given = fips
            .into_iter()
            .chain(from_module)
            .chain(package.debug_settings.iter().map(|setting| setting.as_str()));
        let mut values: BTreeMap<_, _> = given.filter_map(|setting| setting.split_once('=')).collect();
        let requested = values.remove("default").and_then(|version| go_minor(version.strip_prefix("go")?));
        let of_package = package
            .module
            .as_ref()
            .map(|module| module.go_version.as_deref().and_then(go_minor).unwrap_or(0));
        let minor =
            requested.or(self.main_module.go_minor_version).or(of_package).unwrap_or(GO_MINOR_VERSION);
        let known = if minor < GO_MINOR_VERSION { known_settings(&self.toolchain) } else { Vec::new() };
        for setting in &known {
            if let Some((_, old)) = setting.change.as_ref().filter(|(changed, _)| *changed > minor) {
                values.entry(&setting.name).or_insert(old);
            }
        }
        values.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
    }
}
