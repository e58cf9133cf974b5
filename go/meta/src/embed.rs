//! The variables that `//go:embed` fills.

use std::collections::BTreeMap;

use gust_abi::limits::WORD;
use gust_base::Name;
use gust_object::{Blob, Sym};
use gust_syntax::EmbedPattern;
use gust_types::{Constant, ObjId, TypeId};

use crate::image::{Image, Place};

/// An entry of an `embed.FS`: two strings, and a hash that nothing reads.
const ENTRY_WORDS: u64 = 6;

/// A file that a variable's patterns match.
pub struct EmbeddedFile {
    /// The path from the package's directory, with `/` between its elements.
    pub name: String,
    pub contents: &'static [u8],
}

/// The `//go:embed` patterns of a package-level variable.
pub fn patterns(var: ObjId) -> &'static [EmbedPattern] {
    var.declaration().map_or(&[], |at| at.file.embed_patterns(at.node))
}

/// The blobs of a string, byte slice or `embed.FS` that holds `files`, or why it cannot hold them.
pub fn blobs(var: ObjId, mut files: Vec<EmbeddedFile>) -> Result<Vec<(Sym, Blob)>, String> {
    let mut image = Image::new(var);
    let ty = var.ty();
    if !ty.fields().is_empty() {
        write_file_system(&mut image, files);
        return Ok(image.into_blobs());
    }
    let (Some(file), true) = (files.pop(), files.is_empty()) else {
        return Err(format!("invalid go:embed: multiple files for type {ty}"));
    };
    if ty.is_string() {
        write_contents(&mut image, Place::VARIABLE, file.contents);
    } else {
        let len = file.contents.len() as u64;
        let elements = image.add_bytes(file.contents);
        image.write_slice(Place::VARIABLE, elements, len);
    }
    Ok(image.into_blobs())
}

fn write_contents(image: &mut Image, string: Place, contents: &'static [u8]) {
    let len = contents.len() as u64;
    let data = image.add_bytes(contents);
    image.freeze(data);
    image.write_string(string, image.sym(data), len);
}

/// Package `embed` searches by directory and then by last element, and needs an entry for each directory.
fn write_file_system(image: &mut Image, files: Vec<EmbeddedFile>) {
    let key = |path: &str| {
        let (directory, element) = path.rsplit_once('/').unwrap_or((".", path));
        (directory.to_owned(), element.to_owned())
    };
    let mut entries = BTreeMap::new();
    for EmbeddedFile { name, contents } in files {
        for (slash, _) in name.match_indices('/') {
            entries.insert(key(&name[..slash]), (Name::new(&name[..=slash]), None));
        }
        entries.insert(key(&name), (Name::new(&name), Some(contents)));
    }
    let count = entries.len() as u64;
    let header = image.add(TypeId::UINTPTR, 3 + count * ENTRY_WORDS);
    image.freeze(header);
    image.write_pointer(Place::VARIABLE, header);
    let mut entry = header.plus(3 * WORD);
    image.write_slice(header, entry, count);
    for (name, contents) in entries.into_values() {
        image.write_constant(entry, TypeId::STRING, Constant::String(name.as_bytes()));
        if let Some(contents) = contents {
            write_contents(image, entry.plus(2 * WORD), contents);
        }
        entry = entry.plus(ENTRY_WORDS * WORD);
    }
}
