//! Hashes that name cache entries.

/// The hash of everything that an entry depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key(pub [u8; 32]);

/// Hashes a sequence of items so that no two sequences give the same bytes.
#[derive(Clone)]
pub struct KeyHasher(blake3::Hasher);

impl KeyHasher {
    /// Starts a key. `purpose` keeps keys of different kinds apart.
    pub fn new(purpose: &str) -> Self {
        let mut hasher = Self(blake3::Hasher::new());
        hasher.add(purpose);
        hasher
    }

    pub fn add(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        let bytes = bytes.as_ref();
        self.0.update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
        self
    }

    /// Adds a value by its `Debug` form, which must show all of it and no id.
    pub fn add_debug(&mut self, value: impl std::fmt::Debug) -> &mut Self {
        self.add(format!("{value:?}"))
    }

    pub fn finish(&self) -> Key {
        Key(*self.0.finalize().as_bytes())
    }
}

impl Key {
    /// The hash of `bytes` alone, which is quicker than a [`KeyHasher`] for a long text.
    pub fn of(bytes: &[u8]) -> Self {
        Self(*blake3::hash(bytes).as_bytes())
    }

    /// The first 64 bits.
    pub fn short(self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|index| self.0[index]))
    }

    pub(crate) fn hex(self) -> impl AsRef<str> {
        blake3::Hash::from_bytes(self.0).to_hex()
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
