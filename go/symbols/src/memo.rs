//! Facts about types that are worked out once.

use std::sync::LazyLock;

use gust_base::Name;
use gust_object::{Sym, SymKind, SymTable};
use gust_types::TypeId;

/// A 32-bit answer for each type. Threads may repeat the work, but never wait for it.
pub(crate) struct Memo(LazyLock<SymTable>);

impl Memo {
    pub(crate) const fn new() -> Self {
        Self(LazyLock::new(SymTable::default))
    }

    /// The answer for `ty`. One of `u32::MAX` is computed again each time.
    #[inline]
    pub(crate) fn number(&self, ty: TypeId, compute: impl FnOnce() -> u32) -> u32 {
        let key = Sym::item(ty.0);
        self.0.get(key).checked_sub(1).unwrap_or_else(|| {
            let answer = compute();
            self.0.set(key, answer.wrapping_add(1));
            answer
        })
    }

    #[inline]
    pub(crate) fn name(&self, ty: TypeId, compute: impl FnOnce() -> Name) -> Name {
        Name::from_index(self.number(ty, || compute().index()))
    }

    /// The answer for `ty`, which must be the symbol of an item.
    #[inline]
    pub(crate) fn item(&self, ty: TypeId, compute: impl FnOnce() -> Sym) -> Sym {
        Sym::item(self.number(ty, || match compute().kind() {
            SymKind::Item(index) => index,
            other => panic!("{other:?} is not an item"),
        }))
    }
}
