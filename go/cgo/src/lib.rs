//! Builds the C half of packages and programs, with Go's `cgo` and the system's compiler and linker.
//!
//! A package's work is a [`Job`], which runs in the background. Its Go files come first, so that type
//! checking overlaps with the C compiler. Each result is cached under a key of the package's files,
//! the flags and the compiler. As with `go`, system headers and libraries are not part of it.

mod allowed;
mod directives;
mod host;
mod job;
mod package;
mod preamble;
mod tools;

use gust_base::FileId;
use gust_load::Package;

pub use host::{HostOptions, link_host};
pub use job::Job;
pub use tools::Tools;

/// The result of a step. An error is text for the user, and may have several lines.
pub type Outcome<T> = Result<T, String>;

/// Whether one of a package's assembly files is for the C compiler. Only `runtime/cgo` can have both kinds.
pub fn is_c_assembly(package: &Package, file: FileId) -> bool {
    !package.cgo_files.is_empty() && (!is_std(package, "runtime/cgo") || file_name(file).starts_with("gcc_"))
}

fn is_std(package: &Package, path: &str) -> bool {
    package.std && package.import_path.as_str() == path
}

fn file_name(file: FileId) -> &'static str {
    let path = file.source().path.as_str();
    path.rsplit('/').next().unwrap_or(path)
}
