//! Sets of integers, and what each operation does to them.

use gust_ssa::{Func, Op, Ty, Value};

/// Bounds on an integer read as signed, and an upper bound on it read as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
    pub unsigned_max: u64,
}

impl Range {
    /// All values of an integer type.
    #[inline]
    pub fn full(ty: Ty) -> Self {
        let unsigned_max = ty.unsigned(-1);
        let max = (unsigned_max >> 1) as i64;
        Self { min: !max, max, unsigned_max }
    }

    #[inline]
    pub fn between(ty: Ty, min: i64, max: i64) -> Self {
        Self { min, max, unsigned_max: ty.unsigned(if min >= 0 || max < 0 { max } else { -1 }) }
    }

    /// The values that are at most `bound` when read as unsigned.
    #[inline]
    pub fn up_to(ty: Ty, bound: u64) -> Self {
        let full = Self::full(ty);
        if bound <= full.max as u64 {
            return Self { min: 0, max: bound as i64, unsigned_max: bound };
        }
        Self { unsigned_max: bound.min(full.unsigned_max), ..full }
    }

    /// The intersection. It is empty only in code that cannot run, where any conclusion will do.
    #[inline]
    pub fn meet(self, other: Self) -> Self {
        let (min, max) = (self.min.max(other.min), self.max.min(other.max));
        let unsigned_max = self.unsigned_max.min(other.unsigned_max);
        Self { min, max, unsigned_max: if min >= 0 { unsigned_max.min(max as u64) } else { unsigned_max } }
    }

    #[inline]
    pub fn join(self, other: Self) -> Self {
        let unsigned_max = self.unsigned_max.max(other.unsigned_max);
        Self { min: self.min.min(other.min), max: self.max.max(other.max), unsigned_max }
    }

    #[inline]
    pub fn is_natural(self) -> bool {
        self.min >= 0
    }

    #[inline]
    pub fn excludes(self, value: i64) -> bool {
        value < self.min || value > self.max
    }

    /// The sums, if none wraps.
    #[inline]
    pub fn add(self, other: Self, ty: Ty) -> Option<Self> {
        Self::exact(ty, self.min.checked_add(other.min)?, self.max.checked_add(other.max)?)
    }

    /// The differences, if none wraps.
    #[inline]
    pub fn sub(self, other: Self, ty: Ty) -> Option<Self> {
        Self::exact(ty, self.min.checked_sub(other.max)?, self.max.checked_sub(other.min)?)
    }

    fn scale(self, factor: i64, ty: Ty) -> Option<Self> {
        let (low, high) = (self.min.checked_mul(factor)?, self.max.checked_mul(factor)?);
        Self::exact(ty, low.min(high), low.max(high))
    }

    #[inline]
    fn exact(ty: Ty, min: i64, max: i64) -> Option<Self> {
        (ty.wrap(min) == min && ty.wrap(max) == max).then(|| Self::between(ty, min, max))
    }

    /// What an integer instruction can give, from what `operand` says of its arguments.
    #[inline]
    pub fn of_result(func: &Func, value: Value, operand: impl Fn(Value) -> Self) -> Option<Self> {
        let inst = &func[value];
        let ty = inst.ty;
        let of = |index| operand(func.arg(value, index));
        let constant = || func.constant(func.arg(value, 1));
        let count = || constant().filter(|count| (0..ty.bits().into()).contains(count));
        let up_to = |bound| Some(Self::up_to(ty, bound));
        match inst.op {
            Op::Const => Some(Self::between(ty, inst.int, inst.int)),
            Op::Add => of(0).add(of(1), ty),
            Op::Sub => of(0).sub(of(1), ty),
            Op::Neg => of(0).scale(-1, ty),
            Op::Mul => of(0).scale(constant()?, ty),
            Op::Shl => of(0).scale(1 << count().filter(|&count| count < 63)?, ty),
            Op::And => up_to(of(0).unsigned_max.min(of(1).unsigned_max)),
            Op::Or | Op::Xor => {
                up_to(u64::MAX.unbounded_shr((of(0).unsigned_max | of(1).unsigned_max).leading_zeros()))
            }
            Op::ShrU => up_to(of(0).unsigned_max >> count().unwrap_or(0)),
            Op::Shr => Some(match (of(0), count()) {
                (range, Some(count)) => Self::between(ty, range.min >> count, range.max >> count),
                (range, None) => Self::between(ty, range.min.min(0), range.max.max(0)),
            }),
            Op::DivU => up_to(of(0).unsigned_max / of(1).min.max(1) as u64),
            Op::RemU => up_to(of(0).unsigned_max.min(of(1).unsigned_max.saturating_sub(1))),
            Op::Div => {
                constant().filter(|&by| by > 0).map(|by| Self::between(ty, of(0).min / by, of(0).max / by))
            }
            Op::Rem => {
                let largest = Some(of(1)).filter(|by| by.is_natural())?.max.max(1) - 1;
                Some(Self::between(ty, if of(0).is_natural() { 0 } else { -largest }, largest))
            }
            Op::ZeroExtend => {
                Some(Self::between(ty, of(0).min.max(0), of(0).unsigned_max.min(u32::MAX.into()) as i64))
            }
            Op::SignExtend => Self::exact(ty, of(0).min, of(0).max),
            Op::Truncate => Self::exact(ty, of(0).min, of(0).max).or_else(|| up_to(of(0).unsigned_max)),
            Op::Select => Some(of(1).join(of(2))),
            Op::BitLength | Op::PopCount => up_to((64 - of(0).unsigned_max.leading_zeros()).into()),
            Op::TrailingZeros if of(0).excludes(0) => up_to(of(0).unsigned_max.max(1).ilog2().into()),
            Op::TrailingZeros => up_to(func[func.arg(value, 0)].ty.bits().into()),
            Op::MatchBytes | Op::ByteSigns => up_to(255),
            Op::Eq | Op::Ne | Op::Less | Op::LessEq | Op::LessU | Op::LessEqU | Op::Not => up_to(1),
            _ => None,
        }
    }
}
