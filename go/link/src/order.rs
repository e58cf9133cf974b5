//! Which section holds each blob, and in what order.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use gust_object::{Abi, Blob, BlobFlags, Section, Sym};
use rayon::prelude::*;

use crate::fips;
use crate::image::{Part, Piece};

/// Within a section, blobs of one rank lie together, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// Variables of size zero, which share the address of `runtime.zerobase`.
    Empty,
    ZeroBase,
    /// The runtime reads every itab at start-up, so they should share few pages.
    Itab,
    Type,
    /// The cryptographic module, which is hashed as one range.
    Fips,
    /// What `-cover` counts in.
    Counters,
    Ordinary,
}

struct Keyed<'a> {
    /// Stands in for the name where neighbours do not matter: type names are long and much alike.
    hash: u64,
    name: &'static [u8],
    piece: Piece<'a>,
}

/// The section for one of the program's blobs, if it is loaded.
pub(crate) fn part_of(blob: &Blob) -> Option<Part> {
    Some(match blob.section {
        Section::Debug => return None,
        Section::Text => Part::Text,
        Section::Types | Section::ReadOnly => Part::ReadOnly,
        Section::Data => {
            let has_pointers = blob.pointer_mask.iter().any(|&bits| bits != 0);
            let is_zero = blob.relocs.is_empty() && blob.bytes.iter().all(|&byte| byte == 0);
            match (is_zero, has_pointers) {
                (false, false) => Part::PlainData,
                (false, true) => Part::Data,
                (true, true) => Part::Bss,
                (true, false) => Part::PlainBss,
            }
        }
    })
}

/// Orders one section's blobs. Ordering by name keeps each package together.
pub(crate) fn sorted<'a>(blobs: &[(Sym, &'a Blob)], position_independent: bool) -> Vec<Piece<'a>> {
    let mut keyed: Vec<_> = blobs
        .par_iter()
        .with_min_len(1024)
        .map(|&(sym, blob)| key(sym, blob, position_independent))
        .collect();
    keyed.par_sort_unstable_by(|a, b| {
        let by_name = (a.piece.rank, a.hash, a.name).cmp(&(b.piece.rank, b.hash, b.name));
        by_name.then_with(|| compare_namesakes(a.piece.blob, b.piece.blob))
    });
    keyed.into_iter().map(|keyed| keyed.piece).collect()
}

fn key(sym: Sym, blob: &Blob, position_independent: bool) -> Keyed<'_> {
    let name = blob.name.as_bytes();
    let rank = match blob.section {
        Section::Types if blob.flags.contains(BlobFlags::ITAB) => Rank::Itab,
        Section::Types => Rank::Type,
        Section::Data if blob.size == 0 => Rank::Empty,
        Section::Data if name == b"runtime.zerobase" => Rank::ZeroBase,
        Section::Data if is_coverage_counter(blob) => Rank::Counters,
        _ if fips::is_covered(blob, position_independent) => Rank::Fips,
        _ => Rank::Ordinary,
    };
    let is_scattered = matches!(blob.section, Section::Types | Section::Debug);
    let hash = if is_scattered { foldhash::fast::FixedState::default().hash_one(name) } else { 0 };
    Keyed { hash, name, piece: Piece { sym, rank, blob, offset: 0 } }
}

fn compare_namesakes(a: &Blob, b: &Blob) -> Ordering {
    let key = |blob: &Blob| {
        let func = blob.func.as_deref();
        (func.map(|func| (func.abi == Some(Abi::Stack), func.start_line)), blob.size)
    };
    key(a).cmp(&key(b)).then_with(|| a.bytes.cmp(&b.bytes))
}

/// Whether `go tool cover` declared the variable to count in. The runtime scans these as one range.
fn is_coverage_counter(blob: &Blob) -> bool {
    blob.size > 0 && part_of(blob) == Some(Part::PlainBss) && blob.name.as_str().contains(".goCover__")
}
