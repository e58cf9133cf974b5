//! Tries every rule about values: builds its left side with random types and constants until it fires,
//! and evaluates the function before and after.

use fastrand::Rng;
use gust_base::Name;
use gust_object::Sym;
use gust_ssa::{Block, Dominators, Func, Level, Op, Ty, Value, verify};

use super::Stage;
use super::rewriter::{APPLY_RULES, Rewriter, apply, is_comparison};
use crate::testing::edgy;
use crate::testing::evaluate::{evaluate, value_of};

include!(concat!(env!("OUT_DIR"), "/left_sides.rs"));

const NUMBERS: [Ty; 4] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64];
const TYPES: [Ty; 7] = [Ty::I8, Ty::I16, Ty::I32, Ty::I64, Ty::PTR, Ty::F32, Ty::F64];
const MAX_TRIALS: usize = 400_000;
const WANTED_FIRINGS: usize = 150;

/// Builds a left side. Open types are `void` until [`Self::settle`] chooses them.
pub struct Sampler {
    func: Func,
    random: Rng,
    last_int: i64,
}

impl Sampler {
    fn any_ty(&mut self, _: &str) -> Ty {
        self.random.choice(TYPES).unwrap()
    }

    fn any_int(&mut self, _: &str) -> i64 {
        self.last_int = match self.random.u8(..8) {
            0 => (8i64 << self.random.u32(..4)).wrapping_sub(self.last_int),
            1 => self.random.i64(0..64),
            _ => edgy(&mut self.random),
        };
        self.last_int
    }

    fn any_sym(&mut self, name: &str) -> Sym {
        Sym::data(Name::new(name))
    }

    /// An input, or something that guards know a little about.
    fn any_value(&mut self, _: &str) -> Value {
        let op = self.random.choice([Op::Less, Op::And, Op::Addr]).filter(|_| self.random.u8(..3) == 0);
        let sym = self.any_sym("other");
        let input = self.node(Op::Param, None, Some(self.func.insts.len() as i64), None, &[]);
        match op {
            Some(Op::Addr) => self.node(Op::Addr, None, Some(0), Some(sym), &[]),
            Some(op) => {
                let constant = self.node(Op::Const, None, None, None, &[]);
                self.node(op, None, None, None, &[input, constant])
            }
            None => input,
        }
    }

    fn node(&mut self, op: Op, ty: Option<Ty>, int: Option<i64>, sym: Option<Sym>, args: &[Value]) -> Value {
        let int = int.unwrap_or_else(|| if op == Op::Const { edgy(&mut self.random) } else { 0 });
        let value = self.func.create(
            op,
            ty.unwrap_or(Ty::VOID),
            int,
            sym.unwrap_or_default(),
            args,
            self.func.start(),
        );
        self.func[Block::ENTRY].insts.push(value);
        value
    }

    /// Gives types from the root down. The verifier then rejects the choices that do not fit.
    fn settle(&mut self, value: Value, wanted: Ty) {
        use Op::*;
        let inst = &mut self.func[value];
        if inst.ty == Ty::VOID {
            inst.ty = wanted;
        }
        let (op, ty) = (inst.op, inst.ty);
        if op == Const {
            inst.int = value_of(ty, inst.int);
        }
        let args = self.func.args(value).to_vec();
        let given = args.iter().map(|&arg| self.func[arg].ty).find(|&ty| ty != Ty::VOID);
        let (number, float) = (self.random.choice(NUMBERS).unwrap(), TYPES[self.random.usize(5..7)]);
        for (index, arg) in args.into_iter().enumerate() {
            let wanted = match (op, index) {
                (Shl | Shr | ShrU | RotateLeft | PtrAdd, 1) | (IntToPtr, _) => Ty::I64,
                (Select, 0) => Ty::I8,
                (PtrToInt, _) => Ty::PTR,
                (FEq | FNe | FLess | FLessEq | FloatToInt | FloatConvert, _) => given.unwrap_or(float),
                (Bitcast, _) if !ty.is_float() => float,
                (
                    SignExtend | ZeroExtend | Truncate | IntToFloat | Bitcast | TrailingZeros | BitLength
                    | PopCount,
                    _,
                ) => number,
                _ if is_comparison(op) => given.unwrap_or(number),
                _ => ty,
            };
            self.settle(arg, wanted);
        }
    }
}

fn value(func: &Func, root: Value, seed: u64) -> Option<i64> {
    if func[root].op == Op::Param {
        let random = &mut Rng::with_seed(seed.wrapping_mul(977).wrapping_add(func[root].int as u64));
        return Some(value_of(func[root].ty, edgy(random)));
    }
    let args: Option<Vec<_>> = func.args(root).iter().map(|&arg| value(func, arg, seed)).collect();
    evaluate(func, root, &args?)
}

/// Whether `rule` fired on a random instance of its left side, which then must have kept its value.
fn fires(rule: usize, empty: &Func, tree: &Dominators, random: &mut Rng) -> bool {
    let mut sampler = Sampler { func: empty.clone(), random: random.fork(), last_int: 0 };
    let root = left_side(&mut sampler, rule);
    let ty = sampler.any_ty("root");
    sampler.settle(root, ty);
    sampler.node(Op::Return, None, None, None, &[root]);
    if verify(&sampler.func, Level::Low).is_err() {
        return false;
    }
    let (before, mut after) = (&sampler.func, sampler.func.clone());
    let mut cx = Rewriter::new(&mut after, tree, Stage::Late);
    cx.conversions.extend(before[Block::ENTRY].insts.iter().copied());
    if apply(&mut cx, root) != Some(rule) {
        return false;
    }
    let (added, position) = ([cx.constants, cx.out].concat(), before[Block::ENTRY].insts.len() - 2);
    after[Block::ENTRY].insts.splice(position..position, added);
    let place = APPLY_RULES[rule].0;
    verify(&after, Level::Low).unwrap_or_else(|problem| panic!("{place}: {problem}\n{before}\n{after}"));
    for seed in (0..24).map(|_| random.u64(..)) {
        let expected = value(before, root, seed);
        assert!(expected.is_none() || value(&after, root, seed) == expected, "{place}\n{before}\n{after}");
    }
    true
}

#[test]
fn every_rule_about_values_fires_and_keeps_the_value() {
    let empty = Func::new(Name::new("rule"), Name::new("rule.go"), 1);
    let (tree, mut random) = (Dominators::new(&empty), Rng::with_seed(1));
    let mut silent = Vec::new();
    for (rule, (place, text)) in APPLY_RULES.iter().enumerate() {
        if ["control", "routines", "decompose"].iter().any(|file| place.contains(file)) {
            continue;
        }
        let (mut trials, mut firings) = (0, 0);
        while trials < MAX_TRIALS / (1 + firings * firings).min(40) && firings < WANTED_FIRINGS {
            trials += 1;
            firings += usize::from(fires(rule, &empty, &tree, &mut random));
        }
        if firings == 0 {
            silent.push(format!("{place}: {text}"));
        }
    }
    assert!(silent.is_empty(), "these rules never fired:\n{}", silent.join("\n"));
}
