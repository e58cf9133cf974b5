//! The reference evaluator, which serves constant folding, calibration and `verify`.

mod elementwise;
mod linear;
mod movement;
mod reduce;
mod spatial;
mod strided;
mod strings;

use crate::infer::infer;
use crate::{Atom, DType, Dim, Function, Liveness, Op, Region, Tensor, Value};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// A loop that runs longer than this is taken not to end.
const MAX_ITERATIONS: usize = 1_000_000;

/// The current values of a model's variables.
pub type Variables = BTreeMap<Arc<str>, Tensor>;

/// Computes a pure op of one result, whose sizes are all known.
pub fn compute(op: &Op, inputs: &[Tensor]) -> Result<Tensor> {
    let types: Vec<_> = inputs.iter().map(Tensor::ty).collect();
    let ty = infer(op, &types.iter().collect::<Vec<_>>())?;
    if inputs.iter().any(|input| input.dtype == DType::String) {
        return strings::compute(op, inputs);
    }
    match (op, inputs) {
        (Op::NonZero(_), [x]) => return Ok(movement::non_zero(x)),
        (Op::NonMaxSuppression(_), _) => return Ok(reduce::non_max_suppression(inputs)),
        _ => {}
    }
    let shape = ty.static_shape().context("a size is not known")?;
    if shape.contains(&0) && ty.dtype != DType::String {
        return Ok(Tensor::from_vec(ty.dtype, shape, Vec::<u8>::new()));
    }
    Ok(match (op, inputs) {
        (Op::Const(tensor), []) => tensor.computed(),
        (Op::Dims(_, dims), []) => {
            Tensor::from_ints(ty.dtype, shape, dims.iter().map(|&dim| known(dim).into()))
        }
        (Op::Iota(size), []) => Tensor::i32s(0..known(*size)),
        (Op::Unary(function), [x]) => elementwise::unary(*function, x, ty.dtype),
        (Op::Binary(function), [a, b]) => elementwise::binary(*function, a, b, ty.dtype, shape)?,
        (Op::Cast(dtype), [x]) => elementwise::cast(x, *dtype),
        (Op::Bitcast(dtype), [x]) => Tensor::from_bytes(*dtype, shape, x.bytes())?,
        (Op::FakeQuant(grid), [x]) => elementwise::fake_quant(x, *grid),
        (Op::Reduce(reduction, axes), [x]) => reduce::reduce(*reduction, axes, x, ty.dtype, shape),
        (Op::Segments(reduction, _), [x, ids]) => reduce::segments(*reduction, x, &ids.i64s(), shape)?,
        (&Op::CumSum { axis, exclusive, reverse }, [x]) => {
            reduce::cumulative_sum(x, axis, exclusive, reverse)
        }
        (Op::Softmax | Op::LogSoftmax | Op::LocalResponseNorm { .. }, [x]) => reduce::normalize(op, x),
        (Op::Rfft, [x]) => linear::rfft(x, shape),
        (Op::MatMul(transposed), [a, b]) => linear::matmul(a, b, *transposed, shape),
        (Op::Dense, [x, weights, bias]) => linear::dense(x, weights, bias, shape),
        (Op::Conv(window), [x, filter, bias]) => spatial::conv(window, x, filter, bias, shape),
        (Op::ConvTranspose(window, _), [x, filter, bias]) => {
            spatial::conv_transpose(window, x, filter, bias, shape)
        }
        (Op::Pool(reduction, kernel, window), [x]) => spatial::pool(*reduction, kernel, window, x, shape),
        (Op::Resize(sampling, _), [x]) => spatial::resize(*sampling, x, shape)?,
        _ => movement::rearrange(op, inputs, shape)?,
    })
}

fn known(dim: Dim) -> i64 {
    dim.known().expect("sizes are resolved before an op is computed")
}

/// One run of a function, which keeps every value that it computed.
pub struct Run<'a> {
    function: &'a Function,
    liveness: Liveness,
    values: Vec<Option<Tensor>>,
    /// The results of ops that have several.
    tuples: HashMap<Value, Vec<Tensor>>,
    symbols: HashMap<Atom, i64>,
}

impl<'a> Run<'a> {
    /// Runs a function on inputs in the order of its signature.
    pub fn new(function: &'a Function, inputs: &[Tensor], variables: &mut Variables) -> Result<Self> {
        let values = vec![None; function.nodes.len()];
        let mut run = Self {
            function,
            liveness: Liveness::of(function),
            values,
            tuples: HashMap::new(),
            symbols: HashMap::new(),
        };
        ensure!(
            inputs.len() == function.inputs.len(),
            "`{}` takes {} inputs",
            function.name,
            function.inputs.len()
        );
        function.inputs.iter().zip(inputs).for_each(|((_, param), input)| run.define(*param, input.clone()));
        for ((name, param), input) in function.inputs.iter().zip(inputs) {
            let ty = &function[*param].ty;
            let sizes = ty.shape.iter().map(|dim| dim.evaluate(&mut run.symbols).map(|size| size as usize));
            let fits = ty.dtype == input.dtype && sizes.eq(input.shape.iter().copied().map(Some));
            ensure!(fits, "input `{name}` must be {ty:?}, but is given as {:?}", input.ty());
        }
        run.region(&function.body, variables)?;
        Ok(run)
    }

    /// The function's results.
    pub fn outputs(&mut self) -> Result<Vec<Tensor>> {
        self.operands(&self.function.body.results)
    }

    /// The latest value of a node, if it ran or is constant.
    pub fn value(&mut self, value: Value) -> Option<Tensor> {
        if self.function[value].op.is_leaf() {
            self.operand(value).ok()
        } else {
            self.values[value.index()].clone()
        }
    }

    fn region(&mut self, region: &Region, variables: &mut Variables) -> Result<()> {
        for &value in &region.nodes {
            if self.liveness.is_live(value) {
                self.node(value, variables)
                    .with_context(|| format!("evaluating node `{}`", self.function.origin(value)))?;
            }
        }
        Ok(())
    }

    fn node(&mut self, value: Value, variables: &mut Variables) -> Result<()> {
        let node = &self.function[value];
        let tuple = match &node.op {
            Op::If(branches) => {
                let branch = &branches[usize::from(!self.is_true(node.inputs[0])?)];
                self.region(branch, variables)?;
                self.slots(value, &branch.results)?
            }
            Op::While(parts) => self.run_loop(value, parts, variables)?,
            Op::TopK(k) => reduce::top_k(&self.operand(node.inputs[0])?, self.size(*k)?)?,
            Op::AssignVariable(name) => {
                variables.insert(name.clone(), self.operand(node.inputs[0])?);
                Vec::new()
            }
            _ => {
                let result = self.single(value, variables)?;
                self.define(value, result);
                return Ok(());
            }
        };
        self.tuples.insert(value, tuple);
        Ok(())
    }

    fn single(&mut self, value: Value, variables: &Variables) -> Result<Tensor> {
        let node = &self.function[value];
        match &node.op {
            Op::Result(index, _) => Ok(self.tuples[&node.inputs[0]][*index].clone()),
            Op::Bind(_) => self.operand(node.inputs[0]),
            Op::ReadVariable(name, _) => {
                variables.get(name).cloned().with_context(|| format!("variable `{name}` has no value"))
            }
            Op::Random(..) | Op::Custom(..) => bail!("{} has no reproducible value", node.op.name()),
            op => {
                let mut op = op.clone();
                for dim in op.dims_mut() {
                    *dim = self.size(*dim)?.into();
                }
                compute(&op, &self.operands(&node.inputs)?)
            }
        }
    }

    fn run_loop(
        &mut self,
        value: Value,
        parts: &crate::Loop,
        variables: &mut Variables,
    ) -> Result<Vec<Tensor>> {
        let mut state = self.slots(value, &self.function[value].inputs)?;
        for _ in 0..MAX_ITERATIONS {
            for index in self.liveness.slots(value, state.len()) {
                self.define(parts.params[index], state[index].clone());
            }
            self.region(&parts.condition, variables)?;
            if !self.is_true(parts.condition.results[0])? {
                return Ok(state);
            }
            self.region(&parts.body, variables)?;
            state = self.slots(value, &parts.body.results)?;
        }
        bail!("the loop has not ended after {MAX_ITERATIONS} iterations")
    }

    /// The values that flow through an `If` or `While`, with placeholders for those that nothing needs.
    fn slots(&mut self, op: Value, values: &[Value]) -> Result<Vec<Tensor>> {
        let mut tensors = vec![Tensor::scalar(DType::Bool, 0.0); values.len()];
        for index in self.liveness.slots(op, values.len()) {
            tensors[index] = self.operand(values[index])?;
        }
        Ok(tensors)
    }

    /// Records a value, and the symbols that its node defines.
    fn define(&mut self, value: Value, tensor: Tensor) {
        let node = &self.function[value];
        let mut bindings: Vec<_> =
            node.ty.shape.iter().zip(&tensor.shape).map(|(&dim, &size)| (dim, size as i64)).collect();
        if let Op::Bind(symbol) = node.op {
            bindings.push((symbol, tensor.i64s()[0]));
        }
        for (dim, size) in bindings {
            let own = dim
                .atom()
                .filter(|&atom| atom.application().is_none() && self.liveness.definition(atom) == value);
            if own.and_then(|symbol| self.symbols.insert(symbol, size)).is_some_and(|before| before != size) {
                self.symbols.retain(|atom, _| atom.application().is_none());
            }
        }
        self.values[value.index()] = Some(tensor);
    }

    fn size(&mut self, dim: Dim) -> Result<i64> {
        dim.evaluate(&mut self.symbols).context("the sizes of the inputs do not fit together")
    }

    fn is_true(&mut self, condition: Value) -> Result<bool> {
        Ok(self.operand(condition)?.bytes()[0] != 0)
    }

    fn operands(&mut self, values: &[Value]) -> Result<Vec<Tensor>> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn operand(&mut self, value: Value) -> Result<Tensor> {
        match &self.function[value].op {
            Op::Const(tensor) => {
                Ok(self.values[value.index()].get_or_insert_with(|| tensor.computed()).clone())
            }
            Op::Dims(..) => self.single(value, &Variables::new()),
            _ => Ok(self.value(value).expect("operands run before their users")),
        }
    }
}
