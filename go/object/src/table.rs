//! A word per symbol, shared by all threads.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::Sym;

const PAGE: usize = 1 << 10;
const PAGES_PER_BOOK: usize = 1 << 10;
const BOOKS: usize = (1 << 32) / (PAGE * PAGES_PER_BOOK);

type Page = Box<[AtomicU32; PAGE]>;
type Book = Box<[OnceLock<Page>; PAGES_PER_BOOK]>;

/// Maps every [`Sym`], even one made later, to a word that starts as zero. It takes no lock, and
/// memory only for the pages that are written.
pub struct SymTable {
    books: Box<[OnceLock<Book>]>,
}

impl Default for SymTable {
    fn default() -> Self {
        Self { books: (0..BOOKS).map(|_| OnceLock::new()).collect() }
    }
}

impl SymTable {
    /// The word of `sym`.
    #[inline]
    pub fn word(&self, sym: Sym) -> &AtomicU32 {
        let (book, page, slot) = place(sym);
        let book = self.books[book].get_or_init(|| Box::new([const { OnceLock::new() }; PAGES_PER_BOOK]));
        &book[page].get_or_init(|| Box::new([const { AtomicU32::new(0) }; PAGE]))[slot]
    }

    /// The value of `sym`'s word.
    #[inline]
    pub fn get(&self, sym: Sym) -> u32 {
        let (book, page, slot) = place(sym);
        let page = self.books[book].get().and_then(|book| book[page].get());
        page.map_or(0, |page| page[slot].load(Ordering::Acquire))
    }

    /// Sets `sym`'s word.
    #[inline]
    pub fn set(&self, sym: Sym, value: u32) {
        self.word(sym).store(value, Ordering::Release);
    }
}

/// Moves the symbol's kind to the top, so that the dense items do not share pages with the sparse names.
#[inline]
fn place(sym: Sym) -> (usize, usize, usize) {
    let index = (sym.index() as u32).rotate_right(2) as usize;
    (index / (PAGE * PAGES_PER_BOOK), index / PAGE % PAGES_PER_BOOK, index % PAGE)
}
