//! The amd64 target: turns a function in low SSA form into a blob.
//!
//! `select` applies the rules in `rules/`, `gust-codegen` assigns registers and lays out the frame,
//! and `emit` writes the bytes.

mod assembler;
mod detail;
mod emit;
mod ops;
mod registers;
mod select;

use std::cell::Cell;

use gust_codegen::{Code, Marks, Planner};
use gust_object::{Blob, Sym};
use gust_ssa::Func;

pub use gust_codegen::FrameTooLarge;

/// How many integer registers carry arguments and results.
pub const INTEGER_ARGUMENT_REGISTERS: u32 = registers::INTEGER_ARGUMENTS.len() as u32;
/// How many floating-point registers do.
pub const FLOAT_ARGUMENT_REGISTERS: u32 = registers::VECTOR.0.count_ones();

/// The settings that affect machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// The `GOAMD64` level, from 1 to 4.
    pub level: u8,
    /// A function to call before every stack check, as `-d=maymorestack` asks.
    pub stack_hook: Option<Sym>,
}

impl Default for Options {
    fn default() -> Self {
        Self { level: 1, stack_hook: None }
    }
}

/// The memory that a thread reuses from one function to the next.
#[derive(Default)]
struct Workspace {
    code: Code,
    selection: select::Selection,
    planner: Planner,
    assembler: assembler::Assembler,
    marks: Marks,
}

thread_local! {
    static WORKSPACE: Cell<Option<Box<Workspace>>> = const { Cell::new(None) };
}

/// Compiles a low function.
pub fn compile(func: &Func, options: &Options) -> Result<Blob, FrameTooLarge> {
    // Taken rather than borrowed, so that a panic leaves no half-finished state behind.
    let mut workspace = WORKSPACE.take().unwrap_or_default();
    let Workspace { code, selection, planner, .. } = &mut *workspace;
    select::select(func, options, code, selection);
    planner.plan(func, code)?;
    let blob = emit::emit(func, options, &mut workspace);
    WORKSPACE.set(Some(workspace));
    Ok(blob)
}
