//! The integrity hash that `GODEBUG=fips140=on` checks at start-up.
//!
//! The cryptographic module's blobs lie together in each of four sections. `go:fipsinfo` holds the
//! bounds of those ranges and a keyed hash of their bytes.

use std::io;

use gust_object::{Blob, RelocKind, Section, Sym};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::bytes::Record;
use crate::image::{Image, Part};
use crate::relocate::{Chunk, Relocator};

pub(crate) const INFO: &str = "go:fipsinfo";
const MAGIC: &[u8; 16] = b"\xff Go fipsinfo \xff\0";
const SUM_SIZE: usize = 32;
const RANGES: [(Part, &str); 4] =
    [(Part::Text, "text"), (Part::ReadOnly, "rodata"), (Part::PlainData, "noptrdata"), (Part::Data, "data")];

/// Whether a blob is hashed. It must hold at start-up what it holds in the file.
pub(crate) fn is_covered(blob: &Blob, position_independent: bool) -> bool {
    let Some([b'.' | b'/', rest @ ..]) = blob.name.as_bytes().strip_prefix(b"crypto/internal/fips140") else {
        return false;
    };
    let is_moved = position_independent && blob.relocs.iter().any(|reloc| reloc.kind == RelocKind::Address);
    blob.section != Section::Types && !rest.ends_with(b".inittask") && !is_moved
}

fn range<'a>(image: &'a Image<'a>, part: Part, position_independent: bool) -> Chunk<'a> {
    let section = image.section(part);
    let is_covered = |at: &usize| is_covered(section.pieces[*at].blob, position_independent);
    let start = (0..section.pieces.len()).find(is_covered).unwrap_or(section.pieces.len());
    let pieces = &section.pieces[start..][..(start..section.pieces.len()).take_while(is_covered).count()];
    Chunk { section, pieces, end: pieces.last().map_or(0, |last| last.offset + last.blob.size) }
}

/// Adds `go:fipsinfo` as `sym`, without its hash.
pub(crate) fn add_info(image: &mut Image, sym: Sym, position_independent: bool) {
    let mut record = Record { bytes: [&MAGIC[..], &[0; SUM_SIZE]].concat(), ..Record::default() };
    record.refer(RelocKind::Address, sym, 0);
    for (part, stem) in RANGES {
        let chunk = range(image, part, position_independent);
        for (bound, offset) in [("start", chunk.start()), ("end", chunk.end)] {
            let name = format!("go:{stem}fips{bound}");
            image.mark(&name, part, offset);
            record.address_of(&name);
        }
    }
    image.add_as(Part::FipsInfo, sym, record.into_blob(INFO));
}

/// The address and the value of the hash, if the program checks one.
pub(crate) fn sum(
    image: &Image,
    relocator: &Relocator,
    position_independent: bool,
) -> io::Result<Option<(u64, [u8; SUM_SIZE])>> {
    let info = image.section(Part::FipsInfo);
    if info.pieces.is_empty() {
        return Ok(None);
    }
    let mut hash = Hmac::<Sha256>::new_from_slice(&[0; 32]).map_err(io::Error::other)?;
    hash.update(b"go fips object v1\n");
    let mut buffer = Vec::new();
    for (part, _) in RANGES {
        relocator.render(&range(image, part, position_independent), &mut buffer)?;
        hash.update(&(buffer.len() as u64).to_be_bytes());
        hash.update(&buffer);
    }
    Ok(Some((info.address + MAGIC.len() as u64, hash.finalize().into_bytes().into())))
}
