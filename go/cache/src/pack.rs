//! The format of cached blobs.
//!
//! A pack starts with the spelling of each name and symbol that it mentions, once. The rest refers to
//! them by number. A reader interns a spelling only when something that it decodes needs it.

use std::sync::atomic::{AtomicU32, Ordering};

use gust_base::{HashMap, Name};
use gust_object::{
    Abi, BarrierRule, Blob, BlobFlags, FuncInfo, InlinedCall, LinkName, Method, MethodKey, Need, Reloc,
    RelocKind, Role, Section, StackObject, Sym, SymKind, Variable,
};

use crate::wire;
use crate::wire::{Decode, Encode, Input, Output};

/// Translates between the index of an item's symbol and a spelling that means the same in any process.
pub trait Items: Sync {
    fn spelling(&self, index: u32) -> &[u8];
    fn intern(&self, spelling: &'static [u8]) -> u32;
}

/// Writes a pack.
pub struct Writer {
    items: &'static dyn Items,
    numbers: HashMap<Sym, u32>,
    spellings: Vec<u8>,
    body: Vec<u8>,
}

impl Writer {
    pub fn new(items: &'static dyn Items) -> Self {
        Self { items, numbers: HashMap::default(), spellings: Vec::new(), body: Vec::new() }
    }

    /// Writes something that a reader can pass over, and decode later: see [`Reader::section`].
    pub fn section(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.body.len() + 4;
        self.body.extend([0; 4]);
        write(self);
        let length = (self.body.len() - start) as u32;
        self.body[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    /// The bytes of the pack.
    pub fn finish(self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.spellings.len() + self.body.len() + 8);
        bytes.put(&self.numbers.len());
        bytes.extend_from_slice(&self.spellings);
        bytes.extend_from_slice(&self.body);
        bytes
    }

    /// The number of a name's or an item's spelling; a name is given as the symbol of its bytes.
    fn number(&mut self, sym: Sym) -> u32 {
        let next = self.numbers.len() as u32;
        *self.numbers.entry(sym).or_insert_with(|| {
            self.spellings.put_bytes(match sym.kind() {
                SymKind::Named(name, _) | SymKind::Bytes(name) => name.as_bytes(),
                SymKind::Item(index) => self.items.spelling(index),
            });
            next
        })
    }
}

impl Output for Writer {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.body
    }
}

struct Spellings {
    items: &'static dyn Items,
    /// Each spelling and, once it is interned, one more than its index.
    entries: Box<[(&'static [u8], AtomicU32)]>,
}

/// A place in a pack.
#[derive(Clone, Copy)]
pub struct Reader {
    spellings: &'static Spellings,
    bytes: &'static [u8],
}

impl Reader {
    /// The start of a pack.
    pub fn open(mut bytes: &'static [u8], items: &'static dyn Items) -> Option<Self> {
        let count: usize = Input::get(&mut bytes)?;
        let entries =
            (0..count).map(|_| Some((bytes.get_bytes()?, AtomicU32::new(0)))).collect::<Option<_>>()?;
        Some(Self { spellings: Box::leak(Box::new(Spellings { items, entries })), bytes })
    }

    /// Passes over what [`Writer::section`] wrote, and gives a reader of it.
    pub fn section(&mut self) -> Option<Self> {
        let length = u32::from_le_bytes(self.get()?) as usize;
        Some(Self { bytes: self.bytes.split_off(..length)?, ..*self })
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    #[inline]
    fn interned(&self, number: u32, intern: impl FnOnce(&'static [u8]) -> u32) -> Option<u32> {
        let (spelling, known) = self.spellings.entries.get(number as usize)?;
        Some(known.load(Ordering::Acquire).checked_sub(1).unwrap_or_else(|| {
            let index = intern(spelling);
            known.store(index + 1, Ordering::Release);
            index
        }))
    }

    #[inline]
    fn name(&self, number: u32) -> Option<Name> {
        self.interned(number, |spelling| Name::from_static(spelling).index()).map(Name::from_index)
    }
}

impl Input for Reader {
    #[inline]
    fn remaining(&mut self) -> &mut &'static [u8] {
        &mut self.bytes
    }
}

wire!(@both Writer, Reader, Name, |name, out| out.number(Sym::bytes(*name)).encode(out), |input| {
    let number = input.get()?;
    input.name(number)
});

wire!(@both Writer, Reader, LinkName, |name, out| out.put_bytes(name.0), |input| input.get_bytes().map(LinkName));

impl Encode<Writer> for Sym {
    #[inline]
    fn encode(&self, out: &mut Writer) {
        let (spelled, kind) = match self.kind() {
            _ if *self == Self::NONE => return 0u32.encode(out),
            SymKind::Named(name, abi) => (Self::bytes(name), abi as u32),
            SymKind::Bytes(_) => (*self, 2),
            SymKind::Item(_) => (*self, 3),
        };
        ((out.number(spelled) << 2 | kind) + 1).encode(out);
    }
}

impl Decode<Reader> for Sym {
    #[inline]
    fn decode(input: &mut Reader) -> Option<Self> {
        let Some(code) = input.get::<u32>()?.checked_sub(1) else { return Some(Self::NONE) };
        let number = code >> 2;
        Some(match code & 3 {
            0 => Self::named(input.name(number)?, Abi::Internal),
            1 => Self::named(input.name(number)?, Abi::Stack),
            2 => Self::bytes(input.name(number)?),
            _ => Self::item(input.interned(number, |spelling| input.spellings.items.intern(spelling))?),
        })
    }
}

crate::wire_relocations!(Writer, Reader);
wire! { Writer, Reader;
    enum BarrierRule { 0 => Inherited, 1 => Allowed, 2 => Forbidden, 3 => ForbiddenInCallees }
    enum Section { 0 => Text, 1 => Types, 2 => ReadOnly, 3 => Data, 4 => Debug }
    flags BlobFlags;
    struct MethodKey { name, signature }
    struct Method { key, exported, through_interface, direct }
    enum Need {
        0 => Symbol(sym), 1 => InInterface(sym), 2 => InterfaceCall(key), 3 => MethodNamed(name), 4 => AllMethods,
        5 => Debug(sym),
    }
    struct Blob { name, section, flags, align, size, bytes, relocs, pointer_mask, needs, methods, typelink, func }
    struct StackObject { offset, size, pointer_bytes, pointer_mask }
    struct InlinedCall { name, wrapper, start_line, parent_pc }
    enum Role { 0 => Parameter, 1 => Result, 2 => Local }
    struct Variable { name, ty, role, line, block, offset, is_indirect }
    struct FuncInfo {
        abi, args_size, deferreturn, start_line, wrapper, flags, nosplit, calls_indirectly, files, pc_sp, pc_file,
        pc_line, pcdata, funcdata, stack_objects, inline_tree, wraps, variables, barrier_rule,
    }
}
