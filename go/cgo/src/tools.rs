//! The outside programs, and the user's settings for them.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use gust_base::split_words;
use gust_cache::{Key, KeyHasher, Store};
use gust_load::{Config, Toolchain};
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Outcome;
use crate::directives::{Flags, Stage, VERBS};

/// What all C work in a build shares.
pub struct Tools {
    pub(crate) toolchain: &'static Toolchain,
    pub(crate) config: &'static Config,
    pub(crate) user_flags: Flags,
    store: Option<Store>,
    /// `-a`: nothing is read from the cache.
    rebuild: bool,
    /// Covers the compilers and all settings.
    pub(crate) key: Key,
    /// Its threads wait for processes, so that the compiler's own need not.
    pub(crate) pool: ThreadPool,
}

/// What a program printed.
pub(crate) struct Printed {
    pub text: String,
    pub warnings: String,
}

impl Tools {
    /// As many programs will run at once as the current thread pool has threads.
    pub fn new(
        toolchain: &'static Toolchain,
        config: &'static Config,
        store: Option<Store>,
        rebuild: bool,
    ) -> Outcome<Self> {
        let environment = &toolchain.environment;
        let mut hasher = KeyHasher::new("cgo tools");
        let mut user_flags = Flags::default();
        for (stage, verb) in VERBS.iter().enumerate() {
            let name = format!("CGO_{verb}");
            let default = if stage == Stage::Preprocessor as usize { "" } else { "-O2 -g" };
            user_flags[stage] = split_words(environment.get_or(&name, default))
                .map_err(|error| format!("parsing ${name}: {error}"))?;
            hasher
                .add(environment.get(&format!("{name}_ALLOW")))
                .add(environment.get(&format!("{name}_DISALLOW")));
        }
        for name in
            ["CC", "CXX", "FC", "PKG_CONFIG", "PKG_CONFIG_PATH", "PKG_CONFIG_LIBDIR", "CPATH", "LIBRARY_PATH"]
        {
            hasher.add(environment.get(name));
        }
        hasher.add_debug((
            &toolchain.version,
            &user_flags,
            &config.tags,
            config.race,
            config.trimpath,
            config.amd64_level,
        ));
        let pool = ThreadPoolBuilder::new()
            .num_threads(rayon::current_num_threads())
            .build()
            .map_err(|error| error.to_string())?;
        let mut tools = Self { toolchain, config, user_flags, store, rebuild, key: Key::default(), pool };

        let compiler = PathBuf::from(tools.command("CC", "gcc")?.get_program());
        let path = environment.programs(&compiler.to_string_lossy()).next().unwrap_or(compiler.clone());
        let missing = |error| {
            format!(
                "cgo: C compiler {:?} not found: {}",
                path.display(),
                gust_load::describe_io_error(&error)
            )
        };
        tools.key = hasher.add(Key::of(&std::fs::read(&path).map_err(missing)?)).finish();
        Ok(tools)
    }

    /// The command that the setting `name` holds, with any arguments of its own.
    pub(crate) fn command(&self, name: &str, default: &str) -> Outcome<Command> {
        command(self.toolchain.environment.get_or(name, default))
            .map_err(|error| format!("parsing ${name}: {error}"))
    }

    pub(crate) fn cached(&self, key: Key, name: &str) -> Option<Vec<u8>> {
        self.store.as_ref().filter(|_| !self.rebuild)?.get(entry(key, name)).map(Vec::from)
    }

    pub(crate) fn remember(&self, key: Key, name: &str, contents: &[u8]) {
        self.store.iter().for_each(|store| store.put(entry(key, name), contents));
    }
}

fn entry(key: Key, name: &str) -> Key {
    KeyHasher::new("cgo file").add(key).add(name).finish()
}

pub(crate) fn command(line: &str) -> Outcome<Command> {
    let words = split_words(line)?;
    let (program, arguments) = words.split_first().ok_or("no command")?;
    let mut command = Command::new(program);
    command.args(arguments).env("TERM", "dumb");
    Ok(command)
}

/// Runs a program. If it fails, the error is what it printed.
pub(crate) fn run(command: &mut Command) -> Outcome<Printed> {
    let program = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::piped()).output().map_err(|error| format!("running {program}: {error}"))?;
    let [text, warnings] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    match output.status.success() {
        true => Ok(Printed { text, warnings }),
        false if text.is_empty() && warnings.is_empty() => Err(format!("{program}: {}", output.status)),
        false => Err(format!("{text}{warnings}").trim_end().to_owned()),
    }
}

/// A folder for a tool's inputs and outputs, which is removed when dropped.
pub(crate) struct Work(pub tempfile::TempDir);

impl Work {
    pub fn new() -> Outcome<Self> {
        tempfile::Builder::new()
            .prefix("gust-cgo")
            .tempdir()
            .map(Self)
            .map_err(|error| format!("creating a work folder: {error}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Outcome<PathBuf> {
        let path = self.path(name);
        std::fs::write(&path, contents).map_err(|error| format!("write {}: {error}", path.display()))?;
        Ok(path)
    }

    pub fn read(&self, name: &str) -> Outcome<Vec<u8>> {
        std::fs::read(self.path(name)).map_err(|error| format!("read {}: {error}", self.path(name).display()))
    }
}
