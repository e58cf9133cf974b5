//! `GOEXPERIMENT`.

use crate::Error;

/// What Gust can do about an experiment.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    /// It is always on for amd64.
    Always,
    /// It selects library files, or changes nothing that a program can observe. It is on by default if this is true.
    Optional(bool),
    /// It needs help from the compiler, and so is always off.
    Never,
}

/// Those of the supported release, in the order in which Go lists them.
const KNOWN: [(&str, Support); 20] = [
    ("fieldtrack", Support::Never),
    ("preemptibleloops", Support::Optional(false)),
    ("staticlockranking", Support::Optional(false)),
    ("boringcrypto", Support::Optional(false)),
    ("regabiwrappers", Support::Always),
    ("regabiargs", Support::Always),
    ("heapminimum512kib", Support::Optional(false)),
    ("arenas", Support::Optional(false)),
    ("cgocheck2", Support::Never),
    ("loopvar", Support::Never),
    ("newinliner", Support::Optional(false)),
    ("dwarf5", Support::Optional(true)),
    ("jsonv2", Support::Optional(false)),
    ("greenteagc", Support::Optional(true)),
    ("randomizedheapbase64", Support::Optional(true)),
    ("runtimefreegc", Support::Optional(false)),
    ("sizespecializedmalloc", Support::Optional(false)),
    ("goroutineleakprofile", Support::Optional(false)),
    ("simd", Support::Never),
    ("runtimesecret", Support::Never),
];

impl Support {
    fn is_on_by_default(self) -> bool {
        matches!(self, Self::Always | Self::Optional(true))
    }
}

/// Which experiments are on.
#[derive(Clone, Debug)]
pub struct Experiments([bool; KNOWN.len()]);

impl Experiments {
    pub(crate) fn parse(setting: &str) -> Result<Self, Error> {
        let mut states = KNOWN.map(|(_, support)| support.is_on_by_default());
        // `regabi` stands for the two experiments whose names start so.
        for word in setting.split(',').filter(|word| !matches!(*word, "" | "regabi" | "noregabi")) {
            let name = word.strip_prefix("no").unwrap_or(word);
            match KNOWN.iter().position(|&(known, _)| known == name) {
                None if word == "none" => states = KNOWN.map(|(_, support)| support == Support::Always),
                None => return Err(Error::go(format!("unknown GOEXPERIMENT {name}"))),
                Some(index) => states[index] = name == word || KNOWN[index].1 == Support::Always,
            }
        }
        match KNOWN.iter().zip(states).find(|&(&(_, support), is_on)| is_on && support == Support::Never) {
            Some(((name, _), _)) => Err(Error(format!("gust: GOEXPERIMENT={name} is not supported"))),
            None => Ok(Self(states)),
        }
    }

    /// The names of those that are on.
    pub fn iter(&self) -> impl Iterator<Item = &'static str> {
        KNOWN.iter().zip(self.0).filter(|&(_, is_on)| is_on).map(|(&(name, _), _)| name)
    }

    /// The words that lead from the default to this.
    pub(crate) fn changes(&self) -> Vec<String> {
        let changed =
            KNOWN.iter().zip(self.0).filter(|&(&(_, support), is_on)| is_on != support.is_on_by_default());
        changed.map(|((name, _), is_on)| format!("{}{name}", if is_on { "" } else { "no" })).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::Experiments;

    #[test]
    fn later_words_override_earlier_ones() {
        let changes = |setting| Experiments::parse(setting).map(|parsed| parsed.changes().join(","));
        assert_eq!(changes("jsonv2,nogreenteagc,arenas,noregabi").unwrap(), "arenas,jsonv2,nogreenteagc");
        assert_eq!(changes("simd,none,greenteagc").unwrap(), "nodwarf5,norandomizedheapbase64");
        assert_eq!(changes("simd").unwrap_err().0, "gust: GOEXPERIMENT=simd is not supported");
        assert_eq!(changes("nobogus").unwrap_err().0, "go: unknown GOEXPERIMENT bogus");
    }
}
