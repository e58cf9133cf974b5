//! Measures Gust against Go, in one run and with the same flags, and prints Markdown tables.

mod builds;
mod code;
mod contender;
pub mod scale;
mod shapes;

use std::path::PathBuf;

use anyhow::Result;

use self::contender::Contender;
use crate::toolchain;

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// The rows whose names start with one of these, such as `cold`, `cold/hello`, `edit`, `warm`,
    /// `code/regexp` or `large`. The default is all but `large`.
    rows: Vec<String>,
    /// The executable to measure, in place of a fresh release build.
    #[arg(long)]
    gust: Option<PathBuf>,
    /// Leaves Go out, for comparing two builds of Gust.
    #[arg(long)]
    only_gust: bool,
    /// Writes DWARF, as both do by default.
    #[arg(long)]
    dwarf: bool,
    /// Takes the best of this many runs.
    #[arg(long, default_value_t = 1)]
    runs: usize,
}

impl Options {
    fn wants(&self, row: &str) -> bool {
        if self.rows.is_empty() {
            !row.starts_with("large")
        } else {
            self.rows.iter().any(|start| row.starts_with(start))
        }
    }
}

/// Measures the chosen rows.
pub fn run(options: &Options) -> Result<()> {
    let mut contenders = vec![Contender::new(toolchain::gust(options.gust.as_deref())?, options.dwarf)?];
    if !options.only_gust {
        contenders.push(Contender::new("go".into(), options.dwarf)?);
    }
    builds::run(options, &contenders)?;
    code::run(options, &contenders)
}

/// Gust's figure, and then Go's if there is one.
fn side_by_side(figures: &[f64], decimals: usize) -> String {
    figures.iter().map(|figure| format!("{figure:.decimals$}")).collect::<Vec<_>>().join(" / ")
}
