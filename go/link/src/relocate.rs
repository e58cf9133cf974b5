//! Turns placed blobs into their final bytes.

use std::io;

use gust_abi::module::TLS_OFFSET;
use gust_base::name;
use gust_object::{Abi, Reloc, RelocKind, Section, Sym};
use object::elf::{self, Rela64};
use object::{I64, LittleEndian as LE, U64};

use crate::host::Host;
use crate::image::{Access, Image, OutputSection, Part, Piece};
use crate::pclntab::shown_name;

/// `INT3`, which fills the gaps between functions.
const TRAP: u8 = 0xcc;

/// Neighbouring pieces, and the stretch of their section that they cover with the gap after them.
pub(crate) struct Chunk<'a> {
    pub section: &'a OutputSection<'a>,
    pub pieces: &'a [Piece<'a>],
    pub end: u64,
}

impl Chunk<'_> {
    pub fn start(&self) -> u64 {
        self.pieces.first().map_or(self.end, |first| first.offset)
    }
}

pub(crate) struct Relocator<'a> {
    image: &'a Image<'a>,
    host: Option<&'a Host<'a>>,
    position_independent: bool,
    text: i64,
    types: i64,
    unreachable_method: i64,
    /// Stands in, in an init task, for the initializer of a map that nothing uses.
    empty_initializer: i64,
}

impl<'a> Relocator<'a> {
    pub fn new(image: &'a Image<'a>, host: Option<&'a Host<'a>>, position_independent: bool) -> Self {
        let address = |sym| image.address(sym).unwrap_or(0) as i64;
        Self {
            image,
            host,
            position_independent,
            text: image.section(Part::Text).address as i64,
            types: image.section(Part::ReadOnly).address as i64,
            unreachable_method: address(crate::unreachable_method()),
            empty_initializer: address(Sym::named(name!("runtime.mapinitnoop"), Abi::Internal)),
        }
    }

    /// Fills `buffer` with the chunk's bytes, and returns what the dynamic loader must do to them.
    pub fn render(&self, chunk: &Chunk, buffer: &mut Vec<u8>) -> io::Result<Vec<Rela64<LE>>> {
        let start = chunk.start();
        let mut deferred = Vec::new();
        buffer.clear();
        buffer.resize((chunk.end - start) as usize, if chunk.section.part == Part::Text { TRAP } else { 0 });
        for piece in chunk.pieces {
            let blob = piece.blob;
            let bytes = &mut buffer[(piece.offset - start) as usize..][..blob.size as usize];
            bytes[..blob.bytes.len()].copy_from_slice(&blob.bytes);
            let fallback =
                if blob.section == Section::Data { self.empty_initializer } else { self.unreachable_method };
            for reloc in &blob.relocs {
                let place = chunk.section.address + piece.offset + u64::from(reloc.offset);
                let field = &mut bytes[reloc.offset as usize..];
                let outcome = match self.value(reloc, place as i64, fallback) {
                    Some(value) => self.store(reloc.kind, value, place, field),
                    None => self.import(reloc, place, chunk.section.part, field),
                };
                deferred.extend(outcome.map_err(|problem| {
                    io::Error::other(format!(
                        "{}: relocation target {:?} {problem}",
                        shown_name(blob),
                        reloc.target
                    ))
                })?);
            }
        }
        Ok(deferred)
    }

    /// What to write at `place`. A weak reference to an absent function leads to `fallback`.
    #[inline]
    fn value(&self, reloc: &Reloc, place: i64, fallback: i64) -> Option<i64> {
        let origin = match reloc.kind {
            RelocKind::ThreadLocal => {
                return Some(i64::from(self.host.map_or(TLS_OFFSET, |host| host.tls_offset)) + reloc.addend);
            }
            RelocKind::Address | RelocKind::DebugOffset => 0,
            RelocKind::PcRelative | RelocKind::Call => place + 4,
            RelocKind::TypesOffset => self.types,
            RelocKind::TextOffset => self.text,
        };
        match (self.image.address(reloc.target), reloc.kind) {
            (Some(target), _) => Some((target as i64 - origin).wrapping_add(reloc.addend)),
            _ if !reloc.weak => None,
            (None, RelocKind::TypesOffset) => Some(0),
            (None, RelocKind::TextOffset) => Some(-1),
            (None, _) => Some(fallback - origin),
        }
    }

    #[inline]
    fn store(
        &self,
        kind: RelocKind,
        value: i64,
        place: u64,
        field: &mut [u8],
    ) -> Result<Option<Rela64<LE>>, &'static str> {
        if kind != RelocKind::Address {
            field[..4].copy_from_slice(&i32::try_from(value).map_err(|_| "is out of range")?.to_le_bytes());
            return Ok(None);
        }
        field[..8].copy_from_slice(&value.to_le_bytes());
        Ok(self.position_independent.then(|| Rela64 {
            r_offset: U64::new(LE, place),
            r_info: Rela64::r_info(LE, false, 0, elf::R_X86_64_RELATIVE),
            r_addend: I64::new(LE, value),
        }))
    }

    /// Refers to a symbol of a shared library, and returns the dynamic loader's part in that.
    #[cold]
    fn import(
        &self,
        reloc: &Reloc,
        place: u64,
        part: Part,
        field: &mut [u8],
    ) -> Result<Option<Rela64<LE>>, &'static str> {
        let target = self.image.unaliased(reloc.target);
        let import = self.host.and_then(|host| host.dynamic.get(&target)).ok_or("not defined")?;
        if reloc.kind == RelocKind::Call {
            return self.store(reloc.kind, import.jump as i64 - (place as i64 + 4), place, field);
        }
        let is_writable = part.access() == Access::Write || self.position_independent && part != Part::Text;
        if reloc.kind != RelocKind::Address || !is_writable {
            return Err("is in a shared library, so only a variable can hold its address");
        }
        let r_addend = I64::new(LE, import.relocation.r_addend.get(LE).wrapping_add(reloc.addend));
        Ok(Some(Rela64 { r_offset: U64::new(LE, place), r_addend, ..import.relocation }))
    }
}
