//! The part of a declaration that is lowered at once.
//!
//! Each function literal in a variable's initializer is lowered by itself, and a table can hold thousands.
//! So the walker's own tables cover only its region.

use std::ops::Range;

use gust_syntax::{NodeId, NodeRange};
use gust_types::{Body, Function};

pub(super) struct Region {
    pub nodes: NodeRange,
    /// Covers the indices of the variables that it declares.
    pub locals: Range<usize>,
    pub functions: &'static [Function],
}

impl Region {
    pub fn whole(body: &'static Body) -> Self {
        Self { nodes: body.nodes(), locals: 0..body.locals().len(), functions: body.functions() }
    }

    /// An outermost function literal.
    pub fn literal(body: &'static Body, literal: NodeId) -> Self {
        let (file, end) = (body.file(), literal.index() as u32 + 1);
        let backward = NodeRange { end, ..body.nodes() }.ids().rev();
        let count = backward.take_while(|&node| file.offset(node) >= file.offset(literal)).count();
        let nodes = NodeRange { start: end - count as u32, end };
        let before =
            |bound: u32| body.functions().partition_point(|function| function.node.index() < bound as usize);
        let functions = &body.functions()[before(nodes.start)..before(nodes.end)];
        let in_signatures =
            functions.iter().flat_map(|function| function.params.iter().chain(&function.results));
        let locals = nodes.ids().filter_map(|node| body.local_of(node)).chain(in_signatures.copied());
        let ranges = locals.map(|local| local.index()..local.index() + 1);
        let locals =
            ranges.reduce(|all, one| all.start.min(one.start)..all.end.max(one.end)).unwrap_or_default();
        Self { nodes, locals, functions }
    }
}
