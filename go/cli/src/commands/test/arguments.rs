//! The command line of `gust test`, where flags and packages mix and unknown flags are the test's own.

use std::path::Path;
use std::time::Duration;

use gust_syntax::literal::quote;
use gust_test::{Reporting, format_duration, parse_duration};

use crate::Result;
use crate::commands::Invocation;
use crate::flags::{Flag, Flags, Stop, option, split_words, switch};

pub const OWN_FLAGS: &[Flag] = &[
    switch("c", "write the test executable, and do not run it"),
    option("o", "output", "keep the test executable in this file or directory"),
    option("coverprofile", "file", "write a coverage profile"),
    option("vet", "list", "run go vet with these checks first; by default none run"),
];

pub const FORWARDED_FLAGS: &[Flag] = &[
    option("run", "regexp", "run only these tests").forwarded(),
    option("skip", "regexp", "leave out these tests").forwarded(),
    switch("v", "print each test and its log").forwarded(),
    option("count", "n", "run each test n times, without using a cached result").forwarded(),
    switch("short", "tell long tests to shorten themselves").forwarded(),
    option("timeout", "duration", "panic after this long (default 10m)").forwarded(),
    switch("failfast", "start no test after a failure").forwarded(),
    option("shuffle", "off|on|seed", "run tests in random order").forwarded(),
    option("list", "regexp", "list these tests and run none").forwarded(),
    option("parallel", "n", "run n parallel tests at once").forwarded(),
    option("cpu", "list", "run with each of these values of GOMAXPROCS").forwarded(),
    switch("fullpath", "show whole paths in failures").forwarded(),
    switch("artifacts", "keep test artifacts in the output directory").forwarded(),
    option("bench", "regexp", "run these benchmarks").forwarded(),
    option("benchtime", "t", "run each benchmark this long, or Nx times").forwarded(),
    switch("benchmem", "report the allocations of benchmarks").forwarded(),
    option("fuzz", "regexp", "fuzz this target").forwarded(),
    option("fuzztime", "t", "fuzz this long, or Nx times").forwarded(),
    option("fuzzminimizetime", "t", "minimize a failing input this long").forwarded(),
    option("outputdir", "dir", "write profiles to this directory").forwarded(),
    option("cpuprofile", "file", "write a CPU profile").forwarded(),
    option("memprofile", "file", "write an allocation profile").forwarded(),
    option("memprofilerate", "n", "sample once in n bytes").forwarded(),
    option("blockprofile", "file", "write a blocking profile").forwarded(),
    option("blockprofilerate", "n", "sample once in n nanoseconds of blocking").forwarded(),
    option("mutexprofile", "file", "write a profile of contended mutexes").forwarded(),
    option("mutexprofilefraction", "n", "sample one in n contentions").forwarded(),
    option("trace", "file", "write an execution trace").forwarded(),
];

/// Those that `pprof` reads together with the executable.
const PROFILES: [&str; 4] = ["cpuprofile", "memprofile", "blockprofile", "mutexprofile"];

/// With any other flag for the executable, a result is not cached.
const CACHEABLE: [&str; 12] = [
    "benchtime",
    "cpu",
    "failfast",
    "fullpath",
    "list",
    "outputdir",
    "parallel",
    "run",
    "short",
    "skip",
    "timeout",
    "v",
];

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Arguments {
    pub patterns: Vec<String>,
    /// What to pass to each test executable.
    pub for_executable: Vec<String>,
    /// The words of `-exec`.
    pub wrapper: Vec<String>,
    /// Absent if the executable is never to be stopped.
    pub timeout: Option<Duration>,
    /// The first flag that asks for a profile or a trace.
    pub profile: Option<&'static str>,
    /// Whether benchmarks or the fuzzer run, which need the machine to themselves.
    pub is_measuring: bool,
    pub reporting: Reporting,
    pub is_cacheable: bool,
}

/// An argument for the executable.
enum Passed {
    Known(&'static str, String),
    Unknown(String),
}

impl Arguments {
    /// `flags` has those of `GOFLAGS`, and gains those of the command line.
    pub fn parse(invocation: &Invocation<'_>, flags: &mut Flags) -> Result<Self> {
        let defaults: Vec<_> = flags.iter().filter_map(Passed::known).collect();
        let (patterns, explicit) = split(invocation, flags)?;
        check_values(flags).map_err(|message| invocation.usage(&message))?;
        let timeout = flags.get("timeout").and_then(parse_duration).unwrap_or(DEFAULT_TIMEOUT);
        let profile = PROFILES.into_iter().chain(["trace"]).find(|name| flags.text(name).is_some());
        let (is_json, is_fuzzing) = (flags.is_set("json"), flags.text("fuzz").is_some());
        let is_measuring = is_fuzzing || flags.text("bench").is_some();

        let mut passed = Vec::from_iter(is_json.then(|| Passed::Known("v", "test2json".into())));
        let is_kept = |argument: &Passed| !(is_json && argument.name() == Some("v"));
        let is_overridden = |default: &Passed| explicit.iter().any(|given| given.name() == default.name());
        passed.extend(defaults.into_iter().filter(|default| is_kept(default) && !is_overridden(default)));
        if flags.get("timeout").is_none() && !is_fuzzing {
            passed.push(Passed::Known("timeout", format_duration(timeout)));
        }
        if flags.get("outputdir").is_none() && (profile.is_some() || flags.is_set("artifacts")) {
            passed.push(Passed::Known("outputdir", String::new()));
        }
        passed.extend(explicit.into_iter().filter(is_kept));

        let is_direct = patterns.is_empty() || is_measuring;
        let shows_passes = is_direct || is_json || flags.is_set("v") || flags.text("list").is_some();
        let is_framed = is_json || flags.get("v") == Some("test2json");
        let is_cacheable = |argument: &Passed| argument.name().is_some_and(|name| CACHEABLE.contains(&name));
        let dir = crate::process::working_directory()?;
        Ok(Self {
            is_cacheable: passed.iter().all(is_cacheable)
                && !patterns.is_empty()
                && flags.text("exec").is_none(),
            for_executable: passed.into_iter().map(|argument| argument.spelled(&dir)).collect(),
            wrapper: split_words(flags.get("exec").unwrap_or_default())
                .map_err(|error| invocation.usage(&error))?,
            timeout: (!timeout.is_zero() && !is_measuring).then_some(timeout),
            reporting: Reporting { shows_passes, is_framed, is_direct },
            patterns,
            profile,
            is_measuring,
        })
    }

    pub fn needs_executable_afterwards(&self) -> bool {
        self.profile.is_some_and(|profile| PROFILES.contains(&profile))
    }
}

impl Passed {
    fn known((name, value): (&'static str, &str)) -> Option<Self> {
        FORWARDED_FLAGS.iter().any(|flag| flag.name == name).then(|| Self::Known(name, value.into()))
    }

    fn name(&self) -> Option<&'static str> {
        if let Self::Known(name, _) = self { Some(name) } else { None }
    }

    /// The executable runs in its package's directory, so a path is made to start from `dir`.
    fn spelled(self, dir: &Path) -> String {
        match self {
            Self::Known("outputdir", path) => {
                format!("-test.outputdir={}", dir.join(path).components().as_path().display())
            }
            Self::Known("timeout", text) => {
                format!("-test.timeout={}", format_duration(parse_duration(&text).unwrap_or_default()))
            }
            Self::Known(name, value) => format!("-test.{name}={value}"),
            Self::Unknown(argument) => argument,
        }
    }
}

/// Checks the values that `go` would not leave to the executable.
fn check_values(flags: &Flags) -> std::result::Result<(), String> {
    let is_valid = |&(name, value): &(&str, &str)| match name {
        "timeout" => parse_duration(value).is_some(),
        "shuffle" if matches!(value, "on" | "off") => true,
        "count" | "parallel" | "shuffle" => value.parse::<i64>().is_ok(),
        _ => true,
    };
    let invalid = flags.iter().find(|flag| !is_valid(flag));
    invalid.map_or(Ok(()), |(name, value)| {
        Err(format!("invalid value {} for flag -{name}: parse error", quote(value)))
    })
}

/// Takes the known flags, and returns the patterns and the arguments for the executable.
///
/// The patterns are the first run of operands, unless an unknown flag comes before it. Another operand
/// may be the value of an unknown flag; otherwise it and all after it belong to the executable.
fn split(invocation: &Invocation<'_>, flags: &mut Flags) -> Result<(Vec<String>, Vec<Passed>)> {
    let (mut patterns, mut passed, mut first_unknown) = (Vec::new(), Vec::new(), None);
    let (mut accepts_patterns, mut may_be_value) = (true, false);
    let mut rest = invocation.arguments;
    while let Some(first) = rest.first() {
        let follows_unknown = std::mem::take(&mut may_be_value);
        match flags.take(invocation.command.flags, &mut rest) {
            Ok(()) => {
                passed.extend(flags.iter().next_back().and_then(Passed::known));
                accepts_patterns &= patterns.is_empty();
                continue;
            }
            Err(Stop::Operand) if accepts_patterns => patterns.push(first.clone()),
            Err(Stop::Operand) if follows_unknown => passed.push(Passed::Unknown(first.clone())),
            Err(Stop::Operand | Stop::Terminator) => break,
            Err(Stop::Invalid(message)) => return Err(invocation.usage(&message)),
            Err(Stop::Unknown(name)) if name == "args" => {
                rest = &rest[1..];
                break;
            }
            Err(Stop::Unknown(name)) if name == "h" || name == "help" => return Err(invocation.usage("")),
            Err(Stop::Unknown(_)) => {
                passed.push(Passed::Unknown(first.clone()));
                first_unknown.get_or_insert(first);
                (accepts_patterns, may_be_value) = (false, !first.contains('='));
            }
        }
        rest = &rest[1..];
    }
    passed.extend(rest.iter().cloned().map(Passed::Unknown));
    match first_unknown.filter(|_| flags.is_set("c")) {
        Some(flag) => Err(invocation.usage(&format!("go: unknown flag {flag} cannot be used with -c"))),
        None => Ok((patterns, passed)),
    }
}
