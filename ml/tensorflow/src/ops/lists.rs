//! Tensor lists, as tensors with one more axis.
//!
//! A list declares the shape of its elements only in part, with a dynamic batch left open. Here that
//! shape comes from the first element stored, whose sizes are symbolic, so no part of it has to be static.

use super::Table;
use super::Translation::{Items, One};
use crate::call::{Call, Item};
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{DType, Dim, Value};

pub(super) const OPS: Table = &[
    ("EmptyTensorList", Items(|n| Ok(vec![Item::BlankList(n.required_dtype("element_dtype")?, Dim::ZERO)]))),
    ("TensorListFromTensor", Items(|n| n.b.axis(n.x()?, 0).and(n.x()).map(|stack| vec![Item::List(stack)]))),
    ("TensorListGather", One(|n| n.b.gather(declared(n, 2)?, n.input(1)?, 0))),
    ("TensorListGetItem", One(|n| n.b.gather(declared(n, 2)?, n.input(1)?, 0))),
    ("TensorListLength", One(|n| n.b.dim_scalar(DType::I32, n.b.size(stack(n, &|| Ok(Vec::new()))?, 0)?))),
    ("TensorListPopBack", Items(pop)),
    (
        "TensorListPushBack",
        Items(|n| Ok(vec![Item::List(n.b.concat(&[holding(n, 1)?, n.b.unsqueeze(n.input(1)?, &[0])?], 0)?)])),
    ),
    (
        "TensorListReserve",
        Items(|n| Ok(vec![Item::BlankList(n.required_dtype("element_dtype")?, n.b.to_dim(n.input(1)?)?)])),
    ),
    ("TensorListSetItem", Items(set)),
    ("TensorListStack", One(|n| declared(n, 1))),
];

/// The first input's elements. A blank list holds zeros of the shape that `element` gives.
fn stack(n: &Call, element: &dyn Fn() -> Result<Vec<Dim>>) -> Result<Value> {
    match *n.item(0)? {
        Item::List(stack) => Ok(stack),
        Item::BlankList(dtype, length) => n.b.fill(dtype, 0.0, [vec![length], element()?].concat()),
        _ => bail!("its first input is not a list"),
    }
}

/// The list, for an op that has the element shape as an input.
fn declared(n: &Call, shape: usize) -> Result<Value> {
    stack(n, &|| {
        let dims = n.dims(shape)?;
        ensure!(
            !dims.contains(&Dim::Known(-1)),
            "the list is read before the shape of its elements is known"
        );
        Ok(dims)
    })
}

/// The list, for an op that has an element as an input.
fn holding(n: &Call, element: usize) -> Result<Value> {
    stack(n, &|| Ok(n.b.shape(n.input(element)?).to_vec()))
}

fn set(n: &Call) -> Result<Vec<Item>> {
    let (b, mut list, index, element) = (n.b, holding(n, 2)?, n.input(1)?, n.input(2)?);
    ensure!(
        !b.shape(list)[1..].iter().zip(b.shape(element)).any(|(a, b)| a.conflicts(*b)),
        "the elements of a list must have one shape"
    );
    if n.flag("resize_if_index_out_of_bounds") {
        let mut pads = vec![(Dim::ZERO, Dim::ZERO); b.rank(list)];
        pads[0].1 = (b.to_dim(index)? + 1 - b.size(list, 0)?).at_least(0);
        list = b.pad(list, pads, 0.0)?;
    }
    Ok(vec![Item::List(b.set_row(list, index, element)?)])
}

fn pop(n: &Call) -> Result<Vec<Item>> {
    let parts = n.b.split(declared(n, 1)?, 0, &[Dim::Known(-1), Dim::ONE])?;
    Ok(vec![Item::List(parts[0]), Item::Tensor(n.b.squeeze(parts[1], &[0])?)])
}
