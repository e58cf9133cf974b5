//! Visiting the children of a node.

use crate::{File, List, Node, NodeId};

/// A field of a node that leads to children.
pub(crate) enum Link<'a> {
    One(&'a mut NodeId),
    Optional(&'a mut Option<NodeId>),
    Many(&'a mut List),
}

impl Node {
    /// Calls `visit` on each field that leads to children, in source order.
    #[inline]
    pub(crate) fn for_each_link(&mut self, mut visit: impl FnMut(Link<'_>)) {
        use Link::{Many, One, Optional};
        macro_rules! links {
            ($($link:expr),*) => {{ $(visit($link);)* }};
        }
        match self {
            Self::Bad | Self::Ident(_) | Self::Lit { .. } | Self::Empty | Self::SkippedBody { .. } => {}
            Self::Paren(x)
            | Self::Unary { x, .. }
            | Self::SliceType(x)
            | Self::DotsType(x)
            | Self::ChanType { elem: x, .. }
            | Self::ExprStmt(x)
            | Self::Go(x)
            | Self::Defer(x) => links!(One(x)),
            Self::KeyValue { key: x, value: y }
            | Self::FuncLit { ty: x, body: y }
            | Self::Selector { x, sel: y }
            | Self::Assert { x, ty: y }
            | Self::Binary { x, y, .. }
            | Self::MapType { key: x, value: y }
            | Self::Labeled { label: x, stmt: y }
            | Self::Send { chan: x, value: y } => links!(One(x), One(y)),
            Self::StructType(list)
            | Self::InterfaceType(list)
            | Self::Block { stmts: list, .. }
            | Self::DeclStmt(list)
            | Self::Return(list)
            | Self::Select { clauses: list, .. } => links!(Many(list)),
            Self::Index { x, indices: list } | Self::Call { fun: x, args: list, .. } => {
                links!(One(x), Many(list));
            }
            Self::TypeGuard { name: first, x } | Self::ArrayType { len: first, elem: x } => {
                links!(Optional(first), One(x));
            }
            Self::Assign { lhs: first, rhs: second, .. }
            | Self::Clause { cases: first, body: second, .. } => {
                links!(Many(first), Many(second));
            }
            Self::Const { names, ty, values, .. } | Self::Var { names, ty, values } => {
                links!(Many(names), Optional(ty), Many(values));
            }
            Self::CompositeLit { ty, elems, .. } => links!(Optional(ty), Many(elems)),
            Self::Slice { x, low, high, max, .. } => {
                links!(One(x), Optional(low), Optional(high), Optional(max))
            }
            Self::FuncType { type_params, params, results } => {
                links!(Many(type_params), Many(params), Many(results));
            }
            Self::Field { names, ty, tag } => links!(Many(names), One(ty), Optional(tag)),
            Self::OpAssign { lhs, rhs, .. } => links!(One(lhs), Optional(rhs)),
            Self::Branch { label, .. } => links!(Optional(label)),
            Self::If { init, cond, then, otherwise } => {
                links!(Optional(init), One(cond), One(then), Optional(otherwise));
            }
            Self::For { init, cond, post, body } => {
                links!(Optional(init), Optional(cond), Optional(post), One(body));
            }
            Self::Range { lhs, x, body, .. } => links!(Many(lhs), One(x), One(body)),
            Self::Switch { init, tag, clauses, .. } => links!(Optional(init), Optional(tag), Many(clauses)),
            Self::TypeSwitch { init, guard, clauses, .. } => {
                links!(Optional(init), One(guard), Many(clauses))
            }
            Self::TypeDecl { name, type_params, ty, .. } => links!(One(name), Many(type_params), One(ty)),
            Self::Func { recv, name, ty, body, .. } => {
                links!(Optional(recv), One(name), One(ty), Optional(body))
            }
        }
    }
}

impl File {
    /// Calls `visit` on each child of `id`, in source order.
    pub fn for_each_child(&self, id: NodeId, mut visit: impl FnMut(NodeId)) {
        self.node(id).for_each_link(|link| match link {
            Link::One(&mut child) | Link::Optional(&mut Some(child)) => visit(child),
            Link::Optional(None) => {}
            Link::Many(list) => self[*list].iter().copied().for_each(&mut visit),
        });
    }

    /// Calls `visit` on `root` and the nodes under it, parents first and in source order, without
    /// recursion. The children of a node for which `visit` returns false are left out.
    pub fn walk(&self, root: NodeId, mut visit: impl FnMut(NodeId) -> bool) {
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            if visit(id) {
                let first_child = pending.len();
                self.for_each_child(id, |child| pending.push(child));
                pending[first_child..].reverse();
            }
        }
    }
}
