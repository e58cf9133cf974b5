//! `DATA` and `GLOBL`.

use gust_base::{HashMap, Name};
use gust_object::{Blob, BlobFlags, Reloc, RelocKind, Section, Sym};

use crate::file::{flag, link_name};
use crate::parse::{Address, Anchor, Argument};
use crate::{Options, Outcome};

/// The most bytes that `DATA` may fill in one symbol.
const CONTENTS_LIMIT: i64 = 1 << 30;
const MAX_ALIGN: u64 = 32;

#[derive(Default)]
struct Contents {
    bytes: Vec<u8>,
    relocs: Vec<Reloc>,
}

/// What `DATA` has said so far of each symbol. `GLOBL` may come before or after it.
#[derive(Default)]
pub(crate) struct Data(HashMap<Sym, Contents>);

impl Data {
    pub fn write(&mut self, sym: Sym, offset: i64, size: i64, value: Argument) -> Outcome<()> {
        let Contents { bytes, relocs } = self.0.entry(sym).or_default();
        if !(0..CONTENTS_LIMIT).contains(&offset) || !(0..CONTENTS_LIMIT).contains(&size) {
            return Err(format!("DATA for {} lies outside 0 to {CONTENTS_LIMIT}", link_name(sym)));
        }
        if offset < bytes.len() as i64 {
            return Err(format!("out of order DATA entry for {}", link_name(sym)));
        }
        bytes.resize(offset as usize, 0);
        match (value, size) {
            (Argument::Integer(value), 1 | 2 | 4 | 8) => bytes.extend(&value.to_le_bytes()[..size as usize]),
            (Argument::Integer(_), _) => return Err(format!("bad int size for DATA argument: {size}")),
            (Argument::Float(value), 4) => bytes.extend((value as f32).to_le_bytes()),
            (Argument::Float(value), 8) => bytes.extend(value.to_le_bytes()),
            (Argument::Float(_), _) => return Err(format!("bad float size for DATA argument: {size}")),
            (Argument::String(text), _) if text.as_bytes().len() as i64 <= size => {
                bytes.extend(text.as_bytes())
            }
            (Argument::String(_), _) => {
                return Err(format!("string is longer than the {size} bytes of its DATA"));
            }
            (Argument::AddressOf(Address { anchor: Anchor::Symbol(target), memory }), 8) => {
                relocs.push(Reloc::new(offset as u32, RelocKind::Address, target, memory.displacement));
            }
            (Argument::AddressOf(_), _) => return Err(format!("bad addr size for DATA argument: {size}")),
            _ => return Err("DATA value must be an immediate constant or address".into()),
        }
        bytes.resize((offset + size) as usize, 0);
        Ok(())
    }

    /// The bytes of a symbol that holds no addresses.
    pub fn plain_bytes(&self, sym: Sym) -> Option<&[u8]> {
        self.0.get(&sym).filter(|contents| contents.relocs.is_empty()).map(|contents| &*contents.bytes)
    }

    /// The blob that a `GLOBL` declares.
    pub fn declare(&mut self, sym: Sym, flags: i64, size: u64, options: &Options) -> Outcome<Blob> {
        let Contents { bytes, relocs } = self.0.remove(&sym).unwrap_or_default();
        let name = link_name(sym);
        let size = size.max(bytes.len() as u64);
        let section = if flags & flag::RODATA != 0 { Section::ReadOnly } else { Section::Data };
        let align = 1 << size.clamp(1, MAX_ALIGN).ilog2();
        let mut blob = Blob { size, relocs, ..Blob::new(name, section, align, bytes) };
        blob.flags.set(BlobFlags::DUPLICATES_OK, flags & flag::DUPOK != 0);
        if flags & (flag::RODATA | flag::NOPTR) == 0 && size >= 8 {
            blob.pointer_mask = options.package.pointer_mask(name).ok_or_else(|| untyped(name, size))?;
        }
        Ok(blob)
    }
}

fn untyped(name: Name, size: u64) -> String {
    format!("missing Go type information for global symbol {name}: size {size}")
}
