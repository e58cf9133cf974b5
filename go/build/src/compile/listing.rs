//! `-gcflags=-S`: a function's machine code, with its source lines and the symbols that it refers to.

use gust_object::{Blob, PcTable, Sym, SymKind};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};

pub(super) fn disassembly(blob: &Blob) -> String {
    let mut text = format!("{} size={}", blob.name, blob.bytes.len());
    let Some(info) = &blob.func else { return text };
    let (mut files, mut lines) =
        (PcTable::runs(info.pc_file).peekable(), PcTable::runs(info.pc_line).peekable());
    let mut relocs: Vec<_> = blob.relocs.iter().collect();
    relocs.sort_by_key(|reloc| reloc.offset);
    let mut relocs = relocs.into_iter().peekable();
    let mut formatter = IntelFormatter::new();
    let style = formatter.options_mut();
    style.set_hex_prefix("0x");
    style.set_hex_suffix("");
    style.set_uppercase_hex(false);
    style.set_branch_leading_zeros(false);
    style.set_space_after_operand_separator(true);
    for instruction in Decoder::new(64, &blob.bytes, DecoderOptions::NONE) {
        let (start, end) = (instruction.ip() as u32, instruction.next_ip() as u32);
        let [file, line] = [&mut files, &mut lines].map(|runs| {
            while runs.next_if(|&(_, run_end)| run_end <= start).is_some() {}
            runs.peek().map_or(0, |&(value, _)| value)
        });
        let file = info
            .files
            .get(file as usize)
            .and_then(|path| path.as_str().rsplit('/').next())
            .unwrap_or_default();
        text += &format!("\n\t{start:#06x} ({file}:{line})\t");
        formatter.format(&instruction, &mut text);
        while let Some(reloc) = relocs.next_if(|reloc| reloc.offset < end) {
            text += &format!("\t// {}", name_of(reloc.target));
        }
    }
    text
}

fn name_of(sym: Sym) -> String {
    match sym.kind() {
        SymKind::Named(name, _) => name.to_string(),
        SymKind::Bytes(contents) => format!("{contents:?}"),
        SymKind::Item(_) => gust_symbols::link_name(sym).to_string(),
    }
}
