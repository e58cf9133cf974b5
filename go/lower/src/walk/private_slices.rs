//! Finds the slice variables that can grow in the frame although they escape.
//!
//! Programs often build a slice by appending, and then hand it out. Until then nothing else refers to its
//! array, so that can be a buffer in the frame, which escape analysis is not told of. Just before the one
//! statement that *releases* the slice, the elements move to the heap. Go 1.26 does this for the same kinds
//! of variable, and programs see it in their capacities and counts of allocations.
//!
//! One backward pass over a function's nodes counts each variable's mentions, and those that cannot
//! share its array. The two counts must be equal.

use gust_base::HashMap;
use gust_ssa::Ty;
use gust_syntax::{List, Node, NodeId, UnaryOp};
use gust_types::{Builtin, LocalId, Meaning, SelectionKind, TypeKind};
use smallvec::SmallVec;

use super::Walker;
use crate::emit::{FrameBuffer, FrameUse};
use crate::layout::layout;

/// The private slices of one function and the literals in it.
#[derive(Default)]
pub(super) struct PrivateSlices {
    slices: HashMap<LocalId, PrivateSlice>,
    /// The slices that each statement releases.
    releases: HashMap<NodeId, SmallVec<[LocalId; 2]>>,
}

struct PrivateSlice {
    /// The function can tell the capacity, which must then grow by the usual steps.
    shows_capacity: bool,
    buffer: Option<FrameBuffer>,
}

/// What the pass finds out about a variable.
#[derive(Default)]
struct Uses {
    mentions: u32,
    private_mentions: u32,
    /// In loops of its function, here and below.
    declaration_depth: u32,
    append_depths: SmallVec<[u32; 2]>,
    releases: SmallVec<[(NodeId, u32); 2]>,
    shows_capacity: bool,
    /// It is assigned to within a loop that ranges over it, and so has a view of the old array.
    changes_under_range: bool,
    has_element_shared: bool,
}

/// A loop or function around the node that the pass has come to.
struct Enclosing {
    start: u32,
    function: NodeId,
    depth: u32,
    /// The variable that a loop ranges over.
    ranged: Option<LocalId>,
}

struct Scan<'w, 'a> {
    walker: &'w Walker<'a>,
    uses: HashMap<LocalId, Uses>,
    enclosing: Vec<Enclosing>,
    has_defer: bool,
}

impl Uses {
    fn is_private(&self) -> bool {
        let depth = self.declaration_depth;
        // A single `append` would gain nothing, and a release in a loop would move the elements again and again.
        let appends_often = self.append_depths.len() > 1 || self.append_depths.iter().any(|&at| at > depth);
        self.mentions == self.private_mentions
            && appends_often
            && matches!(self.releases[..], [(_, at)] if at <= depth)
            && !self.has_element_shared
            && !(self.shows_capacity && self.changes_under_range)
    }
}

impl Scan<'_, '_> {
    fn run(&mut self, function: NodeId) {
        let file = self.walker.file;
        self.enclosing.push(Enclosing { start: 0, function, depth: 0, ranged: None });
        for node in self.walker.region.nodes.ids().rev() {
            while self.innermost().start > file.offset(node) {
                self.enclosing.pop();
            }
            self.visit(node);
        }
    }

    fn innermost(&self) -> &Enclosing {
        self.enclosing.last().expect("the function encloses every node")
    }

    fn visit(&mut self, node: NodeId) {
        let (walker, file) = (self.walker, self.walker.file);
        let &Enclosing { function, depth, .. } = self.innermost();
        let a_loop = |ranged| Enclosing { start: file.offset(node), function, depth: depth + 1, ranged };
        match file[node] {
            Node::Ident(_) => self.mention(node, depth),
            Node::FuncLit { .. } => {
                self.enclosing.push(Enclosing { function: node, depth: 0, ..a_loop(None) })
            }
            Node::For { .. } => self.enclosing.push(a_loop(None)),
            Node::Range { x, .. } => {
                self.allow(x);
                self.enclosing.push(a_loop(self.variable(x)));
            }
            Node::Index { x, .. } => _ = self.allow(x),
            Node::Call { args, .. } => match walker.called_builtin(node) {
                Some(Builtin::Len) => _ = self.allow(file[args][0]),
                Some(Builtin::Cap) => self.allow_capacity(file[args][0]),
                _ => {}
            },
            Node::Unary { op: UnaryOp::Addr, x } => self.share_element(x),
            Node::Slice { x, .. } if self.is_array(x) => self.share_element(x),
            Node::Selector { x, .. } if self.may_take_address(node, x) => self.share_element(x),
            Node::Var { names, values, .. } if values.is_empty() => {
                file[names].iter().for_each(|&name| _ = self.allow(name));
            }
            Node::Assign { lhs, rhs, .. } | Node::Var { names: lhs, values: rhs, .. } => {
                self.assignment(node, lhs, rhs)
            }
            Node::Return(values) if values.is_empty() => {
                let results = walker.body.function(function).into_iter().flat_map(|owner| &owner.results);
                results.for_each(|&result| self.release(result, node));
            }
            Node::Return(values) => file[values].iter().for_each(|&value| self.hand_out(value, node)),
            Node::Defer(_) => self.has_defer = true,
            _ => {}
        }
    }

    fn variable(&self, node: NodeId) -> Option<LocalId> {
        let node = self.walker.file.unparen(node);
        self.walker.file.as_ident(node).and(self.walker.body.local_of(node))
    }

    fn mention(&mut self, ident: NodeId, depth: u32) {
        let Some(uses) = self.variable(ident).and_then(|local| self.uses.get_mut(&local)) else { return };
        let is_declaration = matches!(self.walker.body.meaning(ident), Meaning::Declares(_));
        if is_declaration {
            uses.declaration_depth = depth;
        }
        uses.mentions += 1;
    }

    /// Counts `node` as a mention that keeps the slice private, if it names one.
    fn allow(&mut self, node: NodeId) -> Option<&mut Uses> {
        let uses = self.uses.get_mut(&self.variable(node)?)?;
        uses.private_mentions += 1;
        Some(uses)
    }

    fn allow_capacity(&mut self, node: NodeId) {
        self.allow(node).into_iter().for_each(|uses| uses.shows_capacity = true);
    }

    fn is_array(&self, node: NodeId) -> bool {
        matches!(self.walker.type_of(node).underlying_kind(), TypeKind::Array { .. })
    }

    /// Whether `selector` is a method of the value `x`, which may want that by pointer.
    fn may_take_address(&self, selector: NodeId, x: NodeId) -> bool {
        self.walker
            .body
            .selection(selector)
            .is_some_and(|selection| selection.kind == SelectionKind::MethodValue)
            && !matches!(
                self.walker.type_of(x).underlying_kind(),
                TypeKind::Pointer(_) | TypeKind::Interface(_)
            )
    }

    /// Notes that the address of `place` is taken, which may be in an element.
    fn share_element(&mut self, mut place: NodeId) {
        let file = self.walker.file;
        while let Node::Paren(x) | Node::Selector { x, .. } | Node::Index { x, .. } = file[place] {
            place = x;
        }
        if let Some(uses) = self.variable(place).and_then(|local| self.uses.get_mut(&local)) {
            uses.has_element_shared = true;
        }
    }

    fn assignment(&mut self, statement: NodeId, targets: List, sources: List) {
        let file = self.walker.file;
        file[sources].iter().for_each(|&source| self.hand_out(source, statement));
        let (&[target], &[source]) = (&file[targets], &file[sources]) else { return };
        let Some(local) = self.variable(target).filter(|local| self.uses.contains_key(local)) else { return };
        let (source, depth) = (file.unparen(source), self.innermost().depth);
        let is_append = self.walker.called_builtin(source) == Some(Builtin::Append);
        match file[source] {
            Node::Call { args, .. } if is_append && self.variable(file[args][0]) == Some(local) => {
                self.allow(file[args][0]).into_iter().for_each(|uses| uses.append_depths.push(depth));
            }
            Node::Slice { x, max: None, .. } if self.variable(x) == Some(local) => self.allow_capacity(x),
            Node::CompositeLit { .. } => self.uses.entry(local).or_default().shows_capacity = true,
            _ if self.walker.is_nil(source) => {}
            _ => return,
        }
        let is_ranged = self.enclosing.iter().any(|outer| outer.ranged == Some(local));
        self.allow(target).into_iter().for_each(|uses| uses.changes_under_range |= is_ranged);
    }

    fn hand_out(&mut self, value: NodeId, statement: NodeId) {
        if let Some(local) = self.allow(value).map(drop).and(self.variable(value)) {
            self.release(local, statement);
        }
    }

    fn release(&mut self, local: LocalId, statement: NodeId) {
        let depth = self.innermost().depth;
        self.uses.get_mut(&local).into_iter().for_each(|uses| uses.releases.push((statement, depth)));
    }

    /// Parameters and results are declared by the signature, where they share nothing.
    fn allow_signatures(&mut self) {
        let signatures = self.walker.region.functions.iter().filter_map(|function| {
            match self.walker.file[function.node] {
                Node::Func { recv, ty, .. } => Some((recv, ty)),
                Node::FuncLit { ty, .. } => Some((None, ty)),
                _ => None,
            }
        });
        for (receiver, ty) in signatures {
            let file = self.walker.file;
            let Node::FuncType { params, results, .. } = file[ty] else { continue };
            for &field in receiver.iter().chain(&file[params]).chain(&file[results]) {
                let Node::Field { names, .. } = file[field] else { continue };
                file[names].iter().for_each(|&name| _ = self.allow(name));
            }
        }
    }
}

impl Walker<'_> {
    /// Call it once, before lowering the outermost `function`.
    pub(super) fn find_private_slices(&mut self, function: NodeId) {
        let is_candidate = |&local: &LocalId| {
            self.body.local(local).reassigned && !self.is_shared(local) && self.small_element(local).is_some()
        };
        let locals = self.region.locals.clone().filter(|_| self.grows_in_frame()).map(LocalId::new);
        let uses: HashMap<_, _> = locals.filter(is_candidate).map(|local| (local, Uses::default())).collect();
        if uses.is_empty() {
            return;
        }
        let mut scan = Scan { walker: self, uses, enclosing: Vec::new(), has_defer: false };
        scan.run(function);
        scan.allow_signatures();
        // After a recovered panic, results are returned without any statement.
        for result in self.region.functions.iter().filter(|_| scan.has_defer).flat_map(|owner| &owner.results)
        {
            scan.uses.remove(result);
        }
        let mut private: Vec<_> = scan.uses.into_iter().filter(|(_, uses)| uses.is_private()).collect();
        private.sort_unstable_by_key(|(local, _)| local.index());
        let found = &mut self.private_slices;
        for (local, uses) in private {
            found.slices.insert(local, PrivateSlice { shows_capacity: uses.shows_capacity, buffer: None });
            found.releases.entry(uses.releases[0].0).or_default().push(local);
        }
    }

    /// The layout of the elements of a slice variable, if some fit in a buffer.
    fn small_element(&self, local: LocalId) -> Option<Ty> {
        let ty = self.local_type(local);
        let TypeKind::Slice(elem) = *ty.underlying_kind() else { return None };
        Some(layout(elem)).filter(|&element| layout(ty) == Ty::SLICE && FrameBuffer::room(element) > 0)
    }

    /// The buffer of a private slice, and whether its capacity shows.
    fn private_buffer(&mut self, local: LocalId) -> Option<(FrameBuffer, bool)> {
        let element =
            self.private_slices.slices.contains_key(&local).then(|| self.small_element(local))??;
        let slice = self.private_slices.slices.get_mut(&local)?;
        Some((*slice.buffer.get_or_insert_with(|| self.code.hidden_buffer(element)), slice.shows_capacity))
    }

    /// Where an `append` of single elements to `slice` may find room before it turns to the heap.
    pub(super) fn frame_use(&mut self, slice: NodeId) -> FrameUse {
        let slice = self.file.unparen(slice);
        let Some(local) = self.body.local_of(slice) else {
            // Any other operand that can be empty is seldom so.
            let is_made_here = matches!(self.file[slice], Node::CompositeLit { .. } | Node::Call { .. });
            return if is_made_here && self.grows_in_frame() { FrameUse::Local } else { FrameUse::Never };
        };
        let is_first = self.take_first_append(local);
        match self.private_buffer(local) {
            Some((buffer, true)) => FrameUse::Stepwise(buffer),
            Some((buffer, false)) if is_first => FrameUse::Private(buffer),
            _ if is_first && self.grows_in_frame() => FrameUse::Local,
            _ => FrameUse::Never,
        }
    }

    fn grows_in_frame(&self) -> bool {
        let options = self.code.options;
        !(options.no_optimize || options.is_runtime || options.race)
    }

    /// Moves to the heap the private slices that `statement` is about to release.
    pub(super) fn release_slices(&mut self, statement: NodeId) {
        for local in self.private_slices.releases.get(&statement).cloned().unwrap_or_default() {
            let (buffer, keeps_capacity) = self.private_buffer(local).expect("the slice is private");
            let slice = self.read_variable(local);
            let moved = self.code.move_to_heap(slice, buffer, keeps_capacity);
            self.write_variable(local, moved);
        }
    }
}
