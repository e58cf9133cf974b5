//! The identities of everything that can be compiled, and their link names.
//!
//! An [`Item`] names its target by structure alone, so whoever holds a reference can have the target
//! generated. Nothing here depends on the program being linked.

mod comparison;
mod data;
mod item;
mod link_name;
mod memo;
mod methods;
mod spelling;
mod types;

pub use comparison::{Comparison, comparison, equal_closure, hash_closure, hash_function};
pub use data::{ConstantData, DataId, constant_data, zeros};
pub use item::{Item, MethodName, func_value, function, function_abi, runtime_function, variable};
pub use link_name::{link_name, object_link_name, package_prefix};
pub use methods::{
    found_itab, interface_method, itab_method, method, method_key, method_value, reflection_need,
};
pub use spelling::{link_string, type_hash, type_string};
pub use types::{descriptor, itab, layout_descriptor, map_group, mark_pointers, pointer_mask, storage};
