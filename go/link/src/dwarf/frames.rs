//! How to find each function's caller, from its table of stack pointers.

use gimli::{
    DW_CFA_advance_loc, DW_CFA_advance_loc4, DW_CFA_def_cfa, DW_CFA_def_cfa_offset, DW_CFA_offset,
    DW_CFA_val_offset,
};
use gust_object::dwarf::push_signed_varint;
use gust_object::{FuncInfo, PcTable, push_varint};

use super::set_length;
use crate::bytes::Put;

/// DWARF's numbers for registers.
const STACK_POINTER: u8 = 7;
const RETURN_ADDRESS: u8 = 16;

/// What holds at every function's entry: the return address is on top of the stack.
pub(super) fn common() -> Vec<u8> {
    const IS_COMMON: u32 = u32::MAX;
    let mut bytes = vec![0; 4];
    bytes.put_u32(IS_COMMON);
    // The version, no augmentation, and the unit of code offsets; then the unit of stack offsets.
    bytes.extend([3, 0, 1]);
    push_signed_varint(&mut bytes, -8);
    bytes.push(RETURN_ADDRESS);
    bytes.extend([DW_CFA_def_cfa.0, STACK_POINTER, 8]);
    bytes.extend([DW_CFA_offset.0 | RETURN_ADDRESS, 1]);
    bytes.extend([DW_CFA_val_offset.0, STACK_POINTER, 0]);
    bytes.pad_to(8);
    set_length(&mut bytes, 0);
    bytes
}

/// Appends the description of the function at `address`. `common` is the offset of [`common`].
pub(super) fn push(bytes: &mut Vec<u8>, common: u32, address: u64, size: u64, func: &FuncInfo) {
    let start = bytes.len();
    bytes.put_u32(0);
    bytes.put_u32(common);
    bytes.put_u64(address);
    bytes.put_u64(size);
    let (mut described, mut run_start) = (0, 0);
    for (frame, end) in PcTable::runs(func.pc_sp) {
        match run_start - std::mem::replace(&mut described, run_start) {
            0 => {}
            near @ ..0x40 => bytes.push(DW_CFA_advance_loc.0 | near as u8),
            far => {
                bytes.push(DW_CFA_advance_loc4.0);
                bytes.put_u32(far);
            }
        }
        bytes.push(DW_CFA_def_cfa_offset.0);
        push_varint(bytes, frame.max(0) as u64 + 8);
        run_start = end;
    }
    bytes.pad_to(8);
    set_length(bytes, start);
}
