//! `gust-ml inspect`: a summary, a listing or a drawing of a source model or a `.tflite` file.

use crate::source::{Source, has_extension, read_litert};
use anyhow::Result;
use clap::{Args, ValueEnum};
use gust_ml_graph::{Function, Liveness, Model, Op, Tensor};
use gust_ml_litert::{Program, Subgraph, TensorInfo};
use indicatif::HumanBytes;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;

#[derive(Args)]
#[command(mut_arg("model", |model| model.help("A SavedModel folder, or a .pb, .onnx or .tflite file")))]
pub struct Inspect {
    #[command(flatten)]
    source: Source,
    /// What to print
    #[arg(long, default_value = "summary")]
    format: Format,
    /// Show a source model after optimisation
    #[arg(long)]
    optimized: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Signatures, op counts and sizes
    Summary,
    /// The graph, one op to a line
    Text,
    /// The graph, for Graphviz
    Dot,
}

/// What the summary and the drawing need of either kind of model.
#[derive(Default)]
struct Outline {
    /// Each signature's name, and a line for each input and output.
    signatures: Vec<(String, Vec<String>)>,
    graphs: Vec<(String, Vec<Step>)>,
    constants: HashSet<Tensor>,
}

/// An op, or an input if it has no `kind`. Tensors are numbered within their graph.
struct Step {
    kind: Option<String>,
    label: String,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
}

impl Inspect {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let outline = if has_extension(&self.source.model, "tflite") {
            let program = read_litert(&self.source.model)?;
            if let Format::Text = self.format {
                return program
                    .subgraphs
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, graph)| list(index, graph, out));
            }
            outline_program(&program)
        } else {
            let mut model = self.source.import()?;
            if self.optimized {
                model = crate::convert::optimize(model, None)?;
            }
            if let Format::Text = self.format {
                return model
                    .functions
                    .iter()
                    .try_for_each(|function| Ok(write!(out, "{}", pruned(function)?)?));
            }
            outline_model(&model)
        };
        if let Format::Dot = self.format { outline.draw(out) } else { outline.summarize(out) }
    }
}

fn pruned(function: &Function) -> Result<Function> {
    gust_ml_graph::rebuild(function, &Liveness::of(function), &mut |b, value, inputs| {
        b.op(function[value].op.clone(), inputs)
    })
}

fn describe(tensor: &TensorInfo) -> String {
    let sizes: Vec<_> =
        tensor.shape.iter().map(|&size| if size < 0 { "?".into() } else { size.to_string() }).collect();
    format!("{}[{}]", tensor.dtype, sizes.join(", "))
}

fn list(index: usize, graph: &Subgraph, out: &mut dyn Write) -> Result<()> {
    let operand = |&tensor: &usize| match &graph.tensors[tensor].data {
        Some(data) if data.count() <= 8 => format!("{}{data:?}", data.dtype),
        Some(_) => format!("const {}", describe(&graph.tensors[tensor])),
        None => format!("%{tensor}"),
    };
    let typed = |&tensor: &usize| format!("%{tensor}: {}", describe(&graph.tensors[tensor]));
    let join = |tensors: &[usize], show: &dyn Fn(&usize) -> String| {
        tensors.iter().map(show).collect::<Vec<_>>().join(", ")
    };
    writeln!(out, "subgraph {index} {:?}({}) {{", graph.name, join(&graph.inputs, &typed))?;
    for operator in &graph.operators {
        write!(
            out,
            "  {} = {}({})",
            join(&operator.outputs, &typed),
            operator.kind(),
            join(&operator.inputs, &operand)
        )?;
        for &(name, value) in &operator.options {
            let is_float = matches!(name, "alpha" | "beta" | "bias");
            write!(
                out,
                " {name}={}",
                if is_float { operator.float_option(name).to_string() } else { value.to_string() }
            )?;
        }
        match operator
            .outputs
            .first()
            .map(|&tensor| &graph.tensors[tensor].name)
            .filter(|name| !name.is_empty())
        {
            Some(name) => writeln!(out, "  // {}", name.escape_debug())?,
            None => writeln!(out)?,
        }
    }
    Ok(writeln!(out, "  yield ({})\n}}", join(&graph.outputs, &operand))?)
}

fn outline_program(program: &Program) -> Outline {
    let mut outline = Outline::default();
    for signature in &program.signatures {
        let line = |role: &str, (name, tensor): &(String, usize)| {
            format!("{role} {name}: {}", describe(&program.subgraphs[signature.subgraph].tensors[*tensor]))
        };
        let lines = signature
            .inputs
            .iter()
            .map(|input| line("input ", input))
            .chain(signature.outputs.iter().map(|output| line("output", output)));
        outline.signatures.push((signature.name.clone(), lines.collect()));
    }
    for graph in &program.subgraphs {
        let step = |kind, inputs: &[usize], outputs: &[usize]| {
            let label = outputs.first().map(|&tensor| {
                format!("{}\n{}", graph.tensors[tensor].name, describe(&graph.tensors[tensor]))
            });
            Step {
                kind,
                label: label.unwrap_or_default(),
                inputs: inputs.to_vec(),
                outputs: outputs.to_vec(),
            }
        };
        let operators = graph
            .operators
            .iter()
            .map(|operator| step(Some(operator.kind()), &operator.inputs, &operator.outputs));
        outline.graphs.push((
            graph.name.clone(),
            graph.inputs.iter().map(|&input| step(None, &[], &[input])).chain(operators).collect(),
        ));
        outline.constants.extend(graph.tensors.iter().filter_map(|tensor| tensor.data.clone()));
    }
    outline
}

fn outline_model(model: &Model) -> Outline {
    let mut outline =
        Outline { constants: model.variables.values().cloned().collect(), ..Outline::default() };
    for function in &model.functions {
        let inputs =
            function.inputs.iter().map(|(name, value)| format!("input  {name}: {:?}", function[*value].ty));
        let outputs = function
            .output_names
            .iter()
            .zip(&function.body.results)
            .map(|(name, value)| format!("output {name}: {:?}", function[*value].ty));
        outline.signatures.push((function.name.clone(), inputs.chain(outputs).collect()));
        let (liveness, mut steps) = (Liveness::of(function), Vec::new());
        for value in function.values().filter(|&value| liveness.is_live(value)) {
            let node = &function[value];
            if let Op::Const(data) = &node.op {
                outline.constants.insert(data.clone());
                continue;
            }
            let inner = node.op.regions().into_iter().flat_map(|region| &region.results);
            steps.push(Step {
                kind: (!matches!(node.op, Op::Param(_) | Op::Result(..))).then(|| node.op.name()),
                label: format!("{}\n{:?}", node.name.get().map_or("", |name| name), node.ty),
                inputs: node.inputs.iter().chain(inner).map(|input| input.index()).collect(),
                outputs: vec![value.index()],
            });
        }
        outline.graphs.push((function.name.clone(), steps));
    }
    for (name, index) in &model.aliases {
        outline.signatures.push((name.clone(), outline.signatures[*index].1.clone()));
    }
    outline
}

impl Outline {
    fn summarize(&self, out: &mut dyn Write) -> Result<()> {
        for (name, lines) in &self.signatures {
            writeln!(out, "signature {name}")?;
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
        self.graphs
            .iter()
            .flat_map(|graph| &graph.1)
            .filter_map(|step| step.kind.as_deref())
            .for_each(|kind| *counts.entry(kind).or_default() += 1);
        writeln!(out, "{} ops", counts.values().sum::<usize>())?;
        counts.iter().try_for_each(|(kind, count)| writeln!(out, "  {count:5} {kind}"))?;
        let mut sizes: BTreeMap<String, u64> = BTreeMap::new();
        self.constants
            .iter()
            .for_each(|data| *sizes.entry(data.dtype.to_string()).or_default() += data.byte_size() as u64);
        writeln!(out, "{} of constants", HumanBytes(sizes.values().sum()))?;
        Ok(sizes
            .iter()
            .try_for_each(|(dtype, &size)| writeln!(out, "  {:>11} {dtype}", HumanBytes(size).to_string()))?)
    }

    fn draw(&self, out: &mut dyn Write) -> Result<()> {
        let quoted = |text: &str| {
            format!("\"{}\"", text.trim().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        writeln!(out, "digraph model {{")?;
        for (graph, (name, steps)) in self.graphs.iter().enumerate() {
            writeln!(out, "  subgraph cluster_{graph} {{\n    label={};", quoted(name))?;
            let producers: BTreeMap<_, _> = steps
                .iter()
                .enumerate()
                .flat_map(|(index, step)| step.outputs.iter().map(move |tensor| (tensor, index)))
                .collect();
            for (index, step) in steps.iter().enumerate() {
                let label = quoted(&format!("{}\n{}", step.kind.as_deref().unwrap_or(""), step.label.trim()));
                writeln!(
                    out,
                    "    n{graph}_{index} [shape={}, label={label}];",
                    if step.kind.is_some() { "box" } else { "ellipse" }
                )?;
                for source in step.inputs.iter().filter_map(|tensor| producers.get(tensor)) {
                    writeln!(out, "    n{graph}_{source} -> n{graph}_{index};")?;
                }
            }
            writeln!(out, "  }}")?;
        }
        Ok(writeln!(out, "}}")?)
    }
}
