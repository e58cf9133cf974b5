//! Says which files of a valid package bear on a name, so that the others need not be parsed.

use std::hash::BuildHasher;

use gust_base::Name;

use crate::check::Receiver;
use crate::{ObjId, PkgId};

/// What a file has to say about a name.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Declaration,
    /// It declares methods of the type.
    Methods,
    Linkname,
}

/// The hash of a role and a name, and the index of a file. Names may share a hash.
type Entry = [[u8; 4]; 2];

#[derive(Clone, Copy)]
pub(crate) struct Directory(&'static [Entry]);

impl Directory {
    /// `None` if the package has no directory.
    pub fn open(bytes: &'static [u8]) -> Option<Self> {
        Some(Self(bytes.as_chunks().0.as_chunks().0)).filter(|_| !bytes.is_empty())
    }

    /// The files, in order, that may have this role.
    pub fn files(self, role: Role, name: Name) -> impl Iterator<Item = usize> {
        let hash = hash(role, name);
        let start = self.0.partition_point(|entry| u32::from_be_bytes(entry[0]) < hash);
        let found = self.0[start..].iter().take_while(move |entry| u32::from_be_bytes(entry[0]) == hash);
        found.map(|entry| u32::from_be_bytes(entry[1]) as usize)
    }
}

fn hash(role: Role, name: Name) -> u32 {
    (foldhash::quality::FixedState::with_seed(role as u64).hash_one(name.as_bytes()) >> 32) as u32
}

impl PkgId {
    /// What [`Self::open`] needs in order to parse only some files. The package must be valid.
    pub fn directory(self) -> Vec<u8> {
        let mut entries = Vec::with_capacity(self.objects().len());
        for (file, part) in self.parts().enumerate() {
            let mut add = |role, name| entries.push((hash(role, name), file as u32));
            for &obj in &part.objects {
                match obj.receiver_base().map(ObjId::name) {
                    None => add(Role::Declaration, obj.name()),
                    Some(base) if Receiver::written_base(obj) == Some(base) => add(Role::Methods, base),
                    // A method of an alias is rare enough to cost the whole package.
                    Some(_) => return Vec::new(),
                }
            }
            part.file.linknames.iter().for_each(|linkname| add(Role::Linkname, linkname.local));
        }
        entries.sort_unstable();
        entries.dedup();
        entries.iter().flat_map(|&(hash, file)| [hash, file].map(u32::to_be_bytes)).flatten().collect()
    }
}
