//! The C half of a program.
//!
//! The system linker is slow on a large Go program, and is not given one. It links the C objects and
//! a small [`Bridge`] into an executable at a high address, the host, which changes only when the C
//! code does. Our file then holds both: the host's segments follow Go's, its entry point starts the
//! C library, and its `main` is a jump into Go.

use std::fmt::Write;
use std::io;

use gust_base::{HashMap, Name};
use gust_object::Sym;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Rela64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, SymbolTable};
use object::{LittleEndian as LE, pod};

/// The address at which the system linker must start the host. Each half can then have 1 GiB, and
/// still reach the other with 32-bit offsets.
pub const HOST_ADDRESS: u64 = 1 << 30;

const IMPORTS: &str = ".gust.imports";
const EXPORTS: &str = ".gust.exports";
/// The exports section starts with four 32-bit words: the offset of `g` from the thread pointer, a
/// reference that keeps the imports alive, and the distance and size of what to make read-only.
const PROTECTED_RANGE: u64 = 8;
const FIRST_JUMP: u64 = 16;
const JUMP_SIZE: u64 = 8;

/// What the two halves of a program use of each other.
#[derive(Clone, Debug, Default)]
pub struct Bridge {
    /// The link name and the C name of each C symbol that Go refers to, as [`Sym::data`] of the former.
    pub imports: Vec<(Name, Name)>,
    /// The shared libraries that Go code names.
    pub libraries: Vec<Name>,
    /// The C name and the symbol of each Go function that C can call.
    pub exports: Vec<(Name, Sym)>,
}

impl Bridge {
    /// The source, for the system's assembler, of the object that stands for Go in the host. It has
    /// the address of each import, a jump for each export and then each import, and the thread-local `g`.
    pub fn assembly(&self, position_independent: bool) -> Result<String, String> {
        let is_plain = |name: &Name| {
            name.as_bytes().iter().all(|byte| !byte.is_ascii_control() && !b"\"\\".contains(byte))
        };
        let names =
            self.imports.iter().map(|(_, name)| name).chain(self.exports.iter().map(|(name, _)| name));
        if let Some(name) = names.into_iter().find(|name| !is_plain(name)) {
            return Err(format!("invalid C symbol name {name:?}"));
        }
        let mut text = format!(
            ".section .note.GNU-stack,\"\",@progbits\n\
             .section .tbss,\"awT\",@nobits\n.balign 8\nruntime.tlsg: .zero 8\n\
             .section {IMPORTS},\"aw\",@progbits\n.balign 8\n.Limports: .quad 0\n"
        );
        self.imports.iter().for_each(|(_, name)| _ = writeln!(text, ".quad \"{name}\""));
        _ = writeln!(text, ".section {EXPORTS},\"ax\",@progbits\n.balign 16");
        text.push_str(".long runtime.tlsg@tpoff, .Limports - .\n.Lprotected: .long 0, 0\n");
        for (name, _) in &self.exports {
            _ = writeln!(
                text,
                ".globl \"{name}\"\n.type \"{name}\",@function\n\"{name}\": .fill {JUMP_SIZE},1,0xcc"
            );
        }
        for slot in 1..=self.imports.len() {
            _ = writeln!(text, "jmp *.Limports+8*{slot}(%rip)\n.balign {JUMP_SIZE},0xcc");
        }
        if position_independent {
            text.push_str(PROTECT_AFTER_RELOCATION);
        }
        Ok(text)
    }
}

/// The dynamic loader protects one range after it has relocated it, and that is the host's. This
/// constructor calls `mprotect` on Go's.
const PROTECT_AFTER_RELOCATION: &str = "\
.Lprotect:
lea .Lprotected(%rip), %rdi
mov 4(%rdi), %esi
movslq (%rdi), %rax
add %rax, %rdi
mov $1, %edx
mov $10, %eax
syscall
ret
.section .init_array,\"aw\"
.balign 8
.quad .Lprotect
";

/// An executable that the system linker made of C objects and a bridge.
#[derive(Clone, Debug)]
pub struct HostFile {
    pub bridge: Bridge,
    pub bytes: Vec<u8>,
    /// It has the C library's start-up code, which calls the export `main`.
    pub starts_program: bool,
}

impl HostFile {
    /// Whether it has what the loader needs to move it. A static executable has not.
    pub fn can_be_relocated(&self) -> bool {
        let segments = Elf::parse(&*self.bytes).and_then(|header| header.program_headers(LE, &*self.bytes));
        segments.is_ok_and(|segments| segments.iter().any(|segment| segment.p_type(LE) == elf::PT_DYNAMIC))
    }
}

/// An import whose address only the dynamic loader knows.
#[derive(Clone, Copy)]
pub(crate) struct DynamicImport {
    /// A relocation that yields the address.
    pub relocation: Rela64<LE>,
    /// The address of code that jumps to it.
    pub jump: u64,
}

type Elf = FileHeader64<LE>;

/// A host, as the linker reads it.
pub(crate) struct Host<'a> {
    pub file: &'a HostFile,
    pub entry: u64,
    pub segments: &'a [ProgramHeader64<LE>],
    pub sections: SectionTable<'a, Elf>,
    pub symbols: SymbolTable<'a, Elf>,
    /// What the dynamic loader applies, the procedure linkage table aside.
    pub relocations: &'a [Rela64<LE>],
    pub tls_offset: i32,
    /// The imports whose addresses are known now.
    pub addresses: Vec<(Sym, u64)>,
    pub dynamic: HashMap<Sym, DynamicImport>,
    exports: &'a SectionHeader64<LE>,
}

impl<'a> Host<'a> {
    pub fn parse(file: &'a HostFile) -> io::Result<Self> {
        let malformed = |problem: String| io::Error::other(format!("the system linker's output: {problem}"));
        Self::read(file).map_err(|error| malformed(error.to_string()))
    }

    fn read(file: &'a HostFile) -> Result<Self, Box<dyn std::error::Error>> {
        let data = file.bytes.as_slice();
        let header = Elf::parse(data)?;
        let sections = header.sections(LE, data)?;
        let named = |name: &str| sections.section_by_name(LE, name.as_bytes()).map(|(_, section)| section);
        let (imports, exports) = named(IMPORTS).zip(named(EXPORTS)).ok_or("the bridge to Go is missing")?;
        let words = exports.data(LE, data)?.first_chunk().ok_or("the bridge to Go is damaged")?;
        let mut host = Self {
            file,
            entry: header.e_entry(LE),
            segments: header.program_headers(LE, data)?,
            symbols: sections.symbols(LE, data, elf::SHT_SYMTAB)?,
            relocations: named(".rela.dyn")
                .map(|table| table.data_as_array(LE, data))
                .transpose()?
                .unwrap_or(&[]),
            sections,
            tls_offset: i32::from_le_bytes(*words),
            addresses: Vec::new(),
            dynamic: HashMap::default(),
            exports,
        };
        let is_misplaced = |load: &ProgramHeader64<LE>| {
            load.p_vaddr(LE) < HOST_ADDRESS || load.p_vaddr(LE) + load.p_memsz(LE) >= 2 * HOST_ADDRESS
        };
        if host.segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD).any(is_misplaced) {
            return Err(format!("its segments must lie in the gigabyte from {HOST_ADDRESS:#x}").into());
        }
        host.find_imports(imports.sh_addr(LE), imports.data(LE, data)?.as_chunks().0);
        Ok(host)
    }

    fn find_imports(&mut self, table: u64, slots: &[[u8; 8]]) {
        let by_place: HashMap<_, _> =
            self.relocations.iter().map(|rela| (rela.r_offset.get(LE), rela)).collect();
        let Bridge { imports, exports, .. } = &self.file.bridge;
        let jumps = self.exports.sh_addr(LE) + FIRST_JUMP + exports.len() as u64 * JUMP_SIZE;
        for (&(name, _), (slot, index)) in imports.iter().zip(slots.iter().zip(0..).skip(1)) {
            let sym = Sym::data(name);
            match by_place.get(&(table + 8 * index)) {
                None => self.addresses.push((sym, u64::from_le_bytes(*slot))),
                Some(rela) if rela.r_type(LE, false) == elf::R_X86_64_RELATIVE => {
                    self.addresses.push((sym, rela.r_addend.get(LE) as u64));
                }
                Some(&&relocation) => {
                    self.dynamic
                        .insert(sym, DynamicImport { relocation, jump: jumps + (index - 1) * JUMP_SIZE });
                }
            }
        }
    }

    pub fn segment(&self, kind: elf::ProgramType) -> Option<&'a ProgramHeader64<LE>> {
        self.segments.iter().find(|segment| segment.p_type(LE) == kind)
    }

    /// The part of the file that is loaded.
    pub fn loaded_bytes(&self) -> Vec<u8> {
        let end = self.segments.iter().map(|segment| segment.p_offset(LE) + segment.p_filesz(LE)).max();
        self.file.bytes[..end.unwrap_or(0) as usize].to_vec()
    }

    /// Points the export with this index, in a copy of the loaded bytes, at `target`.
    pub fn set_export(&self, bytes: &mut [u8], index: usize, target: u64) {
        let offset = FIRST_JUMP + index as u64 * JUMP_SIZE;
        let distance = target.wrapping_sub(self.exports.sh_addr(LE) + offset + 5) as u32;
        let jump = &mut bytes[(self.exports.sh_offset(LE) + offset) as usize..][..5];
        jump[0] = 0xe9;
        jump[1..].copy_from_slice(&distance.to_le_bytes());
    }

    /// Tells the bridge what to make read-only.
    pub fn set_protected_range(&self, bytes: &mut [u8], start: u64, end: u64) {
        let distance = start.wrapping_sub(self.exports.sh_addr(LE) + PROTECTED_RANGE) as u32;
        let words = [distance, (end - start) as u32].map(u32::to_le_bytes);
        bytes[(self.exports.sh_offset(LE) + PROTECTED_RANGE) as usize..][..8]
            .copy_from_slice(words.as_flattened());
    }

    /// Makes the dynamic loader use another table of relocations.
    pub fn set_relocations(&self, bytes: &mut [u8], address: u64, size: u64) -> io::Result<()> {
        let segment = self
            .segment(elf::PT_DYNAMIC)
            .ok_or_else(|| io::Error::other("a static executable cannot be relocated"))?;
        let table = &mut bytes[segment.p_offset(LE) as usize..][..segment.p_filesz(LE) as usize];
        for entry in pod::slice_from_all_bytes_mut::<Dyn64<LE>>(table).unwrap_or_default() {
            match entry.d_tag.get(LE) {
                elf::DT_RELA => entry.d_val.set(LE, address),
                elf::DT_RELASZ => entry.d_val.set(LE, size),
                _ => {}
            }
        }
        Ok(())
    }

    /// The sections of debugging information, by name. Compressed ones cannot be added to, so if
    /// there is one, there are none.
    pub fn debug_sections(&self) -> Vec<(&'static str, &'a [u8])> {
        let describe = |section: &'a SectionHeader64<LE>| {
            let name = self.name_of(section);
            let is_plain = section.sh_flags(LE).0 & elf::SHF_COMPRESSED.0 == 0;
            let data = section.data(LE, self.file.bytes.as_slice()).ok().filter(|_| is_plain);
            name.starts_with(".debug_").then(|| Some((name, data?)))
        };
        self.sections.iter().filter_map(describe).collect::<Option<_>>().unwrap_or_default()
    }

    pub fn name_of(&self, section: &SectionHeader64<LE>) -> &'static str {
        Name::from_bytes(self.sections.section_name(LE, section).unwrap_or_default()).as_str()
    }
}
