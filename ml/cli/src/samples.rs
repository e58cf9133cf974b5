//! Inputs for calibration and verification: from a NumPy archive, or seeded.

use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::{DType, Dim, Function, Model, Tensor, Type};
use gust_ml_litert::quantize::Sample;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

/// The arrays of an archive, by name.
pub struct Archive(BTreeMap<String, Tensor>);

impl Archive {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<_> {
            let mut zip = zip::ZipArchive::new(std::fs::File::open(path)?)?;
            let count = zip.len();
            let entry = |index| {
                let member = zip.by_index(index)?;
                let name = member.name()?.trim_end_matches(".npy").to_owned();
                let array = read_array(member).with_context(|| format!("in array `{name}`"))?;
                Ok((name, array))
            };
            (0..count).map(entry).collect()
        };
        read().map(Self).with_context(|| format!("cannot read {} as an .npz archive", path.display()))
    }

    /// An array for each input: the one of its name, or the only one for a lone input.
    fn inputs(&self, function: &Function) -> Option<Vec<Tensor>> {
        let lone = self.0.values().next().filter(|_| self.0.len() == 1 && function.inputs.len() == 1);
        function.inputs.iter().map(|(name, _)| self.0.get(name).or(lone).cloned()).collect()
    }

    /// Applies `prepare` to the arrays of each signature. Those that the archive does not suit are left
    /// out with a note, unless it suits none.
    pub fn for_signatures<T>(
        &self,
        model: &Model,
        prepare: impl Fn(usize, Vec<Tensor>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (mut prepared, mut problems) = (Vec::new(), Vec::new());
        for (index, function) in model.functions.iter().enumerate() {
            let names: Vec<_> = function.inputs.iter().map(|input| &input.0).collect();
            let mismatch =
                || format!("the archive has the arrays {:?}, but the inputs are {names:?}", self.0.keys());
            match self.inputs(function).with_context(mismatch).and_then(|arrays| prepare(index, arrays)) {
                Ok(result) => prepared.push(result),
                Err(error) => problems.push(format!("signature `{}`: {error:#}", function.name)),
            }
        }
        ensure!(!prepared.is_empty(), "{}", problems.join("\n"));
        problems.iter().for_each(|problem| eprintln!("gust-ml: leaving out {problem}"));
        Ok(prepared)
    }
}

fn read_array(mut member: impl Read) -> Result<Tensor> {
    use DType::*;
    let header = npyz::NpyHeader::from_reader(&mut member)?;
    let description = header.dtype().descr();
    let codes = [
        ("|b1", Bool),
        ("|i1", I8),
        ("|u1", U8),
        ("<i2", I16),
        ("<u2", U16),
        ("<i4", I32),
        ("<u4", U32),
        ("<i8", I64),
        ("<u8", U64),
        ("<f2", F16),
        ("<f4", F32),
        ("<f8", F64),
        ("<c8", C64),
        ("<c16", C128),
    ];
    let dtype = codes
        .iter()
        .find(|code| code.0 == description.trim_matches('\''))
        .with_context(|| format!("the element type {description} is not supported"))?
        .1;
    let mut shape =
        Tensor::checked_shape(dtype, &header.shape().iter().map(|&size| size as i64).collect::<Vec<_>>())?;
    let mut bytes = Vec::new();
    member.read_to_end(&mut bytes)?;
    if header.order() == npyz::Order::C {
        return Tensor::from_bytes(dtype, shape, bytes.into());
    }
    shape.reverse();
    let reversal = gust_ml_graph::Op::Transpose((0..shape.len()).rev().collect());
    gust_ml_graph::eval::compute(&reversal, &[Tensor::from_bytes(dtype, shape, bytes.into())?])
}

/// The samples of every signature that the archive has arrays for.
pub fn calibration(path: &Path, model: &Model) -> Result<Vec<Sample>> {
    let batches = Archive::read(path)?.for_signatures(model, |signature, arrays| {
        let function = &model.functions[signature];
        let split = |((name, param), array): (&(String, _), &Tensor)| {
            split(array, &function[*param].ty).with_context(|| format!("the calibration data for `{name}`"))
        };
        let columns = function.inputs.iter().zip(&arrays).map(split).collect::<Result<Vec<_>>>()?;
        let count = columns.first().map_or(0, Vec::len);
        ensure!(
            columns.iter().all(|column| column.len() == count),
            "the arrays hold different numbers of samples"
        );
        let sample = |row: usize| Sample {
            signature,
            inputs: columns.iter().map(|column| column[row].clone()).collect(),
        };
        Ok((0..count).map(sample).collect::<Vec<_>>())
    })?;
    Ok(batches.into_iter().flatten().collect())
}

/// Whether a tensor of this shape can be an input of that type.
pub fn fits(dtype: DType, shape: &[usize], ty: &Type) -> bool {
    let agrees = |(&size, dim): (&usize, &Dim)| !dim.conflicts(Dim::Known(size as i64));
    dtype == ty.dtype && shape.len() == ty.shape.len() && shape.iter().zip(&ty.shape).all(agrees)
}

/// Cuts an array into inputs. Its first axis is either the input's batch, or an extra one.
fn split(array: &Tensor, ty: &Type) -> Result<Vec<Tensor>> {
    let shape = match (&array.shape[..], &ty.shape[..]) {
        ([_, shape @ ..], wanted) if shape.len() == wanted.len() => shape.to_vec(),
        ([_, rest @ ..], [batch, ..]) => [&[batch.known().unwrap_or(1) as usize], rest].concat(),
        _ => bail!("it is a scalar"),
    };
    let size = shape.iter().product::<usize>() * array.dtype.size();
    ensure!(
        fits(array.dtype, &shape, ty) && size > 0 && size <= array.byte_size(),
        "it is {:?}, which does not hold samples of {ty:?}",
        array.ty()
    );
    ensure!(
        !array.dtype.is_float() || array.f32s().iter().all(|x| x.is_finite()),
        "it holds NaN or infinity"
    );
    let bytes = array.bytes();
    (0..bytes.len() / size)
        .map(|index| {
            Tensor::from_bytes(array.dtype, shape.clone(), bytes.slice(index * size..(index + 1) * size))
        })
        .collect()
}

/// Floats in -1..1, and integers that are valid both as masks and as indices. Dynamic axes get `size`,
/// or 2 if they come first.
pub fn seeded(function: &Function, seed: u64, size: usize) -> Result<Vec<Tensor>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut chosen = std::collections::HashMap::new();
    let mut input = |(name, param): &(String, _)| {
        let ty: &Type = &function[*param].ty;
        ensure!(ty.dtype.size() > 0, "input `{name}` holds strings, which cannot be evaluated");
        let pick = |(axis, dim): (usize, &Dim)| {
            dim.known()
                .unwrap_or_else(|| *chosen.entry(*dim).or_insert(if axis == 0 { 2 } else { size as i64 }))
        };
        let shape =
            Tensor::checked_shape(ty.dtype, &ty.shape.iter().enumerate().map(pick).collect::<Vec<_>>())?;
        let values = (0..shape.iter().product::<usize>()).map(|_| {
            if ty.dtype.range().is_some() { f64::from(random.f32() < 0.75) } else { random.f64() * 2.0 - 1.0 }
        });
        Ok(Tensor::from_floats(ty.dtype, shape, values))
    };
    function.inputs.iter().map(&mut input).collect()
}
