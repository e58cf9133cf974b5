//! The frame of every pass: copy the needed nodes into a new builder, through a visitor.

use crate::{Builder, Function, Liveness, Loop, Op, Region, Value, permute};
use anyhow::{Context, Result};
use std::sync::Arc;

type Visitor<'a> = &'a mut dyn FnMut(&Builder, Value, &[Value]) -> Result<Value>;

/// Copies a function without its dead nodes. `visit` receives each node other than constants, parameters
/// and control flow, with its operands in the new function, and returns a value equal to it.
pub fn rebuild(function: &Function, liveness: &Liveness, visit: Visitor) -> Result<Function> {
    let builder = Builder::default();
    let mut copier = Copier {
        old: function,
        liveness,
        builder: &builder,
        visit,
        copies: vec![None; function.nodes.len()],
    };
    let inputs = function.inputs.iter().map(|(name, value)| Ok((name.clone(), copier.value(*value)?)));
    let inputs = inputs.collect::<Result<_>>()?;
    let results = copier.region(&function.body, &function.body.results)?;
    Ok(builder.finish(&function.name, inputs, function.output_names.iter().cloned().zip(results).collect()))
}

struct Copier<'a> {
    old: &'a Function,
    liveness: &'a Liveness,
    builder: &'a Builder,
    visit: Visitor<'a>,
    copies: Vec<Option<Value>>,
}

impl Copier<'_> {
    fn region(&mut self, region: &Region, results: &[Value]) -> Result<Vec<Value>> {
        for &value in region.nodes.iter().filter(|&&value| self.liveness.is_live(value)) {
            let copy = self.node(value).with_context(|| format!("at node `{}`", self.old.origin(value)))?;
            self.record(value, copy);
        }
        self.values(results)
    }

    fn nested(&mut self, region: &Region, results: &[Value]) -> Result<Region> {
        self.builder.region(|| self.region(region, results))
    }

    fn node(&mut self, value: Value) -> Result<Value> {
        let node = &self.old[value];
        match &node.op {
            Op::If(branches) => {
                let kept = self.slots(value);
                let [a, b] =
                    branches.each_ref().map(|branch| self.nested(branch, &permute(&branch.results, &kept)));
                self.builder.op(Op::If(Arc::new([a?, b?])), &self.values(&node.inputs)?)
            }
            Op::While(parts) => {
                let kept = self.slots(value);
                let params = self.values(&permute(&parts.params, &kept))?;
                let condition = self.nested(&parts.condition, &parts.condition.results)?;
                let body = self.nested(&parts.body, &permute(&parts.body.results, &kept))?;
                self.builder.op(
                    Op::While(Arc::new(Loop { params, condition, body })),
                    &self.values(&permute(&node.inputs, &kept))?,
                )
            }
            Op::Result(index, ty) if !self.old[node.inputs[0]].op.regions().is_empty() => {
                let index = self.slots(node.inputs[0]).partition_point(|kept| kept < index);
                self.builder.op(Op::Result(index, ty.clone()), &self.values(&node.inputs)?)
            }
            _ => {
                let inputs = self.values(&node.inputs)?;
                (self.visit)(self.builder, value, &inputs)
            }
        }
    }

    fn slots(&self, op: Value) -> Vec<usize> {
        self.liveness.slots(op, self.old[op].op.regions().last().map_or(0, |region| region.results.len()))
    }

    fn values(&mut self, values: &[Value]) -> Result<Vec<Value>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Constants and parameters are copied when they are first asked for.
    fn value(&mut self, value: Value) -> Result<Value> {
        if let Some(copy) = self.copies[value.index()] {
            return Ok(copy);
        }
        let copy = self.builder.op(self.old[value].op.clone(), &[])?;
        self.record(value, copy);
        Ok(copy)
    }

    fn record(&mut self, value: Value, copy: Value) {
        self.copies[value.index()] = Some(copy);
        if let Some(name) = self.old[value].name.get() {
            self.builder[copy].name.get_or_init(|| name.clone());
        }
    }
}
