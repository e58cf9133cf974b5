//! Reads a `.tflite` file. Every offset and index is checked, so the [`Program`] is safe to index.

use crate::builtin::{TYPE_CODES, Width, backward};
use crate::{Builtin, Operator, Program, Quantization, Signature, Subgraph, TensorInfo};
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use gust_ml_graph::Tensor;
use std::ops::Range;

const DAMAGED: &str = "the file is truncated or corrupt";

/// A FlatBuffer table, by its position in the file.
#[derive(Clone, Copy)]
struct Table<'a> {
    file: &'a [u8],
    at: usize,
}

impl<'a> Table<'a> {
    fn bytes<const N: usize>(self, at: usize) -> Result<[u8; N]> {
        self.file.get(at..).and_then(|rest| rest.first_chunk().copied()).context(DAMAGED)
    }

    fn follow(self, at: usize) -> Result<Self> {
        Ok(Self { at: at + u32::from_le_bytes(self.bytes(at)?) as usize, ..self })
    }

    fn field(self, slot: usize) -> Result<Option<usize>> {
        let layout = self
            .at
            .checked_add_signed(-(i32::from_le_bytes(self.bytes(self.at)?) as isize))
            .context(DAMAGED)?;
        let entry =
            |index: usize| self.bytes(layout + 2 * index).map(|bytes| usize::from(u16::from_le_bytes(bytes)));
        let offset = if 2 * (slot + 2) < entry(0)? { entry(slot + 2)? } else { 0 };
        Ok((offset != 0).then_some(self.at + offset))
    }

    fn scalar<const N: usize>(self, slot: usize) -> Result<[u8; N]> {
        self.field(slot)?.map_or(Ok([0; N]), |at| self.bytes(at))
    }

    fn index(self, slot: usize) -> Result<usize> {
        Ok(u32::from_le_bytes(self.scalar(slot)?) as usize)
    }

    fn table(self, slot: usize) -> Result<Option<Self>> {
        self.field(slot)?.map(|at| self.follow(at)).transpose()
    }

    /// The bytes of a vector, which are none if it is absent.
    fn span(self, slot: usize, width: usize) -> Result<Range<usize>> {
        let Some(Table { at, .. }) = self.table(slot)? else { return Ok(0..0) };
        let end = at + 4 + width * u32::from_le_bytes(self.bytes(at)?) as usize;
        ensure!(end <= self.file.len(), DAMAGED);
        Ok(at + 4..end)
    }

    fn numbers<const N: usize, T>(self, slot: usize, decode: fn([u8; N]) -> T) -> Result<Vec<T>> {
        Ok(self.file[self.span(slot, N)?].as_chunks().0.iter().copied().map(decode).collect())
    }

    fn string(self, slot: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.file[self.span(slot, 1)?]).into_owned())
    }

    fn each<T>(self, slot: usize, mut decode: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        self.span(slot, 4)?.step_by(4).map(|at| decode(self.follow(at)?)).collect()
    }

    /// Indices of tensors, without the negative ones that mark absent operands.
    fn tensors(self, slot: usize, count: usize) -> Result<Vec<usize>> {
        let indices: Vec<_> = self
            .numbers(slot, i32::from_le_bytes)?
            .into_iter()
            .filter_map(|index| index.try_into().ok())
            .collect();
        ensure!(indices.iter().all(|&index| index < count), DAMAGED);
        Ok(indices)
    }
}

/// Reads a model. Its constants refer to `file`. A model without signatures gets one for its first subgraph.
pub fn read(file: &Bytes) -> Result<Program> {
    ensure!(file.get(4..8) == Some(b"TFL3"), "this is not a LiteRT model");
    let model = Table { file, at: 0 }.follow(0)?;
    let codes = model.each(1, |code| {
        let number = i32::from_le_bytes(code.scalar(3)?).max(i8::from_le_bytes(code.scalar(0)?).into());
        Ok((Builtin::from_code(number), code.string(1)?))
    })?;
    let buffers = model.each(4, |buffer| {
        let [start, size] =
            [1, 2].map(|slot| buffer.scalar(slot).map(|bytes| u64::from_le_bytes(bytes) as usize));
        let (start, size) = (start?, size?);
        let span = if start > 1 { start..start.saturating_add(size) } else { buffer.span(0, 1)? };
        ensure!(span.end <= file.len(), DAMAGED);
        Ok(file.slice(span))
    })?;
    let subgraphs = model.each(2, |subgraph| {
        let tensors = subgraph.each(0, |tensor| read_tensor(tensor, &buffers))?;
        let operators = subgraph.each(3, |operator| read_operator(operator, &codes, tensors.len()))?;
        let (inputs, outputs) = (subgraph.tensors(1, tensors.len())?, subgraph.tensors(2, tensors.len())?);
        Ok(Subgraph { name: subgraph.string(4)?, tensors, inputs, outputs, operators })
    })?;
    let mut signatures = model.each(7, |signature| {
        let subgraph = signature.index(4)?;
        let count = subgraphs.get(subgraph).context(DAMAGED)?.tensors.len();
        let entry = |entry: Table| {
            Ok((entry.string(0)?, Some(entry.index(1)?).filter(|&tensor| tensor < count).context(DAMAGED)?))
        };
        Ok(Signature {
            name: signature.string(2)?,
            subgraph,
            inputs: signature.each(0, entry)?,
            outputs: signature.each(1, entry)?,
        })
    })?;
    if signatures.is_empty() {
        let main = subgraphs.first().context(DAMAGED)?;
        let named = |tensors: &[usize]| {
            tensors.iter().map(|&tensor| (main.tensors[tensor].name.clone(), tensor)).collect()
        };
        signatures.push(Signature {
            name: "serving_default".into(),
            subgraph: 0,
            inputs: named(&main.inputs),
            outputs: named(&main.outputs),
        });
    }
    Ok(Program { subgraphs, signatures })
}

fn read_tensor(tensor: Table, buffers: &[Bytes]) -> Result<TensorInfo> {
    let (name, [code]) = (tensor.string(3)?, tensor.scalar(1)?);
    let dtype = backward(&TYPE_CODES, code)
        .with_context(|| format!("tensor `{name}` has the unknown element type {code}"))?;
    let (sizes, signature) = (tensor.numbers(0, i32::from_le_bytes)?, tensor.numbers(7, i32::from_le_bytes)?);
    let checked = Tensor::checked_shape(dtype, &sizes.iter().map(|&size| size.into()).collect::<Vec<_>>())?;
    let bytes = buffers.get(tensor.index(2)?).context(DAMAGED)?;
    let data = (!bytes.is_empty()).then(|| Tensor::from_bytes(dtype, checked, bytes.clone())).transpose()?;
    let quantization = tensor.table(4)?.map(|q| -> Result<_> {
        Ok(Quantization {
            scales: q.numbers(2, f32::from_le_bytes)?,
            zero_points: q.numbers(3, i64::from_le_bytes)?,
            axis: q.index(6)?,
        })
    });
    let quantization = quantization.transpose()?.filter(|q| !q.scales.is_empty());
    ensure!(quantization.as_ref().is_none_or(|q| !q.zero_points.is_empty()), DAMAGED);
    Ok(TensorInfo {
        name,
        dtype,
        shape: if signature.is_empty() { sizes } else { signature },
        data,
        quantization,
    })
}

fn read_operator(table: Table, codes: &[(Builtin, String)], tensors: usize) -> Result<Operator> {
    let (builtin, name) = codes.get(table.index(0)?).context(DAMAGED)?;
    let mut operator = Operator::new(*builtin, &table.tensors(1, tensors)?, &table.tensors(2, tensors)?);
    operator.name.clone_from(name);
    operator.custom_options = table.file[table.span(5, 1)?].to_vec();
    let Some(options) = table.table(4)? else { return Ok(operator) };
    if *builtin == Builtin::VarHandle {
        operator.name = options.string(1)?;
    }
    for (slot, &(name, width)) in builtin.options().1.iter().enumerate() {
        if options.field(slot)?.is_some() {
            let value = if width == Width::Byte {
                options.scalar::<1>(slot)?[0].into()
            } else {
                i32::from_le_bytes(options.scalar(slot)?)
            };
            operator.options.push((name, value.into()));
        }
    }
    Ok(operator)
}
