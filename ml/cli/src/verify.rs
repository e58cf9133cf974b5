//! `gust-ml verify`: evaluates the source as imported, before any rewrite, beside the converted file.

use crate::samples::{Archive, fits, seeded};
use crate::source::{Source, read_litert};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use gust_ml_graph::compose::channels_last;
use gust_ml_graph::eval::{Run, compute};
use gust_ml_graph::{DType, Function, Model, Op, Tensor, Unary};
use gust_ml_litert::quantize::{Sample, run};
use gust_ml_litert::{Program, Subgraph};
use gust_ml_opt::CHANNELS_LAST_SUFFIX;
use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    source: Source,
    /// Its conversion
    #[arg(value_name = "FILE.tflite")]
    converted: PathBuf,
    /// An array for each input [default: seeded values]
    #[arg(long, value_name = "DATA.npz")]
    inputs: Option<PathBuf>,
    /// The seed of the inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The size of the seeded inputs' dynamic axes, other than the first
    #[arg(long, default_value_t = 32, value_name = "N")]
    size: usize,
    /// The largest difference allowed, as a fraction of a tensor's largest magnitude
    #[arg(long, default_value_t = 1e-4)]
    tolerance: f64,
}

impl Verify {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let (model, program) = (self.source.import()?, read_litert(&self.converted)?);
        let calls = match &self.inputs {
            Some(path) => Archive::read(path)?.for_signatures(&model, |index, arrays| {
                let function = &model.functions[index];
                for ((name, param), array) in function.inputs.iter().zip(&arrays) {
                    let ty = &function[*param].ty;
                    ensure!(fits(array.dtype, &array.shape, ty), "`{name}` is {:?}, not {ty:?}", array.ty());
                }
                Ok((function, arrays))
            })?,
            None => {
                let call = |function| Ok((function, seeded(function, self.seed, self.size)?));
                model.functions.iter().map(call).collect::<Result<_>>()?
            }
        };
        let bar = crate::progress("evaluating", calls.len());
        for (function, inputs) in bar.wrap_iter(calls.iter()) {
            let lines = self
                .compare(&model, function, &program, inputs)
                .with_context(|| format!("signature `{}`", function.name))?;
            bar.suspend(|| lines.iter().try_for_each(|line| writeln!(out, "{line}")))?;
        }
        Ok(())
    }

    /// A line for each output if all agree, and otherwise an error.
    fn compare(
        &self,
        model: &Model,
        function: &Function,
        program: &Program,
        inputs: &[Tensor],
    ) -> Result<Vec<String>> {
        let index = program
            .signatures
            .iter()
            .position(|signature| signature.name == function.name)
            .context("the conversion lacks it")?;
        let signature = &program.signatures[index];
        let given = |(name, _): &(String, usize)| {
            let position = function.inputs.iter().position(|input| input.0 == *name);
            Ok(inputs[position
                .with_context(|| format!("the conversion has an input `{name}` that the source lacks"))?]
            .clone())
        };
        ensure!(
            signature.inputs.len() == inputs.len(),
            "the conversion has {} inputs, and the source {}",
            signature.inputs.len(),
            inputs.len()
        );
        let mut source = Run::new(function, inputs, &mut model.variables.clone()).context("in the source")?;
        let sample =
            Sample { signature: index, inputs: signature.inputs.iter().map(given).collect::<Result<_>>()? };
        let values = run(program, &sample).context("in the conversion")?;
        let mut lines = Vec::new();
        for (name, expected) in function.output_names.iter().zip(source.outputs()?) {
            let tensor = signature
                .outputs
                .iter()
                .find(|output| output.0 == *name)
                .with_context(|| format!("the conversion lacks the output `{name}`"))?
                .1;
            let graph = &program.subgraphs[signature.subgraph];
            let actual = values[tensor]
                .as_ref()
                .or(graph.tensors[tensor].data.as_ref())
                .with_context(|| format!("output `{name}` has no value"))?;
            ensure!(
                expected.ty() == actual.ty(),
                "output `{name}` is {:?} in the source, but {:?} in the conversion",
                expected.ty(),
                actual.ty()
            );
            let error = difference(&expected, actual);
            if error > self.tolerance {
                let first = self
                    .first_difference(function, &mut source, graph, &values)
                    .unwrap_or_else(|| "no earlier tensor that both name differs".into());
                bail!("output `{name}` differs by {error:.2e} of its scale; {first}");
            }
            lines.push(format!("{}: output `{name}` agrees within {error:.2e} of its scale", function.name));
        }
        Ok(lines)
    }

    fn first_difference(
        &self,
        function: &Function,
        source: &mut Run,
        graph: &Subgraph,
        values: &[Option<Tensor>],
    ) -> Option<String> {
        let named = function.values().filter_map(|value| Some((&**function[value].name.get()?, value)));
        let outputs =
            function.output_names.iter().map(String::as_str).zip(function.body.results.iter().copied());
        let by_name: HashMap<_, _> = named.chain(outputs).collect();
        let results = graph.operators.iter().enumerate().flat_map(|(step, operator)| {
            operator.outputs.iter().map(move |&tensor| (step, operator, tensor))
        });
        results.into_iter().find_map(|(step, operator, tensor)| {
            let (name, actual) = (&graph.tensors[tensor].name, values[tensor].as_ref()?);
            let moved = name.strip_suffix(CHANNELS_LAST_SUFFIX);
            let mut expected = source.value(*by_name.get(moved.unwrap_or(name))?)?;
            if moved.is_some() {
                expected = compute(&Op::Transpose(channels_last(expected.shape.len())), &[expected]).ok()?;
            }
            let error = difference(&expected, actual);
            (error > self.tolerance).then(|| {
                format!(
                    "the first tensor that differs is `{name}`, from operator {step} ({}), by {error:.2e}",
                    operator.kind()
                )
            })
        })
    }
}

/// The largest difference, as a fraction of the largest finite magnitude expected. Integers must be equal.
fn difference(expected: &Tensor, actual: &Tensor) -> f64 {
    let strings = |x: &Tensor| (x.dtype == DType::String).then(|| x.bytes());
    let is_exact = expected.dtype.range().is_some() || expected.dtype == DType::String;
    if expected.shape != actual.shape
        || is_exact && (expected.ints() != actual.ints() || strings(expected) != strings(actual))
    {
        return f64::INFINITY;
    }
    let (expected, actual) = (numbers(expected), numbers(actual));
    let scale =
        expected.iter().filter(|x| x.is_finite()).fold(f64::MIN_POSITIVE, |scale, x| scale.max(x.abs()));
    let gap = |(a, b): (&f64, f64)| match (a - b).abs() {
        _ if *a == b || a.is_nan() && b.is_nan() => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    };
    expected.iter().zip(actual).map(gap).fold(0.0, f64::max) / scale
}

/// The elements, followed by their imaginary parts if they have any.
fn numbers(x: &Tensor) -> Vec<f64> {
    let imaginary = compute(&Op::Unary(Unary::Imag), std::slice::from_ref(x));
    [x.floats(), imaginary.map_or(Vec::new(), |parts| parts.floats())].concat()
}
