//! Sorting, searching, and reductions over the elements that share an index.

use super::Formula;
use crate::{Binary, Builder, DType, Dim, Op, Reduction, Span, Unary, Value};
use anyhow::{Result, ensure};

/// The distinct elements of a vector. All of these are `i32` vectors.
pub struct Distinct {
    /// Where each distinct element first occurs.
    pub firsts: Value,
    /// For each element, which distinct one it is.
    pub groups: Value,
    /// How often each distinct element occurs.
    pub counts: Value,
}

impl Builder {
    /// Maps elements so that their order is reversed. It is its own inverse.
    pub fn flip_order(&self, x: Value) -> Result<Value> {
        if self.dtype(x).is_integer() { self.formula(Formula::BitNot, x) } else { self.unary(Unary::Neg, x) }
    }

    /// The indices that sort the last axis upward. Equal elements keep their order.
    pub fn sorting_order(&self, x: Value) -> Result<Value> {
        Ok(self.top_k(self.flip_order(x)?, self.size(x, -1)?)?[1])
    }

    /// Finds the distinct rows of a matrix, in ascending order or else in the order of their first occurrences.
    pub fn distinct_rows(&self, rows: Value, sorted: bool) -> Result<Distinct> {
        let length = self.size(rows, 0)?;
        let mut order = self.iota(DType::I32, length)?;
        for column in self.unstack(rows, 1, self.static_size(rows, 1)?)?.into_iter().rev() {
            order = self.gather(order, self.sorting_order(self.gather(column, order, 0)?)?, 0)?;
        }
        let ascending = self.gather(rows, order, 0)?;
        let steps = self.iota(DType::I32, length)?;
        let previous = self.gather(ascending, self.max(self.sub(steps, 1.0)?, 0.0)?, 0)?;
        let differs = self.reduce_keeping(
            Reduction::Any,
            self.binary(Binary::NotEqual, ascending, previous)?,
            &[1],
            false,
        )?;
        let starts = self.binary(Binary::Or, differs, self.equal(steps, 0.0)?)?;
        let mut firsts = self.compress(order, starts, 0)?;
        let running = Op::CumSum { axis: 0, exclusive: false, reverse: false };
        let ranks = self.sub(self.op(running, &[self.cast(starts, DType::I32)?])?, 1.0)?;
        let mut groups = self.gather(ranks, self.sorting_order(order)?, 0)?;
        if !sorted {
            let by_occurrence = self.sorting_order(firsts)?;
            firsts = self.gather(firsts, by_occurrence, 0)?;
            groups = self.gather(self.sorting_order(by_occurrence)?, groups, 0)?;
        }
        let ones = self.fill(DType::I32, 1.0, [length])?;
        let counts = self.segments(Reduction::Sum, ones, groups, self.size(firsts, 0)?)?;
        Ok(Distinct { firsts, groups, counts })
    }

    /// Keeps the positions of an axis at which a vector is true.
    pub fn compress(&self, x: Value, condition: Value, axis: i64) -> Result<Value> {
        self.gather(x, self.squeeze(self.op(Op::NonZero(Dim::fresh()), &[condition])?, &[1])?, axis)
    }

    /// How many elements are true along the last axis, as `i32`.
    pub fn count_true(&self, conditions: Value) -> Result<Value> {
        self.reduce_keeping(Reduction::Sum, self.cast(conditions, DType::I32)?, &[-1], false)
    }

    /// Reduces the parts of `x` that share an id into one of `count` rows. The ids have the shape of the
    /// first axes of `x`, and a negative one leaves its part out.
    pub fn segments(&self, reduction: Reduction, x: Value, ids: Value, count: Dim) -> Result<Value> {
        ensure!(self.rank(ids) <= self.rank(x), "the ids {:?} do not fit {:?}", self[ids].ty, self[x].ty);
        let (length, part) = (self[ids].ty.elements(), &self.shape(x)[self.rank(ids)..]);
        let operands = [self.reshape(x, [&[length], part].concat())?, self.reshape(ids, [length])?];
        self.op(Op::Segments(reduction, count), &operands)
    }

    /// Combines updates with the parts of `x` at rows of coordinates, which may repeat.
    pub fn scatter_reduce(
        &self,
        reduction: Reduction,
        x: Value,
        indices: Value,
        updates: Value,
    ) -> Result<Value> {
        if self.dtype(x) == DType::Bool {
            let [x, updates] = [x, updates].map(|truths| self.cast(truths, DType::I32));
            return self.cast(self.scatter_reduce(reduction, x?, indices, updates?)?, DType::Bool);
        }
        let sum = |values| self.op(Op::ScatterNd(self.shape(x).to_vec()), &[indices, values]);
        let counts = || sum(self.fill(DType::I32, 1.0, self.shape(updates))?);
        let function = match reduction {
            Reduction::Sum => return self.add(x, sum(updates)?),
            Reduction::Mean => {
                let terms = self.cast(self.add(counts()?, 1.0)?, self.dtype(x))?;
                let divide = if self.dtype(x).is_integer() { Binary::FloorDiv } else { Binary::Div };
                return self.binary(divide, self.add(x, sum(updates)?)?, terms);
            }
            Reduction::Product => Binary::Mul,
            Reduction::Max => Binary::Max,
            _ => Binary::Min,
        };
        // Numbering the parts of `x`, and gathering the numbers, makes one id of each row of coordinates.
        let outer = &self.shape(x)[..self.rank(x).min(self.static_size(indices, -1)? as usize)];

        let ids = self.op(Op::GatherNd, &[self.serial_numbers(outer)?, indices])?;
        let reduced =
            self.reshape(self.segments(reduction, updates, ids, outer.iter().product())?, self.shape(x))?;
        self.select(self.less(0.0, counts()?)?, self.binary(function, x, reduced)?, x)
    }

    /// The running products along an axis.
    pub fn cumulative_product(&self, x: Value, axis: i64, exclusive: bool, reverse: bool) -> Result<Value> {
        let step = if reverse { -1 } else { 1 };
        let ordered = |x| self.slice_axis(x, 0, Span::new(None, None, step, self.size(x, 0)?));
        let rows = ordered(self.move_axis(x, axis, 0)?)?;
        let ones = self.fill(self.dtype(x), 1.0, &self.shape(rows)[1..])?;
        let results = self.repeat(self.size(rows, 0)?, &[ones], &|index, state| {
            let next = self.mul(state[0], self.gather(rows, index, 0)?)?;
            Ok(vec![next, if exclusive { state[0] } else { next }])
        })?;
        self.move_axis(ordered(results[1])?, 0, axis)
    }
}
