//! Functions whose calls become instructions.

use gust_base::{Name, name};
use gust_object::{Abi, Sym, SymKind};
use gust_ssa::{Op, Ty, Value};
use gust_symbols::Item;
use gust_types::{TypeId, TypeKind, TypeList};

use super::call::{Function, PURE_CALL};
use super::{Emitter, LIKELY, Values};
use crate::Options;
use crate::routines::Routine;

/// The control byte of an empty slot of a map.
const EMPTY_SLOT: i64 = 0x80;

/// What replaces a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intrinsic {
    /// One instruction, with this `int`, on the arguments.
    Plain(Op, i64),
    /// As `Plain`, but it describes the frame, so the function must keep its own.
    OfFrame(Op),
    /// As `Plain`, where the processor has the feature; elsewhere the function is called.
    Guarded(Op, i64, Feature),
    /// An operation on memory. The race detector must see those of `sync/atomic`.
    Atomic {
        op: Op,
        gives_new_value: bool,
        is_public: bool,
    },
    /// An operation with two results.
    Wide(Op),
    /// An operation that counts bits, on an operand of any width.
    Count(Op),
    CheckedMultiply,
    DivideWide,
    CopySign,
    Identity,
    ConstantTimeSelect,
    KeepAlive,
    EscapeNonString,
    CodeAddress(Abi),
    BorrowString,
    Group(GroupOp),
}

/// Instructions that not every amd64 processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Feature {
    PopCount,
    Rounding,
    FusedMultiplyAdd,
}

/// The operations on a map's group, whose bit sets have one bit for each slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum GroupOp {
    RemoveBelow,
    LowestIsSet,
    ShiftOutLowest,
    MatchHash,
    MatchEmpty,
    MatchFull,
}

impl Feature {
    /// The `GOAMD64` level that promises it, and the runtime's variable that says whether it is there.
    fn requirement(self) -> (u8, Name) {
        match self {
            Self::PopCount => (2, name!("runtime.x86HasPOPCNT")),
            Self::Rounding => (2, name!("runtime.x86HasSSE41")),
            Self::FusedMultiplyAdd => (3, name!("runtime.x86HasFMA")),
        }
    }
}

impl Intrinsic {
    /// The intrinsic for a package-level function, if it has one.
    pub fn named(path: &str, name: &str) -> Option<Self> {
        Some(match (path, name) {
            ("runtime", "getg") => Self::Plain(Op::GetG, 0),
            ("runtime", "KeepAlive") => Self::KeepAlive,
            ("runtime", "slicebytetostringtmp") => Self::BorrowString,
            ("internal/abi", "FuncPCABI0") => Self::CodeAddress(Abi::Stack),
            ("internal/abi", "FuncPCABIInternal") => Self::CodeAddress(Abi::Internal),
            ("internal/abi", "EscapeNonString") => Self::EscapeNonString,
            ("internal/runtime/sys", "GetCallerPC") => Self::OfFrame(Op::CallerPc),
            ("internal/runtime/sys", "GetCallerSP") => Self::OfFrame(Op::CallerSp),
            ("internal/runtime/sys", "GetClosurePtr") => Self::OfFrame(Op::Context),
            ("internal/runtime/sys", "Prefetch") => Self::Plain(Op::Prefetch, 0),
            ("internal/runtime/sys", "PrefetchStreamed") => Self::Plain(Op::Prefetch, 1),
            ("internal/runtime/math", "MulUintptr") => Self::CheckedMultiply,
            ("math/bits" | "internal/runtime/sys" | "internal/runtime/math", _) => {
                return Self::of_bits(name);
            }
            ("math/big", "mulWW") => Self::Wide(Op::MulWide),
            ("internal/runtime/atomic", _) => return Self::of_atomic(name, false),
            ("sync/atomic", "StorePointer" | "SwapPointer" | "CompareAndSwapPointer") => return None,
            ("sync/atomic", _) => return Self::of_atomic(name, true),
            ("sync", "runtime_LoadAcquintptr") => return Self::of_atomic("Load", false),
            ("sync", "runtime_StoreReluintptr") => return Self::of_atomic("Store", false),
            ("math", "sqrt") => Self::Plain(Op::FSqrt, 0),
            ("math", "Abs") => Self::Plain(Op::FAbs, 0),
            ("math", "Copysign") => Self::CopySign,
            ("math", "RoundToEven") => Self::Guarded(Op::FRound, 0, Feature::Rounding),
            ("math", "Floor") => Self::Guarded(Op::FRound, 1, Feature::Rounding),
            ("math", "Ceil") => Self::Guarded(Op::FRound, 2, Feature::Rounding),
            ("math", "Trunc") => Self::Guarded(Op::FRound, 3, Feature::Rounding),
            ("math", "FMA") => Self::Guarded(Op::FMulAdd, 0, Feature::FusedMultiplyAdd),
            ("math", "Float32bits" | "Float64bits" | "Float32frombits" | "Float64frombits") => {
                Self::Plain(Op::Bitcast, 0)
            }
            ("internal/runtime/maps", _) => return Self::of_maps(name),
            ("crypto/internal/constanttime", "boolToUint8") => Self::Identity,
            ("crypto/internal/constanttime", "Select") => Self::ConstantTimeSelect,
            _ => return None,
        })
    }

    fn of_bits(name: &str) -> Option<Self> {
        Some(match (name.trim_end_matches(char::is_numeric), name) {
            ("TrailingZeros", _) => Self::Count(Op::TrailingZeros),
            ("Len", _) => Self::Count(Op::BitLength),
            ("OnesCount", _) => Self::Guarded(Op::PopCount, 0, Feature::PopCount),
            ("RotateLeft", _) => Self::Plain(Op::RotateLeft, 0),
            (_, "ReverseBytes" | "ReverseBytes32" | "ReverseBytes64") | ("Bswap", _) => {
                Self::Plain(Op::ByteSwap, 0)
            }
            (_, "Mul" | "Mul64") => Self::Wide(Op::MulWide),
            (_, "Add" | "Add64") => Self::Wide(Op::AddCarry),
            (_, "Sub" | "Sub64") => Self::Wide(Op::SubBorrow),
            (_, "Div" | "Div64") => Self::DivideWide,
            _ => return None,
        })
    }

    fn of_atomic(name: &str, is_public: bool) -> Option<Self> {
        const VERBS: [(&str, Op); 10] = [
            ("Load", Op::AtomicLoad),
            ("Store", Op::AtomicStore),
            ("Xchg", Op::AtomicSwap),
            ("Swap", Op::AtomicSwap),
            ("Xadd", Op::AtomicAdd),
            ("Add", Op::AtomicAdd),
            ("Cas", Op::AtomicCas),
            ("CompareAndSwap", Op::AtomicCas),
            ("And", Op::AtomicAnd),
            ("Or", Op::AtomicOr),
        ];
        let &(_, op) = VERBS.iter().find(|(verb, _)| name.starts_with(verb))?;
        Some(Self::Atomic { op, gives_new_value: op == Op::AtomicAdd, is_public })
    }

    fn of_maps(name: &str) -> Option<Self> {
        Some(match name {
            "bitsetFirst" => Self::Count(Op::TrailingZeros),
            "bitsetRemoveBelow" => Self::Group(GroupOp::RemoveBelow),
            "bitsetLowestSet" => Self::Group(GroupOp::LowestIsSet),
            "bitsetShiftOutLowest" => Self::Group(GroupOp::ShiftOutLowest),
            "ctrlGroupMatchH2" => Self::Group(GroupOp::MatchHash),
            "ctrlGroupMatchEmpty" => Self::Group(GroupOp::MatchEmpty),
            "ctrlGroupMatchEmptyOrDeleted" => Self::Plain(Op::ByteSigns, 0),
            "ctrlGroupMatchFull" => Self::Group(GroupOp::MatchFull),
            _ => return None,
        })
    }

    /// Whether code compiled with `options` uses it.
    pub fn applies(self, options: Options) -> bool {
        !(options.race && matches!(self, Self::Atomic { is_public: true, .. } | Self::BorrowString))
    }
}

impl Emitter<'_> {
    /// What stands for a call of `function`, whose results have the layout `results`.
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        function: Function,
        results: Ty,
        args: &[Value],
    ) -> Values {
        let ty = results.fields().first().map_or(Ty::VOID, |result| result.ty);
        let value = match intrinsic {
            Intrinsic::Plain(op, int) => self.op_int(op, ty, int, args),
            Intrinsic::OfFrame(op) => self.describe_frame(op, ty),
            Intrinsic::Guarded(op, int, feature) => self.guarded(op, int, feature, function, results, args),
            Intrinsic::Atomic { op, gives_new_value, .. } => {
                args[1..].iter().for_each(|&stored| self.escape(stored));
                let old = self.op(op, ty, args);
                if gives_new_value { self.binary(Op::Add, old, args[1]) } else { old }
            }
            Intrinsic::Wide(op) => return Values::from_slice(&self.wide(op, args)),
            Intrinsic::Count(op) => self.count_bits(op, args[0]),
            Intrinsic::CheckedMultiply => {
                let [high, low] = self.wide(Op::MulWide, args);
                return Values::from_slice(&[low, self.compare_with(Op::Ne, high, 0)]);
            }
            Intrinsic::DivideWide => {
                self.op(Op::CheckDivide, Ty::VOID, &[args[2]]);
                let overflows = self.compare(Op::LessEqU, args[2], args[0]);
                self.raise_if(overflows, Routine::PanicOverflow, &[]);
                return Values::from_slice(&self.wide(Op::DivWide, args));
            }
            Intrinsic::CopySign => {
                let [magnitude, sign] = [(args[0], i64::MAX), (args[1], i64::MIN)].map(|(float, mask)| {
                    let bits = self.op(Op::Bitcast, Ty::I64, &[float]);
                    self.binary_with(Op::And, bits, mask)
                });
                let bits = self.binary(Op::Or, magnitude, sign);
                self.op(Op::Bitcast, ty, &[bits])
            }
            Intrinsic::Identity => args[0],
            Intrinsic::ConstantTimeSelect => {
                let condition = self.compare_with(Op::Ne, args[0], 0);
                self.select(condition, args[1], args[2])
            }
            Intrinsic::KeepAlive => {
                let data = self.part(args[0], 1);
                let kept = if self.func[data].op == Op::Box { self.func.arg(data, 0) } else { data };
                self.op(Op::KeepAlive, Ty::VOID, &[kept])
            }
            Intrinsic::EscapeNonString => {
                if function.type_args.iter().any(points_at_more_than_text) {
                    self.escape(args[0]);
                }
                return Values::new();
            }
            Intrinsic::CodeAddress(abi) => self.code_address(args[0], abi),
            Intrinsic::BorrowString => self.op(Op::Make, Ty::STRING, args),
            Intrinsic::Group(op) => self.group_operation(op, args),
        };
        if ty == Ty::VOID { Values::new() } else { Values::from_slice(&[value]) }
    }

    fn describe_frame(&mut self, op: Op, ty: Ty) -> Value {
        self.inlinable = false;
        if op != Op::Context {
            return self.op(op, ty, &[]);
        }
        let record = self.in_prologue(|code| code.op(op, Ty::PTR, &[]));
        self.retype_address(record, ty)
    }

    fn guarded(
        &mut self,
        op: Op,
        int: i64,
        feature: Feature,
        function: Function,
        results: Ty,
        args: &[Value],
    ) -> Value {
        let emit = |code: &mut Self| match op {
            Op::PopCount => code.count_bits(op, args[0]),
            _ => code.op_int(op, Ty::F64, int, args),
        };
        let (level, variable) = feature.requirement();
        if self.env.processor_level() >= level {
            return emit(self);
        }
        let (missing, mut done) = (self.new_block(), self.join());
        let address = self.addr(Ty::PTR, Sym::data(variable));
        let is_present = self.load(Ty::I8, address);
        self.jump_unless(is_present, LIKELY, missing);
        let fast = emit(self);
        self.arrive(&mut done, [fast]);
        self.start(missing);
        // The function is arithmetic, and its call should cost no more than the instruction does.
        let call = self.call(function.sym, PURE_CALL, results, args);
        let slow = self.result(call, 0);
        self.merge(done, [slow])[0]
    }

    fn wide(&mut self, op: Op, args: &[Value]) -> [Value; 2] {
        let operation = self.op(op, Ty::VOID, args);
        [0, 1].map(|index| self.op_int(Op::Result, Ty::I64, index, &[operation]))
    }

    fn count_bits(&mut self, op: Op, mut value: Value) -> Value {
        let width = self.ty(value).bits();
        if width < 32 {
            value = self.resize(value, Ty::I32, false);
            if op == Op::TrailingZeros {
                value = self.binary_with(Op::Or, value, 1 << width);
            }
        }
        self.op(op, Ty::I64, &[value])
    }

    /// The entry of the function in `interface`, for a caller that uses the convention `abi`.
    fn code_address(&mut self, interface: Value, abi: Abi) -> Value {
        let closure = self.part(interface, 1);
        if self.func[closure].op != Op::MakeClosure {
            return self.load(Ty::I64, closure);
        }
        let sym = self.func[closure].sym;
        let entry = match (sym.kind(), Item::of(sym)) {
            (SymKind::Named(name, _), _) => Sym::named(name, abi),
            (_, Some(Item::AbiWrapper { obj, .. })) if abi == Abi::Stack => {
                Item::Func { obj, args: TypeList::EMPTY }.sym()
            }
            _ => sym,
        };
        self.addr(Ty::I64, entry)
    }

    fn group_operation(&mut self, op: GroupOp, args: &[Value]) -> Value {
        match op {
            GroupOp::RemoveBelow => {
                let all = self.word(-1);
                let mask = self.binary(Op::Shl, all, args[1]);
                self.binary(Op::And, args[0], mask)
            }
            GroupOp::LowestIsSet => {
                let lowest = self.binary_with(Op::And, args[0], 1);
                self.compare_with(Op::Ne, lowest, 0)
            }
            GroupOp::ShiftOutLowest => self.binary_with(Op::ShrU, args[0], 1),
            GroupOp::MatchHash | GroupOp::MatchEmpty => {
                let byte = match args.get(1) {
                    Some(&hash) => self.resize(hash, Ty::I8, false),
                    None => self.int(Ty::I8, EMPTY_SLOT),
                };
                self.binary(Op::MatchBytes, args[0], byte)
            }
            GroupOp::MatchFull => {
                let vacant = self.op(Op::ByteSigns, Ty::I64, args);
                self.binary_with(Op::Xor, vacant, 0xff)
            }
        }
    }
}

/// Whether a value of type `ty` holds a pointer other than that of a string.
fn points_at_more_than_text(ty: TypeId) -> bool {
    match *ty.underlying_kind() {
        _ if !ty.has_pointers() || ty.is_string() => false,
        TypeKind::Array { elem, .. } => points_at_more_than_text(elem),
        TypeKind::Struct(ref fields) => fields.iter().any(|field| points_at_more_than_text(field.ty)),
        _ => true,
    }
}
