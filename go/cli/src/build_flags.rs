//! The flags that all compiling commands share, and the load that they ask for.

use gust_load::{Config, ModuleMode, Overlay, Toolchain};
use gust_syntax::literal::quote;

use crate::flags::{Flag, Flags, option, split_words, switch};
use crate::{Failure, Result};

pub const BUILD_FLAGS: &[Flag] = &[
    option("C", "dir", "change to dir first; it must be the first flag"),
    switch("a", "compile everything again, without reading the cache"),
    option("p", "n", "use n threads, and run n test executables at once"),
    switch("v", "print the names of the packages that have to be checked"),
    switch("x", "print each link and run"),
    switch("n", "print them, but write and run nothing"),
    switch("work", "print the name of the temporary directory, and keep it"),
    switch("json", "print errors, and the events of tests, as JSON"),
    option("tags", "list", "set more build tags, separated by commas"),
    switch("trimpath", "keep file system paths out of the executable"),
    switch("race", "detect data races"),
    switch("cover", "count the statements that run"),
    option("covermode", "mode", "record set, count or atomic"),
    option("coverpkg", "patterns", "instrument the packages that these match"),
    option("mod", "mode", "treat modules as readonly, vendor or mod"),
    option("modfile", "file", "read this file in place of go.mod"),
    switch("modcacherw", "leave downloaded modules writable"),
    option("overlay", "file", "replace source files as this JSON file says"),
    switch("buildvcs", "record the Git revision: true, false or auto"),
    option("buildmode", "mode", "build an exe or a pie"),
    option("gcflags", "'[pattern=]flags'", "pass flags to the compiler"),
    option("asmflags", "'[pattern=]flags'", "pass flags to the assembler"),
    option("ldflags", "'[pattern=]flags'", "pass flags to the linker"),
    option("pgo", "file", "accepted; the profile is not used"),
    option("debug-trace", "file", "write a timeline that Perfetto opens"),
    switch("timings", "print the time that each phase took"),
    switch("compile-all", "generate code for the named packages even where no program needs it"),
    // These only tell `go` where to keep compiled packages.
    option("installsuffix", "suffix", ""),
    option("pkgdir", "dir", ""),
    option("compiler", "name", ""),
    option("gccgoflags", "flags", ""),
    option("toolexec", "command", ""),
    option("debug-actiongraph", "file", ""),
    switch("msan", ""),
    switch("asan", ""),
    switch("linkshared", ""),
];

const REFUSED: [&str; 5] = ["toolexec", "debug-actiongraph", "msan", "asan", "linkshared"];

fn invalid(flag: &str, value: &str, reason: &str) -> Failure {
    Failure::usage(format!("invalid value {} for flag -{flag}: {reason}", quote(value)))
}

/// The value of `-p`.
pub fn parallelism(flags: &Flags) -> Result<usize> {
    match flags.get("p") {
        Some(text) => match text.parse::<isize>().map_err(|_| invalid("p", text, "parse error"))? {
            count @ 1.. => Ok(count.unsigned_abs()),
            count => Err(Failure::new(format!("go: -p must be a positive integer: {count}"))),
        },
        None => Ok(std::thread::available_parallelism().map_or(1, usize::from)),
    }
}

fn refuse_unsupported(flags: &Flags) -> Result {
    let is_given = |name: &&str| flags.text(name).is_some() && flags.is_set(name);
    let outside = |name: &str, allowed: &[&str]| {
        flags.get(name).filter(|value| !allowed.contains(value)).map(|value| format!("{name}={value}"))
    };
    let refused = (REFUSED.into_iter().find(is_given).map(str::to_owned))
        .or_else(|| outside("compiler", &["gc"]))
        .or_else(|| outside("buildmode", &["default", "exe", "pie"]));
    if let Some(flag) = refused {
        return Err(Failure::usage(format!("gust: -{flag} is not supported")));
    }
    flags.get("C").map_or(Ok(()), |dir| Err(invalid("C", dir, "-C flag must be first flag on command line")))
}

/// What to load.
pub fn config(toolchain: &Toolchain, flags: &Flags) -> Result<Config> {
    refuse_unsupported(flags)?;
    let mut config = Config::new(toolchain, crate::process::working_directory()?)?;
    let tags = flags.get("tags").unwrap_or_default();
    config.tags = match tags.contains([' ', '\'']) {
        true if tags.contains(',') => {
            return Err(Failure::usage("go: -tags space-separated list contains comma"));
        }
        true => split_words(tags).map_err(|error| invalid("tags", tags, &error))?,
        false => tags.split(',').filter(|tag| !tag.is_empty()).map(str::to_owned).collect(),
    };
    config.race = flags.is_set("race");
    if config.race && !config.cgo {
        return Err(Failure::usage("go: -race requires cgo; enable cgo by setting CGO_ENABLED=1"));
    }
    if crate::coverage::mode(flags)?.is_some() {
        config.extra_packages.extend(gust_test::COVER_IMPORTS.map(Into::into));
        config.recorded_flags.insert("-cover", "true".into());
        config.tests_without_files = true;
    }
    config.trimpath = flags.is_set("trimpath");
    config.module_mode = match flags.text("mod") {
        None => ModuleMode::Automatic,
        Some("readonly") => ModuleMode::ReadOnly,
        Some("vendor") => ModuleMode::Vendor,
        Some("mod") => ModuleMode::Update,
        Some(other) => {
            return Err(Failure::new(format!(
                "-mod={other} not supported (can be '', 'mod', 'readonly', or 'vendor')"
            )));
        }
    };
    config.modfile = flags.text("modfile").map(|path| config.absolute(path));
    if let Some(path) = flags.text("overlay") {
        config.overlay = Overlay::read(path.as_ref(), &config.dir)?;
    }
    if let Some(profile) = flags.text("pgo").filter(|value| !matches!(*value, "auto" | "off")) {
        std::fs::metadata(profile).map_err(|error| Failure::io("-pgo: open", profile.as_ref(), &error))?;
    }
    config.stamp_vcs = flags.get("buildvcs").filter(|&value| value != "auto").map(|value| value == "true");
    for flag in ["-asmflags", "-gcflags", "-ldflags", "-buildmode"] {
        let value = flags.text(&flag[1..]).filter(|&value| value != "default");
        config.recorded_flags.extend(value.map(|value| (flag, value.to_owned())));
    }
    Ok(config)
}
