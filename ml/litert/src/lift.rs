//! Makes a graph of a LiteRT subgraph. Quantised tensors become floats that lie on their grid.

use crate::builtin::{ACTIVATIONS, BINARY, REDUCTIONS, SEGMENTS, UNARY, backward};
use crate::{Builtin, Operator, Program, Quantization, Signature, Subgraph, TensorInfo};
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::compose::SliceMasks;
use gust_ml_graph::eval::Variables;
use gust_ml_graph::{
    Binary, Builder, DType, Dim, Function, Grid, LoopPart, Op, PadMode, Padding, Reduction, Sampling, Tensor,
    Type, Unary, Value, Window,
};

/// A signature as a function.
pub struct Lifted {
    pub function: Function,
    /// The value of each tensor of the signature's subgraph.
    pub values: Vec<Option<Value>>,
}

/// Lifts a signature, for inputs of the given types.
pub fn lift(program: &Program, signature: &Signature, inputs: &[Type]) -> Result<Lifted> {
    let b = Builder::default();
    let lifter = Lifter { b: &b, program, variables: initial_variables(program), depth: 0.into() };
    let subgraph = &program.subgraphs[signature.subgraph];
    let mut values = vec![None; subgraph.tensors.len()];
    let mut params = Vec::new();
    for ((name, tensor), ty) in signature.inputs.iter().zip(inputs) {
        let param = b.op(Op::Param(ty.clone()), &[])?;
        values[*tensor] = Some(lifter.on_grid(param, &subgraph.tensors[*tensor])?);
        params.push((name.clone(), param));
    }
    lifter.operators(subgraph, &mut values)?;
    let outputs = signature
        .outputs
        .iter()
        .map(|(name, tensor)| Ok((name.clone(), lifter.operand(subgraph, &mut values, *tensor)?)));
    let outputs = outputs.collect::<Result<_>>()?;
    Ok(Lifted { function: b.finish(&signature.name, params, outputs), values })
}

/// The constants that the model's initialising subgraph assigns to its variables.
pub fn initial_variables(program: &Program) -> Variables {
    let calls = program
        .subgraphs
        .iter()
        .flat_map(|graph| &graph.operators)
        .filter(|operator| operator.builtin == Builtin::CallOnce);
    let mut variables = Variables::new();
    for graph in calls.filter_map(|call| program.subgraphs.get(call.option("subgraph") as usize)) {
        for operator in graph.operators.iter().filter(|operator| operator.builtin == Builtin::AssignVariable)
        {
            if let (Ok(name), Some(data)) = (
                variable(graph, operator),
                operator.inputs.get(1).and_then(|&at| graph.tensors[at].data.clone()),
            ) {
                variables.insert(name.into(), data);
            }
        }
    }
    variables
}

/// The name of the variable that an operator reads or assigns.
fn variable<'a>(graph: &'a Subgraph, operator: &Operator) -> Result<&'a str> {
    let is_handle = |other: &&Operator| {
        other.builtin == Builtin::VarHandle && other.outputs.first() == operator.inputs.first()
    };
    Ok(&graph.operators.iter().find(is_handle).context("the variable's handle is not in this subgraph")?.name)
}

/// The real numbers that a quantised constant stands for.
pub(crate) fn dequantized(data: &Tensor, q: &Quantization) -> Tensor {
    let block = data.shape.iter().skip(q.axis + 1).product::<usize>().max(1);
    let real = |(at, stored): (usize, f64)| {
        let channel = at / block % q.scales.len();
        (stored - q.zero_points[channel % q.zero_points.len()] as f64) * f64::from(q.scales[channel])
    };
    Tensor::from_floats(DType::F32, data.shape.clone(), data.floats().into_iter().enumerate().map(real))
}

struct Lifter<'a> {
    b: &'a Builder,
    program: &'a Program,
    variables: Variables,
    depth: std::cell::Cell<usize>,
}

impl Lifter<'_> {
    fn operand(&self, graph: &Subgraph, values: &mut [Option<Value>], tensor: usize) -> Result<Value> {
        let info = &graph.tensors[tensor];
        let data = match (values[tensor], &info.data, &info.quantization) {
            (Some(value), ..) => return Ok(value),
            (_, Some(data), Some(q)) => dequantized(data, q),
            (_, Some(data), None) => data.clone(),
            _ if info.shape.contains(&0) => Tensor::from_vec(
                info.dtype,
                info.shape.iter().map(|size| size.unsigned_abs() as usize).collect(),
                vec![0u8; 0],
            ),
            _ => bail!("tensor {tensor} is used before it is computed"),
        };
        Ok(*values[tensor].insert(self.b.constant(data)))
    }

    fn on_grid(&self, value: Value, info: &TensorInfo) -> Result<Value> {
        let (Some(q), Some((low, high))) = (&info.quantization, info.dtype.range()) else { return Ok(value) };
        let [low, high] = [low, high].map(|bound| (bound as i64).saturating_sub(q.zero_points[0]));
        self.b.op(Op::FakeQuant(Grid { scale: q.scales[0].into(), low, high }), &[value])
    }

    fn operators(&self, graph: &Subgraph, values: &mut [Option<Value>]) -> Result<()> {
        for (index, operator) in graph.operators.iter().enumerate() {
            self.operator(graph, operator, values)
                .with_context(|| format!("at operator {index}, {}", operator.kind()))?;
        }
        Ok(())
    }

    fn operator(&self, graph: &Subgraph, operator: &Operator, values: &mut [Option<Value>]) -> Result<()> {
        let b = self.b;
        let tensors =
            operator.inputs.iter().filter(|&&tensor| graph.tensors[tensor].dtype != DType::Resource);
        let inputs =
            tensors.map(|&tensor| self.operand(graph, values, tensor)).collect::<Result<Vec<_>>>()?;
        let results = match operator.builtin {
            Builtin::CallOnce | Builtin::VarHandle => return Ok(()),
            Builtin::AssignVariable => {
                return b
                    .op(
                        Op::AssignVariable(variable(graph, operator)?.into()),
                        inputs.get(..1).context("no value")?,
                    )
                    .map(drop);
            }
            Builtin::ReadVariable => {
                let name = variable(graph, operator)?;
                let ty = self
                    .variables
                    .get(name)
                    .with_context(|| format!("variable `{name}` has no initial value"))?
                    .ty();
                vec![b.op(Op::ReadVariable(name.into(), ty), &[])?]
            }
            _ => self.several(
                operator,
                &inputs,
                &graph.tensors[*operator.outputs.first().context("it has no result")?],
            )?,
        };
        for (&tensor, mut value) in operator.outputs.iter().zip(results) {
            if operator.option("activation") != 0 {
                value = b.unary(
                    backward(&ACTIVATIONS, operator.option("activation"))
                        .context("its activation is not supported")?,
                    value,
                )?;
            }
            let value = self.on_grid(value, &graph.tensors[tensor])?;
            b.name(value, &graph.tensors[tensor].name);
            values[tensor] = Some(value);
        }
        Ok(())
    }

    fn call(&self, index: i64, arguments: &[Value]) -> Result<Vec<Value>> {
        let graph =
            self.program.subgraphs.get(index as usize).context("it names a subgraph that does not exist")?;
        ensure!(
            self.depth.replace(self.depth.get() + 1) < self.program.subgraphs.len(),
            "subgraphs call each other in a cycle"
        );
        let mut values = vec![None; graph.tensors.len()];
        graph.inputs.iter().zip(arguments).for_each(|(&tensor, &argument)| values[tensor] = Some(argument));
        self.operators(graph, &mut values)?;
        self.depth.set(self.depth.get() - 1);
        graph.outputs.iter().map(|&tensor| self.operand(graph, &mut values, tensor)).collect()
    }

    /// A branch that does not suit the sizes of these inputs is an error only if it is taken.
    fn branch(&self, operator: &Operator, taken: bool, arguments: &[Value]) -> Result<Vec<Value>> {
        let call = |taken| self.call(operator.option(if taken { "then" } else { "else" }), arguments);
        let depth = self.depth.get();
        call(taken).or_else(|error| {
            self.depth.set(depth);
            self.b.op(Op::Custom(format!("the branch ({error:#})").into(), Vec::new(), Vec::new()), &[])?;
            call(!taken)
        })
    }

    fn several(&self, operator: &Operator, inputs: &[Value], output: &TensorInfo) -> Result<Vec<Value>> {
        let b = self.b;
        let option = |name| operator.option(name);
        let axis = |value| b.number(value, "axis").map(|axis| axis as i64);
        match (operator.builtin, inputs) {
            (Builtin::If, [condition, rest @ ..]) => {
                b.conditional(*condition, &mut |taken| self.branch(operator, taken, rest))
            }
            (Builtin::While, _) => b.while_loop(inputs, &mut |part, state| {
                self.call(option(if part == LoopPart::Body { "body" } else { "condition" }), state)
            }),
            (Builtin::Split, &[along, x]) => b.split_evenly(x, axis(along)?, option("count")),
            (Builtin::SplitV, &[x, sizes, along]) => b.split(
                x,
                axis(along)?,
                &b.ints(sizes, "sizes")?.into_iter().map(Dim::Known).collect::<Vec<_>>(),
            ),
            (Builtin::Unpack, &[x]) => b.unstack(x, option("axis"), option("count")),
            (Builtin::TopkV2, &[x, k]) => b.top_k(x, b.to_dim(k)?),
            (Builtin::NonMaxSuppressionV4, &[_, _, limit, _, _]) => {
                let count = Dim::fresh();
                Ok(vec![
                    b.fit(b.op(Op::NonMaxSuppression(count), inputs)?, 0, b.to_dim(limit)?)?,
                    b.dim_scalar(DType::I32, count)?,
                ])
            }
            _ => Ok(vec![self.single(operator, inputs, output.dtype)?]),
        }
    }

    fn single(&self, operator: &Operator, inputs: &[Value], dtype: DType) -> Result<Value> {
        use Builtin::*;
        let (b, builtin) = (self.b, operator.builtin);
        let (option, flag) = (|name| operator.option(name), |name| operator.option(name) != 0);
        let float = |name| operator.float_option(name);
        let axis = |value| b.number(value, "axis").map(|axis| axis as i64);
        let zero = |x| b.scalar(b.dtype(x), 0.0);
        match (builtin, inputs) {
            (Gelu, &[x]) if flag("approximate") => b.unary(Unary::GeluTanh, x),
            (_, &[x]) if let Some(function) = backward(&UNARY, builtin) => b.unary(function, x),
            (_, &[x, y]) if let Some(function) = backward(&BINARY, builtin) => b.binary(function, x, y),
            (ArgMax | ArgMin, &[x, along]) => b.arg_extreme(
                if builtin == ArgMax { Reduction::ArgMax } else { Reduction::ArgMin },
                x,
                axis(along)?,
                dtype,
            ),
            (_, &[x, axes]) if let Some(reduction) = backward(&REDUCTIONS, builtin) => {
                b.reduce_keeping(reduction, x, &b.ints(axes, "axes")?, flag("keep_dims"))
            }
            (_, &[x, ids, count]) if let Some(reduction) = backward(&SEGMENTS, builtin) => {
                b.segments(reduction, x, ids, b.to_dim(count)?)
            }
            (Greater, &[x, y]) => b.less(y, x),
            (GreaterEqual, &[x, y]) => b.binary(Binary::LessEqual, y, x),
            (LeakyRelu, &[x]) => b.binary(Binary::PRelu, x, f64::from(float("alpha"))),
            (Quantize | Dequantize, &[x]) => b.cast(x, DType::F32),
            (Cast, &[x]) => b.cast(x, dtype),
            (Bitcast, _) => b.op(Op::Bitcast(dtype), inputs),
            (SelectV2, _) => b.op(Op::Select, inputs),
            (Shape, &[x]) => b.cast(b.dim_vector(DType::I32, b.shape(x)), dtype),
            (Reshape, &[x, shape]) => b.reshape_inferring(x, &b.to_dims(shape)?),
            (ExpandDims, &[x, along]) => b.unsqueeze(x, &[axis(along)?]),
            (Transpose, &[x, order]) => b.transpose_by(x, &b.ints(order, "permutation")?),
            (BroadcastTo, &[x, shape]) | (Fill, &[shape, x]) => b.broadcast(x, b.to_dims(shape)?),
            (Tile, &[x, repeats]) => b.op(Op::Tile(b.to_dims(repeats)?), &[x]),
            (Concatenation, _) => b.concat(inputs, option("axis")),
            (Pack, _) => b.stack(inputs, option("axis")),
            (Slice, &[x, begin, sizes]) => b.sized_slice(x, begin, sizes),
            (StridedSlice, &[x, begin, end, steps]) => {
                let [begin_mask, end_mask, ellipsis, new_axis, shrink] =
                    ["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_mask"].map(option);
                b.strided_slice(
                    x,
                    [begin, end, steps],
                    SliceMasks { begin: begin_mask, end: end_mask, ellipsis, new_axis, shrink },
                )
            }
            (ReverseV2, &[x, axes]) => {
                b.ints(axes, "axes")?.into_iter().try_fold(x, |x, axis| b.reverse(x, axis))
            }
            (Pad | Padv2 | MirrorPad, &[x, pads, ref fill @ ..]) => {
                let mirror = if flag("symmetric") { PadMode::Symmetric } else { PadMode::Reflect };
                let op = Op::Pad(
                    if builtin == MirrorPad { mirror } else { PadMode::Constant },
                    b.to_dim_pairs(pads)?,
                );
                b.op(op, &[x, fill.first().copied().unwrap_or_else(|| zero(x))])
            }
            (Gather, &[x, _]) => {
                b.op(Op::Gather { axis: b.axis(x, option("axis"))?, batch: option("batch") as usize }, inputs)
            }
            (GatherNd, _) => b.op(Op::GatherNd, inputs),
            (ScatterNd, &[indices, updates, shape]) => {
                b.op(Op::ScatterNd(b.to_dims(shape)?), &[indices, updates])
            }
            (DynamicUpdateSlice, _) => b.op(Op::UpdateSlice, inputs),
            (Range, &[start, limit, step]) => b.range(start, limit, step),
            (Where, _) => b.op(Op::NonZero(Dim::fresh()), inputs),
            (Cumsum, &[x, along]) => b.op(
                Op::CumSum {
                    axis: b.axis(x, axis(along)?)?,
                    exclusive: flag("exclusive"),
                    reverse: flag("reverse"),
                },
                &[x],
            ),
            (Softmax, &[x]) => b.op(Op::Softmax, &[b.mul(x, f64::from(float("beta")))?]),
            (LogSoftmax, _) => b.op(Op::LogSoftmax, inputs),
            (BatchMatmul, _) => b.op(Op::MatMul([flag("transpose_a"), flag("transpose_b")]), inputs),
            (Rfft2d, &[x, _]) if b.size(x, -2)? == Dim::ONE => b.op(Op::Rfft, &[x]),
            (DepthToSpace, _) => b.op(Op::DepthToSpace(option("block")), inputs),
            (SpaceToDepth, _) => b.op(Op::SpaceToDepth(option("block")), inputs),
            (LocalResponseNormalization, _) => {
                let [bias, alpha, beta] = ["bias", "alpha", "beta"].map(|name| float(name).into());
                b.op(Op::LocalResponseNorm { radius: option("radius"), bias, alpha, beta }, inputs)
            }
            _ => self.layer(operator, inputs),
        }
    }

    fn layer(&self, operator: &Operator, inputs: &[Value]) -> Result<Value> {
        use Builtin::*;
        let (b, builtin) = (self.b, operator.builtin);
        let axes =
            if matches!(builtin, Conv3d | Conv3dTranspose) { &["d", "h", "w"][..] } else { &["h", "w"] };
        let each = |name: &str| {
            axes.iter().map(|axis| operator.option(&format!("{name}_{axis}")).max(1)).collect::<Vec<_>>()
        };
        let padding =
            if operator.option("padding") == 0 { Padding::Same } else { Padding::valid(axes.len()) };
        let window = Window { strides: each("stride"), dilations: each("dilation"), padding };
        let flag = |name| operator.option(name) != 0;
        match (builtin, inputs) {
            (FullyConnected, &[x, weights, ..]) => {
                let rows = if flag("keep_dims") {
                    x
                } else {
                    b.reshape_inferring(x, &[Dim::Known(-1), b.size(weights, 1)?])?
                };
                b.layer(Op::Dense, rows, weights, inputs.get(2).copied())
            }
            (Conv2d, &[x, filter, ..]) => b.layer(Op::Conv(window), x, filter, inputs.get(2).copied()),
            (DepthwiseConv2d, &[x, filter, ..]) => {
                b.layer(Op::Conv(window), x, b.transpose(filter, [3, 1, 2, 0])?, inputs.get(2).copied())
            }
            (Conv3d, &[x, filter, ..]) => {
                b.layer(Op::Conv(window), x, b.move_axis(filter, -1, 0)?, inputs.get(2).copied())
            }
            (TransposeConv | Conv3dTranspose, &[shape, filter, x, ..])
                if let [_, sizes @ .., _] = &b.to_dims(shape)?[..] =>
            {
                let filter = if builtin == TransposeConv { filter } else { b.move_axis(filter, 3, 0)? };
                b.layer(Op::ConvTranspose(window, sizes.to_vec()), x, filter, inputs.get(3).copied())
            }
            (MaxPool2d, _) => b.op(Op::Pool(Reduction::Max, each("kernel"), window), inputs),
            (AveragePool2d, _) => b.op(Op::Pool(Reduction::Mean, each("kernel"), window), inputs),
            (ResizeBilinear | ResizeNearestNeighbor, &[x, size])
                if let [height, width] = b.to_dims(size)?[..] =>
            {
                let sampling = Sampling {
                    linear: builtin == ResizeBilinear,
                    align_corners: flag("align_corners"),
                    half_pixel: flag("half_pixel"),
                };
                b.op(Op::Resize(sampling, [height, width]), &[x])
            }
            _ => bail!("it cannot be evaluated"),
        }
    }
}
