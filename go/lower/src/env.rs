//! What lowering needs to know about the build.

use gust_base::Name;
use gust_object::Abi;
use gust_types::{ObjId, PkgId};

/// How the code of one package is compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The package is one of the runtime's.
    pub is_runtime: bool,
    /// `-N`: variables stay in memory.
    pub no_optimize: bool,
    /// `-l`: nothing is inlined.
    pub no_inlining: bool,
    /// The program is built with `-race`.
    pub race: bool,
    /// `-d=checkptr`.
    pub checks_pointers: bool,
}

/// The build that a function is lowered for.
pub trait Env {
    /// The package with this import path. It is asked only for `runtime` and what that imports.
    fn package(&self, path: &str) -> PkgId;

    /// The convention by which the assembly of its own package defines a function without a body.
    fn assembly_abi(&self, function: ObjId) -> Option<Abi>;

    /// The options of a package.
    fn options(&self, package: PkgId) -> Options;

    /// The `N` of `GOAMD64=vN`.
    fn processor_level(&self) -> u8;

    /// The path that the executable records for a source file of `package`.
    fn recorded_path(&self, package: PkgId, path: Name) -> Name;
}
