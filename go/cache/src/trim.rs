//! Keeps the folder within its size limit.
//!
//! Listing the folder is slow, so builds only append what they wrote to a ledger. When that adds up to
//! a quarter of the limit, the entries used least recently go until three quarters are left.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

pub(crate) const PARTIAL_PREFIX: &str = "gust-partial-";
const LEDGER: &str = "gust-written";
const BLOCK: u64 = 4096;

/// The space that an entry takes.
pub(crate) fn disk_size(length: u64) -> u64 {
    length.next_multiple_of(BLOCK).max(BLOCK)
}

pub(crate) fn after_writing(dir: &Path, written: u64, limit: u64) -> io::Result<()> {
    let ledger = dir.join(LEDGER);
    OpenOptions::new().create(true).append(true).open(&ledger)?.write_all(&written.to_le_bytes())?;
    let amounts = fs::read(&ledger)?;
    let total = amounts
        .as_chunks()
        .0
        .iter()
        .fold(0, |total, &amount| u64::from_le_bytes(amount).saturating_add(total));
    if total > limit / 4 { to_size(dir, limit / 4 * 3) } else { Ok(()) }
}

/// Removes the entries used least recently until the rest take at most `size`, and the ledger.
pub(crate) fn to_size(dir: &Path, size: u64) -> io::Result<()> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        // Another build may have removed it meanwhile.
        if let (true, Ok(metadata)) = (is_ours(&entry.file_name().to_string_lossy()), entry.metadata()) {
            entries.push((metadata.modified()?, disk_size(metadata.len()), entry.path()));
        }
    }
    entries.sort_unstable();
    let mut total: u64 = entries.iter().map(|&(_, size, _)| size).sum();
    for (_, entry_size, path) in entries {
        if total <= size {
            break;
        }
        remove(&path)?;
        total -= entry_size;
    }
    remove(&dir.join(LEDGER))
}

fn is_ours(name: &str) -> bool {
    name.starts_with(PARTIAL_PREFIX)
        || (name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
