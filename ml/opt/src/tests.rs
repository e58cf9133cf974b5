//! Builds each rule's left side with seeded shapes and attributes, and evaluates it before and after.

use crate::host::{APPLY_RULES, Attributes, Kind, Rewriter, Uses};
use gust_ml_graph::eval::{Run, Variables};
use gust_ml_graph::{Builder, DType, Dim, Op, PadMode, Padding, Tensor, Value, Window};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

include!(concat!(env!("OUT_DIR"), "/left_sides.rs"));

const SHAPES: [&[usize]; 6] = [&[2, 4, 4, 4], &[4, 2, 2, 4], &[4, 4], &[4], &[], &[4, 1]];

pub(crate) struct Sampler<'a> {
    b: &'a Builder,
    random: fastrand::Rng,
    inputs: Vec<(Value, Tensor)>,
}

impl Sampler<'_> {
    fn tensor(&mut self, dtype: DType, filler: Option<f64>) -> Tensor {
        let shape = SHAPES[self.random.usize(..SHAPES.len())];
        let values = (0..shape.iter().product::<usize>())
            .map(|_| filler.unwrap_or(f64::from(self.random.i8(-24..24)) / 8.0));
        Tensor::from_floats(dtype, shape.to_vec(), values)
    }

    fn any_int(&mut self, _: &str) -> f64 {
        self.random.f64()
    }

    fn any_sym(&mut self, _: &str) -> Attributes {
        None
    }

    fn any_value(&mut self, _: &str) -> Value {
        let dtype = if self.random.u8(..10) == 0 { DType::Bool } else { DType::F32 };
        let tensor = self.tensor(dtype, None);
        self.inputs.push((self.b.op(Op::Param(tensor.ty()), &[]).unwrap(), tensor));
        self.inputs[self.inputs.len() - 1].0
    }

    fn attributes(&mut self, kind: Kind, x: Value) -> Op {
        let window = Window { strides: vec![1, 1], dilations: vec![1, 1], padding: Padding::valid(2) };
        let shape: Vec<_> =
            SHAPES[self.random.usize(..SHAPES.len())].iter().map(|&n| Dim::Known(n as i64)).collect();
        let mut order: Vec<_> = (0..self.b.rank(x)).collect();
        self.random.shuffle(&mut order);
        let none = (Dim::ZERO, Dim::ZERO);
        match kind {
            Kind::Cast => Op::Cast(if self.random.bool() { DType::F64 } else { DType::F16 }),
            Kind::Reshape if self.random.bool() => Op::Reshape([&[Dim::ONE], self.b.shape(x)].concat()),
            Kind::Reshape => Op::Reshape(shape),
            Kind::Broadcast => Op::Broadcast(shape),
            Kind::Transpose => Op::Transpose(order),
            Kind::Shuffle => Op::Shuffle { axis: 3, groups: 2 },
            Kind::Pad => Op::Pad(PadMode::Constant, vec![none, (1.into(), 2.into()), none, none]),
            Kind::MatMul => Op::MatMul([false, self.random.bool()]),
            Kind::Conv => Op::Conv(window),
            Kind::ConvTranspose => {
                Op::ConvTranspose(Window { padding: Padding::Same, ..window }, vec![4.into(); 2])
            }
            Kind::SpaceToBatch => Op::SpaceToBatch(vec![2, 2], vec![(2.into(), 2.into()); 2]),
            Kind::BatchToSpace => Op::BatchToSpace(vec![2, 2], vec![(0.into(), 1.into()); 2]),
            Kind::Dense => Op::Dense,
            _ => Op::Select,
        }
    }

    /// Where the operands do not fit, an unrelated value takes the node's place, and the rule does not fire.
    fn node(
        &mut self,
        kind: Kind,
        _: Option<()>,
        filler: Option<f64>,
        _: Option<Attributes>,
        inputs: &[Value],
    ) -> Value {
        if kind == Kind::Const {
            let dtype = if self.random.u8(..10) == 0 { DType::Bool } else { DType::F32 };
            return self.b.constant(self.tensor(dtype, filler));
        }
        let op = kind.plain().unwrap_or_else(|| self.attributes(kind, inputs[0]));
        self.b.op(op, inputs).unwrap_or_else(|_| self.any_value(""))
    }
}

/// Whether the rule fired on this seed's left side.
fn fires_and_keeps_the_value(rule: usize, seed: u64) -> bool {
    let b = Builder::default();
    let mut sampler = Sampler { b: &b, random: fastrand::Rng::with_seed(seed), inputs: Vec::new() };
    let before = left_side(&mut sampler, rule);
    let (params, inputs): (Vec<_>, Vec<_>) =
        sampler.inputs.into_iter().map(|(value, data)| ((String::new(), value), data)).unzip();
    let (mut fired, mut fuel) = (false, 1);
    let mut note = |place: &str, text: &str| fired = (place, text) == APPLY_RULES[rule];
    let after =
        Rewriter::new(&b, &Uses::new(), seed.is_multiple_of(2), &mut fuel, &mut note).simplify(before);
    if fired {
        let function = b.finish("", params, vec![(String::new(), before), (String::new(), after)]);
        let outputs = Run::new(&function, &inputs, &mut Variables::new()).unwrap().outputs().unwrap();
        let close = |(a, b): (f64, f64)| a == b || !a.is_finite() || (a - b).abs() <= 1e-4 * a.abs().max(1.0);
        let same = outputs[0].ty() == outputs[1].ty()
            && outputs[0].floats().into_iter().zip(outputs[1].floats()).all(close);
        assert!(same, "{:?}, seed {seed}", APPLY_RULES[rule]);
    }
    fired && after != before
}

#[test]
fn every_rule_keeps_its_value() {
    // These need shapes or weights that chance does not give.
    let particular = ["as_bilinear_resize", "flatten_in_place", "as_shuffle"];
    let tested = (0..APPLY_RULES.len())
        .filter(|&rule| !particular.iter().any(|name| APPLY_RULES[rule].1.contains(name)));
    let is_silent = |&rule: &usize| {
        (0..200_000).filter(|&seed| fires_and_keeps_the_value(rule, seed)).take(5).count() == 0
    };
    let silent: Vec<_> = tested.filter(is_silent).map(|rule| APPLY_RULES[rule]).collect();
    assert!(silent.is_empty(), "these never fired: {silent:#?}");
}
