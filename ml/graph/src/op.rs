//! The canonical ops. Spatial ops are channels-last, and filters are `[out, spatial…, in]`.

use crate::{DType, Dim, Loop, Region, Tensor, Type};
use std::sync::Arc;

/// What a node computes. Each variant's comment names its operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An input of the function, or a variable of a loop. It defines the symbols that are new in its type.
    Param(Type),
    Const(Tensor),
    /// A small integer or boolean tensor of the given static type, whose elements are symbolic.
    Dims(Type, Vec<Dim>),
    /// `(scalar)`: defines a symbol as the value of an `i32`.
    Bind(Dim),
    /// `(op)`: one result of an op that has several. It defines the symbols that are new in its type.
    Result(usize, Type),
    Unary(Unary),
    /// `(a, b)`, broadcast against each other.
    Binary(Binary),
    /// `(condition, a, b)`, broadcast against each other.
    Select,
    Cast(DType),
    /// Reinterprets bytes; a last axis appears or disappears when the sizes differ.
    Bitcast(DType),
    /// Rounds to a grid, and stays floating-point.
    FakeQuant(Grid),
    Reshape(Vec<Dim>),
    Transpose(Vec<usize>),
    Broadcast(Vec<Dim>),
    Tile(Vec<Dim>),
    Concat(usize),
    Slice(Vec<Span>),
    /// `(x, scalar)`: the amounts before and after each axis. Only constant padding uses the scalar.
    Pad(PadMode, Vec<(Dim, Dim)>),
    /// `(x, indices)`; the first `batch` axes are shared between the two.
    Gather {
        axis: usize,
        batch: usize,
    },
    /// `(x, indices)`; the last axis of the indices holds coordinates.
    GatherNd,
    /// `(indices, updates)`: sums the updates into zeros of this shape.
    ScatterNd(Vec<Dim>),
    /// `(x, ids)`: reduces the rows that share an id into this many rows. A negative id leaves its row out.
    /// The maximum or minimum of no rows is the extreme finite number.
    Segments(Reduction, Dim),
    /// `(x, update, start)`
    UpdateSlice,
    /// Views an axis as `[groups, rest]`, and exchanges the two.
    Shuffle {
        axis: usize,
        groups: i64,
    },
    /// `0, 1, …` as `i32`.
    Iota(Dim),
    /// The `i64` coordinates of true elements, one row each. It defines the symbol for their count.
    NonZero(Dim),
    /// Reduces the sorted axes to size 1.
    Reduce(Reduction, Vec<usize>),
    CumSum {
        axis: usize,
        exclusive: bool,
        reverse: bool,
    },
    /// The greatest values along the last axis, and their `i32` indices.
    TopK(Dim),
    /// Along the last axis.
    Softmax,
    /// Along the last axis.
    LogSoftmax,
    /// `(a, b)` of rank 2 or more, each optionally transposed; leading axes broadcast.
    MatMul([bool; 2]),
    /// `(x[…, in], weights[out, in], bias[out])`
    Dense,
    /// `(x, filter, bias)`; the groups follow from the channels.
    Conv(Window),
    /// `(x, filter, bias)`: the gradient of a convolution with this window, whose input has these spatial sizes.
    ConvTranspose(Window, Vec<Dim>),
    /// A maximum or mean over windows of the given size. Padding does not count toward a mean.
    Pool(Reduction, Vec<i64>, Window),
    /// To a new height and width.
    Resize(Sampling, [Dim; 2]),
    DepthToSpace(i64),
    SpaceToDepth(i64),
    /// Block sizes and padding of the spatial axes.
    SpaceToBatch(Vec<i64>, Vec<(Dim, Dim)>),
    /// Block sizes and cropping of the spatial axes.
    BatchToSpace(Vec<i64>, Vec<(Dim, Dim)>),
    /// `x / (bias + alpha * sum of squares within the radius) ^ beta` along the last axis.
    LocalResponseNorm {
        radius: i64,
        bias: Float,
        alpha: Float,
        beta: Float,
    },
    /// The Fourier transform of a real last axis, whose size is a power of two.
    Rfft,
    /// `(boxes, scores, limit, overlap, least score)`: the `i32` indices kept. It defines the symbol for their count.
    NonMaxSuppression(Dim),
    /// `(condition)`
    If(Arc<[Region; 2]>),
    /// `(initial values…)`
    While(Arc<Loop>),
    ReadVariable(Arc<str>, Type),
    /// `(value)`
    AssignVariable(Arc<str>),
    Random(Distribution, Vec<Dim>),
    /// An op that the application supplies, with its attributes and the types of its results.
    Custom(Arc<str>, Vec<(String, CustomAttribute)>, Vec<Type>),
}

/// An elementwise function of one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Abs,
    Neg,
    Sign,
    Square,
    Exp,
    Log,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Tanh,
    Sigmoid,
    Erf,
    Erfc,
    Floor,
    Ceil,
    /// Ties go to the even neighbour.
    Round,
    Not,
    Relu,
    Relu6,
    Elu,
    HardSwish,
    Gelu,
    GeluTanh,
    Real,
    Imag,
    ComplexAbs,
}

/// An elementwise function of two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Integers round toward zero.
    Div,
    FloorDiv,
    FloorMod,
    Pow,
    Max,
    Min,
    SquaredDifference,
    Atan2,
    /// `a`, times `b` where it is negative.
    PRelu,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    And,
    Or,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
}

impl Binary {
    /// Whether the result is boolean whatever the operands are.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual | Self::Less | Self::LessEqual)
    }
}

/// How elements are combined. The `Arg` ones take one axis and give the first `i32` index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Mean,
    Product,
    Max,
    Min,
    Any,
    All,
    ArgMax,
    ArgMin,
}

/// What fills padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PadMode {
    Constant,
    /// A mirror image without the edge element.
    Reflect,
    /// A mirror image with the edge element.
    Symmetric,
}

/// What `Random` draws from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Distribution {
    Uniform,
    Normal,
}

/// An attribute of a custom op.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CustomAttribute {
    Bool(bool),
    Int(i64),
    Float(Float),
    Text(String),
    Ints(Vec<i64>),
    Floats(Vec<Float>),
}

/// An `f32` that compares by its bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Float(u32);

impl Float {
    /// The number.
    pub fn get(self) -> f32 {
        f32::from_bits(self.0)
    }
}

impl From<f32> for Float {
    fn from(value: f32) -> Self {
        Self(value.to_bits())
    }
}

impl std::fmt::Debug for Float {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().fmt(f)
    }
}

/// The numbers `scale * k`, for whole `k` from `low` to `high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub scale: Float,
    pub low: i64,
    pub high: i64,
}

/// How `Resize` reads its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    /// Bilinear, as opposed to nearest.
    pub linear: bool,
    pub align_corners: bool,
    pub half_pixel: bool,
}

/// One axis of a slice. The bounds are as in Python: absent, or counted from the end when negative, and clamped.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: Option<Dim>,
    pub end: Option<Dim>,
    pub step: i64,
    /// The number of elements selected.
    pub size: Dim,
}

impl Span {
    /// All of an axis.
    pub fn all(size: Dim) -> Self {
        Self { start: None, end: None, step: 1, size }
    }

    /// `size` elements from `start`, all of which exist.
    pub fn exact(start: Dim, size: Dim) -> Self {
        Self { start: Some(start), end: Some(start + size), step: 1, size }
    }

    /// `[start:end:step]` of an axis of `length` elements. The step is not zero.
    pub fn new(start: Option<Dim>, end: Option<Dim>, step: i64, length: Dim) -> Self {
        // Exporters write the extreme integers for "to the end".
        const FAR: i64 = i32::MAX as i64;
        let bound = |dim: Dim| dim.known().map_or(dim, |n| n.clamp(-FAR, FAR).into());
        let start = start.map(bound).filter(|&start| start != Dim::Known(if step > 0 { 0 } else { -1 }));
        let end = end.map(bound).filter(|&end| end != Dim::Known(FAR * step.signum()));
        let step = step.clamp(-FAR, FAR);
        let mut span = Self { start, end, step, size: length };
        let (first, last) = span.bounds(length);
        let distance = (last - first) * step.signum();
        span.size = if start.is_some() && end.is_some() { distance.at_least(0) } else { distance }
            .ceil_div(step.abs());
        span
    }

    /// The first index, and the one at which to stop.
    pub fn bounds(&self, length: Dim) -> (Dim, Dim) {
        let (low, high) = if self.step > 0 { (Dim::ZERO, length) } else { (Dim::Known(-1), length - 1) };
        let resolve = |index: Dim| match index {
            _ if index == length => high,
            Dim::Known(..0) => (index + length).at_least(low),
            _ => index.less_than(0).select((index + length).at_least(low), index.at_most(high)),
        };
        let (first, last) = if self.step > 0 { (low, high) } else { (high, low) };
        (self.start.map_or(first, resolve), self.end.map_or(last, resolve))
    }

    /// Whether it leaves an axis of that length as it is.
    pub fn is_all(&self, length: Dim) -> bool {
        self.size == length && (self.step > 0 || length == Dim::ONE)
    }
}

impl std::fmt::Debug for Span {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [start, end] =
            [self.start, self.end].map(|bound| bound.map(|dim| format!("{dim:?}")).unwrap_or_default());
        write!(f, "{start}:{end}")?;
        if self.step == 1 { Ok(()) } else { write!(f, ":{}", self.step) }
    }
}

/// How a kernel moves over the spatial axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub padding: Padding,
}

/// The padding of a [`Window`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Padding {
    /// What gives `ceil(size / stride)` outputs; an odd element goes at the end.
    Same,
    /// Before and after each spatial axis.
    Explicit(Vec<(i64, i64)>),
}

impl Padding {
    /// No padding on any of `rank` axes.
    pub fn valid(rank: usize) -> Self {
        Self::Explicit(vec![(0, 0); rank])
    }

    /// Whether there is certainly no padding.
    pub fn is_valid(&self) -> bool {
        matches!(self, Self::Explicit(pads) if pads.iter().all(|&pad| pad == (0, 0)))
    }
}

impl Window {
    /// The input elements that a dilated kernel spans.
    pub fn extent(&self, axis: usize, kernel: i64) -> i64 {
        (kernel - 1) * self.dilations[axis] + 1
    }

    /// What [`Padding::Same`] would add to one spatial axis.
    pub fn same_pads(&self, axis: usize, size: Dim, kernel: i64) -> (Dim, Dim) {
        let (stride, extent) = (self.strides[axis], self.extent(axis, kernel));
        let total = if extent == 1 {
            Dim::ZERO
        } else {
            ((size.ceil_div(stride) - 1) * stride + extent - size).at_least(0)
        };
        (total.floor_div(2), total - total.floor_div(2))
    }

    /// The padding of one spatial axis.
    pub fn pads(&self, axis: usize, size: Dim, kernel: i64) -> (Dim, Dim) {
        match &self.padding {
            Padding::Same => self.same_pads(axis, size, kernel),
            Padding::Explicit(pads) => (pads[axis].0.into(), pads[axis].1.into()),
        }
    }

    /// The padding of every axis of a channels-last tensor with these spatial sizes.
    pub fn all_pads(&self, sizes: &[Dim], kernel: &[i64]) -> Vec<(Dim, Dim)> {
        let spatial = (0..kernel.len()).map(|axis| self.pads(axis, sizes[axis], kernel[axis]));
        [(Dim::ZERO, Dim::ZERO)].into_iter().chain(spatial).chain([(Dim::ZERO, Dim::ZERO)]).collect()
    }

    /// The output size of one spatial axis.
    pub fn output(&self, axis: usize, size: Dim, kernel: i64) -> Dim {
        if self.padding == Padding::Same {
            return size.ceil_div(self.strides[axis]);
        }
        let (before, after) = self.pads(axis, size, kernel);
        (size + before + after - self.extent(axis, kernel)).floor_div(self.strides[axis]) + 1
    }
}

impl Op {
    /// The sizes among the op's attributes.
    pub fn dims_mut(&mut self) -> Vec<&mut Dim> {
        match self {
            Op::Dims(_, dims) | Op::Reshape(dims) | Op::Broadcast(dims) | Op::Tile(dims) => {
                dims.iter_mut().collect()
            }
            Op::ScatterNd(dims) | Op::ConvTranspose(_, dims) | Op::Random(_, dims) => {
                dims.iter_mut().collect()
            }
            Op::Iota(dim) | Op::TopK(dim) | Op::Segments(_, dim) => vec![dim],
            Op::Resize(_, dims) => dims.iter_mut().collect(),
            Op::Pad(_, pairs) | Op::SpaceToBatch(_, pairs) | Op::BatchToSpace(_, pairs) => {
                pairs.iter_mut().flat_map(|(before, after)| [before, after]).collect()
            }
            Op::Slice(spans) => spans
                .iter_mut()
                .flat_map(|span| span.start.iter_mut().chain(&mut span.end).chain([&mut span.size]))
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The sizes among the op's attributes.
    pub fn dims(&self) -> Vec<Dim> {
        self.clone().dims_mut().into_iter().map(|dim| *dim).collect()
    }

    /// The regions that the op runs.
    pub fn regions(&self) -> Vec<&Region> {
        match self {
            Op::If(branches) => branches.iter().collect(),
            Op::While(body) => vec![&body.condition, &body.body],
            _ => Vec::new(),
        }
    }

    /// Whether it has no operands and belongs to no region.
    pub fn is_leaf(&self) -> bool {
        matches!(self, Op::Const(_) | Op::Dims(..))
    }

    /// Whether it moves elements without looking at them.
    pub fn only_moves(&self) -> bool {
        use Op::*;
        matches!(self, Reshape(_) | Transpose(_) | Broadcast(_) | Tile(_) | Concat(_) | Slice(_) | Pad(..))
            || matches!(
                self,
                Select | Gather { .. } | GatherNd | UpdateSlice | DepthToSpace(_) | SpaceToDepth(_)
            )
    }

    /// Whether its result depends only on its operands and attributes.
    pub fn is_pure(&self) -> bool {
        let stateful =
            matches!(self, Op::ReadVariable(..) | Op::AssignVariable(_) | Op::Random(..) | Op::Custom(..));
        !stateful && !matches!(self, Op::Param(_) | Op::If(_) | Op::While(_))
    }

    /// The op's name without its attributes.
    pub fn name(&self) -> String {
        match self {
            Op::Unary(function) => format!("{function:?}"),
            Op::Binary(function) => format!("{function:?}"),
            Op::Reduce(reduction, _) => format!("Reduce{reduction:?}"),
            Op::Pool(reduction, ..) => format!("{reduction:?}Pool"),
            Op::Custom(name, ..) => name.to_string(),
            _ => format!("{self:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
        }
    }
}
