//! Hashes the files of a package.

use std::path::{Path, PathBuf};

use gust_base::FileId;
use gust_cache::{Key, KeyHasher};
use gust_load::PackageIndex;

use crate::Build;

impl Build {
    /// The hash of what surrounds a package's Go files: its identity, its flags and its other sources.
    pub(super) fn hash_setting(&self, index: PackageIndex) -> Key {
        let source = self[index].source;
        let mut hasher = KeyHasher::new("setting");
        hasher.add_debug((
            self[index].tag,
            source.name,
            source.std,
            source.go_minor_version,
            self.flags(index),
        ));
        for files in [&source.asm_files, &source.header_files, &source.c_files, &source.syso_files] {
            self.add_files(&mut hasher, index, files);
        }
        self.add_includes(&mut hasher, index);
        hasher.add_debug(self.c_job(index).ok().flatten().map(gust_cgo::Job::key)).finish()
    }

    /// The hash of a package's Go files, what they embed, and the names of what they import.
    pub(super) fn hash_contents(&self, index: PackageIndex) -> Key {
        let source = self[index].source;
        let mut hasher = KeyHasher::new("files");
        self.add_files(&mut hasher, index, &source.go_files);
        self.add_files(&mut hasher, index, &source.cgo_files);
        for embed in &source.embeds {
            hasher.add_debug((embed.pattern, embed.files.len()));
            for (name, file) in &embed.files {
                hasher.add(name.as_bytes()).add(file.source().text.digest());
            }
        }
        for import in &source.imports {
            hasher.add(import.path.as_bytes()).add(self[import.package].source.name.as_bytes());
        }
        hasher.finish()
    }

    fn add_files(&self, hasher: &mut KeyHasher, index: PackageIndex, files: &[FileId]) {
        hasher.add(files.len().to_le_bytes());
        for source in files.iter().map(|file| file.source()) {
            hasher.add(self.recorded_path(index, source.path).as_bytes()).add(source.text.digest());
        }
    }

    /// Assembly can include files from other folders, which the loader does not know of.
    fn add_includes(&self, hasher: &mut KeyHasher, index: PackageIndex) {
        let source = self[index].source;
        let mut names: Vec<PathBuf> = Vec::new();
        source.asm_files.iter().for_each(|file| find_includes(&file.source().text, &mut names));
        let mut next = 0;
        while let Some(name) = names.get(next) {
            let mut folders = [source.dir.clone()].into_iter().chain(self.include_dirs(index));
            let text = folders.find_map(|folder| std::fs::read(folder.join(name)).ok()).unwrap_or_default();
            hasher.add(Key::of(&text));
            find_includes(&text, &mut names);
            next += 1;
        }
    }

    /// Where a package's assembly finds headers besides its own: Go's, and then the user's.
    pub(crate) fn include_dirs(&self, index: PackageIndex) -> Vec<PathBuf> {
        let given =
            self.flags(index).assembler.include_dirs.iter().map(|dir| self[index].source.dir.join(dir));
        [self.graph.toolchain.goroot.join("pkg/include")].into_iter().chain(given).collect()
    }
}

/// Adds the quoted name after each word `include` on its line, even in a comment.
fn find_includes(text: &[u8], names: &mut Vec<PathBuf>) {
    for start in memchr::memmem::find_iter(text, "include") {
        let line = text[start..].split(|&byte| byte == b'\n').next().unwrap_or_default();
        if let Some(name) = line.split(|&byte| byte == b'"').nth(1).map(String::from_utf8_lossy)
            && !names.iter().any(|known| known == Path::new(&*name))
        {
            names.push(name.into_owned().into());
        }
    }
}
