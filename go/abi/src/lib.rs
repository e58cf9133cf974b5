//! What the Go 1.26 release fixes: layouts, flags, limits and the packages that get special treatment.

pub mod descriptor;
pub mod limits;
pub mod module;
pub mod packages;
