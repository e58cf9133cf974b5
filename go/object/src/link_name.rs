//! The name of a blob.

use std::fmt;

use gust_base::Name;

/// A link name as plain bytes. Few are ever looked up, so a relink need not intern them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LinkName(pub &'static [u8]);

impl LinkName {
    #[inline]
    pub fn as_bytes(self) -> &'static [u8] {
        self.0
    }

    /// The name as text, or the replacement character if it is not UTF-8.
    #[inline]
    pub fn as_str(self) -> &'static str {
        str::from_utf8(self.0).unwrap_or("\u{fffd}")
    }

    /// The name without what follows a NUL, which serves only to make it unique.
    #[inline]
    pub fn shown(self) -> Self {
        Self(&self.0[..memchr::memchr(0, self.0).unwrap_or(self.0.len())])
    }

    pub fn interned(self) -> Name {
        Name::from_static(self.0)
    }
}

impl From<Name> for LinkName {
    #[inline]
    fn from(name: Name) -> Self {
        Self(name.as_bytes())
    }
}

impl PartialEq<Name> for LinkName {
    #[inline]
    fn eq(&self, name: &Name) -> bool {
        self.0 == name.as_bytes()
    }
}

impl fmt::Display for LinkName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&String::from_utf8_lossy(self.0))
    }
}

impl fmt::Debug for LinkName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{}\"", self.0.escape_ascii())
    }
}
