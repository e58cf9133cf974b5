//! The walk over a declaration.
//!
//! A function literal is lowered where it stands, with the enclosing function set aside meanwhile. What
//! it captures is found as it goes, so code under a constant condition captures nothing.

mod assign;
mod builtin;
mod call;
mod checked_pointers;
mod condition;
mod debugging;
mod defer;
mod expr;
mod function;
mod init;
mod jumps;
mod lines;
mod literal;
mod loops;
mod order;
mod place;
mod private_slices;
mod range;
mod range_func;
mod region;
mod select;
mod stmt;
mod switch;
mod variables;

use gust_object::Sym;
use gust_ssa::{Func, Value};
use gust_syntax::{File, List, NodeId};
use gust_types::{Body, Constant, PkgId, Subst, TypeId};

pub(crate) use function::{declared_function, outer_literal};
pub(crate) use init::package_part;

use crate::emit::Emitter;
use function::FunctionState;
use jumps::{Frame, Gotos};
use lines::Lines;
use private_slices::PrivateSlices;
use region::Region;
use variables::Variables;

/// Lowers one declaration.
struct Walker<'a> {
    code: Emitter<'a>,
    /// The functions around `code`, outermost first.
    suspended: Vec<Emitter<'a>>,
    /// The function of the source that is being lowered.
    function: FunctionState,
    /// What belongs to `code`: that function, or the body of a loop in it that ranges over a function.
    frame: Frame,
    body: &'static Body,
    file: &'static File,
    region: Region,
    package: PkgId,
    subst: Subst,
    /// What the closures are produced together with.
    root: Sym,
    closure_count: u32,
    closures: Vec<(Sym, Func)>,
    variables: Variables,
    /// For each node, its value if that was computed ahead of its use; see [`order`].
    ready: Vec<Option<Value>>,
    private_slices: PrivateSlices,
    gotos: Gotos,
    lines: Lines,
}

impl<'a> AsMut<Emitter<'a>> for Walker<'a> {
    fn as_mut(&mut self) -> &mut Emitter<'a> {
        &mut self.code
    }
}

impl<'a> Walker<'a> {
    fn new(code: Emitter<'a>, root: Sym, body: &'static Body, region: Region, subst: Subst) -> Self {
        Self {
            function: FunctionState::default(),
            frame: Frame::default(),
            code,
            suspended: Vec::new(),
            body,
            file: body.file(),
            package: package_of(body),
            subst,
            root,
            closure_count: 0,
            closures: Vec::new(),
            variables: Variables::new(region.locals.clone(), body.locals().len()),
            ready: vec![None; region.nodes.len()],
            gotos: Gotos::of(body, region.nodes),
            region,
            lines: Lines::of(body.file()),
            private_slices: PrivateSlices::default(),
        }
    }

    /// The type of a node in this instance.
    #[inline]
    fn type_of(&self, node: NodeId) -> TypeId {
        self.body.type_of(node).substitute(&self.subst).default_type()
    }

    /// The value of a constant expression in this instance.
    #[inline]
    fn constant_of(&self, node: NodeId) -> Option<Constant> {
        let constant = self.body.constant(node)?;
        let is_generic = !self.subst.is_empty() && self.body.type_of(node).is_param();
        Some(if is_generic { constant.convert(self.type_of(node)).unwrap_or(constant) } else { constant })
    }

    #[inline]
    fn list(&self, list: List) -> &'static [NodeId] {
        self.file.list(list)
    }
}

fn package_of(body: &Body) -> PkgId {
    body.owner().package().expect("what has a body is in a package")
}
