//! Prologues, epilogues and the stack check.
//!
//! From high to low, the stack holds the caller's argument area, the return address, the saved frame
//! pointer, the locals and the outgoing arguments. A function that calls nothing and has no locals has
//! no frame at all.

use gust_codegen::{Fact, Reg};
use gust_object::{Abi, RelocKind, Sym};
use gust_ssa::FuncFlags;

use super::{Emitter, routine};
use crate::assembler::{Assembler, Encoding, Label, Rm};
use crate::detail::cond;
use crate::ops::Op;
use crate::registers::{G, R12, RBP, RDX, RSP, ZERO};

/// The runtime keeps this much room below the guard, so a frame this small need not be counted.
const SMALL_FRAME: u32 = 128;
/// Subtracting a larger frame from the stack pointer could wrap around.
const BIG_FRAME: u32 = 4096;
/// The offsets in `g` of the guards for a goroutine's stack and for a system stack.
const STACK_GUARD: i32 = 16;
const SYSTEM_STACK_GUARD: i32 = 24;
const LARGEST_UNROLLED_ZEROING: u32 = 256;

/// The labels of a stack check.
#[derive(Clone, Copy)]
pub(super) struct StackCheck {
    start: Label,
    grow: Label,
}

impl Emitter<'_> {
    /// The distance from the stack pointer to an offset of the frame.
    #[inline]
    pub(super) fn stack_offset(&self, offset: i32) -> i32 {
        offset.wrapping_add(self.depth as i32 + if offset < 0 { -8 } else { 8 })
    }

    pub(super) fn prologue(&mut self) -> Option<StackCheck> {
        if self.func.abi == Abi::Stack {
            self.restore_fixed_registers();
        }
        // The runtime calls small leaves from places where the stack must not grow.
        let is_small_leaf =
            !self.selection.has_calls && !self.selection.has_barriers && self.depth < SMALL_FRAME;
        let check =
            (!is_small_leaf && !self.func.flags.contains(FuncFlags::NOSPLIT)).then(|| self.check_stack());
        if self.depth > 0 {
            self.push_frame_pointer();
        }
        if self.depth > 8 {
            self.add(8, RSP, -i64::from(self.depth - 8));
            self.mark(Fact::StackDepth(self.depth));
        }
        for index in 0..self.planner.frame.zeroed.len() {
            let (offset, size) = self.planner.frame.zeroed[index];
            self.zero_on_entry(self.stack_offset(offset), size);
        }
        check
    }

    pub(super) fn push_frame_pointer(&mut self) {
        self.asm.short(false, [0x50], RBP);
        self.mark(Fact::StackDepth(8));
        self.asm.inst(Encoding::wide(0x89), RSP, Rm::Reg(RBP));
    }

    /// Zeroes whole words without touching the argument registers.
    fn zero_on_entry(&mut self, start: i32, size: u32) {
        if size % 16 == 8 {
            self.asm.inst(Encoding::fixed(0x6600_0fd6), ZERO, Rm::at(RSP, start + size as i32 - 8));
        }
        let size = (size & !15) as i32;
        if size as u32 <= LARGEST_UNROLLED_ZEROING {
            return (0..size)
                .step_by(16)
                .for_each(|offset| self.asm.encode(Op::STORE128, 16, ZERO, Rm::at(RSP, start + offset), 0));
        }
        self.set_integer(R12, size.into());
        let again = self.asm.here();
        let block =
            crate::assembler::Memory { base: Some(RSP), index: Some((R12, 0)), displacement: start - 16 };
        self.asm.encode(Op::STORE128, 16, ZERO, Rm::Memory(block), 0);
        self.add(8, R12, -16);
        self.asm.jump(Some(cond::NOT_EQUAL), again);
    }

    /// Takes down the frame, and ends with the instruction that `exit` writes.
    pub(super) fn leave(&mut self, exit: impl FnOnce(&mut Assembler)) {
        if self.depth == 0 {
            return exit(self.asm);
        }
        if self.depth > 8 {
            self.add(8, RSP, i64::from(self.depth - 8));
            self.mark(Fact::StackDepth(8));
        }
        self.asm.short(false, [0x58], RBP);
        self.mark(Fact::StackDepth(0));
        exit(self.asm);
        self.mark(Fact::StackDepth(self.depth));
    }

    /// Assembly keeps neither the goroutine's register nor the zero one.
    pub(super) fn restore_fixed_registers(&mut self) {
        self.zero(ZERO);
        // A load into R14 from an absolute address in the FS segment.
        self.asm.bytes([0x64, 0x4c, 0x8b, 0x34, 0x25]);
        self.asm.reloc(RelocKind::ThreadLocal, Sym::NONE, 0);
    }

    fn check_stack(&mut self) -> StackCheck {
        self.mark(Fact::Preemptible(false));
        if let Some(hook) = self.options.stack_hook {
            self.call_hook(hook);
        }
        let check = StackCheck { start: self.asm.here(), grow: self.asm.label() };
        let excess = i64::from(self.depth) - i64::from(SMALL_FRAME);
        if self.depth > BIG_FRAME {
            self.copy(R12, RSP);
            self.asm.inst_imm(Encoding::wide(0x81), Reg(5), Rm::Reg(R12), excess, 4);
            self.asm.jump(Some(cond::BELOW), check.grow);
        } else if excess > 0 {
            self.asm.encode(Op::LEA, 8, R12, Rm::at(RSP, -excess as i32), 0);
        }
        let guard =
            if self.func.flags.contains(FuncFlags::SYSTEM_STACK) { SYSTEM_STACK_GUARD } else { STACK_GUARD };
        self.asm.encode(Op::CMPload, 8, if excess > 0 { R12 } else { RSP }, Rm::at(G, guard), 0);
        self.asm.jump(Some(cond::BELOW_EQUAL), check.grow);
        self.mark(Fact::Preemptible(true));
        check
    }

    /// Stores the register parameters in the caller's area around `call`, before there is a frame.
    fn with_parameters_saved(&mut self, call: impl FnOnce(&mut Self)) {
        let parameters = &self.code.parameters;
        let home = |offset: u32| Rm::at(RSP, offset as i32 + 8);
        parameters
            .iter()
            .for_each(|parameter| self.store(parameter.size, parameter.reg, home(parameter.offset)));
        call(self);
        parameters
            .iter()
            .for_each(|parameter| self.load(parameter.size, parameter.reg, home(parameter.offset)));
    }

    /// The hook does not move the stack itself, so the closure's record can wait there.
    fn call_hook(&mut self, hook: Sym) {
        self.with_parameters_saved(|this| {
            this.push_frame_pointer();
            this.asm.short(false, [0x50], RDX);
            this.mark(Fact::StackDepth(16));
            this.asm.call(hook);
            for (reg, depth) in [(RDX, 8), (RBP, 0)] {
                this.asm.short(false, [0x58], reg);
                this.mark(Fact::StackDepth(depth));
            }
        });
    }

    pub(super) fn grow_stack(&mut self, check: StackCheck) {
        self.asm.bind(check.grow);
        self.set_line(self.func.start());
        self.set_stack_map(-1);
        self.mark(Fact::StackDepth(0));
        self.mark(Fact::Preemptible(false));
        let routine = if self.func.flags.contains(FuncFlags::SYSTEM_STACK) {
            routine!("runtime.morestackc", Stack)
        } else if self.selection.uses_context {
            routine!("runtime.morestack", Stack)
        } else {
            routine!("runtime.morestack_noctxt", Stack)
        };
        self.with_parameters_saved(|this| {
            this.asm.call(routine);
        });
        self.asm.jump(None, check.start);
    }
}
