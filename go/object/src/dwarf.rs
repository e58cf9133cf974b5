//! The kinds of DWARF entry that Gust writes, which the compiler and the linker share.
//!
//! A blob of [`Section::Debug`](crate::Section::Debug) holds one such entry and its children. All
//! units use one table of abbreviations, so a blob's bytes do not depend on the program.

use gimli::{DwAt, DwForm, DwTag};

/// The attributes that Go defines, for debuggers.
const GO_KIND: DwAt = DwAt(0x2900);
const GO_KEY: DwAt = DwAt(0x2901);
const GO_ELEMENT: DwAt = DwAt(0x2902);
const GO_EMBEDDED_FIELD: DwAt = DwAt(0x2903);
const GO_RUNTIME_TYPE: DwAt = DwAt(0x2904);
const GO_PACKAGE_NAME: DwAt = DwAt(0x2905);

macro_rules! entries {
    ($($(#[$doc:meta])* $name:ident: $tag:ident $children:literal [$($attribute:ident $form:ident),*];)*) => {
        /// The first byte of an entry, which says what attributes follow.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Entry {
            /// Ends a list of children.
            End,
            $($(#[$doc])* $name,)*
        }

        /// Each entry's tag, whether it has children, and its attributes, from the first after [`Entry::End`].
        pub const LAYOUTS: &[(DwTag, bool, &[(DwAt, DwForm)])] = {
            use gimli::constants::*;
            &[$(($tag, $children, &[$(($attribute, $form)),*])),*]
        };
    };
}

entries! {
    Unit: DW_TAG_compile_unit true [
        DW_AT_name DW_FORM_string, DW_AT_language DW_FORM_data1, DW_AT_producer DW_FORM_string,
        GO_PACKAGE_NAME DW_FORM_string, DW_AT_comp_dir DW_FORM_string, DW_AT_stmt_list DW_FORM_sec_offset,
        DW_AT_low_pc DW_FORM_addr, DW_AT_high_pc DW_FORM_udata
    ];
    /// Holds types and global variables, and no code.
    DataUnit: DW_TAG_compile_unit true [
        DW_AT_name DW_FORM_string, DW_AT_language DW_FORM_data1, DW_AT_producer DW_FORM_string
    ];
    Function: DW_TAG_subprogram true [
        DW_AT_name DW_FORM_string, DW_AT_low_pc DW_FORM_addr, DW_AT_high_pc DW_FORM_udata,
        DW_AT_frame_base DW_FORM_exprloc, DW_AT_decl_file DW_FORM_udata, DW_AT_decl_line DW_FORM_udata,
        DW_AT_external DW_FORM_flag_present, DW_AT_trampoline DW_FORM_flag
    ];
    /// A function that is inlined somewhere.
    AbstractFunction: DW_TAG_subprogram false [
        DW_AT_name DW_FORM_string, DW_AT_inline DW_FORM_data1, DW_AT_decl_line DW_FORM_udata,
        DW_AT_external DW_FORM_flag_present
    ];
    InlinedCall: DW_TAG_inlined_subroutine true [
        DW_AT_abstract_origin DW_FORM_ref4, DW_AT_call_file DW_FORM_udata, DW_AT_call_line DW_FORM_udata,
        DW_AT_low_pc DW_FORM_addr, DW_AT_high_pc DW_FORM_udata
    ];
    /// An inlined call whose code is in several pieces.
    ScatteredCall: DW_TAG_inlined_subroutine true [
        DW_AT_abstract_origin DW_FORM_ref4, DW_AT_call_file DW_FORM_udata, DW_AT_call_line DW_FORM_udata,
        DW_AT_ranges DW_FORM_sec_offset
    ];
    Block: DW_TAG_lexical_block true [DW_AT_ranges DW_FORM_sec_offset];
    /// The flag marks a result.
    Parameter: DW_TAG_formal_parameter false [
        DW_AT_name DW_FORM_string, DW_AT_variable_parameter DW_FORM_flag, DW_AT_decl_line DW_FORM_udata,
        DW_AT_type DW_FORM_ref_addr, DW_AT_location DW_FORM_exprloc
    ];
    Local: DW_TAG_variable false [
        DW_AT_name DW_FORM_string, DW_AT_decl_line DW_FORM_udata, DW_AT_type DW_FORM_ref_addr,
        DW_AT_location DW_FORM_exprloc
    ];
    Global: DW_TAG_variable false [
        DW_AT_name DW_FORM_string, DW_AT_location DW_FORM_exprloc, DW_AT_type DW_FORM_ref_addr,
        DW_AT_external DW_FORM_flag_present
    ];
    BasicType: DW_TAG_base_type false [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_encoding DW_FORM_data1, DW_AT_byte_size DW_FORM_data1
    ];
    PointerType: DW_TAG_pointer_type false [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_type DW_FORM_ref_addr
    ];
    UnsafePointerType: DW_TAG_pointer_type false [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr
    ];
    ArrayType: DW_TAG_array_type true [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_type DW_FORM_ref_addr, DW_AT_byte_size DW_FORM_udata
    ];
    ArrayLength: DW_TAG_subrange_type false [DW_AT_type DW_FORM_ref_addr, DW_AT_count DW_FORM_udata];
    /// Also a string, by its kind.
    StructType: DW_TAG_structure_type true [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_byte_size DW_FORM_udata
    ];
    SliceType: DW_TAG_structure_type true [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_byte_size DW_FORM_udata, GO_ELEMENT DW_FORM_ref_addr
    ];
    Field: DW_TAG_member false [
        DW_AT_name DW_FORM_string, DW_AT_data_member_location DW_FORM_udata, DW_AT_type DW_FORM_ref_addr,
        GO_EMBEDDED_FIELD DW_FORM_flag
    ];
    FunctionType: DW_TAG_subroutine_type true [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_byte_size DW_FORM_udata
    ];
    /// The flag marks a result.
    ParameterType: DW_TAG_formal_parameter false [
        DW_AT_variable_parameter DW_FORM_flag, DW_AT_type DW_FORM_ref_addr
    ];
    /// An interface, by its kind.
    Typedef: DW_TAG_typedef false [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_type DW_FORM_ref_addr
    ];
    ChannelType: DW_TAG_typedef false [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_type DW_FORM_ref_addr, GO_ELEMENT DW_FORM_ref_addr
    ];
    MapType: DW_TAG_typedef false [
        DW_AT_name DW_FORM_string, GO_KIND DW_FORM_data1, GO_RUNTIME_TYPE DW_FORM_addr,
        DW_AT_type DW_FORM_ref_addr, GO_ELEMENT DW_FORM_ref_addr, GO_KEY DW_FORM_ref_addr
    ];
}

/// Appends `value` in DWARF's signed base-128 form.
#[inline]
pub fn push_signed_varint(bytes: &mut Vec<u8>, mut value: i64) {
    while !(-0x40..0x40).contains(&value) {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8 & 0x7f);
}
