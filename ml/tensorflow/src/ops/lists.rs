//! Tensor lists, and the tensor arrays that came before them, as tensors with one more axis.
//!
//! A list declares the shape of its elements only in part, with a dynamic batch left open. Here that
//! shape comes from the first element stored, whose sizes are symbolic, so no part of it has to be static.
//!
//! An array has a handle, and a flow value that orders the ops on it. Here the flow is the list, and the
//! handle says only whether the array may grow.

use super::Table;
use super::Translation::{Items, One};
use crate::call::{Call, Item};
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{DType, Dim, Reduction, Value};

pub(super) const OPS: Table = &[
    ("EmptyTensorList", Items(|n| Ok(vec![blank(n, Dim::ZERO)?]))),
    ("TensorArrayConcatV3", One(|n| joined(n, filled(n, 1)?))),
    ("TensorArrayGatherV3", One(|n| gather(n, filled(n, 2)?))),
    ("TensorArrayReadV3", One(|n| gather(n, filled(n, 2)?))),
    ("TensorArrayScatterV3", Items(|n| scatter(n, n.item(3)?, n.input(1)?, n.input(2)?))),
    ("TensorArraySizeV3", One(|n| length(n, 1))),
    ("TensorArrayV3", Items(array)),
    ("TensorArrayWriteV3", Items(|n| set(n, 3, n.b.splat(n.x()?) == Some(1.0)))),
    ("TensorListConcatV2", One(|n| joined(n, declared(n, 1)?))),
    ("TensorListFromTensor", Items(|n| n.b.axis(n.x()?, 0).and(n.x()).map(|stack| vec![Item::List(stack)]))),
    ("TensorListGather", One(|n| gather(n, declared(n, 2)?))),
    ("TensorListGetItem", One(|n| gather(n, declared(n, 2)?))),
    ("TensorListLength", One(|n| length(n, 0))),
    ("TensorListPopBack", Items(pop)),
    ("TensorListPushBack", Items(push)),
    ("TensorListReserve", Items(|n| Ok(vec![blank(n, n.b.to_dim(n.input(1)?)?)?]))),
    ("TensorListScatterIntoExistingList", Items(|n| scatter(n, n.item(0)?, n.input(2)?, n.input(1)?))),
    ("TensorListSetItem", Items(|n| set(n, 0, n.flag("resize_if_index_out_of_bounds")))),
    ("TensorListStack", One(|n| declared(n, 1))),
];

const SHAPELESS: &str = "the list is read before the shape of its elements is known";

fn blank(n: &Call, length: Dim) -> Result<Item> {
    Ok(Item::BlankList(n.required_dtype("element_dtype")?, length))
}

fn array(n: &Call) -> Result<Vec<Item>> {
    let grows = n.b.scalar(DType::Bool, n.flag("dynamic_size").into());
    Ok(vec![Item::Tensor(grows), Item::BlankList(n.required_dtype("dtype")?, n.b.to_dim(n.x()?)?)])
}

/// A list's elements. A blank list holds zeros of the shape that `element` gives.
fn stack(n: &Call, list: &Item, element: &dyn Fn() -> Result<Vec<Dim>>) -> Result<Value> {
    match *list {
        Item::List(stack) => Ok(stack),
        Item::BlankList(dtype, length) => n.b.fill(dtype, 0.0, [vec![length], element()?].concat()),
        _ => bail!("its input is not a list"),
    }
}

/// The list that is the first input, for an op that has the element shape as another.
fn declared(n: &Call, shape: usize) -> Result<Value> {
    stack(n, n.item(0)?, &|| {
        let dims = n.dims(shape)?;
        ensure!(!dims.contains(&Dim::Known(-1)), SHAPELESS);
        Ok(dims)
    })
}

/// A list that has been written to.
fn filled(n: &Call, list: usize) -> Result<Value> {
    stack(n, n.item(list)?, &|| bail!(SHAPELESS))
}

/// A list that an element of this shape is about to join.
fn holding(n: &Call, list: &Item, element: &[Dim]) -> Result<Value> {
    let stack = stack(n, list, &|| Ok(element.to_vec()))?;
    let differs = n.b.shape(stack)[1..].iter().zip(element).any(|(a, b)| a.conflicts(*b));
    ensure!(!differs, "the elements of a list must have one shape");
    Ok(stack)
}

fn length(n: &Call, list: usize) -> Result<Value> {
    n.b.dim_scalar(DType::I32, n.b.size(stack(n, n.item(list)?, &|| Ok(Vec::new()))?, 0)?)
}

fn gather(n: &Call, stack: Value) -> Result<Value> {
    if n.b.is_iota(n.input(1)?, n.b.size(stack, 0)?) { Ok(stack) } else { n.b.gather(stack, n.input(1)?, 0) }
}

fn joined(n: &Call, stack: Value) -> Result<Value> {
    let [length, rows, rest @ ..] = n.b.shape(stack) else { bail!("scalars cannot be joined") };
    n.b.reshape(stack, [&[*length * *rows], rest].concat())
}

/// The list, made long enough to have the index.
fn reaching(n: &Call, stack: Value, index: Value) -> Result<Value> {
    n.b.fit(stack, 0, n.b.size(stack, 0)?.at_least(n.b.to_dim(index)? + 1))
}

fn set(n: &Call, list: usize, grows: bool) -> Result<Vec<Item>> {
    let (index, element) = (n.input(1)?, n.input(2)?);
    let stack = holding(n, n.item(list)?, n.b.shape(element))?;
    Ok(vec![Item::List(n.b.set_row(
        if grows { reaching(n, stack, index)? } else { stack },
        index,
        element,
    )?)])
}

fn scatter(n: &Call, list: &Item, indices: Value, elements: Value) -> Result<Vec<Item>> {
    let (b, count) = (n.b, n.b.size(elements, 0)?);
    let stack = holding(n, list, &b.shape(elements)[1..])?;
    if b.is_iota(indices, count) && b.size(stack, 0)?.at_least(count) == count {
        return Ok(vec![Item::List(elements)]);
    }
    let stack = reaching(n, stack, b.reduce_all(Reduction::Max, indices)?)?;
    Ok(vec![Item::List(b.scatter_replace(stack, b.unsqueeze(indices, &[1])?, elements)?)])
}

fn push(n: &Call) -> Result<Vec<Item>> {
    let stack = holding(n, n.item(0)?, n.b.shape(n.input(1)?))?;
    Ok(vec![Item::List(n.b.concat(&[stack, n.b.unsqueeze(n.input(1)?, &[0])?], 0)?)])
}

fn pop(n: &Call) -> Result<Vec<Item>> {
    let parts = n.b.split(declared(n, 1)?, 0, &[Dim::Known(-1), Dim::ONE])?;
    Ok(vec![Item::List(parts[0]), Item::Tensor(n.b.squeeze(parts[1], &[0])?)])
}
