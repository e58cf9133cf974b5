//! Interned byte strings: identifiers, paths, link names and string constants.

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroU32;

use crate::intern::{Interner, hash_of};

/// Valid text is recognised once, so that reading a name as `str` costs nothing.
#[derive(Clone, Copy)]
enum Spelling {
    Text(&'static str),
    Bytes(&'static [u8]),
}

impl Spelling {
    fn of(bytes: &'static [u8]) -> Self {
        str::from_utf8(bytes).map_or(Self::Bytes(bytes), Self::Text)
    }

    #[inline]
    fn bytes(self) -> &'static [u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}

static NAMES: Interner<Spelling> = Interner::new();

const RECENT_SLOTS: usize = 4096;

thread_local! {
    /// Most identifiers repeat within a file; this spares them the shard's lock.
    static RECENT: [Cell<Option<Name>>; RECENT_SLOTS] = const { [const { Cell::new(None) }; RECENT_SLOTS] };
}

/// An interned byte string. It has no `Ord`, because its index depends on scheduling.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name(NonZeroU32);

impl Name {
    /// Interns `text`.
    #[inline]
    pub fn new(text: &str) -> Self {
        Self::from_bytes(text.as_bytes())
    }

    /// Interns bytes that need not be UTF-8, as a Go string need not be.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let hash = hash_of(bytes);
        RECENT.with(|recent| {
            let slot = &recent[(hash >> 40) as usize % RECENT_SLOTS];
            if let Some(name) = slot.get().filter(|name| name.as_bytes() == bytes) {
                return name;
            }
            let index = NAMES.intern_hashed(
                hash,
                |known| known.bytes() == bytes,
                || Spelling::of(Box::leak(bytes.into())),
            );
            let name = Self::from_index(index);
            slot.set(Some(name));
            name
        })
    }

    /// Interns bytes that need no copy, and that are unlikely to have been met just before.
    pub fn from_static(bytes: &'static [u8]) -> Self {
        Self::from_index(NAMES.intern_hashed(
            hash_of(bytes),
            |known| known.bytes() == bytes,
            || Spelling::of(bytes),
        ))
    }

    /// The name's bytes.
    #[inline]
    pub fn as_bytes(self) -> &'static [u8] {
        NAMES.get(self.index()).bytes()
    }

    /// The name as text, or the replacement character if it is not UTF-8.
    #[inline]
    pub fn as_str(self) -> &'static str {
        match *NAMES.get(self.index()) {
            Spelling::Text(text) => text,
            Spelling::Bytes(_) => "\u{fffd}",
        }
    }

    /// A dense index, for side tables and for packing a name into another id.
    #[inline]
    pub const fn index(self) -> u32 {
        self.0.get() - 1
    }

    /// The inverse of [`Self::index`].
    #[inline]
    pub const fn from_index(index: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index))
    }
}

/// The [`Name`] of a literal, interned once per use site.
#[macro_export]
macro_rules! name {
    ($text:expr) => {{
        static NAME: ::std::sync::LazyLock<$crate::Name> =
            ::std::sync::LazyLock::new(|| $crate::Name::new($text));
        *NAME
    }};
}

impl fmt::Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from_utf8_lossy(self.as_bytes()))
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.as_bytes().escape_ascii())
    }
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn equal_bytes_give_one_name_on_every_thread() {
        let intern_all = || (0..10_000).map(|n| Name::new(&format!("name{n}"))).collect::<Vec<_>>();
        let other = std::thread::spawn(intern_all);
        let names = intern_all();
        assert_eq!(names, other.join().unwrap());
        assert_eq!(names[42].as_str(), "name42");
        assert_eq!(Name::from_bytes(b"\xff\0").as_bytes(), b"\xff\0");
    }
}
