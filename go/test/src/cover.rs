//! Instruments packages for coverage, with Go's `cover` as a source rewriter.
//!
//! That tool adds counters to each file, and leaves it to the compiler to register the package with the
//! runtime. Here the registration is one more line of source. The linker gathers the counters by name.

use std::path::{Path, PathBuf};

use gust_base::{FileId, Name};
use gust_load::{Graph, Import, Package};
use gust_syntax::literal::quote;
use serde::Deserialize;

/// The packages that instrumented code imports.
pub const COVER_IMPORTS: [&str; 3] = ["sync/atomic", "internal/coverage/cfile", "runtime/coverage"];

const REGISTRY: &str = "internal/coverage/rtcov";

/// The modes, in the runtime's numbering from 1.
pub const COVER_MODES: [&str; 3] = ["set", "count", "atomic"];

/// What the tool reports about the package.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Outcome {
    meta_var: String,
    meta_len: u32,
    meta_hash: String,
    pkg_id_var: String,
}

/// A package after rewriting.
pub struct Instrumented {
    go_files: Vec<FileId>,
    cgo_files: Vec<FileId>,
    /// A file that describes the package's statements, unless it has none.
    pub description: Option<PathBuf>,
}

fn is_test(file: &FileId) -> bool {
    file.source().path.as_str().ends_with("_test.go")
}

/// Rewrites the files of `package` other than tests, using the empty directory `work`.
pub fn instrument(graph: &Graph, package: &Package, mode: &str, work: &Path) -> Result<Instrumented, String> {
    let plain: Vec<_> = package.go_files.iter().copied().filter(|file| !is_test(file)).collect();
    let inputs = [&plain[..], &package.cgo_files].concat();
    let outputs: Vec<_> = (0..=inputs.len()).map(|index| work.join(format!("{index}.go"))).collect();
    run_tool(graph, package, mode, work, &inputs, &outputs)?;
    let read = |path: &Path| std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()));
    let outcome: Outcome =
        serde_json::from_slice(&read(&work.join("outcome.json"))?).map_err(|error| error.to_string())?;
    let variables = register(&String::from_utf8_lossy(&read(&outputs[0])?), &outcome, package, mode);
    let mut go_files =
        vec![FileId::add(Name::new(&package.dir.join("covervars.go").to_string_lossy()), variables.into())];
    for (input, output) in inputs.iter().zip(&outputs[1..]) {
        go_files.push(FileId::add(input.source().path, read(output)?));
    }
    let cgo_files = go_files.split_off(1 + plain.len());
    let description =
        Some(work.join("meta")).filter(|path| path.metadata().is_ok_and(|metadata| metadata.len() > 0));
    Ok(Instrumented { go_files, cgo_files, description })
}

fn run_tool(
    graph: &Graph,
    package: &Package,
    mode: &str,
    work: &Path,
    inputs: &[FileId],
    outputs: &[PathBuf],
) -> Result<(), String> {
    let settings = serde_json::json!({
        "OutConfig": work.join("outcome.json"),
        "EmitMetaFile": work.join("meta"),
        "PkgPath": package.import_path.as_str(),
        "PkgName": package.name.as_str(),
        "ModulePath": package.module.as_ref().map_or("", |module| &module.path),
        "Local": package.import_path.as_str() == "command-line-arguments",
        "Granularity": "perblock",
    });
    let list: String = outputs.iter().map(|path| format!("{}\n", path.display())).collect();
    let mut cover = graph.toolchain.tool("cover");
    cover.current_dir(work).args([
        "-pkgcfg=settings.json",
        "-outfilelist=outputs.txt",
        "-var=goCover_",
        "-mode",
        mode,
    ]);
    let output = std::fs::write(work.join("settings.json"), settings.to_string())
        .and_then(|()| std::fs::write(work.join("outputs.txt"), list))
        .and_then(|()| cover.args(inputs.iter().map(|file| file.source().path.as_str())).output());
    match output.map_err(|error| format!("go tool cover: {error}"))? {
        output if output.status.success() => Ok(()),
        output => Err(String::from_utf8_lossy(&output.stderr).trim_end().into()),
    }
}

/// Gives the variable that identifies the package its value. Every instrumented function reads it, so
/// the rules of initialization put the registration before any of them runs.
fn register(variables: &str, outcome: &Outcome, package: &Package, mode: &str) -> String {
    let Outcome { meta_var, meta_len, meta_hash, pkg_id_var } = outcome;
    let hash: String =
        meta_hash.as_bytes().chunks(2).map(|digits| format!("0x{}, ", digits.escape_ascii())).collect();
    let mode = COVER_MODES.iter().position(|&known| known == mode).map_or(0, |index| index + 1);
    let path = quote(package.import_path.as_bytes());
    let mut text = format!("import _cover_unsafe_ \"unsafe\"\nimport _cover_registry_ \"{REGISTRY}\"\n");
    if package.is_main() {
        text +=
            "import _cover_file_ \"internal/coverage/cfile\"\nfunc init() { _cover_file_.InitHook(false) }\n";
    }
    text += &format!(
        "var {pkg_id_var} = _cover_registry_.AddMeta(_cover_unsafe_.Pointer(&{meta_var}), {meta_len}, [16]byte{{{hash}}}, {path}, -1, {mode}, 1)"
    );
    variables.replacen(&format!("var {pkg_id_var} uint32"), &text, 1)
}

impl Instrumented {
    /// Puts the rewritten files in the package at `index`, with the imports that they add.
    pub fn apply(&self, graph: &mut Graph, index: usize) {
        let added = [REGISTRY].iter().chain(if graph.packages[index].name.as_str() == "main" {
            &COVER_IMPORTS
        } else {
            &COVER_IMPORTS[..1]
        });
        let found = |path: &&str| {
            Some(Import {
                path: Name::new(path),
                package: graph.find(path).filter(|found| found.index() < index)?,
            })
        };
        let added: Vec<_> = added.filter_map(found).collect();
        let package = &mut graph.packages[index];
        package.go_files.retain(is_test);
        package.go_files.splice(0..0, self.go_files.iter().copied());
        package.cgo_files.clone_from(&self.cgo_files);
        package.imports.extend(added);
        package.imports.sort_by_key(|import| import.path.as_bytes());
        package.imports.dedup_by_key(|import| import.path);
    }
}
