//! Replaces the accesses of promoted slots by values, walking down the dominator tree.

use gust_object::Sym;
use gust_ssa::{Block, Dominators, Func, Line, Op, SlotId, Ty, Value};
use smallvec::SmallVec;

use super::phis::Lists;
use super::usage::Plan;
use crate::alias::skip_offsets;
use crate::flow::insert_constants;

/// Rewrites every block, and puts `phis` in theirs.
pub fn rename(func: &mut Func, tree: &Dominators, plan: &Plan, phis: &Lists<(usize, Value)>) {
    let mut edges = Lists::new(func.blocks.len());
    for &join in tree.preorder().iter().filter(|join| phis.items(join.index()).next().is_some()) {
        func[join].preds.iter().enumerate().for_each(|(index, pred)| edges.push(pred.index(), (join, index)));
    }
    let mut renamer = Renamer {
        current: vec![None; plan.pieces.len()],
        undo: Vec::new(),
        zeros: SmallVec::new(),
        out: Vec::new(),
        line: func.start(),
        func,
        plan,
    };
    let mut scopes: Vec<(Block, usize)> = Vec::new();
    for &block in tree.preorder() {
        while let Some((_, mark)) = scopes.pop_if(|(outer, _)| *outer != tree.parent(block)) {
            renamer.undo.drain(mark..).rev().for_each(|(variable, old)| renamer.current[variable] = old);
        }
        scopes.push((block, renamer.undo.len()));
        for (variable, phi) in phis.items(block.index()) {
            renamer.out.push(phi);
            renamer.write(variable, Some(phi));
        }
        renamer.block(block);
        for (join, index) in edges.items(block.index()) {
            for (variable, phi) in phis.items(join.index()) {
                let value = renamer.read(variable);
                renamer.func.args_mut(phi)[index] = value;
            }
        }
    }
    insert_constants(renamer.func, &renamer.zeros);
}

struct Renamer<'a> {
    func: &'a mut Func,
    plan: &'a Plan,
    /// Each variable's value; `None` is zero, which also serves for one that is not written yet.
    current: Vec<Option<Value>>,
    undo: Vec<(usize, Option<Value>)>,
    zeros: SmallVec<[Value; 8]>,
    out: Vec<Value>,
    line: Line,
}

impl Renamer<'_> {
    fn block(&mut self, block: Block) {
        for position in 0..self.func[block].insts.len() {
            let value = self.func[block].insts[position];
            if self.stays(value) {
                self.out.push(value);
            }
        }
        std::mem::swap(&mut self.func[block].insts, &mut self.out);
        self.out.clear();
    }

    #[inline]
    fn stays(&mut self, value: Value) -> bool {
        let gust_ssa::Inst { op, ty, int, line, .. } = self.func[value];
        self.line = line;
        if op == Op::SlotDef {
            let slot = SlotId::new(int as usize);
            let is_promoted = self.plan.is_promoted(slot);
            if is_promoted {
                self.clear(slot, 0, i64::MAX);
            }
            return !is_promoted;
        }
        if op == Op::Move {
            return self.copy(value);
        }
        if !matches!(op, Op::Load | Op::Store | Op::Clear | Op::CheckNil) {
            return true;
        }
        let Some((slot, offset)) = self.promoted(self.func.arg(value, 0)) else { return true };
        let mut piece = self.plan.pieces_at(slot, offset, 1);
        match op {
            Op::Load => {
                let known = self.read(piece.start);
                self.func.rewrite(value, conversion(self.func[known].ty, ty), 0, Sym::NONE, &[known]);
            }
            Op::Store if let Some(variable) = piece.next() => {
                let (stored, ty) = (self.func.arg(value, 1), self.plan.pieces[variable].ty);
                let op = conversion(self.func[stored].ty, ty);
                let converted = if op == Op::Copy { stored } else { self.add(op, ty, 0, &[stored]) };
                self.write(variable, Some(converted));
            }
            Op::Clear => self.clear(slot, offset, int),
            _ => {}
        }
        op == Op::Load
    }

    /// Splits a `Move` if either end is promoted, and otherwise says that it stays.
    fn copy(&mut self, copy: Value) -> bool {
        let (to, from, size) = (self.func.arg(copy, 0), self.func.arg(copy, 1), self.func[copy].int);
        let (target, source, plan) = (self.promoted(to), self.promoted(from), self.plan);
        let Some((slot, start)) = target.or(source) else { return true };
        let pieces = plan.pieces_at(slot, start, size).filter(|&piece| plan.is_needed[piece]);
        let distance = |piece: usize| plan.pieces[piece].offset as i64 - start;
        let values: SmallVec<[_; 8]> = (pieces.clone())
            .map(|piece| match source {
                Some((slot, start)) => self.read(plan.pieces_at(slot, start + distance(piece), 1).start),
                None => {
                    let address = self.offset(from, distance(piece));
                    self.add(Op::Load, plan.pieces[piece].ty, 0, &[address])
                }
            })
            .collect();
        for (piece, value) in pieces.zip(values) {
            if target.is_some() {
                self.write(piece, Some(value));
            } else {
                let address = self.offset(to, distance(piece));
                self.add(Op::Store, Ty::VOID, 0, &[address, value]);
            }
        }
        false
    }

    #[inline]
    fn promoted(&self, address: Value) -> Option<(SlotId, i64)> {
        Some((self.plan.promoted_root(address)?, skip_offsets(self.func, address).1))
    }

    fn clear(&mut self, slot: SlotId, offset: i64, size: i64) {
        self.plan.pieces_at(slot, offset, size).for_each(|variable| self.write(variable, None));
    }

    #[inline]
    fn write(&mut self, variable: usize, value: Option<Value>) {
        let old = std::mem::replace(&mut self.current[variable], value);
        if old != value {
            self.undo.push((variable, old));
        }
    }

    #[inline]
    fn read(&mut self, variable: usize) -> Value {
        self.current[variable].unwrap_or_else(|| self.zero(self.plan.pieces[variable].ty))
    }

    fn zero(&mut self, ty: Ty) -> Value {
        self.zeros.iter().copied().find(|&zero| self.func[zero].ty == ty).unwrap_or_else(|| {
            let zero = self.func.create(Op::Const, ty, 0, Sym::NONE, &[], self.func.start());
            self.zeros.push(zero);
            zero
        })
    }

    fn offset(&mut self, address: Value, offset: i64) -> Value {
        if offset == 0 { address } else { self.add(Op::Offset, self.func[address].ty, offset, &[address]) }
    }

    fn add(&mut self, op: Op, ty: Ty, int: i64, args: &[Value]) -> Value {
        let value = self.func.create(op, ty, int, Sym::NONE, args, self.line);
        self.out.push(value);
        value
    }
}

/// The operation that does what storing as one type and loading as another of that size does.
fn conversion(from: Ty, to: Ty) -> Op {
    match (from, to) {
        _ if from == to => Op::Copy,
        (Ty::PTR, _) => Op::PtrToInt,
        (_, Ty::PTR) => Op::IntToPtr,
        _ => Op::Bitcast,
    }
}
