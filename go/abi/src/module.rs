//! The tables through which the runtime finds its way around an executable.

/// The first word of the function table's header.
pub const PCLNTAB_MAGIC: u32 = 0xffff_fff1;
/// The bytes of text that one entry of `findfunctab` covers.
pub const BUCKET_SIZE: u32 = 4096;
/// The parts into which such an entry divides them.
pub const SUBBUCKETS: u32 = 16;
/// The bytes of stack that a chain of functions without stack checks may use, return address included.
pub const NOSPLIT_LIMIT: u32 = 800;
/// Where `g` is, from the thread pointer, in an executable without a C library.
pub const TLS_OFFSET: i32 = -8;
/// The `args` of a function whose argument size is not known.
pub const ARGS_SIZE_UNKNOWN: i32 = i32::MIN;

/// The index of the `pcdata` table that says which inlined call an instruction belongs to.
pub const INLINE_INDEX_PCDATA: usize = 2;

/// The indices of a function's `funcdata` that the assembler and the linker fill.
pub mod funcdata {
    pub const ARGUMENT_MAPS: usize = 0;
    pub const STACK_OBJECTS: usize = 2;
    pub const INLINE_TREE: usize = 3;
    pub const ARGUMENT_INFO: usize = 5;
    pub const WRAP_INFO: usize = 7;
}

/// The bits of the runtime's `FuncFlag`.
pub mod func_flag {
    /// Tracebacks end here.
    pub const TOP_FRAME: u8 = 1;
    /// The function sets the stack pointer to something that its tables cannot describe.
    pub const WRITES_SP: u8 = 2;
    pub const ASSEMBLY: u8 = 4;
}

/// The functions of package `runtime` that have a `FuncID` of their own, from 1 on.
const SPECIAL_FUNCTIONS: &str = "abort asmcgocall asyncPreempt cgocallback corostart debugCallV2 \
    gcBgMarkWorker goexit gogo gopanic handleAsyncEvent mcall morestack mstart panicwrap rt0_go main \
    runFinalizers runCleanups sigpanic systemstack systemstack_switch";

/// The `FuncID` of wrappers, which tracebacks and `recover` pass over.
pub const WRAPPER_ID: u8 = 23;

/// The runtime's `FuncID` of the function with this link name, if it is no wrapper.
pub fn func_id(name: &[u8]) -> u8 {
    static BY_NAME: std::sync::LazyLock<Vec<&str>> =
        std::sync::LazyLock::new(|| SPECIAL_FUNCTIONS.split_whitespace().collect());
    match name.strip_prefix(b"runtime.") {
        Some(b"deferreturn") => WRAPPER_ID,
        Some(name) => {
            BY_NAME.iter().position(|special| special.as_bytes() == name).map_or(0, |index| index as u8 + 1)
        }
        None => 0,
    }
}

/// A field of `runtime.moduledata`.
#[derive(Clone, Copy, Debug)]
pub enum ModuleField {
    /// The address of the linker's symbol of this name.
    Address(&'static str),
    /// A slice of all of the linker's table of this name, whose elements have this size.
    Slice(&'static str, u64),
    /// A slice of the index at the start of `runtime.functab`.
    FunctionIndex,
    /// This many words that start as zero.
    Unset(usize),
    /// A word that holds 1.
    One,
}

/// The fields of `runtime.moduledata`, in order.
pub const MODULE_FIELDS: &[ModuleField] = {
    use ModuleField::{Address, FunctionIndex, One, Slice, Unset};
    &[
        Address("runtime.pclntab"),
        Slice("runtime.funcnametab", 1),
        Slice("runtime.cutab", 4),
        Slice("runtime.filetab", 1),
        Slice("runtime.pctab", 1),
        Slice("runtime.functab", 1),
        FunctionIndex,
        Address("runtime.findfunctab"),
        Address("runtime.text"),  // minpc
        Address("runtime.etext"), // maxpc
        Address("runtime.text"),
        Address("runtime.etext"),
        Address("runtime.noptrdata"),
        Address("runtime.enoptrdata"),
        Address("runtime.data"),
        Address("runtime.edata"),
        Address("runtime.bss"),
        Address("runtime.ebss"),
        Address("runtime.noptrbss"),
        Address("runtime.enoptrbss"),
        Address("runtime.covctrs"),
        Address("runtime.ecovctrs"),
        Address("runtime.end"),
        Address("runtime.gcdata"),
        Address("runtime.gcbss"),
        Address("runtime.types"),
        Address("runtime.etypes"),
        Address("runtime.rodata"),
        Address("go:func.*"),
        Address("runtime.epclntab"),
        Unset(3), // textsectmap
        Slice("runtime.typelink", 4),
        Slice("runtime.itablink", 8),
        Unset(8), // ptab, pluginpath, pkghashes
        Slice("go:main.inittasks", 8),
        Unset(5), // modulename, modulehashes
        One,      // hasmain, bad
        Unset(6), // gcdatamask, gcbssmask, typemap, next
    ]
};
