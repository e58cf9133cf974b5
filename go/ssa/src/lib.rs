//! The SSA form.
//!
//! A [`Func`] is a graph of blocks, each an ordered list of instructions that ends in a terminator.
//! There are no memory values: the order of a block is the order of its effects, so nothing needs
//! scheduling. The crate knows layouts ([`Ty`]) but no Go types.
//!
//! One data structure holds two levels.
//!
//! * **High**, from lowering: values have any layout, each variable in memory is an [`Op::Alloc`],
//!   and calls have Go's arguments. Inlining and escape analysis work here.
//! * **Low**, from expansion: values are scalars, memory in the frame is a [`Slot`], and calls have
//!   their register arguments. The remaining passes and the back end work here.

mod attributes;
mod builder;
mod cfg;
mod dominators;
mod func;
mod loops;
mod op;
mod parse;
mod print;
mod ty;
mod verify;

pub use attributes::{AllocFlags, Allocation, ArgEffects, Bounds, BoxKind, CallFlags, CallInfo};
pub use builder::Builder;
pub use dominators::Dominators;
pub use func::{
    ArgumentArea, Block, BlockData, DescribedVariable, Func, FuncFlags, Home, InlineId, Inlined, Inst, Line,
    NamedVariable, RegisterParam, Site, SiteId, Slot, SlotFlags, SlotId, Value,
};
pub use loops::{Loop, LoopId, Loops};
pub use op::{Op, OpFlags, OpInfo};
pub use parse::parse;
pub use ty::{Field, Shape, Ty};
pub use verify::{Level, verify};
