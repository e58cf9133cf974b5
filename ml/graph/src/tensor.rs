//! Constant tensors. Their bytes are a slice of a mapped file, an owned buffer, or a recipe that is run
//! each time they are needed, so that a transformed weight exists only while it is being written.

use crate::{DType, Dim, Op, Type, permute};
use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use bytes::Bytes;
use half::{bf16, f16};
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;

/// Tensors up to this size compare by content, larger ones by identity.
const COMPARED_BYTES: usize = 256;

/// A dense row-major array in little-endian bytes. Cloning shares the bytes.
#[derive(Clone)]
pub struct Tensor {
    pub dtype: DType,
    pub shape: Vec<usize>,
    data: Data,
}

#[derive(Clone)]
enum Data {
    Ready(Bytes),
    /// `steps` counts the recipes that running this one involves.
    Deferred {
        recipe: Arc<dyn Fn() -> Bytes + Send + Sync>,
        steps: usize,
        /// The tensor and the order of axes, if the recipe is a transposition.
        transposes: Option<Arc<(Tensor, Vec<usize>)>>,
    },
}

struct Owned<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for Owned<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

/// A tensor's elements as an aligned slice.
pub struct Elements<T>(Bytes, PhantomData<T>);

impl<T: Pod> std::ops::Deref for Elements<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        if self.0.is_empty() { &[] } else { bytemuck::cast_slice(&self.0) }
    }
}

impl Tensor {
    /// Checks a shape from a file.
    pub fn checked_shape(dtype: DType, shape: &[i64]) -> Result<Vec<usize>> {
        Type::new(dtype, shape.iter().map(|&size| Dim::Known(size)).collect::<Vec<_>>()).check()?;
        Ok(shape.iter().map(|&size| size as usize).collect())
    }

    /// A tensor over bytes from a file, in which 4-bit integers are packed in pairs.
    pub fn from_bytes(dtype: DType, shape: Vec<usize>, bytes: Bytes) -> Result<Self> {
        let count: usize = shape.iter().product();
        let packed = matches!(dtype, DType::I4 | DType::U4);
        let needed = if packed { count.div_ceil(2) } else { count * dtype.size() };
        let found = bytes.len();
        ensure!(
            found == needed || dtype == DType::String,
            "{dtype}{shape:?} needs {needed} bytes of data, but has {found}"
        );
        if packed {
            let nibbles = bytes.iter().flat_map(|byte| [byte & 15, byte >> 4]).take(count);
            return Ok(Self::from_ints(dtype, shape, nibbles.map(i128::from)));
        }
        Ok(Self { dtype, shape, data: Data::Ready(bytes) })
    }

    /// A tensor over elements that already have the representation of `dtype`.
    pub fn from_vec<T: Pod + Send>(dtype: DType, shape: Vec<usize>, elements: Vec<T>) -> Self {
        Self { dtype, shape, data: Data::Ready(Bytes::from_owner(Owned(elements))) }
    }

    /// A vector of `i32`.
    pub fn i32s(values: impl IntoIterator<Item = i64>) -> Self {
        let values: Vec<_> = values.into_iter().map(|value| value as i32).collect();
        Self::from_vec(DType::I32, vec![values.len()], values)
    }

    /// Strings in LiteRT's layout: their count, the offset of each and of the end, then the text.
    pub fn from_strings(shape: Vec<usize>, strings: &[Bytes]) -> Result<Self> {
        ensure!(
            shape.iter().product::<usize>() == strings.len(),
            "{} strings do not fill {shape:?}",
            strings.len()
        );
        let mut header = vec![strings.len() as u32, 4 * (strings.len() as u32 + 2)];
        strings.iter().for_each(|string| header.push(header[header.len() - 1] + string.len() as u32));
        Ok(Self::from_vec(
            DType::String,
            shape,
            [bytemuck::cast_slice(&header), &strings.concat()[..]].concat(),
        ))
    }

    /// Converts integers to `dtype`, wrapping around.
    pub fn from_ints(dtype: DType, shape: Vec<usize>, values: impl Iterator<Item = i128>) -> Self {
        match (dtype, dtype.size()) {
            _ if dtype.range().is_none() => Self::from_floats(dtype, shape, values.map(|value| value as f64)),
            (DType::Bool, _) => {
                Self::from_vec(dtype, shape, values.map(|value| u8::from(value != 0)).collect())
            }
            (DType::I4, _) => {
                Self::from_vec(dtype, shape, values.map(|value| (value as i8) << 4 >> 4).collect())
            }
            (DType::U4, _) => Self::from_vec(dtype, shape, values.map(|value| value as u8 & 15).collect()),
            (_, 1) => Self::from_vec(dtype, shape, values.map(|value| value as u8).collect()),
            (_, 2) => Self::from_vec(dtype, shape, values.map(|value| value as u16).collect()),
            (_, 4) => Self::from_vec(dtype, shape, values.map(|value| value as u32).collect()),
            _ => Self::from_vec(dtype, shape, values.map(|value| value as u64).collect()),
        }
    }

    /// Converts real numbers to `dtype`, rounding toward zero for integers.
    pub fn from_floats(dtype: DType, shape: Vec<usize>, values: impl Iterator<Item = f64>) -> Self {
        match dtype {
            DType::F16 => Self::from_vec(dtype, shape, values.map(|x| f16::from_f64(x).to_bits()).collect()),
            DType::BF16 => {
                Self::from_vec(dtype, shape, values.map(|x| bf16::from_f64(x).to_bits()).collect())
            }
            DType::F32 => Self::from_vec(dtype, shape, values.map(|x| x as f32).collect()),
            DType::C64 => Self::from_vec(dtype, shape, values.map(|x| [x as f32, 0.0]).collect()),
            DType::C128 => Self::from_vec(dtype, shape, values.map(|x| [x, 0.0]).collect()),
            _ if dtype.range().is_some() => {
                let whole = |x: f64| match dtype {
                    DType::Bool => i128::from(x != 0.0),
                    // The result is undefined. ONNX's tests expect zero, and the lowering gives that too.
                    DType::I4 if !(-8..8).contains(&(x as i128)) => 0,
                    DType::U4 if !(0..16).contains(&(x as i128)) => 0,
                    _ => x as i128,
                };
                let values: Vec<_> = values.map(whole).collect();
                Self::from_ints(dtype, shape, values.into_iter())
            }
            _ => Self::from_vec(dtype, shape, values.collect()),
        }
    }

    /// A scalar of any numeric type.
    pub fn scalar(dtype: DType, value: f64) -> Self {
        Self::from_floats(dtype, Vec::new(), [value].into_iter())
    }

    /// A tensor that is computed from `operands` whenever its bytes are asked for.
    pub fn deferred(
        dtype: DType,
        shape: Vec<usize>,
        operands: Vec<Tensor>,
        compute: impl Fn(&[Tensor]) -> Tensor + Send + Sync + 'static,
    ) -> Self {
        /// Bounds both the recursion and the work repeated when recipes share operands.
        const MAX_STEPS: usize = 12;
        let steps = 1 + operands.iter().map(Tensor::steps).sum::<usize>();
        let recipe = Arc::new(move || compute(&operands).bytes());
        let data = if steps > MAX_STEPS {
            Data::Ready(recipe())
        } else {
            Data::Deferred { recipe, steps, transposes: None }
        };
        Self { dtype, shape, data }
    }

    /// Permutes the axes when the bytes are asked for. Two such steps become one, or none: a tied embedding
    /// table is transposed by its exporter, and back again for a dense layer.
    pub fn transposed(&self, order: &[usize]) -> Self {
        if let Data::Deferred { transposes: Some(earlier), .. } = &self.data
            && permute(&earlier.0.shape, &earlier.1) == self.shape
        {
            return earlier.0.transposed(&permute(&earlier.1, order));
        }
        if order.is_sorted() {
            return self.clone();
        }
        let op = Op::Transpose(order.to_vec());
        let mut result =
            Self::deferred(self.dtype, permute(&self.shape, order), vec![self.clone()], move |operands| {
                crate::eval::compute(&op, operands).expect("the order permutes the axes")
            });
        if let Data::Deferred { transposes, .. } = &mut result.data {
            *transposes = Some(Arc::new((self.clone(), order.to_vec())));
        }
        result
    }

    fn steps(&self) -> usize {
        if let Data::Deferred { steps, .. } = self.data { steps } else { 0 }
    }

    /// The same tensor, with its recipe run once and for all.
    pub fn computed(&self) -> Self {
        Self { data: Data::Ready(self.bytes()), ..self.clone() }
    }

    /// The same elements under another shape.
    pub fn reshaped(&self, shape: Vec<usize>) -> Self {
        Self { shape, ..self.clone() }
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The tensor's type.
    pub fn ty(&self) -> Type {
        Type::new(self.dtype, self.shape.iter().map(|&size| Dim::Known(size as i64)).collect::<Vec<_>>())
    }

    /// The size of [`Tensor::bytes`], without computing them.
    pub fn byte_size(&self) -> usize {
        if let Data::Ready(bytes) = &self.data { bytes.len() } else { self.count() * self.dtype.size() }
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> Bytes {
        match &self.data {
            Data::Ready(bytes) => bytes.clone(),
            Data::Deferred { recipe, .. } => recipe(),
        }
    }

    /// The bytes read as `T`, copied only if they are not aligned.
    pub fn elements<T: Pod + Send>(&self) -> Elements<T> {
        let mut bytes = self.bytes();
        if bytemuck::try_cast_slice::<u8, T>(&bytes).is_err() {
            bytes = Bytes::from_owner(Owned::<T>(bytemuck::pod_collect_to_vec(&bytes)));
        }
        Elements(bytes, PhantomData)
    }

    /// The elements converted to `f32`.
    pub fn f32s(&self) -> Elements<f32> {
        match self.dtype {
            DType::F32 => self.elements(),
            _ => Self::from_floats(DType::F32, Vec::new(), self.floats().into_iter()).elements(),
        }
    }

    fn converted<T: Pod + Send, U>(&self, convert: impl Fn(T) -> U) -> Vec<U> {
        self.elements::<T>().iter().map(|&element| convert(element)).collect()
    }

    /// The elements as real numbers: the real part of complex ones, and nothing for strings.
    pub fn floats(&self) -> Vec<f64> {
        match self.dtype {
            DType::F16 => self.converted(|bits| f16::from_bits(bits).to_f64()),
            DType::BF16 => self.converted(|bits| bf16::from_bits(bits).to_f64()),
            DType::F32 => self.converted::<f32, _>(f64::from),
            DType::F64 => self.elements().to_vec(),
            DType::C64 => self.converted(|[real, _]: [f32; 2]| real.into()),
            DType::C128 => self.converted(|[real, _]: [f64; 2]| real),
            DType::String | DType::Resource => Vec::new(),
            _ => self.ints().into_iter().map(|value| value as f64).collect(),
        }
    }

    /// The elements as integers, rounded toward zero.
    pub fn ints(&self) -> Vec<i128> {
        match self.dtype {
            DType::Bool | DType::U4 | DType::U8 => self.converted::<u8, _>(i128::from),
            DType::I4 | DType::I8 => self.converted::<i8, _>(i128::from),
            DType::I16 => self.converted::<i16, _>(i128::from),
            DType::U16 => self.converted::<u16, _>(i128::from),
            DType::I32 => self.converted::<i32, _>(i128::from),
            DType::U32 => self.converted::<u32, _>(i128::from),
            DType::I64 => self.converted::<i64, _>(i128::from),
            DType::U64 => self.converted::<u64, _>(i128::from),
            _ => self.floats().into_iter().map(|value| value as i128).collect(),
        }
    }

    /// The elements of a tensor of strings.
    pub fn strings(&self) -> Result<Vec<Bytes>> {
        let bytes = self.bytes();
        let offset =
            |index: usize| Some(u32::from_le_bytes(*bytes.get(4 + 4 * index..)?.first_chunk()?) as usize);
        let string = |index| Some(bytes.slice_ref(bytes.get(offset(index)?..offset(index + 1)?)?));
        (0..self.count()).map(string).collect::<Option<_>>().context("a tensor of strings is corrupt")
    }

    /// The elements as indices or sizes.
    pub fn i64s(&self) -> Vec<i64> {
        self.ints().into_iter().map(|value| value as i64).collect()
    }

    /// The value of every element, if they are all the same real number.
    pub fn splat(&self) -> Option<f64> {
        let Data::Ready(bytes) = &self.data else { return None };
        let size = self.dtype.size();
        let first = bytes.get(..size).filter(|_| size > 0 && !self.dtype.is_complex())?;
        let uniform = bytes.chunks(size).all(|element| element == first);
        uniform.then(|| Self::from_vec(self.dtype, Vec::new(), first.to_vec()).floats()[0])
    }

    /// The contents of a small tensor, or where those of a large one live.
    fn identity(&self) -> Result<&[u8], (usize, usize)> {
        match &self.data {
            Data::Ready(bytes) if bytes.len() <= COMPARED_BYTES => Ok(bytes),
            Data::Ready(bytes) => Err((bytes.as_ptr().addr(), bytes.len())),
            Data::Deferred { recipe, .. } => Err((Arc::as_ptr(recipe).addr(), 0)),
        }
    }
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        self.dtype == other.dtype && self.shape == other.shape && self.identity() == other.identity()
    }
}

impl Eq for Tensor {}

impl Hash for Tensor {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.dtype, &self.shape, self.identity()).hash(state);
    }
}

impl std::fmt::Debug for Tensor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.count() {
            0..=8 if self.dtype.range().is_some() => write!(f, "{:?}", self.ints()),
            0..=8 if self.dtype.is_float() => write!(f, "{:?}", &self.f32s()[..]),
            _ => write!(f, "{} bytes", self.byte_size()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transpositions_compose() {
        let cube = Tensor::i32s(0..240).reshaped(vec![4, 6, 10]);
        let turned = cube.transposed(&[1, 2, 0]);
        assert!(turned.transposed(&[2, 0, 1]) == cube);
        for x in [turned.clone(), turned.reshaped(vec![10, 6, 4])] {
            assert_eq!(x.transposed(&[0, 2, 1]).ints(), x.computed().transposed(&[0, 2, 1]).ints());
        }
    }
}
