//! The part of the back end that is the same for every target. It names no register.
//!
//! A target takes these steps:
//!
//! 1. [`Graph::build`] orders the blocks and estimates how often each runs.
//! 2. The target selects instructions into [`Code`], stating each one's register constraints.
//! 3. [`Planner::plan`] assigns registers, lays out the [`Frame`] and computes the [`StackMaps`].
//! 4. The target encodes the [`Layout`]'s pieces, and notes lines and other facts in [`Marks`].
//! 5. [`Planner::describe`] turns all that into the runtime's tables.
//!
//! Every structure keeps its memory from one function to the next.

mod allocate;
mod arguments;
mod frame;
mod graph;
mod layout;
mod liveness;
mod machine;
mod slots;
mod stack_maps;
mod tables;

use gust_ssa::Func;

pub use frame::{Frame, FrameTooLarge};
pub use graph::{Edge, Graph, MachineBlock};
pub use layout::{Layout, Piece};
pub use machine::{
    Code, Inst, Kind, Move, Operand, Origin, Parameter, Place, Reg, RegSet, Span, VReg, ValueInfo, refill,
};
pub use stack_maps::StackMaps;
pub use tables::{Fact, Marks};

/// Decides where everything in a function goes.
#[derive(Default)]
pub struct Planner {
    allocator: allocate::Allocator,
    slots: slots::SlotLiveness,
    pub frame: Frame,
    pub stack_maps: StackMaps,
    pub layout: Layout,
}

impl Planner {
    /// Fills in the registers, moves and stack maps of `code`, and this planner's public fields.
    pub fn plan(&mut self, func: &Func, code: &mut Code) -> Result<(), FrameTooLarge> {
        self.allocator.run(code);
        let spills = &self.allocator.spills;
        self.slots.compute(func, code);
        self.frame.lay_out(func, &self.slots.uses, spills.slot_count, code)?;
        self.stack_maps.compute(func, code, &self.frame, spills, &self.slots);
        self.layout.arrange(code);
        Ok(())
    }
}
