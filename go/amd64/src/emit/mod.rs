//! Writes out a function whose registers and frame are settled.
//!
//! The order is: prologue, the layout's pieces, the slow paths of write barriers, the calls that panic,
//! the call that grows the stack, and jump tables.

mod barriers;
mod checks;
mod frame;
mod instructions;
mod moves;

use gust_codegen::{Code, Fact, Inst, Kind, Marks, Piece, Planner, Reg};
use gust_object::{Blob, Section};
use gust_ssa::{Func, Line};

use crate::assembler::{Assembler, Encoding, Label, Memory, Rm};
use crate::detail::{Detail, cond};
use crate::ops::Op;
use crate::registers::R11;
use crate::select::Selection;
use crate::{Options, Workspace};

const FUNCTION_ALIGNMENT: u32 = 32;
const NOP: u8 = 0x90;
const INT3: u8 = 0xcc;

struct Emitter<'a> {
    func: &'a Func,
    options: &'a Options,
    code: &'a Code,
    selection: &'a Selection,
    planner: &'a mut Planner,
    asm: &'a mut Assembler,
    marks: &'a mut Marks,
    /// How far the stack pointer is below the return address in the body; 0 without a frame.
    depth: u32,
    /// The line of the last byte, and the offset at which that line started.
    line: (Line, usize),
    stack_map: i32,
    barriers: Vec<barriers::SlowPath>,
    panics: Vec<checks::Panic>,
    /// The label of each jump table, with its block.
    tables: Vec<(Label, usize)>,
}

pub(crate) fn emit(func: &Func, options: &Options, workspace: &mut Workspace) -> Blob {
    let Workspace { code, selection, planner, assembler: asm, marks } = workspace;
    asm.reset(code.graph.blocks.len() + code.graph.edges.len());
    marks.facts.clear();
    marks.add(0, Fact::Line(func.start()));
    let has_frame = selection.has_calls || selection.has_barriers || planner.frame.size > 0;
    let depth = if has_frame { planner.frame.size + 8 } else { 0 };
    let mut emitter = Emitter {
        func,
        options,
        code,
        selection,
        planner,
        asm,
        marks,
        depth,
        line: (func.start(), 0),
        stack_map: -1,
        barriers: Vec::new(),
        panics: Vec::new(),
        tables: Vec::new(),
    };
    let stack_check = emitter.prologue();
    for position in 0..emitter.planner.layout.pieces.len() {
        emitter.piece(position);
    }
    emitter.barrier_slow_paths();
    emitter.panic_calls();
    if let Some(check) = stack_check {
        emitter.grow_stack(check);
    }
    emitter.jump_tables();
    emitter.drop_empty_line();
    (0..marks.anchor_inlined_calls(func, asm.offset())).for_each(|_| asm.bytes([INT3]));

    let (bytes, relocs) = asm.finish();
    asm.adjust(marks.facts.iter_mut().map(|(offset, _)| offset));
    let mut info = planner.describe(func, code, marks, bytes.len() as u32);
    (info.nosplit, info.calls_indirectly) = (stack_check.is_none(), selection.calls_indirectly);
    Blob {
        relocs,
        needs: func.needs.clone(),
        func: Some(Box::new(info)),
        ..Blob::new(func.name, Section::Text, FUNCTION_ALIGNMENT, bytes)
    }
}

impl<'a> Emitter<'a> {
    #[inline]
    fn mark(&mut self, fact: Fact) {
        self.marks.add(self.asm.offset(), fact);
    }

    #[inline]
    fn set_line(&mut self, line: Line) {
        if line == self.line.0 {
            return;
        }
        // The runtime names a function by the position of its first instruction.
        if self.asm.offset() == 0 && self.func[line.site].inlined.is_some() {
            self.asm.bytes([NOP]);
        }
        self.drop_empty_line();
        self.line = (line, self.asm.offset());
        self.mark(Fact::Line(line));
    }

    /// Takes back the last line if it got no code.
    #[inline]
    fn drop_empty_line(&mut self) {
        if self.line.1 == self.asm.offset()
            && let Some(last) = self.marks.facts.iter().rposition(|(_, fact)| matches!(fact, Fact::Line(_)))
        {
            self.marks.facts.remove(last);
        }
    }

    #[inline]
    fn set_stack_map(&mut self, index: i32) {
        if std::mem::replace(&mut self.stack_map, index) != index {
            self.mark(Fact::StackMap(index));
        }
    }

    #[inline]
    fn detail(&self, inst: &Inst) -> &'a Detail {
        &self.selection.details[inst.detail as usize]
    }

    /// The register of operand `index`.
    #[inline]
    fn reg(&self, inst: &Inst, index: usize) -> Reg {
        self.code.operands[inst.operands.start as usize + index].reg
    }

    fn label(&self, piece: Piece) -> Label {
        match piece {
            Piece::Block(block) => Label(block),
            Piece::Edge(edge) => Label(self.code.graph.blocks.len() as u32 + edge),
        }
    }

    fn piece(&mut self, position: usize) {
        let (code, pieces) = (self.code, &self.planner.layout.pieces);
        let (piece, next) = (pieces[position], pieces.get(position + 1).copied());
        self.asm.bind(self.label(piece));
        let block = match piece {
            Piece::Block(block) => block as usize,
            Piece::Edge(edge) => {
                let from = &code.graph.blocks[code.graph.edges[edge as usize].from as usize];
                self.set_line(code.insts[from.insts.end as usize - 1].line);
                return self.follow(edge, next);
            }
        };
        let data = &code.graph.blocks[block];
        let mut position = (data.insts.start + data.phi_count) as usize;
        while position < data.insts.end as usize {
            let inst = &code.insts[position];
            let detail = self.detail(inst);
            if !matches!(detail.op, Op::NONE | Op::KEEP | Op::GATHER) {
                self.set_line(inst.line);
            }
            self.moves(inst.moves, Some(position));
            match detail.op {
                Op::NONE | Op::KEEP | Op::GATHER => {}
                Op::JMP if data.outgoing.len() == 1 => self.follow(data.outgoing.start, next),
                Op::JMP => self.go_to(self.planner.layout.destination(code, data.outgoing.start), next),
                Op::JCC => self.branch(detail.int, data.outgoing.start, next),
                Op::JMPtable => self.switch(inst, block),
                Op::BARRIER | Op::BARRIERnil => position = self.barrier_run(position),
                Op::TEST if self.are_flags_set(position) => {}
                _ => self.instruction(inst, detail),
            }
            position += 1;
        }
    }

    /// Whether the instruction before the test at `position` has already said if its value is zero.
    fn are_flags_set(&self, position: usize) -> bool {
        use Op::*;
        let Some([before, test, user]) = self.code.insts.get(position.wrapping_sub(1)..position + 2) else {
            return false;
        };
        let (setter, tested) = (self.detail(before), before.result.value);
        let sets_flags = match setter.op {
            ADDconst => before.result.reg == self.reg(before, 0),
            op => matches!(
                op,
                SUB | AND
                    | OR
                    | XOR
                    | ANDconst
                    | ORconst
                    | XORconst
                    | ADDload
                    | SUBload
                    | ANDload
                    | ORload
                    | XORload
                    | NEG
            ),
        };
        sets_flags
            && setter.width >= 4
            && setter.width == self.detail(test).width
            && test.moves.is_empty()
            && self.code.operands(test).iter().all(|operand| operand.value == tested)
            && matches!(self.detail(user).op, JCC | SET | CMOV)
            && matches!(self.detail(user).int, cond::EQUAL | cond::NOT_EQUAL)
    }

    /// Makes the moves of an edge, and goes to its target.
    fn follow(&mut self, edge: u32, next: Option<Piece>) {
        let edge = &self.code.graph.edges[edge as usize];
        self.moves(edge.moves, None);
        self.go_to(self.planner.layout.entry(edge.to), next);
    }

    fn go_to(&mut self, target: Piece, next: Option<Piece>) {
        if Some(target) == next {
            return;
        }
        // An epilogue is hardly longer than a jump to one.
        if let Piece::Block(block) = target
            && let data = &self.code.graph.blocks[block as usize]
            && let [only] = &self.code.insts[data.insts.range()][data.phi_count as usize..]
            && only.kind == Kind::Return
            && only.moves.is_empty()
        {
            self.set_line(only.line);
            return self.instruction(only, self.detail(only));
        }
        self.asm.jump(None, self.label(target));
    }

    fn branch(&mut self, mut condition: i64, first_edge: u32, next: Option<Piece>) {
        let edges = &self.code.graph.edges[first_edge as usize..][..2];
        let [mut taken, mut other] =
            [0, 1].map(|index| self.planner.layout.destination(self.code, first_edge + index));
        if Some(taken) == next || Some(other) != next && edges[1].frequency > edges[0].frequency {
            (taken, other, condition) = (other, taken, condition ^ 1);
        }
        if condition >= cond::FLOAT_EQUAL {
            let is_equal = condition == cond::FLOAT_EQUAL;
            self.asm.jump(Some(cond::PARITY), self.label(if is_equal { other } else { taken }));
            condition = if is_equal { cond::EQUAL } else { cond::NOT_EQUAL };
        }
        self.asm.jump(Some(condition), self.label(taken));
        self.go_to(other, next);
    }

    fn switch(&mut self, inst: &Inst, block: usize) {
        let (table, target) = (self.asm.label(), inst.result.reg);
        self.tables.push((table, block));
        self.asm.inst(Encoding::wide(0x8d), R11, Rm::Label(table));
        let entry = Memory { base: Some(R11), index: Some((self.reg(inst, 0), 2)), displacement: 0 };
        self.asm.inst(Encoding::wide(0x63), target, Rm::Memory(entry));
        self.asm.inst(Encoding::wide(0x03), target, Rm::Reg(R11));
        self.asm.inst(Encoding::fixed(0xff), Reg(4), Rm::Reg(target));
    }

    fn jump_tables(&mut self) {
        for (table, block) in std::mem::take(&mut self.tables) {
            let block = &self.code.graph.blocks[block];
            let switch = self.detail(&self.code.insts[block.insts.end as usize - 1]);
            self.asm.bind(table);
            for &successor in &self.func.jump_tables[switch.int as usize] {
                let target = self.planner.layout.destination(self.code, block.outgoing.start + successor);
                self.asm.distance(self.label(target), Some(table));
            }
        }
    }
}

/// The routine of the runtime with this name, in the register convention unless another is given.
macro_rules! routine {
    ($name:literal) => {
        routine!($name, Internal)
    };
    ($name:literal, $abi:ident) => {
        gust_object::Sym::named(gust_base::name!($name), gust_object::Abi::$abi)
    };
}
pub(crate) use routine;
