//! Element types, shapes and constants.

use crate::proto;
use anyhow::{Result, bail, ensure};
use gust_ml_graph::{Builder, DType, Dim, Tensor, Value};

pub(crate) fn dtype(code: i32) -> Result<DType> {
    use DType::*;
    /// Added to the code of a reference to a variable.
    const REFERENCE: i32 = 100;
    Ok(match code % REFERENCE {
        code @ 1..=10 => [F32, F64, I32, U8, I16, I8, String, C64, I64, Bool][code as usize - 1],
        14 => BF16,
        17 => U16,
        18 => C128,
        19 => F16,
        22 => U32,
        23 => U64,
        29 => I4,
        30 => U4,
        11..=13 | 15 | 16 => {
            bail!("TensorFlow's quantised element types have no exact counterpart in LiteRT")
        }
        _ => bail!("TensorFlow element type {code} has no counterpart in LiteRT"),
    })
}

/// A shape with a new symbol for each unknown size; `None` if the rank is unknown.
pub(crate) fn declared_shape(shape: Option<&proto::Shape>) -> Option<Vec<Dim>> {
    let size = |dim: &proto::Dimension| if dim.size < 0 { Dim::fresh() } else { Dim::Known(dim.size) };
    shape.filter(|shape| !shape.unknown_rank).map(|shape| shape.dims.iter().map(size).collect())
}

pub(crate) fn static_shape(dtype: DType, shape: Option<&proto::Shape>) -> Result<Vec<usize>> {
    Tensor::checked_shape(
        dtype,
        &shape.iter().flat_map(|shape| &shape.dims).map(|dim| dim.size).collect::<Vec<_>>(),
    )
}

/// A constant may list fewer elements than it has: the last one repeats.
pub(crate) fn constant(b: &Builder, tensor: &proto::Tensor) -> Result<Value> {
    let dtype = dtype(tensor.dtype)?;
    let (shape, size) = (static_shape(dtype, tensor.shape.as_ref())?, dtype.size());
    let count: usize = shape.iter().product();
    let mut listed: Vec<u8> = match dtype {
        DType::String if tensor.strings.len() <= 1 => {
            let text =
                Tensor::from_strings(Vec::new(), &[tensor.strings.first().cloned().unwrap_or_default()])?;
            return b.broadcast(
                b.constant(text),
                shape.iter().map(|&n| Dim::Known(n as i64)).collect::<Vec<_>>(),
            );
        }
        DType::String => return Ok(b.constant(Tensor::from_strings(shape, &tensor.strings)?)),
        DType::I4 | DType::U4 if !tensor.content.is_empty() => tensor.content.to_vec(),
        _ if !tensor.content.is_empty() => {
            return Ok(b.constant(Tensor::from_bytes(dtype, shape, tensor.content.clone())?));
        }
        DType::F32 | DType::C64 => {
            tensor.floats.iter().chain(&tensor.complex64s).flat_map(|x| x.to_le_bytes()).collect()
        }
        DType::F64 | DType::C128 => {
            tensor.doubles.iter().chain(&tensor.complex128s).flat_map(|x| x.to_le_bytes()).collect()
        }
        DType::I64 => tensor.int64s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        DType::U64 => tensor.uint64s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        DType::U32 => tensor.uint32s.iter().flat_map(|x| x.to_le_bytes()).collect(),
        DType::Bool => tensor.bools.iter().map(|&x| x.into()).collect(),
        _ => tensor
            .int32s
            .iter()
            .chain(&tensor.halves)
            .flat_map(|x| x.to_le_bytes().into_iter().take(size))
            .collect(),
    };
    ensure!(
        listed.len().is_multiple_of(size) && listed.len() / size <= count.max(1),
        "the constant's elements do not fit {shape:?}"
    );
    listed.resize(listed.len().max(size), 0);
    let given = listed.len() / size;
    let dims: Vec<_> = shape.iter().map(|&n| Dim::Known(n as i64)).collect();
    let last = b.constant(Tensor::from_vec(dtype, Vec::new(), listed[listed.len() - size..].to_vec()));
    if given == 1 {
        return b.broadcast(last, dims);
    }
    let rest = b.broadcast(last, [Dim::Known((count - given) as i64)])?;
    b.reshape(b.concat(&[b.constant(Tensor::from_vec(dtype, vec![given], listed)), rest], 0)?, dims)
}
