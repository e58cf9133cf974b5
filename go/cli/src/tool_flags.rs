//! `-gcflags`, `-asmflags` and `-ldflags`: flags for Go's tools, each for the packages of a pattern.

use gust_build::{AssemblerFlags, HostOptions, LinkOptions, Options, PackageFlags};
use gust_load::{Config, Graph, Matcher, Package};
use gust_syntax::literal::quote;

use crate::flags::{Flag, Flags, option, split_words, switch};
use crate::{Failure, Result};

const COMPILER_FLAGS: &[Flag] = &[
    switch("N", "do not optimize").counter(),
    switch("l", "do not inline").counter(),
    switch("m", "print what is inlined and what escapes to the heap").counter(),
    switch("S", "print the machine code").counter(),
    switch("e", "report all errors, not only the first ten of a package"),
    switch("+", "hold the package to the rules of the runtime"),
    switch("dwarf", "write debug information (default true)"),
    option("lang", "go1.N", "compile as this language version"),
    option(
        "d",
        "settings",
        "checkptr checks uses of unsafe; maymorestack=runtime.mayMoreStackMove tests the compiler",
    ),
    TRIM_PATH,
    // These change nothing that a correct program can observe.
    switch("B", "").counter(),
    option("c", "n", ""),
    switch("smallframes", ""),
    switch("complete", ""),
    switch("dwarflocationlists", ""),
];

const TRIM_PATH: Flag =
    option("trimpath", "prefix[=>new];…", "remove or replace these prefixes of recorded paths");

const ASSEMBLER_FLAGS: &[Flag] = &[
    option("D", "name[=value]", "define a macro"),
    option("I", "dir", "look for included files in this directory too"),
    TRIM_PATH,
];

const LINKER_FLAGS: &[Flag] = &[
    switch("s", "omit the symbol table and debug information"),
    switch("w", "omit debug information"),
    option("X", "path.name=value", "set a string variable"),
    option("buildid", "id", "record this build ID"),
    option("B", "0xHEX", "record this GNU build ID; gobuildid derives one, and none leaves it out"),
    option(
        "linkmode",
        "mode",
        "link with the C compiler (external), without it (internal), or as needed (auto)",
    ),
    option("extld", "program", "the C compiler that links"),
    option("extldflags", "flags", "flags for the C compiler when it links"),
    option("r", "dirs", "have the dynamic loader look for libraries in these directories"),
    // These change nothing that a program can observe.
    switch("a", ""),
    switch("d", ""),
    switch("v", "").counter(),
    option("tmpdir", "dir", ""),
    switch("checklinkname", ""),
    switch("compressdwarf", ""),
];

/// The tools whose flags `gust help` lists.
pub const TOOLS: [(&str, &[Flag]); 3] =
    [("-gcflags", COMPILER_FLAGS), ("-asmflags", ASSEMBLER_FLAGS), ("-ldflags", LINKER_FLAGS)];

/// The values of one such flag. Of those whose pattern matches a package, the last counts.
struct PerPackage {
    /// Without a pattern, the flags are for the packages on the command line.
    values: Vec<(Option<Matcher>, Flags)>,
}

impl PerPackage {
    fn parse(flags: &Flags, name: &str, table: &[Flag], config: &Config) -> Result<Self> {
        let parse = |text: &str| {
            let (pattern, rest) = match text.trim_start() {
                text if text.is_empty() || text.starts_with('-') => (None, text),
                text => text
                    .split_once('=')
                    .map(|(pattern, rest)| (Some(pattern.trim()), rest))
                    .ok_or("missing =<value> in <pattern>=<value>")?,
            };
            let mut parsed = Flags::default();
            let words = split_words(rest)?;
            match parsed
                .take_all(&[table], &words)
                .map_err(|error| error.replace("provided but not defined", "not supported by Gust"))?
            {
                [] => Ok((pattern.map(|pattern| Matcher::new(pattern, config)), parsed)),
                [extra, ..] => Err(format!("unexpected argument {}", quote(extra))),
            }
        };
        let checked = |text| {
            parse(text).map_err(|error: String| {
                Failure::usage(format!("invalid value {} for flag -{name}: {error}", quote(text)))
            })
        };
        Ok(Self { values: flags.all(name).map(checked).collect::<Result<_>>()? })
    }

    fn of(&self, graph: &Graph, package: &Package) -> Option<&Flags> {
        let is_named = || {
            let is_test_of = |path| {
                package.for_test == Some(path) && package.import_path.as_str().starts_with(path.as_str())
            };
            graph
                .roots
                .iter()
                .any(|root| root.import_path == package.import_path || is_test_of(root.import_path))
        };
        let applies = |matcher: &Option<Matcher>| {
            matcher.as_ref().map_or_else(is_named, |matcher| matcher.matches(package))
        };
        self.values.iter().rev().find(|(matcher, _)| applies(matcher)).map(|(_, flags)| flags)
    }
}

/// Whether the fuzzer should watch a package. It must not see itself at work, nor what runs in the background.
fn is_fuzzed(package: &Package) -> bool {
    let path = package.import_path.as_str();
    let is_machinery = matches!(
        path.split('/').next(),
        Some("context" | "reflect" | "runtime" | "sync" | "syscall" | "testing" | "time")
    ) || path.starts_with("internal/")
        && !matches!(path, "internal/strconv" | "internal/stringslite" | "internal/zstd");
    !(package.std && is_machinery)
}

pub struct ToolFlags {
    compiler: PerPackage,
    assembler: PerPackage,
    linker: PerPackage,
}

impl ToolFlags {
    pub fn parse(flags: &Flags, config: &Config) -> Result<Self> {
        Ok(Self {
            assembler: PerPackage::parse(flags, "asmflags", ASSEMBLER_FLAGS, config)?,
            compiler: PerPackage::parse(flags, "gcflags", COMPILER_FLAGS, config)?,
            linker: PerPackage::parse(flags, "ldflags", LINKER_FLAGS, config)?,
        })
    }

    /// Applies `-lang` to the graph, and returns what the other compiler flags ask for.
    pub fn apply(&self, graph: &mut Graph, guides_fuzzing: bool) -> Result<Options> {
        let mut options = Options::default();
        for index in 0..graph.packages.len() {
            let flags = self.compiler.of(graph, &graph.packages[index]).cloned().unwrap_or_default();
            if let Some(language) = flags.get("lang") {
                let minor = language.strip_prefix("go1.").and_then(|minor| minor.parse().ok());
                graph.packages[index].go_minor_version =
                    (minor.filter(|&minor| minor <= gust_load::GO_MINOR_VERSION)).ok_or_else(|| {
                        Failure::usage(format!("gust: invalid value {} for -lang", quote(language)))
                    })?;
            }
            let mut checks_pointers = graph.config.race;
            for setting in flags.all("d").flat_map(|settings| settings.split(',')) {
                match setting {
                    "maymorestack=runtime.mayMoreStackMove" => options.may_move_stack = true,
                    "checkptr" | "checkptr=0" | "checkptr=1" => checks_pointers = setting != "checkptr=0",
                    _ => {
                        return Err(Failure::usage(format!(
                            "gust: the compiler flag -d={setting} is not supported"
                        )));
                    }
                }
            }
            options.package_flags.push(PackageFlags {
                as_runtime: flags.is_set("+"),
                no_optimize: flags.is_set("N"),
                // Higher levels turn inlining on again.
                no_inline: flags.level("l") == 1,
                explains: flags.is_set("m"),
                lists_code: flags.is_set("S"),
                checks_pointers,
                counts_edges: guides_fuzzing && is_fuzzed(&graph.packages[index]),
                path_rules: path_rules(&flags),
                assembler: self
                    .assembler
                    .of(graph, &graph.packages[index])
                    .map(assembler_flags)
                    .unwrap_or_default(),
            });
        }
        Ok(options)
    }

    pub fn reports_all_errors(&self, graph: &Graph, package: &Package) -> bool {
        self.compiler.of(graph, package).is_some_and(|flags| flags.is_set("e"))
    }

    /// How to link the executable whose main package is `main`.
    pub fn link_options(&self, graph: &Graph, main: &Package) -> Result<LinkOptions> {
        let flags = self.linker.of(graph, main).cloned().unwrap_or_default();
        let definition = |text: &str| match text.split_once('=').filter(|(name, _)| name.contains('.')) {
            Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
            None => Err(Failure::new("gust: -X flag requires argument of the form importpath.name=value")),
        };
        let without_dwarf =
            self.compiler.of(graph, main).is_some_and(|flags| flags.get("dwarf") == Some("false"));
        Ok(LinkOptions {
            is_temporary: false,
            strings: flags.all("X").map(definition).collect::<Result<_>>()?,
            omit_symbols: flags.is_set("s"),
            omit_dwarf: without_dwarf || flags.is_set(if flags.get("w").is_some() { "w" } else { "s" }),
            build_id: flags.get("buildid").map(str::to_owned),
            gnu_build_id: flags.text("B").filter(|&id| id != "gobuildid").map(gnu_build_id).transpose()?,
            host: HostOptions {
                linker: flags.text("extld").map(str::to_owned),
                flags: split_words(flags.get("extldflags").unwrap_or_default()).map_err(Failure::usage)?,
                run_path: flags.text("r").map(str::to_owned),
                is_forced: match flags.get("linkmode").unwrap_or("auto") {
                    "auto" | "internal" => false,
                    "external" => true,
                    other => return Err(Failure::usage(format!("gust: invalid linkmode: {}", quote(other)))),
                },
                position_independent: graph
                    .config
                    .recorded_flags
                    .get("-buildmode")
                    .is_some_and(|mode| mode == "pie"),
            },
        })
    }
}

// The build's options last as long as the process, so these two leak what they copy.
fn path_rules(flags: &Flags) -> &'static str {
    flags.get("trimpath").map_or("", |rules| rules.to_owned().leak())
}

fn assembler_flags(flags: &Flags) -> AssemblerFlags {
    let list = |name| &*flags.all(name).map(str::to_owned).collect::<Vec<_>>().leak();
    AssemblerFlags { defines: list("D"), include_dirs: list("I"), path_rules: path_rules(flags) }
}

fn gnu_build_id(text: &str) -> Result<Vec<u8>> {
    const MOST_DIGITS: usize = 64;
    let digits = if text == "none" { Some("") } else { text.strip_prefix("0x") };
    let bytes = digits.filter(|digits| digits.len() <= MOST_DIGITS).and_then(|digits| {
        (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok()).collect()
    });
    bytes
        .ok_or_else(|| Failure::usage(format!("gust: -B needs 0x and up to 32 bytes in hexadecimal: {text}")))
}
