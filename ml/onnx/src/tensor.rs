//! Element types and constants, including those stored in files beside the model.

use crate::proto;
use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use gust_ml_graph::{DType, Tensor, map_file};
use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Component, Path};

pub(crate) fn dtype(code: i64) -> Result<DType> {
    use DType::*;
    Ok(match code {
        1..=16 => [F32, U8, I8, U16, I16, I32, I64, String, Bool, F16, F64, U32, U64, C64, C128, BF16]
            [code as usize - 1],
        21 => U4,
        22 => I4,
        17..=20 | 23..=28 => {
            bail!("ONNX element type {code}, a float of 8 bits or fewer or a 2-bit integer, is not supported")
        }
        _ => bail!("{code} is not an ONNX element type"),
    })
}

/// Decodes constants, and keeps the files of external weights mapped.
pub(crate) struct Weights<'a> {
    folder: &'a Path,
    files: RefCell<HashMap<String, Bytes>>,
}

impl<'a> Weights<'a> {
    pub fn new(folder: &'a Path) -> Self {
        Self { folder, files: RefCell::default() }
    }

    pub fn tensor(&self, tensor: &proto::Tensor) -> Result<Tensor> {
        self.decode(tensor).with_context(|| format!("in tensor `{}`", tensor.name))
    }

    fn decode(&self, tensor: &proto::Tensor) -> Result<Tensor> {
        let dtype = dtype(tensor.dtype.into())?;
        let shape = Tensor::checked_shape(dtype, &tensor.shape)?;
        let size = dtype.size();
        let bytes = match (&tensor.raw, dtype) {
            (_, DType::String) => return Tensor::from_strings(shape, &tensor.strings),
            _ if !tensor.external.is_empty() => self.external(&tensor.external)?,
            (Some(raw), _) => raw.clone(),
            (_, DType::F32 | DType::C64) => tensor.floats.iter().flat_map(|x| x.to_le_bytes()).collect(),
            (_, DType::F64 | DType::C128) => tensor.doubles.iter().flat_map(|x| x.to_le_bytes()).collect(),
            (_, DType::I64) => tensor.int64s.iter().flat_map(|x| x.to_le_bytes()).collect(),
            (_, DType::U32 | DType::U64) => {
                tensor.uint64s.iter().flat_map(|x| x.to_le_bytes().into_iter().take(size)).collect()
            }
            _ => tensor.int32s.iter().flat_map(|x| x.to_le_bytes().into_iter().take(size)).collect(),
        };
        Tensor::from_bytes(dtype, shape, bytes)
    }

    fn external(&self, entries: &[proto::Entry]) -> Result<Bytes> {
        let entry = |key: &str| entries.iter().find(|entry| entry.key == key).map(|entry| &entry.value);
        let number = |key: &str| {
            entry(key)
                .map(|text| {
                    text.parse::<usize>().with_context(|| format!("the {key} `{text}` is not a number"))
                })
                .transpose()
        };
        let location = entry("location").context("its external data has no location")?;
        let mut files = self.files.borrow_mut();
        if !files.contains_key(location) {
            files.insert(location.clone(), self.open(location)?);
        }
        let (file, start) = (&files[location], number("offset")?.unwrap_or(0));
        let end = number("length")?.map_or(file.len(), |length| start.saturating_add(length));
        ensure!(
            start <= end && end <= file.len(),
            "`{location}` is truncated: it has {} bytes, and the tensor ends at {end}",
            file.len()
        );
        Ok(file.slice(start..end))
    }

    fn open(&self, location: &str) -> Result<Bytes> {
        let path = self.folder.join(location);
        let real =
            |path: &Path| path.canonicalize().with_context(|| format!("cannot read {}", path.display()));
        let descends = Path::new(location)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            descends && real(&path)?.starts_with(real(self.folder)?),
            "the weights path `{location}` leaves the model's folder"
        );
        map_file(&path)
    }
}
