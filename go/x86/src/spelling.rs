//! How Plan 9 names map to Intel's.
//!
//! Plan 9 puts the operand width in the name and none in the registers, calls 32 bits `L` and 128
//! bits `O`, and writes the destination last. Most names follow from those rules; the rest are listed.

use smallvec::{SmallVec, smallvec};

use crate::form::{Form, NARROW, forms_of};

/// A Plan 9 instruction name, as the Intel instructions that it can mean, in order of preference.
#[derive(Clone, Debug)]
pub struct Mnemonic(pub(crate) SmallVec<[Reading; 2]>);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub forms: &'static [Form],
    pub filter: Filter,
    pub order: Order,
}

/// Which of an Intel instruction's forms a name allows.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Filter {
    Any,
    Width(u8),
    /// The widths of the destination and the source.
    Widths(u8, u8),
    /// Of an x87 operand in memory. Only those of 8 bytes have forms for registers too.
    MemoryBytes(u8),
    VectorLength(u8),
    /// `MOVW` to or from a segment register, which needs no prefix.
    Segment,
}

/// How to turn Plan 9's operands into Intel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Reversed,
    AsWritten,
    Either,
    /// Source, destination, predicate.
    PredicateLast,
    /// The destination is a source as well, and Intel names it twice.
    RepeatDestination,
    /// The first operand is register 0 of its class, which Intel leaves out.
    ImpliedSource,
    /// As [`Self::ImpliedSource`], for the last operand.
    ImpliedDestination,
    /// `F0, F1`, which Intel leaves out.
    TopOfStack,
    /// A constant that fits 32 bits only if it has no sign: writing half a register clears the rest.
    ZeroExtended,
}

/// The suffixes of `Jcc`, `SETcc` and `CMOVcc` in Plan 9 and Intel's, by condition code. Further
/// names are for jumps only.
const CONDITIONS: [&[&str]; 16] = [
    &["OS", "O"],
    &["OC", "NO"],
    &["CS", "B", "C", "LO", "NAE"],
    &["CC", "AE", "HS", "NB", "NC"],
    &["EQ", "E", "Z"],
    &["NE", "NE", "NZ"],
    &["LS", "BE", "NA"],
    &["HI", "A", "NBE"],
    &["MI", "S"],
    &["PL", "NS"],
    &["PS", "P", "PE"],
    &["PC", "NP", "PO"],
    &["LT", "L", "NGE"],
    &["GE", "GE", "NL"],
    &["LE", "LE", "NG"],
    &["GT", "G", "NLE"],
];

/// The condition code of the jump that is called `J` and `suffix`.
pub fn condition_code(suffix: &str) -> Option<u8> {
    CONDITIONS.iter().position(|names| names.contains(&suffix)).map(|code| code as u8)
}

impl Mnemonic {
    /// The instruction that Plan 9 calls `name`, unless it is a jump to a label or a directive.
    pub fn named(name: &str) -> Option<Self> {
        let readings = irregular(name)
            .or_else(|| floating(name))
            .or_else(|| conditional(name))
            .or_else(|| unsized_name(name))
            .or_else(|| sized(name))
            .or_else(|| extending_move(name))
            .or_else(|| narrowing_vector(name))?;
        Some(Self(readings))
    }
}

type Readings = Option<SmallVec<[Reading; 2]>>;

fn reading(intel: &str, filter: Filter, order: Order) -> Option<Reading> {
    Some(Reading { forms: forms_of(intel)?, filter, order })
}

fn only(intel: &str, filter: Filter) -> Readings {
    Some(smallvec![reading(intel, filter, Order::Reversed)?])
}

fn all(readings: &[(&str, Filter, Order)]) -> Readings {
    readings.iter().map(|&(intel, filter, order)| reading(intel, filter, order)).collect()
}

fn width_of(letter: &str) -> Option<u8> {
    ["B", "W", "L", "Q"].iter().position(|&known| known == letter).map(|index| 8 << index)
}

/// The name less its last letter, and that letter.
fn split_last(name: &str) -> Option<(&str, &str)> {
    name.split_at_checked(name.len().checked_sub(1)?)
}

fn irregular(name: &str) -> Readings {
    use Filter::{Any, Segment, Width};
    use Order::{ImpliedSource, PredicateLast, Reversed, ZeroExtended};
    match name {
        "MOVQ" | "MOVD" | "MOVDQ2Q" => all(&[
            ("MOV", Width(32), ZeroExtended),
            ("MOV", Width(64), Reversed),
            ("MOVQ", Any, Reversed),
            ("MOVDQ2Q", Any, Reversed),
        ]),
        "MOVL" => all(&[("MOV", Width(32), Reversed), ("MOVD", Any, Reversed)]),
        "MOVW" => all(&[("MOV", Segment, Reversed), ("MOV", Width(16), Reversed)]),
        "MOVQOZX" => all(&[("MOVQ2DQ", Any, Reversed), ("MOVQ", Any, Reversed)]),
        "MOVLQZX" => only("MOV", Filter::Widths(32, 32)).map(|mut readings| {
            // Only the form that loads, which is the second of its kind.
            let forms = readings[0].forms;
            let load = forms.iter().position(|form| form.opcode == 0x8b && form.width == 32).unwrap_or(0);
            readings[0].forms = &forms[load..=load];
            readings
        }),
        "MOVQL" => only("MOV", Filter::Widths(32, 32)),
        "MOVLQSX" => only("MOVSXD", Width(64)),
        "MOVSWW" => only("MOVSX", Filter::Widths(16, 16)),
        "MOVZWW" => only("MOVZX", Filter::Widths(16, 16)),
        "MOVHPS" | "MOVLPS" => {
            let between_registers = if name == "MOVHPS" { "MOVLHPS" } else { "MOVHLPS" };
            all(&[(name, Any, Reversed), (between_registers, Any, Reversed)])
        }
        _ if name.starts_with("CVT") && name.contains("PL") => {
            all(&[(&name.replace("PL", "DQ"), Any, Reversed), (&name.replace("PL", "PI"), Any, Reversed)])
        }
        "CALL" | "JMP" => only(name, Width(64)),
        "CMPPD" | "CMPPS" | "CMPSD" | "CMPSS" => all(&[(name, Any, PredicateLast)]),
        "BLENDVPD" | "BLENDVPS" | "PBLENDVB" | "SHA256RNDS2" => all(&[(name, Any, ImpliedSource)]),
        "CVTSL2SD" | "CVTSL2SS" | "CVTSQ2SD" | "CVTSQ2SS" => {
            only(&format!("CVTSI{}", &name[5..]), Width(width_of(&name[4..5])?))
        }
        "LLDT" | "LMSW" | "LTR" | "VERR" | "VERW" => only(name, Width(32)),
        "RETFL" => only("RETF", Width(32)),
        "IRETW" => only("IRET", Any),

        "SYSEXIT64" => only("SYSEXITQ", Any),
        _ if name.starts_with("CVT") && name.ends_with(['L', 'Q']) && name.contains("2S") => {
            let (stem, letter) = split_last(name)?;
            only(&format!("{stem}I"), Width(width_of(letter)?))
        }
        _ => only(&renamed(name)?, Any),
    }
}

/// Intel's name for an instruction that Plan 9 only spells differently.
fn renamed(name: &str) -> Option<String> {
    let intel = match name {
        "MOVO" | "MOVOA" => "MOVDQA",
        "MOVOU" => "MOVDQU",
        "MOVNTO" => "MOVNTDQ",
        "MASKMOVOU" => "MASKMOVDQU",
        "PSLLO" => "PSLLDQ",
        "PSRLO" => "PSRLDQ",
        "PMULULQ" => "PMULUDQ",
        "PACKSSLW" => "PACKSSDW",
        "PUNPCKHLQ" => "PUNPCKHDQ",
        "PUNPCKLLQ" => "PUNPCKLDQ",
        "PUSHFW" => "PUSHF",
        "POPFW" => "POPF",
        "XLAT" => "XLATB",
        "ICEBP" => "INT1",
        "FCLEX" | "FINIT" | "FSAVE" | "FSTCW" | "FSTENV" | "FSTSW" => {
            return Some(format!("FN{}", &name[1..]));
        }
        "PADDL" | "PSUBL" | "PCMPEQL" | "PCMPGTL" | "PMADDWL" | "PSHUFL" | "PSLLL" | "PSRAL" | "PSRLL"
        | "PUNPCKHWL" | "PUNPCKLWL" | "CMPSL" | "INSL" | "LODSL" | "MOVSL" | "OUTSL" | "SCASL" | "STOSL"
        | "IRETL" => return Some(format!("{}D", split_last(name)?.0)),

        _ => return None,
    };
    Some(intel.to_owned())
}

/// The x87 names end in a type, and then `P` if they pop.
fn floating(name: &str) -> Readings {
    use Order::{ImpliedDestination, ImpliedSource, Reversed};
    let rest = name.strip_prefix('F')?;
    if let Some(condition) = rest.strip_prefix("CMOV") {
        let plan9 = [("CC", "NB"), ("CS", "B"), ("EQ", "E"), ("HI", "NBE"), ("LS", "BE"), ("UN", "U")];
        let condition = plan9.iter().find(|(known, _)| *known == condition).map_or(condition, |pair| pair.1);
        return only(&format!("FCMOV{condition}"), Filter::Any);
    }
    match rest {
        "XCHD" => return all(&[("FXCH", Filter::Any, Order::Either)]),
        "COMDPP" | "UCOMPP" => return all(&[(&name.replace('D', ""), Filter::Any, Order::TopOfStack)]),
        "UCOM" | "UCOMP" | "UCOMI" | "UCOMIP" => return all(&[(name, Filter::Any, Order::AsWritten)]),
        _ => {}
    }
    let operations = ["MOV", "ADD", "MUL", "SUBR", "SUB", "DIVR", "DIV", "COM"];
    let (operation, suffix) = operations.iter().find_map(|&stem| Some((stem, rest.strip_prefix(stem)?)))?;
    let (kind, pop) = suffix.split_at_checked(1).filter(|(_, pop)| matches!(*pop, "" | "P"))?;
    let (class, bytes) = match kind {
        "F" => ("", 4),
        "D" => ("", 8),
        "X" => ("", 10),
        "W" => ("I", 2),
        "L" => ("I", 4),
        "V" => ("I", 8),
        "B" => ("B", 0),
        _ => return None,
    };
    let filter = Filter::MemoryBytes(bytes);
    let (load, store) = (format!("F{class}LD"), format!("F{class}ST{pop}"));
    let compute = format!("F{class}{operation}{pop}");
    let readings = match operation {
        "MOV" if pop.is_empty() => {
            [reading(&load, filter, ImpliedDestination), reading(&store, filter, ImpliedSource)]
        }
        "MOV" => [reading(&store, filter, ImpliedSource), None],
        _ => [reading(&compute, filter, ImpliedDestination), reading(&compute, filter, Reversed)],
    };
    Some(readings.into_iter().flatten().collect()).filter(|readings: &SmallVec<_>| !readings.is_empty())
}

fn conditional(name: &str) -> Readings {
    let intel = |suffix| CONDITIONS.iter().find(|names| names[0] == suffix).map(|names| names[1]);
    if let Some(suffix) = name.strip_prefix("SET") {
        return only(&format!("SET{}", intel(suffix)?), Filter::Any);
    }
    let (letter, suffix) = name.strip_prefix("CMOV")?.split_at_checked(1)?;
    only(&format!("CMOV{}", intel(suffix)?), Filter::Width(width_of(letter)?))
}

/// Intel's own name serves, unless it leaves the width open.
fn unsized_name(name: &str) -> Readings {
    let forms = forms_of(name)?;
    let is_ambiguous =
        forms.iter().any(|form| form.has(NARROW)) && forms.iter().any(|form| !form.has(NARROW));
    if is_ambiguous && !name.starts_with('F') {
        return None;
    }
    Some(smallvec![Reading { forms, filter: Filter::Any, order: Order::Reversed }])
}

fn sized(name: &str) -> Readings {
    use Order::{AsWritten, Either, RepeatDestination, Reversed};
    let (stem, letter) = split_last(name)?;
    let width = width_of(letter)?;
    let filter = Filter::Width(width);
    match stem {
        "CMP" => all(&[(stem, filter, AsWritten)]),
        "TEST" | "XCHG" => all(&[(stem, filter, Either)]),
        "IMUL" => all(&[(stem, filter, Reversed), (stem, filter, RepeatDestination)]),
        "IMUL3" => only("IMUL", filter),
        "SAL" => only("SHL", filter),
        "SHL" | "SHR" => all(&[(stem, filter, Reversed), (&format!("{stem}D"), filter, Reversed)]),
        "CRC32" => only(stem, Filter::Widths(width.max(32), width)),
        "MOVBEW" | "MOVBEL" | "MOVBEQ" if stem.ends_with(letter) => only("MOVBE", filter),
        _ => only(stem, filter).filter(|readings| readings[0].forms.iter().any(|form| form.width == width)),
    }
}

/// `MOVBLZX` and its kin: the source's width, the destination's, and how to extend.
fn extending_move(name: &str) -> Readings {
    let (widths, extension) = name.strip_prefix("MOV")?.split_at_checked(2)?;
    let (from, to) = widths.split_at_checked(1)?;
    let (from, to) = (width_of(from)?, width_of(to)?);
    if from >= to || !matches!(extension, "SX" | "ZX") {
        return None;
    }
    only(&format!("MOV{extension}"), Filter::Widths(to, from))
}

/// Where the operands do not show a vector's length, a last letter does.
fn narrowing_vector(name: &str) -> Readings {
    let (stem, letter) =
        split_last(name).filter(|(stem, _)| stem.starts_with("VCVT") || stem.starts_with("VFPCLASS"))?;
    only(stem, Filter::VectorLength(["X", "Y", "Z"].iter().position(|&known| known == letter)? as u8))
}
