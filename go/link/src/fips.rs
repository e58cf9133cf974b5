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
use crate::order::Rank;
use crate::relocate::Relocator;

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

/// Adds `go:fipsinfo` as `sym`, without its hash.
pub(crate) fn add_info(image: &mut Image, sym: Sym) {
    let mut record = Record { bytes: [&MAGIC[..], &[0; SUM_SIZE]].concat(), ..Record::default() };
    record.refer(RelocKind::Address, sym, 0);
    for (part, stem) in RANGES {
        let chunk = image.section(part).ranked(Rank::Fips);
        for (bound, offset) in [("start", chunk.start()), ("end", chunk.end)] {
            let name = format!("go:{stem}fips{bound}");
            image.mark(&name, part, offset);
            record.address_of(&name);
        }
    }
    image.add_as(Part::FipsInfo, sym, record.into_blob(INFO));
}

/// The address and the value of the hash, if the program checks one.
pub(crate) fn sum(image: &Image, relocator: &Relocator) -> io::Result<Option<(u64, [u8; SUM_SIZE])>> {
    let info = image.section(Part::FipsInfo);
    if info.pieces.is_empty() {
        return Ok(None);
    }
    let mut hash = Hmac::<Sha256>::new_from_slice(&[0; 32]).map_err(io::Error::other)?;
    hash.update(b"go fips object v1\n");
    let mut buffer = Vec::new();
    for (part, _) in RANGES {
        relocator.render(&image.section(part).ranked(Rank::Fips), &mut buffer)?;
        hash.update(&(buffer.len() as u64).to_be_bytes());
        hash.update(&buffer);
    }
    Ok(Some((info.address + MAGIC.len() as u64, hash.finalize().into_bytes().into())))
}
