//! A unit's line table.

use gimli::{
    DW_LNE_end_sequence, DW_LNE_set_address, DW_LNS_advance_line, DW_LNS_advance_pc, DW_LNS_set_file,
    DW_LNS_set_prologue_end,
};
use gust_base::{HashMap, Name};
use gust_object::dwarf::push_signed_varint;
use gust_object::{FuncInfo, PcTable, push_varint};

use super::{VERSION, set_length};
use crate::bytes::Put;

/// One byte advances the line by `LINE_BASE` to `LINE_BASE + LINE_RANGE`, and the address too.
const LINE_BASE: i64 = -4;
const LINE_RANGE: i64 = 10;
/// The number of operands of each standard opcode, from 1 on.
const OPERAND_COUNTS: [u8; 10] = [0, 1, 1, 1, 1, 0, 0, 0, 1, 0];
const OPCODE_BASE: u64 = OPERAND_COUNTS.len() as u64 + 1;

/// Where a stretch of a function came from.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub start: u32,
    /// The file's number in the unit.
    pub file: u32,
    pub line: i32,
}

pub(super) struct Lines {
    program: Vec<u8>,
    numbers: HashMap<Name, u32>,
    file_table: Vec<u8>,
    /// The state of the machine that runs the program.
    address: u64,
    file: u32,
    line: i32,
}

impl Lines {
    pub fn new(address: u64) -> Self {
        let mut program = vec![0, 9, DW_LNE_set_address.0];
        program.put_u64(address);
        Self { program, numbers: HashMap::default(), file_table: Vec::new(), address, file: 1, line: 1 }
    }

    fn number_of(&mut self, path: Name) -> u32 {
        let next = self.numbers.len() as u32 + 1;
        *self.numbers.entry(path).or_insert_with(|| {
            // An empty name would end the table. No directory, time or size follows.
            self.file_table.put_c_string(if path.as_bytes().is_empty() { b"?" } else { path.as_bytes() });
            self.file_table.extend([0; 3]);
            next
        })
    }

    /// Adds the function at `address`, and leaves its rows in `rows`.
    pub fn push(&mut self, address: u64, func: &FuncInfo, rows: &mut Vec<Row>) {
        self.find_rows(func, rows);
        let body = body_start(func, rows);
        for row in rows.iter() {
            if row.file != std::mem::replace(&mut self.file, row.file) {
                self.program.push(DW_LNS_set_file.0);
                push_varint(&mut self.program, u64::from(row.file));
            }
            self.program.extend((Some(row.start) == body).then_some(DW_LNS_set_prologue_end.0));
            self.advance(address + u64::from(row.start), row.line);
        }
    }

    fn find_rows(&mut self, func: &FuncInfo, rows: &mut Vec<Row>) {
        rows.clear();
        let (mut lines, mut start) = (PcTable::runs(func.pc_line).peekable(), 0);
        for (file, file_end) in PcTable::runs(func.pc_file) {
            let file = func.files.get(file as usize).map_or(1, |&path| self.number_of(path));
            while let Some(&(line, line_end)) = lines.peek().filter(|_| start < file_end) {
                rows.push(Row { start, file, line: line.max(0) });
                start = line_end.min(file_end);
                lines.next_if(|_| line_end <= file_end);
            }
        }
    }

    /// Adds a row.
    fn advance(&mut self, address: u64, line: i32) {
        let mut bytes = address - std::mem::replace(&mut self.address, address);
        let mut lines = i64::from(line) - i64::from(std::mem::replace(&mut self.line, line));
        if !(LINE_BASE..LINE_BASE + LINE_RANGE).contains(&lines) {
            self.program.push(DW_LNS_advance_line.0);
            push_signed_varint(&mut self.program, std::mem::take(&mut lines));
        }
        let opcode = |bytes: u64| OPCODE_BASE + (lines - LINE_BASE) as u64 + bytes * LINE_RANGE as u64;
        if opcode(bytes) > 0xff {
            self.program.push(DW_LNS_advance_pc.0);
            push_varint(&mut self.program, std::mem::take(&mut bytes));
        }
        self.program.push(opcode(bytes) as u8);
    }

    /// The whole table, of code that ends at `end`.
    pub fn finish(self, end: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.file_table.len() + self.program.len() + 64);
        bytes.put_u32(0);
        bytes.extend(VERSION.to_le_bytes());
        let header = bytes.len();
        bytes.put_u32(0);
        // Instructions are any number of bytes and hold one operation; every row starts a statement.
        bytes.extend([1, 1, 1, LINE_BASE as u8, LINE_RANGE as u8, OPCODE_BASE as u8]);
        bytes.extend(OPERAND_COUNTS);
        bytes.push(0);
        bytes.extend(self.file_table);
        bytes.push(0);
        set_length(&mut bytes, header);
        bytes.extend(self.program);
        bytes.push(DW_LNS_advance_pc.0);
        push_varint(&mut bytes, end - self.address);
        bytes.extend([0, 1, DW_LNE_end_sequence.0]);
        set_length(&mut bytes, 0);
        bytes
    }
}

/// Where a breakpoint on the function belongs: at its first row past the making of its frame, so that
/// the arguments are in place and growing the stack does not hit it again.
fn body_start(func: &FuncInfo, rows: &[Row]) -> Option<u32> {
    let framed = PcTable::runs(func.pc_sp).next().filter(|_| PcTable::runs(func.pc_sp).nth(1).is_some());
    let from = framed.map_or(0, |(_, end)| end);
    let in_body = |row: &&Row| row.start >= from && (row.start > 0 || row.line != func.start_line as i32);
    rows.iter().find(in_body).map(|row| row.start)
}
