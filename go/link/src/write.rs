//! Writes the executable.
//!
//! The loaded sections are cut into chunks that fit a core's cache. Each thread copies a chunk's
//! blobs into its buffer, relocates and hashes them there, and writes the buffer at its place. The
//! symbol table and the debugging information are made meanwhile.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use object::elf::{self as format, Rela64};
use object::{LittleEndian as LE, pod};
use rayon::prelude::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempPath;

use crate::elf::{Headers, SectionHeader, Segment};
use crate::host::Host;
use crate::image::{BASE, Image, OutputSection, PAGE, Part};
use crate::output::Output;
use crate::relocate::{Chunk, Relocator};
use crate::symtab::SymbolTable;
use crate::{Options, dwarf, fips};

const CHUNK_BYTES: u64 = 256 << 10;

/// Writes a temporary file beside `path`.
pub(crate) fn executable(
    image: &Image,
    host: Option<&Host>,
    options: &Options,
    path: &Path,
) -> io::Result<TempPath> {
    let folder = path.parent().unwrap_or(Path::new(""));
    // The mode passes through the umask, as any new file's does.
    let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(folder)?;
    Writer { image, host, options }.write(file.as_file())?;
    // Closed now: a file that is open for writing cannot be executed.
    Ok(file.into_temp_path())
}

/// Gives the finished file its name.
pub(crate) fn publish(temporary: TempPath, path: &Path) -> io::Result<()> {
    // Renaming over a file makes ext4 send the new one to disk first, which took a sixth of a link.
    // After an exchange, dropping `temporary` removes the old one.
    let is_file = path.symlink_metadata().is_ok_and(|old| old.is_file());
    if is_file && renameat_with(CWD, &*temporary, CWD, path, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    Ok(temporary.persist(path)?)
}

struct Writer<'a> {
    image: &'a Image<'a>,
    host: Option<&'a Host<'a>>,
    options: &'a Options,
}

/// What came of writing the loaded sections.
struct Loaded {
    hash: blake3::Hasher,
    /// What the dynamic loader must do to each chunk.
    relocations: Vec<Vec<Rela64<LE>>>,
}

impl Writer<'_> {
    fn write(&self, file: &File) -> io::Result<()> {
        let Self { image, host, options } = *self;
        let mut output =
            Output { file, headers: self.headers()?, end: image.section(Part::Data).end() - BASE };
        let has_dwarf = options.has_dwarf();
        let host_debug = host.filter(|_| has_dwarf).map(Host::debug_sections).unwrap_or_default();
        let (loaded, (mut symbols, debug)) = rayon::join(
            || self.write_loaded_sections(file),
            || {
                rayon::join(
                    || (!options.omit_symbols).then(|| SymbolTable::of(image)),
                    || has_dwarf.then(|| dwarf::build(image, options, &host_debug)),
                )
            },
        );
        let Loaded { mut hash, relocations } = loaded?;

        let relocations = self.append_relocations(&mut output, &relocations)?;
        if let Some(host) = host {
            let bytes = self.patched_host(host, relocations)?;
            hash.update(&bytes);
            let indices = output.append_host(host, &bytes)?;
            symbols.iter_mut().for_each(|symbols| symbols.push_host(host, &indices));
        } else if let Some(relocations) = relocations {
            output.append_dynamic(relocations)?;
        }
        for (name, parts) in debug.iter().flat_map(|debug| debug.sections(&host_debug)) {
            output.append(SectionHeader::new(name, format::SHT_PROGBITS), &parts)?;
        }
        if let Some(symbols) = symbols {
            output.append_symbols(&symbols)?;
        }
        let contents = hash.finalize().to_hex();
        output.write_build_ids(
            options.build_id.as_deref().unwrap_or(&contents[..40]),
            options.gnu_build_id.as_deref(),
        )?;
        output.finish()
    }

    fn headers(&self) -> io::Result<Headers> {
        let entry = match self.host {
            Some(host) if host.file.starts_program => host.entry,
            _ => self.image.address(crate::entry()).ok_or_else(|| io::Error::other("no entry point"))?,
        };
        let mut segments = Segment::all_of(self.image);
        let mut sections: Vec<_> = self.image.sections.iter().map(SectionHeader::of).collect();
        if self.options.position_independent {
            // The read-only data holds addresses, so it is writable until the loader has moved them.
            let read_only = segments.iter_mut().find(|segment| segment.flags == format::PF_R);
            let protected = read_only.map(|segment| {
                segment.memory_size = segment.memory_size.next_multiple_of(PAGE);
                segment.file_size = segment.memory_size;
                let protected = Segment { kind: format::PT_GNU_RELRO, align: 1, ..*segment };
                segment.flags = format::PF_R | format::PF_W;
                protected
            });
            segments.extend(protected.filter(|_| self.host.is_none()));
            let read_only = sections.iter_mut().filter(|section| section.flags == format::SHF_ALLOC);
            read_only.for_each(|section| section.flags = format::SHF_ALLOC | format::SHF_WRITE);
        }
        let kind = if self.options.position_independent { format::ET_DYN } else { format::ET_EXEC };
        Ok(Headers { kind, entry, segments, sections })
    }

    fn write_loaded_sections(&self, file: &File) -> io::Result<Loaded> {
        let in_file = self.image.sections.iter().filter(|section| !section.part.is_zero());
        let chunks: Vec<_> = in_file.flat_map(chunks).collect();
        let relocator = Relocator::new(self.image, self.host, self.options.position_independent);
        let write = |buffer: &mut Vec<u8>, chunk: &Chunk| {
            let relocations = relocator.render(chunk, buffer)?;
            file.write_all_at(buffer, chunk.section.address + chunk.start() - BASE)?;
            Ok((blake3::hash(buffer), relocations))
        };
        let (written, sum): (Vec<io::Result<_>>, _) = rayon::join(
            || chunks.par_iter().map_init(Vec::new, write).collect(),
            || fips::sum(self.image, &relocator),
        );
        let mut loaded = Loaded { hash: blake3::Hasher::new(), relocations: Vec::new() };
        // In order, so that the error reported does not depend on timing.
        for outcome in written {
            let (hash, relocations) = outcome?;
            loaded.hash.update(hash.as_bytes());
            loaded.relocations.push(relocations);
        }
        if let Some((address, sum)) = sum? {
            file.write_all_at(&sum, address - BASE)?;
        }
        Ok(loaded)
    }

    /// The loader takes one table, so the host's relocations are repeated before Go's.
    fn append_relocations(
        &self,
        output: &mut Output,
        chunks: &[Vec<Rela64<LE>>],
    ) -> io::Result<Option<Segment>> {
        if chunks.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let tables =
            self.host.map(|host| host.relocations).into_iter().chain(chunks.iter().map(Vec::as_slice));
        let address = (self.image.section(Part::PlainBss).end() + 1).next_multiple_of(PAGE);
        output
            .append_loaded(".go.relocations", address, &tables.map(pod::bytes_of_slice).collect::<Vec<_>>())
            .map(Some)
    }

    fn patched_host(&self, host: &Host, relocations: Option<Segment>) -> io::Result<Vec<u8>> {
        let mut bytes = host.loaded_bytes();
        for (index, &(name, sym)) in host.file.bridge.exports.iter().enumerate() {
            let target = self
                .image
                .address(sym)
                .ok_or_else(|| io::Error::other(format!("export {name} is not defined")))?;
            host.set_export(&mut bytes, index, target);
        }
        if let Some(relocations) = relocations {
            host.set_relocations(&mut bytes, relocations.address, relocations.file_size)?;
        }
        host.set_protected_range(
            &mut bytes,
            self.image.section(Part::ReadOnly).address,
            self.image.section(Part::ItabLinks).end(),
        );
        Ok(bytes)
    }
}

fn chunks<'a>(section: &'a OutputSection<'a>) -> impl Iterator<Item = Chunk<'a>> {
    let mut rest = section.pieces.as_slice();
    std::iter::from_fn(move || {
        let limit = rest.first()?.offset + CHUNK_BYTES;
        let pieces = rest.split_off(..rest.partition_point(|piece| piece.offset < limit))?;
        Some(Chunk { section, pieces, end: rest.first().map_or(section.size, |next| next.offset) })
    })
}
