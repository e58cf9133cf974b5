//! The time spent in each phase.

use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use gust_base::Table;

/// Shorter spans would only make a timeline too large to open.
const SHORTEST_SPAN: Duration = Duration::from_micros(20);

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
    counts: [AtomicU64; NAMES.len()],
    /// Present once a timeline has been asked for.
    spans: OnceLock<Table<Span>>,
}

/// A stretch of time that one thread spent in one phase.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub name: &'static str,
    /// From 1; 0 is any thread outside the pool.
    pub thread: usize,
    pub start: Instant,
    pub duration: Duration,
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
        self.counts[phase as usize].fetch_add(1, Ordering::Relaxed);
        if let Some(spans) = self.spans.get().filter(|_| elapsed >= SHORTEST_SPAN) {
            let thread = rayon::current_thread_index().map_or(0, |index| index + 1);
            spans.push(Span { name: NAMES[phase as usize], thread, start, duration: elapsed });
        }
        result
    }

    /// How many times a phase has run so far.
    pub fn count(&self, phase: Phase) -> usize {
        self.counts[phase as usize].load(Ordering::Relaxed) as usize
    }

    /// Keeps a timeline from now on.
    pub fn record_spans(&self) {
        self.spans.get_or_init(Table::new);
    }

    /// The timeline.
    pub fn spans(&self) -> impl Iterator<Item = Span> {
        self.spans.get().into_iter().flatten().map(|(_, span)| *span)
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
