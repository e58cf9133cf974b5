//! Turns checked syntax into high SSA.
//!
//! There are two layers. `emit` knows Go's types and operations but no syntax, and serves generated
//! functions too. `walk` goes over a declaration once, under a substitution of its type parameters.

mod emit;
mod env;
mod generated;
mod layout;
mod pointer_checks;
mod race;
mod routines;
mod walk;

use gust_base::Diagnostic;
use gust_object::Sym;
use gust_ssa::Func;
use gust_symbols::Item;

pub use env::{Env, Options};
pub use layout::layout;
pub use pointer_checks::finish_pointer_checks;
pub use race::finish_race_instrumentation;

/// Lowers the function `root`. It comes first in the result, and its closures follow.
///
/// # Panics
///
/// If `root` is not an item of code that is produced by itself.
pub fn lower(root: Sym, env: &dyn Env) -> Result<Vec<(Sym, Func)>, Diagnostic> {
    match Item::of(root) {
        Some(Item::Func { obj, args }) => walk::declared_function(env, root, obj, args),
        Some(Item::Init { pkg, part }) => Ok(vec![(root, walk::package_part(env, root, pkg, part))]),
        Some(Item::InitLiteral { pkg, number }) => {
            let (body, node) = gust_meta::init::plan(pkg).literal(number);
            Ok(walk::outer_literal(env, root, body, node))
        }
        Some(item) => Ok(vec![(root, generated::lower(env, root, item))]),
        None => panic!("{root:?} is not an item"),
    }
}
