//! Interned lists of types.

use gust_base::Interner;

use super::TypeId;

gust_base::entity! {
    /// A list of types; equal lists have equal ids.
    pub struct TypeList;
}

static LISTS: Interner<Box<[TypeId]>> = Interner::new();

impl Default for TypeList {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl TypeList {
    /// The list of no types.
    pub const EMPTY: Self = Self(0);

    /// Interns `types`.
    pub fn of(types: &[TypeId]) -> Self {
        if types.is_empty() { Self::EMPTY } else { Self(LISTS.intern(types, || types.into()) + 1) }
    }

    /// The types, in order.
    #[inline]
    pub fn as_slice(self) -> &'static [TypeId] {
        self.0.checked_sub(1).map_or(&[], |index| LISTS.get(index))
    }

    /// The types, in order.
    #[inline]
    pub fn iter(self) -> std::iter::Copied<std::slice::Iter<'static, TypeId>> {
        self.as_slice().iter().copied()
    }

    /// The number of types.
    #[inline]
    pub fn len(self) -> usize {
        self.as_slice().len()
    }

    /// Whether there are no types.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }
}

impl FromIterator<TypeId> for TypeList {
    fn from_iter<I: IntoIterator<Item = TypeId>>(types: I) -> Self {
        Self::of(&types.into_iter().collect::<smallvec::SmallVec<[TypeId; 8]>>())
    }
}
