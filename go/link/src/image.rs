//! The program as it lies in memory: its sections, and the address of every symbol.

use gust_base::{Diagnostic, Name, Table};
use gust_object::{Blob, LinkName, Section, Sym, SymKind, SymTable};
use gust_reach::Reached;
use rayon::prelude::*;

use crate::bytes::table;
use crate::host::{HOST_ADDRESS, Host};
use crate::order::Rank;
use crate::relocate::Chunk;
use crate::{Options, module, order, pclntab};

/// The address of the file's first byte.
pub(crate) const BASE: u64 = 0x40_0000;
pub(crate) const PAGE: u64 = 0x1000;
/// Instructions reach their operands by signed 32-bit offsets.
const ADDRESS_LIMIT: u64 = 1 << 31;
/// With less, the functions in a bucket of `findfunctab` could not be counted in a byte.
const FUNCTION_ALIGN: u64 = 16;

/// A section that is loaded, in order of address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Text,
    ReadOnly,
    FunctionTable,
    TypeLinks,
    ItabLinks,
    BuildInfo,
    FipsInfo,
    Module,
    PlainData,
    Data,
    Bss,
    PlainBss,
}

/// The permissions of a part's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Execute,
    Read,
    Write,
}

/// Each part, with its ELF name and the stems of the symbols at its bounds, as in `runtime.data` and
/// `runtime.edata`.
const PARTS: [(Part, &str, &[&str]); 12] = [
    (Part::Text, ".text", &["text"]),
    (Part::ReadOnly, ".rodata", &["rodata", "types"]),
    (Part::FunctionTable, ".gopclntab", &["pclntab"]),
    (Part::TypeLinks, ".typelink", &[]),
    (Part::ItabLinks, ".itablink", &[]),
    (Part::BuildInfo, ".go.buildinfo", &[]),
    (Part::FipsInfo, ".go.fipsinfo", &[]),
    (Part::Module, ".go.module", &[]),
    (Part::PlainData, ".noptrdata", &["noptrdata"]),
    (Part::Data, ".data", &["data"]),
    (Part::Bss, ".bss", &["bss"]),
    (Part::PlainBss, ".noptrbss", &["noptrbss"]),
];

impl Part {
    pub fn name(self) -> &'static str {
        PARTS[self as usize].1
    }

    pub fn access(self) -> Access {
        match self {
            Self::Text => Access::Execute,
            Self::ReadOnly | Self::FunctionTable | Self::TypeLinks | Self::ItabLinks => Access::Read,
            _ => Access::Write,
        }
    }

    /// Whether the part starts as zeros, and so takes no room in the file.
    pub fn is_zero(self) -> bool {
        matches!(self, Self::Bss | Self::PlainBss)
    }
}

/// Whether `name` is the symbol at a bound of some part.
pub(crate) fn is_bound(name: &str) -> bool {
    let Some(name) = name.strip_prefix("runtime.") else { return false };
    let mut stems = PARTS.iter().flat_map(|(_, _, stems)| *stems);
    name == "end" || stems.any(|&stem| name == stem || name.strip_prefix('e') == Some(stem))
}

/// A blob at its place in a section.
#[derive(Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub sym: Sym,
    pub rank: Rank,
    pub blob: &'a Blob,
    pub offset: u64,
}

pub(crate) struct OutputSection<'a> {
    pub part: Part,
    pub address: u64,
    pub size: u64,
    pub align: u64,
    pub pieces: Vec<Piece<'a>>,
}

impl<'a> OutputSection<'a> {
    fn new(part: Part) -> Self {
        Self { part, address: 0, size: 0, align: 32, pieces: Vec::new() }
    }

    fn push(&mut self, mut piece: Piece<'a>) {
        let (least_align, least_size) = if self.part == Part::Text { (FUNCTION_ALIGN, 1) } else { (1, 0) };
        let align = u64::from(piece.blob.align).max(least_align);
        piece.offset = self.size.next_multiple_of(align);
        // Saturating keeps absurd sizes from wrapping before the limit is checked.
        self.size = piece.offset.saturating_add(piece.blob.size.max(least_size)).min(ADDRESS_LIMIT);
        self.align = self.align.max(align);
        self.pieces.push(piece);
    }

    /// The pieces of one rank, and the offset at which the last of them ends.
    pub fn ranked(&self, rank: Rank) -> Chunk<'_> {
        let start = self.pieces.iter().position(|piece| piece.rank == rank).unwrap_or(0);
        let rest = &self.pieces[start..];
        let pieces = &rest[..rest.iter().take_while(|piece| piece.rank == rank).count()];
        Chunk { section: self, pieces, end: pieces.last().map_or(0, |last| last.offset + last.blob.size) }
    }

    pub fn end(&self) -> u64 {
        self.address + self.size
    }
}

/// A symbol that is an address and nothing more.
pub(crate) struct Marker {
    pub name: Name,
    pub part: Part,
    pub offset: u64,
}

pub(crate) struct Image<'a> {
    /// Indexed by [`Part`].
    pub sections: Vec<OutputSection<'a>>,
    pub markers: Vec<Marker>,
    /// The entries of debugging information, which are not loaded.
    pub debug: Vec<Piece<'a>>,
    aliases: &'a [(Sym, Sym)],
    /// The address that the image must end below.
    limit: u64,
    /// Zero for a symbol that is not in the program.
    addresses: SymTable,
    /// Owns the blobs that the linker makes.
    made: &'a Table<Blob>,
}

impl<'a> Image<'a> {
    pub fn lay_out(
        program: &'a Reached,
        options: &Options,
        host: Option<&Host>,
        made: &'a Table<Blob>,
    ) -> Result<Self, Vec<Diagnostic>> {
        let sections = PARTS.iter().map(|&(part, ..)| OutputSection::new(part)).collect();
        let limit = if host.is_some() { HOST_ADDRESS } else { ADDRESS_LIMIT };
        let mut image = Self {
            sections,
            markers: Vec::new(),
            debug: Vec::new(),
            aliases: &program.aliases,
            limit,
            addresses: SymTable::default(),
            made,
        };
        let sorted = |group: &Group| order::sorted(group, options.position_independent);
        let (mut groups, filled) = group(program);

        // The function tables need only the text's addresses, so the rest is sorted meanwhile.
        let text = std::mem::take(&mut groups[Part::Text as usize]);
        let place_text = || {
            image.extend(Part::Text, sorted(&text));
            image.sections[Part::Text as usize].address = BASE + PAGE;
            image.record_addresses(Part::Text);
            image.record_aliases();
            pclntab::build(&image)
        };
        let sort_data = || groups.par_iter().map(sorted).collect::<Vec<_>>();
        let (tables, mut sorted) = rayon::join(place_text, sort_data);
        image.debug = sorted.pop().unwrap_or_default();

        image.add(Part::ReadOnly, tables.stack_object_masks);
        tables.blobs.into_iter().for_each(|blob| image.add(Part::FunctionTable, blob));
        PARTS.iter().zip(sorted).for_each(|(&(part, ..), pieces)| image.extend(part, pieces));
        image.check_size()?;
        module::add_tables(&mut image, options, &filled);
        let strings = image.add_strings();
        image.assign_addresses();
        image.check_size()?;
        image.record_all_addresses(&strings);
        host.iter()
            .flat_map(|host| &host.addresses)
            .for_each(|&(sym, address)| image.addresses.set(sym, address as u32));
        image.record_aliases();
        Ok(image)
    }

    pub fn section(&self, part: Part) -> &OutputSection<'a> {
        &self.sections[part as usize]
    }

    /// The address of `sym`, if it is in the program.
    #[inline]
    pub fn address(&self, sym: Sym) -> Option<u64> {
        Some(u64::from(self.addresses.get(sym))).filter(|&address| address != 0)
    }

    /// The symbol that `sym` stands for. This is slow, and the addresses have it built in.
    pub fn unaliased(&self, sym: Sym) -> Sym {
        self.aliases.iter().find(|&&(alias, _)| alias == sym).map_or(sym, |&(_, target)| target)
    }

    /// The function that starts at `sym`, by its index among the text's pieces.
    pub fn function(&self, sym: Sym) -> Option<usize> {
        let text = self.section(Part::Text);
        let offset = self.address(sym)?.checked_sub(text.address)?;
        text.pieces.binary_search_by_key(&offset, |piece| piece.offset).ok()
    }

    /// Appends a blob that the linker made. Its symbol is the data symbol of its name.
    pub fn add(&mut self, part: Part, blob: Blob) {
        self.add_as(part, Sym::data(blob.name.interned()), blob);
    }

    /// Appends a blob that the linker made as the definition of `sym`.
    pub fn add_as(&mut self, part: Part, sym: Sym, blob: Blob) {
        let blob = &self.made[self.made.push(blob)];
        self.sections[part as usize].push(Piece { sym, rank: Rank::Ordinary, blob, offset: 0 });
    }

    /// The size of the blob with this name that the linker made.
    pub fn size_of(&self, name: &str) -> u64 {
        self.made.iter().find(|(_, blob)| blob.name.as_str() == name).map_or(0, |(_, blob)| blob.size)
    }

    pub fn mark(&mut self, name: &str, part: Part, offset: u64) {
        self.markers.push(Marker { name: Name::new(name), part, offset });
    }

    fn extend(&mut self, part: Part, pieces: Vec<Piece<'a>>) {
        let section = &mut self.sections[part as usize];
        section.pieces.reserve(pieces.len());
        pieces.into_iter().for_each(|piece| section.push(piece));
        // The collector's programs describe whole words.
        section.size = section.size.next_multiple_of(8);
    }

    /// Gathers the symbols that are their own contents, in order of first use, and returns each with
    /// its offset in the read-only section.
    fn add_strings(&mut self) -> Vec<(Sym, u64)> {
        let contents = |sym: Sym| match sym.kind() {
            SymKind::Bytes(contents) => Some((sym, contents)),
            _ => None,
        };
        let pieces = self.sections.par_iter().flat_map(|section| section.pieces.par_chunks(1024));
        let uses: Vec<Vec<_>> = pieces
            .map(|chunk| chunk.iter().flat_map(|piece| &piece.blob.relocs))
            .map(|relocs| relocs.filter_map(|reloc| contents(reloc.target)).collect())
            .collect();
        let mut aliased: Vec<_> = self.aliases.iter().filter_map(|&(_, target)| contents(target)).collect();
        aliased.sort_unstable_by_key(|(_, contents)| contents.as_bytes());

        let start = self.section(Part::ReadOnly).size;
        let (mut bytes, mut offsets) = (Vec::new(), Vec::new());
        for (sym, contents) in uses.into_iter().flatten().chain(aliased) {
            // The table tells which were seen until it gets their real addresses.
            if self.addresses.get(sym) == 0 {
                self.addresses.set(sym, 1);
                offsets.push((sym, start + bytes.len() as u64));
                bytes.extend_from_slice(contents.as_bytes());
            }
        }
        self.add(Part::ReadOnly, table("go:string.*", 1, bytes));
        offsets
    }

    fn assign_addresses(&mut self) {
        let mut next = BASE + PAGE;
        let mut access = Access::Execute;
        for section in &mut self.sections {
            if section.part.access() != access {
                access = section.part.access();
                next = next.next_multiple_of(PAGE);
            }
            section.address = next.next_multiple_of(section.align);
            // The gap makes a section's end an address that belongs to no other section.
            next = section.end() + 1;
        }
        for (part, _, stems) in PARTS {
            for stem in stems {
                self.mark(&format!("runtime.{stem}"), part, 0);
                self.mark(&format!("runtime.e{stem}"), part, self.section(part).size);
            }
        }
        self.mark("runtime.end", Part::PlainBss, self.section(Part::PlainBss).size);
    }

    fn check_size(&self) -> Result<(), Vec<Diagnostic>> {
        let Some(section) = self.sections.iter().find(|section| section.end() >= self.limit) else {
            return Ok(());
        };
        let message =
            format!("too much data: section {} ends past {} GiB", section.part.name(), self.limit >> 30);
        Err(vec![Diagnostic::general(message)])
    }

    fn record_addresses(&self, part: Part) {
        let section = self.section(part);
        for piece in &section.pieces {
            self.addresses.set(piece.sym, (section.address + piece.offset) as u32);
        }
    }

    fn record_all_addresses(&self, strings: &[(Sym, u64)]) {
        PARTS[1..].iter().for_each(|&(part, ..)| self.record_addresses(part));
        let read_only = self.section(Part::ReadOnly).address;
        strings.iter().for_each(|&(sym, offset)| self.addresses.set(sym, (read_only + offset) as u32));
        for marker in &self.markers {
            let address = self.section(marker.part).address + marker.offset;
            self.addresses.set(Sym::data(marker.name), address as u32);
        }
    }

    fn record_aliases(&self) {
        for &(alias, target) in self.aliases {
            self.addresses.set(alias, self.addresses.get(target));
        }
    }
}

type Group = Vec<(Sym, &'static Blob)>;

/// Divides the blobs among the parts and one more group, of debugging information, apart from the variables that the linker fills.
fn group(program: &Reached) -> (Vec<Group>, Group) {
    let filled_names = module::FILLED_VARIABLES.map(|name| LinkName(name.as_bytes()));
    let part_of = |blob: &Blob| {
        (blob.section != Section::Data || !filled_names.contains(&blob.name))
            .then(|| order::part_of(blob).map_or(PARTS.len(), |part| part as usize))
    };
    let parts: Vec<_> = program.blobs.par_iter().with_min_len(1024).map(|(_, blob)| part_of(blob)).collect();
    let (mut groups, mut filled) = (vec![Vec::new(); PARTS.len() + 1], Vec::new());
    for (&entry, part) in program.blobs.iter().zip(parts) {
        match part {
            Some(part) => groups[part].push(entry),
            None => filled.push(entry),
        }
    }
    (groups, filled)
}
