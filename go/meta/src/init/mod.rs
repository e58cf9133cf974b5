//! Package initialisation: what is done at link time, what is left to run, and in which order.
//!
//! The runtime needs many of its variables before any code can initialise them. Also, a package with
//! nothing to run delays no other, so the order of packages depends on what is static. For both reasons
//! the line between static and dynamic is where Go's compiler draws it.

mod effects;
mod evaluate;
mod plan;
mod tasks;

use gust_object::{Blob, Need, Sym};
use gust_symbols::Item;
use gust_syntax::NodeId;
use gust_types::{Body, ObjId, PkgId};

pub use effects::may_be_evaluated;
pub use plan::{Part, Plan, Step, plan};
pub use tasks::order;
pub(crate) use tasks::task_blob;

use crate::image::Image;

/// The function of `node`, which is an outermost function literal in the variable declaration `body`.
pub fn literal_sym(body: &Body, node: NodeId) -> Sym {
    let pkg = package_of(body.owner());
    Item::InitLiteral { pkg, number: plan(pkg).literals.number(body, node) }.sym()
}

pub(crate) fn variable_blobs(var: ObjId) -> Vec<(Sym, Blob)> {
    if !var.has_body() {
        return Image::new(var).into_blobs();
    }
    let pkg = package_of(var);
    let plan = plan(pkg);
    let mut blobs =
        plan.images.get(&var).map_or_else(|| Image::new(var), |known| known.image.clone()).into_blobs();
    if let Some(&part) = plan.optional_parts.get(&var) {
        blobs[0].1.needs.push(Need::Symbol(Item::Init { pkg, part }.sym()));
    }
    blobs
}

fn package_of(var: ObjId) -> PkgId {
    var.package().expect("no variable is predeclared")
}
