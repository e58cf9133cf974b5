//! Calls, conditionals, loops and variables.

use super::Translation::{Items, One};
use super::{Table, Translation};
use crate::call::{Call, Item};
use anyhow::{Context, Result, bail, ensure};
use gust_ml_graph::{Binary, LoopPart, Op, Value};

const FORWARD: Translation = Items(|n| Ok(n.inputs.clone()));

pub(super) const OPS: Table = &[
    ("AssignAddVariableOp", Items(|n| assign(n, n.b.binary(Binary::Add, read(n)?, n.input(1)?)?))),
    ("AssignSubVariableOp", Items(|n| assign(n, n.b.binary(Binary::Sub, read(n)?, n.input(1)?)?))),
    ("AssignVariableOp", Items(|n| assign(n, n.input(1)?))),
    ("Case", Items(|n| case(n, 0))),
    ("CheckNumerics", FORWARD),
    ("EnsureShape", FORWARD),
    ("Enter", FORWARD),
    ("Identity", FORWARD),
    ("IdentityN", FORWARD),
    ("If", Items(conditional)),
    ("LoopCond", FORWARD),
    ("NoOp", FORWARD),
    ("PartitionedCall", Items(|n| n.invoke("f", &n.inputs))),
    ("Placeholder", One(|_| bail!("it is needed, but is not an input of the signature"))),
    ("PlaceholderWithDefault", FORWARD),
    ("PreventGradient", FORWARD),
    ("ReadVariableOp", One(read)),
    ("ResourceGather", One(|n| super::shape::gather(n, read(n)?, n.int("batch_dims", 0)))),
    ("Snapshot", FORWARD),
    ("StatefulPartitionedCall", Items(|n| n.invoke("f", &n.inputs))),
    ("StatelessCase", Items(|n| case(n, 0))),
    ("StatelessIf", Items(conditional)),
    ("StatelessWhile", Items(while_loop)),
    ("StopGradient", FORWARD),
    // Only the branch that takes one of its two results is translated.
    ("Switch", Items(|n| Ok(vec![n.item(0)?.clone(); 2]))),
    ("VarHandleOp", Items(|n| Ok(vec![Item::Variable(n.node.name.as_str().into())]))),
    ("VariableShape", One(|n| super::shape::shape(n, read(n)?))),
    ("VariableV2", One(|n| Ok(n.b.constant(n.importer.variables.value(&n.node.name)?)))),
    ("While", Items(while_loop)),
];

fn read(n: &Call) -> Result<Value> {
    let (name, variables) = (n.variable()?, n.importer.variables);
    let value = variables.value(name)?;
    if variables.assigned.borrow().contains(name) {
        n.b.op(Op::ReadVariable(name.clone(), value.ty()), &[])
    } else {
        Ok(n.b.constant(value))
    }
}

fn assign(n: &Call, value: Value) -> Result<Vec<Item>> {
    let (name, variables) = (n.variable()?, n.importer.variables);
    variables.assigned.borrow_mut().insert(name.clone());
    let same_shape =
        n.b.reshape(value, variables.value(name)?.ty().shape).context("a variable must keep its shape")?;
    n.b.op(Op::AssignVariable(name.clone()), &[same_shape])?;
    Ok(Vec::new())
}

/// The values among the items. Handles and blank lists exist only at compile time.
fn values(items: &[Item]) -> Vec<Value> {
    items
        .iter()
        .filter_map(
            |item| if let Item::Tensor(value) | Item::List(value) = item { Some(*value) } else { None },
        )
        .collect()
}

/// The items with their values replaced, in order.
fn with_values(items: &[Item], values: &[Value]) -> Vec<Item> {
    let (mut items, mut values) = (items.to_vec(), values.iter());
    for item in &mut items {
        if let Item::Tensor(value) | Item::List(value) = item {
            *value = *values.next().expect("there is a value for each item that had one");
        }
    }
    items
}

fn same_kinds(a: &[Item], b: &[Item]) -> Result<()> {
    let agree = values(a).len() == values(b).len() && with_values(a, &values(b)) == b;
    ensure!(agree, "a variable's handle or a list's element shape differs between paths");
    Ok(())
}

/// Translates something that is then dropped, to see what it gives.
fn trial(n: &Call, run: impl FnOnce() -> Result<Vec<Item>>) -> Result<Vec<Item>> {
    let mut results = Vec::new();
    n.b.region(|| run().map(|items| results = items).map(|()| Vec::new()))?;
    Ok(results)
}

fn has_blank_list(items: &[Item]) -> bool {
    items.iter().any(|item| matches!(item, Item::BlankList(..)))
}

/// Gives each blank list the element shape that the list in its place has in `examples`.
fn shape_lists(n: &Call, items: &mut [Item], examples: &[Item]) -> Result<()> {
    for (item, example) in items.iter_mut().zip(examples) {
        if let (&Item::BlankList(dtype, length), &Item::List(stack)) = (&*item, example) {
            *item = Item::List(n.b.fill(dtype, 0.0, [&[length], &n.b.shape(stack)[1..]].concat())?);
        }
    }
    Ok(())
}

fn choose(n: &Call, condition: Value, branch: &dyn Fn(bool) -> Result<Vec<Item>>) -> Result<Vec<Item>> {
    let mut kinds: Option<Vec<Item>> = None;
    let results = n.b.conditional(condition, &mut |taken| {
        let mut items = branch(taken)?;
        if has_blank_list(&items) && n.b.tensor(condition).is_none() {
            shape_lists(n, &mut items, &trial(n, || branch(!taken))?)?;
        }
        same_kinds(kinds.get_or_insert_with(|| items.clone()), &items)?;
        Ok(values(&items))
    })?;
    Ok(with_values(&kinds.unwrap_or_default(), &results))
}

fn conditional(n: &Call) -> Result<Vec<Item>> {
    choose(n, n.x()?, &|taken| n.invoke(if taken { "then_branch" } else { "else_branch" }, &n.inputs[1..]))
}

/// The branches from `first` on. The last one also takes every index that is out of range.
fn case(n: &Call, first: usize) -> Result<Vec<Item>> {
    let (index, branches) = (n.x()?, n.list("branches").functions);
    let run = || n.importer.call(&branches.get(first).context("it has no branches")?.name, &n.inputs[1..]);
    if first + 1 >= branches.len() {
        return run();
    }
    choose(n, n.b.equal(index, first as f64)?, &|taken| if taken { run() } else { case(n, first + 1) })
}

fn while_loop(n: &Call) -> Result<Vec<Item>> {
    let (b, mut initial) = (n.b, n.inputs.clone());
    // A trial of the first iteration shows what the blank lists will hold.
    if has_blank_list(&initial) {
        let mut later = trial(n, || n.invoke("body", &n.inputs))?;
        shape_lists(n, &mut initial, &later)?;
        // A list that the first iteration leaves alone is filled in one where the changing values are unknown.
        if has_blank_list(&initial) {
            for (item, first) in later.iter_mut().zip(&initial) {
                *item = match *first {
                    Item::Tensor(value) if item != first => {
                        Item::Tensor(b.op(Op::Param(b[value].ty.clone()), &[])?)
                    }
                    _ => first.clone(),
                };
            }
            shape_lists(n, &mut initial, &trial(n, || n.invoke("body", &later))?)?;
        }
    }
    let finals = b.while_loop(&values(&initial), &mut |part, state| {
        let results =
            n.invoke(if part == LoopPart::Body { "body" } else { "cond" }, &with_values(&initial, state))?;
        if part == LoopPart::Body {
            same_kinds(&initial, &results)?;
        }
        Ok(values(&results))
    })?;
    Ok(with_values(&initial, &finals))
}
