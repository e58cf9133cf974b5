//! The cache folder.
//!
//! Each entry is a file named by its key. It ends in a hash of its contents, keyed by that key, and
//! appears by rename. So builds can share the folder without locks, and one that is killed, or a disk
//! that fills up or decays, leaves nothing that passes for an entry.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use crate::helper::Helper;
use crate::{Key, trim};

const DEFAULT_LIMIT: u64 = 4 << 30;
/// From this size on, mapping an entry is cheaper than copying it.
const MAPPED_SIZE: u64 = 16 << 10;
/// An entry's time of last use is updated no more often than this.
const USE_GRANULARITY: Duration = Duration::from_secs(3600);

/// A cache folder. Clones share their state.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
    limit: u64,
    written: Arc<AtomicU64>,
    helper: Option<Arc<Helper>>,
}

impl Store {
    /// The cache in `dir`, which trims itself to `limit` bytes. The folder is made when first written.
    pub fn open(dir: PathBuf, limit: u64) -> Self {
        Self { dir, limit, written: Arc::default(), helper: None }
    }

    /// The cache that the environment names: `GUSTCACHE`, or `gust` in the user's cache folder, with
    /// the size `GUSTCACHELIMIT` in mebibytes. `None` if `GUSTCACHE` is `off` or there is no home.
    pub fn open_default() -> Result<Option<Self>, String> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let limit = match variable("GUSTCACHELIMIT") {
            Some(text) => match text.to_string_lossy().parse::<u32>() {
                Ok(mebibytes) => u64::from(mebibytes) << 20,
                Err(_) => {
                    return Err(format!("GUSTCACHELIMIT is not a number of mebibytes: {}", text.display()));
                }
            },
            None => DEFAULT_LIMIT,
        };
        let dir = match variable("GUSTCACHE").map(PathBuf::from) {
            Some(dir) if dir == Path::new("off") => None,
            Some(dir) if dir.is_relative() => {
                return Err(format!("GUSTCACHE is not an absolute path: {}", dir.display()));
            }
            Some(dir) => Some(dir),
            None => variable("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .filter(|dir| dir.is_absolute())
                .or_else(|| Some(std::env::home_dir()?.join(".cache")))
                .map(|dir| dir.join("gust")),
        };
        Ok(dir.map(|dir| Self::open(dir, limit)))
    }

    /// Shares the entries through the `GOCACHEPROG` program that `command` starts, unless that is empty.
    /// The program is asked for what the folder lacks, and given all that is written.
    pub fn with_helper(self, command: &[String]) -> Result<Self, String> {
        let Some((program, args)) = command.split_first() else { return Ok(self) };
        Ok(Self { helper: Some(Arc::new(Helper::start(program, args)?)), ..self })
    }

    /// Waits for the `GOCACHEPROG` program, if there is one, to finish. The folder stays usable.
    pub fn close(&self) {
        self.helper.iter().for_each(|helper| helper.close());
    }

    /// The same cache without its `GOCACHEPROG` program, for what holds on this machine alone.
    pub fn local(&self) -> Self {
        Self { helper: None, ..self.clone() }
    }

    /// The folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The contents of an entry, if it is there and whole. They stay in memory for the life of the process.
    pub fn get(&self, key: Key) -> Option<&'static [u8]> {
        self.get_local(key).or_else(|| {
            let contents = verified(key, fs::read(self.helper.as_ref()?.get(key)?).ok()?.leak())?;
            self.put_local(key, contents, checksum(key, contents));
            Some(contents)
        })
    }

    fn get_local(&self, key: Key) -> Option<&'static [u8]> {
        let mut file = File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > USE_GRANULARITY) {
            // Failing to record the use only makes the entry leave sooner.
            _ = file.set_modified(SystemTime::now());
        }
        if metadata.len() >= MAPPED_SIZE {
            // SAFETY: an entry is never written once it has its name. It is only replaced or removed,
            // and neither changes what is mapped.
            let mapping = unsafe { memmap2::MmapOptions::new().populate().map(&file) }.ok()?;
            return verified(key, Box::leak(Box::new(mapping)));
        }
        let mut bytes = vec![0; metadata.len() as usize];
        file.read_exact(&mut bytes).ok()?;
        verified(key, bytes.leak())
    }

    /// Writes or replaces an entry, if the folder allows it.
    pub fn put(&self, key: Key, contents: &[u8]) {
        let checksum = checksum(key, contents);
        self.put_local(key, contents, checksum);
        if let Some(helper) = &self.helper {
            helper.put(key, &[contents, &checksum].concat());
        }
    }

    fn put_local(&self, key: Key, contents: &[u8], checksum: Checksum) {
        if self.write(key, contents, checksum).is_ok() {
            self.written.fetch_add(trim::disk_size(contents.len() as u64), Ordering::Relaxed);
        }
    }

    fn write(&self, key: Key, contents: &[u8], checksum: Checksum) -> io::Result<()> {
        let create = || tempfile::Builder::new().prefix(trim::PARTIAL_PREFIX).tempfile_in(&self.dir);
        let mut file = create().or_else(|_| fs::create_dir_all(&self.dir).and_then(|()| create()))?;
        file.write_all(contents)?;
        file.write_all(&checksum)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Brings the folder under its limit, if enough has been written since that was last done.
    pub fn trim(&self) {
        let written = self.written.swap(0, Ordering::Relaxed);
        if written > 0 {
            // The next build that can write will try again.
            _ = trim::after_writing(&self.dir, written, self.limit);
        }
    }

    /// Removes every entry, and nothing else that the folder holds.
    pub fn clean(&self) -> io::Result<()> {
        match trim::to_size(&self.dir, 0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn path(&self, key: Key) -> PathBuf {
        self.dir.join(key.hex().as_ref())
    }
}

type Checksum = [u8; blake3::OUT_LEN];

fn checksum(key: Key, contents: &[u8]) -> Checksum {
    blake3::keyed_hash(&key.0, contents).into()
}

/// The contents of `entry`, if it ends in their checksum.
fn verified(key: Key, entry: &[u8]) -> Option<&[u8]> {
    let (contents, expected) = entry.split_last_chunk()?;
    (checksum(key, contents) == *expected).then_some(contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path().join("cache"), 1 << 20);
        let (key, other) = (Key::of(b"one"), Key::of(b"other"));
        store.put(key, b"contents");
        assert_eq!(store.get(key).unwrap(), b"contents");
        let whole = fs::read(store.path(key)).unwrap();
        fs::write(store.path(other), &whole).unwrap();
        assert_eq!(store.get(other), None);
        for index in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[index] ^= 1;
            for damaged in [&flipped[..], &whole[..index]] {
                fs::write(store.path(key), damaged).unwrap();
                assert_eq!(store.get(key), None);
            }
        }
    }

    #[test]
    fn the_oldest_entries_leave_and_other_files_stay() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::open(dir.path().into(), 1 << 20);
        fs::write(dir.path().join("notes.txt"), "mine").unwrap();
        for number in 0..40u8 {
            let key = Key::of(&[number]);
            store.put(key, &[number; 100_000]);
            let used = SystemTime::now() - Duration::from_secs(100 - u64::from(number));
            File::open(store.path(key)).unwrap().set_modified(used).unwrap();
            store.trim();
        }
        let kept: Vec<_> = (0..40u8).filter(|&number| store.get(Key::of(&[number])).is_some()).collect();
        assert!((5..=10).contains(&kept.len()) && usize::from(kept[0]) == 40 - kept.len(), "{kept:?}");
        store.clean().unwrap();
        assert_eq!(store.get(Key::of(&[39])), None);
        assert_eq!(fs::read_to_string(dir.path().join("notes.txt")).unwrap(), "mine");
    }
}
