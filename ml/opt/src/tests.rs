//! Builds each rule's left side with seeded shapes and attributes, and evaluates it before and after.

use crate::host::{APPLY_RULES, Attributes, Kind, Rewriter, Uses};
use anyhow::Result;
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
    fn filled(&mut self, dtype: DType, shape: &[usize], filler: Option<f64>) -> Tensor {
        let values = (0..shape.iter().product::<usize>())
            .map(|_| filler.unwrap_or(f64::from(self.random.i8(-24..24)) / 8.0));
        Tensor::from_floats(dtype, shape.to_vec(), values)
    }

    fn any_tensor(&mut self, filler: Option<f64>) -> Tensor {
        let dtype = if self.random.u8(..10) == 0 { DType::Bool } else { DType::F32 };
        let shape = SHAPES[self.random.usize(..SHAPES.len())];
        self.filled(dtype, shape, filler)
    }

    fn sizes<const N: usize>(&mut self) -> [usize; N] {
        std::array::from_fn(|_| self.random.usize(1..4))
    }

    fn param(&mut self, tensor: Tensor) -> Value {
        let param = self.b.op(Op::Param(tensor.ty()), &[]).unwrap();
        self.inputs.push((param, tensor));
        param
    }

    fn input(&mut self, shape: &[usize]) -> Value {
        let tensor = self.filled(DType::F32, shape, None);
        self.param(tensor)
    }

    fn weights(&mut self, shape: &[usize]) -> Value {
        self.b.constant(self.filled(DType::F32, shape, None))
    }

    fn any_int(&mut self, _: &str) -> f64 {
        self.random.f64()
    }

    fn any_sym(&mut self, _: &str) -> Attributes {
        None
    }

    fn any_value(&mut self, _: &str) -> Value {
        let tensor = self.any_tensor(None);
        self.param(tensor)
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
            return self.b.constant(self.any_tensor(filler));
        }
        let op = kind.plain().unwrap_or_else(|| self.attributes(kind, inputs[0]));
        self.b.op(op, inputs).unwrap_or_else(|_| self.any_value(""))
    }
}

/// Builds a left side by hand.
type Staging = fn(&mut Sampler) -> Result<Value>;

/// The rules that need shapes or weights which chance does not give, each by a part of its text.
const STAGED: [(&str, Staging); 4] = [
    ("as_bilinear_resize", bilinear_enlargement),
    ("flatten_in_place", flattened_image),
    ("as_shuffle", channel_shuffle),
    ("(Mul p:(MatMul", scaled_scores),
];

fn dims<const N: usize>(sizes: [usize; N]) -> [Dim; N] {
    sizes.map(|size| Dim::Known(size as i64))
}

fn bilinear_enlargement(s: &mut Sampler) -> Result<Value> {
    let [half, height, width, channels] = s.sizes();
    let (factor, taps) = (2 * half, 4 * half);
    let ramp: Vec<_> = (0..taps).map(|tap| (tap.min(taps - 1 - tap) as f64 + 0.5) / factor as f64).collect();
    let plane: Vec<_> = ramp.iter().flat_map(|row| ramp.iter().map(move |column| row * column)).collect();
    let weights = (0..channels).flat_map(|to| {
        plane.iter().flat_map(move |&weight| (0..channels).map(move |from| weight * f64::from(from == to)))
    });
    let filter = s.b.constant(Tensor::from_floats(DType::F32, vec![channels, taps, taps, channels], weights));
    let window = Window { strides: vec![factor as i64; 2], dilations: vec![1, 1], padding: Padding::Same };
    let op = Op::ConvTranspose(window, dims([height * factor, width * factor]).to_vec());
    s.b.op(op, &[s.input(&[2, height, width, channels]), filter, s.weights(&[channels])])
}

fn flattened_image(s: &mut Sampler) -> Result<Value> {
    let shape = s.sizes::<4>();
    let (b, width) = (s.b, shape[1..].iter().product());
    let flat = b.reshape(b.transpose(s.input(&shape), [0, 3, 1, 2])?, dims([shape[0], width]))?;
    b.op(Op::Dense, &[flat, s.weights(&[5, width]), s.weights(&[5])])
}

fn channel_shuffle(s: &mut Sampler) -> Result<Value> {
    let (b, [batch, groups, members, pixels]) = (s.b, s.sizes());
    let whole = [batch, groups * members, pixels];
    let split = b.reshape(s.input(&whole), dims([batch, groups, members, pixels]))?;
    b.reshape(b.transpose(split, [0, 2, 1, 3])?, dims(whole))
}

fn scaled_scores(s: &mut Sampler) -> Result<Value> {
    let (b, [batch, steps, heads, size]) = (s.b, s.sizes());
    let operands = [s.input(&[batch, steps, 5]), s.weights(&[heads * size, 5]), s.weights(&[heads * size])];
    let split = b.reshape(b.op(Op::Dense, &operands)?, dims([batch, steps, heads, size]))?;
    b.mul(b.matmul(b.transpose(split, [0, 2, 1, 3])?, s.input(&[batch, heads, size, 4]))?, 0.3)
}

/// Whether the rule fired on this seed's left side.
fn fires_and_keeps_the_value(rule: usize, seed: u64) -> bool {
    let b = Builder::default();
    let mut sampler = Sampler { b: &b, random: fastrand::Rng::with_seed(seed), inputs: Vec::new() };
    let before = match STAGED.iter().find(|(text, _)| APPLY_RULES[rule].1.contains(text)) {
        Some((_, stage)) => stage(&mut sampler).unwrap(),
        None => left_side(&mut sampler, rule),
    };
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
    let is_silent = |&rule: &usize| {
        (0..200_000).filter(|&seed| fires_and_keeps_the_value(rule, seed)).take(10).count() == 0
    };
    let silent: Vec<_> = (0..APPLY_RULES.len()).filter(is_silent).map(|rule| APPLY_RULES[rule]).collect();
    assert!(silent.is_empty(), "these never fired: {silent:#?}");
}
