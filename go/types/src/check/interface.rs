//! Interface types and unions, which are flattened as they are read.

use gust_base::{HashMap, Name};
use gust_syntax::{BinaryOp, List, Node, NodeId, UnaryOp};

use super::Checker;
use super::scope::is_blank;
use super::type_set::{add_term, intersect};
use crate::{Interface, Method, PkgId, Term, TypeId};

const MAX_TERMS: usize = 100;

/// Whether a constraint or interface element is written with `|` or `~`.
pub(super) fn is_union(node: Node) -> bool {
    matches!(node, Node::Binary { op: BinaryOp::Or, .. } | Node::Unary { op: UnaryOp::Tilde, .. })
}

/// The methods of an interface so far.
#[derive(Default)]
struct MethodList {
    methods: Vec<Method>,
    /// The position of each in `methods`, and the element that brought it.
    origins: HashMap<(Name, Option<PkgId>), (usize, NodeId)>,
}

impl Checker {
    pub(super) fn interface_type(&mut self, elements: List) -> TypeId {
        let file = self.file;
        let mut list = MethodList::default();
        for (name, ty) in file.fields(elements).filter_map(|(name, ty)| Some((name?, ty))) {
            if is_blank(file.name(name)) {
                error!(self, name, "methods must have a unique non-blank name");
                continue;
            }
            let method = Method {
                name: file.name(name),
                pkg: self.qualifier(file.name(name)),
                signature: self.type_expr(ty),
            };
            self.add_method(&mut list, method, name, false);
        }
        let (mut terms, mut comparable, mut is_broken) = (None, false, false);
        for (_, node) in file.fields(elements).filter(|(name, _)| name.is_none()) {
            let embedded = self.union(node);
            let ty = self.body.type_of(node);
            is_broken |= ty.named().is_some() && ty.underlying() == TypeId::INVALID;
            embedded.methods.iter().for_each(|&method| self.add_method(&mut list, method, node, true));
            comparable |= embedded.comparable;
            terms = intersect(terms, embedded.terms);
        }
        if is_broken {
            return TypeId::INVALID;
        }
        TypeId::from_interface(Interface { methods: list.methods.into(), terms, comparable })
    }

    fn add_method(&self, list: &mut MethodList, method: Method, at: NodeId, embedded: bool) {
        let Err(taken) = list.origins.try_insert((method.name, method.pkg), (list.methods.len(), at)) else {
            return list.methods.push(method);
        };
        let (index, other) = *taken.entry.get();
        if !embedded || !self.site.allows(14) || list.methods[index].signature != method.signature {
            let (name, other) = (method.name, self.file.start(other).position());
            error!(self, at, "duplicate method {name}\n\t{other}: other declaration of method {name}");
        }
    }

    /// The interface that an embedded element stands for: one type, or a union of terms.
    pub(super) fn union(&mut self, node: NodeId) -> Interface {
        if !is_union(self.file[node]) {
            return self.embedded_type(node);
        }
        let (mut first, mut rest) = (node, Vec::new());
        while let Node::Binary { op: BinaryOp::Or, x, y } = self.file[first] {
            rest.push(y);
            first = x;
        }
        if !self.site.require(18, node, format_args!("embedding interface element {}", self.file.text(node)))
        {
            return Interface::default();
        }
        let (mut written, mut terms, mut unlimited) = (Vec::<Term>::new(), Vec::new(), false);
        for (index, at) in std::iter::once(first).chain(rest.into_iter().rev()).enumerate() {
            let Some(term) = self.term(at) else { continue };
            if let Some(interface) = term.ty.interface() {
                unlimited |= interface.terms.is_none();
                interface.terms.iter().flatten().for_each(|&term| add_term(&mut terms, term));
            } else {
                if let Some(other) = written.iter().find(|other| other.overlaps(term)) {
                    error!(self, at, "overlapping terms {term} and {other}");
                }
                written.push(term);
                add_term(&mut terms, term);
            }
            if index >= MAX_TERMS || terms.len() > MAX_TERMS {
                error!(
                    self,
                    at, "cannot handle more than {MAX_TERMS} union terms (implementation limitation)"
                );
                return Interface::default();
            }
        }
        Interface { terms: (!unlimited).then(|| terms.into()), ..Interface::default() }
    }

    fn embedded_type(&mut self, node: NodeId) -> Interface {
        let ty = self.type_expr(node);
        if let Some(interface) = ty.interface() {
            if !interface.is_method_set()
                && ty.named().is_some_and(|(obj, _)| obj.package().is_some_and(|pkg| pkg != self.site.pkg))
            {
                self.site.require(18, node, format_args!("embedding constraint interface {ty}"));
            }
            return interface.clone();
        }
        if ty.is_param() {
            error!(self, node, "term cannot be a type parameter");
        } else if ty.underlying() != TypeId::INVALID
            && self.site.require(18, node, format_args!("embedding non-interface type {ty}"))
        {
            return Interface { terms: Some([Term { tilde: false, ty }].into()), ..Interface::default() };
        }
        Interface::default()
    }

    fn term(&mut self, at: NodeId) -> Option<Term> {
        let (tilde, node) = match self.file[at] {
            Node::Unary { op: UnaryOp::Tilde, x } => (true, x),
            _ => (false, at),
        };
        let ty = self.type_expr(node);
        let underlying = Some(ty.underlying()).filter(|&ty| ty != TypeId::INVALID)?;
        match ty.interface() {
            _ if ty.is_param() && tilde => fail!(self, node, "type in term ~{ty} cannot be a type parameter"),
            _ if ty.is_param() => fail!(self, node, "term cannot be a type parameter"),
            Some(_) if tilde => fail!(self, at, "invalid use of ~ ({ty} is an interface)"),
            None if tilde && underlying != ty => {
                fail!(self, at, "invalid use of ~ (underlying type of {ty} is {underlying})")
            }
            Some(interface) if !interface.methods.is_empty() => {
                fail!(self, at, "cannot use {ty} in union ({ty} contains methods)")
            }
            _ if ty == TypeId::COMPARABLE => fail!(self, at, "cannot use comparable in union"),
            Some(interface) if interface.comparable && interface.terms.is_none() => {
                fail!(self, at, "cannot use {ty} in union ({ty} embeds comparable)")
            }
            _ => Some(Term { tilde, ty }),
        }
    }
}
