//! The debugging information of one package's functions.

use std::ops::Range;

use gust_abi::module::INLINE_INDEX_PCDATA;
use gust_base::{HashMap, Name};
use gust_object::dwarf::Entry;
use gust_object::{Blob, FuncInfo, PcTable, push_varint};

use super::lines::{Lines, Row};
use super::scopes::{FUNCTION, Scopes, Visit};
use super::variables::{self, Blocks};
use super::{Context, frames, set_length};
use crate::bytes::Put;
use crate::image::{Part, Piece};
use crate::pclntab::shown_name;

/// A unit's share of each section.
#[derive(Default)]
pub(super) struct Unit {
    pub info: Vec<u8>,
    pub lines: Vec<u8>,
    pub ranges: Vec<u8>,
    pub frames: Vec<u8>,
    /// Where `info` refers to `lines`, and to `ranges`.
    lines_reference: usize,
    range_references: Vec<usize>,
}

/// The package that a function's name puts it in.
pub(super) fn package_of(function: &Blob) -> &'static str {
    let name = function.name.as_str();
    let head = &name[..name
        .bytes()
        .position(|byte| matches!(byte, b'[' | b'(' | b' ' | b'<' | b':'))
        .unwrap_or(name.len())];
    let last = head.rfind('/').unwrap_or(0);
    head[last..].find('.').map_or("runtime", |dot| &head[..last + dot])
}

struct Builder<'a> {
    context: &'a Context<'a>,
    unit: Unit,
    /// The address from which the unit's ranges count.
    base: u64,
    /// The offset of the entry of each function that is inlined.
    origins: HashMap<Name, u32>,
    rows: Vec<Row>,
}

impl Unit {
    pub fn of(context: &Context, package: &str, functions: &[Piece]) -> Self {
        let text = context.image.section(Part::Text).address;
        let base = text + functions[0].offset;
        let end = functions.last().map_or(base, |last| text + last.offset + last.blob.size);
        let mut info = context.begin_unit(Entry::Unit, package);
        info.put_c_string(package.rsplit('/').next().unwrap_or(package).as_bytes());
        info.put_c_string(b".");
        let lines_reference = info.len();
        info.put_u32(0);
        info.put_u64(base);
        push_varint(&mut info, end - base);

        let unit = Self { info, lines_reference, ..Self::default() };
        let mut builder = Builder { context, unit, base, origins: HashMap::default(), rows: Vec::new() };
        let (mut lines, mut scopes) = (Lines::new(base), Scopes::default());
        for piece in functions {
            let Some(func) = piece.blob.func.as_deref().filter(|_| piece.blob.size > 0) else { continue };
            let address = text + piece.offset;
            lines.push(address, func, &mut builder.rows);
            frames::push(&mut builder.unit.frames, context.common_frame, address, piece.blob.size, func);
            builder.function(piece.blob, func, address, &mut scopes);
        }
        let mut unit = builder.unit;
        unit.info.push(Entry::End as u8);
        set_length(&mut unit.info, 0);
        unit.lines = lines.finish(end);
        unit
    }

    /// Makes the unit's references count from the start of the sections, given where its shares start.
    pub fn move_references(&mut self, lines: u32, ranges: u32) {
        let places = self.range_references.iter().map(|&place| (place, ranges));
        for (place, distance) in places.chain([(self.lines_reference, lines)]) {
            if let Some(field) = self.info[place..].first_chunk_mut() {
                *field = (u32::from_le_bytes(*field) + distance).to_le_bytes();
            }
        }
    }
}

impl Builder<'_> {
    fn function(&mut self, blob: &Blob, func: &FuncInfo, address: u64, scopes: &mut Scopes) {
        self.declare_inlined(func);
        let info = &mut self.unit.info;
        info.push(Entry::Function as u8);
        info.put_c_string(shown_name(blob).as_bytes());
        info.put_u64(address);
        push_varint(info, blob.size);
        info.extend([1, gimli::DW_OP_call_frame_cfa.0]);
        push_varint(info, self.rows.first().map_or(0, |row| u64::from(row.file)));
        push_varint(info, u64::from(func.start_line));
        info.push(u8::from(func.wrapper));
        if !func.variables.is_empty() {
            self.variables(func, address, blob.size as u32, scopes);
        }
        if !func.inline_tree.is_empty() {
            self.inlined_calls(func, address, scopes);
        }
        self.unit.info.push(Entry::End as u8);
    }

    fn variables(&mut self, func: &FuncInfo, address: u64, size: u32, scopes: &mut Scopes) {
        let blocks = Blocks::of(&func.variables);
        let mut by_block: Vec<_> =
            func.variables.iter().map(|variable| (blocks.index_of(variable), variable)).collect();
        by_block.sort_by_key(|&(block, _)| block);
        let declare = |builder: &mut Self, block: u32| {
            let from = by_block.partition_point(|&(of, _)| of < block);
            for (_, variable) in by_block[from..].iter().take_while(|&&(of, _)| of == block) {
                variables::push(&mut builder.unit.info, variable, builder.context.entries.get(variable.ty));
            }
        };
        declare(self, FUNCTION);
        blocks.read(&self.rows, size, scopes);
        scopes.walk(|visit| {
            let Visit::Enter(block, ranges) = visit else { return self.unit.info.push(Entry::End as u8) };
            self.unit.info.push(Entry::Block as u8);
            self.range_list(address, ranges);
            declare(self, block as u32);
        });
    }

    fn declare_inlined(&mut self, func: &FuncInfo) {
        let info = &mut self.unit.info;
        for call in &func.inline_tree {
            self.origins.entry(call.name).or_insert_with(|| {
                let offset = info.len() as u32;
                info.push(Entry::AbstractFunction as u8);
                info.put_c_string(gust_object::LinkName::from(call.name).shown().as_bytes());
                info.push(gimli::DW_INL_inlined.0);
                push_varint(info, u64::from(call.start_line));
                offset
            });
        }
    }

    fn inlined_calls(&mut self, func: &FuncInfo, address: u64, scopes: &mut Scopes) {
        let calls = &func.inline_tree;
        let runs = PcTable::runs(func.pcdata[INLINE_INDEX_PCDATA]).map(|(call, end)| (call as u32, end));
        scopes.read(runs, calls.len(), |call, scopes| scopes.innermost(calls[call].parent_pc));
        scopes.walk(|visit| {
            let Visit::Enter(index, ranges) = visit else { return self.unit.info.push(Entry::End as u8) };
            let call = &calls[index];
            let site = self.rows[..self.rows.partition_point(|row| row.start <= call.parent_pc)].last();
            let info = &mut self.unit.info;
            info.push(if ranges.len() == 1 { Entry::InlinedCall } else { Entry::ScatteredCall } as u8);
            info.put_u32(self.origins[&call.name]);
            push_varint(info, site.map_or(0, |row| u64::from(row.file)));
            push_varint(info, site.map_or(0, |row| row.line as u64));
            if let [only] = ranges {
                info.put_u64(address + u64::from(only.start));
                push_varint(info, only.len() as u64);
            } else {
                self.range_list(address, ranges);
            }
        });
    }

    /// Appends a reference to a new list of stretches of the function at `address`.
    fn range_list(&mut self, address: u64, ranges: &[Range<u32>]) {
        let unit = &mut self.unit;
        unit.range_references.push(unit.info.len());
        unit.info.put_u32(unit.ranges.len() as u32);
        for bound in ranges.iter().flat_map(|range| [range.start, range.end]) {
            unit.ranges.put_u64(address - self.base + u64::from(bound));
        }
        unit.ranges.extend([0; 16]);
    }
}
