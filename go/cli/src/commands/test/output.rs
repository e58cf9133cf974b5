//! Keeps the reports of packages in order while their tests run at once.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use gust_test::Events;

use crate::report::to_stdout;

/// Prints each package's report once those of all packages before it are printed.
#[derive(Default)]
pub struct InOrder(Mutex<(usize, BTreeMap<usize, Vec<u8>>)>);

impl InOrder {
    pub fn print(&self, position: usize, report: Vec<u8>) {
        let (next, waiting) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(position, report);
        while let Some(report) = waiting.remove(next) {
            to_stdout(report);
            *next += 1;
        }
    }
}

/// Where the report of one package goes.
pub enum Sink {
    Held(Vec<u8>),
    Immediate,
    Json(Box<Events>),
}

impl Sink {
    /// Prints the event that starts a package.
    pub fn json(package: &str) -> Self {
        let mut sink = Self::Json(Events::new(package).into());
        sink.write("");
        sink
    }

    pub fn write(&mut self, text: impl AsRef<[u8]>) {
        match self {
            Self::Held(held) => held.extend(text.as_ref()),
            Self::Immediate => to_stdout(text),
            Self::Json(events) => to_stdout(events.convert(text.as_ref())),
        }
    }

    /// Ends the report with the action of its last event, and returns what is still to be printed.
    pub fn finish(self, action: &str, failed_build: &str) -> Vec<u8> {
        match self {
            Self::Held(held) => return held,
            Self::Immediate => {}
            Self::Json(events) => to_stdout(events.finish(action, failed_build)),
        }
        Vec::new()
    }
}
