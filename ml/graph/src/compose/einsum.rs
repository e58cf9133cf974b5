//! Einstein summation, as transpositions and batched matrix products.

use crate::{Binary, Builder, Dim, Op, Reduction, Value};
use anyhow::{Context, Result, ensure};

/// A tensor with a letter for each axis. The axes that `...` covers get digits, aligned at the right.
#[derive(Clone)]
struct Labelled {
    value: Value,
    labels: Vec<u8>,
}

fn labels(term: &str, covered: usize) -> Vec<u8> {
    let digits: Vec<_> = (0..covered as u8).rev().collect();
    term.split("...").map(str::as_bytes).collect::<Vec<_>>().join(&digits[..])
}

impl Builder {
    /// Evaluates an equation such as `bij,bjk->bik`.
    pub fn einsum(&self, equation: &str, operands: &[Value]) -> Result<Value> {
        let equation = equation.replace(' ', "");
        let (left, right) =
            equation.split_once("->").map_or((&equation[..], None), |(left, right)| (left, Some(right)));
        let mismatch = || format!("the equation `{equation}` does not fit its operands");
        ensure!(left.split(',').count() == operands.len(), mismatch());
        let mut terms = Vec::new();
        let mut covered = 0;
        for (term, &value) in left.split(',').zip(operands) {
            let extra = self.rank(value).checked_sub(labels(term, 0).len()).with_context(mismatch)?;
            covered = covered.max(extra);
            terms.push(Labelled { value, labels: labels(term, extra) });
            ensure!(labels(term, extra).len() == self.rank(value), mismatch());
        }
        let output = right.map(|term| labels(term, covered)).unwrap_or_else(|| {
            let single =
                (b'A'..=b'z').filter(|&letter| left.bytes().filter(|&other| other == letter).count() == 1);
            labels("...", covered).into_iter().chain(single).collect()
        });
        let mut result = self.take_diagonals(terms[0].clone())?;
        for (index, term) in terms.iter().enumerate().skip(1) {
            let needed: Vec<_> =
                terms[index + 1..].iter().flat_map(|later| &later.labels).chain(&output).copied().collect();
            result = self.contract(result, self.take_diagonals(term.clone())?, &needed)?;
        }
        self.arrange(&self.sum_out(result, &output)?, &output).with_context(mismatch)
    }

    /// Merges the axes that share a label.
    fn take_diagonals(&self, mut x: Labelled) -> Result<Labelled> {
        while let Some(second) = (0..x.labels.len()).find(|&axis| x.labels[..axis].contains(&x.labels[axis]))
        {
            let first =
                x.labels.iter().position(|&label| label == x.labels[second]).expect("it was just found");
            let shape = self.shape(x.value);
            let diagonal =
                self.binary(Binary::Equal, self.positions(shape, first)?, self.positions(shape, second)?)?;
            x.value = self.reduce_keeping(
                Reduction::Sum,
                self.select(diagonal, x.value, 0.0)?,
                &[second as i64],
                false,
            )?;
            x.labels.remove(second);
        }
        Ok(x)
    }

    fn sum_out(&self, x: Labelled, needed: &[u8]) -> Result<Labelled> {
        let axes: Vec<_> =
            (0..).zip(&x.labels).filter(|(_, label)| !needed.contains(label)).map(|(axis, _)| axis).collect();
        let value = self.reduce_keeping(Reduction::Sum, x.value, &axes, false)?;
        Ok(Labelled { value, labels: x.labels.into_iter().filter(|label| needed.contains(label)).collect() })
    }

    fn arrange(&self, x: &Labelled, order: &[u8]) -> Result<Value> {
        let axes: Option<Vec<_>> =
            order.iter().map(|label| x.labels.iter().position(|own| own == label)).collect();
        self.transpose(x.value, axes.context("a label of the result is in no operand")?)
    }

    fn contract(&self, a: Labelled, b: Labelled, needed: &[u8]) -> Result<Labelled> {
        let a = self.sum_out(a, &[needed, &b.labels].concat())?;
        let b = self.sum_out(b, &[needed, &a.labels].concat())?;
        let (shared, rows): (Vec<u8>, Vec<u8>) = a.labels.iter().partition(|label| b.labels.contains(label));
        let (batch, inner): (Vec<u8>, Vec<u8>) = shared.iter().partition(|label| needed.contains(label));
        let columns: Vec<_> = b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
        let left = self.arrange(&a, &[&batch[..], &rows, &inner].concat())?;
        let right = self.arrange(&b, &[&batch[..], &inner, &columns].concat())?;
        let (left_batch, rest) = self.shape(left).split_at(batch.len());
        let (row_sizes, inner_sizes) = rest.split_at(rows.len());
        let (right_batch, rest) = self.shape(right).split_at(batch.len());
        let (depth_sizes, column_sizes) = rest.split_at(inner.len());
        let merged = |sizes: &[Dim]| vec![sizes.iter().product()];
        // Against a plain matrix the rows can stay apart, which saves reshaping dynamic axes.
        let row_shape =
            if batch.is_empty() && !rows.is_empty() { row_sizes.to_vec() } else { merged(row_sizes) };
        let left = self.reshape(left, [left_batch, &row_shape, &merged(inner_sizes)].concat())?;
        let right =
            self.reshape(right, [right_batch, &merged(depth_sizes), &merged(column_sizes)].concat())?;
        let product = self.op(Op::MatMul([false; 2]), &[left, right])?;
        let value =
            self.reshape(product, [&self.shape(product)[..batch.len()], row_sizes, column_sizes].concat())?;
        Ok(Labelled { value, labels: [batch, rows, columns].concat() })
    }
}
