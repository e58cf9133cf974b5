//! The time spent in each phase.

use std::cell::Cell;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

macro_rules! phases {
    ($($variant:ident = $name:literal,)*) => {
        /// A kind of work.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Phase { $($variant,)* }

        const NAMES: &[&str] = &[$($name),*];
    };
}

phases! {
    ReadCache = "hash, read cache",
    Parse = "parse",
    Check = "check",
    Assemble = "assemble",
    Lower = "lower",
    Inline = "inline",
    Escape = "escape",
    Expand = "expand",
    Optimize = "optimize",
    Generate = "generate code",
    Data = "generate data",
    Reach = "reach",
    Link = "link",
    WriteCache = "write cache",
}

thread_local! {
    /// The time that this thread has already charged to some phase.
    static CHARGED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// For each phase, the time that threads spent in it and in no phase within it, waits included.
#[derive(Default)]
pub struct Timings {
    nanoseconds: [AtomicU64; NAMES.len()],
}

impl Timings {
    #[inline]
    pub(crate) fn measure<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let (start, charged) = (Instant::now(), CHARGED.get());
        let result = work();
        let elapsed = start.elapsed();
        let nested = CHARGED.replace(charged + elapsed) - charged;
        self.nanoseconds[phase as usize]
            .fetch_add(elapsed.saturating_sub(nested).as_nanos() as u64, Ordering::Relaxed);
        result
    }

    /// Each phase's name and time.
    pub fn phases(&self) -> impl Iterator<Item = (&'static str, Duration)> {
        let times = self.nanoseconds.iter().map(|time| Duration::from_nanos(time.load(Ordering::Relaxed)));
        NAMES.iter().copied().zip(times)
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.phases().try_for_each(|(name, time)| {
            writeln!(formatter, "{name:<18}{:>9.1} ms", time.as_secs_f64() * 1e3)
        })
    }
}
