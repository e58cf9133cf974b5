//! A minimum cut between two vertices, by Dinic's algorithm.

use std::collections::VecDeque;

pub(crate) const SOURCE: usize = 0;
pub(crate) const SINK: usize = 1;

/// A capacity that no cut can afford.
pub(crate) const UNCUTTABLE: u64 = u64::MAX / 2;

pub(crate) struct Network {
    /// Each edge's head and remaining capacity. Edge `e ^ 1` is the reverse of edge `e`.
    edges: Vec<(usize, u64)>,
    leaving: Vec<Vec<usize>>,
}

impl Network {
    pub fn new() -> Self {
        Self { edges: Vec::new(), leaving: vec![Vec::new(); 2] }
    }

    pub fn vertex(&mut self) -> usize {
        self.leaving.push(Vec::new());
        self.leaving.len() - 1
    }

    pub fn edge(&mut self, from: usize, to: usize, capacity: u64) {
        self.leaving[from].push(self.edges.len());
        self.leaving[to].push(self.edges.len() + 1);
        self.edges.extend([(to, capacity), (from, 0)]);
    }

    /// For each vertex, whether it is on the source's side of the minimum cut that has the fewest there.
    pub fn source_side(mut self) -> Vec<bool> {
        loop {
            let levels = self.levels();
            if levels[SINK].is_none() {
                return levels.iter().map(Option::is_some).collect();
            }
            self.saturate(&levels);
        }
    }

    fn levels(&self) -> Vec<Option<usize>> {
        let mut levels = vec![None; self.leaving.len()];
        let mut queue = VecDeque::from([(SOURCE, 0)]);
        while let Some((vertex, level)) = queue.pop_front() {
            if levels[vertex].is_none() {
                levels[vertex] = Some(level);
                let open =
                    self.leaving[vertex].iter().map(|&edge| self.edges[edge]).filter(|edge| edge.1 > 0);
                queue.extend(open.map(|(head, _)| (head, level + 1)));
            }
        }
        levels
    }

    /// Pushes flow along shortest paths until none is left.
    fn saturate(&mut self, levels: &[Option<usize>]) {
        let mut tried = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        loop {
            let vertex = path.last().map_or(SOURCE, |&edge| self.edges[edge].0);
            if vertex == SINK {
                let flow = path.iter().map(|&edge| self.edges[edge].1).fold(UNCUTTABLE, u64::min);
                for edge in path.drain(..) {
                    self.edges[edge].1 -= flow;
                    self.edges[edge ^ 1].1 += flow;
                }
            } else if let Some(&edge) = self.leaving[vertex].get(tried[vertex]) {
                let (head, capacity) = self.edges[edge];
                if capacity > 0 && levels[head] == Some(path.len() + 1) {
                    path.push(edge)
                } else {
                    tried[vertex] += 1
                }
            } else {
                let Some(dead_end) = path.pop() else { return };
                tried[self.edges[dead_end ^ 1].0] += 1;
            }
        }
    }
}
