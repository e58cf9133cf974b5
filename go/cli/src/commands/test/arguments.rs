//! The command line of `gust test`, where flags and packages mix and unknown flags are the test's own.

use std::time::Duration;

use gust_syntax::literal::quote;

use crate::Result;
use crate::commands::Invocation;
use crate::flags::{Flag, Flags, Stop, option, switch};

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
const CACHEABLE: [&str; 11] = [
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
];

const DEFAULT_TIMEOUT: &str = "10m0s";

pub struct Arguments {
    pub patterns: Vec<String>,
    /// What to pass to each test executable.
    pub for_executable: Vec<String>,
    /// Absent if the executable is never to be stopped.
    pub timeout: Option<Duration>,
    /// The first flag that asks for a profile or a trace.
    pub profile: Option<&'static str>,
    pub is_cacheable: bool,
}

impl Arguments {
    pub fn parse(invocation: &Invocation<'_>, flags: &mut Flags) -> Result<Self> {
        let (patterns, unknown) = split(invocation, flags)?;
        let invalid = |flag: &str, text: &str| {
            invocation.usage(&format!("invalid value {} for flag -{flag}: parse error", quote(text)))
        };
        let timeout = flags.get("timeout").unwrap_or(DEFAULT_TIMEOUT);
        let timeout = gust_test::parse_duration(timeout).ok_or_else(|| invalid("timeout", timeout))?;
        if let Some(count) = flags.get("count").filter(|count| count.parse::<u64>().is_err()) {
            return Err(invalid("count", count));
        }
        let is_open_ended = timeout.is_zero() || flags.text("bench").or(flags.text("fuzz")).is_some();
        let profile = PROFILES.into_iter().chain(["trace"]).find(|name| flags.text(name).is_some());

        let is_forwarded = |name: &str| FORWARDED_FLAGS.iter().any(|flag| flag.name == name);
        let mut forwarded: Vec<_> = flags.iter().filter(|(name, _)| is_forwarded(name)).collect();
        let is_cacheable = forwarded.iter().all(|(name, _)| CACHEABLE.contains(name) || *name == "v");
        forwarded.retain(|(name, _)| *name != "outputdir");
        if flags.get("timeout").is_none() && flags.text("fuzz").is_none() {
            forwarded.insert(0, ("timeout", DEFAULT_TIMEOUT));
        }
        // The executable runs in its package's directory.
        let output_dir =
            crate::process::working_directory()?.join(flags.get("outputdir").unwrap_or_default());
        let output_dir = output_dir.to_string_lossy();
        let has_outputs = profile.is_some() || flags.is_set("artifacts") || flags.get("outputdir").is_some();
        forwarded.extend(has_outputs.then_some(("outputdir", &*output_dir)));
        forwarded.extend(flags.is_set("json").then_some(("v", "test2json")));
        Ok(Self {
            is_cacheable: is_cacheable
                && flags.text("coverprofile").is_none()
                && unknown.is_empty()
                && !patterns.is_empty()
                && flags.text("exec").is_none(),
            for_executable: forwarded
                .iter()
                .map(|(name, value)| format!("-test.{name}={value}"))
                .chain(unknown)
                .collect(),
            patterns,
            timeout: (!is_open_ended).then_some(timeout),
            profile,
        })
    }

    pub fn needs_executable_afterwards(&self) -> bool {
        self.profile.is_some_and(|profile| PROFILES.contains(&profile))
    }
}

/// Takes the known flags, and returns the patterns and the arguments that only the executable knows.
///
/// The patterns are the first run of operands, unless an unknown flag comes before it. Another operand
/// may be the value of an unknown flag; otherwise it and all after it belong to the executable.
fn split(invocation: &Invocation<'_>, flags: &mut Flags) -> Result<(Vec<String>, Vec<String>)> {
    let (mut patterns, mut unknown) = (Vec::new(), Vec::new());
    let (mut accepts_patterns, mut may_be_value) = (true, false);
    let mut rest = invocation.arguments;
    while let Some(first) = rest.first() {
        let follows_unknown = std::mem::take(&mut may_be_value);
        match flags.take(invocation.command.flags, &mut rest) {
            Ok(()) => {
                accepts_patterns &= patterns.is_empty();
                continue;
            }
            Err(Stop::Operand) if accepts_patterns => patterns.push(first.clone()),
            Err(Stop::Operand) if follows_unknown => unknown.push(first.clone()),
            Err(Stop::Operand | Stop::Terminator) => break,
            Err(Stop::Invalid(message)) => return Err(invocation.usage(&message)),
            Err(Stop::Unknown(name)) if name == "args" => {
                rest = &rest[1..];
                break;
            }
            Err(Stop::Unknown(name)) if name == "h" || name == "help" => return Err(invocation.usage("")),
            Err(Stop::Unknown(_)) => {
                unknown.push(first.clone());
                (accepts_patterns, may_be_value) = (false, !first.contains('='));
            }
        }
        rest = &rest[1..];
    }
    unknown.extend_from_slice(rest);
    match unknown.first().filter(|_| flags.is_set("c")) {
        Some(flag) => Err(invocation
            .usage(&format!("flag {flag} is not a 'gust test' flag (unknown flags cannot be used with -c)"))),
        None => Ok((patterns, unknown)),
    }
}
