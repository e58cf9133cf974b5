//! Writes a runtime structure, one field after another.

use gust_abi::limits::WORD;
use gust_object::{Blob, Reloc, RelocKind, Section, Sym};
use gust_symbols::link_name;

/// Bytes and the references among them.
#[derive(Default)]
pub(crate) struct Record {
    pub bytes: Vec<u8>,
    pub relocs: Vec<Reloc>,
}

impl Record {
    pub(crate) fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub(crate) fn u16(&mut self, value: u16) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    pub(crate) fn u32(&mut self, value: u32) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    pub(crate) fn word(&mut self, value: u64) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    /// Pads to a whole number of words.
    pub(crate) fn pad(&mut self) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(WORD as usize), 0);
        self
    }

    /// A pointer, which is nil for `None`.
    pub(crate) fn address(&mut self, target: impl Into<Option<Sym>>) -> &mut Self {
        self.refer(RelocKind::Address, target.into(), 0).word(0)
    }

    /// A slice of `len` elements that lie at `offset` in `target`.
    pub(crate) fn slice(&mut self, target: Sym, offset: usize, len: usize) -> &mut Self {
        self.refer(RelocKind::Address, Some(target), offset as i64).word(0).word(len as u64).word(len as u64)
    }

    /// The runtime's `NameOff` or `TypeOff`, which is 0 for `None`.
    pub(crate) fn types_offset(&mut self, target: impl Into<Option<Sym>>) -> &mut Self {
        self.refer(RelocKind::TypesOffset, target.into(), 0).u32(0)
    }

    /// A reference that does not keep its target.
    pub(crate) fn weak(&mut self, kind: RelocKind, target: Sym) -> &mut Self {
        self.relocs.push(Reloc::weak(self.bytes.len() as u32, kind, target));
        if kind == RelocKind::Address { self.word(0) } else { self.u32(0) }
    }

    fn refer(&mut self, kind: RelocKind, target: Option<Sym>, addend: i64) -> &mut Self {
        self.relocs.extend(target.map(|target| Reloc::new(self.bytes.len() as u32, kind, target, addend)));
        self
    }

    /// Takes the contents as the word-aligned blob of `sym`.
    pub(crate) fn finish(&mut self, sym: Sym, section: Section) -> Blob {
        let Self { bytes, relocs } = std::mem::take(self);
        Blob { relocs, ..Blob::new(link_name(sym), section, WORD as u32, bytes) }
    }
}
