//! Writes the bytes of a chosen form.

use smallvec::SmallVec;

use crate::form::{self, Encoding, Field, Form, Slot};
use crate::select::Choice;
use crate::{Base, Class, Encoded, Memory, Modifiers, Operand};

const LEA: u16 = 0x8d;

/// What the `r/m` field addresses.
#[derive(Clone, Copy, Default)]
enum Rm {
    #[default]
    Absent,
    Register(u8),
    Memory(Memory),
}

/// The operands, sorted into the fields that hold them.
#[derive(Default)]
struct Fields {
    reg: u8,
    rm: Rm,
    vvvv: u8,
    in_opcode: u8,
    immediates: SmallVec<[u8; 8]>,
    /// Some byte register is only reached with a REX prefix, or only without one.
    needs_rex: bool,
    forbids_rex: bool,
}

pub(crate) fn write(
    choice: &Choice,
    modifiers: Modifiers,
    code: &mut Vec<u8>,
) -> Result<Encoded, &'static str> {
    let form = choice.form;
    let fields = Fields::of(choice);
    if let Rm::Memory(memory) = fields.rm {
        // Only the low half of a 32-bit `LEA`'s sum is kept, so its constant may be unsigned.
        let wraps = form.opcode == LEA && form.map == 0 && form.width == 32;
        if i32::try_from(memory.displacement).is_err()
            && !(wraps && u32::try_from(memory.displacement).is_ok())
        {
            return Err("offset too large");
        }
        code.extend(
            memory.segment.map(|segment| [0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65][usize::from(segment.number)]),
        );
    }
    match form.encoding {
        Encoding::Legacy => legacy_prefixes(form, &fields, code)?,
        Encoding::Vex => vex_prefix(form, &fields, code),
        Encoding::Evex => evex_prefix(choice, &fields, modifiers, code),
    }
    let [first, last] = form.opcode.to_be_bytes();
    code.extend(form.has(form::TWO_BYTE_OPCODE).then_some(first));
    code.push(last + (fields.in_opcode & 7));
    let mut displacement = None;
    match fields.rm {
        Rm::Absent => {}
        Rm::Register(number) => code.push(modrm(3, fields.reg, number)),
        Rm::Memory(memory) => {
            let scale = if modifiers.broadcast { form.broadcast_scale } else { form.scale };
            displacement = address(fields.reg, &memory, i32::from(scale), code);
        }
    }
    code.extend_from_slice(&fields.immediates);
    Ok(Encoded { displacement })
}

impl Fields {
    fn of(choice: &Choice) -> Self {
        let mut fields = Self { reg: choice.form.extension, ..Self::default() };
        for (&slot, &operand) in choice.form.slots.iter().zip(&choice.operands) {
            match operand {
                Operand::Memory(memory) => fields.rm = Rm::Memory(memory),
                Operand::Quad(register) => fields.vvvv = register.number,
                Operand::Immediate(value) => {
                    let size = if let Slot::Immediate(size) = slot { usize::from(size) } else { 1 };
                    fields.immediates.extend_from_slice(&value.to_le_bytes()[..size]);
                }
                Operand::Register(register) => {
                    let (class, field) = match slot {
                        Slot::Register(class, field) => (class, field),
                        Slot::RegisterOrMemory(class) => (class, Field::Rm),
                        _ => continue,
                    };
                    let is_high = register.class == Class::HighByte;
                    fields.forbids_rex |= is_high;
                    fields.needs_rex |= class == Class::Byte && register.number >= 4 && !is_high;
                    fields.set(field, register.number);
                }
            }
        }
        fields
    }

    fn set(&mut self, field: Field, number: u8) {
        match field {
            Field::Reg => self.reg = number,
            Field::Rm => self.rm = Rm::Register(number),
            Field::Opcode => self.in_opcode = number,
            Field::Vvvv => self.vvvv = number,
            Field::Immediate => self.immediates.push(number << 4),
        }
    }

    /// The bits R, X and B, which extend register numbers, as they lie in a REX prefix.
    fn extension_bits(&self) -> u8 {
        let (x, b) = match self.rm {
            Rm::Absent => (0, self.in_opcode >> 3),
            Rm::Register(number) => (number >> 4, number >> 3),
            Rm::Memory(memory) => {
                let base = if let Base::Register(number) = memory.base { number } else { 0 };
                (memory.index.map_or(0, |(index, _)| index.number >> 3), base >> 3)
            }
        };
        (self.reg >> 3 & 1) << 2 | (x & 1) << 1 | b & 1
    }
}

fn legacy_prefixes(form: &Form, fields: &Fields, code: &mut Vec<u8>) -> Result<(), &'static str> {
    code.extend(form.has(form::NARROW).then_some(0x66));
    code.extend([None, Some(0x66), Some(0xf3), Some(0xf2)][usize::from(form.prefix)]);
    let rex = u8::from(form.has(form::WIDE)) << 3 | fields.extension_bits();
    if rex != 0 || fields.needs_rex {
        if fields.forbids_rex {
            return Err("AH, BH, CH and DH cannot be used with a REX prefix");
        }
        code.push(0x40 | rex);
    }
    let escapes: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
    code.extend_from_slice(escapes[usize::from(form.map)]);
    Ok(())
}

fn vex_prefix(form: &Form, fields: &Fields, code: &mut Vec<u8>) {
    let inverted = !fields.extension_bits() << 5;
    let last = (!fields.vvvv & 15) << 3 | form.length << 2 | form.prefix;
    if form.map == 1 && !form.has(form::WIDE) && inverted & 0x60 == 0x60 {
        code.extend([0xc5, inverted & 0x80 | last]);
    } else {
        code.extend([0xc4, inverted | form.map, u8::from(form.has(form::WIDE)) << 7 | last]);
    }
}

fn evex_prefix(choice: &Choice, fields: &Fields, modifiers: Modifiers, code: &mut Vec<u8>) {
    let form = choice.form;
    let vector_index = match fields.rm {
        Rm::Memory(Memory { index: Some((index, _)), .. }) => index.number,
        _ => 0,
    };
    let embeds = modifiers.broadcast || modifiers.suppress_exceptions || modifiers.rounding.is_some();
    code.extend([
        0x62,
        !fields.extension_bits() << 5 | !fields.reg & 0x10 | form.map,
        u8::from(form.has(form::WIDE)) << 7 | (!fields.vvvv & 15) << 3 | 4 | form.prefix,
        u8::from(modifiers.zeroing) << 7
            | modifiers.rounding.unwrap_or(form.length) << 5
            | u8::from(embeds) << 4
            | (!(fields.vvvv | vector_index) & 0x10) >> 1
            | choice.mask,
    ]);
}

fn modrm(mode: u8, reg: u8, rm: u8) -> u8 {
    mode << 6 | (reg & 7) << 3 | rm & 7
}

/// Writes an address, and returns the offset of its displacement if that has 32 bits. One of 8 bits
/// counts in units of `scale`.
fn address(reg: u8, memory: &Memory, scale: i32, code: &mut Vec<u8>) -> Option<usize> {
    /// As `r/m`, says that an index byte follows; as an index, that there is none.
    const ESCAPE: u8 = 4;
    /// As a base in mode 0, says that a displacement stands in its place.
    const NO_BASE: u8 = 5;
    let displacement = memory.displacement as i32;
    let short = i8::try_from(displacement / scale).ok().filter(|_| displacement % scale == 0);
    let (mode, base) = match memory.base {
        Base::Zero | Base::Instruction => (0, NO_BASE),
        Base::Register(base) if displacement == 0 && base & 7 != NO_BASE => (0, base),
        Base::Register(base) => (if short.is_some() { 1 } else { 2 }, base),
    };
    if memory.index.is_some() || memory.base == Base::Zero || base & 7 == ESCAPE {
        let (index, shift) = memory.index.map_or((ESCAPE, 0), |(index, shift)| (index.number, shift));
        code.extend([modrm(mode, reg, ESCAPE), modrm(shift, index, base)]);
    } else {
        code.push(modrm(mode, reg, base));
    }
    if mode == 2 || !matches!(memory.base, Base::Register(_)) {
        code.extend(displacement.to_le_bytes());
        return Some(code.len() - 4);
    }
    code.extend(short.filter(|_| mode == 1).map(|short| short as u8));
    None
}

/// Appends `length` bytes of instructions that do nothing, as few as Intel recommends.
pub fn push_padding(code: &mut Vec<u8>, mut length: usize) {
    const LONGEST: usize = 9;
    while length > 0 {
        let size = length.min(LONGEST);
        let end = code.len() + size;
        code.extend(matches!(size, 2 | 6 | 9).then_some(0x66));
        code.extend_from_slice(match size {
            1 | 2 => &[0x90],
            3 => &[0x0f, 0x1f, 0x00],
            4 => &[0x0f, 0x1f, 0x40],
            5 | 6 => &[0x0f, 0x1f, 0x44],
            7 => &[0x0f, 0x1f, 0x80],
            _ => &[0x0f, 0x1f, 0x84],
        });
        code.resize(end, 0);
        length -= size;
    }
}
