//! `IF` and `WHILE`. Subgraphs see nothing of their surroundings, so the values and sizes that a region
//! takes from outside become extra operands.

use super::sizes::vector_type;
use super::{Emitter, declare};
use crate::{Builtin, Operator, Subgraph, TensorInfo};
use anyhow::Result;
use gust_ml_graph::{Atom, DType, Dim, Loop, Op, Region, Tensor, Type, Value, permute};
use std::collections::BTreeSet;

/// What regions use but do not define.
#[derive(Default)]
struct Captures {
    values: BTreeSet<Value>,
    symbols: BTreeSet<Atom>,
}

/// Makes a branch take one more operand, a boolean vector, and start with a `WHERE` of it.
///
/// LiteRT checks the shapes in both branches, though a branch is often there to avoid a size that does not
/// suit the other. It stops checking at the first result whose shape depends on data, until it runs that far.
/// It then also copies the branch's results. Otherwise it would free the memory of a constant one twice.
fn defer_shape_checks(branch: &mut Subgraph) {
    let [flag, found] = [Type::new(DType::Bool, [Dim::ONE]), Type::new(DType::I64, [Dim::fresh(), Dim::ONE])]
        .map(|ty| branch.add_tensor(declare("", &ty)));
    branch.inputs.push(flag);
    branch.operators.insert(0, Operator::new(Builtin::Where, &[flag], &[found]));
}

impl Emitter<'_> {
    pub(super) fn conditional(&mut self, value: Value, branches: &[Region; 2]) -> Result<()> {
        let kept = self.liveness.slots(value, branches[0].results.len());
        let captures = self.captures(value, &[]);
        let mut inputs = [self.operands(&self.function[value].inputs)?, self.captured(&captures)?].concat();
        let is_constant = |&result: &Value| self.function[result].op.is_leaf();
        let runs_lazily = !captures.symbols.is_empty()
            || captures.values.iter().any(|&value| self.function[value].ty.static_shape().is_none())
            || branches.iter().flat_map(|branch| &branch.results).any(is_constant);
        if runs_lazily {
            inputs.push(self.constant(Tensor::scalar(DType::Bool, 1.0).reshaped(vec![1])));
        }
        let mut options = Vec::new();
        for (name, branch) in ["then", "else"].into_iter().zip(branches) {
            let mut subgraph =
                self.subgraph(name, &[], &captures, branch, &permute(&branch.results, &kept))?;
            if runs_lazily {
                defer_shape_checks(&mut subgraph);
            }
            options.push((name, self.add_subgraph(subgraph)));
        }
        let types: Vec<_> =
            kept.iter().map(|&index| (index, self.function[branches[0].results[index]].ty.clone())).collect();
        let outputs = self.results(value, &types);
        self.push(Builtin::If, &inputs, &outputs, options);
        Ok(())
    }

    pub(super) fn while_loop(&mut self, value: Value, parts: &Loop) -> Result<()> {
        let kept = self.liveness.slots(value, parts.params.len());
        let params = permute(&parts.params, &kept);
        let captures = self.captures(value, &params);
        let next = permute(&parts.body.results, &kept);
        let mut condition =
            self.subgraph("condition", &params, &captures, &parts.condition, &parts.condition.results)?;
        let mut body = self.subgraph("body", &params, &captures, &parts.body, &next)?;
        body.outputs.extend_from_slice(&body.inputs[params.len()..]);
        let mut inputs =
            [self.operands(&permute(&self.function[value].inputs, &kept))?, self.captured(&captures)?]
                .concat();
        let length = |value: &Value| self.function[*value].ty.shape.first();
        if !params.iter().map(length).eq(next.iter().map(length)) {
            inputs.push(self.growing_variable(&mut condition, &mut body));
        }
        let options = vec![("condition", self.add_subgraph(condition)), ("body", self.add_subgraph(body))];
        let types: Vec<_> =
            kept.iter().map(|&index| (index, self.function[parts.params[index]].ty.clone())).collect();
        let mut outputs = self.results(value, &types);
        for &input in &inputs[params.len()..] {
            let unchanged =
                TensorInfo { name: String::new(), data: None, ..self.graph.tensors[input].clone() };
            outputs.push(self.graph.add_tensor(unchanged));
        }
        self.push(Builtin::While, &inputs, &outputs, options);
        Ok(())
    }

    /// Adds a variable that goes from two elements to three, and gives its first value.
    ///
    /// LiteRT resizes a loop's variables only if the first iteration changes a shape, and it overlooks a
    /// change between no rows and one. It does notice this variable.
    fn growing_variable(&mut self, condition: &mut Subgraph, body: &mut Subgraph) -> usize {
        let variable = declare("", &Type::new(DType::I32, [Dim::fresh()]));
        for graph in [condition, &mut *body] {
            let input = graph.add_tensor(variable.clone());
            graph.inputs.push(input);
        }
        let operands = [Tensor::i32s([0; 3]), Tensor::i32s([3])]
            .map(|data| body.add_tensor(TensorInfo::constant("", data)));
        let output = body.add_tensor(variable);
        body.operators.push(Operator::new(Builtin::Reshape, &operands, &[output]));
        body.outputs.push(output);
        self.ints([0; 2])
    }

    /// The output tensors of an op with several results, by index; the types serve for unused ones.
    pub(super) fn results(&mut self, op: Value, slots: &[(usize, Type)]) -> Vec<usize> {
        let users = self.users.get(&op).cloned().unwrap_or_default();
        let output = |(slot, ty): &(usize, Type)| match users
            .iter()
            .find(|&&user| matches!(self.function[user].op, Op::Result(index, _) if index == *slot))
        {
            Some(&user) => self.define(user),
            None => self.graph.add_tensor(declare("", ty)),
        };
        slots.iter().map(output).collect()
    }

    fn add_subgraph(&mut self, subgraph: Subgraph) -> i64 {
        self.subgraphs.push(subgraph);
        self.subgraphs.len() as i64 - 1
    }

    fn subgraph(
        &mut self,
        name: &str,
        params: &[Value],
        captures: &Captures,
        region: &Region,
        results: &[Value],
    ) -> Result<Subgraph> {
        let mut inner = Emitter::new(self.function, self.liveness, self.subgraphs);
        params.iter().chain(&captures.values).for_each(|&value| inner.input(value));
        for &symbol in &captures.symbols {
            let tensor = inner.graph.add_tensor(declare("", &vector_type(DType::I32, 1)));
            inner.graph.inputs.push(tensor);
            inner.sizes.bind(symbol.into(), tensor);
        }
        inner.region(region)?;
        results.iter().try_for_each(|&result| inner.output(result))?;
        Ok(Subgraph { name: name.to_owned(), ..inner.graph })
    }

    fn captured(&mut self, captures: &Captures) -> Result<Vec<usize>> {
        let values: Vec<_> = captures.values.iter().map(|value| self.tensors[value]).collect();
        values
            .into_iter()
            .map(Ok)
            .chain(captures.symbols.iter().map(|&symbol| self.vector(&[symbol.into()])))
            .collect()
    }

    fn captures(&self, op: Value, params: &[Value]) -> Captures {
        let (mut defined, mut used) = (BTreeSet::new(), BTreeSet::new());
        self.scan(op, &mut defined, &mut used);
        let mut captures = Captures::default();
        for &value in used.union(&defined) {
            let node = &self.function[value];
            let symbols =
                node.op.dims().into_iter().chain(node.ty.shape.iter().copied()).flat_map(Dim::symbols);
            captures
                .symbols
                .extend(symbols.filter(|&symbol| !defined.contains(&self.liveness.definition(symbol))));
            captures.values.extend((!node.op.is_leaf() && !defined.contains(&value)).then_some(value));
        }
        for size in params.iter().chain(&captures.values).flat_map(|&value| &self.function[value].ty.shape) {
            captures.symbols.retain(|&symbol| size.atom() != Some(symbol));
        }
        captures
    }

    /// Collects the live values that the regions of `op` define and use.
    fn scan(&self, op: Value, defined: &mut BTreeSet<Value>, used: &mut BTreeSet<Value>) {
        let live = |value: &&Value| self.liveness.is_live(**value);
        if let Op::While(parts) = &self.function[op].op {
            defined.extend(parts.params.iter().filter(live));
        }
        for region in self.function[op].op.regions() {
            used.extend(region.results.iter().filter(live));
            for &value in region.nodes.iter().filter(live) {
                defined.insert(value);
                used.extend(self.function[value].inputs.iter().filter(live));
                self.scan(value, defined, used);
            }
        }
    }
}
