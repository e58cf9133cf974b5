//! Lets adjacent pointer stores share one test of the write barrier's flag.
//!
//! They can only if no value has to be loaded in between. So an instruction without code ahead of them
//! asks for all their operands at once.

use gust_codegen::{Inst, Kind, Operand, Span};

use super::Selector;
use crate::detail::Detail;
use crate::ops::Op;
use crate::registers::{GENERAL, R11};

/// Gathering more values than this would push others out of their registers.
const MOST_GATHERED: usize = 8;

impl Selector<'_> {
    /// Works on the instructions from `start` on, which are in reverse order.
    pub(super) fn gather_for_barriers(&mut self, start: usize) {
        let details = &self.out.details;
        let is_barrier =
            |inst: &&Inst| matches!(details[inst.detail as usize].op, Op::BARRIER | Op::BARRIERnil);
        if self.code.insts[start..].iter().filter(is_barrier).count() < 2 {
            return;
        }
        let mut insts = self.code.insts.split_off(start);
        insts.reverse();
        let mut next = 0;
        for position in 0..insts.len() {
            if position >= next {
                next = position + self.gather(&insts[position..]);
            }
            self.code.insts.push(insts[position]);
        }
        self.code.insts[start..].reverse();
    }

    /// Appends the gathering for the run of stores that `insts` starts with, and returns the run's length.
    fn gather(&mut self, insts: &[Inst]) -> usize {
        let start = self.code.operands.len();
        let (mut length, mut end) = (0, start);
        for (index, inst) in insts.iter().enumerate() {
            let detail = &self.out.details[inst.detail as usize];
            let is_barrier = matches!(detail.op, Op::BARRIER | Op::BARRIERnil);
            if !(is_barrier || index > 0 && detail.op.is_simple_store()) || index > 0 && detail.checks_nil {
                break;
            }
            for operand in inst.operands.range() {
                let value = self.code.operands[operand].value;
                if self.code.operands[start..].iter().all(|known| known.value != value) {
                    self.code.operands.push(Operand::new(value, GENERAL - R11.set()));
                }
            }
            if self.code.operands.len() - start > MOST_GATHERED || index > 2 * MOST_GATHERED {
                break;
            }
            if is_barrier {
                (length, end) = (index + 1, self.code.operands.len());
            }
        }
        self.code.operands.truncate(if length > 1 { end } else { start });
        if length > 1 {
            let detail = self.add_detail(Detail::new(Op::GATHER, 8, 0));
            self.code.insts.push(Inst::new(Kind::Borrows, Span::new(start, end), detail, insts[0].line));
        }
        length
    }
}
