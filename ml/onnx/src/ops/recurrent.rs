//! `RNN`, `GRU` and `LSTM`, as loops. The input's projection is computed for all steps at once.

use super::Table;
use super::Translation::Many;

use crate::call::Call;
use anyhow::{Result, bail, ensure};
use gust_ml_graph::compose::Formula;
use gust_ml_graph::{DType, Op, Unary, Value};

pub(super) const OPS: Table = &[
    ("GRU", Many(|n| recurrent(n, &["Sigmoid", "Tanh"], gru))),
    ("LSTM", Many(|n| recurrent(n, &["Sigmoid", "Tanh", "Tanh"], lstm))),
    (
        "RNN",
        Many(|n| {
            recurrent(n, &["Tanh"], |cell, x, state| {
                Ok(vec![cell.activate(0, cell.n.b.add(x, cell.recur(state[0])?)?)?])
            })
        }),
    ),
];

/// The parameters of one direction.
struct Cell<'a> {
    n: &'a Call<'a>,
    weights: Value,
    bias: Value,
    peepholes: Option<Value>,
    activations: Vec<&'a str>,
}

/// Takes one step's projected input and the state, and gives the next state, the output first.
type Advance = fn(&Cell, Value, &[Value]) -> Result<Vec<Value>>;

impl Cell<'_> {
    fn recur(&self, hidden: Value) -> Result<Value> {
        self.n.b.op(Op::Dense, &[hidden, self.weights, self.bias])
    }

    fn activate(&self, index: usize, x: Value) -> Result<Value> {
        let b = self.n.b;
        let x = self
            .n
            .attribute("clip")
            .map_or(Ok(x), |clip| b.clamp(x, -f64::from(clip.float), f64::from(clip.float)))?;
        match self.activations[index] {
            "Relu" => b.unary(Unary::Relu, x),
            "Sigmoid" => b.unary(Unary::Sigmoid, x),
            "Tanh" => b.unary(Unary::Tanh, x),
            "Softplus" => b.formula(Formula::Softplus, x),
            "Softsign" => b.formula(Formula::Softsign, x),
            "HardSigmoid" if self.n.attribute("activation_alpha").is_none() => {
                super::math::hard_sigmoid(self.n, x, 0.2, 0.5)
            }
            other => bail!("the activation `{other}` is not supported"),
        }
    }
}

fn lstm(cell: &Cell, x: Value, state: &[Value]) -> Result<Vec<Value>> {
    let b = cell.n.b;
    let sums = b.split_evenly(b.add(x, cell.recur(state[0])?)?, 1, 4)?;
    let gate = |index: usize, memory: Value| {
        let Some(peepholes) = cell.peepholes else { return cell.activate(0, sums[index]) };
        cell.activate(0, b.add(sums[index], b.mul(memory, b.split_evenly(peepholes, 0, 3)?[index])?)?)
    };
    let input = gate(0, state[1])?;
    let forget = if cell.n.flag("input_forget") { b.sub(1.0, input)? } else { gate(2, state[1])? };
    let memory = b.add(b.mul(forget, state[1])?, b.mul(input, cell.activate(1, sums[3])?)?)?;
    Ok(vec![b.mul(gate(1, memory)?, cell.activate(2, memory)?)?, memory])
}

fn gru(cell: &Cell, x: Value, state: &[Value]) -> Result<Vec<Value>> {
    let (b, hidden) = (cell.n.b, state[0]);
    let (fed, recurred) = (b.split_evenly(x, 1, 3)?, b.split_evenly(cell.recur(hidden)?, 1, 3)?);
    let [update, reset] = [0, 1].map(|gate| cell.activate(0, b.add(fed[gate], recurred[gate])?));
    let remembered = match cell.n.flag("linear_before_reset") {
        true => b.mul(reset?, recurred[2])?,
        false => b.op(
            Op::Dense,
            &[
                b.mul(reset?, hidden)?,
                b.split_evenly(cell.weights, 0, 3)?[2],
                b.split_evenly(cell.bias, 0, 3)?[2],
            ],
        )?,
    };
    let candidate = cell.activate(1, b.add(fed[2], remembered)?)?;
    Ok(vec![b.add(candidate, b.mul(update?, b.sub(hidden, candidate)?)?)?])
}

fn recurrent(n: &Call, defaults: &[&str], advance: Advance) -> Result<Vec<Value>> {
    let b = n.b;
    let backward: &[bool] = match n.text("direction", "forward") {
        "forward" => &[false],
        "reverse" => &[true],
        _ => &[false, true],
    };
    let named: Option<Vec<_>> = n
        .attribute("activations")
        .map(|list| list.texts.iter().map(|name| str::from_utf8(name).unwrap_or("(not text)")).collect());
    let activations = named.unwrap_or(defaults.repeat(backward.len()));
    ensure!(activations.len() >= defaults.len() * backward.len(), "it names too few activations");
    let run = |(direction, &backward): (usize, &bool)| {
        one_direction(
            n,
            direction,
            backward,
            &activations[direction * defaults.len()..][..defaults.len()],
            advance,
        )
    };
    let runs = backward.iter().enumerate().map(run).collect::<Result<Vec<_>>>()?;
    let join = |output: usize| {
        let axis = i64::from(output == 0);
        let joined = b.stack(&runs.iter().map(|run| run[output]).collect::<Vec<_>>(), axis)?;
        if n.flag("layout") { b.move_axis(joined, axis + 1, 0) } else { Ok(joined) }
    };
    (0..runs[0].len()).map(join).collect()
}

/// Gives the outputs of all steps, followed by the last state.
fn one_direction(
    n: &Call,
    direction: usize,
    backward: bool,
    activations: &[&str],
    advance: Advance,
) -> Result<Vec<Value>> {
    let b = n.b;
    let batch_second = |x| if n.flag("layout") { b.move_axis(x, 0, 1) } else { Ok(x) };
    let own = |x| b.gather(x, b.scalar(DType::I32, direction as f64), 0);
    let (x, weights) = (batch_second(n.x()?)?, own(n.input(2)?)?);
    let zeros = |shape: &[_]| b.fill(b.dtype(x), 0.0, shape);
    let biases = b.split_evenly(n.optional(3).map_or(zeros(&[b.size(weights, 0)? * 2]), own)?, 0, 2)?;
    let cell = Cell {
        n,
        weights,
        bias: biases[1],
        peepholes: n.optional(7).map(own).transpose()?,
        activations: activations.to_vec(),
    };
    let start = |index| {
        n.optional(index)
            .map_or(zeros(&[b.size(x, 1)?, b.size(weights, 1)?]), |state| own(batch_second(state)?))
    };
    let state = (5..if n.node.op == "LSTM" { 7 } else { 6 }).map(start).collect::<Result<Vec<_>>>()?;
    let ordered = |x| match n.optional(4) {
        _ if !backward => Ok(x),
        Some(lengths) => b.reverse_sequences(x, lengths, 1, 0),
        None => b.reverse(x, 0),
    };
    let projected = b.op(Op::Dense, &[ordered(x)?, own(n.input(1)?)?, biases[0]])?;
    let mut results = b.repeat(b.size(x, 0)?, &state, &|index, state| {
        let next = advance(&cell, b.gather(projected, index, 0)?, state)?;
        let Some(lengths) = n.optional(4) else { return Ok([&next[..], &next[..1]].concat()) };
        let active = b.less(index, b.unsqueeze(lengths, &[1])?)?;
        next.iter()
            .zip(state)
            .map(|(&new, &old)| b.select(active, new, old))
            .chain([b.select(active, next[0], 0.0)])
            .collect()
    })?;
    results.rotate_right(1);
    results[0] = ordered(results[0])?;
    Ok(results)
}
