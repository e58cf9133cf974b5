//! The record of modules and settings that `debug.ReadBuildInfo` and `go version -m` read.

use std::collections::BTreeMap;

use gust_syntax::literal::quote;

use crate::{Error, Graph, Module, PackageIndex, vcs};

/// The markers by which tools find the record in an executable.
const START: u128 = 0x3077_af0c_9274_0802_41e1_c107_e6d6_18e6;
const END: u128 = 0xf932_4331_8618_2072_0082_4210_4116_d8f2;

impl Graph {
    /// The value of `runtime.modinfo`, with its markers, for the executable whose main package is `main`.
    /// It may run `git`; see [`Config::stamp_vcs`](crate::Config::stamp_vcs).
    pub fn modinfo(&self, main: PackageIndex) -> Result<Vec<u8>, Error> {
        let package = &self[main];
        let wants_vcs = self.config.stamp_vcs.unwrap_or(package.for_test.is_none());
        let checkout = package.module.as_ref().filter(|module| wants_vcs && module.version.is_empty());
        let status = checkout.map(|module| vcs::status(self, package, module)).transpose()?.flatten();
        let mut text = format!("path\t{}\n", package.import_path);
        if let Some(module) = &package.module {
            let version =
                status.as_ref().and_then(|status| status.version.clone()).unwrap_or(module.version.clone());
            text += &module_line("mod", &Module { version, ..Module::clone(module) });
        }
        let modules = self.program(main).into_iter().filter_map(|index| self[index].module.as_deref());
        let others =
            modules.filter(|module| package.module.as_ref().is_none_or(|own| own.path != module.path));
        let dependencies: BTreeMap<_, _> = others.map(|module| (&module.path, module)).collect();
        text.extend(dependencies.values().map(|module| module_line("dep", module)));
        for (key, value) in
            self.settings(main).into_iter().chain(status.into_iter().flat_map(|status| status.settings))
        {
            let value = if value.contains([' ', '\t', '\r', '\n', '"', '`']) { quote(&value) } else { value };
            text += &format!("build\t{key}={value}\n");
        }
        Ok([&START.to_be_bytes(), text.as_bytes(), &END.to_be_bytes()].concat())
    }

    /// The value of `runtime.Version()`, which names the experiments that differ from the default.
    pub fn runtime_version(&self) -> String {
        let version = &self.toolchain.version;
        match self.config.experiments.changes().join(",") {
            changes if changes.is_empty() => version.clone(),
            changes => format!("{version}{}X:{changes}", if version.contains('-') { ' ' } else { '-' }),
        }
    }

    fn settings(&self, main: PackageIndex) -> Vec<(&'static str, String)> {
        let (config, environment) = (&self.config, &self.toolchain.environment);
        let flag = |name| config.recorded_flags.get(name).cloned();
        let when = |condition: bool| condition.then(|| "true".to_owned());
        let unless_empty = |value: String| (!value.is_empty()).then_some(value);
        // Flags for other tools often hold paths, which `-trimpath` must keep out.
        let c_flags =
            |name| (name, (config.cgo && !config.trimpath).then(|| environment.get(name).to_owned()));
        let settings = [
            ("-asmflags", flag("-asmflags")),
            ("-buildmode", flag("-buildmode").or(Some("exe".into()))),
            ("-compiler", Some("gc".into())),
            ("-gcflags", flag("-gcflags")),
            ("-ldflags", flag("-ldflags").filter(|_| !config.trimpath)),
            ("-cover", flag("-cover")),
            ("-race", when(config.race)),
            ("-tags", unless_empty(config.tags.join(","))),
            ("-trimpath", when(config.trimpath)),
            ("DefaultGODEBUG", unless_empty(self.default_godebug(main))),
            ("CGO_ENABLED", Some(u8::from(config.cgo).to_string())),
            c_flags("CGO_CFLAGS"),
            c_flags("CGO_CPPFLAGS"),
            c_flags("CGO_CXXFLAGS"),
            c_flags("CGO_LDFLAGS"),
            ("GOARCH", Some("amd64".into())),
            ("GOEXPERIMENT", unless_empty(environment.get("GOEXPERIMENT").into())),
            ("GOFIPS140", (environment.get("GOFIPS140") == "latest").then(|| "latest".into())),
            ("GOOS", Some("linux".into())),
            ("GOAMD64", Some(format!("v{}", config.amd64_level))),
        ];
        settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

fn module_line(keyword: &str, module: &Module) -> String {
    let named = |path: &str, version: &str| {
        format!("{path}\t{}", if version.is_empty() { "(devel)" } else { version })
    };
    let own = named(&module.path, &module.version);
    match &module.replacement {
        Some((path, version)) => {
            format!("{keyword}\t{own}\n=>\t{}\t{}\n\n", named(path, version), module.sum)
        }
        None => format!("{keyword}\t{own}\t{}\n", module.sum),
    }
}
