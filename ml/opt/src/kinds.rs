// The ops that rules can name, each with its number of operands. The build script and the host both
// include this table, with their own definitions of the macro.
kinds! {
    plain {
        Add / 2 = Op::Binary[Binary::Add],
        Sub / 2 = Op::Binary[Binary::Sub],
        Mul / 2 = Op::Binary[Binary::Mul],
        Div / 2 = Op::Binary[Binary::Div],
        Max / 2 = Op::Binary[Binary::Max],
        Min / 2 = Op::Binary[Binary::Min],
        Pow / 2 = Op::Binary[Binary::Pow],
        SquaredDifference / 2 = Op::Binary[Binary::SquaredDifference],
        PRelu / 2 = Op::Binary[Binary::PRelu],
        Neg / 1 = Op::Unary[Unary::Neg],
        Square / 1 = Op::Unary[Unary::Square],
        Sqrt / 1 = Op::Unary[Unary::Sqrt],
        Rsqrt / 1 = Op::Unary[Unary::Rsqrt],
        Tanh / 1 = Op::Unary[Unary::Tanh],
        Erf / 1 = Op::Unary[Unary::Erf],
        Erfc / 1 = Op::Unary[Unary::Erfc],
        Relu / 1 = Op::Unary[Unary::Relu],
        Relu6 / 1 = Op::Unary[Unary::Relu6],
        HardSwish / 1 = Op::Unary[Unary::HardSwish],
        Gelu / 1 = Op::Unary[Unary::Gelu],
        GeluTanh / 1 = Op::Unary[Unary::GeluTanh],
        Not / 1 = Op::Unary[Unary::Not],
    }
    other {
        Const / 0 = Op::Const(_),
        Select / 3 = Op::Select,
        Cast / 1 = Op::Cast(_),
        Reshape / 1 = Op::Reshape(_),
        Transpose / 1 = Op::Transpose(_),
        Broadcast / 1 = Op::Broadcast(_),
        Shuffle / 1 = Op::Shuffle { .. },
        Pad / 2 = Op::Pad(..),
        MatMul / 2 = Op::MatMul(_),
        Dense / 3 = Op::Dense,
        Conv / 3 = Op::Conv(_),
        ConvTranspose / 3 = Op::ConvTranspose(..),
        SpaceToBatch / 1 = Op::SpaceToBatch(..),
        BatchToSpace / 1 = Op::BatchToSpace(..),
    }
}
