//! The ELF symbol table, for debuggers and profilers.

use gust_object::{Abi, Section};
use object::elf::{self, Sym64, SymbolInfo, SymbolSection, SymbolType};
use object::read::elf::Sym as _;
use object::{LittleEndian as LE, U16, U32, U64, pod};

use crate::host::Host;
use crate::image::{Image, Part, Piece};
use crate::pclntab::shown_name;

pub(crate) struct SymbolTable {
    pub entries: Vec<u8>,
    pub names: Vec<u8>,
}

impl SymbolTable {
    /// The image's symbols. Type descriptors are left out, as they are by Go.
    pub fn of(image: &Image) -> Self {
        let mut table = Self { entries: vec![0; size_of::<Sym64<LE>>()], names: vec![0] };
        let pieces: usize = image.sections.iter().map(|section| section.pieces.len()).sum();
        table.entries.reserve((pieces + image.markers.len()) * size_of::<Sym64<LE>>());
        table.names.reserve(image.section(Part::Text).size as usize / 2);
        let mut push = |name: [&[u8]; 2], part: Part, offset, size| {
            let kind = if part == Part::Text { elf::STT_FUNC } else { elf::STT_OBJECT };
            table.push(
                name,
                kind,
                crate::elf::section_index(part),
                image.section(part).address + offset,
                size,
            );
        };
        // Of the symbols at one address, tools show the first that they find with a size.
        image
            .markers
            .iter()
            .for_each(|marker| push([marker.name.as_bytes(), b""], marker.part, marker.offset, 0));
        for section in &image.sections {
            let mut previous = None;
            for piece in section.pieces.iter().filter(|piece| piece.blob.section != Section::Types) {
                push(
                    display_name(piece, previous.replace(piece)),
                    section.part,
                    piece.offset,
                    piece.blob.size,
                );
            }
        }
        table
    }

    /// Appends what the host defines. `sections` has the index that each of its sections now has.
    pub fn push_host(&mut self, host: &Host, sections: &[u32]) {
        for symbol in host.symbols.iter() {
            let name = host.symbols.symbol_name(LE, symbol).unwrap_or_default();
            let section = sections.get(usize::from(symbol.st_shndx(LE).0)).copied().unwrap_or(0);
            // A jump to Go would hide the function that it leads to.
            let is_export = || host.file.bridge.exports.iter().any(|(export, _)| export.as_bytes() == name);
            if section != 0 && !name.is_empty() && (symbol.st_size(LE) != 0 || !is_export()) {
                self.push([name, b""], symbol.st_type(), section, symbol.st_value(LE), symbol.st_size(LE));
            }
        }
    }

    fn push(&mut self, name: [&[u8]; 2], kind: SymbolType, section: u32, value: u64, size: u64) {
        self.entries.extend_from_slice(pod::bytes_of(&Sym64 {
            st_name: U32::new(LE, self.names.len() as u32),
            st_info: SymbolInfo::new(elf::STB_GLOBAL, kind),
            st_other: Default::default(),
            st_shndx: U16::new(LE, SymbolSection::new(section)),
            st_value: U64::new(LE, value),
            st_size: U64::new(LE, size),
        }));
        name.iter().for_each(|part| self.names.extend_from_slice(part));
        self.names.push(0);
    }
}

/// Where a function has both conventions, the one on the stack follows the other and gets a suffix.
fn display_name(piece: &Piece, previous: Option<&Piece>) -> [&'static [u8]; 2] {
    let has_twin = previous.is_some_and(|previous| previous.blob.name == piece.blob.name);
    let is_second = has_twin && piece.blob.func.as_ref().is_some_and(|func| func.abi == Some(Abi::Stack));
    [shown_name(piece.blob).as_bytes(), if is_second { b".abi0" } else { b"" }]
}
