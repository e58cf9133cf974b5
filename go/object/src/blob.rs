//! One compiled function or piece of data.

use std::borrow::Cow;

use gust_base::Name;

use crate::{FuncInfo, LinkName, Sym};

/// The part of the executable that holds a blob.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Section {
    Text,
    /// Type descriptors, their names and itabs: read-only, within `moduledata.types..etypes`.
    Types,
    ReadOnly,
    /// Writable. The linker chooses among data, bss and their pointer-free twins by the blob's contents.
    Data,
    /// An entry of [debugging information](crate::dwarf), which is not loaded.
    Debug,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct BlobFlags: u8 {
        /// A type descriptor. Being in an interface spreads along strong relocations between these.
        const DESCRIPTOR = 1;
        /// An itab, to be listed in `itablinks`.
        const ITAB = 1 << 1;
        /// Another definition of the same name is no error.
        const DUPLICATES_OK = 1 << 2;
    }
}

/// How an address is written into a blob.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocKind {
    /// The 64-bit address.
    Address,
    /// 32 bits: the offset of a blob of [`Section::Debug`] in its section.
    DebugOffset,
    /// 32 bits: the address less that of the byte after the field. The addend makes up for any
    /// immediate that follows.
    PcRelative,
    /// As [`Self::PcRelative`], in a direct call or tail jump.
    Call,
    /// 32 bits: the offset from the start of [`Section::Types`].
    TypesOffset,
    /// 32 bits: the offset from the start of [`Section::Text`].
    TextOffset,
    /// 32 bits: the offset of `g` from the thread pointer. The target is [`Sym::NONE`].
    ThreadLocal,
}

/// A reference from a blob to a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reloc {
    pub offset: u32,
    pub kind: RelocKind,
    /// A weak reference does not make its target reachable. If nothing else does, a type offset
    /// becomes 0, a text offset -1, and an address that of `runtime.unreachableMethod`, or in writable
    /// data, of `runtime.mapinitnoop`.
    pub weak: bool,
    pub target: Sym,
    pub addend: i64,
}

/// What an interface call and a method must share for the one to reach the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodKey {
    pub name: Name,
    /// The descriptor of the method's type without its receiver.
    pub signature: Sym,
}

/// An entry of a descriptor's method table. The descriptor refers to all three symbols weakly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Method {
    pub key: MethodKey,
    pub exported: bool,
    /// Takes an interface's data word as its receiver.
    pub through_interface: Sym,
    /// Takes the receiver by value; only reflection uses it.
    pub direct: Sym,
}

/// What a blob makes reachable, beyond the targets of its strong relocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// This symbol, although no relocation names it.
    Symbol(Sym),
    /// The type with this descriptor is put in an interface.
    InInterface(Sym),
    /// This method is called through an interface.
    InterfaceCall(MethodKey),
    /// Reflection looks up a method of this name.
    MethodNamed(Name),
    /// Reflection can look up any exported method.
    AllMethods,
    /// This blob of [`Section::Debug`], if the program is to have such.
    Debug(Sym),
}

/// A compiled function or piece of data.
#[derive(Clone, Debug, PartialEq)]
pub struct Blob {
    /// The link name. The linker orders blobs by it, so within a section of one executable it must
    /// be unique (with the ABI, for a function). What follows a NUL in it is never shown.
    pub name: LinkName,
    pub section: Section,
    pub flags: BlobFlags,
    pub align: u32,
    /// The size in bytes. What lies past `bytes` is zero.
    pub size: u64,
    pub bytes: Cow<'static, [u8]>,
    pub relocs: Vec<Reloc>,
    /// For writable data, a bit per word that can hold a heap pointer, lowest bit first; empty if none can.
    pub pointer_mask: Vec<u8>,
    pub needs: Vec<Need>,
    /// The method table, for a descriptor.
    pub methods: Vec<Method>,
    /// For a descriptor that belongs in `typelinks`, the type's string, by which that table is sorted.
    pub typelink: Option<&'static [u8]>,
    /// The runtime's tables, for a function.
    pub func: Option<Box<FuncInfo>>,
}

impl Blob {
    /// A blob with these contents and nothing else.
    pub fn new(name: Name, section: Section, align: u32, bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        let bytes = bytes.into();
        Self {
            name: name.into(),
            section,
            flags: BlobFlags::empty(),
            align,
            size: bytes.len() as u64,
            bytes,
            relocs: Vec::new(),
            pointer_mask: Vec::new(),
            needs: Vec::new(),
            methods: Vec::new(),
            typelink: None,
            func: None,
        }
    }

    /// Replaces each symbol that the blob mentions.
    pub fn map_syms(&mut self, mut map: impl FnMut(Sym) -> Sym) {
        let mut replace = |sym: &mut Sym| *sym = map(*sym);
        self.relocs.iter_mut().for_each(|reloc| replace(&mut reloc.target));
        self.needs.iter_mut().filter_map(Need::sym_mut).for_each(&mut replace);
        for method in &mut self.methods {
            [&mut method.key.signature, &mut method.through_interface, &mut method.direct]
                .into_iter()
                .for_each(&mut replace);
        }
        if let Some(func) = &mut self.func {
            func.variables
                .iter_mut()
                .map(|variable| &mut variable.ty)
                .chain(&mut func.wraps)
                .for_each(replace);
        }
    }
}

impl Need {
    /// The symbol that it mentions.
    pub fn sym_mut(&mut self) -> Option<&mut Sym> {
        match self {
            Self::Symbol(sym)
            | Self::InInterface(sym)
            | Self::Debug(sym)
            | Self::InterfaceCall(MethodKey { signature: sym, .. }) => Some(sym),
            Self::MethodNamed(_) | Self::AllMethods => None,
        }
    }
}

impl Reloc {
    /// A strong reference.
    pub fn new(offset: u32, kind: RelocKind, target: Sym, addend: i64) -> Self {
        Self { offset, kind, weak: false, target, addend }
    }

    /// A reference that does not keep its target.
    pub fn weak(offset: u32, kind: RelocKind, target: Sym) -> Self {
        Self { offset, kind, weak: true, target, addend: 0 }
    }
}
