//! DWARF 4, made at link time from the tables that the runtime needs anyway.
//!
//! Each package is a compilation unit, and the units are written in parallel. A unit's references
//! into other sections count from its own share of them, and are moved once all sizes are known. One
//! more unit, the first, holds the blobs that describe types and global variables.

mod frames;
mod lines;
mod scopes;
mod unit;
mod variables;

use gust_object::dwarf::{Entry, LAYOUTS};
use gust_object::{RelocKind, SymTable, push_varint};
use rayon::prelude::*;

use crate::Options;
use crate::bytes::Put;
use crate::image::{Image, Part};
use unit::Unit;

const VERSION: u16 = 4;
const NAMES: [&str; 5] = [".debug_abbrev", ".debug_info", ".debug_line", ".debug_ranges", ".debug_frame"];

/// The sections of a host's debugging information, which Go's follows.
type HostSections<'a> = [(&'static str, &'a [u8])];

pub(crate) struct Dwarf {
    abbreviations: Vec<u8>,
    common_frame: Vec<u8>,
    data_unit: Vec<u8>,
    units: Vec<Unit>,
}

/// What all units need.
struct Context<'a> {
    image: &'a Image<'a>,
    producer: String,
    /// The offsets of Go's abbreviations, and of the description that all its frames share.
    abbreviations: u32,
    common_frame: u32,
    /// The offset of each debug blob's entry.
    entries: SymTable,
}

pub(crate) fn build(image: &Image, options: &Options, host: &HostSections) -> Dwarf {
    let [abbreviations, info, mut lines, mut ranges, common_frame] = NAMES
        .map(|name| host.iter().find(|(known, _)| *known == name).map_or(0, |(_, bytes)| bytes.len() as u32));
    // Debuggers learn the release and the calling convention from this, in the form that Go gives it.
    let flags = if options.unoptimized { "-N -l regabi" } else { "regabi" };
    let producer = format!("Go cmd/compile {}; {flags}", options.go_version);
    let context = Context { image, producer, abbreviations, common_frame, entries: SymTable::default() };
    let data_unit = data_unit(&context, info);

    let functions = &image.section(Part::Text).pieces;
    let packages: Vec<_> =
        functions.par_iter().with_min_len(1024).map(|piece| unit::package_of(piece.blob)).collect();
    let mut rest = functions.as_slice();
    let runs =
        packages.chunk_by(|a, b| a == b).filter_map(|run| Some((run[0], rest.split_off(..run.len())?)));
    let runs: Vec<_> = runs.collect();
    let mut units: Vec<_> = runs
        .par_iter()
        .with_max_len(1)
        .map(|&(package, pieces)| Unit::of(&context, package, pieces))
        .collect();
    for unit in &mut units {
        unit.move_references(lines, ranges);
        lines += unit.lines.len() as u32;
        ranges += unit.ranges.len() as u32;
    }
    Dwarf { abbreviations: abbreviation_table(), common_frame: frames::common(), data_unit, units }
}

impl Dwarf {
    /// Each section's name and the parts of its contents, the host's included.
    pub fn sections<'a>(&'a self, host: &HostSections<'a>) -> Vec<(&'static str, Vec<&'a [u8]>)> {
        let mut sections: Vec<_> = host.iter().map(|&(name, bytes)| (name, vec![bytes])).collect();
        let firsts: [&[u8]; 5] = [&self.abbreviations, &self.data_unit, &[], &[], &self.common_frame];
        for (index, (name, first)) in NAMES.into_iter().zip(firsts).enumerate() {
            let share =
                |unit: &'a Unit| [&[][..], &unit.info, &unit.lines, &unit.ranges, &unit.frames][index];
            let parts =
                [first].into_iter().chain(self.units.iter().map(share)).filter(|part| !part.is_empty());
            match sections.iter_mut().find(|(known, _)| *known == name) {
                Some((_, earlier)) => earlier.extend(parts),
                None => sections.push((name, parts.collect())),
            }
        }
        sections
    }
}

fn abbreviation_table() -> Vec<u8> {
    let mut bytes = Vec::new();
    for (&(tag, has_children, attributes), code) in LAYOUTS.iter().zip(1..) {
        let pairs = attributes.iter().flat_map(|(attribute, form)| [attribute.0, form.0]);
        let words = [code, tag.0, u16::from(has_children)].into_iter().chain(pairs).chain([0, 0]);
        words.for_each(|word| push_varint(&mut bytes, u64::from(word)));
    }
    bytes.push(0);
    bytes
}

impl Context<'_> {
    /// The header of a unit and the attributes that all units have. Its length is still to be set.
    fn begin_unit(&self, entry: Entry, name: &str) -> Vec<u8> {
        let mut bytes = vec![0; 4];
        bytes.extend(VERSION.to_le_bytes());
        bytes.put_u32(self.abbreviations);
        bytes.extend([8, entry as u8]);
        bytes.put_c_string(name.as_bytes());
        bytes.push(gimli::DW_LANG_Go.0 as u8);
        bytes.put_c_string(self.producer.as_bytes());
        bytes
    }
}

/// Writes, at `start`, the length of all that follows that word.
fn set_length(bytes: &mut [u8], start: usize) {
    let length = (bytes.len() - start - 4) as u32;
    bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// The unit of types and global variables, which lies at `start` in its section.
fn data_unit(context: &Context, start: u32) -> Vec<u8> {
    let image = context.image;
    let mut bytes = context.begin_unit(Entry::DataUnit, "runtime");
    let mut offsets = Vec::with_capacity(image.debug.len());
    for piece in &image.debug {
        offsets.push(bytes.len());
        context.entries.set(piece.sym, start + bytes.len() as u32);
        bytes.extend_from_slice(&piece.blob.bytes);
    }
    let types = image.section(Part::ReadOnly).address;
    for (piece, offset) in image.debug.iter().zip(offsets) {
        for reloc in &piece.blob.relocs {
            let (value, size) = match reloc.kind {
                RelocKind::DebugOffset => {
                    (u64::from(context.entries.get(reloc.target)).wrapping_add_signed(reloc.addend), 4)
                }
                RelocKind::TypesOffset => {
                    (image.address(reloc.target).map_or(0, |address| address - types), 4)
                }
                _ => (image.address(reloc.target).unwrap_or(0), 8),
            };
            bytes[offset + reloc.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
    bytes.push(Entry::End as u8);
    set_length(&mut bytes, 0);
    bytes
}
