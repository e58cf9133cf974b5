//! The loader's only way to the file system. It applies the overlay, and reads nothing twice.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use gust_base::{Digest, FileId, HashMap, Name};
use gust_cache::Key;

use crate::{Error, Overlay};

/// Offsets in a file are 32 bits, and Go's linker takes no embedded file above 2 GB.
const MAX_FILE_SIZE: u64 = 2_000_000_000;

/// The kind of a directory entry, without following links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    File,
    Directory,
    Link,
    Other,
}

/// A directory's entries, in order of name.
pub(crate) type Listing = Arc<[(String, Kind)]>;

pub(crate) struct Files<'a> {
    overlay: &'a Overlay,
    listings: Mutex<HashMap<PathBuf, Listing>>,
    sources: Mutex<HashMap<Name, FileId>>,
}

/// Locks a table that is consistent even if a thread panicked while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Files<'a> {
    pub fn new(overlay: &'a Overlay) -> Self {
        Self { overlay, listings: Mutex::default(), sources: Mutex::default() }
    }

    /// Forgets the listings, after `go` may have downloaded modules.
    pub fn refresh(&self) {
        lock(&self.listings).clear();
    }

    fn actual<'p>(&'p self, path: &'p Path) -> io::Result<&'p Path> {
        match self.overlay.replacements.get(path) {
            Some(replacement) => replacement.as_deref().ok_or_else(|| io::ErrorKind::NotFound.into()),
            None => Ok(path),
        }
    }

    /// Follows links.
    pub fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        fs::metadata(self.actual(path)?)
    }

    pub fn is_file(&self, path: &Path) -> bool {
        self.metadata(path).is_ok_and(|metadata| metadata.is_file())
    }

    pub fn is_dir(&self, path: &Path) -> bool {
        self.list(path).is_ok()
    }

    pub fn has_go_files(&self, dir: &Path) -> bool {
        let is_go_file = |(name, kind): &(String, Kind)| name.ends_with(".go") && *kind != Kind::Directory;
        self.list(dir).is_ok_and(|listing| listing.iter().any(is_go_file))
    }

    pub fn has_go_mod(&self, dir: &Path) -> bool {
        self.list(dir).is_ok_and(|listing| listing.binary_search_by_key(&"go.mod", |(name, _)| name).is_ok())
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        read(self.actual(path)?)
    }

    pub fn read_text(&self, path: &Path) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.read(path)?).into_owned())
    }

    /// Reads and registers a file, once.
    pub fn source(&self, path: &Path) -> Result<FileId, Error> {
        let name = Name::new(&path.to_string_lossy());
        if let Some(&known) = lock(&self.sources).get(&name) {
            return Ok(known);
        }
        let text = self.read(path).map_err(|error| Error::io("open", path, &error))?;
        Ok(*lock(&self.sources).entry(name).or_insert_with(|| FileId::add(name, text)))
    }

    /// Registers a file that the overlay leaves alone, to be read if it is ever needed.
    pub fn unread_source(&self, path: &Path, digest: Digest) -> FileId {
        let (name, path) = (Name::new(&path.to_string_lossy()), path.to_owned());
        let read_late = move || match read(&path) {
            Ok(text) if Key::of(&text).0 == digest => text,
            // Keys have been derived from the earlier text, and no caller could go on without it.
            _ => {
                eprintln!("gust: {name} changed during the build; run the command again");
                std::process::exit(1)
            }
        };
        *lock(&self.sources).entry(name).or_insert_with(|| FileId::add_unread(name, digest, read_late))
    }

    pub fn has_overlay_in(&self, dir: &Path) -> bool {
        self.overlay_entries(dir).iter().any(|(_, kind)| *kind != Some(Kind::Directory))
    }

    pub fn list(&self, dir: &Path) -> io::Result<Listing> {
        if let Some(known) = lock(&self.listings).get(dir) {
            return Ok(known.clone());
        }
        let on_disk = fs::read_dir(dir).and_then(|entries| entries.map(|entry| describe(&entry?)).collect());
        let mut changes = self.overlay_entries(dir);
        let mut entries: Vec<_> = if changes.is_empty() { on_disk? } else { on_disk.unwrap_or_default() };
        entries.retain(|(name, _)| !changes.iter().any(|(changed, _)| changed == name));
        entries.extend(changes.drain(..).filter_map(|(name, kind)| Some((name, kind?))));
        entries.sort_unstable();
        entries.dedup();
        let listing = Listing::from(entries);
        lock(&self.listings).insert(dir.into(), listing.clone());
        Ok(listing)
    }

    /// The entries that the overlay adds to `dir`, and without a kind those that it removes.
    fn overlay_entries(&self, dir: &Path) -> Vec<(String, Option<Kind>)> {
        let under = self
            .overlay
            .replacements
            .range(dir.to_path_buf()..)
            .map_while(|(path, replacement)| Some((path.strip_prefix(dir).ok()?, replacement.is_some())));
        let entry = |(path, exists): (&Path, bool)| {
            let name = path.iter().next()?.to_string_lossy().into_owned();
            match path.iter().nth(1) {
                Some(_) => exists.then_some((name, Some(Kind::Directory))),
                None => Some((name, exists.then_some(Kind::File))),
            }
        };
        under.filter_map(entry).collect()
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_SIZE {
        return Err(io::Error::other(format!("file too large (the limit is {MAX_FILE_SIZE} bytes)")));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn describe(entry: &fs::DirEntry) -> io::Result<(String, Kind)> {
    let kind = match entry.file_type()? {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Directory,
        kind if kind.is_symlink() => Kind::Link,
        _ => Kind::Other,
    };
    Ok((entry.file_name().to_string_lossy().into_owned(), kind))
}

/// Removes `.` and `..` from an absolute path, without looking at the file system.
pub(crate) fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(cleaned.pop()),
            other => cleaned.push(other),
        }
    }
    cleaned
}

/// `path`, relative to `dir` if that is shorter.
pub fn short_path(path: &Path, dir: &Path) -> String {
    let common = path.components().zip(dir.components()).take_while(|(a, b)| a == b).count();
    let ups = dir.components().skip(common).map(|_| Component::ParentDir);
    let relative: PathBuf = ups.chain(path.components().skip(common)).collect();
    match relative.as_os_str().len() {
        0 => ".".into(),
        len if path.is_absolute() && len < path.as_os_str().len() => relative.to_string_lossy().into_owned(),
        _ => path.to_string_lossy().into_owned(),
    }
}
