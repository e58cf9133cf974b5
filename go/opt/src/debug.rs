//! Aids for finding a wrong optimization, set by the environment variable `GUSTDEBUG`.
//!
//! `docs/optimizer.md` lists the settings.

use std::sync::{LazyLock, OnceLock};

use gust_object::Sym;
use gust_ssa::{Func, Level};

#[derive(Default)]
struct Settings {
    verify: bool,
    dump: Option<String>,
    off: Vec<String>,
    hash: Option<String>,
}

static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let mut settings = Settings::default();
    for setting in std::env::var("GUSTDEBUG").unwrap_or_default().split_whitespace() {
        match setting.split_once('=').unwrap_or((setting, "")) {
            ("verify", _) => settings.verify = true,
            ("dump", name) => settings.dump = Some(name.into()),
            ("off", passes) => settings.off.extend(passes.split(',').map(String::from)),
            ("hash", bits) => settings.hash = Some(bits.into()),
            _ => eprintln!("gust: GUSTDEBUG: unknown setting {setting}"),
        }
    }
    settings
});

static ITEM_NAME: OnceLock<fn(Sym) -> String> = OnceLock::new();

/// Says how dumps spell the symbols of the Go program.
pub fn name_items_with(item_name: fn(Sym) -> String) {
    ITEM_NAME.get_or_init(|| item_name);
}

/// Whether the optional `pass` is to run on `func`.
#[inline]
pub fn is_enabled(func: &Func, pass: &str) -> bool {
    !SETTINGS.off.iter().any(|off| off == pass || off == "all") || !is_selected(func, pass)
}

#[cold]
fn is_selected(func: &Func, pass: &str) -> bool {
    let Some(wanted) = &SETTINGS.hash else { return true };
    let hash = func.name.as_bytes().iter().fold(0u64, |hash, &byte| {
        (hash.rotate_left(5) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    });
    let is_selected = format!("{hash:064b}").starts_with(wanted);
    if is_selected && wanted.len() >= 8 {
        eprintln!("gust: {pass} is off for {}", func.name);
    }
    is_selected
}

/// Prints and verifies `func` as it is after `stage`, if the settings ask for that.
///
/// # Panics
///
/// If the function is verified and found wrong.
#[inline]
pub fn trace(func: &Func, stage: &str, level: Level) {
    if SETTINGS.dump.as_deref().is_some_and(|name| name == func.name.as_str()) {
        eprintln!("; after {stage}\n{}", text(func));
    }
    if SETTINGS.verify {
        verify(func, stage, level);
    }
}

pub(crate) fn verify(func: &Func, stage: &str, level: Level) {
    if let Err(problem) = gust_ssa::verify(func, level) {
        panic!("{} is malformed after {stage}: {problem}", func.name);
    }
}

fn text(func: &Func) -> String {
    func.annotated(&|sym| ITEM_NAME.get().map_or_else(|| format!("{sym:?}"), |name| name(sym))).to_string()
}
