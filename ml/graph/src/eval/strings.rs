//! Strings, which ops only move and compare. They are numbered, and the op runs on the numbers.

use crate::{Binary, DType, Op, Tensor};
use anyhow::{Result, ensure};
use bytes::Bytes;
use std::collections::HashMap;

pub fn compute(op: &Op, inputs: &[Tensor]) -> Result<Tensor> {
    let compares = matches!(op, Op::Binary(Binary::Equal | Binary::NotEqual));
    ensure!(compares || op.only_moves(), "{} is not defined on strings", op.name());
    let (mut numbers, mut distinct) = (HashMap::<Bytes, i64>::new(), Vec::new());
    let mut operands = inputs.to_vec();
    for operand in operands.iter_mut().filter(|operand| operand.dtype == DType::String) {
        let number = |text| {
            *numbers.entry(text).or_insert_with_key(|text| {
                distinct.push(text.clone());
                distinct.len() as i64 - 1
            })
        };
        *operand = Tensor::i32s(operand.strings()?.into_iter().map(number)).reshaped(operand.shape.clone());
    }
    let result = super::compute(op, &operands)?;
    if compares {
        return Ok(result);
    }
    let strings: Vec<_> = result.i64s().into_iter().map(|number| distinct[number as usize].clone()).collect();
    Tensor::from_strings(result.shape, &strings)
}
