//! Finds what a program needs, compiling it on the way.
//!
//! [`reach`] floods from the roots along strong relocations and [`Need`](gust_object::Need)s. Every
//! rule only ever adds symbols, so the result is the same fixed point in whatever order threads work.

mod flood;
mod methods;
#[cfg(test)]
mod tests;

use gust_base::{Diagnostic, HashSet};
use gust_object::{Blob, Need, Sym, SymKind};

/// Where blobs come from.
pub trait Supplier: Sync {
    /// The symbol that `sym` stands for in this program, or `sym` itself. It is asked again about
    /// its answer, and must not lead in a circle. It must be cheap, and is never given contents
    /// ([`SymKind::Bytes`]).
    fn resolve(&self, sym: Sym) -> Sym;

    /// The definition of a symbol that resolves to itself. One search asks once for each symbol.
    fn blob(&self, sym: Sym) -> Supply;

    /// Whether the program is to have what only debuggers read.
    fn wants_debug(&self) -> bool {
        false
    }
}

/// A [`Supplier`]'s answer.
#[derive(Clone, Copy, Debug)]
pub enum Supply {
    Blob(&'static Blob),
    /// A named symbol that the linker or a C object defines.
    External,
    /// Nothing defines the symbol.
    Undefined,
    /// Compiling it failed, and the supplier has recorded why.
    Failed,
}

/// All that a program needs. The lists are in no fixed order, but their contents are fixed.
#[derive(Debug, Default)]
pub struct Reached {
    pub blobs: Vec<(Sym, &'static Blob)>,
    /// Each symbol that the blobs mention in place of another, and the symbol that it finally stands for.
    pub aliases: Vec<(Sym, Sym)>,
    pub externals: Vec<Sym>,
    pub undefined: Vec<Sym>,
}

/// Finds everything that `roots` need, on all of the current thread pool.
pub fn reach(supplier: &dyn Supplier, roots: &[Sym]) -> Reached {
    flood::run(supplier, roots)
}

impl Reached {
    /// An error for each reference to an undefined symbol, sorted. `name_of` gives a symbol's link name.
    pub fn undefined_errors(&self, name_of: impl Fn(Sym) -> String) -> Vec<Diagnostic> {
        if self.undefined.is_empty() {
            return Vec::new();
        }
        let undefined: HashSet<Sym> = self.undefined.iter().copied().collect();
        let aliases: gust_base::HashMap<Sym, Sym> = self.aliases.iter().copied().collect();
        let mut unreported = undefined.clone();
        let mut errors = Vec::new();
        for (_, blob) in &self.blobs {
            for target in strong_targets(blob) {
                let target = aliases.get(&target).copied().unwrap_or(target);
                if undefined.contains(&target) {
                    unreported.remove(&target);
                    let message = match &*name_of(target) {
                        "main.main" => {
                            "runtime.main_main·f: function main is undeclared in the main package".into()
                        }
                        name => format!("{}: relocation target {name} not defined", blob.name),
                    };
                    errors.push(Diagnostic::general(message));
                }
            }
        }
        let describe = |sym| Diagnostic::general(format!("undefined symbol {}", name_of(sym)));
        errors.extend(unreported.into_iter().map(describe));
        Diagnostic::sort(&mut errors);
        errors
    }
}

/// The symbols that `blob` keeps whatever else the program holds.
fn strong_targets(blob: &Blob) -> impl Iterator<Item = Sym> {
    let relocated = blob.relocs.iter().filter(|reloc| !reloc.weak).map(|reloc| reloc.target);
    let needed = blob.needs.iter().filter_map(|need| match need {
        Need::Symbol(sym) => Some(*sym),
        _ => None,
    });
    let wrapped = blob.func.as_ref().and_then(|func| func.wraps);
    relocated.chain(needed).chain(wrapped).filter(|&sym| has_definition(sym))
}

#[inline]
fn has_definition(sym: Sym) -> bool {
    sym != Sym::NONE && !matches!(sym.kind(), SymKind::Bytes(_))
}
