//! Segments, searches, partitions and lookup tables.

use super::Table;
use super::Translation::{Items, Many, One};
use crate::call::{Call, Item};
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{Binary, DType, Dim, Op, Reduction, Tensor, Value};

pub(super) const OPS: Table = &[
    ("Bincount", One(bin_count)),
    ("Bucketize", One(bucketize)),
    ("DenseBincount", One(bin_count)),
    ("DynamicPartition", Many(partition)),
    ("DynamicStitch", One(stitch)),
    ("HashTableV2", Items(|n| Ok(vec![Item::Variable(n.node.name.as_str().into())]))),
    ("InTopKV2", One(in_top_k)),
    ("InvertPermutation", One(|n| n.b.cast(n.b.sorting_order(n.x()?)?, n.b.dtype(n.x()?)))),
    ("LookupTableFindV2", One(look_up)),
    ("LookupTableImportV2", Items(fill_table)),
    ("LowerBound", One(|n| search(n, Binary::Less))),
    ("ParallelDynamicStitch", One(stitch)),
    ("SegmentSum", One(segment_sum)),
    ("SparseToDense", One(sparse_to_dense)),
    ("Unique", Many(unique)),
    ("UniqueWithCounts", Many(unique)),
    ("UnsortedSegmentMax", One(|n| segments(n, Reduction::Max))),
    ("UnsortedSegmentMin", One(|n| segments(n, Reduction::Min))),
    ("UnsortedSegmentProd", One(|n| segments(n, Reduction::Product))),
    ("UnsortedSegmentSum", One(|n| segments(n, Reduction::Sum))),
    ("UpperBound", One(|n| search(n, Binary::LessEqual))),
];

fn segments(n: &Call, reduction: Reduction) -> Result<Value> {
    n.b.segments(reduction, n.x()?, n.input(1)?, n.b.to_dim(n.input(2)?)?)
}

/// One more than the greatest id.
fn id_count(n: &Call, ids: Value) -> Result<Dim> {
    Ok((n.b.to_dim(n.b.reduce_all(Reduction::Max, ids)?)? + 1).at_least(0))
}

fn segment_sum(n: &Call) -> Result<Value> {
    n.b.segments(Reduction::Sum, n.x()?, n.input(1)?, id_count(n, n.input(1)?)?)
}

/// `DenseBincount` counts each row of a matrix on its own.
fn bin_count(n: &Call) -> Result<Value> {
    let (b, values, weights) = (n.b, n.b.cast(n.x()?, DType::I32)?, n.input(2)?);
    let (size, dtype) = (b.to_dim(n.input(1)?)?, b.dtype(weights));
    let bins = b.dim_scalar(DType::I32, size)?;
    let (mut ids, mut shape) = (values, vec![size]);
    if n.node.op == "DenseBincount" && b.rank(values) == 2 {
        ids = b.add(ids, b.mul(b.positions(b.shape(values), 0)?, bins)?)?;
        shape.insert(0, b.size(values, 0)?);
    }
    let weights =
        if b[weights].ty.elements() == Dim::ZERO { b.fill(dtype, 1.0, b.shape(values))? } else { weights };
    let sums = b.segments(
        Reduction::Sum,
        weights,
        b.select(b.less(values, bins)?, ids, -1.0)?,
        shape.iter().product(),
    )?;
    b.reshape(if n.flag("binary_output") { b.min(sums, 1.0)? } else { sums }, shape)
}

fn bucketize(n: &Call) -> Result<Value> {
    let (b, boundaries) = (n.b, n.list("boundaries").floats);
    let boundaries = b.constant(Tensor::from_vec(DType::F32, vec![boundaries.len()], boundaries));
    let x = if b.dtype(n.x()?) == DType::F64 { n.x()? } else { b.cast(n.x()?, DType::F32)? };
    b.count_true(b.binary(Binary::LessEqual, b.cast(boundaries, b.dtype(x))?, b.unsqueeze(x, &[-1])?)?)
}

/// How many elements of a sorted row come before each value.
fn search(n: &Call, precedes: Binary) -> Result<Value> {
    let b = n.b;
    let before = b.binary(precedes, b.unsqueeze(n.x()?, &[1])?, b.unsqueeze(n.input(1)?, &[2])?)?;
    b.cast(b.count_true(before)?, n.dtype("out_type", DType::I32)?)
}

fn in_top_k(n: &Call) -> Result<Value> {
    let b = n.b;
    let own = b.op(Op::Gather { axis: 1, batch: 1 }, &[n.x()?, b.unsqueeze(n.input(1)?, &[1])?])?;
    b.less(b.count_true(b.less(own, n.x()?)?)?, b.cast(n.input(2)?, DType::I32)?)
}

fn unique(n: &Call) -> Result<Vec<Value>> {
    let (b, dtype) = (n.b, n.dtype("out_idx", DType::I32)?);
    let found = b.distinct_rows(b.unsqueeze(n.x()?, &[1])?, false)?;
    Ok(vec![b.gather(n.x()?, found.firsts, 0)?, b.cast(found.groups, dtype)?, b.cast(found.counts, dtype)?])
}

/// Merges the axes of `x` that `ids` has.
fn rows(n: &Call, x: Value, ids: Value) -> Result<Value> {
    ensure!(n.b.rank(ids) <= n.b.rank(x), "the indices have more axes than the data");
    n.b.reshape(x, [&[n.b[ids].ty.elements()], &n.b.shape(x)[n.b.rank(ids)..]].concat())
}

fn partition(n: &Call) -> Result<Vec<Value>> {
    let (b, rows, ids) = (n.b, rows(n, n.x()?, n.input(1)?)?, n.b.flatten(n.input(1)?)?);
    (0..n.int("num_partitions", 1)).map(|part| b.compress(rows, b.equal(ids, part as f64)?, 0)).collect()
}

/// Where an index repeats, the last row wins.
fn stitch(n: &Call) -> Result<Value> {
    let (b, inputs) = (n.b, n.all()?);
    let (indices, parts) = inputs.split_at(inputs.len() / 2);
    let ids = b.concat(&indices.iter().map(|&ids| b.flatten(ids)).collect::<Result<Vec<_>>>()?, 0)?;
    let all = b.concat(
        &parts.iter().zip(indices).map(|(&x, &ids)| rows(n, x, ids)).collect::<Result<Vec<_>>>()?,
        0,
    )?;
    let last = b.segments(Reduction::Max, b.serial_numbers(b.shape(ids))?, ids, id_count(n, ids)?)?;
    b.gather(all, b.max(last, 0.0)?, 0)
}

fn sparse_to_dense(n: &Call) -> Result<Value> {
    let (b, shape) = (n.b, n.dims(1)?);
    let indices = b.reshape_inferring(n.x()?, &[Dim::Known(-1), Dim::Known(shape.len() as i64)])?;
    b.scatter_replace(
        b.broadcast(n.input(3)?, shape)?,
        indices,
        b.broadcast(n.input(2)?, [b.size(indices, 0)?])?,
    )
}

fn fill_table(n: &Call) -> Result<Vec<Item>> {
    let [Some(keys), Some(values)] = [n.input(1)?, n.input(2)?].map(|x| n.b.tensor(x).cloned()) else {
        bail!("a table's keys and values must be constant");
    };
    n.importer.variables.tables.borrow_mut().insert(n.variable()?.clone(), [keys, values]);
    Ok(Vec::new())
}

/// Compares each key with all of the table's.
fn look_up(n: &Call) -> Result<Value> {
    let (b, wanted) = (n.b, n.input(1)?);
    let [keys, values] = n.importer.table(n.variable()?)?.map(|tensor| b.constant(tensor));
    let matches = b.equal(b.unsqueeze(b.flatten(wanted)?, &[1])?, keys)?;
    let missing = b.size(keys, 0)?;
    let places = b.select(matches, b.iota(DType::I32, missing)?, b.dim_scalar(DType::I32, missing)?)?;
    let place = b.reshape(b.reduce(Reduction::Min, places, &[1])?, b.shape(wanted))?;
    b.gather(b.concat(&[values, b.reshape(n.input(2)?, [Dim::ONE])?], 0)?, place, 0)
}
