//! Chooses the operator for each op, and absorbs activations, squeezes and casts into their producers.

use super::sizes::vector_type;
use super::{Emitter, Options, declare, variable_handle};
use crate::builtin::{ACTIVATIONS, forward, type_code};
use crate::{Builtin, Operator, Quantization, TensorInfo};
use anyhow::{Context, Result, ensure};
use gust_ml_graph::{
    Binary, DType, Dim, Distribution, Float, Grid, Op, PadMode, Padding, Reduction, Type, Unary, Value,
    Window, permute,
};

fn bits(value: impl Into<Float>) -> i64 {
    value.into().get().to_bits().into()
}

fn window_options(window: &Window) -> Options {
    let strides = ["stride_w", "stride_h", "stride_d"].into_iter().zip(window.strides.iter().rev().copied());
    let dilations =
        ["dilation_w", "dilation_h", "dilation_d"].into_iter().zip(window.dilations.iter().rev().copied());
    strides.chain(dilations).chain([("padding", (window.padding != Padding::Same).into())]).collect()
}

/// The most axes that LiteRT's kernels handle.
const MAX_RANK: usize = 8;

impl Emitter<'_> {
    /// Adds the operator that computes a value, with the activation that follows it.
    pub(super) fn emit(
        &mut self,
        mut value: Value,
        builtin: Builtin,
        inputs: &[usize],
        mut options: Options,
    ) -> Result<()> {
        let rank = self.function[value].ty.shape.len();
        ensure!(rank <= MAX_RANK, "LiteRT has no {builtin} for tensors of {rank} axes");
        if !matches!(builtin, Builtin::Concatenation | Builtin::Conv3dTranspose)
            && builtin.options().1.iter().any(|field| field.0 == "activation")
            && let Some(user) = self.sole_user(value)
            && let Op::Unary(function) = self.function[user].op
            && let Some(code) = forward(&ACTIVATIONS, function)
        {
            options.push(("activation", code));
            value = user;
        }
        let output = self.define(value);
        self.push(builtin, inputs, &[output], options);
        Ok(())
    }

    pub(super) fn node(&mut self, value: Value) -> Result<()> {
        let node = &self.function[value];
        match &node.op {
            Op::If(branches) => return self.conditional(value, branches),
            Op::While(parts) => return self.while_loop(value, parts),
            Op::Slice(spans) => return self.slice(value, spans),
            Op::Concat(axis) => return self.concat(value, *axis),
            _ => {}
        }
        let mut inputs = self.operands(&node.inputs)?;
        let mut builtin = Builtin::for_op(&node.op);
        let mut options = Options::new();
        match &node.op {
            Op::Unary(function) => {
                options.extend((*function == Unary::GeluTanh).then_some(("approximate", 1)))
            }
            Op::Binary(Binary::PRelu) => {
                if let Some(slope) = self.splat(node.inputs[1]) {
                    return self.emit(
                        value,
                        Builtin::LeakyRelu,
                        &inputs[..1],
                        vec![("alpha", bits(slope as f32))],
                    );
                }
            }
            Op::Reshape(shape) => return self.reshape(value, inputs[0], shape),
            Op::Transpose(order) => inputs.push(self.ints(order.iter().map(|&axis| axis as i64))),
            Op::Broadcast(shape)
                if self.function[node.inputs[0]].ty.shape.is_empty()
                    && Builtin::Fill.accepts(node.ty.dtype) =>
            {
                builtin = Some(Builtin::Fill);
                inputs.insert(0, self.vector(shape)?);
            }
            Op::Broadcast(dims) | Op::Tile(dims) | Op::ScatterNd(dims) => inputs.push(self.vector(dims)?),
            Op::Pad(mode, pads) => {
                let amounts: Vec<_> = pads.iter().flat_map(|&pad| <[Dim; 2]>::from(pad)).collect();
                inputs.insert(
                    1,
                    self.symbolic_tensor(
                        &Type::new(DType::I32, [(pads.len() as i64).into(), 2.into()]),
                        &amounts,
                    )?,
                );
                if *mode != PadMode::Constant {
                    options.push(("symmetric", (*mode == PadMode::Symmetric).into()));
                    inputs.pop();
                } else if self.splat(node.inputs[1]) == Some(0.0) {
                    builtin = Some(Builtin::Pad);
                    inputs.pop();
                }
            }
            &Op::Gather { axis, batch } => options = vec![("axis", axis as i64), ("batch", batch as i64)],
            Op::Iota(count) => {
                (builtin, inputs) =
                    (Some(Builtin::Range), vec![self.int(0), self.scalar(*count)?, self.int(1)])
            }
            Op::Reduce(reduction, axes) => return self.reduce(value, *reduction, axes, inputs[0]),
            &Op::CumSum { axis, exclusive, reverse } => {
                inputs.push(self.int(axis as i64));
                options = vec![("exclusive", exclusive.into()), ("reverse", reverse.into())];
            }
            Op::Segments(_, count) => inputs.push(self.scalar(*count)?),
            Op::Softmax => options.push(("beta", bits(1.0))),
            &Op::MatMul([a, b]) => options = vec![("transpose_a", a.into()), ("transpose_b", b.into())],
            Op::Dense => options.push(("keep_dims", (node.ty.shape.len() != 2).into())),
            Op::Conv(window) => return self.convolution(value, window, inputs),
            Op::ConvTranspose(window, _) => {
                if window.strides.len() == 3 {
                    builtin = Some(Builtin::Conv3dTranspose);
                    inputs[1] = self.filter(value, vec![1, 2, 3, 0, 4])?;
                }
                inputs = vec![self.vector(&node.ty.shape)?, inputs[1], inputs[0], inputs[2]];
                options = window_options(window);
            }
            Op::Pool(_, kernel, window) => {
                options =
                    [window_options(window), vec![("kernel_h", kernel[0]), ("kernel_w", kernel[1])]].concat()
            }
            Op::Resize(sampling, size) => {
                inputs.push(self.vector(size)?);
                options = vec![
                    ("align_corners", sampling.align_corners.into()),
                    ("half_pixel", sampling.half_pixel.into()),
                ];
            }
            Op::DepthToSpace(block) | Op::SpaceToDepth(block) => options.push(("block", *block)),
            &Op::LocalResponseNorm { radius, bias, alpha, beta } => {
                options = vec![
                    ("radius", radius),
                    ("bias", bits(bias)),
                    ("alpha", bits(alpha)),
                    ("beta", bits(beta)),
                ];
            }
            Op::Rfft => {
                let shape = &self.function[node.inputs[0]].ty.shape;
                inputs.push(self.vector(&shape[shape.len() - 2..])?);
            }
            Op::Random(distribution, shape) => {
                let uniform = *distribution == Distribution::Uniform;
                builtin = Some(if uniform { Builtin::RandomUniform } else { Builtin::RandomStandardNormal });
                inputs.push(self.vector(shape)?);
            }
            Op::ReadVariable(name, _) => {
                (builtin, inputs) =
                    (Some(Builtin::ReadVariable), vec![variable_handle(&mut self.graph, name)])
            }
            Op::FakeQuant(grid) => return self.fake_quant(value, *grid, inputs[0]),
            Op::NonMaxSuppression(count) => return self.non_max_suppression(value, *count, &inputs),
            Op::Bind(_) | Op::TopK(_) | Op::AssignVariable(_) | Op::Custom(..) => {
                return self.without_one_result(value, inputs);
            }
            _ => {}
        }
        self.emit(
            value,
            builtin.with_context(|| format!("LiteRT has no operator for {}", node.op.name()))?,
            &inputs,
            options,
        )
    }

    fn without_one_result(&mut self, value: Value, mut inputs: Vec<usize>) -> Result<()> {
        let node = &self.function[value];
        match &node.op {
            Op::Bind(symbol) => self.bind(*symbol, inputs[0]),
            Op::TopK(k) => {
                inputs.push(self.scalar(*k)?);
                let outputs = self.results(
                    value,
                    &[(0, node.ty.clone()), (1, Type::new(DType::I32, node.ty.shape.clone()))],
                );
                self.push(Builtin::TopkV2, &inputs, &outputs, Vec::new());
            }
            Op::AssignVariable(name) => {
                inputs.insert(0, variable_handle(&mut self.graph, name));
                self.push(Builtin::AssignVariable, &inputs, &[], Vec::new());
            }
            Op::Custom(name, attributes, types) => {
                let outputs = self.results(value, &types.iter().cloned().enumerate().collect::<Vec<_>>());
                let (name, custom_options) = (name.to_string(), crate::flexbuffer::encode(attributes));
                self.graph.operators.push(Operator {
                    name,
                    custom_options,
                    ..Operator::new(Builtin::Custom, &inputs, &outputs)
                });
            }
            _ => unreachable!("the other ops have one result"),
        }
        Ok(())
    }

    fn splat(&self, value: Value) -> Option<f64> {
        if let Op::Const(tensor) = &self.function[value].op { tensor.splat() } else { None }
    }

    fn bind(&mut self, symbol: Dim, scalar: usize) {
        let shape = self.ints([1]);
        let vector =
            self.temporary(Builtin::Reshape, &[scalar, shape], &vector_type(DType::I32, 1), Vec::new());
        self.sizes.bind(symbol, vector);
    }

    fn reshape(&mut self, value: Value, x: usize, shape: &[Dim]) -> Result<()> {
        let source = &self.function[self.function[value].inputs[0]].ty.shape;
        let inserts = |&axis: &usize| {
            shape[axis] == Dim::ONE && [&shape[..axis], &shape[axis + 1..]].concat() == *source
        };
        // With several dynamic axes, `RESHAPE` would need its shape computed.
        let is_dynamic = shape.iter().filter(|dim| dim.known().is_none()).count() > 1;
        let (builtin, operand) = match (0..shape.len()).find(inserts).filter(|_| is_dynamic) {
            Some(axis) => (Builtin::ExpandDims, self.int(axis as i64)),
            None => (Builtin::Reshape, self.reshape_operand(shape)?),
        };
        self.emit(value, builtin, &[x, operand], Vec::new())
    }

    fn reduce(&mut self, value: Value, reduction: Reduction, axes: &[usize], x: usize) -> Result<()> {
        let node = &self.function[value];
        let builtin = Builtin::for_op(&node.op).expect("every reduction has an operator");
        let inputs = [x, self.ints(axes.iter().map(|&axis| axis as i64))];
        let squeezer = self.squeezer(value, axes);
        if !matches!(reduction, Reduction::ArgMax | Reduction::ArgMin) {
            return self.emit(
                squeezer.unwrap_or(value),
                builtin,
                &inputs,
                vec![("keep_dims", squeezer.is_none().into())],
            );
        }
        let output_type = |dtype| vec![("output_type", type_code(dtype).into())];
        if let Some(squeezed) = squeezer {
            let last = self
                .sole_user(squeezed)
                .filter(|&user| self.function[user].op == Op::Cast(DType::I64))
                .unwrap_or(squeezed);
            self.emit(last, builtin, &inputs, output_type(self.function[last].ty.dtype))?;
            self.tensors.insert(squeezed, self.tensors[&last]);
            return Ok(());
        }
        let mut squeezed = node.ty.clone();
        squeezed.shape.remove(axes[0]);
        let inputs =
            [self.temporary(builtin, &inputs, &squeezed, output_type(DType::I32)), self.int(axes[0] as i64)];
        self.emit(value, Builtin::ExpandDims, &inputs, Vec::new())
    }

    fn convolution(&mut self, value: Value, window: &Window, mut inputs: Vec<usize>) -> Result<()> {
        let [x, filter] = [0, 1].map(|index| &self.function[self.function[value].inputs[index]]);
        let mut options = window_options(window);
        let (builtin, order) = match (&x.ty.shape[..], &filter.ty.shape[..]) {
            (&[_, _, _, Dim::Known(channels)], &[Dim::Known(outputs), _, _, Dim::ONE]) if channels > 1 => {
                options.push(("multiplier", outputs / channels));
                (Builtin::DepthwiseConv2d, vec![3, 1, 2, 0])
            }
            ([_, _, _, _], _) => return self.emit(value, Builtin::Conv2d, &inputs, options),
            _ => (Builtin::Conv3d, vec![1, 2, 3, 4, 0]),
        };
        inputs[1] = self.filter(value, order)?;
        self.emit(value, builtin, &inputs, options)
    }

    /// The filter of a convolution, with its axes in the order that the operator wants.
    fn filter(&mut self, convolution: Value, order: Vec<usize>) -> Result<usize> {
        let filter = self.function[convolution].inputs[1];
        let node = &self.function[filter];
        if let Op::Const(data) = &node.op {
            return Ok(self.constant(data.transposed(&order)));
        }
        let operands = [self.tensor(filter)?, self.ints(order.iter().map(|&axis| axis as i64))];
        let ty = Type::new(node.ty.dtype, permute(&node.ty.shape, &order));
        Ok(self.temporary(Builtin::Transpose, &operands, &ty, Vec::new()))
    }

    fn fake_quant(&mut self, value: Value, grid: Grid, x: usize) -> Result<()> {
        let quantization = Some(Quantization {
            scales: vec![grid.scale.get()],
            zero_points: vec![-128 - grid.low],
            axis: 0,
        });
        let narrow = self.graph.add_tensor(TensorInfo {
            dtype: DType::I8,
            quantization,
            ..declare("", &self.function[value].ty)
        });
        self.push(Builtin::Quantize, &[x], &[narrow], Vec::new());
        self.emit(value, Builtin::Dequantize, &[narrow], Vec::new())
    }

    /// LiteRT pads the indices to the limit, and gives their count beside them.
    fn non_max_suppression(&mut self, value: Value, count: Dim, inputs: &[usize]) -> Result<()> {
        let outputs = [vec![Dim::fresh()], Vec::new()]
            .map(|shape| self.graph.add_tensor(declare("", &Type::new(DType::I32, shape))));
        self.push(Builtin::NonMaxSuppressionV4, inputs, &outputs, Vec::new());
        self.bind(count, outputs[1]);
        let inputs = [outputs[0], self.ints([0]), self.vector(&[count])?, self.ints([1])];
        self.emit(value, Builtin::StridedSlice, &inputs, Vec::new())
    }
}
