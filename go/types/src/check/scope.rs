//! The names declared inside a declaration: one stack of bindings, chained into hash buckets.

use gust_base::Name;
use gust_syntax::NodeId;

use super::Checker;
use crate::universe::universe;
use crate::{Constant, LocalId, ObjId, PkgId, TypeId};

/// What a name denotes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Binding {
    Variable(LocalId),
    /// The index of a local constant.
    Constant(u32),
    Object(ObjId),
    /// `None` if the import failed.
    Package(Option<PkgId>),
}

struct Slot {
    name: Name,
    binding: Binding,
    node: NodeId,
    /// The slot before this one in its bucket.
    next: u32,
}

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Scopes {
    slots: Vec<Slot>,
    buckets: Vec<u32>,
    /// The first slot of the innermost block.
    block_start: usize,
    /// `None` for a constant whose declaration has an error.
    pub constants: Vec<Option<(TypeId, Constant)>>,
}

impl Scopes {
    #[inline]
    fn bucket(&self, name: Name) -> usize {
        name.index() as usize & self.buckets.len().wrapping_sub(1)
    }

    #[inline]
    fn find(&self, name: Name) -> Option<usize> {
        let mut index = *self.buckets.get(self.bucket(name))? as usize;
        loop {
            let slot = self.slots.get(index)?;
            if slot.name == name {
                return Some(index);
            }
            index = slot.next as usize;
        }
    }

    #[inline]
    pub fn lookup(&self, name: Name) -> Option<Binding> {
        self.find(name).map(|index| self.slots[index].binding)
    }

    /// The binding of `name` in the innermost block, and its declaration.
    pub fn lookup_in_block(&self, name: Name) -> Option<(Binding, NodeId)> {
        let slot = &self.slots[self.find(name).filter(|&index| index >= self.block_start)?];
        Some((slot.binding, slot.node))
    }

    pub fn bind(&mut self, name: Name, node: NodeId, binding: Binding) {
        if self.slots.len() * 2 >= self.buckets.len() {
            self.buckets = vec![NONE; (self.buckets.len() * 4).max(64)];
            (0..self.slots.len()).for_each(|index| self.link(index));
        }
        self.slots.push(Slot { name, binding, node, next: NONE });
        self.link(self.slots.len() - 1);
    }

    fn link(&mut self, index: usize) {
        let bucket = self.bucket(self.slots[index].name);
        self.slots[index].next = std::mem::replace(&mut self.buckets[bucket], index as u32);
    }

    /// Opens a block. The result is for [`Self::close`], which also closes any that were opened since.
    pub fn open(&mut self) -> (usize, usize) {
        (std::mem::replace(&mut self.block_start, self.slots.len()), self.slots.len())
    }

    pub fn close(&mut self, (outer_start, start): (usize, usize)) {
        for index in (start..self.slots.len()).rev() {
            let bucket = self.bucket(self.slots[index].name);
            self.buckets[bucket] = self.slots[index].next;
        }
        self.slots.truncate(start);
        self.block_start = outer_start;
    }
}

/// Whether `name` is `_`.
#[inline]
pub(crate) fn is_blank(name: Name) -> bool {
    name == gust_base::name!("_")
}

impl Checker {
    /// Runs `check` in a new block.
    #[inline]
    pub(super) fn in_block<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scopes.open();
        let result = check(self);
        self.scopes.close(outer);
        result
    }

    /// What `name` denotes here.
    #[inline]
    pub(super) fn lookup(&self, name: Name) -> Option<Binding> {
        self.scopes.lookup(name).or_else(|| self.imports.lookup(name)).or_else(|| {
            self.site.pkg.lookup(name).or_else(|| universe().scope.get(&name).copied()).map(Binding::Object)
        })
    }

    /// Declares the `Ident` `node` in the innermost block, and says whether it was new there.
    pub(super) fn declare(&mut self, node: NodeId, binding: Binding) -> bool {
        let name = self.file.name(node);
        if is_blank(name) {
            return true;
        }
        if let Some((_, other)) = self.scopes.lookup_in_block(name) {
            self.site.redeclared(node, " in this block", self.file.pos(other));
            return false;
        }
        self.scopes.bind(name, node, binding);
        true
    }

    pub(super) fn bind_type_params(&mut self, params: &[TypeId]) {
        for param in params.iter().filter_map(|ty| ty.as_param()) {
            match param.declaration() {
                Some(at) if std::ptr::eq(at.file, self.file) => {
                    _ = self.declare(at.name, Binding::Object(param))
                }
                // The function was parsed again for its body, which happens only to a valid one.
                _ => self.scopes.bind(param.name(), self.declaration.name, Binding::Object(param)),
            }
        }
    }
}

impl super::Site {
    pub(super) fn redeclared(&self, node: NodeId, place: &str, other: gust_base::Pos) {
        let name = self.file.name(node);
        error!(self, node, "{name} redeclared{place}\n\t{}: other declaration of {name}", other.position());
    }
}
