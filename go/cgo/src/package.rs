//! Runs `cgo` and the C compiler on one package.

use std::path::{Path, PathBuf};
use std::process::Command;

use gust_base::FileId;
use gust_load::Package;
use rayon::prelude::*;

use crate::allowed::is_safe_argument;
use crate::directives::{self, Flags, Stage};
use crate::job::Compiled;
use crate::tools::{Work, run};
use crate::{Outcome, Tools, file_name, is_c_assembly, is_std};

/// The names of the Go files that `cgo` writes.
pub(crate) fn go_names(package: &Package) -> Vec<String> {
    ["_cgo_gotypes.go".to_owned()].into_iter().chain(derived_names(package, "cgo1.go")).collect()
}

/// The names of the C files that `cgo` writes.
fn c_names(package: &Package) -> impl Iterator<Item = String> {
    ["_cgo_export.c".to_owned()].into_iter().chain(derived_names(package, "cgo2.c"))
}

fn derived_names(package: &Package, ending: &str) -> impl Iterator<Item = String> {
    package
        .cgo_files
        .iter()
        .map(move |&file| format!("{}.{ending}", file_name(file).strip_suffix(".go").unwrap_or_default()))
}

/// The package's own files for the C compiler.
fn foreign_files(package: &Package) -> impl Iterator<Item = FileId> {
    package
        .c_files
        .iter()
        .chain(package.asm_files.iter().filter(|&&file| is_c_assembly(package, file)))
        .copied()
}

pub(crate) fn object_names(package: &Package) -> Vec<String> {
    (0..c_names(package).count() + foreign_files(package).count())
        .map(|index| format!("_x{index:03}.o"))
        .collect()
}

/// The stage that compiles the file at `path`.
pub(crate) fn stage_of(path: &Path) -> Stage {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("cc" | "cpp" | "cxx") => Stage::Cxx,
        Some("f" | "F" | "for" | "f90") => Stage::Fortran,
        _ => Stage::C,
    }
}

pub(crate) struct PackageBuild<'a> {
    tools: &'a Tools,
    package: &'a Package,
    flags: Flags,
    work: Work,
}

impl<'a> PackageBuild<'a> {
    pub fn new(tools: &'a Tools, package: &'a Package) -> Outcome<Self> {
        let is_go_assembly = |file: &FileId| {
            let mut lines = file.source().text.split(|&byte| byte == b'\n');
            is_c_assembly(package, *file)
                && lines
                    .any(|line| [&b"TEXT"[..], b"DATA", b"GLOBL"].iter().any(|word| line.starts_with(word)))
        };
        if let Some(file) = package.asm_files.iter().copied().find(is_go_assembly) {
            return Err(format!("package using cgo has Go assembly file {}", file_name(file)));
        }
        let build = Self { tools, package, flags: directives::flags(tools, package)?, work: Work::new()? };
        package.header_files.iter().try_for_each(|&header| build.on_disk(header).map(drop))?;
        Ok(build)
    }

    /// A path that has the file's text: its own, or else a copy, as an overlay needs.
    fn on_disk(&self, file: FileId) -> Outcome<PathBuf> {
        let source = file.source();
        let is_intact = std::fs::read(source.path.as_str()).is_ok_and(|text| text == *source.text);
        if is_intact {
            Ok(source.path.as_str().into())
        } else {
            self.work.write(file_name(file), &source.text)
        }
    }

    fn compiler_flags(&self, stage: Stage, command: &mut Command) {
        command.args(&self.flags[Stage::Preprocessor as usize]).arg("-I").arg(self.work.0.path());
        command.args(&self.flags[stage as usize]);
    }

    /// Returns the Go files in the order of [`go_names`], and any warnings.
    pub fn translate(&self) -> Outcome<(Vec<Vec<u8>>, String)> {
        let Self { tools, package, .. } = *self;
        let paths = package.cgo_files.iter().map(|&file| self.on_disk(file)).collect::<Outcome<Vec<_>>>()?;
        let mut command = Command::new(tools.toolchain.goroot.join("pkg/tool/linux_amd64/cgo"));
        command.current_dir(if package.dir.is_dir() { &package.dir } else { self.work.0.path() });
        command
            .env("CC", tools.toolchain.environment.get_or("CC", "gcc"))
            .env("CGO_LDFLAGS", "")
            .env("TERM", "dumb");
        command.arg("-objdir").arg(self.work.0.path()).args(["-importpath", package.import_path.as_str()]);
        command.args(is_std(package, "runtime/cgo").then_some("-import_runtime_cgo=false"));
        let is_runtime = package.std && package.import_path.as_str().starts_with("runtime/");
        command.args(is_runtime.then_some("-import_syscall=false"));
        if paths.iter().any(|path| path.starts_with(self.work.0.path())) {
            command.arg(format!("-trimpath={}=>{}", self.work.0.path().display(), package.dir.display()));
        }
        command.arg("--");
        self.compiler_flags(Stage::C, &mut command);
        let printed = run(command.args(paths))?;
        let texts = go_names(package).iter().map(|name| self.work.read(name)).collect::<Outcome<_>>()?;
        Ok((texts, printed.warnings))
    }

    /// Compiles what [`Self::translate`] wrote, and the package's own files.
    pub fn compile(self) -> Outcome<Compiled> {
        let generated = c_names(self.package).map(|name| Ok(self.work.path(&name)));
        let sources = generated
            .chain(foreign_files(self.package).map(|file| self.on_disk(file)))
            .collect::<Outcome<Vec<_>>>()?;
        let names = object_names(self.package);
        let compile = |(source, name): (&PathBuf, &String)| {
            Ok((self.compile_file(source, name)?, self.work.read(name)?))
        };
        let outcomes: Vec<Outcome<_>> = sources.par_iter().zip(&names).with_max_len(1).map(compile).collect();
        let (warnings, objects) = outcomes.into_iter().collect::<Outcome<(String, Vec<_>)>>()?;

        let mut linker_flags = self.flags[Stage::Linker as usize].clone();
        linker_flags
            .extend(sources.iter().any(|path| stage_of(path) == Stage::Fortran).then(|| "-lgfortran".into()));
        linker_flags.extend(
            sources
                .iter()
                .any(|path| path.extension().is_some_and(|end| end == "m"))
                .then(|| "-lobjc".into()),
        );
        Ok(Compiled { objects, linker_flags, warnings })
    }

    /// Returns the compiler's warnings.
    fn compile_file(&self, source: &Path, object: &str) -> Outcome<String> {
        let Self { tools, package, .. } = *self;
        let stage = stage_of(source);
        let mut command = match stage {
            Stage::Cxx => tools.command("CXX", "g++"),
            Stage::Fortran => tools.command("FC", "gfortran"),
            _ => tools.command("CC", "gcc"),
        }?;
        // As under `go`, messages and `__FILE__` have the file's name without its folder.
        command.current_dir(source.parent().unwrap_or(source)).arg("-I").arg(&package.dir);
        command.args(["-fPIC", "-m64", "-pthread", "-pipe", "-fmessage-length=0"]);
        // Nothing about this run may reach the object.
        command.arg(format!("-ffile-prefix-map={}=/tmp/go-build", self.work.0.path().display()));
        command
            .args(["-gno-record-gcc-switches", &format!("-frandom-seed={}/{object}", package.import_path)]);
        if tools.config.trimpath {
            command.arg(format!("-ffile-prefix-map={}=/_/{}", package.dir.display(), package.trimmed_dir));
        }
        self.compiler_flags(stage, &mut command);
        let name = source.file_name().unwrap_or_default().to_string_lossy();
        if !is_safe_argument(&name) {
            return Err(format!("invalid input file name {name:?}"));
        }
        Ok(run(command.arg("-o").arg(self.work.path(object)).args(["-c", &name]))?.warnings)
    }
}
