//! The runtime's tables of functions: what it needs to unwind, scan and name any instruction.
//!
//! Two passes over the functions run side by side. One pools the pc tables; the other pools names,
//! files and `funcdata`. A last pass writes each function's record from the offsets that they found.

use gust_abi::module::{BUCKET_SIZE, PCLNTAB_MAGIC, SUBBUCKETS, WRAPPER_ID, func_flag, func_id, funcdata};
use gust_base::{HashMap, Name};
use gust_object::{Blob, FuncInfo, LinkName, Sym};

use crate::bytes::{Pool, Put, table};
use crate::image::{Image, OutputSection, Part};

const HEADER_SIZE: usize = 72;
/// Longer pc tables are seldom equal, so they are not compared.
const SHARED_TABLE_LIMIT: usize = 48;
const MAX_RECORD_SIZE: usize = (11 + 5 + 8) * 4;
const NO_FUNCDATA: u32 = u32::MAX;

pub(crate) struct Tables {
    /// The contents of the function table's section, in order.
    pub blobs: Vec<Blob>,
    /// Must start the read-only section, from which the runtime counts their offsets.
    pub stack_object_masks: Blob,
}

/// The name by which the runtime and tools know a blob. A file-local function in assembly loses the
/// prefix that made it unique.
pub(crate) fn shown_name(blob: &Blob) -> LinkName {
    let name = blob.name.shown();
    let is_assembly = blob.func.as_ref().is_some_and(|func| func.flags & func_flag::ASSEMBLY != 0);
    let local = is_assembly.then(|| name.as_str().rsplit("<>").next()).flatten();
    local.map_or(name, |local| LinkName(local.as_bytes()))
}

/// Builds the tables of an image whose text has been placed.
pub(crate) fn build(image: &Image) -> Tables {
    let text = image.section(Part::Text);
    let no_tables = FuncInfo::default();
    let functions: Vec<_> = text.pieces.iter().map(|piece| piece.blob.func.as_deref()).collect();
    let functions: Vec<_> = functions.into_iter().map(|func| func.unwrap_or(&no_tables)).collect();
    let mut pools = Pools::new(image);
    let describe = |(piece, func): (&crate::image::Piece, _)| pools.describe(piece.blob, func);
    let ((pc_bytes, pc_offsets), descriptions) = rayon::join(
        || pool_pc_tables(&functions),
        || text.pieces.iter().zip(functions.iter().copied()).map(describe).collect::<Vec<_>>(),
    );

    let mut records = Vec::with_capacity((functions.len() + 1) * (8 + MAX_RECORD_SIZE));
    records.resize((functions.len() + 1) * 8, 0);
    let index = |records: &mut Vec<u8>, at: usize, offset: u64| {
        let entry = [offset as u32, records.len() as u32].map(u32::to_le_bytes);
        records[at * 8..][..8].copy_from_slice(entry.as_flattened());
    };
    for (at, piece) in text.pieces.iter().enumerate() {
        index(&mut records, at, piece.offset);
        write_record(&mut records, piece.offset as u32, functions[at], &pc_offsets[at], &descriptions[at]);
    }
    index(&mut records, functions.len(), text.size);

    let file_count = pools.files.entries();
    let indexed = [
        table("runtime.funcnametab", 8, pools.names),
        table("runtime.cutab", 8, pools.file_lists.bytes),
        table("runtime.filetab", 8, pools.files.bytes),
        table("runtime.pctab", 8, pc_bytes),
        table("runtime.functab", 8, records),
    ];
    let mut blobs = vec![header(functions.len(), file_count, &indexed)];
    blobs.extend(indexed);
    blobs.push(table("go:func.*", 8, pools.funcdata.bytes));
    blobs.push(search_buckets(text));
    Tables { blobs, stack_object_masks: table("runtime.gcbits.*", 8, pools.masks.bytes) }
}

fn header(function_count: usize, file_count: usize, indexed: &[Blob]) -> Blob {
    let mut bytes = Vec::new();
    bytes.put_u32(PCLNTAB_MAGIC);
    // Padding, the least instruction size, and the pointer size.
    bytes.extend([0, 0, 1, 8]);
    [function_count, file_count, 0].into_iter().for_each(|word| bytes.put_u64(word as u64));
    let mut offset = HEADER_SIZE as u64;
    for blob in indexed {
        bytes.put_u64(offset);
        offset = (offset + blob.size).next_multiple_of(8);
    }
    table("runtime.pcheader", 8, bytes)
}

/// The offsets of a function's tables of stack pointers, files and lines, then of its `pcdata`.
type PcOffsets = [u32; 8];

fn pc_tables(func: &FuncInfo) -> impl Iterator<Item = &'static [u8]> {
    [func.pc_sp, func.pc_file, func.pc_line].into_iter().chain(func.pcdata)
}

fn pool_pc_tables(functions: &[&FuncInfo]) -> (Vec<u8>, Vec<PcOffsets>) {
    let mut pool = Pool::new(1, functions.len() * 2);
    pool.bytes.reserve(functions.iter().flat_map(|func| pc_tables(func)).map(<[u8]>::len).sum());
    let offsets = functions.iter().map(|func| {
        let mut offsets = PcOffsets::default();

        for (offset, table) in offsets.iter_mut().zip(pc_tables(func)).filter(|(_, table)| !table.is_empty())
        {
            let write = |bytes: &mut Vec<u8>| bytes.extend_from_slice(table);
            *offset =
                if table.len() > SHARED_TABLE_LIMIT { pool.append(write) } else { pool.add(table, write) };
        }
        offsets
    });
    let offsets = offsets.collect();
    (pool.bytes, offsets)
}

struct Description {
    name: u32,
    id: u8,
    /// The index of the function's first file in the table of file lists.
    files: u32,
    funcdata: [u32; 8],
}

struct Pools<'a> {
    image: &'a Image<'a>,
    names: Vec<u8>,
    /// The offset of the name of each inlined function, and the `FuncID` that goes with it.
    inlined_names: HashMap<Name, (u32, u8)>,
    files: Pool<Name>,
    /// Each function counts as a compilation unit, so that its file table needs no rewriting.
    file_lists: Pool<&'a [Name]>,
    funcdata: Pool<&'a [u8]>,
    masks: Pool<&'a [u8]>,
}

impl<'a> Pools<'a> {
    fn new(image: &'a Image<'a>) -> Self {
        let text = image.section(Part::Text);
        let functions = text.pieces.len();
        // Growing would touch each page twice, and room that stays unused costs nothing.
        let mut names = Vec::with_capacity(text.size as usize / 2);
        // Offset 0 means no name.
        names.push(0);
        let mut funcdata = Pool::new(0, functions / 2);
        funcdata.bytes.reserve(text.size as usize / 2);
        Self {
            image,
            names,
            inlined_names: HashMap::with_capacity_and_hasher(functions / 2, <_>::default()),
            files: Pool::new(0, 0),
            file_lists: Pool::new(0, functions / 4),
            funcdata,
            // No descriptor may lie at offset 0 of the section that these start.
            masks: Pool::new(8, 0),
        }
    }

    fn describe(&mut self, blob: &Blob, func: &'a FuncInfo) -> Description {
        let (name, id) = add_name(&mut self.names, shown_name(blob));
        let id = if func.wrapper { WRAPPER_ID } else { id };
        let files = self.file_lists.add(&func.files, |list| {
            for file in &func.files {
                list.put_u32(self.files.add(*file, |bytes| bytes.put_c_string(file.as_bytes())));
            }
        });
        let mut offsets = [NO_FUNCDATA; 8];
        for (offset, data) in offsets.iter_mut().zip(func.funcdata).filter(|(_, data)| !data.is_empty()) {
            *offset = self.funcdata.add(data, |bytes| {
                bytes.extend_from_slice(data);
                bytes.pad_to(4);
            });
        }
        if !func.stack_objects.is_empty() {
            offsets[funcdata::STACK_OBJECTS] = self.stack_objects(func);
        }
        if !func.inline_tree.is_empty() {
            offsets[funcdata::INLINE_TREE] = self.inline_tree(func);
        }
        if let Some(offset) = func.wraps.and_then(|target| self.wrap_info(target)) {
            offsets[funcdata::WRAP_INFO] = offset;
        }
        Description { name, id, files: files / 4, funcdata: offsets }
    }

    fn stack_objects(&mut self, func: &'a FuncInfo) -> u32 {
        let bytes = &mut self.funcdata.bytes;
        bytes.pad_to(8);
        let start = bytes.len() as u32;
        bytes.put_u64(func.stack_objects.len() as u64);
        for object in &func.stack_objects {
            let mask = self.masks.add(&object.pointer_mask, |masks| {
                masks.extend_from_slice(&object.pointer_mask);
                masks.pad_to(8);
            });
            let record = [object.offset as u32, object.size, object.pointer_bytes, mask];
            record.into_iter().for_each(|word| bytes.put_u32(word));
        }
        start
    }

    fn inline_tree(&mut self, func: &FuncInfo) -> u32 {
        let start = self.funcdata.bytes.len() as u32;
        for call in &func.inline_tree {
            let add = || add_name(&mut self.names, LinkName::from(call.name).shown());
            let (name, id) = *self.inlined_names.entry(call.name).or_insert_with(add);
            let id = if call.wrapper { WRAPPER_ID } else { id };
            let record = [u32::from(id), name, call.parent_pc, call.start_line];
            self.funcdata.bytes.extend_from_slice(record.map(u32::to_le_bytes).as_flattened());
        }
        start
    }

    fn wrap_info(&mut self, target: Sym) -> Option<u32> {
        let offset = self.image.address(target)? - self.image.section(Part::Text).address;
        let start = self.funcdata.bytes.len() as u32;
        self.funcdata.bytes.put_u32(offset as u32);
        Some(start)
    }
}

/// Appends the name of a function, and returns its offset and the function's `FuncID`.
fn add_name(names: &mut Vec<u8>, name: LinkName) -> (u32, u8) {
    let offset = names.len() as u32;
    names.put_c_string(name.as_bytes());
    (offset, func_id(name.as_bytes()))
}

/// Appends the runtime's `_func`.
fn write_record(bytes: &mut Vec<u8>, entry: u32, func: &FuncInfo, pc: &PcOffsets, description: &Description) {
    let used = |offsets: &[u32], absent| offsets.iter().rposition(|&at| at != absent).map_or(0, |at| at + 1);
    let [stack, files, lines, pcdata @ ..] = pc;
    let pcdata = &pcdata[..used(pcdata, 0)];
    let funcdata = &description.funcdata[..used(&description.funcdata, NO_FUNCDATA)];
    let fixed = [
        entry,
        description.name,
        func.args_size as u32,
        func.deferreturn,
        *stack,
        *files,
        *lines,
        pcdata.len() as u32,
        description.files,
        func.start_line,
        u32::from_le_bytes([description.id, func.flags, 0, funcdata.len() as u8]),
    ];
    fixed.iter().chain(pcdata).chain(funcdata).for_each(|&word| bytes.put_u32(word));
}

/// For each stretch of text, the index of the function in which it starts.
fn search_buckets(text: &OutputSection) -> Blob {
    let mut bytes = Vec::new();
    let mut current = 0;
    let mut function_at = |offset: u32| {
        while text.pieces.get(current + 1).is_some_and(|next| next.offset <= u64::from(offset)) {
            current += 1;
        }
        current as u32
    };
    for bucket in (0..text.size as u32).step_by(BUCKET_SIZE as usize) {
        let first = function_at(bucket);
        bytes.put_u32(first);
        let starts = (0..SUBBUCKETS).map(|part| bucket + part * (BUCKET_SIZE / SUBBUCKETS));
        bytes.extend(starts.map(|start| (function_at(start) - first) as u8));
    }
    table("runtime.findfunctab", 8, bytes)
}
