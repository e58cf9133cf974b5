//! Arithmetic with two results, and chains of additions that pass their carry in the flags.

use gust_object::Sym;
use gust_ssa::{Op as SsaOp, Ty, Value};

use super::Selector;
use super::host::is_imm;
use crate::detail::cond;
use crate::ops::Op;
use crate::registers::{RAX, RDX};

/// How far back the source of a carry is looked for.
const MOST_BETWEEN: usize = 24;

impl Selector<'_> {
    pub(super) fn select_wide(&mut self, preceding: &[Value], following: &[Value]) {
        let mut results = [None; 2];
        for result in self.results(following).filter(|&result| self.is_needed(result)) {
            let known = results[self.func[result].int as usize].replace(result);
            assert!(known.is_none(), "each result is taken once");
        }
        if results == [None; 2] && self.carries_in_flags != Some(self.root) {
            return;
        }
        let args = self.func.args(self.root);
        let (op, args, other) = match (self.func[self.root].op, args) {
            (SsaOp::MulWide, &[x, y]) if self.func.constant(y).is_some() => (Op::MULHIGHU, &[y, x][..], RAX),
            (SsaOp::MulWide, _) => (Op::MULHIGHU, args, RAX),
            (SsaOp::DivWide, _) => (Op::DIVwide, args, RDX),
            _ => return self.select_carry(preceding, results),
        };
        self.push(op, Ty::I64, 0, Sym::NONE, args, results[0]);
        if let Some(second) = results[1] {
            self.arrive(second, other);
        }
    }

    fn select_carry(&mut self, preceding: &[Value], [sum, carry_out]: [Option<Value>; 2]) {
        let &[x, y, carry] = self.func.args(self.root) else { unreachable!("three operands") };
        let is_addition = self.func[self.root].op == SsaOp::AddCarry;
        self.carries_in_flags = self.flag_source(carry, preceding);
        let has_carry = self.func.constant(carry) != Some(0);
        if has_carry && self.carries_in_flags.is_none() {
            self.push(Op::BTconst, Ty::I32, 0, Sym::NONE, &[carry], None);
        }
        match self.func.constant(y).filter(|&constant| has_carry && is_imm(constant)) {
            Some(constant) => {
                self.push(
                    if is_addition { Op::ADCconst } else { Op::SBBconst },
                    Ty::I64,
                    constant,
                    Sym::NONE,
                    &[x],
                    sum,
                );
            }
            None => {
                let op = [[Op::SUB, Op::SBB], [Op::ADDflags, Op::ADC]][usize::from(is_addition)]
                    [usize::from(has_carry)];
                self.push(op, Ty::I64, 0, Sym::NONE, &[x, y], sum);
            }
        }
        if carry_out.is_some() {
            let byte = self.compute(Op::SET, Ty::I8, cond::BELOW, Sym::NONE, &[]);
            self.push(Op::MOVZX8, Ty::I64, 0, Sym::NONE, &[byte], carry_out);
        }
    }

    /// The operation whose carry is `carry`, if nothing since then changes the flags.
    fn flag_source(&self, carry: Value, preceding: &[Value]) -> Option<Value> {
        use SsaOp::*;
        let func = self.func;
        let source = (func[carry].op == Result && func[carry].int == 1).then(|| func.arg(carry, 0))?;
        // An offset that is no operand of anything but loads and stores has no code.
        let keeps_flags = |value: Value| match func[value].op {
            Result | Nop | Copy | Const | Addr | SlotAddr | Load => true,
            Store => !matches!(func[func.arg(value, 1)].op, Add | Sub | And | Or | Xor),
            Offset => !self.is_needed(value) && self.only_addresses(value, preceding),
            _ => false,
        };
        let nearest = preceding.iter().rev().take(MOST_BETWEEN).find(|&&value| !keeps_flags(value))?;
        (*nearest == source && matches!(func[source].op, AddCarry | SubBorrow)).then_some(source)
    }

    /// Whether the instructions just before the root use `offset` only in ways that fold it.
    fn only_addresses(&self, offset: Value, preceding: &[Value]) -> bool {
        let func = self.func;
        let is_stored = |&value: &Value| func[value].op == SsaOp::Store && func.arg(value, 1) == offset;
        func[offset].int.unsigned_abs() < 1 << 20
            && !func.args(self.root).contains(&offset)
            && !preceding.iter().rev().take(MOST_BETWEEN).any(is_stored)
    }
}
