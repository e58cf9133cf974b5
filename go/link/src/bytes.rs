//! Building little-endian tables.

use std::hash::Hash;

use gust_base::{HashMap, Name};
use gust_object::{Blob, Reloc, RelocKind, Section, Sym};

/// Appends integers to a table.
pub(crate) trait Put {
    fn put_u32(&mut self, value: u32);
    fn put_u64(&mut self, value: u64);
    fn put_c_string(&mut self, text: &[u8]);
    /// Pads with zeros to a multiple of `align`.
    fn pad_to(&mut self, align: usize);
}

impl Put for Vec<u8> {
    #[inline]
    fn put_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn put_c_string(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
        self.push(0);
    }

    #[inline]
    fn pad_to(&mut self, align: usize) {
        self.resize(self.len().next_multiple_of(align), 0);
    }
}

/// A table that holds each distinct entry once.
pub(crate) struct Pool<K> {
    pub bytes: Vec<u8>,
    offsets: HashMap<K, u32>,
}

impl<K: Hash + Eq> Pool<K> {
    /// A pool that starts with `reserved` zeros, and has room for `entries`.
    pub fn new(reserved: usize, entries: usize) -> Self {
        Self { bytes: vec![0; reserved], offsets: HashMap::with_capacity_and_hasher(entries, <_>::default()) }
    }

    /// The offset of the entry for `key`, which `write` appends if it is new.
    #[inline]
    pub fn add(&mut self, key: K, write: impl FnOnce(&mut Vec<u8>)) -> u32 {
        *self.offsets.entry(key).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            write(&mut self.bytes);
            offset
        })
    }

    /// The offset of a new entry that nothing will share.
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> u32 {
        let offset = self.bytes.len() as u32;
        write(&mut self.bytes);
        offset
    }

    pub fn entries(&self) -> usize {
        self.offsets.len()
    }
}

/// A table that holds addresses.
#[derive(Default)]
pub(crate) struct Record {
    pub bytes: Vec<u8>,
    pub relocs: Vec<Reloc>,
}

impl Record {
    /// Appends a field that refers to `target`.
    pub fn refer(&mut self, kind: RelocKind, target: Sym, addend: i64) {
        self.relocs.push(Reloc::new(self.bytes.len() as u32, kind, target, addend));
        if kind == RelocKind::Address { self.bytes.put_u64(0) } else { self.bytes.put_u32(0) }
    }

    /// Appends the address of the linker's symbol `name`.
    pub fn address_of(&mut self, name: &str) {
        self.refer(RelocKind::Address, Sym::data(Name::new(name)), 0);
    }

    /// Appends a slice of `length` elements at the linker's symbol `name`.
    pub fn slice_of(&mut self, name: &str, length: u64) {
        self.address_of(name);
        self.bytes.put_u64(length);
        self.bytes.put_u64(length);
    }

    /// A table of references to `targets`.
    pub fn list(kind: RelocKind, targets: impl IntoIterator<Item = Sym>) -> Self {
        let mut record = Self::default();
        targets.into_iter().for_each(|target| record.refer(kind, target, 0));
        record
    }

    /// The record as a word-aligned blob.
    pub fn into_blob(self, name: &str) -> Blob {
        Blob { relocs: self.relocs, ..table(name, 8, self.bytes) }
    }
}

/// A blob that the linker makes. Where it is placed does not depend on its section.
pub(crate) fn table(name: &str, align: u32, bytes: Vec<u8>) -> Blob {
    Blob::new(Name::new(name), Section::ReadOnly, align, bytes)
}
