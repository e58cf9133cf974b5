//! Which flags a package may give the C tools.
//!
//! The lists are read from the source of the installed `go` command, so they are exactly its own, and
//! follow its security fixes.

use std::sync::LazyLock;

use gust_load::Toolchain;
use regex_lite::Regex;

use crate::Outcome;

const SOURCE: &str = "cmd/go/internal/work/security.go";

#[derive(Clone, Copy)]
pub(crate) enum Tool {
    Compiler,
    Linker,
    PkgConfig,
}

pub(crate) struct Allowed<'a> {
    toolchain: &'a Toolchain,
    source: String,
}

/// Whether an argument cannot be taken for a flag or a response file.
pub(crate) fn is_safe_argument(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '/') || !c.is_ascii())
}

fn whole(pattern: &str) -> Result<Regex, regex_lite::Error> {
    Regex::new(&format!("^(?:{pattern})$"))
}

impl<'a> Allowed<'a> {
    pub fn read(toolchain: &'a Toolchain) -> Outcome<Self> {
        let path = toolchain.source_root().join(SOURCE);
        let unreadable = |error| format!("cannot check #cgo flags: {}: {error}", path.display());
        Ok(Self { toolchain, source: std::fs::read_to_string(&path).map_err(unreadable)? })
    }

    /// The strings in the Go variable `name`, a list with one on each line.
    fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        static ENTRY: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"^\s*(?:re\(`([^`]*)`|"([^"]*)")"#).expect("it is valid"));
        let rest = self.source.split_once(&format!("\nvar {name} = ")).map_or("", |(_, rest)| rest);
        let lines = rest.lines().take_while(|line| *line != "}");
        lines.filter_map(|line| {
            ENTRY.captures(line)?.iter().skip(1).flatten().next().map(|text| text.as_str())
        })
    }

    /// What matches any pattern of a list. An absent list matches no flag.
    fn any_of(&self, name: &str) -> Outcome<Regex> {
        let patterns: Vec<_> = self.list(name).chain([r"[^\s\S]"]).collect();
        whole(&patterns.join("|")).map_err(|error| format!("cannot check #cgo flags: {SOURCE}: {error}"))
    }

    fn user_pattern(&self, verb: &str, suffix: &str) -> Outcome<Option<Regex>> {
        let name = format!("CGO_{verb}_{suffix}");
        let pattern = Some(self.toolchain.environment.get(&name))
            .filter(|pattern| !pattern.is_empty() && !verb.is_empty());
        pattern.map(whole).transpose().map_err(|error| format!("parsing ${name}: {error}"))
    }

    /// `verb` names the settings that widen or narrow the list; `source` is for the message.
    pub fn check(&self, tool: Tool, verb: &str, source: &str, flags: &[String]) -> Outcome<()> {
        let stem = ["Compiler", "Linker", "PkgConfig"][tool as usize];
        let (valid, invalid) =
            (self.any_of(&format!("valid{stem}Flags"))?, self.any_of(&format!("invalid{stem}Flags"))?);
        let with_argument = format!("valid{stem}FlagsWithNextArg");
        let (allow, disallow) = (self.user_pattern(verb, "ALLOW")?, self.user_pattern(verb, "DISALLOW")?);
        let is_listed = |flag: &str| valid.is_match(flag) && !invalid.is_match(flag);
        let matches =
            |pattern: &Option<Regex>, flag| pattern.as_ref().is_some_and(|pattern| pattern.is_match(flag));
        let refuse = |what: String| {
            Err(format!("invalid flag in {source}: {what} (see https://go.dev/s/invalidflag)"))
        };

        let mut flags = flags.iter().map(String::as_str);
        while let Some(flag) = flags.next() {
            let pushed = flag.strip_prefix("-Wl,").filter(|parts| parts.starts_with("--push-state,"));
            let is_valid = pushed.map_or(is_listed(flag), |parts| {
                parts.split(',').all(|part| is_listed(&format!("-Wl,{part}")))
            });
            match (matches(&disallow, flag), is_valid || matches(&allow, flag)) {
                (false, true) => {}
                (false, false) if self.list(&with_argument).any(|known| known == flag) => {
                    match flags.next() {
                        Some(argument) if can_follow(flag, argument) => {}
                        argument => {
                            return refuse(format!("{flag} {}", argument.unwrap_or("without argument")));
                        }
                    }
                }
                _ => return refuse(flag.to_owned()),
            }
        }
        Ok(())
    }
}

fn can_follow(flag: &str, argument: &str) -> bool {
    match argument.strip_prefix("-Wl,") {
        Some(inner) => flag.starts_with("-Wl,") && is_safe_argument(inner) && !inner.contains(','),
        None if flag == "-I" && argument.starts_with(['=', '$']) => {
            argument.starts_with("$SYSROOT") || argument.strip_prefix('=').is_some_and(is_safe_argument)
        }
        None => is_safe_argument(argument),
    }
}

#[cfg(test)]
mod tests {
    use super::{Allowed, Tool};

    #[test]
    fn flags_that_could_run_code_are_refused() {
        let toolchain = gust_load::Toolchain::find().unwrap();
        let allowed = Allowed::read(&toolchain).unwrap();
        let passes = |tool, flags: &str| {
            allowed.check(tool, "", "test", &flags.split(' ').map(String::from).collect::<Vec<_>>()).is_ok()
        };
        assert!(passes(Tool::Compiler, "-O2 -DA=1 -I /usr/include -std=c99 -Wall"));
        assert!(passes(Tool::Linker, "-lm -L/lib -Wl,-rpath -Wl,/lib -Wl,--push-state,--as-needed lib/a.a"));
        assert!(passes(Tool::PkgConfig, "--static"));
        for flags in ["-fplugin=p.so", "@file", "-I @file", "-I", "-Wp,-MD,x", "-D@x", "-O2\n-B."] {
            assert!(!passes(Tool::Compiler, flags), "{flags}");
        }
        for flags in
            ["-Wl,-plugin,p.so", "-lto_library", "-Wl,--push-state,-plugin", "-Wl,-rpath -Wl,a,-plugin"]
        {
            assert!(!passes(Tool::Linker, flags), "{flags}");
        }
    }
}
