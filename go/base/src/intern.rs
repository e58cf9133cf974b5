//! A table that gives equal values one index, shared by all threads.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::{Mutex, PoisonError};

use hashbrown::HashTable;

use crate::Table;

const SHARDS: usize = 64;

/// Padded to a cache line, so that threads in different shards do not share one.
#[repr(align(64))]
struct Shard(Mutex<HashTable<Entry>>);

/// The hash is kept so that growing a shard never reads the values.
#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    index: u32,
}

/// Maps each distinct value to a dense index. Reading by index takes no lock.
pub struct Interner<T> {
    shards: [Shard; SHARDS],
    values: Table<T>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Interner<T> {
    /// An empty table, usable as a `static`.
    pub const fn new() -> Self {
        Self { shards: [const { Shard(Mutex::new(HashTable::new())) }; SHARDS], values: Table::new() }
    }

    /// The index of `key`. `make` builds the stored value if it is new, and must not use this table's
    /// `intern`, because the shard is locked meanwhile.
    #[inline]
    pub fn intern<K: Hash + Eq + ?Sized>(&self, key: &K, make: impl FnOnce() -> T) -> u32
    where
        T: Borrow<K>,
    {
        self.intern_hashed(hash_of(key), |value| value.borrow() == key, make)
    }

    /// As [`Self::intern`], for a caller that has its own hash and equality.
    #[inline]
    pub fn intern_hashed(&self, hash: u64, equals: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> u32 {
        let shard = &self.shards[(hash >> 32) as usize % SHARDS];
        let hash = hash as u32;
        let mut table = shard.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_match = |entry: &Entry| entry.hash == hash && equals(self.get(entry.index));
        if let Some(entry) = table.find(widen(hash), is_match) {
            return entry.index;
        }
        let index = self.values.push(make()) as u32;
        table.insert_unique(widen(hash), Entry { hash, index }, |entry| widen(entry.hash));
        index
    }

    /// Each value with its index.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.values.iter().map(|(index, value)| (index as u32, value))
    }

    /// The value at an index that this table returned.
    #[inline]
    pub fn get(&self, index: u32) -> &T {
        &self.values[index as usize]
    }
}

#[inline]
pub(crate) fn hash_of<K: Hash + ?Sized>(key: &K) -> u64 {
    foldhash::fast::FixedState::default().hash_one(key)
}

/// `hashbrown` takes its bucket from the low bits and its tag from the high ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
