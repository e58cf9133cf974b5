//! Places blobs, builds the runtime's tables and writes the ELF file.
//!
//! The linker needs no types. Its output depends on the blobs' names and contents alone, never on
//! the order in which they were found. The tables that it makes are blobs too, so one writer applies
//! all relocations.

mod bytes;
mod dwarf;
mod elf;
mod fips;
mod host;
mod image;
mod module;
mod nosplit;
mod order;
mod output;
mod pclntab;
mod relocate;
mod symtab;
mod write;

use std::path::Path;

use gust_base::{Diagnostic, Name, Table};
use gust_object::{Abi, Sym};
use gust_reach::Reached;

use crate::host::Host;
pub use crate::host::{Bridge, HOST_ADDRESS, HostFile};
use crate::image::Image;

pub use module::{FUZZ_COUNTER_COUNT, FUZZ_COUNTERS};

/// What to link, besides the blobs.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The init tasks of `runtime` and its imports, in the order in which they run.
    pub runtime_init_tasks: Vec<Sym>,
    /// The init tasks of the whole program, in the order in which they run.
    pub init_tasks: Vec<Sym>,
    /// The value of `runtime.buildVersion`, for `go version`.
    pub go_version: String,
    /// The value of `runtime.modinfo`, markers included, for `go version -m`.
    pub module_info: Vec<u8>,
    /// `-buildid`. By default it is a hash of the contents; an empty one is left out.
    pub build_id: Option<String>,
    /// `-B`. By default it is derived from the build ID; an empty one is left out.
    pub gnu_build_id: Option<Vec<u8>>,
    /// `-s`.
    pub omit_symbols: bool,
    /// `-w`.
    pub omit_dwarf: bool,
    /// The program has the race detector, whose runtime reserves twice the stack for `nosplit` chains.
    pub race: bool,
    /// Some code counts its branches in [`FUZZ_COUNTERS`].
    pub fuzz_counters: bool,
    /// `-buildmode=pie`.
    pub position_independent: bool,
    /// The main package was compiled with `-N -l`, as debuggers like to be told.
    pub unoptimized: bool,
    /// The C half of the program, if it has one.
    pub host: Option<HostFile>,
}

const ENTRY: &str = "_rt0_amd64_linux";
const UNREACHABLE_METHOD: &str = "runtime.unreachableMethod";

impl Options {
    /// Whether the executable gets debugging information.
    pub fn has_dwarf(&self) -> bool {
        !self.omit_dwarf
    }

    /// The symbols from which to search for what the program needs.
    pub fn roots(&self) -> Vec<Sym> {
        let tasks = self.runtime_init_tasks.iter().chain(&self.init_tasks).copied();
        [entry(), unreachable_method()].into_iter().chain(tasks).collect()
    }
}

/// Whether the linker defines this data symbol, a section's bound, so that it needs no blob.
///
/// The linker also fills the Go variables `runtime.firstmoduledata`, `runtime.lastmoduledatap`,
/// `runtime.runtime_inittasks`, `runtime.disableMemoryProfiling` and `go:fipsinfo`. Those come as
/// ordinary zero blobs, which it knows by name.
pub fn defines(name: Name) -> bool {
    image::is_bound(name.as_str()) || name.as_str() == FUZZ_COUNTERS
}

/// Writes the executable `output`, whole or not at all. `program` must have no undefined symbols.
pub fn link(program: &Reached, options: &Options, output: &Path) -> Result<(), Vec<Diagnostic>> {
    let made = Table::new();
    let failure = |error| vec![Diagnostic::general(format!("linking {}: {error}", output.display()))];
    let host = options.host.as_ref().map(Host::parse).transpose().map_err(failure)?;
    let image = Image::lay_out(program, options, host.as_ref(), &made)?;
    let (written, checked) = rayon::join(
        || write::executable(&image, host.as_ref(), options, output),
        || nosplit::check(&image, options),
    );
    checked?;
    written.and_then(|temporary| write::publish(temporary, output)).map_err(failure)
}

fn entry() -> Sym {
    Sym::named(Name::new(ENTRY), Abi::Stack)
}

fn unreachable_method() -> Sym {
    Sym::named(Name::new(UNREACHABLE_METHOD), Abi::Internal)
}
