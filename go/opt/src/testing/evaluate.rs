//! The meaning of the pure operations, written without the optimizer's own arithmetic.

use gust_ssa::{Func, Op, Ty, Value};

/// The result of an instruction on these arguments, or `None` where it is undefined. Values are as in a
/// `Const`, with one NaN standing for all.
pub fn evaluate(func: &Func, value: Value, args: &[i64]) -> Option<i64> {
    use Op::*;
    let gust_ssa::Inst { op, ty, int, sym, .. } = func[value];
    let from = func.args(value).first().map_or(ty, |&arg| func[arg].ty);
    let signed = |index: usize| i128::from(args[index]);
    let unsigned = |index: usize| i128::from(from.unsigned(args[index]));
    let float = |index: usize| to_float(from, args[index]);
    let count = || args[1].rem_euclid(if ty == Ty::I64 { 64 } else { 32 }) as u32;
    let bits = (0..from.bits()).map(|bit| unsigned(0) >> bit & 1 == 1);
    let result = match op {
        Const if ty.is_float() => return Some(from_float(ty, to_float(ty, int))),
        Const => int.into(),
        Addr => ((sym.index() as i128 + 1) << 32) + i128::from(int),
        Copy | SignExtend | Truncate | PtrToInt | IntToPtr if !ty.is_float() => signed(0),
        ZeroExtend => unsigned(0),
        Add | PtrAdd => signed(0) + signed(1),
        Offset => signed(0) + i128::from(int),
        Sub => signed(0) - signed(1),
        Mul => signed(0) * signed(1),
        MulHigh => (signed(0) * signed(1)) >> ty.bits(),
        MulHighU => ((unsigned(0) as u128 * unsigned(1) as u128) >> ty.bits()) as i128,
        Div | Rem if int == 1 && args[1] == -1 && args[0] == -1 << (ty.bits() - 1) => return None,
        Div => signed(0).checked_div(signed(1))?,
        Rem => signed(0).checked_rem(signed(1))?,
        DivU => unsigned(0).checked_div(unsigned(1))?,
        RemU => unsigned(0).checked_rem(unsigned(1))?,
        Neg => -signed(0),
        And => signed(0) & signed(1),
        Or => signed(0) | signed(1),
        Xor => signed(0) ^ signed(1),
        Complement => !signed(0),
        Not | Select if !(0..2).contains(&args[0]) => return None,
        Not => 1 - signed(0),
        Select => signed(if args[0] == 1 { 1 } else { 2 }),
        Shl => signed(0) << count(),
        Shr => signed(0) >> count(),
        ShrU => unsigned(0) >> count(),
        RotateLeft => {
            let shifted = unsigned(0) << args[1].rem_euclid(ty.bits().into());
            shifted | shifted >> ty.bits()
        }
        ByteSwap => (0..ty.size()).fold(0, |swapped, byte| swapped << 8 | unsigned(0) >> (8 * byte) & 255),
        TrailingZeros => bits.take_while(|&is_set| !is_set).count() as i128,
        BitLength => bits.rev().skip_while(|&is_set| !is_set).count() as i128,
        PopCount => bits.filter(|&is_set| is_set).count() as i128,
        Eq => (signed(0) == signed(1)).into(),
        Ne => (signed(0) != signed(1)).into(),
        Less => (signed(0) < signed(1)).into(),
        LessEq => (signed(0) <= signed(1)).into(),
        LessU => (unsigned(0) < unsigned(1)).into(),
        LessEqU => (unsigned(0) <= unsigned(1)).into(),
        FEq => (float(0) == float(1)).into(),
        FNe => (float(0) != float(1)).into(),
        FLess => (float(0) < float(1)).into(),
        FLessEq => (float(0) <= float(1)).into(),
        FloatToInt
            if !float(0).is_nan() && i128::from(ty.wrap(float(0) as i128 as i64)) == float(0) as i128 =>
        {
            float(0) as i128
        }
        FloatToInt => -1 << (ty.bits() - 1),
        IntToFloat if ty == Ty::F32 => return Some((args[0] as f32).to_bits().into()),
        Bitcast if ty.is_float() => {
            return Some(from_float(ty, to_float(ty, args[0]))).filter(|_| !to_float(ty, args[0]).is_nan());
        }
        Bitcast if float(0).is_nan() => return None,
        Bitcast => signed(0),
        _ => {
            let result = match op {
                Copy | FloatConvert => float(0),
                FAdd => float(0) + float(1),
                FSub => float(0) - float(1),
                FMul => float(0) * float(1),
                FDiv => float(0) / float(1),
                FNeg => -float(0),
                FAbs => float(0).abs(),
                FSqrt => float(0).sqrt(),
                IntToFloat => args[0] as f64,
                _ => panic!("{op:?} is not a pure operation"),
            };
            return Some(from_float(ty, result));
        }
    };
    Some(ty.wrap(result as i64))
}

fn to_float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits as u64) }
}

fn from_float(ty: Ty, value: f64) -> i64 {
    let value = if value.is_nan() { f64::NAN } else { value };
    if ty == Ty::F32 { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
}

/// Turns any bits into a value of type `ty`.
pub fn value_of(ty: Ty, bits: i64) -> i64 {
    match ty {
        // The bits of a double that is a short fraction make that same fraction.
        Ty::F32 if bits << 32 == 0 => from_float(ty, to_float(Ty::F64, bits)),
        Ty::F32 | Ty::F64 => from_float(ty, to_float(ty, bits)),
        _ => ty.wrap(bits),
    }
}
