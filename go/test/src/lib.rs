//! What `gust test` needs besides the compiler: a main package for each test executable, a way to run
//! it and report as `go test` does, and a record of what a passing run depended on.

mod cover;
mod duration;
mod events;
mod main_file;
mod record;
mod run;

pub use cover::{COVER_IMPORTS, COVER_MODES, Instrumented, instrument};
pub use duration::{format_duration, parse_duration};
pub use events::{Events, build_failure_events};
pub use main_file::{Coverage, main_source};
pub use record::Record;
pub use run::{Ending, Reporting, Run, describe_exit, spawn};
