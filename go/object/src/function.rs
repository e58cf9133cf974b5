//! What the runtime needs to know about a function.

use gust_base::Name;

use crate::{Abi, Sym};

/// The runtime's tables for one function. Tables are in the runtime's encoding; an empty one is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FuncInfo {
    /// `None` only while the value is being filled in.
    pub abi: Option<Abi>,
    /// The size of the caller's argument area, or the runtime's `ArgsSizeUnknown`.
    pub args_size: i32,
    /// The offset of the call of `deferreturn` at which recovery resumes, or 0.
    pub deferreturn: u32,
    pub start_line: u32,
    /// Gets the wrapper `FuncID`. The linker gives the other ids by name.
    pub wrapper: bool,
    /// The runtime's `FuncFlag` bits.
    pub flags: u8,
    /// Has no stack check, so its frame counts against the `nosplit` limit.
    pub nosplit: bool,
    pub barrier_rule: BarrierRule,
    /// Calls through a register.
    pub calls_indirectly: bool,
    /// The files that `pc_file` indexes.
    pub files: Vec<Name>,
    pub pc_sp: &'static [u8],
    pub pc_file: &'static [u8],
    pub pc_line: &'static [u8],
    /// Indexed by the runtime's `PCDATA_*` numbers.
    pub pcdata: [&'static [u8]; 5],
    /// Indexed by the runtime's `FUNCDATA_*` numbers. The linker builds the entries that hold
    /// addresses from the next three fields.
    pub funcdata: [&'static [u8]; 8],
    pub stack_objects: Vec<StackObject>,
    pub inline_tree: Vec<InlinedCall>,
    /// The function that a `go` or `defer` wrapper calls.
    pub wraps: Option<Sym>,
    /// Under `-N`, where debuggers find the variables: parameters and results in order, then the rest.
    pub variables: Vec<Variable>,
}

/// A variable of a function, as debuggers see it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Variable {
    pub name: Name,
    /// The blob that describes its type.
    pub ty: Sym,
    pub role: Role,
    pub line: u32,
    /// The first and last line of the block that declares it, unless that is the function's own.
    pub block: Option<(u32, u32)>,
    /// From the caller's stack pointer at the call.
    pub offset: i32,
    /// The frame holds only its address.
    pub is_indirect: bool,
}

/// What a [`Variable`] is to its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Parameter,
    Result,
    Local,
}

/// What the runtime's pragmas say about write barriers in a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BarrierRule {
    /// It may have them unless a caller forbids that.
    #[default]
    Inherited,
    /// `//go:yeswritebarrierrec`.
    Allowed,
    /// `//go:nowritebarrier`.
    Forbidden,
    /// `//go:nowritebarrierrec`.
    ForbiddenInCallees,
}

/// A variable in the frame whose address is taken and that holds pointers.
#[derive(Clone, Debug, PartialEq)]
pub struct StackObject {
    /// From `varp` if negative, else from `argp`.
    pub offset: i32,
    pub size: u32,
    /// The length of the prefix that holds pointers.
    pub pointer_bytes: u32,
    /// A bit per word of that prefix.
    pub pointer_mask: Vec<u8>,
}

/// A call that was inlined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InlinedCall {
    pub name: Name,
    pub wrapper: bool,
    pub start_line: u32,
    /// The offset of an instruction whose position is that of the call.
    pub parent_pc: u32,
}

/// Makes a table last as long as the process, as those that are read from the cache do.
pub fn keep(table: Vec<u8>) -> &'static [u8] {
    Box::leak(table.into_boxed_slice())
}

/// Builds a table that maps each offset in a function to a value.
#[derive(Debug)]
pub struct PcTable {
    bytes: Vec<u8>,
    /// The value of the last run written, and the offset at which it ended.
    written: (i32, u32),
    /// The value of the run that is still open, and the offset at which it starts.
    open: (i32, u32),
    /// The value in force from `open`'s start until `next`'s, if a change is pending.
    next: Option<(i32, u32)>,
}

impl PcTable {
    /// A table whose value at the entry is `initial`.
    pub fn new(initial: i32) -> Self {
        Self { bytes: Vec::new(), written: (-1, 0), open: (initial, 0), next: None }
    }

    /// Gives `value` to the code from `offset` on. Offsets must not decrease; of several values at
    /// one offset, the last counts.
    #[inline]
    pub fn set(&mut self, offset: u32, value: i32) {
        match self.next {
            Some((pending, _)) if pending == value => return,
            Some((_, start)) if start < offset => self.commit(),
            _ => {}
        }
        if offset == self.open.1 {
            self.open.0 = value;
        }
        self.next = (value != self.open.0).then_some((value, offset));
    }

    /// The encoded table of a function of `size` bytes.
    pub fn finish(mut self, size: u32) -> &'static [u8] {
        if self.next.is_some_and(|(_, start)| start < size) {
            self.commit();
        }
        self.write_run(size);
        self.bytes.push(0);
        keep(self.bytes)
    }

    /// As [`Self::finish`], but empty if the value is -1 throughout, which an absent table means.
    pub fn finish_optional(self, size: u32) -> &'static [u8] {
        let is_trivial = self.bytes.is_empty() && self.open.0 == -1 && self.next.is_none();
        if is_trivial { &[] } else { self.finish(size) }
    }

    /// The runs of an encoded table, each as its value and the offset at which it ends.
    pub fn runs(mut bytes: &[u8]) -> impl Iterator<Item = (i32, u32)> {
        let (mut value, mut end) = (-1i32, 0u32);
        std::iter::from_fn(move || {
            let zigzag = read_varint(&mut bytes).filter(|&zigzag| zigzag != 0 || end == 0)?;
            value = value.wrapping_add((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32));
            end += read_varint(&mut bytes)?;
            Some((value, end))
        })
    }

    fn commit(&mut self) {
        if let Some(next) = self.next.take() {
            self.write_run(next.1);
            self.open = next;
        }
    }

    fn write_run(&mut self, end: u32) {
        let delta = self.open.0.wrapping_sub(self.written.0);
        crate::push_varint(&mut self.bytes, u64::from((delta << 1 ^ delta >> 31) as u32));
        crate::push_varint(&mut self.bytes, u64::from(end - self.written.1));
        self.written = (self.open.0, end);
    }
}

#[inline]
fn read_varint(bytes: &mut &[u8]) -> Option<u32> {
    let (mut value, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        value |= u32::from(byte & 0x7f).unbounded_shl(shift);
        if byte < 0x80 {
            return Some(value);
        }
        shift += 7;
    }
}

#[cfg(test)]
mod tests {
    use super::PcTable;

    #[test]
    fn empty_runs_and_repeats_are_dropped() {
        let mut table = PcTable::new(0);
        for (offset, value) in [(0, 7), (4, 8), (4, 7), (9, -300), (12, -300), (200, 1), (300, 2)] {
            table.set(offset, value);
        }
        let runs: Vec<_> = PcTable::runs(table.finish(300)).collect();
        assert_eq!(runs, [(7, 9), (-300, 200), (1, 300)]);
    }
}
