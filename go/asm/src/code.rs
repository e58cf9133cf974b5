//! A function's machine code, while the sizes of its jumps are still open.
//!
//! The code is a list of steps. Every jump starts short, and passes over the list lengthen those
//! that do not reach until all do. Then the bytes and the runtime's tables are written in one pass.

use gust_base::Diagnostic;
use gust_object::{FuncInfo, PcTable, Reloc};

use crate::{Line, Options};

/// Past this many passes every jump is made long, which bounds the time that layout takes.
const PASS_LIMIT: usize = 50;

/// A jump within the function.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Jump {
    Always,
    /// With a condition code.
    If(u8),
    /// An opcode that takes only an 8-bit distance.
    Short(&'static [u8]),
    /// An opcode that takes only a 32-bit distance.
    Long(&'static [u8]),
}

impl Jump {
    fn size(self, is_long: bool) -> u32 {
        match (self, is_long) {
            (Self::Always, true) => 5,
            (Self::If(_), true) => 6,
            (Self::Always | Self::If(_), false) => 2,
            (Self::Short(opcode), _) => opcode.len() as u32 + 1,
            (Self::Long(opcode), _) => opcode.len() as u32 + 4,
        }
    }

    /// Fails if the jump does not reach.
    fn write(self, is_long: bool, distance: i32, code: &mut Vec<u8>) -> Option<()> {
        match (self, is_long) {
            (Self::Always, _) => code.push(if is_long { 0xe9 } else { 0xeb }),
            (Self::If(condition), true) => code.extend([0x0f, 0x80 + condition]),
            (Self::If(condition), false) => code.push(0x70 + condition),
            (Self::Short(opcode) | Self::Long(opcode), _) => code.extend_from_slice(opcode),
        }
        match self {
            Self::Long(_) => code.extend(distance.to_le_bytes()),
            Self::Always | Self::If(_) if is_long => code.extend(distance.to_le_bytes()),
            _ => code.push(i8::try_from(distance).ok()? as u8),
        }
        Some(())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Content {
    /// The encoded bytes from the step's start to the next step's.
    Encoded,
    Jump {
        kind: Jump,
        label: usize,
        is_long: bool,
    },
    Align(u32),
    PcData {
        table: usize,
        value: i32,
    },
}

struct Step {
    content: Content,
    /// Where the step starts among the encoded bytes.
    start: u32,
    line: Line,
    /// The bytes that the function has put on the stack when the step begins.
    stack: i32,
}

#[derive(Default)]
pub(crate) struct Code {
    /// All instructions but the jumps.
    pub encoded: Vec<u8>,
    /// In order, with offsets among the encoded bytes.
    pub relocs: Vec<Reloc>,
    steps: Vec<Step>,
    /// The step at each label.
    labels: Vec<usize>,
}

impl Code {
    /// Code with this many labels, numbered from 0.
    pub fn new(labels: usize) -> Self {
        Self { labels: vec![0; labels], ..Self::default() }
    }

    /// Puts a label on the next step.
    pub fn bind(&mut self, label: usize) {
        self.labels[label] = self.steps.len();
    }

    /// Starts a step. Bytes may be appended only after one of [`Content::Encoded`].
    pub fn begin(&mut self, content: Content, line: Line, stack: i32) {
        self.steps.push(Step { content, start: self.encoded.len() as u32, line, stack });
    }

    fn bytes_of(&self, index: usize) -> std::ops::Range<usize> {
        self.steps[index].start as usize
            ..self.steps.get(index + 1).map_or(self.encoded.len(), |next| next.start as usize)
    }

    /// The offset of each step, and then of the end.
    fn offsets(&self) -> Vec<u32> {
        let mut offsets = vec![0u32; self.steps.len() + 1];
        for (index, step) in self.steps.iter().enumerate() {
            offsets[index + 1] = match step.content {
                Content::Jump { kind, is_long, .. } => offsets[index] + kind.size(is_long),
                Content::Align(align) => offsets[index].next_multiple_of(align),
                Content::Encoded | Content::PcData { .. } => {
                    offsets[index] + self.bytes_of(index).len() as u32
                }
            };
        }
        offsets
    }

    fn relax(&mut self) -> Vec<u32> {
        let mut pass = 0;
        loop {
            let offsets = self.offsets();
            let mut has_grown = false;
            for (index, step) in self.steps.iter_mut().enumerate() {
                if let Content::Jump { label, is_long: ref mut is_long @ false, .. } = step.content {
                    let distance = offsets[self.labels[label]].wrapping_sub(offsets[index + 1]) as i32;
                    *is_long = i8::try_from(distance).is_err() || pass == PASS_LIMIT;
                    has_grown |= *is_long;
                }
            }
            if !has_grown {
                return offsets;
            }
            pass += 1;
        }
    }

    /// The function's bytes and relocations. Its pc tables go into `info`.
    pub fn finish(
        mut self,
        info: &mut FuncInfo,
        options: &Options,
    ) -> Result<(Vec<u8>, Vec<Reloc>), Diagnostic> {
        let offsets = self.relax();
        self.write_tables(&offsets, info, options);
        let mut bytes = Vec::with_capacity(offsets[self.steps.len()] as usize);
        let mut relocs = std::mem::take(&mut self.relocs);
        let mut unmoved = relocs.iter_mut().peekable();
        for (index, step) in self.steps.iter().enumerate() {
            let end = offsets[index + 1];
            match step.content {
                Content::Jump { kind, label, is_long } => {
                    let distance = offsets[self.labels[label]].wrapping_sub(end) as i32;
                    kind.write(is_long, distance, &mut bytes)
                        .ok_or_else(|| step.line.error("loop too far"))?;
                }
                Content::Align(_) => gust_x86::push_padding(&mut bytes, (end - offsets[index]) as usize),
                Content::Encoded | Content::PcData { .. } => {
                    let range = self.bytes_of(index);
                    while let Some(reloc) = unmoved.next_if(|reloc| (reloc.offset as usize) < range.end) {
                        reloc.offset += offsets[index] - step.start;
                    }
                    bytes.extend_from_slice(&self.encoded[range]);
                }
            }
        }
        Ok((bytes, relocs))
    }

    fn write_tables(&self, offsets: &[u32], info: &mut FuncInfo, options: &Options) {
        let size = offsets[self.steps.len()];
        if size == 0 {
            return;
        }
        let [mut stack, mut files, mut lines] = [0; 3].map(PcTable::new);
        let mut pcdata = [-1; 5].map(PcTable::new);
        let mut paths = Vec::new();
        for (step, &offset) in self.steps.iter().zip(offsets) {
            if let Content::PcData { table, value } = step.content {
                pcdata[table].set(offset, value);
            }
            let file = paths.iter().position(|&path| path == step.line.path).unwrap_or_else(|| {
                paths.push(step.line.path);
                paths.len() - 1
            });
            stack.set(offset, step.stack);
            files.set(offset, file as i32);
            lines.set(offset, step.line.number as i32);
        }
        info.files = paths.into_iter().map(|path| options.package.recorded_path(path)).collect();
        [info.pc_sp, info.pc_file, info.pc_line] = [stack, files, lines].map(|table| table.finish(size));
        info.pcdata = pcdata.map(|table| table.finish_optional(size));
    }
}
