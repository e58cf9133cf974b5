//! Directed graphs over dense numbers, for the rules that span a package.

use std::collections::VecDeque;

const NONE: u32 = u32::MAX;

pub(super) struct Graph {
    /// Sorted, without repeats.
    edges: Vec<(u32, u32)>,
    /// The first edge of each node, and then their count.
    starts: Vec<u32>,
}

impl Graph {
    pub fn new(nodes: usize, mut edges: Vec<(u32, u32)>) -> Self {
        edges.sort_unstable();
        edges.dedup();
        let starts =
            (0..=nodes as u32).map(|node| edges.partition_point(|&(from, _)| from < node) as u32).collect();
        Self { edges, starts }
    }

    pub fn node_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn edges(&self) -> &[(u32, u32)] {
        &self.edges
    }

    fn edges_from(&self, node: u32) -> &[(u32, u32)] {
        &self.edges[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub fn successors(&self, node: u32) -> impl Iterator<Item = u32> {
        self.edges_from(node).iter().map(|&(_, to)| to)
    }

    /// For each node, one node that stands for its strongly connected component (Tarjan's algorithm).
    pub fn components(&self) -> Vec<u32> {
        let count = self.node_count();
        let (mut component, mut lowest) = (vec![NONE; count], vec![NONE; count]);
        let (mut open, mut path) = (Vec::new(), Vec::new());
        for root in 0..count as u32 {
            let mut entering = Some(root).filter(|&root| lowest[root as usize] == NONE);
            loop {
                if let Some(node) = entering.take() {
                    lowest[node as usize] = open.len() as u32;
                    path.push((node, open.len(), self.edges_from(node)));
                    open.push(node);
                }
                let Some((node, height, rest)) = path.last_mut() else { break };
                match rest.first() {
                    Some(&(_, next)) if lowest[next as usize] == NONE => entering = Some(next),
                    Some(&(_, next)) => {
                        if component[next as usize] == NONE {
                            lowest[*node as usize] = lowest[*node as usize].min(lowest[next as usize]);
                        }
                        *rest = &rest[1..];
                    }
                    None => {
                        if lowest[*node as usize] as usize == *height {
                            open.drain(*height..).for_each(|member| component[member as usize] = *node);
                        }
                        path.pop();
                    }
                }
            }
        }
        component
    }

    /// The nodes of a shortest cycle through `start`, from `start` on, among those that are `allowed`.
    pub fn cycle_through(&self, start: u32, allowed: impl Fn(u32) -> bool) -> Option<Vec<u32>> {
        let mut came_from = gust_base::HashMap::default();
        let mut queue = VecDeque::from([start]);
        while let Some(node) = queue.pop_front() {
            for next in self.successors(node).filter(|&next| allowed(next)) {
                if next == start {
                    let mut cycle: Vec<_> =
                        std::iter::successors(Some(node), |node| came_from.get(node).copied()).collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                if came_from.try_insert(next, node).is_ok() {
                    queue.push_back(next);
                }
            }
        }
        None
    }
}
