//! Read-only data that is identified by its contents.

use std::sync::OnceLock;

use gust_abi::limits::ZERO_VALUE_BYTES;
use gust_base::{Interner, Name, name};
use gust_object::{Reloc, Sym};

use crate::{Item, link_name};

gust_base::entity! {
    /// Interned read-only data.
    pub struct DataId;
}

/// The contents of a [`DataId`].
#[derive(Debug)]
pub struct ConstantData {
    pub bytes: Box<[u8]>,
    pub relocs: Box<[Reloc]>,
    pub align: u32,
    link_name: OnceLock<Name>,
}

static DATA: Interner<ConstantData> = Interner::new();

/// The symbol of read-only data with these contents.
pub fn constant_data(bytes: Vec<u8>, relocs: Vec<Reloc>, align: u32) -> Sym {
    use std::hash::{BuildHasher, Hash, Hasher};
    let mut hasher = foldhash::fast::FixedState::default().build_hasher();
    bytes.hash(&mut hasher);
    relocs.iter().for_each(|reloc| reloc.target.hash(&mut hasher));
    let is_same =
        |known: &ConstantData| *known.bytes == bytes && *known.relocs == relocs && known.align == align;
    let make = || ConstantData {
        bytes: bytes.as_slice().into(),
        relocs: relocs.as_slice().into(),
        align,
        link_name: OnceLock::new(),
    };
    Item::Constant(DataId(DATA.intern_hashed(hasher.finish(), is_same, make))).sym()
}

/// The symbol of at least `size` read-only zero bytes.
pub fn zeros(size: u64) -> Sym {
    if size <= ZERO_VALUE_BYTES { Sym::data(name!("runtime.zeroVal")) } else { Item::Zeros(size).sym() }
}

impl DataId {
    /// The bytes and the addresses among them.
    pub fn contents(self) -> &'static ConstantData {
        DATA.get(self.0)
    }

    pub(crate) fn link_name(self) -> Name {
        let data = self.contents();
        *data.link_name.get_or_init(|| {
            let mut hasher = blake3::Hasher::new();
            hasher.update(&[data.bytes.len() as u64, data.align.into()].map(u64::to_le_bytes).concat());
            hasher.update(&data.bytes);
            for reloc in &data.relocs {
                let target = link_name(reloc.target).as_bytes();
                let is_item = Item::of(reloc.target).is_some();
                let header = [reloc.offset.into(), reloc.addend, target.len() as i64, is_item.into()];
                hasher.update(header.map(i64::to_le_bytes).as_flattened()).update(target);
            }
            Name::new(&format!("go:constant.{}", &hasher.finalize().to_hex()[..32]))
        })
    }
}
