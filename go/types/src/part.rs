//! What one file declares. A trusted package with a directory answers from these alone.

use std::sync::OnceLock;

use gust_base::{HashMap, Name};
use gust_syntax::File;

use crate::check::{self, FileScope, Receiver};
use crate::directory::{Directory, Role};
use crate::{ObjId, PkgId};

pub(crate) struct Part {
    pub file: &'static File,
    /// In source order, which is also that of their ids.
    pub objects: Vec<ObjId>,
    pub imports: OnceLock<FileScope>,
    names: OnceLock<Names>,
}

#[derive(Default)]
struct Names {
    scope: HashMap<Name, ObjId>,
    /// By the name of the receiver's type.
    methods: HashMap<Name, Vec<ObjId>>,
}

impl Part {
    pub fn new(file: &'static File, objects: Vec<ObjId>) -> Self {
        Self { file, objects, imports: OnceLock::new(), names: OnceLock::new() }
    }

    fn names(&self) -> &Names {
        self.names.get_or_init(|| {
            let mut names = Names::default();
            for &obj in self.objects.iter().filter(|obj| !check::is_blank(obj.name())) {
                match Receiver::written_base(obj) {
                    Some(base) => names.methods.entry(base).or_default().push(obj),
                    None if obj.name() == gust_base::name!("init") => {}
                    None => _ = names.scope.insert(obj.name(), obj),
                }
            }
            names
        })
    }
}

/// A trusted package whose files are parsed one by one.
#[derive(Clone, Copy)]
pub(crate) struct Piecemeal {
    pub pkg: PkgId,
    pub directory: Directory,
}

impl Piecemeal {
    fn parts(self, role: Role, name: Name) -> impl Iterator<Item = &'static Part> {
        self.directory.files(role, name).map(move |file| self.pkg.part(file))
    }

    pub fn lookup(self, name: Name) -> Option<ObjId> {
        self.parts(Role::Declaration, name).find_map(|part| part.names().scope.get(&name).copied())
    }

    /// The methods of the package-level type `name`, in source order.
    pub fn methods(self, name: Name) -> impl Iterator<Item = ObjId> {
        self.parts(Role::Methods, name)
            .filter_map(move |part| part.names().methods.get(&name))
            .flatten()
            .copied()
    }

    pub fn linkname(self, obj: ObjId) -> Option<Name> {
        let mut linknames = self.parts(Role::Linkname, obj.name()).flat_map(|part| &part.file.linknames);
        let linkname = linknames.find(|linkname| linkname.local == obj.name())?;
        (self.lookup(obj.name()) == Some(obj)).then(|| check::linkname_target(self.pkg, linkname))
    }
}
