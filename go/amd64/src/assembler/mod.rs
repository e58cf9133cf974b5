//! Writes instruction bytes, and chooses between short and long jumps.
//!
//! Every jump is first given two bytes. At the end, those that do not reach grow, until none has to,
//! and the code is copied once with the gaps opened.

use gust_codegen::{Reg, refill};
use gust_object::{Reloc, RelocKind, Sym};

use crate::ops::{self, Form, Op, Size};

/// After this many rounds of growing jumps, all that might still have to grow do.
const MOST_ROUNDS: u32 = 8;
const SHORT_JUMP: u32 = 2;

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// A memory operand.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub base: Option<Reg>,
    /// With the logarithm of its scale.
    pub index: Option<(Reg, u8)>,
    pub displacement: i32,
}

/// The operand that the `r/m` field names.
#[derive(Clone, Copy, Debug)]
pub enum Rm {
    Reg(Reg),
    Memory(Memory),
    Symbol(Sym, i32),
    Label(Label),
}

impl Rm {
    #[inline]
    pub fn at(base: Reg, displacement: i32) -> Self {
        Self::Memory(Memory { base: Some(base), index: None, displacement })
    }
}

/// An opcode with its prefixes, for one width.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// A mandatory prefix in the top byte, and up to three bytes of opcode.
    pub opcode: u32,
    pub is_wide: bool,
    pub is_word: bool,
    /// Whether each of the two fields names a byte register.
    pub is_byte: [bool; 2],
}

impl Encoding {
    #[inline]
    pub fn new(opcode: u32, size: Size, width: u8) -> Self {
        let plain = Self { opcode, is_wide: false, is_word: false, is_byte: [false; 2] };
        match (size, width) {
            (Size::Wide | Size::Exact, 8) => Self { is_wide: true, ..plain },
            (Size::Exact, 2) => Self { is_word: true, ..plain },
            (Size::Exact, 1) => Self { opcode: opcode & !1, is_byte: [true; 2], ..plain },
            (Size::Scalar, 4) => Self { opcode: opcode | 0xf3 << 24, ..plain },
            (Size::Scalar, _) => Self { opcode: opcode | 0xf2 << 24, ..plain },
            (Size::Packed, 8) => Self { opcode: opcode | 0x66 << 24, ..plain },
            _ => plain,
        }
    }

    /// An instruction of 64 bits.
    #[inline]
    pub fn wide(opcode: u32) -> Self {
        Self::new(opcode, Size::Wide, 8)
    }

    /// An instruction whose size is implied.
    #[inline]
    pub fn fixed(opcode: u32) -> Self {
        Self::new(opcode, Size::Fixed, 4)
    }
}

#[derive(Clone, Copy)]
struct Jump {
    offset: u32,
    target: Label,
    condition: Option<u8>,
    /// How much the code before it has grown, and how much it has itself.
    shift: u32,
    growth: u32,
}

/// Where a label is, and how many jumps come before it.
#[derive(Clone, Copy)]
struct Position {
    offset: u32,
    jumps: u32,
}

/// The code of one function.
#[derive(Default)]
pub struct Assembler {
    bytes: Vec<u8>,
    relocs: Vec<Reloc>,
    jumps: Vec<Jump>,
    labels: Vec<Option<Position>>,
    /// Fields of 32 bits that hold the distance to a label from another, or from their own end.
    distances: Vec<(Position, Label, Option<Label>)>,
}

impl Assembler {
    /// Starts a function, with the labels from 0 to `labels` already made.
    pub fn reset(&mut self, labels: usize) {
        self.bytes.clear();
        self.relocs.clear();
        self.jumps.clear();
        self.distances.clear();
        refill(&mut self.labels, labels, None);
    }

    /// The offset of the next byte, as long as all jumps are short.
    #[inline]
    pub fn offset(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    fn position(&self) -> Position {
        Position { offset: self.bytes.len() as u32, jumps: self.jumps.len() as u32 }
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        self.labels[label.0 as usize] = Some(self.position());
    }

    /// A new label for the next byte.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    #[inline]
    pub fn bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        self.bytes.extend_from_slice(&bytes);
    }

    /// A 32-bit field that the linker fills.
    #[inline]
    pub fn reloc(&mut self, kind: RelocKind, target: Sym, addend: i64) {
        self.relocs.push(Reloc::new(self.bytes.len() as u32, kind, target, addend));
        self.bytes([0; 4]);
    }

    /// A 32-bit field with the distance to `label` from `origin`, or from the field's end.
    pub fn distance(&mut self, label: Label, origin: Option<Label>) {
        self.distances.push((self.position(), label, origin));
        self.bytes([0; 4]);
    }

    /// Jumps if `condition` holds, or always.
    #[inline]
    pub fn jump(&mut self, condition: Option<i64>, target: Label) {
        let condition = condition.map(|condition| condition as u8);
        self.jumps.push(Jump { offset: self.bytes.len() as u32, target, condition, shift: 0, growth: 0 });
        self.bytes([0; SHORT_JUMP as usize]);
    }

    pub fn call(&mut self, target: Sym) {
        self.bytes([0xe8]);
        self.reloc(RelocKind::Call, target, 0);
    }

    /// Encodes an operation of the table, given the two fields of its ModRM byte.
    #[inline]
    pub fn encode(&mut self, op: Op, width: u8, reg: Reg, rm: Rm, imm: i64) {
        let info = op.info();
        let mut encoding = Encoding::new(info.opcode, info.size, width);
        encoding.is_byte[0] &= !matches!(info.form, Form::On(_) | Form::InPlace(_));
        encoding.is_byte[1] |= info.is(ops::BYTE_SOURCE);
        let full = if info.size == Size::Exact { usize::from(width.min(4)) } else { 4 };
        let imm_size = if info.is(ops::SHORT_IMM) && full > 1 && i8::try_from(imm).is_ok() {
            encoding.opcode += 2;
            1
        } else if info.is(ops::IMM | ops::SHORT_IMM) {
            full
        } else {
            usize::from(info.is(ops::IMM8))
        };
        self.inst_imm(encoding, reg, rm, imm, imm_size);
    }

    /// Encodes an operation that has a digit in place of a register.
    #[inline]
    pub fn encode_on(&mut self, op: Op, width: u8, rm: Rm, imm: i64) {
        let (Form::On(digit) | Form::InPlace(digit)) = op.info().form else {
            unreachable!("{op:?} has a digit")
        };
        self.encode(op, width, Reg(digit), rm, imm);
    }

    /// An instruction with a ModRM byte. `reg` may be a digit that extends the opcode.
    #[inline]
    pub fn inst(&mut self, encoding: Encoding, reg: Reg, rm: Rm) {
        self.inst_imm(encoding, reg, rm, 0, 0);
    }

    /// The same, with an immediate of `imm_size` bytes.
    pub fn inst_imm(&mut self, encoding: Encoding, reg: Reg, rm: Rm, imm: i64, imm_size: usize) {
        let mut out = Buffer { bytes: [0; Buffer::SIZE], length: 0 };
        let reg = reg.0 & 15;
        let (base, index) = match rm {
            Rm::Reg(base) => (base.0 & 15, 0),
            Rm::Memory(memory) => {
                (memory.base.map_or(0, |base| base.0), memory.index.map_or(0, |(index, _)| index.0))
            }
            Rm::Symbol(..) | Rm::Label(_) => (0, 0),
        };
        let [prefix, first, second, last] = encoding.opcode.to_be_bytes();
        out.push_if(encoding.is_word, 0x66);
        out.push_if(prefix != 0, prefix);
        let rex = u8::from(encoding.is_wide) << 3 | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
        // Without a prefix, byte registers 4 to 7 are the high bytes of the first four.
        let names_low_byte =
            encoding.is_byte[0] && reg >= 4 || encoding.is_byte[1] && matches!(rm, Rm::Reg(_)) && base >= 4;
        out.push_if(rex != 0 || names_low_byte, 0x40 | rex);
        out.push_if(first != 0, first);
        out.push_if(second != 0, second);
        out.push(last);
        let reg = (reg & 7) << 3;
        match rm {
            Rm::Reg(_) => out.push(0xc0 | reg | base & 7),
            Rm::Memory(memory) => out.memory(reg, memory),
            Rm::Symbol(target, displacement) => {
                out.push(reg | 5);
                let addend = i64::from(displacement) - imm_size as i64;
                self.relocs.push(Reloc::new(
                    (self.bytes.len() + out.length) as u32,
                    RelocKind::PcRelative,
                    target,
                    addend,
                ));
                out.integer(0, 4);
            }
            Rm::Label(label) => {
                out.push(reg | 5);
                let field = Position { offset: (self.bytes.len() + out.length) as u32, ..self.position() };
                self.distances.push((field, label, None));
                out.integer(0, 4);
            }
        }
        out.integer(imm as i32, imm_size);
        let end = self.bytes.len() + out.length;
        self.bytes.extend_from_slice(&out.bytes);
        self.bytes.truncate(end);
    }

    /// An instruction in the three-byte VEX form, on registers. `opcode` has its map in the second byte.
    pub fn vex(&mut self, encoding: Encoding, reg: Reg, extra: Reg, rm: Reg) {
        let [prefix, _, _, opcode] = encoding.opcode.to_be_bytes();
        let implied = match prefix {
            0x66 => 1,
            0xf3 => 2,
            _ => 3,
        };
        let (reg, extra, rm) = (reg.0 & 15, extra.0 & 15, rm.0 & 15);
        let extensions = !(reg >> 3 << 7 | rm >> 3 << 5) & 0xe0;
        let third = u8::from(encoding.is_wide) << 7 | (!extra & 15) << 3 | implied;
        self.bytes([0xc4, extensions | 2, third, opcode, 0xc0 | (reg & 7) << 3 | rm & 7]);
    }

    /// An instruction with its register in the last byte of the opcode.
    #[inline]
    pub fn short<const N: usize>(&mut self, is_wide: bool, mut opcode: [u8; N], reg: Reg) {
        let rex = u8::from(is_wide) << 3 | reg.0 >> 3;
        if rex != 0 {
            self.bytes([0x40 | rex]);
        }
        opcode[N - 1] |= reg.0 & 7;
        self.bytes(opcode);
    }

    #[inline]
    fn final_offset(&self, position: Position) -> u32 {
        let before = position.jumps.checked_sub(1).map(|last| &self.jumps[last as usize]);
        position.offset + before.map_or(0, |jump| jump.shift + jump.growth)
    }

    #[inline]
    fn label_offset(&self, label: Label) -> u32 {
        self.final_offset(self.labels[label.0 as usize].expect("every label that is used is bound"))
    }

    fn relax(&mut self) {
        for round in 0.. {
            let mut has_grown = false;
            for index in 0..self.jumps.len() {
                let jump = self.jumps[index];
                let distance =
                    self.label_offset(jump.target).wrapping_sub(jump.offset + jump.shift + SHORT_JUMP) as i32;
                // A jump grows to three times its size at most.
                let worst = if round >= MOST_ROUNDS { distance.saturating_mul(3) } else { distance };
                if jump.growth == 0 && i8::try_from(worst).is_err() {
                    self.jumps[index].growth = if jump.condition.is_some() { 4 } else { 3 };
                    has_grown = true;
                }
            }
            if !has_grown {
                return;
            }
            let mut shift = 0;
            for jump in &mut self.jumps {
                jump.shift = shift;
                shift += jump.growth;
            }
            if round >= MOST_ROUNDS {
                return;
            }
        }
    }

    /// Corrects offsets, which must not decrease, for the jumps that have grown.
    pub fn adjust<'a>(&self, offsets: impl Iterator<Item = &'a mut u32>) {
        let (mut jumps, mut shift) = (self.jumps.iter().peekable(), 0);
        for offset in offsets {
            while let Some(jump) = jumps.next_if(|jump| jump.offset < *offset) {
                shift = jump.shift + jump.growth;
            }
            *offset += shift;
        }
    }

    /// The finished code and its relocations.
    pub fn finish(&mut self) -> (Vec<u8>, Vec<Reloc>) {
        self.relax();
        let mut code = Vec::with_capacity(self.final_offset(self.position()) as usize);
        let mut copied = 0;
        for jump in &self.jumps {
            code.extend_from_slice(&self.bytes[copied..jump.offset as usize]);
            copied = (jump.offset + SHORT_JUMP) as usize;
            let distance =
                self.label_offset(jump.target).wrapping_sub(code.len() as u32 + SHORT_JUMP + jump.growth);
            let [a, b, c, d] = distance.to_le_bytes();
            match (jump.condition, jump.growth) {
                (None, 0) => code.extend_from_slice(&[0xeb, a]),
                (None, _) => code.extend_from_slice(&[0xe9, a, b, c, d]),
                (Some(condition), 0) => code.extend_from_slice(&[0x70 | condition, a]),
                (Some(condition), _) => code.extend_from_slice(&[0x0f, 0x80 | condition, a, b, c, d]),
            }
        }
        code.extend_from_slice(&self.bytes[copied..]);
        for &(field, label, origin) in &self.distances {
            let field = self.final_offset(field);
            let distance = self
                .label_offset(label)
                .wrapping_sub(origin.map_or(field + 4, |origin| self.label_offset(origin)));
            code[field as usize..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        let mut relocs = self.relocs.clone();
        self.adjust(relocs.iter_mut().map(|reloc| &mut reloc.offset));
        (code, relocs)
    }
}

/// One instruction. Copying all of it and trimming the rest is faster than a copy of varying length.
struct Buffer {
    bytes: [u8; Self::SIZE],
    length: usize,
}

impl Buffer {
    const SIZE: usize = 32;

    #[inline]
    fn push_if(&mut self, is_wanted: bool, byte: u8) {
        self.bytes[self.length % 16] = byte;
        self.length += usize::from(is_wanted);
    }

    #[inline]
    fn push(&mut self, byte: u8) {
        self.push_if(true, byte);
    }

    #[inline]
    fn integer(&mut self, value: i32, size: usize) {
        self.bytes[self.length % 16..][..4].copy_from_slice(&value.to_le_bytes());
        self.length += size;
    }

    #[inline]
    fn memory(&mut self, reg: u8, Memory { base, index, displacement }: Memory) {
        // In the first byte, base 4 announces a second one, where index 4 is no index. Base 5 without
        // a displacement is no base.
        let (mode, size) = match base {
            None => (0, 4),
            Some(base) if displacement == 0 && base.0 & 7 != 5 => (0, 0),
            _ if i8::try_from(displacement).is_ok() => (0x40, 1),
            _ => (0x80, 4),
        };
        let base_bits = base.map_or(5, |base| base.0 & 7);
        if index.is_some() || base.is_none() || base_bits == 4 {
            self.push(mode | reg | 4);
            self.push(index.map_or(4 << 3, |(index, scale)| scale << 6 | (index.0 & 7) << 3) | base_bits);
        } else {
            self.push(mode | reg | base_bits);
        }
        self.integer(displacement, size);
    }
}

#[cfg(test)]
mod tests;
