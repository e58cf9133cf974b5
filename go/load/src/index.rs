//! Remembers what the files of a directory say, so that a rebuild need not read them.
//!
//! An entry is found by the stamps of all the files that could belong in the build. It gives the digest of
//! each that does. Such a file is read only if something in it has to be compiled, and must then still
//! have that digest.

use std::path::Path;
use std::time::SystemTime;

use gust_base::{FileId, HashMap, Name, Pos};
use gust_cache::wire::{Input, Output};
use gust_cache::{Key, KeyHasher, Stamp, Store, wire};

use crate::Context;
use crate::select::{GoFiles, Sources, base_name};

/// The entry for one directory as it is now.
pub(crate) struct Index<'a> {
    context: &'a Context<'a>,
    dir: &'a Path,
    store: Store,
    key: Key,
}

impl<'a> Index<'a> {
    /// `None` if the files have to be read. Call it before reading any of them.
    pub fn of<'n>(
        context: &'a Context<'a>,
        dir: &'a Path,
        names: impl Iterator<Item = &'n str>,
    ) -> Option<Self> {
        let config = context.config;
        // Tests can run for minutes before the last is compiled, and people edit meanwhile.
        if context.files.has_overlay_in(dir) || config.tests && context.is_editable(dir) {
            return None;
        }
        let store = config.store.as_ref()?.local();
        let mut hasher = KeyHasher::new("directory");
        hasher.add(gust_cache::own_identity()).add(dir.as_os_str().as_encoded_bytes());
        hasher.add_debug((&config.tags, config.cgo, config.race, config.amd64_level, &config.experiments));
        let now = SystemTime::now();
        for name in names {
            hasher.add(name).add(Stamp::if_settled(&context.files.metadata(&dir.join(name)).ok()?, now)?);
        }
        Some(Self { context, dir, store, key: hasher.finish() })
    }

    pub fn get(&self) -> Option<Sources> {
        let mut bytes = self.store.get(self.key)?;
        let files: Vec<(Vec<u8>, Key)> = Input::get(&mut bytes)?;
        let register = |(name, digest): (Vec<u8>, Key)| {
            Some(self.context.files.unread_source(&self.dir.join(String::from_utf8(name).ok()?), digest.0))
        };
        Reader { files: files.into_iter().map(register).collect::<Option<_>>()?, bytes }.get()
    }

    pub fn put(&self, sources: &Sources) {
        let mut writer = Writer::default();
        writer.put(sources);
        // Positions in these would be wrong until the file had been parsed.
        if writer.files.iter().any(|file| file.source().has_line_directives()) {
            return;
        }
        let describe = |&file: &FileId| (base_name(file).as_bytes(), Key(file.source().text.digest()));
        let mut entry = Vec::new();
        entry.put(&writer.files.iter().map(describe).collect::<Vec<_>>()).extend(writer.bytes);
        self.store.put(self.key, &entry);
    }
}

impl Context<'_> {
    /// Whether `dir` is outside Go's own tree and the module cache.
    fn is_editable(&self, dir: &Path) -> bool {
        !dir.starts_with(&self.toolchain.goroot)
            && self.toolchain.environment.module_cache().is_none_or(|cache| !dir.starts_with(cache))
    }
}

#[derive(Default)]
struct Writer {
    files: Vec<FileId>,
    numbers: HashMap<FileId, usize>,
    bytes: Vec<u8>,
}

struct Reader {
    files: Vec<FileId>,
    bytes: &'static [u8],
}

impl Writer {
    fn number(&mut self, file: FileId) -> usize {
        *self.numbers.entry(file).or_insert_with(|| {
            self.files.push(file);
            self.files.len() - 1
        })
    }
}

impl Output for Writer {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}

impl Input for Reader {
    fn remaining(&mut self) -> &mut &'static [u8] {
        &mut self.bytes
    }
}

wire!(@both Writer, Reader, FileId, |file, out| {
    let number = out.number(*file);
    out.put(&number)
}, |input| {
    let number: usize = input.get()?;
    input.files.get(number).copied()
});
wire!(@both Writer, Reader, Name, |name, out| out.put_bytes(name.as_bytes()),
    |input| input.get_bytes().map(Name::from_bytes));
wire! { Writer, Reader;
    struct Pos { file, offset }
    struct GoFiles { plain, cgo, imports, embed_patterns, debug_settings }
    struct Sources { name, library, tests, external_tests, asm, c, headers, syso, has_excluded, named_by }
}
