//! The built-in operators that Gust writes: their numbers in the file format, the fields of their
//! options, and the unquantised element types that LiteRT has kernels for.

use gust_ml_graph::{Binary, DType, Op, PadMode, Reduction, Unary};

/// How an option is stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    Byte,
    Int,
    /// An `i32` that is 1 when absent.
    Factor,
    Float,
}

/// The fields of an options table, in the order of their slots.
type Fields = &'static [(&'static str, Width)];

use Width::{Byte, Factor, Float, Int};

const NONE: Fields = &[];
const ACTIVATION: Fields = &[("activation", Byte)];
const BILINEAR: Fields = &[("", Int), ("", Int), ("align_corners", Byte), ("half_pixel", Byte)];
const BLOCK: Fields = &[("block", Int)];
const CALL_ONCE: Fields = &[("subgraph", Int)];
const CONCATENATION: Fields = &[("axis", Int), ("activation", Byte)];
const CONV_2D: Fields = &[
    ("padding", Byte),
    ("stride_w", Int),
    ("stride_h", Int),
    ("activation", Byte),
    ("dilation_w", Factor),
    ("dilation_h", Factor),
];
const CONV_3D: Fields = &[
    ("padding", Byte),
    ("stride_d", Int),
    ("stride_w", Int),
    ("stride_h", Int),
    ("activation", Byte),
    ("dilation_d", Factor),
    ("dilation_w", Factor),
    ("dilation_h", Factor),
];
const CUMSUM: Fields = &[("exclusive", Byte), ("reverse", Byte)];
const DEPTHWISE: Fields = &[
    ("padding", Byte),
    ("stride_w", Int),
    ("stride_h", Int),
    ("multiplier", Int),
    ("activation", Byte),
    ("dilation_w", Factor),
    ("dilation_h", Factor),
];
const FULLY_CONNECTED: Fields =
    &[("activation", Byte), ("weights_format", Byte), ("keep_dims", Byte), ("asymmetric_inputs", Byte)];
const GATHER: Fields = &[("axis", Int), ("batch", Int)];
const GELU: Fields = &[("approximate", Byte)];
const IF: Fields = &[("then", Int), ("else", Int)];
const LEAKY_RELU: Fields = &[("alpha", Float)];
const MATMUL: Fields = &[("transpose_a", Byte), ("transpose_b", Byte)];
const MIRROR_PAD: Fields = &[("symmetric", Byte)];
const NEAREST: Fields = &[("align_corners", Byte), ("half_pixel", Byte)];
const OUTPUT_TYPE: Fields = &[("output_type", Byte)];
const PACK: Fields = &[("count", Int), ("axis", Int)];
const POOL: Fields = &[
    ("padding", Byte),
    ("stride_w", Int),
    ("stride_h", Int),
    ("kernel_w", Int),
    ("kernel_h", Int),
    ("activation", Byte),
];
const REDUCER: Fields = &[("keep_dims", Byte)];
const RESPONSE_NORM: Fields = &[("radius", Int), ("bias", Float), ("alpha", Float), ("beta", Float)];
const SOFTMAX: Fields = &[("beta", Float)];
const SPLIT: Fields = &[("count", Int)];
const STRIDED_SLICE: Fields = &[
    ("begin_mask", Int),
    ("end_mask", Int),
    ("ellipsis_mask", Int),
    ("new_axis_mask", Int),
    ("shrink_mask", Int),
];
const TRANSPOSE_CONV: Fields =
    &[("padding", Byte), ("stride_w", Int), ("stride_h", Int), ("activation", Byte)];
const WHILE: Fields = &[("condition", Int), ("body", Int)];

macro_rules! builtins {
    ($($name:ident = $code:literal, $options:literal, $fields:ident, [$($dtype:ident)*];)*) => {
        /// A built-in operator.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Builtin {
            $($name,)*
            /// One that Gust never writes, by its number.
            Other(i32),
        }

        impl Builtin {
            pub(crate) fn from_code(code: i32) -> Self {
                match code { $($code => Self::$name,)* _ => Self::Other(code) }
            }

            pub(crate) fn code(self) -> i32 {
                match self { $(Self::$name => $code,)* Self::Other(code) => code }
            }

            /// The tag of its options table, or 0, and the table's fields.
            pub(crate) fn options(self) -> (u8, Fields) {
                match self { $(Self::$name => ($options, $fields),)* Self::Other(_) => (0, NONE) }
            }

            /// Whether LiteRT has a kernel for data of this type.
            pub(crate) fn accepts(self, dtype: DType) -> bool {
                let accepted: &[DType] = match self { $(Self::$name => &[$(DType::$dtype),*],)* Self::Other(_) => &[] };
                accepted.is_empty() || accepted.contains(&dtype)
            }
        }
    };
}

// Name = number, options tag, options, [element types, or nothing for any];
builtins! {
    Abs = 101, 0, NONE, [F32 I32];
    Add = 0, 11, ACTIVATION, [F32 I32 I64];
    ArgMax = 56, 40, OUTPUT_TYPE, [F32 I8 U8 I32];
    ArgMin = 79, 57, OUTPUT_TYPE, [F32 I8 U8 I32];
    AssignVariable = 144, 0, NONE, [];
    Atan2 = 156, 0, NONE, [F32 F64];
    AveragePool2d = 1, 5, POOL, [F32];
    BatchMatmul = 126, 101, MATMUL, [F32];
    Bitcast = 159, 0, NONE, [];
    BitwiseXor = 160, 0, NONE, [I8 U8 I16 U16 I32 U32];
    BroadcastTo = 130, 0, NONE, [Bool I8 U8 I16 I32 U32 I64 F32];
    CallOnce = 129, 103, CALL_ONCE, [];
    Cast = 53, 0, NONE, [];
    Ceil = 104, 0, NONE, [F32];
    ComplexAbs = 135, 0, NONE, [C64 C128];
    Concatenation = 2, 10, CONCATENATION, [Bool I8 U8 I32 U32 I64 F32];
    Conv2d = 3, 1, CONV_2D, [F32];
    Conv3d = 132, 106, CONV_3D, [F32];
    Conv3dTranspose = 141, 106, CONV_3D, [F32];
    Cos = 108, 0, NONE, [F32];
    Cumsum = 128, 102, CUMSUM, [F32 I32 I64];
    Custom = 32, 0, NONE, [];
    DepthToSpace = 5, 94, BLOCK, [F32 I8 U8 I32 I64];
    DepthwiseConv2d = 4, 2, DEPTHWISE, [F32];
    Dequantize = 6, 0, NONE, [];
    Div = 42, 29, ACTIVATION, [F32 I32];
    DynamicUpdateSlice = 151, 0, NONE, [Bool I8 I32 I64 F32];
    Elu = 111, 0, NONE, [F32];
    Equal = 71, 0, NONE, [Bool I32 I64 F32 String];
    Exp = 47, 0, NONE, [F32];
    ExpandDims = 70, 0, NONE, [];
    Fill = 94, 0, NONE, [Bool I32 I64 F32 String];
    Floor = 8, 0, NONE, [F32];
    FloorDiv = 90, 0, NONE, [F32 I8 I16 I32];
    FloorMod = 95, 0, NONE, [F32 I8 I16 I32 I64];
    FullyConnected = 9, 8, FULLY_CONNECTED, [F32];
    Gather = 36, 23, GATHER, [Bool I8 U8 I16 I32 I64 F32 String];
    GatherNd = 107, 0, NONE, [Bool I8 U8 I16 I32 I64 F32 String];
    Gelu = 150, 116, GELU, [F32];
    Greater = 61, 0, NONE, [F32 I32 I64];
    GreaterEqual = 62, 0, NONE, [F32 I32 I64];
    HardSwish = 117, 0, NONE, [F32];
    If = 118, 92, IF, [];
    Imag = 133, 0, NONE, [C64 C128];
    L2Normalization = 11, 12, ACTIVATION, [F32];
    LeakyRelu = 98, 75, LEAKY_RELU, [F32];
    Less = 58, 0, NONE, [F32 I32 I64];
    LessEqual = 63, 0, NONE, [F32 I32 I64];
    LocalResponseNormalization = 13, 13, RESPONSE_NORM, [F32];
    Log = 73, 0, NONE, [F32];
    LogSoftmax = 50, 0, NONE, [F32];
    LogicalAnd = 86, 0, NONE, [Bool];
    LogicalNot = 87, 0, NONE, [Bool];
    LogicalOr = 84, 0, NONE, [Bool];
    Logistic = 14, 0, NONE, [F32];
    MaxPool2d = 17, 5, POOL, [F32];
    Maximum = 55, 0, NONE, [F32 I32 I64];
    Mean = 40, 27, REDUCER, [F32 I32 I64];
    Minimum = 57, 0, NONE, [F32 I32 I64];
    MirrorPad = 100, 77, MIRROR_PAD, [F32 I32 I64];
    Mul = 18, 21, ACTIVATION, [F32 I32 I64 C64];
    Neg = 59, 0, NONE, [F32 I32 I64];
    NonMaxSuppressionV4 = 120, 0, NONE, [F32];
    NotEqual = 72, 0, NONE, [Bool I32 I64 F32 String];
    Pack = 83, 59, PACK, [F32 I32 I64];
    Pad = 34, 0, NONE, [F32 I32 I64];
    Padv2 = 60, 0, NONE, [F32 I32 I64];
    Pow = 78, 0, NONE, [F32 I32];
    Prelu = 54, 0, NONE, [F32];
    Quantize = 114, 0, NONE, [];
    RandomStandardNormal = 146, 114, NONE, [];
    RandomUniform = 148, 114, NONE, [];
    Range = 96, 0, NONE, [];
    ReadVariable = 143, 0, NONE, [];
    Real = 134, 0, NONE, [C64 C128];
    ReduceAll = 140, 27, REDUCER, [Bool];
    ReduceAny = 91, 27, REDUCER, [Bool];
    ReduceMax = 82, 27, REDUCER, [F32 I32 I64];
    ReduceMin = 89, 27, REDUCER, [F32 I32 I64];
    ReduceProd = 81, 27, REDUCER, [F32 I32 I64];
    Relu = 19, 0, NONE, [F32];
    Relu6 = 21, 0, NONE, [F32];
    Reshape = 22, 0, NONE, [];
    ResizeBilinear = 23, 15, BILINEAR, [F32];
    ResizeNearestNeighbor = 97, 74, NEAREST, [F32 I8 U8 I16];
    ReverseV2 = 105, 0, NONE, [Bool I8 U8 I16 I32 I64 F32];
    Rfft2d = 131, 0, NONE, [F32];
    RightShift = 161, 0, NONE, [I8 U8 I16 U16 I32 U32];
    Round = 116, 0, NONE, [F32];
    Rsqrt = 76, 0, NONE, [F32];
    ScatterNd = 122, 0, NONE, [F32 I8 U8 I32 I64];
    SelectV2 = 123, 0, NONE, [Bool I8 U8 I16 I32 I64 F32];
    Shape = 77, 55, OUTPUT_TYPE, [];
    Sign = 158, 0, NONE, [F32 F64 I32];
    Sin = 66, 0, NONE, [F32];
    Slice = 65, 0, NONE, [];
    Softmax = 25, 9, SOFTMAX, [F32];
    SpaceToDepth = 26, 19, BLOCK, [F32 I8 U8 I32 I64];
    Split = 49, 35, SPLIT, [F32 I32];
    SplitV = 102, 79, SPLIT, [F32 I32];
    Sqrt = 75, 0, NONE, [F32];
    Square = 92, 0, NONE, [F32];
    SquaredDifference = 99, 0, NONE, [F32 I32];
    StridedSlice = 45, 32, STRIDED_SLICE, [Bool I8 U8 I16 I32 U32 I64 F32 String];
    Sub = 41, 28, ACTIVATION, [F32 I32 I64];
    Sum = 74, 27, REDUCER, [F32 I32 I64];
    Tanh = 28, 0, NONE, [F32];
    Tile = 69, 0, NONE, [Bool I8 U8 I32 I64 F32 String];
    TopkV2 = 48, 0, NONE, [F32 I8 U8 I16 I32 I64];
    Transpose = 39, 0, NONE, [Bool I8 U8 I16 I32 I64 F32];
    TransposeConv = 67, 49, TRANSPOSE_CONV, [F32];
    Unpack = 88, 64, PACK, [F32 I32];
    UnsortedSegmentMax = 154, 0, NONE, [F32 I32];
    UnsortedSegmentMin = 157, 0, NONE, [F32 I32];
    UnsortedSegmentProd = 153, 0, NONE, [F32 I32];
    UnsortedSegmentSum = 155, 0, NONE, [F32 I32];
    VarHandle = 142, 111, NONE, [];
    Where = 109, 0, NONE, [Bool];
    While = 119, 93, WHILE, [];
}

impl std::fmt::Display for Builtin {
    /// LiteRT's own spelling, such as `MAX_POOL_2D`.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Self::Other(code) = self {
            return write!(f, "BUILTIN_{code}");
        }
        let mut name = String::new();
        for letter in format!("{self:?}").chars() {
            name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
            name.push(letter.to_ascii_uppercase());
        }
        f.write_str(&if *self == Self::Rfft2d {
            name
        } else {
            name.replace("2D", "_2D").replace("3D", "_3D")
        })
    }
}

/// Element types, with their numbers in the file format.
pub(crate) const TYPE_CODES: [(DType, u8); 19] = {
    use DType::*;
    [
        (F32, 0),
        (F16, 1),
        (I32, 2),
        (U8, 3),
        (I64, 4),
        (String, 5),
        (Bool, 6),
        (I16, 7),
        (C64, 8),
        (I8, 9),
        (F64, 10),
        (C128, 11),
        (U64, 12),
        (Resource, 13),
        (U32, 15),
        (U16, 16),
        (I4, 17),
        (BF16, 18),
        (U4, 20),
    ]
};

pub(crate) fn type_code(dtype: DType) -> u8 {
    TYPE_CODES.iter().find(|entry| entry.0 == dtype).expect("every element type is listed").1
}

/// The elementwise functions that are exactly one operator.
pub(crate) const UNARY: [(Unary, Builtin); 25] = [
    (Unary::Abs, Builtin::Abs),
    (Unary::Neg, Builtin::Neg),
    (Unary::Sign, Builtin::Sign),
    (Unary::Square, Builtin::Square),
    (Unary::Exp, Builtin::Exp),
    (Unary::Log, Builtin::Log),
    (Unary::Sqrt, Builtin::Sqrt),
    (Unary::Rsqrt, Builtin::Rsqrt),
    (Unary::Sin, Builtin::Sin),
    (Unary::Cos, Builtin::Cos),
    (Unary::Tanh, Builtin::Tanh),
    (Unary::Sigmoid, Builtin::Logistic),
    (Unary::Floor, Builtin::Floor),
    (Unary::Ceil, Builtin::Ceil),
    (Unary::Round, Builtin::Round),
    (Unary::Not, Builtin::LogicalNot),
    (Unary::Relu, Builtin::Relu),
    (Unary::Relu6, Builtin::Relu6),
    (Unary::Elu, Builtin::Elu),
    (Unary::HardSwish, Builtin::HardSwish),
    (Unary::Gelu, Builtin::Gelu),
    (Unary::GeluTanh, Builtin::Gelu),
    (Unary::Real, Builtin::Real),
    (Unary::Imag, Builtin::Imag),
    (Unary::ComplexAbs, Builtin::ComplexAbs),
];

pub(crate) const BINARY: [(Binary, Builtin); 20] = [
    (Binary::Add, Builtin::Add),
    (Binary::Sub, Builtin::Sub),
    (Binary::Mul, Builtin::Mul),
    (Binary::Div, Builtin::Div),
    (Binary::FloorDiv, Builtin::FloorDiv),
    (Binary::FloorMod, Builtin::FloorMod),
    (Binary::Pow, Builtin::Pow),
    (Binary::Max, Builtin::Maximum),
    (Binary::Min, Builtin::Minimum),
    (Binary::SquaredDifference, Builtin::SquaredDifference),
    (Binary::Atan2, Builtin::Atan2),
    (Binary::PRelu, Builtin::Prelu),
    (Binary::Equal, Builtin::Equal),
    (Binary::NotEqual, Builtin::NotEqual),
    (Binary::Less, Builtin::Less),
    (Binary::LessEqual, Builtin::LessEqual),
    (Binary::And, Builtin::LogicalAnd),
    (Binary::Or, Builtin::LogicalOr),
    (Binary::BitXor, Builtin::BitwiseXor),
    (Binary::ShiftRight, Builtin::RightShift),
];

pub(crate) const REDUCTIONS: [(Reduction, Builtin); 9] = [
    (Reduction::Sum, Builtin::Sum),
    (Reduction::Mean, Builtin::Mean),
    (Reduction::Product, Builtin::ReduceProd),
    (Reduction::Max, Builtin::ReduceMax),
    (Reduction::Min, Builtin::ReduceMin),
    (Reduction::Any, Builtin::ReduceAny),
    (Reduction::All, Builtin::ReduceAll),
    (Reduction::ArgMax, Builtin::ArgMax),
    (Reduction::ArgMin, Builtin::ArgMin),
];

pub(crate) const SEGMENTS: [(Reduction, Builtin); 4] = [
    (Reduction::Sum, Builtin::UnsortedSegmentSum),
    (Reduction::Product, Builtin::UnsortedSegmentProd),
    (Reduction::Max, Builtin::UnsortedSegmentMax),
    (Reduction::Min, Builtin::UnsortedSegmentMin),
];

/// The values of the `activation` option.
pub(crate) const ACTIVATIONS: [(Unary, i64); 2] = [(Unary::Relu, 1), (Unary::Relu6, 3)];

pub(crate) fn forward<A: PartialEq, B: Copy>(table: &[(A, B)], key: A) -> Option<B> {
    table.iter().find(|entry| entry.0 == key).map(|entry| entry.1)
}

pub(crate) fn backward<A: Copy, B: PartialEq>(table: &[(A, B)], key: B) -> Option<A> {
    table.iter().find(|entry| entry.1 == key).map(|entry| entry.0)
}

impl Builtin {
    /// The operator that does an op's work, or one with the same element types.
    pub(crate) fn for_op(op: &Op) -> Option<Builtin> {
        Some(match op {
            Op::Unary(function) => forward(&UNARY, *function)?,
            Op::Binary(function) => forward(&BINARY, *function)?,
            Op::Reduce(reduction, _) => forward(&REDUCTIONS, *reduction)?,
            Op::Segments(reduction, _) => forward(&SEGMENTS, *reduction)?,
            Op::Select => Self::SelectV2,
            Op::Cast(_) => Self::Cast,
            Op::Bitcast(_) => Self::Bitcast,
            Op::Transpose(_) => Self::Transpose,
            Op::Broadcast(_) => Self::BroadcastTo,
            Op::Tile(_) => Self::Tile,
            Op::Concat(_) => Self::Concatenation,
            Op::Slice(_) => Self::StridedSlice,
            Op::Pad(PadMode::Constant, _) => Self::Padv2,
            Op::Pad(..) => Self::MirrorPad,
            Op::Gather { .. } => Self::Gather,
            Op::GatherNd => Self::GatherNd,
            Op::ScatterNd(_) => Self::ScatterNd,
            Op::UpdateSlice => Self::DynamicUpdateSlice,
            Op::NonZero(_) => Self::Where,
            Op::CumSum { .. } => Self::Cumsum,
            Op::TopK(_) => Self::TopkV2,
            Op::Softmax => Self::Softmax,
            Op::LogSoftmax => Self::LogSoftmax,
            Op::MatMul(_) => Self::BatchMatmul,
            Op::Dense => Self::FullyConnected,
            Op::Conv(_) | Op::FakeQuant(_) => Self::Conv2d,
            Op::ConvTranspose(..) => Self::TransposeConv,
            Op::Pool(Reduction::Max, ..) => Self::MaxPool2d,
            Op::Pool(..) => Self::AveragePool2d,
            Op::Resize(sampling, _) if sampling.linear => Self::ResizeBilinear,
            Op::Resize(..) => Self::ResizeNearestNeighbor,
            Op::DepthToSpace(_) => Self::DepthToSpace,
            Op::SpaceToDepth(_) => Self::SpaceToDepth,
            Op::LocalResponseNorm { .. } => Self::LocalResponseNormalization,
            Op::Rfft => Self::Rfft2d,
            Op::NonMaxSuppression(_) => Self::NonMaxSuppressionV4,
            _ => return None,
        })
    }
}
