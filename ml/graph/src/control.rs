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

/// One iteration of a loop that collects rows. It takes its `i32` index and the state, and gives the next
/// state followed by the rows.
pub type Step<'a> = &'a dyn Fn(Value, &[Value]) -> Result<Vec<Value>>;

/// What a loop has collected, of one result of its steps.
#[derive(Clone, Copy)]
pub enum Rows {
    /// Along a new first axis.
    Stacked(Value),
    /// Along the one axis whose size each step computes anew. `count` is the number of steps.
    Joined { whole: Value, axis: usize, count: Dim },
}

impl Rows {
    /// The rows along a new first axis, for a source that promises that they have one shape.
    pub fn stacked(self, b: &Builder) -> Result<Value> {
        match self {
            Self::Stacked(stack) => Ok(stack),
            Self::Joined { whole, axis, count } => {
                let shape = b.shape(whole);
                let split =
                    [&shape[..axis], &[count, shape[axis].floor_div(count.at_least(1))], &shape[axis + 1..]];
                b.move_axis(b.reshape(whole, split.concat())?, axis as i64, 0)
            }
        }
    }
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

    /// Runs a step a known number of times. Gives the last state, followed by each kind of row stacked.
    pub fn repeat(&self, count: Dim, state: &[Value], step: Step) -> Result<Vec<Value>> {
        if count == Dim::ONE {
            let mut results = step(self.scalar(DType::I32, 0.0), state)?;
            for row in results.iter_mut().skip(state.len()) {
                *row = self.unsqueeze(*row, &[0])?;
            }
            return Ok(results);
        }
        let limit = self.dim_scalar(DType::I32, count)?;
        let (state, rows) = self.collect(Some(count), state, step, &|index, _| self.less(index, limit))?;
        state.into_iter().map(Ok).chain(rows.into_iter().map(|rows| rows.stacked(self))).collect()
    }

    /// Like [`Builder::repeat`], for as long as a condition holds. Without a count, the stacks grow as it goes.
    pub fn collect(
        &self,
        count: Option<Dim>,
        state: &[Value],
        step: Step,
        goes_on: &dyn Fn(Value, &[Value]) -> Result<Value>,
    ) -> Result<(Vec<Value>, Vec<Rows>)> {
        let mut initial = [&[self.scalar(DType::I32, 0.0)], state].concat();
        let (rows, varying_axes): (Vec<_>, Vec<_>) = self.row_types(&initial, step)?.into_iter().unzip();
        for (row, varying) in rows.iter().zip(&varying_axes) {
            let mut shape = row.shape.clone();
            match *varying {
                Some(axis) => shape[axis] = Dim::ZERO,
                None => shape.insert(0, count.unwrap_or(Dim::ZERO)),
            }
            initial.push(self.fill(row.dtype, 0.0, shape)?);
        }
        let finals = self.while_loop(&initial, &mut |part, variables| {
            let (index, (current, stacks)) = (variables[0], variables[1..].split_at(state.len()));
            if part == LoopPart::Condition {
                return Ok(vec![goes_on(index, current)?]);
            }
            let mut next = step(index, current)?;
            for ((row, &stack), varying) in next.iter_mut().skip(state.len()).zip(stacks).zip(&varying_axes) {
                *row = match (*varying, count) {
                    (Some(axis), _) => self.concat(&[stack, *row], axis as i64)?,
                    (None, Some(_)) => self.set_row(stack, index, *row)?,
                    (None, None) => self.concat(&[stack, self.unsqueeze(*row, &[0])?], 0)?,
                };
            }
            Ok([vec![self.add(index, 1.0)?], next].concat())
        })?;
        let (last, stacks) = finals[1..].split_at(state.len());
        let collected = |(&whole, varying): (&Value, Option<usize>)| match varying {
            Some(axis) => Ok(Rows::Joined { whole, axis, count: self.to_dim(finals[0])? }),
            None => Ok(Rows::Stacked(whole)),
        };
        Ok((last.to_vec(), stacks.iter().zip(varying_axes).map(collected).collect::<Result<_>>()?))
    }

    /// The type of each row that a step gives, and the axis, if any, whose size is computed inside the loop.
    /// They come from a trial of the loop, which is dropped. `initial` starts with the index.
    fn row_types(&self, initial: &[Value], step: Step) -> Result<Vec<(Type, Option<usize>)>> {
        let (newest, mut rows) = (Dim::fresh().symbols()[0], Vec::new());
        let mut part = |part, variables: &[Value]| {
            if part == LoopPart::Condition {
                return Ok(vec![self.scalar(DType::Bool, 0.0)]);
            }
            let mut next =
                [vec![self.add(variables[0], 1.0)?], step(variables[0], &variables[1..])?].concat();
            ensure!(next.len() >= initial.len(), "the body has too few outputs");
            rows = next.split_off(initial.len());
            Ok(next)
        };
        self.region(|| self.while_loop(initial, &mut part))?;
        let describe = |row: Value| {
            let varies =
                |&axis: &usize| self.shape(row)[axis].symbols().iter().any(|&symbol| symbol > newest);
            let mut varying = (0..self.rank(row)).filter(varies);
            let axis = varying.next();
            ensure!(
                varying.next().is_none(),
                "the loop collects {:?}, and computes more than one of its sizes",
                self[row].ty
            );
            Ok((self[row].ty.clone(), axis))
        };
        rows.into_iter().map(describe).collect()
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
        "a value is {a:?} on one path and {b:?} on another; if a size decides the path, give it with --shape"
    );
    let shape: Vec<_> =
        a.shape.iter().zip(&b.shape).map(|(&a, &b)| if a == b { a } else { Dim::fresh() }).collect();
    Ok(Type::new(a.dtype, shape))
}
