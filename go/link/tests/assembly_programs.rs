//! Links programs that are all assembly, and so need neither the compiler nor the runtime.

use std::path::{Path, PathBuf};
use std::process::Command;

use gust_base::{Diagnostic, HashMap, Name};
use gust_link::{Bridge, HOST_ADDRESS, HostFile, Options};
use gust_object::{Abi, Blob, Sym};
use gust_reach::{Reached, Supplier, Supply};
use object::{Object, ObjectSection, ObjectSymbol};
use tempfile::TempDir;

/// What every program has: a function that prints through a pointer in data, and one that exits.
const LIBRARY: &str = r#"
DATA text<>(SB)/6, $"hello\n"
GLOBL text<>(SB), 8, $6
DATA ·pointer(SB)/8, $text<>(SB)
GLOBL ·pointer(SB), 16, $8
GLOBL ·status(SB), 16, $8
TEXT runtime·unreachableMethod<ABIInternal>(SB), 4, $0
    UNDEF
TEXT ·greet(SB), 4, $24
    MOVQ ·pointer(SB), SI
    MOVL $1, DI; MOVL $6, DX; MOVL $1, AX; SYSCALL
    ADDQ $7, ·status(SB)
    RET
TEXT ·exit(SB), 4, $0
    MOVQ ·status(SB), DI; MOVL $231, AX; SYSCALL
"#;
const MAIN: &str = "TEXT _rt0_amd64_linux(SB), 4, $0\nCALL ·greet(SB)\nJMP ·exit(SB)\n";

struct NoGo;

impl gust_asm::Package for NoGo {
    fn header(&self) -> &[u8] {
        &[]
    }

    fn argument_maps(&self, _: Name) -> Option<Vec<u8>> {
        None
    }

    fn pointer_mask(&self, _: Name) -> Option<Vec<u8>> {
        None
    }
}

struct Program {
    folder: TempDir,
    blobs: &'static HashMap<Sym, Blob>,
}

impl Supplier for Program {
    fn resolve(&self, sym: Sym) -> Sym {
        sym
    }

    fn blob(&self, sym: Sym) -> Supply {
        self.blobs.get(&sym).map_or(Supply::External, Supply::Blob)
    }
}

impl Program {
    fn new(source: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("p.s");
        std::fs::write(&path, [LIBRARY, source].concat()).unwrap();
        let options = gust_asm::Options {
            prefix: "p",
            include_dirs: &[],
            defines: &[],
            allow_abi_selectors: true,
            package: &NoGo,
        };
        let blobs = gust_asm::assemble(&path, &options).unwrap();
        Self { folder, blobs: Box::leak(Box::new(blobs.into_iter().collect())) }
    }

    fn reach(&self, options: &Options) -> Reached {
        let exports = options.host.iter().flat_map(|host| &host.bridge.exports).map(|&(_, sym)| sym);
        gust_reach::reach(self, &options.roots().into_iter().chain(exports).collect::<Vec<_>>())
    }

    fn link(&self, options: &Options) -> Result<PathBuf, Vec<Diagnostic>> {
        let output = self.folder.path().join("program");
        gust_link::link(&self.reach(options), options, &output).map(|()| output)
    }
}

fn run(path: &Path) -> (String, Option<i32>) {
    // Through a shell, which retries while another test's child still holds the file open.
    let script = r#"for try in 1 2 3 4 5; do "$0"; status=$?; [ $status = 126 ] || break; sleep 0.1; done; exit $status"#;
    let output = Command::new("sh").args(["-c", script]).arg(path).output().unwrap();
    (String::from_utf8(output.stdout).unwrap(), output.status.code())
}

#[test]
fn static_and_position_independent_programs_run() {
    for position_independent in [false, true] {
        let program = Program::new(MAIN);
        let path = program.link(&Options { position_independent, ..Options::default() }).unwrap();
        assert_eq!(run(&path), ("hello\n".into(), Some(7)));
    }
}

#[test]
fn the_order_in_which_blobs_are_found_does_not_matter() {
    let (program, options) = (Program::new(MAIN), Options::default());
    let path = program.link(&options).unwrap();
    let first = std::fs::read(&path).unwrap();
    let mut reached = program.reach(&options);
    reached.blobs.reverse();
    gust_link::link(&reached, &options, &path).unwrap();
    assert!(first == std::fs::read(&path).unwrap());
}

#[test]
fn c_and_go_call_each_other() {
    const GO: &str = "DATA ·puts(SB)/8, $puts(SB)\nGLOBL ·puts(SB), 16, $8\n\
        TEXT _rt0_amd64_linux(SB), 4, $0\nUNDEF\n\
        TEXT main(SB), 4, $16\nMOVQ $5, (TLS)\nMOVQ ·puts(SB), DI\nCALL from_go(SB)\nADDQ (TLS), AX\nADDQ ·status(SB), AX\nRET\n";
    const C: &str = "#include <stdio.h>\n__thread int own = 30; void greet(void);\n\
        int from_go(int (*put)(const char *)) { greet(); put(put == puts ? \"same\" : \"other\"); return own; }";
    for position_independent in [false, true] {
        let program = Program::new(GO);
        let function = |name| Sym::named(Name::new(name), Abi::Stack);
        let bridge = Bridge {
            imports: ["from_go", "puts"].map(|name| (Name::new(name), Name::new(name))).into(),
            libraries: Vec::new(),
            exports: vec![(Name::new("main"), function("main")), (Name::new("greet"), function("p.greet"))],
        };
        let folder = program.folder.path();
        std::fs::write(folder.join("bridge.s"), bridge.assembly(position_independent).unwrap()).unwrap();
        std::fs::write(folder.join("c.c"), C).unwrap();
        let mut gcc = Command::new("gcc");
        gcc.current_dir(folder).args(["-g", "-fPIC", "-o", "host", "bridge.s", "c.c"]);
        gcc.arg(if position_independent { "-pie" } else { "-no-pie" })
            .arg(format!("-Wl,-Ttext-segment={HOST_ADDRESS:#x}"));
        assert!(gcc.status().unwrap().success());
        let host = Some(HostFile {
            bridge,
            bytes: std::fs::read(folder.join("host")).unwrap(),
            starts_program: true,
        });
        let path = program.link(&Options { position_independent, host, ..Options::default() }).unwrap();
        let expected = ("hello\nsame\n".into(), Some(42));
        assert_eq!(run(&path), expected);
        assert!(Command::new("strip").arg(&path).status().unwrap().success());
        assert_eq!(run(&path), expected);
    }
}

#[test]
fn a_chain_without_stack_checks_has_a_limit() {
    let link = |frame: u32, last: &str| {
        let source = format!(
            "TEXT _rt0_amd64_linux(SB), 4, $0\nCALL ·deep(SB)\nTEXT ·deep(SB), 4, ${frame}\nCALL ·{last}(SB)\n"
        );
        Program::new(&source).link(&Options::default()).map(drop).map_err(|errors| errors[0].message.clone())
    };
    // Two frames of 16 bytes beside the locals, and the 32 bytes of `greet`.
    assert_eq!(link(728, "greet"), Ok(()));
    let message = link(736, "greet").unwrap_err();
    assert!(
        message.starts_with("_rt0_amd64_linux: nosplit stack overflow")
            && message.ends_with("8 bytes over limit"),
        "{message}"
    );
    assert!(link(8, "deep").unwrap_err().ends_with("infinite cycle"));
}

#[test]
fn dwarf_gives_each_instruction_its_line() {
    let program = Program::new(MAIN);
    let bytes = std::fs::read(program.link(&Options::default()).unwrap()).unwrap();
    let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let section = |id: gimli::SectionId| {
        let data = file.section_by_name(id.name()).map_or(&[][..], |section| section.data().unwrap());
        Ok::<_, gimli::Error>(gimli::EndianSlice::new(data, gimli::LittleEndian))
    };
    let dwarf = gimli::Dwarf::load(section).unwrap();
    let greet = file.symbol_by_name("p.greet").unwrap();
    let mut lines = Vec::new();
    let mut units = dwarf.units();
    while let Some(header) = units.next().unwrap() {
        let Some(table) = dwarf.unit(header).unwrap().line_program else { continue };
        let mut rows = table.rows();
        while let Some((_, row)) = rows.next_row().unwrap() {
            if (greet.address()..greet.address() + greet.size()).contains(&row.address()) {
                lines.push((row.line().unwrap().get(), row.prologue_end()));
            }
        }
    }
    assert_eq!(lines, [(9, false), (10, true), (11, false), (12, false), (13, false)]);
}
