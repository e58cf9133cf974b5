//! The `gust` command.

mod build_flags;
mod commands;
mod coverage;
mod driver;
mod flags;
mod process;
mod progress;
mod report;
mod tool_flags;
mod toolchain;
mod trace;

use std::fmt;
use std::io::Write;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Why a command ends without success.
#[derive(Debug)]
struct Failure {
    status: i32,
    /// What is still to be printed on standard error; it may be empty.
    message: String,
}

type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    fn new(message: impl fmt::Display) -> Self {
        Self { status: 1, message: message.to_string() }
    }

    /// A mistake on the command line.
    fn usage(message: impl fmt::Display) -> Self {
        Self { status: 2, message: message.to_string() }
    }

    /// A failure whose causes have been printed.
    fn reported() -> Self {
        Self::new("")
    }

    fn io(action: &str, path: &std::path::Path, error: &std::io::Error) -> Self {
        Self::new(format!("gust: {action} {}: {}", path.display(), gust_load::describe_io_error(error)))
    }
}

impl From<gust_load::Error> for Failure {
    fn from(error: gust_load::Error) -> Self {
        Self::new(error)
    }
}

/// Asks the allocator for ordinary pages. A build is too short to repay huge ones, and a virtual machine
/// has often handed exactly those back to its host: on one, they tripled the kernel's time in a rebuild.
/// The allocator's own switch for this would also apply to every program that Gust starts.
extern "C" fn prefer_small_pages() {
    // SAFETY: the option is one that the library declares, and no other thread exists yet.
    unsafe { libmimalloc_sys::mi_option_disable(libmimalloc_sys::mi_option_allow_thp) };
}

/// Rust allocates before `main`, and the first allocation decides.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = prefer_small_pages;

fn main() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let status = commands::dispatch(&arguments).map_or_else(
        |failure| {
            if !failure.message.is_empty() {
                report::to_stderr(&format!("{}\n", failure.message));
            }
            failure.status
        },
        |()| 0,
    );
    drop(std::io::stdout().flush());
    // SAFETY: all output has been written. Exit handlers would only hand memory back piece by piece.
    unsafe { libc::_exit(status) }
}
