//! Chooses, for the whole function at once, which ops run channels-last.
//!
//! Importers wrap each channels-first convolution in transpositions. Most ops between them can run in
//! either layout, so each gets a binary choice: as written, or with axis 1 moved to the end. A tensor has
//! to be transposed when its producer and consumers do not all agree, at a cost of its size. That is a
//! minimum cut in a hypergraph, which is solved exactly. The chosen ops are then wrapped in transpositions
//! of their own, and the rules cancel each pair that meets.

use crate::min_cut::{Network, SINK, SOURCE, UNCUTTABLE};
use crate::predicates::moves_only_units;
use anyhow::Result;
use gust_ml_graph::compose::{channels_first, channels_last};
use gust_ml_graph::{Function, Liveness, Node, Op, Value, permute, rebuild};

/// The sides of the cut.
const MOVED: usize = SOURCE;
const AS_WRITTEN: usize = SINK;

/// The size assumed for a dynamic axis.
const TYPICAL_SIZE: u64 = 16;

/// What a name ends in when its tensor is the source's with the channels moved last.
pub const CHANNELS_LAST_SUFFIX: &str = " (channels last)";

pub(crate) fn choose(function: &Function) -> Result<Function> {
    let liveness = Liveness::of(function);
    let moved = solve(function, &liveness);
    rebuild(function, &liveness, &mut |b, value, inputs| {
        let node = &function[value];
        let Some(op) = moved_op(function, node).filter(|_| moved[value.index()]) else {
            return b.op(node.op.clone(), inputs);
        };
        let rank = node.ty.shape.len();
        let mut inputs = inputs.to_vec();
        for input in inputs.iter_mut().take(data_operands(node)).filter(|input| b.rank(**input) > 0) {
            let full = if matches!(op, Op::Reshape(_)) { *input } else { b.with_rank(*input, rank)? };
            *input = b.transpose(full, channels_last(b.rank(full)))?;
        }
        let result = b.op(op, &inputs)?;
        if let Some(name) = node.name.get() {
            b.name(result, &format!("{name}{CHANNELS_LAST_SUFFIX}"));
        }
        b.transpose(result, channels_first(rank))
    })
}

/// How many of the operands have the node's layout. The rest are indices.
fn data_operands(node: &Node) -> usize {
    if matches!(node.op, Op::Gather { .. }) { 1 } else { node.inputs.len() }
}

/// The op that does the node's work on channels-last operands, if there is one.
fn moved_op(function: &Function, node: &Node) -> Option<Op> {
    let rank = Some(node.ty.shape.len()).filter(|&rank| rank >= 3)?;
    let (order, position) = (channels_last(rank), channels_first(rank));
    let shape = |index: usize| &function[node.inputs[index]].ty.shape;
    Some(match &node.op {
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_) | Op::FakeQuant(_) => node.op.clone(),
        Op::Reshape(dims) if shape(0).len() >= 3 && shape(0)[..2] == dims[..2] => {
            Op::Reshape(permute(dims, &order))
        }
        Op::Broadcast(dims) => Op::Broadcast(permute(dims, &order)),
        Op::Tile(repeats) => Op::Tile(permute(repeats, &order)),
        Op::Slice(spans) => Op::Slice(permute(spans, &order)),
        Op::Pad(mode, pads) => Op::Pad(*mode, permute(pads, &order)),
        Op::Concat(axis) => Op::Concat(position[*axis]),
        &Op::Shuffle { axis, groups } => Op::Shuffle { axis: position[axis], groups },
        &Op::Gather { axis, batch: 0 } if shape(1).len() == 1 => {
            Op::Gather { axis: position[axis], batch: 0 }
        }
        &Op::CumSum { axis, exclusive, reverse } => Op::CumSum { axis: position[axis], exclusive, reverse },
        Op::Reduce(reduction, axes) => {
            Op::Reduce(*reduction, (0..rank).filter(|&axis| axes.contains(&order[axis])).collect())
        }
        _ => return None,
    })
}

/// Whether each node is better off moved.
fn solve(function: &Function, liveness: &Liveness) -> Vec<bool> {
    let mut network = Network::new();
    let mut choices = vec![AS_WRITTEN; function.nodes.len()];
    // For each tensor, the vertices that decide in which layouts it is made and wanted.
    let mut parties: Vec<Vec<usize>> = vec![Vec::new(); function.nodes.len()];
    let mut join = |value: Value, side: Option<usize>| parties[value.index()].extend(side);
    for value in function.values().filter(|&value| liveness.is_live(value)) {
        let node = &function[value];
        let rank = node.ty.shape.len();
        let (reads, writes) = match &node.op {
            Op::Transpose(order) => {
                // Any other transposition absorbs a change of layout on either side for nothing.
                let side = |moved: Vec<usize>, written: Vec<usize>| {
                    (*order == moved).then_some(MOVED).or((*order == written).then_some(AS_WRITTEN))
                };
                (
                    side(channels_last(rank), channels_first(rank)),
                    side(channels_first(rank), channels_last(rank)),
                )
            }
            _ if moved_op(function, node).is_some() => {
                choices[value.index()] = network.vertex();
                (Some(choices[value.index()]), Some(choices[value.index()]))
            }
            _ => (Some(AS_WRITTEN), Some(AS_WRITTEN)),
        };
        join(value, writes);
        node.inputs.iter().take(data_operands(node)).for_each(|&input| join(input, reads));
        node.op
            .regions()
            .iter()
            .flat_map(|region| &region.results)
            .for_each(|&result| join(result, Some(AS_WRITTEN)));
    }
    function.body.results.iter().for_each(|&result| join(result, Some(AS_WRITTEN)));
    for (node, parties) in function
        .nodes
        .iter()
        .zip(parties)
        .filter(|(node, parties)| node.ty.shape.len() >= 3 && !node.op.is_leaf() && parties.len() > 1)
    {
        let (entry, exit) = (network.vertex(), network.vertex());
        network.edge(entry, exit, cost(node));
        for party in parties {
            network.edge(party, entry, UNCUTTABLE);
            network.edge(exit, party, UNCUTTABLE);
        }
    }
    let is_moved = network.source_side();
    choices.into_iter().map(|vertex| is_moved[vertex]).collect()
}

/// The bytes that transposing a node's tensor moves, and one more for the op itself.
fn cost(node: &Node) -> u64 {
    let shape = &node.ty.shape;
    if moves_only_units(shape, &channels_last(shape.len())) {
        return 1;
    }
    let sizes = shape.iter().map(|dim| dim.known().map_or(TYPICAL_SIZE, |size| size as u64));
    1 + sizes.fold(node.ty.dtype.size() as u64, u64::saturating_mul).min(1 << 36)
}
