//! Builds `If` and `While` from callbacks that translate the source's subgraphs.

use crate::{Builder, DType, Dim, Loop, Op, Type, Value};
use anyhow::{Result, ensure};
use std::sync::Arc;

/// Which subgraph of a loop is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopPart {
    Condition,
    Body,
}

impl Builder {
    /// Takes the results of an op that has several.
    pub fn results(&self, op: Value, types: impl IntoIterator<Item = Type>) -> Result<Vec<Value>> {
        types.into_iter().enumerate().map(|(index, ty)| self.op(Op::Result(index, ty), &[op])).collect()
    }

    /// Builds a conditional, or only the branch taken if the condition is constant.
    pub fn conditional(
        &self,
        condition: Value,
        branch: &mut dyn FnMut(bool) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let condition = self.truth(condition)?;
        if let Some(taken) = self.splat(condition) {
            return branch(taken != 0.0);
        }
        let branches = [self.region(|| branch(true))?, self.region(|| branch(false))?];
        ensure!(
            branches[0].results.len() == branches[1].results.len(),
            "the branches have different numbers of results"
        );
        let pairs = branches[0].results.iter().zip(&branches[1].results);
        let types = pairs.map(|(&a, &b)| join(&self[a].ty, &self[b].ty)).collect::<Result<Vec<_>>>()?;
        self.results(self.op(Op::If(Arc::new(branches)), &[condition])?, types)
    }

    /// Builds a loop, and gives the variables' final values.
    ///
    /// It starts from the guess that no variable changes, and translates the body again with weaker
    /// assumptions until they hold. So invariants stay constant, and only axes that grow become dynamic.
    pub fn while_loop(
        &self,
        initial: &[Value],
        part: &mut impl FnMut(LoopPart, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let mut current = initial.to_vec();
        let body = loop {
            let body = self.region(|| part(LoopPart::Body, &current))?;
            ensure!(
                body.results.len() == initial.len(),
                "the body has {} results for {} variables",
                body.results.len(),
                initial.len()
            );
            let before = current.clone();
            for ((variable, &first), &next) in current.iter_mut().zip(initial).zip(&body.results) {
                let ty = self.widen(first, *variable, next)?;
                if next != *variable && (*variable == first || ty != self[*variable].ty) {
                    *variable = self.op(Op::Param(ty), &[])?;
                }
            }
            if current == before {
                break body;
            }
        };
        let condition = self.region(|| {
            let results = part(LoopPart::Condition, &current)?;
            ensure!(results.len() == 1, "the condition has {} results", results.len());
            Ok(vec![self.truth(results[0])?])
        })?;
        let varying: Vec<_> = (0..initial.len()).filter(|&index| current[index] != initial[index]).collect();
        let pick = |values: &[Value]| crate::permute(values, &varying);
        let body = crate::Region { results: pick(&body.results), nodes: body.nodes };
        let op =
            self.op(Op::While(Arc::new(Loop { params: pick(&current), condition, body })), &pick(initial))?;
        let mut finals = initial.to_vec();
        for (position, &index) in varying.iter().enumerate() {
            let ty = join(&self[initial[index]].ty, &self[current[index]].ty)?;
            finals[index] = self.op(Op::Result(position, ty), &[op])?;
        }
        Ok(finals)
    }

    /// The variable's type, with a symbol of its own for each axis that the body is seen to change.
    fn widen(&self, first: Value, variable: Value, next: Value) -> Result<Type> {
        let mut ty = join(&self[variable].ty, &self[next].ty)?;
        for (axis, size) in ty.shape.iter_mut().enumerate() {
            if self.shape(variable)[axis] != self.shape(first)[axis] {
                *size = self.shape(variable)[axis];
            }
        }
        Ok(ty)
    }

    fn truth(&self, value: Value) -> Result<Value> {
        self.reshape(self.cast(value, DType::Bool)?, [])
    }
}

/// A type that describes both, with a new symbol wherever they differ.
fn join(a: &Type, b: &Type) -> Result<Type> {
    ensure!(
        a.dtype == b.dtype && a.shape.len() == b.shape.len(),
        "a value is {a:?} on one path and {b:?} on another"
    );
    let shape: Vec<_> =
        a.shape.iter().zip(&b.shape).map(|(&a, &b)| if a == b { a } else { Dim::fresh() }).collect();
    Ok(Type::new(a.dtype, shape))
}
