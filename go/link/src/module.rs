//! `moduledata`, the lists that it points at, and the other variables that the linker fills.

use gust_abi::module::{MODULE_FIELDS, ModuleField};
use gust_base::Name;
use gust_object::{Blob, RelocKind, Sym, push_varint};
use rayon::prelude::*;

use crate::bytes::{Put, Record, table};
use crate::image::{Image, OutputSection, Part};
use crate::order::Rank;
use crate::{Options, fips};

const MODULE: &str = "runtime.firstmoduledata";
const LAST_MODULE: &str = "runtime.lastmoduledatap";
const RUNTIME_TASKS: &str = "runtime.runtime_inittasks";
const NO_MEMORY_PROFILE: &str = "runtime.disableMemoryProfiling";

/// Variables that Go code declares, and whose contents come from the linker.
pub(crate) const FILLED_VARIABLES: [&str; 7] =
    [fips::INFO, MODULE, LAST_MODULE, RUNTIME_TASKS, NO_MEMORY_PROFILE, FUZZ_BOUNDS[0], FUZZ_BOUNDS[1]];

/// The variables between which the fuzzer looks for its counters.
const FUZZ_BOUNDS: [&str; 2] = ["internal/fuzz._counters", "internal/fuzz._ecounters"];

/// The table that instrumented code counts in; see [`Options::fuzz_counters`].
pub const FUZZ_COUNTERS: &str = "go:fuzzcounters";
/// Its size in bytes.
pub const FUZZ_COUNTER_COUNT: u64 = 1 << 16;

/// Adds the tables to an image that has all the program's blobs but the `filled` variables.
pub(crate) fn add_tables(image: &mut Image, options: &Options, filled: &[(Sym, &Blob)]) {
    let addresses = |targets: &[Sym]| Record::list(RelocKind::Address, targets.iter().copied());
    image.add(Part::TypeLinks, type_links(image));
    image.add(Part::ItabLinks, itab_links(image));
    image.add(Part::ReadOnly, collector_program("runtime.gcdata", image.section(Part::Data)));
    image.add(Part::ReadOnly, collector_program("runtime.gcbss", image.section(Part::Bss)));
    image.add(Part::ReadOnly, addresses(&options.init_tasks).into_blob("go:main.inittasks"));
    image.add(Part::ReadOnly, addresses(&options.runtime_init_tasks).into_blob("go:runtime.inittasks"));
    image.add(Part::BuildInfo, build_info(options));
    let counters = image.section(Part::PlainBss).ranked(Rank::Counters);
    let (start, end) = (counters.start(), counters.end);
    image.mark("runtime.covctrs", Part::PlainBss, start);
    image.mark("runtime.ecovctrs", Part::PlainBss, end);

    let sym_of = |name: &str| {
        let name = Name::new(name);
        filled.iter().find(|(_, blob)| blob.name == name).map_or(Sym::data(name), |&(sym, _)| sym)
    };
    if filled.iter().any(|(_, blob)| blob.name.as_bytes() == fips::INFO.as_bytes()) {
        fips::add_info(image, sym_of(fips::INFO));
    }
    let zeros = |name: &str, size| Blob { size, ..Record::default().into_blob(name) };
    if options.fuzz_counters || filled.iter().any(|(_, blob)| FUZZ_BOUNDS.contains(&blob.name.as_str())) {
        image.add_as(Part::PlainBss, sym_of(FUZZ_BOUNDS[0]), zeros(FUZZ_BOUNDS[0], 0));
        image.add(
            Part::PlainBss,
            zeros(FUZZ_COUNTERS, if options.fuzz_counters { FUZZ_COUNTER_COUNT } else { 0 }),
        );
        image.add_as(Part::PlainBss, sym_of(FUZZ_BOUNDS[1]), zeros(FUZZ_BOUNDS[1], 0));
    }
    image.add_as(Part::Module, sym_of(MODULE), module_data(image));
    image.add_as(Part::PlainData, sym_of(LAST_MODULE), addresses(&[sym_of(MODULE)]).into_blob(LAST_MODULE));
    let mut tasks = Record::default();
    tasks.slice_of("go:runtime.inittasks", options.runtime_init_tasks.len() as u64);
    image.add_as(Part::PlainData, sym_of(RUNTIME_TASKS), tasks.into_blob(RUNTIME_TASKS));

    // Sampling allocations is wasted on a program that cannot read the samples.
    let reader = Name::new("runtime.memProfileInternal");
    let is_unread = image.section(Part::Text).pieces.iter().all(|piece| piece.blob.name != reader);
    let flag = table(NO_MEMORY_PROFILE, 1, vec![u8::from(is_unread)]);
    image.add_as(Part::PlainData, sym_of(NO_MEMORY_PROFILE), flag);
}

/// Reflection searches this list by type string before it makes a type of its own.
fn type_links(image: &Image) -> Blob {
    let pieces = image.section(Part::ReadOnly).pieces.iter();
    let mut types: Vec<_> = pieces.filter_map(|piece| Some((piece.blob.typelink?, piece.sym))).collect();
    types.par_sort_by_key(|&(string, _)| string);
    Record::list(RelocKind::TypesOffset, types.into_iter().map(|(_, sym)| sym)).into_blob("runtime.typelink")
}

fn itab_links(image: &Image) -> Blob {
    let itabs = image.section(Part::ReadOnly).ranked(Rank::Itab).pieces.iter();
    Record::list(RelocKind::Address, itabs.map(|piece| piece.sym)).into_blob("runtime.itablink")
}

/// The program that expands to a bit for each word of `section`, set where it can hold a pointer.
fn collector_program(name: &str, section: &OutputSection) -> Blob {
    /// The most whole bytes that one literal instruction can carry.
    const RUN_BYTES: usize = 15;
    let words = (section.size / 8) as usize;
    let mut mask = vec![0u8; words.div_ceil(8) + 1];
    for piece in &section.pieces {
        let first = (piece.offset / 8) as usize;
        let own_bytes = piece.blob.size.div_ceil(64) as usize;
        for (index, &bits) in piece.blob.pointer_mask.iter().take(own_bytes).enumerate() {
            let [low, high] = (u16::from(bits) << (first % 8)).to_le_bytes();
            mask[first / 8 + index] |= low;
            mask[first / 8 + index + 1] |= high;
        }
    }
    let mut program = Vec::new();
    for (index, run) in mask[..words.div_ceil(8)].chunks(RUN_BYTES).enumerate() {
        program.push((words - index * RUN_BYTES * 8).min(RUN_BYTES * 8) as u8);
        program.extend_from_slice(run);
    }
    program.push(0);
    table(name, 1, program)
}

/// What `go version -m` and `debug/buildinfo` read.
fn build_info(options: &Options) -> Blob {
    const POINTER_SIZE: u8 = 8;
    const STRINGS_INLINE: u8 = 2;
    let mut bytes = b"\xff Go buildinf:".to_vec();
    bytes.extend([POINTER_SIZE, STRINGS_INLINE]);
    bytes.pad_to(32);
    for string in [options.go_version.as_bytes(), &options.module_info] {
        push_varint(&mut bytes, string.len() as u64);
        bytes.extend_from_slice(string);
    }
    bytes.pad_to(16);
    table("go:buildinfo", 16, bytes)
}

fn module_data(image: &Image) -> Blob {
    let mut record = Record::default();
    for field in MODULE_FIELDS {
        match *field {
            ModuleField::Address(name) => record.address_of(name),
            ModuleField::Slice(name, element) => record.slice_of(name, image.size_of(name) / element),
            ModuleField::FunctionIndex => {
                record.slice_of("runtime.functab", image.section(Part::Text).pieces.len() as u64 + 1);
            }
            ModuleField::Unset(words) => (0..words).for_each(|_| record.bytes.put_u64(0)),
            ModuleField::One => record.bytes.put_u64(1),
        }
    }
    record.into_blob(MODULE)
}
