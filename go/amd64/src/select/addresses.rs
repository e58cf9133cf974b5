//! Memory operands, copies of a fixed size, and nil checks that an access can stand in for.

use gust_codegen::{Kind, Origin};
use gust_ssa::{Op as SsaOp, Value};

use super::{Selector, host, width_of};
use crate::detail::{Address, Base, Detail};
use crate::ops::{self, Op};

/// An access this close to nil is sure to fault, and to be reported as a nil dereference.
const GUARD_PAGE: i32 = 4096;
/// A nil check looks at no more than this many of the accesses that follow it.
const MOST_PROBES: usize = 16;

/// Whether `offset` leaves room in 32 bits for the place of a slot in the frame.
#[inline]
pub(super) fn is_displacement(offset: i64) -> bool {
    offset.unsigned_abs() < 1 << 30
}

/// An address with the values in it.
#[derive(Clone, Copy)]
pub(super) struct Operands {
    pub address: Address,
    base: Value,
    index: Value,
}

impl Operands {
    pub fn new(base: Value) -> Self {
        Self { address: Address::PLAIN, base, index: base }
    }

    #[inline]
    pub fn registers(self) -> impl Iterator<Item = Value> {
        let base = (self.address.base == Base::Operand).then_some(self.base);
        base.into_iter().chain(self.address.scale.map(|_| self.index))
    }

    fn plus(mut self, offset: i64) -> Option<Self> {
        self.address.displacement += offset as i32;
        Some(self)
    }
}

impl Selector<'_> {
    #[inline]
    pub(super) fn fold_address(&mut self, pointer: Value) -> Operands {
        self.operands = Operands::new(pointer);
        while self.operands.address.base == Base::Operand && host::address(self, self.operands.base).is_some()
        {
        }
        self.operands
    }

    #[inline]
    pub(super) fn can_displace(&self, offset: i64) -> bool {
        is_displacement(offset) && is_displacement(offset + i64::from(self.operands.address.displacement))
    }

    #[inline]
    pub(super) fn displace(&mut self, offset: i64) {
        self.operands.address.displacement += offset as i32;
    }

    #[inline]
    pub(super) fn rebase(&mut self, base: Value) {
        self.operands.base = base;
    }

    #[inline]
    pub(super) fn settle(&mut self, base: Base) {
        self.operands.address.base = base;
    }

    #[inline]
    pub(super) fn has_index(&self) -> bool {
        self.operands.address.scale.is_some()
    }

    #[inline]
    pub(super) fn no_call_since(&self, value: Value) -> bool {
        self.out.facts[value.index()].calls == self.out.facts[self.root.index()].calls
    }

    /// Whether to take `sum` apart: not if that only keeps two values alive in place of one.
    #[inline]
    pub(super) fn can_index(&self, sum: Value) -> bool {
        let is_memory = self.func[sum].op == SsaOp::PtrAdd;
        let is_cheap = sum == self.root || self.no_call_since(sum) && (is_memory || self.can_fold(sum));
        !self.has_index() && is_cheap
    }

    /// Makes `index` the index, taking a small shift into the scale and a constant into the displacement.
    pub(super) fn index_by(&mut self, mut index: Value) {
        let func = self.func;
        let with_constant = |value: Value, op| match func.args(value) {
            &[inner, constant] if func[value].op == op => Some((inner, func.constant(constant)?)),
            _ => None,
        };
        let mut scale = 0;
        if let Some((inner, shift @ 0..=3)) = with_constant(index, SsaOp::Shl) {
            (index, scale) = (inner, shift as u8);
        }
        if let Some((inner, addend)) = with_constant(index, SsaOp::Add)
            && self.can_fold(index)
            && is_displacement(addend)
            && self.can_displace(addend << scale)
        {
            self.displace(addend << scale);
            index = inner;
        }
        (self.operands.index, self.operands.address.scale) = (index, Some(scale));
    }

    /// Whether adding a constant to `value` is best done by one `LEA` together with it.
    pub(super) fn is_sum(&self, value: Value) -> bool {
        let has_load = || {
            self.func.args(value).iter().any(|&arg| self.func[arg].op == SsaOp::Load && self.can_fold(arg))
        };
        match self.func[value].op {
            SsaOp::PtrAdd => self.can_fold(value),
            SsaOp::Add => self.can_fold(value) && !has_load(),
            _ => false,
        }
    }

    /// Computes the root, a sum, by `LEA`.
    pub(super) fn load_address(&mut self) {
        let (root, ty) = (self.root, self.func[self.root].ty);
        let operands = self.fold_address(root);
        match self.func.args(root) {
            _ if operands.address == (Address { scale: Some(0), ..Address::PLAIN }) => {
                self.push_at(
                    Detail::new(Op::ADD, width_of(ty), 0),
                    &[operands.base, operands.index],
                    None,
                    Some(root),
                );
            }
            _ if operands.base != root => {
                self.push_at(Detail::new(Op::LEA, width_of(ty), 0), &[], Some(operands), Some(root))
            }
            // A large constant is left unfolded.
            args @ [_] => {
                self.push_at(Detail::new(Op::ADDconst, 8, self.func[root].int), args, None, Some(root))
            }
            args => self.push_at(Detail::new(Op::ADD, width_of(ty), 0), args, None, Some(root)),
        }
    }

    /// Computes the root as `value` plus `value` shifted left.
    pub(super) fn add_scaled(&mut self, value: Value, scale: u8) {
        let operands =
            Operands { address: Address { scale: Some(scale), ..Address::PLAIN }, base: value, index: value };
        let detail = Detail::new(Op::LEA, width_of(self.func[self.root].ty), 0);
        self.push_at(detail, &[], Some(operands), Some(self.root));
    }

    /// Computes the root from an address that needs no register.
    pub(super) fn at_fixed(&mut self, op: Op, base: Base, displacement: i32) {
        let operands =
            Operands { address: Address { base, scale: None, displacement }, ..Operands::new(self.root) };
        self.push_at(Detail::new(op, 8, 0), &[], Some(operands), Some(self.root));
    }

    pub(super) fn clear(&mut self, pointer: Value, size: i64) {
        let target = self.fold_address(pointer);
        for (offset, width) in pieces(size) {
            let op = if width == 16 { Op::CLEAR128 } else { Op::STOREconst };
            self.push_at(Detail::new(op, width, 0), &[], target.plus(offset), None);
        }
    }

    /// Copies in groups that are loaded whole before they are stored, so that small copies may overlap.
    pub(super) fn copy(&mut self, to: Value, from: Value, size: i64) {
        const GROUP: usize = 4;
        let (target, source) = (self.fold_address(to), self.fold_address(from));
        let mut pieces = pieces(size).peekable();
        while pieces.peek().is_some() {
            let mut group = [None; GROUP];
            for (entry, (offset, width)) in group.iter_mut().zip(&mut pieces) {
                let (load, store, letter) = match width {
                    1 => (Op::MOVZX8load, Op::STORE, b'r'),
                    2 => (Op::MOVZX16load, Op::STORE, b'r'),
                    16 => (Op::LOAD128, Op::STORE128, b'x'),
                    _ => (Op::LOAD, Op::STORE, b'r'),
                };
                // A spill slot is too small for 16 bytes, but what is used this soon is never evicted.
                let value = self.temporary(letter, Origin::Computed);
                self.push_at(Detail::new(load, width, 0), &[], source.plus(offset), Some(value));
                *entry = Some((Detail::new(store, width, 0), value, offset));
            }
            for (store, value, offset) in group.into_iter().flatten() {
                self.push_at(store, &[value], target.plus(offset), None);
            }
        }
    }

    /// Leaves the check to an access that follows, if there is one, and gives that the check's line.
    pub(super) fn check_nil(&mut self, pointer: Value) {
        let vreg = self.vreg(pointer);
        // A call's line shows in tracebacks even when nothing faults.
        let can_take_line = |&&(_, position): &&(_, u32)| {
            let inst = &self.code.insts[position as usize];
            inst.kind != Kind::Call || inst.line == self.line
        };
        let Some(&(_, position)) =
            self.out.probes.iter().rfind(|(base, _)| *base == vreg).filter(can_take_line)
        else {
            return self.push_at(Detail::new(Op::PROBE, 1, 0), &[], Some(Operands::new(pointer)), None);
        };
        let inst = &mut self.code.insts[position as usize];
        inst.line = self.line;
        self.out.details[inst.detail as usize].checks_nil = true;
        // An earlier check must fault first. The instructions are still in reverse order.
        self.out.probes.retain(|&(_, other)| other > position);
    }

    /// Brings the list of probes up to date with the instructions from `first` on.
    #[inline]
    pub(super) fn note_probes(&mut self, first: usize) {
        for position in first..self.code.insts.len() {
            let inst = &self.code.insts[position];
            let detail = &self.out.details[inst.detail as usize];
            let info = detail.op.info();
            if info.is(ops::EFFECT) || self.out.probes.len() == MOST_PROBES {
                self.out.probes.clear();
            }
            // Through another use, nil could reach an access too far away to be reported as nil.
            let operands = self.code.operands(inst);
            self.out.probes.retain(|(base, _)| operands.iter().all(|operand| operand.value != *base));
            let is_call = detail.op == Op::CALLthrough;
            if (is_call || info.operands.last() == Some(&b'm'))
                && !info.is(ops::NO_ACCESS)
                && detail.op != Op::BOUNDSload
                && let Address { base: Base::Operand, scale: None, displacement: 0..GUARD_PAGE } =
                    detail.address
            {
                let base = operands[if is_call { 0 } else { operands.len() - 1 }].value;
                self.out.probes.push((base, position as u32));
            }
        }
    }
}

/// Covers `size` bytes with accesses of one width, as offsets and that width. The last may overlap
/// the one before, unless whole words make up the rest.
fn pieces(size: i64) -> impl Iterator<Item = (i64, u8)> {
    let width = 1i64 << size.clamp(1, 16).ilog2();
    (0..size).step_by(width as usize).map(move |offset| match size - offset {
        rest if rest >= width => (offset, width as u8),
        rest if rest.count_ones() == 1 => (offset, rest as u8),
        _ => (size - width, width as u8),
    })
}
