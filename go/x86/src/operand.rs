//! Registers, addresses and the suffixes of AVX-512.

/// A register file, or a view of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `AX` to `R15`, at whatever width the instruction has.
    General,
    /// `AL` to `R15B`.
    Byte,
    /// `AH` to `BH`, numbered 4 to 7 as they are encoded.
    HighByte,
    Mmx,
    Xmm,
    Ymm,
    Zmm,
    Mask,
    Float,
    Segment,
    Control,
    Debug,
}

/// A register, numbered as the processor numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub class: Class,
    pub number: u8,
}

impl Register {
    pub const SP: Self = Self::general(4);
    pub const BP: Self = Self::general(5);
    pub const FS: Self = Self { class: Class::Segment, number: 4 };

    /// The general register with this number.
    pub const fn general(number: u8) -> Self {
        Self { class: Class::General, number }
    }

    /// The register that Plan 9 calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        const LISTED: [(Class, u8, &[&str]); 4] = [
            (Class::General, 0, &["AX", "CX", "DX", "BX", "SP", "BP", "SI", "DI"]),
            (Class::Byte, 0, &["AL", "CL", "DL", "BL", "SPB", "BPB", "SIB", "DIB"]),
            (Class::HighByte, 4, &["AH", "CH", "DH", "BH"]),
            (Class::Segment, 0, &["ES", "CS", "SS", "DS", "FS", "GS"]),
        ];
        let Some(digits_at) = name.find(|c: char| c.is_ascii_digit()) else {
            return LISTED.iter().find_map(|&(class, first, names)| {
                Some(Self { class, number: first + names.iter().position(|&known| known == name)? as u8 })
            });
        };
        let (stem, rest) = name.split_at(digits_at);
        let digits = rest.strip_suffix('B').unwrap_or(rest);
        let (class, numbers) = match (stem, digits.len() < rest.len()) {
            ("R", false) => (Class::General, 8..16),
            ("R", true) => (Class::Byte, 8..16),
            ("X", false) => (Class::Xmm, 0..32),
            ("Y", false) => (Class::Ymm, 0..32),
            ("Z", false) => (Class::Zmm, 0..32),
            ("K", false) => (Class::Mask, 0..8),
            ("M", false) => (Class::Mmx, 0..8),
            ("F", false) => (Class::Float, 0..8),
            ("CR", false) => (Class::Control, 0..16),
            ("DR", false) => (Class::Debug, 0..8),
            _ => return None,
        };
        let is_plain = digits == "0" || !digits.starts_with('0');
        let number = digits.parse().ok().filter(|number| is_plain && numbers.contains(number))?;
        Some(Self { class, number })
    }
}

/// What an address counts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Base {
    #[default]
    Zero,
    /// The general register with this number.
    Register(u8),
    /// The end of the instruction.
    Instruction,
}

/// An address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Memory {
    pub segment: Option<Register>,
    pub base: Base,
    /// A general or vector register, and the power of two by which it is scaled.
    pub index: Option<(Register, u8)>,
    pub displacement: i64,
}

impl Memory {
    /// An address at a distance from a general register.
    pub fn at(base: Register, displacement: i64) -> Self {
        Self { base: Base::Register(base.number), displacement, ..Self::default() }
    }
}

/// An operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    /// Four registers in a row, by the first of them.
    Quad(Register),
    Memory(Memory),
    Immediate(i64),
}

/// The suffixes of an AVX-512 instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub(crate) zeroing: bool,
    pub(crate) broadcast: bool,
    pub(crate) suppress_exceptions: bool,
    pub(crate) rounding: Option<u8>,
}

impl Modifiers {
    /// These modifiers and `suffix`, if it can follow them: `Z` comes last, after at most one other.
    pub fn with(self, suffix: &str) -> Option<Self> {
        let none = Self::default();
        match suffix {
            "Z" if !self.zeroing => Some(Self { zeroing: true, ..self }),
            _ if self != none => None,
            "BCST" => Some(Self { broadcast: true, ..none }),
            "SAE" => Some(Self { suppress_exceptions: true, ..none }),
            _ => {
                let mode =
                    ["RN_SAE", "RD_SAE", "RU_SAE", "RZ_SAE"].iter().position(|&mode| mode == suffix)?;
                Some(Self { rounding: Some(mode as u8), ..none })
            }
        }
    }
}
