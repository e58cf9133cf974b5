//! Finds the phis of loops that only ever go up, or only down, as long as no step wraps.

use gust_ssa::{Block, Dominators, Func, Op, Value};
use smallvec::SmallVec;

use crate::alias::split_sum;
use crate::flow::phis;

const MAX_NODES: usize = 16;

/// A phi that moves away from its first value.
pub struct Induction {
    pub phi: Value,
    pub start: Value,
    pub is_rising: bool,
    /// The `Add`s of constants between the phi and its back edges.
    pub steps: SmallVec<[Value; 2]>,
}

/// The inductions among the phis of `header`.
pub fn inductions<'a>(
    func: &'a Func,
    tree: &'a Dominators,
    header: Block,
) -> impl Iterator<Item = Induction> + 'a {
    phis(func, header).iter().filter_map(move |&phi| {
        let mut start = None;
        let mut pending = SmallVec::<[Value; MAX_NODES]>::new();
        for (&pred, &arg) in func[header].preds.iter().zip(func.args(phi)) {
            if tree.dominates(header, pred) {
                pending.push(arg);
            } else if start.replace(arg).is_some_and(|other| other != arg) {
                return None;
            }
        }
        let steps = steps(func, phi, pending)?;
        let is_rising = split_sum(func, *steps.first()?).1 > 0;
        let is_steady = steps.iter().all(|&step| (split_sum(func, step).1 > 0) == is_rising);
        is_steady.then_some(Induction { phi, start: start?, is_rising, steps })
    })
}

/// Follows `pending` back to `phi`, through nothing but other phis and additions of constants.
fn steps(func: &Func, phi: Value, mut pending: SmallVec<[Value; MAX_NODES]>) -> Option<SmallVec<[Value; 2]>> {
    let mut seen = SmallVec::<[Value; MAX_NODES]>::from_slice(&[phi]);
    let mut steps = SmallVec::new();
    while let Some(value) = pending.pop() {
        if seen.contains(&value) {
            continue;
        }
        if seen.len() == MAX_NODES {
            return None;
        }
        seen.push(value);
        match split_sum(func, value) {
            _ if func[value].op == Op::Phi => pending.extend_from_slice(func.args(value)),
            (_, 0) => return None,
            (base, _) => {
                steps.push(value);
                pending.push(base);
            }
        }
    }
    Some(steps)
}
