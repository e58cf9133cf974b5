//! Folding at construction: ops that do nothing, constants, and arithmetic on symbolic sizes.

use crate::eval::compute;
use crate::{Binary, Builder, DType, Dim, Op, Reduction, Tensor, Type, Unary, Value};

/// The size guard: a folded result has at most this many elements, or twice those of its operands.
const SMALL: usize = 1 << 14;

/// The most elements that are tracked symbolically.
const MAX_SYMBOLIC: usize = 64;

impl Builder {
    pub(crate) fn fold(&self, op: &Op, inputs: &[Value], ty: &Type) -> Option<Value> {
        if self.is_identity(op, inputs, ty) {
            return Some(inputs[0]);
        }
        let has_own_symbol = matches!(op, Op::Bind(_) | Op::NonZero(_) | Op::NonMaxSuppression(_));
        if !op.is_pure() || op.is_leaf() || has_own_symbol || matches!(op, Op::Result(..) | Op::TopK(_)) {
            return None;
        }
        let shape = ty.static_shape()?;
        if shape.contains(&0) && ty.dtype.size() > 0 && !matches!(op, Op::Reshape(_)) {
            return Some(self.constant(Tensor::from_vec(ty.dtype, shape, Vec::<u8>::new())));
        }
        if matches!(op, Op::MatMul(_)) && self[inputs[0]].ty.elements() == Dim::ZERO {
            return self.fill(ty.dtype, 0.0, ty.shape.clone()).ok();
        }
        if !inputs.iter().all(|&input| self[input].op.is_leaf())
            || op.dims().iter().any(|dim| dim.known().is_none())
        {
            return None;
        }
        match inputs.iter().map(|&input| self.tensor(input).cloned()).collect() {
            Some(operands) => {
                fold_constants(op, operands, ty.dtype, shape).map(|tensor| self.constant(tensor))
            }
            None if shape.iter().product::<usize>() > MAX_SYMBOLIC => None,
            None => Some(self.dims(ty.clone(), self.fold_symbolic(op, inputs, ty)?)),
        }
    }

    fn is_identity(&self, op: &Op, inputs: &[Value], ty: &Type) -> bool {
        inputs.first().is_some_and(|&input| self[input].ty == *ty)
            && match op {
                Op::Cast(_)
                | Op::Bitcast(_)
                | Op::Reshape(_)
                | Op::Broadcast(_)
                | Op::Tile(_)
                | Op::Pad(..) => true,
                Op::Concat(_)
                | Op::Reduce(Reduction::Sum | Reduction::Mean | Reduction::Max | Reduction::Min, _) => true,
                Op::Reduce(Reduction::Product | Reduction::Any | Reduction::All, _) | Op::Resize(..) => true,
                Op::Transpose(order) => order.is_sorted(),
                Op::Slice(spans) => spans.iter().zip(&ty.shape).all(|(span, &size)| span.is_all(size)),
                _ => false,
            }
    }

    /// The elements of a small integer or boolean tensor, if they are known as dims.
    pub fn symbolic(&self, value: Value) -> Option<Vec<Dim>> {
        match &self[value].op {
            Op::Dims(_, values) => Some(values.clone()),
            Op::Const(tensor) if holds_dims(tensor.dtype) && tensor.count() <= MAX_SYMBOLIC => {
                Some(tensor.i64s().into_iter().map(Dim::Known).collect())
            }
            _ => None,
        }
    }

    fn fold_symbolic(&self, op: &Op, inputs: &[Value], ty: &Type) -> Option<Vec<Dim>> {
        // Sizes are computed in 32 bits at run time, so larger numbers may be moved but not combined.
        let operand = |index: usize| {
            let dims = self.rearrange(&Op::Broadcast(ty.shape.clone()), &inputs[index..=index], 1)?;
            dims.iter().all(|dim| dim.known().is_none_or(|n| i32::try_from(n).is_ok())).then_some(dims)
        };
        match op {
            Op::Reshape(_)
            | Op::Transpose(_)
            | Op::Broadcast(_)
            | Op::Tile(_)
            | Op::Slice(_)
            | Op::Gather { .. } => self.rearrange(op, inputs, 1),
            Op::Concat(_) | Op::Pad(..) => self.rearrange(op, inputs, inputs.len()),
            Op::Cast(DType::I32 | DType::I64) => operand(0),
            Op::Cast(DType::Bool) | Op::Unary(Unary::Not) => {
                let is_zero = operand(0)?.into_iter().map(|dim| dim.equals(0));
                Some(
                    is_zero
                        .map(|zero| if *op == Op::Unary(Unary::Not) { zero } else { Dim::ONE - zero })
                        .collect(),
                )
            }
            Op::Unary(Unary::Neg) => Some(operand(0)?.into_iter().map(|dim| -dim).collect()),
            Op::Binary(function) => {
                operand(0)?.into_iter().zip(operand(1)?).map(|(a, b)| combine(*function, a, b)).collect()
            }
            Op::Select => {
                let choices = operand(1)?.into_iter().zip(operand(2)?);
                Some(
                    operand(0)?
                        .into_iter()
                        .zip(choices)
                        .map(|(condition, (a, b))| condition.select(a, b))
                        .collect(),
                )
            }
            Op::Reduce(reduction, _) if ty.elements() == Dim::ONE => {
                let function = match reduction {
                    Reduction::Product | Reduction::All => Binary::Mul,
                    Reduction::Sum => Binary::Add,
                    Reduction::Max | Reduction::Any => Binary::Max,
                    Reduction::Min => Binary::Min,
                    _ => return None,
                };
                let dims = self.symbolic(inputs[0])?;
                Some(vec![dims[1..].iter().try_fold(dims[0], |a, &b| combine(function, a, b))?])
            }
            _ => None,
        }
    }

    /// Runs an op that only moves the elements of its first `moved` operands, on their serial numbers.
    fn rearrange(&self, op: &Op, inputs: &[Value], moved: usize) -> Option<Vec<Dim>> {
        let mut elements = Vec::new();
        let mut operands = Vec::new();
        for &input in &inputs[..moved] {
            let first = elements.len() as i64;
            elements.extend(self.symbolic(input)?);
            operands
                .push(Tensor::i32s(first..elements.len() as i64).reshaped(self[input].ty.static_shape()?));
        }
        for &input in &inputs[moved..] {
            operands.push(self.tensor(input)?.clone());
        }
        Some(
            compute(op, &operands).ok()?.i64s().into_iter().map(|serial| elements[serial as usize]).collect(),
        )
    }
}

fn holds_dims(dtype: DType) -> bool {
    matches!(dtype, DType::Bool | DType::I32 | DType::I64)
}

fn combine(function: Binary, a: Dim, b: Dim) -> Option<Dim> {
    Some(match function {
        Binary::Add => a + b,
        Binary::Sub => a - b,
        Binary::Mul | Binary::And => a * b,
        Binary::Div if a.is_non_negative() && b.is_non_negative() => a.floor_div(b),
        Binary::Div if b.is_non_negative() => a.less_than(0).select(-(-a).floor_div(b), a.floor_div(b)),
        Binary::FloorDiv => a.floor_div(b),
        Binary::FloorMod => a - a.floor_div(b) * b,
        Binary::Max | Binary::Or => a.at_least(b),
        Binary::Min => a.at_most(b),
        Binary::Equal => a.equals(b),
        Binary::NotEqual => Dim::ONE - a.equals(b),
        Binary::Less => a.less_than(b),
        Binary::LessEqual => Dim::ONE - b.less_than(a),
        _ => return None,
    })
}

fn fold_constants(op: &Op, operands: Vec<Tensor>, dtype: DType, shape: Vec<usize>) -> Option<Tensor> {
    let count: usize = shape.iter().product();
    if let Op::Reshape(_) = op {
        return Some(operands[0].reshaped(shape));
    }
    if count > SMALL.max(2 * operands.iter().map(Tensor::count).sum::<usize>()) {
        return None;
    }
    let is_real = |dtype: DType| dtype.is_float() || dtype.is_integer();
    let cannot_fail = match op {
        Op::Transpose(_) | Op::Cast(_) | Op::Slice(_) => is_real(operands[0].dtype) && is_real(dtype),
        Op::Binary(_) => dtype.is_float(),
        _ => false,
    };
    if cannot_fail && count > SMALL {
        if let Op::Transpose(order) = op {
            return Some(operands[0].transposed(order));
        }
        let op = op.clone();
        return Some(Tensor::deferred(dtype, shape, operands, move |operands| {
            compute(&op, operands).expect("the operands were checked, and the op is total on them")
        }));
    }
    // An op that fails, such as a division by zero, may be on a path that never runs.
    compute(op, &operands).ok()
}
