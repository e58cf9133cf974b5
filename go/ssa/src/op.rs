//! The operations, each declared once.
//!
//! Below, `[…]` is an instruction's `int`, `{…}` its `sym` and `(…)` its arguments. Arithmetic takes
//! its width from the instruction's type; a comparison takes it from its arguments.

bitflags::bitflags! {
    /// What passes need to know about an operation.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct OpFlags: u16 {
        /// The value depends on the operands alone, so equal instructions can be merged.
        const PURE = 1;
        /// Must stay even if its value is unused.
        const EFFECT = 1 << 1;
        const COMMUTATIVE = 1 << 2;
        const READS = 1 << 3;
        const WRITES = 1 << 4;
        /// May panic, and so shows earlier stores to deferred functions and callers.
        const PANICS = 1 << 5;
        const CALL = 1 << 6;
        const TERMINATOR = 1 << 7;
        /// Only before expansion.
        const HIGH = 1 << 8;
        /// Only after expansion.
        const LOW = 1 << 9;
        /// Uses the instruction's `int`.
        const INT = 1 << 10;
        /// Uses the instruction's `sym`.
        const SYM = 1 << 11;
    }
}

/// An entry of the table of operations.
#[derive(Clone, Copy, Debug)]
pub struct OpInfo {
    pub name: &'static str,
    /// `None` if the number of arguments varies.
    pub arity: Option<u8>,
    pub flags: OpFlags,
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($arity:tt) $($flag:ident)*;)*) => {
        /// An operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            /// Every operation.
            pub const ALL: &[Op] = &[$(Op::$name),*];
        }

        static TABLE: [OpInfo; Op::ALL.len()] = [$(OpInfo {
            name: stringify!($name),
            arity: operations!(@arity $arity),
            flags: OpFlags::empty()$(.union(OpFlags::$flag))*,
        }),*];
    };
    (@arity *) => { None };
    (@arity $count:literal) => { Some($count) };
}

operations! {
    /// A deleted instruction, waiting to be dropped from its block.
    Nop(0);
    /// Stands for its argument until uses are forwarded.
    Copy(1) PURE;
    /// One argument per predecessor, in their order. Phis come first in a block.
    Phi(*);
    /// `[value]`: an integer as [`crate::Ty::wrap`] gives it, nil, or the bits of a float of this width.
    Const(0) PURE INT;
    /// `[offset] {symbol}`: a static address, typed `ptr` or `i64`.
    Addr(0) PURE INT SYM;
    /// `[index]`, in the entry block. High: that parameter, the receiver first. Low: the argument
    /// register with that index among the integer or the float ones.
    Param(0) INT;
    /// `[index] (producer)`, straight after its producer and the other results. Of a high call or of
    /// wide arithmetic: that result. Of a low call: that result register, counted as for `Param`.
    Result(1) INT;

    Add(2) PURE COMMUTATIVE;
    Sub(2) PURE;
    Mul(2) PURE COMMUTATIVE;
    /// The upper half of the signed product.
    MulHigh(2) PURE COMMUTATIVE;
    MulHighU(2) PURE COMMUTATIVE;
    /// Signed. The divisor is not zero, so this must not move above its check. Dividing the least
    /// integer by -1 wraps; `[1]` says that this cannot happen.
    Div(2) PURE INT;
    DivU(2) PURE;
    Rem(2) PURE INT;
    RemU(2) PURE;
    Neg(1) PURE;
    And(2) PURE COMMUTATIVE;
    Or(2) PURE COMMUTATIVE;
    Xor(2) PURE COMMUTATIVE;
    Complement(1) PURE;
    /// Boolean negation.
    Not(1) PURE;
    /// `(value, count)`. In all three shifts the count is an `i64`, taken modulo 64 for an `i64` value
    /// and modulo 32 for a narrower one. Lowering selects Go's result for larger counts.
    Shl(2) PURE;
    /// Arithmetic.
    Shr(2) PURE;
    ShrU(2) PURE;
    /// `(value, count)`: the count is an `i64`, taken modulo the width.
    RotateLeft(2) PURE;
    ByteSwap(1) PURE;
    /// The next three take an `i32` or `i64` and give an `i64`. Of zero: the width.
    TrailingZeros(1) PURE;
    /// The number of bits needed to hold the value.
    BitLength(1) PURE;
    /// Only where the processor is known to have the instruction: it must not move above that test.
    PopCount(1) PURE;
    /// `(a, b, carry)` on `i64`s; results: sum and carry. Like the next three, its own type is `void`.
    AddCarry(3);
    /// `(a, b, borrow)`; results: difference and borrow.
    SubBorrow(3);
    /// `(a, b)`, unsigned; results: high and low.
    MulWide(2) COMMUTATIVE;
    /// `(high, low, divisor)`, known not to overflow; results: quotient and remainder.
    DivWide(3);
    /// `(bytes, byte)`: bit `n` of the `i64` result says whether byte `n` of the first `i64` equals the `i8`.
    MatchBytes(2) PURE;
    /// `(bytes)`: bit `n` of the `i64` result is the top bit of byte `n`.
    ByteSigns(1) PURE;

    /// Of integers or pointers, as are the next five. The result is an `i8`, 0 or 1.
    Eq(2) PURE COMMUTATIVE;
    Ne(2) PURE COMMUTATIVE;
    Less(2) PURE;
    LessEq(2) PURE;
    LessU(2) PURE;
    LessEqU(2) PURE;
    /// `(condition, if true, if false)` of integers or pointers. Never a branch.
    Select(3) PURE;

    FAdd(2) PURE COMMUTATIVE;
    FSub(2) PURE;
    FMul(2) PURE COMMUTATIVE;
    FDiv(2) PURE;
    FNeg(1) PURE;
    FAbs(1) PURE;
    FSqrt(1) PURE;
    /// `[mode]`: 0 to even, 1 down, 2 up, 3 toward zero. Needs a processor test, like `PopCount`.
    FRound(1) PURE INT;
    /// `(a, b, c)`: `a*b + c`, rounded once. Needs a processor test, like `PopCount`.
    FMulAdd(3) PURE;
    FEq(2) PURE COMMUTATIVE;
    FNe(2) PURE COMMUTATIVE;
    FLess(2) PURE;
    FLessEq(2) PURE;

    SignExtend(1) PURE;
    ZeroExtend(1) PURE;
    Truncate(1) PURE;
    /// From a signed `i32` or `i64`.
    IntToFloat(1) PURE;
    /// To a signed `i32` or `i64`; out of range gives the least integer.
    FloatToInt(1) PURE;
    /// Between `f32` and `f64`.
    FloatConvert(1) PURE;
    /// Between a float and the integer of its width.
    Bitcast(1) PURE;
    /// The address as an `i64`. It cuts the flow for escape analysis. Not pure: stacks move at calls.
    PtrToInt(1);
    /// `(address, bases…)`: an `i64` as a `ptr`. Escape analysis takes it to point into the bases, which
    /// come from one `unsafe.Pointer(uintptr(p) + n)` expression. Expansion drops them.
    IntToPtr(*);
    /// `[offset] (base)`: an address in the same object, of the base's type.
    Offset(1) PURE INT;
    /// `(base, offset)`: as `Offset`, by an `i64` number of bytes.
    PtrAdd(2) PURE;

    /// `(address)`, a `ptr` or an `i64` that is known not to be nil.
    Load(1) READS;
    /// `{descriptor} (address, value)`. A high store of a large value with pointers names its type's
    /// descriptor, for the bulk write barrier, unless it is straight into an `Alloc` without one.
    Store(2) EFFECT WRITES SYM;
    /// `(address, pointer)`: a store behind a write barrier. The last pass makes these.
    /// `[1]` says that the old value is nil.
    StoreBarrier(2) EFFECT WRITES INT LOW;
    /// `[size] (address)`, without a barrier. Whole aligned words are written as such.
    Clear(1) EFFECT WRITES INT LOW;
    /// `[size] (destination, source)`, without a barrier. The two are the same or disjoint, unless
    /// the size is small enough to load everything first (64 bytes).
    Move(2) EFFECT READS WRITES INT LOW;
    /// `(address)`. Atomics order all memory operations, and have no write barrier.
    AtomicLoad(1) EFFECT READS WRITES;
    /// `(address, value)`, as are the next four.
    AtomicStore(2) EFFECT READS WRITES;
    /// Gives the old value.
    AtomicSwap(2) EFFECT READS WRITES;
    /// Gives the old value.
    AtomicAdd(2) EFFECT READS WRITES;
    /// Gives the old value, unless its type is `void`.
    AtomicAnd(2) EFFECT READS WRITES;
    AtomicOr(2) EFFECT READS WRITES;
    /// `(address, old, new)`: whether it swapped.
    AtomicCas(3) EFFECT READS WRITES;
    /// `[1 if non-temporal] (address)`.
    Prefetch(1) EFFECT INT;

    /// `(address)`: faults on nil. With `[1]` it calls `panicwrap`, as a method wrapper must.
    CheckNil(1) EFFECT PANICS INT;
    /// `[bounds] (x, y)` on `i64`s: panics unless they are as [`crate::Bounds`] says.
    CheckBounds(2) EFFECT PANICS INT;
    /// `(divisor)`: panics on zero.
    CheckDivide(1) EFFECT PANICS;
    /// `(count)`: panics if it is negative.
    CheckShift(1) EFFECT PANICS;
    /// `(value)`: keeps it, and what it points at, alive until here.
    KeepAlive(1) EFFECT READS;

    /// The running goroutine, as a `ptr`. Not pure: a call can change it.
    GetG(0);
    /// The return address, as an `i64`.
    CallerPc(0) PURE;
    /// The address just above the return address, as an `i64`. Not pure: stacks move at calls.
    CallerSp(0);
    /// The closure record that the function was called with, in the entry block.
    Context(0);

    /// `[call info] {function} (arguments…)`; see [`crate::CallInfo`]. A high call's type is the
    /// tuple of its results, or `void`. A low call's is `void`, and its arguments are those that go in
    /// registers, in order; the others are stored through `OutgoingAddr` just before it.
    Call(*) EFFECT READS WRITES PANICS CALL INT SYM;
    /// `[call info] (closure, arguments…)`. A nil closure faults in the call itself.
    CallClosure(*) EFFECT READS WRITES PANICS CALL INT;
    /// `[call info] (itab, data, arguments…)`: calls entry [`crate::CallInfo::operand`] of the itab,
    /// which has been checked for nil, with the data word as receiver.
    CallInterface(*) EFFECT READS WRITES PANICS CALL INT HIGH;
    /// `[call info] (code, arguments…)`.
    CallIndirect(*) EFFECT READS WRITES PANICS CALL INT LOW;

    /// The zero value of an aggregate.
    Zero(0) PURE HIGH;
    /// `(parts…)`: a string, slice, interface, complex number, struct or array, from all of its parts.
    Make(*) PURE HIGH;
    /// `[index] (aggregate)`.
    Part(1) PURE INT HIGH;
    /// `[allocation] {descriptor}`: the address of a new zeroed variable; see [`crate::Allocation`].
    /// Escape analysis puts it in the frame or the heap. One without a descriptor must not escape.
    Alloc(0) INT SYM HIGH;
    /// `[box kind] {descriptor} (value)`: the address of a read-only copy, as an interface's data word.
    Box(1) INT SYM HIGH;
    /// `{function} (record, captures…)`: a func value. The record is an `Alloc` of the function's
    /// [`crate::Func::context`], used by nothing else. Without arguments it is the static func value.
    MakeClosure(*) SYM HIGH;
    /// `[index]`: that capture of this closure. A variable captured by reference is its address.
    Capture(0) PURE INT HIGH;
    /// `[index]`: the address of that parameter or, counting on, result, in a function with
    /// [`crate::FuncFlags::UNSAFE_ARGS`].
    ArgAddr(0) PURE INT HIGH;
    /// `(value)`: makes what it points at escape.
    Escape(1) EFFECT HIGH;

    /// `[slot]`: the address of a slot, as a `ptr`. Always recomputed, never kept in the frame.
    SlotAddr(0) PURE INT LOW;
    /// `[slot]`: the slot's old contents are dead. All its pointers are written before the next call.
    SlotDef(0) EFFECT INT LOW;
    /// `[offset]`: an address in the argument area of the next or the last call.
    OutgoingAddr(0) PURE INT LOW;

    /// To the one successor.
    Jump(0) EFFECT TERMINATOR;
    /// `[likelihood] (condition)`: to the first successor if true, else the second. A positive
    /// likelihood favours the first, a negative one the second.
    If(1) EFFECT TERMINATOR INT;
    /// `[table] (index)`: to the successor that entry `index`, an `i64` in range, of that jump table names.
    Switch(1) EFFECT TERMINATOR INT;
    /// Ends the entry block of a function that defers. It goes to the first successor. The second is
    /// where a recovered panic resumes: it starts with the call of `deferreturn`, and of the entry
    /// block's values it may use only constants and the addresses of pinned variables.
    Recoverable(0) EFFECT TERMINATOR;
    /// `(results…)`. Low: those that go in registers, in order; the others are in result slots.
    Return(*) EFFECT READS TERMINATOR;
    /// `{function}`: jumps to it, from a function without parameters or results.
    TailCall(0) EFFECT READS TERMINATOR SYM;
    /// Follows a call that never returns.
    Unreachable(0) EFFECT TERMINATOR;
}

impl Op {
    /// The operation's entry in the table.
    #[inline]
    pub fn info(self) -> &'static OpInfo {
        &TABLE[self as usize]
    }

    /// Whether the operation has any of `flags`.
    #[inline]
    pub fn is(self, flags: OpFlags) -> bool {
        self.info().flags.intersects(flags)
    }
}
