//! Turns the control flow of TensorFlow 1 into `If` and `While` nodes that call functions.
//!
//! There, a conditional is a `Switch` for each value that enters a branch and a `Merge` for each result. A
//! loop is a frame, which values `Enter` and `Exit`, with a cycle through `NextIteration`. Following the
//! edges tells which branches and frames each node lies in. Then, from the innermost outward, the nodes of
//! each one become a function, and the nodes that took its results read those of the new call.

use crate::body::{Body, Library, Reference};
use crate::proto;
use anyhow::{Context, Result, anyhow, bail, ensure};
use gust_ml_graph::topological_order;
use prost::Message;
use std::collections::{BTreeMap, BTreeSet};

/// The ops that do not outlive this step.
pub(crate) const OPS: [&str; 3] = ["Exit", "Merge", "NextIteration"];

/// How deeply branches and frames may nest.
const MAX_DEPTH: usize = 16;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    /// The tensor that decides, and its value here.
    Branch(String, bool),
    Frame(bytes::Bytes),
}

/// A conditional or a loop.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Construct {
    /// Several conditionals may test one tensor, so the name scope of the `Merge`s tells them apart.
    Conditional {
        predicate: String,
        name_scope: String,
    },
    Loop(bytes::Bytes),
}

/// Gives the graph without frames, and adds its branches and loops to the library.
pub(crate) fn structure(graph: Body, library: &mut Library) -> Result<Body> {
    if !graph.nodes.iter().any(|node| matches!(&*node.op, "Merge" | "Switch" | "Enter")) {
        return Ok(graph);
    }
    let mut frames = Frames { scopes: vec![Vec::new(); graph.nodes.len()], graph, library };
    let constructs = frames.find_constructs()?;
    for ((_, construct), members) in constructs.into_iter().rev() {
        let first = frames.graph.nodes[members[0]].name.clone();
        match construct {
            Construct::Conditional { predicate, .. } => frames.conditional(predicate, &members),
            Construct::Loop(_) => frames.while_loop(&members),
        }
        .with_context(|| format!("in the control flow at node `{first}`"))?;
    }
    let outermost = frames.graph.nodes.into_iter().zip(frames.scopes).filter(|(_, scopes)| scopes.is_empty());
    Ok(Body::new(outermost.map(|(node, _)| node).collect()))
}

/// A construct, after its depth.
type Nested = (usize, Construct);

/// The `Merge`, `Exit` and `LoopCond` nodes of each construct.
type Constructs = BTreeMap<Nested, Vec<usize>>;

struct Frames<'a> {
    graph: Body,
    library: &'a mut Library,
    /// What each node lies in, outermost first. A `Switch` lies in its branches, whose last entry is open.
    scopes: Vec<Vec<Scope>>,
}

/// What a function takes from the nodes around it: tensors, and nodes that must run first.
type Captures = Vec<String>;

impl Frames<'_> {
    fn producer(&self, input: &str) -> Result<usize> {
        self.graph
            .position(Reference::parse(input).node)
            .with_context(|| format!("nothing computes `{input}`"))
    }

    /// The node that computes a node's operand.
    fn operand(&self, node: usize, index: usize) -> Result<usize> {
        let node = &self.graph.nodes[node];
        self.producer(node.inputs.get(index).with_context(|| format!("node `{}` lacks an input", node.name))?)
    }

    fn is(&self, node: usize, op: &str) -> bool {
        self.graph.nodes[node].op == op
    }

    fn scopes_of(&self, input: &str) -> Result<Vec<Scope>> {
        let producer = self.producer(input)?;
        let mut scopes = self.scopes[producer].clone();
        if let Some(Scope::Branch(_, taken)) = scopes.last_mut().filter(|_| self.is(producer, "Switch")) {
            *taken = Reference::parse(input).index == 1;
        }
        Ok(scopes)
    }

    /// The tensor that an input is a copy of. Its producers are known to form no cycle.
    fn original(&self, mut input: String) -> Result<String> {
        loop {
            let (node, index) = (&self.graph.nodes[self.producer(&input)?], Reference::parse(&input).index);
            match node.inputs.first().filter(|_| node.op == "Identity") {
                Some(source) => input = source.clone(),
                None => return Ok(format!("{}:{index}", node.name)),
            }
        }
    }

    fn find_constructs(&mut self) -> Result<Constructs> {
        let mut dependencies = Vec::new();
        for node in &self.graph.nodes {
            let producers =
                node.inputs.iter().map(|input| self.producer(input)).collect::<Result<Vec<_>>>()?;
            let is_forward = |&producer: &usize| node.op != "Merge" || !self.is(producer, "NextIteration");
            dependencies.push(producers.into_iter().filter(is_forward).collect());
        }
        let order = topological_order(&dependencies, 0..dependencies.len()).map_err(|index| {
            anyhow!("the graph has a cycle through node `{}`", self.graph.nodes[index].name)
        })?;
        let mut constructs = Constructs::new();
        for index in order {
            let (scopes, construct) =
                self.place(index).with_context(|| format!("at node `{}`", self.graph.nodes[index].name))?;
            ensure!(scopes.len() <= MAX_DEPTH, "control flow nests more than {MAX_DEPTH} deep");
            self.scopes[index] = scopes;
            construct.into_iter().for_each(|construct| constructs.entry(construct).or_default().push(index));
        }
        Ok(constructs)
    }

    /// The scopes of a node whose operands have theirs, and the construct that it is a member of.
    fn place(&self, index: usize) -> Result<(Vec<Scope>, Option<Nested>)> {
        let node = &self.graph.nodes[index];
        let inputs = node.inputs.iter().map(|input| self.scopes_of(input)).collect::<Result<Vec<_>>>()?;
        let mut scopes = inputs.into_iter().max_by_key(Vec::len).unwrap_or_default();
        let construct = match (&*node.op, scopes.last().cloned()) {
            ("Enter", _) => {
                scopes.push(Scope::Frame(
                    node.attribute("frame_name").and_then(|name| name.text).unwrap_or_default(),
                ));
                None
            }
            ("Switch", _) if !self.is(self.operand(index, 1)?, "LoopCond") => {
                scopes.push(Scope::Branch(self.original(node.inputs[1].clone())?, false));
                None
            }
            ("Merge" | "LoopCond" | "Exit", Some(Scope::Frame(name))) => {
                Some((scopes.len(), Construct::Loop(name)))
            }
            ("Merge", Some(Scope::Branch(predicate, _))) => {
                let name_scope = node.name.rsplit_once('/').map_or(&*node.name, |parts| parts.0).to_owned();
                Some((scopes.len(), Construct::Conditional { predicate, name_scope }))
            }
            ("Merge" | "LoopCond" | "Exit", _) => bail!("{} is outside its branches or its loop", node.op),
            _ => None,
        };
        if node.op == "Exit" || matches!(construct, Some((_, Construct::Conditional { .. }))) {
            scopes.pop();
        }
        Ok((scopes, construct))
    }

    fn conditional(&mut self, predicate: String, merges: &[usize]) -> Result<()> {
        let (depth, mut captures) = (self.scopes[merges[0]].len() + 1, Captures::new());
        let mut branches = Vec::new();
        for (attribute, taken) in [("then_branch", true), ("else_branch", false)] {
            let scope = Scope::Branch(predicate.clone(), taken);
            let lies_here =
                |input: &&String| self.scopes_of(input).is_ok_and(|scopes| scopes.last() == Some(&scope));
            let result = |&merge: &usize| self.graph.nodes[merge].inputs.iter().find(lies_here).cloned();
            let results = merges
                .iter()
                .map(result)
                .collect::<Option<_>>()
                .context("a Merge lacks one of its branches")?;
            branches.push((attribute, self.extract(depth, results, &[], &mut captures)?));
        }
        let results: Vec<_> = merges.iter().copied().zip(0..).collect();
        self.call("If", vec![predicate], captures, branches, &results);
        Ok(())
    }

    fn while_loop(&mut self, members: &[usize]) -> Result<()> {
        let all = |op| members.iter().copied().filter(|&member| self.is(member, op)).collect::<Vec<_>>();
        let (merges, exits, [test]) = (all("Merge"), all("Exit"), &all("LoopCond")[..]) else {
            bail!("the loop does not have one condition");
        };
        let source = |merge: usize, op: &str| {
            let found = [self.operand(merge, 0)?, self.operand(merge, 1)?]
                .into_iter()
                .find(|&node| self.is(node, op));
            let input = found.and_then(|node| self.graph.nodes[node].inputs.first());
            input.cloned().with_context(|| format!("a variable of the loop has no {op}"))
        };
        let initial = merges.iter().map(|&merge| source(merge, "Enter")).collect::<Result<_>>()?;
        let next = merges.iter().map(|&merge| source(merge, "NextIteration")).collect::<Result<_>>()?;
        let variable = |&exit: &usize| {
            let merge = self.operand(self.operand(exit, 0)?, 0)?;
            Ok((
                exit,
                merges.iter().position(|&own| own == merge).context("an Exit is not that of a variable")?,
            ))
        };
        let results = exits.iter().map(variable).collect::<Result<Vec<_>>>()?;
        let (depth, mut captures) = (self.scopes[*test].len(), Captures::new());
        let condition =
            self.extract(depth, vec![self.graph.nodes[*test].name.clone()], &merges, &mut captures)?;
        let mut body = self.extract(depth, next, &merges, &mut captures)?;
        body.results.extend(captured_parameters(&captures));
        self.call("While", initial, captures, vec![("cond", condition), ("body", body)], &results);
        Ok(())
    }

    /// Copies the nodes at a depth that the results need. `variables` are the function's first parameters.
    fn extract(
        &self,
        depth: usize,
        results: Vec<String>,
        variables: &[usize],
        captures: &mut Captures,
    ) -> Result<Body> {
        let mut pending = results.iter().map(|result| self.producer(result)).collect::<Result<Vec<_>>>()?;
        let (mut seen, mut nodes) = (BTreeSet::from_iter(variables.iter().copied()), Vec::new());
        while let Some(index) = pending.pop() {
            if !seen.insert(index) {
                continue;
            }
            let mut node = self.graph.nodes[index].clone();
            for input in &mut node.inputs {
                let producer = self.producer(input)?;
                if self.scopes[producer].len() >= depth {
                    pending.push(producer);
                    continue;
                }
                let position = captures.iter().position(|captured| captured == input).unwrap_or_else(|| {
                    captures.push(input.clone());
                    captures.len() - 1
                });
                if !is_control(input) {
                    *input = parameter(position);
                }
            }
            nodes.push(node);
        }
        let parameters = variables.iter().map(|&variable| self.graph.nodes[variable].name.clone()).collect();
        Ok(Body::function(nodes, parameters, results))
    }

    /// Adds the node that calls the functions, and makes each of `results` a copy of its result at an index.
    fn call(
        &mut self,
        op: &str,
        operands: Vec<String>,
        captures: Captures,
        functions: Vec<(&'static str, Body)>,
        results: &[(usize, usize)],
    ) {
        let Some(&(first, _)) = results.first() else { return };
        let name = format!("{}/{op}", self.graph.nodes[first].name);
        let mut attributes = Vec::new();
        for (key, mut function) in functions {
            function.parameters.extend(captured_parameters(&captures));
            let name = format!("{name}/{key}");
            self.library.add(name.clone(), function);
            let value = proto::Attribute { function: Some(proto::Named { name }), ..Default::default() };
            attributes.push(proto::AttributeEntry { key: key.into(), value: value.encode_to_vec().into() });
        }
        for &(node, index) in results {
            let node = &mut self.graph.nodes[node];
            (node.op, node.inputs) = ("Identity".into(), vec![format!("{name}:{index}")]);
        }
        self.scopes.push(self.scopes[first].clone());
        self.graph.push(proto::Node {
            name,
            op: op.into(),
            inputs: [operands, captures].concat(),
            attributes,
        });
    }
}

fn is_control(input: &str) -> bool {
    Reference::parse(input).is_control
}

/// The parameters that stand for the tensors among `captures`.
fn captured_parameters(captures: &[String]) -> impl Iterator<Item = String> {
    (0..captures.len()).filter(|&index| !is_control(&captures[index])).map(parameter)
}

/// A name that no node can have.
fn parameter(index: usize) -> String {
    format!("#{index}")
}
