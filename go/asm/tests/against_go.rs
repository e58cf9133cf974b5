//! Compares the assembler with Go's, on the assembly and the test data in GOROOT.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use gust_asm::{Options, Package, assemble};
use gust_base::{Diagnostic, Name};
use gust_object::{Blob, Sym};

fn go(arguments: &[&str]) -> String {
    let output = Command::new("go").args(arguments).env("CGO_ENABLED", "0").output().unwrap();
    assert!(output.status.success(), "go {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn goroot() -> PathBuf {
    go(&["env", "GOROOT"]).trim().into()
}

struct Header(Vec<u8>);

impl Package for Header {
    fn header(&self) -> &[u8] {
        &self.0
    }

    fn argument_maps(&self, _: Name) -> Option<Vec<u8>> {
        None
    }

    fn pointer_mask(&self, _: Name) -> Option<Vec<u8>> {
        Some(Vec::new())
    }
}

const DEFINES: [&str; 3] = ["GOOS_linux", "GOARCH_amd64", "GOAMD64_v1"];

fn ours(path: &Path, header: &str, goroot: &Path) -> Result<Vec<(Sym, Blob)>, Vec<Diagnostic>> {
    let options = Options {
        prefix: "runtime",
        include_dirs: &[goroot.join("pkg/include")],
        defines: &DEFINES.map(String::from),
        allow_abi_selectors: true,
        package: &Header(header.into()),
    };
    assemble(path, &options)
}

/// A symbol's bytes, and the offset and addend of each relocation.
type Contents = (Vec<u8>, Vec<(u32, i64)>);

/// What `go tool asm -S` prints, by symbol. A name may come twice, with two conventions.
fn theirs(path: &Path, header: &str, goroot: &Path) -> BTreeMap<String, Vec<Contents>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("go_asm.h"), header).unwrap();
    let paths = [folder.path(), &goroot.join("pkg/include"), &folder.path().join("o"), path]
        .map(|path| path.display().to_string());
    let mut arguments =
        vec!["tool", "asm", "-S", "-p", "runtime", "-I", &paths[0], "-I", &paths[1], "-o", &paths[2]];
    arguments.extend(DEFINES.iter().flat_map(|name| ["-D", name]));
    arguments.push(&paths[3]);
    let mut symbols: BTreeMap<String, Vec<Contents>> = BTreeMap::new();
    let mut current = String::new();
    for line in go(&arguments).lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if !line.starts_with('\t') {
            current = words[0].to_owned();
            symbols.entry(current.clone()).or_default().push(Contents::default());
            continue;
        }
        let (bytes, relocs) = symbols.get_mut(&current).unwrap().last_mut().unwrap();
        if words[0] == "rel" {
            let (offset, size) = words[1].split_once('+').unwrap();
            let addend = &line[line.rfind(['+', '-']).unwrap()..];
            relocs.extend((size != "0").then(|| (offset.parse().unwrap(), addend.parse().unwrap())));
        } else if words[1].len() == 2 {
            bytes.extend(
                line[8..8 + 16 * 3].split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()),
            );
        }
    }
    symbols
}

/// Made-up values for the constants and field offsets that a file might take from `go_asm.h`. Both
/// assemblers get the same ones, and no package has to be compiled.
fn made_up_header(path: &Path, goroot: &Path) -> String {
    let mut header = String::new();
    let mut tried = 0;
    while let Err(errors) = ours(path, &header, goroot) {
        let is_name =
            |word: &&str| word.contains('_') && word.chars().all(|c| c.is_alphanumeric() || c == '_');
        let mut names: Vec<_> =
            errors.iter().filter_map(|error| error.message.split(' ').find(is_name)).collect();
        names.sort_unstable();
        names.dedup();
        assert!(!names.is_empty(), "{}", errors[0]);
        for name in names {
            tried += 1;
            header += &format!(
                "#define {name} {}\n",
                if name.starts_with("const_") { tried % 8 } else { tried * 8 }
            );
        }
    }
    header
}

fn differences(path: &Path, header: &str, goroot: &Path) -> Vec<String> {
    let expected = theirs(path, header, goroot);
    let blobs = ours(path, header, goroot).unwrap_or_else(|errors| panic!("{errors:#?}"));
    let describe = |(_, blob): &(Sym, Blob)| {
        let name = blob.name.as_str().rsplit("<>").next().unwrap();
        let relocs = blob.relocs.iter().map(|reloc| (reloc.offset, reloc.addend)).collect();
        let found = (blob.bytes.to_vec(), relocs);
        let candidates = &expected[name];
        let at = found.0.iter().zip(&candidates[0].0).take_while(|(a, b)| a == b).count();
        let near = |bytes: &[u8]| {
            format!("{:02x?}", bytes.iter().skip(at.saturating_sub(3)).take(12).collect::<Vec<_>>())
        };
        let place = format!("{}: {name}+{at:#x}", path.display());
        (!candidates.contains(&found))
            .then(|| format!("{place}: {} for {}", near(&found.0), near(&candidates[0].0)))
    };
    blobs.iter().filter_map(describe).collect()
}

#[test]
fn the_standard_library_assembles_to_the_same_bytes() {
    let goroot = goroot();
    let listing = go(&["list", "-f", "{{$dir := .Dir}}{{range .SFiles}}{{$dir}}/{{.}}\n{{end}}", "std"]);
    let files: Vec<_> = listing.lines().map(Path::new).collect();
    assert!(files.len() > 50);
    let compare = |path: &&Path| differences(path, &made_up_header(path, &goroot), &goroot);
    assert_eq!(files.iter().flat_map(compare).collect::<Vec<_>>(), [""; 0],);
}

fn test_data(goroot: &Path) -> PathBuf {
    goroot.join("src/cmd/asm/internal/asm/testdata")
}

/// Each instruction becomes a function, so that a difference is named by its line.
fn compare_instructions<'a>(instructions: impl Iterator<Item = &'a str>, goroot: &Path) {
    let instructions: Vec<_> = instructions.collect();
    let functions =
        instructions.iter().enumerate().map(|(at, text)| format!("TEXT f{at}_(SB),4,$0\n{text}\n"));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("forms.s");
    std::fs::write(&path, functions.collect::<String>()).unwrap();
    let explain = |problem: &str, index: usize| format!("{}: {problem}\n", instructions[index].trim());
    let problems: String = match ours(&path, "", goroot) {
        Err(errors) => errors
            .iter()
            .map(|error| explain(&error.message, error.position.unwrap().line as usize / 2 - 1))
            .collect(),
        Ok(_) => {
            (differences(&path, "", goroot).iter().map(|difference| difference.split_once(": f").unwrap().1))
                .map(|rest| rest.split_once('_').unwrap())
                .map(|(index, problem)| explain(problem, index.parse().unwrap()))
                .collect()
        }
    };
    assert!(problems.is_empty(), "{problems}");
}

#[test]
fn every_form_in_the_test_data_has_the_same_bytes() {
    let goroot = goroot();
    let data = test_data(&goroot);
    let mut files: Vec<_> =
        data.join("avx512enc").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.extend(["amd64enc.s", "amd64enc_extra.s"].map(|name| data.join(name)));
    let text: String = files.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let instructions =
        text.lines().filter(|line| line.starts_with('\t')).filter_map(|line| line.split("//").next());
    compare_instructions(
        instructions.filter(|line| !line.trim().is_empty() && !line.contains("(PC)")),
        &goroot,
    );
    let transfers = ["CALL *x(SB)", "CALL x(SB)", "CALL *AX", "CALL 8(AX)", "RET x(SB)"];
    compare_instructions(transfers.into_iter(), &goroot);
    assert_eq!(differences(&data.join("amd64.s"), "", &goroot), [""; 0]);
}

#[test]
fn an_undefined_flag_is_zero_only_after_a_jump() {
    let (goroot, folder) = (goroot(), tempfile::tempdir().unwrap());
    let path = folder.path().join("flags.s");
    let write_after = |last: &str| {
        let text = format!("TEXT f(SB),4,$0\nagain:\n{last}\nTEXT h(SB),NOSPLIT,$8\nCALL f(SB)\nRET\n");
        std::fs::write(&path, text).unwrap();
    };
    write_after("JMP again");
    assert_eq!(differences(&path, "", &goroot), [""; 0]);
    write_after("RET");
    assert!(ours(&path, "", &goroot).is_err_and(|errors| errors[0].message.contains("textflag.h")));
}

#[test]
fn what_go_refuses_is_refused() {
    let goroot = goroot();
    let text = std::fs::read_to_string(test_data(&goroot).join("amd64error.s")).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wrong.s");
    let cases = text.lines().filter_map(|line| line.split_once("// ERROR "));
    let mut count = 0;
    for (instruction, message) in cases.filter(|(instruction, _)| !instruction.trim().starts_with("//")) {
        std::fs::write(&path, format!("TEXT f(SB),$0\n{instruction}\n")).unwrap();
        let errors = ours(&path, "", &goroot).err().unwrap_or_else(|| panic!("{instruction} is accepted"));
        let reasons = [message.trim_matches('"'), "invalid instruction"];
        assert!(
            reasons.iter().any(|reason| errors[0].message.contains(reason)),
            "{instruction}: {}",
            errors[0]
        );
        count += 1;
    }
    assert!(count > 50);
}

/// Operands to try with each name. The test data covers the instructions of AVX.
const OPERANDS: &str = "; AX; SI; R9; AH; (BX); $1; $200; FS; F0; F2; X1; $1,AX; $-3,AX; $100,SI; $200,R9; $70000,AX; \
    $0xffffffff,CX; $0x123456789,CX; $0xffffffff,(BX); $1,AL; $7,AH; $1,(BX); $-3,x(SB); AX,$1; AX,$70000; SI,$-3; x(SB),$200; \
    AX,AX; AX,SI; SI,AX; CX,R9; DI,SI; AL,BL; CL,DX; AH,BL; SIB,R9B; AL,DX; (BX),SI; SI,(BX); AL,(BX); (BX),AL; X1,X9; (BX),X9; X9,(BX); \
    SI,X9; X9,SI; $3,X9; M1,M2; M1,X1; X1,M1; (BX),M1; M1,(BX); SI,M1; M1,SI; $3,M1; F0,F0; F0,F2; F2,F0; (BX),F0; \
    F0,(BX); $1.5,X1; $1.5,F0; $0.0,X1; K1,K2; ES,AX; AX,DS; $x(SB),AX; $3,AX,SI; $300,(BX),SI; CX,SI,DI; \
    $3,X1,X9; $3,SI,X9; $3,X9,SI; $3,X9,(BX); $3,M1,M2; X1,X9,$3; X0,X1,X9; SI,R9,DI; (BX),R9,DI; R9,(BX),DI";

#[test]
fn every_name_takes_the_operands_that_it_takes_in_go() {
    let goroot = goroot();
    let table = std::fs::read_to_string(goroot.join("src/cmd/internal/obj/x86/anames.go")).unwrap();
    let names = table.lines().filter(|line| line.starts_with('\t')).filter_map(|line| line.split('"').nth(1));
    // Go fails on the first, naming no line. It encodes the others, but 64-bit mode has none of them.
    let left_out =
        "FLDENV AAA AAD AAM AAS ARPL BOUNDL BOUNDW DAA DAS INTO POPL PUSHL POPAL POPAW PUSHAL PUSHAW";
    let is_covered = |name: &&str| {
        name.starts_with('V') && name.len() > 4 || name.starts_with('J') || name.starts_with("LOOP")
    };
    let names = names.filter(|name| !is_covered(name) && !left_out.split(' ').any(|old| old == *name));
    let lines: Vec<_> = names
        .flat_map(|name| OPERANDS.split(';').map(move |operands| format!("{name} {operands}")))
        .collect();

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("all.s");
    let mut accepted: Vec<_> = lines.iter().map(String::as_str).collect();
    // Go reports the mistakes of one stage at a time.
    loop {
        std::fs::write(&path, format!("TEXT f(SB),4,$0\n{}\n", accepted.join("\n"))).unwrap();
        let mut command = Command::new("go");
        let output = command
            .args(["tool", "asm", "-e", "-p", "p", "-o", "o", "all.s"])
            .current_dir(&folder)
            .output()
            .unwrap();
        if output.status.success() {
            break;
        }
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let number = |rest: &str| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
        let refused: std::collections::HashSet<_> = text.split("all.s:").filter_map(number).collect();
        assert!(!refused.is_empty(), "{text}");
        accepted = accepted
            .iter()
            .zip(2..)
            .filter(|(_, line)| !refused.contains(line))
            .map(|(text, _)| *text)
            .collect();
    }
    assert!(accepted.len() > 3000);
    compare_instructions(
        accepted.into_iter().filter(|line| !is_meaningless(line) && !has_two_encodings(line)),
        &goroot,
    );
}

/// Go's tables let these through, though the processor has no such form, or Go's bytes name other registers.
fn is_meaningless(line: &str) -> bool {
    let (name, operands) = line.split_once(' ').unwrap();
    let is_one_of = |stems: &str| stems.split(' ').any(|stem| name.starts_with(stem));
    let needs_memory = is_one_of("CMPXCHG8B CMPXCHG16B INVLPG INVPCID MOVHPD MOVLPD MOVNT XRSTOR");
    match operands.trim() {
        operands if name == "ADJSP" => operands.is_empty() || operands.contains(','),
        operands if needs_memory => !operands.contains('('),
        "SI,M1" => !name.starts_with("MOV"),
        "SI,X9" => name.starts_with("CVTPL"),
        "AH" => is_one_of("NEG NOT") && !name.ends_with('B'),
        "F0,F0" | "F0,F2" => is_one_of("FCOMD FUCOMPP"),
        "$x(SB),AX" => name == "MOVW",
        "M1,M2" => name == "MOVQ",
        "SI,AX" | "DI,SI" => is_one_of("CRC32B MOVSWW MOVZWW"),
        operands => is_one_of("MOVSWW MOVZWW") && operands.contains(['L', 'H']),
    }
}

/// Go gives a byte instruction on `AX` the accumulator's short form only in a function that it lays
/// out more than once. We always do.
fn has_two_encodings(line: &str) -> bool {
    let (name, operands) = line.split_once(' ').unwrap();
    let has_short_form = "ADCB ADDB ANDB CMPB ORB SBBB SUBB TESTB XORB".split(' ').any(|known| known == name);
    has_short_form && operands.contains('$') && operands.contains("AX")
}

/// A file with a little of everything, to damage.
const SAMPLE: &str = r#"#include "textflag.h"
#define N 4
#define ADD(a, b) ADDQ a, b; \
    XORL b, b
#ifdef N
DATA t<>+0(SB)/8, $0x10
DATA t<>+8(SB)/4, $1.5
DATA t<>+16(SB)/8, $"a\tb"
DATA t<>+24(SB)/8, $·f(SB)
#else
DATA t<>+0(SB)/1, $'x'
#endif
GLOBL t<>(SB), RODATA|NOPTR, $32
TEXT ·f(SB), NOSPLIT, $16-24
    MOVQ x+0(FP), AX
loop:
    ADD($(N*2+1<<3), BX)
    LEAQ 8(AX)(BX*8), CX
    MOVQ CX, y-8(SP)
    VPADDD.Z t<>(SB), Z1, K1, Z2
    PUSHQ $~1
    POPQ DX
    JNE loop
    JCS 2(PC)
    CALL ·f(SB)
    PCALIGN $16
    RET
"#;

#[test]
fn damaged_source_never_panics() {
    let goroot = goroot();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("damaged.s");
    let pieces: Vec<_> = SAMPLE.split_inclusive(|c: char| !c.is_alphanumeric()).collect();
    let extremes =
        ["0x7fffffffffffffff ", "2147483648 ", "-", "99999999999999999999 ", "\"", "'", "/*", "\0"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..3000 {
        let mut damaged = pieces.clone();
        let at = random.usize(..damaged.len());
        match random.u8(..5) {
            0 => _ = damaged.remove(at),
            1 => damaged.truncate(at),
            2 => damaged[at] = random.choice(extremes).unwrap(),
            3 => damaged[at] = random.choice(&pieces).unwrap(),
            _ => damaged.insert(at, random.choice(&pieces).unwrap()),
        }
        std::fs::write(&path, damaged.concat() + "\n").unwrap();
        let outcome = ours(&path, "", &goroot);
        accepted += usize::from(outcome.is_ok());
    }
    assert!(accepted > 100);
}
