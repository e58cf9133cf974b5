//! Checks, whose failures are calls at the end of the function.

use gust_codegen::{Fact, Inst, Reg};
use gust_object::Sym;
use gust_ssa::{Bounds, Line};

use super::{Emitter, INT3, routine};
use crate::assembler::{Label, Rm};
use crate::detail::{Detail, cond};
use crate::ops::Op;
use crate::registers::{RAX, RCX};

/// The number of kinds of bounds failure, and the largest constant that the runtime's table can hold.
const BOUNDS_KINDS: i32 = 9;
const LARGEST_BOUNDS_CONSTANT: i64 = 31;

#[derive(Clone, Copy)]
enum Compared {
    Reg(Reg),
    Constant(i64),
    Memory(Rm),
}

#[derive(Clone, Copy)]
enum Cause {
    Routine(Sym),
    Bounds(Bounds, Compared, Compared),
}

pub(super) struct Panic {
    label: Label,
    line: Line,
    cause: Cause,
}

impl Emitter<'_> {
    pub(super) fn trap(&mut self, inst: &Inst, detail: &Detail) {
        self.panic_if(detail.int, inst.line, Cause::Routine(detail.sym));
    }

    pub(super) fn check_bounds(&mut self, inst: &Inst, detail: &Detail) {
        let (bounds, constant) = (Bounds::unpack(detail.int & 0xff), detail.int >> 8);
        let first = self.reg(inst, 0);
        let mut failure = if bounds.is_strict() { cond::ABOVE_EQUAL } else { cond::ABOVE };
        let (x, y) = match detail.op {
            Op::BOUNDS => {
                self.asm.encode(Op::CMP, 8, first, Rm::Reg(self.reg(inst, 1)), 0);
                (Compared::Reg(first), Compared::Reg(self.reg(inst, 1)))
            }
            Op::BOUNDSload => {
                let limit = self.memory(inst, detail.address);
                self.asm.encode(Op::CMP, 8, first, limit, 0);
                (Compared::Reg(first), Compared::Memory(limit))
            }
            Op::BOUNDSupto => {
                self.asm.encode_on(Op::CMPconst, 8, Rm::Reg(first), constant);
                (Compared::Reg(first), Compared::Constant(constant))
            }
            _ => {
                match constant {
                    0 => self.asm.encode(Op::TEST, 8, first, Rm::Reg(first), 0),
                    _ => self.asm.encode_on(Op::CMPconst, 8, Rm::Reg(first), constant),
                }
                failure = if bounds.is_strict() { cond::BELOW_EQUAL } else { cond::BELOW };
                (Compared::Constant(constant), Compared::Reg(first))
            }
        };
        self.panic_if(failure, inst.line, Cause::Bounds(bounds, x, y));
    }

    fn panic_if(&mut self, condition: i64, line: Line, cause: Cause) {
        let label = self.asm.label();
        self.asm.jump(Some(condition), label);
        self.panics.push(Panic { label, line, cause });
    }

    pub(super) fn panic_calls(&mut self) {
        if self.panics.is_empty() {
            return;
        }
        let map = self.planner.stack_maps.for_panics();
        self.set_stack_map(map as i32);
        let panics = std::mem::take(&mut self.panics);
        // Backward, so that the last checks, at least, are near enough for short jumps.
        for (index, panic) in panics.iter().enumerate().rev() {
            self.asm.bind(panic.label);
            self.set_line(panic.line);
            let routine = match panic.cause {
                Cause::Routine(routine) => routine,
                Cause::Bounds(bounds, x, y) => {
                    self.describe_bounds(bounds, x, y);
                    routine!("runtime.panicBounds")
                }
            };
            if self.depth == 0 {
                self.push_frame_pointer();
            }
            self.asm.call(routine);
            // The return address must be in the function, at the stack depth of the call.
            if self.depth == 0 || index == 0 {
                self.asm.bytes([INT3]);
                self.mark(Fact::StackDepth(self.depth));
            }
        }
    }

    /// Tells the runtime where to find the two values, after loading any that it could not find.
    fn describe_bounds(&mut self, bounds: Bounds, x: Compared, y: Compared) {
        let spare =
            if matches!((x, y), (Compared::Reg(RAX), _) | (_, Compared::Reg(RAX))) { RCX } else { RAX };
        let [(x_in_reg, x), (y_in_reg, y)] = [x, y].map(|compared| {
            match compared {
                Compared::Reg(reg) => return (true, i32::from(reg.0)),
                Compared::Constant(constant @ 0..=LARGEST_BOUNDS_CONSTANT) => {
                    return (false, constant as i32);
                }
                Compared::Constant(constant) => self.set_integer(spare, constant),
                Compared::Memory(source) => self.load_integer(8, spare, source),
            }
            (true, i32::from(spare.0))
        });
        let x = if x_in_reg { x << 1 | i32::from(bounds.signed) } else { x };
        let operands = i32::from(x_in_reg) | i32::from(y_in_reg) << 1 | x << 2 | y << 7;
        self.mark(Fact::Bounds(operands * BOUNDS_KINDS + i32::from(bounds.code)));
    }
}
