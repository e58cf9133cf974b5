//! Units: items, known by their recipes.
//!
//! The stages that see types refer to an item by its symbol in `gust-symbols`. Finished blobs, the
//! cache, the search and the linker refer to its *unit*, whose symbol indexes this table instead. A unit
//! read from the cache gets an item only if it has to be made again.

use std::borrow::{Borrow, Cow};
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use gust_base::{Diagnostic, Interner};
use gust_cache::pack;
use gust_load::PackageIndex;
use gust_object::{Blob, Sym, SymKind};
use gust_symbols::Item;

use crate::Build;
use crate::compile::Function;
use crate::persist::Stored;
use crate::recipe::{self, Premises};

#[derive(Default)]
pub(crate) struct Unit {
    recipe: &'static [u8],
    /// The item's symbol, or `None` if the sources no longer have it.
    item: OnceLock<Option<Sym>>,
    pub premises: OnceLock<Premises>,
    /// The package in whose pack the unit is kept.
    pub home: OnceLock<PackageIndex>,
    /// What the cache has, under premises that hold.
    pub stored: OnceLock<Stored>,
    pub function: OnceLock<Box<Function>>,
    pub blob: OnceLock<Result<Box<Blob>, Box<[Diagnostic]>>>,
}

impl Borrow<[u8]> for Unit {
    fn borrow(&self) -> &[u8] {
        self.recipe
    }
}

impl Unit {
    /// Whether the unit is a function, which the first byte of its recipe tells.
    pub fn is_code(&self) -> bool {
        self.recipe[0] <= recipe::LAST_CODE_TAG
    }

    pub fn function(&self) -> &Function {
        self.function.get_or_init(Box::default)
    }
}

#[derive(Default)]
pub(crate) struct Units(pub Interner<Unit>);

impl pack::Items for Units {
    fn spelling(&self, index: u32) -> &[u8] {
        self.0.get(index).recipe
    }

    fn intern(&self, recipe: &'static [u8]) -> u32 {
        self.0.intern(recipe, || Unit { recipe, ..Unit::default() })
    }
}

impl Build {
    /// The unit that a unit's symbol stands for; `None` for a symbol of another kind.
    #[inline]
    pub(crate) fn unit(&self, sym: Sym) -> Option<&Unit> {
        match sym.kind() {
            SymKind::Item(index) if sym != Sym::NONE => Some(self.units.0.get(index)),
            _ => None,
        }
    }

    /// The symbol of an item's unit. A symbol that is no item stays as it is.
    #[inline]
    pub(crate) fn stable(&self, sym: Sym) -> Sym {
        if sym == Sym::NONE || !matches!(sym.kind(), SymKind::Item(_)) {
            return sym;
        }
        Sym::item(self.item_units.get(sym).checked_sub(1).unwrap_or_else(|| self.add_unit(sym)))
    }

    #[cold]
    fn add_unit(&self, sym: Sym) -> u32 {
        let (recipe, premises) = recipe::write(self, Item::of(sym).expect("the symbol is an item"));
        let index = self
            .units
            .0
            .intern(&recipe[..], || Unit { recipe: Box::leak(recipe[..].into()), ..Unit::default() });
        let unit = self.units.0.get(index);
        // The last package in dependency order is the one that fewest programs have.
        if let Some(last) = premises.last() {
            unit.home.get_or_init(|| last.package());
        }
        unit.premises.get_or_init(|| premises);
        unit.item.get_or_init(|| Some(sym));
        self.item_units.set(sym, index + 1);
        index
    }

    /// The symbol of a unit's item.
    pub(crate) fn item(&'static self, unit: &Unit) -> Option<Sym> {
        if unit.item.get().is_none() {
            let sym = recipe::read(self, unit.recipe).map(Item::sym);
            sym.map(|sym| self.stable(sym));
            unit.item.get_or_init(|| sym);
        }
        unit.item.get().copied().flatten()
    }

    /// Notes that the unit has something that the cache lacks.
    pub(crate) fn touch(&self, unit: &Unit) {
        if let Some(&home) = unit.home.get() {
            self[home].is_dirty.store(true, Ordering::Relaxed);
        }
    }

    /// Makes a new blob of `unit` refer to units. Those that mention no package move in with it.
    pub(crate) fn publish(&self, unit: &Unit, mut blob: Blob) -> Box<Blob> {
        let home = unit.home.get();
        blob.map_syms(|sym| {
            let stable = self.stable(sym);
            if let (Some(&home), Some(target)) = (home, self.unit(stable)) {
                target.home.get_or_init(|| home);
            }
            stable
        });
        self.touch(unit);
        if let Cow::Owned(bytes) = &mut blob.bytes {
            bytes.shrink_to_fit();
        }
        blob.relocs.shrink_to_fit();
        Box::new(blob)
    }
}
