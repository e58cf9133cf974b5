//! ELF headers.

use object::elf::{self, FileType, ProgramFlags, ProgramType, SectionFlags, SectionType};
use object::{LittleEndian as LE, U16, U32, U64, pod};

use crate::bytes::Put;
use crate::image::{Access, BASE, Image, OutputSection, PAGE, Part};

/// The index of a part's section header. The parts come first, after the null header.
pub(crate) fn section_index(part: Part) -> u32 {
    part as u32 + 1
}

#[derive(Clone, Copy)]
pub(crate) struct SectionHeader {
    pub name: &'static str,
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    pub align: u64,
    pub entry_size: u64,
}

impl SectionHeader {
    /// A section that is not loaded, and has no place yet.
    pub fn new(name: &'static str, kind: SectionType) -> Self {
        let flags = SectionFlags(0);
        Self { name, kind, flags, address: 0, offset: 0, size: 0, link: 0, info: 0, align: 1, entry_size: 0 }
    }

    /// The header of a loaded section. The file mirrors memory.
    pub fn of(section: &OutputSection) -> Self {
        let kind = if section.part.is_zero() { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
        let flags = match section.part.access() {
            Access::Execute => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            Access::Read => elf::SHF_ALLOC,
            Access::Write => elf::SHF_ALLOC | elf::SHF_WRITE,
        };
        let OutputSection { address, size, align, .. } = *section;
        Self { flags, address, offset: address - BASE, size, align, ..Self::new(section.part.name(), kind) }
    }

    fn encode(&self, name: u32) -> elf::SectionHeader64<LE> {
        elf::SectionHeader64 {
            sh_name: U32::new(LE, name),
            sh_type: U32::new(LE, self.kind),
            sh_flags: U64::new(LE, self.flags),
            sh_addr: U64::new(LE, self.address),
            sh_offset: U64::new(LE, self.offset),
            sh_size: U64::new(LE, self.size),
            sh_link: U32::new(LE, self.link),
            sh_info: U32::new(LE, self.info),
            sh_addralign: U64::new(LE, self.align),
            sh_entsize: U64::new(LE, self.entry_size),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub kind: ProgramType,
    pub flags: ProgramFlags,
    pub offset: u64,
    pub address: u64,
    pub file_size: u64,
    pub memory_size: u64,
    pub align: u64,
}

impl Segment {
    /// A read-only stretch of the part of the file that mirrors memory.
    pub fn new(kind: ProgramType, address: u64, size: u64, align: u64) -> Self {
        Self {
            kind,
            flags: elf::PF_R,
            offset: address.saturating_sub(BASE),
            address,
            file_size: size,
            memory_size: size,
            align,
        }
    }

    /// The segments that load an image, the headers with the text, and that ask for a stack
    /// that cannot be executed.
    pub fn all_of(image: &Image) -> Vec<Self> {
        let runs = image.sections.chunk_by(|a, b| a.part.access() == b.part.access());
        let loads = runs.map(|run| {
            let (address, flags) = match run[0].part.access() {
                Access::Execute => (BASE, elf::PF_R | elf::PF_X),
                Access::Read => (run[0].address, elf::PF_R),
                Access::Write => (run[0].address, elf::PF_R | elf::PF_W),
            };
            let extent = |last: Option<&OutputSection>| last.map_or(0, |last| last.end() - address);
            let file_size = extent(run.iter().rfind(|section| !section.part.is_zero()));
            Self {
                flags,
                memory_size: extent(run.last()),
                ..Self::new(elf::PT_LOAD, address, file_size, PAGE)
            }
        });
        let stack = Self { flags: elf::PF_R | elf::PF_W, ..Self::new(elf::PT_GNU_STACK, 0, 0, 8) };
        loads.chain([stack]).collect()
    }

    fn encode(&self) -> elf::ProgramHeader64<LE> {
        elf::ProgramHeader64 {
            p_type: U32::new(LE, self.kind),
            p_flags: U32::new(LE, self.flags),
            p_offset: U64::new(LE, self.offset),
            p_vaddr: U64::new(LE, self.address),
            p_paddr: U64::new(LE, self.address),
            p_filesz: U64::new(LE, self.file_size),
            p_memsz: U64::new(LE, self.memory_size),
            p_align: U64::new(LE, self.align),
        }
    }
}

/// A note's header, owner and description.
pub(crate) fn note(owner: &[u8; 4], kind: u32, description: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    [owner.len() as u32, description.len() as u32, kind].into_iter().for_each(|word| bytes.put_u32(word));
    bytes.extend_from_slice(owner);
    bytes.extend_from_slice(description);
    bytes.pad_to(4);
    bytes
}

/// What describes a file.
pub(crate) struct Headers {
    pub kind: FileType,
    pub entry: u64,
    pub segments: Vec<Segment>,
    /// All but the null section and that of the sections' names.
    pub sections: Vec<SectionHeader>,
}

impl Headers {
    /// The bytes that start the file, and those that end it from `end` on.
    pub fn encode(mut self, end: u64) -> (Vec<u8>, Vec<u8>) {
        const FILE_HEADER: usize = size_of::<elf::FileHeader64<LE>>();
        const PROGRAM_HEADER: usize = size_of::<elf::ProgramHeader64<LE>>();
        const SECTION_HEADER: usize = size_of::<elf::SectionHeader64<LE>>();

        self.sections.push(SectionHeader { offset: end, ..SectionHeader::new(".shstrtab", elf::SHT_STRTAB) });
        let mut tail = vec![0];
        let mut names = Vec::new();
        for section in &self.sections {
            names.push(tail.len() as u32);
            tail.put_c_string(section.name.as_bytes());
        }
        let count = self.sections.len();
        self.sections[count - 1].size = tail.len() as u64;
        let table_offset = (end + tail.len() as u64).next_multiple_of(8);
        tail.resize((table_offset - end) as usize + SECTION_HEADER, 0);
        for (section, name) in self.sections.iter().zip(names) {
            tail.extend_from_slice(pod::bytes_of(&section.encode(name)));
        }

        // The interpreter must be named before anything is loaded.
        self.segments.sort_by_key(|segment| (segment.kind != elf::PT_INTERP, segment.kind != elf::PT_LOAD));
        let size = (self.segments.len() + 1) * PROGRAM_HEADER;
        self.segments.insert(0, Segment::new(elf::PT_PHDR, BASE + FILE_HEADER as u64, size as u64, 8));
        let header = elf::FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: elf::ELFOSABI_NONE,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(LE, self.kind),
            e_machine: U16::new(LE, elf::EM_X86_64),
            e_version: U32::new(LE, 1),
            e_entry: U64::new(LE, self.entry),
            e_phoff: U64::new(LE, FILE_HEADER as u64),
            e_shoff: U64::new(LE, table_offset),
            e_flags: U32::new(LE, elf::FileFlags(0)),
            e_ehsize: U16::new(LE, FILE_HEADER as u16),
            e_phentsize: U16::new(LE, PROGRAM_HEADER as u16),
            e_phnum: U16::new(LE, self.segments.len() as u16),
            e_shentsize: U16::new(LE, SECTION_HEADER as u16),
            e_shnum: U16::new(LE, count as u16 + 1),
            e_shstrndx: U16::new(LE, elf::SymbolSection::new(count as u32)),
        };
        let mut head = pod::bytes_of(&header).to_vec();
        self.segments.iter().for_each(|segment| head.extend_from_slice(pod::bytes_of(&segment.encode())));
        (head, tail)
    }
}
