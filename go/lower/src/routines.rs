//! The runtime's functions that compiled code calls without naming them.
//!
//! Escape analysis never looks at their bodies. It believes what is declared here, which is what the
//! construct that a routine implements does with its operands.

use std::sync::LazyLock;

use gust_base::Name;
use gust_object::Sym;
use gust_ssa::{ArgEffects, CallFlags, CallInfo, Func, Ty};
use gust_symbols::runtime_function;

use crate::layout::tuple;

const STAYS: ArgEffects = ArgEffects::empty();
const ESCAPES: ArgEffects = ArgEffects::ESCAPES;
const COPIED: ArgEffects = ArgEffects::CONTENTS_ESCAPE;
const RETURNED: ArgEffects = ArgEffects::TO_RESULT;

/// How a routine is called.
pub(crate) struct Declaration {
    pub sym: Sym,
    pub info: CallInfo,
    pub results: Ty,
}

macro_rules! routines {
    ($($variant:ident = $name:literal ($($effect:ident),*) [$($result:ident),*] $($flag:ident)*;)*) => {
        /// A function of the runtime.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Routine { $($variant,)* }

        static DECLARATIONS: LazyLock<Vec<Declaration>> = LazyLock::new(|| {
            vec![$(declare($name, &[$($effect),*], &[$(Ty::$result),*], CallFlags::empty()$(.union(CallFlags::$flag))*),)*]
        });
    };
}

fn declare(name: &str, effects: &[ArgEffects], results: &[Ty], flags: CallFlags) -> Declaration {
    let mut info = CallInfo::with_effects(effects);
    info.flags |= flags;
    Declaration {
        sym: runtime_function(Name::new(&format!("runtime.{name}"))),
        info,
        results: tuple(results),
    }
}

impl Routine {
    #[inline]
    pub fn declaration(self) -> &'static Declaration {
        &DECLARATIONS[self as usize]
    }
}

/// Removes each call that lowering made of one of `routines`, which have no results.
pub(crate) fn remove_calls<const N: usize>(func: &mut Func, routines: [Routine; N]) {
    let calls = routines.map(|routine| (routine.declaration().sym, routine.declaration().info.pack()));
    let mut blocks = std::mem::take(&mut func.blocks);
    for block in &mut blocks {
        block.insts.retain(|&value| !calls.contains(&(func[value].sym, func[value].int)));
    }
    func.blocks = blocks;
}

// Each line has the effects on the leading arguments, and then the results.
routines! {
    Panic = "gopanic" (ESCAPES) [];
    Recover = "gorecover" () [IFACE];
    PanicMakeSliceLength = "panicmakeslicelen" () [];
    PanicOverflow = "panicoverflow" () [];
    PanicEmptyAssertion = "panicdottypeE" () [];
    PanicAssertion = "panicdottypeI" () [];
    PanicNilAssertion = "panicnildottype" () [];
    PanicRangeState = "panicrangestate" () [];
    PanicUnsafeSliceLength = "panicunsafeslicelen" () [];
    PanicUnsafeSliceNil = "panicunsafeslicenilptr" () [];
    PanicUnsafeStringLength = "panicunsafestringlen" () [];
    PanicUnsafeStringNil = "panicunsafestringnilptr" () [];

    Go = "newproc" (ESCAPES) [];
    Defer = "deferproc" (ESCAPES) [];
    DeferInFrame = "deferprocStack" () [];
    DeferAt = "deferprocat" (ESCAPES, ESCAPES) [];
    DeferToken = "deferrangefunc" () [IFACE];
    DeferReturn = "deferreturn" () [];
    ResumeAfterRecovery = "deferreturn" () [] RECOVERY;

    PrintLock = "printlock" () [];
    PrintUnlock = "printunlock" () [];
    PrintBool = "printbool" () [];
    PrintInt = "printint" () [];
    PrintUint = "printuint" () [];
    PrintHex = "printhex" () [];
    PrintFloat32 = "printfloat32" () [];
    PrintFloat64 = "printfloat64" () [];
    PrintComplex64 = "printcomplex64" () [];
    PrintComplex128 = "printcomplex128" () [];
    PrintString = "printstring" () [];
    PrintQuoted = "printquoted" () [];
    PrintPointer = "printpointer" () [];
    PrintSlice = "printslice" () [];
    PrintEmptyInterface = "printeface" () [];
    PrintInterface = "printiface" () [];

    Concat2 = "concatstring2" (RETURNED) [STRING];
    Concat3 = "concatstring3" (RETURNED) [STRING];
    Concat4 = "concatstring4" (RETURNED) [STRING];
    Concat5 = "concatstring5" (RETURNED) [STRING];
    Concat = "concatstrings" (RETURNED) [STRING];
    ConcatToBytes = "concatbytes" (RETURNED) [SLICE];
    CompareStrings = "cmpstring" () [I64] READ_ONLY;
    RuneToString = "intstring" (RETURNED) [STRING];
    BytesToString = "slicebytetostring" (RETURNED) [STRING];
    RunesToString = "slicerunetostring" (RETURNED) [STRING];
    StringToBytes = "stringtoslicebyte" (RETURNED) [SLICE];
    StringToRunes = "stringtoslicerune" (RETURNED) [SLICE];
    DecodeRune = "decoderune" () [I32, I64] READ_ONLY;
    CountRunes = "countrunes" () [I64] READ_ONLY;

    DivideComplex = "complex128div" () [COMPLEX128] READ_ONLY;
    MinFloat32 = "fmin32" () [F32] READ_ONLY;
    MinFloat64 = "fmin64" () [F64] READ_ONLY;
    MaxFloat32 = "fmax32" () [F32] READ_ONLY;
    MaxFloat64 = "fmax64" () [F64] READ_ONLY;
    MinString = "strmin" (RETURNED, RETURNED) [STRING] READ_ONLY;
    MaxString = "strmax" (RETURNED, RETURNED) [STRING] READ_ONLY;

    EqualMemory = "memequal" () [I8] READ_ONLY;
    EqualEmptyInterfaces = "efaceeq" () [I8] READ_ONLY;
    EqualInterfaces = "ifaceeq" () [I8] READ_ONLY;
    FindItab = "typeAssert" () [I64];

    MakeSlice = "makeslice" () [PTR] ALLOCATES;
    Grow = "growslice" () [PTR, I64, I64];
    GrowPointers = "growslice" (COPIED) [PTR, I64, I64];
    GrowInBuffer = "growsliceBuf" () [PTR, I64, I64];
    GrowPointersInBuffer = "growsliceBuf" (COPIED) [PTR, I64, I64];
    MoveOut = "moveSliceNoCapNoScan" () [PTR, I64, I64];
    MoveAllOut = "moveSliceNoScan" () [PTR, I64, I64];
    MovePointersOut = "moveSliceNoCap" (STAYS, COPIED) [PTR, I64, I64];
    MoveAllPointersOut = "moveSlice" (STAYS, COPIED) [PTR, I64, I64];
    Move = "memmove" () [];
    MovePointers = "typedslicecopy" (STAYS, STAYS, STAYS, COPIED) [I64];
    Clear = "memclrNoHeapPointers" () [];
    ClearPointers = "memclrHasPointers" () [];

    Random = "rand" () [I64];
    MakeMap = "makemap" (STAYS, STAYS, RETURNED) [PTR];
    MakeSmallMap = "makemap_small" () [PTR];
    MapGet = "mapaccess1" () [PTR] READ_ONLY;
    MapGet32 = "mapaccess1_fast32" () [PTR] READ_ONLY;
    MapGet64 = "mapaccess1_fast64" () [PTR] READ_ONLY;
    MapGetString = "mapaccess1_faststr" () [PTR] READ_ONLY;
    MapGetLarge = "mapaccess1_fat" () [PTR] READ_ONLY;
    MapFind = "mapaccess2" () [PTR, I8] READ_ONLY;
    MapFind32 = "mapaccess2_fast32" () [PTR, I8] READ_ONLY;
    MapFind64 = "mapaccess2_fast64" () [PTR, I8] READ_ONLY;
    MapFindString = "mapaccess2_faststr" () [PTR, I8] READ_ONLY;
    MapFindLarge = "mapaccess2_fat" () [PTR, I8] READ_ONLY;
    MapInsert = "mapassign" (STAYS, STAYS, COPIED) [PTR];
    MapInsertPlain = "mapassign" () [PTR];
    MapInsert32 = "mapassign_fast32" () [PTR];
    MapInsert64 = "mapassign_fast64" () [PTR];
    MapInsertPointer = "mapassign_fast64ptr" (STAYS, STAYS, ESCAPES) [PTR];
    MapInsertString = "mapassign_faststr" (STAYS, STAYS, ESCAPES) [PTR];
    MapDelete = "mapdelete" () [];
    MapDelete32 = "mapdelete_fast32" () [];
    MapDelete64 = "mapdelete_fast64" () [];
    MapDeleteString = "mapdelete_faststr" () [];
    MapClear = "mapclear" () [];
    MapStart = "mapIterStart" () [];
    MapNext = "mapIterNext" () [];

    MakeChannel = "makechan" () [PTR];
    Send = "chansend1" (STAYS, COPIED) [];
    Receive = "chanrecv1" () [];
    ReceiveOk = "chanrecv2" () [I8];
    Close = "closechan" () [];
    ChannelLength = "chanlen" () [I64];
    ChannelCapacity = "chancap" () [I64];
    TrySend = "selectnbsend" (STAYS, COPIED) [I8];
    TryReceive = "selectnbrecv" () [I8, I8];
    Select = "selectgo" () [I64, I8];
    Block = "block" () [];

    CheckConversion = "checkptrAlignment" () [];
    CheckPointerArithmetic = "checkptrArithmetic" () [];
    CheckUnsafeSlice = "unsafeslicecheckptr" () [];
    CheckUnsafeString = "unsafestringcheckptr" () [];

    RaceEnter = "racefuncenter" () [];
    RaceExit = "racefuncexit" () [];
    RaceRead = "raceread" () [];
    RaceWrite = "racewrite" () [];
    RaceReadRange = "racereadrange" () [];
    RaceWriteRange = "racewriterange" () [];
    RaceSelectCase = "selectsetpc" () [];
}
