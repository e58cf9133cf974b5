//! Applies relocations and writes the file.
//!
//! The loaded sections are cut into chunks that fit a core's cache. Each thread copies a chunk's
//! blobs into its buffer, relocates and hashes them there, and writes the buffer at its place.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use gust_abi::module::TLS_OFFSET;
use gust_base::{Diagnostic, name};
use gust_object::{Abi, Reloc, RelocKind, Section, Sym};
use object::elf as format;
use rayon::prelude::*;

use crate::Options;
use crate::elf::{Headers, SectionHeader, Segment, note};
use crate::image::{BASE, Image, OutputSection, PAGE, Part, Piece};
use crate::symtab::SymbolTable;

const CHUNK_BYTES: u64 = 256 << 10;
/// `INT3`, which fills the gaps between functions.
const TRAP: u8 = 0xcc;
/// The build ID shares the first page with the headers.
const BUILD_ID_LIMIT: usize = 2048;

pub(crate) fn executable(image: &Image, options: &Options, path: &Path) -> Result<(), Diagnostic> {
    let folder = path.parent().unwrap_or(Path::new(""));
    let write = || {
        // The mode passes through the umask, as any new file's does.
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder)?;
        write_executable(image, options, file.as_file())?;
        // Closed first: a file that is open for writing cannot be executed.
        Ok(file.into_temp_path().persist(path)?)
    };
    write().map_err(|error: io::Error| Diagnostic::general(format!("linking {}: {error}", path.display())))
}

fn write_executable(image: &Image, options: &Options, file: &File) -> io::Result<()> {
    let entry = image.address(crate::entry()).ok_or_else(|| io::Error::other("no entry point"))?;
    let sections = image.sections.iter().map(SectionHeader::of).collect();
    let headers = Headers { kind: format::ET_EXEC, entry, segments: Segment::all_of(image), sections };
    let mut output = Output { file, headers, end: image.section(Part::Data).end() - BASE };
    let (hash, symbols) = rayon::join(
        || write_loaded_sections(image, file),
        || {
            let mut symbols = (!options.omit_symbols).then(SymbolTable::new)?;
            symbols.push_image(image, format::STB_GLOBAL);
            Some(symbols)
        },
    );
    if let Some(symbols) = symbols {
        output.append_symbols(&symbols)?;
    }
    output.write_build_ids(options, hash?)?;
    output.finish()
}

/// A file, and the headers of what it holds so far.
struct Output<'a> {
    file: &'a File,
    headers: Headers,
    end: u64,
}

impl Output<'_> {
    /// Appends a section that is not loaded, and returns its index.
    fn append(&mut self, header: SectionHeader, bytes: &[u8]) -> io::Result<u32> {
        let offset = self.end.next_multiple_of(header.align);
        self.file.write_all_at(bytes, offset)?;
        self.end = offset + bytes.len() as u64;
        self.headers.sections.push(SectionHeader { offset, size: bytes.len() as u64, ..header });
        Ok(self.headers.sections.len() as u32)
    }

    fn append_symbols(&mut self, symbols: &SymbolTable) -> io::Result<u32> {
        let link = self.append(SectionHeader::new(".strtab", format::SHT_STRTAB), &symbols.names)?;
        let header = SectionHeader::new(".symtab", format::SHT_SYMTAB);
        let header = SectionHeader { link, info: symbols.first_global, align: 8, entry_size: 24, ..header };
        self.append(header, &symbols.entries)
    }

    /// Writes Go's build ID, and the GNU one that profilers match files by, just before the text.
    fn write_build_ids(&mut self, options: &Options, contents: blake3::Hash) -> io::Result<()> {
        const GO_BUILD_ID: u32 = 4;
        const GNU_BUILD_ID: u32 = 3;
        let id = options.build_id.clone().unwrap_or_else(|| contents.to_hex()[..40].to_owned());
        if id.is_empty() {
            return Ok(());
        }
        if id.len() > BUILD_ID_LIMIT {
            return Err(io::Error::other(format!("-buildid is longer than {BUILD_ID_LIMIT} bytes")));
        }
        let go = note(b"Go\0\0", GO_BUILD_ID, id.as_bytes());
        let gnu = note(b"GNU\0", GNU_BUILD_ID, &blake3::hash(id.as_bytes()).as_bytes()[..20]);
        let mut offset = PAGE - (go.len() + gnu.len()) as u64;
        for (name, bytes) in [(".note.go.buildid", go), (".note.gnu.build-id", gnu)] {
            let (address, size) = (BASE + offset, bytes.len() as u64);
            self.file.write_all_at(&bytes, offset)?;
            self.headers.segments.push(Segment::new(format::PT_NOTE, address, size, 4));
            let header =
                SectionHeader { flags: format::SHF_ALLOC, ..SectionHeader::new(name, format::SHT_NOTE) };
            self.headers.sections.push(SectionHeader { address, offset, size, align: 4, ..header });
            offset += size;
        }
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        let (head, tail) = self.headers.encode(self.end);
        self.file.write_all_at(&head, 0)?;
        self.file.write_all_at(&tail, self.end)
    }
}

/// Neighbouring pieces, and the stretch of their section that they cover with the gap after them.
struct Chunk<'a> {
    section: &'a OutputSection<'a>,
    pieces: &'a [Piece<'a>],
    end: u64,
}

fn chunks<'a>(section: &'a OutputSection<'a>) -> impl Iterator<Item = Chunk<'a>> {
    let mut rest = section.pieces.as_slice();
    std::iter::from_fn(move || {
        let limit = rest.first()?.offset + CHUNK_BYTES;
        let pieces = rest.split_off(..rest.partition_point(|piece| piece.offset < limit))?;
        Some(Chunk { section, pieces, end: rest.first().map_or(section.size, |next| next.offset) })
    })
}

/// Returns a hash of all that was written.
fn write_loaded_sections(image: &Image, file: &File) -> io::Result<blake3::Hash> {
    let in_file = image.sections.iter().filter(|section| !section.part.is_zero());
    let chunks: Vec<_> = in_file.flat_map(chunks).collect();
    let relocator = Relocator::new(image);
    let write = |buffer: &mut Vec<u8>, chunk: &Chunk| {
        relocator.render(chunk, buffer)?;
        file.write_all_at(buffer, chunk.section.address + chunk.pieces[0].offset - BASE)?;
        Ok(*blake3::hash(buffer).as_bytes())
    };
    // Errors are gathered in order, so that the one reported does not depend on timing.
    let hashes: Vec<io::Result<_>> = chunks.par_iter().map_init(Vec::new, write).collect();
    Ok(blake3::hash(hashes.into_iter().collect::<io::Result<Vec<_>>>()?.as_flattened()))
}

struct Relocator<'a> {
    image: &'a Image<'a>,
    text: i64,
    types: i64,
    unreachable_method: i64,
    /// Stands in, in an init task, for the initializer of a map that nothing uses.
    empty_initializer: i64,
}

impl<'a> Relocator<'a> {
    fn new(image: &'a Image<'a>) -> Self {
        let empty_initializer = Sym::named(name!("runtime.mapinitnoop"), Abi::Internal);
        Self {
            image,
            text: image.section(Part::Text).address as i64,
            types: image.section(Part::ReadOnly).address as i64,
            unreachable_method: image.address(crate::unreachable_method()).unwrap_or(0) as i64,
            empty_initializer: image.address(empty_initializer).unwrap_or(0) as i64,
        }
    }

    fn render(&self, chunk: &Chunk, buffer: &mut Vec<u8>) -> io::Result<()> {
        let start = chunk.pieces[0].offset;
        buffer.clear();
        buffer.resize((chunk.end - start) as usize, if chunk.section.part == Part::Text { TRAP } else { 0 });
        for piece in chunk.pieces {
            let bytes = &mut buffer[(piece.offset - start) as usize..][..piece.blob.size as usize];
            bytes[..piece.blob.bytes.len()].copy_from_slice(&piece.blob.bytes);
            let address = (chunk.section.address + piece.offset) as i64;
            let is_task = piece.blob.section == Section::Data;
            let fallback = if is_task { self.empty_initializer } else { self.unreachable_method };
            for reloc in &piece.blob.relocs {
                self.apply(reloc, address, fallback, bytes).map_err(|problem| {
                    io::Error::other(format!(
                        "{}: relocation target {:?} {problem}",
                        piece.blob.name, reloc.target
                    ))
                })?;
            }
        }
        Ok(())
    }

    /// Patches the `bytes` of the blob at `address`. A weak reference to an absent function leads to `fallback`.
    #[inline]
    fn apply(
        &self,
        reloc: &Reloc,
        address: i64,
        fallback: i64,
        bytes: &mut [u8],
    ) -> Result<(), &'static str> {
        let value = match (reloc.kind, self.image.address(reloc.target)) {
            (RelocKind::ThreadLocal, _) => i64::from(TLS_OFFSET) + reloc.addend,
            (kind, Some(target)) => {
                (target as i64 - self.origin(kind, reloc, address)).wrapping_add(reloc.addend)
            }
            (_, None) if !reloc.weak => return Err("not defined"),
            (RelocKind::TypesOffset, None) => 0,
            (RelocKind::TextOffset, None) => -1,
            (kind, None) => fallback - self.origin(kind, reloc, address),
        };
        let field = &mut bytes[reloc.offset as usize..];
        if reloc.kind == RelocKind::Address {
            field[..8].copy_from_slice(&value.to_le_bytes());
        } else {
            field[..4].copy_from_slice(&i32::try_from(value).map_err(|_| "is out of range")?.to_le_bytes());
        }
        Ok(())
    }

    /// The address from which a relocation counts.
    #[inline]
    fn origin(&self, kind: RelocKind, reloc: &Reloc, address: i64) -> i64 {
        match kind {
            RelocKind::Address | RelocKind::Address32 | RelocKind::ThreadLocal => 0,
            RelocKind::PcRelative | RelocKind::Call => address + i64::from(reloc.offset) + 4,
            RelocKind::TypesOffset => self.types,
            RelocKind::TextOffset => self.text,
        }
    }
}
