//! What the importers share: options, mapped files, node order, and the report of unsupported ops.

use crate::compose::{channels_first, channels_last};
use crate::{Builder, DType, Dim, Op, Type, Value, permute};
use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use std::collections::BTreeMap;
use std::path::Path;

/// The user's choices that affect import.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Shapes for inputs, by name; `None` leaves an axis dynamic.
    pub shapes: BTreeMap<String, Vec<Option<i64>>>,
    /// Whether inputs of four axes are NCHW, and are to be taken as NHWC instead.
    pub nhwc_inputs: bool,
    /// Whether unknown ops become custom ops.
    pub allow_custom_ops: bool,
    /// The signatures to keep; all of them when empty.
    pub signatures: Vec<String>,
    /// The tensors that a frozen graph computes; by default, those that nothing uses.
    pub outputs: Vec<String>,
}

impl ImportOptions {
    /// Adds an input with the shape that the source declares, as refined by the user.
    /// Returns the parameter, and the value in the source's layout.
    pub fn input(
        &self,
        builder: &Builder,
        name: &str,
        dtype: DType,
        declared: Option<Vec<Dim>>,
    ) -> Result<(Value, Value)> {
        let is_image = |rank: usize| self.nhwc_inputs && rank == 4;
        let declared = declared
            .map(|shape| if is_image(shape.len()) { permute(&shape, &channels_last(4)) } else { shape });
        let shape = match (self.shapes.get(name), declared) {
            (None, Some(declared)) => declared,
            (None, None) => {
                bail!("input `{name}` has no declared rank; give its shape with --shape {name}=1x…")
            }
            (Some(given), None) => {
                given.iter().map(|size| size.map_or_else(Dim::fresh, Dim::Known)).collect()
            }
            (Some(given), Some(declared)) => {
                ensure!(
                    given.len() == declared.len(),
                    "--shape gives `{name}` {} axes, but it is {declared:?}",
                    given.len()
                );
                let open = |dim: Dim| if dim.known().is_some() { Dim::fresh() } else { dim };
                given
                    .iter()
                    .zip(declared)
                    .map(|(size, dim)| size.map_or_else(|| open(dim), Dim::Known))
                    .collect()
            }
        };
        let value =
            builder.op(Op::Param(Type::new(dtype, shape)), &[]).with_context(|| format!("input `{name}`"))?;
        builder.name(value, name);
        Ok((
            value,
            if is_image(builder.rank(value)) { builder.transpose(value, channels_first(4))? } else { value },
        ))
    }
}

/// Maps a file into memory.
pub fn map_file(path: &Path) -> Result<Bytes> {
    let context = || format!("cannot read {}", path.display());
    ensure!(path.metadata().with_context(context)?.is_file(), "{} is not a regular file", path.display());
    let file = std::fs::File::open(path).with_context(context)?;
    // SAFETY: the mapping is read-only, and a model is not expected to change while it is being converted.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }.with_context(context)?))
}

/// The nodes that `roots` depend on, dependencies first. The error is a node on a cycle.
pub fn topological_order(
    dependencies: &[Vec<usize>],
    roots: impl IntoIterator<Item = usize>,
) -> Result<Vec<usize>, usize> {
    #[derive(Clone, Copy)]
    enum State {
        New,
        Open,
        Done,
    }
    let mut states = vec![State::New; dependencies.len()];
    let mut order = Vec::new();
    for root in roots {
        let mut stack = vec![(root, 0)];
        while let Some((node, next)) = stack.pop() {
            match states[node] {
                State::Done => continue,
                State::Open if next == 0 => return Err(node),
                _ => states[node] = State::Open,
            }
            match dependencies[node].get(next) {
                Some(&dependency) => stack.extend([(node, next + 1), (dependency, 0)]),
                None => {
                    states[node] = State::Done;
                    order.push(node);
                }
            }
        }
    }
    Ok(order)
}

/// Collects the ops that an importer cannot translate, so that one error lists them all.
#[derive(Default)]
pub struct Unsupported(BTreeMap<String, (String, usize)>);

impl Unsupported {
    /// Notes one node.
    pub fn note(&mut self, op: &str, node: &str) {
        self.0.entry(op.to_owned()).or_insert_with(|| (node.to_owned(), 0)).1 += 1;
    }

    /// Fails if any was noted. `advice` ends the message.
    pub fn check(&self, advice: &str) -> Result<()> {
        let line = |(op, (node, count)): (&String, &(String, usize))| match count {
            1 => format!("  {op}, at node `{node}`\n"),
            _ => format!("  {op}, at node `{node}` and {} more\n", count - 1),
        };
        ensure!(
            self.0.is_empty(),
            "the model has unsupported ops:\n{}{advice}",
            self.0.iter().map(line).collect::<String>()
        );
        Ok(())
    }
}
