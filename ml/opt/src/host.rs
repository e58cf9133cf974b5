//! Connects the generated matcher to the graph builder. Nodes are immutable, so a rewrite builds a new
//! value, and each new node is simplified as it is made.

use crate::layers::{with_dilation, with_padding, with_transposed_right};
use crate::predicates::{as_broadcast, composed};
use anyhow::Result;
use gust_ml_graph::{Binary, Builder, Dim, Op, Unary, Value};
use std::collections::HashMap;
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

/// How deeply rewrites may trigger each other within one sweep.
const MAX_DEPTH: usize = 64;

macro_rules! kinds {
    (plain { $($plain:ident / $count:literal = $op:path[$function:path],)* } other { $($other:ident / $arity:literal = $pattern:pat,)* }) => {
        /// An op as rules name it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kind { $($plain,)* $($other,)* Unnamed }

        impl Kind {
            fn of(op: &Op) -> Self {
                match op { $($op($function) => Self::$plain,)* $($pattern => Self::$other,)* _ => Self::Unnamed }
            }

            /// The op, if the name says all there is to it.
            pub(crate) fn plain(self) -> Option<Op> {
                match self { $(Self::$plain => Some($op($function)),)* _ => None }
            }
        }
    };
}

include!("kinds.rs");
include!(concat!(env!("OUT_DIR"), "/apply.rs"));

/// The number that fills a constant, or NaN. It equals a literal that it is a rounding of.
#[derive(Clone, Copy)]
pub(crate) struct Filler(pub f64);

impl PartialEq<f64> for Filler {
    fn eq(&self, literal: &f64) -> bool {
        self.0 == *literal
            || literal.is_finite()
                && (self.0 - literal).abs() <= literal.abs() * f64::from(f32::EPSILON) * 0.75
    }
}

/// What `{…}` stands for in a rule: the whole op. It is `None` where a rule writes none.
pub(crate) type Attributes = Option<Op>;

/// How often each value of the new function is used. One that is absent was made by a rule, for one use.
pub(crate) type Uses = HashMap<Value, u32>;

pub(crate) struct Rewriter<'a> {
    pub b: &'a Builder,
    pub layout_is_chosen: bool,
    uses: &'a Uses,
    fuel: &'a mut u64,
    fired: &'a mut dyn FnMut(&str, &str),
    /// The roots being rewritten, innermost last, each with its replacement so far.
    roots: Vec<(Value, Option<Value>)>,
}

impl<'a> Rewriter<'a> {
    pub fn new(
        b: &'a Builder,
        uses: &'a Uses,
        layout_is_chosen: bool,
        fuel: &'a mut u64,
        fired: &'a mut dyn FnMut(&str, &str),
    ) -> Self {
        Self { b, layout_is_chosen, uses, fuel, fired, roots: Vec::new() }
    }

    /// A value equal to `v`, to which no rule applies.
    pub fn simplify(&mut self, v: Value) -> Value {
        if self.roots.len() == MAX_DEPTH {
            return v;
        }
        self.roots.push((v, Some(v)));
        apply(self, v);
        self.roots.pop().and_then(|root| root.1).unwrap_or(v)
    }

    pub fn used_once(&self, v: Value) -> bool {
        self.uses.get(&v).is_none_or(|&count| count == 1)
    }

    fn op(&self, v: Value) -> Kind {
        Kind::of(&self.b[v].op)
    }

    fn peek(&self, v: Value) -> Option<Kind> {
        Some(self.op(v))
    }

    fn arg(&self, v: Value, index: usize) -> Value {
        self.b[v].inputs[index]
    }

    /// Types are inferred, so rules have none to pass around.
    fn ty(&self, _: Value) {}

    fn int(&self, v: Value) -> Filler {
        Filler(self.b.splat(v).unwrap_or(f64::NAN))
    }

    fn sym(&self, v: Value) -> Attributes {
        Some(self.b[v].op.clone())
    }

    fn fire(&mut self, rule: usize) -> bool {
        let Some(rest) = self.fuel.checked_sub(1) else { return false };
        *self.fuel = rest;
        (self.fired)(APPLY_RULES[rule].0, APPLY_RULES[rule].1);
        true
    }

    fn make(&mut self, kind: Kind, _: (), number: f64, op: Attributes, inputs: &[Value]) -> Value {
        let root = self.roots[self.roots.len() - 1].0;
        match kind.plain().or(op) {
            Some(op) => self.checked(self.b.op(op, inputs)),
            None => self.b.scalar(self.b.dtype(root), number),
        }
    }

    /// Simplifies a new node. If it could not be built, the rule is abandoned.
    fn checked(&mut self, made: Result<Value>) -> Value {
        let root = self.roots.len() - 1;
        made.map(|value| self.simplify(value)).unwrap_or_else(|_| {
            self.roots[root].1 = None;
            self.roots[root].0
        })
    }

    fn rewrite(&mut self, v: Value, kind: Kind, _: (), number: f64, op: Attributes, inputs: &[Value]) {
        let result = self.make(kind, (), number, op, inputs);
        self.replace(v, result);
    }

    fn replace(&mut self, v: Value, mut with: Value) {
        let (wanted, got) = (self.b.shape(v), self.b.shape(with));
        let may_be_smaller =
            |(&wanted, &got): (&Dim, &Dim)| wanted != got && (got == Dim::ONE || self.is_elementwise(v));
        if wanted.len() != got.len() || wanted.iter().zip(got).any(may_be_smaller) {
            with = self.checked(self.b.broadcast(with, wanted));
        }
        let root = self.roots.len() - 1;
        self.roots[root].1 = self.roots[root].1.and(Some(with));
    }

    fn is_elementwise(&self, v: Value) -> bool {
        matches!(self.b[v].op, Op::Binary(_) | Op::Unary(_) | Op::Select)
    }
}
