//! Flags in the manner of Go's `flag` package: one or two dashes, and `-name=value` or `-name value`.

pub use gust_base::split_words;

use gust_syntax::literal::quote;

/// A flag that a command accepts.
#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub name: &'static str,
    /// What its value is called in the help. A boolean flag has none.
    pub value: Option<&'static str>,
    /// Empty for a flag that is only recognised in order to be refused or ignored.
    pub help: &'static str,
    /// Whether it is for a test executable, which knows it as `-test.name`.
    pub is_forwarded: bool,
    /// Whether a boolean flag also takes a level, with 0 for false.
    pub is_counter: bool,
}

impl Flag {
    pub const fn forwarded(self) -> Self {
        Self { is_forwarded: true, ..self }
    }

    pub const fn counter(self) -> Self {
        Self { is_counter: true, ..self }
    }
}

pub const fn switch(name: &'static str, help: &'static str) -> Flag {
    Flag { name, value: None, help, is_forwarded: false, is_counter: false }
}

pub const fn option(name: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag { value: Some(value), ..switch(name, help) }
}

/// Why an argument could not be taken as a flag.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// There is none left, or it does not start with a dash.
    Operand,
    /// It is `--`.
    Terminator,
    Unknown(String),
    Invalid(String),
}

/// The flags that have been given, in order.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    values: Vec<(&'static str, String)>,
}

impl Flags {
    /// Takes one flag off the front of `arguments`.
    pub fn take(&mut self, tables: &[&[Flag]], arguments: &mut &[String]) -> Result<(), Stop> {
        let Some((first, mut rest)) = arguments.split_first() else { return Err(Stop::Operand) };
        let text = match first.strip_prefix('-') {
            None | Some("") => return Err(Stop::Operand),
            Some("-") => return Err(Stop::Terminator),
            Some(text) => text.strip_prefix('-').unwrap_or(text),
        };
        if text.starts_with(['-', '=']) {
            return Err(Stop::Invalid(format!("bad flag syntax: {first}")));
        }
        let (name, attached) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let is_named = |flag: &&Flag| {
            flag.name == name || flag.is_forwarded && name.strip_prefix("test.") == Some(flag.name)
        };
        let flag =
            tables.iter().copied().flatten().find(is_named).ok_or_else(|| Stop::Unknown(name.into()))?;
        let value = match (flag.value, attached) {
            (Some(_), Some(value)) => value,
            (Some(_), None) => rest
                .split_off_first()
                .ok_or_else(|| Stop::Invalid(format!("flag needs an argument: -{name}")))?,
            (None, Some(level)) if flag.is_counter && level.parse::<u32>().is_ok_and(|level| level > 0) => {
                level
            }
            (None, None | Some("1" | "t" | "T" | "true" | "TRUE" | "True")) => "true",
            (None, Some("0" | "f" | "F" | "false" | "FALSE" | "False")) => "false",
            (None, Some(word)) if matches!((flag.name, word), ("buildvcs", "auto") | ("v", "test2json")) => {
                word
            }
            (None, Some(other)) => {
                return Err(Stop::Invalid(format!(
                    "invalid boolean value {} for -{name}: parse error",
                    quote(other)
                )));
            }
        };
        self.values.push((flag.name, value.into()));
        *arguments = rest;
        Ok(())
    }

    /// Takes flags up to the first operand, and returns the operands.
    pub fn take_all<'a>(
        &mut self,
        tables: &[&[Flag]],
        mut arguments: &'a [String],
    ) -> Result<&'a [String], String> {
        loop {
            match self.take(tables, &mut arguments) {
                Ok(()) => {}
                Err(Stop::Operand) => return Ok(arguments),
                Err(Stop::Terminator) => return Ok(&arguments[1..]),
                Err(Stop::Unknown(name)) => return Err(format!("flag provided but not defined: -{name}")),
                Err(Stop::Invalid(message)) => return Err(message),
            }
        }
    }

    /// The flags in `GOFLAGS`. Those that belong to other commands are passed over, as `go` does.
    pub fn from_goflags(tables: &[&[Flag]], goflags: &str) -> Result<Self, String> {
        let mut flags = Self::default();
        for word in split_words(goflags).map_err(|error| format!("go: parsing $GOFLAGS: {error}"))? {
            match flags.take(tables, &mut std::slice::from_ref(&word)) {
                Ok(()) | Err(Stop::Unknown(_)) => {}
                Err(Stop::Invalid(message)) => return Err(format!("go: {message} (from $GOFLAGS)")),
                Err(_) => return Err(format!("go: parsing $GOFLAGS: non-flag {}", quote(word))),
            }
        }
        Ok(flags)
    }

    /// Every flag and its value, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&'static str, &str)> {
        self.values.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// Each value that a flag was given.
    pub fn all(&self, name: &str) -> impl DoubleEndedIterator<Item = &str> {
        self.iter().filter(move |&(given, _)| given == name).map(|(_, value)| value)
    }

    /// The last value of a flag.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next_back()
    }

    /// The last value of a flag, unless that is empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name).filter(|value| !value.is_empty())
    }

    /// The level of a counter, which each mention without a value raises by one.
    pub fn level(&self, name: &str) -> u32 {
        self.all(name).fold(0, |level, value| match value {
            "true" => level + 1,
            number => number.parse().unwrap_or(0),
        })
    }

    /// Whether a boolean flag is on.
    pub fn is_set(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value != "false")
    }
}
