//! Distils `iced-x86`'s description of the instruction set into a static table of forms, so that the
//! assembler has nothing to set up when it starts.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use iced_x86::{Code, EncodingKind, OpCodeInfo};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut mnemonics: BTreeMap<String, Vec<(Preference, String)>> = BTreeMap::new();
    for info in Code::values().map(Code::op_code).filter(|info| is_wanted(info)) {
        let name = format!("{:?}", info.mnemonic()).to_uppercase();
        let kinds: Vec<_> = info.op_kinds().iter().map(|kind| format!("{kind:?}")).collect();
        if let Some(form) = describe(info, &name, &kinds) {
            mnemonics.entry(name.clone()).or_default().push((preference(info, &name, &kinds), form));
        }
    }
    let mut source = String::from("&[\n");
    for (name, mut forms) in mnemonics {
        forms.sort_by_key(|(preference, _)| *preference);
        let forms: Vec<_> = forms.into_iter().map(|(_, form)| form).collect();
        writeln!(source, "({name:?}, &[\n{}]),", forms.join(",\n"))?;
    }
    source.push(']');
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("forms.rs"), source)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}

fn is_wanted(info: &OpCodeInfo) -> bool {
    // These gained VEX forms later, which most processors with the EVEX ones lack.
    let name = format!("{:?}", info.mnemonic());
    let is_late_vex = info.encoding() == EncodingKind::VEX
        && ["Vpdp", "Vpmadd52"].iter().any(|stem| name.starts_with(stem));
    info.is_instruction()
        && info.mode64()
        && info.decoder_option() == 0
        && matches!(info.encoding(), EncodingKind::Legacy | EncodingKind::VEX | EncodingKind::EVEX)
        && matches!(info.address_size(), 0 | 64)
        && info.rm_group_index() < 0
        && !info.fwait()
        && !info.is_reserved_nop()
        && !is_late_vex
}

/// Of the forms that fit, the assembler takes the one that sorts first. The order gives the bytes
/// that Go's assembler gives: in the main, the shortest.
type Preference = (bool, bool, u32, bool, bool);

fn preference(info: &OpCodeInfo, name: &str, kinds: &[String]) -> Preference {
    let immediate_bytes = kinds.iter().filter_map(|kind| immediate(kind)).map(|(bytes, _)| bytes).sum();
    let has_modrm = kinds.iter().any(|kind| kind.contains("mem"));
    let stores = kinds.first().is_some_and(|kind| kind.ends_with("_or_mem") || kind.ends_with("_rm"));
    let is_vector_load = name.starts_with("VMOV") && !stores || name == "VPEXTRW" && !has_modrm;
    let has_size_prefix = is_wide(info) && name != "VMOVQ" || info.operand_size() == 16;
    (
        info.encoding() == EncodingKind::EVEX,
        has_size_prefix,
        immediate_bytes,
        has_modrm && !name.starts_with('V'),
        is_vector_load,
    )
}

fn is_wide(info: &OpCodeInfo) -> bool {
    match info.encoding() {
        EncodingKind::Legacy => info.operand_size() == 64 && !info.default_op_size64(),
        _ => info.w() == 1,
    }
}

/// The form as a Rust expression, unless it has an operand that Plan 9 cannot spell.
fn describe(info: &OpCodeInfo, name: &str, kinds: &[String]) -> Option<String> {
    let is_string =
        kinds.iter().any(|kind| kind.starts_with("seg_r") && kind != "seg_reg" || kind == "es_rDI");
    let hides_registers = is_string || matches!(name, "IN" | "OUT");
    let is_implied = |kind: &str| {
        hides_registers
            && (kind.contains("_r") && kind.contains(char::is_uppercase) || fixed_register(kind).is_some())
    };
    let slots: Vec<_> =
        kinds.iter().filter(|kind| !is_implied(kind)).map(|kind| slot(kind)).collect::<Option<_>>()?;
    let mut widths = kinds.iter().filter(|kind| *kind != "dx").filter_map(|kind| general_width(kind));
    let width = widths.next().unwrap_or(info.operand_size());
    let source_width = widths.next().unwrap_or(0);
    let tuple = format!("{:?}", info.tuple_type());
    let (scale, broadcast_scale) = tuple[1..].split_once('b').unwrap_or((&tuple[1..], "0"));
    let map =
        ["Normal", "T0F", "T0F38", "T0F3A"].iter().position(|map| *map == format!("{:?}", info.table()))?;
    let prefix =
        ["P66", "PF3", "PF2"].iter().position(|prefix| *prefix == format!("{:?}", info.mandatory_prefix()));
    let traits = [
        ("WIDE", is_wide(info)),
        ("NARROW", info.operand_size() == 16),
        ("TWO_BYTE_OPCODE", info.op_code_len() == 2),
        ("MASK", info.can_use_op_mask_register()),
        ("NEEDS_MASK", info.require_op_mask_register()),
        ("ZEROING", info.can_use_zeroing_masking()),
        ("ROUNDING", info.can_use_rounding_control()),
        ("SAE", info.can_suppress_all_exceptions()),
    ];
    let traits: Vec<_> =
        traits.iter().filter(|(_, holds)| *holds).map(|(name, _)| *name).chain(["0"]).collect();
    Some(format!(
        "Form {{ slots: &[{}], encoding: Encoding::{}, prefix: {}, map: {map}, opcode: {}, extension: {}, \
         length: {}, traits: {}, width: {width}, source_width: {source_width}, memory_bytes: {}, \
         scale: {scale}, broadcast_scale: {} }}",
        slots.join(", "),
        ["Legacy", "Vex", "Evex"][info.encoding() as usize],
        prefix.map_or(0, |index| index + 1),
        info.op_code(),
        info.group_index().max(0),
        info.l(),
        traits.join(" | "),
        memory_bytes(info),
        if info.can_broadcast() { broadcast_scale } else { "0" },
    ))
}

/// The size of an x87 operand, which the names of its kinds end in.
fn memory_bytes(info: &OpCodeInfo) -> u32 {
    let name = format!("{:?}", info.memory_size());
    name.trim_start_matches(char::is_alphabetic).parse::<u32>().map_or(0, |bits| bits / 8)
}

fn general_width(kind: &str) -> Option<u32> {
    match kind {
        "al" => Some(8),
        "ax" => Some(16),
        "eax" => Some(32),
        "rax" => Some(64),
        _ => kind.strip_prefix('r')?.split_once('_')?.0.parse().ok(),
    }
}

fn fixed_register(kind: &str) -> Option<(&'static str, u8)> {
    Some(match kind {
        "al" => ("Byte", 0),
        "cl" => ("Byte", 1),
        "ax" | "eax" | "rax" => ("General", 0),
        "dx" => ("General", 2),
        "st0" => ("Float", 0),
        "fs" => ("Segment", 4),
        "gs" => ("Segment", 5),
        _ => return None,
    })
}

/// An immediate's size, and whether the processor extends its sign from one byte.
fn immediate(kind: &str) -> Option<(u32, bool)> {
    Some(match kind {
        "imm8_const_1" => (0, false),
        "imm8" => (1, false),
        "imm8sex16" | "imm8sex32" | "imm8sex64" => (1, true),
        "imm16" => (2, false),
        "imm32" | "imm32sex64" => (4, false),
        "imm64" => (8, false),
        _ => return None,
    })
}

fn slot(kind: &str) -> Option<String> {
    if let Some((class, number)) = fixed_register(kind) {
        return Some(format!("Slot::Fixed(Class::{class}, {number})"));
    }
    if let Some((bytes, extended)) = immediate(kind) {
        return Some(if extended { "Slot::SignedByte".into() } else { format!("Slot::Immediate({bytes})") });
    }
    if let Some(index) = kind.strip_prefix("mem_vsib") {
        return Some(format!("Slot::VectorMemory(Class::{}mm)", index[2..].to_uppercase()));
    }
    if kind == "mem" {
        return Some("Slot::Memory".into());
    }
    let (class, field) = kind.split_once('_')?;
    let class = match class {
        "xmmp3" => return Some("Slot::Quad(Class::Xmm)".into()),
        "zmmp3" => return Some("Slot::Quad(Class::Zmm)".into()),
        "r8" => "Byte",
        "r16" | "r32" | "r64" => "General",
        "mm" => "Mmx",
        "xmm" => "Xmm",
        "ymm" => "Ymm",
        "zmm" => "Zmm",
        "k" => "Mask",
        "sti" => "Float",
        "seg" => "Segment",
        "cr" => "Control",
        "dr" => "Debug",
        _ => return None,
    };
    let field = match field {
        "or_mem" => return Some(format!("Slot::RegisterOrMemory(Class::{class})")),
        "reg" => "Reg",
        "rm" => "Rm",
        "opcode" => "Opcode",
        "vvvv" => "Vvvv",
        "is4" => "Immediate",
        _ => return None,
    };
    Some(format!("Slot::Register(Class::{class}, Field::{field})"))
}
