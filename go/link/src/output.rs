//! An ELF file while it is being written, and the headers of what it holds so far.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use object::elf as format;
use object::read::elf::{ProgramHeader, SectionHeader as _};
use object::{LittleEndian as LE, pod};
use rayon::prelude::*;

use crate::bytes::Put;
use crate::elf::{Headers, SectionHeader, Segment, note};
use crate::host::Host;
use crate::image::{BASE, PAGE};
use crate::symtab::SymbolTable;

/// The build ID shares the first page with the headers.
const BUILD_ID_LIMIT: usize = 2048;
const INTERPRETER: &[u8] = b"/lib64/ld-linux-x86-64.so.2\0";

pub(crate) struct Output<'a> {
    pub file: &'a File,
    pub headers: Headers,
    /// The length of the file so far.
    pub end: u64,
}

impl Output<'_> {
    /// Appends a section made of `parts`, and returns its index.
    pub fn append(&mut self, header: SectionHeader, parts: &[&[u8]]) -> io::Result<u32> {
        let offset = self.end.next_multiple_of(header.align);
        self.end = offset;
        let place = |part: &&[u8]| {
            self.end += part.len() as u64;
            self.end - part.len() as u64
        };
        let places: Vec<_> = parts.iter().map(place).collect();
        parts.par_iter().zip(places).try_for_each(|(part, place)| self.file.write_all_at(part, place))?;
        self.headers.sections.push(SectionHeader { offset, size: self.end - offset, ..header });
        Ok(self.headers.sections.len() as u32)
    }

    pub fn append_symbols(&mut self, symbols: &SymbolTable) -> io::Result<()> {
        let link = self.append(SectionHeader::new(".strtab", format::SHT_STRTAB), &[&symbols.names])?;
        let header = SectionHeader::new(".symtab", format::SHT_SYMTAB);
        // All symbols but the null one count as global.
        let header = SectionHeader { link, info: 1, align: 8, entry_size: 24, ..header };
        self.append(header, &[&symbols.entries]).map(drop)
    }

    /// Appends `parts` as a section at `address`, the start of a page, with a segment that loads it.
    pub fn append_loaded(
        &mut self,
        name: &'static str,
        address: u64,
        parts: &[&[u8]],
    ) -> io::Result<Segment> {
        self.end = self.end.next_multiple_of(PAGE);
        let offset = self.end;
        let header = SectionHeader {
            flags: format::SHF_ALLOC,
            address,
            align: 8,
            ..SectionHeader::new(name, format::SHT_PROGBITS)
        };
        self.append(header, parts)?;
        let segment = Segment { offset, ..Segment::new(format::PT_LOAD, address, self.end - offset, PAGE) };
        self.headers.segments.push(segment);
        Ok(segment)
    }

    /// Gives a program without a host what it takes for the system's loader to apply `relocations`.
    pub fn append_dynamic(&mut self, relocations: Segment) -> io::Result<()> {
        const NULL_SYMBOL: [u8; 24] = [0; 24];
        let address = (relocations.address + relocations.file_size).next_multiple_of(PAGE);
        let entries = |symbols: u64| {
            [
                (format::DT_RELA, relocations.address),
                (format::DT_RELASZ, relocations.file_size),
                (format::DT_RELAENT, size_of::<format::Rela64<LE>>() as u64),
                (format::DT_SYMTAB, symbols),
                (format::DT_SYMENT, NULL_SYMBOL.len() as u64),
                (format::DT_STRTAB, symbols),
                (format::DT_STRSZ, 1),
                (format::DT_FLAGS_1, format::DF_1_PIE.0),
                (format::DT_DEBUG, 0),
                (format::DT_NULL, 0),
            ]
        };
        let size = entries(0).len() as u64 * 16;
        let mut table = Vec::new();
        entries(address + size)
            .iter()
            .for_each(|(tag, value)| [tag.0 as u64, *value].iter().for_each(|&word| table.put_u64(word)));

        let load = self.append_loaded(".dynamic", address, &[&table, &NULL_SYMBOL])?;
        let flags = format::PF_R | format::PF_W;
        self.headers.segments.pop();
        self.headers.segments.push(Segment { flags, ..load });
        self.headers.segments.push(Segment {
            kind: format::PT_DYNAMIC,
            flags,
            file_size: size,
            memory_size: size,
            align: 8,
            ..load
        });
        if let Some(section) = self.headers.sections.last_mut() {
            section.flags = format::SHF_ALLOC | format::SHF_WRITE;
        }
        self.prepend(".interp", format::SHT_PROGBITS, format::PT_INTERP, INTERPRETER)
    }

    /// Appends `bytes`, the host's loaded part, with its segments and sections. Returns the index that
    /// each of its sections now has, or 0.
    pub fn append_host(&mut self, host: &Host, bytes: &[u8]) -> io::Result<Vec<u32>> {
        let start = self.end.next_multiple_of(PAGE);
        self.file.write_all_at(bytes, start)?;
        self.end = start + bytes.len() as u64;
        // The host says whether the stack can be executed. Its properties are not true of Go's code.
        self.headers.segments.retain(|segment| segment.kind != format::PT_GNU_STACK);
        let is_kept = |kind| !matches!(kind, format::PT_PHDR | format::PT_NOTE | format::PT_GNU_PROPERTY);
        for segment in host.segments.iter().filter(|segment| is_kept(segment.p_type(LE))) {
            self.headers.segments.push(Segment {
                kind: segment.p_type(LE),
                flags: segment.p_flags(LE),
                offset: if segment.p_vaddr(LE) == 0 { 0 } else { start + segment.p_offset(LE) },
                address: segment.p_vaddr(LE),
                file_size: segment.p_filesz(LE),
                memory_size: segment.p_memsz(LE),
                align: segment.p_align(LE).min(PAGE),
            });
        }

        let is_loaded = |section: &format::SectionHeader64<LE>| {
            section.sh_flags(LE).0 & format::SHF_ALLOC.0 != 0 && section.sh_type(LE) != format::SHT_NOTE
        };
        let mut next = self.headers.sections.len() as u32 + 1..;
        let indices: Vec<_> = host
            .sections
            .iter()
            .map(|section| is_loaded(section).then(|| next.next()).flatten().unwrap_or(0))
            .collect();
        let moved = |index: u32| indices.get(index as usize).copied().unwrap_or(0);
        for section in host.sections.iter().filter(|section| is_loaded(section)) {
            let info = section.sh_info(LE);
            self.headers.sections.push(SectionHeader {
                name: host.name_of(section),
                kind: section.sh_type(LE),
                flags: section.sh_flags(LE),
                address: section.sh_addr(LE),
                offset: start + section.sh_offset(LE),
                size: section.sh_size(LE),
                link: moved(section.sh_link(LE)),
                info: if section.sh_type(LE) == format::SHT_RELA { moved(info) } else { info },
                align: section.sh_addralign(LE),
                entry_size: section.sh_entsize(LE),
            });
            self.renumber_dynamic_symbols(section, bytes, start, &moved)?;
        }
        Ok(indices)
    }

    fn renumber_dynamic_symbols(
        &self,
        section: &format::SectionHeader64<LE>,
        bytes: &[u8],
        start: u64,
        moved: &dyn Fn(u32) -> u32,
    ) -> io::Result<()> {
        if section.sh_type(LE) != format::SHT_DYNSYM {
            return Ok(());
        }
        let mut symbols: Vec<format::Sym64<LE>> =
            section.data_as_array(LE, bytes).map_err(io::Error::other)?.to_vec();
        for symbol in &mut symbols {
            let index = moved(u32::from(symbol.st_shndx.get(LE).0));
            if index != 0 {
                symbol.st_shndx.set(LE, format::SymbolSection::new(index));
            }
        }
        self.file.write_all_at(pod::bytes_of_slice(&symbols), start + section.sh_offset(LE))
    }

    /// Writes Go's build ID, and the GNU one that profilers match files by, unless they are empty.
    pub fn write_build_ids(&mut self, id: &str, gnu: Option<&[u8]>) -> io::Result<()> {
        const GO_BUILD_ID: u32 = 4;
        const GNU_BUILD_ID: u32 = 3;
        if id.len() > BUILD_ID_LIMIT {
            return Err(io::Error::other(format!("-buildid is longer than {BUILD_ID_LIMIT} bytes")));
        }
        let derived = blake3::hash(id.as_bytes());
        let gnu = gnu.unwrap_or(if id.is_empty() { &[] } else { &derived.as_bytes()[..20] });
        let notes = [
            (".note.gnu.build-id", b"GNU\0", GNU_BUILD_ID, gnu),
            (".note.go.buildid", b"Go\0\0", GO_BUILD_ID, id.as_bytes()),
        ];
        for (name, owner, kind, id) in notes.into_iter().filter(|(.., id)| !id.is_empty()) {
            self.prepend(name, format::SHT_NOTE, format::PT_NOTE, &note(owner, kind, id))?;
        }
        Ok(())
    }

    /// Puts a small section with a segment of its own before all others, in the headers' page.
    fn prepend(
        &mut self,
        name: &'static str,
        kind: format::SectionType,
        segment: format::ProgramType,
        bytes: &[u8],
    ) -> io::Result<()> {
        let size = bytes.len() as u64;
        let first = self.headers.sections.iter().map(|section| section.offset).min().unwrap_or(PAGE);
        let offset = first - size.next_multiple_of(4);
        let address = BASE + offset;
        self.headers.segments.push(Segment::new(segment, address, size, 4));
        let header = SectionHeader {
            flags: format::SHF_ALLOC,
            address,
            offset,
            size,
            align: 4,
            ..SectionHeader::new(name, kind)
        };
        self.headers.sections.push(header);
        self.file.write_all_at(bytes, offset)
    }

    pub fn finish(self) -> io::Result<()> {
        let (head, tail) = self.headers.encode(self.end);
        self.file.write_all_at(&head, 0)?;
        self.file.write_all_at(&tail, self.end)
    }
}
