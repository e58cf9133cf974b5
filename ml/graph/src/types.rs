//! Element types and tensor types.

use crate::Dim;
use anyhow::{Result, ensure};
use std::fmt;

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 16;

/// LiteRT counts elements in 32 bits.
const MAX_ELEMENTS: i64 = i32::MAX as i64;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DType {
    Bool,
    I4,
    I8,
    I16,
    I32,
    I64,
    U4,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
    C64,
    C128,
    String,
    /// The handle of a variable, in LiteRT models only.
    Resource,
}

impl DType {
    /// The bytes of one element in memory, where 4-bit integers take a whole byte. Zero if it varies.
    pub fn size(self) -> usize {
        match self {
            Self::String | Self::Resource => 0,
            Self::Bool | Self::I4 | Self::U4 | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::C64 => 8,
            Self::C128 => 16,
        }
    }

    /// Whether it is a real floating-point type.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether it is a signed or unsigned integer type.
    pub fn is_integer(self) -> bool {
        self != Self::Bool && self.range().is_some()
    }

    /// Whether it is a complex type.
    pub fn is_complex(self) -> bool {
        matches!(self, Self::C64 | Self::C128)
    }

    /// The number that no element is below.
    pub fn lowest(self) -> f64 {
        self.range().map_or(f64::NEG_INFINITY, |range| range.0 as f64)
    }

    /// The least and greatest value of an integer type or of `Bool`.
    pub fn range(self) -> Option<(i128, i128)> {
        let bits = if matches!(self, Self::I4 | Self::U4) { 4 } else { self.size() * 8 };
        match self {
            Self::Bool => Some((0, 1)),
            Self::I4 | Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some((-1 << (bits - 1), (1 << (bits - 1)) - 1))
            }
            Self::U4 | Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// An element type and a shape. The rank is always known.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Type {
    pub dtype: DType,
    pub shape: Vec<Dim>,
}

impl Type {
    /// A type from its parts.
    pub fn new(dtype: DType, shape: impl Into<Vec<Dim>>) -> Self {
        Self { dtype, shape: shape.into() }
    }

    /// The number of elements.
    pub fn elements(&self) -> Dim {
        self.shape.iter().product()
    }

    /// The shape, if all of it is known.
    pub fn static_shape(&self) -> Option<Vec<usize>> {
        self.shape.iter().map(|dim| usize::try_from(dim.known()?).ok()).collect()
    }

    /// Refuses shapes that no runtime could hold.
    pub fn check(&self) -> Result<()> {
        ensure!(
            self.shape.len() <= MAX_RANK,
            "a tensor has {} axes; the limit is {MAX_RANK}",
            self.shape.len()
        );
        let known = || self.shape.iter().filter_map(|dim| dim.known());
        ensure!(known().all(|size| size >= 0), "the shape {:?} has a negative size", self.shape);
        let elements = known().fold(1i64, |product, size| product.saturating_mul(size.max(1)));
        ensure!(elements <= MAX_ELEMENTS, "the shape {:?} has more than {MAX_ELEMENTS} elements", self.shape);
        Ok(())
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

/// Resolves an axis that may count from the end.
pub fn axis_index(axis: i64, rank: usize) -> Result<usize> {
    let rank = rank as i64;
    ensure!((-rank..rank).contains(&axis), "axis {axis} is out of range for rank {rank}");
    Ok(axis.rem_euclid(rank) as usize)
}

/// `items[order[0]], items[order[1]], …`
pub fn permute<T: Clone>(items: &[T], order: &[usize]) -> Vec<T> {
    order.iter().map(|&index| items[index].clone()).collect()
}

/// The permutation that undoes `order`.
pub fn inverse_permutation(order: &[usize]) -> Vec<usize> {
    let mut inverse: Vec<_> = (0..order.len()).collect();
    inverse.sort_by_key(|&index| order[index]);
    inverse
}
