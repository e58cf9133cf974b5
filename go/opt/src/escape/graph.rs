//! The graph of locations, and the walks that find what reaches what.

use gust_base::entity;
use gust_ssa::Value;

use super::summary::{Input, Leak, Sink, Summary};

entity! {
    /// Something that holds a value.
    pub(super) struct Location;
}

/// Counting fewer dereferences than there are is safe, and bounds how often a walk revisits a location.
const MAX_DEREFS: i8 = 12;
const UNREACHED: i8 = i8::MAX;
const NO_EDGE: u32 = u32::MAX;

/// The value of a location after `derefs` dereferences; -1 is its address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Source {
    pub location: Location,
    pub derefs: i8,
}

impl Source {
    pub fn dereferenced(self, times: u8) -> Self {
        Self { derefs: (self.derefs + times as i8).min(MAX_DEREFS), ..self }
    }
}

#[derive(Clone, Copy)]
struct Node {
    /// The list of what flows into the location.
    first_edge: u32,
    /// The `Alloc` or `Box`, if the location is one.
    allocation: Option<Value>,
    /// Set if the location keeps its value from one iteration of a deeper loop to the next.
    loop_depth: Option<u32>,
}

pub(super) struct Graph {
    nodes: Vec<Node>,
    /// A source and the next edge into the same location.
    edges: Vec<(Source, u32)>,
    pub inputs: Vec<(Input, Location)>,
    /// All but the heap.
    pub sinks: Vec<(Sink, Location)>,
}

/// The fewest dereferences with which each location's value reaches the roots of a walk.
struct Walk {
    derefs: Vec<i8>,
    pending: Vec<Location>,
}

impl Graph {
    pub const HEAP: Location = Location(0);

    pub fn new() -> Self {
        let mut graph = Self { nodes: Vec::new(), edges: Vec::new(), inputs: Vec::new(), sinks: Vec::new() };
        graph.add(None, None);
        graph
    }

    pub fn add(&mut self, allocation: Option<Value>, loop_depth: Option<u32>) -> Location {
        self.nodes.push(Node { first_edge: NO_EDGE, allocation, loop_depth });
        Location::new(self.nodes.len() - 1)
    }

    pub fn flow(&mut self, into: Location, source: Source) {
        let first_edge = &mut self.nodes[into.index()].first_edge;
        self.edges.push((source, *first_edge));
        *first_edge = self.edges.len() as u32 - 1;
    }

    /// The function's summary, and the allocations that escape.
    pub fn solve(mut self) -> (Summary, Vec<Value>) {
        let mut summary = Summary::default();
        if self.edges.is_empty() {
            return (summary, Vec::new());
        }
        let mut walk = Walk { derefs: vec![UNREACHED; self.nodes.len()], pending: Vec::new() };
        let mut outlived = self.outlived_in_loops(&mut walk);
        let mut other_leaks = Vec::new();
        for &(sink, root) in
            self.sinks.iter().filter(|(_, root)| self.nodes[root.index()].first_edge != NO_EDGE)
        {
            walk.derefs.fill(UNREACHED);
            self.walk_from(root, &mut walk, |location| outlived.push(location));
            other_leaks.extend(self.leaks(sink, &walk));
        }
        for location in outlived {
            self.flow(Self::HEAP, Source { location, derefs: -1 });
        }
        // A caller has no variable to match a closure's parameter with its captured one.
        for &(leak, location) in &other_leaks {
            if let (Input::Param(_), Sink::Captured(_)) = (leak.input, leak.sink) {
                self.flow(Self::HEAP, Source { location, derefs: leak.derefs as i8 });
            }
        }

        let mut heap = Vec::new();
        walk.derefs.fill(UNREACHED);
        self.walk_from(Self::HEAP, &mut walk, |location| {
            heap.extend(self.nodes[location.index()].allocation)
        });
        summary.leaks.extend(self.leaks(Sink::Heap, &walk).map(|(leak, _)| leak));
        let adds_to_heap_leak =
            |(leak, location): &&(Leak, Location)| (leak.derefs as i8) < walk.derefs[location.index()];
        summary.leaks.extend(other_leaks.iter().filter(adds_to_heap_leak).map(|&(leak, _)| leak));
        (summary, heap)
    }

    fn leaks(&self, sink: Sink, walk: &Walk) -> impl Iterator<Item = (Leak, Location)> {
        self.inputs.iter().filter_map(move |&(input, location)| {
            let derefs = walk.derefs[location.index()];
            (derefs != UNREACHED).then_some((Leak { input, sink, derefs: derefs as u8 }, location))
        })
    }

    /// The locations whose address reaches one that is declared in fewer loops. Roots join one walk in
    /// order of depth: what an earlier root has reached has passed a stricter test already.
    fn outlived_in_loops(&self, walk: &mut Walk) -> Vec<Location> {
        let mut outlived = Vec::new();
        let deepest = self.nodes.iter().filter_map(|node| node.loop_depth).max().unwrap_or(0);
        let holders = self.nodes.iter().enumerate().filter(|(_, node)| node.first_edge != NO_EDGE);
        let mut roots: Vec<_> = holders
            .filter_map(|(index, node)| {
                Some((node.loop_depth.filter(|&depth| depth < deepest)?, Location::new(index)))
            })
            .collect();
        roots.sort_unstable();
        for (depth, root) in roots {
            self.walk_from(root, walk, |location| {
                if self.nodes[location.index()].loop_depth > Some(depth) {
                    outlived.push(location);
                }
            });
        }
        outlived
    }

    /// Extends `walk` with what flows into `root`, and reports each location whose address does.
    fn walk_from(&self, root: Location, walk: &mut Walk, mut on_address: impl FnMut(Location)) {
        if std::mem::replace(&mut walk.derefs[root.index()], 0) == 0 {
            return;
        }
        walk.pending.push(root);
        while let Some(location) = walk.pending.pop() {
            let base = walk.derefs[location.index()];
            let mut edge = self.nodes[location.index()].first_edge;
            while let Some(&(source, next)) = self.edges.get(edge as usize) {
                edge = next;
                let derefs = base + source.derefs;
                if derefs < 0 {
                    on_address(source.location);
                }
                // Whoever has the address can read the value.
                let derefs = derefs.clamp(0, MAX_DEREFS);
                if derefs < walk.derefs[source.location.index()] {
                    walk.derefs[source.location.index()] = derefs;
                    walk.pending.push(source.location);
                }
            }
        }
    }
}
