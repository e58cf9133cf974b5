//! Instrumentation that depends on the function that code ends up in, and so follows inlining.

pub(crate) mod fuzz;
pub(crate) mod race;

use gust_ssa::{Func, FuncFlags};

/// Completes a function whose calls have been inlined, for a program built with or without `-race`.
pub fn instrument(func: &mut Func, has_race_detector: bool) {
    if func.flags.contains(FuncFlags::COUNTS_BRANCHES) {
        fuzz::count_branches(func);
    }
    if has_race_detector {
        race::finish(func);
    }
}
