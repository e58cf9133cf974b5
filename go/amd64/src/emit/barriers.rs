//! Write barriers.
//!
//! Adjacent stores share one test of the runtime's flag. If it is set, a slow path at the end of the
//! function puts their old and new values in the collector's buffer, and comes back to make the stores.
//! From the test to the last store, the goroutine must not be stopped.

use gust_base::name;
use gust_codegen::{Fact, Inst};
use gust_object::Sym;

use super::{Emitter, routine};
use crate::assembler::{Label, Rm};
use crate::detail::cond;
use crate::ops::{NEW_IS_STATIC, OLD_IS_NIL, Op};
use crate::registers::{R11, X0};

/// The most that one call can reserve in the buffer.
const MOST_ENTRIES: usize = 8;

pub(super) struct SlowPath {
    start: Label,
    resume: Label,
    /// The positions of the first and the last store.
    first: usize,
    last: usize,
    entries: usize,
}

impl Emitter<'_> {
    /// The values that the collector must see for `inst`: false for the old one, true for the new.
    fn buffer_entries(&self, inst: &Inst) -> impl Iterator<Item = bool> + use<> {
        let detail = self.detail(inst);
        let skipped = if matches!(detail.op, Op::BARRIER | Op::BARRIERnil) {
            detail.int
        } else {
            OLD_IS_NIL | NEW_IS_STATIC
        };
        [(OLD_IS_NIL, false), (NEW_IS_STATIC, true)]
            .into_iter()
            .filter(move |(flag, _)| skipped & flag == 0)
            .map(|(_, is_new)| is_new)
    }

    /// Writes the store at `first` and those that can share its test. Returns the position of the last.
    pub(super) fn barrier_run(&mut self, first: usize) -> usize {
        let insts = &self.code.insts;
        let (mut last, mut entries) = (first, self.buffer_entries(&insts[first]).count());
        for (position, inst) in insts.iter().enumerate().skip(first + 1).take(2 * MOST_ENTRIES) {
            let (detail, more) = (self.detail(inst), self.buffer_entries(inst).count());

            if !detail.op.is_simple_store()
                || !inst.moves.is_empty()
                || detail.checks_nil
                || entries + more > MOST_ENTRIES
            {
                break;
            }
            if more > 0 {
                (last, entries) = (position, entries + more);
            }
        }
        self.mark(Fact::Preemptible(false));
        self.asm.encode_on(Op::CMPconstload, 4, Rm::Symbol(Sym::data(name!("runtime.writeBarrier")), 0), 0);
        let start = self.asm.label();
        self.asm.jump(Some(cond::NOT_EQUAL), start);
        let resume = self.asm.here();
        self.barriers.push(SlowPath { start, resume, first, last, entries });
        for inst in &insts[first..=last] {
            let detail = self.detail(inst);
            self.set_line(inst.line);
            match detail.op {
                Op::BARRIER => self.store(8, self.reg(inst, 0), self.memory(inst, detail.address)),
                Op::BARRIERnil => self.asm.encode_on(Op::STOREconst, 8, self.memory(inst, detail.address), 0),
                _ => self.instruction(inst, detail),
            }
        }
        self.mark(Fact::Preemptible(true));
        last
    }

    pub(super) fn barrier_slow_paths(&mut self) {
        if self.barriers.is_empty() {
            return;
        }
        self.mark(Fact::Preemptible(false));
        for path in std::mem::take(&mut self.barriers).iter().rev() {
            let stores = &self.code.insts[path.first..=path.last];
            self.asm.bind(path.start);
            self.set_line(stores[0].line);
            // A fault must not leave entries reserved but unfilled.
            if self.detail(&stores[0]).checks_nil {
                self.asm.encode_on(Op::PROBE, 1, self.memory(&stores[0], self.detail(&stores[0]).address), 0);
            }
            self.asm.call(reserve(path.entries));
            let mut entries = (0..).step_by(8).map(|offset| Rm::at(R11, offset));
            for inst in stores {
                for (is_new, entry) in self.buffer_entries(inst).zip(&mut entries) {
                    if !is_new {
                        self.load(8, X0, self.memory(inst, self.detail(inst).address));
                    }
                    self.store(8, if is_new { self.reg(inst, 0) } else { X0 }, entry);
                }
            }
            self.asm.jump(None, path.resume);
        }
        self.mark(Fact::Preemptible(true));
    }
}

/// The routine that leaves in R11 the address of that many entries.
fn reserve(entries: usize) -> Sym {
    match entries {
        1 => routine!("runtime.gcWriteBarrier1"),
        2 => routine!("runtime.gcWriteBarrier2"),
        3 => routine!("runtime.gcWriteBarrier3"),
        4 => routine!("runtime.gcWriteBarrier4"),
        5 => routine!("runtime.gcWriteBarrier5"),
        6 => routine!("runtime.gcWriteBarrier6"),
        7 => routine!("runtime.gcWriteBarrier7"),
        _ => routine!("runtime.gcWriteBarrier8"),
    }
}
