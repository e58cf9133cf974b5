//! The ELF symbol table, for debuggers and profilers.

use gust_object::{Abi, Section};
use object::elf::{self, Sym64, SymbolBind, SymbolInfo, SymbolSection, SymbolType};
use object::{LittleEndian as LE, U16, U32, U64, pod};

use crate::bytes::Put;
use crate::image::{Image, Part, Piece};
use crate::pclntab::shown_name;

pub(crate) struct SymbolTable {
    pub entries: Vec<u8>,
    pub names: Vec<u8>,
    /// The index of the first symbol that is not local.
    pub first_global: u32,
}

/// A symbol's entry, less its name.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub bind: SymbolBind,
    pub kind: SymbolType,
    /// An index among the section headers, or 0 if the symbol is undefined.
    pub section: u32,
    pub value: u64,
    pub size: u64,
}

impl SymbolTable {
    pub fn new() -> Self {
        Self { entries: vec![0; size_of::<Sym64<LE>>()], names: vec![0], first_global: 1 }
    }

    /// Appends a symbol whose name is the parts of `name`, and returns its index. Local symbols must
    /// come first.
    pub fn push(&mut self, name: &[&[u8]], entry: Entry) -> u32 {
        let index = (self.entries.len() / size_of::<Sym64<LE>>()) as u32;
        self.entries.extend_from_slice(pod::bytes_of(&Sym64 {
            st_name: U32::new(LE, self.names.len() as u32),
            st_info: SymbolInfo::new(entry.bind, entry.kind),
            st_other: Default::default(),
            st_shndx: U16::new(LE, SymbolSection::new(entry.section)),
            st_value: U64::new(LE, entry.value),
            st_size: U64::new(LE, entry.size),
        }));
        name.iter().for_each(|part| self.names.extend_from_slice(part));
        self.names.put_c_string(b"");
        if entry.bind == elf::STB_LOCAL {
            self.first_global = index + 1;
        }
        index
    }

    /// Appends the image's symbols. Type descriptors are left out, as they are by Go.
    pub fn push_image(&mut self, image: &Image, bind: SymbolBind) {
        let entry = |part: Part, offset, size| Entry {
            bind,
            kind: if part == Part::Text { elf::STT_FUNC } else { elf::STT_OBJECT },
            section: crate::elf::section_index(part),
            value: image.section(part).address + offset,
            size,
        };
        for marker in &image.markers {
            self.push(&[marker.name.as_bytes()], entry(marker.part, marker.offset, 0));
        }
        for section in &image.sections {
            let mut previous = None;
            for piece in section.pieces.iter().filter(|piece| piece.blob.section != Section::Types) {
                let name = display_name(piece, previous.replace(piece));
                self.push(&name, entry(section.part, piece.offset, piece.blob.size));
            }
        }
    }
}

/// Where a function has both conventions, the one on the stack follows the other and gets a suffix.
fn display_name(piece: &Piece, previous: Option<&Piece>) -> [&'static [u8]; 2] {
    let Some(func) = &piece.blob.func else { return [shown_name(piece.blob).as_bytes(), b""] };
    let has_twin = previous.is_some_and(|previous| previous.blob.name == piece.blob.name);
    let suffix: &[u8] = if has_twin && func.abi == Some(Abi::Stack) { b".abi0" } else { b"" };
    [shown_name(piece.blob).as_bytes(), suffix]
}
