//! What tells that Gust itself, or a file, is as it was.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use object::LittleEndian;
use object::read::elf::{FileHeader, ProgramHeader};

use crate::{Key, KeyHasher};

/// Longer than the coarsest clock of a file system takes to tick.
const SETTLING_TIME: Duration = Duration::from_secs(3);

/// Differs between any two builds of Gust.
pub fn own_identity() -> Key {
    static IDENTITY: LazyLock<Key> = LazyLock::new(|| {
        // Without an identity to go by, a process can trust nothing but itself.
        let unique = || KeyHasher::new("process").add_debug((SystemTime::now(), std::process::id())).finish();
        own_build_id().unwrap_or_else(unique)
    });
    *IDENTITY
}

/// The linker's hash of the running executable.
fn own_build_id() -> Option<Key> {
    let executable = object::ReadCache::new(File::open("/proc/self/exe").ok()?);
    let header = object::elf::FileHeader64::<LittleEndian>::parse(&executable).ok()?;
    let segments = header.program_headers(LittleEndian, &executable).ok()?;
    let mut notes = segments
        .iter()
        .filter_map(|segment| segment.notes(LittleEndian, &executable).ok()?)
        .flatten()
        .flatten();
    let note = notes
        .find(|note| note.name() == b"GNU" && note.n_type(LittleEndian) == object::elf::NT_GNU_BUILD_ID)?;
    Some(Key::of(note.desc()))
}

/// What changes whenever a file is written or replaced. No program can set the time of the last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([[u8; 8]; 7]);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()].map(i64::to_le_bytes);
        let [device, inode, size] = [file.dev(), file.ino(), file.size()].map(u64::to_le_bytes);
        Self([device, inode, size, times[0], times[1], times[2], times[3]])
    }

    /// The stamp of a file that was last changed so long before `now` that the next change must give another.
    pub fn if_settled(file: &Metadata, now: SystemTime) -> Option<Self> {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(file.ctime().try_into().ok()?);
        (changed + SETTLING_TIME < now).then(|| Self::of(file))
    }
}

impl AsRef<[u8]> for Stamp {
    fn as_ref(&self) -> &[u8] {
        self.0.as_flattened()
    }
}
