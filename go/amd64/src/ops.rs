//! The machine operations, each declared once with its register constraints and its encoding.
//!
//! A signature lists the operands, then the result after `>`. Each letter is a set of registers:
//!
//! | | |
//! |---|---|
//! | `r`, `x` | any general or vector register |
//! | `a`, `c`, `d`, `S`, `D` | RAX, RCX, RDX, RSI, RDI |
//! | `q`, `w` | a general register but RAX and RDX; one but R11 |
//! | `m` | an address, always last |
//! | `*` | the value need only be alive |
//!
//! An instruction's width comes from its type. Above that width, a register holds garbage, except that
//! an instruction of 32 bits, or a load, leaves zeros.

/// How the width chooses prefixes and opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// 64 bits, or else 32.
    Wide,
    /// Exactly the width. The byte form is the opcode with its lowest bit clear.
    Exact,
    /// Never wide.
    Fixed,
    /// `F3` for single precision, `F2` for double.
    Scalar,
    /// `66` for double precision.
    Packed,
}

/// What goes in the two fields of the ModRM byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The result, and the last operand.
    From,
    /// As `From`, once the first operand has been copied to the result.
    Update,
    /// The first operand, and the last.
    Pair,
    /// The first operand, and the result.
    Into,
    /// This digit, and the last operand.
    On(u8),
    /// This digit, and the result, once the first operand has been copied there.
    InPlace(u8),
    /// The emitter has code of its own for it.
    Special,
}

/// Also the byte registers of the source need a REX prefix.
pub const BYTE_SOURCE: u16 = 1;
/// The first two operands can be swapped.
pub const COMMUTES: u16 = 1 << 1;
/// Ends in a one-byte immediate.
pub const IMM8: u16 = 1 << 2;
/// Ends in an immediate of its width, 32 bits at most.
pub const IMM: u16 = 1 << 3;
/// As `IMM`, but the opcode plus 2 takes one byte.
pub const SHORT_IMM: u16 = 1 << 4;
pub const READS_FLAGS: u16 = 1 << 5;
pub const KEEPS_FLAGS: u16 = 1 << 6;
/// Writes memory or may panic.
pub const EFFECT: u16 = 1 << 7;
/// The result must not share a register with an operand.
pub const EARLY: u16 = 1 << 8;
/// A special form that overwrites its first operand.
pub const TIED: u16 = 1 << 9;
/// Computes its address, and does not touch the memory there.
pub const NO_ACCESS: u16 = 1 << 10;
/// Keeps none of the addresses in its register operands.
pub const BORROWS: u16 = 1 << 11;
/// Merges into its result's register, which is cleared first to break the dependency.
pub const MERGES: u16 = 1 << 12;

/// The collector need not see the value that a barrier's store replaces, or the one that it writes.
pub const OLD_IS_NIL: i64 = 1;
pub const NEW_IS_STATIC: i64 = 2;

/// An entry of the table of operations.
#[derive(Debug)]
pub struct OpInfo {
    #[allow(dead_code, reason = "the build script reads it")]
    pub name: &'static str,
    pub operands: &'static [u8],
    /// The letter of the result, if there is one.
    pub result: Option<u8>,
    pub form: Form,
    pub size: Size,
    /// A mandatory prefix in the top byte, and up to three bytes of opcode.
    pub opcode: u32,
    pub flags: u16,
}

impl OpInfo {
    const fn new(
        name: &'static str,
        signature: &'static str,
        form: Form,
        size: Size,
        opcode: u32,
        flags: u16,
    ) -> Self {
        let (operands, result) = match signature.as_bytes() {
            [operands @ .., b'>', result] => (operands, Some(*result)),
            operands => (operands, None),
        };
        Self { name, operands, result, form, size, opcode, flags }
    }

    #[inline]
    pub fn is(&self, flags: u16) -> bool {
        self.flags & flags != 0
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident $signature:literal $form:ident $(($digit:literal))? $size:ident $opcode:literal $($flag:ident)*;)*) => {
        /// A machine operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(clippy::upper_case_acronyms)]
        #[repr(u8)]
        pub enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$name),*];

            /// Whether it can be one of the stores that share a test of the write barrier's flag.
            #[inline]
            pub fn is_simple_store(self) -> bool {
                matches!(self, Self::BARRIER | Self::BARRIERnil | Self::STORE | Self::STOREconst | Self::CLEAR128)
            }

            #[inline]
            pub fn info(self) -> &'static OpInfo {
                static TABLE: [OpInfo; Op::ALL.len()] = [$(OpInfo::new(
                    stringify!($name), $signature, Form::$form$(($digit))?, Size::$size, $opcode, 0 $(| $flag)*
                )),*];
                &TABLE[self as usize]
            }
        }
    };
}

operations! {
    /// No code: a phi, a parameter, a result that is already in its register, a slot's definition.
    NONE        ""      Special     Fixed   0           KEEPS_FLAGS;
    KEEP        "*"     Special     Fixed   0           KEEPS_FLAGS;
    MOV         "r>r"   Special     Wide    0           KEEPS_FLAGS TIED;
    MOVconst    ">r"    Special     Wide    0           KEEPS_FLAGS;
    MOVSconst   ">x"    Special     Fixed   0           KEEPS_FLAGS;
    LEA         "m>r"   From        Wide    0x8d        KEEPS_FLAGS NO_ACCESS;
    LOAD        "m>r"   From        Wide    0x8b        KEEPS_FLAGS;
    MOVZX8      "r>r"   From        Fixed   0x0fb6      KEEPS_FLAGS BYTE_SOURCE;
    MOVZX16     "r>r"   From        Fixed   0x0fb7      KEEPS_FLAGS;
    MOVZX32     "r>r"   From        Fixed   0x8b        KEEPS_FLAGS;
    MOVZX8load  "m>r"   From        Fixed   0x0fb6      KEEPS_FLAGS;
    MOVZX16load "m>r"   From        Fixed   0x0fb7      KEEPS_FLAGS;
    MOVSX8      "r>r"   From        Wide    0x0fbe      KEEPS_FLAGS BYTE_SOURCE;
    MOVSX16     "r>r"   From        Wide    0x0fbf      KEEPS_FLAGS;
    MOVSX32     "r>r"   From        Wide    0x63        KEEPS_FLAGS;
    MOVSX8load  "m>r"   From        Wide    0x0fbe      KEEPS_FLAGS;
    MOVSX16load "m>r"   From        Wide    0x0fbf      KEEPS_FLAGS;
    MOVSX32load "m>r"   From        Wide    0x63        KEEPS_FLAGS;
    STORE       "rm"    Pair        Exact   0x89        KEEPS_FLAGS EFFECT;
    STOREconst  "m"     On(0)       Exact   0xc7        KEEPS_FLAGS EFFECT IMM;
    /// No code, but its operands, of which there can be several, must be in registers.
    GATHER      ""      Special     Fixed   0           KEEPS_FLAGS;
    /// A store behind a write barrier. Its integer has `OLD_IS_NIL` and `NEW_IS_STATIC`.
    BARRIER     "wm"    Special     Wide    0           EFFECT;
    BARRIERnil  "m"     Special     Wide    0           EFFECT;
    LOAD128     "m>x"   From        Fixed   0x0f10      KEEPS_FLAGS;
    STORE128    "xm"    Pair        Fixed   0x0f11      KEEPS_FLAGS EFFECT;
    CLEAR128    "m"     On(15)      Fixed   0x0f11      KEEPS_FLAGS EFFECT;
    CLEARlarge  "D"     Special     Wide    0           EFFECT BORROWS;
    MOVElarge   "DS"    Special     Wide    0           EFFECT BORROWS;
    PREFETCHT0  "m"     On(1)       Fixed   0x0f18      KEEPS_FLAGS NO_ACCESS;
    PREFETCHNTA "m"     On(0)       Fixed   0x0f18      KEEPS_FLAGS NO_ACCESS;

    /// Becomes `LEA` if the result is in a third register, as does the next.
    ADD         "rr>r"  Special     Wide    0;
    ADDconst    "r>r"   Special     Wide    0;
    ADDflags    "rr>r"  Update      Wide    0x03        COMMUTES;
    SUB         "rr>r"  Update      Wide    0x2b;
    AND         "rr>r"  Update      Wide    0x23        COMMUTES;
    OR          "rr>r"  Update      Wide    0x0b        COMMUTES;
    XOR         "rr>r"  Update      Wide    0x33        COMMUTES;
    IMUL        "rr>r"  Update      Wide    0x0faf      COMMUTES;
    ADC         "rr>r"  Update      Wide    0x13        COMMUTES READS_FLAGS;
    SBB         "rr>r"  Update      Wide    0x1b        READS_FLAGS;
    ADCconst    "r>r"   InPlace(2)  Wide    0x81        SHORT_IMM READS_FLAGS;
    SBBconst    "r>r"   InPlace(3)  Wide    0x81        SHORT_IMM READS_FLAGS;
    ANDconst    "r>r"   InPlace(4)  Wide    0x81        SHORT_IMM;
    ORconst     "r>r"   InPlace(1)  Wide    0x81        SHORT_IMM;
    XORconst    "r>r"   InPlace(6)  Wide    0x81        SHORT_IMM;
    IMULconst   "r>r"   From        Wide    0x69        SHORT_IMM;
    ADDload     "rm>r"  Update      Wide    0x03;
    SUBload     "rm>r"  Update      Wide    0x2b;
    ANDload     "rm>r"  Update      Wide    0x23;
    ORload      "rm>r"  Update      Wide    0x0b;
    XORload     "rm>r"  Update      Wide    0x33;
    IMULload    "rm>r"  Update      Wide    0x0faf;
    ADDto       "rm"    Pair        Exact   0x01        EFFECT;
    SUBto       "rm"    Pair        Exact   0x29        EFFECT;
    ANDto       "rm"    Pair        Exact   0x21        EFFECT;
    ORto        "rm"    Pair        Exact   0x09        EFFECT;
    XORto       "rm"    Pair        Exact   0x31        EFFECT;
    ADDconstto  "m"     On(0)       Exact   0x81        EFFECT SHORT_IMM;
    ANDconstto  "m"     On(4)       Exact   0x81        EFFECT SHORT_IMM;
    ORconstto   "m"     On(1)       Exact   0x81        EFFECT SHORT_IMM;
    XORconstto  "m"     On(6)       Exact   0x81        EFFECT SHORT_IMM;
    NEG         "r>r"   InPlace(3)  Wide    0xf7;
    NOT         "r>r"   InPlace(2)  Wide    0xf7        KEEPS_FLAGS;
    /// Shifts by zero keep the flags, but nothing relies on that.
    SHL         "rc>r"  InPlace(4)  Wide    0xd3;
    SHR         "rc>r"  InPlace(5)  Exact   0xd3;
    SAR         "rc>r"  InPlace(7)  Exact   0xd3;
    ROL         "rc>r"  InPlace(0)  Exact   0xd3;
    ROR         "rc>r"  InPlace(1)  Exact   0xd3;
    SHLconst    "r>r"   InPlace(4)  Wide    0xc1        IMM8;
    SHRconst    "r>r"   InPlace(5)  Exact   0xc1        IMM8;
    SARconst    "r>r"   InPlace(7)  Exact   0xc1        IMM8;
    ROLconst    "r>r"   InPlace(0)  Exact   0xc1        IMM8;
    SHLX        "rr>r"  Special     Wide    0x660038f7  KEEPS_FLAGS;
    SHRX        "rr>r"  Special     Wide    0xf20038f7  KEEPS_FLAGS;
    SARX        "rr>r"  Special     Wide    0xf30038f7  KEEPS_FLAGS;
    BTSconst    "r>r"   InPlace(5)  Wide    0x0fba      IMM8;
    BTRconst    "r>r"   InPlace(6)  Wide    0x0fba      IMM8;
    BTCconst    "r>r"   InPlace(7)  Wide    0x0fba      IMM8;
    BSWAP       "r>r"   Special     Wide    0           KEEPS_FLAGS TIED;
    BSF         "r>r"   From        Wide    0x0fbc;
    BSR         "r>r"   From        Wide    0x0fbd;
    TZCNT       "r>r"   From        Wide    0xf3000fbc;
    POPCNT      "r>r"   From        Wide    0xf3000fb8;
    /// The high half of the product; the low half is left in RAX.
    MULHIGH     "ar>d"  On(5)       Wide    0xf7;
    MULHIGHU    "ar>d"  On(4)       Wide    0xf7;
    /// With `[0]`, the signed forms go around the trap on dividing the least integer by -1.
    DIV         "aq>a"  Special     Wide    0;
    REM         "aq>d"  Special     Wide    0;
    DIVU        "aq>a"  Special     Wide    0;
    REMU        "aq>d"  Special     Wide    0;
    /// The remainder is left in RDX.
    DIVwide     "daq>a" On(6)       Wide    0xf7;

    CMP          "rr"   Pair        Exact   0x3b;
    CMPload      "rm"   Pair        Exact   0x3b;
    CMPconst     "r"    On(7)       Exact   0x81        SHORT_IMM;
    CMPconstload "m"    On(7)       Exact   0x81        SHORT_IMM;
    TEST         "rr"   Pair        Exact   0x85;
    TESTconst    "r"    On(0)       Exact   0xf7        IMM;
    TESTconstload "m"   On(0)       Exact   0xf7        IMM;
    /// Copies bit `first` of the second operand to the carry flag.
    BT          "rr"    Pair        Wide    0x0fa3;
    BTconst     "r"     On(4)       Wide    0x0fba      IMM8;
    /// The integer of these three is the condition.
    SET         ">r"    Special     Fixed   0           READS_FLAGS KEEPS_FLAGS;
    /// The second operand if the condition holds, else the first.
    CMOV        "rr>r"  Special     Wide    0           READS_FLAGS KEEPS_FLAGS TIED COMMUTES;
    JCC         ""      Special     Fixed   0           READS_FLAGS;

    XCHG        "rm>r"  Update      Exact   0x87        EFFECT KEEPS_FLAGS;
    XADD        "rm>r"  Update      Exact   0xf0000fc1  EFFECT;
    LOCKAND     "rm"    Pair        Exact   0xf0000021  EFFECT;
    LOCKOR      "rm"    Pair        Exact   0xf0000009  EFFECT;
    /// The new value, then the expected one.
    CMPXCHG     "ram"   Pair        Exact   0xf0000fb1  EFFECT;
    /// A loop around `CMPXCHG` that gives the old value. The opcode is that of the operation.
    FETCHAND    "qm>a"  Special     Exact   0x23        EFFECT EARLY;
    FETCHOR     "qm>a"  Special     Exact   0x0b        EFFECT EARLY;

    LOADS       "m>x"   From        Scalar  0x0f10      KEEPS_FLAGS;
    STORES      "xm"    Pair        Scalar  0x0f11      KEEPS_FLAGS EFFECT;
    ADDS        "xx>x"  Update      Scalar  0x0f58      KEEPS_FLAGS COMMUTES;
    MULS        "xx>x"  Update      Scalar  0x0f59      KEEPS_FLAGS COMMUTES;
    SUBS        "xx>x"  Update      Scalar  0x0f5c      KEEPS_FLAGS;
    DIVS        "xx>x"  Update      Scalar  0x0f5e      KEEPS_FLAGS;
    ADDSload    "xm>x"  Update      Scalar  0x0f58      KEEPS_FLAGS;
    MULSload    "xm>x"  Update      Scalar  0x0f59      KEEPS_FLAGS;
    SUBSload    "xm>x"  Update      Scalar  0x0f5c      KEEPS_FLAGS;
    DIVSload    "xm>x"  Update      Scalar  0x0f5e      KEEPS_FLAGS;
    SQRTS       "x>x"   From        Scalar  0x0f51      KEEPS_FLAGS MERGES;
    ROUNDSS     "x>x"   From        Fixed   0x660f3a0a  KEEPS_FLAGS MERGES IMM8;
    ROUNDSD     "x>x"   From        Fixed   0x660f3a0b  KEEPS_FLAGS MERGES IMM8;
    /// The first operand plus the product of the others.
    FMA         "xxx>x" Special     Wide    0x660038b9  KEEPS_FLAGS TIED;
    ANDPS       "xx>x"  Update      Fixed   0x0f54      KEEPS_FLAGS COMMUTES;
    XORPS       "xx>x"  Update      Fixed   0x0f57      KEEPS_FLAGS COMMUTES;
    CMPS        "xx>x"  Update      Scalar  0x0fc2      KEEPS_FLAGS COMMUTES IMM8;
    UCOMIS      "xx"    Pair        Packed  0x0f2e;
    /// The width of a conversion is that of its integer or, between floats, of its source.
    CVTSI2SS    "r>x"   From        Wide    0xf3000f2a  KEEPS_FLAGS MERGES;
    CVTSI2SD    "r>x"   From        Wide    0xf2000f2a  KEEPS_FLAGS MERGES;
    CVTTSS2SI   "x>r"   From        Wide    0xf3000f2c  KEEPS_FLAGS;
    CVTTSD2SI   "x>r"   From        Wide    0xf2000f2c  KEEPS_FLAGS;
    CVTS2S      "x>x"   From        Scalar  0x0f5a      KEEPS_FLAGS MERGES;
    MOVtoX      "r>x"   From        Wide    0x66000f6e  KEEPS_FLAGS;
    MOVfromX    "x>r"   Into        Wide    0x66000f7e  KEEPS_FLAGS;
    PUNPCKLBW   "xx>x"  Update      Fixed   0x66000f60  KEEPS_FLAGS;
    PSHUFLW     "x>x"   From        Fixed   0xf2000f70  KEEPS_FLAGS IMM8;
    PCMPEQB     "xx>x"  Update      Fixed   0x66000f74  KEEPS_FLAGS COMMUTES;
    PMOVMSKB    "x>r"   From        Fixed   0x66000fd7  KEEPS_FLAGS;

    PROBE       "m"     On(0)       Fixed   0x84        EFFECT;
    /// The integer of these four holds the bounds in its low byte, and any constant above that.
    BOUNDS      "rr"    Special     Wide    0           EFFECT;
    BOUNDSload  "rm"    Special     Wide    0           EFFECT;
    /// A constant limit.
    BOUNDSupto  "r"     Special     Wide    0           EFFECT;
    /// A constant index.
    BOUNDSat    "r"     Special     Wide    0           EFFECT;
    /// Calls its symbol, which panics, if the condition holds.
    TRAP        ""      Special     Fixed   0           EFFECT READS_FLAGS;

    /// Calls and returns have their own operands. The integer of a call is its `CallInfo`.
    CALL        ""      Special     Fixed   0           EFFECT;
    /// Through the word at a displacement from RDX, which is also where a closure's record goes.
    CALLthrough ""      Special     Fixed   0           EFFECT;
    CALLindirect ""     Special     Fixed   0           EFFECT;
    RET         ""      Special     Fixed   0;
    TAILCALL    ""      Special     Fixed   0;
    JMP         ""      Special     Fixed   0;
    /// Its result is a temporary.
    JMPtable    "w>w"   Special     Wide    0           EARLY;
    INT3        ""      Special     Fixed   0;
}
